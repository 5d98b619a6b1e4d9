package engine

import (
	"fmt"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// reportLimits tells, once each, what the run cannot see and what that costs.
func (e *Engine) reportLimits(news []fact.Observation, wasLost bool) {
	lost := e.judge.Lost()
	for _, o := range news {
		switch {
		case o.Gap != nil && o.Gap.Why != "" && !o.Gap.Passing:
			e.warnOnce(o.Gap.Resource, fmt.Sprintf("cannot read %s, so %s: %s", o.Gap.Resource, costOfGap(o.Gap.Resource), o.Gap.Why))
		case o.Answer != nil && o.Answer.Denied && o.Answer.Log.Pod != "":
			e.warnOnce("logs", "cannot read logs, so a crash is explained without them: "+o.Answer.Failure)
		}
	}
	if lost != "" {
		e.reportOutage(lost)
	} else if wasLost && !e.said["back"] {
		e.said["back"] = true
		e.say(progress.Event{Type: progress.EventNote, Message: "The cluster is back in sight"})
	}
}

func (e *Engine) reportOutage(why string) {
	e.warnOnce("lost", fmt.Sprintf("lost the cluster (%s); trying again, with only the deadline running", why))
}

func costOfGap(resource string) string {
	switch resource {
	case fact.Events:
		return "refused pods and missing volumes may show only as a stall, and probes' answers are unknown"
	case fact.ControllerRevisions:
		return "a failure cannot say what changed"
	default:
		return "workloads are judged by their status alone: a crash or a bad image shows only as a stall, and --settle has no effect"
	}
}
