package snapshot

import (
	"slices"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// noteCanaryLink is told of an object's next state, before that is stored.
func (s *Snapshot) noteCanaryLink(object *Object, next *fact.Workload) {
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
	return s.Named(canary.Delivery.Subject)
}

// dependents lists an object, its owners at any depth, and its canary or canary target.
func (s *Snapshot) dependents(uid fact.UID) []fact.UID {
	uids := slices.Collect(s.Lineage(uid))
	object := s.objects[uid]
	if object == nil {
		return uids
	}
	for _, other := range []*Object{s.CanaryOf(object.Ref), s.CanaryTargetOf(object)} {
		if other != nil {
			uids = append(uids, other.UID)
		}
	}
	return uids
}
