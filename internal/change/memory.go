package change

import (
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/compact"
)

// send makes an item's write. The writer gets whole objects, and the result, which the run keeps, is compact again.
func (p *pipeline) send(w apply.Writer, item *Item) (apply.Result, error) {
	live := compact.Unpack(item.live)
	result, err := item.write(w, live)
	keep := func(state *unstructured.Unstructured) *unstructured.Unstructured {
		if state == live {
			return item.live
		}
		return p.states.Add(state, item.Unstructured, item.live)
	}
	kept := apply.Result{Actions: result.Actions, Before: keep(result.Before)}
	if kept.After = kept.Before; result.After != result.Before {
		kept.After = keep(result.After)
	}
	return kept, err
}

// setLive keeps the state that has been read, which is nil if there is no such object.
func (p *pipeline) setLive(item *Item, live *unstructured.Unstructured) {
	item.live = p.states.Add(live, item.Unstructured)
}

// weight is what it takes to work on the item.
func (item *Item) weight() compact.Weight {
	return max(compact.WeightOf(item.Unstructured), compact.WeightOf(item.live))
}
