package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/clock"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/snapshot"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// family links the tracker of a custom resource to those of the workloads that its operator makes. A child is judged
// like any workload, but has no verdict of its own in the batch: it counts through its parent.
type family struct {
	parent   *tracker
	children []*tracker
	// retired is a child that its parent no longer owns.
	retired bool
	// replacedBy is the child that took this one's place while this one was left standing, or nil.
	replacedBy *snapshot.Object
	// seenWaits holds what a custom resource has waited for so far.
	seenWaits map[kinds.Wait]bool
	// unapplied holds the first state of each descendant that awaitsApply has kept from being judged.
	unapplied map[fact.UID]*fact.Workload
	// replacesPodsBy is by when the operator has begun to delete the pods of a changed OnDelete child, if it ever does.
	replacesPodsBy time.Time
}

// adoptChildren gives a tracker to each workload that has appeared below a custom resource.
func (j *Judge) adoptChildren(parent *tracker) {
	if parent.Target.Children == fact.IgnoreChildren || parent.final {
		return
	}
	owned := j.workloadsBelow(parent)
	for _, object := range owned {
		if j.batch.byUID[object.UID] == nil && parent.canJudge(object) && !parent.awaitsApply(object) {
			j.adopt(parent, object)
		}
	}
	for _, child := range parent.children {
		retired, replacedBy := child.retired || !slices.Contains(owned, child.Object), child.replacement(owned)
		if retired != child.retired || replacedBy != child.replacedBy {
			child.retired, child.replacedBy = retired, replacedBy
			j.batch.markDirty(child)
		}
	}
}

// workloadsBelow lists the descendants that run pods, and the custom resources that Flux or Argo CD has applied. A
// target has a verdict of its own, and a ReplicaSet is judged as a part of its Deployment.
func (j *Judge) workloadsBelow(parent *tracker) []*snapshot.Object {
	below := j.snapshot.Descendants(parent.Object.UID, func(o *snapshot.Object) bool { return o.Deleting || j.batch.isTarget(o.UID) })
	return slices.DeleteFunc(below, func(o *snapshot.Object) bool {
		kind := kinds.OfFact(o.Workload)
		isRevision := kinds.OfRef(j.snapshot.Object(o.Owner).Ref).Revisions == kind.GroupKind
		isAppliedResource := o.Health != nil && j.snapshot.IsApplied(o)
		isJudged := kind.RunsPods() || isAppliedResource
		return !isJudged || isRevision
	})
}

// replacement finds the sibling that the operator has made instead of changing this child, as Knative does for each
// revision. Members of a database cluster are numbered too, but they are StatefulSets or bare pods.
func (t *tracker) replacement(siblings []*snapshot.Object) *snapshot.Object {
	isUntouched := t.Object.Found != nil && t.Object.Found.Template.Same(t.Object.Template)
	state := t.parent.Object.Health.State
	parentTells := state != fact.Silent && state != fact.Unclear
	if !isUntouched || !parentTells || !t.Kind.Scales || t.Kind.KeepsIdentity || t.Snapshot.IsApplied(t.Object) {
		return nil
	}
	successor := t.Object.Successor(siblings)
	// Two that are both older than the run may be shards, unless they run different images.
	if successor != nil && successor.Found != nil && sameImages(successor.Template, t.Object.Template) {
		return nil
	}
	return successor
}

func sameImages(a, b *fact.Template) bool {
	for path, image := range a.Fields {
		if strings.HasSuffix(path, "].image") && b.Fields[path] != image {
			return false
		}
	}
	return true
}

func (b *batch) isTarget(uid fact.UID) bool { return b.byUID[uid] != nil && b.byUID[uid].parent == nil }

// canJudge reports whether all that the rules need of a child can be read.
func (t *tracker) canJudge(child *snapshot.Object) bool {
	return !slices.ContainsFunc(kinds.OfFact(child.Workload).Dependents(), func(kind schema.GroupKind) bool {
		return t.Snapshot.Lacks(child.Ref.Namespace, fact.Owned(kinds.Of(kind).Resource.Resource))
	})
}

// adopt judges a child with its parent's tolerances. The child's own rollout-watch/ annotations are not read.
func (j *Judge) adopt(parent *tracker, object *snapshot.Object) {
	limits := *parent.Limits
	// Whether a child runs at all is for its operator to say.
	limits.Set.Strict = false
	target := &fact.Target{
		Workload: object.Workload, WantsPause: true, Commit: parent.Target.Commit,
		MustReport: object.Sync != nil, DeclaresConditions: object.Health != nil,
	}
	child := newTracker(target, j.snapshot, limits, &j.clock, j.batch.atOnce)
	child.parent = parent
	child.Owner = &parent.Workload
	parent.children = append(parent.children, child)
	j.batch.add(child)
}

