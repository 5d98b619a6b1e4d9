package fact

import (
	"strings"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// UID identifies one object for its lifetime.
type UID string

// Meta is common to workloads and pods.
type Meta struct {
	Ref progress.Ref `json:"ref"`
	UID UID          `json:"uid"`
	// Version is the resourceVersion. Of two states of one object, the higher is the later.
	Version uint64 `json:"version"`
	// Owner is the controlling object or, without one, a custom resource that owns it.
	Owner UID `json:"owner,omitempty"`
	// Created is on the API server's clock.
	Created    time.Time `json:"created,omitzero"`
	Deleting   bool      `json:"deleting,omitempty"`
	Finalizers []string  `json:"finalizers,omitempty"`
}

// Observation is one update from the cluster. Exactly one of the fields before Found is set.
type Observation struct {
	Workload *Workload `json:"workload,omitempty"`
	Pod      *Pod      `json:"pod,omitempty"`
	Event    *Event    `json:"event,omitempty"`
	// Gone is an object that no longer exists.
	Gone         UID           `json:"gone,omitempty"`
	Connectivity *Connectivity `json:"sight,omitempty"`
	FeedOutage   *FeedOutage   `json:"feedOutage,omitempty"`
	Unreadable   *Unreadable   `json:"gap,omitempty"`
	Answer       *Answer       `json:"answer,omitempty"`

	// Found says that the workload or pod was there when watching began.
	Found bool `json:"found,omitempty"`
	// ServerTime is the API server's clock when a pod was found.
	ServerTime time.Time `json:"serverTime,omitzero"`
}

// Feed is the stream of updates of one kind in one namespace.
type Feed struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
}

// FeedOf is the feed that brings the updates of an object.
func FeedOf(ref progress.Ref) Feed {
	return Feed{Group: ref.Group, Kind: ref.Kind, Namespace: ref.Namespace}
}

// Connectivity says that the whole cluster has become unreachable, or is back. Meanwhile, what is known may be stale.
type Connectivity struct {
	// Outage is why no update comes. It is empty when the outage has ended.
	Outage string `json:"lost,omitempty"`
}

// FeedOutage is Connectivity for one feed.
type FeedOutage struct {
	Feed
	Why string `json:"why,omitempty"`
}

// Outage reports that a feed is out or, if why is empty, back. The zero feed is the whole cluster.
func Outage(feed Feed, why string) Observation {
	if feed == (Feed{}) {
		return Observation{Connectivity: &Connectivity{Outage: why}}
	}
	return Observation{FeedOutage: &FeedOutage{Feed: feed, Why: why}}
}

// Resources that a verdict can do without.
const (
	Pods                = "pods"
	Events              = "events"
	ReplicaSets         = "replicasets"
	ControllerRevisions = "controllerrevisions"
)

// ownedPrefix marks a resource that is read only to find what custom resources own.
const ownedPrefix = "owned "

// Owned names a resource as it is read to find what custom resources own.
func Owned(resource string) string { return ownedPrefix + resource }

// IsOwned reports whether Owned has made the name.
func IsOwned(resource string) bool { return strings.HasPrefix(resource, ownedPrefix) }

// Unreadable says that the rules must do without one resource in a namespace, or that they have it back.
type Unreadable struct {
	Namespace string `json:"namespace"`
	Resource  string `json:"resource"`
	// Why is empty when the resource can be read again.
	Why string `json:"why,omitempty"`
	// Transient says that it comes from a fault, not from a refusal.
	Transient bool `json:"passing,omitempty"`
}

// Event is a Kubernetes event.
type Event struct {
	About     UID    `json:"about"`
	Container string `json:"container,omitempty"`
	Version   uint64 `json:"version"`
	Reason    string `json:"reason"`
	Message   string `json:"message"`
	Warning   bool   `json:"warning,omitempty"`
	// Last is when it last occurred, on its reporter's clock.
	Last time.Time `json:"last,omitzero"`
	// Fresh says that it arose or recurred during this run.
	Fresh bool `json:"fresh,omitempty"`
	// Count is how often it has occurred.
	Count int `json:"count,omitempty"`
}
