package verdict

import (
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// toleratedFailures is how many bad answers a gate may give after it has begun to pass.
const toleratedFailures = 1

// Gate judges the answers of one gate. Only an answer decides it, never the mere passing of time.
type Gate struct {
	fact.Gate
	// Outcome is Unfinished until the gate is decided.
	Outcome progress.Outcome
	Last    fact.GateAnswer
	// Began is when it was first asked, and PassingSince when it began to pass, or zero.
	Began, PassingSince time.Time
	// Grace is its time to begin passing, and For how long it must then go on.
	Grace, For time.Duration

	passesInARow, failures      int
	graceBegan, unansweredSince time.Time
}

// BeginGates starts a batch that watches the workloads again while the gates are asked. It cannot succeed before
// they are decided. The default deadline starts afresh, with the gates' own time on top.
func (j *Judge) BeginGates(at time.Time, gates fact.Gates) []*Gate {
	j.Begin(at, fact.Batch{Resumes: true, KeepsTrials: gates.OfTrials})
	var longestDelay time.Duration
	for _, gate := range gates.List {
		longestDelay = max(longestDelay, gate.Delay)
	}
	if j.limits.Set.Timeout == nil {
		j.setDeadline(at.Add(longestDelay+gates.For), 0)
	}
	grace := j.limits.Grace(j.limits.Default.GateGrace)
	for _, gate := range gates.List {
		j.batch.gates = append(j.batch.gates, &Gate{Gate: gate, Outcome: progress.Unfinished, Began: at, graceBegan: at, Grace: grace, For: gates.For})
	}
	return j.batch.gates
}

// NewPods lists the pods of the target revisions in the present batch.
func (j *Judge) NewPods() (pods []progress.Ref) {
	if j.batch == nil {
		return nil
	}
	for _, t := range j.batch.trackers {
		for _, pod := range t.Pods {
			pods = append(pods, pod.Ref)
		}
	}
	return pods
}

// Take counts an answer, which may decide the gate.
func (g *Gate) Take(at time.Time, answer fact.GateAnswer) {
	g.Last = answer
	g.unansweredSince = since(g.unansweredSince, answer.Result == fact.GateUnanswered, at)
	switch answer.Result {
	case fact.GatePassed:
		g.takePass(at)
	case fact.GateFailed:
		g.takeFailure(at)
	case fact.GateTooEarly:
		g.graceBegan = at
	case fact.GateUnanswered:
		if at.Sub(g.unansweredSince) >= g.Grace {
			g.Outcome = progress.Errored
		}
	default:
		g.Outcome = progress.Errored
	}
}

// HasBegunToPass reports whether the gate's time to start is behind it.
func (g *Gate) HasBegunToPass() bool { return !g.PassingSince.IsZero() }

func (g *Gate) takePass(at time.Time) {
	g.passesInARow++
	if !g.HasBegunToPass() && g.passesInARow >= g.PassesNeeded {
		g.PassingSince = at
	}
	if g.HasBegunToPass() && at.Sub(g.PassingSince) >= g.For {
		g.Outcome = progress.Succeeded
	}
}

func (g *Gate) takeFailure(at time.Time) {
	g.passesInARow = 0
	if g.HasBegunToPass() {
		g.failures++
	}
	neverPassed := !g.HasBegunToPass() && at.Sub(g.graceBegan) >= g.Grace
	if neverPassed || g.failures > toleratedFailures {
		g.Outcome = progress.Failed
	}
}
