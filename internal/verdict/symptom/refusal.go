package symptom

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/snapshot"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/state"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// refusal finds out whether the pods that a controller still lacks are being refused. Only ReplicaSets say so in a
// condition, and even theirs keeps its first message, so an event is preferred.
func refusal(s *state.State, controller *snapshot.Object) *Symptom {
	condition := controller.Status.Condition("ReplicaFailure")
	hasCondition := condition.True && condition.Reason == "FailedCreate"
	event, hasEvent := s.Snapshot.Events.Latest(controller.UID, snapshot.AnyContainer, "FailedCreate")
	newest := newestPod(s.Snapshot.PodsOf(controller.UID))
	podCreatedSince := hasEvent && newest != nil && !event.Last.After(newest.Created)

	var symptom *Symptom
	switch {
	case hasEvent && !podCreatedSince:
		symptom = OfRefusal(strings.TrimPrefix(event.Message, "Error creating: "))
		if !event.Fresh && !hasCondition {
			symptom.Severity = MayHeal
		}
	case hasCondition:
		symptom = OfRefusal(condition.Message)
	default:
		return nil
	}
	if hasEvent && event.Fresh {
		symptom.Reported = event.Seen
	} else {
		symptom.PredatesRun = controller.Found != nil
	}
	if newest != nil {
		// Each pod that gets through starts the clock anew.
		symptom.instance = newest.UID
	}
	return symptom
}

// causeOfRefusal blames the node if it is the pods that the node has ended that fill a quota. They count until they
// are deleted under count/pods, and for a moment under any other limit.
func causeOfRefusal(s *state.State, refusal *Symptom) *Symptom {
	if refusal.Quota.Name == "" {
		return refusal
	}
	if ended := endedByNode(s); ended != nil && ended.Serious() {
		return ended
	}
	at := slices.IndexFunc(s.Pods, func(p *snapshot.Pod) bool { return !p.Seen.EndedByNode.IsZero() })
	countsEndedPods := strings.Contains(string(refusal.Quota.Requested), "count/pods=")
	if at < 0 || !countsEndedPods || s.Replicas.Ready > 0 {
		return refusal
	}
	p, symptom := s.Pods[at], *refusal
	symptom.Cause = progress.PodRejected
	if strings.HasPrefix(p.Message, "Evicted") {
		symptom.Cause = progress.PodEvicted
	}
	symptom.Pod = p.Pod
	symptom.Detail = fmt.Sprintf("%s; the failed pods now fill quota %q", p.Message, refusal.Quota.Name)
	return &symptom
}

func newestPod(pods []*snapshot.Pod) (newest *snapshot.Pod) {
	for _, p := range pods {
		if newest == nil || p.Created.After(newest.Created) {
			newest = p
		}
	}
	return newest
}

var (
	// transientRefusal matches the refusals that come from a fault in the cluster, not from the pod.
	transientRefusal = anyOf(`failed calling webhook`, `etcdserver:`, `the server was unable to return a response`,
		`the server is currently unable`, `dial tcp`, `context deadline exceeded`, `status unknown for quota`,
		`Operation cannot be fulfilled`, `resource quota evaluation timed out`, `(?i:too many requests)`,
		`not yet ready to handle request`, `request did not complete within`, `apiserver is shutting down`,
		`client rate limiter`, `http2: client connection lost`)
	exceededQuota = regexp.MustCompile(`exceeded quota: ([^,]+), requested: (\S+), used: \S+, limited: (\S+)`)
	// A StatefulSet's new pod waits for the claim of its predecessor to be gone.
	claimBeingDeleted = regexp.MustCompile(`pvc (\S+) is being deleted`)
)

// OfRefusal classifies the server's refusal to create a pod.
func OfRefusal(message string) *Symptom {
	if claim := claimBeingDeleted.FindStringSubmatch(message); claim != nil {
		obstacle := Obstacle{Kind: Claim, Name: claim[1], Why: "it is being deleted"}
		return &Symptom{Cause: progress.VolumeUnavailable, Severity: MayHeal, Detail: message, Obstacle: obstacle}
	}
	if transientRefusal.MatchString(message) {
		return &Symptom{Cause: progress.AdmissionUnavailable, Severity: MayHeal, Detail: message}
	}
	symptom := &Symptom{Cause: progress.ReplicaFailure, Severity: Refused, Detail: message, ByQuota: strings.Contains(message, "quota")}
	if quota := exceededQuota.FindStringSubmatch(message); quota != nil {
		symptom.Quota = fact.QuotaRequest{Name: quota[1], Requested: fact.Amounts(quota[2])}
		symptom.ExceedsWholeQuota = exceeds(symptom.Quota.Requested, fact.Amounts(quota[3]))
	} else if needs, _ := missingConfig(message); needs.Kind == fact.ServiceAccount {
		symptom.Needs = needs
	}
	return symptom
}

