package progress

// Cause is the stable name of what went wrong, or of what a workload still waits for.
type Cause string

// Causes found in pods.
const (
	InvalidImageName     Cause = "InvalidImageName"
	ImageNotFound        Cause = "ImageNotFound"
	WrongPlatform        Cause = "WrongPlatform"
	ImagePullDenied      Cause = "ImagePullDenied"
	ImagePullFailing     Cause = "ImagePullFailing"
	SlowImagePull        Cause = "SlowImagePull"
	MissingConfig        Cause = "MissingConfig"
	ContainerCannotStart Cause = "ContainerCannotStart"
	CrashLoop            Cause = "CrashLoop"
	OutOfMemory          Cause = "OutOfMemory"
	ProbeFailing         Cause = "ProbeFailing"
	Unschedulable        Cause = "Unschedulable"
	VolumeUnavailable    Cause = "VolumeUnavailable"
	SandboxFailing       Cause = "SandboxFailing"
	PodFailed            Cause = "PodFailed"
	PodRejected          Cause = "PodRejected"
	PodEvicted           Cause = "PodEvicted"
	HookUnfinished       Cause = "HookUnfinished"
	InitUnfinished       Cause = "InitUnfinished"
	ReadinessGateClosed  Cause = "ReadinessGateClosed"
	NodeNotReady         Cause = "NodeNotReady"
)

// Causes found in workloads.
const (
	ReplicaFailure           Cause = "ReplicaFailure"
	AdmissionUnavailable     Cause = "AdmissionUnavailable"
	JobFailed                Cause = "JobFailed"
	ResourceFailed           Cause = "ResourceFailed"
	Aborted                  Cause = "Aborted"
	Paused                   Cause = "Paused"
	BlockedByOldPod          Cause = "BlockedByOldPod"
	ProgressDeadlineExceeded Cause = "ProgressDeadlineExceeded"
	NoProgress               Cause = "NoProgress"
	DeletionBlocked          Cause = "DeletionBlocked"
	Replaced                 Cause = "Replaced"
	Deleted                  Cause = "Deleted"
	ScaledToZero             Cause = "ScaledToZero"
	NotVerified              Cause = "NotVerified"
)

// Causes that concern the whole run.
const (
	ClusterUnreachable Cause = "ClusterUnreachable"
	AccessDenied       Cause = "AccessDenied"
	CheckFailed        Cause = "CheckFailed"
	GateFailed         Cause = "GateFailed"
	GateUnavailable    Cause = "GateUnavailable"
	NoEndpoints        Cause = "NoEndpoints"
	RolloutInProgress  Cause = "RolloutInProgress"
	ReleaseFailed      Cause = "ReleaseFailed"
	TestFailed         Cause = "TestFailed"
	InternalError      Cause = "InternalError"
)
