package change

import (
	"sync"
	"sync/atomic"
)

// failure is what went wrong with one item.
type failure struct {
	item *Item
	err  error
}

// each calls do for all items, several at a time. It calls then, if not nil, for one item after
// the other, as soon as that item is done.
func (p *pipeline) each(items []*Item, do func(*Item) error, then func(*Item)) []failure {
	done := make([]chan error, len(items))
	for i := range done {
		done[i] = make(chan error, 1)
	}
	var next atomic.Int64
	var workers sync.WaitGroup
	defer workers.Wait()
	for range min(p.Concurrency, len(items)) {
		workers.Go(func() {
			for i := int(next.Add(1)) - 1; i < len(items); i = int(next.Add(1)) - 1 {
				done[i] <- do(items[i])
			}
		})
	}
	var failures []failure
	for i, item := range items {
		if err := <-done[i]; err != nil {
			failures = append(failures, failure{item, err})
		}
		if then != nil {
			then(item)
		}
	}
	return failures
}
