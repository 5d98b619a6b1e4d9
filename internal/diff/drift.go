package diff

import (
	"reflect"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Holds reports whether a live object has all that its manifest asks for. An autoscaler may set the replicas.
func Holds(live, manifest *unstructured.Unstructured) bool {
	return Difference(manifest, live, ScaledByAutoscaler(live)) == ""
}

// Written reports whether a live workload shows its manifest, and nothing that the manifest has dropped.
func Written(live, manifest *unstructured.Unstructured) bool {
	leftovers := LeftoversOf(manifest, live)
	return Holds(live, manifest) && len(leftovers.Settings)+len(leftovers.Additions) == 0
}

// Undrifted reports whether it is plain, without asking the server, that writing a manifest again would change
// nothing. That the live object holds the manifest is not enough: a write replaces most lists, and some maps, whole.
func Undrifted(live, manifest *unstructured.Unstructured, ours Manager) bool {
	if !Written(live, manifest) || !slices.ContainsFunc(live.GetManagedFields(), ours) {
		return false
	}
	for _, entry := range live.GetManagedFields() {
		if !ours(entry) && entry.Subresource == "" && overlaps(manifest.Object, ManagedBy(entry)) {
			return false
		}
	}
	// A pod template's lists are full of defaults, and Written has looked at them.
	_, hasTemplate, _ := unstructured.NestedFieldNoCopy(manifest.Object, "spec", "template")
	group := manifest.GroupVersionKind().Group
	builtIn := group == appsv1.GroupName || group == batchv1.GroupName
	if hasTemplate && builtIn {
		return true
	}
	return sameLists(manifest.Object, live.Object)
}

// overlaps reports whether a set of managed fields has a part of a wanted list, a wanted map as a whole,
// or a field that is wanted to be null.
func overlaps(wanted, managed map[string]any) bool {
	for name, value := range wanted {
		below, isManaged := managed["f:"+name].(map[string]any)
		if !isManaged {
			continue
		}
		switch value := value.(type) {
		case nil, []any:
			return true
		case map[string]any:
			if len(below) == 0 || overlaps(value, below) {
				return true
			}
		}
	}
	return false
}

func sameLists(wanted, live map[string]any) bool {
	for name, value := range wanted {
		switch value := value.(type) {
		case []any:
			if items, _ := live[name].([]any); len(value)+len(items) > 0 && !reflect.DeepEqual(value, items) {
				return false
			}
		case map[string]any:
			if fields, _ := live[name].(map[string]any); !sameLists(value, fields) {
				return false
			}
		}
	}
	return true
}

// AppliedServerSide reports whether a live object holds a manifest, and our manager has applied nothing besides.
func AppliedServerSide(live, manifest *unstructured.Unstructured, ours Manager) bool {
	entries := live.GetManagedFields()
	i := slices.IndexFunc(entries, ours)
	return i >= 0 && Written(live, manifest) && !drops(ManagedBy(entries[i]), manifest.Object, live.Object)
}

// drops reports whether a manifest has less than the fields that its manager owns.
func drops(owned, wanted, live map[string]any) bool {
	for step := range owned {
		name, isField := strings.CutPrefix(step, "f:")
		if !isField {
			continue
		}
		value, declared := wanted[name]
		if !declared {
			return true
		}
		switch value := value.(type) {
		case map[string]any:
			liveFields := mapAt(live, name)
			ownedWhole := len(mapAt(owned, step)) == 0 && len(value) > 0
			if ownedWhole && !reflect.DeepEqual(value, liveFields) {
				return true
			}
			if drops(mapAt(owned, step), value, liveFields) {
				return true
			}
		case []any:
			if items, _ := live[name].([]any); len(items) > len(value) {
				return true
			}
		}
	}
	return false
}

// ScaledToZero reports whether a live workload has no replicas, although its manifest asks for some.
func ScaledToZero(live, manifest *unstructured.Unstructured) bool {
	if count, set, _ := unstructured.NestedInt64(live.Object, "spec", "replicas"); !set || count > 0 {
		return false
	}
	if wanted, set, _ := unstructured.NestedInt64(manifest.Object, "spec", "replicas"); set {
		return wanted > 0
	}
	// Kubernetes' own workloads default to one replica.
	return manifest.GroupVersionKind().Group == appsv1.GroupName
}
