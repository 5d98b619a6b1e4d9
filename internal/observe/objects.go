package observe

import (
	"context"
	"maps"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/extract"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
)

// objectSink turns a feed of workloads, revisions or pods into observations of what has changed.
type objectSink struct {
	*Observer
	feed *feed
	key  watchKey

	state sync.Mutex
	scope scope
	// widenings counts how often the scope has grown, and listed how many of those a list has covered.
	widenings, listed int
	known             map[fact.UID]known
}

// widen adds to the scope, and to the objects that are expected to exist.
func (s *objectSink) widen(more scope, expected []fact.UID) (widened bool) {
	s.state.Lock()
	defer s.state.Unlock()
	for _, uid := range expected {
		if _, delivered := s.known[uid]; !delivered {
			s.known[uid] = known{}
		}
	}
	if widened = s.scope.widen(more); widened {
		s.widenings++
	}
	return widened
}

// withStatus lists the objects that a controller has answered for, and that may therefore own something.
func (s *objectSink) withStatus() (uids []fact.UID) {
	s.state.Lock()
	defer s.state.Unlock()
	for uid, object := range s.known {
		if w := object.workload; w != nil && w.Health != nil && w.Health.State != fact.Silent {
			uids = append(uids, uid)
		}
	}
	return uids
}

func (s *objectSink) relist(ctx context.Context) (metav1.ListOptions, bool, error) {
	s.state.Lock()
	options, names, widenings := s.scope.options(), s.scope.sorted(), s.widenings
	widened := widenings > s.listed
	// Only what was known before the list began can be missed in it.
	missing := maps.Clone(s.known)
	s.state.Unlock()

	// The updates are passed on together, and also if a later page fails, since they count as delivered.
	var updates []fact.Observation
	defer func() { s.listener.Update(updates...) }()
	take := func(page listing) {
		s.state.Lock()
		defer s.state.Unlock()
		for _, item := range page.items {
			delete(missing, uidOf(item))
			updates = append(updates, s.observe(item, widened)...)
		}
	}
	version, err := listAll(ctx, s.feed.source, options, take)
	if apierrors.IsForbidden(err) && s.key.role == targets && len(names) > 0 {
		if each, failure := getEach(ctx, s.feed.source, names); !apierrors.IsForbidden(failure) {
			s.feed.startPolling(err)
			take(each)
			err = failure
		}
	}
	if err != nil {
		return options, false, err
	}

	s.state.Lock()
	defer s.state.Unlock()
	s.listed = widenings
	updates = append(updates, forget(s.known, missing)...)
	options.ResourceVersion = version
	return options, widened, nil
}

func (s *objectSink) changed(object runtime.Object, deleted bool) {
	if deleted {
		markDeleted(object)
	}
	s.state.Lock()
	updates := s.observe(object, false)
	if uid := uidOf(object); deleted && s.known[uid] != (known{}) {
		updates = append(updates, forget(s.known, map[fact.UID]known{uid: {}})...)
	}
	s.state.Unlock()
	s.listener.Update(updates...)
}

// observe makes the observations of an object, if it is in scope and has changed.
func (s *objectSink) observe(object runtime.Object, found bool) (updates []fact.Observation) {
	meta, ok := object.(metav1.Object)
	if !ok {
		return nil
	}
	uid, version := fact.UID(meta.GetUID()), extract.Version(meta.GetResourceVersion())
	before := s.known[uid]
	name := meta.GetName()
	if s.key.role == canaryRole {
		name = subjectName(object)
	}
	// An object that has turned to another subject is still reported.
	if !s.scope.accepts(name) && before.canary == nil {
		return nil
	}
	if version != 0 && version <= before.version {
		return nil
	}
	_, isPod := object.(*corev1.Pod)
	asWorkload := !isPod || s.key.role == targets
	updates, state := s.observations(object, before, found && before.version == 0, asWorkload)
	if s.key.role == canaryRole {
		state.canary, _ = object.(*unstructured.Unstructured)
	}
	s.known[uid] = state
	return updates
}

func (s *objectSink) failed(err error) (keepWaiting bool) { return s.noteFailure(s.feed, s.key, err) }

func (s *objectSink) recovered() { s.noteRecovery(s.feed) }

func (s *objectSink) refused(err error) error {
	if s.key.role == targets && !apierrors.IsNotFound(err) {
		err = s.cluster.Explain(err)
		s.listener.Denied(err)
		return err
	}
	// The resource is gone with its CRD, or we may not see it. Either way, what we knew of it no longer holds.
	s.state.Lock()
	updates := forget(s.known, maps.Clone(s.known))
	s.state.Unlock()
	if s.key.role == dependents {
		updates = append(updates, fact.Observation{Unreadable: &fact.Unreadable{Namespace: s.key.namespace, Resource: s.key.resource.Resource, Why: err.Error()}})
	}
	s.listener.Update(updates...)
	s.noteRecovery(s.feed)
	return nil
}
