package state

import (
	"fmt"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/clock"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/snapshot"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// proveLiveness finds out what a new liveness probe has yet to show. One that fails kills the pod for ever after, but
// only once it has run. The kubelet reports no pass, so a pass is an answer that was due and has not failed.
func (s *State) proveLiveness() {
	if s.Limits.Settle() == 0 || len(s.Judged) == 0 {
		return
	}
	for i, c := range s.Judged[0].Containers {
		if c.LivenessDue == 0 || c.LivenessShared || c.Init || !s.livenessIsNew(c.Name) {
			continue
		}
		due, isUp := s.firstLivenessAnswer(i)
		isPast := isUp && !s.Now.Before(due)
		unproved := fmt.Sprintf("has a new liveness probe in container %q that is unproved: ", c.Name)
		switch port := c.UndeclaredPorts[string(snapshot.Liveness)]; {
		case port != "":
			s.Warnings = append(s.Warnings, unproved+fmt.Sprintf("the container has no port named %q, so it never runs", port))
		case isPast:
			s.SettledAt = clock.Later(s.SettledAt, due)
		case s.Snapshot.Lacks(s.Namespace(), fact.Events):
			s.Warnings = append(s.Warnings, unproved+"its failures would show only in events, which are out of reach")
		case c.LivenessDue > s.Limits.Default.LivenessProof:
			s.Warnings = append(s.Warnings, unproved+"it may take "+progress.Duration(c.LivenessDue).String()+" to run for the first time")
		default:
			s.Unproved = c.Name
			s.RecheckAt = clock.Sooner(s.RecheckAt, due)
		}
	}
}

// firstLivenessAnswer is when the liveness probe of the container at that index has surely answered in one of the pods.
// isUp is false while the container is up in none.
func (s *State) firstLivenessAnswer(index int) (due time.Time, isUp bool) {
	for _, p := range s.Judged {
		if index >= len(p.Containers) {
			continue
		}
		c := p.Containers[index]
		if c.UpSince.IsZero() || !c.Ready {
			continue
		}
		from := c.UpSince.Add(c.LivenessDelay)
		if c.Startup != "" && !p.Found {
			// It does not run before the startup probe has passed.
			from = clock.Later(from, p.Seen.Ready)
		}
		// The probe keeps a rhythm of its own, so its first run comes up to a period after the delay.
		due = clock.Sooner(due, from.Add(c.LivenessRound+s.Limits.Default.ReportingLag))
	}
	return due, !due.IsZero()
}

// livenessIsNew reports whether a container's liveness probe differs from that of the template before.
func (s *State) livenessIsNew(container string) bool {
	template, found := s.Pin.Template, s.Object.Found
	earlier := s.LatestRevision(func(r *snapshot.Object) bool { return !r.Template.Same(template) })
	switch {
	case s.Snapshot.FoundRestarting(s.Object.UID, container):
		// The probe may be the same, but it has not been shown to pass.
		return true
	case found != nil && !found.Template.Same(template):
		return !template.SameLiveness(found.Template, container)
	case found != nil && found.Desired == 0:
		// It is only being scaled up.
		return false
	case earlier != nil:
		return !template.SameLiveness(earlier.Template, container)
	}
	return true
}
