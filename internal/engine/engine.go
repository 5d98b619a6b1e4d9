// Package engine turns a run's inputs into its events and its result.
//
// It is pure: a live run and the replay of its recording feed it the same entries, and so print the same.
package engine

import (
	"errors"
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
	tally  tally
	// said holds what is only said once per run.
	said map[string]bool
	// stories outlast their batch, since the gates' batch goes on with the same targets.
	stories map[*fact.Target]*story

	// batch is nil between batches.
	batch *batch
}

// batch is what the engine keeps about the targets that are being judged, besides what the judge does.
type batch struct {
	aside    bool
	gates    []*verdict.Gate
	nextBeat time.Time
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
		said: map[string]bool{}, stories: map[*fact.Target]*story{},
	}
}

// Deadline is when the run ends at the latest as things stand, counted like Entry.At. It is 0 if there is no limit.
func (e *Engine) Deadline() time.Duration { return e.offset(e.judge.Deadline()) }

// Outage says why the cluster is out of sight, or is empty.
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
		e.reportLimits(entry.Updates, wasOut)
	}
	switch {
	case entry.Said != nil:
		e.tally.noteChange(entry.Said.Change)
		if change := entry.Said.Change; change != nil && change.Action != "unchanged" {
			e.judge.NoteChange(change.Object)
		}
		e.say(*entry.Said)
	case entry.Outage != "":
		e.reportOutage(entry.Outage)
	case entry.Begin != nil && entry.Begin.Gates != nil:
		e.beginGates(*entry.Begin.Gates)
	case entry.GateAnswer != nil:
		if end := e.takeAnswer(*entry.GateAnswer); end != nil {
			return Step{End: end}
		}
	case entry.Begin != nil:
		e.judge.Begin(e.now, entry.Begin.Batch)
		e.batch = &batch{aside: entry.Begin.Aside, nextBeat: e.now.Add(Heartbeat)}
	case entry.Join != nil:
		e.judge.Join(e.now, *entry.Join)
	case entry.Stop != nil && e.batch != nil:
		return Step{End: e.endBatch(e.judge.Stop(e.now, entry.Stop.Outcome), entry.Stop)}
	case entry.BeginRollback:
		e.judge.RenewDeadline(e.now)
		e.tally.beginRollback(e.now)
	case entry.EndRollback != nil:
		e.tally.endRollback(e.now, entry.EndRollback)
	case entry.Finish != nil:
		return Step{Result: e.finish(entry.Finish)}
	}
	if e.batch == nil {
		return Step{}
	}
	// Log lines come without bound, and tell the rules nothing.
	onlyLog := entry.Said != nil && entry.Said.Type == progress.EventLog && len(entry.Updates) == 0
	if onlyLog && entry.At < e.batch.wake {
		return Step{Wake: e.batch.wake}
	}
	return e.assess()
}

func (e *Engine) assess() Step {
	a := e.judge.Assess(e.now)
	step := Step{Lookups: a.Lookups, Changed: a.Changed}
	if !e.batch.aside {
		for _, status := range a.Changed {
			e.narrate(status)
		}
	}
	if a.End != nil {
		step.End = e.endBatch(a.End, nil)
		return step
	}
	if !e.now.Before(e.batch.nextBeat) {
		e.batch.nextBeat = e.now.Add(Heartbeat)
		e.say(progress.Event{Type: progress.EventWaiting, Message: e.stillWaiting()})
	}
	step.Wake = e.offset(e.batch.nextBeat)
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
	onlyGatesLeft := end.Outcome == progress.Succeeded || end.NoVerdict == gatesMissing
	switch {
	case stop != nil:
		fail(stop.Cause, stop.Message)
	case e.batch.gates != nil && onlyGatesLeft:
		result.Err = e.gatesFailure()
	case end.NoVerdict != "":
		fail(progress.ClusterUnreachable, "no verdict: "+end.NoVerdict)
	}
	if !e.batch.aside {
		e.tally.noteBatch(result)
	}
	e.closeGates()
	e.batch = nil
	return result
}

func (e *Engine) explain(status *verdict.Status) progress.Workload {
	return diagnose.Explain(status, diagnose.Run{Context: e.header.Run.Context, RollsBack: e.header.RollsBack})
}

// OutOfSight is the error of a run whose time ran out during an outage.
func OutOfSight(outage string) error {
	return &progress.Error{Outcome: progress.Errored, Cause: progress.ClusterUnreachable, Err: errors.New("no verdict: " + verdict.OutOfSight(outage))}
}

func (e *Engine) say(event progress.Event) {
	event.Time = e.now
	e.emit(event)
}

// warnOnce warns, unless that has been done under this key.
func (e *Engine) warnOnce(key, message string) {
	if !e.said[key] {
		e.said[key] = true
		e.say(progress.Event{Type: progress.EventWarning, Message: message})
	}
}
