package diff

import (
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strconv"
	"strings"

	corev1 "k8s.io/api/core/v1"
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

func keysOfBoth[V any](a, b map[string]V) []string {
	keys := slices.AppendSeq(slices.Collect(maps.Keys(a)), maps.Keys(b))
	slices.Sort(keys)
	return slices.Compact(keys)
}

// Entries says which entries of a map were added, removed or changed, as in "replicas changed".
func Entries[V any](before, after map[string]V, same func(a, b any) bool) (lines []string) {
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
	if !walkerFor(a).custom {
		return SameAt(field, a, b)
	}
	w := walker{custom: true, ordered: true}
	return w.in(field, field.In(a), field.In(b)) == "" && w.in(field, field.In(b), field.In(a)) == ""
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
		for key := range mapAt(previous.Object, field) {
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
		_, found := mapAt(object.Object, field)[key]
		return found
	})
}

// Field is one difference between two states of an object. Its values may be secret.
type Field struct {
	Path Path
	// Old is nil if the field is added, and New if it is removed. Only a removed value can have fields of its own.
	Old, New any
	// Reordered says that a list's items have moved. Old and New are then their names.
	Reordered bool
}

// Fields is [Changes] down to single values, with list items by name. Of a structure that is added it lists only
// what the manifest says, since the rest are defaults. It leaves out the last-applied annotation.
func Fields(before, after, manifest *unstructured.Unstructured) []Field {
	var c comparison
	c.compare(Field{Old: asStored(before), New: asStored(after)}, asStored(manifest))
	return c.fields
}

type comparison struct{ fields []Field }

// compare notes the differences in and under a field. declared is the manifest's value for it, or nil.
func (c *comparison) compare(f Field, declared any) {
	isLastApplied := f.Path.Under("metadata", "annotations", corev1.LastAppliedConfigAnnotation)
	if isLastApplied || f.Path.isBookkeeping() || reflect.DeepEqual(f.Old, f.New) {
		return
	}
	oldFields, wasMap := fieldsOf(f.Path, f.Old)
	newFields, nowMap := fieldsOf(f.Path, f.New)
	oldItems, _ := f.Old.([]any)
	newItems, nowList := f.New.([]any)
	stillListOrRemoved := nowList || f.New == nil
	losesStructuredItems := hasStructure(oldItems) && stillListOrRemoved
	switch {
	case wasMap && nowMap:
		c.compareMaps(f, oldFields, newFields, declared)
	case isMap(f.New) && len(newFields) > 0:
		c.compareMaps(f, nil, newFields, declared)
	case hasStructure(newItems), losesStructuredItems:
		c.compareLists(f, oldItems, newItems, declared)
	case f.Path.holdsQuantity() && sameQuantity(fmt.Sprint(f.Old), fmt.Sprint(f.New)):
	default:
		c.fields = append(c.fields, f)
	}
}

func hasStructure(items []any) bool {
	return slices.ContainsFunc(items, func(item any) bool {
		_, isList := item.([]any)
		return isList || isMap(item)
	})
}

func (c *comparison) compareMaps(f Field, old, next map[string]any, declared any) {
	declaredFields, isDeclared := declared.(map[string]any)
	isAdded := f.Old == nil
	noted := len(c.fields)
	for _, key := range keysOfBoth(old, next) {
		isDefault := isDeclared && declaredFields[key] == nil
		isInPath := key == "name" && f.Path.last() == fmt.Sprintf("[%v]", next[key])
		saysNothing := isDefault || isInPath
		if isAdded && saysNothing {
			continue
		}
		c.compare(Field{Path: f.Path.with(key), Old: old[key], New: next[key]}, declaredFields[key])
	}
	_, mayBeAbsent := fieldsOf(f.Path, nil)
	if isAdded && !mayBeAbsent && len(c.fields) == noted {
		f.New = map[string]any{}
		c.fields = append(c.fields, f)
	}
}

func (c *comparison) compareLists(f Field, old, next []any, declared any) {
	declaredItems, _ := declared.([]any)
	oldNames, oldNamed := itemNames(f.Path.last(), old)
	newNames, newNamed := itemNames(f.Path.last(), next)
	if !oldNamed || !newNamed {
		for i := range max(len(old), len(next)) {
			c.compare(Field{Path: f.Path.item(strconv.Itoa(i)), Old: itemAt(old, i), New: itemAt(next, i)}, itemAt(declaredItems, i))
		}
		return
	}
	declaredNames, _ := itemNames(f.Path.last(), declaredItems)
	oldByName, newByName, declaredByName := byName(oldNames, old), byName(newNames, next), byName(declaredNames, declaredItems)
	for _, name := range keysOfBoth(oldByName, newByName) {
		c.compare(Field{Path: f.Path.item(name), Old: oldByName[name], New: newByName[name]}, declaredByName[name])
	}
	oldOrder := slices.DeleteFunc(oldNames, func(name string) bool { return newByName[name] == nil })
	newOrder := slices.DeleteFunc(newNames, func(name string) bool { return oldByName[name] == nil })
	if !slices.Equal(oldOrder, newOrder) {
		c.fields = append(c.fields, Field{Path: f.Path, Old: oldOrder, New: newOrder, Reordered: true})
	}
}

func itemAt(items []any, index int) any {
	if index < 0 || index >= len(items) {
		return nil
	}
	return items[index]
}

// itemNames reports false unless each item of a list has a name of its own.
func itemNames(list string, items []any) (names []string, distinct bool) {
	seen := map[string]bool{}
	for _, item := range items {
		name := nameOf(item)
		if fields, _ := item.(map[string]any); name == "" && identities[list] != nil {
			name = identities[list](fields)
		}
		if name == "" || seen[name] || strings.Contains(name, "<nil>") {
			return nil, false
		}
		seen[name] = true
		names = append(names, name)
	}
	return names, true
}

func byName(names []string, items []any) map[string]any {
	indexed := make(map[string]any, len(names))
	for i, name := range names {
		indexed[name] = items[i]
	}
	return indexed
}

// child takes the step of the path at a position, into a map or a list.
func (p Path) child(position int, node any) any {
	items, isList := node.([]any)
	if !isList {
		fields, _ := node.(map[string]any)
		return fields[p[position]]
	}
	name := strings.Trim(p[position], "[]")
	names, _ := itemNames(p[position-1], items)
	if index, err := strconv.Atoi(name); err == nil && !slices.Contains(names, name) {
		return itemAt(items, index)
	}
	return itemAt(items, slices.Index(names, name))
}

// DeclaredIn reports whether a manifest has the field.
func (f Field) DeclaredIn(manifest *unstructured.Unstructured) bool {
	var node any = asStored(manifest)
	for i := range f.Path {
		node = f.Path.child(i, node)
	}
	return node != nil
}

// In reports whether a set of a live object's managed fields, as from [ManagedBy], has the field.
func (f Field) In(live *unstructured.Unstructured, managed map[string]any) bool {
	var node any = live.Object
	for i, step := range f.Path {
		_, inList := node.([]any)
		if node = f.Path.child(i, node); inList {
			_, managed = managedItem(managed, node)
		} else {
			managed = mapAt(managed, "f:"+step)
		}
		if len(managed) == 0 {
			// An empty set stands for a value that is owned as a whole.
			return managed != nil
		}
	}
	return managed["."] != nil
}
