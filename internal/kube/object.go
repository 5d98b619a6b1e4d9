package kube

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// RefOf names an object.
func RefOf(object *unstructured.Unstructured) progress.Ref {
	kind := object.GroupVersionKind()
	return progress.Ref{Group: kind.Group, Kind: kind.Kind, Namespace: object.GetNamespace(), Name: object.GetName()}
}

// Condition is one of an object's status conditions. Its zero value is a condition that is not there.
type Condition struct {
	Status          metav1.ConditionStatus
	Reason, Message string
}

// ConditionOf finds the condition of a type in an object of any kind.
func ConditionOf(object *unstructured.Unstructured, conditionType string) Condition {
	field, _, _ := unstructured.NestedFieldNoCopy(object.Object, "status", "conditions")
	entries, _ := field.([]any)
	for _, entry := range entries {
		if fields, _ := entry.(map[string]any); fields["type"] == conditionType {
			status, _ := fields["status"].(string)
			reason, _ := fields["reason"].(string)
			message, _ := fields["message"].(string)
			return Condition{Status: metav1.ConditionStatus(status), Reason: reason, Message: message}
		}
	}
	return Condition{}
}

// IsTrue reports whether the condition holds.
func (c Condition) IsTrue() bool { return c.Status == metav1.ConditionTrue }

// IsFalse reports whether the condition is known not to hold.
func (c Condition) IsFalse() bool { return c.Status == metav1.ConditionFalse }
