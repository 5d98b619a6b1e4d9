package verdict

import (
	"fmt"
	"strconv"
	"strings"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

func (s *subject) readStatefulSet() reading {
	set := s.workload
	r, current := s.newReading("statefulset")
	if !r.known {
		return r
	}
	r.revision = s.world.latestRevision(set.UID, func(revision *workload) bool { return revision.PodLabel == set.PodLabel })
	needed := func(p *pod) bool { return ordinal(p) >= set.FirstOrdinal && ordinal(p) < set.FirstOrdinal+set.Desired }
	s.sortPods(&r, func(p *pod) bool { return p.RevisionLabel == set.PodLabel && needed(p) })
	r.updated, r.available = set.Status.Updated, surelyUpdated(set.Status)

	keepsAll := s.keepsOldPods()
	kept := func(p *pod) bool { return needed(p) && (keepsAll || ordinal(p)-set.FirstOrdinal < set.Partition) }
	// After a revert, the controller counts pods below the partition as updated too.
	mustUpdate := max(0, set.Desired-count(r.others, kept))
	switch {
	case keepsAll:
		mustUpdate = 0
	case r.statusOnly:
		mustUpdate = max(0, set.Desired-set.Partition)
	}
	// The pods may be ahead of the status.
	r.wanted = min(set.Desired, max(mustUpdate, r.updated, count(r.pods, (*pod).active)))
	if current {
		r.line = statefulSetLine(set, mustUpdate)
		r.complete = r.line == ""
	}
	if outdated := set.Desired - r.wanted; outdated > 0 {
		r.caveat, r.unproven = outdatedCaveat(set, outdated), r.wanted == 0
	}

	if set.Status.Replicas < set.Desired {
		r.trouble = s.refusal(set)
	}
	for _, p := range r.others {
		if kept(p) {
			r.kept = append(r.kept, p)
		}
		if r.trouble == nil && (kept(p) || needed(p) && set.Ordered) {
			r.trouble = s.blockage(p)
		}
	}
	return r
}

func ordinal(p *pod) int {
	n, _ := strconv.Atoi(p.Ref.Name[strings.LastIndex(p.Ref.Name, "-")+1:])
	return n
}

// statefulSetLine is the line of `kubectl rollout status`, which also waits for minReadySeconds here.
func statefulSetLine(set *workload, mustUpdate int) string {
	status := set.Status
	switch {
	case status.Ready < set.Desired:
		return fmt.Sprintf("Waiting for %d pods to be ready...", set.Desired-status.Ready)
	case status.Updated < mustUpdate:
		return fmt.Sprintf("Waiting for partitioned roll out to finish: %d out of %d new pods have been updated...", status.Updated, mustUpdate)
	case status.Available < set.Desired:
		return fmt.Sprintf("Waiting for %d pods to be available...", set.Desired-status.Available)
	}
	return ""
}

func outdatedCaveat(w *workload, outdated int) string {
	why := fmt.Sprintf("has partition %d", w.Partition)
	if w.OnDelete {
		why = "updates a pod only when it is deleted"
	}
	return fmt.Sprintf("%s: %d of %s outdated", why, outdated, plural(w.Desired, "pod"))
}

// blockage is the symptom of a workload that waits for an old pod which its controller will not replace.
// It is as serious as that pod's own trouble, but always leaves the controller a moment to act.
func (s *subject) blockage(p *pod) *Symptom {
	if !p.active() || s.settled(p) {
		return nil
	}
	symptoms := s.examine(p)
	if len(symptoms) == 0 {
		return nil
	}
	behind := symptoms[0]
	symptom := *behind
	symptom.Cause, symptom.Behind = progress.BlockedByOldPod, behind
	limit := s.stallLimit()
	switch {
	case behind.prognosis == crashing && s.target.ConfigChanged:
		// It keeps the rules of a crash, and so gets its try with the new configuration.
	case behind.prognosis == hopeless, behind.prognosis == crashing && behind.Exits > behind.Tolerated,
		behind.prognosis <= mayHeal && p.ready.IsZero() && limit > 0 && p.foundUnreadyFor > limit:
		symptom.prognosis = refused
	case behind.prognosis == crashing && !behind.Container.Running && behind.Container.Restarts > 0:
		// It is backing off between crashes, which takes too long to count them out.
		symptom.prognosis = unsupplied
	}
	return &symptom
}
