package wiring

import (
	_ "crypto/sha256" // without these, a reference with a digest does not parse
	_ "crypto/sha512"
	"slices"

	"github.com/distribution/reference"
	corev1 "k8s.io/api/core/v1"
	policyv1 "k8s.io/api/policy/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// lint warns of what is suspicious about the deploy's objects, though it breaks nothing that worked.
func (r *review) lint() {
	maxReplicas := map[progress.Ref]int64{}
	for _, change := range filter(r.changes, func(c Change) bool { return c.After != nil && c.kind() == autoscalerKind }) {
		target := kinds.AutoscalerOf(change.After).Target
		maxReplicas[target], _, _ = unstructured.NestedInt64(change.After.Object, "spec", "maxReplicas")
	}
	for _, change := range filter(r.changes, func(c Change) bool { return c.After != nil && !r.skips(c) }) {
		switch change.kind() {
		case kinds.Service:
			r.lintService(r.services[change.Ref().Name])
		case autoscalerKind:
			r.lintAutoscaler(change.After)
		case budgetKind:
			r.lintBudget(change.After, maxReplicas)
		case kinds.CronJob:
			r.lintImages(templateOf(change.After))
		}
	}
}

func (r *review) lintService(s *service) {
	if s == nil || s.reported || !selectsPods(&s.ServiceSpec) {
		return
	}
	if selected := r.selectedBy(s.Selector); len(selected) > 0 {
		r.lintTargetPorts(s, selected)
		return
	}
	if !r.Read[Services] || !s.selectorChanges() || !r.has(Pods) {
		return
	}
	hasPod := slices.ContainsFunc(r.Pods, func(pod corev1.Pod) bool { return len(unmatched(s.Selector, pod.Labels)) == 0 })
	hasWorkload := slices.ContainsFunc(r.otherTemplates(), func(t *template) bool { return t.mayMatch(s.Selector) })
	if !hasPod && !hasWorkload {
		r.warnf("%s matches no pod: %s", s.ref.Title(), labelMismatch(s.Selector, filter(r.workloads, (*workload).runs)))
	}
}

func (r *review) lintTargetPorts(s *service, selected []*workload) {
	for _, port := range s.Ports {
		mayHaveIt := slices.ContainsFunc(selected, func(w *workload) bool { return !contradicts(&w.after.Spec, port) })
		// A pod outside the manifest, or an injected sidecar, has the name.
		old := s.livePort(port)
		resolves := byName(port) && old != nil && old.TargetPort == port.TargetPort && len(r.endpoints(s.ref.Name, old)) > 0
		if !mayHaveIt && !resolves {
			r.warnf("%s may lead nowhere: %s", s.ref.Title(), portMismatch(port, selected[0].after))
		}
	}
}

func (r *review) lintAutoscaler(autoscaler *unstructured.Unstructured) {
	target := kinds.AutoscalerOf(autoscaler).Target
	kind := schema.GroupKind{Group: target.Group, Kind: target.Kind}
	if !kinds.Of(kind).Rolls() {
		return
	}
	if w := r.byRef[target]; w != nil {
		if w.removed() {
			r.warnf("%s scales %s, which is no longer in the manifest", refOf(autoscaler).Title(), target.Title())
		}
		return
	}
	if !r.has(Pods) {
		return
	}
	existing, read := r.Workloads[kind]
	if read && !slices.ContainsFunc(existing, func(object *unstructured.Unstructured) bool { return object.GetName() == target.Name }) {
		r.warnf("%s scales %s, which does not exist", refOf(autoscaler).Title(), target.Title())
	}
}

func (r *review) lintBudget(budget *unstructured.Unstructured, maxReplicas map[progress.Ref]int64) {
	spec, ok := kinds.Decode[policyv1.PodDisruptionBudgetSpec](budget, "spec")
	if !ok || spec.MinAvailable == nil || spec.MinAvailable.Type != intstr.Int {
		return
	}
	selector, err := metav1.LabelSelectorAsSelector(spec.Selector)
	if err != nil {
		return
	}
	wanted := int64(spec.MinAvailable.IntVal)
	var most int64
	for _, w := range r.selectedBy(ptr.Deref(spec.Selector, metav1.LabelSelector{}).MatchLabels) {
		if !w.runs() || !selector.Matches(labels.Set(w.after.Labels)) {
			continue
		}
		if kinds.Of(w.after.kind()).CountFollowsNodes {
			return
		}
		most += max(w.after.replicas, maxReplicas[w.ref])
	}
	if most == 0 || most >= wanted || !r.has(Pods) {
		return
	}
	most += int64(len(r.podsWhere(func(pod *corev1.Pod) bool { return r.ownerOf(pod) == nil && selector.Matches(labels.Set(pod.Labels)) })))
	if most < wanted {
		r.warnf("%s can never be met, and so blocks every eviction: minAvailable is %d, but the replicas that it selects come to %d",
			refOf(budget).Title(), wanted, most)
	}
}

// lintImages is for a CronJob, whose pods come long after the run.
func (r *review) lintImages(t *template) {
	if t == nil {
		return
	}
	for _, container := range slices.Concat(t.Spec.InitContainers, t.Spec.Containers) {
		if _, err := reference.ParseNormalizedNamed(container.Image); err != nil {
			r.warnf("%s will not be able to start its pods: the image %q of container %q does not parse", t.ref.Title(), container.Image, container.Name)
		}
	}
}
