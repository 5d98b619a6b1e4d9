package execute

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/utils/ptr"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/plan"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// catchUp is how long the server may go on refusing an object because of something that it has only just been told.
const catchUp = 5 * time.Second

// write makes the writes of the stage at a position. A plan that rolls back writes on after a refusal, to restore as
// much as it can.
func (e *Executor) write(position int, steps []*plan.Step) error {
	var failures []plan.Failure
	for _, batch := range plan.Batches(plan.Filter(steps, func(step *plan.Step) bool { return !step.Done })) {
		if batch[0].Deletes() {
			if err := e.guard(position); err != nil {
				return err
			}
		}
		failures = append(failures, e.writeBatch(batch)...)
		if len(failures) > 0 && !e.plan.RollsBack {
			break
		}
	}
	return e.stopped(failures)
}

// writeBatch makes all of its writes even if some are refused, so that the result does not depend on timing.
func (e *Executor) writeBatch(batch []*plan.Step) []plan.Failure {
	if !e.dryRun() {
		if failures := e.awaitKinds(batch); len(failures) > 0 {
			return failures
		}
		if failures := e.read(batch); len(failures) > 0 {
			return failures
		}
	}
	batch = plan.Filter(batch, func(step *plan.Step) bool { return step.Unreadable == nil && !step.Kept })
	e.findManualJobs(batch)
	maps.Copy(e.readers, e.readersOf(e.unnotedConfig(batch)))
	outlived := slices.ContainsFunc(batch, terminating)
	failures := e.each(batch, func(step *plan.Step) (err error) {
		if e.dryRun() {
			step.Result, err = e.writeDry(step)
		} else {
			step.Result, err = e.writeForReal(step)
		}
		step.Done, step.InDoubt, step.DryRun = err == nil, errors.Is(err, apply.ErrInDoubt), nil
		return err
	}, e.written)
	for _, step := range batch {
		// A hook may share its name with another object, and --delete-before always does.
		for _, other := range e.plan.Named(step.GetName()) {
			other.Fresh = other.Fresh && other.Ref() != step.Ref()
		}
	}
	if outlived {
		// What was in a namespace has gone with it.
		e.timeHasPassed()
	}
	return slices.DeleteFunc(failures, func(f plan.Failure) bool {
		// As in Helm, an object that outstays its release does not fail the upgrade.
		tolerated := f.Step.Optional && (e.pastReturn || e.run.Context().Err() == nil)
		if tolerated {
			e.run.Warnf("cannot delete %s", f)
		}
		return tolerated
	})
}

// awaitKinds waits until the server serves the kinds that an earlier step has defined.
func (e *Executor) awaitKinds(batch []*plan.Step) []plan.Failure {
	for _, step := range plan.Filter(batch, func(step *plan.Step) bool { return step.AwaitsCRD }) {
		mapping, err := e.writer.AwaitServed(step.GroupVersionKind(), e.plan.DefinitionOf(step) != nil)
		if err != nil {
			return []plan.Failure{{Step: step, Err: err}}
		}
		// If only the version is new, the object may have been there all along, so it is read next.
		step.Mapping, step.AwaitsCRD = mapping, false
		if mapping.Scope.Name() == meta.RESTScopeNameRoot {
			step.SetNamespace("")
		}
	}
	return nil
}

func (e *Executor) writeDry(step *plan.Step) (apply.Result, error) {
	t := e.try(e.writer, step)
	e.noteUnchecked(step, t)
	// Helm's own dry run sends no write, so ours asks for no permission to.
	if mayNotTry := e.plan.Release != nil && apply.Denied(t.err); mayNotTry || t.hookMayCure {
		return assumed(step), nil
	}
	return t.result, t.err
}

func terminating(step *plan.Step) bool {
	return step.Declared() && step.Live != nil && step.Live.GetDeletionTimestamp() != nil
}

func (e *Executor) writeForReal(step *plan.Step) (result apply.Result, err error) {
	for {
		if terminating(step) {
			// The write would go with the object.
			if err := e.writer.AwaitGone(step.Object); err != nil {
				return result, err
			}
			step.Live = nil
		}
		start := time.Now()
		retriable := func(err error) bool {
			return !result.Changed() && e.tooEarly(step, err) && time.Since(start) <= catchUp
		}
		// If the run ends between two tries, the last refusal says more than the run's end does.
		_ = kube.Retry(e.run.Context(), retriable, func(context.Context) error {
			result, err = e.send(e.writer, step)
			return err
		})
		if err != nil || !step.Declared() || result.After == nil {
			return result, err
		}
		if result.After.GetDeletionTimestamp() == nil {
			return result, e.writer.AwaitEstablished(step.Object, result.After)
		}
		step.Live = result.After
	}
}

