package verdict

import (
	"fmt"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// rolledOut reports whether there is evidence of success.
func (s *subject) rolledOut() bool {
	r, c := &s.reading, &s.census
	available := c.replicas.Available
	switch {
	case !r.known || r.finite || c.keptSettling || r.trouble != nil && r.trouble.Behind != nil && r.complete:
		return false
	case s.target.Goal == Shrink && s.surplus() > 0:
		return false
	case r.complete && available >= r.wanted:
		return true
	case s.proven > 0 && r.wanted > s.proven && available >= s.proven:
		// It was scaled up after it had rolled out, which changes nothing.
		return true
	case c.enough < r.wanted && available >= c.enough:
		r.caveat = fmt.Sprintf("has %d of %d new pods available, which is enough for min-ready %s", available, r.wanted, s.settings.MinReady)
		return true
	}
	return false
}

// surplus counts the pods, terminating ones included, that are left beyond the desired count.
func (s *subject) surplus() int {
	r := &s.reading
	if r.statusOnly {
		return s.workload.Status.Replicas - s.workload.Desired
	}
	present := func(p *pod) bool { return p.Deleting || !p.Ended() }
	return count(r.pods, present) + count(r.others, present) - s.workload.Desired
}

// line is the progress line: kubectl's while the controller is at work, then whatever we still wait for.
func (s *subject) line() string {
	r, title := &s.reading, s.workload.Ref.Title()
	switch {
	case s.ending != nil && s.ending.outcome == progress.Succeeded:
		return ""
	case r.line != "":
		return r.line
	case s.target.Goal == Shrink && s.surplus() > 0:
		return fmt.Sprintf("Waiting for %s to scale down: %s left to terminate...", title, plural(s.surplus(), "pod"))
	case s.census.settling:
		return s.settleLine()
	}
	return ""
}
