package compare

import "k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

// ScaledByAutoscaler reports whether a HorizontalPodAutoscaler was the last to set the replica count.
func ScaledByAutoscaler(live *unstructured.Unstructured) bool {
	for _, entry := range live.GetManagedFields() {
		if entry.Subresource == "scale" && entry.Manager == "kube-controller-manager" {
			return true
		}
	}
	return false
}
