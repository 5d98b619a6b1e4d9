package wiring

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strconv"

	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/utils/ptr"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// actionPort is the port name by which an Ingress for AWS's load balancer names an annotation, not a Service.
const actionPort = "use-annotation"

// backend is a port of a Service in a route's own namespace.
type backend struct {
	networkingv1.IngressServiceBackend
	// match identifies the requests that go there, such as a host and a path.
	match string
}

// portIn finds the backend's port. An ExternalName is only a DNS name, and need not list its ports.
func (b backend) portIn(spec *corev1.ServiceSpec) (port *corev1.ServicePort, exists bool) {
	for i, candidate := range spec.Ports {
		named := b.Port.Name != "" && candidate.Name == b.Port.Name
		if named || candidate.Port == b.Port.Number {
			return &spec.Ports[i], true
		}
	}
	return nil, spec.Type == corev1.ServiceTypeExternalName
}

// routes lists the changes to Ingresses and HTTPRoutes, and the live ones outside the deploy as unchanged.
func (r *review) routes() (inDeploy, outside []Change) {
	inDeploy = filter(r.changes, func(c Change) bool { return slices.Contains(RouteKinds, c.kind()) })
	for _, live := range r.Routes {
		if !slices.ContainsFunc(inDeploy, func(c Change) bool { return c.Ref() == refOf(live) }) {
			outside = append(outside, Change{Before: live, After: live})
		}
	}
	return inDeploy, outside
}

func (r *review) traceRoutes() {
	if !r.Read[Services] {
		return
	}
	// A route outside the deploy can only break if a Service gives up a port.
	if slices.ContainsFunc(slices.Collect(maps.Values(r.live)), r.givesUpAPort) {
		r.lacks(Routes)
	}
	inDeploy, outside := r.routes()
	for i, route := range slices.Concat(inDeploy, outside) {
		if r.skips(route) {
			continue
		}
		before := backendsOf(route.Before)
		for _, b := range backendsOf(route.After) {
			r.traceBackend(route, b, before, i < len(inDeploy))
		}
	}
}

func (r *review) givesUpAPort(live *corev1.Service) bool {
	after := r.services[live.Name]
	return after == nil || slices.ContainsFunc(live.Spec.Ports, func(old corev1.ServicePort) bool {
		return !slices.ContainsFunc(after.Ports, func(port corev1.ServicePort) bool { return port.Name == old.Name && port.Port == old.Port })
	})
}

func (r *review) traceBackend(route Change, b backend, before []backend, inDeploy bool) {
	isNew := !slices.Contains(before, b)
	worked := r.served(b)
	if isNew {
		worked = slices.ContainsFunc(before, func(old backend) bool {
			continues := old.match == b.match || old.IngressServiceBackend == b.IngressServiceBackend
			return continues && r.served(old)
		})
	}

	s := r.services[b.Name]
	problem := fmt.Sprintf("routes to service %q, which does not exist", b.Name)
	if s != nil {
		port, exists := b.portIn(&s.ServiceSpec)
		if worked && isNew && port != nil {
			s.newlyRouted = append(s.newlyRouted, port.Name)
		}
		if exists {
			return
		}
		problem = fmt.Sprintf("routes to port %s of service %q, which has no such port", cmp.Or(b.Port.Name, strconv.Itoa(int(b.Port.Number))), b.Name)
	} else if r.live[b.Name] != nil {
		problem = fmt.Sprintf("routes to service %q, which is no longer in the manifest", b.Name)
	}

	addsService := slices.ContainsFunc(r.changes, func(c Change) bool { return c.kind() == kinds.Service && c.Before == nil })
	leftBehind := s == nil && !inDeploy && !addsService
	switch {
	case worked && !leftBehind:
		service := serviceRef(route.Ref().Namespace, b.Name)
		link := Link{Kind: ToService, Route: route.Ref(), Service: service, Prediction: Breaks, Reason: "it " + problem, backend: b}
		link.DependsOn = []progress.Ref{link.Route, service}
		// An operator may bring the Service, or adapt its own route.
		mayBeBrought := s == nil && slices.ContainsFunc(r.changes, Change.mayBringPods)
		if mayBeBrought || metav1.GetControllerOfNoCopy(route.After) != nil {
			link.Prediction = MayBreak
		}
		if !r.skipsService(service) {
			r.add(link)
		}
	case worked, inDeploy:
		r.warnf("%s %s", route.Ref().Title(), problem)
	}
}

