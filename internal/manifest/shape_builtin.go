package manifest

import (
	"encoding/json"
	"maps"
	"reflect"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes/scheme"
)

// builtInShape is nil for a kind that is not compiled in.
func builtInShape(kind schema.GroupVersionKind) *shape {
	if kind == apiextensionsv1.SchemeGroupVersion.WithKind(crdKind.Kind) {
		return shapeOfType(reflect.TypeFor[apiextensionsv1.CustomResourceDefinition]())
	}
	if goType, known := scheme.Scheme.AllKnownTypes()[kind]; known {
		return shapeOfType(goType)
	}
	return nil
}

func shapeOfType(goType reflect.Type) *shape { return typeShapes{}.of(goType) }

// typeShapes remembers the shapes made so far, since a type may contain itself.
type typeShapes map[reflect.Type]*shape

func (made typeShapes) of(goType reflect.Type) *shape {
	if goType.Kind() == reflect.Pointer {
		return made.of(goType.Elem())
	}
	if known, ok := made[goType]; ok {
		return known
	}
	s := &shape{}
	made[goType] = s
	switch kind, zero := goType.Kind(), reflect.Zero(goType); {
	case reflect.PointerTo(goType).Implements(reflect.TypeFor[json.Unmarshaler]()):
		s.open, s.rule = true, mustDecodeAs(goType)
	case kind == reflect.Struct:
		s.kind, s.fields = "object", made.fieldsOf(goType)
	case kind == reflect.Map:
		s.kind, s.open, s.element = "object", true, made.of(goType.Elem())
	case kind == reflect.Slice && goType.Elem().Kind() == reflect.Uint8:
		s.kind, s.rule = "string", mustBeBase64
	case kind == reflect.Slice:
		s.kind, s.element = "array", made.of(goType.Elem())
	case kind == reflect.String:
		s.kind = "string"
	case kind == reflect.Bool:
		s.kind = "boolean"
	case zero.CanInt():
		s.kind, s.rule = "integer", mustDecodeAs(goType)
	case zero.CanFloat():
		s.kind = "number"
	default:
		s.open = true
	}
	return s
}

func (made typeShapes) fieldsOf(goType reflect.Type) map[string]*shape {
	fields := map[string]*shape{}
	for field := range goType.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case name == "" && field.Anonymous:
			maps.Copy(fields, made.of(field.Type).fields)
		case name != "" && name != "-":
			fields[name] = made.of(field.Type)
		}
	}
	if goType == reflect.TypeFor[corev1.Container]() {
		fields["image"] = &shape{kind: "string", rule: mustBeRendered}
	}
	return fields
}

// mustBeRendered is for an image, where the server would accept a template and only the kubelet would object.
func mustBeRendered(value any) string {
	if text, _ := value.(string); strings.Contains(text, "{{") {
		return "is no image: " + unrenderedTemplate
	}
	return ""
}

func mustDecodeAs(goType reflect.Type) func(any) string {
	fault := "has a value that it cannot take"
	switch goType {
	case reflect.TypeFor[resource.Quantity]():
		fault = "must be a quantity, such as 500m, 2 or 128Mi"
	case reflect.TypeFor[intstr.IntOrString]():
		fault = "must be a whole number or a string"
	case reflect.TypeFor[metav1.Time]():
		fault = "must be a time, such as 2026-01-31T12:00:00Z"
	case reflect.TypeFor[int32](), reflect.TypeFor[int64]():
		fault = "is out of range"
	}
	return func(value any) string {
		if encoded, err := json.Marshal(value); err != nil || json.Unmarshal(encoded, reflect.New(goType).Interface()) != nil {
			return fault
		}
		return ""
	}
}
