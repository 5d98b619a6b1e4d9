package serving

import (
	"context"
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/crash"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/lookup"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/wiring"
)

var sliceKind = schema.GroupKind{Group: discoveryv1.GroupName, Kind: "EndpointSlice"}

// supply adds to a state what evaluate needs, and calls that again until it needs no more. Each turn is one round trip.
func (g *Guard) supply(cluster *lookup.Cache, namespace string, state *wiring.State, evaluate func() wiring.Needs) error {
	if state.Read == nil {
		state.Read, state.Answers = map[wiring.List]bool{}, map[wiring.PodPort]wiring.Answer{}
	}
	for needs := evaluate(); !needs.Empty(); needs = evaluate() {
		lists, ports := sets.List(needs.Lists), needs.Ports.UnsortedList()
		errs, answers := make([]error, len(lists)), make([]wiring.Answer, len(ports))
		crash.Together(func() {
			crash.Parallel(len(lists), len(lists), func(i int) { errs[i] = read(cluster, namespace, lists[i], state) })
		}, func() {
			crash.Parallel(apply.Concurrency, len(ports), func(i int) { answers[i] = g.ask(namespace, ports[i]) })
		})
		if err := context.Cause(g.run.Context()); err != nil {
			return err
		}
		for i, port := range ports {
			state.Answers[port] = answers[i]
		}
		// Services come last in the alphabet, and matter most.
		for i, list := range slices.Backward(lists) {
			state.Read[list] = errs[i] == nil
			if errs[i] != nil && g.unchecked != nil {
				g.unchecked("%s", unread(string(list), errs[i]))
				g.unchecked = nil
			}
		}
	}
	return nil
}

func unread(what string, err error) string {
	if apply.Denied(err) {
		return fmt.Sprintf("may not list %s, so a Service that stops serving may go unnoticed", what)
	}
	return fmt.Sprintf("cannot list %s, so a Service that stops serving may go unnoticed: %v", what, err)
}

func read(cluster *lookup.Cache, namespace string, what wiring.List, state *wiring.State) (err error) {
	switch what {
	case wiring.Services:
		state.Services, err = lookup.ListAs[corev1.Service](cluster, namespace, kinds.Service)
	case wiring.EndpointSlices:
		state.Slices, err = lookup.ListAs[discoveryv1.EndpointSlice](cluster, namespace, sliceKind)
	case wiring.Routes:
		state.Routes, err = cluster.List(namespace, wiring.RouteKinds...)
	case wiring.Pods:
		// This reads them all at once. Each is then taken from the cache, with its own error.
		_, _ = cluster.List(namespace, append(workloadKinds(), kinds.Pod)...)
		state.Pods, err = lookup.ListAs[corev1.Pod](cluster, namespace, kinds.Pod)
		state.Workloads = map[schema.GroupKind][]*unstructured.Unstructured{}
		for _, kind := range workloadKinds() {
			if objects, err := cluster.List(namespace, kind); err == nil {
				state.Workloads[kind] = objects
			}
		}
	}
	return err
}

func workloadKinds() (all []schema.GroupKind) {
	for _, kind := range kinds.Where((*kinds.Kind).Rolls) {
		all = append(all, kind.GroupKind)
	}
	return all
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
