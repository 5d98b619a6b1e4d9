package fact

import (
	"slices"
	"time"
)

// Phases in which a pod has ended.
const (
	PodSucceeded = "Succeeded"
	PodFailed    = "Failed"
)

// Pod is a pod's spec and status.
type Pod struct {
	Meta
	// RevisionLabel is its pod-template-hash or controller-revision-hash.
	RevisionLabel string `json:"revisionLabel,omitempty"`
	// TemplateGeneration is set on a DaemonSet's pods.
	TemplateGeneration int64  `json:"templateGeneration,omitempty"`
	Node               string `json:"node,omitempty"`
	// Finite is a pod whose restart policy lets it end, and Once one that restarts no container.
	Finite bool   `json:"finite,omitempty"`
	Once   bool   `json:"once,omitempty"`
	Phase  string `json:"phase,omitempty"`
	// Message is why the pod failed, was not scheduled, or is held back by a readiness gate.
	Message     string `json:"message,omitempty"`
	Initialized bool   `json:"initialized,omitempty"`
	Ready       bool   `json:"ready,omitempty"`
	// Of ReadySince and UnreadySince, at most one is set. They are on the node's clock.
	ReadySince   time.Time   `json:"readySince,omitzero"`
	UnreadySince time.Time   `json:"unreadySince,omitzero"`
	Containers   []Container `json:"containers,omitempty"`
	// Volumes maps the names of ConfigMap, Secret and claim volumes to their source, and "NAME/KEY" for projected keys.
	Volumes map[string]Config `json:"volumes,omitempty"`
}

// Claims lists the names of the pod's PersistentVolumeClaims.
func (p *Pod) Claims() (names []string) {
	for _, source := range p.Volumes {
		if source.Kind == PersistentVolumeClaim {
			names = append(names, source.Name)
		}
	}
	slices.Sort(names)
	return names
}

// ClaimID stands in for a claim's UID, which pods do not tell.
func ClaimID(namespace, name string) UID { return UID("claim/" + namespace + "/" + name) }

// Ended reports whether the pod will not run again.
func (p *Pod) Ended() bool { return p.Phase == PodSucceeded || p.Phase == PodFailed }

// Container is a container's spec and status.
type Container struct {
	Name  string `json:"name"`
	Image string `json:"image"`
	// Init is a container that runs to its end before the others start. A Sidecar starts as early, but stays.
	Init        bool   `json:"init,omitempty"`
	Sidecar     bool   `json:"sidecar,omitempty"`
	MemoryLimit string `json:"memoryLimit,omitempty"`
	// The probes are described as "GET :8080/healthz", and empty if there is none.
	Readiness string `json:"readiness,omitempty"`
	Liveness  string `json:"liveness,omitempty"`
	Startup   string `json:"startup,omitempty"`
	// LivenessRound is the most that lies between two answers of the liveness probe, and LivenessTries how many may fail in a row.
	LivenessRound time.Duration `json:"livenessRound,omitempty"`
	LivenessTries int           `json:"livenessTries,omitempty"`

	Restarts int  `json:"restarts,omitempty"`
	Ready    bool `json:"ready,omitempty"`
	Running  bool `json:"running,omitempty"`
	// Started is when the running container started, on the node's clock.
	Started time.Time `json:"started,omitzero"`
	// Waiting is the reason why it is not running, and WaitingMessage the kubelet's words for it.
	Waiting        string `json:"waiting,omitempty"`
	WaitingMessage string `json:"waitingMessage,omitempty"`
	// Exit is how it last ended, whether or not it runs again.
	Exit *Exit `json:"exit,omitempty"`
}

// Exits counts how often the container has ended.
func (c *Container) Exits() int {
	if !c.Running && c.Exit != nil {
		return c.Restarts + 1
	}
	return c.Restarts
}

// Completed reports whether the container has ended well and is not waiting to run again.
func (c *Container) Completed() bool {
	return !c.Running && c.Waiting == "" && c.Exit != nil && c.Exit.Code == 0
}

// Exit is the end of one run of a container. Its times are on the node's clock.
type Exit struct {
	Code     int       `json:"code"`
	Reason   string    `json:"reason,omitempty"`
	Message  string    `json:"message,omitempty"`
	Started  time.Time `json:"started,omitzero"`
	Finished time.Time `json:"finished,omitzero"`
}
