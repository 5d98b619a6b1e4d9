package health

import (
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/annotation"
)

type condition = annotation.Condition

// status is an object's status, or a part of it that has conditions of its own.
type status struct {
	object     *unstructured.Unstructured
	fields     map[string]any
	conditions []condition
	// dated says that it has an observedGeneration, and stale that this is an earlier one.
	dated, stale bool
}

func statusOf(object *unstructured.Unstructured) *status {
	return partOf(object, mapAt(object.Object, "status"))
}

func partOf(object *unstructured.Unstructured, fields map[string]any) *status {
	observed, dated := annotation.ObservedGeneration(fields, object)
	conditions := annotation.ConditionsIn(fields, object)
	return &status{object: object, fields: fields, conditions: conditions, dated: dated, stale: dated && observed < object.GetGeneration()}
}

func (s *status) spec() map[string]any { return mapAt(s.object.Object, "spec") }

// isSilent reports whether no controller has written the status. The Gateway API's CRDs give it a default, whose
// conditions are dated 1970.
func (s *status) isSilent() bool {
	isWritten := func(c condition) bool { return c.Changed.Unix() != 0 }
	return isEmpty(s.fields) || len(s.conditions) > 0 && !slices.ContainsFunc(s.conditions, isWritten)
}

// isBehind reports whether the whole status describes an earlier generation. An expression may read any part of it,
// which is then as old as its conditions.
func (s *status) isBehind(byExpression bool) bool {
	if s.dated {
		return s.stale
	}
	stale := where(s.conditions, func(c condition) bool { return c.Stale })
	if len(stale) == 0 || slices.ContainsFunc(s.conditions, isCurrent) {
		return false
	}
	return byExpression || slices.ContainsFunc(stale, isAboutSpec)
}

// find returns the first of these types of condition that is there, or the zero value. Of a type that is there several
// times, as in a list that is kept as a history, it returns the latest.
func (s *status) find(types ...string) (found condition) {
	for _, wanted := range types {
		for _, c := range s.conditions {
			isLatest := found.Type == "" || c.Changed.After(found.Changed)
			if c.Type == wanted && isLatest {
				found = c
			}
		}
		if found.Type != "" {
			break
		}
	}
	return found
}

// listConditions names each condition's status and reason.
func (s *status) listConditions() string {
	var list []string
	for _, c := range s.conditions {
		c.Message = ""
		list = append(list, c.String())
	}
	return strings.Join(list, ", ")
}

// mapAt is the map in a field, or nil.
func mapAt(fields map[string]any, name string) map[string]any {
	nested, _ := fields[name].(map[string]any)
	return nested
}

// text is the first of these fields that holds some.
func text(fields map[string]any, names ...string) string {
	for _, name := range names {
		if value, _ := fields[name].(string); value != "" {
			return value
		}
	}
	return ""
}

// count is the first of these fields that holds a number.
func count(fields map[string]any, names ...string) (n int64, ok bool) {
	for _, name := range names {
		if n, ok = fields[name].(int64); ok {
			break
		}
	}
	return n, ok
}

// isEmpty reports whether a value holds nothing but empty maps and lists, as the defaults of a CRD can.
func isEmpty(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		for _, field := range value {
			if !isEmpty(field) {
				return false
			}
		}
		return true
	case []any:
		return len(value) == 0
	}
	return value == nil || value == ""
}

func isCurrent(c condition) bool { return c.Dated && !c.Stale }

func where(conditions []condition, matches func(condition) bool) []condition {
	return slices.DeleteFunc(slices.Clone(conditions), func(c condition) bool { return !matches(c) })
}
