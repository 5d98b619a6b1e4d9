package kinds

import (
	"cmp"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Autoscaler is a HorizontalPodAutoscaler, or a ScaledObject or HTTPScaledObject of KEDA.
type Autoscaler struct {
	// Target is the workload. An autoscaler need not give its group.
	Target progress.Ref
	// Minimum is the least count of replicas that it allows.
	Minimum int
	// Paused says that it leaves the count as it is.
	Paused bool
}

// AutoscalerOf is nil for an object of any other kind.
func AutoscalerOf(object *unstructured.Unstructured) *Autoscaler {
	spec := FieldsOf(object).Part("spec")
	a := &Autoscaler{Target: refIn(spec.Part("scaleTargetRef"), object.GetNamespace())}
	a.Target.Kind = cmp.Or(a.Target.Kind, Deployment.Kind)
	switch object.GetKind() {
	case "HorizontalPodAutoscaler":
		a.Minimum = spec.IntOr(1, "minReplicas")
	case "HTTPScaledObject":
		a.Minimum = spec.Int("replicas", "min")
	case "ScaledObject":
		annotations := object.GetAnnotations()
		a.Minimum = spec.IntOr(spec.Int("minReplicaCount"), "idleReplicaCount")
		a.Paused = annotations["autoscaling.keda.sh/paused"] == "true" || annotations["autoscaling.keda.sh/paused-scale-out"] == "true"
		if held, err := strconv.Atoi(annotations["autoscaling.keda.sh/paused-replicas"]); err == nil {
			a.Minimum, a.Paused = held, false
		}
	default:
		return nil
	}
	return a
}

// Scales reports whether the autoscaler, which may be nil, is a workload's.
func (a *Autoscaler) Scales(workload progress.Ref) bool {
	return a != nil && a.Target.Kind == workload.Kind && a.Target.Namespace == workload.Namespace && a.Target.Name == workload.Name
}

// MayIdle reports whether the autoscaler may leave a workload at zero replicas.
func (a *Autoscaler) MayIdle(workload progress.Ref) bool {
	if !a.Scales(workload) {
		return false
	}
	return a.Minimum == 0 || a.Paused
}
