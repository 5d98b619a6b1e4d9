package wiring

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// longestPodPrefix is how much of a workload's name is sure to be in the names of its pods.
const longestPodPrefix = 58

type label struct{ key, value string }

// index finds what concerns one Service without a look at every workload.
type index struct {
	byRef       map[progress.Ref]*workload
	byPodPrefix map[string][]*workload
	// staying are the workloads that are not removed, and byLabel has those by the labels of their next pods.
	staying []*workload
	byLabel map[label][]*workload
	// byControllerLabel has them by the keys that their controller adds, with values of its own.
	byControllerLabel map[string][]*workload
	removed           []progress.Ref
	// maxReplicas is what an autoscaler among the changes may raise a workload to.
	maxReplicas map[progress.Ref]int64

	pods   map[string]*corev1.Pod
	slices map[string][]discoveryv1.EndpointSlice
}

func newIndex(workloads []*workload, changes []Change, state State) index {
	x := index{
		byRef: map[progress.Ref]*workload{}, byPodPrefix: map[string][]*workload{},
		byLabel: map[label][]*workload{}, byControllerLabel: map[string][]*workload{}, maxReplicas: map[progress.Ref]int64{},
		pods: map[string]*corev1.Pod{}, slices: map[string][]discoveryv1.EndpointSlice{},
	}
	for _, w := range workloads {
		x.add(w)
	}
	for _, change := range changes {
		if change.After != nil && change.kind() == autoscalerKind {
			target, _ := scaleTargetOf(change.After)
			limit, _, _ := unstructured.NestedInt64(change.After.Object, "spec", "maxReplicas")
			x.maxReplicas[target] = max(x.maxReplicas[target], limit)
		}
	}
	for i := range state.Pods {
		x.pods[state.Pods[i].Name] = &state.Pods[i]
	}
	for _, slice := range state.Slices {
		service := slice.Labels[discoveryv1.LabelServiceName]
		x.slices[service] = append(x.slices[service], slice)
	}
	return x
}

func (x *index) add(w *workload) {
	x.byRef[w.ref] = cmp.Or(x.byRef[w.ref], w)
	prefix := w.ref.Name[:min(len(w.ref.Name), longestPodPrefix)]
	x.byPodPrefix[prefix] = append(x.byPodPrefix[prefix], w)
	if w.removed() {
		x.removed = append(x.removed, w.ref)
		return
	}
	x.staying = append(x.staying, w)
	for key, value := range w.after.Labels {
		x.byLabel[label{key, value}] = append(x.byLabel[label{key, value}], w)
	}
	for _, key := range controllerLabels[w.after.kind()] {
		x.byControllerLabel[key] = append(x.byControllerLabel[key], w)
	}
}

// candidatesFor narrows the workloads that stay down to those whose pods may have a selector's rarest label.
func (x index) candidatesFor(selector map[string]string) []*workload {
	var fromTemplate, fromController []*workload
	fewest := len(x.staying)
	for key, value := range selector {
		have, get := x.byLabel[label{key, value}], x.byControllerLabel[key]
		if count := len(have) + len(get); count < fewest {
			fromTemplate, fromController, fewest = have, get, count
		}
	}
	if fewest == len(x.staying) {
		return x.staying
	}
	return inOrder(slices.Concat(fromTemplate, fromController))
}

// mayOwn goes by a pod's name alone, which is all that an EndpointSlice has.
func (x index) mayOwn(pod string) (owners []*workload) {
	for length := range len(pod) + 1 {
		owners = append(owners, x.byPodPrefix[pod[:length]]...)
	}
	return owners
}

func (x index) endpoints(service string, port *corev1.ServicePort) sets.Set[string] {
	return State{Slices: x.slices[service]}.endpoints(service, port)
}

// inOrder sorts workloads as the changes have them, and drops the repeated ones.
func inOrder(workloads []*workload) []*workload {
	slices.SortFunc(workloads, func(a, b *workload) int { return cmp.Compare(a.position, b.position) })
	return slices.Compact(workloads)
}
