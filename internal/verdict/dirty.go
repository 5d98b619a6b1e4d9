package verdict

import (
	"cmp"
	"slices"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/clock"
)

// dirtySet holds the trackers that an assessment has to consider, so that an update of one costs the same among thousands.
type dirtySet struct {
	// members are the dirty trackers, those that wait for a log or depend on other workloads, and their parents.
	members []*tracker
	// alarm is no later than the recheck of any tracker.
	alarm time.Time
}

func (d *dirtySet) add(t *tracker) {
	t.dirty = true
	// A parent's verdict follows from those of its children.
	for member := t; member != nil && !member.inDirtySet; member = member.parent {
		member.inDirtySet = true
		d.members = append(d.members, member)
	}
}

// inOrder lists the members in the order of the targets.
func (d *dirtySet) inOrder() []*tracker {
	slices.SortFunc(d.members, func(a, b *tracker) int { return cmp.Compare(a.position, b.position) })
	return d.members
}

// prune sets the alarm, and removes the trackers that only their own updates or the time can change.
func (d *dirtySet) prune() {
	d.members = slices.DeleteFunc(d.members, func(t *tracker) bool {
		if !t.final {
			d.alarm = clock.Sooner(d.alarm, t.recheckAt)
		}
		t.inDirtySet = t.needsAnotherLook() || slices.ContainsFunc(t.children, (*tracker).needsAnotherLook)
		return !t.inDirtySet
	})
}

func (t *tracker) needsAnotherLook() bool {
	waitsForPeers := t.dependsOnPeers && !t.final
	return t.dirty || t.awaitsEvidence || waitsForPeers
}

// markDue makes the trackers dirty whose time has come.
func (b *batch) markDue(now time.Time) {
	d := &b.dirty
	if d.alarm.IsZero() || now.Before(d.alarm) {
		return
	}
	d.alarm = time.Time{}
	for _, t := range b.trackers {
		switch {
		case t.final || t.recheckAt.IsZero():
		case now.Before(t.recheckAt):
			d.alarm = clock.Sooner(d.alarm, t.recheckAt)
		default:
			d.add(t)
		}
	}
}
