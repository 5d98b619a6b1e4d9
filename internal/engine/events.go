package engine

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/diagnose"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/clock"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/symptom"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// reported is what was last emitted about one workload, so that only changes are emitted.
type reported struct {
	*verdict.Status
	// pods has the furthest step of each pod, since a step back is not reported.
	pods map[fact.UID]verdict.PodStatus
}

// symptomKey is what must differ for a symptom to be worth another warning. The cluster's message is no part
// of it, since that varies from one try to the next.
type symptomKey struct {
	cause     progress.Cause
	container string
	needs     fact.Config
	exits     int
}

func keyOf(s *symptom.Symptom) (c symptomKey) {
	if s == nil || !s.Abnormal() {
		return c
	}
	c = symptomKey{cause: s.Cause, needs: s.Needs}
	if s.Cause == progress.PodEvicted {
		c.exits = s.Exits
	}
	if s.Container != nil && s.Behind == nil {
		c.container, c.exits = s.Container.Name, s.Exits
	}
	return c
}

func isNewProblem(before, now *symptom.Symptom) bool {
	return keyOf(now) != symptomKey{} && keyOf(now) != keyOf(before)
}

// reportStatus emits what is new in a status.
func (e *Engine) reportStatus(status *verdict.Status) {
	last, begun := e.reported[status.Target]
	if !begun {
		last.Status = &verdict.Status{Outcome: progress.Unfinished}
	}
	object := status.Workload.Ref
	send := func(event progress.Event) {
		event.Object = object
		event.Owner = status.Owner
		e.send(event)
	}
	reopened := last.Outcome != progress.Unfinished && status.Outcome == progress.Unfinished
	isChild := status.Owner != progress.Ref{}
	if reopened && !isChild {
		send(progress.Event{Type: progress.EventNote, Message: object.Title() + " is no longer complete; watching it again"})
	}
	e.reported[status.Target] = reported{status, reportPods(last.pods, status, send)}
	if !begun || reopened || status.Line != last.Line || status.Replicas != last.Replicas {
		send(progress.Event{Type: progress.EventProgress, Message: status.Line, Replicas: new(status.Replicas)})
	}
	if isNewProblem(last.WorkloadSymptom, status.WorkloadSymptom) {
		send(progress.Event{Type: progress.EventWarning, Message: object.String() + ": " + diagnose.Warning(status.WorkloadSymptom)})
	}
	e.reportHold(last.Hold, status, send)
	for _, warning := range status.Warnings[len(last.Warnings):] {
		send(progress.Event{Type: progress.EventWarning, Message: warning})
	}
	if status.Outcome != last.Outcome && status.Outcome != progress.Unfinished && !isChild {
		send(progress.Event{Type: progress.EventVerdict, Workload: new(e.explain(status))})
	}
}

func (e *Engine) reportHold(last *progress.Hold, status *verdict.Status, send func(progress.Event)) {
	switch object, hold := status.Workload.Ref, status.Hold; {
	case hold == nil:
		if last != nil && status.Outcome == progress.Unfinished {
			send(progress.Event{Type: progress.EventHolding, Message: object.Title() + " is moving again"})
		}
	case last == nil, hold.For != last.For, hold.Cause != last.Cause:
		limit := ""
		if !hold.Until.IsZero() {
			limit = " up to " + e.left(hold.Until)
		}
		send(progress.Event{Type: progress.EventHolding, Hold: hold, Message: fmt.Sprintf("Before failing %s, waiting%s for %s...", object.Title(), limit, hold.For)})
	}
}

// reportPods returns what has been reported of the present pods.
func reportPods(last map[fact.UID]verdict.PodStatus, status *verdict.Status, send func(progress.Event)) map[fact.UID]verdict.PodStatus {
	sendPod := func(pod progress.Pod, text string) {
		send(progress.Event{Type: progress.EventPod, Pod: &pod, Message: "pod/" + pod.Name + ": " + text})
	}
	present := map[fact.UID]verdict.PodStatus{}
	for _, p := range status.Pods {
		before, known := last[p.UID]
		if !known && p.Found {
			before.Step = p.Step
		}
		name, problem := p.Ref.Name, keyOf(p.Symptom)
		if problem == (symptomKey{}) && keyOf(before.Symptom) != problem {
			sendPod(progress.Pod{Name: name, Step: progress.PodRecovered}, "recovered")
		}
		if stepNumber(p.Step) > stepNumber(before.Step) {
			sendPod(progress.Pod{Name: name, Step: p.Step}, stepText(p))
		} else {
			p.Step = before.Step
		}
		if isNewProblem(before.Symptom, p.Symptom) {
			sendPod(progress.Pod{Name: name, Container: problem.container, Step: progress.PodTroubled, Cause: problem.cause}, diagnose.Warning(p.Symptom))
		}
		present[p.UID] = p
		delete(last, p.UID)
	}
	for _, uid := range slices.Sorted(maps.Keys(last)) {
		sendPod(progress.Pod{Name: last[uid].Ref.Name, Step: progress.PodGone}, "gone")
	}
	return present
}

