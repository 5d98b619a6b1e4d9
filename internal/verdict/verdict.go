package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/clock"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/hold"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/symptom"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Verdict is a target's outcome and its grounds.
type Verdict struct {
	kinds.Result
	// Blamed lists the symptoms that share the cause, the worst first.
	Blamed []*symptom.Symptom
	// HeldFor is what a held failure was waiting for when the time ran out.
	HeldFor string

	// via is the child whose symptoms are blamed, or nil.
	via *tracker
	// caveat qualifies a success.
	caveat string
	// waitedUntil is the latest moment that had to pass for a success.
	waitedUntil time.Time
}

// evaluation is the result of applying the rules to a tracker.
type evaluation struct {
	// verdict is nil while the target is unfinished.
	verdict *Verdict
	hold.Decision
}

// evaluate applies the rules, in the order of their precedence. It changes nothing.
func (t *tracker) evaluate() evaluation {
	own := t.Result
	if t.Target.Skip {
		skipped := kinds.Result{Outcome: progress.Unchecked, Reason: "its annotation rollout-watch/skip says so"}
		if t.Target.SkipByName {
			skipped.Reason = "--skip names it"
		} else if kinds.OfRef(t.Object.Ref).GroupKind == kinds.CronJob {
			skipped.Reason = "its pods run only on its schedule"
		}
		return evaluation{verdict: &Verdict{Result: skipped}}
	}
	if own != nil && own.Ended && !own.Good() {
		return evaluation{verdict: t.blame(*own, t.hold)}
	}
	// A Job's result stands even if the Job is removed at once.
	if hasEnded := own != nil && own.Ended; !hasEnded && t.parent == nil {
		if superseded := t.pin.Superseded(&t.Input, t.mayBeAtZero()); superseded != nil {
			return evaluation{verdict: &Verdict{Result: *superseded}}
		}
	}
	if failure := t.failureOfChild(); failure != nil {
		return evaluation{verdict: failure}
	}
	if success := t.success(); success != nil {
		if success = t.withChildren(success); success == nil {
			return evaluation{}
		}
		return evaluation{verdict: t.applyStrict(success)}
	}

	e := evaluation{Decision: hold.Decide(&t.Workload)}
	stallsAt := t.stallsAt()
	switch {
	case e.Failure != nil:
		e.verdict = t.failure(e.Failure, e.Due)
	case own != nil:
		e.verdict = t.blame(*own, e.Hold)
	case stallsAt.IsZero():
	case t.Now.Before(stallsAt):
		e.RecheckAt = clock.Sooner(e.RecheckAt, stallsAt)
	case e.OnlyAwaitsAnswer():
		// The answer is due within seconds, and may turn this stall into the failure that it is.
	default:
		reason := fmt.Sprintf("no progress for %s", progress.Duration(t.StallLimit()))
		e.verdict = t.blame(kinds.Result{Outcome: progress.Stalled, Reason: reason, ConfirmAfter: stallsAt}, e.Hold)
	}
	if e.verdict != nil {
		e.verdict = t.citeChild(e.verdict)
	}
	if t.Target.Trial {
		return t.allowForLackOfRoom(e)
	}
	return e
}

// allowForLackOfRoom gives up on a canary that does not fit beside the pods that it is to replace. That says nothing of
// the release. It waits only for a while, or for what a hold expects, such as a new node.
func (t *tracker) allowForLackOfRoom(e evaluation) evaluation {
	i := slices.IndexFunc(t.All, func(s *symptom.Symptom) bool {
		attachedElsewhere := s.Cause == progress.VolumeUnavailable && strings.Contains(s.Detail, "Multi-Attach")
		return s.Cause == progress.Unschedulable || s.Cause == progress.PodRejected || s.Quota.Name != "" || attachedElsewhere
	})
	if i < 0 {
		return e
	}
	givesUpAt := t.Began.Add(t.Limits.Default.DefectGrace)
	waitsOn := e.Hold != nil || t.Now.Before(givesUpAt)
	if e.verdict == nil && waitsOn {
		e.RecheckAt = clock.Sooner(e.RecheckAt, clock.Upcoming(givesUpAt, t.Now))
		return e
	}
	reason := "there is no room for this canary, so the rollout goes on without it: " + t.All[i].Detail
	return evaluation{verdict: &Verdict{Result: kinds.Result{Outcome: progress.Unchecked, Reason: reason}}}
}

