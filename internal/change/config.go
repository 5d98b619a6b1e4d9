package change

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

func (item *Item) isConfig() bool { return kinds.IsConfig(item.kind()) }

func (item *Item) configChanged() bool {
	return item.isConfig() && item.result.ChangedContent()
}

// changedConfig names the ConfigMaps and Secrets whose content the run has changed so far.
func (p *pipeline) changedConfig() sets.Set[progress.Ref] {
	return refsOf(filter(p.items, (*Item).configChanged))
}

func refsOf(items []*Item) sets.Set[progress.Ref] {
	refs := sets.New[progress.Ref]()
	for _, item := range items {
		refs.Insert(item.ref())
	}
	return refs
}

// warnOfStaleConfig warns of workloads, in the manifest or not, whose pods outlive a change to their configuration.
func (p *pipeline) warnOfStaleConfig() {
	changed := refsOf(filter(p.items, func(item *Item) bool { return item.declared && item.configChanged() && item.result.Before != nil }))
	namespaces := sets.New[string]()
	for ref := range changed {
		namespaces.Insert(ref.Namespace)
	}
	var unrestarted []*unstructured.Unstructured
	ours := sets.New[types.UID]()
	for _, item := range p.items {
		if len(changed) > 0 && kinds.Restartable(item.kind()) {
			ours.Insert(item.result.After.GetUID())
			if !item.result.ChangedAt("spec", "template") {
				unrestarted = append(unrestarted, item.result.After)
			}
		}
	}
	for _, namespace := range sets.List(namespaces) {
		for _, kind := range kinds.Where(func(k *kinds.Kind) bool { return k.Restarts }) {
			// A warning is not worth a permission, so an error only means that there is none.
			list, err := p.writer.List(kind.Resource, namespace, metav1.ListOptions{})
			for i := 0; err == nil && i < len(list.Items); i++ {
				if !ours.Has(list.Items[i].GetUID()) {
					unrestarted = append(unrestarted, &list.Items[i])
				}
			}
		}
	}
	for _, workload := range unrestarted {
		remedy := "the restart command"
		if ours.Has(workload.GetUID()) {
			remedy = apply.RestartFlag
		}
		p.writer.WarnOfStaleConfig(workload, changed, remedy)
	}
}
