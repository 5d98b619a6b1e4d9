package verdict

import (
	"maps"
	"slices"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/tolerance"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/clock"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/hold"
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
	// rolledOut holds the targets of the batches that have succeeded, for resume.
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
	affected, all := j.snapshot.Observe(j.clock.Now(), updates)
	for _, o := range updates {
		if o.Answer != nil {
			delete(j.unanswered, o.Answer.Question())
		}
	}
	if j.batch == nil {
		return
	}
	if all {
		affected = slices.Collect(maps.Keys(j.batch.byUID))
	}
	for _, uid := range affected {
		j.batch.markDirty(j.batch.byUID[uid])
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
	for _, t := range j.rolledOut {
		if latest[t.Object.Ref] != t || t.final {
			continue
		}
		t.beforeHook = nil
		if b.Hook {
			t.beforeHook = t.verdict
		}
		j.batch.add(t)
		t.children = slices.DeleteFunc(t.children, func(child *tracker) bool { return j.batch.isTarget(child.Object.UID) })
		for _, child := range t.children {
			j.batch.add(child)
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
	if connected && !b.expired {
		j.review()
	}
	var a Assessment
	wake := j.enforceDeadline(at)
	dirty := b.dirtyInOrder()
	b.dirty = nil
	for _, t := range dirty {
		t.dirty = false
		if t.awaitsEvidence {
			wake = clock.Sooner(wake, j.awaitEvidence(t, at))
		}
		isCurrent := connected || t.final
		isReported := isCurrent && !t.awaitsEvidence
		if isReported {
			a.Changed = append(a.Changed, j.status(t, at))
		}
		if !isReported || t.dependsOnPeers {
			b.markDirty(t)
		}
		if !t.final {
			b.nextRecheck = clock.Sooner(b.nextRecheck, t.recheckAt)
		}
	}
	if connected {
		wake = clock.Sooner(wake, j.clock.Wall(b.nextRecheck))
	}
	if a.End = j.endBatchIfOver(at); a.End == nil {
		a.Wake = wake
	}
	a.Lookups, j.unsent = j.unsent, nil
	return a
}

// review refreshes the trackers that may have changed, and decides each.
func (j *Judge) review() {
	b := j.batch
	b.markDue(j.clock.Now())
	for _, t := range slices.Clone(b.dirty) {
		j.adoptChildren(t)
	}
	trackers := slices.DeleteFunc(b.dirtyInOrder(), func(t *tracker) bool { return t.final })
	for _, t := range trackers {
		j.refresh(t)
	}
	for _, t := range trackers {
		t.updatePeer()
	}
	// One workload's last try can hold another's failure, so those that try again must be known first.
	for _, t := range trackers {
		if t.needsDecision() {
			t.Self.OnLastTry = t.dependsOnPeers && hold.Decide(&t.Workload).OnLastTry
		}
	}
	// A final verdict ends the holds that waited for that workload, which may fail others in turn.
	for again := true; again; {
		again = false
		// A parent's verdict follows from those of its children.
		for _, children := range []bool{true, false} {
			for _, t := range trackers {
				if isChild := t.parent != nil; isChild == children && t.needsDecision() {
					j.decide(t)
					again = again || t.final
				}
			}
		}
	}
}

// refresh brings a tracker up to date with the snapshot.
func (j *Judge) refresh(t *tracker) {
	t.Peers = j.batch.peers
	t.refresh()
	if j.limits.Set.Timeout == nil {
		j.deadline = clock.Later(j.deadline, t.extendedDeadline)
	}
	// The pod may be gone a second later, so its log is fetched while it is there.
	if last := t.lastSymptoms; len(last) > 0 && last[0].Run.Ended() {
		j.lookUp(t.logLookup(last[0].Run), time.Time{})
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

// lookUp reports whether a question has been answered since that moment, and asks it if not.
func (j *Judge) lookUp(question fact.Lookup, since time.Time) (answered bool) {
	if answered = j.snapshot.Answer(question, since) != nil; !answered {
		j.ask(question)
	}
	return answered
}

// readSince is lookUp for a fresh read of a tracker's namespace. The zero time needs none.
func (j *Judge) readSince(t *tracker, since time.Time) bool {
	return since.IsZero() || j.lookUp(fact.Lookup{Namespace: t.Namespace()}, since)
}
