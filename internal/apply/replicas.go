package apply

import (
	"slices"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/diff"
)

// DefaultReplicas is what the server gives a workload that names no count.
const DefaultReplicas = 1

// Replicas is a workload's replica count, and whether it has one.
func Replicas(workload *unstructured.Unstructured) (count int64, declared bool) {
	count, declared, _ = unstructured.NestedInt64(workload.Object, "spec", "replicas")
	return count, declared
}

// OwnsReplicas reports whether a server-side apply without a replica count would reset that of a live workload.
func (w Writer) OwnsReplicas(live *unstructured.Unstructured) bool {
	return w.ServerSide && slices.ContainsFunc(live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		spec, _ := diff.ManagedBy(entry)["f:spec"].(map[string]any)
		return entry.Manager == w.FieldManager && spec["f:replicas"] != nil
	})
}

// withKeptReplicas is for a write that sends the whole object. With KeepReplicas it adds the live count, which stays
// ours until the autoscaler sets another.
func (w Writer) withKeptReplicas(desired, live *unstructured.Unstructured) *unstructured.Unstructured {
	if !w.KeepReplicas || live == nil {
		return desired
	}
	desired = desired.DeepCopy()
	count, _ := Replicas(live)
	_ = unstructured.SetNestedField(desired.Object, count, "spec", "replicas") // the server refuses a malformed spec
	return desired
}

// original is for a three-way patch. With KeepReplicas it hides the earlier count, so that the patch does not remove it.
func (w Writer) original(earlier []byte) []byte {
	if !w.KeepReplicas {
		return earlier
	}
	if without, err := jsonpatch.MergePatch(earlier, []byte(`{"spec":{"replicas":null}}`)); err == nil {
		return without
	}
	return earlier
}