// mayBeAtZero reports whether a scale to zero does not supersede the rollout: the template has been seen to work, or the
// workload's own autoscaler has idled it while nothing was seriously wrong.
func (t *tracker) mayBeAtZero() bool {
	hadSymptom := len(t.lastSymptoms) > 0 && t.lastSymptoms[0].Serious()
	idledWhileHealthy := t.Target.MayIdle && !hadSymptom
	return t.everAvailable || idledWhileHealthy
}

// success is the verdict on a workload that has completed or rolled out, and otherwise nil.
func (t *tracker) success() *Verdict {
	if t.Result != nil && t.Result.Good() {
		return &Verdict{Result: *t.Result, caveat: t.Caveat}
	}
	caveat, rolledOut := t.RolledOut(t.provenWith)
	// The controller counts an old pod that is ready between two crashes as available.
	hidesBrokenOldPod := t.Complete && t.BlockedByOldPod()
	if !rolledOut || hidesBrokenOldPod {
		return nil
	}
	if t.isNewAtZero() {
		return &Verdict{Result: kinds.Result{Outcome: progress.Unchecked, Reason: "it has no replicas, so its template never ran"}}
	}
	return &Verdict{
		Result:      kinds.Result{Outcome: progress.Succeeded},
		caveat:      caveat,
		waitedUntil: clock.Upcoming(t.SettledAt, t.Began),
	}
}

// isNewAtZero reports whether the run has given a workload a template, and no replicas to try it.
func (t *tracker) isNewAtZero() bool {
	isNew := t.Object.Found == nil || !t.Object.Found.Template.Same(t.Pin.Template)
	// An operator or a canary runs the template elsewhere, or when it sees fit.
	decidesItself := t.Target.Goal == fact.RollOut && t.parent == nil && !t.IsCanaryTarget
	return isNew && decidesItself && t.hasNoReplicas() && !t.everAvailable
}

func (t *tracker) hasNoReplicas() bool {
	return t.Object.Template != nil && t.Lifecycle == kinds.StaysUp && t.Desired == 0 && t.Object.Desired == 0 && !t.Kind.CountFollowsNodes
}

// applyStrict turns a success that rests on no evidence into a failure, if the user asks for that.
func (t *tracker) applyStrict(success *Verdict) *Verdict {
	if !t.Limits.Set.Strict {
		return success
	}
	notVerified := func(why string) *Verdict {
		return &Verdict{Result: kinds.Result{Outcome: progress.Failed, Cause: progress.NotVerified, Reason: "--strict is set, and " + why}}
	}
	runsPods := !success.Ended && t.Object.Health == nil
	asksForSoak := t.Limits.Soaks() && t.Limits.Settle() > 0
	// For an Argo Rollout, a Role for that kind alone is enough.
	lacksPods := t.StatusOnly && t.Desired > 0 && t.Object.Delivery == nil
	meantToEnd := t.Target.Goal == fact.Vanish || t.Target.Goal == fact.Shrink
	switch {
	case runsPods && asksForSoak && lacksPods:
		return notVerified("--settle needs its pods, which are out of reach")
	case success.Outcome == progress.Unchecked:
		failure := notVerified(success.Reason)
		failure.ConfirmAfter = t.waitedUntil
		return failure
	case t.Unproven:
		return notVerified("it " + success.caveat)
	case runsPods && t.Desired == 0 && success.caveat == "" && !meantToEnd && !t.everAvailable && !t.IsCanaryTarget:
		return notVerified("it has no replicas, so its template never ran")
	}
	return success
}

// failure is the verdict that a symptom causes. due is when a timer made it fail, or zero.
func (t *tracker) failure(s *symptom.Symptom, due time.Time) *Verdict {
	result := kinds.Result{Outcome: progress.Failed, Cause: s.Cause, ConfirmAfter: due}
	if s.Cause == progress.BlockedByOldPod {
		// The new template has not been tried, so it has not failed.
		result.Outcome = progress.Stalled
	}
	return &Verdict{Result: result, Blamed: s.WithAlike(t.All)}
}