// served reports whether a backend has endpoints before the deploy.
func (r *review) served(b backend) bool {
	live := r.live[b.Name]
	if live == nil {
		return false
	}
	port, exists := b.portIn(&live.Spec)
	hasEndpoints := exists && len(r.endpoints(b.Name, port)) > 0
	return hasEndpoints || live.Spec.Type == corev1.ServiceTypeExternalName
}

// isRouted reports whether a route will use a port.
func (r *review) isRouted(s *service, port corev1.ServicePort) bool {
	r.lacks(Routes)
	only := &corev1.ServiceSpec{Ports: []corev1.ServicePort{port}}
	return slices.ContainsFunc(slices.Concat(r.routes()), func(route Change) bool {
		return slices.ContainsFunc(backendsOf(route.After), func(b backend) bool {
			_, isThePort := b.portIn(only)
			return b.Name == s.ref.Name && isThePort
		})
	})
}

func backendsOf(route *unstructured.Unstructured) []backend {
	switch {
	case route == nil:
		return nil
	case route.GetKind() == ingressKind.Kind:
		return ingressBackends(kinds.As[networkingv1.IngressSpec](route, "spec"))
	}
	return httpRouteBackends(kinds.As[httpRouteSpec](route, "spec"), route.GetNamespace())
}

func ingressBackends(spec networkingv1.IngressSpec) (backends []backend) {
	add := func(match string, b *networkingv1.IngressBackend) {
		if b != nil && b.Service != nil && b.Service.Port.Name != actionPort {
			backends = append(backends, backend{*b.Service, match})
		}
	}
	add("", spec.DefaultBackend)
	for _, rule := range spec.Rules {
		for _, path := range ptr.Deref(rule.HTTP, networkingv1.HTTPIngressRuleValue{}).Paths {
			add(rule.Host+cmp.Or(path.Path, "/"), &path.Backend)
		}
	}
	return backends
}

// httpRouteSpec is the part of an HTTPRoute's spec that says which requests go where.
type httpRouteSpec struct {
	Rules []struct {
		Matches []struct {
			Path struct {
				Value string `json:"value"`
			} `json:"path"`
		} `json:"matches"`
		BackendRefs []struct {
			Group     string `json:"group"`
			Kind      string `json:"kind"`
			Namespace string `json:"namespace"`
			Name      string `json:"name"`
			Port      int32  `json:"port"`
			Weight    *int32 `json:"weight"`
		} `json:"backendRefs"`
	} `json:"rules"`
}

func httpRouteBackends(spec httpRouteSpec, namespace string) (backends []backend) {
	for _, rule := range spec.Rules {
		match := "/"
		if len(rule.Matches) > 0 {
			match = cmp.Or(rule.Matches[0].Path.Value, match)
		}
		for _, ref := range rule.BackendRefs {
			isService := ref.Group == "" && cmp.Or(ref.Kind, kinds.Service.Kind) == kinds.Service.Kind
			if isService && cmp.Or(ref.Namespace, namespace) == namespace && ptr.Deref(ref.Weight, 1) > 0 {
				target := networkingv1.IngressServiceBackend{Name: ref.Name, Port: networkingv1.ServiceBackendPort{Number: ref.Port}}
				backends = append(backends, backend{target, match})
			}
		}
	}
	return backends
}
