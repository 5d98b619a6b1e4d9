package observe

import (
	"context"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/extract"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
)

// family is the watched custom resources and all that they own.
//
// The server cannot select by owner, so every workload and pod of the namespace passes by. Of those that are not in
// the family, only the owner is remembered: if that joins later, their feed lists again.
type family struct {
	mu         sync.Mutex
	members    sets.Set[fact.UID]
	passedOver map[fact.UID][]*feed
	// pending are the lists that must be over before the family is known to be whole.
	pending []pendingRead

	// awaiting keeps a caller of awaitWhole from returning while another is still waiting for lists that it has taken.
	awaiting sync.Mutex
}

// admit adds an object that a feed has brought, if its owner is a member, and reports whether it is one now.
func (f *family) admit(uid, owner fact.UID, from *feed) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.members.Has(owner) {
		f.add(uid)
		return true
	}
	if !slices.Contains(f.passedOver[owner], from) {
		f.passedOver[owner] = append(f.passedOver[owner], from)
	}
	return false
}

// found adds custom resources.
func (f *family) found(roots []fact.UID) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, uid := range roots {
		f.add(uid)
	}
}

func (f *family) add(uid fact.UID) {
	f.members.Insert(uid)
	for _, feed := range f.passedOver[uid] {
		f.pending = append(f.pending, pendingRead{done: feed.refresh()})
	}
	delete(f.passedOver, uid)
}

// expect has awaitWhole wait until done is closed.
func (f *family) expect(done <-chan error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.pending = append(f.pending, pendingRead{done: done})
}

// awaitWhole returns once every owner that has been met has been followed down to its pods.
func (f *family) awaitWhole(ctx context.Context) error {
	f.awaiting.Lock()
	defer f.awaiting.Unlock()
	for {
		f.mu.Lock()
		reads := f.pending
		f.pending = nil
		f.mu.Unlock()
		if len(reads) == 0 {
			return nil
		}
		if err := awaitReads(ctx, reads); err != nil {
			return err
		}
	}
}

// lookThrough watches what the plan's custom resources own. The watches depend on namespaces and kinds only.
func (o *Observer) lookThrough(ctx context.Context, p *plan) error {
	for key := range p.scopes {
		if key.role != targets || !extract.Custom(key.kind) || kinds.Of(key.kind).Judged() {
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
		o.family.found(roots)
		if err := o.watchDescendants(ctx, key.namespace); err != nil {
			return err
		}
		for _, kind := range o.facts.Rules.ChildKinds(key.kind.WithVersion(key.resource.Version)) {
			o.watchLinks(kind, key.namespace)
		}
	}
	return o.family.awaitWhole(ctx)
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
		return watchKey{kind: k.GroupKind, resource: k.Resource, namespace: namespace, role: descendants}
	}
	for _, generation := range workloadKinds() {
		p := newPlan()
		for _, kind := range generation {
			p.scope(keyOf(kind))
		}
		if err := o.carryOut(ctx, p); err != nil {
			return err
		}
	}
	// Whoever may not see pods is told so once, and not again for events.
	if w, _, err := o.watchFor(keyOf(kinds.Of(kinds.Pod))); err != nil || w.hasEnded() {
		return err
	}
	p := newPlan()
	p.scope(eventsOf(namespace))
	return o.carryOut(ctx, p)
}

// watchLinks watches a kind whose objects may stand between a custom resource and its workloads.
func (o *Observer) watchLinks(kind schema.GroupKind, namespace string) {
	if _, tried := o.ownerKinds.LoadOrStore(kinds.Feed(kind, namespace), true); tried {
		return
	}
	done := make(chan error)
	o.family.expect(done)
	o.running.Go(func() {
		defer close(done)
		mapping, err := o.mapping(o.ctx, kind.WithVersion(""), false)
		if meta.IsNoMatchError(err) {
			// The operator may have added the CRD since the run read the server's kinds.
			o.cluster.Mapper.Reset()
			mapping, err = o.mapping(o.ctx, kind.WithVersion(""), false)
		}
		if err != nil {
			// That leaves a gap in the chain, and the status of the resource above it decides.
			return
		}
		key := watchKey{kind: kind, resource: mapping.Resource, role: links, unstructured: !extract.IsTyped(mapping.GroupVersionKind)}
		if mapping.Scope.Name() == meta.RESTScopeNameNamespace {
			key.namespace = namespace
		}
		p := newPlan()
		p.scope(key)
		_ = o.carryOut(o.ctx, p)
	})
}
