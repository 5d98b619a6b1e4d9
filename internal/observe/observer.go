// Package observe does every read of a run. It turns watches and lookups into one stream of observations.
//
// It has a list-and-watch loop of its own, since client-go's reflector hides refused connections, backs off
// for up to a minute, and cannot be asked for a fresh read.
package observe

import (
	"context"
	"sync"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/extract"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
)

// Listener receives what an Observer finds. Its functions are called from many goroutines.
type Listener struct {
	Update func(...fact.Observation)
	// Warn is told of what makes watching slower.
	Warn func(string)
	// Denied is told when a workload can no longer be read.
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

	family family
	// ownerKinds holds a fact.Feed for each kind of owner that has been met.
	ownerKinds sync.Map

	outagesMu sync.Mutex
	// outages maps each feed that fails to what its failure concerns.
	outages map[*feed]fact.Feed
}

// New makes an observer that fetches up to tail lines of a log.
func New(ctx context.Context, c *kube.Cluster, facts *extract.Extractor, tail int, listener Listener) *Observer {
	return &Observer{
		ctx: ctx, cluster: c, facts: facts, listener: listener, tail: tail,
		clients: map[schema.GroupVersion]*rest.RESTClient{},
		watches: map[watchKey]*watched{},
		family:  family{members: sets.New[fact.UID](), passedOver: map[fact.UID][]*feed{}},
		outages: map[*feed]fact.Feed{},
	}
}

// Wait returns when all goroutines have ended, after the observer's context has.
func (o *Observer) Wait() { o.running.Wait() }
