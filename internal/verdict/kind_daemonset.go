package verdict

import (
	"fmt"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
)

func (s *subject) readDaemonSet() reading {
	set := s.workload
	r, current := s.newReading("daemon set")
	if !r.known {
		return r
	}
	r.revision = s.world.latestRevision(set.UID, func(revision *workload) bool { return revision.Template.Same(set.Template) })
	// After a revert, only the revision tells which of the older pods have the template again.
	allUpdated := s.world.lacks(set.Ref.Namespace, fact.ControllerRevisions) && set.Status.Updated >= set.Desired
	s.sortPods(&r, func(p *pod) bool {
		return p.TemplateGeneration == set.Revision || r.revision != nil && p.RevisionLabel == r.revision.PodLabel ||
			allUpdated && count(s.world.podsOf[set.UID], (*pod).active) <= set.Desired
	})
	r.updated, r.available = set.Status.Updated, surelyUpdated(set.Status)
	if current {
		r.line = daemonSetLine(set, s.keepsOldPods())
		r.complete = r.line == ""
	}
	if set.Desired == 0 {
		r.caveat, r.unproven = "matches no node, so none of its pods runs", true
	}

	starting := count(r.pods, func(p *pod) bool { return p.active() && !p.Ready })
	if set.Status.Replicas < set.Desired || !set.OnDelete && r.updated < set.Desired && starting == 0 {
		r.trouble = s.refusal(set)
	}
	if s.keepsOldPods() && r.updated < set.Desired {
		r.wanted, r.kept = min(set.Desired, max(r.updated, count(r.pods, (*pod).active))), r.others
		r.caveat, r.unproven = outdatedCaveat(set, set.Desired-r.updated), r.updated == 0
		for _, p := range r.others {
			if r.trouble == nil {
				r.trouble = s.blockage(p)
			}
		}
	}
	return r
}

// daemonSetLine is the line of `kubectl rollout status`.
func daemonSetLine(set *workload, keepsOldPods bool) string {
	status, waiting := set.Status, fmt.Sprintf("Waiting for daemon set %q rollout to finish: ", set.Ref.Name)
	switch {
	case status.Updated < set.Desired && !keepsOldPods:
		return waiting + fmt.Sprintf("%d out of %d new pods have been updated...", status.Updated, set.Desired)
	case status.Available < set.Desired:
		return waiting + fmt.Sprintf("%d of %d updated pods are available...", status.Available, set.Desired)
	}
	return ""
}
