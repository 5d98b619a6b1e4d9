package manifest

import (
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"math"
	"slices"
	"strings"
)

// shape is what the API server accepts as a value, from a Go type or a CRD's schema. A decoder would tell much
// the same, but it stops at the first wrong type, loses the place in a list, and quotes the value.
// A nil shape accepts anything.
type shape struct {
	// kind is a JSON Schema type, or empty for any.
	kind string
	// fields are an object's known fields. With open, it may have others, which are like element.
	fields map[string]*shape
	open   bool
	// element is a list's items, or a map's values.
	element *shape
	// rule checks what the kind does not. It returns the end of a sentence that starts with the field, or "".
	rule func(value any) string
}

// complaint is one field that does not fit. Its text never quotes a value.
type complaint struct {
	field path
	text  string
	// unknown tells a field that should not be there from one with a wrong value.
	unknown bool
}

func (s *shape) check(value any) []complaint {
	var complaints []complaint
	s.walk(value, make(path, 0, 16), &complaints)
	slices.SortFunc(complaints, func(a, b complaint) int { return slices.Compare(a.field, b.field) })
	return complaints
}

func (s *shape) walk(value any, at path, complaints *[]complaint) {
	if s == nil || value == nil {
		return
	}
	if fault := s.fault(value); fault != "" {
		*complaints = append(*complaints, complaint{field: at.clone(), text: at.String() + " " + fault})
		return
	}
	switch value := value.(type) {
	case []any:
		for i, item := range value {
			s.element.walk(item, append(at, position(i)), complaints)
		}
	case map[string]any:
		for name, inner := range value {
			if field, known := s.fields[name]; known {
				field.walk(inner, append(at, name), complaints)
			} else if s.open {
				s.element.walk(inner, append(at, name), complaints)
			} else {
				*complaints = append(*complaints, unknownField(append(at.clone(), name), slices.Collect(maps.Keys(s.fields))))
			}
		}
	}
}

func unknownField(field path, known []string) complaint {
	text := fmt.Sprintf("unknown field %q%s", field.String(), didYouMean(field[len(field)-1], known))
	return complaint{field: field, text: text, unknown: true}
}

func (s *shape) fault(value any) string {
	found := kindOf(value)
	if s.kind == "" || s.kind == found || s.kind == "number" && found == "integer" {
		if s.rule == nil {
			return ""
		}
		return s.rule(value)
	}
	fault := fmt.Sprintf("must be %s, but is %s", kindNames[s.kind], describe(value))
	text, _ := value.(string)
	switch {
	case strings.Contains(text, "{{"):
		return fault + ": " + unrenderedTemplate
	case s.kind == "string" && found == "boolean":
		return fault + " (as are yes, no, on and off in YAML); put it in quotes"
	case s.kind == "string" && (found == "integer" || found == "number"):
		return fault + "; put it in quotes"
	case s.kind != "object" && s.kind != "array" && found == "string" && json.Valid([]byte(text)):
		return fault + "; remove the quotes"
	}
	return fault
}

var kindNames = map[string]string{
	"object": "a map", "array": "a list", "string": "a string", "boolean": "a boolean",
	"integer": "a whole number", "number": "a number", "null": "nothing",
}

func kindOf(value any) string {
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
	switch kind := kindOf(value); kind {
	case "integer":
		return "a number"
	case "number":
		return "a number with a fraction"
	default:
		return kindNames[kind]
	}
}

func mustBeBase64(value any) string {
	text, _ := value.(string)
	if _, err := base64.StdEncoding.DecodeString(text); err != nil {
		return "is not valid base64"
	}
	return ""
}
