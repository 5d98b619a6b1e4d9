package verdict

import (
	"fmt"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// readCustom judges an object by what its conditions say.
func (s *subject) readCustom() reading {
	w, health := s.workload, s.workload.Health
	r := reading{known: true, statusOnly: true, wanted: 1, updated: 1}
	waiting := func(what string) { r.line = fmt.Sprintf("Waiting for %s %s...", w.Ref.Title(), what) }

	// A status that names no generation may describe the spec before our change.
	reaction := s.began.Add(valueOr(s.settings.Settle, defaultSettle))
	changed := w.found != nil && w.found.Generation < s.pin.Generation
	doubtful := health.Undated && changed && health.State != fact.Silent && !s.reached(reaction)
	if !doubtful && health.Undated && changed {
		s.timer = later(s.timer, reaction)
	}
	switch {
	case doubtful:
		waiting("to show the effect of its change")
	case health.State == fact.Healthy:
		r.complete, r.available = true, 1
	case health.State == fact.Broken:
		r.ending = &ending{outcome: progress.Failed, cause: progress.ResourceFailed, reason: "its status reports a failure", detail: health.Message}
	case health.State == fact.Pending:
		waiting("to be ready: " + health.Message)
	case !s.target.DeclaresConditions && health.State == fact.Silent:
		r.ending = &ending{outcome: progress.Unchecked, reason: "its kind reports no conditions"}
	case health.State == fact.Unclear && w.found != nil && !changed:
		r.ending = &ending{outcome: progress.Unchecked, reason: unclearReason}
	case !s.reached(s.began.Add(controllerGrace)):
		waiting(fmt.Sprintf("to get a verdict from its controller (up to %s)", controllerGrace))
		r.busy = true
	default:
		r.ending = &ending{outcome: progress.Unchecked, reason: unclearReason}
		if health.State == fact.Silent {
			r.ending.reason = fmt.Sprintf("no controller gave it conditions within %s", controllerGrace)
		}
		s.timer = later(s.timer, s.began.Add(controllerGrace))
	}
	return r
}

const unclearReason = "none of its conditions says whether it is ready; set the annotation rollout-watch/ready-when"
