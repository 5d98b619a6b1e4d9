// Package prune knows where to look for the objects that a manifest used to have: by a label selector, or by an
// ApplySet. Both are kubectl's, and interchangeable with it.
package prune

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	kubectlprune "k8s.io/kubectl/pkg/util/prune"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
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

type bySelector struct {
	selector string
	places   []Place
}

// BySelector is the scope of the applied objects with these labels, in the namespaces of the manifest's objects.
// The allowlist replaces kubectl's default kinds. If the user named a namespace, that is looked at too, and the
// default kinds are only those that live in one.
func BySelector(mapper meta.RESTMapper, objects []manifest.Object, selector string, allowlist []string, namedNamespace string) (Scope, error) {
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
	return bySelector{selector, places(append(namespaced, clusterWide...), namespaces, len(allowlist) == 0)}, nil
}

func (s bySelector) Begin(apply.Writer) (bool, error) { return false, nil }

func (s bySelector) Places() []Place { return s.places }

func (s bySelector) Members(w apply.Writer, at Place) ([]*unstructured.Unstructured, error) {
	objects, err := w.Labelled(at.Mapping.Resource, at.Namespace, s.selector)
	return slices.DeleteFunc(objects, func(object *unstructured.Unstructured) bool {
		_, applied := object.GetAnnotations()[corev1.LastAppliedConfigAnnotation]
		return !applied
	}), err
}

func (s bySelector) Overtaken(apply.Writer) (bool, error) { return false, nil }

func (s bySelector) End(apply.Writer, bool) error { return nil }
