package serving

import (
	"cmp"
	"context"
	"errors"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	networkingv1 "k8s.io/api/networking/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/workqueue"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/wiring"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Reader is the part of [apply.Writer] that a guard needs.
type Reader interface {
	Get(manifest.Object) (*unstructured.Unstructured, error)
	List(resource schema.GroupVersionResource, namespace string, options metav1.ListOptions) (*unstructured.UnstructuredList, error)
}

// concurrency is how many requests are in flight at most.
const concurrency = 16

var routeResources = []schema.GroupVersionResource{
	networkingv1.SchemeGroupVersion.WithResource("ingresses"),
	{Group: "gateway.networking.k8s.io", Version: "v1", Resource: "httproutes"},
}

// supply adds to a state what evaluate needs, and calls that again until it needs no more.
func (g *Guard) supply(namespace string, state *wiring.State, evaluate func() wiring.Needs) error {
	if state.Read == nil {
		state.Read, state.Answers = map[wiring.List]bool{}, map[wiring.PodPort]wiring.Answer{}
	}
	ctx := g.run.Context()
	for needs := evaluate(); !needs.Empty(); needs = evaluate() {
		lists, ports := sets.List(needs.Lists), needs.Ports.UnsortedList()
		errs, answers := make([]error, len(lists)), make([]wiring.Answer, len(ports))
		workqueue.ParallelizeUntil(ctx, concurrency, len(lists), func(i int) { errs[i] = g.read(namespace, lists[i], state) })
		workqueue.ParallelizeUntil(ctx, concurrency, len(ports), func(i int) { answers[i] = g.ask(namespace, ports[i]) })
		if ctx.Err() != nil {
			return context.Cause(ctx)
		}
		for i, port := range ports {
			state.Answers[port] = answers[i]
		}
		// Services come last in the alphabet, and matter most.
		for i, list := range slices.Backward(lists) {
			state.Read[list] = errs[i] == nil
			g.warnOfUnread(list, errs[i])
		}
	}
	return nil
}

func (g *Guard) warnOfUnread(list wiring.List, err error) {
	switch {
	case err == nil, g.unchecked == nil:
		return
	case apply.Denied(err):
		g.unchecked("may not list %s, so a Service that stops serving may go unnoticed", list)
	default:
		g.unchecked("cannot list %s, so a Service that stops serving may go unnoticed: %v", list, err)
	}
	g.unchecked = nil
}

func (g *Guard) read(namespace string, what wiring.List, state *wiring.State) (err error) {
	switch what {
	case wiring.Services:
		state.Services, err = listAs[corev1.Service](g, corev1.SchemeGroupVersion.WithResource("services"), namespace, "")
	case wiring.EndpointSlices:
		state.Slices, err = listAs[discoveryv1.EndpointSlice](g, discoveryv1.SchemeGroupVersion.WithResource("endpointslices"), namespace, "")
	case wiring.Pods:
		state.Pods, err = listAs[corev1.Pod](g, kinds.Of(kinds.Pod).Resource, namespace, "")
		state.Workloads = map[schema.GroupKind][]*unstructured.Unstructured{}
		for _, kind := range kinds.Where((*kinds.Kind).Rolls) {
			if objects, err := g.list(kind.Resource, namespace, ""); err == nil {
				state.Workloads[kind.GroupKind] = objects
			}
		}
	case wiring.Routes:
		state.Routes = nil
		for _, resource := range routeResources {
			routes, listErr := g.list(resource, namespace, "")
			state.Routes = append(state.Routes, routes...)
			if !apierrors.IsNotFound(listErr) { // few clusters have the Gateway API
				err = cmp.Or(err, listErr)
			}
		}
	}
	return err
}

func (g *Guard) ask(namespace string, port wiring.PodPort) wiring.Answer {
	switch listens, err := g.run.Listens(namespace, port.Pod, port.Port); {
	case err != nil:
		return wiring.Unreachable
	case listens:
		return wiring.Listening
	}
	return wiring.Refused
}

// refreshOutsiders reads the routes and Services outside the deploy again. Those in it keep their state from before.
func (g *Guard) refreshOutsiders(ns *namespace) error {
	delete(ns.state.Read, wiring.Routes)
	var now wiring.State
	if g.read(ns.name, wiring.Services, &now) == nil {
		inDeploy := func(s corev1.Service) bool {
			return g.changes[progress.Ref{Kind: "Service", Namespace: ns.name, Name: s.Name}] != nil
		}
		ns.state.Services = slices.DeleteFunc(ns.state.Services, func(s corev1.Service) bool { return !inDeploy(s) })
		ns.state.Services = append(ns.state.Services, slices.DeleteFunc(now.Services, inDeploy)...)
	}
	return context.Cause(g.run.Context())
}

func (g *Guard) list(resource schema.GroupVersionResource, namespace, fields string) (objects []*unstructured.Unstructured, err error) {
	list, err := g.reader.List(resource, namespace, metav1.ListOptions{FieldSelector: fields})
	if err != nil {
		return nil, err
	}
	for i := range list.Items {
		// They are the bulk of an object, and of no use here.
		list.Items[i].SetManagedFields(nil)
		objects = append(objects, &list.Items[i])
	}
	return objects, nil
}

func listAs[T any](g *Guard, resource schema.GroupVersionResource, namespace, fields string) ([]T, error) {
	objects, err := g.list(resource, namespace, fields)
	typed := make([]T, len(objects))
	for i, object := range objects {
		err = errors.Join(err, runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &typed[i]))
	}
	return typed, err
}

// get reads an object of the core group. It is nil if there is none.
func (g *Guard) get(ref progress.Ref) (*unstructured.Unstructured, error) {
	kind := corev1.SchemeGroupVersion.WithKind(ref.Kind)
	resource, _ := meta.UnsafeGuessKindToResource(kind)
	object := &unstructured.Unstructured{}
	object.SetGroupVersionKind(kind)
	object.SetNamespace(ref.Namespace)
	object.SetName(ref.Name)
	return g.reader.Get(manifest.Object{Unstructured: object, Mapping: &meta.RESTMapping{Resource: resource, GroupVersionKind: kind, Scope: meta.RESTScopeNamespace}})
}
