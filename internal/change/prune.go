package change

import (
	"fmt"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/prune"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// beginPrune records, before the first stage, where the run is about to put objects.
func (p *pipeline) beginPrune(firstStage bool) error {
	if p.Prune == nil || !firstStage {
		return nil
	}
	wrote, err := p.Prune.Begin(p.writer)
	p.touched = wrote && !p.dryRun()
	return err
}

// prune deletes what is in the scope but no longer in the manifest.
func (p *pipeline) prune() error {
	if p.Prune == nil {
		return nil
	}
	p.pruning = true
	err := p.deleteLeftovers()
	if err == nil {
		err = p.Prune.End(p.writer)
	}
	if err == nil {
		return nil
	}
	err = fmt.Errorf("the rollout succeeded, but pruning did not: %w", err)
	if p.run.Context().Err() != nil {
		return err
	}
	return &progress.Error{Outcome: progress.Errored, Err: err}
}

func (p *pipeline) deleteLeftovers() error {
	applied, inUse := sets.New[types.UID](), sets.New[string]()
	for _, item := range p.items {
		applied.Insert(item.result.After.GetUID())
		if item.live != nil {
			applied.Insert(item.live.GetUID())
		}
		inUse.Insert(item.GetNamespace())
	}
	var leftovers []*Item
	for _, at := range p.Prune.Places() {
		members, err := p.members(at)
		if err != nil {
			return err
		}
		for _, live := range members {
			switch item := Delete(manifest.Object{Unstructured: live, Mapping: at.Mapping}); {
			case applied.Has(live.GetUID()) || metav1.GetControllerOf(live) != nil || live.GetDeletionTimestamp() != nil:
			case item.kind() == kinds.Namespace && inUse.Has(live.GetName()):
				p.run.Warnf("%s is not pruned: it holds objects of the manifest", item.ref())
			default:
				leftovers = append(leftovers, item)
			}
		}
	}
	for _, stage := range stagesOf(leftovers, false) {
		for _, item := range stage.items() {
			if _, err := p.writer.Delete(item.Object, item.live); err != nil {
				return fmt.Errorf("%s: %w", item.ref(), err)
			}
			p.report(item, apply.Result{Actions: []string{"pruned"}})
		}
	}
	return nil
}

func (p *pipeline) members(at prune.Place) ([]*unstructured.Unstructured, error) {
	members, err := p.Prune.Members(p.writer, at)
	if at.Guessed && apply.Denied(err) {
		if at.Mapping.Scope.Name() == meta.RESTScopeNameNamespace {
			p.run.Warnf("may not list %s in namespace %q, so none are pruned", at.Mapping.Resource.GroupResource(), at.Namespace)
		}
		return nil, nil
	}
	return members, err
}
