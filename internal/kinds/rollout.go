package kinds

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/tolerance"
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

// Rollout is how far an object has come, in terms that are the same for every kind. Symptoms, holds and stalls are
// worked out from it.
type Rollout struct {
	Lifecycle Lifecycle
	// Observed says that the controller has seen the pinned generation. Until then, the counts mean nothing.
	Observed bool
	// Complete says that the status shows nothing left to do.
	Complete bool
	// Wait says what is left to do.
	Wait Wait
	// Done completes the sentence of a success, if that is not "successfully rolled out".
	Done string
	// Busy says that the workload is at work, and so cannot stall.
	Busy bool
	// BetweenRetries says that it has no pod because it is backing off. It only stalls then if its pods are refused.
	BetweenRetries bool
	// Paused says that the workload is paused or suspended.
	Paused bool

	// Gated says that the revision has not been promoted yet, so available pods alone are not a success.
	Gated bool
	// AwaitsPromotion says that it only goes on when someone promotes it.
	AwaitsPromotion bool
	// IsCanaryTarget says that another object delivers its template, and may scale it to zero.
	IsCanaryTarget bool
	// Step rises as a delivery goes on, which is progress. Allowance is how long this step is meant to take.
	Step      int
	Allowance time.Duration

	// Desired is how many pods of the target revision must be available.
	Desired int
	// Updated and Available count the target revision's pods, according to the status.
	Updated, Available int
	// Pods are the target revision's, and OldPods all the rest. Both include terminating and ended ones.
	Pods, OldPods []*snapshot.Pod
	// KeptPods are the old pods that the strategy leaves in place. They must be up too.
	KeptPods []*snapshot.Pod
	// StatusOnly says that there are no pods to look at, so the status decides.
	StatusOnly bool
	// Revision holds the target template, if the kind keeps revisions.
	Revision *snapshot.Object

	// CreateError is the controller's report that it could not make a revision.
	CreateError string
	// OperatorError is the health of a custom resource whose operator has met an error and tries again, or nil.
	OperatorError *fact.Health
	// ShortOfPods is the object that has fewer pods than it wants, or nil. Its FailedCreate events may say why.
	ShortOfPods *snapshot.Object
	// Blockers are old pods that the controller waits for, and will not replace if they are broken.
	Blockers []*snapshot.Pod
	// LimitsRetries says that the controller itself decides how often a pod may fail.
	LimitsRetries bool

	// Result is an outcome that needs no further look at the pods.
	Result *Result
	// WorkloadsDecide says that an unchecked Result is a success if the workloads below the object have rolled out.
	WorkloadsDecide bool
	// Caveat is a warning that goes with a success, and follows the object's title. Unproven says that the template has never run.
	Caveat   string
	Unproven bool

	// RecheckAt is when the passing of time alone changes this Rollout, or zero.
	RecheckAt time.Time
	// WaitedUntil is when the last timer that this Rollout depends on ran out, or zero. A later read must confirm it.
	WaitedUntil time.Time
}

