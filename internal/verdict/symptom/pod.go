package symptom

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/snapshot"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/state"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// outsideContainers finds what is wrong with the pod itself: scheduling, volumes, the sandbox, readiness gates.
func outsideContainers(s *state.State, p *snapshot.Pod) *Symptom {
	switch {
	case p.Ended():
		return nil
	case p.Node == "":
		return unscheduled(s, p)
	case nodeWentAway(s, p):
		return OnUnhealthyNode(p.Pod, "is not ready")
	case p.Message != "" && !p.Seen.Started.IsZero():
		return closedReadinessGate(p.Message)
	case beingSetUp(s, p):
		return setUpSymptom(s, p)
	case !p.Ready && !slices.ContainsFunc(p.Containers, func(c *snapshot.Container) bool { return !c.Ready }):
		// Only its node can tell why.
		return &Symptom{Cause: progress.NoProgress}
	}
	return nil
}

// nodeWentAway reports whether the node controller has marked the pod as unready, which it has been ever since.
func nodeWentAway(s *state.State, p *snapshot.Pod) bool {
	e, marked := s.Snapshot.Events.Latest(p.UID, snapshot.AnyContainer, "NodeNotReady")
	return marked && !p.Ready && !e.Last.Before(p.UnreadySince)
}

// OnUnhealthyNode is the symptom of a pod whose node cannot run it. problem completes `node "a" ...`.
func OnUnhealthyNode(p *fact.Pod, problem string) *Symptom {
	return &Symptom{Cause: progress.NodeNotReady, Severity: MayHeal, Pod: p, Obstacle: Obstacle{Kind: Node, Name: p.Node, Why: problem}}
}

var readinessGate = regexp.MustCompile(`readiness gate "([^"]+)"`)

func closedReadinessGate(message string) *Symptom {
	symptom := &Symptom{Cause: progress.NoProgress, Detail: message}
	if gate := readinessGate.FindStringSubmatch(message); gate != nil {
		symptom.Cause = progress.ReadinessGateClosed
		symptom.Obstacle = Obstacle{Kind: ReadinessGate, Name: gate[1]}
	}
	return symptom
}

// beingSetUp reports whether the kubelet has yet to get to the pod's first container.
func beingSetUp(s *state.State, p *snapshot.Pod) bool {
	_, reachedImages := s.Snapshot.Events.Latest(p.UID, snapshot.AnyContainer, "Pulling", "Pulled")
	return !reachedImages && !slices.ContainsFunc(p.Containers, func(c *snapshot.Container) bool { return !c.NotStarted() })
}

// setUpSymptom reads the events about volumes and the sandbox, of which the pod's status tells nothing.
func setUpSymptom(s *state.State, p *snapshot.Pod) *Symptom {
	e, ok := s.Snapshot.Events.Latest(p.UID, snapshot.AnyContainer,
		"FailedMount", "FailedAttachVolume", "FailedMapVolume", "FailedCreatePodSandBox", "NetworkNotReady", "FailedPrepareDynamicResources")
	switch {
	case !ok:
		return &Symptom{Cause: progress.NoProgress}
	case e.Reason == "FailedCreatePodSandBox", e.Reason == "NetworkNotReady":
		return &Symptom{Cause: progress.SandboxFailing, Severity: MayHeal, Detail: e.Message}
	case e.Reason == "FailedPrepareDynamicResources":
		return &Symptom{Cause: progress.SandboxFailing, Severity: MayHeal, Detail: e.Message, Obstacle: resourceClaims(p)}
	}
	needs, missing := missingVolumeSource(e.Message, p.Pod)
	if !missing || e.Reason != "FailedMount" {
		symptom := &Symptom{Cause: progress.VolumeUnavailable, Severity: MayHeal, Detail: e.Message}
		blameOldPod(s, p, symptom)
		return symptom
	}
	symptom := &Symptom{Cause: progress.MissingConfig, Severity: Missing, Detail: e.Message, Needs: needs, PredatesRun: !e.Fresh}
	symptom.Grace = graceForMissing(s, needs)
	// The kubelet's pauses grow to minutes. An old event therefore counts only if a lookup can confirm it.
	if symptom.PredatesRun && needs.IsZero() {
		symptom.Severity = MayHeal
	}
	return symptom
}

// unscheduled finds out why a pod has no node. The scheduler's message tells only part of that, and may be absent.
func unscheduled(s *state.State, p *snapshot.Pod) *Symptom {
	symptom := &Symptom{Cause: progress.Unschedulable, Severity: MayHeal, Detail: p.Message}
	needs, missing := missingConfig(p.Message)
	claim, claimIsPending := pendingClaim(s, p)
	aboutClaims := containsAny(p.Message, "unbound immediate PersistentVolumeClaim", `"VolumeBinding"`)
	switch {
	case len(p.SchedulingGates) > 0:
		symptom.Obstacle = Obstacle{Kind: SchedulingGate, Name: strings.Join(p.SchedulingGates, ", ")}
	case missing:
		symptom.Cause = progress.MissingConfig
		symptom.Severity = Missing
		symptom.Needs = needs
	case aboutClaims:
		symptom.Cause = progress.VolumeUnavailable
		symptom.Obstacle = claim
	case containsAny(strings.ToLower(p.Message), "resourceclaim", "cannot allocate all claims", "device class"):
		symptom.Obstacle = resourceClaims(p)
	case p.Message != "":
		blameOldPod(s, p, symptom)
	case claimIsPending:
		// The scheduler says nothing while it waits for a volume to be provisioned.
		return &Symptom{Cause: progress.VolumeUnavailable, Obstacle: claim}
	default:
		return unseenByScheduler(s, p)
	}
	return symptom
}

