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
	Ref progress.Ref
	UID UID
	// Version is the resourceVersion. Of two states of one object, the higher is the later.
	Version uint64
	// Owner is the controlling object or, without one, a custom resource that owns it.
	Owner UID
	// Created is on the API server's clock.
	Created    time.Time
	Deleting   bool
	Finalizers []string
}

// Observation is one update from the cluster. Exactly one of the fields before Found is set.
type Observation struct {
	Workload *Workload
	Pod      *Pod
	Event    *Event
	// Gone is an object that no longer exists.
	Gone         UID
	Connectivity *Connectivity
	Unreadable   *Unreadable
	Answer       *Answer

	// Found says that the workload or pod was there when watching began.
	Found bool
	// ServerTime is the API server's clock when a pod was found.
	ServerTime time.Time
}

// Feed is the stream of updates of one kind in one namespace.
type Feed struct {
	Group, Kind, Namespace string
}

// FeedOf is the feed that brings the updates of an object.
func FeedOf(ref progress.Ref) Feed {
	return Feed{Group: ref.Group, Kind: ref.Kind, Namespace: ref.Namespace}
}

// Connectivity says that an outage has begun or ended. What was known before an outage may be out of date during it.
type Connectivity struct {
	// Feed is the one that is affected. It is zero for the whole cluster.
	Feed Feed
	// Outage is why no update comes. It is empty when the outage has ended.
	Outage string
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
	Namespace string
	Resource  string
	// Why is empty when the resource can be read again.
	Why string
	// Transient says that it comes from a fault, not from a refusal.
	Transient bool
}

// Event is a Kubernetes event.
type Event struct {
	About     UID
	Container string
	Version   uint64
	Reason    string
	Message   string
	Warning   bool
	// Last is when it last occurred, on its reporter's clock.
	Last time.Time
	// Fresh says that it arose or recurred during this run.
	Fresh bool
	// Count is how often it has occurred.
	Count int
}
