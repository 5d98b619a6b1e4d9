package fact

import (
	"cmp"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Workload is anything that can be judged, or a revision of it.
type Workload struct {
	Meta
	Generation int64     `json:"generation,omitempty"`
	Template   *Template `json:"template,omitempty"`
	// Declared is a digest of the template in its last-applied annotation, if it has one.
	Declared string `json:"declared,omitempty"`
	// Desired counts replicas, or a Job's completions.
	Desired int `json:"desired,omitempty"`
	// Parallelism is how many pods a Job runs at once.
	Parallelism int `json:"parallelism,omitempty"`
	// LastTry says that a Job fails with the next pod that does.
	LastTry bool `json:"lastTry,omitempty"`
	// Paused also stands for a suspended Job.
	Paused   bool `json:"paused,omitempty"`
	OnDelete bool `json:"onDelete,omitempty"`
	// Ordered is a StatefulSet that touches no pod while another is unready.
	Ordered      bool `json:"ordered,omitempty"`
	Partition    int  `json:"partition,omitempty"`
	FirstOrdinal int  `json:"firstOrdinal,omitempty"`
	// TTL is how long a Job outlives its end, or nil if it stays.
	TTL              *time.Duration `json:"ttl,omitempty"`
	MinReady         time.Duration  `json:"minReady,omitempty"`
	ProgressDeadline time.Duration  `json:"progressDeadline,omitempty"`
	// Revision is the number in `kubectl rollout history`, or a DaemonSet's template generation.
	Revision int64 `json:"revision,omitempty"`
	// PodLabel is the revision label of the pods made from this template.
	PodLabel string  `json:"podLabel,omitempty"`
	Manager  Manager `json:"manager,omitzero"`
	Status   Status  `json:"status,omitzero"`
	// Delivery is set for the objects of progressive delivery.
	Delivery *Delivery `json:"delivery,omitempty"`
	// Health is set for exactly those objects that are judged by their conditions.
	Health *Health `json:"health,omitempty"`
	// Sync is set for the objects by which Flux or Argo CD applies others.
	Sync *Sync `json:"sync,omitempty"`
	// Queue names the queue that decides when a Job may run.
	Queue string `json:"queue,omitempty"`
}

// Status is a workload's status. For a Job, Available counts completions.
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

// Condition finds a condition by its type. It is the zero value if there is none.
func (s Status) Condition(conditionType string) Condition {
	if i := slices.IndexFunc(s.Conditions, func(c Condition) bool { return c.Type == conditionType }); i >= 0 {
		return s.Conditions[i]
	}
	return Condition{}
}

// Tools that own objects.
const (
	Helm   = "Helm"
	ArgoCD = "Argo CD"
	Flux   = "Flux"
)

// Manager is the tool that owns an object, and its name for the release or application.
type Manager struct {
	Tool      string `json:"tool"`
	Name      string `json:"name"`
	Namespace string `json:"namespace,omitempty"`
}

// HealthState is what an object's status says.
type HealthState string

// The states of Health.
const (
	Healthy HealthState = "healthy"
	Pending HealthState = "pending"
	Broken  HealthState = "broken"
	// Retrying has an error that its operator may get over, while Broken is final.
	Retrying HealthState = "retrying"
	// Background is not ready, and may rightly stay so for longer than a deploy should wait.
	Background HealthState = "background"
	// Mixed is ready by one sign, while another shows trouble.
	Mixed HealthState = "mixed"
	// Silent has no status yet.
	Silent HealthState = "silent"
	// Unclear has a status, but nothing in it whose meaning is known.
	Unclear HealthState = "unclear"
)

// Health is the state of a custom resource.
type Health struct {
	State   HealthState `json:"state"`
	Message string      `json:"message,omitempty"`
	// Undated says that the status does not tell which generation it describes.
	Undated bool `json:"undated,omitempty"`
	// Busy says that it is pending because work is running, as in a Job.
	Busy bool `json:"busy,omitempty"`
	// Grace is how long its error may normally last, or 0 for the usual time.
	Grace time.Duration `json:"grace,omitempty"`
	// MaxBackoff is its operator's longest pause between two tries, or 0 if that is not known.
	MaxBackoff time.Duration `json:"maxBackoff,omitempty"`
	// HidesUpdates says that the status stays as it is while an update is carried out.
	HidesUpdates bool `json:"hidesUpdates,omitempty"`
	// NeedsChildren says that an error of a custom resource below it is its own.
	NeedsChildren bool `json:"needsChildren,omitempty"`
	// Revision is the one that it has taken from Source. Without a Source, it is the one that it offers to others.
	Revision string       `json:"revision,omitempty"`
	Source   progress.Ref `json:"source,omitzero"`
}

// IsError reports whether the status shows an error, be it final or retried.
func (h Health) IsError() bool { return h.State == Retrying || h.State == Broken }

// OwnStallLimit is how long the workload may go without progress unless the user says otherwise: its progress
// deadline, or else the usual limit plus the time that its pods are allowed to become available.
func (w *Workload) OwnStallLimit(usual time.Duration) time.Duration {
	if w.ProgressDeadline > 0 {
		return w.ProgressDeadline
	}
	limit := usual + w.MinReady
	if w.Template != nil {
		limit += w.Template.Startup
	}
	return limit
}

// DigestPrefix starts a value that was replaced by its digest.
const DigestPrefix = "#"

// Template is a pod template, flattened for comparing.
type Template struct {
	// Hash is equal for equal templates, within one run.
	Hash string `json:"hash"`
	// Fields maps paths such as "spec.containers[app].image" to values. A value that could be confidential
	// is a keyed digest, comparable within one run only.
	Fields map[string]string `json:"fields,omitempty"`
	// Startup is how long the probes allow the containers to start.
	Startup time.Duration `json:"startup,omitempty"`
}

// Same reports whether both templates exist and are equal.
func (t *Template) Same(other *Template) bool {
	return t != nil && other != nil && t.Hash == other.Hash
}

// IsAnnotation reports whether a path of Fields is one of the pod's annotations.
func IsAnnotation(path string) bool { return strings.HasPrefix(path, "metadata.annotations.") }

// Image is that of the container with this name, or empty.
func (t *Template) Image(container string) string {
	return cmp.Or(t.Fields["spec.containers["+container+"].image"], t.Fields["spec.initContainers["+container+"].image"])
}

// Differs reports whether a container differs from another template's in a field that starts with one of the names.
// A container that admission adds is in neither template, and so never differs.
func (t *Template) Differs(other *Template, container string, names ...string) bool {
	return !maps.Equal(t.containerFields(container, names...), other.containerFields(container, names...))
}

// ProbeDiffers is Differs for "livenessProbe" or "readinessProbe". A probe that names its port changes with the ports.
func (t *Template) ProbeDiffers(other *Template, container, probe string) bool {
	names := []string{probe}
	for _, port := range t.containerFields(container, probe+".httpGet.port", probe+".tcpSocket.port") {
		if _, err := strconv.Atoi(port); err != nil {
			names = append(names, "ports")
		}
	}
	return t.Differs(other, container, names...)
}

func (t *Template) containerFields(container string, names ...string) map[string]string {
	fields := map[string]string{}
	for path, value := range t.Fields {
		_, field, ofContainer := strings.Cut(path, "ontainers["+container+"].")
		if ofContainer && slices.ContainsFunc(names, func(name string) bool { return strings.HasPrefix(field, name) }) {
			fields[field] = value
		}
	}
	return fields
}
