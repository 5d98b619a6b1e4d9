package change

import (
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/diff"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/serving"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/wiring"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// admitWiring stops a change that would disconnect a Service. A dry run only warns of it.
func (p *pipeline) admitWiring() (err error) {
	if p.wiring, err = serving.NewGuard(p.run, p.writer, p.wiringChanges()); err != nil {
		return err
	}
	if p.dryRun() {
		return p.wiring.Admit(nil)
	}
	return p.wiring.Admit(p.dryRunByRef)
}

func (p *pipeline) wiringChanges() []wiring.Change {
	var changes []wiring.Change
	applied := sets.New[progress.Ref]()
	for _, item := range p.items {
		applied.Insert(item.ref())
		switch {
		case item.isConfig():
		case item.declared && item.live == nil:
			changes = append(changes, wiring.Change{After: item.Unstructured})
		case item.declared:
			changes = append(changes, wiring.Applying(item.live, apply.LastApplied(item.live), item.Unstructured))
		case item.edited != nil && !diff.SameAt(diff.Path{"spec", "template"}, item.Unstructured, item.edited):
			changes = append(changes, wiring.Change{Before: item.Unstructured, After: item.edited})
		}
	}
	for _, member := range p.firstMembers {
		if !applied.Has(member.ref()) && apply.ReasonToKeep(member.live) == nil {
			changes = append(changes, wiring.Change{Before: member.live})
		}
	}
	return changes
}

func (p *pipeline) dryRunByRef(ref progress.Ref) *apply.Result {
	for _, item := range p.named(ref.Name) {
		if item.ref() != ref {
			continue
		}
		if result := p.dryRunResultOf(item); result != nil {
			return result
		}
		return &apply.Result{}
	}
	return nil
}

// recheckWiring tells the guard what the writes have come to, once all are made.
func (p *pipeline) recheckWiring() error {
	for _, item := range p.items {
		p.wiring.Written(item.ref(), item.result)
	}
	return p.wiring.Recheck()
}
