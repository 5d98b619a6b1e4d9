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
	// A pod that may end and has no readiness probe is a task: that it has started says nothing yet.
	probed := slices.ContainsFunc(p.Containers, func(c fact.Container) bool { return c.Readiness != "" })
	r.finite = s.target.Goal == Complete || p.Finite && !probed
	switch {
	case p.Phase == fact.PodSucceeded && !p.Deleting:
		r.finite, r.available, r.ending = true, 1, &ending{outcome: progress.Succeeded}
	case p.Phase == fact.PodFailed && !p.Deleting:
		r.finite, r.line, r.ending = true, "", &ending{outcome: progress.Failed, cause: progress.PodFailed, detail: p.Message}
	case r.finite:
		r.line, r.busy = fmt.Sprintf("Waiting for pod %q to finish...", name), working(p)
	case p.Ready:
		r.line, r.complete, r.available = "", true, 1
	}
	return r
}
