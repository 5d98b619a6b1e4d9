package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/tolerance"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/clock"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/hold"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/snapshot"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/state"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/symptom"
)

// tracker follows one target through a batch. It remembers what the present state alone does not show.
type tracker struct {
	// Workload is the result of the latest refresh.
	hold.Workload
	clock *clock.Clock
	pin   state.Pin

	family
	history
	progressClock
	decided

	// began is the wall time at which its first batch started.
	began time.Time
	// position is its index among the batch's trackers.
	position int
	// dirty says that it is in its batch's list of that name. The passing of time puts it there at recheckAt, and it
	// stays there while it depends on other workloads.
	dirty, dependsOnPeers bool
	recheckAt             time.Time
}

// history is what is remembered of a target's earlier states.
type history struct {
	// lastSymptoms outlive the symptoms themselves, for a stall to cite.
	lastSymptoms []*symptom.Symptom
	// everAvailable says that a pod of the target revision has been available.
	everAvailable bool
	// provenWith is the lowest count of pods with which it has succeeded, or 0.
	provenWith int
	// waitedUntil is the latest moment that had to pass for its success.
	waitedUntil time.Time
	// laggingSince is since when its status and its pods disagree.
	laggingSince time.Time
	// outage says which of its feeds brings no updates and why, and outageSince since when.
	outage      string
	outageSince time.Time
	warnings    []string
}

// decided is a target's verdict or hold so far.
type decided struct {
	// verdict is nil while it is unfinished, and decidedAt the wall time at which it got that outcome.
	verdict   *Verdict
	decidedAt time.Time
	// final says that the verdict stays. A success of a workload that runs on can still be withdrawn.
	final bool
	// awaitsEvidence keeps a bad verdict from being reported before its lookups are answered.
	awaitsEvidence bool
	hold           *hold.Hold
	// beforeHook is the verdict that it had when the present batch began, if that is a hook's.
	beforeHook *Verdict
}

func newTracker(target *fact.Target, snap *snapshot.Snapshot, limits tolerance.Limits, c *clock.Clock, atOnce bool) *tracker {
	limits.Set = limits.Set.OverriddenBy(target.Overrides)
	t := &tracker{clock: c, pin: state.Pin{Declared: target.Workload.Declared}}
	t.stall = clock.NewStall(c.Now(), limits.Default.PullAllowance)
	t.progressedAt, t.pausedThen = c.Now(), c.Behind()
	t.seenWaits = map[kinds.Wait]bool{}
	t.unapplied = map[fact.UID]*fact.Workload{}
	t.Self = &hold.Peer{Ref: target.Workload.Ref}
	t.State = &state.State{Input: kinds.Input{
		Kind:     kinds.OfFact(target.Workload),
		Snapshot: snap,
		Object:   snap.PutObject(target.Workload, false),
		Target:   target,
		Pin:      target.Workload,
		Limits:   &limits,
		AtOnce:   atOnce,
		Began:    c.Now(),
		Now:      c.Now(),
	}}
	return t
}

// isDone reports whether nothing more is to be said about the target.
func (t *tracker) isDone() bool { return t.final && !t.awaitsEvidence }

// refresh brings the tracker up to date with the snapshot. It decides nothing, since that depends on the others.
func (t *tracker) refresh() {
	now := t.clock.Now()
	if t.trackOutage(now); t.outage != "" {
		t.recheckAt = time.Time{}
		t.dependsOnPeers = false
		return
	}
	wasIdle := t.isBusy() || t.verdict != nil
	t.State = state.Of(t.nextInput(now))
	t.Findings = symptom.Find(t.State)

	t.recheckAt = clock.Sooner(clock.Sooner(t.RecheckAt, t.ChangeAt), clock.Upcoming(t.replacesPodsBy, now))
	t.dependsOnPeers = t.DependsOnPeers()
	t.waitedUntil = clock.Later(t.waitedUntil, t.WaitedUntil)
	t.everAvailable = t.everAvailable || t.Replicas.Available > 0
	t.trackSymptoms()
	t.trackProgress(t.statusMovedOn() || wasIdle)
}

// updatePeer updates what the other workloads know of this one.
func (t *tracker) updatePeer() {
	switch {
	case t.outage != "" && t.Object.Health == nil:
	case t.outage != "":
		// What serves a custom resource may be the very workload that would wait for it.
		t.Self.Withdraw(t.Now)
	case t.parent != nil && t.parent.final, !t.mayBeAwaited():
		t.Self.Withdraw(t.Now)
	default:
		t.Self.Update(&t.Workload)
	}
}

// nextInput builds the input of the kind's rules for this moment.
func (t *tracker) nextInput(now time.Time) kinds.Input {
	in := t.Input
	in.Now = now
	in.GoneSince = since(in.GoneSince, in.Snapshot.Gone(in.Object.UID), now)
	in.UnobservedSince = since(in.UnobservedSince, in.Object.Status.ObservedGeneration < in.Object.Generation, now)
	if t.parent != nil {
		t.followOperator(&in)
	} else if t.pin.Follow(&in) {
		t.stall = clock.NewStall(now, in.Limits.Default.PullAllowance)
		t.warn("got a new revision that keeps what was applied; following that")
	}
	in.Snapshot.MarkServed(in.Revisions())
	return in
}

