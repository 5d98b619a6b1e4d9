package apply

import (
	"context"
	"slices"
	"strings"
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/utils/ptr"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
)

// Owned reads the objects of a kind that a workload selects and controls.
func (w Writer) Owned(workload *unstructured.Unstructured, kind schema.GroupKind) ([]*unstructured.Unstructured, error) {
	objects, err := w.selected(workload, kind)
	return slices.DeleteFunc(objects, func(object *unstructured.Unstructured) bool { return !metav1.IsControlledBy(object, workload) }), err
}

func (w Writer) selected(workload *unstructured.Unstructured, kind schema.GroupKind) ([]*unstructured.Unstructured, error) {
	selector, err := metav1.LabelSelectorAsSelector(new(kinds.As[metav1.LabelSelector](workload, "spec", "selector")))
	if err != nil {
		return nil, err
	}
	return w.Labelled(kinds.Of(kind).Resource, workload.GetNamespace(), selector.String())
}

// IsReady reports whether a pod is ready.
func IsReady(pod *unstructured.Unstructured) bool {
	return kube.ConditionOf(pod, string(corev1.PodReady)).IsTrue()
}

// Finished reports whether a live object is a Job or a Pod that will start no more containers.
func Finished(live *unstructured.Unstructured) bool {
	switch kinds.GroupKindOf(live) {
	case kinds.Job:
		return kube.ConditionOf(live, string(batchv1.JobComplete)).IsTrue() || kube.ConditionOf(live, string(batchv1.JobFailed)).IsTrue()
	case kinds.Pod:
		phase := kinds.As[corev1.PodPhase](live, "status", "phase")
		return phase == corev1.PodSucceeded || phase == corev1.PodFailed
	}
	return false
}

// StuckFor is how long a workload's rollout has stood still, or zero if we cannot tell. It goes only by the
// timestamps that the API server sets, since a node's clock may be wrong.
func (w Writer) StuckFor(workload *unstructured.Unstructured) time.Duration {
	if kinds.As[int64](workload, "status", "observedGeneration") < workload.GetGeneration() {
		return 0
	}
	pods, _ := w.selected(workload, kinds.Pod)
	var moves []time.Time
	var newest time.Time
	awaitsPod := false
	for _, pod := range pods {
		due, seconds := pod.GetDeletionTimestamp(), pod.GetDeletionGracePeriodSeconds()
		if due != nil && seconds != nil {
			moves = append(moves, due.Add(-time.Duration(*seconds)*time.Second))
		} else if created := pod.GetCreationTimestamp().Time; !created.Before(newest) {
			newest, awaitsPod = created, !IsReady(pod)
		}
	}
	if !awaitsPod {
		// The pods may all be older than the rollout. Each change of the spec or the status is stamped here.
		stamps := workload.GetManagedFields()
		if len(stamps) == 0 {
			return 0
		}
		for _, stamp := range stamps {
			moves = append(moves, ptr.Deref(stamp.Time, metav1.Time{}).Time)
		}
	}
	return max(0, w.cluster.ServerTime().Sub(slices.MaxFunc(append(moves, newest), time.Time.Compare)))
}

// ReadLogs hands on each line of the logs of a pod's containers.
func (w Writer) ReadLogs(pod *unstructured.Unstructured, each func(line string)) error {
	client, err := corev1client.NewForConfigAndClient(w.cluster.Config, w.cluster.HTTP)
	if err != nil {
		return err
	}
	spec, _ := kube.PodSpecOf(pod)
	for _, container := range spec.Containers {
		var log []byte
		err := w.Lingering().Do(func(ctx context.Context) (err error) {
			log, err = client.Pods(pod.GetNamespace()).GetLogs(pod.GetName(), &corev1.PodLogOptions{Container: container.Name}).DoRaw(ctx)
			return err
		})
		if err != nil {
			return err
		}
		for line := range strings.Lines(string(log)) {
			each(strings.TrimRight(line, "\r\n"))
		}
	}
	return nil
}
