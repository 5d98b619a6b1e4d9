package state

import (
	"fmt"
	"slices"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/clock"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/snapshot"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// PodSettlesAt is when a ready pod has been up for long enough to count as available. up is false for any other pod.
func (s *State) PodSettlesAt(p *snapshot.Pod) (at time.Time, up bool) {
	if !p.Ready || !p.Active() {
		return at, false
	}
	for _, c := range p.Containers {
		if c.Init {
			continue
		}
		due, up := s.containerSettlesAt(p, c)
		if !up {
			return at, false
		}
		at = clock.Later(at, due)
	}
	return at, true
}

// PodSettled reports whether a pod is ready and has been up for long enough.
func (s *State) PodSettled(p *snapshot.Pod) bool {
	at, up := s.PodSettlesAt(p)
	return up && !s.Now.Before(at)
}

// ContainerSettled reports whether a container is ready and has been up for long enough.
func (s *State) ContainerSettled(p *snapshot.Pod, c *snapshot.Container) bool {
	at, up := s.containerSettlesAt(p, c)
	return up && !s.Now.Before(at)
}

func (s *State) containerSettlesAt(p *snapshot.Pod, c *snapshot.Container) (at time.Time, up bool) {
	if c.UpSince.IsZero() || !c.Ready || s.Snapshot.BeingKilled(p, c) {
		return at, false
	}
	at = s.livenessRetryEnds(p, c)
	// A readiness probe is evidence enough, unless the container has crashed before.
	if provedByProbe := c.Readiness != "" && c.Restarts == 0; provedByProbe && !s.Limits.Soaks() {
		return at, true
	}
	return clock.Later(at, c.UpSince.Add(s.settleTime(c))), true
}

// settleTime is how long a container must stay up. With no probe to go by, or one that it has passed and then
// crashed, it must also outlast the run that crashed.
func (s *State) settleTime(c *snapshot.Container) time.Duration {
	probeProvesNothing := c.Readiness == "" || c.EndedWhileReady
	if probeProvesNothing && !s.Limits.Soaks() && !c.EndedForNewImage() {
		return s.TimeToOutlastCrash(c.Container)
	}
	return s.Limits.Settle()
}

// TimeToOutlastCrash is how long a container must run to show that its last crash has not recurred.
func (s *State) TimeToOutlastCrash(c *fact.Container) time.Duration {
	span := s.Limits.Default.Settle
	// A run that lasted long says nothing about the next one's first seconds.
	if c.Exit != nil && c.Exit.Lasted() > 0 && c.Exit.Lasted() < s.Limits.Default.CrashRelevance {
		span += c.Exit.Lasted()
	}
	return span
}

// LivenessMayFailAgain reports whether the container has failed its liveness probe, and may be about to do so again.
func (s *State) LivenessMayFailAgain(p *snapshot.Pod, c *snapshot.Container) bool {
	return s.Now.Before(s.livenessRetryEnds(p, c))
}

// livenessRetryEnds is when a failure of the liveness probe would have recurred, or zero if there was none.
// A container that outlives all of the probe's tries once is merely flaky.
func (s *State) livenessRetryEnds(p *snapshot.Pod, c *snapshot.Container) time.Time {
	failure, failed := s.Snapshot.LivenessFailure(p, c)
	neverRuns := c.UndeclaredPorts[string(snapshot.Liveness)] != ""
	if !failed || neverRuns || s.Limits.Settle() == 0 {
		return time.Time{}
	}
	nextAnswer := failure.Seen.Add(c.LivenessRound)
	firstFailure := clock.Sooner(c.LivenessFailedSince, failure.Seen)
	lastTry := firstFailure.Add(time.Duration(c.LivenessTries) * c.LivenessRound)
	return clock.Sooner(nextAnswer, lastTry).Add(s.Limits.Default.ReportingLag)
}

// settleWait says why containers that are up do not count as available yet.
func (s *State) settleWait() kinds.Wait {
	const restarted = ", since a container has restarted"
	var longest time.Duration
	why := restarted
	for _, p := range slices.Concat(s.Pods, s.KeptPods) {
		for _, c := range p.Containers {
			if s.LivenessMayFailAgain(p, c) {
				return kinds.WaitTo(s.Object.Ref, "stay up: container %q has failed its liveness probe", c.Name)
			}
			switch span := s.settleTime(c); {
			case c.Init || span <= longest:
			case c.Readiness == "":
				longest = span
				why = fmt.Sprintf(": container %q has no readiness probe", c.Name)
			case span > s.Limits.Default.Settle:
				longest = span
				why = restarted
			}
		}
	}
	if s.AwaitedLiveness != "" {
		return kinds.WaitTo(s.Object.Ref, "stay up until container %q has passed its liveness probe", s.AwaitedLiveness)
	}
	if s.Limits.Soaks() {
		return kinds.WaitTo(s.Object.Ref, "stay up for %s", s.Limits.Settle())
	}
	return kinds.WaitTo(s.Object.Ref, "stay up for %s%s", max(longest, s.Limits.Default.Settle), why)
}

// checkNewLiveness waits for the first result of a liveness probe that has not passed with this template before.
// The kubelet reports only failures, so the probe has passed once it was due and no failure has come.
func (s *State) checkNewLiveness() {
	if s.Limits.Settle() == 0 || len(s.Judged) == 0 {
		return
	}
	for i, c := range s.Judged[0].Containers {
		if c.LivenessDue == 0 || c.LivenessShared || c.Init {
			continue
		}
		dueSoon := c.LivenessDue <= s.Limits.Default.LivenessRecheck && c.UndeclaredPorts[string(snapshot.Liveness)] == ""
		canRecheck := dueSoon && !s.Snapshot.Lacks(s.Namespace(), fact.Events)
		mustRecheck := canRecheck && s.runsSomethingNew(c.Name)
		if !mustRecheck && !s.livenessIsNew(c.Name) {
			continue
		}
		due := s.firstLivenessAnswer(i)
		isPast := !due.IsZero() && !s.Now.Before(due)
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
			s.AwaitedLiveness = c.Name
			s.RecheckAt = clock.Sooner(s.RecheckAt, due)
		}
	}
}

