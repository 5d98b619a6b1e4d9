package execute

import (
	"errors"
	"slices"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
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
	d, err := e.review(revision, unread)
	if err != nil {
		return session.Ending{Err: err}
	}
	return preview.Ending(d)
}

// review tries each write as a dry run, and has the outcome reviewed.
func (e *Executor) review(revision string, unread []plan.Failure) (*progress.Diff, error) {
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
	shown := make([]*preview.Step, len(steps))
	shownFor := make(map[*plan.Step]*preview.Step, len(steps))
	for i, step := range steps {
		shown[i] = &preview.Step{Object: step.Object, Live: step.Live}
		shownFor[step] = shown[i]
	}
	for _, f := range unread {
		if step := shownFor[f.Step]; step != nil {
			step.Action, step.Err = progress.DiffUnknown, f.Err
		}
	}
	tryAll := func(deletions bool) {
		e.each(steps, func(step *plan.Step) error {
			if step.Deletes() == deletions && shownFor[step].Err == nil {
				e.tryForDiff(step, shownFor[step])
			}
			return nil
		}, nil)
	}
	tryAll(false)
	e.predictKept()
	tryAll(true)
	// Objects that only have a dropped one's name are none of the deploy's business.
	shown = slices.DeleteFunc(shown, func(step *preview.Step) bool { return step.Action == progress.DiffKept && step.Reason == "" })
	return preview.Review(e.run, e.writer, preview.Plan{Steps: shown, Revision: revision}, preview.Options{CheckImages: e.CheckImages, Concurrency: e.Concurrency})
}

func (e *Executor) tryForDiff(step *plan.Step, shown *preview.Step) {
	w := e.writer.ForPreflight()
	switch reason, kept := e.predicted[step]; {
	case step.Action == plan.Watch:
		shown.Action, shown.Reply = progress.DiffUnchanged, step.Live
		return
	case kept:
		shown.Action = progress.DiffKept
		if !errors.Is(reason.Err, plan.ErrNotOurs) {
			shown.Reason = reason.Err.Error()
		}
		return
	case step.Deletes():
		shown.Action = progress.DiffPruned
		_, shown.Err = e.send(w, step)
		return
	}
	t := e.try(w, step)
	if t.err == nil && w.ServerSide && step.Action == plan.Apply && apply.AwaitsMigration(step.Live) {
		// The takeover removes the fields that have left the manifest. Only a client-side dry run shows that.
		w.ServerSide = false
		if migrated, err := e.send(w, step); err == nil {
			t.result = migrated
		}
	}
	shown.Err, shown.Awaits = t.err, t.awaits
	if t.hookMayCure {
		shown.Excuse = "a hook may change that"
	}
	replaced := step.Live != nil && t.result.Before == nil && t.err == nil
	switch {
	case step.Hook != nil:
		shown.Hook = step.Hook.Event
	case replaced || e.plan.DeletesFirst(step) || slices.Contains(t.result.Actions, apply.Deleted):
		shown.Action = progress.DiffRecreated
	case t.err == nil && t.result.After != step.Unstructured:
		shown.Reply = t.result.After
	}
	if step.Live != nil && shown.Reply != step.Live {
		shown.Applied = step.LastApplied()
	}
}
