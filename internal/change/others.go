package change

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/annotation"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/session"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// DefaultStallTimeout is how long anything may stand still that has no limit of its own.
const DefaultStallTimeout = 10 * time.Minute

// A glance costs several requests, so the pauses between those at a long rollout grow.
const shortestPause, longestPause = time.Second, 5 * time.Second

// awaitTurn meets the others until none is left to wait for: during one wait, the next rollout may have begun.
func (p *pipeline) awaitTurn(items []*Item) (waited bool, err error) {
	for ; ; waited = true {
		if again, err := p.meetOthers(items); err != nil || !again {
			return waited, err
		}
		if err := p.refresh(items); err != nil {
			return true, err
		}
	}
}

// meetOthers deals with the workloads that are about to be changed in the middle of an earlier rollout.
func (p *pipeline) meetOthers(items []*Item) (waited bool, err error) {
	busy, err := p.inProgress(filter(items, func(item *Item) bool {
		return Rolls(item.kind()) && item.live != nil && !atRest(item.live) &&
			item.live.GetGeneration() != item.stalledGeneration && p.disturbs(item)
	}))
	busy = slices.DeleteFunc(busy, func(other otherRollout) bool { return p.stalled(other.item, p.writer.StuckFor(other.item.live)) })
	switch {
	case err != nil || len(busy) == 0:
		return false, err
	case p.YieldToOthers:
		err := fmt.Errorf("%s is still rolling out an earlier change (--if-in-progress=fail)", busy[0].item.ref().Title())
		return false, &progress.Error{Outcome: progress.Failed, Cause: progress.RolloutInProgress, Err: err}
	case p.WaitForOthers:
		for _, other := range busy {
			if err := p.outwait(other); err != nil {
				return true, err
			}
		}
		return true, nil
	}
	for _, other := range busy {
		if other.item.goal != session.Vanish {
			p.run.Notef("%s is still rolling out an earlier change; going ahead (see --if-in-progress)", other.item.ref().Title())
		}
	}
	return false, nil
}

// otherRollout is a rollout that this run did not start.
type otherRollout struct {
	item     *Item
	replicas progress.Replicas
}

func (p *pipeline) inProgress(items []*Item) ([]otherRollout, error) {
	var busy []otherRollout
	for _, item := range items {
		workloads, err := p.run.Glance([]session.Target{{Object: item.live, Manifest: item.live, Source: item.Source, Goal: session.Observe}})
		// A live annotation that is invalid must not block the manifest that mends it.
		if err != nil && progress.OutcomeOf(err) != progress.Invalid {
			return nil, err
		}
		for _, workload := range workloads {
			if workload.Outcome == progress.Unfinished && !broken(workload.Cause) {
				busy = append(busy, otherRollout{item, workload.Replicas})
			}
		}
	}
	return busy, nil
}

// broken tells the symptoms of a rollout that needs a fix from those of one that may only be slow.
func broken(cause progress.Cause) bool {
	return !slices.Contains([]progress.Cause{
		"", progress.NoProgress, progress.ProbeFailing, progress.SlowImagePull, progress.Unschedulable, progress.VolumeUnavailable,
	}, cause)
}

// stalled reports whether a workload's rollout has stood still for as long as it may.
func (p *pipeline) stalled(item *Item, stillFor time.Duration) bool {
	seconds := func(field string) time.Duration { return time.Duration(number(item.live, "spec", field)) * time.Second }
	own := cmp.Or(seconds("progressDeadlineSeconds"), DefaultStallTimeout+seconds("minReadySeconds"))
	limit := *cmp.Or(annotatedStallTimeout(item.Unstructured), annotatedStallTimeout(item.live), p.StallTimeout, &own)
	return limit > 0 && stillFor >= limit
}

func annotatedStallTimeout(workload *unstructured.Unstructured) *time.Duration {
	policy, _ := annotation.Parse(workload.GetAnnotations())
	return policy.Overrides.StallTimeout
}

// outwait returns when the rollout has succeeded, failed or stalled.
func (p *pipeline) outwait(other otherRollout) error {
	title := other.item.ref().Title()
	p.run.Notef("Waiting for the earlier rollout of %s to end...", title)
	start := time.Now()
	best, progressed := other.replicas, start.Add(-p.writer.StuckFor(other.item.live))
	for ctx := p.run.Context(); !p.stalled(other.item, time.Since(progressed)); {
		select {
		case <-ctx.Done():
			return fmt.Errorf("%w while waiting for the earlier rollout of %s", context.Cause(ctx), title)
		case <-time.After(min(shortestPause+time.Since(start)/10, longestPause)):
		}
		busy, err := p.inProgress([]*Item{other.item})
		if err != nil || len(busy) == 0 {
			return err
		}
		if now := busy[0].replicas; now.Updated > best.Updated || now.Available > best.Available || now.Old < best.Old {
			best = progress.Replicas{Updated: max(now.Updated, best.Updated), Available: max(now.Available, best.Available), Old: min(now.Old, best.Old)}
			progressed = time.Now()
		}
	}
	other.item.stalledGeneration = other.item.live.GetGeneration()
	p.run.Notef("The earlier rollout of %s has stalled; going ahead", title)
	return nil
}

// atRest reports whether a workload's own status shows all of its pods updated and available.
func atRest(workload *unstructured.Unstructured) bool {
	desired, counts := number(workload, "spec", "replicas"), []string{"replicas", "updatedReplicas", "availableReplicas"}
	if workload.GetKind() == kinds.DaemonSet.Kind {
		desired, counts = number(workload, "status", "desiredNumberScheduled"), []string{"updatedNumberScheduled", "numberAvailable"}
	}
	return number(workload, "status", "observedGeneration") >= workload.GetGeneration() &&
		!slices.ContainsFunc(counts, func(count string) bool { return number(workload, "status", count) != desired })
}