// tooEarly recognises a refusal that ends once the cluster has caught up with this run's earlier writes.
func (e *Executor) tooEarly(step *plan.Step, err error) bool {
	if apierrors.IsForbidden(err) && apply.Mentions(err, `serviceaccount "default" not found`, "status unknown for quota") {
		return true
	}
	if !refused(err) || !step.Declared() {
		return false
	}
	first := e.plan.Prerequisite(step, err)
	return first != nil && first.Kind() != step.Kind() && first.Result.Changed()
}

// send makes a step's write, or tries it if the writer is a dry run.
func (e *Executor) send(w apply.Writer, step *plan.Step) (apply.Result, error) {
	switch step.Action {
	case plan.Apply, plan.Upgrade:
		w.KeepReplicas = step.KeepsReplicas
		result, err := e.apply(w, step)
		if err != nil {
			return result, err
		}
		return w.Restart(step.Object, result, e.restart(w))
	case plan.Edit:
		return w.Edit(step.Object, step.Live, step.Change.Verb, step.Change.Make)
	case plan.Create:
		return e.create(w, step)
	case plan.Ensure:
		if step.Live != nil {
			return apply.Result{Before: step.Live, After: step.Live}, nil
		}
		result, err := w.Create(step.Object)
		if apierrors.IsAlreadyExists(err) {
			return apply.Result{}, nil
		}
		return result, err
	case plan.Restore:
		return w.Restore(step.Object, step.Undoes, step.Live)
	}
	switch {
	case step.Action == plan.Delete && step.Keep == nil:
		// The user has named this very object, and not another that takes its name.
		return w.Delete(step.Object, step.Unstructured, step.Cascade)
	case step.Live == nil:
		return apply.Result{}, nil
	}
	return w.Delete(step.Object, step.Live, step.Cascade)
}

func (e *Executor) apply(w apply.Writer, step *plan.Step) (apply.Result, error) {
	if step.MergePatch {
		w.ServerSide = false
		return w.Upgrade(step.Object, step.Live, apply.Upgrade{})
	}
	if step.Action == plan.Upgrade {
		return w.Upgrade(step.Object, step.Live, apply.Upgrade{
			Originals: step.Originals, Replace: e.plan.Replace, MustBeNew: step.MustBeNew, RollsBack: e.plan.RollsBack,
		})
	}
	result, err := w.ApplyWithCause(step.Object, step.Live, e.plan.ChangeCause)
	if !apply.Immutable(err) || !kinds.Of(step.Kind()).IsListed() || step.Live == nil {
		return result, err
	}
	if !e.plan.Recreate {
		return result, fmt.Errorf("%w\n%s", err, apply.RecreateAdvice(step.Unstructured, step.Live))
	}
	return w.Recreate(apply.WithChangeCause(step.Object, e.plan.ChangeCause), step.Live)
}

// restart finds the configuration among the steps. Before that is written, a dry run goes by what writing it would do.
func (e *Executor) restart(w apply.Writer) apply.Restart {
	return apply.Restart{Scope: e.plan.Restart, ChangeCause: e.plan.ChangeCause, Config: func(ref progress.Ref) (apply.Result, bool) {
		step := e.plan.Find(ref)
		if step == nil {
			return apply.Result{}, false
		}
		if step.Done || w.DryRun == "" {
			return step.Result, step.Done && step.Result.After != nil
		}
		result, err := e.send(w, step)
		return result, err == nil
	}}
}

