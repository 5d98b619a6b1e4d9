package wiring

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// service is a Service as it will be.
type service struct {
	corev1.ServiceSpec
	ref progress.Ref
	// live is nil for a new Service.
	live *corev1.Service
	// declared says that it is among the changes.
	declared bool
	skip     bool
}

func servicesAfter(changes []Change, state State) map[string]*service {
	services := map[string]*service{}
	for i := range state.Services {
		live := &state.Services[i]
		ref := progress.Ref{Kind: serviceKind.Kind, Namespace: live.Namespace, Name: live.Name}
		services[live.Name] = &service{ServiceSpec: live.Spec, ref: ref, live: live}
	}
	for _, change := range changes {
		if change.kind() != serviceKind {
			continue
		}
		name := change.Ref().Name
		if change.After == nil {
			delete(services, name)
		} else if spec := decode[corev1.ServiceSpec](change.After, "spec"); spec != nil {
			after := &service{ServiceSpec: *spec, ref: change.Ref(), declared: true, skip: change.Skip}
			if before := services[name]; before != nil {
				after.live = before.live
			}
			services[name] = after
		}
	}
	return services
}

func (s *service) judged() bool { return !s.skip && selectsPods(&s.ServiceSpec) }

func selectsPods(spec *corev1.ServiceSpec) bool {
	return len(spec.Selector) > 0 && spec.Type != corev1.ServiceTypeExternalName
}

func (s *service) reselected() bool {
	return s.live == nil || !maps.Equal(s.Selector, s.live.Spec.Selector)
}

// earlier finds the live port that a port continues: the one with its number, or else the one with its name.
func (s *service) earlier(port corev1.ServicePort) (corev1.ServicePort, bool) {
	ports := s.live.Spec.Ports
	i := slices.IndexFunc(ports, func(old corev1.ServicePort) bool {
		return old.Port == port.Port && cmp.Or(old.Protocol, corev1.ProtocolTCP) == cmp.Or(port.Protocol, corev1.ProtocolTCP)
	})
	if i < 0 {
		i = slices.IndexFunc(ports, func(old corev1.ServicePort) bool { return old.Name == port.Name })
	}
	if i < 0 {
		return corev1.ServicePort{}, false
	}
	return ports[i], true
}

// need is what a pod must have to be an endpoint of a Service, or of one of its ports.
type need struct {
	selector map[string]string
	// port is nil if any pod with the labels will do. A port that is targeted by number needs no declaration.
	port *corev1.ServicePort
}

// needs lists what must be met for the Service to go on serving as it does, and reports whether it asks for a port
// under another name than before.
func (s *service) needs(known index) (needs []need, retargeted bool) {
	needs = []need{{selector: s.Selector}}
	for _, port := range s.Ports {
		old, existed := s.earlier(port)
		if existed && byName(port) && known.endpoints(s.ref.Name, &old).Len() > 0 {
			needs = append(needs, need{selector: s.Selector, port: &port})
			retargeted = retargeted || old.TargetPort != port.TargetPort
		}
	}
	return needs, retargeted
}

func byName(port corev1.ServicePort) bool { return port.TargetPort.StrVal != "" }

func (n need) metBy(labels map[string]string, spec *corev1.PodSpec) bool {
	return selects(n.selector, labels) && n.hasPort(spec)
}

func (n need) hasPort(spec *corev1.PodSpec) bool { return n.port == nil || declares(spec, *n.port) }

func selects(selector, labels map[string]string) bool {
	for key, wanted := range selector {
		if value, has := labels[key]; !has || value != wanted {
			return false
		}
	}
	return true
}

// unmatched lists the keys of a selector that the labels lack, or have another value for.
func unmatched(selector, labels map[string]string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(selector)), func(key string) bool {
		value, has := labels[key]
		return has && value == selector[key]
	})
}

// endpoints names the pods that get a Service's traffic, on one port if that is not nil. An endpoint that is no pod
// has the empty name.
func (s State) endpoints(service string, port *corev1.ServicePort) sets.Set[string] {
	isThePort := func(offered discoveryv1.EndpointPort) bool { return ptr.Deref(offered.Name, "") == port.Name }
	pods := sets.New[string]()
	for i := range s.Slices {
		slice := &s.Slices[i]
		if slice.Labels[discoveryv1.LabelServiceName] != service {
			continue
		}
		if port != nil && !slices.ContainsFunc(slice.Ports, isThePort) {
			continue
		}
		for _, endpoint := range slice.Endpoints {
			// With publishNotReadyAddresses, even a terminating pod is called ready.
			if ptr.Deref(endpoint.Conditions.Ready, true) && !ptr.Deref(endpoint.Conditions.Terminating, false) {
				pods.Insert(ptr.Deref(endpoint.TargetRef, corev1.ObjectReference{}).Name)
			}
		}
	}
	return pods
}
