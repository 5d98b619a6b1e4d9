package snapshot

import (
	"slices"
	"strings"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/clock"
)

// Pod is a pod's present state, and what is remembered of its past.
type Pod struct {
	*fact.Pod
	// Containers has the pod's containers together with their past.
	Containers []*Container
	// Found says that it was there when watching began, and FoundUnreadyFor how long it had been unready by then.
	Found           bool
	FoundUnreadyFor time.Duration
	// Seen has the moments at which each step of its start first showed.
	Seen Steps
}

// Steps are the moments of a pod's start. Those that are still to come are zero.
type Steps struct {
	Created, Scheduled, Initialized, Started, Ready time.Time
	// EndedByNode is when its node was seen to have rejected or evicted it.
	EndedByNode time.Time
}

func newPod(o fact.Observation, now time.Time) *Pod {
	p := &Pod{Pod: o.Pod, Found: o.Found, Seen: Steps{Created: now}}
	var age time.Duration
	if o.Found && !o.ServerTime.IsZero() {
		age = max(0, o.ServerTime.Sub(p.Created))
		p.FoundUnreadyFor = min(age, o.ServerTime.Sub(p.UnreadySince))
	}
	for i := range o.Pod.Containers {
		c := &Container{Container: &o.Pod.Containers[i], ThisRunSeen: now, LastRunSeen: now}
		if o.Found {
			// The node's clock may be behind, but no container is older than its pod. Times are cut to seconds.
			uptime := min(o.ServerTime.Sub(c.Started), age) - time.Second
			c.noteFound(now, max(0, uptime))
			c.FoundStartTime = max(0, p.ReadySince.Sub(c.Started))
			c.FoundServing = p.Ready
		}
		p.Containers = append(p.Containers, c)
	}
	p.update(o.Pod, now)
	return p
}

func (p *Pod) update(state *fact.Pod, now time.Time) {
	p.Pod = state
	for i, c := range p.Containers {
		c.update(&state.Containers[i], now)
	}
	notRunning := func(c *Container) bool { return !c.Init && !c.Running }
	mark := func(moment *time.Time, reached bool) {
		if reached && moment.IsZero() {
			*moment = now
		}
	}
	mark(&p.Seen.Scheduled, state.Node != "")
	mark(&p.Seen.Initialized, state.Initialized)
	mark(&p.Seen.Started, len(p.Containers) > 0 && !slices.ContainsFunc(p.Containers, notRunning))
	mark(&p.Seen.Ready, state.Ready)
}

// maxEndedByNode bounds how many rejected or evicted pods of one owner are remembered.
const maxEndedByNode = 256

// noteEndByNode remembers a pod that has failed for a reason of its node's, rather than by its containers' exit codes.
func (s *Snapshot) noteEndByNode(p *Pod, now time.Time) {
	if p == nil || p.Phase != fact.PodFailed || p.Message == "" || !p.Seen.EndedByNode.IsZero() {
		return
	}
	p.Seen.EndedByNode = now
	ended := append(s.endedByNode[p.Owner], p)
	s.endedByNode[p.Owner] = ended[max(0, len(ended)-maxEndedByNode):]
}

// EndedByNode lists an owner's pods that their node has rejected or evicted, in that order, those that are gone included.
func (s *Snapshot) EndedByNode(owner fact.UID) []*Pod { return slices.Clone(s.endedByNode[owner]) }

// HasOtherImage reports whether the image of any container differs from the template's.
func (p *Pod) HasOtherImage(template *fact.Template, differs func(wanted, running string) bool) bool {
	return template != nil && slices.ContainsFunc(p.Containers, func(c *Container) bool {
		wanted := template.Image(c.Name)
		return wanted != "" && differs(wanted, c.Image)
	})
}

// FailedForGood reports whether a container has failed for good, though others may keep the pod running.
func (p *Pod) FailedForGood() bool {
	return p.NeverRestarts && slices.ContainsFunc(p.Containers, func(c *Container) bool {
		return !c.Sidecar && c.Terminated() && c.Exit.Code != 0 && !c.Outdated()
	})
}

// Working reports whether a pod that runs to its end is running, or about to try again.
func (p *Pod) Working() bool {
	return p.Active() && slices.ContainsFunc(p.Containers, func(c *Container) bool {
		runsOrRetries := c.Running || c.Waiting == "CrashLoopBackOff"
		return runsOrRetries && !c.Sidecar
	})
}

// Count counts the pods that match.
func Count(pods []*Pod, matches func(*Pod) bool) int {
	n := 0
	for _, p := range pods {
		if matches(p) {
			n++
		}
	}
	return n
}

// CountActive counts the pods that are neither terminating nor ended.
func CountActive(pods []*Pod) int { return Count(pods, func(p *Pod) bool { return p.Active() }) }

