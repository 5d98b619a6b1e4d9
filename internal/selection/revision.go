package selection

import (
	"fmt"
	"strconv"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// AtRevision reads a workload again, and returns it if its latest revision is the wanted one. A change gets its
// number from the controller, so it may have to wait for that; unless wait, it ends the run instead.
func (f Finder) AtRevision(workload Object, wanted int64, wait bool) (Object, error) {
	ref := kube.RefOf(workload.Live)
	if !kinds.Restartable(workload.Kind()) {
		return workload, invalidf("%s has no revisions, so --revision cannot be used", ref.Title())
	}
	term := Term{Mapping: workload.Mapping, Namespace: ref.Namespace, Name: ref.Name}
	awaited := fmt.Sprintf("the latest change of %s to get its revision", ref.Title())
	var live *unstructured.Unstructured
	err := f.until([]Term{term}, func(now map[progress.Ref]*unstructured.Unstructured) string {
		live = now[ref]
		if wait && live != nil && !hasRevision(live, wanted) {
			return awaited
		}
		return ""
	})
	switch {
	case err != nil:
		return workload, err
	case live == nil || live.GetUID() != workload.Live.GetUID():
		return workload, deleted(ref)
	case !hasRevision(live, wanted):
		return workload, progress.Errorf(progress.TimedOut, "still waiting for %s", awaited)
	}
	workload.Live = live
	latest, err := f.latestRevision(live)
	switch {
	case err != nil:
		return workload, f.Cluster.Explain(err)
	case latest < wanted:
		return workload, invalidf("%s has no revision %d: its latest is %d", ref.Title(), wanted, latest)
	case latest > wanted:
		err = fmt.Errorf("revision %d of %s has been replaced by revision %d", wanted, ref.Title(), latest)
		return workload, &progress.Error{Outcome: progress.Superseded, Cause: progress.Replaced, Err: err}
	}
	return workload, nil
}

// hasRevision reports whether the controller has given the latest change its revision. Under Recreate it does that
// only once the old pods are gone.
func hasRevision(workload *unstructured.Unstructured, wanted int64) bool {
	strategy, _, _ := unstructured.NestedString(workload.Object, "spec", "strategy", "type")
	draining := strategy == string(appsv1.RecreateDeploymentStrategyType) && deploymentRevision(workload) == wanted-1 &&
		integer(workload, "status", "updatedReplicas") == 0 && integer(workload, "spec", "replicas") > 0
	return integer(workload, "status", "observedGeneration") >= workload.GetGeneration() && !draining
}

func deploymentRevision(workload *unstructured.Unstructured) int64 {
	revision, _ := strconv.ParseInt(workload.GetAnnotations()["deployment.kubernetes.io/revision"], 10, 64)
	return revision
}

func (f Finder) latestRevision(workload *unstructured.Unstructured) (int64, error) {
	if kinds.OfObject(workload).Revisions == kinds.ReplicaSet {
		return deploymentRevision(workload), nil
	}
	var partial struct {
		Spec struct {
			Selector *metav1.LabelSelector `json:"selector"`
		} `json:"spec"`
	}
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(workload.Object, &partial); err != nil {
		return 0, err
	}
	selector, err := metav1.LabelSelectorAsSelector(partial.Spec.Selector)
	if err != nil {
		return 0, err
	}
	mapping := &meta.RESTMapping{Resource: kinds.Of(kinds.ControllerRevision).Resource}
	revisions, err := f.read(Term{Mapping: mapping, Namespace: workload.GetNamespace(), Labels: selector.String()})
	var latest int64
	for _, revision := range revisions {
		if metav1.IsControlledBy(revision, workload) {
			latest = max(latest, integer(revision, "revision"))
		}
	}
	return latest, err
}
