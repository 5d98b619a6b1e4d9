package manifest

import (
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"reflect"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/utils/ptr"
	kubejson "sigs.k8s.io/json"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/yamlfile"
)

// checker finds the unknown fields and the wrong types in an object, without a server.
type checker func(object map[string]any) []fieldError

// fieldError is one field that does not fit. Its text never quotes a value.
type fieldError struct {
	field path
	text  string
	// unknown tells a field that should not be there from one with a wrong value.
	unknown bool
}

// builtInChecker is nil for a kind that is not compiled in.
func builtInChecker(kind schema.GroupVersionKind) checker {
	goType := scheme.Scheme.AllKnownTypes()[kind]
	if kind == apiextensionsv1.SchemeGroupVersion.WithKind(kinds.CRD.Kind) {
		goType = reflect.TypeFor[apiextensionsv1.CustomResourceDefinition]()
	}
	if goType == nil {
		return nil
	}
	return func(object map[string]any) []fieldError { return checkType(goType, object, nil) }
}

var headerFields = []string{"apiVersion", "kind", "metadata"}

// checkHeader checks the part that objects of every kind have.
func checkHeader(object map[string]any) []fieldError { return checkHeaderAt(object, nil) }

func checkHeaderAt(object map[string]any, at path) []fieldError {
	header := map[string]any{}
	for _, name := range headerFields {
		header[name] = object[name]
	}
	return checkType(reflect.TypeFor[metav1.PartialObjectMetadata](), header, at)
}

// checkType judges a value with the API server's own decoder. That stops at the first wrong type, loses the position
// in a list and quotes the value, so a refused value is decoded again part by part. A sound one is decoded once.
func checkType(goType reflect.Type, value any, at path) (found []fieldError) {
	if goType.Kind() == reflect.Pointer {
		goType = goType.Elem()
	}
	encoded, _ := json.Marshal(value) // It has come from JSON.
	unknown, err := kubejson.UnmarshalStrict(encoded, reflect.New(goType).Interface(), kubejson.DisallowUnknownFields)
	if err == nil && len(unknown) == 0 {
		return nil
	}
	wanted := jsonTypes[goType.Kind()]
	switch {
	case specialTypes[goType] != "":
		return wrongValue(at, specialTypes[goType])
	case reflect.PointerTo(goType).Implements(reflect.TypeFor[json.Unmarshaler]()):
		return wrongValue(at, "has a value that it cannot take")
	case !fits(wanted, value):
		return wrongType(at, wanted, value)
	case wanted == "array":
		for i, item := range value.([]any) {
			found = append(found, checkType(goType.Elem(), item, at.Then(yamlfile.Item(i)))...)
		}
		return found
	case wanted != "object":
		return wrongValue(at, "is out of range")
	}
	known := fieldsOf(goType)
	fields := value.(map[string]any)
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		switch {
		case goType.Kind() == reflect.Map:
			found = append(found, checkType(goType.Elem(), fields[name], at.Then(name))...)
		case known[name] != nil:
			found = append(found, checkType(known[name], fields[name], at.Then(name))...)
		default:
			found = append(found, unknownField(at.Then(name), slices.Collect(maps.Keys(known))))
		}
	}
	return found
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
	// specialTypes have a syntax of their own.
	specialTypes = map[reflect.Type]string{
		reflect.TypeFor[resource.Quantity]():  "must be a quantity, such as 500m, 2 or 128Mi",
		reflect.TypeFor[intstr.IntOrString](): "must be a whole number or a string",
		reflect.TypeFor[[]byte]():             "is not valid base64",
		reflect.TypeFor[metav1.Time]():        "must be a time, such as 2026-01-31T12:00:00Z",
	}
	jsonTypes = map[reflect.Kind]string{
		reflect.Struct: "object", reflect.Map: "object", reflect.Slice: "array", reflect.String: "string",
		reflect.Bool: "boolean", reflect.Int32: "integer", reflect.Int64: "integer", reflect.Float64: "number",
	}
)