// written reports a write, and enters it in the journal.
func (e *Executor) written(step *plan.Step) {
	result := step.Result
	if step.Action == plan.Prune && result.Changed() {
		if e.plan.Release == nil && !e.goingBack {
			result.Actions = []string{"pruned"}
		}
		defer e.writer.WarnOfLostData(result.Before)
	}
	for _, action := range result.Actions {
		e.run.Changed(progress.Change{Object: step.Ref(), Action: action, DryRun: string(e.writer.DryRun), Source: step.Source})
	}
	if !e.dryRun() && result.Changed() {
		e.journal = append(e.journal, step)
		e.touched = true
	}
	if !step.Done || result.After == nil {
		return
	}
	if !e.dryRun() {
		e.services.Written(step.Ref(), result)
	}
	switch step.Action {
	case plan.Apply, plan.Upgrade:
		e.writer.WarnOfLostEntries(step.Object, result)
	case plan.Edit:
		if !result.Changed() && step.Change.AlreadySo != "" {
			e.run.Notef("%s %s", step.Ref().Title(), step.Change.AlreadySo)
		}
		for _, warning := range step.Change.Warnings {
			e.run.Warnf("%s: %s", step.Ref(), warning)
		}
	}
	leavesRevision := result.Before != nil && result.ChangedAt("spec", "template")
	if e.plan.RollsBack && !e.dryRun() && kinds.Of(step.Kind()).KeepsIdentity && leavesRevision {
		e.free(step)
	}
}

// free deletes the broken pods that would keep a StatefulSet from ever rolling back.
func (e *Executor) free(step *plan.Step) {
	pods, err := e.writer.FreeStatefulSet(step.Object, step.Result)
	for _, pod := range pods {
		e.run.Changed(progress.Change{Object: kube.RefOf(pod), Action: apply.Deleted})
	}
	if err != nil {
		e.run.Warnf("cannot delete the broken pods of %s, which may hold up its rollback: %v", step.Ref().Title(), err)
	}
}

// guard decides on the deletions of the stage at a position, and says what is kept. The waves of an uninstall are
// decided together, since what a later one deletes is no reason to keep anything.
func (e *Executor) guard(position int) error {
	deletions := plan.Filter(e.plan.DeletionsWith(position), func(step *plan.Step) bool { return !e.guarded.Has(step) && !step.Kept })
	if len(deletions) == 0 {
		return nil
	}
	e.guarded.Insert(deletions...)
	if !e.dryRun() {
		if err := e.readStale(deletions); err != nil {
			return err
		}
	}
	reasons := e.plan.Kept(e.writer, deletions, e.plan.DeployedBy(position))
	if err := context.Cause(e.run.Context()); err != nil {
		// The guard may not have seen everything.
		return err
	}
	is := "is"
	if e.dryRun() {
		is = "would be"
	}
	for _, step := range deletions {
		reason, kept := reasons[step]
		switch step.Kept = step.Kept || kept; {
		case !kept || errors.Is(reason.Err, plan.ErrNotOurs):
		case reason.Planned || e.plan.Uninstalls:
			e.run.Notef("%s %s kept: %v", step.Ref(), is, reason.Err)
		case e.plan.Release != nil:
			e.run.Warnf("%s %s kept: %v", step.Ref(), is, reason.Err)
		case e.goingBack:
			e.run.Warnf("%s is not deleted: %v", step.Ref(), reason.Err)
		default:
			e.run.Warnf("%s is not pruned: %v", step.Ref(), reason.Err)
		}
	}
	return nil
}

// predictKept asks the guard about all of the plan's deletions, before anything is written.
func (e *Executor) predictKept() map[*plan.Step]plan.Reason {
	if e.predicted == nil {
		e.predicted = e.plan.Kept(e.writer, plan.Filter(e.plan.Writes(), (*plan.Step).Deletes), e.plan.DeployedBy(len(e.plan.Stages)-1))
	}
	return e.predicted
}

// findManualJobs notes the Jobs of the CronJobs that are about to be deleted, so that they are watched too. Deleting
// in the foreground does not wait for one made by kubectl create job --from.
func (e *Executor) findManualJobs(batch []*plan.Step) {
	cronJobs := map[string][]*plan.Step{}
	for _, step := range batch {
		if step.Action == plan.Delete && step.Goal == fact.Vanish && kinds.Of(step.Kind()).Spawns == kinds.Job && !e.dryRun() {
			cronJobs[step.GetNamespace()] = append(cronJobs[step.GetNamespace()], step)
		}
	}
	for namespace, owners := range cronJobs {
		jobs, err := e.writer.Labelled(kinds.Of(kinds.Job).Resource, namespace, "")
		if err != nil {
			e.run.Warnf("Jobs that were started by hand may outlast their CronJob: %v", err)
		}
		for _, job := range jobs {
			owned := slices.ContainsFunc(owners, func(owner *plan.Step) bool { return metav1.IsControlledBy(job, owner) })
			if owned && !ptr.Deref(metav1.GetControllerOf(job).BlockOwnerDeletion, false) {
				e.manualJobs = append(e.manualJobs, job)
			}
		}
	}
}
