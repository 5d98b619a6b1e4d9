package wiring

import (
	_ "crypto/sha256" // without these, a reference with a digest does not parse
	_ "crypto/sha512"
	"fmt"
	"slices"

	"github.com/distribution/reference"
	autoscalingv2 "k8s.io/api/autoscaling/v2"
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

// lint warns of what is suspicious about one object.
func (r *review) lint(change Change) {
	switch change.kind() {
	case serviceKind:
		r.lintService(r.services[change.Ref().Name])
	case ingressKind:
		r.lintBackends(change.Ref(), ingressBackends(change.After))
	case httpRouteKind:
		r.lintBackends(change.Ref(), routeBackends(change.After))
	case autoscalerKind:
		r.lintAutoscaler(change.After)
	case budgetKind:
		r.lintBudget(change.After)
	case kinds.CronJob:
		r.lintImages(templateOf(change.After))
	}
}

func (r *review) warnf(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); !r.warned.Has(warning) {
		r.warned.Insert(warning)
		r.Warnings = append(r.Warnings, warning)
	}
}

func (r *review) lintService(s *service) {
	if s == nil || !s.judged() {
		return
	}
	if r.doubted.Has(s.ref) {
		return // its outlook says more
	}
	selected := where(r.index.candidatesFor(s.Selector), func(w *workload) bool { return mayMatch(s.Selector, w.after) })
	if len(selected) > 0 {
		r.lintTargetPorts(s, selected)
		return
	}
	if !r.state.ServicesRead || !s.reselected() || !r.detailed() {
		return
	}
	hasPod := slices.ContainsFunc(r.state.Pods, func(pod corev1.Pod) bool { return selects(s.Selector, pod.Labels) })
	hasWorkload := slices.ContainsFunc(r.others(), func(t *template) bool { return mayMatch(s.Selector, t) })
	if !hasPod && !hasWorkload {
		r.warnf("%s matches no pod: %s", s.ref.Title(), r.selectsNothing(s.Selector))
	}
}

func (r *review) lintTargetPorts(s *service, selected []*workload) {
	for _, port := range s.Ports {
		// A container may listen on a port without declaring it, and one that declares none tells nothing.
		mayHave := func(w *workload) bool {
			silent := !byName(port) && len(portsOf(&w.after.Spec)) == 0
			return silent || declares(&w.after.Spec, port)
		}
		// A pod outside the manifest, or an injected sidecar, has it.
		resolves := byName(port) && s.live != nil && r.keepsServing(s, port)
		if !slices.ContainsFunc(selected, mayHave) && !resolves {
			r.warnf("%s may lead nowhere: %s", s.ref.Title(), portMismatch(port, selected[0].after))
		}
	}
}

func (r *review) keepsServing(s *service, port corev1.ServicePort) bool {
	old, existed := s.earlier(port)
	return existed && old.TargetPort == port.TargetPort && r.index.endpoints(s.ref.Name, &old).Len() > 0
}

// scaleTargetOf is the workload that an autoscaler scales. Every version of the kind has it in the same place.
func scaleTargetOf(autoscaler *unstructured.Unstructured) (progress.Ref, bool) {
	target := decode[autoscalingv2.CrossVersionObjectReference](autoscaler, "spec", "scaleTargetRef")
	if target == nil {
		return progress.Ref{}, false
	}
	kind := schema.FromAPIVersionAndKind(target.APIVersion, target.Kind)
	return progress.Ref{Group: kind.Group, Kind: kind.Kind, Namespace: autoscaler.GetNamespace(), Name: target.Name}, true
}

func (r *review) lintAutoscaler(autoscaler *unstructured.Unstructured) {
	target, named := scaleTargetOf(autoscaler)
	kind := schema.GroupKind{Group: target.Group, Kind: target.Kind}
	if !named || !kinds.Of(kind).Rolls() {
		return
	}
	if w := r.index.byRef[target]; w != nil {
		if w.removed() {
			r.warnf("%s scales %s, which is no longer in the manifest", refOf(autoscaler).Title(), target.Title())
		}
		return
	}
	if !r.detailed() {
		return
	}
	existing, read := r.state.Workloads[kind]
	if read && !slices.ContainsFunc(existing, func(object *unstructured.Unstructured) bool { return object.GetName() == target.Name }) {
		r.warnf("%s scales %s, which does not exist", refOf(autoscaler).Title(), target.Title())
	}
}

func (r *review) lintBudget(budget *unstructured.Unstructured) {
	spec := decode[policyv1.PodDisruptionBudgetSpec](budget, "spec")
	if spec == nil || spec.MinAvailable == nil || spec.MinAvailable.Type != intstr.Int {
		return
	}
	selector, err := metav1.LabelSelectorAsSelector(spec.Selector)
	if err != nil {
		return
	}
	wanted := int64(spec.MinAvailable.IntVal)
	var most int64
	for _, w := range r.index.candidatesFor(ptr.Deref(spec.Selector, metav1.LabelSelector{}).MatchLabels) {
		if !w.runs() || !selector.Matches(labels.Set(w.after.Labels)) {
			continue
		}
		if kinds.Of(w.after.kind()).CountFollowsNodes {
			return
		}
		most += max(w.after.replicas, r.index.maxReplicas[w.ref])
	}
	if most == 0 || most >= wanted || !r.detailed() {
		return
	}
	for i := range r.state.Pods {
		pod := &r.state.Pods[i]
		counted := slices.ContainsFunc(r.workloads, func(w *workload) bool { return owns(w.ref, pod) })
		if !counted && alive(pod) && selector.Matches(labels.Set(pod.Labels)) {
			most++
		}
	}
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
