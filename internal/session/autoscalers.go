package session

import (
	"cmp"
	"slices"
	"strconv"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// minimum is the least count of replicas that an autoscaler allows.
type minimum struct {
	replicas   int
	autoscaler fact.UID
}

// minimaOf finds the autoscalers among the targets, and maps each workload that one scales to its minimum.
func minimaOf(targets []Target) map[progress.Ref]minimum {
	minima := map[progress.Ref]minimum{}
	for _, t := range targets {
		if workload, least, ok := minimumOf(t.Object); ok && t.Goal != Vanish {
			minima[workload] = minimum{least, fact.UID(t.Object.GetUID())}
		}
	}
	return minima
}

func minimumOf(scaler *unstructured.Unstructured) (workload progress.Ref, least int, ok bool) {
	name, _, _ := unstructured.NestedString(scaler.Object, "spec", "scaleTargetRef", "name")
	kind, _, _ := unstructured.NestedString(scaler.Object, "spec", "scaleTargetRef", "kind")
	if name == "" {
		return workload, 0, false
	}
	// The group is left out, since an autoscaler need not give one.
	workload = progress.Ref{Kind: cmp.Or(kind, kinds.Deployment.Kind), Namespace: scaler.GetNamespace(), Name: name}
	number := func(fallback int, field ...string) int {
		if n, found, _ := unstructured.NestedInt64(scaler.Object, field...); found {
			return int(n)
		}
		return fallback
	}
	switch scaler.GetKind() {
	case "HorizontalPodAutoscaler":
		return workload, number(1, "spec", "minReplicas"), true
	case "HTTPScaledObject":
		return workload, number(0, "spec", "replicas", "min"), true
	case "ScaledObject":
		least = number(0, "spec", "minReplicaCount")
		least = number(least, "spec", "idleReplicaCount")
		// KEDA holds a paused workload at the given count, or else leaves it as it is.
		annotations := scaler.GetAnnotations()
		if held, err := strconv.Atoi(annotations["autoscaling.keda.sh/paused-replicas"]); err == nil {
			return workload, held, true
		}
		paused := annotations["autoscaling.keda.sh/paused"] == "true" || annotations["autoscaling.keda.sh/paused-scale-out"] == "true"
		return workload, least, !paused
	}
	return workload, 0, false
}

// addMinimum tells a target what its autoscaler, if it has one in the run, will do to its count.
func addMinimum(target *fact.Target, minima map[progress.Ref]minimum) {
	workload := target.Workload.Ref
	workload.Group = ""
	if least, scaled := minima[workload]; scaled && target.Goal != Shrink {
		target.MinReplicas = least.replicas
		target.Autoscaler = least.autoscaler
		target.MayIdle = least.replicas == 0
	}
}

// MayIdle reports whether an autoscaler may leave a workload at zero replicas.
func MayIdle(scaler *unstructured.Unstructured, workload progress.Ref) bool {
	workload.Group = ""
	scaled, least, active := minimumOf(scaler)
	isPaused := !active && scaler.GetKind() == "ScaledObject"
	return scaled == workload && (least == 0 || isPaused)
}

// IsAutoscaler reports whether an object sets a workload's replica count.
func IsAutoscaler(object *unstructured.Unstructured) bool {
	return slices.Contains([]string{"HorizontalPodAutoscaler", "ScaledObject", "HTTPScaledObject"}, object.GetKind())
}

// ScaledBy names the workload of an autoscaler, without its group.
func ScaledBy(autoscaler *unstructured.Unstructured) progress.Ref {
	workload, _, _ := minimumOf(autoscaler)
	return workload
}

// Scales reports whether an autoscaler is a workload's.
func Scales(autoscaler *unstructured.Unstructured, workload progress.Ref) bool {
	workload.Group = ""
	return ScaledBy(autoscaler) == workload
}