func exceeds(requested, limited fact.Amounts) bool {
	requests, _ := requested.Quantities()
	limits, _ := limited.Quantities()
	for name, request := range requests {
		if limit, isLimited := limits[name]; isLimited && request.Cmp(limit) > 0 {
			return true
		}
	}
	return false
}

// ownDiskLimit matches the kubelet's words for a pod that it evicts for outgrowing a limit of the pod's own.
var ownDiskLimit = anyOf(`ephemeral local storage usage exceeds`, `exceeded its local ephemeral storage limit`, `Usage of EmptyDir volume`)

// endedByNode is the symptom of a workload whose node keeps rejecting or evicting its pods for one reason.
// The controller replaces such pods, so they are counted like the exits of one container.
func endedByNode(s *state.State) *Symptom {
	if s.Lifecycle != kinds.StaysUp || s.Replicas.Available >= s.Desired {
		return nil
	}
	ended := endedPods(s)
	if len(ended) == 0 {
		return nil
	}
	last := ended[len(ended)-1]
	reason := reasonOf(last)
	ended = slices.DeleteFunc(ended, func(p *snapshot.Pod) bool { return reasonOf(p) != reason })
	symptom := &Symptom{
		Cause: progress.PodEvicted, Severity: MayHeal, Pod: last.Pod, Detail: last.Message,
		Exits: generations(ended), Tolerated: s.Limits.MaxRestarts(),
	}
	switch {
	case symptom.Exits == 1 && !ownDiskLimit.MatchString(last.Message):
		// One eviction or preemption says nothing about the revision.
		return nil
	case !last.Seen.Started.IsZero() || ownDiskLimit.MatchString(last.Message):
		if symptom.PastLimit() {
			symptom.Severity = Fatal
		}
	case admittedSince(s, last):
		return nil
	default:
		symptom.Cause = progress.PodRejected
		// A ReplicaSet replaces rejected pods within milliseconds, so a node that is full for a moment rejects many.
		if symptom.PastLimit() {
			symptom.Severity = Refused
		}
	}
	return symptom
}

// endedPods lists the target revision's pods that their node has ended during the run, in that order.
func endedPods(s *state.State) []*snapshot.Pod {
	ended := s.Snapshot.EndedByNode(s.Object.UID)
	if s.Revision != nil {
		ended = slices.Concat(ended, s.Snapshot.EndedByNode(s.Revision.UID))
	}
	return slices.DeleteFunc(ended, func(p *snapshot.Pod) bool {
		ofOtherRevision := s.Revision != nil && p.RevisionLabel != s.Revision.PodLabel
		endedBeforeRun := p.Found && p.Seen.EndedByNode.Equal(p.Seen.Created)
		return ofOtherRevision || endedBeforeRun
	})
}

func reasonOf(p *snapshot.Pod) string {
	reason, _, _ := strings.Cut(p.Message, ":")
	return reason
}

// generations counts how often the replacement of an ended pod has ended too. Pods that end together count once.
func generations(ended []*snapshot.Pod) int {
	count := 0
	var lastEnd time.Time
	for _, p := range ended {
		if !p.Seen.Created.Before(lastEnd) {
			count++
			lastEnd = p.Seen.EndedByNode
		}
	}
	return count
}

// admittedSince reports whether the kubelet has admitted the pods that came after the rejected one.
func admittedSince(s *state.State, rejected *snapshot.Pod) bool {
	if s.Replicas.Updated < min(s.Desired, s.Updated) {
		return false
	}
	admitted := false
	for _, p := range s.Judged {
		if p.Seen.Created.Before(rejected.Seen.Created) {
			continue
		}
		// Only a pod that the kubelet has admitted gets a status for its containers.
		hasStatus := slices.ContainsFunc(p.Containers, func(c *snapshot.Container) bool { return c.Running || c.Waiting != "" })
		// One that waits for a node with room has a symptom of its own.
		unschedulable := p.Node == "" && p.Message != ""
		if !hasStatus && !unschedulable {
			return false
		}
		admitted = true
	}
	return admitted
}
