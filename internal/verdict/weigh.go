package verdict

import (
	"fmt"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// ruling is what a symptom amounts to for now: a failure, a hold, or nothing.
type ruling struct {
	fails bool
	// due is when a timer made it a failure.
	due time.Time
	// awaits says what the hold is for, and until when it ends if the stall limit does not end it first.
	awaits string
	until  time.Time
	// lastTry is a hold for the container's one more try.
	lastTry bool
}

// weighSymptoms finds the failure among the workload's symptoms, or else the hold that is worth showing.
func (s *subject) weighSymptoms() *ending {
	s.hold = nil
	if s.settings.NoFailFast {
		return nil
	}
	var failing []*Symptom
	var due time.Time
	for _, symptom := range s.census.symptoms {
		switch verdict := s.weigh(symptom); {
		case verdict.fails:
			if failing == nil {
				due = verdict.due
			}
			failing = append(failing, symptom)
		case verdict.awaits != "" && s.hold == nil:
			s.hold = &progress.Hold{Cause: symptom.Cause, For: verdict.awaits, Until: verdict.until}
		}
	}
	if failing == nil {
		return nil
	}
	if excuse := s.excuse(failing); excuse != "" {
		s.hold = &progress.Hold{Cause: failing[0].Cause, For: excuse}
		return nil
	}
	e := &ending{outcome: progress.Failed, cause: failing[0].Cause, blamed: sameAs(failing[0], s.census.symptoms), confirm: due}
	if e.cause == progress.BlockedByOldPod {
		e.outcome = progress.Stalled
	}
	return e
}

func (s *subject) weigh(symptom *Symptom) ruling {
	switch symptom.prognosis {
	case hopeless:
		return ruling{fails: true}
	case crashing:
		return s.weighCrash(symptom)
	case refused:
		return s.weighOverTime(symptom, refusalGrace)
	case unsupplied:
		return s.weighOverTime(symptom, configGrace)
	default:
		return ruling{}
	}
}

// impatient reports whether the user wants no holds.
func (s *subject) impatient() bool { return s.settings.Grace != nil && *s.settings.Grace == 0 }

func (s *subject) weighCrash(symptom *Symptom) ruling {
	if symptom.Exits <= symptom.Tolerated {
		return ruling{}
	}
	if s.impatient() {
		return ruling{fails: true}
	}
	help := s.help()
	switch {
	case help.pending != nil:
		return ruling{awaits: help.awaits()}
	case !help.arrived.IsZero() && !symptom.reported.After(help.arrived.Add(reportingLag)):
		return ruling{lastTry: true, awaits: fmt.Sprintf("one more try of container %q, %s", symptom.Container.Name, help.since)}
	case help.retrying != nil:
		return ruling{awaits: help.retrying.workload.Ref.Title() + ", which it may need, to have its own last try"}
	}
	return ruling{fails: true}
}

func (s *subject) weighOverTime(symptom *Symptom, grace time.Duration) ruling {
	// An event from before the run counts only if a lookup bears it out.
	hearsay := symptom.Cause == progress.MissingConfig && symptom.PredatesRun
	if s.impatient() && !hearsay {
		return ruling{fails: true}
	}
	due := s.firstSeen[symptom.key()].Add(valueOr(s.settings.Grace, grace))
	waiting := ruling{awaits: cure(symptom), until: due}
	if ref, amended := s.amendedBy(symptom); amended {
		return ruling{awaits: "the next try, now that this run has changed " + ref.Title()}
	}
	if symptom.Cause == progress.MissingConfig || symptom.Needs != (fact.Config{}) || symptom.Behind != nil {
		help := s.help()
		if help.pending != nil {
			return ruling{awaits: help.awaits()}
		}
		if !help.arrived.IsZero() {
			due = later(due, help.arrived.Add(kubeletRetry))
			waiting.until = due
		}
	}
	if symptom.room != (fact.Config{}) {
		return s.weighFullQuota(symptom, due)
	}
	if !s.reached(due) {
		return waiting
	}
	if symptom.Needs == (fact.Config{}) {
		return ruling{fails: true, due: due}
	}
	switch answer := s.lookUp(symptom.Needs, due); {
	case answer == nil:
		return waiting
	case answer.Exists:
		return ruling{awaits: fmt.Sprintf("the next try, now that %s exists", symptom.Needs)}
	case answer.Failure != "" && hearsay:
		return ruling{awaits: fmt.Sprintf("the kubelet's next try, since %s cannot be looked up", symptom.Needs)}
	case answer.Failure != "" && symptom.Pod != nil:
		// It may have come just now, and we may not look.
		due = due.Add(kubeletRetry)
		if !s.reached(due) {
			return ruling{awaits: fmt.Sprintf("the kubelet's next try, since %s cannot be looked up", symptom.Needs), until: due}
		}
	}
	return ruling{fails: true, due: due}
}

// cure says what would make a symptom go away.
func cure(symptom *Symptom) string {
	switch {
	case symptom.Behind != nil:
		return fmt.Sprintf("the old pod %q to recover or be deleted", symptom.Pod.Ref.Name)
	case symptom.Needs != (fact.Config{}):
		return symptom.Needs.String() + " to appear"
	case symptom.Pod == nil:
		return "its pods to be accepted"
	case symptom.Cause == progress.ImagePullDenied:
		return "the registry to allow the pull"
	}
	return "the kubelet to be able to start the pod"
}
