package symptom

import (
	"slices"
	"strings"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/snapshot"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/state"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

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

// generations counts how often a replacement has met the end of its predecessor. Pods that end together count once.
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

// admittedSince reports whether the pods that have come after the rejected one have got past that.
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
