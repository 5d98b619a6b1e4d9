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
	// MayEnd is a pod whose restart policy lets it end.
	MayEnd bool `json:"finite,omitempty"`
	// NeverRestarts is a pod that restarts none of its containers.
	NeverRestarts bool   `json:"once,omitempty"`
	Phase         string `json:"phase,omitempty"`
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
	// SchedulingGates keep the pod from being scheduled until someone removes them.
	SchedulingGates []string `json:"schedulingGates,omitempty"`
	// Scheduler is the name of its scheduler, unless that is the default one.
	Scheduler string `json:"scheduler,omitempty"`
	// ResourceClaims names the ResourceClaims, or their templates, that it needs.
	ResourceClaims []string `json:"resourceClaims,omitempty"`
	// VolumeImages are the images that it mounts as volumes.
	VolumeImages []string `json:"volumeImages,omitempty"`
	// HostPorts are the ports that it takes on its node.
	HostPorts []int `json:"hostPorts,omitempty"`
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

// Active reports whether the pod counts as a replica.
func (p *Pod) Active() bool { return !p.Deleting && !p.Ended() }

// WindingDown reports whether the pod's own work is over, so that the kubelet stops its sidecars.
func (p *Pod) WindingDown() bool {
	unfinished := func(c Container) bool { return c.Regular() && !c.Terminated() }
	workIsOver := p.MayEnd && !slices.ContainsFunc(p.Containers, unfinished)
	return p.Ended() || workIsOver
}

// CurrentRun names the run that a container is in, or is about to start.
func (p *Pod) CurrentRun(c *Container) ContainerRun {
	return ContainerRun{Pod: p.Ref.Name, PodUID: p.UID, Container: c.Name, Number: c.Restarts}
}

// EndedRun names the latest run of a container that has ended. The container must have an Exit.
func (p *Pod) EndedRun(c *Container) ContainerRun {
	run := p.CurrentRun(c)
	run.Number = c.Exits() - 1
	run.Started, run.Finished = c.Exit.Started.Unix(), c.Exit.Finished.Unix()
	return run
}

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
	// LivenessRound is the longest time between two answers of the liveness probe, and LivenessTries how many may fail in a row.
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
	// LivenessDelay is the liveness probe's initial delay.
	LivenessDelay time.Duration `json:"livenessDelay,omitempty"`
	// LivenessShared says that the readiness or startup probe makes the same check, so that a ready container has passed it.
	LivenessShared bool `json:"livenessShared,omitempty"`
	// UndeclaredPorts maps "readiness", "liveness" or "startup" to the name of a port that this probe uses and the container lacks.
	UndeclaredPorts map[string]string `json:"undeclaredPorts,omitempty"`
	// PostStart and PreStop say that it has those lifecycle hooks.
	PostStart bool `json:"postStart,omitempty"`
	PreStop   bool `json:"preStop,omitempty"`
	// LivenessDue is its delay plus one period, by when it has run for the first time.
	LivenessDue time.Duration `json:"livenessDue,omitempty"`
	// ReadinessRound is the longest that the readiness probe takes to notice a container that has become ready.
	ReadinessRound time.Duration `json:"readinessRound,omitempty"`
	// ImageID is the digest of the image that runs, which can change under one tag.
	ImageID string `json:"imageID,omitempty"`
}

// Exits counts how often the container has ended.
func (c *Container) Exits() int {
	if !c.Running && c.Exit != nil {
		return c.Restarts + 1
	}
	return c.Restarts
}

// Regular reports whether the container is neither an init container nor a sidecar.
func (c *Container) Regular() bool { return !c.Init && !c.Sidecar }

// Terminated reports whether the container has ended and is not waiting to run again.
func (c *Container) Terminated() bool { return !c.Running && c.Waiting == "" && c.Exit != nil }

// Completed reports whether the container has terminated with exit code 0.
func (c *Container) Completed() bool { return c.Terminated() && c.Exit.Code == 0 }

// NotStarted reports whether the kubelet has yet to start the container, and reports no error for it.
func (c *Container) NotStarted() bool {
	routine := c.Waiting == "" || c.Waiting == "ContainerCreating" || c.Waiting == "PodInitializing"
	return routine && !c.Running && c.Exit == nil
}

// Exit is the end of one run of a container. Its times are on the node's clock.
type Exit struct {
	Code     int       `json:"code"`
	Reason   string    `json:"reason,omitempty"`
	Message  string    `json:"message,omitempty"`
	Started  time.Time `json:"started,omitzero"`
	Finished time.Time `json:"finished,omitzero"`
}

// Lasted is how long the run took.
func (e *Exit) Lasted() time.Duration { return e.Finished.Sub(e.Started) }
