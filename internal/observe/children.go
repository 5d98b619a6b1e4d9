package observe

import (
	"context"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/crash"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/extract"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/gitops"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
)

// ownerGraph holds the watched custom resources and all their descendants.
//
// The server cannot select by owner, so the run receives every workload and pod of the namespace. Of those that are not
// descendants it only remembers the owner. If that turns out to be a descendant later, their feed lists again.
type ownerGraph struct {
	mu      sync.Mutex
	members sets.Set[fact.UID]
	skipped map[fact.UID][]*feed
	// claims maps to the app that makes each, and claimsOf back. claimable has the feeds of the objects that one would match.
	claims    map[claim]fact.UID
	claimsOf  map[fact.UID]sets.Set[claim]
	claimable map[claim][]*feed
	// pending are the lists that may still bring descendants.
	pending []pendingRead

	// awaiting serialises awaitComplete. Otherwise one caller could return while another still waits for the pending lists.
	awaiting sync.Mutex
}

// admit adds an object that a feed has brought, if its owner is a member, and reports whether it is one now.
func (g *ownerGraph) admit(uid, owner fact.UID, from *feed) bool {
	g.mu.Lock()
	defer g.mu.Unlock()
	if g.members.Has(owner) {
		g.add(uid)
		return true
	}
	if !slices.Contains(g.skipped[owner], from) {
		g.skipped[owner] = append(g.skipped[owner], from)
	}
	return false
}

// addRoots adds custom resources.
func (g *ownerGraph) addRoots(roots []fact.UID) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, uid := range roots {
		g.add(uid)
	}
}

func (g *ownerGraph) add(uid fact.UID) {
	g.members.Insert(uid)
	for _, feed := range g.skipped[uid] {
		g.pending = append(g.pending, pendingRead{done: feed.refresh()})
	}
	delete(g.skipped, uid)
}

// expect makes awaitComplete wait until done is closed.
func (g *ownerGraph) expect(done <-chan error) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.pending = append(g.pending, pendingRead{done: done})
}

// awaitComplete returns once all descendants that exist now have been reported.
func (g *ownerGraph) awaitComplete(ctx context.Context) error {
	g.awaiting.Lock()
	defer g.awaiting.Unlock()
	for {
		g.mu.Lock()
		reads := g.pending
		g.pending = nil
		g.mu.Unlock()
		if len(reads) == 0 {
			return nil
		}
		if err := awaitReads(ctx, reads); err != nil {
			return err
		}
	}
}

// isDescendant reports whether an object is below a watched custom resource. This is the one place that decides what is
// whose child. If it does not know the owner, it watches the owner's kind to find out. An object without an owner is the
// child of the app of Flux or Argo CD that has applied it.
func (s *objectSink) isDescendant(object metav1.Object) (is bool, applier fact.UID) {
	owner := extract.OwnerOf(object)
	if owner == nil {
		applier = s.applierOf(object)
		return applier != "", applier
	}
	if s.owners.admit(fact.UID(object.GetUID()), fact.UID(owner.UID), s.feed) {
		return true, ""
	}
	if kind := kinds.OfOwner(owner).GroupKind; !slices.Contains(slices.Concat(workloadKinds()...), kinds.Of(kind)) {
		s.watchLinks(kind, s.key.namespace)
	}
	return false, ""
}

// isBare reports whether a pod belongs to an operator's resource rather than to a workload, so that it is judged itself.
func isBare(pod metav1.Object) bool {
	owner := extract.OwnerOf(pod)
	return owner != nil && !kinds.OfOwner(owner).Judged()
}

// watchChildren watches what the plan's custom resources own. The watches depend on namespaces and kinds only.
func (o *Observer) watchChildren(ctx context.Context, p *watchPlan) error {
	for key := range p.scopes {
		if key.role != targetRole || !extract.Custom(key.kind) || kinds.Of(key.kind).Judged() {
			continue
		}
		w, _, err := o.watchFor(key)
		if err != nil {
			return err
		}
		roots := slices.Concat(p.known[key], w.objects.withStatus())
		if len(roots) == 0 {
			continue
		}
		o.owners.addRoots(roots)
		if gitops.Applies(key.kind) {
			// Its inventory says where to look.
			continue
		}
		if err := o.watchDescendants(ctx, key.namespace); err != nil {
			return err
		}
		for _, kind := range o.facts.Rules.ChildKinds(key.kind.WithVersion(key.resource.Version)) {
			o.watchLinks(kind, key.namespace)
		}
	}
	return o.owners.awaitComplete(ctx)
}

// workloadKinds lists the built-in workloads, then their revisions, then pods.
var workloadKinds = sync.OnceValue(func() [][]*kinds.Kind {
	workloads := kinds.Where(func(k *kinds.Kind) bool { return k.IsListed() && !k.UsuallyOwned && !extract.Custom(k.GroupKind) })
	revisions := kinds.Where(func(k *kinds.Kind) bool {
		return slices.ContainsFunc(workloads, func(w *kinds.Kind) bool { return w.Revisions == k.GroupKind })
	})
	return [][]*kinds.Kind{workloads, revisions, {kinds.Of(kinds.Pod)}}
})

// watchDescendants lists owners before what they own, so that one list of each kind will do.
func (o *Observer) watchDescendants(ctx context.Context, namespace string) error {
	keyOf := func(k *kinds.Kind) watchKey {
		return watchKey{kind: k.GroupKind, resource: k.Resource, namespace: namespace, role: descendantRole}
	}
	for _, generation := range workloadKinds() {
		p := newWatchPlan()
		for _, kind := range generation {
			p.scope(keyOf(kind))
		}
		if err := o.startWatches(ctx, p); err != nil {
			return err
		}
	}
	// A user who may not read pods gets one warning about that, and no second one about events.
	if w, _, err := o.watchFor(keyOf(kinds.Of(kinds.Pod))); err != nil || w.hasEnded() {
		return err
	}
	p := newWatchPlan()
	p.scope(eventsOf(namespace))
	return o.startWatches(ctx, p)
}

// watchLinks watches a kind whose objects may stand between a custom resource and its workloads.
func (o *Observer) watchLinks(kind schema.GroupKind, namespace string) {
	if _, tried := o.ownerKinds.LoadOrStore(kinds.Feed(kind, namespace), true); tried {
		return
	}
	done := make(chan error)
	o.owners.expect(done)
	o.running.Go(func() {
		defer close(done)
		defer crash.Recover(o.ctx)
		mapping, err := o.mapping(o.ctx, kind.WithVersion(""), false)
		if meta.IsNoMatchError(err) {
			// The operator may have added the CRD since the run read the server's kinds.
			o.cluster.Mapper.Reset()
			mapping, err = o.mapping(o.ctx, kind.WithVersion(""), false)
		}
		if err != nil {
			// That leaves a gap in the chain, and the status of the resource above it decides.
			o.ownerKinds.Store(kinds.Feed(kind, namespace), false)
			return
		}
		key := watchKey{kind: kind, resource: mapping.Resource, role: linkRole, unstructured: !extract.IsTyped(mapping.GroupVersionKind)}
		if mapping.Scope.Name() == meta.RESTScopeNameNamespace {
			key.namespace = namespace
		}
		p := newWatchPlan()
		p.scope(key)
		_ = o.startWatches(o.ctx, p)
	})
}