// firstLivenessAnswer is when the liveness probe of the container at that index has surely answered in one of the pods.
// It is zero while the container is up in none.
func (s *State) firstLivenessAnswer(index int) (due time.Time) {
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
		// The probe runs on its own period, so its first run comes up to a period after the delay.
		due = clock.Sooner(due, from.Add(c.LivenessRound+s.Limits.Default.ReportingLag))
	}
	return due
}

// recentRestart is how long after a restart a failing liveness probe will have killed the container again.
const recentRestart = 5 * time.Minute

// livenessIsNew reports whether a container's liveness probe differs from the previous template's, or was not passing.
func (s *State) livenessIsNew(container string) bool {
	wasRestarting := slices.ContainsFunc(s.Snapshot.FoundContainers(s.Object.UID, container), func(c *snapshot.Container) bool {
		return c.Found.Exit != nil && c.FoundUptime < recentRestart
	})
	previous := s.PreviousTemplate()
	return wasRestarting || previous == nil || s.Pin.Template.ProbeDiffers(previous, container, "livenessProbe")
}

// runsSomethingNew reports whether a container has another image, command or configuration than before.
func (s *State) runsSomethingNew(container string) bool {
	previous := s.PreviousTemplate()
	return previous == nil || s.Target.ConfigChanged || s.Pin.Template.Differs(previous, container, "image", "command", "args", "env")
}

// PreviousTemplate is the template that the pinned one replaces. It is nil if there is none, and the pinned one itself
// if the workload is only scaled up from zero.
func (s *State) PreviousTemplate() *fact.Template {
	template, found := s.Pin.Template, s.Object.Found
	if template == nil {
		return nil
	}
	earlier := s.LatestRevision(func(r *snapshot.Object) bool { return !r.Template.Same(template) })
	switch {
	case found != nil && !found.Template.Same(template), found != nil && found.Desired == 0:
		return found.Template
	case earlier != nil:
		return earlier.Template
	}
	return nil
}
