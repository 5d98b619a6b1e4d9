package format

import (
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Observation is one update from the cluster.
type Observation struct {
	Workload     *Workload     `json:"workload,omitempty"`
	Pod          *Pod          `json:"pod,omitempty"`
	Event        *Event        `json:"event,omitempty"`
	Gone         string        `json:"gone,omitempty"`
	Connectivity *Connectivity `json:"sight,omitempty"`
	Unreadable   *Unreadable   `json:"gap,omitempty"`
	FeedOutage   *FeedOutage   `json:"feedOutage,omitempty"`
	Answer       *Answer       `json:"answer,omitempty"`
	Found        bool          `json:"found,omitempty"`
	ServerTime   time.Time     `json:"serverTime,omitzero"`
}

// Connectivity says whether the whole cluster can be seen.
type Connectivity struct {
	Outage string `json:"lost,omitempty"`
}

// FeedOutage says whether one kind can be seen in a namespace.
type FeedOutage struct {
	Group     string `json:"group,omitempty"`
	Kind      string `json:"kind"`
	Namespace string `json:"namespace,omitempty"`
	Why       string `json:"why,omitempty"`
}

// Unreadable says that the rules must do without a resource.
type Unreadable struct {
	Namespace string `json:"namespace"`
	Resource  string `json:"resource"`
	Why       string `json:"why,omitempty"`
	Transient bool   `json:"passing,omitempty"`
}

// Event is a Kubernetes event.
type Event struct {
	About     string    `json:"about"`
	Container string    `json:"container,omitempty"`
	Version   uint64    `json:"version"`
	Reason    string    `json:"reason"`
	Message   string    `json:"message"`
	Warning   bool      `json:"warning,omitempty"`
	Last      time.Time `json:"last,omitzero"`
	Fresh     bool      `json:"fresh,omitempty"`
	Count     int       `json:"count,omitempty"`
}

// Answer is a question for the cluster, and its reply.
type Answer struct {
	Namespace   string       `json:"namespace"`
	Asked       time.Time    `json:"asked"`
	Config      Config       `json:"config,omitzero"`
	Log         ContainerRun `json:"log,omitzero"`
	Exists      bool         `json:"exists,omitempty"`
	Lines       []string     `json:"lines,omitempty"`
	Empty       bool         `json:"empty,omitempty"`
	Failure     string       `json:"failure,omitempty"`
	Denied      bool         `json:"denied,omitempty"`
	Node        string       `json:"node,omitempty"`
	NodeTrouble string       `json:"nodeTrouble,omitempty"`
	FirstLines  []string     `json:"firstLines,omitempty"`
}

// Config names an object or one key of it. With the kind "ResourceQuota", the key is what it must have room for.
type Config struct {
	Kind string `json:"kind"`
	Name string `json:"name"`
	Key  string `json:"key,omitempty"`
}

// ContainerRun is one life of a container.
type ContainerRun struct {
	Pod       string `json:"pod"`
	PodUID    string `json:"podUID"`
	Container string `json:"container"`
	Number    int    `json:"number"`
	Started   int64  `json:"started,omitempty"`
	Finished  int64  `json:"finished,omitempty"`
}

// Meta is common to workloads and pods.
type Meta struct {
	Ref        progress.Ref `json:"ref"`
	UID        string       `json:"uid"`
	Version    uint64       `json:"version"`
	Owner      string       `json:"owner,omitempty"`
	Created    time.Time    `json:"created,omitzero"`
	Deleting   bool         `json:"deleting,omitempty"`
	Finalizers []string     `json:"finalizers,omitempty"`
}

// Workload is anything that can be judged, or a revision of it.
type Workload struct {
	Meta
	Generation       int64          `json:"generation,omitempty"`
	Template         *Template      `json:"template,omitempty"`
	Declared         string         `json:"declared,omitempty"`
	Desired          int            `json:"desired,omitempty"`
	Parallelism      int            `json:"parallelism,omitempty"`
	LastTry          bool           `json:"lastTry,omitempty"`
	Paused           bool           `json:"paused,omitempty"`
	OnDelete         bool           `json:"onDelete,omitempty"`
	Ordered          bool           `json:"ordered,omitempty"`
	Partition        int            `json:"partition,omitempty"`
	FirstOrdinal     int            `json:"firstOrdinal,omitempty"`
	TTL              *time.Duration `json:"ttl,omitempty"`
	MinReady         time.Duration  `json:"minReady,omitempty"`
	ProgressDeadline time.Duration  `json:"progressDeadline,omitempty"`
	Revision         int64          `json:"revision,omitempty"`
	PodLabel         string         `json:"podLabel,omitempty"`
	Manager          Manager        `json:"manager,omitzero"`
	Status           Status         `json:"status,omitzero"`
	Delivery         *Delivery      `json:"delivery,omitempty"`
	Health           *Health        `json:"health,omitempty"`
	Queue            string         `json:"queue,omitempty"`
}

// Delivery is how far progressive delivery has come.
type Delivery struct {
	Phase             string        `json:"phase,omitempty"`
	Since             time.Time     `json:"since,omitzero"`
	Suspended         bool          `json:"suspended,omitempty"`
	Message           string        `json:"message,omitempty"`
	Subject           progress.Ref  `json:"subject,omitzero"`
	SubjectGeneration int64         `json:"subjectGeneration,omitempty"`
	Current           string        `json:"current,omitempty"`
	Stable            string        `json:"stable,omitempty"`
	Config            string        `json:"config,omitempty"`
	Step              int           `json:"step,omitempty"`
	Steps             int           `json:"steps,omitempty"`
	Weight            int           `json:"weight,omitempty"`
	FailedChecks      int           `json:"failedChecks,omitempty"`
	Duration          time.Duration `json:"duration,omitempty"`
	Interval          time.Duration `json:"interval,omitempty"`
}

// Template is a flattened pod template.
type Template struct {
	Hash    string            `json:"hash"`
	Fields  map[string]string `json:"fields,omitempty"`
	Startup time.Duration     `json:"startup,omitempty"`
}

// Status is the controller's account of a workload.
type Status struct {
	ObservedGeneration int64       `json:"observedGeneration,omitempty"`
	Replicas           int         `json:"replicas,omitempty"`
	Updated            int         `json:"updated,omitempty"`
	Ready              int         `json:"ready,omitempty"`
	Available          int         `json:"available,omitempty"`
	Failed             int         `json:"failed,omitempty"`
	Conditions         []Condition `json:"conditions,omitempty"`
}

// Condition is a status condition.
type Condition struct {
	Type    string `json:"type"`
	True    bool   `json:"true,omitempty"`
	Reason  string `json:"reason,omitempty"`
	Message string `json:"message,omitempty"`
}

// Manager is the tool that owns an object.
type Manager struct {
	Tool      string `json:"tool"`
	Name      string `json:"name"`
	Namespace string `json:"namespace,omitempty"`
}

// Health is the state of a custom resource.
type Health struct {
	State   string        `json:"state"`
	Message string        `json:"message,omitempty"`
	Undated bool          `json:"undated,omitempty"`
	Busy    bool          `json:"busy,omitempty"`
	Grace   time.Duration `json:"grace,omitempty"`
}

// Pod is a pod's spec and status.
type Pod struct {
	Meta
	RevisionLabel      string            `json:"revisionLabel,omitempty"`
	TemplateGeneration int64             `json:"templateGeneration,omitempty"`
	Node               string            `json:"node,omitempty"`
	MayEnd             bool              `json:"finite,omitempty"`
	NeverRestarts      bool              `json:"once,omitempty"`
	Phase              string            `json:"phase,omitempty"`
	Message            string            `json:"message,omitempty"`
	Initialized        bool              `json:"initialized,omitempty"`
	Ready              bool              `json:"ready,omitempty"`
	ReadySince         time.Time         `json:"readySince,omitzero"`
	UnreadySince       time.Time         `json:"unreadySince,omitzero"`
	Containers         []Container       `json:"containers,omitempty"`
	Volumes            map[string]Config `json:"volumes,omitempty"`
	SchedulingGates    []string          `json:"schedulingGates,omitempty"`
	Scheduler          string            `json:"scheduler,omitempty"`
	ResourceClaims     []string          `json:"resourceClaims,omitempty"`
	VolumeImages       []string          `json:"volumeImages,omitempty"`
	HostPorts          []int             `json:"hostPorts,omitempty"`
}

// Container is a container's spec and status.
type Container struct {
	Name            string            `json:"name"`
	Image           string            `json:"image"`
	Init            bool              `json:"init,omitempty"`
	Sidecar         bool              `json:"sidecar,omitempty"`
	MemoryLimit     string            `json:"memoryLimit,omitempty"`
	Readiness       string            `json:"readiness,omitempty"`
	Liveness        string            `json:"liveness,omitempty"`
	Startup         string            `json:"startup,omitempty"`
	LivenessRound   time.Duration     `json:"livenessRound,omitempty"`
	LivenessTries   int               `json:"livenessTries,omitempty"`
	Restarts        int               `json:"restarts,omitempty"`
	Ready           bool              `json:"ready,omitempty"`
	Running         bool              `json:"running,omitempty"`
	Started         time.Time         `json:"started,omitzero"`
	Waiting         string            `json:"waiting,omitempty"`
	WaitingMessage  string            `json:"waitingMessage,omitempty"`
	Exit            *Exit             `json:"exit,omitempty"`
	LivenessDelay   time.Duration     `json:"livenessDelay,omitempty"`
	LivenessShared  bool              `json:"livenessShared,omitempty"`
	UndeclaredPorts map[string]string `json:"undeclaredPorts,omitempty"`
	PostStart       bool              `json:"postStart,omitempty"`
	PreStop         bool              `json:"preStop,omitempty"`
	LivenessDue     time.Duration     `json:"livenessDue,omitempty"`
}

// Exit is the end of one run of a container.
type Exit struct {
	Code     int       `json:"code"`
	Reason   string    `json:"reason,omitempty"`
	Message  string    `json:"message,omitempty"`
	Started  time.Time `json:"started,omitzero"`
	Finished time.Time `json:"finished,omitzero"`
}
