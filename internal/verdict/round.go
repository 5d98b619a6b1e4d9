package verdict

import (
	"slices"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// round is the state of the targets that are being judged together.
type round struct {
	began  time.Time
	atOnce bool
	// lastLook is when the deadline was found to have passed, on the judge's clock and on the caller's.
	lastLook, overdue time.Time
	// blindSided is why the round ended without a verdict.
	blindSided string
	// laggard had no ending when all subjects were last gone through, and failed says that one has a bad one.
	laggard *subject
	failed  bool
}

// Assessment is the judge's answer at one moment.
type Assessment struct {
	// Changed are the standings that may differ from the last assessment, in the order of the targets.
	Changed []*Standing
	// Lookups are new questions for the cluster. Each must get an Answer.
	Lookups []fact.Lookup
	// Wake is when to assess again if no news comes. It is zero if there is no need.
	Wake time.Time
	// End is set when the round is over.
	End *End
}

// End is how a round ended.
type End struct {
	Outcome progress.Outcome
	// Standings has an entry for each target.
	Standings []*Standing
	// Decisive is the standing that gave the round its outcome. It is nil for a success, and if sight was lost.
	Decisive *Standing
	// Lost is why there is no verdict.
	Lost string
}

// Begin starts judging the targets. It replaces any earlier round.
func (j *Judge) Begin(at time.Time, r Round) {
	j.advance(at)
	j.round = &round{began: at, atOnce: r.AtOnce}
	j.subjects, j.byUID, j.agenda = nil, map[fact.UID]*subject{}, agenda{}
	for i := range r.Targets {
		target := &r.Targets[i]
		if j.byUID[target.Workload.UID] != nil {
			continue
		}
		j.world.putWorkload(target.Workload, false)
		s := &subject{
			Judge: j, position: len(j.subjects), target: target, settings: j.defaults.overriddenBy(target.Overrides),
			workload: j.world.workloads[target.Workload.UID], pin: target.Workload, declared: target.Workload.Declared,
			began: j.now, stall: stallClock{since: j.now}, progressedAt: j.now, blindAtProgress: j.blind,
		}
		j.subjects, j.byUID[target.Workload.UID] = append(j.subjects, s), s
		s.touch()
	}
}

// Assess applies the rules to the present state.
func (j *Judge) Assess(at time.Time) Assessment {
	j.advance(at)
	if j.round == nil {
		return Assessment{}
	}
	if j.lost == "" && j.round.blindSided == "" {
		j.review()
	}
	wake := j.enforceDeadline(at)
	var a Assessment
	for _, s := range j.agenda.subjects() {
		if s.unexplained {
			wake = sooner(wake, s.awaitExplanation(at))
		}
		if s.dirty && !s.unexplained && (j.lost == "" || s.final) {
			s.dirty = false
			a.Changed = append(a.Changed, s.standing(at))
		}
	}
	j.agenda.tidy()
	if j.lost == "" {
		wake = sooner(wake, j.wall(j.agenda.alarm))
	}
	a.End = j.end(at)
	a.Lookups, j.lookups.unsent = j.lookups.unsent, nil
	if a.End == nil {
		a.Wake = wake
	}
	return a
}

// review looks again at the subjects that news or the time has touched, then lets each decide.
func (j *Judge) review() {
	j.touchDue()
	subjects := j.agenda.subjects()
	for _, s := range subjects {
		s.dirty = s.dirty && !s.final
		if s.dirty {
			s.look()
			if j.defaults.Timeout == nil {
				j.deadline = later(j.deadline, s.earned)
			}
		}
	}
	// One subject's last try can hold another's failure, so those that try again must be known first.
	for _, s := range subjects {
		if !s.final && (s.dirty || s.needsHelp && j.helpChanged) && !s.settings.NoFailFast {
			was := s.retrying
			s.retrying = slices.ContainsFunc(s.census.symptoms, func(symptom *Symptom) bool { return s.weigh(symptom).lastTry })
			s.dirty, j.helpChanged = true, j.helpChanged || was != s.retrying
		}
	}
	for again := true; again; again = j.helpChanged {
		changed := j.helpChanged
		j.helpChanged = false
		for _, s := range subjects {
			if !s.final && (s.dirty || s.needsHelp && changed) {
				s.dirty = true
				s.decide()
			}
		}
	}
}

// awaitExplanation holds a verdict back until the blamed container's log is there. It says until when at most.
func (s *subject) awaitExplanation(at time.Time) time.Time {
	limit := s.ended.Add(explainLimit)
	if blamed := s.ending.blamed; len(blamed) > 0 && blamed[0].Run.Pod != "" && s.log(blamed[0].Run) == nil && at.Before(limit) {
		return limit
	}
	s.unexplained, s.dirty = false, true
	return time.Time{}
}

// end finds out whether the round is over. The earliest bad verdict decides it.
func (j *Judge) end(at time.Time) *End {
	lost := j.round.blindSided
	waitsForAll := j.defaults.KeepGoing || j.round.atOnce
	if laggard := j.round.laggard; laggard != nil && laggard.ending == nil && lost == "" && (waitsForAll || !j.round.failed) {
		return nil
	}
	var decisive *subject
	open := false
	for _, s := range j.subjects {
		switch {
		case s.unexplained:
			return nil
		case s.ending == nil || !s.final && j.lost != "":
			open, j.round.laggard = true, s
		case !s.ending.succeeded() && (decisive == nil || s.outranks(decisive)):
			decisive = s
		}
	}
	switch {
	case decisive != nil && (!open || !waitsForAll || lost != ""):
		e := j.Stop(at, decisive.ending.outcome)
		e.Decisive = e.Standings[decisive.position]
		return e
	case lost != "":
		e := j.Stop(at, progress.Errored)
		e.Lost = lost
		return e
	case open || !j.timersConfirmed():
		return nil
	}
	return j.Stop(at, progress.Succeeded)
}

func (s *subject) outranks(other *subject) bool {
	if timedOut := s.ending.outcome == progress.TimedOut; timedOut != (other.ending.outcome == progress.TimedOut) {
		return !timedOut
	}
	return s.ended.Before(other.ended)
}

// timersConfirmed reports whether a fresh read bears out the successes that waiting brought about.
// One read per namespace, at the end, does for all of them.
func (j *Judge) timersConfirmed() bool {
	confirmed := true
	for _, s := range j.subjects {
		confirmed = j.fresh(s.workload.Ref.Namespace, s.timer) && confirmed
	}
	return confirmed
}

// Stop ends the round with the given outcome, whatever the subjects' state.
func (j *Judge) Stop(at time.Time, outcome progress.Outcome) *End {
	e := &End{Outcome: outcome, Standings: j.Standings(at)}
	j.round = nil
	return e
}

// Standings says where each target of the present round stands.
func (j *Judge) Standings(at time.Time) []*Standing {
	if j.round == nil {
		return nil
	}
	standings := make([]*Standing, len(j.subjects))
	for i, s := range j.subjects {
		standings[i] = s.standing(at)
	}
	return standings
}
