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

// observationDelay is how long a controller may take to see a change before that is worth a progress line.
const observationDelay = time.Second

// Input is all that a kind's Rollout may look at. It changes none of it.
type Input struct {
	Kind     *Kind
	Snapshot *snapshot.Snapshot
	// Object is the present state of the target.
	Object *snapshot.Object
	Target *fact.Target
	// Pin is the state whose template is being judged.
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

// Revisions lists the objects that hold the target's templates. Whatever else it owns is none.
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

// begin starts the Rollout of a kind that reports its observed generation.
func (in *Input) begin() Rollout {
	r := Rollout{
		Observed:   in.Object.Status.ObservedGeneration >= in.Pin.Generation,
		Desired:    in.Object.Desired,
		StatusOnly: in.lacks(fact.Pods),
	}
	if in.statusIsCurrent() {
		return r
	}
	if worthSaying := in.UnobservedSince.Add(observationDelay); !in.AtOnce && in.Now.Before(worthSaying) {
		r.RecheckAt = worthSaying
	} else {
		r.Wait = WaitFor("%s spec update to be observed", in.noun())
	}
	return r
}

// await makes wait what the controller has left to do, provided that the status is current. With none, it is done.
func (in *Input) await(r *Rollout, wait Wait) {
	if in.statusIsCurrent() {
		r.Wait = wait
		r.Complete = wait.IsZero()
	}
}

// dividePods sorts the target's own pods into those of the target revision and the old ones.
func (in *Input) dividePods(r *Rollout, isTarget func(*snapshot.Pod) bool) {
	for _, p := range in.ownPods() {
		if isTarget(p) {
			r.Pods = append(r.Pods, p)
		} else {
			r.OldPods = append(r.OldPods, p)
		}
	}
}

// divideReplicaSets is dividePods for a workload whose pods belong to ReplicaSets. If that of the target revision is
// known, its count of available pods is taken.
func (in *Input) divideReplicaSets(r *Rollout) {
	for _, set := range in.Revisions() {
		if set == r.Revision {
			r.Pods = in.Snapshot.PodsOf(set.UID)
			r.Available = set.Status.Available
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
