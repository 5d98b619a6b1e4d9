package observe

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// canaryKinds lists the kinds of progressive delivery that the cluster serves. Discovery is cached, so this makes no request.
func (o *Observer) canaryKinds() []*kinds.Kind {
	groups, err := o.cluster.Discovery.ServerGroups()
	if err != nil {
		return nil
	}
	served := map[string]bool{}
	for _, group := range groups.Groups {
		for _, version := range group.Versions {
			served[version.GroupVersion] = true
		}
	}
	return kinds.Where(func(kind *kinds.Kind) bool { return kind.Delivers() && served[kind.Resource.GroupVersion().String()] })
}

// addCanaries watches for the Canaries and Rollouts that target the Deployments among the objects.
func (p *watchPlan) addCanaries(objects []*unstructured.Unstructured, canaryKinds func() []*kinds.Kind) {
	for _, object := range objects {
		if kinds.OfObject(object).GroupKind != kinds.Deployment {
			continue
		}
		for _, kind := range canaryKinds() {
			key := watchKey{kind: kind.GroupKind, resource: kind.Resource, namespace: object.GetNamespace(), role: canaryRole, unstructured: true}
			s := p.scope(key)
			s.byTarget = true
			s.values[object.GetName()] = true
		}
	}
}

// targetName is the name of the Deployment that a canary targets, or empty.
func targetName(object runtime.Object) string {
	custom, ok := object.(*unstructured.Unstructured)
	if !ok || !kinds.OfObject(custom).Delivers() {
		return ""
	}
	if subject := kinds.OfObject(custom).Delivery(custom).Subject; subject.Kind == kinds.Deployment.Kind {
		return subject.Name
	}
	return ""
}

// Canaries lists the Canaries and Rollouts that target these workloads. Call Watch on the workloads first.
func (o *Observer) Canaries(workloads []*unstructured.Unstructured) (canaries []*unstructured.Unstructured) {
	var sinks []*objectSink
	o.mu.Lock()
	for key, w := range o.watches {
		if key.role == canaryRole {
			sinks = append(sinks, w.objects)
		}
	}
	o.mu.Unlock()

	byTarget := map[progress.Ref][]*unstructured.Unstructured{}
	for _, sink := range sinks {
		sink.state.Lock()
		for _, uid := range slices.Sorted(maps.Keys(sink.known)) {
			if known := sink.known[uid]; known.canary != nil {
				subject := known.workload.Delivery.Subject
				byTarget[subject] = append(byTarget[subject], known.canary)
			}
		}
		sink.state.Unlock()
	}
	for _, workload := range workloads {
		canaries = append(canaries, byTarget[kube.RefOf(workload)]...)
	}
	return canaries
}
