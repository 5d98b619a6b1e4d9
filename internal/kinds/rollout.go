package kinds

import (
	"fmt"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/snapshot"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Lifecycle is how a workload succeeds.
type Lifecycle int

const (
	// StaysUp succeeds when enough of its pods are available and stay so.
	StaysUp Lifecycle = iota
	// RunsToCompletion succeeds by ending, which its kind reports as a Result.
	RunsToCompletion
)

// Rollout is what a kind makes of an object's present state. Symptoms, holds and stalls follow from it in the same
// way for every kind.
type Rollout struct {
	Lifecycle Lifecycle
	// Observed says that the controller has seen the pinned generation. Until then, the counts mean nothing.
	Observed bool
	// Complete is the controller's own claim that nothing is left to do.
	Complete bool
	// Wait says what is left to do.
	Wait Wait
	// Done completes the sentence of a success, if that is not "successfully rolled out".
	Done string
	// Busy says that the workload is at work, and so cannot stall.
	Busy bool
	// BetweenRetries says that it has no pod because it is backing off. That is no stall, unless its pods are refused.
	BetweenRetries bool
	// Paused says that the workload is paused or suspended.
	Paused bool

	// Gated says that a controller has yet to approve the revision, so that no count of pods is a success.
	Gated bool
	// AwaitsPromotion says that it goes on only when someone lets it.
	AwaitsPromotion bool
	// IsCanaryTarget says that another object delivers its template, and may scale it to zero.
	IsCanaryTarget bool
	// Step rises as a delivery goes on, which is progress. Allowance is how long this step is meant to take.
	Step      int
	Allowance time.Duration

	// Desired is how many pods of the target revision must be available.
	Desired int
	// Updated and Available count the target revision's pods, by the controller's account.
	Updated, Available int
	// Pods are the target revision's, and OldPods all the rest. Both include terminating and ended ones.
	Pods, OldPods []*snapshot.Pod
	// KeptPods are the old pods that the strategy leaves in place. They must be up too.
	KeptPods []*snapshot.Pod
	// StatusOnly says that there are no pods to look at, so the controller's account must do.
	StatusOnly bool
	// Revision holds the target template, if the kind keeps revisions.
	Revision *snapshot.Object

	// CreateError is the controller's report that it could not make a revision.
	CreateError string
	// OperatorError is the health of a custom resource whose operator has met an error and tries again, or nil.
	OperatorError *fact.Health
	// ShortOfPods is the controller that has fewer pods than it wants, so that a refusal may be the reason.
	ShortOfPods *snapshot.Object
	// Blockers are old pods that the controller waits for, and will not replace if they are broken.
	Blockers []*snapshot.Pod
	// LimitsRetries says that the controller itself decides how often a pod may fail.
	LimitsRetries bool

	// Result is an outcome that needs no further look at the pods.
	Result *Result
	// WorkloadsDecide says that an unchecked Result is a success if the workloads below the object have rolled out.
	WorkloadsDecide bool
	// Caveat qualifies a success, and follows the object's title. Unproven says that the template has never run.
	Caveat   string
	Unproven bool

	// RecheckAt is when the passing of time alone changes this Rollout, or zero.
	RecheckAt time.Time
	// WaitedUntil is the latest moment that had to pass for this Rollout to hold, or zero.
	WaitedUntil time.Time
}

// Result is an outcome and its grounds.
type Result struct {
	Outcome progress.Outcome
	Cause   progress.Cause
	// Reason completes "<workload> failed: ...". It is empty if a symptom tells the story.
	Reason string
	// Detail is the cluster's own message.
	Detail string
	// Ended says that the workload has run to its end, so that the result stands even if the object is removed.
	Ended bool
	// ConfirmAfter is how recent a read must be to bear the outcome out. It is set when a timer brought it about.
	ConfirmAfter time.Time
}

// Good reports whether the result lets the run succeed.
func (r *Result) Good() bool {
	return r.Outcome == progress.Succeeded || r.Outcome == progress.Unchecked
}

// Wait is what a rollout still waits for. The zero value is nothing.
type Wait struct {
	// Line is the progress line, in kubectl's words where it has some.
	Line string
	// Awaited says the same as a phrase, for use in other sentences.
	Awaited string
	// Anonymous says that the line does not name its object.
	Anonymous bool
	// AboutAvailability says that the phrase makes a count of the available pods needless.
	AboutAvailability bool
}

// IsZero reports whether nothing is waited for.
func (w Wait) IsZero() bool { return w.Line == "" }

// OnAvailability marks the wait as one for pods to become available.
func (w Wait) OnAvailability() Wait {
	w.AboutAvailability = true
	return w
}

// WaitFor reads "Waiting for <what>...".
func WaitFor(format string, args ...any) Wait {
	what := fmt.Sprintf(format, args...)
	return Wait{Line: "Waiting for " + what + "...", Awaited: what, Anonymous: true}
}

// WaitTo reads "Waiting for <object> to <goal>...".
func WaitTo(object progress.Ref, format string, args ...any) Wait {
	goal := fmt.Sprintf(format, args...)
	return Wait{Line: "Waiting for " + object.Title() + " to " + goal + "...", Awaited: "it has yet to " + goal}
}

// waitToFinish reads "Waiting for <work> to finish: <counts>...".
func waitToFinish(work, format string, args ...any) Wait {
	counts := fmt.Sprintf(format, args...)
	return Wait{Line: "Waiting for " + work + " to finish: " + counts + "...", Awaited: counts}
}

// Pods spells a count of pods.
func Pods(n int) string {
	if n == 1 {
		return "1 pod"
	}
	return fmt.Sprintf("%d pods", n)
}

// surelyUpdated is how many of the available pods must be of the target revision.
func surelyUpdated(status fact.Status) int {
	old := max(0, status.Replicas-status.Updated)
	return max(0, status.Available-old)
}
