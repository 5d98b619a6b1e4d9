package diff

import (
	"encoding/json"
	"fmt"
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Field is one difference between two states of an object. Its values may be secret.
type Field struct {
	Path Path
	// Old is nil if the field is added, and New if it is removed. Only a removed value can have fields of its own.
	Old, New any
	// Reordered says that a list's items have moved. Old and New are then their names.
	Reordered bool

	trail []step
}

// step leads into a map by a key, or into a list by an item.
type step struct {
	key    string
	isItem bool
	// item is the earlier state of the item, and index its position if the list's items have no names.
	item  map[string]any
	index int
}

// Fields is [Changes] down to single values, with list items by name. Of a structure that is added it lists only
// what the manifest says, since the rest are defaults. It leaves out the last-applied annotation.
func Fields(before, after, manifest *unstructured.Unstructured) []Field {
	var c comparison
	c.compare(Field{Old: asStored(before), New: asStored(after)}, asStored(manifest))
	return c.fields
}

// asStored folds a Secret's stringData into its data.
func asStored(object *unstructured.Unstructured) map[string]any {
	isSecret := object.GroupVersionKind().GroupKind() == schema.GroupKind{Kind: "Secret"}
	if !isSecret {
		return object.Object
	}
	stored := maps.Clone(object.Object)
	storeSecretData(stored)
	return stored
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
		if isAdded && (isDefault || isInPath) {
			continue
		}
		c.compare(f.into(key, step{key: key}, old[key], next[key]), declaredFields[key])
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
			item, _ := itemAt(old, i).(map[string]any)
			here := f.into(fmt.Sprintf("[%d]", i), step{isItem: true, item: item, index: i}, itemAt(old, i), itemAt(next, i))
			c.compare(here, itemAt(declaredItems, i))
		}
		return
	}
	declaredNames, _ := itemNames(f.Path.last(), declaredItems)
	oldByName, newByName, declaredByName := byName(oldNames, old), byName(newNames, next), byName(declaredNames, declaredItems)
	for _, name := range keysOfBoth(oldByName, newByName) {
		item, _ := oldByName[name].(map[string]any)
		c.compare(f.into("["+name+"]", step{key: name, isItem: true, item: item}, oldByName[name], newByName[name]), declaredByName[name])
	}
	oldOrder := slices.DeleteFunc(oldNames, func(name string) bool { return newByName[name] == nil })
	newOrder := slices.DeleteFunc(newNames, func(name string) bool { return oldByName[name] == nil })
	if !slices.Equal(oldOrder, newOrder) {
		c.fields = append(c.fields, Field{Path: f.Path, Old: oldOrder, New: newOrder, Reordered: true, trail: f.trail})
	}
}

func (f Field) into(name string, s step, old, next any) Field {
	return Field{Path: f.Path.with(name), Old: old, New: next, trail: append(slices.Clip(f.trail), s)}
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

// DeclaredIn reports whether a manifest has the field.
func (f Field) DeclaredIn(manifest *unstructured.Unstructured) bool {
	var node any = asStored(manifest)
	for i, s := range f.trail {
		fields, _ := node.(map[string]any)
		items, _ := node.([]any)
		switch {
		case !s.isItem:
			node = fields[s.key]
		case s.key == "":
			node = itemAt(items, s.index)
		default:
			names, _ := itemNames(f.trail[i-1].key, items)
			node = itemAt(items, slices.Index(names, s.key))
		}
	}
	return node != nil
}

// In reports whether a set of managed fields, as from [ManagedBy], has the field's old value.
func (f Field) In(managed map[string]any) bool {
	for _, s := range f.trail {
		if s.isItem {
			managed = managedItem(managed, s.item)
		} else {
			managed = mapAt(managed, "f:"+s.key)
		}
		if len(managed) == 0 {
			// An empty set stands for a value that is owned as a whole.
			return managed != nil
		}
	}
	return managed["."] != nil
}

func managedItem(managed, item map[string]any) map[string]any {
	for key := range managed {
		var identity map[string]any
		encoded, isItem := strings.CutPrefix(key, "k:")
		if isItem && json.Unmarshal([]byte(encoded), &identity) == nil && itemWith(identity, []any{item}) != nil {
			return mapAt(managed, key)
		}
	}
	return nil
}
