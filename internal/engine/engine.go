// Package engine turns a run's inputs into its events and its result.
//
// It is pure: a live run and the replay of its recording feed it the same entries, and so print the same.
package engine

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/diagnose"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/recording"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Heartbeat is how often a waiting run says so.
const Heartbeat = 5 * time.Second

// Engine is the state of one run.
type Engine struct {
	header recording.Header
	judge  *verdict.Judge
	emit   func(progress.Event)
	now    time.Time
	// result collects the changes, verdicts and caveats so far.
	result progress.Result
	// failure is that of the latest batch that had one, not counting the rollback.
	failure       *progress.Error
	rollbackBegan time.Time
	// sentOnce holds the keys of the messages that are sent once per run.
	sentOnce map[string]bool
	// reported outlasts a batch, since the gates' batch goes on with the same targets.
	reported map[*fact.Target]reported

	// batch is nil between batches.
	batch *batch
}

// batch is what the engine keeps about the targets that are being judged, besides what the judge does.
type batch struct {
	silent        bool
	gates         []*verdict.Gate
	nextHeartbeat time.Time
	// wake is the Wake of the latest assessment.
	wake time.Duration
}

// Step is what the engine needs from its caller after an entry.
type Step struct {
	// Lookups must each be answered by a later entry.
	Lookups []fact.Lookup
	// Wake is when it needs an entry at the latest, counted like Entry.At. It is 0 if there is no need.
	Wake time.Duration
	// Changed are the statuses that the entry touched.
	Changed []*verdict.Status
	// End is set if the batch has ended.
	End *End
	// Result is set after Finish.
	Result *progress.Result
}

// End is how a batch ended.
type End struct {
	Workloads []progress.Workload
	// Err is nil for a success.
	Err *progress.Error
	// silent says that it does not count for the result.
	silent bool
}

// Outcome is the batch's outcome.
func (e *End) Outcome() progress.Outcome {
	if e.Err == nil {
		return progress.Succeeded
	}
	return e.Err.Outcome
}

// New starts a run. emit may be nil.
func New(header recording.Header, emit func(progress.Event)) *Engine {
	if emit == nil {
		emit = func(progress.Event) {}
	}
	return &Engine{
		header: header, judge: verdict.NewJudge(header.Limits, header.Start), emit: emit, now: header.Start,
		result:   progress.Result{SchemaVersion: progress.SchemaVersion, Run: header.Run},
		sentOnce: map[string]bool{}, reported: map[*fact.Target]reported{},
	}
}

// Deadline is when the run ends at the latest as things stand, counted like Entry.At. It is 0 if there is no limit.
func (e *Engine) Deadline() time.Duration { return e.offset(e.judge.Deadline()) }

// Outage says why the cluster is unreachable, or is empty.
func (e *Engine) Outage() string { return e.judge.Outage() }

// Judging reports whether a batch is under way.
func (e *Engine) Judging() bool { return e.batch != nil }

func (e *Engine) elapsed() time.Duration { return e.now.Sub(e.header.Start) }

func (e *Engine) offset(moment time.Time) time.Duration {
	if moment.IsZero() {
		return 0
	}
	return max(1, moment.Sub(e.header.Start))
}

