package verdict

import (
	"testing"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/tolerance"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// rollout is an Argo Rollout of two replicas whose pods are out of reach. One of them is updated.
func (st *stage) rollout(d fact.Delivery) fact.Observation {
	d.Current = "new"
	d.Stable = "old"
	return fact.Observation{Workload: &fact.Workload{
		Meta: st.meta(kinds.ArgoRollout, "web", ""), Generation: 1, Revision: 2, Desired: 2, ProgressDeadline: 10 * time.Minute, Delivery: &d,
		Status: fact.Status{ObservedGeneration: 1, Replicas: 2, Updated: 1, Available: 2},
	}}
}

func TestPausesOfAnArgoRollout(t *testing.T) {
	at := func(phase string, duration time.Duration) func(*stage) {
		return func(st *stage) {
			st.begin([]fact.Observation{st.rollout(fact.Delivery{Phase: phase, Duration: duration})})
		}
	}
	accept := tolerance.Settings{AcceptPaused: true}
	check(t, []rule{
		{"a pause is no stall", tolerance.Settings{}, at(fact.DeliveryPaused, 0), "timed-out Paused at 15m0s"},
		{"min-ready does not end it", tolerance.Settings{MinReady: "1"}, at(fact.DeliveryPaused, 0), "timed-out Paused at 15m0s"},
		{"it can be accepted", accept, at(fact.DeliveryPaused, 0), "succeeded at 0s"},
		{"so can one that outlasts the timeout", accept, at(fact.DeliveryPaused, time.Hour), "succeeded at 0s"},
		{"but not a short one", accept, at(fact.DeliveryPaused, time.Minute), "timed-out at 15m0s"},
		{"nor an unclear analysis", accept, at(fact.DeliveryInconclusive, 0), "timed-out at 15m0s"},
		{"a long pause moves the default deadline", tolerance.Settings{}, at(fact.DeliveryPaused, time.Hour), "timed-out Paused at 1h10m0s"},
		{"so does each step", tolerance.Settings{}, func(st *stage) {
			at(fact.DeliveryAnalyzing, 0)(st)
			st.at(840, st.rollout(fact.Delivery{Phase: fact.DeliveryAnalyzing, Step: 2}))
		}, "timed-out at 24m0s"},
		{"waiting for pods can stall", tolerance.Settings{}, at(fact.DeliveryProgressing, 0), "stalled NoProgress at 10m0s"},
	})
}

// canary is the Canary of the Deployment "web", which entered its phase that long after the run began.
func (st *stage) canary(phase, current string, since time.Duration) fact.Observation {
	subject := progress.Ref{Group: kinds.Deployment.Group, Kind: kinds.Deployment.Kind, Namespace: "shop", Name: "web"}
	return fact.Observation{Workload: &fact.Workload{
		Meta:     st.meta(kinds.FlaggerCanary, "canary", ""),
		Delivery: &fact.Delivery{Phase: phase, Since: epoch.Add(since), Subject: subject, Current: current, Stable: "stable", Interval: time.Minute},
	}}
}

func TestWatchingADeploymentThatFlaggerDelivers(t *testing.T) {
	// The Deployment's template is an hour old.
	const beforeTemplate, afterTemplate = -2 * time.Hour, -time.Minute
	watch := func(st *stage, phase, current string, since time.Duration) {
		st.judge.Observe(st.now(), found(st.canary(phase, current, since)))
		st.begin(found(st.deployment("web", 0, 0)...), func(target *fact.Target) { target.Goal = fact.Observe })
	}
	check(t, []rule{
		{"a promotion stands once Flagger has looked again", tolerance.Settings{}, func(st *stage) {
			watch(st, fact.DeliveryPromoted, "stable", afterTemplate)
		}, "succeeded at 1m3s"},
		{"so does a failure", tolerance.Settings{}, func(st *stage) {
			watch(st, fact.DeliveryAborted, "bad", afterTemplate)
		}, "failed Aborted at 1m3s"},
		{"a canary that starts meanwhile counts instead", tolerance.Settings{}, func(st *stage) {
			watch(st, fact.DeliveryPromoted, "stable", afterTemplate)
			st.at(50, st.canary(fact.DeliveryAnalyzing, "new", 50*time.Second))
			st.at(200, st.canary(fact.DeliveryAborted, "new", 200*time.Second))
		}, "failed Aborted at 3m20s"},
		{"a result that is older than the template never counts", tolerance.Settings{}, func(st *stage) {
			watch(st, fact.DeliveryPromoted, "stable", beforeTemplate)
		}, "stalled NoProgress at 11m3s"},
		{"nor does the end of a promotion that is", tolerance.Settings{}, func(st *stage) {
			watch(st, fact.DeliveryPromoting, "stable", beforeTemplate)
			st.at(10, st.canary(fact.DeliveryPromoted, "stable", 10*time.Second))
			st.at(70, st.canary(fact.DeliveryAnalyzing, "new", 70*time.Second))
			st.at(200, st.canary(fact.DeliveryAborted, "new", 200*time.Second))
		}, "failed Aborted at 3m20s"},
		{"nor a failure that has only noted the new hash", tolerance.Settings{}, func(st *stage) {
			watch(st, fact.DeliveryAborted, "bad", beforeTemplate)
			st.at(10, st.canary(fact.DeliveryAborted, "new", beforeTemplate))
			st.at(11, st.canary(fact.DeliveryAnalyzing, "new", 11*time.Second))
			st.at(200, st.canary(fact.DeliveryPromoted, "new", 200*time.Second))
		}, "succeeded at 3m20s"},
		{"without Flagger, nothing is promoted", tolerance.Settings{}, func(st *stage) {
			watch(st, "", "", 0)
		}, "stalled NoProgress at 10m0s"},
	})
}
