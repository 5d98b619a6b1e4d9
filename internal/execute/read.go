package execute

import (
	"errors"
	"slices"

	autoscalingv2 "k8s.io/api/autoscaling/v2"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/crash"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/plan"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Read starts the watches that the plan needs, and reads its objects. [Executor.Run] does this too; call it first to
// decide on the live objects whether to run the plan at all.
func (e *Executor) Read() error {
	var awaited []*unstructured.Unstructured
	for _, stage := range e.plan.Stages {
		for _, step := range plan.Filter(stage.Awaits, func(step *plan.Step) bool { return step.Hook == nil && step.Keep == nil }) {
			awaited = append(awaited, step.Unstructured)
		}
	}
	// A Job is read only once it is watched, so that it cannot vanish unseen in between.
	runsOnce := func(step *plan.Step) bool { return kinds.Of(step.Kind()).RunsOnce }
	var failures []plan.Failure
	crash.Together(func() {
		if !e.dryRun() {
			e.unwatched = e.run.Prepare(awaited)
		}
	}, func() {
		failures = e.read(slices.DeleteFunc(e.plan.Steps(), runsOnce))
	})
	if e.unwatched != nil && !forbidden(e.unwatched) {
		return e.unwatched
	}
	failures = append(failures, e.read(plan.Filter(e.plan.Steps(), runsOnce))...)
	if slices.ContainsFunc(failures, func(f plan.Failure) bool { return !apply.Denied(f.Err) }) {
		return e.stopped(failures)
	}
	e.denied = failures
	return nil
}

func forbidden(err error) bool {
	known, ok := errors.AsType[*progress.Error](err)
	return ok && known.Cause == progress.AccessDenied
}

// read fetches the live objects that may have changed since they were last read, and returns those that it could not.
func (e *Executor) read(steps []*plan.Step) []plan.Failure {
	steps = plan.Filter(steps, func(step *plan.Step) bool { return !step.Fresh && step.Action != plan.Create && !step.AwaitsCRD })
	reader := e.writer.ReadingAhead(objectsOf(steps))
	failures := e.each(steps, func(step *plan.Step) error { return e.readOne(reader, step) }, nil)
	for _, step := range steps {
		step.KeepsReplicas = e.handsOverReplicas(step)
	}
	return failures
}

func (e *Executor) readOne(reader apply.Writer, step *plan.Step) (err error) {
	// What repairs a kind that the server cannot read may be among the other objects.
	if mayPostpone := step.Declared() || step.Optional; mayPostpone && !e.dryRun() {
		reader = reader.ReportingUnreadable()
	}
	step.Unreadable, step.DryRun = nil, nil
	step.Live, err = reader.Get(step.Object)
	switch {
	case err == nil:
	case step.Optional && e.run.Context().Err() == nil:
		e.run.Warnf("%s cannot be read, so it is not deleted: %v", step.Ref(), err)
		step.Kept = true
	case errors.Is(err, apply.ErrUnreadable):
		step.Unreadable = err
	case step.Action == plan.Ensure && apply.Denied(err):
		// Creating it will tell.
	default:
		return err
	}
	step.Fresh = true
	step.UpToDate = e.upToDate(step)
	return nil
}

func (e *Executor) upToDate(step *plan.Step) bool {
	restarts := e.plan.Restart == apply.RestartAll && kinds.Restartable(step.Kind())
	switch {
	case step.Live == nil || step.Live.GetDeletionTimestamp() != nil || restarts:
		return false
	case step.Action == plan.Apply:
		return e.writer.UpToDate(step.Object, step.Live)
	case step.Action == plan.Upgrade:
		return !e.plan.Replace && apply.UpToDateForHelm(step.Unstructured, step.Live, step.Originals)
	}
	return step.Action == plan.Ensure
}

func (e *Executor) readStale(steps []*plan.Step) error { return e.stopped(e.read(steps)) }

// readAgain is for after a wait, which leaves nothing fresh.
func (e *Executor) readAgain(steps []*plan.Step) error {
	e.timeHasPassed()
	return e.readStale(steps)
}

func (e *Executor) timeHasPassed() {
	e.cluster = e.cluster.Fresh()
	for _, step := range e.plan.Writes() {
		step.Fresh = false
		if isOwn(step) && !step.Done {
			delete(e.readers, step.Ref())
		}
	}
}

// handsOverReplicas reports whether a manifest gives up a replica count that an autoscaler is to manage. Writing it
// as it is would take the workload down to one pod until the autoscaler acts.
func (e *Executor) handsOverReplicas(step *plan.Step) bool {
	applies := step.Action == plan.Apply || step.Action == plan.Upgrade
	if _, declared := apply.Replicas(step.Unstructured); declared || !applies || step.Live == nil {
		return false
	}
	if current, scales := apply.Replicas(step.Live); !scales || current == apply.DefaultReplicas {
		return false
	}
	_, wasDeclared := apply.Replicas(step.LastApplied())
	mayReset := wasDeclared || e.plan.Replace || e.plan.Recreate || e.writer.OwnsReplicas(step.Live)
	return mayReset && e.autoscalerOf(step) != nil
}

// warnOfAutoscalers warns of writes that are about to take pods away from an autoscaler.
func (e *Executor) warnOfAutoscalers(steps []*plan.Step) {
	for _, step := range steps {
		desired := step.Unstructured
		if step.Action == plan.Edit {
			desired = step.Change.Edited
		}
		wanted, sets := apply.Replicas(desired)
		if scales := step.Declared() || step.Goal == fact.Shrink; !sets || !scales || step.Live == nil {
			continue
		}
		if current, _ := apply.Replicas(step.Live); wanted < current {
			if autoscaler := e.autoscalerOf(step); autoscaler != nil {
				e.run.Warnf("%s is about to shrink from %d to %d replicas, although %s manages its replica count",
					step.Ref().Title(), current, wanted, kube.RefOf(autoscaler).Title())
			}
		}
	}
}

// autoscalerOf finds a workload's autoscaler in the plan or in the cluster, or returns nil.
func (e *Executor) autoscalerOf(workload *plan.Step) *unstructured.Unstructured {
	namespace := workload.GetNamespace()
	if _, known := e.autoscalers[namespace]; !known {
		// This is not worth a permission, so an error only means that there is none.
		all, _ := e.writer.Labelled(autoscalingv2.SchemeGroupVersion.WithResource("horizontalpodautoscalers"), namespace, "")
		all = slices.DeleteFunc(all, func(live *unstructured.Unstructured) bool {
			return slices.ContainsFunc(e.plan.Named(live.GetName()), func(step *plan.Step) bool { return step.Ref() == kube.RefOf(live) })
		})
		for _, step := range e.plan.Writes() {
			if step.Declared() && kinds.AutoscalerOf(step.Unstructured) != nil {
				all = append(all, step.Unstructured)
			}
		}
		e.autoscalers[namespace] = all
	}
	for _, autoscaler := range e.autoscalers[namespace] {
		if kinds.AutoscalerOf(autoscaler).Scales(workload.Ref()) {
			return autoscaler
		}
	}
	return nil
}
