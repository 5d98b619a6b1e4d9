package progress

import "time"

// EventType says which fields of an [Event] are set, besides Type and Time.
type EventType string

// The types of event. Message is a whole sentence, without a "Warning:" or "error:" prefix.
const (
	// EventStarted comes before the first write: Message, Run.
	EventStarted EventType = "started"
	// EventChanged reports one write, or that none was needed: Object, Change.
	EventChanged EventType = "changed"
	// EventProgress says where a workload stands, when it is first watched and whenever that changes:
	// Object, Message (kubectl's progress line, empty if there is nothing to wait for), Replicas.
	EventProgress EventType = "progress"
	// EventPod reports a step of one of a workload's new pods: Object, Message, Pod.
	EventPod EventType = "pod"
	// EventHolding says that a workload fails unless a symptom clears: Object, Message, Hold.
	// When the symptom has cleared, the event comes again without a Hold.
	EventHolding EventType = "holding"
	// EventWaiting is a heartbeat every few seconds: Message (what is awaited, and for how much longer).
	EventWaiting EventType = "waiting"
	// EventLog is one line of a container's log: Object, Message, Pod.
	EventLog EventType = "log"
	// EventOutput is one line from a check command, a gate's command or a chart's notes: Message, and perhaps Object.
	EventOutput EventType = "output"
	// EventNote is information: Message, and perhaps Object.
	EventNote EventType = "note"
	// EventWarning deserves attention but decides nothing: Message, and perhaps Object.
	EventWarning EventType = "warning"
	// EventDebug is detail for troubleshooting: Message.
	EventDebug EventType = "debug"
	// EventVerdict gives one workload's outcome, explained: Object, Workload. A workload that succeeded is
	// watched on while others are unfinished, so a later event can overturn its success.
	EventVerdict EventType = "verdict"
	// EventGate says where a gate stands, when it is first asked and after each answer: Message, Gate.
	EventGate EventType = "gate"
	// EventResult is the last event of every run: Result.
	EventResult EventType = "result"
)

// Event is one thing that happened during a run.
type Event struct {
	Type   EventType `json:"type"`
	Time   time.Time `json:"time"`
	Object Ref       `json:"object,omitzero"`
	// Owner is set if Object is a workload that is judged for this custom resource. It then gets no verdict of its own.
	Owner    Ref       `json:"owner,omitzero"`
	Message  string    `json:"message,omitempty"`
	Run      *Run      `json:"run,omitempty"`
	Change   *Change   `json:"change,omitempty"`
	Replicas *Replicas `json:"replicas,omitempty"`
	Pod      *Pod      `json:"pod,omitempty"`
	Hold     *Hold     `json:"hold,omitempty"`
	Workload *Workload `json:"workload,omitempty"`
	Gate     *Gate     `json:"gate,omitempty"`
	Result   *Result   `json:"result,omitempty"`
}

// Run says what a run does, and where.
type Run struct {
	// Action is the command: "apply", "watch", "restart", "helm upgrade" and so on.
	Action    string `json:"action"`
	Context   string `json:"context,omitempty"`
	Namespace string `json:"namespace,omitempty"`
}

// Change is what a run did to one object.
type Change struct {
	Object Ref `json:"object"`
	// Action is kubectl's word for it: "created", "configured", "unchanged", "deleted" and so on.
	Action string `json:"action"`
	// DryRun is "client" or "server" if nothing was stored.
	DryRun string `json:"dryRun,omitempty"`
	Source Source `json:"source,omitzero"`
}

// Replicas counts a workload's pods. All but Old count pods of the revision being rolled out.
// For a Job, Desired and Available count completions.
type Replicas struct {
	Desired   int `json:"desired"`
	Updated   int `json:"updated"`
	Ready     int `json:"ready"`
	Available int `json:"available"`
	Old       int `json:"old"`
}

// PodStep is what happened to a pod.
type PodStep string

// The steps of a pod. After PodTroubled, the trouble lasts until PodRecovered or PodGone.
const (
	PodScheduled PodStep = "scheduled"
	PodPulling   PodStep = "pulling"
	PodStarted   PodStep = "started"
	PodReady     PodStep = "ready"
	PodTroubled  PodStep = "troubled"
	PodRecovered PodStep = "recovered"
	PodGone      PodStep = "gone"
)

// Pod names a pod in its workload's namespace.
type Pod struct {
	Name      string  `json:"name"`
	Container string  `json:"container,omitempty"`
	Step      PodStep `json:"step,omitempty"`
	// Cause is set with PodTroubled.
	Cause Cause `json:"cause,omitempty"`
}

// Hold is a failure that is not declared yet, because it may heal.
type Hold struct {
	Cause Cause `json:"cause"`
	// For is what would heal it, or what the verdict waits for.
	For string `json:"for"`
	// Until is when waiting ends at the latest, on the clock of Event.Time. It is zero if there is no limit.
	Until time.Time `json:"until,omitzero"`
}

// Gate is where one gate stands: a question from outside that must be answered well after the rollout.
type Gate struct {
	// Name is unique within the run, and holds no credentials: "http=service/web:80/healthz", "exec=./smoke.sh".
	Name string `json:"name"`
	// Outcome is Unfinished until the gate is decided, and Errored if it could not be asked.
	Outcome Outcome `json:"outcome"`
	Cause   Cause   `json:"cause,omitempty"`
	// Message is a whole sentence.
	Message  string   `json:"message"`
	Duration Duration `json:"durationSeconds"`
	// Answer is the latest one: a status and the start of a body, a query's values, or how a command ended.
	Answer string `json:"answer,omitempty"`
	// Passing says that the gate has begun to pass, and that this answer was good.
	Passing bool `json:"passing"`
}
