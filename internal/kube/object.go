package kube

import (
	"fmt"
	"strconv"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// RefOf names an object.
func RefOf(object *unstructured.Unstructured) progress.Ref {
	kind := object.GroupVersionKind()
	return progress.Ref{Group: kind.Group, Kind: kind.Kind, Namespace: object.GetNamespace(), Name: object.GetName()}
}

// Condition is a status condition of any kind of object. Its zero value is a condition that is not there.
type Condition struct {
	Type, Status, Reason, Message string
	// Severity is Cluster API's and Knative's addition: Error, Warning or Info.
	Severity string
	// Changed is its lastTransitionTime, or zero.
	Changed time.Time
	// Dated says that it names the generation that it describes, and Stale that this is an earlier one.
	Dated, Stale bool
}

// IsTrue reports whether the condition holds.
func (c Condition) IsTrue() bool { return c.Status == "True" }

// IsFalse reports whether the condition is known not to hold.
func (c Condition) IsFalse() bool { return c.Status == "False" }

// ConditionOf finds an object's condition of a type.
func ConditionOf(object *unstructured.Unstructured, conditionType string) Condition {
	for _, c := range ConditionsOf(object) {
		if c.Type == conditionType {
			return c
		}
	}
	return Condition{}
}

// ConditionsOf lists the conditions in an object's status.
func ConditionsOf(object *unstructured.Unstructured) []Condition {
	status, _ := object.Object["status"].(map[string]any)
	return ConditionsIn(status, object)
}

// ConditionsIn lists the conditions in a part of an object's status. It skips items of another shape.
func ConditionsIn(status map[string]any, object *unstructured.Unstructured) []Condition {
	items, _ := status["conditions"].([]any)
	var conditions []Condition
	for _, item := range items {
		fields, _ := item.(map[string]any)
		text := func(name string) string {
			switch value := fields[name]; value {
			case true, "true":
				return "True"
			case false, "false":
				return "False"
			default:
				text, _ := value.(string)
				return text
			}
		}
		generation, dated := ObservedGeneration(fields, object)
		changed, _ := time.Parse(time.RFC3339, text("lastTransitionTime"))
		if text("type") != "" {
			conditions = append(conditions, Condition{
				Type: text("type"), Status: text("status"), Reason: text("reason"), Message: text("message"),
				Severity: text("severity"), Changed: changed.UTC(),
				Dated: dated, Stale: dated && generation < object.GetGeneration(),
			})
		}
	}
	return conditions
}

// ObservedGeneration reads that field of an object's status, or of one of its conditions.
func ObservedGeneration(fields map[string]any, object *unstructured.Unstructured) (generation int64, ok bool) {
	// Some controllers write it as text, which may also be a hash.
	if text, isText := fields["observedGeneration"].(string); isText {
		generation, err := strconv.ParseInt(text, 10, 64)
		return generation, err == nil && generation <= object.GetGeneration()
	}
	generation, ok = fields["observedGeneration"].(int64)
	return generation, ok
}

func (c Condition) String() string {
	if c.Stale {
		return fmt.Sprintf("its condition %s describes an earlier generation", c.Type)
	}
	text := c.Type + "=" + c.Status
	if c.Reason != "" {
		text += " (" + c.Reason + ")"
	}
	if c.Message != "" {
		text += ": " + c.Message
	}
	return text
}
