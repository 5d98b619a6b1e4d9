package verdict

import "time"

// marks are the counts in which a new record is progress. Old pods count as negative, so more is always better.
type marks [6]int

// stallClock measures the time since a workload last made progress.
type stallClock struct {
	since time.Time
	// best is valid once based, for the count of pods in desired.
	best    marks
	based   bool
	desired int
	// pulled is how much of pullAllowance is used up, and credit how much of it since the last progress.
	pulled, credit time.Duration
	pullingSince   time.Time
}

// note takes the present counts and reports whether they are progress.
func (c *stallClock) note(now time.Time, counts marks, desired int) (progressed bool) {
	if !c.based || c.desired != desired {
		progressed = !c.based
		c.best, c.based, c.desired = counts, true, desired
	}
	for i, n := range counts {
		if n > c.best[i] {
			c.best[i], progressed = n, true
		}
	}
	if progressed {
		c.restart(now)
	}
	return progressed
}

func (c *stallClock) restart(now time.Time) { c.since, c.credit = now, 0 }

// notePull keeps the clock from running while an image is on its way, until the allowance is used up.
func (c *stallClock) notePull(now time.Time, pulling bool) {
	if !c.pullingSince.IsZero() {
		spent := min(now.Sub(c.pullingSince), pullAllowance-c.pulled)
		c.pulled, c.credit = c.pulled+spent, c.credit+spent
	}
	c.pullingSince = time.Time{}
	if pulling {
		c.pullingSince = now
	}
}

// due is when the limit runs out if nothing changes.
func (c *stallClock) due(limit time.Duration) time.Time {
	due := c.since.Add(limit + c.credit)
	if !c.pullingSince.IsZero() && c.pullingSince.Before(due) {
		return due.Add(pullAllowance - c.pulled)
	}
	return due
}

// stallLimit is how long the workload may go without progress, with 0 for no limit.
func (s *subject) stallLimit() time.Duration {
	return valueOr(s.settings.StallTimeout, s.ownStallLimit())
}

func (s *subject) ownStallLimit() time.Duration {
	w := s.workload
	if w.ProgressDeadline > 0 {
		return w.ProgressDeadline
	}
	limit := defaultStallLimit + w.MinReady
	if w.Template != nil {
		limit += w.Template.Startup
	}
	return limit
}

// stallsAt is when the workload stalls, or the zero time if it cannot now.
func (s *subject) stallsAt() time.Time {
	limit := s.stallLimit()
	if limit == 0 || s.reading.busy || s.census.settling {
		return time.Time{}
	}
	return s.stall.due(limit)
}

// trackProgress runs the stall clock, and moves the run's default deadline along with it.
func (s *subject) trackProgress(wasBusy bool) {
	r, c := &s.reading, &s.census
	s.stall.notePull(s.now, c.pulling)
	progressed := r.known && s.stall.note(s.now, marks{
		c.replicas.Updated, c.initialized, c.replicas.Ready, c.replicas.Available, -c.replicas.Old, -len(r.others),
	}, r.wanted)
	if progressed {
		s.progressedAt, s.blindAtProgress = s.stall.since, s.blind
	}
	if s.stall.since.Equal(s.progressedAt) {
		limit := s.stallLimit()
		if limit == 0 {
			limit = s.ownStallLimit()
		}
		s.earned = s.stall.due(limit).Add(s.blindAtProgress)
	}
	if wasBusy || r.busy {
		s.stall.restart(s.now)
	}
}
