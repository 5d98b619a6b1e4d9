package verdict

import (
	"cmp"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/clock"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// decide acts on what the rules make of a tracker, and reports whether that can matter to the others.
func (j *Judge) decide(t *tracker) (peersChanged bool) {
	t.Now = j.clock.Now()
	t.Peers = j.batch.peers
	e := t.evaluate()
	for _, question := range e.Lookups {
		j.ask(question)
	}
	t.recheckAt = clock.Sooner(t.recheckAt, e.RecheckAt)
	if e.verdict == nil {
		t.hold = e.Hold
	} else if confirmAfter := t.confirmAfter(e.verdict); !j.snapshot.ReadSince(t.Namespace(), confirmAfter) {
		j.askForFreshRead(t.Namespace(), confirmAfter)
		t.hold = cmp.Or(e.Hold, t.hold)
	} else {
		return j.conclude(t, j.clock.Wall(t.Now), e.verdict)
	}
	t.verdict = nil
	j.crossCheck(t)
	return false
}

// confirmAfter is how recent a read must be to bear a verdict out, or zero if it needs none.
func (t *tracker) confirmAfter(v *Verdict) time.Time {
	if !v.Good() && t.unchangedByRun() {
		return clock.Later(v.ConfirmAfter, t.Began)
	}
	return v.ConfirmAfter
}

// unchangedByRun reports whether the workload is as it was before the run. Older events may then explain it, and only
// a fresh read brings those.
func (t *tracker) unchangedByRun() bool {
	hasEvents := t.Object.Health == nil || t.Target.Children != fact.IgnoreChildren
	return t.foundAsItIs() && hasEvents
}

func (t *tracker) foundAsItIs() bool {
	found := t.Object.Found
	return found != nil && found.Generation == t.Target.Workload.Generation
}

// conclude gives a tracker its verdict at that wall time, and reports whether that can matter to the others.
func (j *Judge) conclude(t *tracker, at time.Time, v *Verdict) (peersChanged bool) {
	if t.verdict == nil || t.verdict.Outcome != v.Outcome {
		t.decidedAt = at
	}
	t.verdict = v
	// A batch that is judged at once only ends its look at a failure that is still held.
	if stillHeld := j.batch.atOnce && v.Outcome == progress.TimedOut; !stillHeld {
		t.hold = nil
	}
	j.batch.dirty.add(t)
	switch {
	case v.Good():
		t.noteSuccess(v)
	case t.parent != nil:
		t.final = true
	default:
		t.final = true
		t.awaitsEvidence = true
		j.batch.failed = true
	}
	if !t.final {
		return false
	}
	// A tracker with a final verdict is not looked at again, so the others must wait neither for it nor for its children.
	for _, child := range t.children {
		peersChanged = child.Self.Withdraw(j.clock.Now()) || peersChanged
	}
	return t.Self.Withdraw(j.clock.Now()) || peersChanged
}

func (t *tracker) noteSuccess(v *Verdict) {
	expectsController := t.Target.DeclaresConditions || t.Gated || t.Target.Children == fact.JudgeChildren
	nothingToWaitFor := v.Outcome == progress.Unchecked && !expectsController
	t.final = v.Ended || t.Target.Skip || nothingToWaitFor
	t.waitedUntil = clock.Later(t.waitedUntil, v.waitedUntil)
	if t.provenWith == 0 || t.Desired < t.provenWith {
		t.provenWith = t.Desired
	}
	if t.parent != nil && t.replacesPodsBy.IsZero() {
		// What qualifies the success of a child is its operator's business, unless a change has not reached its pods.
		return
	}
	if v.caveat != "" {
		t.warn(v.caveat)
	}
	for _, warning := range t.Warnings {
		t.warn(warning)
	}
}

// crossCheck asks for a fresh read when there is reason to think that a watch has left something out.
func (j *Judge) crossCheck(t *tracker) {
	if t.unchangedByRun() {
		j.askForFreshRead(t.Namespace(), t.Began)
	}
	t.laggingSince = since(t.laggingSince, t.Lagging != fact.Feed{}, t.Now)
	if t.laggingSince.IsZero() {
		return
	}
	// While that feed brings other updates, it is the controller that is behind, and a read would only add to its load.
	quietSince := clock.Later(t.laggingSince, j.snapshot.LastUpdate(t.Lagging))
	if due := quietSince.Add(2*t.Limits.Default.ReportingLag + t.Object.MinReady); t.Now.Before(due) {
		t.recheckAt = clock.Sooner(t.recheckAt, due)
	} else {
		j.askForFreshRead(t.Namespace(), due)
	}
}
