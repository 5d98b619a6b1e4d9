package change

import (
	"errors"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
)

// read fetches the items' live objects, and returns those that it could not.
func (p *pipeline) read(items []*Item) []failure {
	items = filter(items, func(item *Item) bool { return !item.generated && !item.AwaitsCRD })
	objects := make([]manifest.Object, len(items))
	for i, item := range items {
		objects[i] = item.Object
	}
	reader := p.writer.ReadingAhead(objects)
	mayPostpone := !p.dryRun() && !deleting(p.items)
	return p.each(items, func(item *Item) error {
		item.dryRunResult = nil
		if !item.declared || !mayPostpone {
			live, err := reader.Get(item.Object)
			item.live = live
			return err
		}
		live, err := reader.ReportingUnreadable().Get(item.Object)
		item.live = live
		item.unreadable = nil
		if errors.Is(err, apply.ErrUnreadable) {
			item.unreadable = err
			return nil
		}
		return err
	}, nil)
}

func (p *pipeline) refresh(items []*Item) error {
	return p.stopped(p.read(items))
}
