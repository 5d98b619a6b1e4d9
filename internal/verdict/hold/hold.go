// Package hold decides when a symptom becomes a failure. A failure is held while there is a concrete reason to expect
// it to heal.
//
// The reasons are the tables in this file, which docs/verdicts.md lists under the same names and in the same order.
// A rule changes nothing: it returns what it waits for, until when, and what it needs looked up.
package hold

import (
	"cmp"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/clock"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/state"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/symptom"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// symptomRules can hold one symptom. The first that applies is the one that is shown.
var symptomRules = []struct {
	name  string
	check func(*Case) *Hold
}{
	{"Changed by this run", changedByThisRun},
	{"Dependency starting", dependencyStarting},
	{"One more try", oneMoreTry},
	{"Dependency on its last try", dependencyOnItsLastTry},
	{"Service starting", serviceStarting},
	{"Quota being freed", quotaBeingFreed},
	{"Grace", grace},
	{"Pull under way", pullUnderWay},
	{"Quota has room", quotaHasRoom},
	{"Config now exists", configNowExists},
	{"Config unreadable", configUnreadable},
}

// workloadRules can hold a workload although some of its symptoms have failed.
var workloadRules = []struct {
	name  string
	check func(w *Workload, failed []*symptom.Symptom) *Hold
}{
	{"Enough pods can still come", enoughPodsCanStillCome},
	{"Confined to one node", confinedToOneNode},
	{"Operator has yet to act", operatorHasYetToAct},
}

// Hold is a reason not to fail yet.
type Hold struct {
	// Cause is that of the failure which is held.
	Cause progress.Cause
	// For completes "waiting for ...". It is empty for a hold that only awaits a lookup, and is not shown.
	For string
	// Until is when the hold ends. With zero, only an update or a stall ends it.
	Until time.Time
	// Lookup is a question whose answer the hold waits for, even past Until.
	Lookup *fact.Lookup
	// RecheckAt is when to apply the rule again, if that is before Until.
	RecheckAt time.Time
	// LastTry says that the hold is for a crashing container's one more try.
	LastTry bool
}

// Workload is all that the rules may look at.
type Workload struct {
	*state.State
	symptom.Findings
	// FirstSeen holds the moment at which each serious symptom first showed.
	FirstSeen map[symptom.Key]time.Time
	// Owner is the custom resource that the workload is judged for, or nil.
	Owner *Workload
	// Self is what the others know of this workload, and Peers what is known of each in the batch, Self included.
	Self  *Peer
	Peers []*Peer
}

// Case is one symptom of a workload.
type Case struct {
	*Workload
	Symptom *symptom.Symptom
	// GraceEnds is when the symptom's time to heal is up. It is zero for a crash, which is counted instead.
	GraceEnds time.Time
}

// Decision is what a workload's symptoms amount to for now.
type Decision struct {
	// Failure is the worst symptom that fails the workload, or nil. Due is when a timer made it one, or zero.
	Failure *symptom.Symptom
	Due     time.Time
	// Hold is the one that is worth showing, or nil.
	Hold *Hold
	// OnLastTry says that a container is having its one more try.
	OnLastTry bool

	// Lookups need an answer, and RecheckAt is when the next hold ends.
	Lookups   []fact.Lookup
	RecheckAt time.Time
}

// OnlyAwaitsAnswer reports whether nothing but an open lookup holds a failure. That is not worth showing.
func (d *Decision) OnlyAwaitsAnswer() bool { return d.Hold == nil && len(d.Lookups) > 0 }

// Decide applies the rules to a workload's symptoms.
func Decide(w *Workload) Decision {
	var d Decision
	if w.Limits.Set.NoFailFast {
		return d
	}
	var failed []*symptom.Symptom
	var firstDue time.Time
	for _, s := range w.All {
		tolerated := s.Severity == symptom.Crashing && !s.PastLimit()
		if !s.Serious() || tolerated {
			continue
		}
		hold, due := findHold(w, s)
		if hold != nil {
			d.add(hold, s, w.Now)
			continue
		}
		if failed == nil {
			firstDue = due
		}
		failed = append(failed, s)
	}
	if failed == nil {
		return d
	}
	for _, rule := range workloadRules {
		if hold := rule.check(w, failed); hold != nil {
			hold.Cause = failed[0].Cause
			d.Hold = hold
			d.RecheckAt = clock.Sooner(d.RecheckAt, hold.Until)
			return d
		}
	}
	d.Failure, d.Due = failed[0], firstDue
	d.Hold = nil
	return d
}

func (d *Decision) add(hold *Hold, s *symptom.Symptom, now time.Time) {
	hold.Cause = s.Cause
	if d.Hold == nil && hold.For != "" {
		d.Hold = hold
	}
	if hold.Lookup != nil {
		d.Lookups = append(d.Lookups, *hold.Lookup)
	}
	d.OnLastTry = d.OnLastTry || hold.LastTry
	d.RecheckAt = clock.Sooner(d.RecheckAt, clock.Upcoming(cmp.Or(hold.RecheckAt, hold.Until), now))
}

// findHold finds the hold on a serious symptom. If there is none, it says when the last one that had a time limit ended.
func findHold(w *Workload, s *symptom.Symptom) (hold *Hold, due time.Time) {
	// Even with --grace=0, do not fail on a symptom that may already be gone.
	wantsNoHolds := w.Limits.NoHolds() && !isStaleEvent(s) && !s.Retrying
	if s.Severity == symptom.Fatal || wantsNoHolds {
		return nil, due
	}
	c := &Case{Workload: w, Symptom: s}
	c.GraceEnds = graceEnds(c)
	for _, rule := range symptomRules {
		switch hold := rule.check(c); {
		case hold == nil:
		case hold.Until.IsZero(), w.Now.Before(hold.Until), hold.Lookup != nil:
			return hold, time.Time{}
		default:
			due = clock.Later(due, hold.Until)
		}
	}
	return nil, due
}

// isStaleEvent reports whether only an event from before the run says that configuration is missing.
func isStaleEvent(s *symptom.Symptom) bool { return s.Cause == progress.MissingConfig && s.PredatesRun }
