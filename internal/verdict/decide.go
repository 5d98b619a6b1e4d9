package verdict

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// decide settles the subject's outcome for now. A success stays open to review, unless the workload has run to its end.
func (s *subject) decide() {
	hold := s.hold
	e := s.outcome()
	if e != nil && !e.succeeded() && s.untouched() {
		e.confirm = later(e.confirm, s.began)
	}
	if e != nil && !s.fresh(s.workload.Ref.Namespace, e.confirm) {
		e, s.hold = nil, cmp.Or(s.hold, hold)
	}
	if e == nil {
		s.ending = nil
		s.crossCheck()
		return
	}
	if s.ending == nil || s.ending.outcome != e.outcome {
		s.ended = s.wall(s.now)
	}
	s.conclude(e)
	if s.final {
		// It is not looked at again, so others must not wait for its pods.
		s.setFreeingQuota(false)
	}
}

func (s *subject) outcome() *ending {
	r := &s.reading
	if s.target.Skip {
		return &ending{outcome: progress.Unchecked, reason: "its annotation rollout-watch/skip says so"}
	}
	// A Job's result stands even if the Job is removed at once.
	if r.finite && r.ending != nil && r.ending.cause != progress.Paused {
		return s.strictly(s.citing(r.ending))
	}
	if e := s.supersession(); e != nil {
		return e
	}
	if r.ending != nil && r.ending.succeeded() {
		return s.strictly(r.ending)
	}
	if s.rolledOut() {
		s.hold = nil
		if s.census.settledAt.After(s.began) {
			s.timer = later(s.timer, s.census.settledAt)
		}
		return s.strictly(&ending{outcome: progress.Succeeded})
	}
	if e := s.weighSymptoms(); e != nil {
		return e
	}
	if r.ending != nil {
		return s.citing(r.ending)
	}
	if due := s.stallsAt(); !due.IsZero() && s.reached(due) {
		return s.citing(&ending{
			outcome: progress.Stalled, confirm: due,
			reason: fmt.Sprintf("no progress for %s", progress.Duration(s.stallLimit())),
		})
	}
	return nil
}

// citing adds the worst present symptom to a bad ending or, failing that, the last one seen.
func (s *subject) citing(e *ending) *ending {
	if e.succeeded() || e.cause == progress.Paused {
		return e
	}
	if s.hold != nil {
		e.heldFor = s.hold.For
	}
	symptoms := s.census.symptoms
	e.blamed = s.lastSymptoms
	if e.outcome == progress.Failed {
		// A container that is merely still running is not why a Job has failed.
		symptoms = slices.DeleteFunc(slices.Clone(symptoms), func(symptom *Symptom) bool { return !symptom.Remarkable() })
	}
	if len(symptoms) > 0 && (e.blamed == nil || symptoms[0].Remarkable() && (symptoms[0].Pod == nil || !symptoms[0].Pod.Deleting)) {
		e.blamed = sameAs(symptoms[0], symptoms)
	}
	switch {
	case e.cause != "":
	case e.blamed != nil && e.blamed[0].Cause != progress.NoProgress:
		e.cause = e.blamed[0].Cause
	case e.outcome == progress.Stalled:
		e.cause = progress.NoProgress
	}
	return e
}

// strictly turns a success that rests on no evidence into a failure, if the user asks for that.
func (s *subject) strictly(e *ending) *ending {
	r := &s.reading
	if !e.succeeded() {
		return e
	}
	if r.known && !r.finite && r.wanted == 0 && r.caveat == "" && s.target.Goal != Vanish && s.target.Goal != Shrink && !s.everAvailable {
		r.unproven = true
		if s.settings.Strict {
			r.caveat = "has no replicas, so its template never ran"
		}
	}
	switch {
	case s.settings.Strict && r.statusOnly && r.wanted > 0 && !r.finite && s.workload.Health == nil && valueOr(s.settings.Settle, 0) > 0:
		return &ending{outcome: progress.Failed, cause: progress.NotVerified, reason: "--strict is set, and --settle needs its pods, which are out of reach"}
	case s.settings.Strict && e.outcome == progress.Unchecked:
		return &ending{outcome: progress.Failed, cause: progress.NotVerified, reason: "--strict is set, and " + e.reason, confirm: s.timer}
	case s.settings.Strict && r.unproven:
		return &ending{outcome: progress.Failed, cause: progress.NotVerified, reason: "--strict is set, and it " + r.caveat}
	case r.caveat != "":
		s.warn(r.caveat)
	}
	return e
}

func (s *subject) conclude(e *ending) {
	s.ending, s.hold = e, nil
	if e.succeeded() {
		s.final = s.reading.finite || s.target.Skip || e.outcome == progress.Unchecked && !s.target.DeclaresConditions
		if s.proven == 0 || s.reading.wanted < s.proven {
			s.proven = s.reading.wanted
		}
		return
	}
	s.final, s.unexplained, s.round.failed = true, true, true
	if s.promising || s.retrying {
		s.promising, s.helpChanged = false, true
	}
}

// untouched reports whether the workload is as it was before the run, so that older events may explain it.
func (s *subject) untouched() bool {
	found := s.workload.found
	return found != nil && found.Generation == s.target.Workload.Generation && s.workload.Health == nil
}
