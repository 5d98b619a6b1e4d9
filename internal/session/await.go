package session

import (
	"context"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/crash"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/engine"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/extract"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/recording"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Prepare starts the watches that these objects need, and returns once they see the present state.
// Call it before the first write, with the namespaces filled in. It ignores objects that are not judged and
// kinds that the server does not know yet. Await prepares whatever is still missing.
func (s *Session) Prepare(objects []*unstructured.Unstructured) error {
	return s.watch(slices.DeleteFunc(slices.Clone(objects), func(object *unstructured.Unstructured) bool {
		return !extract.Judged(object) || s.Skipped(object)
	}))
}

func (s *Session) watch(objects []*unstructured.Unstructured) error {
	ctx := s.Context()
	err := s.observer.Watch(ctx, objects)
	if err == nil {
		err = s.observer.Watch(ctx, s.runners(objects))
	}
	if ctx.Err() != nil {
		return kube.During(ctx, context.Cause(ctx), "starting to watch the workloads and their pods")
	}
	return s.cluster.Explain(err)
}

// Applied lists what the prepared apps of Flux and Argo CD have applied, at any depth.
func (s *Session) Applied() sets.Set[progress.Ref] { return s.observer.Applied() }

// Await judges the targets until all have succeeded or one has not, emitting progress and explained verdicts. What
// earlier calls saw roll out is judged with them.
// Supporting objects (Services, ConfigMaps and so on) are ignored unless their goal is Vanish or they have
// a ready-when annotation. The error is a *progress.Error.
func (s *Session) Await(targets []Target) ([]progress.Workload, error) {
	return s.judge(targets, recording.Batch{}, nil)
}

// AwaitAgain is Await for what has rolled out so far, which may have broken since.
func (s *Session) AwaitAgain() ([]progress.Workload, error) {
	return s.runBatch(recording.Batch{Batch: fact.Batch{Resumes: true}}, nil)
}

// Latecomers are targets that cannot be had yet.
type Latecomers struct {
	// Missing says what they are and why they are late.
	Missing string
	// Fetch returns them once they can be had. Its context ends with the batch.
	Fetch func(context.Context) ([]Target, error)
}

// AwaitWithLatecomers is Await for targets that others are still to join. Those that are there are judged meanwhile,
// so they can fail the run but not make it succeed.
func (s *Session) AwaitWithLatecomers(targets []Target, late Latecomers) ([]progress.Workload, error) {
	s.Warnf("%s; trying again, and judging the rest meanwhile", late.Missing)
	return s.judge(targets, recording.Batch{Batch: fact.Batch{Missing: late.Missing}}, late.Fetch)
}

// Glance judges the targets as they stand now, without waiting and without adding to the result.
// What has neither succeeded nor failed is Unfinished. A symptom that would fail in time shows as its Cause.
// The error is only set if there is no verdict.
func (s *Session) Glance(targets []Target) ([]progress.Workload, error) {
	workloads, err := s.judge(targets, recording.Batch{Batch: fact.Batch{AtOnce: true}, Silent: true}, nil)
	if outcome := progress.OutcomeOf(err); workloads != nil && outcome != progress.Errored && outcome != progress.Interrupted {
		return workloads, nil
	}
	return workloads, err
}

// Report is Glance as the run's verdict: it emits where each target stands and adds that to the result.
// The error is nil only if all have rolled out, and has the outcome TimedOut if one is merely under way.
func (s *Session) Report(targets []Target) ([]progress.Workload, error) {
	return s.judge(targets, recording.Batch{Batch: fact.Batch{AtOnce: true}}, nil)
}

func (s *Session) judge(targets []Target, batch recording.Batch, late func(context.Context) ([]Target, error)) ([]progress.Workload, error) {
	var objects []*unstructured.Unstructured
	var err error
	if batch.Targets, objects, err = s.pin(targets); err != nil {
		return nil, err
	}
	if len(batch.Targets) == 0 && late == nil {
		return nil, nil
	}
	s.started.Store(true)
	batch.Resumes = !batch.AtOnce
	batch.Hook = len(targets) > 0 && targets[0].Hook
	if err := s.watch(objects); err != nil {
		return nil, err
	}
	if !batch.Silent {
		if batch.Targets, err = s.withCanaries(batch.Targets, objects); err != nil {
			return nil, err
		}
	}
	if late == nil {
		return s.runBatch(batch, nil)
	}
	return s.runBatch(batch, func(ctx context.Context) error { return s.join(ctx, late) })
}

// runBatch begins a batch and waits for its end. meanwhile, if not nil, supplies what the batch is missing: its
// context ends with the batch, and its error stops the batch.
func (s *Session) runBatch(batch recording.Batch, meanwhile func(context.Context) error) ([]progress.Workload, error) {
	if s.config.Logs && !batch.AtOnce {
		stopLogs := s.startLogs()
		defer stopLogs()
	}
	s.submit(recording.Entry{Begin: &batch})

	lateFailure := make(chan error, 1)
	if meanwhile != nil {
		ctx, cancel := context.WithCancel(s.Context())
		var supplying sync.WaitGroup
		defer supplying.Wait()
		defer cancel()
		supplying.Go(func() {
			defer crash.Recover(ctx)
			if err := meanwhile(ctx); err != nil {
				lateFailure <- err
			}
		})
	}
	return s.awaitEnd(lateFailure)
}

// join adds targets to the batch that is being judged, once they can be had.
func (s *Session) join(ctx context.Context, fetch func(context.Context) ([]Target, error)) error {
	targets, err := fetch(ctx)
	if err != nil {
		return err
	}
	pinned, objects, err := s.pin(targets)
	if err != nil {
		return err
	}
	if err := s.watch(objects); err != nil {
		return err
	}
	s.submit(recording.Entry{Join: &fact.Join{Targets: pinned}})
	return nil
}

// awaitEnd waits for the batch's verdict, or stops the batch for a reason from outside.
func (s *Session) awaitEnd(lateFailure <-chan error) ([]progress.Workload, error) {
	var end *engine.End
	var reason error
	select {
	case end = <-s.ended:
	case <-s.parent.Done():
		reason = s.interruption()
	case reason = <-s.denied:
	case reason = <-lateFailure:
	case <-s.broken.Done():
		return nil, context.Cause(s.broken)
	}
	if end == nil {
		stopped := s.submit(recording.Entry{Stop: new(endingOf(reason))}).End != nil
		select {
		case end = <-s.ended:
		case <-s.broken.Done():
			return nil, context.Cause(s.broken)
		}
		if stopped {
			return end.Workloads, reason
		}
	}
	if end.Err != nil {
		return end.Workloads, end.Err
	}
	return end.Workloads, nil
}
