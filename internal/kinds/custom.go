package kinds

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/clock"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/snapshot"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

const (
	hidesUpdatesReason = "the status of its kind does not show whether an update has worked"
	noStatusReason     = "no controller gave it a status; is its operator running?"
)

// customResource is an object of any kind that is not registered. It is judged by the health that its status shows.
type customResource struct {
	*Input
	health fact.Health
	// before is its health when watching began. It is zero for an object that the run has created.
	before fact.Health
	// changed says that the run has changed its spec, and unchanged that it existed and kept its spec.
	changed, unchanged bool
}

func customRollout(in *Input) Rollout {
	c := customResource{Input: in, health: *cmp.Or(in.Object.Health, &fact.Health{State: fact.Silent})}
	if found := in.Object.Found; found != nil {
		c.before = *cmp.Or(found.Health, &fact.Health{})
		c.changed = found.Generation < in.Pin.Generation
		c.unchanged = !c.changed
	}
	r := Rollout{Observed: true, StatusOnly: true, Desired: 1, Updated: 1, Done: "is ready"}
	if c.endsAtPause(&r) {
		return r
	}

	// An annotation can ask for work too, such as a restart, without raising the generation.
	annotated := c.unchanged && in.Snapshot.Changed(in.Object.Ref) && in.Object.Found.Version < in.Pin.Version
	written := c.changed || annotated
	mayBeUndated := written && c.health.Undated
	mayHideChange := c.changed && c.health.HidesUpdates
	mayBeOldStatus := mayBeUndated || mayHideChange
	if mayBeOldStatus && c.health.State != fact.Silent && c.awaitReaction(&r) {
		return r
	}

	source, ahead := in.Snapshot.Named(c.health.Source), in.Snapshot.AppAhead(in.Object)
	switch state := c.health.State; {
	case ahead != nil:
		r.Wait = WaitTo(in.Object.Ref, "take up the commit of %s", ahead.Ref.Title())
	case source != nil && c.lagsBehind(source):
		r.Wait = WaitTo(in.Object.Ref, "take up the latest revision of %s", source.Ref.Title())
	case state == fact.Healthy:
		c.judgeReady(&r)
	case state == fact.Mixed:
		r.Result = unchecked("its status says that it is ready, but also: " + c.health.Message)
	case state == fact.Retrying && !c.failedAtCommit(), c.failedBeforeChange():
		c.awaitRetry(&r, c.health)
	case c.health.IsError():
		r.Result = &Result{Outcome: progress.Failed, Cause: progress.ResourceFailed, Reason: "its status reports a failure", Detail: c.health.Message}
	case state == fact.Pending, state == fact.Background && c.isAskedForCommit():
		c.judgePending(&r)
	case state == fact.Silent && c.mustReport():
		r.Wait = waitForStatus(in.Object.Ref)
	default:
		c.judgeInconclusive(&r)
	}
	return r
}

// endsAtPause ends the wait for an object whose operator is told to leave it alone, as for a paused Deployment.
func (c *customResource) endsAtPause(r *Rollout) bool {
	// A pause that begins during the run, and not by the manifest, may be a controller's own and soon over.
	wasPaused := c.Object.Found != nil && c.Object.Found.Paused
	saysReady := c.health.State == fact.Healthy || c.health.State == fact.Mixed
	isUpToDate := c.unchanged && saysReady
	awaitsOperator := c.changed || c.health.State == fact.Pending
	switch {
	case !c.Object.Paused:
	case isUpToDate && wasPaused:
		r.Caveat = "is paused, so a later change will not take effect"
	case c.Target.WantsPause:
		r.Result = &Result{Outcome: progress.Succeeded}
		r.Paused = true
		r.Unproven = true
		r.Done = "is on hold, as the manifest asks"
		r.Caveat = "is paused, as the manifest asks, so its operator does not act on it"
	case wasPaused && awaitsOperator:
		r.Result = &Result{Outcome: progress.Stalled, Cause: progress.Paused, Reason: "it is paused or suspended"}
	}
	return r.Result != nil
}

// awaitReaction waits for as long as a running operator takes to react to a change, and reports whether it still does.
func (c *customResource) awaitReaction(r *Rollout) bool {
	due := c.Began.Add(c.Limits.Settle())
	if !c.Now.Before(due) {
		r.WaitedUntil = due
		return false
	}
	r.Wait = WaitTo(c.Object.Ref, "show the effect of its change")
	r.RecheckAt = due
	return true
}

// judgeReady believes a ready status only if it is about this change.
func (c *customResource) judgeReady(r *Rollout) {
	stayedReady := c.changed && c.before.State == fact.Healthy
	switch {
	case stayedReady && c.health.HidesUpdates:
		r.Result = unchecked(hidesUpdatesReason)
	case stayedReady && c.health.Undated && c.Object.Version == c.Pin.Version:
		r.Result = unchecked("its status names no generation, and has not changed since before this deploy")
		r.WorkloadsDecide = true
	default:
		r.Complete = true
		r.Available = 1
	}
}

// lagsBehind reports whether the status is about an earlier revision than the source has, or is about to have. An error
// may be what keeps it behind, so that only counts as outdated if it is older than the run's change of the source.
func (c *customResource) lagsBehind(source *snapshot.Object) bool {
	isOldError := c.health.IsError() && c.health == c.before && c.Snapshot.Changed(source.Ref)
	if c.health.State != fact.Healthy && !isOldError {
		return false
	}
	offered := cmp.Or(source.Health, &fact.Health{})
	// A consumer may keep only the digest of "TAG@DIGEST".
	differs := offered.Revision != "" && !strings.HasSuffix(offered.Revision, c.health.Revision)
	return offered.State == fact.Pending || differs
}

