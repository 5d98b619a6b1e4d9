package kinds

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
)

// GroupKindOf is an object's kind, without its version.
func GroupKindOf(object *unstructured.Unstructured) schema.GroupKind {
	return object.GroupVersionKind().GroupKind()
}

// OfOwner returns what is known about the kind of an owner.
func OfOwner(owner *metav1.OwnerReference) *Kind {
	return Of(schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind())
}

// Decode gives an object, or the field at a path, its Go type. It is not ok if that is missing or malformed. Fields
// of another shape then stay unset, and the rest is read.
func Decode[T any](object *unstructured.Unstructured, path ...string) (typed T, ok bool) {
	value, _, _ := unstructured.NestedFieldNoCopy(object.Object, path...)
	encoded, err := utiljson.Marshal(value)
	ok = value != nil && err == nil && utiljson.Unmarshal(encoded, &typed) == nil
	return typed, ok
}

// As is [Decode] for a caller that makes do with what can be read.
func As[T any](object *unstructured.Unstructured, path ...string) T {
	typed, _ := Decode[T](object, path...)
	return typed
}
