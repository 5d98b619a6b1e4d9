package change

import (
	"context"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// surveyScope notes what may be pruned later: whatever joins the scope after this is someone else's.
func (p *pipeline) surveyScope() (err error) {
	if p.Prune == nil {
		return nil
	}
	if p.firstMembers, err = p.members(true); err != nil {
		return fmt.Errorf("cannot find out what to prune: %w", err)
	}
	return nil
}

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
		return nil
	}
	err = fmt.Errorf("the rollout succeeded, but pruning did not: %w", err)
	if p.run.Context().Err() != nil {
		return err
	}
	return &progress.Error{Outcome: progress.Errored, Err: err}
}

func (p *pipeline) deleteLeftovers() error {
	members, overtaken, err := p.revisitScope()
	if err != nil {
		return err
	}
	applied := sets.New[types.UID]()
	for _, item := range p.items {
		applied.Insert(item.result.After.GetUID())
		if item.live != nil {
			applied.Insert(item.live.GetUID())
		}
	}
	leftovers := filter(members, func(member *Item) bool { return !applied.Has(member.GetUID()) })
	if overtaken {
		for _, item := range leftovers {
			// An apply that changes nothing leaves no trace, so the other manifest may hold any of them.
			p.run.Warnf("%s is not pruned: another deploy has come since this run began, and may need it", item.ref())
		}
		return p.Prune.End(p.writer, false)
	}
	doomed := p.unguarded(leftovers)
	if err := context.Cause(p.run.Context()); err != nil {
		return err
	}
	for _, stage := range stagesOf(doomed, false) {
		for _, item := range stage.items() {
			if _, err := p.writer.Delete(item.Object, item.live); err != nil {
				return fmt.Errorf("%s: %w", item.ref(), err)
			}
			p.report(item, apply.Result{Actions: []string{"pruned"}})
			p.writer.WarnOfLostData(item.live)
		}
	}
	// What is kept stays in the scope, so that a later run prunes it once the reason is gone.
	return p.Prune.End(p.writer, len(doomed) == len(leftovers))
}

// unguarded returns the leftovers that may be deleted, and warns of the others.
func (p *pipeline) unguarded(leftovers []*Item) (doomed []*Item) {
	written := make([]*unstructured.Unstructured, len(p.items))
	for i, item := range p.items {
		written[i] = item.result.After
	}
	reasons := p.reasonsToKeep(written, leftovers)
	for _, item := range leftovers {
		if reason := reasons[item.GetUID()]; reason != nil {
			p.run.Warnf("%s is not pruned: %v", item.ref(), reason)
		} else {
			doomed = append(doomed, item)
		}
	}
	return doomed
}

func (p *pipeline) reasonsToKeep(written []*unstructured.Unstructured, leftovers []*Item) map[types.UID]error {
	candidates := make([]*unstructured.Unstructured, len(leftovers))
	for i, item := range leftovers {
		candidates[i] = item.live
	}
	return apply.Guard{Manifest: written, Uses: apply.AllUses}.Sift(p.writer, candidates)
}

// revisitScope reads the members as they are now, and reports whether someone else has deployed to the scope.
func (p *pipeline) revisitScope() (members []*Item, overtaken bool, err error) {
	if p.dryRun() {
		return p.firstMembers, false, nil
	}
	if members, err = p.members(false); err != nil {
		return nil, false, err
	}
	overtaken, err = p.Prune.Overtaken(p.writer)
	return members, overtaken || p.appliedByOthers(members), err
}

// appliedByOthers reports whether anyone else has created or applied one of the members since the run began.
func (p *pipeline) appliedByOthers(members []*Item) bool {
	first := map[types.UID]*unstructured.Unstructured{}
	written := map[types.UID]*unstructured.Unstructured{}
	for _, member := range p.firstMembers {
		first[member.GetUID()] = member.live
	}
	for _, item := range p.items {
		written[item.result.After.GetUID()] = item.result.After
	}
	return slices.ContainsFunc(members, func(member *Item) bool {
		if ours := written[member.GetUID()]; ours != nil {
			// Controllers may answer our write with a server-side apply of their own.
			return lastApplied(ours) != lastApplied(member.live)
		}
		earlier := first[member.GetUID()]
		return earlier == nil || lastApplied(earlier) != lastApplied(member.live) || !maps.Equal(serverSideApplies(earlier), serverSideApplies(member.live))
	})
}

func lastApplied(live *unstructured.Unstructured) string {
	return live.GetAnnotations()[corev1.LastAppliedConfigAnnotation]
}

// serverSideApplies holds the second in which each manager last changed the object that way.
func serverSideApplies(live *unstructured.Unstructured) map[string]int64 {
	seconds := map[string]int64{}
	for _, entry := range live.GetManagedFields() {
		if entry.Operation == metav1.ManagedFieldsOperationApply && entry.Subresource == "" && entry.Time != nil {
			seconds[entry.Manager] = entry.Time.Unix()
		}
	}
	return seconds
}

// members reads the scope's objects, but for those that a controller owns or that are on their way out.
func (p *pipeline) members(warnOfDenials bool) (members []*Item, err error) {
	for _, at := range p.Prune.Places() {
		objects, err := p.Prune.Members(p.writer, at)
		excused := at.Guessed && apply.Denied(err)
		if err != nil && !excused {
			return nil, err
		}
		if err != nil && warnOfDenials && at.Mapping.Scope.Name() == meta.RESTScopeNameNamespace {
			p.run.Warnf("may not list %s in namespace %q, so none are pruned", at.Mapping.Resource.GroupResource(), at.Namespace)
		}
		for _, live := range objects {
			if metav1.GetControllerOf(live) == nil && live.GetDeletionTimestamp() == nil {
				members = append(members, Delete(manifest.Object{Unstructured: live, Mapping: at.Mapping}))
			}
		}
	}
	return members, nil
}
