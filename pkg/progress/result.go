package progress

// Result is the whole story of a run.
type Result struct {
	SchemaVersion int `json:"schemaVersion"`
	Run
	Outcome  Outcome `json:"outcome"`
	ExitCode int     `json:"exitCode"`
	Cause    Cause   `json:"cause,omitempty"`
	// Message says how the run ended. If one workload decided that, it is that workload's Message.
	Message  string   `json:"message"`
	Duration Duration `json:"durationSeconds"`
	// Caveats say what a success leaves unproven, such as which pods still run with old configuration. Message ends
	// with them, and --strict fails them.
	Caveats []string `json:"caveats,omitempty"`
	// Changes lists what was written, or found unchanged, in order.
	Changes []Change `json:"changes,omitempty"`
	// NotApplied lists the objects of the input that the run did not get to write.
	NotApplied []Ref      `json:"notApplied,omitempty"`
	Workloads  []Workload `json:"workloads,omitempty"`
	// Gates is empty unless the run got as far as asking them.
	Gates []Gate `json:"gates,omitempty"`
	// Rollback is set if the run tried to undo its changes. It does not affect Outcome.
	Rollback *Rollback `json:"rollback,omitempty"`
	// Release is set by the Helm commands.
	Release *Release `json:"release,omitempty"`
	// Diff is set by the diff commands.
	Diff *Diff `json:"diff,omitempty"`
}

// Workload is the verdict on one watched object. The fields after Owned explain anything but a success.
type Workload struct {
	Object  Ref     `json:"object"`
	Source  Source  `json:"source,omitzero"`
	Outcome Outcome `json:"outcome"`
	Cause   Cause   `json:"cause,omitempty"`
	// Message is a whole sentence: `deployment "web" failed after 14s: container "app" keeps crashing (CrashLoop)`.
	Message  string   `json:"message"`
	Duration Duration `json:"durationSeconds"`
	Replicas Replicas `json:"replicas"`
	// Timing describes the slowest pod that became ready during the run.
	Timing *Timing `json:"timing,omitempty"`
	// Owned lists the workloads that the operator of a custom resource has made.
	Owned []OwnedWorkload `json:"owned,omitempty"`

	// Chain lists the objects from a custom resource down to the pod that explains its failure.
	Chain []Ref `json:"chain,omitempty"`
	// Detail is the cluster's own message.
	Detail string `json:"detail,omitempty"`
	// Awaited is what was still missing at a stall or a timeout.
	Awaited string `json:"awaited,omitempty"`
	Pods    *Pods  `json:"pods,omitempty"`
	// Changed lists how the pod template differs from revision ChangedSince. It holds no env values.
	Changed      []string `json:"changed,omitempty"`
	ChangedSince int64    `json:"changedSince,omitempty"`
	// ChangedSinceRelease is Helm's number for that revision, if the run deploys a release and knows it.
	ChangedSinceRelease int  `json:"changedSinceRelease,omitempty"`
	Log                 *Log `json:"log,omitempty"`
	// Events are the relevant Kubernetes events, as "Reason: message".
	Events []string `json:"events,omitempty"`
	// Notes hold the rest, such as what was out of reach.
	Notes []string `json:"notes,omitempty"`
	// Next lists shell commands worth running.
	Next []string `json:"next,omitempty"`
}

// OwnedWorkload is where a workload stood that a custom resource owns.
type OwnedWorkload struct {
	// Chain lists the objects from the custom resource down to this workload, which is the last.
	Chain    []Ref    `json:"chain"`
	Outcome  Outcome  `json:"outcome"`
	Replicas Replicas `json:"replicas"`
}

// Pods says which pods share a failure.
type Pods struct {
	// Affected counts the pods with this cause, out of the Total of new pods.
	Affected int `json:"affected"`
	Total    int `json:"total"`
	// Names lists the first few affected pods.
	Names []string `json:"names,omitempty"`
	// OldServing counts the ready pods of earlier revisions.
	OldServing int `json:"oldServing"`
	// Down says that no pod of any revision is serving.
	Down bool `json:"down,omitempty"`
	// Node is set if the failure is confined to that node.
	Node string `json:"node,omitempty"`
}

// Log is the end of a container's output, and its start if that is far from the end.
type Log struct {
	Pod       string `json:"pod"`
	Container string `json:"container"`
	// FirstLines come before Lines, with others left out between them.
	FirstLines         []string `json:"firstLines,omitempty"`
	Lines              []string `json:"lines,omitempty"`
	TerminationMessage string   `json:"terminationMessage,omitempty"`
}

// Timing splits the time from a pod's creation to its readiness.
type Timing struct {
	Pod        string   `json:"pod"`
	Scheduling Duration `json:"schedulingSeconds"`
	ImagePull  Duration `json:"imagePullSeconds"`
	Init       Duration `json:"initSeconds"`
	Start      Duration `json:"startSeconds"`
	Readiness  Duration `json:"readinessSeconds"`
}

// Rollback is the result of undoing a run's changes.
type Rollback struct {
	Outcome   Outcome    `json:"outcome"`
	Message   string     `json:"message"`
	Duration  Duration   `json:"durationSeconds"`
	Changes   []Change   `json:"changes,omitempty"`
	Workloads []Workload `json:"workloads,omitempty"`
}

// Release is what a run did to a Helm release.
type Release struct {
	Name      string `json:"name"`
	Namespace string `json:"namespace"`
	Revision  int    `json:"revision,omitempty"`
	// Status is Helm's word for the revision when the run ended: "deployed", "failed" and so on.
	Status string `json:"status,omitempty"`
	// Steps lists what was done, in order.
	Steps []ReleaseStep `json:"steps,omitempty"`
}

// ReleaseStep is one operation on a Helm release.
type ReleaseStep struct {
	// Action is "check", "install", "upgrade", "purge", "test", "rollback" or "uninstall".
	Action   string   `json:"action"`
	Outcome  Outcome  `json:"outcome"`
	Duration Duration `json:"durationSeconds"`
}
