package diagnose

import (
	"fmt"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Gate says where a gate stands.
func Gate(g *verdict.Gate, now time.Time) progress.Gate {
	gate := progress.Gate{
		Name:     g.Name,
		Outcome:  g.Outcome,
		Duration: progress.Duration(now.Sub(g.Began)),
		Answer:   g.Last.Detail,
		Passing:  g.Last.Result == fact.GatePassed && g.HasBegunToPass(),
	}
	switch g.Outcome {
	case progress.Succeeded:
		gate.Message = fmt.Sprintf("gate %s passed: %s", g.Name, gate.Answer)
		if g.For > 0 {
			gate.Message = fmt.Sprintf("gate %s passed for %s: %s", g.Name, progress.Duration(g.For), gate.Answer)
		}
	case progress.Failed:
		gate.Cause = progress.GateFailed
		gate.Message = fmt.Sprintf("gate %s failed after %s: %s (%s)", g.Name, gate.Duration, gate.Answer, gate.Cause)
	case progress.Errored:
		gate.Cause = progress.GateUnavailable
		gate.Message = fmt.Sprintf("no verdict: gate %s cannot be asked: %s (%s)", g.Name, gate.Answer, gate.Cause)
	default:
		gate.Message = "Waiting for " + GateAwaited(g, now)
	}
	return gate
}

// GateAwaited says what an undecided gate has yet to do, as a phrase.
func GateAwaited(g *verdict.Gate, now time.Time) string {
	switch {
	case g.Last.Result == "":
		return fmt.Sprintf("gate %s to answer", g.Name)
	case g.Last.Result == fact.GateTooEarly:
		return fmt.Sprintf("gate %s to have samples from after the rollout: %s", g.Name, g.Last.Detail)
	case g.Last.Result == fact.GateUnanswered:
		return fmt.Sprintf("gate %s, which cannot be asked: %s", g.Name, g.Last.Detail)
	case g.Last.Result == fact.GateFailed && g.HasBegunToPass():
		return fmt.Sprintf("gate %s to recover; one more bad answer fails it: %s", g.Name, g.Last.Detail)
	case g.Last.Result == fact.GateFailed:
		return fmt.Sprintf("gate %s to pass within %s: %s", g.Name, progress.Duration(g.Grace), g.Last.Detail)
	case g.HasBegunToPass():
		left := progress.Duration(max(0, g.For-now.Sub(g.PassingSince)))
		return fmt.Sprintf("gate %s to keep passing for %s: %s", g.Name, left, g.Last.Detail)
	}
	return fmt.Sprintf("gate %s to pass once more: %s", g.Name, g.Last.Detail)
}
