package observe

import (
	"cmp"
	"context"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/extract"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
)

// descendantSink turns a feed of a whole namespace into observations of the objects that are in the family.
type descendantSink struct {
	*Observer
	feed *feed
	key  watchKey

	known map[fact.UID]known
	// baseline is the version of the first list. What is no newer was there when watching began.
	baseline uint64
}

func (s *descendantSink) relist(ctx context.Context) (watchFrom metav1.ListOptions, widened bool, err error) {
	missing := maps.Clone(s.known)
	watchFrom.ResourceVersion, err = listAll(ctx, s.feed.source, metav1.ListOptions{}, func(page listing) {
		s.baseline = cmp.Or(s.baseline, extract.Version(page.version))
		var updates []fact.Observation
		for _, item := range page.items {
			delete(missing, uidOf(item))
			updates = append(updates, s.observe(item)...)
		}
		s.listener.Update(updates...)
	})
	if err == nil {
		s.listener.Update(forget(s.known, missing)...)
	}
	return watchFrom, false, err
}

func (s *descendantSink) changed(object runtime.Object, deleted bool) {
	if deleted {
		markDeleted(object)
	}
	updates := s.observe(object)
	if _, wasKnown := s.known[uidOf(object)]; wasKnown && deleted {
		updates = append(updates, forget(s.known, map[fact.UID]known{uidOf(object): {}})...)
	}
	s.listener.Update(updates...)
}

// observe makes the observations of an object, if it is in the family and has changed.
func (s *descendantSink) observe(object runtime.Object) []fact.Observation {
	meta, ok := object.(metav1.Object)
	if !ok {
		return nil
	}
	uid, version := fact.UID(meta.GetUID()), extract.Version(meta.GetResourceVersion())
	before, wasKnown := s.known[uid]
	if wasKnown && version <= before.version {
		return nil
	}
	owner := extract.OwnerOf(meta)
	isMember := owner != nil && s.family.admit(uid, fact.UID(owner.UID), s.feed)
	ownerKind := kindOfOwner(owner)
	if owner != nil && !isMember && !slices.Contains(slices.Concat(workloadKinds()...), kinds.Of(ownerKind)) {
		s.watchLinks(ownerKind, s.key.namespace)
	}
	// One that has lost its owner is delivered too, so that the rules let go of it.
	if !isMember && !wasKnown {
		return nil
	}
	// A pod that an operator makes itself is a workload of its own.
	_, isPod := object.(*corev1.Pod)
	found := !wasKnown && version <= s.baseline
	updates, state := s.observations(object, before, found, !isPod || owner != nil && !kinds.Of(ownerKind).Judged())
	s.known[uid] = state
	return updates
}

func kindOfOwner(owner *metav1.OwnerReference) schema.GroupKind {
	if owner == nil {
		return schema.GroupKind{}
	}
	return schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind()
}

func (s *descendantSink) failed(err error) (keepWaiting bool) {
	if s.key.role == links {
		return false
	}
	return s.noteFailure(s.feed, s.key, err)
}

func (s *descendantSink) recovered() { s.noteRecovery(s.feed) }

func (s *descendantSink) refused(err error) error {
	updates := forget(s.known, maps.Clone(s.known))
	if s.key.role != links {
		unreadable := &fact.Unreadable{Namespace: s.key.namespace, Resource: fact.Owned(s.key.resource.Resource), Why: err.Error()}
		updates = append(updates, fact.Observation{Unreadable: unreadable})
	}
	s.listener.Update(updates...)
	s.noteRecovery(s.feed)
	return nil
}
