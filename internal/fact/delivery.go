package fact

import (
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// The phases of a Delivery. It has none before its controller has answered.
const (
	// DeliveryInitializing sets up the first stable revision.
	DeliveryInitializing = "initializing"
	// DeliveryQueued awaits an approval before it starts on a new revision.
	DeliveryQueued = "queued"
	// DeliveryProgressing waits for pods or for traffic to move.
	DeliveryProgressing = "progressing"
	// DeliveryAnalyzing takes measurements of the new revision.
	DeliveryAnalyzing = "analyzing"
	// DeliveryPaused awaits a promotion, or the end of Duration.
	DeliveryPaused = "paused"
	// DeliveryInconclusive awaits a decision, since an analysis gave none.
	DeliveryInconclusive = "inconclusive"
	// DeliveryPromoting has accepted the new revision, and is making it the stable one.
	DeliveryPromoting = "promoting"
	// DeliveryPromoted has nothing left to do.
	DeliveryPromoted = "promoted"
	// DeliveryAborted has gone back to the stable revision.
	DeliveryAborted = "aborted"
	// DeliveryInvalid cannot start as it is specified.
	DeliveryInvalid = "invalid"
)

// Delivery is how far a controller of progressive delivery has taken a revision.
type Delivery struct {
	Phase string `json:"phase,omitempty"`
	// Since is when the phase began, on the controller's clock, if it says so.
	Since time.Time `json:"since,omitzero"`
	// Suspended says that the controller has been told to leave it as it is.
	Suspended bool `json:"suspended,omitempty"`
	// Message is the controller's own message about the phase.
	Message string `json:"message,omitempty"`

	// Subject is the workload whose template it delivers, or zero if the object has its own.
	Subject progress.Ref `json:"subject,omitzero"`
	// SubjectGeneration is the subject's generation that the status describes, or 0 if it does not say.
	SubjectGeneration int64 `json:"subjectGeneration,omitempty"`

	// Current and Stable are the controller's hashes of the template that it took up last, and of the promoted one.
	Current string `json:"current,omitempty"`
	Stable  string `json:"stable,omitempty"`
	// Config stands for the ConfigMaps and Secrets that it took up with that template. It is a keyed digest.
	Config string `json:"config,omitempty"`

	// Step counts from 1 to Steps. Either is 0 if there is none.
	Step  int `json:"step,omitempty"`
	Steps int `json:"steps,omitempty"`
	// Weight is the new revision's share in percent.
	Weight       int `json:"weight,omitempty"`
	FailedChecks int `json:"failedChecks,omitempty"`
	// Duration is how long a pause lasts, with 0 for one without an end.
	Duration time.Duration `json:"duration,omitempty"`
	// Interval is how often the controller looks at its subject, or 0 if it watches it.
	Interval time.Duration `json:"interval,omitempty"`
}
