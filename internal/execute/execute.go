// Package execute carries out a plan, for kubectl's commands and Helm's alike. It is the one place that writes
// objects, keeps the journal, awaits, and decides to go back.
//
// [Executor.Run] reads the objects, makes the checks that come before the first write, and then takes one stage after
// another. [Executor.Diff] stops after the dry runs.
package execute

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/crash"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/lookup"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/plan"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/serving"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/session"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Options say how to carry out a plan.
type Options struct {
	// Concurrency is how many requests are in flight at most. Zero is the default.
	Concurrency int
	// Preflight stops at any refusal of a dry run. Nil does so if there are several waves or turns, or a way back,
	// and otherwise stops only at the refusals that the run cannot cure.
	Preflight *bool
	// Strict first makes the checks of [Executor.Diff], and CheckImages has those ask the registries too.
	Strict, CheckImages bool
	// Canary tries the new version of each Deployment in one pod before it is written.
	Canary       bool
	IfInProgress IfInProgress
	// StallTimeout is how long someone else's rollout may stand still before it counts as stalled. Zero is for ever,
	// and nil the workload's own limit.
	StallTimeout *time.Duration
	Checks       Checks
}

// An Executor carries out one plan, once.
type Executor struct {
	Options
	run    *session.Session
	writer apply.Writer
	plan   *plan.Plan
	// cluster holds what the checks have read since the last wait.
	cluster *lookup.Cache

	// denied holds the reads that were forbidden, and unwatched the error of watches that were. They are reported
	// together with the other permissions that are missing.
	denied    []plan.Failure
	unwatched error
	// afterHooks holds the steps that come after a hook, which may change what the server accepts.
	afterHooks  sets.Set[*plan.Step]
	services    *serving.Guard
	autoscalers map[string][]*unstructured.Unstructured
	// stalled holds the generations of earlier rollouts that were waited for in vain.
	stalled map[*plan.Step]int64

	// journal lists the steps that have changed something, in order. touched also counts records and ApplySets.
	journal []*plan.Step
	touched bool
	// readers holds the pods that used each ConfigMap and Secret just before it was written.
	readers readers
	// guarded holds the deletions that the guard has seen, and manualJobs the Jobs that a deleted CronJob does not
	// wait for by itself.
	guarded    sets.Set[*plan.Step]
	manualJobs []*unstructured.Unstructured
	// predicted is what the guard says before anything is written. Only a diff or a denial asks for it.
	predicted map[*plan.Step]plan.Reason
	// passedHooks are those of the present event that have succeeded.
	passedHooks []*plan.Stage
	// failed is the verdict that has ended the run, if one has.
	failed *progress.Workload
	// waited says that a stage has awaited something since the release was last found to be ours.
	waited bool
	// pastReturn says that the run has succeeded, and that what the earlier state needs may be gone.
	pastReturn bool
	// back has carried out the way back, if there was one.
	back *Executor
	// goingBack is set for the plan that answers a failure, and ignoresSignal if a signal does not stop its writes.
	goingBack, ignoresSignal bool
}

// New prepares to carry out a plan. The writer may be a dry run.
func New(run *session.Session, writer apply.Writer, p *plan.Plan, options Options) *Executor {
	options.Concurrency = cmp.Or(options.Concurrency, apply.Concurrency)
	writer.Exact = p.Back.Restore && writer.DryRun == ""
	e := &Executor{
		Options: options, run: run, writer: writer, plan: p, afterHooks: sets.New[*plan.Step](), guarded: sets.New[*plan.Step](),
		autoscalers: map[string][]*unstructured.Unstructured{}, stalled: map[*plan.Step]int64{}, readers: readers{}, cluster: &lookup.Cache{Reader: writer},
	}
	if options.Canary {
		p.AddCanaries()
	}
	if first := p.AfterPreHooks(); first > 0 {
		for _, stage := range p.Stages[first:] {
			e.afterHooks.Insert(stage.Writes...)
		}
	}
	return e
}

