package observe

import (
	"context"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/annotation"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/extract"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/gitops"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// ownerGraph holds the watched custom resources and all their descendants.
//
// The server cannot select by owner, so the run receives every workload and pod of the namespace. Of those that are not
// descendants it only remembers the owner. If that turns out to be a descendant later, their feed lists again.
type ownerGraph struct {
	mu sync.Mutex
	// claims maps to the member that makes each, and claimsOf from an app to those of its inventory.
	claims   map[claim]fact.UID
	claimsOf map[fact.UID]sets.Set[claim]
	// waiting has the feeds of the objects that each claim would match.
	waiting map[claim][]*feed
	// pending are the lists that may still bring descendants.
	pending []<-chan error

	// awaiting serialises awaitComplete. Otherwise one caller could return while another still waits for the pending lists.
	awaiting sync.Mutex
}

// claim is how an object shows whose it is. Most name their owner. Flux and Argo CD set no owner references: an
// inventory names the object, or its labels name a HelmRelease.
type claim struct {
	owner              fact.UID
	inventory, release progress.Ref
}

// admit makes an object that a feed has brought a member, if a member makes one of these claims. It returns that
// parent, or nothing.
func (g *ownerGraph) admit(uid fact.UID, from *feed, matching ...claim) (parent fact.UID) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, c := range matching {
		if !slices.Contains(g.waiting[c], from) {
			g.waiting[c] = append(g.waiting[c], from)
		}
		// An app that manages itself is in its own inventory.
		if member := g.claims[c]; member != "" && member != uid {
			parent = member
			g.add(uid)
		}
	}
	return parent
}

// addRoots adds custom resources.
func (g *ownerGraph) addRoots(roots []fact.UID) {
	g.mu.Lock()
	defer g.mu.Unlock()
	for _, uid := range roots {
		g.add(uid)
	}
}

// add makes a member, which claims whatever names it as its owner.
func (g *ownerGraph) add(uid fact.UID) {
	if c := (claim{owner: uid}); g.claims[c] == "" {
		g.claims[c] = uid
		for _, feed := range g.waiting[c] {
			g.pending = append(g.pending, feed.refresh())
		}
	}
}

// explore does work in the background that may bring descendants, so that awaitComplete waits for it.
func (o *Observer) explore(work func()) {
	done := make(chan error)
	o.owners.mu.Lock()
	defer o.owners.mu.Unlock()
	o.owners.pending = append(o.owners.pending, done)
	o.spawn(func() {
		defer close(done)
		work()
	})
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
	uid, owner := fact.UID(object.GetUID()), extract.OwnerOf(object)
	switch {
	case owner == nil && annotation.Of(object).Skip:
		return false, ""
	case owner == nil:
		ref := progress.Ref{Group: s.key.kind.Group, Kind: s.key.kind.Kind, Namespace: object.GetNamespace(), Name: object.GetName()}
		applier = s.owners.admit(uid, s.feed, claim{inventory: ref}, claim{release: gitops.ReleaseOf(object)})
		return applier != "", applier
	case s.owners.admit(uid, s.feed, claim{owner: fact.UID(owner.UID)}) != "":
		return true, ""
	}
	if kind := kinds.OfOwner(owner); !slices.Contains(slices.Concat(workloadKinds()...), kind) {
		s.watchLinks(kind.GroupKind, s.key.namespace)
	}
	return false, ""
}

// isBare reports whether a pod belongs to an operator's resource rather than to a workload, so that it is judged itself.
func isBare(pod metav1.Object) bool {
	owner := extract.OwnerOf(pod)
	return owner != nil && !kinds.OfOwner(owner).Judged()
}

