package apply

import (
	"maps"
	"reflect"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// path leads to a field through maps. A list is one value.
type path []string

// in returns the field's value without copying it, or nil.
func (p path) in(object *unstructured.Unstructured) any {
	value, _, _ := unstructured.NestedFieldNoCopy(object.Object, p...)
	return value
}

func (p path) under(prefix ...string) bool {
	return len(p) >= len(prefix) && slices.Equal(p[:len(prefix)], path(prefix))
}

func (p path) String() string { return strings.Join(p, ".") }

func equal(a, b any) bool { return reflect.DeepEqual(a, b) }

// differences lists, in order, the fields that differ between two states of an object. It leaves out what the
// server and the controllers keep for themselves.
func differences(a, b *unstructured.Unstructured) []path {
	var found []path
	var walk func(at path, a, b any)
	walk = func(at path, a, b any) {
		if bookkeeping(at) {
			return
		}
		fieldsA, mapA := a.(map[string]any)
		fieldsB, mapB := b.(map[string]any)
		if mapA && mapB || (mapA && b == nil || mapB && a == nil) && keyedByUser(at) {
			keys := slices.AppendSeq(slices.Collect(maps.Keys(fieldsA)), maps.Keys(fieldsB))
			slices.Sort(keys)
			for _, key := range slices.Compact(keys) {
				walk(append(slices.Clip(at), key), fieldsA[key], fieldsB[key])
			}
		} else if !equal(a, b) {
			found = append(found, at)
		}
	}
	walk(nil, a.Object, b.Object)
	return found
}

// keyedByUser reports whether a map's entries are independent of each other, so that an empty map is as good as none.
func keyedByUser(at path) bool {
	return len(at) > 0 && slices.Contains([]string{"annotations", "labels", "data", "binaryData"}, at[len(at)-1])
}

func bookkeeping(at path) bool {
	switch {
	case len(at) == 1:
		return at[0] == "status"
	case len(at) == 2 && at[0] == "metadata":
		return !slices.Contains([]string{"annotations", "labels", "finalizers", "ownerReferences"}, at[1])
	case len(at) == 3 && at.under("metadata", "annotations"):
		return at[2] == "deployment.kubernetes.io/revision" || at[2] == "deprecated.daemonset.template.generation"
	}
	return false
}
