package compact

import "reflect"

// share returns a value that equals the given one, built as far as possible from the parts that the models have
// in the same places.
func share(value any, models []any) any {
	if len(models) == 0 {
		return value
	}
	for _, model := range models {
		if reflect.DeepEqual(value, model) {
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

func fieldsAt(models []any, key string) (found []any) {
	for _, model := range models {
		if fields, _ := model.(map[string]any); fields[key] != nil {
			found = append(found, fields[key])
		}
	}
	return found
}

func itemsAt(models []any, index int) (found []any) {
	for _, model := range models {
		if items, _ := model.([]any); index < len(items) {
			found = append(found, items[index])
		}
	}
	return found
}
