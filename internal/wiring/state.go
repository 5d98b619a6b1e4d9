package wiring

import (
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// List names a part of a [State] that is read on demand.
type List string

// The lists. Pods comes with the workloads, and Routes is Ingresses and HTTPRoutes.
const (
	Services       List = "services"
	EndpointSlices List = "endpointslices"
	Pods           List = "pods"
	Routes         List = "ingresses and httproutes"
)

// PodPort is a TCP port of a pod.
type PodPort struct {
	Pod  string
	Port int32
}

// Answer is what came of connecting to a pod's port.
type Answer int

// A port is Unreachable if the run may not ask it, or has no way to it.
const (
	Unreachable Answer = iota
	Listening
	Refused
)

// State is what has been read of a namespace.
type State struct {
	// Read has an entry for each list that has been tried. It is false if the list could not be had.
	Read     map[List]bool
	Services []corev1.Service
	Slices   []discoveryv1.EndpointSlice
	Pods     []corev1.Pod
	// Workloads lacks the kinds that could not be read.
	Workloads map[schema.GroupKind][]*unstructured.Unstructured
	Routes    []*unstructured.Unstructured
	Answers   map[PodPort]Answer
	// Skips reports whether the user wants an object not to be judged.
	Skips func(ref progress.Ref, annotations map[string]string) bool
}

// Needs are the reads that a state lacks.
type Needs struct {
	Lists sets.Set[List]
	Ports sets.Set[PodPort]
}

// Empty reports whether nothing is needed.
func (n Needs) Empty() bool { return len(n.Lists) == 0 && len(n.Ports) == 0 }

// view looks things up in a state, and notes what has yet to be read.
type view struct {
	State
	needs    Needs
	live     map[string]*corev1.Service
	slicesOf map[string][]discoveryv1.EndpointSlice
	pods     map[string]*corev1.Pod
	// templates lists those of the live workloads.
	templates func() []*template
}

func newView(state State) *view {
	v := &view{
		State: state, needs: Needs{Lists: sets.New[List](), Ports: sets.New[PodPort]()},
		live: map[string]*corev1.Service{}, slicesOf: map[string][]discoveryv1.EndpointSlice{}, pods: map[string]*corev1.Pod{},
	}
	for i := range state.Services {
		v.live[state.Services[i].Name] = &state.Services[i]
	}
	for _, slice := range state.Slices {
		service := slice.Labels[discoveryv1.LabelServiceName]
		v.slicesOf[service] = append(v.slicesOf[service], slice)
	}
	for i := range state.Pods {
		v.pods[state.Pods[i].Name] = &state.Pods[i]
	}
	v.templates = sync.OnceValue(func() (templates []*template) {
		for _, objects := range state.Workloads {
			for _, object := range objects {
				if t := templateOf(object); t != nil && object.GetDeletionTimestamp() == nil {
					templates = append(templates, t)
				}
			}
		}
		return templates
	})
	return v
}

// lacks asks for those of the lists that have not been tried, and reports whether there are any.
func (v *view) lacks(lists ...List) (lacking bool) {
	for _, list := range lists {
		if _, tried := v.Read[list]; !tried {
			v.needs.Lists.Insert(list)
			lacking = true
		}
	}
	return lacking
}

// has reports whether the state holds all of the lists, and asks for them otherwise.
func (v *view) has(lists ...List) bool {
	return !v.lacks(lists...) && !slices.ContainsFunc(lists, func(list List) bool { return !v.Read[list] })
}

// ask gives a port's answer, and asks for one if the state has none.
func (v *view) ask(port PodPort) Answer {
	answer, asked := v.Answers[port]
	if !asked {
		v.needs.Ports.Insert(port)
	}
	return answer
}

// endpoints lists the pods that get a Service's traffic, each with the number that the port has there. With a nil port
// it lists all, without numbers. An endpoint that is no pod has the empty name.
func (v *view) endpoints(service string, port *corev1.ServicePort) (endpoints []PodPort) {
	for _, slice := range v.slicesOf[service] {
		var number int32
		if port != nil {
			i := slices.IndexFunc(slice.Ports, func(p discoveryv1.EndpointPort) bool { return ptr.Deref(p.Name, "") == port.Name })
			if i < 0 {
				continue
			}
			number = ptr.Deref(slice.Ports[i].Port, 0)
		}
		for _, endpoint := range slice.Endpoints {
			// With publishNotReadyAddresses, even a terminating pod is called ready.
			if ptr.Deref(endpoint.Conditions.Ready, true) && !ptr.Deref(endpoint.Conditions.Terminating, false) {
				endpoints = append(endpoints, PodPort{ptr.Deref(endpoint.TargetRef, corev1.ObjectReference{}).Name, number})
			}
		}
	}
	return endpoints
}

// podsWhere lists the pods that are running or on their way there, and that match.
func (v *view) podsWhere(matches func(*corev1.Pod) bool) (pods []*corev1.Pod) {
	for i := range v.Pods {
		pod := &v.Pods[i]
		ended := pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed
		if pod.DeletionTimestamp == nil && !ended && matches(pod) {
			pods = append(pods, pod)
		}
	}
	return pods
}