// Run carries out the plan, goes back if that fails and the plan asks for it, and says how the run ends.
func (e *Executor) Run() session.Ending {
	ending := session.Ending{Err: e.forward(), NothingToWatch: e.dryRun()}
	for _, step := range e.plan.Writes() {
		if isOwn(step) && !step.Done && !step.InDoubt {
			ending.NotApplied = append(ending.NotApplied, step.Ref())
		}
	}
	switch {
	case ending.Err == nil:
		ending.Message = e.summary()
	case !e.dryRun():
		ending.LeftBehind = e.recoverFrom(ending.Err)
	}
	return ending
}

// isOwn picks the steps that are about the objects that the user has given or named.
func isOwn(step *plan.Step) bool {
	return step.Hook == nil && step.Action != plan.Ensure && step.Action != plan.Prune && step.Keep == nil
}

func (e *Executor) dryRun() bool { return e.writer.DryRun != "" }

// forward runs the checks and the stages. A panic becomes its error, so that the release record is still closed.
func (e *Executor) forward() (err error) {
	defer crash.AsError(&err)
	if err := e.check(); err != nil {
		return err
	}
	afterPreHooks := e.plan.AfterPreHooks()
	for i, stage := range e.plan.Stages {
		if i == afterPreHooks {
			err = e.admitServices()
		}
		if err == nil {
			err = e.runStage(i, stage)
		}
		if err != nil {
			return e.reword(err)
		}
	}
	return nil
}

// reword keeps the promise that exit code 2 means that nothing has changed.
func (e *Executor) reword(err error) error {
	switch {
	case e.pastReturn:
		err = fmt.Errorf("the rollout succeeded, but pruning did not: %w", err)
		if e.run.Context().Err() != nil {
			return err
		}
	case e.touched && progress.OutcomeOf(err) == progress.Invalid:
		err = fmt.Errorf("stopped part way: %w", err)
	default:
		return err
	}
	return &progress.Error{Outcome: progress.Errored, Err: err}
}

func (e *Executor) runStage(position int, stage *plan.Stage) (err error) {
	e.pastReturn = e.pastReturn || stage.AfterSuccess
	if e.waited && e.plan.Release != nil && len(stage.Writes)+len(stage.Tries) > 0 {
		// Someone else may have taken the release meanwhile.
		if err := e.plan.Release.Held(); err != nil {
			return err
		}
		e.waited = false
	}
	if stage.Revise != nil && !e.dryRun() {
		if stage.Writes, err = stage.Revise(); err != nil {
			return err
		}
	}
	switch {
	case stage.Hook != nil:
		err = e.runHook(stage)
	case len(stage.Tries) > 0:
		err = e.runCanaries(stage.Tries)
	default:
		err = e.rollOut(position, stage)
	}
	if err != nil {
		return err
	}
	if e.dryRun() {
		if stage.AsksGates {
			e.run.SkipGates()
		}
		return nil
	}
	if stage.ConfirmsServices && !e.windingDown() {
		if err := e.services.Confirm(); err != nil {
			return err
		}
	}
	if err := e.postCheck(stage.Awaits); err != nil {
		return err
	}
	if stage.AsksGates {
		if err := e.askGates(); err != nil {
			return err
		}
	}
	if stage.Concludes {
		return e.run.Unverified()
	}
	return nil
}

// rollOut writes a stage's objects, and awaits them.
func (e *Executor) rollOut(position int, stage *plan.Stage) error {
	if !e.dryRun() && !stage.AfterSuccess {
		if err := e.readStale(stage.Writes); err != nil {
			return err
		}
		if err := e.clearToWrite(stage.Writes); err != nil {
			return err
		}
	}
	if stage.Record != nil && !e.dryRun() {
		changed, err := stage.Record()
		e.touched = e.touched || changed
		if err != nil {
			return err
		}
	}
	e.warnOfAutoscalers(stage.Writes)
	if err := e.write(position, stage.Writes); err != nil || e.dryRun() {
		return err
	}
	if position == e.plan.LastWave() && !e.goingBack {
		if err := e.services.Recheck(); err != nil {
			return err
		}
	}
	return e.await(stage)
}

