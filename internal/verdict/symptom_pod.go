package verdict

import (
	"cmp"
	"regexp"
	"slices"
	"strings"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// examine lists what keeps a pod from being available, the worst first.
func (s *subject) examine(p *pod) []*Symptom {
	var symptoms []*Symptom
	for i := range p.history {
		if symptom := s.examineContainer(p, i); symptom != nil {
			symptom.Container = &p.Containers[i]
			symptoms = append(symptoms, symptom)
		}
	}
	if symptom := s.examinePlacement(p); symptom != nil {
		symptoms = append(symptoms, symptom)
	}
	for _, symptom := range symptoms {
		symptom.Pod, symptom.episode = p.Pod, p.UID
	}
	worstFirst(symptoms)
	return symptoms
}

// examinePlacement finds what is wrong outside the containers: scheduling, volumes, the sandbox, readiness gates.
func (s *subject) examinePlacement(p *pod) *Symptom {
	switch {
	case p.Ended():
		return nil
	case p.Node == "":
		return unscheduled(p.Message)
	case p.Message != "" && !p.started.IsZero():
		return &Symptom{Cause: progress.NoProgress, Detail: p.Message}
	case !s.beingCreated(p):
		return nil
	}
	e, ok := s.world.events.latest(p.UID, "", "FailedMount", "FailedAttachVolume", "FailedMapVolume", "FailedCreatePodSandBox", "NetworkNotReady")
	if !ok {
		return &Symptom{Cause: progress.NoProgress}
	}
	symptom := &Symptom{Cause: progress.VolumeUnavailable, Detail: e.Message, prognosis: mayHeal}
	if e.Reason == "FailedCreatePodSandBox" || e.Reason == "NetworkNotReady" {
		symptom.Cause = progress.SandboxFailing
	}
	if needs, missing := missingSource(e.Message, p.Pod); missing && e.Reason == "FailedMount" {
		symptom.Cause, symptom.Needs, symptom.PredatesRun = progress.MissingConfig, needs, !e.Fresh
		// The kubelet's pauses grow to minutes, so a lookup stands in for its next try.
		if e.Fresh || needs.Name != "" {
			symptom.prognosis = unsupplied
		}
	}
	return symptom
}

func unscheduled(message string) *Symptom {
	if message == "" {
		return &Symptom{Cause: progress.NoProgress}
	}
	symptom := &Symptom{Cause: progress.Unschedulable, Detail: message, prognosis: mayHeal}
	if needs, missing := missingConfig(message); missing {
		symptom.Cause, symptom.Needs, symptom.prognosis = progress.MissingConfig, needs, unsupplied
	} else if strings.Contains(message, "unbound") && strings.Contains(message, "PersistentVolumeClaim") {
		symptom.Cause = progress.VolumeUnavailable
	}
	return symptom
}

// beingCreated reports whether the kubelet has yet to get to the pod's first container.
func (s *subject) beingCreated(p *pod) bool {
	if _, reached := s.world.events.latest(p.UID, "", "Pulling", "Pulled"); reached {
		return false
	}
	return !slices.ContainsFunc(p.Containers, func(c fact.Container) bool { return !untouched(&c) })
}

func untouched(c *fact.Container) bool {
	return !c.Running && c.Exit == nil && (c.Waiting == "" || c.Waiting == "ContainerCreating" || c.Waiting == "PodInitializing")
}

var (
	objectNotFound = regexp.MustCompile(`(?i)\b(secret|configmap|serviceaccount|persistentvolumeclaim)s? "([^"]+)" not found`)
	keyNotFound    = regexp.MustCompile(`couldn't find key (\S+) in (Secret|ConfigMap) [^/\s]+/(\S+)`)
	volumeKey      = regexp.MustCompile(`volume "([^"]+)".* references non-existent \w+ key: (\S+)`)
)

// missingConfig recognises the kubelet's, the scheduler's and the API server's words for something absent.
func missingConfig(message string) (needs fact.Config, missing bool) {
	if match := keyNotFound.FindStringSubmatch(message); match != nil {
		return fact.Config{Kind: match[2], Name: match[3], Key: match[1]}, true
	}
	if match := objectNotFound.FindStringSubmatch(message); match != nil {
		kinds := []string{fact.Secret, fact.ConfigMap, fact.ServiceAccount, fact.PersistentVolumeClaim}
		at := slices.IndexFunc(kinds, func(kind string) bool { return strings.EqualFold(kind, match[1]) })
		return fact.Config{Kind: kinds[at], Name: match[2]}, true
	}
	return needs, false
}

func missingSource(message string, p *fact.Pod) (needs fact.Config, missing bool) {
	if match := volumeKey.FindStringSubmatch(message); match != nil {
		if source := cmp.Or(p.Volumes[match[1]], p.Volumes[match[1]+"/"+match[2]]); source.Name != "" {
			needs, needs.Key = source, match[2]
		}
		return needs, true
	}
	if strings.Contains(message, "hostPath type check failed") {
		return needs, true
	}
	return missingConfig(message)
}
