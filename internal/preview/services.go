package preview

import (
	"cmp"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/serving"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/wiring"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// checkServices looks for Services that would be cut off, or that lead nowhere.
func (r *review) checkServices() {
	var changes []wiring.Change
	// certain says that the server has said what every change comes to, and that no hook runs first.
	certain := true
	for _, step := range r.steps {
		isConfig := step.kind() == kinds.ConfigMap || step.kind() == kinds.Secret
		if isConfig || step.Action == progress.DiffUnknown || step.Action == progress.DiffKept {
			continue
		}
		changes = append(changes, step.wiringChange())
		isEstimate := step.Action == progress.DiffChanged && step.Reply == nil
		certain = certain && !isEstimate && step.Hook != "pre-upgrade"
	}
	forecast, err := serving.Predict(r.run, r.writer, changes)
	if err != nil {
		r.uncheckedForAll("whether the Services keep their endpoints: %v", err)
	}
	if certain {
		r.diff.Failures = append(r.diff.Failures, forecast.Failures...)
	} else {
		r.diff.Warnings = append(r.diff.Warnings, forecast.Failures...)
	}
	r.diff.Warnings = append(r.diff.Warnings, forecast.Warnings...)
	r.diff.NotChecked = append(r.diff.NotChecked, forecast.NotChecked...)
}

func (s *Step) wiringChange() wiring.Change {
	switch {
	case s.Action == progress.DiffPruned:
		return wiring.Change{Before: s.Live}
	case s.Action == progress.DiffUnchanged:
		return wiring.Change{Before: s.Live, After: s.Live}
	case s.Action == progress.DiffChanged && s.Reply == nil:
		return wiring.Applying(s.Live, cmp.Or(s.Applied, &unstructured.Unstructured{}), s.Unstructured)
	}
	return wiring.Change{Before: s.Live, After: s.after()}
}
