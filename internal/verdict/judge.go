package verdict

import (
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/tolerance"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/clock"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/snapshot"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Judge judges one run.
//
// The times that it takes and gives are wall times, and so is the deadline. The rules run on a clock of their own,
// which stands still during an outage.
type Judge struct {
	limits   tolerance.Limits
	snapshot *snapshot.Snapshot
	clock    clock.Clock
	deadline time.Time

	// unanswered holds the open lookups, and unsent those that no Assessment has returned yet.
	unanswered map[fact.Lookup]bool
	unsent     []fact.Lookup

	// batch is nil while nothing is being judged.
	batch *batch
	// rolledOut holds the trackers of the batches that have succeeded, for resume.
	rolledOut []*tracker
}

// Assessment is the judge's answer at one moment.
type Assessment struct {
	// Changed are the statuses that may differ from the last assessment, in the order of the targets.
	Changed []*Status
	// Lookups are new questions for the cluster. Each must get an Answer.
	Lookups []fact.Lookup
	// Wake is when to assess again if no update comes. It is zero if there is no need.
	Wake time.Time
	// End is set when the batch is over.
	End *End
}

// NewJudge starts a run's clocks.
func NewJudge(limits tolerance.Limits, start time.Time) *Judge {
	j := &Judge{limits: limits, snapshot: snapshot.New(), clock: clock.New(start), unanswered: map[fact.Lookup]bool{}}
	j.setDeadline(start, 0)
	return j
}

// Outage says why the whole cluster is unreachable, or is empty.
func (j *Judge) Outage() string { return j.snapshot.Outage(fact.Feed{}) }

func (j *Judge) advance(at time.Time) {
	if j.Outage() == "" {
		j.clock.RunUntil(at)
	} else {
		j.clock.StandUntil(at)
	}
}

// Observe takes updates that arrived together.
func (j *Judge) Observe(at time.Time, updates []fact.Observation) {
	j.advance(at)
	affected := j.snapshot.Observe(j.clock.Now(), updates)
	for _, o := range updates {
		if o.Answer != nil {
			delete(j.unanswered, o.Answer.Question())
		}
	}
	if j.batch != nil {
		j.batch.markDirty(affected)
	}
}

// NoteChange tells the judge that the run has written an object.
func (j *Judge) NoteChange(ref progress.Ref) { j.snapshot.NoteWrite(ref) }

// Begin starts judging the targets. It replaces any earlier batch.
func (j *Judge) Begin(at time.Time, b fact.Batch) {
	j.batch = &batch{began: at, atOnce: b.AtOnce, byUID: map[fact.UID]*tracker{}}
	j.Join(at, fact.Join{Targets: b.Targets, Missing: b.Missing})
	if b.Resumes {
		j.resume(b)
	}
}

// resume adds the workloads that rolled out in earlier batches and keep running, unless the batch has them anew. They
// keep their verdicts until an update withdraws them.
func (j *Judge) resume(b fact.Batch) {
	latest := map[progress.Ref]*tracker{}
	for _, t := range j.rolledOut {
		if removed := t.Target.Trial && !b.KeepsTrials; !removed && j.batch.byUID[t.Object.UID] == nil {
			latest[t.Object.Ref] = t
		}
	}
	runsOn := func(t *tracker) bool { return latest[t.Object.Ref] == t && !t.final }
	for _, t := range j.rolledOut {
		parentRunsOn := t.parent == nil || runsOn(t.parent)
		if runsOn(t) && parentRunsOn {
			t.bookkeeping = bookkeeping{began: t.began}
			if b.Hook {
				t.beforeHook = t.verdict
			}
			j.batch.add(t)
		}
	}
	j.rolledOut = nil
}

// Join adds targets to the present batch, if there is one.
func (j *Judge) Join(at time.Time, join fact.Join) {
	j.advance(at)
	if j.batch == nil {
		return
	}
	j.batch.missing = join.Missing
	for i := range join.Targets {
		if target := &join.Targets[i]; j.batch.byUID[target.Workload.UID] == nil {
			j.batch.add(newTracker(target, j.snapshot, j.limits, &j.clock, j.batch.atOnce))
		}
	}
}

// Assess applies the rules to the present state.
func (j *Judge) Assess(at time.Time) Assessment {
	j.advance(at)
	b := j.batch
	if b == nil {
		return Assessment{}
	}
	connected := j.Outage() == ""
	if connected && b.expiredOn == NotWaiting {
		j.review()
	}
	var a Assessment
	wake := j.enforceDeadline(at)
	for _, t := range b.dirty.inOrder() {
		if t.awaitsEvidence {
			wake = clock.Sooner(wake, j.awaitEvidence(t, at))
		}
		isCurrent := connected || t.final
		if t.dirty && isCurrent && !t.awaitsEvidence {
			t.dirty = false
			a.Changed = append(a.Changed, j.status(t, at))
		}
	}
	b.dirty.prune()
	if connected {
		wake = clock.Sooner(wake, j.clock.Wall(b.dirty.nextRecheck))
	}
	if a.End = j.endBatchIfOver(at); a.End == nil {
		a.Wake = wake
	}
	a.Lookups, j.unsent = j.unsent, nil
	return a
}

// review refreshes the dirty trackers, and decides each.
func (j *Judge) review() {
	b := j.batch
	b.markDue(j.clock.Now())
	j.adoptChildren()
	trackers := b.dirty.inOrder()
	for _, t := range trackers {
		if t.final {
			t.dirty = false
		} else if t.dirty {
			j.refresh(t)
		}
	}
	peersChanged := false
	for _, t := range trackers {
		if t.dirty {
			peersChanged = t.updatePeer() || peersChanged
		}
	}
	// One workload's last try can hold another's failure, so those that try again must be known first.
	for _, t := range trackers {
		if t.needsDecision(peersChanged) {
			t.dirty = true
			peersChanged = t.noteLastTry(b.peers) || peersChanged
		}
	}
	// A failure ends the holds that waited for that workload, which may fail others in turn.
	for again := true; again; again = peersChanged {
		changed := peersChanged
		peersChanged = false
		// A parent's verdict follows from those of its children.
		for _, children := range []bool{true, false} {
			for _, t := range trackers {
				if isChild := t.parent != nil; isChild == children && t.needsDecision(changed) {
					t.dirty = true
					peersChanged = j.decide(t) || peersChanged
				}
			}
		}
	}
}

// refresh brings a tracker up to date with the snapshot.
func (j *Judge) refresh(t *tracker) {
	t.refresh()
	if j.limits.Set.Timeout == nil {
		j.deadline = clock.Later(j.deadline, t.extendedDeadline)
	}
	// The pod may be gone a second later, so its log is fetched while it is there.
	if last := t.lastSymptoms; len(last) > 0 && last[0].Run.Ended() {
		j.askForLog(t, last[0].Run)
	}
}

// ask queues a lookup, unless the same one is still open.
func (j *Judge) ask(question fact.Lookup) {
	if !j.unanswered[question] {
		j.unanswered[question] = true
		question.Asked = j.clock.Now()
		j.unsent = append(j.unsent, question)
	}
}

// askForFreshRead has a namespace read again, unless that has been done since that moment.
func (j *Judge) askForFreshRead(namespace string, since time.Time) {
	if !j.snapshot.ReadSince(namespace, since) {
		j.ask(fact.Lookup{Namespace: namespace})
	}
}

func (j *Judge) askForLog(t *tracker, run fact.ContainerRun) {
	if t.logOf(run) == nil {
		j.ask(fact.Lookup{Namespace: t.Namespace(), Log: run})
	}
}

// answered reports whether a question has had an answer at any time.
func (j *Judge) answered(question fact.Lookup) bool {
	return j.snapshot.Answer(question, time.Time{}) != nil
}
