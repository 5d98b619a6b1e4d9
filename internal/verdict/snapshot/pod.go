package snapshot

import (
	"slices"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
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

// Doomed reports whether a container has failed for good, though others may keep the pod running.
func (p *Pod) Doomed() bool {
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
