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

	"github.com/rollout-watch/kubectl-rollout-watch/internal/yamlfile"
)

// jsonSchema describes the fields of a kind, be that a custom or a built-in one.
type jsonSchema = apiextensionsv1.JSONSchemaProps

// fieldError is one field that does not fit. Its text never quotes a value.
type fieldError struct {
	field path
	text  string
	// unknown tells a field that should not be there from one with a wrong value.
	unknown bool
}

// builtInSchema is nil for a kind that is not compiled in.
func builtInSchema(kind schema.GroupVersionKind) *jsonSchema {
	goType := scheme.Scheme.AllKnownTypes()[kind]
	if kind == apiextensionsv1.SchemeGroupVersion.WithKind(crdKind.Kind) {
		goType = reflect.TypeFor[apiextensionsv1.CustomResourceDefinition]()
	}
	if goType == nil {
		return nil
	}
	return schemaOf(goType, map[reflect.Type]*jsonSchema{})
}

var (
	// header is the part that objects of every kind have.
	header = schemaOf(reflect.TypeFor[metav1.PartialObjectMetadata](), map[reflect.Type]*jsonSchema{})

	jsonTypes = map[reflect.Kind]string{
		reflect.String: "string", reflect.Bool: "boolean", reflect.Int32: "integer", reflect.Int64: "integer", reflect.Float64: "number",
	}
	// goFormats are the Go types that take only some values of their JSON type. A value is tried by decoding it.
	goFormats = map[string]struct {
		goType reflect.Type
		fault  string
	}{
		"go:Quantity":    {reflect.TypeFor[resource.Quantity](), "must be a quantity, such as 500m, 2 or 128Mi"},
		"go:IntOrString": {reflect.TypeFor[intstr.IntOrString](), "must be a whole number or a string"},
		"go:bytes":       {reflect.TypeFor[[]byte](), "is not valid base64"},
		"go:Time":        {reflect.TypeFor[metav1.Time](), "must be a time, such as 2026-01-31T12:00:00Z"},
		"go:int32":       {reflect.TypeFor[int32](), "is out of range"},
	}
)

// schemaOf describes what the API server decodes into a Go type. A struct may contain itself, so structs remembers them.
func schemaOf(goType reflect.Type, structs map[reflect.Type]*jsonSchema) *jsonSchema {
	for name, format := range goFormats {
		if format.goType == goType {
			return &jsonSchema{Type: jsonTypes[goType.Kind()], Format: name}
		}
	}
	switch kind := goType.Kind(); {
	case reflect.PointerTo(goType).Implements(reflect.TypeFor[json.Unmarshaler]()):
		return &jsonSchema{XPreserveUnknownFields: new(true)}
	case kind == reflect.Pointer:
		return schemaOf(goType.Elem(), structs)
	case kind == reflect.Slice:
		return &jsonSchema{Type: "array", Items: &apiextensionsv1.JSONSchemaPropsOrArray{Schema: schemaOf(goType.Elem(), structs)}}
	case kind == reflect.Map:
		return &jsonSchema{Type: "object", AdditionalProperties: &apiextensionsv1.JSONSchemaPropsOrBool{Schema: schemaOf(goType.Elem(), structs)}}
	case kind != reflect.Struct:
		return &jsonSchema{Type: jsonTypes[kind]}
	case structs[goType] == nil:
		properties := map[string]jsonSchema{}
		structs[goType] = &jsonSchema{Type: "object", Properties: properties}
		for field := range goType.Fields() {
			switch name, _, _ := strings.Cut(field.Tag.Get("json"), ","); {
			case name == "" && field.Anonymous:
				maps.Copy(properties, schemaOf(field.Type, structs).Properties)
			case name != "" && name != "-":
				properties[name] = *schemaOf(field.Type, structs)
			}
		}
	}
	return structs[goType]
}

// checkSchema finds the wrong types in a value, and the fields that the server would drop. The server cannot tell
// before a CRD is installed, and otherwise only for a request per object, in words that may quote a Secret.
//
// preserve allows unknown fields in the value itself. A list that has it passes it on to its items.
func checkSchema(schema *jsonSchema, value any, at path, preserve bool) (found []fieldError) {
	if schema == nil || value == nil {
		return nil
	}
	if typeNames[schema.Type] != "" && !fits(schema.Type, value) {
		return wrongType(at, schema.Type, value)
	}
	if format, ok := goFormats[schema.Format]; ok {
		encoded, _ := json.Marshal(value) // It has come from JSON.
		if json.Unmarshal(encoded, reflect.New(format.goType).Interface()) != nil {
			return wrongValue(at, format.fault)
		}
	}
	preserve = preserve || ptr.Deref(schema.XPreserveUnknownFields, false)
	if items, isList := value.([]any); isList && schema.Items != nil {
		for i, item := range items {
			found = append(found, checkSchema(schema.Items.Schema, item, at.Then(yamlfile.Item(i)), preserve)...)
		}
	}
	fields, _ := value.(map[string]any)
	properties := schema.Properties
	if schema.XEmbeddedResource {
		properties = maps.Collect(maps.All(properties))
		maps.Copy(properties, header.Properties)
	}
	for _, name := range slices.Sorted(maps.Keys(fields)) {
		switch property, declared := properties[name]; {
		case declared:
			found = append(found, checkSchema(&property, fields[name], at.Then(name), false)...)
		case schema.AdditionalProperties != nil:
			found = append(found, checkSchema(schema.AdditionalProperties.Schema, fields[name], at.Then(name), false)...)
		case !preserve:
			found = append(found, unknownField(at.Then(name), slices.Collect(maps.Keys(properties))))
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
