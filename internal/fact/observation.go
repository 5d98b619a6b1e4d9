package fact

import (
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
	// Owner is the controlling object.
	Owner UID `json:"owner,omitempty"`
	// Created is on the API server's clock.
	Created    time.Time `json:"created,omitzero"`
	Deleting   bool      `json:"deleting,omitempty"`
	Finalizers []string  `json:"finalizers,omitempty"`
}

// Observation is one piece of news. Exactly one of the fields before Found is set.
type Observation struct {
	Workload *Workload `json:"workload,omitempty"`
	Pod      *Pod      `json:"pod,omitempty"`
	Event    *Event    `json:"event,omitempty"`
	// Gone is an object that no longer exists.
	Gone   UID     `json:"gone,omitempty"`
	Sight  *Sight  `json:"sight,omitempty"`
	Gap    *Gap    `json:"gap,omitempty"`
	Answer *Answer `json:"answer,omitempty"`

	// Found says that the workload or pod was there when watching began.
	Found bool `json:"found,omitempty"`
	// ServerTime is the API server's clock when a pod was found.
	ServerTime time.Time `json:"serverTime,omitzero"`
}

// Sight says whether the cluster can be seen.
type Sight struct {
	// Lost is why it cannot, or empty.
	Lost string `json:"lost,omitempty"`
}

// Resources that a verdict can do without.
const (
	Pods                = "pods"
	Events              = "events"
	ReplicaSets         = "replicasets"
	ControllerRevisions = "controllerrevisions"
)

// Gap says that one resource is out of reach in a namespace, or is back.
type Gap struct {
	Namespace string `json:"namespace"`
	Resource  string `json:"resource"`
	// Why is empty when the gap has closed.
	Why string `json:"why,omitempty"`
	// Passing says that it comes from a fault, not from a refusal.
	Passing bool `json:"passing,omitempty"`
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
}
