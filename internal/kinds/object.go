package kinds

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// GroupKindOf is an object's kind, without its version.
func GroupKindOf(object *unstructured.Unstructured) schema.GroupKind {
	return object.GroupVersionKind().GroupKind()
}

// OfOwner returns what is known about the kind of an owner.
func OfOwner(owner *metav1.OwnerReference) *Kind {
	return Of(schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind())
}

// Decode gives an object, or the field at a path, its Go type. It is not ok if that is missing or malformed, and
// then gives what comes before the mistake.
func Decode[T any](object *unstructured.Unstructured, path ...string) (typed T, ok bool) {
	value := FieldsOf(object).At(path...)
	// The converter only takes a map.
	var holder struct {
		Value T `json:"value"`
	}
	err := runtime.DefaultUnstructuredConverter.FromUnstructured(map[string]any{"value": value}, &holder)
	return holder.Value, value != nil && err == nil
}

// As is [Decode] for a caller that makes do with what can be read.
func As[T any](object *unstructured.Unstructured, path ...string) T {
	typed, _ := Decode[T](object, path...)
	return typed
}

// Fields is a part of an object. What is absent, or of another type, reads as the zero value.
type Fields map[string]any

// FieldsOf is the whole of an object.
func FieldsOf(object *unstructured.Unstructured) Fields { return object.Object }

// At is the value at a path.
func (f Fields) At(path ...string) any {
	value, _, _ := unstructured.NestedFieldNoCopy(f, path...)
	return value
}

// Is reports whether the value at a path is true.
func (f Fields) Is(path ...string) bool { return f.At(path...) == true }

// Text is the string at a path.
func (f Fields) Text(path ...string) string {
	text, _ := f.At(path...).(string)
	return text
}

// Int is the whole number at a path.
func (f Fields) Int(path ...string) int { return f.IntOr(0, path...) }

// IntOr is Int for a field that has a default.
func (f Fields) IntOr(fallback int, path ...string) int {
	if n, isSet := f.At(path...).(int64); isSet {
		return int(n)
	}
	return fallback
}

// Part is the map at a path.
func (f Fields) Part(path ...string) Fields {
	part, _ := f.At(path...).(map[string]any)
	return part
}

// List is the list of maps at a path.
func (f Fields) List(path ...string) (parts []Fields) {
	items, _ := f.At(path...).([]any)
	for _, item := range items {
		part, _ := item.(map[string]any)
		parts = append(parts, part)
	}
	return parts
}

// refIn reads a reference to an object in the same namespace.
func refIn(reference Fields, namespace string) progress.Ref {
	kind := schema.FromAPIVersionAndKind(reference.Text("apiVersion"), reference.Text("kind"))
	return progress.Ref{Group: kind.Group, Kind: kind.Kind, Namespace: namespace, Name: reference.Text("name")}
}
