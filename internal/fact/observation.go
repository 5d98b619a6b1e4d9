package fact

import (
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/resource"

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
	// Owner is the controlling object or, without one, a custom resource that owns it or has applied it.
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

// Resources that the rules use if they may read them.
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

// Unreadable says that one resource cannot be read in a namespace, or that it can again.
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

// Lookup is a question for the cluster. With nothing but Namespace set, it asks for a fresh read of
// everything that is watched in the namespace.
type Lookup struct {
	Namespace string `json:"namespace"`
	// Asked comes back with the answer, which is at least that recent.
	Asked time.Time `json:"asked"`
	// Config asks whether an object exists, or a ResourceQuota has room.
	Config Config `json:"config,omitzero"`
	// Log asks for the log of a container.
	Log ContainerRun `json:"log,omitzero"`
	// Node asks what is wrong with the node of this name.
	Node string `json:"node,omitempty"`
	// ServiceFor asks for a Service that a crashed container names, and that may not have been up.
	ServiceFor ContainerRun `json:"serviceFor,omitzero"`
}

// Question is the lookup without its time, so that it equals every other that asks the same.
func (l Lookup) Question() Lookup {
	l.Asked = time.Time{}
	return l
}

// Kinds of Config.
const (
	Secret                = "Secret"
	ConfigMap             = "ConfigMap"
	ServiceAccount        = "ServiceAccount"
	PersistentVolumeClaim = "PersistentVolumeClaim"
	ResourceQuota         = "ResourceQuota"
)

// Config is an object that a pod needs, or one key of it. The Key of a ResourceQuota is the Amounts that a pod requests.
type Config struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
	Key  string `json:"key,omitempty"`
}

// IsZero reports whether the Config names nothing.
func (c Config) IsZero() bool { return c == Config{} }

func (c Config) String() string {
	object := strings.ToLower(c.Kind) + ` "` + c.Name + `"`
	if c.Key == "" {
		return object
	}
	return `key "` + c.Key + `" of ` + object
}

// QuotaRequest is what a pod asks of a ResourceQuota.
type QuotaRequest struct {
	Name      string
	Requested Amounts
}

// Amounts is a list of resources as the quota's refusals spell it: "limits.cpu=1,pods=1".
type Amounts string

// Quantities parses the list. It is not ok if an amount is no quantity.
func (a Amounts) Quantities() (quantities map[string]resource.Quantity, ok bool) {
	quantities = map[string]resource.Quantity{}
	for part := range strings.SplitSeq(string(a), ",") {
		name, amount, _ := strings.Cut(part, "=")
		quantity, err := resource.ParseQuantity(amount)
		if err != nil {
			return nil, false
		}
		quantities[name] = quantity
	}
	return quantities, true
}

// ContainerRun is one run of a container, from a start to an exit.
type ContainerRun struct {
	Pod       string `json:"pod"`
	PodUID    UID    `json:"podUID"`
	Container string `json:"container"`
	// Number counts from 0, like restartCount.
	Number int `json:"number"`
	// Started and Finished are Unix times on the node's clock. Finished is 0 while it runs.
	Started  int64 `json:"started,omitempty"`
	Finished int64 `json:"finished,omitempty"`
}

// IsZero reports whether the ContainerRun names nothing.
func (r ContainerRun) IsZero() bool { return r.Pod == "" }

// Ended reports whether the run is over.
func (r ContainerRun) Ended() bool { return r.Finished != 0 }

// Answer is the reply to a Lookup.
type Answer struct {
	Lookup
	// Exists says that the object exists, or that the quota has room.
	Exists bool     `json:"exists,omitempty"`
	Lines  []string `json:"lines,omitempty"`
	// Empty says that a log was read and had no lines.
	Empty bool `json:"empty,omitempty"`
	// Failure says why there is no answer.
	Failure string `json:"failure,omitempty"`
	// Denied says that the failure is a refusal.
	Denied bool `json:"denied,omitempty"`
	// FirstLines are the start of a log that is longer than Lines.
	FirstLines []string `json:"firstLines,omitempty"`
	// NodeProblem completes `node "a" ...`. It is empty for a healthy node.
	NodeProblem string `json:"nodeTrouble,omitempty"`
	// Service is one whose pods are starting or else the last to have come up, or nil.
	Service *Service `json:"service,omitempty"`
}

// Service is a Service that a container may need.
type Service struct {
	Ref progress.Ref `json:"ref"`
	// ReadySince is when the first of its pods became ready, on its node's clock. It is zero while they are starting.
	ReadySince time.Time `json:"readySince,omitzero"`
}
