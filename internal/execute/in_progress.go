package execute

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/annotation"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/plan"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/session"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/tolerance"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/clock"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// IfInProgress says what to do about a workload that is still rolling out an earlier change.
type IfInProgress string

// The choices. The last three are those of --if-in-progress.
const (
	Ignore  IfInProgress = ""
	Proceed IfInProgress = "proceed"
	Wait    IfInProgress = "wait"
	Fail    IfInProgress = "fail"
)

// A glance costs several requests, so it is not taken often.
const glanceInterval = 2 * time.Second

// awaitTurn checks again after each wait, during which the next rollout may have begun.
func (e *Executor) awaitTurn(steps []*plan.Step) (waited bool, err error) {
	for ; ; waited = true {
		if again, err := e.checkInProgress(steps); err != nil || !again {
			return waited, err
		}
		if err := e.readAgain(steps); err != nil {
			return true, err
		}
	}
}

// checkInProgress deals with the workloads that are about to be changed in the middle of an earlier rollout.
func (e *Executor) checkInProgress(steps []*plan.Step) (waited bool, err error) {
	if e.IfInProgress == Ignore {
		return false, nil
	}
	busy, err := e.inProgress(plan.Filter(steps, func(step *plan.Step) bool {
		if !kinds.Of(step.Kind()).Rolls() || step.Live == nil || step.Live.GetGeneration() == e.stalled[step] {
			return false
		}
		return !AtRest(e.run.Facts(step.Live)) && e.disturbs(step)
	}))
	busy = slices.DeleteFunc(busy, func(other otherRollout) bool { return e.hasStalled(other.step, e.stallClock(other)) })
	switch {
	case err != nil || len(busy) == 0:
		return false, err
	case e.IfInProgress == Fail:
		err := fmt.Errorf("%s is still rolling out an earlier change (--if-in-progress=fail)", busy[0].step.Ref().Title())
		return false, &progress.Error{Outcome: progress.Failed, Cause: progress.RolloutInProgress, Err: err}
	case e.IfInProgress == Wait:
		for _, other := range busy {
			if err := e.waitForOther(other); err != nil {
				return true, err
			}
		}
		return true, nil
	}
	for _, other := range busy {
		if other.step.Goal != fact.Vanish {
			e.run.Notef("%s is still rolling out an earlier change; going ahead (see --if-in-progress)", other.step.Ref().Title())
		}
	}
	return false, nil
}

// otherRollout is a rollout that this run did not start.
type otherRollout struct {
	step     *plan.Step
	replicas progress.Replicas
}

func (e *Executor) inProgress(steps []*plan.Step) (busy []otherRollout, err error) {
	for _, step := range steps {
		workloads, err := e.run.Glance([]session.Target{{Object: step.Live, Manifest: step.Live, Source: step.Source, Goal: fact.Observe}})
		// A live annotation that is invalid must not block the manifest that mends it.
		if err != nil && progress.OutcomeOf(err) != progress.Invalid {
			return nil, err
		}
		for _, workload := range workloads {
			if workload.Outcome == progress.Unfinished && !broken(workload.Cause) {
				busy = append(busy, otherRollout{step, workload.Replicas})
			}
		}
	}
	return busy, nil
}

// broken tells the symptoms of a rollout that needs a fix from those of one that may only be slow.
func broken(cause progress.Cause) bool {
	return !slices.Contains([]progress.Cause{
		"", progress.NoProgress, progress.ProbeFailing, progress.SlowImagePull, progress.Unschedulable, progress.VolumeUnavailable,
		progress.InitUnfinished, progress.HookUnfinished, progress.ReadinessGateClosed, progress.DeletionBlocked, progress.NodeNotReady,
	}, cause)
}

// stallLimit is how long an earlier rollout may stand still, with 0 for no limit. The manifest's annotation counts
// before the live object's.
func (e *Executor) stallLimit(step *plan.Step) time.Duration {
	limits := tolerance.Limits{Default: tolerance.Current()}
	limits.Set = tolerance.Settings{StallTimeout: e.StallTimeout}.OverriddenBy(annotation.Of(step.Live).Overrides)
	limits.Set = limits.Set.OverriddenBy(annotation.Of(step.Unstructured).Overrides)
	return limits.StallLimit(e.run.Facts(step.Live).OwnStallLimit(limits.Default.StallLimit))
}

// stallClock starts the clock of an earlier rollout where the cluster's timestamps put it.
func (e *Executor) stallClock(other otherRollout) *clock.Stall {
	stall := clock.NewStall(time.Now().Add(-e.writer.StuckFor(other.step.Live)), 0)
	stall.SetRecords(clock.CountsOf(other.replicas))
	return &stall
}

func (e *Executor) hasStalled(step *plan.Step, stall *clock.Stall) bool {
	limit := e.stallLimit(step)
	return limit > 0 && !time.Now().Before(stall.Due(limit))
}

// waitForOther returns when the rollout has succeeded, failed or stalled.
func (e *Executor) waitForOther(other otherRollout) error {
	step, title := other.step, other.step.Ref().Title()
	e.run.Notef("Waiting for the earlier rollout of %s to end...", title)
	stall := e.stallClock(other)
	ctx := e.run.Context()
	err := kube.PollEvery(ctx, glanceInterval, func(context.Context) (bool, error) {
		busy, err := e.inProgress([]*plan.Step{step})
		if err != nil || len(busy) == 0 {
			return true, err
		}
		stall.Count(time.Now(), clock.CountsOf(busy[0].replicas))
		if !e.hasStalled(step, stall) {
			return false, nil
		}
		e.stalled[step] = step.Live.GetGeneration()
		e.run.Notef("The earlier rollout of %s has stalled; going ahead", title)
		return true, nil
	})
	if err != nil && ctx.Err() != nil {
		return fmt.Errorf("%w while waiting for the earlier rollout of %s", context.Cause(ctx), title)
	}
	return err
}

// AtRest reports whether a workload's own status shows all of its pods updated and available.
func AtRest(w *fact.Workload) bool {
	status := w.Status
	observed := status.ObservedGeneration >= w.Generation
	return observed && status.Replicas == w.Desired && status.Updated == w.Desired && status.Available == w.Desired
}
