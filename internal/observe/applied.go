package observe

import (
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/annotation"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/crash"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/extract"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/gitops"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// claim is how Flux or Argo CD, which set no owner references, show that an object is theirs: an inventory names the
// object, or its labels name a HelmRelease.
type claim struct {
	progress.Ref
	byLabels bool
}

// applier finds the member that has applied an object, and makes the object a member. It is empty if there is none.
func (g *ownerGraph) applier(ref progress.Ref, object metav1.Object, from *feed) (applier fact.UID) {
	g.mu.Lock()
	defer g.mu.Unlock()
	uid := fact.UID(object.GetUID())
	for _, c := range []claim{{Ref: ref}, {Ref: gitops.ReleaseOf(object), byLabels: true}} {
		if c.Name != "" && !slices.Contains(g.claimable[c], from) {
			g.claimable[c] = append(g.claimable[c], from)
		}
		// An app that manages itself is in its own inventory.
		if owner := g.claims[c]; owner != "" && owner != uid {
			applier = owner
			g.add(uid)
		}
	}
	return applier
}

// setClaims replaces those of an app. The feeds of the objects that it gains or loses list again.
func (g *ownerGraph) setClaims(app fact.UID, claims sets.Set[claim]) {
	g.mu.Lock()
	defer g.mu.Unlock()
	stale := sets.New[*feed]()
	for c := range claims.SymmetricDifference(g.claimsOf[app]) {
		stale.Insert(g.claimable[c]...)
		if claims.Has(c) {
			g.claims[c] = app
		} else if g.claims[c] == app {
			delete(g.claims, c)
		}
	}
	g.claimsOf[app] = claims
	for feed := range stale {
		g.pending = append(g.pending, pendingRead{done: feed.refresh()})
	}
}

// Applied lists what the watched apps of Flux and Argo CD have in their inventories now.
func (o *Observer) Applied() sets.Set[progress.Ref] {
	o.owners.mu.Lock()
	defer o.owners.mu.Unlock()
	refs := sets.New[progress.Ref]()
	for c := range o.owners.claims {
		if !c.byLabels {
			refs.Insert(c.Ref)
		}
	}
	return refs
}

// applierOf is the watched app that has applied an object. It is empty if there is none, or the object is to be skipped.
func (s *objectSink) applierOf(object metav1.Object) fact.UID {
	if annotation.Of(object).Skip {
		return ""
	}
	ref := progress.Ref{Group: s.key.kind.Group, Kind: s.key.kind.Kind, Namespace: object.GetNamespace(), Name: object.GetName()}
	return s.owners.applier(ref, object, s.feed)
}

// watchApplied watches what an object has applied, if it is an app of Flux or Argo CD.
func (o *Observer) watchApplied(object *unstructured.Unstructured) {
	app := gitops.Read(object)
	if app == nil {
		return
	}
	self := kube.RefOf(object)
	if app.Cluster != "" {
		if _, said := o.remoteApps.LoadOrStore(self, true); !said {
			o.listener.Warn(self.Title() + " deploys to " + app.Cluster + ", so its status decides alone")
		}
	}
	claims, namespaces, custom := sets.New[claim](), sets.New[string](), sets.New[fact.Feed]()
	if app.ReleaseNamespace != "" {
		claims.Insert(claim{Ref: self, byLabels: true})
		namespaces.Insert(app.ReleaseNamespace)
	}
	for _, ref := range app.Inventory {
		claims.Insert(claim{Ref: ref})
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
	namespaces.Delete("")
	o.owners.setClaims(fact.UID(object.GetUID()), claims)

	for feed := range custom {
		o.appliedKinds.Store(feed, true)
		// The same commit may have brought the CRD since the last try.
		o.ownerKinds.CompareAndDelete(feed, false)
		o.watchLinks(schema.GroupKind{Group: feed.Group, Kind: feed.Kind}, feed.Namespace)
	}
	done := make(chan error)
	o.owners.expect(done)
	o.running.Go(func() {
		defer close(done)
		defer crash.Recover(o.ctx)
		for namespace := range namespaces {
			// It fails only as the run ends. What may not be read is reported by its feed.
			_ = o.watchDescendants(o.ctx, namespace)
		}
	})
}