// followOperator pins whatever a child has become, since an operator may roll it any number of times.
func (t *tracker) followOperator(in *kinds.Input) {
	if !in.Object.Template.Same(in.Pin.Template) && in.Object.Template != nil {
		t.stall = clock.NewStall(in.Now, in.Limits.Default.PullAllowance)
		t.lastSymptoms = nil
		t.provenWith = 0
	}
	in.Pin = in.Object.Workload

	// Many operators choose OnDelete in order to replace the pods themselves.
	if found := in.Object.Found; in.Object.OnDelete && found != nil && !found.Template.Same(in.Object.Template) {
		t.replacesPodsBy = cmp.Or(t.replacesPodsBy, in.Now.Add(in.Limits.Grace(in.Limits.Default.OperatorGrace)))
		hasBegun := in.Object.Status.Updated > 0
		in.Target.EveryPod = hasBegun || in.Now.Before(t.replacesPodsBy)
	}
}

// isInUse is false for a child that its parent has let go of, or replaced.
func (t *tracker) isInUse() bool { return !t.retired && t.replacedBy == nil }

// blocksParent reports whether a child must roll out for its parent to succeed. A task is its operator's to retry,
// unless it comes from the repository.
func (t *tracker) blocksParent() bool {
	mustSucceed := t.Lifecycle == kinds.StaysUp || t.Snapshot.IsApplied(t.Object)
	return t.isInUse() && t.parent.Target.Children == fact.JudgeChildren && !t.parent.Paused && mustSucceed
}

// hasBusyChild reports whether a child keeps its parent from stalling. An unfinished one has a stall clock of its own,
// and a running task, such as a restore, is work.
func (t *tracker) hasBusyChild() bool {
	return t.unfinishedChild() != nil || slices.ContainsFunc(t.children, func(child *tracker) bool {
		return child.Busy && !child.retired && !child.final
	})
}

// statusMovedOn reports whether a custom resource's status says something that it has not said before.
func (t *tracker) statusMovedOn() bool {
	if t.Object.Health == nil || t.Object.Health.State != fact.Pending || t.seenWaits[t.Wait] {
		return false
	}
	t.seenWaits[t.Wait] = true
	return true
}

// mayBeAwaited reports whether other workloads may wait for this one. They do not for a custom resource with a sick
// child, nor for a task that its operator merely keeps running.
func (t *tracker) mayBeAwaited() bool {
	if t.parent == nil {
		return !slices.ContainsFunc(t.children, func(child *tracker) bool { return child.blocksParent() && child.isSick() })
	}
	isSickBelow := func(other *tracker) bool {
		return other.blocksParent() && other.isSick() && slices.Contains(slices.Collect(t.Snapshot.Lineage(other.Object.Owner)), t.Object.UID)
	}
	if t.Object.Health != nil && slices.ContainsFunc(t.parent.children, isSickBelow) {
		return false
	}
	isSetUpTask := t.Object.Found == nil && !t.parent.Up && !t.retired
	return t.blocksParent() || isSetUpTask
}

func (t *tracker) isSick() bool { return len(t.All) > 0 && t.All[0].Serious() }

// unfinishedChild is one that keeps its parent from succeeding, or nil.
func (t *tracker) unfinishedChild() *tracker {
	for _, child := range t.children {
		rolledOut := child.verdict != nil && child.verdict.Good() && child.outage == ""
		if child.blocksParent() && !rolledOut {
			return child
		}
	}
	return nil
}

// failureOfChild is the verdict that a failed or stalled child brings about, or nil.
func (t *tracker) failureOfChild() *Verdict {
	for _, child := range t.children {
		if child.blocksParent() && child.verdict != nil && !child.verdict.Good() {
			v := *child.verdict
			v.via = child
			return &v
		}
	}
	return nil
}

// withChildren makes a custom resource's own success that of its whole family. It is nil while a child is unfinished.
func (t *tracker) withChildren(own *Verdict) *Verdict {
	if t.Target.Children != fact.JudgeChildren {
		return own
	}
	if t.unfinishedChild() != nil {
		return nil
	}
	for _, child := range t.children {
		// After a change, a workload that the operator has not touched proves nothing.
		isAboutChange := t.Object.Found == nil || t.foundAsItIs() || child.Object.Version > t.Target.Workload.Version
		if t.WorkloadsDecide && child.blocksParent() && isAboutChange {
			own.Result = kinds.Result{Outcome: progress.Succeeded}
		}
		if child.replacedBy != nil && child.isSick() {
			own.caveat = fmt.Sprintf("has left its broken %s standing, which %q has replaced", child.Title(), child.replacedBy.Ref.Name)
		}
	}
	// The update of a child that the operator has just changed may come after that of the status.
	mayHaveActed := !t.foundAsItIs() || t.Object.Sync != nil
	if t.verdict == nil && mayHaveActed {
		own.waitedUntil = t.Now
	}
	return own
}

