// Package prune knows where to look for the objects that a manifest used to have: by a label selector, or by an
// ApplySet. Both are kubectl's, and interchangeable with it.
package prune

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	kubectlprune "k8s.io/kubectl/pkg/util/prune"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/plan"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Scope is what belongs to a manifest, now or from an earlier apply.
type Scope struct {
	// places are where members can be, and selector is what their labels match.
	places   []place
	selector string
	// guessed says that nobody named the places' resources, so there may be no permission to list them.
	guessed bool
	// set keeps the record of an ApplySet. It is nil for a scope that only has a selector.
	set *applySet
}

// place is one resource in one namespace.
type place struct {
	mapping   *meta.RESTMapping
	namespace string
}

func places(mappings []*meta.RESTMapping, namespaces sets.Set[string]) (all []place) {
	for _, mapping := range mappings {
		if mapping.Scope.Name() == meta.RESTScopeNameRoot {
			all = append(all, place{mapping, ""})
			continue
		}
		for namespace := range namespaces {
			all = append(all, place{mapping, namespace})
		}
	}
	slices.SortFunc(all, func(a, b place) int {
		return cmp.Or(cmp.Compare(a.namespace, b.namespace), cmp.Compare(a.mapping.Resource.String(), b.mapping.Resource.String()))
	})
	return all
}

func namespacesOf(objects []manifest.Object) sets.Set[string] {
	namespaces := sets.New[string]()
	for _, object := range objects {
		namespaces.Insert(object.GetNamespace())
	}
	return namespaces.Delete("")
}

// BySelector is the scope of the applied objects with these labels, in the namespaces of the manifest's objects.
// The allowlist replaces kubectl's default kinds. If the user named a namespace, that is looked at too, and the
// default kinds are only those that live in one.
func BySelector(mapper meta.RESTMapper, objects []manifest.Object, selector string, allowlist []string, namedNamespace string) (*Scope, error) {
	kinds, err := kubectlprune.ParseResources(mapper, allowlist)
	if err != nil {
		return nil, progress.Errorf(progress.Invalid, "--prune-allowlist: %w", err)
	}
	namespaced, clusterWide, err := kubectlprune.GetRESTMappings(mapper, kinds, false)
	if err != nil {
		return nil, err
	}
	namespaces := namespacesOf(objects)
	if namedNamespace != "" {
		namespaces.Insert(namedNamespace)
		if len(allowlist) == 0 {
			clusterWide = nil
		}
	}
	return &Scope{places: places(append(namespaced, clusterWide...), namespaces), selector: selector, guessed: len(allowlist) == 0}, nil
}

// AddTo reads what the scope holds, and ends a plan with a stage that deletes those members that the plan does not
// apply. Whatever joins the scope after this is someone else's.
func AddTo(p *plan.Plan, scope *Scope, w apply.Writer, warnf func(format string, args ...any)) error {
	first, err := members(scope, w, warnf)
	if err != nil {
		return fmt.Errorf("cannot find out what to prune: %w", err)
	}
	applied := p.Writes()
	overtaken := false
	pruning := &plan.Stage{Name: "prune", Writes: leftovers(first, applied), AfterSuccess: true}
	pruning.Revise = func() ([]*plan.Step, error) {
		now, err := members(scope, w, func(string, ...any) {})
		if err != nil {
			return nil, err
		}
		if scope.set != nil {
			if overtaken, err = scope.set.overtaken(w); err != nil {
				return nil, err
			}
		}
		if overtaken = overtaken || appliedByOthers(first, now, applied); !overtaken {
			return leftovers(now, applied), nil
		}
		for _, step := range leftovers(now, applied) {
			// An apply that changes nothing leaves no trace, so the other manifest may hold any of them.
			warnf("%s is not pruned: another deploy has come since this run began, and may need it", step.Ref())
		}
		return nil, nil
	}
	p.Stages = append(p.Stages, pruning)
	if scope.set == nil {
		return nil
	}
	p.Stages[0].Record = func() (bool, error) { return scope.set.begin(w) }
	p.Stages = append(p.Stages, plan.Recording("pruned", func() error {
		// What is kept stays in the scope, so that a later run prunes it once the reason is gone.
		keeps := slices.ContainsFunc(pruning.Writes, func(step *plan.Step) bool { return step.Kept })
		return scope.set.end(w, !overtaken && !keeps)
	}))
	return nil
}

// members reads the scope's objects, but for those that a controller owns or that are on their way out.
func members(scope *Scope, w apply.Writer, warnf func(format string, args ...any)) (all []manifest.Object, err error) {
	places := scope.places
	found, errs := make([][]*unstructured.Unstructured, len(places)), make([]error, len(places))
	w.SideBySide(len(places), func(i int) {
		found[i], errs[i] = w.Labelled(places[i].mapping.Resource, places[i].namespace, scope.selector)
	})
	for i, at := range places {
		if excused := scope.guessed && apply.Denied(errs[i]); errs[i] != nil && !excused {
			return nil, errs[i]
		}
		if errs[i] != nil && at.mapping.Scope.Name() == meta.RESTScopeNameNamespace {
			warnf("may not list %s in namespace %q, so none are pruned", at.mapping.Resource.GroupResource(), at.namespace)
		}
		for _, live := range found[i] {
			// A label alone may have been copied, so it takes the mark of an apply too.
			isMember := scope.set != nil || lastApplied(live) != ""
			if isMember && metav1.GetControllerOf(live) == nil && live.GetDeletionTimestamp() == nil {
				all = append(all, manifest.Object{Unstructured: live, Mapping: at.mapping})
			}
		}
	}
	return all, nil
}

// leftovers returns a step for each member that is not among the applied objects, under any API group.
func leftovers(members []manifest.Object, applied []*plan.Step) (steps []*plan.Step) {
	refs, written := plan.Refs(applied), writtenBy(applied)
	for _, member := range members {
		if !refs.Has(kube.RefOf(member.Unstructured)) && written[member.GetUID()] == nil {
			steps = append(steps, plan.Selected(member, plan.Prune))
		}
	}
	return steps
}

func writtenBy(applied []*plan.Step) map[types.UID]*unstructured.Unstructured {
	written := map[types.UID]*unstructured.Unstructured{}
	for _, step := range applied {
		if step.Result.After != nil {
			written[step.Result.After.GetUID()] = step.Result.After
		}
	}
	return written
}

// appliedByOthers reports whether anyone else has created or applied a member between two reads of the scope.
func appliedByOthers(first, now []manifest.Object, applied []*plan.Step) bool {
	before := map[types.UID]*unstructured.Unstructured{}
	for _, member := range first {
		before[member.GetUID()] = member.Unstructured
	}
	written := writtenBy(applied)
	return slices.ContainsFunc(now, func(member manifest.Object) bool {
		if ours := written[member.GetUID()]; ours != nil {
			// Controllers may answer our write with a server-side apply of their own.
			return lastApplied(ours) != lastApplied(member.Unstructured)
		}
		earlier := before[member.GetUID()]
		if earlier == nil {
			return true
		}
		return lastApplied(earlier) != lastApplied(member.Unstructured) || !maps.Equal(serverSideApplies(earlier), serverSideApplies(member.Unstructured))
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
