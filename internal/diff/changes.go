package diff

import (
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Changes lists, in order, the fields that differ between two states of an object. A list is one field. It leaves
// out what the server and the controllers keep for themselves.
func Changes(before, after *unstructured.Unstructured) []Path {
	return changesUnder(nil, before.Object, after.Object)
}

// SameAt reports whether two states of an object are equal in one field and all that is under it.
func SameAt(field Path, a, b *unstructured.Unstructured) bool {
	return a == b || reflect.DeepEqual(field.In(a), field.In(b))
}

func changesUnder(at Path, before, after any) (changed []Path) {
	if at.isBookkeeping() {
		return nil
	}
	fieldsBefore, wasMap := fieldsOf(at, before)
	fieldsAfter, isMap := fieldsOf(at, after)
	if !wasMap || !isMap {
		if reflect.DeepEqual(before, after) {
			return nil
		}
		return []Path{at}
	}
	for _, key := range keysOfBoth(fieldsBefore, fieldsAfter) {
		changed = append(changed, changesUnder(at.with(key), fieldsBefore[key], fieldsAfter[key])...)
	}
	return changed
}

// fieldsOf takes a missing map for an empty one, if its entries are independent of each other.
func fieldsOf(at Path, value any) (fields map[string]any, isMap bool) {
	if value == nil {
		return nil, slices.Contains([]string{"annotations", "labels", "data", "binaryData"}, at.last())
	}
	fields, isMap = value.(map[string]any)
	return fields, isMap
}

func keysOfBoth(a, b map[string]any) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}

// Entries says which entries of a map were added, removed or changed, as in "replicas changed".
func Entries(before, after map[string]any, same func(a, b any) bool) (lines []string) {
	for _, name := range keysOfBoth(before, after) {
		old, was := before[name]
		next, is := after[name]
		switch {
		case !was:
			lines = append(lines, name+" added")
		case !is:
			lines = append(lines, name+" removed")
		case !same(old, next):
			lines = append(lines, name+" changed")
		}
	}
	return lines
}