// since is the moment from which a condition has held without a break, given the one so far. It is zero if it does not hold.
func since(soFar time.Time, holds bool, now time.Time) time.Time {
	if !holds {
		return time.Time{}
	}
	return clock.Sooner(soFar, now)
}

// trackOutage notes whether a feed that the target depends on is out. Its clocks do not count that time.
func (t *tracker) trackOutage(now time.Time) {
	t.outage = t.findOutage()
	if t.outage == "" && !t.outageSince.IsZero() {
		span := now.Sub(t.outageSince)
		t.stall.Postpone(span)
		for key, seen := range t.FirstSeen {
			t.FirstSeen[key] = seen.Add(span)
		}
	}
	t.outageSince = since(t.outageSince, t.outage != "", now)
}

func (t *tracker) findOutage() string {
	if t.Target.Skip {
		return ""
	}
	if why := t.Snapshot.Outage(fact.FeedOf(t.Object.Ref)); why != "" {
		return "it cannot be read: " + why
	}
	needed := t.Kind.Dependents()
	if t.Target.Children == fact.JudgeChildren {
		// A child of any of these kinds could be missed.
		for _, kind := range kinds.Where((*kinds.Kind).IsListed) {
			needed = append(needed, kind.GroupKind)
		}
	}
	for _, kind := range needed {
		if why := t.Snapshot.Outage(kinds.Feed(kind, t.Namespace())); why != "" {
			return fmt.Sprintf("its %ss cannot be read: %s", strings.ToLower(kind.Kind), why)
		}
	}
	return ""
}

// trackSymptoms starts the clocks of new symptoms, and drops those of symptoms that have cleared.
func (t *tracker) trackSymptoms() {
	before := t.FirstSeen
	t.FirstSeen = map[symptom.Key]time.Time{}
	for _, s := range t.All {
		if s.Serious() {
			t.FirstSeen[s.Key()] = clock.Sooner(before[s.Key()], t.Now)
		}
	}
	if len(t.All) == 0 {
		return
	}
	switch worst, hasLast := t.All[0], t.lastSymptoms != nil; {
	case worst.Abnormal() && worst.OfTerminatingPod() && hasLast:
		// A terminating pod exits with any code. Keep the symptom from before.
	case worst.Abnormal():
		t.lastSymptoms = worst.WithAlike(t.All)
	case t.isBusy() && hasLast && !t.lastSymptoms[0].Run.Ended():
		// What delayed a task's start is not why it fails later.
		t.lastSymptoms = nil
	}
}

// isBusy reports whether the workload is running a task, and so cannot stall.
func (t *tracker) isBusy() bool {
	backingOff := t.BetweenRetries && t.OfWorkload == nil
	return t.Busy || backingOff || t.hasBusyChild()
}

// needsDecision reports whether the tracker's verdict can change.
func (t *tracker) needsDecision() bool {
	parentIsFinal := t.parent != nil && t.parent.final
	return !t.final && !parentIsFinal && t.isInUse() && t.outage == ""
}

// warn notes something about the workload that is said once. The text follows its title.
func (t *tracker) warn(text string) {
	if text = t.Object.Ref.Title() + " " + text; !slices.Contains(t.warnings, text) {
		t.warnings = append(t.warnings, text)
	}
}

func (t *tracker) logLookup(run fact.ContainerRun) fact.Lookup {
	return fact.Lookup{Namespace: t.Namespace(), Log: run}
}

// progressClock is a target's stall clock, and how far its progress has extended the default deadline.
type progressClock struct {
	stall clock.Stall
	// progressedAt is the last real progress, and pausedThen how long outages had stopped the rules' clock by then.
	progressedAt time.Time
	pausedThen   time.Duration
	// extendedDeadline is the wall time of that progress plus the stall limit.
	extendedDeadline time.Time
}

// trackProgress runs the stall clock. wasIdle says that the clock should not have run since the last refresh.
func (t *tracker) trackProgress(wasIdle bool) {
	t.stall.SetPulling(t.Now, t.Pulling())
	counts := clock.CountsOf(t.Replicas)
	counts.Initialized = t.Initialized
	counts.Step = t.Step
	counts.OldLeft = len(t.OldPods)
	if t.Observed && t.stall.Count(t.Now, counts) {
		t.progressedAt = t.Now
		t.pausedThen = t.clock.Behind()
	}
	// Only real progress moves the deadline. A Job that merely keeps running, or an outage, does not.
	if t.stall.Since().Equal(t.progressedAt) {
		t.extendedDeadline = t.stall.Due(cmp.Or(t.StallLimit(), t.OwnStallLimit())).Add(t.pausedThen)
	}
	if t.Allowance > 0 {
		afterStep := t.progressedAt.Add(t.Allowance + cmp.Or(t.StallLimit(), t.OwnStallLimit()))
		t.extendedDeadline = clock.Later(t.extendedDeadline, afterStep.Add(t.pausedThen))
	}
	if wasIdle || t.isBusy() {
		t.stall.Restart(t.Now)
	}
}

// stallsAt is when the workload stalls, or the zero time if it cannot now.
func (t *tracker) stallsAt() time.Time {
	limit := t.StallLimit()
	if limit == 0 || t.isBusy() || t.Settling || t.outage != "" {
		return time.Time{}
	}
	return t.stall.Due(limit)
}
