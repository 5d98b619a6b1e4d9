package selection

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// integer is 0 for a field that is not set.
func integer(object *unstructured.Unstructured, path ...string) int64 {
	value, _, _ := unstructured.NestedInt64(object.Object, path...)
	return value
}

// hasCondition reports whether one of the conditions is true.
func hasCondition(object *unstructured.Unstructured, types ...string) bool {
	conditions, _, _ := unstructured.NestedSlice(object.Object, "status", "conditions")
	return slices.ContainsFunc(conditions, func(item any) bool {
		condition, _ := item.(map[string]any)
		name, _ := condition["type"].(string)
		return slices.Contains(types, name) && condition["status"] == "True"
	})
}