// watchChildren watches what the plan's custom resources own. The watches depend on namespaces and kinds only.
func (o *Observer) watchChildren(ctx context.Context, p watchPlan) error {
	for key, s := range p {
		if key.role != targetRole || !extract.Custom(key.kind) || kinds.Of(key.kind).Judged() {
			continue
		}
		f, _ := o.feedFor(key)
		roots := slices.Concat(s.expected, f.sink.(*objectSink).withStatus())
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
	keyFor := func(k *kinds.Kind) watchKey {
		return watchKey{kind: k.GroupKind, resource: k.Resource, namespace: namespace, role: descendantRole}
	}
	for _, generation := range workloadKinds() {
		p := watchPlan{}
		for _, kind := range generation {
			p.scope(keyFor(kind))
		}
		if err := o.startWatches(ctx, p); err != nil {
			return err
		}
	}
	// A user who may not read pods gets one warning about that, and no second one about events.
	pods, _ := o.feedFor(keyFor(kinds.Of(kinds.Pod)))
	if ended, _ := pods.outcome(); ended {
		return nil
	}
	return o.startWatches(ctx, watchPlan{eventsOf(namespace): nil})
}

// watchLinks watches a kind whose objects may stand between a custom resource and its workloads.
func (o *Observer) watchLinks(kind schema.GroupKind, namespace string) {
	if _, tried := o.ownerKinds.LoadOrStore(kinds.Feed(kind, namespace), true); tried {
		return
	}
	o.explore(func() {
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
		key := keyOf(mapping, namespace, linkRole)
		_ = o.startWatches(o.ctx, watchPlan{key: key.emptyScope()})
	})
}

// setClaims replaces those of an app. The feeds of the objects that it gains or loses list again.
func (g *ownerGraph) setClaims(app fact.UID, claims sets.Set[claim]) {
	g.mu.Lock()
	defer g.mu.Unlock()
	stale := sets.New[*feed]()
	for c := range claims.SymmetricDifference(g.claimsOf[app]) {
		stale.Insert(g.waiting[c]...)
		if claims.Has(c) {
			g.claims[c] = app
		} else if g.claims[c] == app {
			delete(g.claims, c)
		}
	}
	g.claimsOf[app] = claims
	for feed := range stale {
		g.pending = append(g.pending, feed.refresh())
	}
}

// Applied lists what the watched apps of Flux and Argo CD have in their inventories now.
func (o *Observer) Applied() sets.Set[progress.Ref] {
	o.owners.mu.Lock()
	defer o.owners.mu.Unlock()
	refs := sets.New[progress.Ref]()
	for c := range o.owners.claims {
		if c.inventory.Name != "" {
			refs.Insert(c.inventory)
		}
	}
	return refs
}

// watchApplied watches what an object has applied, if it is an app of Flux or Argo CD.
func (o *Observer) watchApplied(object *unstructured.Unstructured) {
	app := gitops.Read(object)
	if app == nil {
		return
	}
	self := kube.RefOf(object)
	if app.Cluster != "" {
		o.warnOnce(string(object.GetUID()), self.Title()+" deploys to "+app.Cluster+", so its status decides alone")
	}
	claims, namespaces, custom := sets.New[claim](), sets.New[string](), sets.New[fact.Feed]()
	if app.ReleaseNamespace != "" {
		claims.Insert(claim{release: self})
		namespaces.Insert(app.ReleaseNamespace)
	}
	for _, ref := range app.Inventory {
		claims.Insert(claim{inventory: ref})
		kind := kinds.OfRef(ref)
		isOperated := extract.Custom(kind.GroupKind) && !o.facts.Rules.IsConfiguration(kind.WithVersion(""))
		if isOperated {
			custom.Insert(fact.FeedOf(ref))
		}
		mayOwnPods := isOperated && !gitops.Applies(kind.GroupKind)
		if kind.Judged() || mayOwnPods {
			namespaces.Insert(ref.Namespace)
		}
	}
	claims.Delete(claim{}) // an empty entry would match whatever has no HelmRelease
	namespaces.Delete("")
	o.owners.setClaims(fact.UID(object.GetUID()), claims)

	for feed := range custom {
		o.appliedKinds.Store(feed, true)
		// The same commit may have brought the CRD since the last try.
		o.ownerKinds.CompareAndDelete(feed, false)
		o.watchLinks(schema.GroupKind{Group: feed.Group, Kind: feed.Kind}, feed.Namespace)
	}
	o.explore(func() {
		for namespace := range namespaces {
			// It fails only as the run ends. What may not be read is reported by its feed.
			_ = o.watchDescendants(o.ctx, namespace)
		}
	})
}
