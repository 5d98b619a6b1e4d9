package verdict

import (
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// enforceDeadline ends what is unfinished once a fresh read has shown that it still is. It says when to come back.
func (j *Judge) enforceDeadline(at time.Time) (wake time.Time) {
	r := j.round
	if !r.atOnce && (j.deadline.IsZero() || at.Before(j.deadline)) {
		// The last look itself may have shown the progress that moves a default deadline.
		r.overdue = time.Time{}
		return j.deadline
	}
	if r.overdue.IsZero() {
		r.lastLook, r.overdue = j.now, at
	}
	giveUp := r.overdue.Add(lastLookLimit)
	if r.atOnce && (j.deadline.IsZero() || j.deadline.After(giveUp)) {
		giveUp = j.deadline
	}
	unconfirmed := false
	for _, s := range j.subjects {
		if s.final {
			continue
		}
		since := r.lastLook
		if s.ending != nil {
			since = s.timer
		}
		switch {
		case j.lost != "" || !j.fresh(s.workload.Ref.Namespace, since):
			unconfirmed = true
		case s.ending == nil:
			s.ended = at
			s.touch()
			s.conclude(s.citing(&ending{outcome: progress.TimedOut}))
		}
	}
	if !unconfirmed {
		return time.Time{}
	}
	if !giveUp.IsZero() && !at.Before(giveUp) || j.lost != "" && !r.atOnce {
		r.blindSided = j.lost
		if r.blindSided == "" {
			r.blindSided = "it does not answer"
		}
		return time.Time{}
	}
	return giveUp
}

// RenewDeadline gives the run its time again, for rolling back.
func (j *Judge) RenewDeadline(at time.Time) { j.setDeadline(at, minRollbackTime) }

func (j *Judge) setDeadline(from time.Time, atLeast time.Duration) {
	j.deadline = time.Time{}
	if timeout := valueOr(j.defaults.Timeout, defaultDeadline); timeout > 0 {
		j.deadline = from.Add(max(timeout, atLeast))
	}
}

// Deadline is when the run ends at the latest, as things stand. It is zero if there is no limit.
func (j *Judge) Deadline() time.Time { return j.deadline }
