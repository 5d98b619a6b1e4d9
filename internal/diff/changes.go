package diff

import (
	"maps"
	"reflect"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"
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

// MeansSameAt is SameAt, but allows for an operator that writes its custom resource back through its Go types. That
// adds "resources: {}", drops zero values and spells quantities anew. The server does so itself for its own kinds.
func MeansSameAt(field Path, a, b *unstructured.Unstructured) bool {
	if scheme.Scheme.IsGroupRegistered(a.GroupVersionKind().Group) {
		return SameAt(field, a, b)
	}
	return meansSame(field, field.In(a), field.In(b))
}

func meansSame(at Path, a, b any) bool {
	if reflect.DeepEqual(a, b) {
		return true
	}
	fieldsOfA, aIsMap := a.(map[string]any)
	fieldsOfB, bIsMap := b.(map[string]any)
	itemsOfA, aIsList := a.([]any)
	itemsOfB, bIsList := b.([]any)
	oneIsUnset := a == nil || b == nil
	switch {
	case aIsMap != bIsMap && !oneIsUnset, aIsList != bIsList && !oneIsUnset:
		return false
	case aIsMap || bIsMap:
		differs := func(key string) bool { return !meansSame(at.with(key), fieldsOfA[key], fieldsOfB[key]) }
		return !slices.ContainsFunc(keysOfBoth(fieldsOfA, fieldsOfB), differs)
	case aIsList || bIsList:
		return slices.EqualFunc(itemsOfA, itemsOfB, func(a, b any) bool { return meansSame(at.with("[]"), a, b) })
	case oneIsUnset:
		hasZero := isZero(a) || isZero(b)
		return hasZero && !zeroCounts(at.last())
	}
	return at.holdsQuantity() && walker{}.sameScalar(at, a, b)
}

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