// Apply takes the run's next entry, and emits what follows from it.
func (e *Engine) Apply(entry recording.Entry) Step {
	if at := e.header.Start.Add(entry.At); at.After(e.now) {
		e.now = at
	}
	if len(entry.Updates) > 0 {
		wasOut := e.judge.Outage() != ""
		e.judge.Observe(e.now, entry.Updates)
		e.reportUnreadable(entry.Updates, wasOut)
	}
	switch {
	case entry.Event != nil:
		if change := entry.Event.Change; change != nil {
			e.noteChange(*change)
		}
		e.send(*entry.Event)
	case entry.Caveat != "":
		e.result.Caveats = append(e.result.Caveats, entry.Caveat)
	case entry.Outage != "":
		e.reportOutage(entry.Outage)
	case entry.Begin != nil && entry.Begin.Gates != nil:
		e.beginGates(*entry.Begin.Gates)
	case entry.GateAnswer != nil:
		if failed := e.takeAnswer(*entry.GateAnswer); failed && !e.header.Set.KeepGoing {
			return Step{End: e.endBatch(e.judge.Stop(e.now, progress.Failed), nil)}
		}
	case entry.Begin != nil:
		e.judge.Begin(e.now, entry.Begin.Batch)
		e.batch = &batch{silent: entry.Begin.Silent, nextHeartbeat: e.now.Add(Heartbeat)}
	case entry.Join != nil:
		e.judge.Join(e.now, *entry.Join)
	case entry.Stop != nil && e.batch != nil:
		return Step{End: e.endBatch(e.judge.Stop(e.now, entry.Stop.Outcome), entry.Stop)}
	case entry.BeginRollback:
		e.judge.BeginRollback(e.now)
		e.result.Rollback = &progress.Rollback{Outcome: progress.Errored, Message: "the rollback did not finish"}
		e.rollbackBegan = e.now
	case entry.EndRollback != nil:
		e.endRollback(entry.EndRollback)
	case entry.Finish != nil:
		return Step{Result: e.finish(entry.Finish)}
	}
	if e.batch == nil {
		return Step{}
	}
	// Log lines can be very many, and do not change a verdict.
	onlyLog := entry.Event != nil && entry.Event.Type == progress.EventLog && len(entry.Updates) == 0
	if onlyLog && entry.At < e.batch.wake {
		return Step{Wake: e.batch.wake}
	}
	return e.assess()
}

func (e *Engine) assess() Step {
	a := e.judge.Assess(e.now)
	step := Step{Lookups: a.Lookups, Changed: a.Changed}
	if !e.batch.silent {
		for _, status := range a.Changed {
			e.reportStatus(status)
		}
	}
	if a.End != nil {
		step.End = e.endBatch(a.End, nil)
		return step
	}
	if !e.now.Before(e.batch.nextHeartbeat) {
		e.batch.nextHeartbeat = e.now.Add(Heartbeat)
		e.send(progress.Event{Type: progress.EventWaiting, Message: e.stillWaiting()})
	}
	step.Wake = e.offset(e.batch.nextHeartbeat)
	if !a.Wake.IsZero() {
		step.Wake = min(step.Wake, e.offset(a.Wake))
	}
	e.batch.wake = step.Wake
	return step
}

func (e *Engine) endBatch(end *verdict.End, stop *recording.Ending) *End {
	result := &End{silent: e.batch.silent}
	fail := func(cause progress.Cause, message string) {
		result.Err = &progress.Error{Outcome: end.Outcome, Cause: cause, Err: errors.New(message)}
	}
	for _, status := range end.Statuses {
		w := e.explain(status)
		result.Workloads = append(result.Workloads, w)
		if status == end.Decisive {
			fail(w.Cause, w.Message)
		}
	}
	switch {
	case stop != nil:
		fail(stop.Cause, stop.Message)
	case end.Decisive != nil:
	case end.Outage != "":
		fail(progress.ClusterUnreachable, OutageError(end.Outage).Error())
	case end.Missing != "":
		fail(progress.ClusterUnreachable, "no verdict: "+end.Missing)
	case e.batch.gates != nil:
		result.Err = e.gatesFailure()
	}
	if !e.batch.silent {
		e.noteBatch(result)
	}
	e.closeGates()
	e.batch = nil
	return result
}

func (e *Engine) explain(status *verdict.Status) progress.Workload {
	return diagnose.Explain(status, diagnose.Run{Run: e.header.Run, RollsBack: e.header.RollsBack, InRollback: e.result.Rollback != nil})
}

// OutageError is the error of a run whose time ran out during an outage.
func OutageError(outage string) error {
	err := fmt.Errorf("no verdict: the cluster was out of sight when the time ran out (%s)", outage)
	return &progress.Error{Outcome: progress.Errored, Cause: progress.ClusterUnreachable, Err: err}
}

func (e *Engine) send(event progress.Event) {
	event.Time = e.now
	e.emit(event)
}

// warnOnce warns, unless that has been done under this key.
func (e *Engine) warnOnce(key, message string) {
	if !e.sentOnce[key] {
		e.sentOnce[key] = true
		e.send(progress.Event{Type: progress.EventWarning, Message: message})
	}
}

func (e *Engine) noteChange(change progress.Change) {
	if change.Action != "unchanged" {
		e.judge.NoteChange(change.Object)
	}
	if rollback := e.result.Rollback; rollback != nil {
		rollback.Changes = append(rollback.Changes, change)
	} else {
		e.result.Changes = append(e.result.Changes, change)
	}
}

