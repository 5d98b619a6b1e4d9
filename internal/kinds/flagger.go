package kinds

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/clock"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/snapshot"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// FlaggerCanary gives the Deployment that it targets its verdict. By itself, it is judged like any custom resource.
var FlaggerCanary = schema.GroupKind{Group: "flagger.app", Kind: "Canary"}

const (
	flaggerDefaultInterval  = time.Minute
	flaggerShortestInterval = 10 * time.Second
)

func init() {
	register(&Kind{
		GroupKind:     FlaggerCanary,
		Resource:      schema.GroupVersionResource{Group: FlaggerCanary.Group, Version: "v1beta1", Resource: "canaries"},
		Delivery:      flaggerDelivery,
		TargetRollout: flaggerTargetRollout,
	})
}

var flaggerPhases = map[string]string{
	"Initializing":     fact.DeliveryInitializing,
	"Initialized":      fact.DeliveryPromoted,
	"Waiting":          fact.DeliveryQueued,
	"Progressing":      fact.DeliveryAnalyzing,
	"WaitingPromotion": fact.DeliveryPaused,
	"Promoting":        fact.DeliveryPromoting,
	"Finalising":       fact.DeliveryPromoting,
	"Succeeded":        fact.DeliveryPromoted,
	"Failed":           fact.DeliveryAborted,
}

func flaggerDelivery(canary *unstructured.Unstructured) *fact.Delivery {
	spec, status := FieldsOf(canary).Part("spec"), FieldsOf(canary).Part("status")
	analysis := spec.Part("analysis")
	if analysis == nil {
		analysis = spec.Part("canaryAnalysis") // its earlier name
	}
	d := &fact.Delivery{
		Phase:        flaggerPhases[status.Text("phase")],
		Subject:      subjectIn(spec.Part("targetRef"), canary.GetNamespace()),
		Current:      status.Text("lastAppliedSpec"),
		Stable:       status.Text("lastPromotedSpec"),
		Step:         min(status.Int("iterations"), analysis.Int("iterations")),
		Steps:        analysis.Int("iterations"),
		Weight:       status.Int("canaryWeight"),
		FailedChecks: status.Int("failedChecks"),
		Interval:     flaggerDefaultInterval,
		Suspended:    spec.Is("suspend"),
	}
	if interval, err := time.ParseDuration(analysis.Text("interval")); err == nil {
		d.Interval = max(interval, flaggerShortestInterval)
	}
	if configs := status.Part("trackedConfigs"); len(configs) > 0 {
		d.Config = fmt.Sprint(configs)
	}
	// Its only condition is renewed when the phase changes, and at no other time.
	for _, promoted := range status.List("conditions") {
		since, _ := time.Parse(time.RFC3339, promoted.Text("lastUpdateTime"))
		d.Since = since.UTC()
		d.Message = promoted.Text("message")
	}
	return d
}

// canaryRun is a Deployment's rollout as its Canary sees it.
type canaryRun struct {
	*Input
	canary *snapshot.Object
	// present is the Canary's state, and before what it was when the template changed. That is nil if the Canary had
	// taken up the template when the run began.
	present, before *fact.Delivery
}