func stepNumber(step progress.PodStep) int {
	return slices.Index([]progress.PodStep{progress.PodScheduled, progress.PodPulling, progress.PodStarted, progress.PodReady}, step)
}

func stepText(p verdict.PodStatus) string {
	switch p.Step {
	case progress.PodScheduled:
		return "scheduled on " + p.Node
	case progress.PodPulling:
		return fmt.Sprintf("pulling image %q", p.Symptom.Image)
	default:
		return string(p.Step)
	}
}

// stillWaiting says what the batch waits for, and how long it will.
func (e *Engine) stillWaiting() string {
	text, until, verb := "Still waiting for a fresh read to confirm the verdict", e.judge.Deadline(), "times out"
	open := slices.DeleteFunc(e.judge.Statuses(e.now), func(s *verdict.Status) bool { return s.Outcome != progress.Unfinished })
	switch {
	case e.judge.Outage() != "":
		text = "Still waiting for the cluster to come back in sight"
	case len(open) > 0:
		first := open[0]
		why := first.Awaited()
		if known := first.Symptom(); known != nil {
			why = diagnose.Summary(known)
		}
		text = fmt.Sprintf("Still waiting for %s (%s)", first.Workload.Ref.Title(), why)
		if len(open) > 1 {
			text += fmt.Sprintf(" and %d more", len(open)-1)
		}
		if clock.Sooner(until, first.StallsAt).Equal(first.StallsAt) {
			until, verb = first.StallsAt, "stalls"
		}
		// A hold's Until is no later than the other limits.
		if first.Hold != nil && !first.Hold.Until.Equal(until) {
			until, verb = first.Hold.Until, "fails"
		}
	case e.undecidedGate() != nil:
		return "Still waiting for " + diagnose.GateAwaited(e.undecidedGate(), e.now)
	case e.judge.Missing() != "":
		text = "Still waiting: " + e.judge.Missing()
	}
	if until.IsZero() {
		return text + "; there is no time limit"
	}
	return fmt.Sprintf("%s; it %s in %s", text, verb, e.left(until))
}

func (e *Engine) left(until time.Time) string {
	return progress.Duration(max(0, until.Sub(e.now))).String()
}

// reportUnreadable warns once about each thing that the run cannot read, and says what follows from that.
func (e *Engine) reportUnreadable(updates []fact.Observation, wasOut bool) {
	outage := e.judge.Outage()
	for _, o := range updates {
		switch {
		case o.Unreadable != nil && fact.IsOwned(o.Unreadable.Resource):
			e.warnOnce("owned", "cannot read all that custom resources own, so their status may have to decide alone: "+o.Unreadable.Why)
		case o.Unreadable != nil && o.Unreadable.Why != "" && !o.Unreadable.Transient:
			e.warnOnce(o.Unreadable.Resource, fmt.Sprintf("cannot read %s, so %s: %s", o.Unreadable.Resource, costOfLacking(o.Unreadable.Resource), o.Unreadable.Why))
		case o.FeedOutage != nil && o.FeedOutage.Why != "":
			kind := strings.TrimSuffix(o.FeedOutage.Kind+"."+o.FeedOutage.Group, ".")
			e.warnOnce("feed "+kind, fmt.Sprintf("cannot read objects of kind %s; trying again, and going on with the rest: %s", kind, o.FeedOutage.Why))
		case o.Answer != nil && o.Answer.Denied && !o.Answer.Log.IsZero():
			e.warnOnce("logs", "cannot read logs, so a crash is explained without them: "+o.Answer.Failure)
		}
	}
	if outage != "" {
		e.reportOutage(outage)
	} else if wasOut && !e.sentOnce["back"] {
		e.sentOnce["back"] = true
		e.send(progress.Event{Type: progress.EventNote, Message: "The cluster is back in sight"})
	}
}

func (e *Engine) reportOutage(why string) {
	e.warnOnce("lost", fmt.Sprintf("lost the cluster (%s); trying again, with only the deadline running", why))
}

func costOfLacking(resource string) string {
	switch resource {
	case fact.Events:
		return "refused pods and missing volumes may show only as a stall, and probes' answers are unknown"
	case fact.ControllerRevisions:
		return "a failure cannot say what changed"
	default:
		return "workloads are judged by their status alone: a crash or a bad image shows only as a stall, and --settle has no effect"
	}
}
