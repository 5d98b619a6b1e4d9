package execute

import (
	"errors"
	"slices"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/crash"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/lookup"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/plan"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/preview"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/session"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Diff says what [Executor.Run] would do, and stores nothing. revision says why a release would get a new one, if so.
func (e *Executor) Diff(revision string) session.Ending {
	e.writer = e.writer.WithDryRun()
	unread := e.read(e.plan.Steps())
	if len(unread) > 0 && len(unread) == len(plan.Filter(e.plan.Steps(), isOwn)) {
		// With nothing read, there is nothing to say.
		return session.Ending{Err: e.stopped(unread)}
	}
	if err := e.stopped(e.plan.Misordered()); err != nil {
		return session.Ending{Err: err}
	}
	for _, stage := range e.plan.Stages {
		e.announceCanaries(stage.Tries)
	}
	d, err := e.review(unread)
	if err != nil {
		return session.Ending{Err: err}
	}
	if revision != "" {
		d.Changes, d.Effects = true, slices.Insert(d.Effects, 0, progress.Effect{Type: progress.EffectRevision, Message: revision})
	}
	return preview.Ending(d)
}

// review tries each write as a dry run, and has the outcome reviewed.
func (e *Executor) review(unread []plan.Failure) (*progress.Diff, error) {
	steps := plan.Filter(e.plan.Steps(), func(step *plan.Step) bool {
		switch {
		case step.Deletes():
			// One that makes way for its successor shows there.
			return step.Live != nil && e.plan.Find(step.Ref()) == nil
		case step.Action == plan.Ensure:
			return step.Live == nil
		}
		return step.Action != plan.Watch || step.Live != nil
	})
	kept, readErrors := e.predictKept(), map[*plan.Step]error{}
	for _, f := range unread {
		readErrors[f.Step] = f.Err
	}
	// Objects that only have a dropped one's name are none of the deploy's business.
	steps = slices.DeleteFunc(steps, func(step *plan.Step) bool { return errors.Is(kept[step].Err, plan.ErrNotOurs) })
	w, tried := e.writer.ForPreflight(), make([]*preview.Step, len(steps))
	crash.Parallel(e.Concurrency, len(steps), func(i int) {
		step, shown := steps[i], &preview.Step{Step: steps[i]}
		switch {
		case readErrors[step] != nil:
			shown.Outcome, shown.Err = progress.DiffUnknown, readErrors[step]
		case step.Action == plan.Watch:
			shown.Outcome, shown.Reply = progress.DiffUnchanged, step.Live
		case kept[step].Err != nil:
			shown.Outcome, shown.Reason = progress.DiffKept, kept[step].Err.Error()
		case step.Deletes():
			shown.Outcome = progress.DiffPruned
			_, shown.Err = e.send(w, step)
		default:
			shown = e.tryForDiff(w, step)
		}
		tried[i] = shown
	})
	return preview.Review(e.run, w, &lookup.Cache{Reader: w}, tried, e.CheckImages, e.Concurrency)
}

func (e *Executor) tryForDiff(w apply.Writer, step *plan.Step) *preview.Step {
	t := e.try(w, step)
	if t.err == nil && w.ServerSide && step.Action == plan.Apply && apply.AwaitsMigration(step.Live) {
		// The takeover removes the fields that have left the manifest. Only a client-side dry run shows that.
		w.ServerSide = false
		if migrated, err := e.send(w, step); err == nil {
			t.result = migrated
		}
	}
	shown := &preview.Step{Step: step, Err: t.err, Awaits: t.awaits}
	if t.hookMayCure {
		shown.Excuse = "a hook may change that"
	}
	replaced := step.Live != nil && t.result.Before == nil && t.err == nil
	switch {
	case step.Hook != nil:
	case replaced || e.plan.DeletesFirst(step) || slices.Contains(t.result.Actions, apply.Deleted):
		shown.Outcome = progress.DiffRecreated
	case t.err == nil && t.result.After != step.Unstructured:
		shown.Reply = t.result.After
	}
	return shown
}