// Result is an outcome and the reason for it.
type Result struct {
	Outcome progress.Outcome
	Cause   progress.Cause
	// Reason completes "<workload> failed: ...". It is empty if a symptom explains the outcome.
	Reason string
	// Detail is the cluster's own message.
	Detail string
	// Ended says that the workload has run to its end, so that the result stands even if the object is removed.
	Ended bool
	// ConfirmAfter is set if a timer caused the outcome. A read after this time must confirm it.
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
	// AboutAvailability says that the phrase covers the count of available pods, so that none is added to it.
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

// updatedAndAvailable is a lower bound on the available pods of the target revision, which the status does not count.
func updatedAndAvailable(status fact.Status) int {
	old := max(0, status.Replicas-status.Updated)
	return max(0, status.Available-old)
}

// observationDelay is how long a controller may take to see a change before that is worth a progress line.
const observationDelay = time.Second

// Input is what a kind's Rollout function reads. The function must not change it.
type Input struct {
	Kind     *Kind
	Snapshot *snapshot.Snapshot
	// Object is the present state of the target.
	Object *snapshot.Object
	Target *fact.Target
	// Pin is the object as it was applied, whose template is being judged.
	Pin    *fact.Workload
	Limits *tolerance.Limits
	// AtOnce says that the present state is judged without waiting.
	AtOnce bool

	// Began is when judging began.
	Began, Now time.Time
	// UnobservedSince is since when the controller has not seen the object's generation, or zero.
	UnobservedSince time.Time
	// GoneSince is since when the object no longer exists, or zero.
	GoneSince time.Time
}

// Title spells the object for a sentence, with kubectl's noun.
func (in *Input) Title() string { return fmt.Sprintf("%s %q", in.noun(), in.Object.Ref.Name) }

func (in *Input) noun() string { return cmp.Or(in.Kind.Noun, strings.ToLower(in.Kind.Kind)) }

// Revisions lists the objects that hold the target's templates. It leaves out anything else that the target owns.
func (in *Input) Revisions() []*snapshot.Object {
	if !in.Kind.Rolls() {
		return nil
	}
	return in.Snapshot.Owned(in.Object.UID, in.Kind.Revisions.Kind)
}

// LatestRevision picks, of the target's revisions that match, the one with the highest number. It may be nil.
func (in *Input) LatestRevision(matches func(*snapshot.Object) bool) *snapshot.Object {
	return in.Snapshot.LatestRevision(in.Revisions(), matches)
}

// lacks reports whether the rules must do without a resource in the target's namespace.
func (in *Input) lacks(resource string) bool {
	return in.Snapshot.Lacks(in.Object.Ref.Namespace, resource)
}

// ownPods lists the pods that the target owns itself.
func (in *Input) ownPods() []*snapshot.Pod { return in.Snapshot.PodsOf(in.Object.UID) }

// statusIsCurrent reports whether the status describes the object's latest generation.
func (in *Input) statusIsCurrent() bool {
	return in.Object.Status.ObservedGeneration >= in.Object.Generation
}

// newRollout starts the Rollout of a kind that reports its observed generation.
func (in *Input) newRollout() Rollout {
	r := Rollout{
		Observed:   in.Object.Status.ObservedGeneration >= in.Pin.Generation,
		Desired:    in.Object.Desired,
		StatusOnly: in.lacks(fact.Pods),
	}
	if in.statusIsCurrent() {
		return r
	}
	if showAt := in.UnobservedSince.Add(observationDelay); !in.AtOnce && in.Now.Before(showAt) {
		r.RecheckAt = showAt
	} else {
		r.Wait = WaitFor("%s spec update to be observed", in.noun())
	}
	return r
}

// setWait records what the controller has left to do, if the status is current. A zero wait means that it is done.
func (in *Input) setWait(r *Rollout, wait Wait) {
	if in.statusIsCurrent() {
		r.Wait = wait
		r.Complete = wait.IsZero()
	}
}

// splitPods sorts the target's own pods into those of the target revision and the old ones.
func (in *Input) splitPods(r *Rollout, isTarget func(*snapshot.Pod) bool) {
	for _, p := range in.ownPods() {
		if isTarget(p) {
			r.Pods = append(r.Pods, p)
		} else {
			r.OldPods = append(r.OldPods, p)
		}
	}
}

// splitPodsByReplicaSet is splitPods for a workload whose pods belong to ReplicaSets. If that of the target revision is
// known, its counts tell how many pods are available, and whether some are lacking.
func (in *Input) splitPodsByReplicaSet(r *Rollout) {
	for _, set := range in.Revisions() {
		if set == r.Revision {
			r.Pods = in.Snapshot.PodsOf(set.UID)
			r.Available = set.Status.Available
			if set.Status.Replicas < set.Desired {
				r.ShortOfPods = set
			}
		} else {
			r.OldPods = append(r.OldPods, in.Snapshot.PodsOf(set.UID)...)
		}
	}
}

// keepsOldPods reports whether an OnDelete workload is done without replacing its pods.
func (in *Input) keepsOldPods() bool {
	w := in.Object
	if !w.OnDelete || !in.Target.EveryPod {
		return w.OnDelete
	}
	outdated := func(p *snapshot.Pod) bool {
		return p.HasOtherImage(w.Template, func(wanted, running string) bool { return wanted != running })
	}
	pods := in.ownPods()
	return len(pods) >= w.Desired && !slices.ContainsFunc(pods, outdated)
}

// outdatedCaveat says why some pods do not get the template.
func (in *Input) outdatedCaveat(outdated int) string {
	why := fmt.Sprintf("has partition %d", in.Object.Partition)
	if in.Object.OnDelete {
		why = "updates a pod only when it is deleted"
	}
	return fmt.Sprintf("%s: %d of %s outdated", why, outdated, Pods(in.Object.Desired))
}

// stopAtPause ends a rollout that cannot finish. state is the kind's word for that: "paused" or "suspended".
func (in *Input) stopAtPause(r *Rollout, state string) {
	if !in.Target.WantsPause {
		r.Result = &Result{Outcome: progress.Stalled, Cause: progress.Paused, Reason: "it is " + state}
		return
	}
	r.Result = &Result{Outcome: progress.Succeeded, Ended: r.Lifecycle == RunsToCompletion}
	r.Caveat = fmt.Sprintf("is %s, as the manifest asks, so its template has not rolled out", state)
	r.Unproven = true
}
