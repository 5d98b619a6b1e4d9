// Package observe does every read of a run. It turns watches and lookups into one stream of observations.
//
// It has a list-and-watch loop of its own, since client-go's reflector hides refused connections, backs off
// for up to a minute, and cannot be asked for a fresh read.
package observe

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/crash"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/extract"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/gitops"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
)

// Listener receives what an Observer finds. Its functions are called from many goroutines.
type Listener struct {
	Update func(...fact.Observation)
	// Warn is called with a warning for the user, such as that the run has to poll.
	Warn func(string)
	// Denied is called when a workload can no longer be read.
	Denied func(error)
}

// Observer watches a cluster until its context ends.
type Observer struct {
	ctx      context.Context
	cluster  *kube.Cluster
	facts    *extract.Extractor
	listener Listener
	tail     int
	running  sync.WaitGroup
	// warned is the set of topics that there has been a warning about.
	warned sync.Map

	mu    sync.Mutex
	feeds map[watchKey]*feed

	owners ownerGraph
	// ownerKinds is the set of feeds that watchLinks has been asked for. The value is false if the server lacked the kind.
	ownerKinds sync.Map
	// appliedKinds is the set of those that an inventory names.
	appliedKinds sync.Map

	outagesMu sync.Mutex
	// outages maps each failing feed to what is affected: its kind, or wholeCluster.
	outages map[*feed]fact.Feed
}

// New makes an observer that fetches up to tail lines of a log.
func New(ctx context.Context, c *kube.Cluster, facts *extract.Extractor, tail int, listener Listener) *Observer {
	return &Observer{
		ctx: ctx, cluster: c, facts: facts, listener: listener, tail: tail,
		feeds: map[watchKey]*feed{},
		owners: ownerGraph{
			waiting: map[claim][]*feed{},
			claims:  map[claim]fact.UID{}, claimsOf: map[fact.UID]sets.Set[claim]{},
		},
		outages: map[*feed]fact.Feed{},
	}
}

// Wait returns when all goroutines have ended, after the observer's context has.
func (o *Observer) Wait() { o.running.Wait() }

func (o *Observer) spawn(work func()) {
	o.running.Go(func() {
		defer crash.Recover(o.ctx)
		work()
	})
}

func (o *Observer) warnOnce(topic, message string) {
	if _, said := o.warned.LoadOrStore(topic, true); !said {
		o.listener.Warn(message)
	}
}

// eventTimeout is how long events may hold up a start or a fresh read. A verdict can do without them.
const eventTimeout = 2 * time.Second

// startWatches starts or widens the plan's watches, and waits for those that must list.
func (o *Observer) startWatches(ctx context.Context, p watchPlan) error {
	var reads []<-chan error
	for key, s := range p {
		f, isNew := o.feedFor(key)
		objects, hasScope := f.sink.(*objectSink)
		if widened := hasScope && objects.widen(s); widened || isNew {
			reads = append(reads, f.refresh())
		} else if _, err := f.outcome(); err != nil {
			return err
		}
		if isNew {
			o.spawn(func() { f.run(o.ctx) })
		}
	}
	return awaitReads(ctx, reads)
}

func awaitReads(ctx context.Context, reads []<-chan error) error {
	for _, read := range reads {
		select {
		case err := <-read:
			if err != nil {
				return err
			}
		case <-ctx.Done():
		}
	}
	return context.Cause(ctx)
}

func (o *Observer) feedFor(key watchKey) (f *feed, isNew bool) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if f = o.feeds[key]; f != nil {
		return f, false
	}
	f = o.newFeed(key)
	if key.role == eventRole {
		f.sink, f.patience = &eventSink{Observer: o, source: f.source}, eventTimeout
	} else {
		f.sink = &objectSink{Observer: o, feed: f, key: key, scope: key.emptyScope(), known: map[fact.UID]known{}}
	}
	o.feeds[key] = f
	return f, true
}

func (o *Observer) newFeed(key watchKey) *feed {
	return &feed{source: source{o.cluster, key.resource, key.namespace, !key.unstructured}, startPolling: func(err error) {
		o.warnOnce("polling", fmt.Sprintf("polling every %s instead of watching: %v", pollInterval, err))
	}}
}

// currentFeeds is a copy, which can be used without the lock.
func (o *Observer) currentFeeds() map[watchKey]*feed {
	o.mu.Lock()
	defer o.mu.Unlock()
	return maps.Clone(o.feeds)
}

// podLabels lists the labels by which a namespace's pods are being watched.
func (o *Observer) podLabels(namespace string) (labels []string) {
	for key := range o.currentFeeds() {
		if key.namespace == namespace && key.role == dependentRole && key.resource.Resource == fact.Pods {
			labels = append(labels, key.label)
		}
	}
	slices.Sort(labels)
	return labels
}

// relistAll lists everything that is watched in a namespace. That also replaces watches that have hung.
func (o *Observer) relistAll(namespace string) error {
	feeds := o.currentFeeds()
	// What an app of Flux or Argo CD has applied may be in any namespace.
	isApp := func(key watchKey) bool { return key.namespace == namespace && gitops.Applies(key.kind) }
	hasApp := slices.ContainsFunc(slices.Collect(maps.Keys(feeds)), isApp)
	var reads []<-chan error
	for key, f := range feeds {
		if key.namespace == namespace || hasApp {
			reads = append(reads, f.refresh())
		}
	}
	if err := awaitReads(o.ctx, reads); err != nil {
		return err
	}
	return o.owners.awaitComplete(o.ctx)
}

// wholeCluster stands for every feed.
var wholeCluster = fact.Feed{}

// affectsOneKind reports whether a failure to read a kind leaves the rest of the cluster usable. The server answers
// with an internal error when it cannot convert or decode what it has stored, and a custom kind may also be served
// by something that is down.
func affectsOneKind(kind schema.GroupKind, err error) bool {
	_, serverAnswered := errors.AsType[*apierrors.StatusError](err)
	if !serverAnswered || !kube.Transient(err) {
		return false
	}
	return apierrors.IsInternalError(err) || extract.Custom(kind)
}

// setOutage notes that a feed fails or, if err is nil, works. An outage begins with the first of its feeds, and ends
// with the last.
func (o *Observer) setOutage(f *feed, concerns fact.Feed, err error) {
	o.outagesMu.Lock()
	defer o.outagesMu.Unlock()
	isOut := func(affected fact.Feed) bool {
		return slices.Contains(slices.Collect(maps.Values(o.outages)), affected)
	}
	before, wasFailing := o.outages[f]
	if err == nil {
		delete(o.outages, f)
	} else {
		if !isOut(concerns) {
			o.listener.Update(fact.Outage(concerns, kube.Reason(err)))
		}
		o.outages[f] = concerns
	}
	if wasFailing && !isOut(before) {
		o.listener.Update(fact.Outage(before, ""))
	}
}
