package verdict

import (
	"slices"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// slowestPod splits the start of the slowest pod that was made and became ready during the run. It goes by when
// we saw each step, since the cluster's own timestamps are whole seconds from several clocks.
func (s *subject) slowestPod() *progress.Timing {
	var slowest *pod
	for _, p := range s.reading.pods {
		if !p.found && !p.ready.IsZero() && (slowest == nil || p.ready.Sub(p.appeared) > slowest.ready.Sub(slowest.appeared)) {
			slowest = p
		}
	}
	if slowest == nil {
		return nil
	}
	p := slowest
	scheduled := sooner(p.scheduled, p.ready)
	initialized := scheduled
	if slices.ContainsFunc(p.Containers, func(c fact.Container) bool { return c.Init }) {
		initialized = later(scheduled, sooner(p.initialized, p.ready))
	}
	started := later(initialized, sooner(p.started, p.ready))

	var initPull, mainPull time.Duration
	for _, c := range p.Containers {
		if c.Init {
			initPull += s.pullTime(p, c.Name)
		} else {
			mainPull += s.pullTime(p, c.Name)
		}
	}
	initPull, mainPull = min(initPull, initialized.Sub(scheduled)), min(mainPull, started.Sub(initialized))
	return &progress.Timing{
		Pod:        p.Ref.Name,
		Scheduling: progress.Duration(scheduled.Sub(p.appeared)),
		ImagePull:  progress.Duration(initPull + mainPull),
		Init:       progress.Duration(initialized.Sub(scheduled) - initPull),
		Start:      progress.Duration(started.Sub(initialized) - mainPull),
		Readiness:  progress.Duration(p.ready.Sub(started)),
	}
}

func (s *subject) pullTime(p *pod, container string) time.Duration {
	pulling, began := s.world.events.latest(p.UID, container, "Pulling")
	pulled, ended := s.world.events.latest(p.UID, container, "Pulled")
	if !began || !ended {
		return 0
	}
	return max(0, pulled.seen.Sub(pulling.seen))
}
