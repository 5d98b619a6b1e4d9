package engine

import (
	"fmt"
	"maps"
	"slices"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/diagnose"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// story is what has been told about one workload, so that only changes are told.
type story struct {
	begun    bool
	line     string
	replicas progress.Replicas
	trouble  complaint
	hold     progress.Hold
	warnings int
	outcome  progress.Outcome
	pods     map[fact.UID]*podStory
}

type podStory struct {
	name    string
	step    progress.PodStep
	trouble complaint
}

// complaint is what must differ for a symptom to be worth another warning. The cluster's message is no part
// of it, since that varies from one try to the next.
type complaint struct {
	cause     progress.Cause
	container string
	needs     fact.Config
	exits     int
}

func complaintOf(s *verdict.Symptom) (c complaint) {
	if s == nil || !s.Remarkable() {
		return c
	}
	c = complaint{cause: s.Cause, needs: s.Needs}
	if s.Container != nil && s.Behind == nil {
		c.container, c.exits = s.Container.Name, s.Exits
	}
	return c
}

// narrate emits what is new in a standing.
func (e *Engine) narrate(standing *verdict.Standing) {
	told := e.round.stories[standing.Target]
	if told == nil {
		told = &story{outcome: progress.Unfinished, pods: map[fact.UID]*podStory{}}
		e.round.stories[standing.Target] = told
	}
	object := standing.Workload.Ref
	say := func(event progress.Event) {
		event.Object = object
		e.say(event)
	}
	reopened := told.outcome != progress.Unfinished && standing.Outcome == progress.Unfinished
	if reopened {
		say(progress.Event{Type: progress.EventNote, Message: object.Title() + " is no longer complete; watching it again"})
	}
	narratePods(told, standing, say)
	if !told.begun || reopened || standing.Line != told.line || standing.Replicas != told.replicas {
		say(progress.Event{Type: progress.EventProgress, Message: standing.Line, Replicas: new(standing.Replicas)})
	}
	trouble := complaintOf(standing.Trouble)
	if trouble != told.trouble && trouble != (complaint{}) {
		say(progress.Event{Type: progress.EventWarning, Message: object.String() + ": " + diagnose.Sighting(standing.Trouble)})
	}
	e.narrateHold(told, standing, say)
	for _, warning := range standing.Warnings[told.warnings:] {
		say(progress.Event{Type: progress.EventWarning, Message: warning})
	}
	if standing.Outcome != told.outcome && standing.Outcome != progress.Unfinished {
		say(progress.Event{Type: progress.EventVerdict, Workload: new(e.explain(standing))})
	}
	told.begun, told.line, told.replicas, told.trouble = true, standing.Line, standing.Replicas, trouble
	told.warnings, told.outcome = len(standing.Warnings), standing.Outcome
}

func (e *Engine) narrateHold(told *story, standing *verdict.Standing, say func(progress.Event)) {
	title, hold := standing.Workload.Ref.Title(), standing.Hold
	switch {
	case hold == nil && told.hold.For != "":
		told.hold = progress.Hold{}
		if standing.Outcome == progress.Unfinished {
			say(progress.Event{Type: progress.EventHolding, Message: title + " is moving again"})
		}
	case hold != nil && (hold.For != told.hold.For || hold.Cause != told.hold.Cause):
		told.hold = *hold
		limit := ""
		if !hold.Until.IsZero() {
			limit = " up to " + e.left(hold.Until)
		}
		say(progress.Event{Type: progress.EventHolding, Hold: hold, Message: fmt.Sprintf("Before failing %s, waiting%s for %s...", title, limit, hold.For)})
	}
}

func narratePods(told *story, standing *verdict.Standing, say func(progress.Event)) {
	tell := func(pod progress.Pod, text string) {
		say(progress.Event{Type: progress.EventPod, Pod: &pod, Message: "pod/" + pod.Name + ": " + text})
	}
	for _, p := range standing.Pods {
		pod := told.pods[p.UID]
		if pod == nil {
			pod = &podStory{name: p.Ref.Name}
			told.pods[p.UID] = pod
			if p.Found {
				pod.step = p.Step
			}
		}
		trouble := complaintOf(p.Symptom)
		if trouble == (complaint{}) && pod.trouble != trouble {
			tell(progress.Pod{Name: pod.name, Step: progress.PodRecovered}, "recovered")
		}
		if stepNumber(p.Step) > stepNumber(pod.step) {
			pod.step = p.Step
			tell(progress.Pod{Name: pod.name, Step: p.Step}, stepText(p))
		}
		if trouble != (complaint{}) && pod.trouble != trouble {
			tell(progress.Pod{Name: pod.name, Container: trouble.container, Step: progress.PodTroubled, Cause: trouble.cause}, diagnose.Sighting(p.Symptom))
		}
		pod.trouble = trouble
	}
	if len(told.pods) == len(standing.Pods) {
		return
	}
	gone := maps.Clone(told.pods)
	for _, p := range standing.Pods {
		delete(gone, p.UID)
	}
	for _, uid := range slices.Sorted(maps.Keys(gone)) {
		tell(progress.Pod{Name: gone[uid].name, Step: progress.PodGone}, "gone")
		delete(told.pods, uid)
	}
}

func stepNumber(step progress.PodStep) int {
	return slices.Index([]progress.PodStep{progress.PodScheduled, progress.PodPulling, progress.PodStarted, progress.PodReady}, step)
}

func stepText(p verdict.PodStanding) string {
	switch p.Step {
	case progress.PodScheduled:
		return "scheduled on " + p.Node
	case progress.PodPulling:
		return fmt.Sprintf("pulling image %q", p.Pulling.Image)
	default:
		return string(p.Step)
	}
}

// stillWaiting says what the round waits for, and how long it will.
func (e *Engine) stillWaiting() string {
	limit, limitIs := e.judge.Deadline(), "times out"
	text := "Still waiting for the cluster to come back in sight"
	if e.judge.Lost() == "" {
		open := slices.DeleteFunc(e.judge.Standings(e.now), func(s *verdict.Standing) bool { return s.Outcome != progress.Unfinished })
		text = "Still waiting for a fresh read to confirm the verdict"
		if len(open) > 0 {
			first := open[0]
			text = fmt.Sprintf("Still waiting for %s (%s)", first.Workload.Ref.Title(), diagnose.Awaited(first))
			if !first.StallsAt.IsZero() && (limit.IsZero() || !limit.Before(first.StallsAt)) {
				limit, limitIs = first.StallsAt, "stalls"
			}
			if hold := first.Hold; hold != nil && !hold.Until.IsZero() && (limit.IsZero() || hold.Until.Before(limit)) {
				limit, limitIs = hold.Until, "fails"
			}
		}
		if len(open) > 1 {
			text += fmt.Sprintf(" and %d more", len(open)-1)
		}
	}
	if limit.IsZero() {
		return text + "; there is no time limit"
	}
	return fmt.Sprintf("%s; it %s in %s", text, limitIs, e.left(limit))
}

func (e *Engine) left(until time.Time) string {
	return progress.Duration(max(0, until.Sub(e.now))).String()
}
