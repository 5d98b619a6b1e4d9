// Package observe does every read of a run. It turns watches and lookups into one stream of observations.
//
// It has a list-and-watch loop of its own, since client-go's reflector hides refused connections, backs off
// for up to a minute, and cannot be asked for a fresh read.
package observe

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/crash"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/extract"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/gitops"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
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
	polling  sync.Once

	mu      sync.Mutex
	clients map[schema.GroupVersion]*rest.RESTClient
	watches map[watchKey]*watched

	owners ownerGraph
	// ownerKinds is the set of feeds that watchLinks has been asked for. The value is false if the server lacked the kind.
	ownerKinds sync.Map
	// appliedKinds is the set of those that an inventory names, and remoteApps that of the apps which deploy elsewhere.
	appliedKinds, remoteApps sync.Map

	outagesMu sync.Mutex
	// outages maps each failing feed to what is affected: its kind, or wholeCluster.
	outages map[*feed]fact.Feed
}

// New makes an observer that fetches up to tail lines of a log.
func New(ctx context.Context, c *kube.Cluster, facts *extract.Extractor, tail int, listener Listener) *Observer {
	return &Observer{
		ctx: ctx, cluster: c, facts: facts, listener: listener, tail: tail,
		clients: map[schema.GroupVersion]*rest.RESTClient{},
		watches: map[watchKey]*watched{},
		owners: ownerGraph{
			members: sets.New[fact.UID](), skipped: map[fact.UID][]*feed{},
			claims: map[claim]fact.UID{}, claimsOf: map[fact.UID]sets.Set[claim]{}, claimable: map[claim][]*feed{},
		},
		outages: map[*feed]fact.Feed{},
	}
}

// Wait returns when all goroutines have ended, after the observer's context has.
func (o *Observer) Wait() { o.running.Wait() }

// eventTimeout is how long events may hold up a start or a fresh read. A verdict can do without them.
const eventTimeout = 2 * time.Second

// watched is one running watch.
type watched struct {
	*feed
	// objects is nil for events.
	objects *objectSink
}

// pendingRead is a list that has been asked for.
type pendingRead struct {
	done     <-chan error
	optional bool
}

// startWatches starts or widens the plan's watches, and waits for those that must list.
func (o *Observer) startWatches(ctx context.Context, p *watchPlan) error {
	var reads []pendingRead
	for key, s := range p.scopes {
		w, isNew, err := o.watchFor(key)
		if err != nil {
			return err
		}
		widened := w.objects != nil && w.objects.widen(*s, p.known[key])
		if isNew || widened {
			reads = append(reads, pendingRead{w.refresh(), key.role == eventRole})
		} else if err := w.failure(); err != nil {
			return err
		}
		if isNew {
			o.running.Go(func() {
				defer crash.Recover(o.ctx)
				w.run(o.ctx)
			})
		}
	}
	return awaitReads(ctx, reads)
}

func awaitReads(ctx context.Context, reads []pendingRead) error {
	short, cancel := context.WithTimeout(ctx, eventTimeout)
	defer cancel()
	for _, read := range reads {
		limit := ctx
		if read.optional {
			limit = short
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
	if key.role == eventRole {
		w.sink = &eventSink{Observer: o, source: from, namespace: key.namespace}
	} else {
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
		if key.namespace == namespace && key.role == dependentRole && key.resource.Resource == fact.Pods {
			labels = append(labels, key.label)
		}
	}
	slices.Sort(labels)
	return labels
}

// relistAll lists everything that is watched in a namespace. That also replaces watches that have hung.
func (o *Observer) relistAll(namespace string) error {
	var reads []pendingRead
	o.mu.Lock()
	// What an app of Flux or Argo CD has applied may be in any namespace.
	hasApp := false
	for key := range o.watches {
		hasApp = hasApp || key.namespace == namespace && gitops.Applies(key.kind)
	}
	for key, w := range o.watches {
		if key.namespace == namespace || hasApp {
			reads = append(reads, pendingRead{w.refresh(), key.role == eventRole})
		}
	}
	o.mu.Unlock()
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

// noteFailure reports the outage that a feed's error means, and whether a fresh read must wait for its end.
func (o *Observer) noteFailure(f *feed, key watchKey, err error) (keepWaiting bool) {
	if affectsOneKind(key.kind, err) {
		// The rules leave out the targets that depend on this feed, so the others need not wait for it.
		o.noteOutage(f, kinds.Feed(key.kind, key.namespace), err)
		return false
	}
	o.noteOutage(f, wholeCluster, err)
	return true
}

// noteOutage reports that a feed fails, unless another feed has reported the same outage already.
func (o *Observer) noteOutage(f *feed, concerns fact.Feed, err error) {
	o.outagesMu.Lock()
	defer o.outagesMu.Unlock()
	before, wasFailing := o.outages[f]
	if !o.hasOutage(concerns) {
		o.report(concerns, kube.Reason(err))
	}
	o.outages[f] = concerns
	if wasFailing && !o.hasOutage(before) {
		o.report(before, "")
	}
}

// noteRecovery ends an outage once the last of its feeds works again.
func (o *Observer) noteRecovery(f *feed) {
	o.outagesMu.Lock()
	defer o.outagesMu.Unlock()
	before, wasFailing := o.outages[f]
	delete(o.outages, f)
	if wasFailing && !o.hasOutage(before) {
		o.report(before, "")
	}
}

func (o *Observer) hasOutage(concerns fact.Feed) bool {
	for _, out := range o.outages {
		if out == concerns {
			return true
		}
	}
	return false
}

func (o *Observer) report(concerns fact.Feed, outage string) {
	o.listener.Update(fact.Outage(concerns, outage))
}
