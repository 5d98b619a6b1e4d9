package observe

import (
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/extract"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
)

// known is the latest state that was delivered of an object.
type known struct {
	version  uint64
	workload *fact.Workload
	// canary is the object itself, if it is watched for that role.
	canary *unstructured.Unstructured
}

// observations makes the updates of an object. found says that it was there when watching began, and asWorkload that it
// may be judged itself or hold a revision.
func (o *Observer) observations(object runtime.Object, before known, found, asWorkload bool) (updates []fact.Observation, state known) {
	if pod, isPod := object.(*corev1.Pod); isPod {
		observation := fact.Observation{Pod: extract.Pod(pod), Found: found}
		if found {
			observation.ServerTime = o.cluster.ServerTime().UTC()
		}
		state.version = observation.Pod.Version
		updates = append(updates, observation)
	}
	if asWorkload {
		state.workload = o.facts.Workload(object, before.workload)
		state.version = state.workload.Version
		updates = append(updates, fact.Observation{Workload: state.workload, Found: found})
	}
	return updates, state
}

// forget takes the objects that are gone out of those that are known, and makes the updates that say so.
func forget(all, gone map[fact.UID]known) (updates []fact.Observation) {
	for _, uid := range slices.Sorted(maps.Keys(gone)) {
		delete(all, uid)
		updates = append(updates, fact.Observation{Gone: uid})
	}
	return updates
}

// markDeleted tells a last state that we saw from one that we missed.
func markDeleted(object runtime.Object) {
	if meta, ok := object.(metav1.Object); ok {
		meta.SetDeletionTimestamp(new(metav1.Now()))
	}
}

func uidOf(object runtime.Object) fact.UID {
	if meta, ok := object.(metav1.Object); ok {
		return fact.UID(meta.GetUID())
	}
	return ""
}
