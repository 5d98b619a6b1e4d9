package verdict

import (
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/tolerance"
)

func (st *stage) widget(state fact.HealthState) fact.Observation {
	return fact.Observation{Workload: &fact.Workload{
		Meta: st.meta(schema.GroupKind{Group: "example.com", Kind: "Widget"}, "widget", ""), Health: &fact.Health{State: state},
	}}
}

func feedOutage(group, kind, why string) fact.Observation {
	return fact.Outage(fact.Feed{Group: group, Kind: kind, Namespace: "shop"}, why)
}

func TestAnOutageOfOneFeedSparesTheOthers(t *testing.T) {
	minute := tolerance.Settings{Timeout: new(time.Minute)}
	withWidget := func(state fact.HealthState, c fact.Container, available int) func(*stage) {
		return func(st *stage) {
			st.begin(append(st.deployment("operator", 1, 0), st.widget(state)))
			st.at(1, feedOutage("example.com", "Widget", "conversion webhook failed"))
			st.at(20, append(st.deployment("operator", 1, available), st.pod("operator-a", c))...)
		}
	}
	check(t, []rule{
		{"the operator's crash loop is reported", minute, withWidget(fact.Pending, crashed(3), 0), "failed CrashLoop at 20s"},
		{"what cannot be read is no success", minute, withWidget(fact.Healthy, ready, 1), "error ClusterUnreachable at 1m3s"},
		{"until it can", minute, func(st *stage) {
			withWidget(fact.Healthy, ready, 1)(st)
			st.at(30, feedOutage("example.com", "Widget", ""))
		}, "succeeded at 30s"},
		{"a timeout says more", minute, withWidget(fact.Pending, starting, 0), "timed-out ProbeFailing at 1m0s"},
		{"a workload's clocks stand still while its pods cannot be read", tolerance.Settings{}, func(st *stage) {
			single(noSecret)(st)
			st.at(10, feedOutage("", "Pod", "internal error"))
			st.at(110, feedOutage("", "Pod", ""))
		}, "failed MissingConfig at 2m11s"},
	})
}

func TestTargetsJoinABatch(t *testing.T) {
	incomplete := func(c fact.Container, available int) func(*stage) {
		return func(st *stage) {
			st.begin(st.deployment("web", 1, 0))
			st.judge.Join(st.now(), fact.Join{Missing: "a widget cannot be read"})
			st.at(1, append(st.deployment("web", 1, available), st.pod("web-a", c))...)
		}
	}
	joins := func(state fact.HealthState) func(*stage) {
		return func(st *stage) {
			incomplete(ready, 1)(st)
			st.at(10)
			st.judge.Join(st.now(), fact.Join{Targets: []fact.Target{{Workload: st.widget(state).Workload}}})
			st.see()
		}
	}
	check(t, []rule{
		{"it fails without them", tolerance.Settings{}, incomplete(crashed(3), 0), "failed CrashLoop at 1s"},
		{"but does not succeed", tolerance.Settings{}, incomplete(ready, 1), "error at 15m0s"},
		{"one that joins completes it", tolerance.Settings{}, joins(fact.Healthy), "succeeded at 10s"},
		{"or fails it", tolerance.Settings{}, joins(fact.Broken), "failed ResourceFailed at 10s"},
	})
}

func TestWhatACustomResourceOwnsIsNotItsRevision(t *testing.T) {
	st := newStage(t, tolerance.Settings{})
	st.begin(append(found(st.deployment("web", 1, 1, func(d, _ *fact.Workload) { d.Owner = "widget" })...), st.widget(fact.Broken)))
	st.want("failed ResourceFailed at 0s")
	if good := st.end.Decisive.Evidence().LastGood; good != nil {
		t.Errorf("the way back is said to be revision %d, which is that of %s", good.Revision, good.Ref)
	}
}

// No read can be more recent than a moment that is still to come, so asking for one would never end.
func TestNoFreshReadIsAskedForTheFuture(t *testing.T) {
	st := newStage(t, tolerance.Settings{})
	reads := 0
	st.answer = func(*fact.Answer) bool {
		reads++
		return reads < 10
	}
	st.judge.Observe(epoch, found(st.widget(fact.Silent)))
	changed := st.widget(fact.Silent)
	changed.Workload.Generation, changed.Workload.Health.Undated = 1, true
	st.begin([]fact.Observation{changed})
	st.want("succeeded at 0s")
}