// flaggerTargetRollout gives a Deployment the verdict of the canary that runs its template. Its own pods can fail it sooner.
func flaggerTargetRollout(in *Input, canary *snapshot.Object, own Rollout) Rollout {
	c := canaryRun{Input: in, canary: canary, present: canary.Delivery, before: stateBeforeChange(in, canary, own.Revision)}
	if own.Result != nil {
		return own
	}

	r := own
	r.Gated = true
	r.Complete = false
	r.Step = c.present.Step + c.present.Weight
	r.Allowance = c.present.Interval
	switch phase := c.present.Phase; {
	case phase == "":
		c.wait(&r, "Flagger has not answered yet; is it running?")
	case c.isBackAtStable():
		return c.promoted(own, "is back at the template that "+canary.Ref.Title()+" has promoted")
	case c.present.Suspended && !c.hasEnded():
		c.pause(&r, own, "suspended")
	case phase == fact.DeliveryInitializing:
		c.wait(&r, "Flagger is setting up the primary"+c.warningSuffix())
	case phase == fact.DeliveryQueued:
		c.pause(&r, own, "awaiting approval to start")
	case !c.hasSeenChange():
		c.wait(&r, "Flagger has yet to start on this change")
		c.waitForNextSync(&r)
		r.Busy = r.Busy || !isFinished(c.present)
	case c.mayHaveMissedChange():
		c.wait(&r, fmt.Sprintf("Flagger looks for changes every %s", progress.Duration(c.present.Interval)))
		c.waitForNextSync(&r)
	case phase == fact.DeliveryAborted:
		r.Result = c.failure()
	case phase == fact.DeliveryPromoted:
		return c.promoted(own, "")
	case phase == fact.DeliveryPaused:
		c.pause(&r, own, "awaiting approval of its promotion")
	case phase == fact.DeliveryPromoting:
		c.wait(&r, "it has passed, and is being promoted")
		r.Busy = true
	case own.Available < own.Desired:
		c.wait(&r, fmt.Sprintf("%d of %d new replicas are available", own.Available, own.Desired))
	default:
		c.wait(&r, atPosition("analysis is running", c.present)+c.failedChecks())
		r.Busy = true
	}
	return r
}

// stateBeforeChange is the Canary's last state that cannot be about the Deployment's template, or nil if none was seen.
func stateBeforeChange(in *Input, canary, revision *snapshot.Object) *fact.Delivery {
	if before := in.Object.CanaryAtChange; before != nil {
		return before.Delivery
	}
	if canary.Found == nil || canary.Found.Delivery == nil {
		return nil
	}
	// The template changed before this run. An analysis would start over, but a later phase does not.
	found := canary.Found.Delivery
	isPastAnalysis := isFinished(found) || found.Phase == fact.DeliveryPromoting
	isOlderThanTemplate := revision != nil && revision.Created.After(found.Since)
	if isPastAnalysis && isOlderThanTemplate && !found.Since.IsZero() {
		return found
	}
	return nil
}

func isFinished(d *fact.Delivery) bool {
	return d.Phase == fact.DeliveryPromoted || d.Phase == fact.DeliveryAborted
}

// changedPhaseSince reports whether the Canary has entered a phase since that state.
func (c *canaryRun) changedPhaseSince(earlier *fact.Delivery) bool {
	return c.present.Phase != earlier.Phase || !c.present.Since.Equal(earlier.Since)
}

// hasSeenChange reports whether the Canary's present phase is about the Deployment's template.
func (c *canaryRun) hasSeenChange() bool {
	switch {
	case c.before == nil:
		return true
	case !c.changedPhaseSince(c.before) && isFinished(c.present):
		// A Canary that has failed notes the new hash a moment before it leaves that phase.
		return false
	case slices.Contains([]string{fact.DeliveryAnalyzing, fact.DeliveryPaused, fact.DeliveryPromoting}, c.before.Phase):
		return c.present.Current != c.before.Current
	}
	return true
}

func (c *canaryRun) hasEnded() bool { return isFinished(c.present) && c.hasSeenChange() }

// endedBeforeRun reports whether the Canary's last analysis had ended before the run, and no other has begun.
func (c *canaryRun) endedBeforeRun() bool {
	return c.found() != nil && isFinished(c.present) && !c.changedPhaseSince(c.found())
}

// found is the Canary's state when the run began, or nil.
func (c *canaryRun) found() *fact.Delivery {
	if c.canary.Found == nil {
		return nil
	}
	return c.canary.Found.Delivery
}

// nextSync is by when Flagger has checked the Deployment for changes, after both the run's start and the last canary.
func (c *canaryRun) nextSync() time.Time {
	from := c.Began
	if isFinished(c.present) && !c.endedBeforeRun() {
		from = clock.Later(from, c.present.Since)
	}
	return from.Add(c.present.Interval + c.Limits.Default.ReportingLag)
}

// mayHaveMissedChange reports whether Flagger may still start a new canary. Nothing shows whether Flagger
// tracks a changed ConfigMap, or has seen what was changed just before a watch-only run.
func (c *canaryRun) mayHaveMissedChange() bool {
	if c.AtOnce || !c.Now.Before(c.nextSync()) {
		return false
	}
	if c.Target.Goal == fact.Observe {
		return c.endedBeforeRun()
	}
	found := c.found()
	hasSameInputs := found != nil && found.Current == c.present.Current && found.Config == c.present.Config
	return c.Target.ConfigChanged && isFinished(c.present) && hasSameInputs
}

