package serving

import (
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/diff"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/wiring"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Witness follows changes that someone else makes, as Flux or Argo CD does. It knows them only by comparing what was
// there before with what is there afterwards.
type Witness struct {
	guard *Guard
	// applied names the objects that the other had applied at the start, and before holds their namespaces' objects.
	applied sets.Set[progress.Ref]
	before  map[progress.Ref]*unstructured.Unstructured
}

// NewWitness reads what serves now, in the namespaces of the Services and workloads among the applied objects.
func NewWitness(run Run, reader Reader, applied sets.Set[progress.Ref]) (*Witness, error) {
	w := &Witness{guard: &Guard{run: run, reader: reader, unchecked: run.Warnf}, applied: applied}
	names := sets.New[string]()
	for ref := range applied {
		if kind := kinds.OfRef(ref); kind.Rolls() || kind.GroupKind == (schema.GroupKind{Kind: "Service"}) {
			names.Insert(ref.Namespace)
		}
	}
	for _, name := range sets.List(names) {
		ns := &namespace{name: name}
		w.guard.namespaces = append(w.guard.namespaces, ns)
		err := w.guard.supply(name, &ns.state, func() wiring.Needs {
			all := sets.New(wiring.Services, wiring.EndpointSlices, wiring.Pods)
			return wiring.Needs{Lists: all.Difference(sets.KeySet(ns.state.Read))}
		})
		if err != nil {
			return nil, err
		}
	}
	w.before = w.objects()
	return w, nil
}

// objects reads the Services and workloads. It is nil if some may not be read, since they would seem to be gone.
func (w *Witness) objects() map[progress.Ref]*unstructured.Unstructured {
	resources := []schema.GroupVersionResource{{Version: "v1", Resource: "services"}}
	for _, kind := range kinds.Where(func(k *kinds.Kind) bool { return k.Rolls() && k.IsListed() }) {
		resources = append(resources, kind.Resource)
	}
	objects := map[progress.Ref]*unstructured.Unstructured{}
	for _, ns := range w.guard.namespaces {
		for _, resource := range resources {
			list, err := w.guard.list(resource, ns.name, "")
			if err != nil {
				w.guard.warnOfUnread(wiring.List(resource.Resource), err)
				return nil
			}
			for _, object := range list {
				objects[kube.RefOf(object)] = object
			}
		}
	}
	return objects
}

// Confirm fails the run if the changes to the applied objects have left a Service that served without endpoints.
func (w *Witness) Confirm(applied sets.Set[progress.Ref]) error {
	g, began, after := w.guard, time.Now(), w.objects()
	if w.before == nil || after == nil {
		return nil
	}
	refs := w.applied.Union(applied).UnsortedList()
	slices.SortFunc(refs, func(a, b progress.Ref) int { return strings.Compare(a.String(), b.String()) })
	for _, ns := range g.namespaces {
		for _, ref := range refs {
			change := wiring.Change{Before: w.before[ref], After: after[ref]}
			if ref.Namespace != ns.name || change.Object() == nil {
				continue
			}
			if change.Before != nil && change.After != nil && diff.SameAt(diff.Path{"spec"}, change.Before, change.After) {
				change.After = change.Before
			}
			change.Skip = g.run.Skips(ref, change.Object().GetAnnotations())
			ns.changes = append(ns.changes, change)
		}
		if err := g.review(ns); err != nil {
			return err
		}
		ns.Links = slices.DeleteFunc(ns.Links, func(link wiring.Link) bool { return link.New || link.Kind != wiring.ToPods })
		if err := g.awaitLinks(ns, began); err != nil {
			return err
		}
	}
	return nil
}
