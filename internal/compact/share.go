package compact

import (
	"bytes"
	"encoding/json"
	"maps"
	"slices"
)

// share returns a value that equals the given one, built as far as possible from the parts that the models have
// in the same places.
func share(value any, models []any) any {
	if len(models) == 0 {
		return value
	}
	for _, model := range models {
		if equal(value, model) {
			return model
		}
	}
	switch value := value.(type) {
	case map[string]any:
		fields := make(map[string]any, len(value))
		for key, field := range value {
			fields[key] = share(field, fieldsAt(models, key))
		}
		return fields
	case []any:
		items := make([]any, len(value))
		for i, item := range value {
			items[i] = share(item, itemsAt(models, i))
		}
		return items
	}
	return value
}

// equal is reflect.DeepEqual for the types of JSON, at a fraction of its cost.
func equal(a, b any) bool {
	switch a := a.(type) {
	case map[string]any:
		b, isMap := b.(map[string]any)
		return isMap && maps.EqualFunc(a, b, equal)
	case []any:
		b, isList := b.([]any)
		return isList && slices.EqualFunc(a, b, equal)
	case json.RawMessage:
		b, isPacked := b.(json.RawMessage)
		return isPacked && bytes.Equal(a, b)
	case nil, string, bool, int64, float64:
		return a == b
	}
	return false
}

func fieldsAt(models []any, key string) []any {
	found := make([]any, 0, len(models))
	for _, model := range models {
		if fields, _ := model.(map[string]any); fields[key] != nil {
			found = append(found, fields[key])
		}
	}
	return found
}

func itemsAt(models []any, index int) []any {
	found := make([]any, 0, len(models))
	for _, model := range models {
		if items, _ := model.([]any); index < len(items) {
			found = append(found, items[index])
		}
	}
	return found
}
