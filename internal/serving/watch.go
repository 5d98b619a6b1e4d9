package serving

import (
	"cmp"
	"context"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/diff"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/lookup"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/wiring"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Witness follows changes that someone else makes, as Flux or Argo CD does. It reads what serves now, in the namespaces
// of the Services and workloads that the other has applied. Afterwards, confirm compares that with what is there then,
// and fails the run if a Service that served is left without endpoints.
func Witness(run Run, reader lookup.Reader, applied func() sets.Set[progress.Ref]) (confirm func() error) {
	appliedAtStart, namespaces := applied(), sets.New[string]()
	for ref := range appliedAtStart {
		if kind := kinds.OfRef(ref); kind.Rolls() || kind.GroupKind == kinds.Service {
			namespaces.Insert(ref.Namespace)
		}
	}
	before := &lookup.Cache{Reader: reader}
	for namespace := range namespaces {
		// An error is reported once the list is needed.
		_, _ = before.List(namespace, append(workloadKinds(), kinds.Service, sliceKind, kinds.Pod)...)
	}
	return func() error {
		began := time.Now()
		changes, err := changesSince(before, sets.List(namespaces), appliedAtStart.Union(applied()))
		if err != nil {
			run.Warnf("%s", unread("services and workloads", err))
			return context.Cause(run.Context())
		}
		g, err := newGuard(run, before, changes, run.Warnf)
		for _, ns := range g.namespaces {
			ns.Links = slices.DeleteFunc(ns.Links, func(link wiring.Link) bool { return link.New || link.Kind != wiring.ToPods })
			if err == nil {
				err = g.awaitLinks(ns, began)
			}
		}
		return err
	}
}

// changesSince compares the applied Services and workloads with what they are now. It fails if some may not be read,
// since those would seem to be gone.
func changesSince(before *lookup.Cache, namespaces []string, applied sets.Set[progress.Ref]) (changes []wiring.Change, err error) {
	compared := []schema.GroupKind{kinds.Service, kinds.Deployment, kinds.StatefulSet, kinds.DaemonSet}
	for _, namespace := range namespaces {
		earlier, earlierErr := before.List(namespace, compared...)
		now, err := before.Fresh().List(namespace, compared...)
		if err := cmp.Or(earlierErr, err); err != nil {
			return nil, err
		}
		gone := map[progress.Ref]*unstructured.Unstructured{}
		for _, object := range earlier {
			gone[kube.RefOf(object)] = object
		}
		for _, object := range now {
			change := wiring.Change{Before: gone[kube.RefOf(object)], After: object}
			if change.Before != nil && diff.SameAt(diff.Path{"spec"}, change.Before, object) {
				change.After = change.Before
			}
			changes = append(changes, change)
			delete(gone, change.Ref())
		}
		for _, object := range earlier {
			if gone[kube.RefOf(object)] != nil {
				changes = append(changes, wiring.Change{Before: object})
			}
		}
	}
	return slices.DeleteFunc(changes, func(change wiring.Change) bool { return !applied.Has(change.Ref()) }), nil
}
