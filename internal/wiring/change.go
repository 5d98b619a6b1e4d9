package wiring

import (
	"cmp"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/diff"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

var (
	ingressKind    = schema.GroupKind{Group: "networking.k8s.io", Kind: "Ingress"}
	httpRouteKind  = schema.GroupKind{Group: "gateway.networking.k8s.io", Kind: "HTTPRoute"}
	autoscalerKind = schema.GroupKind{Group: "autoscaling", Kind: "HorizontalPodAutoscaler"}
	budgetKind     = schema.GroupKind{Group: "policy", Kind: "PodDisruptionBudget"}

	// RouteKinds are those that lead to Services.
	RouteKinds = []schema.GroupKind{ingressKind, httpRouteKind}

	templatePath = diff.Path{"spec", "template"}
	replicasPath = diff.Path{"spec", "replicas"}
)

// Change is what a run does to one object.
type Change struct {
	// Before is nil for a new object, and After for one that is removed. They are the same pointer if it is left alone.
	Before, After *unstructured.Unstructured
	// Operated says that this is a custom resource whose operator may make pods, or label them.
	Operated bool
}

// Object is the state after the change, or the last one if there is none.
func (c Change) Object() *unstructured.Unstructured { return cmp.Or(c.After, c.Before) }

// Ref names the object.
func (c Change) Ref() progress.Ref { return refOf(c.Object()) }

func (c Change) kind() schema.GroupKind { return c.Object().GroupVersionKind().GroupKind() }

func (c Change) touched() bool { return c.Before != c.After }

func (c Change) worthLinting() bool {
	isWiring := slices.Contains([]schema.GroupKind{kinds.Service, ingressKind, httpRouteKind, autoscalerKind, budgetKind}, c.kind())
	isLinted := isWiring || kinds.Of(c.kind()).RunsPods()
	return c.touched() && isLinted
}

// mayBringPods reports whether an operator is being asked for something new, which no template shows.
func (c Change) mayBringPods() bool {
	if !c.Operated || c.After == nil || c.kind() == httpRouteKind {
		return false
	}
	return c.Before == nil || !diff.SameAt(diff.Path{"spec"}, c.Before, c.After)
}

// Applying estimates, without asking the server, what applying a manifest does. live is nil for a new object, and
// applied is the manifest that was applied last, or an empty object. Only labels, selectors, ports and replica counts
// are meant to be right.
func Applying(live, applied, manifest *unstructured.Unstructured) Change {
	if live == nil {
		return Change{After: manifest}
	}
	after := manifest.DeepCopy()
	kind := manifest.GroupVersionKind().GroupKind()
	labelsPath := labelsPathOf(kind)
	sameLabels := true
	if labelsPath != nil {
		merged := mergedLabels(labelsPath, live, applied, manifest)
		sameLabels = maps.Equal(merged, stringsAt(labelsPath, live))
		// What is malformed here is for the server to refuse.
		_ = unstructured.SetNestedStringMap(after.Object, merged, labelsPath...)
	}
	if sameLabels && keeps(diff.Path{"spec"}, live, applied, manifest) {
		return Change{Before: live, After: live}
	}
	if sameLabels && serves(kind) && keeps(templatePath, live, applied, manifest) {
		copyField(templatePath, live, after)
	}
	if replicasPath.In(manifest) == nil && replicasPath.In(applied) == nil {
		copyField(replicasPath, live, after)
	}
	return Change{Before: live, After: after}
}

// labelsPathOf is where a kind has its side of the match between Services and pods, or nil.
func labelsPathOf(kind schema.GroupKind) diff.Path {
	switch {
	case kind == kinds.Service:
		return diff.Path{"spec", "selector"}
	case serves(kind):
		return slices.Concat(kinds.Of(kind).TemplatePath, []string{"metadata", "labels"})
	}
	return nil
}

// mergedLabels keeps the keys that someone else has set, as far as the last manifest tells which those are.
func mergedLabels(path diff.Path, live, applied, manifest *unstructured.Unstructured) map[string]string {
	merged := map[string]string{}
	if len(applied.Object) > 0 {
		maps.Copy(merged, stringsAt(path, live))
		for key := range stringsAt(path, applied) {
			delete(merged, key)
		}
	}
	maps.Copy(merged, stringsAt(path, manifest))
	return merged
}

// keeps reports whether applying the manifest leaves one field of the live object as it is.
func keeps(path diff.Path, live, applied, manifest *unstructured.Unstructured) bool {
	part := &unstructured.Unstructured{}
	part.SetGroupVersionKind(manifest.GroupVersionKind())
	copyField(path, manifest, part)
	if len(applied.Object) == 0 {
		return diff.Written(live, part)
	}
	return diff.SameAt(path, applied, manifest) && diff.Holds(live, part)
}

func copyField(path diff.Path, from, to *unstructured.Unstructured) {
	if value := path.In(from); value != nil {
		_ = unstructured.SetNestedField(to.Object, value, path...)
	}
}

func stringsAt(path diff.Path, object *unstructured.Unstructured) map[string]string {
	values, _, _ := unstructured.NestedStringMap(object.Object, path...)
	return values
}

func refOf(object *unstructured.Unstructured) progress.Ref {
	kind := object.GroupVersionKind()
	return progress.Ref{Group: kind.Group, Kind: kind.Kind, Namespace: object.GetNamespace(), Name: object.GetName()}
}
