package verdict

import (
	"cmp"
	"slices"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/clock"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/hold"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// batch is the targets that are being judged together.
type batch struct {
	began  time.Time
	atOnce bool
	// missing describes the targets that are still to join. They keep the batch from succeeding, as an undecided gate does.
	missing string
	gates   []*Gate

	// trackers has the targets and the workloads that they own. targets has only the former.
	trackers, targets []*tracker
	byUID             map[fact.UID]*tracker
	peers             []*hold.Peer

	// These keep the cost of an update the same among thousands of targets. dirty lists the trackers to review,
	// nextRecheck is no later than any tracker's, and the batch is not over while undecided has no verdict, unless it has failed.
	dirty       []*tracker
	nextRecheck time.Time
	undecided   *tracker
	failed      bool

	// overdueSince is the wall time at which the deadline was first seen to have passed. finalReadFrom is the same
	// moment on the rules' clock: only a read after it can confirm a timeout.
	overdueSince, finalReadFrom time.Time
	// expired says that the time ran out on something other than a target, and outage why, if that was the cluster.
	expired bool
	outage  string
}

// End is how a batch ended.
type End struct {
	Outcome progress.Outcome
	// Statuses has an entry for each target.
	Statuses []*Status
	// Decisive is the status that gave the batch its outcome. It is nil for a success, and without a verdict.
	Decisive *Status
	// Outage is why the cluster was unreachable, and Missing which targets had yet to join, if the time ran out on that.
	Outage, Missing string
}

func (b *batch) add(t *tracker) {
	t.began = cmp.Or(t.began, b.began)
	t.position, t.dirty = len(b.trackers), false
	b.trackers = append(b.trackers, t)
	if t.parent == nil {
		b.targets = append(b.targets, t)
	}
	b.byUID[t.Object.UID] = t
	b.peers = append(b.peers, t.Self)
	b.markDirty(t)
}

// markDirty has a tracker reviewed and reported, and its parent too. It may be nil.
func (b *batch) markDirty(t *tracker) {
	if t == nil || t.dirty || t.isDone() {
		return
	}
	t.dirty = true
	b.dirty = append(b.dirty, t)
	b.markDirty(t.parent)
}

// dirtyInOrder lists the dirty trackers in the order in which they joined.
func (b *batch) dirtyInOrder() []*tracker {
	return slices.SortedFunc(slices.Values(b.dirty), func(a, b *tracker) int { return cmp.Compare(a.position, b.position) })
}

// markDue marks the trackers dirty whose recheck is due.
func (b *batch) markDue(now time.Time) {
	if b.nextRecheck.IsZero() || now.Before(b.nextRecheck) {
		return
	}
	b.nextRecheck = time.Time{}
	for _, t := range b.trackers {
		switch {
		case t.final || t.recheckAt.IsZero():
		case now.Before(t.recheckAt):
			b.nextRecheck = clock.Sooner(b.nextRecheck, t.recheckAt)
		default:
			b.markDirty(t)
		}
	}
}

// awaitsMore reports whether the batch waits for something besides its targets.
func (b *batch) awaitsMore() bool {
	return b.missing != "" || slices.ContainsFunc(b.gates, func(g *Gate) bool { return g.Outcome == progress.Unfinished })
}

// endBatchIfOver ends the batch once its outcome is known. The earliest bad verdict decides it.
func (j *Judge) endBatchIfOver(at time.Time) *End {
	b := j.batch
	waitsForAll := j.limits.Set.KeepGoing || b.atOnce
	mayEndEarly := b.failed && !waitsForAll
	stillUndecided := b.undecided != nil && b.undecided.verdict == nil
	if stillUndecided && !mayEndEarly && !b.expired {
		return nil
	}

	var decisive *tracker
	open, connected := b.awaitsMore(), j.Outage() == ""
	for _, t := range b.targets {
		isCurrent := connected && t.outage == ""
		switch {
		case t.awaitsEvidence:
			return nil
		case t.verdict == nil, !t.final && !isCurrent:
			open = true
			b.undecided = t
		case t.verdict.Good():
		case decisive == nil || outranks(t, decisive):
			decisive = t
		}
	}

	waitsForOthers := open && waitsForAll && !b.expired
	switch {
	case decisive != nil && !waitsForOthers:
		end := j.Stop(at, decisive.verdict.Outcome)
		end.Decisive = end.Statuses[slices.Index(b.targets, decisive)]
		return end
	case b.expired:
		end := j.Stop(at, progress.Errored)
		end.Outage, end.Missing = b.outage, b.missing
		return end
	case open || !j.confirmWaits():
		return nil
	}
	if !b.atOnce {
		j.rolledOut = append(j.rolledOut, b.targets...)
	}
	return j.Stop(at, progress.Succeeded)
}

// outranks reports whether one bad verdict decides the batch before another. A failure comes before a timeout, and a
// timeout before an outage. Among equals, the earlier one wins.
func outranks(t, other *tracker) bool {
	rank := func(t *tracker) int {
		switch {
		case t.outage != "":
			return 2
		case t.verdict.Outcome == progress.TimedOut:
			return 1
		}
		return 0
	}
	return cmp.Or(cmp.Compare(rank(t), rank(other)), t.decidedAt.Compare(other.decidedAt)) < 0
}

// confirmWaits reports whether the successes that came from a timer are confirmed. A stalled watch could have hidden
// a crash, so each namespace is read once more at the end.
func (j *Judge) confirmWaits() (confirmed bool) {
	confirmed = true
	for _, t := range j.batch.trackers {
		confirmed = j.readSince(t, t.waitedUntil) && confirmed
	}
	return confirmed
}

// Stop ends the batch with the given outcome, whatever the state of its targets.
func (j *Judge) Stop(at time.Time, outcome progress.Outcome) *End {
	end := &End{Outcome: outcome, Statuses: j.Statuses(at)}
	j.batch = nil
	return end
}

// Statuses says where each target of the present batch stands.
func (j *Judge) Statuses(at time.Time) []*Status {
	statuses := make([]*Status, len(j.batch.targets))
	for i, t := range j.batch.targets {
		statuses[i] = j.status(t, at)
	}
	return statuses
}

// Missing says which targets have yet to join the present batch, or is empty.
func (j *Judge) Missing() string { return j.batch.missing }

const (
	// finalReadLimit bounds the fresh read at the deadline.
	finalReadLimit = 3 * time.Second
	// minRollbackTime keeps a short --timeout from cutting off a rollback.
	minRollbackTime = time.Minute
)

// Deadline is when the run ends at the latest, as things stand. It is zero if there is no limit.
func (j *Judge) Deadline() time.Time { return j.deadline }

// BeginRollback gives the run its time again, and stops judging what is about to be rolled back.
func (j *Judge) BeginRollback(at time.Time) {
	j.setDeadline(at, minRollbackTime)
	j.rolledOut = nil
}

func (j *Judge) setDeadline(from time.Time, atLeast time.Duration) {
	j.deadline = time.Time{}
	if timeout := j.limits.Timeout(); timeout > 0 {
		j.deadline = from.Add(max(timeout, atLeast))
	}
}

// enforceDeadline times out the unfinished targets, once a fresh read has confirmed them, and returns when to call it
// again. A batch that is judged at once is overdue from the start.
func (j *Judge) enforceDeadline(at time.Time) (wake time.Time) {
	b := j.batch
	pastDeadline := !j.deadline.IsZero() && !at.Before(j.deadline)
	if !pastDeadline && !b.atOnce {
		// The final read may have shown progress, which extends a default deadline.
		b.overdueSince = time.Time{}
		return j.deadline
	}
	if b.overdueSince.IsZero() {
		b.overdueSince = at
		b.finalReadFrom = j.clock.Now()
	}

	finalReadEnds := b.overdueSince.Add(finalReadLimit)
	confirmed, feedIsOut := true, false
	for _, t := range b.targets {
		switch {
		case t.final:
		case j.Outage() != "":
			confirmed = false
		case t.outage == "":
			confirmed = j.timeOutIfConfirmed(t, at) && confirmed
		case at.Before(finalReadEnds):
			feedIsOut = true
		default:
			j.conclude(t, at, &Verdict{Result: kinds.Result{
				Outcome: progress.Errored, Cause: progress.ClusterUnreachable, Reason: t.outage,
			}})
		}
	}
	switch {
	case feedIsOut:
		return finalReadEnds
	case !confirmed:
		return j.awaitFinalRead(at, finalReadEnds)
	}
	b.expired = b.expired || b.awaitsMore()
	return time.Time{}
}

// timeOutIfConfirmed times an unfinished tracker out. It returns false while the fresh read is missing that must
// confirm the timeout, or the tracker's success.
func (j *Judge) timeOutIfConfirmed(t *tracker, at time.Time) bool {
	since := j.batch.finalReadFrom
	if t.verdict != nil {
		since = t.waitedUntil
	}
	if !j.readSince(t, since) {
		return false
	}
	if t.verdict == nil {
		j.conclude(t, at, t.citeChild(t.blame(kinds.Result{Outcome: progress.TimedOut}, t.hold)))
	}
	return true
}

// awaitFinalRead says until when the fresh reads are waited for, or ends the batch without a verdict.
func (j *Judge) awaitFinalRead(at, giveUp time.Time) (wake time.Time) {
	b := j.batch
	hasTimeLeft := j.deadline.IsZero() || j.deadline.After(giveUp)
	if b.atOnce && hasTimeLeft {
		giveUp = j.deadline
	}
	outOfTime := !giveUp.IsZero() && !at.Before(giveUp)
	knownOutage := j.Outage() != "" && !b.atOnce
	if !outOfTime && !knownOutage {
		return giveUp
	}
	b.expired, b.outage = true, cmp.Or(j.Outage(), "it does not answer")
	return time.Time{}
}
