package manifest

import (
	"encoding/json"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// stripExport removes what the server set from an object that "kubectl get" printed. Those fields describe one
// object at one time, so a write that carries them conflicts. Any other object is left as kubectl would send it,
// even with a resourceVersion, which on its own asks for that conflict.
func stripExport(object *unstructured.Unstructured) {
	created := object.GetCreationTimestamp()
	versionAndStatus := object.GetResourceVersion() != "" && object.Object["status"] != nil
	exported := object.GetUID() != "" || !created.IsZero() || versionAndStatus
	if !exported {
		return
	}
	switch object.GroupVersionKind().GroupKind() {
	case schema.GroupKind{Kind: "Service"}:
		stripAllocatedAddress(object)
	case schema.GroupKind{Group: batchv1.GroupName, Kind: "Job"}:
		stripGeneratedSelector(object)
	}
	remove(object, nil, "status")
	remove(object, path{"metadata"}, "uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp",
		"deletionGracePeriodSeconds", "selfLink", "managedFields")
	remove(object, path{"metadata", "annotations"}, corev1.LastAppliedConfigAnnotation,
		"deployment.kubernetes.io/revision", appsv1.DeprecatedTemplateGeneration)
	if len(object.GetAnnotations()) == 0 {
		remove(object, path{"metadata"}, "annotations")
	}
	// Older servers print a null here, which would make every apply a change.
	if stamp, found, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", "template", "metadata", "creationTimestamp"); found && stamp == nil {
		remove(object, path{"spec", "template", "metadata"}, "creationTimestamp")
	}
}

// stripAllocatedAddress removes a Service's address only when the last apply proves that nobody chose it.
func stripAllocatedAddress(object *unstructured.Unstructured) {
	var applied corev1.Service
	if json.Unmarshal([]byte(object.GetAnnotations()[corev1.LastAppliedConfigAnnotation]), &applied) != nil {
		return
	}
	address, _, _ := unstructured.NestedString(object.Object, "spec", "clusterIP")
	if applied.Spec.ClusterIP == "" && len(applied.Spec.ClusterIPs) == 0 && address != corev1.ClusterIPNone {
		remove(object, path{"spec"}, "clusterIP", "clusterIPs")
	}
}

// stripGeneratedSelector removes the old Job's UID, with which the server refuses a new one.
func stripGeneratedSelector(object *unstructured.Unstructured) {
	if manual, _, _ := unstructured.NestedBool(object.Object, "spec", "manualSelector"); manual {
		return
	}
	remove(object, path{"spec"}, "selector")
	for _, labels := range []path{{"metadata", "labels"}, {"spec", "template", "metadata", "labels"}} {
		remove(object, labels, batchv1.ControllerUidLabel, "controller-uid")
	}
}

func remove(object *unstructured.Unstructured, parent path, names ...string) {
	for _, name := range names {
		unstructured.RemoveNestedField(object.Object, parent.Then(name)...)
	}
}
