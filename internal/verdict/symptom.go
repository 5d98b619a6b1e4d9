package verdict

import (
	"cmp"
	"slices"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// prognosis sorts symptoms by whether they can heal, the hopeless last.
type prognosis int

const (
	// normal is a step that every pod takes. It only matters if the rollout stalls there.
	normal prognosis = iota
	// mayHeal fails only by stalling.
	mayHeal
	// refused fails after the controller's next retries.
	refused
	// unsupplied fails unless what is missing is supplied soon.
	unsupplied
	// crashing fails after too many exits.
	crashing
	// hopeless fails at once.
	hopeless
)

// Symptom is one thing that is wrong with a pod or a workload.
type Symptom struct {
	Cause progress.Cause
	// Pod is nil if the workload's pods are refused, and Container nil if the whole pod is affected.
	Pod       *fact.Pod
	Container *fact.Container
	// Detail is the cluster's own message.
	Detail string
	// Needs is what is missing, if it can be looked up.
	Needs fact.Config
	// Probe is "readiness", "liveness" or "startup" if that probe fails.
	Probe string
	// Exits counts the container's exits against Tolerated, which is negative if a Job's own limit applies.
	Exits, Tolerated int
	// Run is the container's run whose log would explain the symptom.
	Run fact.Run
	// Behind is what is wrong with the old pod that blocks a StatefulSet.
	Behind *Symptom
	// PredatesRun is a refusal, or a failed pull or mount, that has not recurred since the run began.
	PredatesRun bool

	prognosis prognosis
	// episode sets apart symptoms that look alike but must not share a clock.
	episode fact.UID
	// reported is when the cluster last reported a refusal, or when the crashed run began.
	reported time.Time
	// room is set for a refusal by a quota, and tooBig if the pod would not fit even if all others left.
	room   fact.Config
	tooBig bool
}

// Remarkable reports whether the symptom is more than a step that every pod takes.
func (s *Symptom) Remarkable() bool { return s.prognosis > normal }

// symptomKey identifies a symptom for as long as it lasts.
type symptomKey struct {
	episode   fact.UID
	cause     progress.Cause
	container string
	needs     fact.Config
}

func (s *Symptom) key() symptomKey {
	key := symptomKey{episode: s.episode, cause: s.Cause}
	// The events about a pod's missing volumes take turns, so those share one clock.
	if s.Container != nil {
		key.container, key.needs = s.Container.Name, s.Needs
	}
	return key
}

// alike reports whether two pods have the same trouble.
func (s *Symptom) alike(other *Symptom) bool {
	a, b := s.key(), other.key()
	a.episode, b.episode = "", ""
	return a == b
}

// worstFirst orders symptoms by how much they explain: the hopeless, then the latest crash.
func worstFirst(symptoms []*Symptom) {
	slices.SortStableFunc(symptoms, func(a, b *Symptom) int {
		return cmp.Or(cmp.Compare(b.prognosis, a.prognosis), cmp.Compare(b.Exits, a.Exits), cmp.Compare(b.Run.Finished, a.Run.Finished))
	})
}

// sameAs lists the symptom and those like it.
func sameAs(first *Symptom, symptoms []*Symptom) []*Symptom {
	group := []*Symptom{first}
	for _, s := range symptoms {
		if s != first && s.alike(first) {
			group = append(group, s)
		}
	}
	return group
}