// judgePending waits, and says so if a custom resource below this one has an error.
func (c *customResource) judgePending(r *Rollout) {
	r.Wait = WaitTo(c.Object.Ref, "be ready: %s", c.health.Message)
	r.Busy = c.health.Busy
	below := c.Snapshot.Descendants(c.Object.UID, nil)
	for _, child := range below {
		if child.Health == nil || !child.Health.IsError() || child.Successor(below) != nil {
			continue
		}
		childError := *child.Health
		childError.Message = fmt.Sprintf("its %s reports: %s", child.Ref.Title(), childError.Message)
		r.Wait = WaitTo(c.Object.Ref, "be ready: %s; %s", c.health.Message, childError.Message)
		if c.health.NeedsChildren {
			c.awaitRetry(r, childError)
		}
		return
	}
}

// awaitRetry gives the operator time to get over an error. If that is older than the run, and no change of the spec
// makes the operator try at once, it may have backed off as far as it ever does.
func (c *customResource) awaitRetry(r *Rollout, health fact.Health) {
	isOldError := c.unchanged && c.before.IsError()
	notTriedSinceRun := isOldError || health.State == fact.Broken
	if notTriedSinceRun && health.MaxBackoff > 0 {
		health.Grace = max(health.Grace, health.MaxBackoff+c.Limits.Default.KubeletRetry)
	}
	r.Wait = WaitTo(c.Object.Ref, "be ready")
	r.OperatorError = &health
}

// failedBeforeChange reports whether a failure is the one that was there before the deploy, and the operator may have yet
// to see the fix: in a spec that the status does not mention, or outside the cluster at its next try.
func (c *customResource) failedBeforeChange() bool {
	mayPredateSpec := c.changed && c.health.Undated
	willTryAgain := c.health.MaxBackoff > 0 && c.Target.Goal != fact.Observe
	maySeeFix := mayPredateSpec || willTryAgain || c.mayPredateCommit()
	return c.health.State == fact.Broken && c.before == c.health && maySeeFix
}

// isAskedForCommit reports whether this is the app of Flux or Argo CD that the run has seen take up its commit.
func (c *customResource) isAskedForCommit() bool {
	return c.Target.Commit != "" && !c.Snapshot.IsApplied(c.Object)
}

// mayPredateCommit reports whether the status of an object below that app may be about an earlier commit.
func (c *customResource) mayPredateCommit() bool {
	return c.Target.Commit != "" && c.Snapshot.IsApplied(c.Object) && c.before == c.health
}

// failedAtCommit reports whether Flux has failed to apply the run's commit. It tries again, but with the same files.
func (c *customResource) failedAtCommit() bool {
	return c.Target.Commit != "" && c.Object.Sync != nil && c.Object.Sync.Failed && !c.mayPredateCommit()
}

// mustReport reports whether an empty status means that the operator has not answered. An operator that has made
// workloads and never written a status evidently does not write one.
func (c *customResource) mustReport() bool {
	hasReported := c.before.State == fact.Healthy || c.before.State == fact.Pending
	isWorkload := func(o *snapshot.Object) bool { return OfFact(o.Workload).RunsPods() }
	if hasReported || !c.Target.MustReport {
		return hasReported
	}
	return !slices.ContainsFunc(c.Snapshot.Descendants(c.Object.UID, nil), isWorkload)
}

// judgeInconclusive gives a status that says neither ready nor failed some time to do so, and then leaves it unchecked.
func (c *customResource) judgeInconclusive(r *Rollout) {
	grace := c.Limits.Default.ControllerGrace
	giveUp := c.Began.Add(grace)
	// A watch-only run cannot tell how long ago the object was changed.
	hadItsTime := c.Target.Goal == fact.RollOut && c.Began.Sub(c.Object.Created) > grace
	staysAsItIs := hadItsTime || c.health.State == fact.Unclear
	mayTell := c.Target.DeclaresConditions || c.health.State == fact.Background
	switch {
	case c.unchanged && staysAsItIs:
	case mayTell && c.Now.Before(giveUp):
		r.Wait = WaitTo(c.Object.Ref, "get a verdict from its controller (up to %s)", grace)
		r.Busy = true
		r.RecheckAt = giveUp
		return
	case mayTell:
		r.WaitedUntil = clock.Later(r.WaitedUntil, giveUp)
	case !c.unchanged && c.Target.Children == fact.JudgeChildren && c.awaitReaction(r):
		// The workloads that its operator is about to make or change will tell.
		return
	}

	r.WorkloadsDecide = !c.changed || !c.health.HidesUpdates
	switch {
	case c.health.State == fact.Background:
		r.Result = unchecked("it is not ready, and that can last for longer than a deploy should wait: " + c.health.Message)
	case c.health.HidesUpdates:
		r.Result = unchecked(hidesUpdatesReason)
	case c.health.State == fact.Unclear:
		r.Result = unchecked("nothing in its status says whether it is ready; set the annotation rollout-watch/ready-when, or use --health-rules")
	case mayTell:
		r.Result = unchecked(noStatusReason)
	default:
		r.Result = unchecked("its kind reports no conditions")
	}
}

func waitForStatus(object progress.Ref) Wait {
	wait := WaitTo(object, "get a status from its operator")
	wait.Awaited = noStatusReason
	return wait
}

func unchecked(reason string) *Result { return &Result{Outcome: progress.Unchecked, Reason: reason} }