func (e *Engine) noteBatch(end *End) {
	list := &e.result.Workloads
	if e.result.Rollback != nil {
		list = &e.result.Rollback.Workloads
	} else if end.Err != nil {
		e.failure = end.Err
	}
	// Of two verdicts on one object, as after waiting for its deletion and creating it anew, the later counts.
	judged := map[progress.Ref]bool{}
	for _, w := range end.Workloads {
		judged[w.Object] = true
	}
	*list = append(slices.DeleteFunc(*list, func(w progress.Workload) bool { return judged[w.Object] }), end.Workloads...)
}

func (e *Engine) endRollback(ending *recording.Ending) {
	if rollback := e.result.Rollback; rollback != nil {
		rollback.Outcome, rollback.Message = ending.Outcome, ending.Message
		rollback.Duration = progress.Duration(e.now.Sub(e.rollbackBegan))
	}
}

// SetDiff adds a diff to the result. It is no entry, because a recording must not hold a manifest's values.
func (e *Engine) SetDiff(d *progress.Diff) { e.result.Diff = d }

// Failure is the error of the latest batch that did not succeed, or nil.
func (e *Engine) Failure() *progress.Error { return e.failure }

// Unverified is the error of a strict run that has a caveat, or has watched nothing and asked no gate so far, or nil.
func (e *Engine) Unverified() *progress.Error {
	unproven := strings.Join(e.result.Caveats, "; ")
	checked, _ := e.checked()
	if watchedNothing := len(checked) == 0 && len(e.result.Gates) == 0; watchedNothing && unproven == "" {
		unproven = "nothing was watched"
	}
	if !e.header.Set.Strict || unproven == "" {
		return nil
	}
	return &progress.Error{Outcome: progress.Failed, Cause: progress.NotVerified, Err: fmt.Errorf("--strict is set, and %s (NotVerified)", unproven)}
}

// Abandon drops all that the rules know, after a panic in them. The run can then only be finished.
func (e *Engine) Abandon() {
	e.judge, e.batch = verdict.NewJudge(e.header.Limits, e.header.Start), nil
}

// checked lists the workloads that a success says something about, and the titles of the others.
func (e *Engine) checked() (checked []progress.Workload, unchecked []string) {
	for _, w := range e.result.Workloads {
		if w.Outcome == progress.Unchecked {
			unchecked = append(unchecked, w.Object.Title())
		} else {
			checked = append(checked, w)
		}
	}
	return checked, unchecked
}

// success words a success, unless the command has done so, and adds what it leaves unproven.
func (e *Engine) success(message string) string {
	const maxNames = 3
	checked, unchecked := e.checked()
	switch {
	case message != "":
	case len(checked) > 1:
		message = fmt.Sprintf("all %d workloads succeeded", len(checked))
	case len(checked) == 1:
		message = checked[0].Message
	case len(e.result.Gates) > 0:
		message = "every gate passed"
	case len(unchecked) > 0:
		message = "nothing was checked"
	default:
		message = "there was no rollout to watch"
	}
	if rest := len(unchecked) - maxNames; rest > 0 {
		unchecked = append(unchecked[:maxNames], fmt.Sprintf("%d more", rest))
	}
	if len(unchecked) > 0 {
		message += "; unchecked: " + strings.Join(unchecked, ", ")
	}
	return strings.Join(append([]string{message}, e.result.Caveats...), "; ")
}

func (e *Engine) finish(f *recording.Finish) *progress.Result {
	var failure *progress.Error
	if f.ByRules && e.failure != nil {
		failure = e.failure
	} else if f.Outcome == progress.Succeeded && !f.NothingToWatch {
		failure = e.Unverified()
	}
	result := e.result
	result.Outcome, result.Cause, result.Message = f.Outcome, f.Cause, f.Message
	if failure != nil {
		result.Outcome, result.Cause, result.Message = failure.Outcome, failure.Cause, failure.Error()
	} else if f.Outcome == progress.Succeeded {
		result.Message = e.success(f.Message)
	}
	result.ExitCode, result.Duration = result.Outcome.ExitCode(), progress.Duration(e.elapsed())
	result.NotApplied, result.Release = f.NotApplied, f.Release
	e.send(progress.Event{Type: progress.EventResult, Result: &result})
	return &result
}
