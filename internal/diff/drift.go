package diff

import (
	"encoding/json"
	"fmt"
	"iter"
	"maps"
	"reflect"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
)

// Holds reports whether a live object has all that its manifest asks for. An autoscaler may set the replicas.
func Holds(live, manifest *unstructured.Unstructured) bool {
	return Difference(manifest, live, ScaledByAutoscaler(live)) == ""
}

// Written reports whether a live workload shows its manifest, and nothing that the manifest has dropped.
func Written(live, manifest *unstructured.Unstructured) bool {
	leftovers := LeftoversOf(manifest, live)
	return Holds(live, manifest) && len(leftovers.Settings)+len(leftovers.Additions) == 0
}

// Undrifted reports whether it is plain, without asking the server, that writing a manifest again would change
// nothing. That the live object holds the manifest is not enough: a write replaces most lists, and some maps, whole.
func Undrifted(live, manifest *unstructured.Unstructured, ours Manager) bool {
	if !Written(live, manifest) || !slices.ContainsFunc(live.GetManagedFields(), ours) {
		return false
	}
	for _, entry := range live.GetManagedFields() {
		if !ours(entry) && entry.Subresource == "" && overlaps(manifest.Object, ManagedBy(entry)) {
			return false
		}
	}
	// A pod template's lists are full of defaults, and Written has looked at them.
	_, hasTemplate, _ := unstructured.NestedFieldNoCopy(manifest.Object, "spec", "template")
	group := manifest.GroupVersionKind().Group
	builtIn := group == appsv1.GroupName || group == batchv1.GroupName
	if hasTemplate && builtIn {
		return true
	}
	return sameLists(manifest.Object, live.Object)
}

// overlaps reports whether a set of managed fields has a part of a wanted list, a wanted map as a whole,
// or a field that is wanted to be null.
func overlaps(wanted, managed map[string]any) bool {
	for name, value := range wanted {
		below, isManaged := managed["f:"+name].(map[string]any)
		if !isManaged {
			continue
		}
		switch value := value.(type) {
		case nil, []any:
			return true
		case map[string]any:
			if len(below) == 0 || overlaps(value, below) {
				return true
			}
		}
	}
	return false
}

func sameLists(wanted, live map[string]any) bool {
	for name, value := range wanted {
		switch value := value.(type) {
		case []any:
			if items, _ := live[name].([]any); len(value)+len(items) > 0 && !reflect.DeepEqual(value, items) {
				return false
			}
		case map[string]any:
			if fields, _ := live[name].(map[string]any); !sameLists(value, fields) {
				return false
			}
		}
	}
	return true
}

// AppliedServerSide reports whether a live object holds a manifest, and our manager has applied nothing besides.
func AppliedServerSide(live, manifest *unstructured.Unstructured, ours Manager) bool {
	entries := live.GetManagedFields()
	i := slices.IndexFunc(entries, ours)
	return i >= 0 && Written(live, manifest) && !drops(ManagedBy(entries[i]), manifest.Object, live.Object)
}

// drops reports whether a manifest has less than the fields that its manager owns.
func drops(owned, wanted, live map[string]any) bool {
	for step := range owned {
		name, isField := strings.CutPrefix(step, "f:")
		if !isField {
			continue
		}
		value, declared := wanted[name]
		if !declared {
			return true
		}
		switch value := value.(type) {
		case map[string]any:
			liveFields := mapAt(live, name)
			ownedWhole := len(mapAt(owned, step)) == 0 && len(value) > 0
			if ownedWhole && !reflect.DeepEqual(value, liveFields) {
				return true
			}
			if drops(mapAt(owned, step), value, liveFields) {
				return true
			}
		case []any:
			if items, _ := live[name].([]any); len(items) > len(value) {
				return true
			}
		}
	}
	return false
}

// ScaledToZero reports whether a live workload has no replicas, although its manifest asks for some.
func ScaledToZero(live, manifest *unstructured.Unstructured) bool {
	if count, set, _ := unstructured.NestedInt64(live.Object, "spec", "replicas"); !set || count > 0 {
		return false
	}
	if wanted, set, _ := unstructured.NestedInt64(manifest.Object, "spec", "replicas"); set {
		return wanted > 0
	}
	// Kubernetes' own workloads default to one replica.
	return manifest.GroupVersionKind().Group == appsv1.GroupName
}

// Manager picks the managed fields of one tool, which may write under several names.
type Manager func(metav1.ManagedFieldsEntry) bool

// ScaledByAutoscaler reports whether a HorizontalPodAutoscaler was the last to set the replica count.
func ScaledByAutoscaler(live *unstructured.Unstructured) bool {
	return slices.ContainsFunc(live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Subresource == "scale" && entry.Manager == "kube-controller-manager"
	})
}

// ManagedBy is a set of fields, in which "f:NAME" is a field and "k:JSON" picks an item of a list. It is nil if there is none.
func ManagedBy(entry metav1.ManagedFieldsEntry) (managed map[string]any) {
	if entry.FieldsV1 == nil || json.Unmarshal(entry.FieldsV1.GetRawBytes(), &managed) != nil {
		return nil
	}
	return managed
}

// managedItems yields the key fields of each list item in a set of managed fields, and the set below it.
func managedItems(managed map[string]any) iter.Seq2[map[string]any, map[string]any] {
	return func(yield func(key, below map[string]any) bool) {
		for _, step := range slices.Sorted(maps.Keys(managed)) {
			var key map[string]any
			encoded, isItem := strings.CutPrefix(step, "k:")
			if isItem && json.Unmarshal([]byte(encoded), &key) == nil && len(key) > 0 && !yield(key, mapAt(managed, step)) {
				return
			}
		}
	}
}

// managedItem finds one item among them.
func managedItem(managed map[string]any, item any) (key, below map[string]any) {
	for key, below := range managedItems(managed) {
		if itemWith(key, []any{item}) != nil {
			return key, below
		}
	}
	return nil, nil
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
			key, below := managedItem(managed, item)
			// The fields that identify the item stay.
			below = maps.Clone(below)
			for name := range key {
				delete(below, "f:"+name)
			}
			rest[i] = without(item, below)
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
