package manifest

import (
	"encoding/json"
	"maps"
	"reflect"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes/scheme"
	kubejson "sigs.k8s.io/json"
)

// builtInChecker is nil for a kind that is not compiled in.
func builtInChecker(kind schema.GroupVersionKind) checker {
	goType := scheme.Scheme.AllKnownTypes()[kind]
	if kind == apiextensionsv1.SchemeGroupVersion.WithKind(crdKind.Kind) {
		goType = reflect.TypeFor[apiextensionsv1.CustomResourceDefinition]()
	}
	if goType == nil {
		return nil
	}
	decoder := strictDecoder{root: goType}
	return func(object map[string]any) []complaint {
		return sorted(append(decoder.locate(object, nil), decoder.unrenderedImages(object, nil)...))
	}
}

var headerFields = []string{"apiVersion", "kind", "metadata"}

// checkHeader checks the part that objects of every kind have.
func checkHeader(object map[string]any) []complaint { return checkHeaderAt(object, nil) }

// checkHeaderAt is for an object that is embedded in another.
func checkHeaderAt(object map[string]any, at path) []complaint {
	header := map[string]any{}
	for _, name := range headerFields {
		header[name] = object[name]
	}
	return sorted(strictDecoder{root: reflect.TypeFor[metav1.PartialObjectMetadata](), depth: len(at)}.locate(header, at))
}

// strictDecoder judges fields with the API server's own decoder. That stops at the first wrong type, loses the place
// in a list and quotes the value, so its errors are not shown: the fields that it refuses are found and worded here.
type strictDecoder struct {
	root reflect.Type
	// depth is how many steps of each path lead to the root.
	depth int
}

// accepts decodes an object that holds nothing but the value, at its path.
func (d strictDecoder) accepts(value any, at path) bool {
	for _, step := range slices.Backward(at[d.depth:]) {
		if _, isItem := indexOf(step); isItem {
			value = []any{value}
		} else {
			value = map[string]any{step: value}
		}
	}
	encoded, err := json.Marshal(value)
	if err != nil {
		return false
	}
	unknown, err := kubejson.UnmarshalStrict(encoded, reflect.New(d.root).Interface(), kubejson.DisallowUnknownFields)
	return err == nil && len(unknown) == 0
}

// locate narrows a refusal down to the innermost values that are refused. A sound object is decoded once.
func (d strictDecoder) locate(value any, at path) (complaints []complaint) {
	if d.accepts(value, at) {
		return nil
	}
	goType := d.typeAt(at)
	if goType == nil {
		siblings := fieldsOf(d.typeAt(at[:len(at)-1]))
		return []complaint{unknownField(at, slices.Collect(maps.Keys(siblings)))}
	}
	if !decodesItself(goType) && d.accepts(emptied(value), at) {
		for step, inner := range children(value) {
			complaints = append(complaints, d.locate(inner, at.then(step))...)
		}
		return complaints
	}
	return []complaint{misfit(at, goType, value)}
}

// emptied is a map or list without its content. Any other value stays as it is.
func emptied(value any) any {
	switch value.(type) {
	case map[string]any:
		return map[string]any{}
	case []any:
		return []any{}
	}
	return value
}

// unrenderedImages finds a template in a container's image, which the server accepts and only the kubelet refuses.
// In any string but an image, a name or a namespace, "{{ }}" is left alone: it may be meant for another program.
func (d strictDecoder) unrenderedImages(value any, at path) (complaints []complaint) {
	fields, _ := value.(map[string]any)
	image, _ := fields["image"].(string)
	if strings.Contains(image, "{{") && d.typeAt(at) == reflect.TypeFor[corev1.Container]() {
		return []complaint{wrongValue(at.then("image"), "is no image: "+unrenderedTemplate)}
	}
	for step, inner := range children(value) {
		complaints = append(complaints, d.unrenderedImages(inner, append(at, step))...)
	}
	return complaints
}

// typeAt is nil for a field that the type does not have.
func (d strictDecoder) typeAt(at path) reflect.Type {
	goType := d.root
	for _, step := range at[d.depth:] {
		if kind := goType.Kind(); kind == reflect.Map || kind == reflect.Slice {
			goType = goType.Elem()
		} else {
			goType = fieldsOf(goType)[step]
		}
		if goType == nil {
			return nil
		}
		if goType.Kind() == reflect.Pointer {
			goType = goType.Elem()
		}
	}
	return goType
}

// fieldsOf gives a struct's fields by their names in JSON.
func fieldsOf(goType reflect.Type) map[string]reflect.Type {
	if goType.Kind() != reflect.Struct {
		return nil
	}
	fields := map[string]reflect.Type{}
	for field := range goType.Fields() {
		switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
		case name == "" && field.Anonymous:
			maps.Copy(fields, fieldsOf(field.Type))
		case name != "" && name != "-":
			fields[name] = field.Type
		}
	}
	return fields
}

var (
	// spelledTypes are written in a way of their own.
	spelledTypes = map[reflect.Type]string{
		reflect.TypeFor[resource.Quantity]():  "must be a quantity, such as 500m, 2 or 128Mi",
		reflect.TypeFor[intstr.IntOrString](): "must be a whole number or a string",
		reflect.TypeFor[metav1.Time]():        "must be a time, such as 2026-01-31T12:00:00Z",
	}
	jsonTypes = map[reflect.Kind]string{
		reflect.Struct: "object", reflect.Map: "object", reflect.Slice: "array", reflect.String: "string",
		reflect.Bool: "boolean", reflect.Int32: "integer", reflect.Int64: "integer", reflect.Float64: "number",
	}
)

// misfit says why a value was refused as a Go type.
func misfit(at path, goType reflect.Type, value any) complaint {
	wanted := jsonTypes[goType.Kind()]
	fault := "has a value that it cannot take"
	switch {
	case spelledTypes[goType] != "":
		return wrongValue(at, spelledTypes[goType])
	case wanted == "" || decodesItself(goType):
		return wrongValue(at, fault)
	case goType == reflect.TypeFor[[]byte]():
		wanted = "string"
		fault = "is not valid base64"
	case wanted == "integer":
		fault = "is out of range"
	}
	if fits(wanted, value) {
		return wrongValue(at, fault)
	}
	return wrongType(at, wanted, value)
}

func decodesItself(goType reflect.Type) bool {
	return reflect.PointerTo(goType).Implements(reflect.TypeFor[json.Unmarshaler]())
}
