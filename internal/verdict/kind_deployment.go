package verdict

import (
	"fmt"
	"strings"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

func (s *subject) readDeployment() reading {
	d := s.workload
	r, current := s.newReading("deployment")
	r.statusOnly = r.statusOnly || s.world.lacks(d.Ref.Namespace, fact.ReplicaSets)
	r.revision = s.targetReplicaSet(r.known)
	progressing := d.Status.Condition("Progressing")
	if r.revision == nil && progressing.Reason == "ReplicaSetCreateError" {
		// The controller gives up before it records the generation as observed.
		r.trouble = refusalSymptom(progressing.Message)
	}
	if !r.known {
		return r
	}
	if current {
		r.line = deploymentLine(d.Workload)
		r.complete = r.line == ""
	}
	r.updated, r.available = d.Status.Updated, surelyUpdated(d.Status)
	for _, set := range s.world.revisions[d.UID] {
		if set == r.revision {
			r.pods, r.available = s.world.podsOf[set.UID], set.Status.Available
		} else {
			r.others = append(r.others, s.world.podsOf[set.UID]...)
		}
	}
	switch {
	case r.revision != nil && r.revision.Status.Replicas < r.revision.Desired:
		r.trouble = s.refusal(r.revision)
	case s.world.lacks(d.Ref.Namespace, fact.ReplicaSets) && r.trouble == nil && r.updated < d.Desired:
		// The Deployment's copy of the condition may be an old ReplicaSet's, so it is only the last resort.
		r.trouble = s.refusal(d)
	}

	switch {
	case d.Paused && current && (d.Status.Updated < d.Desired || d.Status.Replicas > d.Status.Updated):
		s.pausedEnding(&r, "paused")
	case d.Paused:
		r.caveat = "is paused, so a later change will not roll out"
	case s.gaveUpEarlier(&r, progressing):
		r.ending = &ending{
			outcome: progress.Stalled, cause: progress.ProgressDeadlineExceeded,
			reason: "it had already exceeded its progress deadline", detail: progressing.Message,
		}
	}
	return r
}

// targetReplicaSet finds the ReplicaSet that has the Deployment's template.
func (s *subject) targetReplicaSet(known bool) *workload {
	d := s.workload
	match := s.world.latestRevision(d.UID, func(set *workload) bool { return set.Template.Same(d.Template) })
	if match == nil && known && d.Status.Updated > 0 {
		// The controller also matches templates that are spelt differently, as 1Gi and 1073741824 are.
		return s.world.latestRevision(d.UID, func(set *workload) bool {
			return set.Revision == d.Revision && set.Status.Replicas == d.Status.Updated && !s.wasReplaced(set)
		})
	}
	if match != nil && match.Revision < d.Revision {
		// Its news is late, or the templates differ in a field that is newer than this program.
		return nil
	}
	return match
}

// wasReplaced reports whether a newer ReplicaSet exists than this one.
func (s *subject) wasReplaced(set *workload) bool {
	return s.world.latestRevision(set.Owner, func(other *workload) bool { return other.Revision > set.Revision }) != nil
}

// gaveUpEarlier reports whether the controller had declared this revision stalled before a watch-only run began.
// At any other time its condition may be stale, and our own clock decides.
func (s *subject) gaveUpEarlier(r *reading, progressing fact.Condition) bool {
	first := s.target.Workload
	if s.target.Goal != Observe || r.complete || first.Generation != s.workload.Generation ||
		first.Status.ObservedGeneration < first.Generation || first.Status.Condition("Progressing") != progressing ||
		progressing.Reason != "ProgressDeadlineExceeded" {
		return false
	}
	if r.revision == nil {
		return r.statusOnly
	}
	return strings.Contains(progressing.Message, `"`+r.revision.Ref.Name+`"`)
}

// deploymentLine is the line of `kubectl rollout status`.
func deploymentLine(d *fact.Workload) string {
	status, waiting := d.Status, fmt.Sprintf("Waiting for deployment %q rollout to finish: ", d.Ref.Name)
	switch {
	case status.Updated < d.Desired:
		return waiting + fmt.Sprintf("%d out of %d new replicas have been updated...", status.Updated, d.Desired)
	case status.Replicas > status.Updated:
		return waiting + fmt.Sprintf("%d old replicas are pending termination...", status.Replicas-status.Updated)
	case status.Available < status.Updated:
		return waiting + fmt.Sprintf("%d of %d updated replicas are available...", status.Available, status.Updated)
	}
	return ""
}
