package observe

import (
	"context"
	"fmt"
	"slices"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
)

// eventPatience is how long events may hold up a start or a fresh read. A verdict can do without them.
const eventPatience = 2 * time.Second

// watched is one running watch.
type watched struct {
	*feed
	// objects is nil for events and descendants.
	objects *objectSink
}

// pendingRead is a list that has been asked for.
type pendingRead struct {
	done     <-chan error
	optional bool
}

// carryOut starts or widens the plan's watches, and waits for those that must list.
func (o *Observer) carryOut(ctx context.Context, p *plan) error {
	var reads []pendingRead
	for key, s := range p.scopes {
		w, isNew, err := o.watchFor(key)
		if err != nil {
			return err
		}
		widened := w.objects != nil && w.objects.widen(*s, p.known[key])
		if isNew || widened {
			reads = append(reads, pendingRead{w.refresh(), key.role == commentary})
		} else if err := w.failure(); err != nil {
			return err
		}
		if isNew {
			o.running.Go(func() { w.run(o.ctx) })
		}
	}
	return awaitReads(ctx, reads)
}

func awaitReads(ctx context.Context, reads []pendingRead) error {
	impatient, cancel := context.WithTimeout(ctx, eventPatience)
	defer cancel()
	for _, read := range reads {
		limit := ctx
		if read.optional {
			limit = impatient
		}
		select {
		case err := <-read.done:
			if err != nil {
				return err
			}
		case <-limit.Done():
		}
	}
	return context.Cause(ctx)
}

func (o *Observer) watchFor(key watchKey) (w *watched, isNew bool, err error) {
	from := o.dynamic(key.resource, key.namespace)
	if !key.unstructured {
		from, err = o.typed(key.resource, key.namespace)
	}
	if err != nil {
		return nil, false, err
	}
	o.mu.Lock()
	defer o.mu.Unlock()
	if w = o.watches[key]; w != nil {
		return w, false, nil
	}
	w = &watched{feed: o.newFeed(from)}
	switch key.role {
	case commentary:
		w.sink = &eventSink{Observer: o, source: from, namespace: key.namespace}
	case descendants, links:
		w.sink = &descendantSink{Observer: o, feed: w.feed, key: key, known: map[fact.UID]known{}}
	default:
		w.objects = &objectSink{Observer: o, feed: w.feed, key: key, scope: scope{label: key.label}, known: map[fact.UID]known{}}
		w.sink = w.objects
	}
	o.watches[key] = w
	return w, true, nil
}

func (o *Observer) newFeed(from source) *feed {
	return &feed{source: from, startPolling: func(err error) {
		o.polling.Do(func() { o.listener.Warn(fmt.Sprintf("polling every %s instead of watching: %v", pollInterval, err)) })
	}}
}

// podLabels lists the labels by which a namespace's pods are being watched.
func (o *Observer) podLabels(namespace string) (labels []string) {
	o.mu.Lock()
	defer o.mu.Unlock()
	for key := range o.watches {
		if key.namespace == namespace && key.role == dependents && key.resource.Resource == fact.Pods {
			labels = append(labels, key.label)
		}
	}
	slices.Sort(labels)
	return labels
}

// readAgain lists everything that is watched in a namespace. That also replaces watches that have hung.
func (o *Observer) readAgain(namespace string) error {
	var reads []pendingRead
	o.mu.Lock()
	for key, w := range o.watches {
		if key.namespace == namespace {
			reads = append(reads, pendingRead{w.refresh(), key.role == commentary})
		}
	}
	o.mu.Unlock()
	if err := awaitReads(o.ctx, reads); err != nil {
		return err
	}
	return o.family.awaitWhole(o.ctx)
}
