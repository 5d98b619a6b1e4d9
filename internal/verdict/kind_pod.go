package verdict

import (
	"fmt"
	"slices"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// readBarePod waits for a pod to be ready or, if it is meant to end, to succeed.
func (s *subject) readBarePod() reading {
	name := s.workload.Ref.Name
	r := reading{wanted: 1, updated: 1, line: fmt.Sprintf("Waiting for pod %q to be ready...", name)}
	p := s.world.pods[s.workload.UID]
	if p == nil || p.Version < s.pin.Version {
		return r
	}
	r.known, r.pods = true, []*pod{p}
	r.finite = s.target.Goal == Complete || p.Finite && slices.ContainsFunc(p.Containers, isTask)
	switch {
	case !p.Deleting && (p.Phase == fact.PodFailed || p.doomed()):
		r.finite, r.line, r.ending = true, "", &ending{outcome: progress.Failed, cause: progress.PodFailed, detail: p.Message}
	case !p.Deleting && (p.Phase == fact.PodSucceeded || r.finite && s.target.Goal != Complete && p.tasksDone()):
		r.finite, r.available, r.ending = true, 1, &ending{outcome: progress.Succeeded}
	case r.finite:
		r.line, r.busy = fmt.Sprintf("Waiting for pod %q to finish...", name), working(p)
	case p.Ready:
		r.line, r.complete, r.available = "", true, 1
	}
	return r
}

// isTask reports whether a container of a pod that may end has to complete: without a readiness probe, that it
// has started says nothing yet.
func isTask(c fact.Container) bool { return !c.Init && !c.Sidecar && c.Readiness == "" }

// tasksDone reports whether only ready servers, such as an injected proxy, keep the pod from ending.
func (p *pod) tasksDone() bool {
	return !p.windingDown() && !slices.ContainsFunc(p.Containers, func(c fact.Container) bool {
		return !c.Sidecar && !c.Completed() && (isTask(c) || !c.Ready)
	})
}

// doomed reports whether a container has failed for good, though others may keep the pod running.
func (p *pod) doomed() bool {
	for i := range p.history {
		c := &p.Containers[i]
		if p.Once && !c.Sidecar && !c.Running && c.Waiting == "" && c.Exit != nil && c.Exit.Code != 0 && !p.history[i].outdated(c) {
			return true
		}
	}
	return false
}
