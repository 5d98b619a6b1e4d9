package prune

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kubectlprune "k8s.io/kubectl/pkg/util/prune"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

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