func (c *canaryRun) waitForNextSync(r *Rollout) {
	if c.Now.Before(c.nextSync()) {
		r.Busy = true
		r.RecheckAt = clock.Sooner(r.RecheckAt, c.nextSync())
	}
}

// isBackAtStable reports whether the template has been changed back to the promoted one. Flagger starts no canary for
// that, and a failure stays in its status.
func (c *canaryRun) isBackAtStable() bool {
	if c.hasUndoneOwnChange() {
		return true
	}
	if c.present.Phase != fact.DeliveryAborted || c.present.Current != c.present.Stable {
		return false
	}
	// A canary of changed configuration alone also fails with the promoted template.
	if c.before != nil {
		return c.before.Current != c.present.Current && c.before.Config == c.present.Config
	}
	return c.endedBeforeRun() && !c.mayHaveMissedChange() && c.hasNewerRevision()
}

// hasUndoneOwnChange reports whether this run has put back the promoted template that it found.
func (c *canaryRun) hasUndoneOwnChange() bool {
	found := c.found()
	if found == nil || c.Object.Found == nil || c.Object.CanaryAtChange == nil {
		return false
	}
	wasPromoted := isFinished(found) && found.Current == found.Stable
	primaryIsUntouched := c.present.Stable == found.Stable && c.present.Phase != fact.DeliveryPromoting
	return wasPromoted && primaryIsUntouched && c.Object.Found.Template.Same(c.Object.Template)
}

// hasNewerRevision reports whether the Deployment has gone back from a later template.
func (c *canaryRun) hasNewerRevision() bool {
	own := newReplicaSet(c.Input, true)
	return own != nil && c.LatestRevision(func(set *snapshot.Object) bool { return set.Created.After(own.Created) }) != nil
}

func (c *canaryRun) wait(r *Rollout, state string) {
	r.Wait = waitToFinish("the canary of "+c.Title(), "%s", state).OnAvailability()
}

// pause waits for someone to approve the canary, unless --accept-paused is set.
func (c *canaryRun) pause(r *Rollout, own Rollout, state string) {
	c.wait(r, state)
	r.Busy = !c.Limits.Set.AcceptPaused
	r.AwaitsPromotion = !c.Limits.Set.AcceptPaused
	if c.Limits.Set.AcceptPaused && own.Complete {
		acceptPause(r, own.Desired, "a canary that is "+state)
	}
}

// promoted is the rollout of a Deployment whose template the primary runs. Any pods that it has must be up too.
func (c *canaryRun) promoted(own Rollout, caveat string) Rollout {
	own.Caveat = cmp.Or(caveat, own.Caveat)
	if hasWaited := c.endedBeforeRun() && !c.Now.Before(c.nextSync()); hasWaited {
		own.WaitedUntil = c.nextSync()
	}
	return own
}

func (c *canaryRun) failure() *Result {
	reason := "Flagger rolled its canary back"
	if c.endedBeforeRun() {
		reason = "Flagger had rolled its canary back before this run, and tries again only after a change"
	}
	return &Result{Outcome: progress.Failed, Cause: progress.Aborted, Reason: reason, Detail: cmp.Or(c.lastWarning(), c.present.Message)}
}

// lastWarning is Flagger's latest warning about this canary, which only an event has.
func (c *canaryRun) lastWarning() string {
	for _, event := range slices.Backward(c.Snapshot.Events.Warnings(c.canary.UID)) {
		isOfThisCanary := event.Fresh || !event.Last.Before(c.present.Since)
		if isOfThisCanary || c.endedBeforeRun() {
			return event.Message
		}
	}
	return ""
}

func (c *canaryRun) warningSuffix() string {
	if warning := c.lastWarning(); warning != "" {
		return " (" + warning + ")"
	}
	return ""
}

func (c *canaryRun) failedChecks() string {
	if c.present.FailedChecks == 0 {
		return ""
	}
	return fmt.Sprintf("; failed checks: %d%s", c.present.FailedChecks, c.warningSuffix())
}
