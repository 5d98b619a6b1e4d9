package execute

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/plan"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// runHook runs one of a chart's hooks or tests as Helm does, but judges it like any workload.
func (e *Executor) runHook(stage *plan.Stage) error {
	hook := stage.Hook
	if e.dryRun() {
		return nil
	}
	if e.windingDown() {
		// To start it and not wait would break the order that it relies on.
		for _, step := range stage.Writes {
			e.run.Warnf("the hook %s is not run: there is no time for it after a signal", step.Ref())
		}
		return nil
	}
	if err := hook.Record(plan.HookRunning); err != nil {
		return err
	}
	if err := e.stopped(e.writeBatch(stage.Writes)); err != nil {
		return errors.Join(err, hook.Record(plan.HookFailed))
	}
	err := e.await(stage)
	switch {
	case err == nil && e.windingDown():
		return hook.Record(plan.HookNotRun)
	case err == nil:
		return e.hookSucceeded(stage)
	}
	_ = hook.Record(plan.HookFailed) // the hook's own error says more
	if decided(err) {
		e.cleanUpAfterFailed(stage)
	}
	if hook.Event == plan.TestEvent && progress.OutcomeOf(err) == progress.Failed {
		return &progress.Error{Outcome: progress.Failed, Cause: progress.TestFailed, Err: err}
	}
	return err
}

func (e *Executor) hookSucceeded(stage *plan.Stage) error {
	if err := stage.Hook.Record(plan.HookSucceeded); err != nil {
		return err
	}
	e.passedHooks = append(e.passedHooks, stage)
	if !stage.Hook.EndsEvent {
		return nil
	}
	passed := e.passedHooks
	e.passedHooks = nil
	for _, stage := range slices.Backward(passed) {
		if stage.Hook.LogOnSuccess {
			e.showLogs(stage)
		}
		if !stage.Hook.DeleteOnSuccess {
			continue
		}
		deleted, err := e.deleteHook(e.writer, stage)
		if err == nil {
			// The name may be needed again, by the next event or by one of the release's own objects.
			err = e.awaitGone(deleted)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// cleanUpAfterFailed does not wait for its deletions, since the verdict is due. It works after the deadline too.
func (e *Executor) cleanUpAfterFailed(failed *plan.Stage) {
	if failed.Hook.LogOnFailure {
		e.showLogs(failed)
	}
	toDelete := slices.DeleteFunc(e.passedHooks, func(stage *plan.Stage) bool { return !stage.Hook.DeleteOnSuccess })
	if failed.Hook.DeleteOnFailure {
		toDelete = append(toDelete, failed)
	}
	for _, stage := range slices.Backward(toDelete) {
		if _, err := e.deleteHook(e.writer.Lingering(), stage); err != nil {
			e.run.Warnf("cannot delete the hook %v", err)
		}
	}
}

// deleteHook deletes the very objects that this run has made for a hook. Like Helm, it never deletes a CRD.
func (e *Executor) deleteHook(w apply.Writer, stage *plan.Stage) (deleted []*plan.Step, err error) {
	for _, step := range stage.Writes {
		if step.Kind() == kinds.CRD || step.Result.After == nil {
			continue
		}
		if _, err := w.Delete(step.Object, step.Result.After, ""); err != nil {
			return deleted, e.stopped([]plan.Failure{{Step: step, Err: err}})
		}
		e.run.Changed(progress.Change{Object: step.Ref(), Action: apply.Deleted})
		deleted = append(deleted, step)
	}
	return deleted, nil
}

// create writes an object whose name must be free: one that was generated, or a hook.
func (e *Executor) create(w apply.Writer, step *plan.Step) (result apply.Result, err error) {
	if step.Generated {
		if result, err = w.Create(step.Object); apierrors.IsAlreadyExists(err) {
			err = progress.Errorf(progress.Errored, "an older object has that name; run the command again")
		}
		return result, err
	}
	nameIsFree := step.Hook.DeleteBefore && step.Kind() != kinds.CRD
	if nameIsFree {
		found, err := w.DeleteByName(step.Object, nil)
		if found {
			e.run.Changed(progress.Change{Object: step.Ref(), Action: apply.Deleted})
			err = w.AwaitGone(step.Object)
		}
		if err != nil {
			return result, err
		}
	}
	if result, err = w.CreateHook(step.Object, nameIsFree); apierrors.IsAlreadyExists(err) {
		err = fmt.Errorf("%w; delete it, or add before-hook-creation to its helm.sh/hook-delete-policy", err)
	}
	return result, err
}

// showLogs prints the logs that a hook asks for with helm.sh/hook-output-log-policy.
func (e *Executor) showLogs(stage *plan.Stage) {
	for _, step := range plan.Filter(stage.Awaits, func(step *plan.Step) bool { return step.Result.After != nil }) {
		pods := []*unstructured.Unstructured{step.Result.After}
		var err error
		if step.Kind() == kinds.Job {
			pods, err = e.writer.Owned(step.Result.After, kinds.Pod)
		}
		for _, pod := range pods {
			err = cmp.Or(err, e.writer.ReadLogs(pod, func(line string) {
				e.run.Emit(progress.Event{Type: progress.EventOutput, Object: kube.RefOf(pod), Message: line})
			}))
		}
		if err != nil {
			e.run.Warnf("cannot show the log of %s: %v", step.Ref(), err)
		}
	}
}
