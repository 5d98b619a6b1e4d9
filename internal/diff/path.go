package diff

import (
	"regexp"
	"slices"
	"strconv"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Path leads to a field. A list item is a step such as "[app]" or "[0]".
type Path []string

// In returns the field's value without copying it, or nil. The path must lead through maps only.
func (p Path) In(object *unstructured.Unstructured) any {
	value, _, _ := unstructured.NestedFieldNoCopy(object.Object, p...)
	return value
}

// Under reports whether the path starts with these steps.
func (p Path) Under(prefix ...string) bool {
	return len(p) >= len(prefix) && slices.Equal(p[:len(prefix)], Path(prefix))
}

func (p Path) String() string { return strings.ReplaceAll(strings.Join(p, "."), ".[", "[") }

func (p Path) with(step string) Path { return append(slices.Clip(p), step) }

// item leads to the item of a list that has a name or a position.
func (p Path) item(name string) Path { return p.with("[" + name + "]") }

func (p Path) last() string { return p.fromEnd(1) }

func (p Path) fromEnd(n int) string {
	if len(p) < n {
		return ""
	}
	return p[len(p)-n]
}

// controllerAnnotations are what controllers note on their own objects.
var controllerAnnotations = []string{"deployment.kubernetes.io/revision", "deprecated.daemonset.template.generation"}

// isBookkeeping is true of the fields that the server and the controllers keep for themselves.
func (p Path) isBookkeeping() bool {
	switch {
	case len(p) == 1:
		return p[0] == "status"
	case len(p) == 2 && p[0] == "metadata":
		return !slices.Contains([]string{"annotations", "labels", "finalizers", "ownerReferences"}, p[1])
	case len(p) == 3 && p.Under("metadata", "annotations"):
		return slices.Contains(controllerAnnotations, p[2])
	}
	return false
}

var (
	position  = regexp.MustCompile(`^\[(\d+)\]$`)
	plainName = regexp.MustCompile(`^[\w.-]{1,63}$`)
)

// ByName respells a path of the server's, such as "spec.containers[0].env[2]", with the names that those items have
// in an object. If the object is still to be merged into another, a list to which that one adds items keeps its
// positions, since they may have moved. Otherwise mergedInto is nil.
func ByName(field string, object, mergedInto *unstructured.Unstructured) string {
	path := Path(strings.Split(strings.ReplaceAll(field, "[", ".["), "."))
	var node, other any = object.Object, nil
	if mergedInto != nil {
		other = mergedInto.Object
	}
	for i, step := range path {
		digits := position.FindStringSubmatch(step)
		if digits == nil {
			fields, _ := node.(map[string]any)
			otherFields, _ := other.(map[string]any)
			node, other = fields[step], otherFields[step]
			continue
		}
		items, _ := node.([]any)
		index, err := strconv.Atoi(digits[1])
		if err != nil || index >= len(items) || addsItems(other, items) {
			break
		}
		node = items[index]
		name := nameOf(node)
		other = named(name, other)
		if plainName.MatchString(name) && countNamed(name, items) == 1 {
			path[i] = "[" + name + "]"
		}
	}
	return path.String()
}

func addsItems(list any, to []any) bool {
	for _, item := range mapsIn(list) {
		if named(nameOf(item), to) == nil {
			return true
		}
	}
	return false
}

func countNamed(name string, items []any) (count int) {
	for _, item := range items {
		if nameOf(item) == name {
			count++
		}
	}
	return count
}

// mapsIn lists those items of a list that are maps.
func mapsIn(list any) (found []map[string]any) {
	items, _ := list.([]any)
	for _, item := range items {
		if fields, ok := item.(map[string]any); ok {
			found = append(found, fields)
		}
	}
	return found
}

// named finds a list's item by its name. It is nil if there is none.
func named(name string, list any) map[string]any {
	for _, item := range mapsIn(list) {
		if nameOf(item) == name {
			return item
		}
	}
	return nil
}

// mapAt is nil if there is no map at that path.
func mapAt(fields map[string]any, steps ...string) map[string]any {
	for _, step := range steps {
		fields, _ = fields[step].(map[string]any)
	}
	return fields
}
