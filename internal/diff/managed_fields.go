package diff

import (
	"encoding/json"
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// Manager picks the managed fields of one tool, which may write under several names.
type Manager func(metav1.ManagedFieldsEntry) bool

// ScaledByAutoscaler reports whether a HorizontalPodAutoscaler was the last to set the replica count.
func ScaledByAutoscaler(live *unstructured.Unstructured) bool {
	for _, entry := range live.GetManagedFields() {
		if entry.Subresource == "scale" && entry.Manager == "kube-controller-manager" {
			return true
		}
	}
	return false
}

// ManagedBy is a set of fields, in which "f:NAME" is a field and "k:JSON" picks an item of a list. It is nil if there is none.
func ManagedBy(entry metav1.ManagedFieldsEntry) (managed map[string]any) {
	if entry.FieldsV1 == nil || json.Unmarshal(entry.FieldsV1.GetRawBytes(), &managed) != nil {
		return nil
	}
	return managed
}

// Overridden is the path of a field of the manifest's pod template that someone has changed since we wrote it,
// or "". A field that we still manage can differ only by the work of an admission webhook, so it does not count.
func Overridden(live, manifest *unstructured.Unstructured, ours Manager) string {
	template := knownTemplate(Adjusted(manifest, live))
	var rest any = map[string]any{"spec": map[string]any{"template": template}}
	written := false
	for _, entry := range live.GetManagedFields() {
		if managed := ManagedBy(entry); ours(entry) && managed != nil {
			rest = without(rest, managed)
			written = true
		}
	}
	fields, _ := rest.(map[string]any)
	if !written || template == nil {
		return ""
	}
	unmanaged := &unstructured.Unstructured{Object: fields}
	unmanaged.SetGroupVersionKind(manifest.GroupVersionKind())
	return Difference(unmanaged, live, false)
}

// knownTemplate is a built-in workload's pod template without the unknown fields, which Helm 3 lets the server drop.
func knownTemplate(manifest *unstructured.Unstructured) map[string]any {
	fields, _, _ := unstructured.NestedMap(manifest.Object, "spec", "template")
	var typed corev1.PodTemplateSpec
	if manifest.GroupVersionKind().Group != appsv1.GroupName || runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &typed) != nil {
		return nil
	}
	known, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(&typed)
	return known
}

// without removes a set of managed fields.
func without(node any, managed map[string]any) any {
	switch node := node.(type) {
	case map[string]any:
		rest := maps.Clone(node)
		for name, value := range node {
			if items, isList := value.([]any); isList {
				value = withoutSharedKeys(items, mergeKeys[name])
				rest[name] = value
			}
			if below, isManaged := managed["f:"+name].(map[string]any); len(below) > 0 {
				rest[name] = without(value, below)
			} else if isManaged {
				delete(rest, name)
			}
		}
		return rest
	case []any:
		rest := slices.Clone(node)
		for i, item := range node {
			fields, _ := item.(map[string]any)
			rest[i] = itemWithout(fields, managed)
		}
		return rest
	}
	return node
}

// mergeKeys are what a patch tells the items of a pod's lists apart by, where the server lets items share it.
var mergeKeys = map[string]string{
	"env": "name", "ports": "containerPort", "imagePullSecrets": "name", "hostAliases": "ip", "topologySpreadConstraints": "topologyKey",
}

// withoutSharedKeys drops the items that share a merge key. Helm's own patch may fold them into one.
func withoutSharedKeys(items []any, key string) []any {
	if key == "" {
		return items
	}
	keyOf := func(item any) string {
		fields, _ := item.(map[string]any)
		return fmt.Sprint(fields[key])
	}
	counts := map[string]int{}
	for _, item := range items {
		counts[keyOf(item)]++
	}
	return slices.DeleteFunc(slices.Clone(items), func(item any) bool { return counts[keyOf(item)] > 1 })
}

// itemWithout keeps the fields that identify the item.
func itemWithout(item, managed map[string]any) map[string]any {
	for step, value := range managed {
		var key map[string]any
		if json.Unmarshal([]byte(strings.TrimPrefix(step, "k:")), &key) != nil {
			continue
		}
		below, _ := value.(map[string]any)
		below = maps.Clone(below)
		matches := true
		for name, wanted := range key {
			if item[name] != nil && fmt.Sprint(item[name]) != fmt.Sprint(wanted) {
				matches = false
			}
			delete(below, "f:"+name)
		}
		if rest, _ := without(item, below).(map[string]any); matches {
			return rest
		}
	}
	return item
}
