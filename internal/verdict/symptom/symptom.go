// Package symptom finds what is wrong with a workload and its pods, and how severe each thing is.
// Whether and when a symptom fails the run is for package hold to say.
package symptom

import (
	"cmp"
	"slices"
	"strings"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/snapshot"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Severity sorts symptoms by whether they can heal, the worst last.
type Severity int

const (
	// Routine is a step that every pod takes. It only matters if the rollout stalls there.
	Routine Severity = iota
	// MayHeal fails only by stalling.
	MayHeal
	// Retried fails unless the operator that reports it gets over it soon.
	Retried
	// Refused fails after the controller's next retries.
	Refused
	// Missing fails unless what it waits for comes soon.
	Missing
	// Crashing fails after too many exits.
	Crashing
	// Fatal fails at once.
	Fatal
)

// NoLimit is the Tolerated of a container whose exits are counted by its Job.
const NoLimit = -1

// Symptom is one thing that is wrong with a pod or a workload.
type Symptom struct {
	Cause    progress.Cause
	Severity Severity
	// Pod is nil if the workload's pods are refused, and Container nil if the whole pod is affected.
	Pod       *fact.Pod
	Container *fact.Container
	// Detail is the cluster's own message.
	Detail string
	// Needs is what is missing, if it can be looked up.
	Needs fact.Config
	// Probe is set if that probe fails.
	Probe snapshot.Probe
	// Exits counts the container's exits against Tolerated.
	Exits, Tolerated int
	// Run is the container's run whose log would explain the symptom.
	Run fact.ContainerRun
	// Behind is what is wrong with the old pod that blocks a rollout.
	Behind *Symptom
	// PredatesRun is a refusal, or a failed pull or mount, that has not recurred since the run began.
	PredatesRun bool
	// Reported is when the cluster last reported a refusal, or when the crashed run began.
	Reported time.Time
	// Grace is its time to heal, or 0 for the usual time of its severity.
	Grace time.Duration
	// ByQuota says that a quota refuses the pod, also for lacking a request.
	ByQuota bool
	// Quota is set if the pod exceeds a quota. ExceedsWholeQuota says that the pod would not fit even if all others left.
	Quota             fact.QuotaRequest
	ExceedsWholeQuota bool

	// Obstacle is the one thing that blocks the pod, where the cause alone does not name it.
	Obstacle Obstacle
	// Image is the one that cannot be pulled: the container's, or that of an image volume.
	Image string
	// OldStartTime is how long the old pods took to become ready. It is set with a readiness probe that is overdue.
	OldStartTime *time.Duration
	// Retrying says that a failed pull is being tried again right now.
	Retrying bool

	// instance keeps equal symptoms of different pods from sharing a grace period.
	instance fact.UID
	// expires is when the passing of time alone ends the symptom, or zero.
	expires time.Time
}

// Abnormal reports whether the symptom is more than a step that every pod takes.
func (s *Symptom) Abnormal() bool { return s.Severity > Routine }

// Serious reports whether the symptom can fail the run before it stalls.
func (s *Symptom) Serious() bool { return s.Severity > MayHeal }

// PastLimit reports whether a crashing container has ended more often than is tolerated.
func (s *Symptom) PastLimit() bool { return s.Exits > s.Tolerated }

// OfTerminatingPod reports whether the symptom may only come from the pod being stopped.
func (s *Symptom) OfTerminatingPod() bool { return s.Pod != nil && s.Pod.Deleting }

// Key identifies a symptom for as long as it lasts.
type Key struct {
	instance  fact.UID
	cause     progress.Cause
	container string
	needs     fact.Config
}

// Key identifies the symptom for as long as it lasts.
func (s *Symptom) Key() Key {
	key := Key{instance: s.instance, cause: s.Cause}
	// The events about a pod's missing volumes take turns, so those share one key.
	if s.Container != nil {
		key.container = s.Container.Name
		key.needs = s.Needs
	}
	return key
}

// Alike reports whether two pods have the same symptom.
func (s *Symptom) Alike(other *Symptom) bool {
	key := other.Key()
	key.instance = s.instance
	return key == s.Key()
}

// WithAlike lists the symptom, and then those of the others that are like it.
func (s *Symptom) WithAlike(others []*Symptom) []*Symptom {
	group := []*Symptom{s}
	for _, other := range others {
		if other != s && other.Alike(s) {
			group = append(group, other)
		}
	}
	return group
}

// sortWorstFirst orders symptoms by how much they explain: the most severe, then the latest crash.
func sortWorstFirst(symptoms []*Symptom) {
	slices.SortStableFunc(symptoms, func(a, b *Symptom) int {
		return cmp.Or(cmp.Compare(b.Severity, a.Severity), cmp.Compare(b.Exits, a.Exits), cmp.Compare(b.Run.Finished, a.Run.Finished))
	})
}

func containsAny(text string, parts ...string) bool {
	return slices.ContainsFunc(parts, func(part string) bool { return strings.Contains(text, part) })
}

// Obstacle names the one thing that blocks a pod. The zero value is none.
type Obstacle struct {
	Kind ObstacleKind
	// Name is the thing's, and Why says more where its kind does.
	Name, Why string
}

// ObstacleKind is the sort of thing that blocks a pod.
type ObstacleKind int

// The sorts of obstacle.
const (
	// SchedulingGate has not been lifted.
	SchedulingGate ObstacleKind = iota + 1
	// Scheduler is the pod's own, and has not looked at it.
	Scheduler
	// ResourceClaim is missing or not allocated.
	ResourceClaim
	// Claim is not bound. Why is its latest event.
	Claim
	// ReadinessGate has not been opened.
	ReadinessGate
	// PostStartHook of the symptom's container hangs or fails.
	PostStartHook
	// ProbePort is the name of a port that the container does not declare.
	ProbePort
	// ProbeProgram is a program that the image lacks.
	ProbeProgram
	// Node cannot run pods. Why completes `node "a" ...`.
	Node
	// OldPod holds what the new pod needs. Why names that.
	OldPod
	// RunningContainer keeps a Job's pod from ending.
	RunningContainer
)
