package verdict

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
)

// settledAt is when a ready pod has been up for long enough. It is not ok for any other pod.
func (s *subject) settledAt(p *pod) (at time.Time, ok bool) {
	if !p.Ready {
		return at, false
	}
	for i := range p.history {
		if p.Containers[i].Init {
			continue
		}
		due, up := s.containerSettledAt(p, i)
		if !up {
			return at, false
		}
		at = later(at, due)
	}
	return at, true
}

func (s *subject) containerSettledAt(p *pod, i int) (at time.Time, ok bool) {
	c, h := &p.Containers[i], &p.history[i]
	if h.upSince.IsZero() || !c.Ready || s.beingKilled(p, c) {
		return at, false
	}
	at = s.livenessDoubt(p, i)
	// A probe is evidence enough, unless the container has crashed before.
	if s.settings.Settle == nil && c.Readiness != "" && c.Restarts == 0 {
		return at, true
	}
	return later(at, h.upSince.Add(s.settleTime(c, h))), true
}

// settleTime is how long a container must stay up. With no probe to go by, or one that it has passed and then
// crashed, it must also outlast the run that crashed.
func (s *subject) settleTime(c *fact.Container, h *containerHistory) time.Duration {
	if s.settings.Settle == nil && (c.Readiness == "" || h.probeMisled) && !h.endedByNewImage(c) {
		return crashedRun(c) + defaultSettle
	}
	return valueOr(s.settings.Settle, defaultSettle)
}

// crashedRun is how long the container's last run lasted, if that was short enough to say anything about the next.
func crashedRun(c *fact.Container) time.Duration {
	if c.Exit != nil {
		if lasted := c.Exit.Finished.Sub(c.Exit.Started); lasted > 0 && lasted < crashRelevance {
			return lasted
		}
	}
	return 0
}

// livenessDoubt is when a failure of the liveness probe would have recurred. It is zero if there was none, or
// if the readiness probe has passed since. A container that outlives all its tries once is merely flaky.
func (s *subject) livenessDoubt(p *pod, i int) time.Time {
	c, h := &p.Containers[i], &p.history[i]
	if c.Liveness == "" || valueOr(s.settings.Settle, defaultSettle) == 0 {
		return time.Time{}
	}
	e, failed := s.probeFailure(p, c, "liveness")
	if !failed || !e.Fresh || e.Last.Before(c.Started) || c.Readiness != "" && (!p.Ready || !e.Last.After(p.ReadySince)) {
		return time.Time{}
	}
	h.doubted = sooner(h.doubted, e.seen)
	return sooner(e.seen.Add(c.LivenessRound), h.doubted.Add(time.Duration(c.LivenessTries)*c.LivenessRound)).Add(reportingLag)
}

// beingKilled reports whether the liveness probe has ended a container that still reads as ready while it stops.
func (s *subject) beingKilled(p *pod, c *fact.Container) bool {
	if c.Liveness == "" {
		return false
	}
	e, killed := s.world.events.latest(p.UID, c.Name, "Killing")
	return killed && e.Last.After(c.Started) && strings.Contains(e.Message, "failed liveness probe")
}

// settleLine says what the containers that are up have yet to show.
func (s *subject) settleLine() string {
	title, span, why := s.workload.Ref.Title(), time.Duration(0), ", since a container has restarted"
	for _, p := range slices.Concat(s.reading.pods, s.reading.kept) {
		for i := range p.history {
			c := &p.Containers[i]
			if s.now.Before(s.livenessDoubt(p, i)) {
				return fmt.Sprintf("Waiting for %s to stay up: container %q has failed its liveness probe...", title, c.Name)
			}
			own := s.settleTime(c, &p.history[i])
			switch {
			case c.Init || own <= span:
			case c.Readiness == "":
				span, why = own, fmt.Sprintf(": container %q has no readiness probe", c.Name)
			case own > defaultSettle:
				span, why = own, ", since a container has restarted"
			}
		}
	}
	if s.settings.Settle != nil {
		return fmt.Sprintf("Waiting for %s to stay up for %s...", title, *s.settings.Settle)
	}
	return fmt.Sprintf("Waiting for %s to stay up for %s%s...", title, max(span, defaultSettle), why)
}
