package diff

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

var dataFields = []string{"data", "binaryData", "stringData"}

// SameData compares two manifests of a ConfigMap or Secret. The previous one may be nil.
func SameData(previous, next *unstructured.Unstructured) bool {
	return previous != nil && !slices.ContainsFunc(dataFields, func(field string) bool {
		return !SameAt(Path{field}, previous, next)
	})
}

// WrittenOver reports whether a live object shows its manifest, and none of the data keys that only the previous
// manifest has, if there is one. A key of stringData does not count, since it outlasts the write that drops it.
func WrittenOver(previous, live, manifest *unstructured.Unstructured) bool {
	if previous == nil {
		return Holds(live, manifest)
	}
	for _, field := range []string{"data", "binaryData"} {
		entries, _ := previous.Object[field].(map[string]any)
		for key := range entries {
			if HasDataKey(live, key) && !HasDataKey(manifest, key) {
				return false
			}
		}
	}
	return Holds(live, manifest)
}

// HasDataKey reports whether a ConfigMap or Secret, or its manifest, has a key.
func HasDataKey(object *unstructured.Unstructured, key string) bool {
	return slices.ContainsFunc(dataFields, func(field string) bool {
		entries, _ := Path{field}.In(object).(map[string]any)
		_, found := entries[key]
		return found
	})
}