// admitServices stops a change that would disconnect a Service. A dry run only warns of it, and so does going back,
// which must not stop half way between two states.
func (e *Executor) admitServices() error {
	if e.dryRun() || e.goingBack {
		return e.services.Admit(nil)
	}
	return e.services.Admit(func(ref progress.Ref) *apply.Result {
		step := e.plan.Find(ref)
		if step == nil {
			return nil
		}
		return cmp.Or(e.dryRunOf(step), &apply.Result{})
	})
}

func (e *Executor) askGates() error {
	e.noteSkippedPostChecks()
	if e.Checks.Post != "" {
		// A workload may have broken while the checks ran.
		if err := e.judged(e.run.AwaitAgain()); err != nil {
			return err
		}
	}
	err := e.judgedByGates(e.run.AwaitGates())
	if err == nil {
		e.reportStaleConfig()
		e.reportEarlierConfig()
	}
	return err
}

func (e *Executor) judgedByGates(err error) error {
	if progress.OutcomeOf(err) == progress.Failed {
		e.failed = &progress.Workload{}
	}
	return err
}

// summary is the message of a success, if the verdicts do not give a better one.
func (e *Executor) summary() string {
	steps := plan.Filter(e.plan.Writes(), isOwn)
	switch {
	case e.dryRun():
		return "dry run: nothing was changed"
	case len(steps) == 0 || !steps[0].Deletes():
		return ""
	case len(steps) > 1:
		return "all " + count(steps) + " are gone"
	case len(e.manualJobs) > 0:
		return count(steps) + " and its Jobs are gone"
	}
	return ""
}

func count(steps []*plan.Step) string {
	if len(steps) == 1 {
		return steps[0].Ref().String()
	}
	return fmt.Sprintf("%d objects", len(steps))
}

// each calls do for all steps, several at a time. It calls then, if not nil, for one step after the other, as soon as
// that step is done.
func (e *Executor) each(steps []*plan.Step, do func(*plan.Step) error, then func(*plan.Step)) (failures []plan.Failure) {
	done := make([]chan error, len(steps))
	for i := range done {
		done[i] = make(chan error, 1)
	}
	var workers sync.WaitGroup
	defer workers.Wait()
	workers.Go(func() {
		crash.Parallel(e.Concurrency, len(steps), func(i int) {
			done[i] <- crash.Catch(func() error { return do(steps[i]) })
		})
	})
	for i, step := range steps {
		if err := <-done[i]; err != nil {
			failures = append(failures, plan.Failure{Step: step, Err: err})
		}
		if then != nil {
			then(step)
		}
	}
	return failures
}

func refused(err error) bool { return progress.OutcomeOf(err) == progress.Invalid }

// stopped is the error of a run that cannot go on because of these failures, or nil if there are none.
func (e *Executor) stopped(failures []plan.Failure) error {
	if len(failures) == 0 {
		return nil
	}
	stop := &progress.Error{Outcome: progress.Invalid, Err: describe(failures)}
	i := slices.IndexFunc(failures, func(f plan.Failure) bool { return f.Step.InDoubt })
	if i < 0 {
		i = slices.IndexFunc(failures, func(f plan.Failure) bool { return !refused(f.Err) })
	}
	if i < 0 {
		return stop
	}
	stop.Outcome = progress.Errored
	if known, ok := errors.AsType[*progress.Error](failures[i].Err); ok {
		stop.Outcome, stop.Cause = known.Outcome, known.Cause
	}
	if e.run.Context().Err() != nil {
		// The run's end has stopped every write that was left, for one and the same reason.
		stop.Err = kube.During(e.run.Context(), failures[i].Err, "working on "+failures[i].Step.Ref().String())
	}
	return stop
}

func describe(failures []plan.Failure) error {
	if len(failures) == 1 {
		return errors.New(failures[0].String())
	}
	lines := []string{fmt.Sprintf("%d objects failed:", len(failures))}
	for _, f := range failures {
		lines = append(lines, "  "+strings.ReplaceAll(f.String(), "\n", "\n    "))
	}
	return errors.New(strings.Join(lines, "\n"))
}
