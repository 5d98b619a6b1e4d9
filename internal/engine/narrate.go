package engine

import (
	"fmt"
	"maps"
	"slices"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/diagnose"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/symptom"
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

func complaintOf(s *symptom.Symptom) (c complaint) {
	if s == nil || !s.Remarkable() {
		return c
	}
	c = complaint{cause: s.Cause, needs: s.Needs}
	if s.Cause == progress.PodEvicted {
		c.exits = s.Exits
	}
	if s.Container != nil && s.Behind == nil {
		c.container, c.exits = s.Container.Name, s.Exits
	}
	return c
}

// narrate emits what is new in a status.
func (e *Engine) narrate(status *verdict.Status) {
	told := e.stories[status.Target]
	if told == nil {
		told = &story{outcome: progress.Unfinished, pods: map[fact.UID]*podStory{}}
		e.stories[status.Target] = told
	}
	object := status.Workload.Ref
	say := func(event progress.Event) {
		event.Object = object
		event.Owner = status.Owner
		e.say(event)
	}
	reopened := told.outcome != progress.Unfinished && status.Outcome == progress.Unfinished
	isChild := status.Owner != progress.Ref{}
	if reopened && !isChild {
		say(progress.Event{Type: progress.EventNote, Message: object.Title() + " is no longer complete; watching it again"})
	}
	narratePods(told, status, say)
	if !told.begun || reopened || status.Line != told.line || status.Replicas != told.replicas {
		say(progress.Event{Type: progress.EventProgress, Message: status.Line, Replicas: new(status.Replicas)})
	}
	trouble := complaintOf(status.Trouble)
	if trouble != told.trouble && trouble != (complaint{}) {
		say(progress.Event{Type: progress.EventWarning, Message: object.String() + ": " + diagnose.Sighting(status.Trouble)})
	}
	e.narrateHold(told, status, say)
	for _, warning := range status.Warnings[told.warnings:] {
		say(progress.Event{Type: progress.EventWarning, Message: warning})
	}
	if status.Outcome != told.outcome && status.Outcome != progress.Unfinished && !isChild {
		say(progress.Event{Type: progress.EventVerdict, Workload: new(e.explain(status))})
	}
	told.begun = true
	told.line = status.Line
	told.replicas = status.Replicas
	told.trouble = trouble
	told.warnings = len(status.Warnings)
	told.outcome = status.Outcome
}

func (e *Engine) narrateHold(told *story, status *verdict.Status, say func(progress.Event)) {
	object, hold := status.Workload.Ref, status.Hold
	switch {
	case hold == nil && told.hold.For == "":
	case hold == nil:
		told.hold = progress.Hold{}
		if status.Outcome == progress.Unfinished {
			say(progress.Event{Type: progress.EventHolding, Message: object.Title() + " is moving again"})
		}
	case hold.For != told.hold.For || hold.Cause != told.hold.Cause:
		told.hold = *hold
		limit := ""
		if !hold.Until.IsZero() {
			limit = " up to " + e.left(hold.Until)
		}
		say(progress.Event{Type: progress.EventHolding, Hold: hold, Message: fmt.Sprintf("Before failing %s, waiting%s for %s...", object.Title(), limit, hold.For)})
	}
}

func narratePods(told *story, status *verdict.Status, say func(progress.Event)) {
	tell := func(pod progress.Pod, text string) {
		say(progress.Event{Type: progress.EventPod, Pod: &pod, Message: "pod/" + pod.Name + ": " + text})
	}
	for _, p := range status.Pods {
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
	if len(told.pods) == len(status.Pods) {
		return
	}
	gone := maps.Clone(told.pods)
	for _, p := range status.Pods {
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

func stepText(p verdict.PodStatus) string {
	switch p.Step {
	case progress.PodScheduled:
		return "scheduled on " + p.Node
	case progress.PodPulling:
		return fmt.Sprintf("pulling image %q", p.Pulling.Image)
	default:
		return string(p.Step)
	}
}