// blame adds the worst present symptom to a bad result or, failing that, the last one seen.
func (t *tracker) blame(result kinds.Result, held *hold.Hold) *Verdict {
	v := &Verdict{Result: result}
	if result.Cause == progress.Paused {
		return v
	}
	if held != nil {
		v.HeldFor = held.For
	}
	v.Blamed = t.lastSymptoms
	present := t.All
	if result.Outcome == progress.Failed {
		// A container that is merely still running is not why a Job has failed.
		present = slices.DeleteFunc(slices.Clone(present), func(s *symptom.Symptom) bool { return !s.Abnormal() })
	}
	if len(present) > 0 {
		worst := present[0]
		explainsMore := worst.Abnormal() && !worst.OfTerminatingPod()
		if explainsMore || v.Blamed == nil {
			v.Blamed = worst.WithAlike(present)
		}
	}
	switch {
	case v.Cause != "":
	case v.Blamed != nil && v.Blamed[0].Cause != progress.NoProgress:
		v.Cause = v.Blamed[0].Cause
	case v.Outcome == progress.TimedOut && t.AwaitsPromotion:
		v.Cause = progress.Paused
	case v.Outcome == progress.Stalled:
		v.Cause = progress.NoProgress
	}
	return v
}

// decide evaluates a tracker and stores its verdict or hold.
func (j *Judge) decide(t *tracker) {
	e := t.evaluate()
	for _, question := range e.Lookups {
		j.ask(question)
	}
	t.recheckAt = clock.Sooner(t.recheckAt, e.RecheckAt)
	switch {
	case e.verdict != nil && j.readSince(t, t.confirmAfter(e.verdict)):
		j.conclude(t, j.clock.Wall(t.Now), e.verdict)
		return
	case e.verdict != nil:
		t.hold = cmp.Or(e.Hold, t.hold)
	case !e.OnlyAwaitsAnswer():
		t.hold = e.Hold
	}
	t.verdict = nil
	j.rereadIfLagging(t)
}

// confirmAfter is how recent a read must be to confirm a verdict, or zero if it needs none.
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
	// The update of a child may also be behind that of its parent.
	needsRead := hasEvents || t.parent != nil
	return t.foundAsItIs() && needsRead
}

func (t *tracker) foundAsItIs() bool {
	found := t.Object.Found
	return found != nil && found.Generation == t.Target.Workload.Generation
}

// conclude gives a tracker its verdict at that wall time.
func (j *Judge) conclude(t *tracker, at time.Time, v *Verdict) {
	j.batch.markDirty(t)
	if v.Outcome == progress.Superseded && t.beforeHook != nil {
		// The chart's own hook has changed or deleted it, which takes nothing away from the rollout before.
		t.verdict, t.final, t.hold = t.beforeHook, true, nil
		t.Self.Withdraw(j.clock.Now())
		return
	}
	if t.verdict == nil || t.verdict.Outcome != v.Outcome {
		t.decidedAt = at
	}
	t.verdict = v
	// In a batch that is judged at once, a timeout only means "unfinished", so the hold is still shown.
	if stillHeld := j.batch.atOnce && v.Outcome == progress.TimedOut; !stillHeld {
		t.hold = nil
	}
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
		return
	}
	// A tracker with a final verdict is not evaluated again, so the others must wait neither for it nor for its children.
	t.Self.Withdraw(j.clock.Now())
	for _, child := range t.children {
		child.Self.Withdraw(j.clock.Now())
	}
}

func (t *tracker) noteSuccess(v *Verdict) {
	expectsController := t.Target.DeclaresConditions || t.Gated || t.Target.Children == fact.JudgeChildren
	nothingToWaitFor := v.Outcome == progress.Unchecked && !expectsController && !t.hasNoReplicas()
	t.final = v.Ended || t.Target.Skip || nothingToWaitFor
	t.waitedUntil = clock.Later(t.waitedUntil, v.waitedUntil)
	if t.provenWith == 0 || t.Desired < t.provenWith {
		t.provenWith = t.Desired
	}
	if t.parent != nil && t.replacesPodsBy.IsZero() {
		// A child's warnings are for its operator to handle, unless a change has not reached its pods.
		return
	}
	if v.caveat != "" {
		t.warn(v.caveat)
	}
	for _, warning := range t.Warnings {
		t.warn(warning)
	}
}

// rereadIfLagging asks for a fresh read when a watch may have missed an update.
func (j *Judge) rereadIfLagging(t *tracker) {
	if t.unchangedByRun() {
		j.readSince(t, t.Began)
	}
	t.laggingSince = since(t.laggingSince, t.Lagging != fact.Feed{}, t.Now)
	if t.laggingSince.IsZero() {
		return
	}
	// If the watch delivers other updates, it works and the controller is slow. A read would only add load.
	quietSince := clock.Later(t.laggingSince, j.snapshot.LastUpdate(t.Lagging))
	if due := quietSince.Add(2*t.Limits.Default.ReportingLag + t.Object.MinReady); t.Now.Before(due) {
		t.recheckAt = clock.Sooner(t.recheckAt, due)
	} else {
		j.readSince(t, due)
	}
}
