package observe

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/extract"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// objectSink turns a feed of workloads, revisions or pods into observations of what has changed.
type objectSink struct {
	*Observer
	feed *feed
	key  watchKey

	state sync.Mutex
	scope *scope
	// widenings counts how often the scope has grown, and listed how many of those a list has covered.
	widenings, listed int
	known             map[fact.UID]known
	// baseline is the version of the first list.
	baseline uint64
}

// known is the latest state that was delivered of an object.
type known struct {
	version  uint64
	workload *fact.Workload
	// applier is the app of Flux or Argo CD that it is a child of.
	applier fact.UID
	// canary is the object itself, if it is watched for that role.
	canary *unstructured.Unstructured
}

// widen adds to the scope, and to the objects that are expected to exist.
func (s *objectSink) widen(more *scope) (widened bool) {
	s.state.Lock()
	defer s.state.Unlock()
	for _, uid := range more.expected {
		if _, delivered := s.known[uid]; !delivered {
			s.known[uid] = known{}
		}
	}
	if widened = s.scope.widen(more); widened {
		s.widenings++
	}
	return widened
}

// withStatus lists the objects that a controller has written a status for, and that may therefore own something.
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
	options, widenings := s.scope.options(), s.widenings
	var names []string
	if s.key.role == targetRole {
		names = sets.List(s.scope.values)
	}
	widened := widenings > s.listed
	// An object counts as deleted only if it was known before the list began, and is not in it.
	missing := maps.Clone(s.known)
	s.state.Unlock()

	// The updates are sent even if a later page fails, since s.known already has them.
	var updates []fact.Observation
	defer func() { s.listener.Update(updates...) }()
	version, err := s.feed.read(ctx, options, names, func(p page) {
		s.state.Lock()
		defer s.state.Unlock()
		s.baseline = cmp.Or(s.baseline, extract.Version(p.version))
		for _, item := range p.items {
			delete(missing, fact.UID(item.GetUID()))
			updates = append(updates, s.observe(item, widened)...)
		}
	})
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

func (s *objectSink) changed(item object, deleted bool) {
	if deleted {
		// The rules can then tell it from an object whose deletion was missed.
		item.SetDeletionTimestamp(new(metav1.Now()))
	}
	s.state.Lock()
	updates := s.observe(item, false)
	if uid := fact.UID(item.GetUID()); deleted && s.known[uid] != (known{}) {
		updates = append(updates, forget(s.known, map[fact.UID]known{uid: {}})...)
	}
	s.state.Unlock()
	s.listener.Update(updates...)
}

// observe makes the updates for an object, if it is selected and has changed. found says that it was there when watching
// began.
func (s *objectSink) observe(item object, found bool) (updates []fact.Observation) {
	uid, version := fact.UID(item.GetUID()), extract.Version(item.GetResourceVersion())
	before := s.known[uid]
	if version != 0 && version < before.version {
		return nil
	}
	state := known{version: version}
	pod, isPod := item.(*corev1.Pod)
	var selected, podIsWorkload bool
	switch s.key.role {
	case canaryRole:
		selected = s.scope.accepts(targetName(item))
		state.canary, _ = item.(*unstructured.Unstructured)
	case descendantRole, linkRole:
		selected, state.applier = s.isDescendant(item)
		podIsWorkload = isBare(item) || cmp.Or(state.applier, before.applier) != ""
		// It may only be selected by a later list, once its owner is.
		found = version <= s.baseline
	default:
		selected, podIsWorkload = s.scope.accepts(item.GetName()), s.key.role == targetRole
	}
	// One that has lost its owner or changed its target is reported too, so that the rules let go of it.
	isNew := before.version == 0
	// An inventory gains and loses objects without changing them.
	isRepeated := version != 0 && version == before.version && state.applier == before.applier
	if isIgnored := !selected && isNew; isIgnored || isRepeated {
		return nil
	}
	if custom, ok := item.(*unstructured.Unstructured); ok && selected {
		s.watchApplied(custom)
	}

	found = found && isNew
	if isPod {
		update := fact.Observation{Pod: extract.Pod(pod), Found: found}
		if found {
			update.ServerTime = s.cluster.ServerTime().UTC()
		}
		updates = append(updates, update)
	}
	if !isPod || podIsWorkload {
		state.workload = s.facts.Workload(item)
		state.workload.Owner = cmp.Or(state.applier, state.workload.Owner)
		updates = append(updates, fact.Observation{Workload: state.workload, Found: found})
	}
	s.known[uid] = state
	return updates
}

func (s *objectSink) report(err error) (keepWaiting bool) {
	switch {
	case s.key.role == linkRole:
		return false
	case affectsOneKind(s.key.kind, err):
		// The rules leave out the targets that depend on this feed, so the others need not wait for it.
		s.setOutage(s.feed, kinds.Feed(s.key.kind, s.key.namespace), err)
		return false
	}
	s.setOutage(s.feed, wholeCluster, err)
	return true
}

func (s *objectSink) refused(err error) error {
	if s.key.role == targetRole && !apierrors.IsNotFound(err) {
		err = s.cluster.Explain(err)
		s.listener.Denied(err)
		return err
	}
	// The resource is gone with its CRD, or we may not see it. Either way, what we knew of it no longer holds.
	s.state.Lock()
	updates := forget(s.known, maps.Clone(s.known))
	s.state.Unlock()
	unreadable := fact.Unreadable{Namespace: s.key.namespace, Resource: s.key.resource.Resource, Why: err.Error()}
	_, isApplied := s.appliedKinds.Load(kinds.Feed(s.key.kind, s.key.namespace))
	isAppliedLink := s.key.role == linkRole && isApplied
	isOwned := s.key.role == descendantRole || isAppliedLink
	if isOwned {
		unreadable.Resource = fact.Owned(unreadable.Resource)
	}
	if s.key.role == dependentRole || isOwned {
		updates = append(updates, fact.Observation{Unreadable: &unreadable})
	}
	s.listener.Update(updates...)
	s.report(nil)
	return nil
}

// forget takes the objects that are gone out of those that are known, and makes the updates that say so.
func forget(all, gone map[fact.UID]known) (updates []fact.Observation) {
	for _, uid := range slices.Sorted(maps.Keys(gone)) {
		delete(all, uid)
		updates = append(updates, fact.Observation{Gone: uid})
	}
	return updates
}

// canaryKinds lists the kinds of progressive delivery that the cluster serves. Discovery is cached, so this makes no request.
func (o *Observer) canaryKinds() (served []*meta.RESTMapping) {
	for _, kind := range kinds.Where((*kinds.Kind).Delivers) {
		if mapping, err := o.cluster.Mapper.RESTMapping(kind.GroupKind, kind.Resource.Version); err == nil {
			served = append(served, mapping)
		}
	}
	return served
}

// targetName is the name of the Deployment that a canary targets, or empty.
func targetName(item object) string {
	custom, ok := item.(*unstructured.Unstructured)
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
	byTarget := map[progress.Ref][]*unstructured.Unstructured{}
	for key, f := range o.currentFeeds() {
		if key.role != canaryRole {
			continue
		}
		sink := f.sink.(*objectSink)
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
