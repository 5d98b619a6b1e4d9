package snapshot

import (
	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// canaryLinks links workloads to the objects that deliver their templates, which refer to them by name and own nothing
// of them.
type canaryLinks struct {
	named    map[progress.Ref]*Object
	canaries map[progress.Ref]*Object
}

func newCanaryLinks() canaryLinks {
	return canaryLinks{named: map[progress.Ref]*Object{}, canaries: map[progress.Ref]*Object{}}
}

// noteCanaryLink is told of an object's next state, before that is stored.
func (s *Snapshot) noteCanaryLink(object *Object, next *fact.Workload) {
	s.named[next.Ref] = object
	if next.Delivery != nil {
		s.canaries[next.Delivery.Subject] = object
	}
	canary := s.CanaryOf(next.Ref)
	if canary == nil || next.Template.Same(object.Template) {
		return
	}
	object.CanaryAtChange = canary.Workload
	if cameOutOfOrder := canary.Version > next.Version; cameOutOfOrder {
		object.CanaryAtChange = canary.Found
	}
}

// CanaryOf finds the object that delivers a workload's template, or returns nil.
func (s *Snapshot) CanaryOf(workload progress.Ref) *Object {
	canary := s.canaries[workload]
	if canary == nil || s.gone[canary.UID] || canary.Deleting {
		return nil
	}
	if canary.Delivery == nil || canary.Delivery.Subject != workload {
		return nil
	}
	return canary
}

// CanaryTargetOf finds the workload whose template an object delivers. It is nil if that is not watched.
func (s *Snapshot) CanaryTargetOf(canary *Object) *Object {
	if canary.Delivery == nil {
		return nil
	}
	subject := s.named[canary.Delivery.Subject]
	if subject == nil || s.gone[subject.UID] {
		return nil
	}
	return subject
}

// linked lists the objects that a canary targets or is asCanaryTarget by.
func (s *Snapshot) linked(uid fact.UID) (uids []fact.UID) {
	object := s.objects[uid]
	if object == nil {
		return nil
	}
	for _, other := range []*Object{s.CanaryOf(object.Ref), s.CanaryTargetOf(object)} {
		if other != nil {
			uids = append(uids, other.UID)
		}
	}
	return uids
}
