package execute

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/plan"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/session"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// signalLeeway is how long a release may go on rolling back after a signal. It seldom needs a second, and must leave
// the closing write of its record time before the process gives up.
const signalLeeway = 9 * time.Second

// decided reports whether an error is a verdict against the rollout, not trouble of the run's own.
func decided(err error) bool {
	return slices.Contains([]progress.Outcome{progress.Failed, progress.Stalled, progress.TimedOut}, progress.OutcomeOf(err))
}

// recoverFrom records a failure in the release, and goes back as far as the plan asks for that. It returns what the
// run leaves behind, if that needs saying.
func (e *Executor) recoverFrom(failure error) (leftBehind string) {
	interrupted := progress.OutcomeOf(failure) == progress.Interrupted
	obstacle := e.closeRecord(failure)
	if errors.Is(obstacle, plan.ErrNoRevision) || e.pastReturn {
		return e.leftBehind(interrupted)
	}
	if last := e.plan.Stages[len(e.plan.Stages)-1]; last.AfterSuccess && e.plan.Release != nil {
		for _, step := range plan.Filter(last.Writes, (*plan.Step).Removes) {
			e.run.Notef("%s is kept: it holds data, and the revision that drops it did not succeed", step.Ref())
		}
	}
	obstacle = cmp.Or(obstacle, obstacleIn(failure))
	back := e.plan.Back
	switch {
	case back.Revision != nil && obstacle != nil:
		e.run.Notef("%s is not rolled back: %v", e.plan.Release.Title(), obstacle)
	case back.Revision != nil:
		// A release must not stay half way between two revisions, so it goes back after a refusal or a signal too.
		e.run.BeginFirmRollback(signalLeeway)
		if outcome := e.toEarlierRevision(); interrupted {
			return outcome
		}
		return ""
	case back.Restore || back.Cleanup:
		refusedRevision := e.plan.Release != nil && progress.OutcomeOf(failure) == progress.Errored
		if failedByItself := decided(failure) || refusedRevision; failedByItself && e.touched && obstacle == nil {
			if e.failed == nil {
				// The result would say it only once the rollback has ended.
				e.run.Warnf("going back: %v", failure)
			}
			e.run.BeginRollback()
			e.run.EndRollback(e.undoJournal())
		}
	}
	return e.leftBehind(interrupted)
}

// closeRecord returns why the release is not ours to take back, if it is not.
func (e *Executor) closeRecord(failure error) error {
	if e.plan.Release == nil {
		return nil
	}
	detail := ""
	if e.failed != nil {
		detail = e.failed.Detail
	}
	return e.plan.Release.Fail(failure, detail)
}

func obstacleIn(failure error) error {
	known, ok := errors.AsType[*progress.Error](failure)
	switch {
	case !ok:
	case known.Outcome == progress.Superseded:
		return errors.New("that would undo someone else's change")
	case known.Cause == progress.ClusterUnreachable:
		return errors.New("the cluster is out of reach, so nobody knows how the rollout went")
	case known.Cause == progress.InternalError:
		return errors.New("the run itself has broken down")
	}
	return nil
}

func (e *Executor) runBack(p *plan.Plan) (*Executor, error) {
	back := New(e.run, e.writer, p, Options{Concurrency: e.Concurrency})
	back.writer.Exact = e.writer.Exact
	back.goingBack, back.ignoresSignal = true, p.Release != nil
	e.back = back
	err := back.forward()
	if err != nil {
		_ = back.closeRecord(err) // it says itself what it could not record
	}
	if !back.windingDown() {
		e.warnOfFailedConfig(back)
	}
	return back, err
}

// toEarlierRevision takes a release back, and says how that went.
func (e *Executor) toEarlierRevision() string {
	p, outcome, err := e.plan.Back.Revision()
	if err == nil {
		_, err = e.runBack(p)
	}
	switch {
	case err != nil:
		e.run.EndRollback(err.Error(), err)
		return "--atomic could not undo the change: " + err.Error()
	case e.run.Interrupted():
		// The writes are made, but nobody has seen them work.
		outcome += ", without waiting for its pods"
		err = progress.Errorf(progress.Unfinished, "%s", outcome)
	}
	e.run.EndRollback(outcome, err)
	return outcome
}

