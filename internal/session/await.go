package session

import (
	"context"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/engine"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/observe"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/recording"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Prepare starts the watches that these objects need, and returns once they see the present state.
// Call it before the first write, with the namespaces filled in. It ignores objects that are not judged and
// kinds that the server does not know yet. Await prepares whatever is still missing.
func (s *Session) Prepare(objects []*unstructured.Unstructured) error {
	return s.watch(slices.DeleteFunc(slices.Clone(objects), func(object *unstructured.Unstructured) bool {
		return !judged(object) || policyOf(object).Skip
	}))
}

func (s *Session) watch(objects []*unstructured.Unstructured) error {
	ctx := s.Context()
	err := s.observer.Watch(ctx, objects)
	if ctx.Err() != nil {
		return context.Cause(ctx)
	}
	return s.cluster.Explain(err)
}

// Await judges the targets until all have succeeded or one has not, emitting progress and explained verdicts.
// Supporting objects (Services, ConfigMaps and so on) are ignored unless their goal is Vanish or they have
// a ready-when annotation. The error is a *progress.Error.
func (s *Session) Await(targets []Target) ([]progress.Workload, error) {
	return s.judge(targets, recording.Round{})
}

// Glance judges the targets as they stand now, without waiting and without adding to the result.
// What has neither succeeded nor failed is Unfinished. A symptom that would fail in time shows as its Cause.
// The error is only set if there is no verdict.
func (s *Session) Glance(targets []Target) ([]progress.Workload, error) {
	workloads, err := s.judge(targets, recording.Round{Round: verdict.Round{AtOnce: true}, Aside: true})
	if outcome := progress.OutcomeOf(err); workloads != nil && outcome != progress.Errored && outcome != progress.Interrupted {
		return workloads, nil
	}
	return workloads, err
}

// Report is Glance as the run's verdict: it emits where each target stands and adds that to the result.
// The error is nil only if all have rolled out, and has the outcome TimedOut if one is merely under way.
func (s *Session) Report(targets []Target) ([]progress.Workload, error) {
	return s.judge(targets, recording.Round{Round: verdict.Round{AtOnce: true}})
}

func (s *Session) judge(targets []Target, round recording.Round) ([]progress.Workload, error) {
	var objects []*unstructured.Unstructured
	var err error
	if round.Targets, objects, err = s.pin(targets); err != nil || len(round.Targets) == 0 {
		return nil, err
	}
	if err := s.watch(objects); err != nil {
		return nil, err
	}
	if s.config.Logs && !round.AtOnce {
		follower := s.observer.NewFollower()
		s.setFollower(follower)
		defer follower.Close()
		defer s.setFollower(nil)
	}
	s.submit(recording.Entry{Begin: &round})

	var end *engine.End
	var reason error
	select {
	case end = <-s.ended:
	case <-s.parent.Done():
		reason = interruption(s.parent)
	case reason = <-s.denied:
	case <-s.alive.Done():
		return nil, context.Cause(s.Context())
	}
	if end == nil {
		stopped := s.submit(recording.Entry{Stop: new(endingOf(reason))}).End != nil
		if end = <-s.ended; stopped {
			return end.Workloads, reason
		}
	}
	if end.Err != nil {
		return end.Workloads, end.Err
	}
	return end.Workloads, nil
}

func (s *Session) setFollower(follower *observe.Follower) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.follower = follower
}
