package execute

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/plan"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/session"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// await judges a stage, together with what earlier stages have brought up. Its objects that could not be read are
// written as soon as they can be, and then join the others.
func (e *Executor) await(stage *plan.Stage) error {
	late := plan.Filter(stage.Writes, unreadable)
	switch {
	case e.windingDown() || len(stage.Awaits)+len(late) == 0:
		return nil
	case len(stage.Awaits) == 0:
		return e.writeLate(e.run.Context(), late)
	}
	targets := e.targets(plan.Filter(stage.Awaits, func(step *plan.Step) bool { return !unreadable(step) }))
	var err error
	if len(late) == 0 {
		err = e.judged(e.run.Await(targets))
	} else {
		join := func(ctx context.Context) ([]session.Target, error) {
			err := e.writeLate(ctx, late)
			return e.targets(late), err
		}
		err = e.judged(e.run.AwaitWithLatecomers(targets, session.Latecomers{Missing: apply.Postponed(objectsOf(late), late[0].Unreadable), Fetch: join}))
	}
	if err == nil {
		err = e.awaitGone(plan.Filter(stage.Awaits, func(step *plan.Step) bool { return step.Deletes() && step.Goal != fact.Vanish }))
	}
	if e.windingDown() && progress.OutcomeOf(err) == progress.Interrupted {
		return nil
	}
	e.timeHasPassed()
	e.waited = true
	return err
}

// windingDown reports whether a signal has left time only for the writes to the deploy's own objects.
func (e *Executor) windingDown() bool { return e.ignoresSignal && e.run.Interrupted() }

// judged notes which verdict has ended a wait, if one has, and passes the wait's error on.
func (e *Executor) judged(workloads []progress.Workload, err error) error {
	if i := slices.IndexFunc(workloads, func(w progress.Workload) bool { return w.Outcome == progress.OutcomeOf(err) }); err != nil && i >= 0 {
		e.failed = &workloads[i]
	}
	return err
}

func unreadable(step *plan.Step) bool { return step.Unreadable != nil }

func objectsOf(steps []*plan.Step) []manifest.Object {
	objects := make([]manifest.Object, len(steps))
	for i, step := range steps {
		objects[i] = step.Object
	}
	return objects
}

func (e *Executor) writeLate(ctx context.Context, late []*plan.Step) error {
	for ; len(late) > 0; late = plan.Filter(late, unreadable) {
		if err := e.writer.AwaitReadable(ctx, objectsOf(late)); err != nil {
			return err
		}
		e.timeHasPassed()
		if err := e.stopped(e.writeBatch(late)); err != nil {
			return err
		}
	}
	return nil
}

func (e *Executor) awaitGone(steps []*plan.Step) error {
	deleted := plan.Filter(steps, func(step *plan.Step) bool { return step.Result.Changed() })
	return e.stopped(e.each(deleted, func(step *plan.Step) error { return e.writer.AwaitGone(step.Object) }, nil))
}

// targets tells the session what the steps have left in the cluster.
func (e *Executor) targets(steps []*plan.Step) (targets []session.Target) {
	changed := plan.Refs(plan.Filter(e.journal, changedConfig))
	for _, step := range slices.Concat(steps, e.scaledWith(steps)) {
		target := session.Target{Object: step.Result.After, Source: step.Source, Goal: step.Goal, Hook: step.Hook != nil, Release: e.plan.WayBack}
		switch {
		case step.Action == plan.Watch:
			target.Object, target.Manifest, target.ConfigChanged = step.Live, step.Unstructured, step.ConfigChanged
		case step.Goal == fact.Vanish:
			target.Object = step.Result.Before
		case step.Result.After == nil:
		case step.Action == plan.Restore:
			target.Manifest = step.Undoes.Before
		case step.Declared():
			target.Manifest = step.Unstructured
			target.DeletedOnFailure = step.Result.Before == nil && e.plan.DeletesIfCreated(step)
			if step.Hook != nil {
				target.DeletedOnFailure = step.Hook.DeleteOnFailure
			}
		}
		if target.Object == nil {
			continue
		}
		if target.Manifest != nil && len(changed) > 0 {
			target.ConfigChanged = target.ConfigChanged || kube.MayRead(target.Object, changed)
		}
		targets = append(targets, target)
	}
	for _, job := range e.manualJobs {
		if !slices.ContainsFunc(targets, func(target session.Target) bool { return target.Object.GetUID() == job.GetUID() }) {
			targets = append(targets, session.Target{Object: job, Goal: fact.Vanish})
		}
	}
	return targets
}

// scaledWith lists the steps of earlier stages that belong with these: a workload's autoscaler, and an autoscaler's
// workload. Judged together, they wait for the autoscaler's minimum.
func (e *Executor) scaledWith(steps []*plan.Step) (earlier []*plan.Step) {
	present := sets.New(steps...)
	written := plan.Filter(e.plan.Writes(), func(step *plan.Step) bool { return step.Done && step.Declared() && step.Hook == nil })
	for _, autoscaler := range written {
		if kinds.AutoscalerOf(autoscaler.Unstructured) == nil {
			continue
		}
		for _, workload := range e.plan.Named(kinds.AutoscalerOf(autoscaler.Unstructured).Target.Name) {
			switch {
			case !workload.Done || !workload.Declared() || !kinds.AutoscalerOf(autoscaler.Unstructured).Scales(workload.Ref()):
			case present.Has(workload) && !present.Has(autoscaler):
				earlier = append(earlier, autoscaler)
			case present.Has(autoscaler) && !present.Has(workload):
				earlier = append(earlier, workload)
			}
		}
	}
	return earlier
}
