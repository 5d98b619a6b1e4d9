// Package prune knows where to look for the objects that a manifest used to have: by a label selector, or by an
// ApplySet. Both are kubectl's, and interchangeable with it.
package prune

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"
	kubectlprune "k8s.io/kubectl/pkg/util/prune"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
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
