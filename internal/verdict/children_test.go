package verdict

import (
	"fmt"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/tolerance"
)

func ownedByWidget(d, _ *fact.Workload) { d.Owner = "widget" }

func judgesChildren(target *fact.Target) { target.Children = fact.JudgeChildren }

func TestLookingThroughACustomResource(t *testing.T) {
	db := func(st *stage, available int, edits ...func(d, set *fact.Workload)) []fact.Observation {
		return st.deployment("db", 1, available, append(edits, ownedByWidget)...)
	}
	makes := func(state fact.HealthState, c fact.Container) func(*stage) {
		return func(st *stage) {
			st.begin([]fact.Observation{st.widget(fact.Pending)}, judgesChildren)
			st.at(5, append(db(st, 0), st.pod("db-a", c), st.widget(state))...)
		}
	}
	changedOver := func(c fact.Container) func(*stage) {
		return func(st *stage) {
			st.judge.Observe(epoch, found(append(db(st, 0), st.pod("db-a", c), st.widget(fact.Healthy))...))
			changed := st.widget(fact.Healthy)
			changed.Workload.Generation = 1
			st.begin([]fact.Observation{changed}, judgesChildren)
		}
	}
	// The crashing Deployment db-v1 gets a newer sibling, which takes 90s to come up.
	besideBroken := func(name string, siblingIsFound bool, image string) func(*stage) {
		return func(st *stage) {
			of := func(deployment string) func(*fact.Pod) {
				return func(p *fact.Pod) { p.Owner = fact.UID(deployment + "-1") }
			}
			sibling := func(available int, c fact.Container) []fact.Observation {
				return append(st.deployment(name, 1, available, ownedByWidget, func(d, set *fact.Workload) {
					d.Created, d.Template, set.Template = epoch, template(image), template(image)
				}), st.pod("new-a", c, of(name)))
			}
			before := append(st.deployment("db-v1", 1, 0, ownedByWidget), st.pod("old-a", crashed(6), of("db-v1")), st.widget(fact.Pending))
			if siblingIsFound {
				before = append(before, sibling(0, starting)...)
			}
			st.judge.Observe(epoch, found(before...))
			changed := st.widget(fact.Pending)
			changed.Workload.Generation = 1
			st.begin([]fact.Observation{changed}, judgesChildren)
			st.at(1, sibling(0, starting)...)
			st.at(90, append(sibling(1, ready), st.widget(fact.Healthy))...)
			st.at(100, st.pod("old-a", crashed(7), of("db-v1")))
		}
	}
	job := func(st *stage, conditions ...fact.Condition) []fact.Observation {
		task := &fact.Workload{Meta: st.meta(kinds.Job, "task-1", "widget"), Desired: 1, Parallelism: 1, Status: fact.Status{Replicas: 1, Conditions: conditions}}
		return []fact.Observation{{Workload: task}}
	}
	failedJob := func(st *stage) []fact.Observation {
		ended := func(p *fact.Pod) { p.Phase, p.MayEnd, p.NeverRestarts = fact.PodFailed, true, true }
		return append(job(st, fact.Condition{Type: "Failed", True: true}), st.pod("task-a", fact.Container{Exit: &fact.Exit{Code: 1}}, ended))
	}
	check(t, []rule{
		{"a crash loop below it fails it", tolerance.Settings{}, makes(fact.Pending, crashed(3)), "failed CrashLoop at 5s"},
		{"whatever its status says", tolerance.Settings{}, makes(fact.Healthy, crashed(3)), "failed CrashLoop at 5s"},
		{"a stall below it is its stall", tolerance.Settings{}, makes(fact.Healthy, starting), "stalled ProbeFailing at 10m5s"},
		{"and explains its timeout", tolerance.Settings{Timeout: new(20 * time.Second)}, makes(fact.Pending, noSecret), "timed-out MissingConfig at 20s"},
		{"success needs both", tolerance.Settings{}, func(st *stage) {
			makes(fact.Healthy, starting)(st)
			st.at(9, append(db(st, 1), st.pod("db-a", ready))...)
		}, "succeeded at 9s"},
		{"through another custom resource", tolerance.Settings{}, func(st *stage) {
			st.begin([]fact.Observation{st.widget(fact.Pending)}, judgesChildren)
			st.at(1, append(st.deployment("db", 1, 0, func(d, _ *fact.Workload) { d.Owner = "shard" }), st.pod("db-a", crashed(3)))...)
			shard := &fact.Workload{Meta: st.meta(schema.GroupKind{Group: "example.com", Kind: "Shard"}, "shard", "widget"), Health: &fact.Health{}}
			st.at(5, fact.Observation{Workload: shard})
			if chain := fmt.Sprint(st.end.Decisive.Evidence().Chain); chain != "[widget.example.com/widget shard.example.com/shard deployment.apps/db pod/db-a]" {
				st.Errorf("the chain is %s", chain)
			}
		}, "failed CrashLoop at 5s"},
		{"the operator may roll a child again", tolerance.Settings{}, func(st *stage) {
			makes(fact.Healthy, starting)(st)
			st.at(9, append(db(st, 1, func(d, set *fact.Workload) { d.Template, set.Template = template("v2"), template("v2") }), st.pod("db-a", ready))...)
		}, "succeeded at 9s"},
		{"or delete it", tolerance.Settings{}, func(st *stage) {
			makes(fact.Healthy, starting)(st)
			st.at(9, fact.Observation{Gone: "db"})
		}, "succeeded at 9s"},
		{"one that was broken before gets time to be replaced", tolerance.Settings{}, changedOver(crashed(6)), "failed CrashLoop at 1m0s"},
		{"and may be", tolerance.Settings{}, func(st *stage) {
			changedOver(crashed(6))(st)
			st.at(40, append(db(st, 1), fact.Observation{Gone: "db-a"}, st.pod("db-b", ready))...)
		}, "succeeded at 40s"},
		{"one that a later revision has replaced blocks nothing", tolerance.Settings{}, besideBroken("db-v2", false, "v1"), "succeeded at 1m30s"},
		{"also in a second run", tolerance.Settings{}, besideBroken("db-v2", true, "v2"), "succeeded at 1m30s"},
		{"but another part does not replace it", tolerance.Settings{}, besideBroken("db-cache", false, "v2"), "failed CrashLoop at 1m40s"},
		{"nor does an older shard with the same image", tolerance.Settings{}, besideBroken("db-v2", true, "v1"), "failed CrashLoop at 1m40s"},
		{"a running Job keeps it from stalling", tolerance.Settings{Timeout: new(time.Hour)}, func(st *stage) {
			st.begin([]fact.Observation{st.widget(fact.Pending)}, judgesChildren)
			st.at(5, append(job(st), st.pod("task-a", unprobed))...)
			st.at(1200, st.widget(fact.Healthy))
		}, "succeeded at 20m0s"},
		{"a workload that the change has not touched proves nothing", tolerance.Settings{Strict: true}, func(st *stage) {
			st.judge.Observe(epoch, found(append(db(st, 1), st.pod("db-a", ready), st.widget(fact.Silent))...))
			changed := st.widget(fact.Silent)
			changed.Workload.Generation = 1
			st.begin([]fact.Observation{changed}, judgesChildren)
		}, "failed NotVerified at 5s"},
		{"a Job that runs on blocks nothing", tolerance.Settings{}, func(st *stage) {
			st.begin([]fact.Observation{st.widget(fact.Pending)}, judgesChildren)
			st.at(5, append(job(st), st.pod("task-a", unprobed), st.widget(fact.Healthy))...)
		}, "succeeded at 5s"},
		{"a failed Job is no failure", tolerance.Settings{}, func(st *stage) {
			st.begin([]fact.Observation{st.widget(fact.Pending)}, judgesChildren)
			st.at(5, failedJob(st)...)
			st.at(90, st.widget(fact.Healthy))
		}, "succeeded at 1m30s"},
		{"and is listed once, also in a later batch", tolerance.Settings{}, func(st *stage) {
			st.begin([]fact.Observation{st.widget(fact.Pending)}, judgesChildren)
			st.at(5, append(failedJob(st), st.widget(fact.Healthy))...)
			st.end = nil
			st.judge.Begin(st.now(), fact.Batch{Resumes: true})
			st.see()
			if owned := st.end.Statuses[0].Owned(); len(owned) != 1 {
				st.Errorf("it owns %v", owned)
			}
		}, "succeeded at 5s"},
		{"but explains one", tolerance.Settings{}, func(st *stage) {
			st.begin([]fact.Observation{st.widget(fact.Pending)}, judgesChildren)
			st.at(5, failedJob(st)...)
			st.at(9, st.widget(fact.Broken))
			if chain := st.end.Decisive.Evidence().Chain; len(chain) != 3 {
				st.Errorf("the chain is %s", chain)
			}
		}, "failed ResourceFailed at 9s"},
		{"a status that tells nothing leaves it to the workloads", tolerance.Settings{Strict: true}, func(st *stage) {
			st.begin([]fact.Observation{st.widget(fact.Silent)}, judgesChildren)
			st.at(2, append(db(st, 0), st.pod("db-a", starting))...)
			st.at(9, append(db(st, 1), st.pod("db-a", ready))...)
		}, "succeeded at 9s"},
		{"nor does it succeed while its workloads cannot be read", tolerance.Settings{}, func(st *stage) {
			st.begin([]fact.Observation{st.widget(fact.Healthy), feedOutage("apps", "StatefulSet", "internal error")}, judgesChildren)
			st.at(9, feedOutage("apps", "StatefulSet", ""))
		}, "succeeded at 9s"},
		{"an OnDelete child's operator gets time to replace its pods", tolerance.Settings{}, func(st *stage) {
			set := func(image string) fact.Observation {
				return fact.Observation{Workload: &fact.Workload{
					Meta: st.meta(kinds.StatefulSet, "db-1", "widget"), Desired: 1, OnDelete: true, PodLabel: image, Template: template(image),
					Status: fact.Status{Replicas: 1, Ready: 1, Available: 1},
				}}
			}
			st.judge.Observe(epoch, found(set("app:v1"), st.pod("db-0", ready)))
			st.begin([]fact.Observation{st.widget(fact.Healthy), set("app:v2")}, judgesChildren)
			st.at(60)
			if warnings := st.latest["db-1"].Warnings; len(warnings) != 1 {
				st.Errorf("the warnings are %q, want one about the outdated pod", warnings)
			}
		}, "succeeded at 1m0s"},
		{"with ready-when, children only explain", tolerance.Settings{}, func(st *stage) {
			st.begin([]fact.Observation{st.widget(fact.Pending)}, func(target *fact.Target) { target.Children = fact.CiteChildren })
			st.at(5, append(db(st, 0), st.pod("db-a", crashed(3)))...)
			st.at(9, st.widget(fact.Healthy))
		}, "succeeded at 9s"},
		{"without its pods, the status decides", tolerance.Settings{}, func(st *stage) {
			denied := fact.Observation{Unreadable: &fact.Unreadable{Namespace: "shop", Resource: fact.Owned(fact.Pods), Why: "forbidden"}}
			st.begin([]fact.Observation{st.widget(fact.Pending), denied}, judgesChildren)
			st.at(5, append(db(st, 0), st.widget(fact.Healthy))...)
		}, "succeeded at 5s"},
	})
}
