package diff

import (
	"slices"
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
