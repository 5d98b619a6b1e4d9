package serving

import (
	"fmt"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/session"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/wiring"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Prediction is what a set of changes is foreseen to do to the Services.
type Prediction struct {
	// Failures are certain, if the changes hold the server's replies. NotChecked names what could not be read.
	Failures, Warnings, NotChecked []progress.Finding
}

// Predict is [NewGuard] and [Guard.Admit] for changes that will not be made: it returns what those would say.
func Predict(run *session.Session, writer apply.Writer, changes []wiring.Change) (Prediction, error) {
	var forecast Prediction
	g := newGuard(run, writer)
	g.warnOfAccess = func(format string, args ...any) {
		forecast.NotChecked = append(forecast.NotChecked, progress.Finding{Message: fmt.Sprintf(format, args...)})
	}
	if err := g.survey(changes); err != nil {
		return forecast, err
	}
	for _, ns := range g.namespaces {
		for _, warning := range ns.report.Warnings {
			forecast.Warnings = append(forecast.Warnings, progress.Finding{Message: g.locate(ns.name, warning)})
		}
		for _, o := range ns.report.Outlooks {
			found := func(predicate string) progress.Finding {
				message := fmt.Sprintf("%s (%s)", g.sentence(finding{o, predicate}), progress.NoEndpoints)
				return progress.Finding{Object: o.Service, Cause: progress.NoEndpoints, Message: message}
			}
			switch o.Prospect {
			case wiring.Broken:
				forecast.Failures = append(forecast.Failures, found("would lose its endpoints"))
			case wiring.Doubtful:
				forecast.Warnings = append(forecast.Warnings, found("may lose its endpoints"))
			}
		}
	}
	return forecast, nil
}