// undoJournal restores what the run changed and deletes what it created, and says how that went.
func (e *Executor) undoJournal() (message string, err error) {
	if err := e.checkStillOurs(); err != nil {
		return "nothing was rolled back: " + err.Error(), err
	}
	p, notes := e.plan.Undoing(e.journal)
	for _, note := range notes {
		e.run.Notef("%s", note)
	}
	back, err := e.runBack(p)
	restored := plan.Filter(p.Writes(), func(step *plan.Step) bool { return step.Done && !step.Deletes() })
	var done []string
	if len(restored) > 0 {
		done = append(done, "restored "+count(restored))
	}
	if deleted := plan.Filter(back.journal, (*plan.Step).Deletes); len(deleted) > 0 {
		done = append(done, "deleted "+count(deleted))
	}
	message = cmp.Or(strings.Join(done, " and "), "nothing was restored or deleted")
	unhealthyBefore := slices.ContainsFunc(restored, func(step *plan.Step) bool {
		return kinds.Restartable(step.Kind()) && !AtRest(e.run.Facts(step.Undoes.Before))
	})
	switch {
	case err == nil:
		return message, nil
	case slices.ContainsFunc(p.Writes(), unfinished):
		err = progress.Errorf(progress.Errored, "the rollback is incomplete: %v", err)
		return message + "; " + err.Error(), err
	case !decided(err):
		return message + ", but the result is not known: " + err.Error(), err
	case unhealthyBefore:
		return message + ", but the earlier state was not healthy either: " + err.Error(), err
	}
	return message + ", but the rollback failed: " + err.Error(), err
}

func unfinished(step *plan.Step) bool { return !step.Done && !step.Kept && step.Hook == nil }

// checkStillOurs reads the present state, and makes sure that the rollout is still ours to undo.
func (e *Executor) checkStillOurs() error {
	rolling := func(step *plan.Step) bool { return kinds.Restartable(step.Kind()) && step.Result.After != nil }
	affected := func(step *plan.Step) bool { return rolling(step) || step.Result.Changed() }
	steps := plan.Filter(plan.Filter(e.plan.Writes(), isOwn), affected)
	failures := e.each(steps, func(step *plan.Step) (err error) {
		step.Live, err = e.writer.Get(step.Object)
		return err
	}, nil)
	if len(failures) > 0 {
		return e.stopped(failures)
	}
	for _, step := range plan.Filter(steps, rolling) {
		// Their rollout may well depend on the configuration that came with ours.
		if err := e.superseded(step); err != nil {
			return fmt.Errorf("%s: %w", step.Ref(), err)
		}
	}
	return nil
}

// superseded returns an error if someone else's rollout has taken the place of ours. That can happen unseen, during
// a check or a gate.
func (e *Executor) superseded(step *plan.Step) error {
	err := step.Result.Overtaken(step.Live, "spec", "template")
	if since := (apply.Result{Before: step.Result.After, After: step.Live}); err != nil || !since.ChangedAt("spec", "template") {
		return err
	}
	// The verdict's rules tell a restart, or a config reloader's revision, from another rollout. They are shown the
	// live object first, since their watch may be behind.
	if _, err := e.run.Glance([]session.Target{{Object: step.Live, Manifest: step.Live}}); err != nil {
		return err
	}
	workloads, err := e.run.Glance(e.targets([]*plan.Step{step}))
	if slices.ContainsFunc(workloads, func(workload progress.Workload) bool { return workload.Cause == progress.Replaced }) {
		return progress.Errorf(progress.Superseded, "someone else has replaced its pod template")
	}
	return err
}

// leftBehind says what the run leaves behind, where that is not simply a rollout that goes on.
func (e *Executor) leftBehind(interrupted bool) string {
	if missing := e.missing(); missing != "" {
		return missing + ": once the old one is gone, run the same command again to create it"
	}
	writes := e.plan.Writes()
	mayHaveWritten := slices.ContainsFunc(writes, func(step *plan.Step) bool { return step.Done || step.InDoubt })
	hasWritesLeft := slices.ContainsFunc(writes, func(step *plan.Step) bool { return isOwn(step) && unfinished(step) })
	switch {
	case !interrupted:
		return ""
	case e.pastReturn:
		return "run the same command again to prune the rest"
	case !e.touched && len(writes) > 0 && !mayHaveWritten:
		return "no object was changed"
	case hasWritesLeft || e.plan.Uninstalls:
		return "the change is incomplete; run the same command again to finish it"
	}
	return ""
}

// missing names the objects that were deleted to be recreated, by the run or by going back, and are not there again.
func (e *Executor) missing() string {
	last := map[progress.Ref]*plan.Step{}
	journal := e.journal
	if e.back != nil {
		journal = slices.Concat(journal, e.back.journal)
	}
	for _, step := range journal {
		last[step.Ref()] = step
	}
	var lines []string
	for _, step := range journal {
		if last[step.Ref()] != step || step.Deletes() || step.Result.After != nil {
			continue
		}
		state := "is missing"
		if step.InDoubt {
			state = "may be missing"
		}
		lines = append(lines, fmt.Sprintf("%s in namespace %q was deleted to be recreated, and %s", step.Ref(), step.GetNamespace(), state))
	}
	return strings.Join(lines, "; ")
}