// customChecker is nil if the CRD has no schema for the version.
func customChecker(crd *apiextensionsv1.CustomResourceDefinitionSpec, versionName string) checker {
	for _, version := range crd.Versions {
		if version.Name != versionName || version.Schema == nil || version.Schema.OpenAPIV3Schema == nil {
			continue
		}
		if crd.PreserveUnknownFields {
			return checkHeader
		}
		root := *version.Schema.OpenAPIV3Schema
		root.XEmbeddedResource = true
		return func(object map[string]any) []fieldError { return checkSchema(&root, object, nil, false) }
	}
	return nil
}

// checkSchema finds the wrong types in a custom resource, and the fields that the server would prune. The server
// cannot tell before the CRD is installed, and after that only for a request per object.
//
// A list that preserves unknown fields passes that on to its items, as preserve.
func checkSchema(schema *apiextensionsv1.JSONSchemaProps, value any, at path, preserve bool) (found []fieldError) {
	if schema == nil || value == nil {
		return nil
	}
	if typeNames[schema.Type] != "" && !fits(schema.Type, value) {
		return wrongType(slices.Clone(at), schema.Type, value)
	}
	preserve = preserve || ptr.Deref(schema.XPreserveUnknownFields, false)
	switch value := value.(type) {
	case []any:
		if schema.Items == nil {
			return nil
		}
		for i, item := range value {
			found = append(found, checkSchema(schema.Items.Schema, item, append(at, yamlfile.Item(i)), preserve)...)
		}
	case map[string]any:
		return checkProperties(schema, value, at, preserve)
	}
	return found
}

func checkProperties(schema *apiextensionsv1.JSONSchemaProps, fields map[string]any, at path, preserve bool) (found []fieldError) {
	var header []string
	if schema.XEmbeddedResource {
		header = headerFields
		found = checkHeaderAt(fields, at)
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		value := fields[name]
		property, declared := schema.Properties[name]
		switch {
		case slices.Contains(header, name):
		case declared:
			found = append(found, checkSchema(&property, value, append(at, name), false)...)
		case schema.AdditionalProperties != nil:
			found = append(found, checkSchema(schema.AdditionalProperties.Schema, value, append(at, name), false)...)
		case !preserve:
			known := slices.AppendSeq(slices.Clone(header), maps.Keys(schema.Properties))
			found = append(found, unknownField(at.Then(name), known))
		}
	}
	return found
}

func unknownField(field path, known []string) fieldError {
	text := fmt.Sprintf("unknown field %q%s", field.String(), didYouMean(field[len(field)-1], known))
	return fieldError{field: field, text: text, unknown: true}
}

// wrongValue takes the end of a sentence that starts with the field.
func wrongValue(field path, fault string) []fieldError {
	return []fieldError{{field: field, text: field.String() + " " + fault}}
}

// wrongType takes the JSON Schema type that the value should have had.
func wrongType(field path, wanted string, value any) []fieldError {
	found := typeOf(value)
	text, _ := value.(string)
	wantsScalar := wanted != "object" && wanted != "array"
	fault := fmt.Sprintf("must be %s, but is %s", typeNames[wanted], describe(value))
	switch {
	case strings.Contains(text, "{{"):
		fault += ": " + yamlfile.UnrenderedTemplate
	case wanted == "string" && found == "boolean":
		fault += " (as are yes, no, on and off in YAML); put it in quotes"
	case wanted == "string" && fits("number", value):
		fault += "; put it in quotes"
	case wantsScalar && json.Valid([]byte(text)):
		fault += "; remove the quotes"
	}
	return wrongValue(field, fault)
}

// typeNames are the types of JSON Schema in plain words.
var typeNames = map[string]string{
	"object": "a map", "array": "a list", "string": "a string", "boolean": "a boolean",
	"integer": "a whole number", "number": "a number", "null": "nothing",
}

func fits(wanted string, value any) bool {
	found := typeOf(value)
	if wanted == "number" && found == "integer" {
		return true
	}
	return found == wanted
}

func typeOf(value any) string {
	switch value := value.(type) {
	case map[string]any:
		return "object"
	case []any:
		return "array"
	case string:
		return "string"
	case bool:
		return "boolean"
	case int64:
		return "integer"
	case float64:
		if value == math.Trunc(value) { // It is sent without its ".0".
			return "integer"
		}
		return "number"
	}
	return "null"
}

func describe(value any) string {
	switch found := typeOf(value); found {
	case "integer":
		return "a number"
	case "number":
		return "a number with a fraction"
	default:
		return typeNames[found]
	}
}
