package session

import (
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/annotation"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// runners lists the workloads that run the templates of these objects in their stead: Rollouts with a workloadRef.
func (s *Session) runners(objects []*unstructured.Unstructured) []*unstructured.Unstructured {
	return slices.DeleteFunc(s.observer.Canaries(objects), func(canary *unstructured.Unstructured) bool {
		return !kinds.OfObject(canary).Judged() || annotation.Of(canary).Skip
	})
}

// withCanaries makes each delivery the subject of one verdict. It adds the workloads that run a target's template,
// and leaves out a Canary whose Deployment is there, since its status may still be that of the change before.
// The objects must be watched already.
func (s *Session) withCanaries(pinned []fact.Target, objects []*unstructured.Unstructured) ([]fact.Target, error) {
	rolledOut := map[progress.Ref]fact.Target{}
	present := map[fact.UID]bool{}
	for _, target := range pinned {
		present[target.Workload.UID] = true
		isDeployment := kinds.OfFact(target.Workload).GroupKind == kinds.Deployment
		awaitsTemplate := target.Goal == fact.RollOut || target.Goal == fact.Observe
		if isDeployment && awaitsTemplate && !target.Skip {
			rolledOut[target.Workload.Ref] = target
		}
	}

	var more []Target
	for _, runner := range s.runners(objects) {
		subject, isTarget := rolledOut[kinds.OfObject(runner).Delivery(runner).Subject]
		if isTarget && !present[fact.UID(runner.GetUID())] {
			more = append(more, Target{Object: runner, Source: subject.Source, Goal: subject.Goal, ConfigChanged: subject.ConfigChanged})
		}
	}
	added, _, err := s.pin(more)

	pinned = slices.DeleteFunc(pinned, func(target fact.Target) bool {
		w := target.Workload
		if w.Ref.Kind != kinds.FlaggerCanary.Kind || w.Delivery == nil || target.Goal == fact.Vanish {
			return false
		}
		_, hasDeployment := rolledOut[w.Delivery.Subject]
		hasPast := w.Delivery.Phase != "" && w.Delivery.Phase != fact.DeliveryInitializing
		return hasDeployment && hasPast
	})
	return append(pinned, added...), err
}
