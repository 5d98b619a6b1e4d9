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
	totals totals
	// sentOnce holds the keys of the messages that are sent once per run.
	sentOnce map[string]bool
	// reported outlasts a batch, since the gates' batch goes on with the same targets.
	reported map[*fact.Target]*reported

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
		sentOnce: map[string]bool{}, reported: map[*fact.Target]*reported{},
	}
}

// Deadline is when the run ends at the latest as things stand, counted like Entry.At. It is 0 if there is no limit.
func (e *Engine) Deadline() time.Duration { return e.offset(e.judge.Deadline()) }

// Outage says why the cluster is unreachable, or is empty.
func (e *Engine) Outage() string { return e.judge.Outage() }

// Judging reports whether a batch is under way.
func (e *Engine) Judging() bool { return e.batch != nil }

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
		e.totals.noteChange(entry.Event.Change)
		if change := entry.Event.Change; change != nil && change.Action != "unchanged" {
			e.judge.NoteChange(change.Object)
		}
		e.send(*entry.Event)
	case entry.Caveat != "":
		e.totals.caveats = append(e.totals.caveats, entry.Caveat)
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
		e.totals.beginRollback(e.now)
	case entry.EndRollback != nil:
		e.totals.endRollback(e.now, entry.EndRollback)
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
	result := &End{}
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
		e.totals.noteBatch(result)
	}
	e.closeGates()
	e.batch = nil
	return result
}

func (e *Engine) explain(status *verdict.Status) progress.Workload {
	return diagnose.Explain(status, diagnose.Run{Run: e.header.Run, RollsBack: e.header.RollsBack, InRollback: e.totals.rollback != nil})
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

// totals collect what goes into the result.
type totals struct {
	caveats   []string
	changes   []progress.Change
	workloads []progress.Workload
	gates     []progress.Gate
	diff      *progress.Diff
	// failure is that of the latest batch that had one, not counting the rollback.
	failure *progress.Error

	rollback      *progress.Rollback
	rollbackBegan time.Time
}

func (t *totals) noteChange(change *progress.Change) {
	switch {
	case change == nil:
	case t.rollback != nil:
		t.rollback.Changes = append(t.rollback.Changes, *change)
	default:
		t.changes = append(t.changes, *change)
	}
}

func (t *totals) noteBatch(end *End) {
	list := &t.workloads
	if t.rollback != nil {
		list = &t.rollback.Workloads
	} else if end.Err != nil {
		t.failure = end.Err
	}
	// Of two verdicts on one object, as after waiting for its deletion and creating it anew, the later counts.
	judged := map[progress.Ref]bool{}
	for _, w := range end.Workloads {
		judged[w.Object] = true
	}
	*list = append(slices.DeleteFunc(*list, func(w progress.Workload) bool { return judged[w.Object] }), end.Workloads...)
}

func (t *totals) beginRollback(now time.Time) {
	t.rollback, t.rollbackBegan = &progress.Rollback{Outcome: progress.Errored, Message: "the rollback did not finish"}, now
}

func (t *totals) endRollback(now time.Time, ending *recording.Ending) {
	if t.rollback != nil {
		t.rollback.Outcome, t.rollback.Message = ending.Outcome, ending.Message
		t.rollback.Duration = progress.Duration(now.Sub(t.rollbackBegan))
	}
}

// SetDiff adds a diff to the result. It is no entry, because a recording must not hold a manifest's values.
func (e *Engine) SetDiff(d *progress.Diff) { e.totals.diff = d }

// Failure is the error of the latest batch that did not succeed, or nil.
func (e *Engine) Failure() *progress.Error { return e.totals.failure }

// Unverified is the error of a strict run that has a caveat, or has watched nothing and asked no gate so far, or nil.
func (e *Engine) Unverified() *progress.Error {
	unproven := strings.Join(e.totals.caveats, "; ")
	if watchedNothing := len(e.totals.checked()) == 0 && len(e.totals.gates) == 0; watchedNothing && unproven == "" {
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

func (t *totals) checked() []progress.Workload {
	return slices.DeleteFunc(slices.Clone(t.workloads), func(w progress.Workload) bool { return w.Outcome == progress.Unchecked })
}

// unchecked gives a clause that names the first few workloads that a success says nothing about, if there are any.
func (t *totals) unchecked() []string {
	const maxNames = 3
	var titles []string
	for _, w := range t.workloads {
		if w.Outcome == progress.Unchecked {
			titles = append(titles, w.Object.Title())
		}
	}
	if len(titles) == 0 {
		return nil
	}
	if rest := len(titles) - maxNames; rest > 0 {
		titles = append(titles[:maxNames], fmt.Sprintf("%d more", rest))
	}
	return []string{"unchecked: " + strings.Join(titles, ", ")}
}

func (e *Engine) finish(f *recording.Finish) *progress.Result {
	t, ending := &e.totals, f.Ending
	if f.ByRules && t.failure != nil {
		ending = recording.Ending{Outcome: t.failure.Outcome, Cause: t.failure.Cause, Message: t.failure.Error()}
	}
	checked := t.checked()
	if ending.Outcome == progress.Succeeded {
		switch unverified := e.Unverified(); {
		case unverified != nil && !f.NothingToWatch:
			ending = recording.Ending{Outcome: unverified.Outcome, Cause: unverified.Cause, Message: unverified.Error()}
		case ending.Message != "":
		case len(checked) == 0 && len(t.gates) > 0:
			ending.Message = "every gate passed"
		case len(checked) == 0 && len(t.workloads) > 0:
			ending.Message = "nothing was checked"
		case len(checked) == 0:
			ending.Message = "there was no rollout to watch"
		case len(checked) == 1:
			ending.Message = checked[0].Message
		default:
			ending.Message = fmt.Sprintf("all %d workloads succeeded", len(checked))
		}
	}
	if ending.Outcome == progress.Succeeded {
		ending.Message = strings.Join(slices.Concat([]string{ending.Message}, t.unchecked(), t.caveats), "; ")
	}
	result := &progress.Result{
		SchemaVersion: progress.SchemaVersion, Run: e.header.Run,
		Outcome: ending.Outcome, ExitCode: ending.Outcome.ExitCode(), Cause: ending.Cause, Message: ending.Message,
		Duration: progress.Duration(e.now.Sub(e.header.Start)),
		Changes:  t.changes, NotApplied: f.NotApplied, Workloads: t.workloads, Gates: t.gates, Rollback: t.rollback, Release: f.Release,
		Diff: t.diff, Caveats: t.caveats,
	}
	e.send(progress.Event{Type: progress.EventResult, Result: result})
	return result
}