// suspectChild is the child that tells most about why its parent is unfinished or has failed, or nil.
func (t *tracker) suspectChild() (suspect *tracker) {
	best := 0
	for _, child := range t.children {
		if rank := child.suspicion(); rank > 0 && rank >= best {
			suspect, best = child, rank
		}
	}
	return suspect
}

// suspicion ranks how much a child explains. With 0 it explains nothing.
func (t *tracker) suspicion() int {
	succeeded := t.verdict != nil && t.verdict.Good()
	hasSymptom := len(t.lastSymptoms) > 0
	endedBeforeRun := t.Object.Found != nil && t.Object.Found.Version == t.Object.Version && t.final
	switch {
	case succeeded, t.replacedBy != nil, endedBeforeRun && !t.parent.foundAsItIs():
		return 0
	case hasSymptom && t.blocksParent():
		return 3
	case hasSymptom:
		return 2
	case t.blocksParent():
		return 1
	}
	return 0
}

// citeChild lets a child explain a bad verdict of its parent. The parent's own error stays as the detail.
func (t *tracker) citeChild(v *Verdict) *Verdict {
	child := t.suspectChild()
	if child == nil || v.via != nil || v.Good() || v.Outcome == progress.Superseded {
		return v
	}
	cited := child.blame(kinds.Result{Outcome: v.Outcome}, child.hold)
	if len(cited.Blamed) == 0 {
		return v
	}
	if len(v.Blamed) > 0 {
		v.Detail = cmp.Or(v.Detail, v.Blamed[0].Detail)
	}
	if v.Outcome != progress.Failed {
		v.Cause = cmp.Or(cited.Cause, v.Cause)
	}
	v.Blamed = cited.Blamed
	v.HeldFor = cmp.Or(cited.HeldFor, v.HeldFor)
	v.via = child
	return v
}

// chain lists the objects from a child's parent down to the child.
func (t *tracker) chain() []progress.Ref {
	var chain []progress.Ref
	for uid := range t.Snapshot.Lineage(t.Object.UID) {
		if object := t.Snapshot.Object(uid); object != nil {
			chain = append(chain, object.Ref)
		}
		if uid == t.parent.Object.UID {
			break
		}
	}
	slices.Reverse(chain)
	return chain
}

// Owned lists the workloads below a custom resource. Call it before the judge gets more updates.
func (s *Status) Owned() (owned []progress.OwnedWorkload) {
	for _, child := range s.tracker.children {
		if child.retired {
			continue
		}
		w := progress.OwnedWorkload{Chain: child.chain(), Outcome: progress.Unfinished, Replicas: child.Replicas}
		if child.verdict != nil {
			w.Outcome = child.verdict.Outcome
		}
		owned = append(owned, w)
	}
	return owned
}

// clockSkew is how far the clock of a controller may be ahead of the API server's.
const clockSkew = 5 * time.Second

// awaitsApply reports whether an object is as an earlier commit left it, while Flux or Argo CD is still to apply the
// present one. That may be its fix, so it is not judged yet.
func (t *tracker) awaitsApply(object *snapshot.Object) bool {
	if first := t.unapplied[object.UID]; first != nil && hasNewSpec(first, object.Workload) {
		return false
	}
	for uid := range t.Snapshot.Lineage(object.Owner) {
		app := t.Snapshot.Object(uid)
		if app == nil || app.Sync == nil || app.Paused {
			continue
		}
		isOnItsWay := app.Sync.Applying && !t.hasRevisionSince(object, app.Sync.Began)
		if isOnItsWay || t.Snapshot.AppAhead(app) != nil {
			if t.unapplied[object.UID] == nil {
				t.unapplied[object.UID] = object.Workload
			}
			return true
		}
	}
	return false
}

// hasNewSpec goes by the template if there is one, since an autoscaler raises the generation too.
func hasNewSpec(before, now *fact.Workload) bool {
	if now.Template != nil {
		return !now.Template.Same(before.Template)
	}
	return now.Generation > before.Generation
}

// hasRevisionSince reports whether an object, or a revision of it, was created after a moment that is not zero.
func (t *tracker) hasRevisionSince(object *snapshot.Object, since time.Time) bool {
	isNew := func(o *snapshot.Object) bool { return !since.IsZero() && o.Created.After(since.Add(-clockSkew)) }
	hasNewRevision := object.Template != nil && slices.ContainsFunc(t.Snapshot.Descendants(object.UID, nil), isNew)
	return isNew(object) || hasNewRevision
}
