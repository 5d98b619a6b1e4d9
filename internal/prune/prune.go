// Package prune knows where to look for the objects that a manifest used to have: by a label selector, or by an
// ApplySet. Both are kubectl's, and interchangeable with it.
package prune

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
)

// Scope is what belongs to a manifest, now or from an earlier apply.
type Scope interface {
	// Begin comes before the first write, and reports whether it wrote anything itself.
	Begin(apply.Writer) (wrote bool, err error)
	// Places lists where members can be.
	Places() []Place
	// Members reads the objects in one place that belong to the scope.
	Members(apply.Writer, Place) ([]*unstructured.Unstructured, error)
	// Overtaken reports whether another run has begun on the scope since Begin, if the scope keeps a record of that.
	Overtaken(apply.Writer) (bool, error)
	// End comes last. Unless pruned is set, the scope may hold more than the manifest's objects.
	End(w apply.Writer, pruned bool) error
}

// Place is one resource in one namespace.
type Place struct {
	Mapping   *meta.RESTMapping
	Namespace string
	// Guessed says that nobody named this resource, so there may be no permission to list it.
	Guessed bool
}

func places(mappings []*meta.RESTMapping, namespaces sets.Set[string], guessed bool) []Place {
	var all []Place
	for _, mapping := range mappings {
		if mapping.Scope.Name() == meta.RESTScopeNameRoot {
			all = append(all, Place{mapping, "", guessed})
			continue
		}
		for namespace := range namespaces {
			all = append(all, Place{mapping, namespace, guessed})
		}
	}
	slices.SortFunc(all, func(a, b Place) int {
		return cmp.Or(cmp.Compare(a.Namespace, b.Namespace), cmp.Compare(a.Mapping.Resource.String(), b.Mapping.Resource.String()))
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
