package verdict

import (
	"cmp"
	"slices"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
)

// pod is a pod's present state, and what is remembered of its past. Its times are when we saw things.
type pod struct {
	*fact.Pod
	// found says that it was there when watching began, and foundUnreadyFor how long it had been unready by then.
	found           bool
	foundUnreadyFor time.Duration
	history         []containerHistory

	appeared, scheduled, initialized, started, ready time.Time
}

// containerHistory parallels one of a pod's containers.
type containerHistory struct {
	// exitsBefore counts the exits that are not held against this run.
	exitsBefore int
	// foundLooping is a container that was already crashing again and again when watching began.
	foundLooping bool
	// thisRun and lastRun are when its present and its previous restart count first showed.
	thisRun, lastRun time.Time
	// upSince is since when it is known to be running.
	upSince time.Time
	// doubted is when this run was first seen to fail its liveness probe.
	doubted time.Time
	// probeMisled says that a run has ended after passing its readiness probe, or may have before watching began.
	probeMisled bool
	// replacedRun is one more than the number of a run whose image was changed under it.
	replacedRun int
	// formerImage is the image that was replaced.
	formerImage string
	// pullError outlives the status, which on older kubelets drops it during the back-off.
	pullError string
}

func newPod(o fact.Observation, now time.Time) *pod {
	p := &pod{Pod: o.Pod, found: o.Found, appeared: now, history: make([]containerHistory, len(o.Pod.Containers))}
	var age time.Duration
	if o.Found && !o.ServerTime.IsZero() {
		age = max(0, o.ServerTime.Sub(p.Created))
		p.foundUnreadyFor = min(age, o.ServerTime.Sub(p.UnreadySince))
	}
	for i := range p.Containers {
		c, h := &p.Containers[i], &p.history[i]
		h.thisRun, h.lastRun = now, now
		if !o.Found {
			continue
		}
		h.exitsBefore, h.probeMisled = c.Exits(), c.Exit != nil
		var uptime time.Duration
		if c.Running {
			// The node's clock may be behind, but no container is older than its pod. Times are cut to seconds.
			uptime = max(0, min(o.ServerTime.Sub(c.Started), age)-time.Second)
			h.upSince = now.Add(-uptime)
		}
		h.foundLooping = looping(c, uptime)
	}
	p.update(o.Pod, now)
	return p
}

func looping(c *fact.Container, uptime time.Duration) bool {
	if c.Waiting == "CrashLoopBackOff" {
		return true
	}
	recovered := c.Running && (uptime >= crashMemory || c.Ready && uptime >= crashedRun(c)+defaultSettle)
	return c.Exit != nil && !recovered && c.Exit.Finished.Sub(c.Exit.Started) < crashMemory
}

func (p *pod) update(state *fact.Pod, now time.Time) {
	running := len(state.Containers) > 0
	for i := range state.Containers {
		c := &state.Containers[i]
		p.history[i].update(&p.Containers[i], c, now)
		running = running && (c.Init || c.Running)
	}
	p.Pod = state
	mark := func(moment *time.Time, reached bool) {
		if reached && moment.IsZero() {
			*moment = now
		}
	}
	mark(&p.scheduled, state.Node != "")
	mark(&p.initialized, state.Initialized)
	mark(&p.started, running)
	mark(&p.ready, state.Ready)
}

func (h *containerHistory) update(before, c *fact.Container, now time.Time) {
	h.probeMisled = h.probeMisled || before.Ready && c.Exits() > before.Exits()
	if c.Restarts != before.Restarts {
		h.lastRun, h.thisRun, h.upSince, h.doubted = h.thisRun, now, time.Time{}, time.Time{}
		if c.Restarts > before.Restarts+1 {
			h.lastRun = now
		}
	}
	if c.Image != before.Image {
		// Only a bare Pod's image changes in place. The kubelet then restarts the container, which is no crash.
		if h.formerImage = before.Image; before.Running || before.Exit != nil {
			h.replacedRun, h.exitsBefore, h.foundLooping = before.Restarts+1, before.Restarts+1, false
		}
	}
	switch {
	case !c.Running || h.outdated(c):
		h.upSince = time.Time{}
	case h.upSince.IsZero():
		h.upSince = now
	}
	if c.Waiting == "ErrImagePull" {
		h.pullError = c.WaitingMessage
	}
}

// outdated reports whether the container's last run had an image that has been replaced since.
func (h *containerHistory) outdated(c *fact.Container) bool {
	return !c.Init && c.Restarts < h.replacedRun
}

// endedByNewImage reports whether the container's last exit made way for another image, which is no crash.
func (h *containerHistory) endedByNewImage(c *fact.Container) bool { return c.Exits() <= h.replacedRun }

// active reports whether the pod counts as a replica.
func (p *pod) active() bool { return !p.Deleting && !p.Ended() }

// hasOtherImage reports whether the image of any container differs from the template's.
func (p *pod) hasOtherImage(template *fact.Template, differs func(wanted, running string) bool) bool {
	return template != nil && slices.ContainsFunc(p.Containers, func(c fact.Container) bool {
		wanted := cmp.Or(template.Fields["spec.containers["+c.Name+"].image"], template.Fields["spec.initContainers["+c.Name+"].image"])
		return wanted != "" && differs(wanted, c.Image)
	})
}

// windingDown reports whether the pod's own work is over, so that the kubelet stops its sidecars.
func (p *pod) windingDown() bool {
	return p.Ended() || p.Finite && !slices.ContainsFunc(p.Containers, func(c fact.Container) bool {
		return !c.Init && !c.Sidecar && (c.Running || c.Waiting != "" || c.Exit == nil)
	})
}

// run names the container's latest run that has ended, or else its present one.
func (p *pod) run(c *fact.Container, ended bool) fact.Run {
	run := fact.Run{Pod: p.Ref.Name, PodUID: p.UID, Container: c.Name, Number: c.Restarts}
	if ended {
		run.Number, run.Started, run.Finished = c.Exits()-1, c.Exit.Started.Unix(), c.Exit.Finished.Unix()
	}
	return run
}