// Container is a container's present state, and what is remembered of its past.
type Container struct {
	*fact.Container
	// Found is its state when watching began, and FoundUptime how long it had been running by then.
	// Found is nil if it is newer than that, or has had its image replaced since.
	Found       *fact.Container
	FoundUptime time.Duration
	// FoundServing says that its pod was ready then, and FoundStartTime how long after the container's start it had become so.
	FoundServing   bool
	FoundStartTime time.Duration
	// ExitsBefore counts the exits from before this run, which do not count against it.
	ExitsBefore int
	// ThisRunSeen and LastRunSeen are when its present and its previous restart count first showed.
	ThisRunSeen, LastRunSeen time.Time
	// UpSince is since when it is known to be running.
	UpSince time.Time
	// LivenessFailedSince is when this run was first seen to fail its liveness probe.
	LivenessFailedSince time.Time
	// EndedWhileReady says that a run has ended after passing its readiness probe, or may have before watching began.
	EndedWhileReady bool
	// FormerImage is the image that was replaced. Only a bare Pod's image changes in place.
	FormerImage string
	// PullError outlives the status, which on older kubelets drops it during the back-off.
	PullError string
	// FailedPulls counts how often its status has turned to a pull error.
	FailedPulls int

	// firstNewRun is the number of the first run with the present image.
	firstNewRun int
}

func (c *Container) noteFound(now time.Time, uptime time.Duration) {
	c.Found = c.Container
	c.ExitsBefore = c.Exits()
	c.EndedWhileReady = c.Exit != nil
	if c.Running {
		c.FoundUptime = uptime
		c.UpSince = now.Add(-uptime)
	}
}

func (c *Container) update(state *fact.Container, now time.Time) {
	before := c.Container
	c.Container = state
	if before.Ready && c.Exits() > before.Exits() {
		c.EndedWhileReady = true
	}
	if c.Restarts != before.Restarts {
		c.noteRestart(before, now)
	}
	if c.Image != before.Image {
		c.noteNewImage(before)
	}
	switch {
	case !c.Running || c.Outdated():
		c.UpSince = time.Time{}
	case c.UpSince.IsZero():
		c.UpSince = now
	}
	if c.Waiting == "ErrImagePull" {
		c.PullError = c.WaitingMessage
		if before.Waiting != c.Waiting || c.FailedPulls == 0 {
			c.FailedPulls++
		}
	}
}

func (c *Container) noteRestart(before *fact.Container, now time.Time) {
	c.LastRunSeen = c.ThisRunSeen
	if missedARun := c.Restarts > before.Restarts+1; missedARun {
		c.LastRunSeen = now
	}
	c.ThisRunSeen = now
	c.UpSince = time.Time{}
	c.LivenessFailedSince = time.Time{}
}

// noteNewImage allows for the restart that the kubelet makes to replace an image, which is no crash.
func (c *Container) noteNewImage(before *fact.Container) {
	c.FormerImage = before.Image
	c.FailedPulls = 0
	if hasRun := before.Running || before.Exit != nil; hasRun {
		c.firstNewRun = before.Restarts + 1
		c.ExitsBefore = c.firstNewRun
		c.Found = nil
	}
}

// Outdated reports whether the container's last run had an image that has been replaced since.
func (c *Container) Outdated() bool { return !c.Init && c.Restarts < c.firstNewRun }

// EndedForNewImage reports whether the container's last exit made way for another image.
func (c *Container) EndedForNewImage() bool { return c.Exits() <= c.firstNewRun }

// LivenessFailure is the latest failure of the liveness probe during this run of the container. One does not count
// if the readiness probe has passed since.
func (s *Snapshot) LivenessFailure(p *Pod, c *Container) (Event, bool) {
	if c.Liveness == "" {
		return Event{}, false
	}
	e, failed := s.Events.ProbeFailure(p.UID, c.Name, Liveness)
	if !failed || !e.Fresh || e.Last.Before(c.Started) {
		return Event{}, false
	}
	failedWhileReady := p.Ready && e.Last.After(p.ReadySince)
	return e, c.Readiness == "" || failedWhileReady
}

func (s *Snapshot) noteLivenessFailures(p *Pod) {
	for _, c := range p.Containers {
		if e, failed := s.LivenessFailure(p, c); failed && c.Running {
			c.LivenessFailedSince = clock.Sooner(c.LivenessFailedSince, e.Seen)
		}
	}
}

// BeingKilled reports whether the liveness probe has ended a container that still reads as ready while it stops.
func (s *Snapshot) BeingKilled(p *Pod, c *Container) bool {
	if c.Liveness == "" {
		return false
	}
	e, killed := s.Events.Latest(p.UID, c.Name, "Killing")
	return killed && e.Last.After(c.Started) && strings.Contains(e.Message, "failed liveness probe")
}

// FoundContainers lists the containers of that name which a workload's pods had when watching began, through its
// revisions too. Their pods may be gone by now.
func (s *Snapshot) FoundContainers(workload fact.UID, name string) (containers []*Container) {
	pods := slices.Clone(s.found[workload])
	for _, revision := range s.objectsOf[workload] {
		pods = append(pods, s.found[revision.UID]...)
	}
	for _, p := range pods {
		for _, c := range p.Containers {
			if c.Name == name && c.Found != nil {
				containers = append(containers, c)
			}
		}
	}
	return containers
}
