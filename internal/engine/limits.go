package engine

import (
	"fmt"
	"strings"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// reportLimits tells, once each, what the run cannot see and what that costs.
func (e *Engine) reportLimits(updates []fact.Observation, wasOut bool) {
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
	} else if wasOut && !e.said["back"] {
		e.said["back"] = true
		e.say(progress.Event{Type: progress.EventNote, Message: "The cluster is back in sight"})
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
