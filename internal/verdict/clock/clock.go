// Package clock measures time for the rules. It is always told the time, and never reads it.
package clock

import (
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Clock is the time on which the rules run. It stands still during an outage, since nothing can be seen to heal then.
type Clock struct {
	now    time.Time
	behind time.Duration
}

// New starts a clock.
func New(start time.Time) Clock { return Clock{now: start} }

// Now is the clock's own time.
func (c *Clock) Now() time.Time { return c.now }

// Behind is how long the clock has stood still in all.
func (c *Clock) Behind() time.Duration { return c.behind }

// RunUntil lets the clock run until that wall time.
func (c *Clock) RunUntil(wall time.Time) { c.now = Later(c.now, wall.Add(-c.behind)) }

// StandUntil lets the wall time pass without the clock.
func (c *Clock) StandUntil(wall time.Time) { c.behind = max(c.behind, wall.Sub(c.now)) }

// Wall converts a moment of the clock's own time to wall time. The zero time stays zero.
func (c *Clock) Wall(moment time.Time) time.Time {
	if moment.IsZero() {
		return moment
	}
	return moment.Add(c.behind)
}

// Later returns the later of two moments.
func Later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// Sooner returns the sooner of two moments, and takes the zero time for never.
func Sooner(a, b time.Time) time.Time {
	switch {
	case a.IsZero():
		return b
	case b.IsZero(), a.Before(b):
		return a
	}
	return b
}

// Upcoming returns the moment if it is still to come, and otherwise the zero time.
func Upcoming(moment, now time.Time) time.Time {
	if moment.After(now) {
		return moment
	}
	return time.Time{}
}

// Counts measure a rollout. Progress is a new maximum of new pods, or a new minimum of old ones.
type Counts struct {
	Desired                                int
	Updated, Initialized, Ready, Available int
	// Old counts the old pods that are active, and OldLeft all that still exist.
	Old, OldLeft int
	// Step is how far a progressive delivery has come.
	Step int
}

// CountsOf takes the counts that a verdict shows.
func CountsOf(r progress.Replicas) Counts {
	return Counts{Desired: r.Desired, Updated: r.Updated, Ready: r.Ready, Available: r.Available, Old: r.Old}
}

// best returns the better value of each count.
func (c Counts) best(other Counts) Counts {
	return Counts{
		Desired:     c.Desired,
		Updated:     max(c.Updated, other.Updated),
		Initialized: max(c.Initialized, other.Initialized),
		Ready:       max(c.Ready, other.Ready),
		Available:   max(c.Available, other.Available),
		Step:        max(c.Step, other.Step),
		Old:         min(c.Old, other.Old),
		OldLeft:     min(c.OldLeft, other.OldLeft),
	}
}

// Stall measures the time since a rollout last made progress.
type Stall struct {
	since   time.Time
	records *Counts

	// pullAllowance is what is left of the time that image pulls may add, and pulled what they have added since
	// the last progress.
	pullAllowance, pulled time.Duration
	pullingSince          time.Time
}

// NewStall starts a clock for a rollout that last moved at that moment.
func NewStall(since time.Time, pullAllowance time.Duration) Stall {
	return Stall{since: since, pullAllowance: pullAllowance}
}

// Since is when the clock was last restarted.
func (s *Stall) Since() time.Time { return s.since }

// SetRecords makes these the counts that progress must improve on.
func (s *Stall) SetRecords(counts Counts) { s.records = &counts }

// Count takes the present counts, and restarts the clock if they are the first or set a record.
func (s *Stall) Count(now time.Time, counts Counts) (progressed bool) {
	switch {
	case s.records == nil:
		progressed = true
	case s.records.Desired == counts.Desired:
		counts = s.records.best(counts)
		progressed = counts != *s.records
	}
	// After a change of the desired count, the present counts are the new records but no progress.
	s.SetRecords(counts)
	if progressed {
		s.Restart(now)
	}
	return progressed
}

// Restart gives the rollout its whole limit again.
func (s *Stall) Restart(now time.Time) {
	s.since = now
	s.pulled = 0
}

// Postpone takes a span in which the rollout could not be observed off the clock.
func (s *Stall) Postpone(span time.Duration) { s.since = s.since.Add(span) }

// SetPulling keeps the clock from running while an image is on its way, until the allowance is used up.
func (s *Stall) SetPulling(now time.Time, pulling bool) {
	if !s.pullingSince.IsZero() {
		spent := min(now.Sub(s.pullingSince), s.pullAllowance)
		s.pullAllowance -= spent
		s.pulled += spent
	}
	s.pullingSince = time.Time{}
	if pulling {
		s.pullingSince = now
	}
}

// Due is when the limit runs out if nothing changes.
func (s *Stall) Due(limit time.Duration) time.Time {
	due := s.since.Add(limit + s.pulled)
	if !s.pullingSince.IsZero() && s.pullingSince.Before(due) {
		return due.Add(s.pullAllowance)
	}
	return due
}
