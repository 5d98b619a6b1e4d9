package wiring

import (
	"cmp"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Status is how a link stands after the rollout.
type Status int

const (
	// Working also stands for a link that is no longer wanted, or that cannot be checked.
	Working Status = iota
	// Starting leads to pods that are not ready yet, or to a workload that is about to make some.
	Starting
	// Broken leads nowhere.
	Broken
)

// Result is a link with its status.
type Result struct {
	Link
	Status Status
	// Cause says why it is broken.
	Cause string
}

// Check compares links with the state after the rollout, and returns those that do not work. The answer is final only
// if the needs are empty.
func Check(links []Link, state State) (results []Result, needs Needs) {
	v := newView(state)
	for _, link := range links {
		result := Result{Link: link, Cause: link.Reason}
		switch link.Kind {
		case ToService:
			result.Status = v.checkBackend(link)
		case ToPods:
			result.Status = v.checkEndpoints(link)
			result.Cause = cmp.Or(link.Reason, "no pod has its labels and ports any more")
		case ToContainer:
			result = v.checkListening(link)
		}
		if result.Status != Working {
			results = append(results, result)
		}
	}
	return results, v.needs
}

func (v *view) checkBackend(link Link) Status {
	if v.lacks(Services, Routes) || !v.Read[Services] {
		return Working
	}
	stillRouted := slices.ContainsFunc(v.Routes, func(route *unstructured.Unstructured) bool {
		return refOf(route) == link.Route && slices.Contains(backendsOf(route), link.backend)
	})
	if v.Read[Routes] && !stillRouted {
		return Working
	}
	if live := v.live[link.Service.Name]; live != nil && !slices.Contains(link.removed, link.Service) {
		if _, exists := link.backend.portIn(&live.Spec); exists {
			return Working
		}
	}
	return Broken
}

func (v *view) checkEndpoints(link Link) Status {
	if !v.has(EndpointSlices) {
		return Working
	}
	endpoints := v.endpoints(link.Service.Name, link.port)
	// The slices may still list the old pods. That cannot mislead if the new ones are known to be selected.
	if link.Prediction == Holds && len(endpoints) > 0 && !v.Read[Pods] {
		return Working
	}
	q, wanted := v.requirementNow(link)
	if !wanted {
		return Working
	}
	pods := v.podsFor(link, q)
	switch {
	case slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return isEndpoint(endpoints, pod) }):
		return Working
	case slices.ContainsFunc(pods, func(pod *corev1.Pod) bool { return !ofJob(pod) }):
		return Starting
	}
	templates := filter(v.templates(), func(t *template) bool { return !slices.Contains(link.removed, t.ref) && q.metByTemplate(t) })
	switch {
	case slices.ContainsFunc(templates, (*template).wantsPods):
		return Starting
	case len(templates) > 0 && link.Prediction <= ShouldHold:
		// The wiring is right, and an autoscaler or a node selector wants no pods.
		return Working
	}
	return Broken
}

// checkListening asks the newest of the workload's endpoints, which has the new template if any has.
func (v *view) checkListening(link Link) Result {
	result := Result{Link: link, Cause: link.Reason}
	q, wanted := v.requirementNow(link)
	if !wanted {
		return result
	}
	endpoints := v.endpoints(link.Service.Name, q.port)
	pods := v.podsFor(link, requirement{selector: q.selector})
	if link.workload != (progress.Ref{}) {
		pods = filter(pods, func(pod *corev1.Pod) bool { return owns(link.workload, pod) })
	}
	if len(pods) == 0 {
		return result
	}
	if pods = filter(pods, func(pod *corev1.Pod) bool { return isEndpoint(endpoints, pod) }); len(pods) == 0 {
		result.Status = Starting
		return result
	}
	newest := slices.MaxFunc(pods, func(a, b *corev1.Pod) int { return a.CreationTimestamp.Compare(b.CreationTimestamp.Time) })
	switch answer := v.askTCP(*q.port, PodPort{newest.Name, NumberIn(&newest.Spec, *q.port)}); {
	case answer == Refused:
		result.Status, result.Cause = Broken, refusing(link.Reason, newest.Name)
	case answer == Unreachable && link.Prediction >= ShouldBreak && !link.New:
		result.Status = Broken
	}
	return result
}

// requirementNow goes by the Service as it is now, since an operator or a hook may have changed it.
func (v *view) requirementNow(link Link) (q requirement, wanted bool) {
	live := v.live[link.Service.Name]
	if !v.has(Services, EndpointSlices, Pods) || live == nil || !selectsPods(&live.Spec) {
		return q, false
	}
	q.selector = live.Spec.Selector
	if link.port == nil {
		return q, true
	}
	i := slices.IndexFunc(live.Spec.Ports, func(port corev1.ServicePort) bool { return port.Name == link.port.Name })
	if i < 0 {
		return q, false
	}
	q.port = &live.Spec.Ports[i]
	return q, link.Kind == ToContainer || byName(*q.port)
}

// podsFor lists the pods that meet a requirement, without those of the workloads that the deploy removes.
func (v *view) podsFor(link Link, q requirement) []*corev1.Pod {
	return v.podsWhere(func(pod *corev1.Pod) bool {
		return q.metBy(pod.Labels, &pod.Spec) && !slices.ContainsFunc(link.removed, func(workload progress.Ref) bool { return owns(workload, pod) })
	})
}

func isEndpoint(endpoints []PodPort, pod *corev1.Pod) bool {
	return slices.ContainsFunc(endpoints, func(endpoint PodPort) bool { return endpoint.Pod == pod.Name })
}