// unseenByScheduler is a step that every pod takes. If it lasts, the spec may tell why.
func unseenByScheduler(s *state.State, p *snapshot.Pod) *Symptom {
	switch {
	case p.Scheduler != "":
		return &Symptom{Cause: progress.Unschedulable, Obstacle: Obstacle{Kind: Scheduler, Name: p.Scheduler}}
	case len(p.ResourceClaims) > 0:
		// The scheduler does not take up a pod before its resource claims exist.
		symptom := &Symptom{Cause: progress.Unschedulable, Obstacle: resourceClaims(p)}
		if e, failed := s.Snapshot.Events.Latest(p.UID, snapshot.AnyContainer, "FailedResourceClaimCreation"); failed {
			symptom.Severity = MayHeal
			symptom.Detail = e.Message
		}
		return symptom
	}
	return &Symptom{Cause: progress.NoProgress}
}

func resourceClaims(p *snapshot.Pod) Obstacle {
	if len(p.ResourceClaims) == 0 {
		return Obstacle{}
	}
	return Obstacle{Kind: ResourceClaim, Name: strings.Join(p.ResourceClaims, ", ")}
}

// pendingClaim finds a claim of the pod whose events say why it is not bound.
func pendingClaim(s *state.State, p *snapshot.Pod) (claim Obstacle, found bool) {
	for _, name := range p.Claims() {
		latest := func(reasons ...string) (snapshot.Event, bool) {
			return s.Snapshot.Events.Latest(fact.ClaimID(p.Ref.Namespace, name), snapshot.AnyContainer, reasons...)
		}
		// A failure says more than the announcement of the next try, with which it takes turns.
		e, ok := latest("ProvisioningSucceeded", "ProvisioningFailed", "FailedBinding", "VolumeMismatch")
		if !ok {
			e, ok = latest("ExternalProvisioning", "Provisioning")
		}
		if ok && e.Reason != "ProvisioningSucceeded" {
			return Obstacle{Kind: Claim, Name: name, Why: e.Message}, true
		}
	}
	return claim, false
}

// blameOldPod finds the old pod that has what the new one cannot get. A rolling update that waits for the new pod
// first never lets go of it. A new node may offer another port or place, but not the same claim.
func blameOldPod(s *state.State, p *snapshot.Pod, symptom *Symptom) {
	message := symptom.Detail
	for _, old := range s.OldPods {
		if old == p || old.Ended() || old.Node == "" {
			continue
		}
		port, sharesPort := firstShared(p.HostPorts, old.HostPorts)
		claim, sharesClaim := firstShared(p.Claims(), old.Claims())
		held := Obstacle{Kind: OldPod, Name: old.Ref.Name}
		switch {
		case sharesPort && strings.Contains(message, "free ports"):
			held.Why = fmt.Sprintf("the host port %d", port)
		case sharesClaim && containsAny(message, "ReadWriteOncePod", "Multi-Attach"):
			held.Why = fmt.Sprintf("the claim %q", claim)
			// An old pod on the same node shares the volume, so it is not what a Multi-Attach error is about.
			if !old.Deleting && old.Node != p.Node {
				symptom.Severity = Refused
			}
		case strings.Contains(message, "anti-affinity rules"):
			held.Why = "the place, under pod anti-affinity,"
		default:
			continue
		}
		symptom.Obstacle = held
		return
	}
}

func firstShared[T comparable](some, others []T) (shared T, found bool) {
	if at := slices.IndexFunc(some, func(item T) bool { return slices.Contains(others, item) }); at >= 0 {
		return some[at], true
	}
	return shared, false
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

// missingVolumeSource recognises the kubelet's words for a volume whose source, or one key of it, is absent.
func missingVolumeSource(message string, p *fact.Pod) (needs fact.Config, missing bool) {
	if match := volumeKey.FindStringSubmatch(message); match != nil {
		if source := cmp.Or(p.Volumes[match[1]], p.Volumes[match[1]+"/"+match[2]]); source.Name != "" {
			needs = fact.Config{Kind: source.Kind, Name: source.Name, Key: match[2]}
		}
		return needs, true
	}
	if strings.Contains(message, "hostPath type check failed") {
		return needs, true
	}
	return missingConfig(message)
}

// graceForMissing is short for a key that is absent from an object that this run has just written, and otherwise 0.
func graceForMissing(s *state.State, needs fact.Config) time.Duration {
	written := s.Snapshot.Changed(progress.Ref{Kind: needs.Kind, Namespace: s.Namespace(), Name: needs.Name})
	if written && needs.Key != "" {
		return s.Limits.Default.DefectGrace
	}
	return 0
}
