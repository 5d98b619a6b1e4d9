package verdict

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/tolerance"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

type rule struct {
	name     string
	settings tolerance.Settings
	play     func(*stage)
	want     string
}

func check(t *testing.T, rules []rule) {
	for _, r := range rules {
		t.Run(r.name, func(t *testing.T) {
			st := newStage(t, r.settings)
			r.play(st)
			st.want(r.want)
		})
	}
}

// single starts a Deployment of one pod, which is in that state a second later.
func single(c fact.Container) func(*stage) {
	return func(st *stage) {
		st.begin(st.deployment("web", 1, 0))
		available := 0
		if c.Ready {
			available = 1
		}
		st.at(1, append(st.deployment("web", 1, available), st.pod("web-a", c))...)
	}
}

func TestSuccessNeedsEvidence(t *testing.T) {
	upSince := func(ago time.Duration, edits ...func(*fact.Pod)) func(*stage) {
		return func(st *stage) {
			c := unprobed
			c.Started = epoch.Add(-ago)
			st.begin(found(append(st.deployment("web", 1, 1), st.pod("web-a", c, edits...))...))
		}
	}
	living := unprobed
	living.Liveness, living.LivenessRound, living.LivenessTries, living.Started = "exec", 11*time.Second, 3, epoch
	restarted := ready
	restarted.Restarts, restarted.Exit = 1, &fact.Exit{Code: 1}
	check(t, []rule{
		{"a probed container costs no wait", tolerance.Settings{}, single(ready), "succeeded at 1s"},
		{"one without a probe must stay up", tolerance.Settings{}, single(unprobed), "succeeded at 6s"},
		{"so must one that has crashed before", tolerance.Settings{}, single(restarted), "succeeded at 6s"},
		{"without a probe, it must outlast the run that crashed", tolerance.Settings{}, func(st *stage) {
			again := unprobed
			again.Restarts, again.Exit = 1, &fact.Exit{Code: 1, Started: epoch, Finished: epoch.Add(8 * time.Second)}
			single(again)(st)
		}, "succeeded at 14s"},
		{"so must one that passed its probe and then crashed", tolerance.Settings{}, func(st *stage) {
			again := restarted
			again.Exit = &fact.Exit{Code: 1, Started: epoch, Finished: epoch.Add(8 * time.Second)}
			st.begin(append(st.deployment("web", 1, 0), st.pod("web-a", ready)))
			st.at(9, append(st.deployment("web", 1, 1), st.pod("web-a", again))...)
		}, "succeeded at 22s"},
		{"a failed liveness probe must not recur", tolerance.Settings{}, func(st *stage) {
			single(living)(st)
			st.at(4, st.event("web-a", "Unhealthy", "Liveness probe failed: refused", true))
		}, "succeeded at 18s"},
		{"one that keeps failing now and then is only flaky", tolerance.Settings{}, func(st *stage) {
			single(living)(st)
			for second := 4.0; second < 100; second += 12 {
				st.at(second, st.event("web-a", "Unhealthy", "Liveness probe failed: refused", true))
			}
		}, "succeeded at 40s"},
		{"nor does one count if the readiness probe has passed since", tolerance.Settings{}, func(st *stage) {
			probed := living
			probed.Readiness, probed.LivenessShared = "exec", true
			single(starting)(st)
			st.at(4, st.event("web-a", "Unhealthy", "Liveness probe failed: refused", true))
			st.at(6, append(st.deployment("web", 1, 1), st.pod("web-a", probed, func(p *fact.Pod) { p.ReadySince = epoch.Add(6 * time.Second) }))...)
		}, "succeeded at 6s"},
		{"a container that is being killed is not up", tolerance.Settings{}, func(st *stage) {
			single(living)(st)
			st.at(4, st.event("web-a", "Killing", "Container app failed liveness probe, will be restarted", true))
		}, "stalled ProbeFailing at 10m1s"},
		{"a given settle time is a soak", tolerance.Settings{Settle: new(time.Minute)}, single(ready), "succeeded at 1m1s"},
		{"a soak does not stall", tolerance.Settings{Settle: new(time.Minute), StallTimeout: new(5 * time.Second)}, single(ready), "succeeded at 1m1s"},
		{"settle 0 waits for nothing", tolerance.Settings{Settle: new(time.Duration(0))}, single(unprobed), "succeeded at 1s"},
		{"a container that has long been up costs no wait", tolerance.Settings{}, upSince(time.Minute), "succeeded at 0s"},
		{"one that has just started waits for the rest", tolerance.Settings{}, upSince(3 * time.Second), "succeeded at 3s"},
		{"a node's slow clock proves nothing", tolerance.Settings{}, upSince(time.Hour, func(p *fact.Pod) { p.Created = epoch }), "succeeded at 5s"},
		{"a status without pods is not enough", tolerance.Settings{}, func(st *stage) { st.begin(st.deployment("web", 1, 1)) }, "stalled NoProgress at 10m0s"},
		{"nor, if strict, a soak without pods to look at", tolerance.Settings{Settle: new(time.Minute), Strict: true}, func(st *stage) {
			st.begin(append(st.deployment("web", 1, 1), fact.Observation{Unreadable: &fact.Unreadable{Namespace: "shop", Resource: fact.Pods, Why: "forbidden"}}))
		}, "failed NotVerified at 0s"},
		{"nor are pods without a status", tolerance.Settings{}, func(st *stage) {
			st.begin(append(st.deployment("web", 1, 0), st.pod("web-a", ready)))
		}, "stalled NoProgress at 10m0s"},
		{"nor the status of the generation before", tolerance.Settings{}, func(st *stage) {
			st.begin(append(st.deployment("web", 1, 1, func(d, _ *fact.Workload) { d.Generation = 2 }), st.pod("web-a", ready)))
		}, "stalled NoProgress at 10m0s"},
		{"without access to pods, the status must do", tolerance.Settings{}, func(st *stage) {
			st.begin(append(st.deployment("web", 1, 1), fact.Observation{Unreadable: &fact.Unreadable{Namespace: "shop", Resource: fact.Pods, Why: "forbidden"}}))
		}, "succeeded at 0s"},
		{"strict wants the template to run", tolerance.Settings{Strict: true}, func(st *stage) { st.begin(st.deployment("web", 0, 0)) }, "failed NotVerified at 0s"},
		{"a success is withdrawn while another workload is unfinished", tolerance.Settings{}, func(st *stage) {
			st.begin(slices.Concat(st.deployment("web", 1, 1), st.deployment("api", 1, 0), []fact.Observation{st.pod("web-a", ready)}))
			st.at(5, append(st.deployment("web", 1, 0), st.pod("web-a", crashed(1)))...)
			st.at(6, append(st.deployment("api", 1, 1), st.pod("api-a", ready))...)
			st.at(40, st.pod("web-a", crashed(3)))
		}, "failed CrashLoop at 40s"},
		{"but not because it is scaled up", tolerance.Settings{}, func(st *stage) {
			st.begin(slices.Concat(st.deployment("web", 1, 1), st.deployment("api", 1, 0), []fact.Observation{st.pod("web-a", ready)}))
			st.at(5, append(st.deployment("web", 2, 1), st.pod("web-b", creating))...)
			st.at(6, append(st.deployment("api", 1, 1), st.pod("api-a", ready))...)
		}, "succeeded at 6s"},
	})
}

func TestSymptomsFailWhenTheyCannotHeal(t *testing.T) {
	crashes := func(before int, exits ...int) func(*stage) {
		return func(st *stage) {
			updates := st.deployment("web", 1, 0)
			if before > 0 {
				updates = found(append(updates, st.pod("web-a", crashed(before)))...)
			}
			st.begin(updates)
			for i, n := range exits {
				st.at(float64(10*(i+1)), st.pod("web-a", crashed(n)))
			}
		}
	}
	answering := func(edit func(*fact.Answer)) func(*stage) {
		return func(st *stage) {
			st.answer = func(a *fact.Answer) bool {
				if a.Config.Name == "login" {
					edit(a)
				}
				return true
			}
			single(noSecret)(st)
		}
	}
	mount := func(fresh bool, then ...string) func(*stage) {
		return func(st *stage) {
			single(creating)(st)
			st.at(2, st.event("web-a", "FailedMount", `MountVolume.SetUp failed for volume "c" : configmap "site" not found`, fresh))
			for _, reason := range then {
				st.at(3, st.event("web-a", reason, "", true))
			}
		}
	}
	check(t, []rule{
		{"an image for another platform", tolerance.Settings{}, single(wrongImage), "failed WrongPlatform at 1s"},
		{"without fail-fast", tolerance.Settings{NoFailFast: true}, single(wrongImage), "stalled WrongPlatform at 10m1s"},
		{"a missing Secret", tolerance.Settings{}, single(noSecret), "failed MissingConfig at 31s"},
		{"with a grace", tolerance.Settings{Grace: new(time.Minute)}, single(noSecret), "failed MissingConfig at 1m1s"},
		{"with none", tolerance.Settings{Grace: new(time.Duration(0))}, single(noSecret), "failed MissingConfig at 1s"},
		{"that exists by now", tolerance.Settings{}, answering(func(a *fact.Answer) { a.Exists = true }), "stalled MissingConfig at 10m1s"},
		{"that we may not look up", tolerance.Settings{}, answering(func(a *fact.Answer) { a.Failure = "forbidden" }), "failed MissingConfig at 46s"},
		{"a symptom's clock is dropped when it clears", tolerance.Settings{}, func(st *stage) {
			single(noSecret)(st)
			st.at(20, st.pod("web-a", creating))
			st.at(25, st.pod("web-a", noSecret))
		}, "failed MissingConfig at 55s"},
		{"a missing volume", tolerance.Settings{}, mount(true), "failed MissingConfig at 32s"},
		{"two of them share a clock", tolerance.Settings{}, func(st *stage) {
			mount(true)(st)
			st.at(20, st.event("web-a", "FailedMount", `MountVolume.SetUp failed for volume "d" : secret "tls" not found`, true))
		}, "failed MissingConfig at 32s"},
		{"reported only before the run, and still missing", tolerance.Settings{}, mount(false), "failed MissingConfig at 32s"},
		{"or there by now", tolerance.Settings{Grace: new(time.Duration(0))}, func(st *stage) {
			st.answer = func(a *fact.Answer) bool { a.Exists = true; return true }
			mount(false)(st)
		}, "stalled MissingConfig at 10m1s"},
		{"or not to be looked up", tolerance.Settings{}, func(st *stage) {
			st.answer = func(a *fact.Answer) bool { a.Failure = "forbidden"; return true }
			mount(false)(st)
		}, "stalled MissingConfig at 10m1s"},
		{"and mounted since, is only the last symptom", tolerance.Settings{}, mount(true, "Pulled"), "stalled MissingConfig at 10m1s"},
		{"the third exit", tolerance.Settings{}, crashes(0, 1, 2, 3), "failed CrashLoop at 30s"},
		{"the first, with max-restarts 0", tolerance.Settings{MaxRestarts: new(0)}, crashes(0, 1), "failed CrashLoop at 10s"},
		{"exits count from the run's start", tolerance.Settings{}, crashes(2, 3, 4, 5), "failed CrashLoop at 30s"},
		{"unless the loop is past the limit already", tolerance.Settings{}, crashes(3), "failed CrashLoop at 0s"},
		{"a crash long ago is not why a probe fails", tolerance.Settings{}, func(st *stage) {
			restarted := starting
			restarted.Restarts, restarted.Exit = 1, &fact.Exit{Code: 1}
			single(restarted)(st)
			st.at(2, st.event("web-a", "Unhealthy", "Readiness probe failed: 503", true))
		}, "stalled ProbeFailing at 10m1s"},
		{"old restarts of a container that has long been up are no loop", tolerance.Settings{}, func(st *stage) {
			veteran := fact.Container{Running: true, Restarts: 9, Started: epoch.Add(-time.Hour), Exit: &fact.Exit{Code: 1}, Readiness: "exec"}
			st.begin(found(append(st.deployment("web", 1, 0), st.pod("web-a", veteran))...))
			st.at(10, st.pod("web-a", crashed(10)))
			st.at(20, st.pod("web-a", crashed(12)))
		}, "failed CrashLoop at 20s"},
		{"terminating and evicted pods are not blamed", tolerance.Settings{}, func(st *stage) {
			st.begin(st.deployment("web", 1, 0))
			st.at(1, st.pod("web-a", wrongImage, func(p *fact.Pod) { p.Deleting = true }), st.pod("web-b", crashed(5), func(p *fact.Pod) { p.Phase = fact.PodFailed }))
			st.at(2, append(st.deployment("web", 1, 1), st.pod("web-c", ready))...)
		}, "succeeded at 2s"},
	})
}

func TestFailuresAreHeldForAReason(t *testing.T) {
	twoPods := func(other fact.Container, node string) func(*stage) {
		return func(st *stage) {
			st.begin(st.deployment("web", 2, 0))
			available := 0
			if other.Ready {
				available = 1
			}
			st.at(1, append(st.deployment("web", 2, available), st.pod("web-a", wrongImage), st.pod("web-b", other, on(node)))...)
		}
	}
	deniedEarlier := func(changed string) func(*stage) {
		return func(st *stage) {
			denied := fact.Container{Waiting: "ErrImagePull", WaitingMessage: "401 Unauthorized"}
			st.judge.NoteChange(progress.Ref{Kind: changed, Namespace: "shop", Name: "registry"})
			st.begin(found(append(st.deployment("web", 1, 0), st.pod("web-a", denied))...))
			st.at(100, st.event("web-a", "Failed", denied.WaitingMessage, true))
		}
	}
	check(t, []rule{
		{"one node fails, another is healthy", tolerance.Settings{}, func(st *stage) {
			twoPods(ready, "b")(st)
			st.wantHold("web", `node "a"`)
		}, "stalled WrongPlatform at 10m1s"},
		{"the healthy pod is on the same node", tolerance.Settings{}, twoPods(ready, "a"), "failed WrongPlatform at 1s"},
		{"both nodes fail", tolerance.Settings{}, twoPods(wrongImage, "b"), "failed WrongPlatform at 1s"},
		{"grace 0 holds nothing", tolerance.Settings{Grace: new(time.Duration(0))}, twoPods(ready, "b"), "failed WrongPlatform at 1s"},
		{"min-ready is reached", tolerance.Settings{MinReady: "50%"}, twoPods(ready, "a"), "succeeded at 1s"},
		{"min-ready can be reached", tolerance.Settings{MinReady: "1"}, twoPods(starting, "a"), "stalled WrongPlatform at 10m1s"},
		{"min-ready cannot be reached", tolerance.Settings{MinReady: "1"}, twoPods(wrongImage, "a"), "failed WrongPlatform at 1s"},
		{"each link of a chain gets its try", tolerance.Settings{}, func(st *stage) {
			st.begin(slices.Concat(st.deployment("db", 1, 0), st.deployment("api", 1, 0), st.deployment("web", 1, 0)))
			st.at(12, st.pod("db-a", starting), st.pod("api-a", crashed(3)), st.pod("web-a", crashed(3)))
			st.wantHold("web", `"db"`)
			st.at(20, append(st.deployment("db", 1, 1), st.pod("db-a", ready))...)
			st.at(32, st.pod("web-a", crashed(4)))
			st.wantHold("web", `"api"`)
			st.at(33, append(st.deployment("api", 1, 1), st.pod("api-a", ready))...)
			st.wantHold("web", "one more try")
			st.at(72, st.pod("web-a", crashed(5)))
		}, "failed CrashLoop at 1m12s"},
		{"what it may need is running again after a crash", tolerance.Settings{}, func(st *stage) {
			again := starting
			again.Restarts, again.Exit = 1, &fact.Exit{Code: 1}
			st.begin(slices.Concat(st.deployment("db", 1, 0), st.deployment("web", 1, 0)))
			st.at(12, st.pod("db-a", again), st.pod("web-a", crashed(3)))
			st.wantHold("web", `"db"`)
			st.at(20, st.pod("db-a", crashed(2)))
		}, "failed CrashLoop at 20s"},
		{"two broken ones do not hold each other for ever", tolerance.Settings{}, func(st *stage) {
			st.begin(slices.Concat(st.deployment("db", 1, 0), st.deployment("api", 1, 0), st.deployment("web", 1, 0)))
			st.at(12, st.pod("db-a", starting), st.pod("api-a", crashed(3)), st.pod("web-a", crashed(3)))
			st.at(20, append(st.deployment("db", 1, 1), st.pod("db-a", ready))...)
			st.at(32, st.pod("web-a", crashed(4)))
			st.at(33, st.pod("api-a", crashed(4)))
		}, "failed CrashLoop at 33s"},
		{"missing config gets a try after what may supply it", tolerance.Settings{}, func(st *stage) {
			st.begin(slices.Concat(st.deployment("vault", 1, 0), st.deployment("web", 1, 0)))
			st.at(1, st.pod("vault-a", starting), st.pod("web-a", noSecret))
			st.at(50, append(st.deployment("vault", 1, 1), st.pod("vault-a", ready))...)
		}, "failed MissingConfig at 1m5s"},
		{"so does a missing ServiceAccount", tolerance.Settings{}, func(st *stage) {
			st.begin(slices.Concat(st.deployment("operator", 1, 0), st.deployment("web", 1, 0, func(_, set *fact.Workload) { set.Status.Replicas = 0 })))
			st.at(1, st.pod("operator-a", starting), st.event("web-1", "FailedCreate", `serviceaccount "web" not found`, true))
			st.at(50, append(st.deployment("operator", 1, 1), st.pod("operator-a", ready))...)
		}, "failed ReplicaFailure at 1m5s"},
		{"a denied pull from before the run counts", tolerance.Settings{}, deniedEarlier(fact.ConfigMap), "failed ImagePullDenied at 30s"},
		{"unless the run may have mended it", tolerance.Settings{}, deniedEarlier(fact.Secret), "failed ImagePullDenied at 1m40s"},
		{"a skipped workload holds nothing", tolerance.Settings{}, func(st *stage) {
			st.begin(slices.Concat(st.deployment("db", 1, 0), st.deployment("web", 1, 0)), func(target *fact.Target) { target.Skip = target.Workload.UID == "db" })
			st.at(15, st.pod("web-a", crashed(3)))
		}, "failed CrashLoop at 15s"},
		{"nor does one that was up all along", tolerance.Settings{}, func(st *stage) {
			annotated := func(observed int64) []fact.Observation {
				return st.deployment("db", 1, 1, func(d, _ *fact.Workload) { d.Generation, d.Status.ObservedGeneration = 2, observed })
			}
			st.begin(found(slices.Concat(annotated(1), st.deployment("web", 1, 0), []fact.Observation{st.pod("db-a", ready), st.pod("web-a", crashed(6))})...))
			st.at(0.5, annotated(2)...)
		}, "failed CrashLoop at 500ms"},
		{"keep-going waits for the others, and the first failure decides", tolerance.Settings{KeepGoing: true}, func(st *stage) {
			st.begin(slices.Concat(st.deployment("api", 1, 0), st.deployment("web", 1, 0)))
			st.at(1, st.pod("web-a", wrongImage), st.pod("api-a", noSecret))
		}, "failed WrongPlatform at 31s"},
	})
}

func TestClocks(t *testing.T) {
	lost, back := fact.Observation{Connectivity: &fact.Connectivity{Outage: "connection refused"}}, fact.Observation{Connectivity: &fact.Connectivity{}}
	minute := tolerance.Settings{StallTimeout: new(time.Minute)}
	pull := func(st *stage) {
		single(creating)(st)
		st.at(11, st.event("web-a", "Pulling", "", true))
	}
	gaveUp := func(replicaSet string, goal fact.Goal) func(*stage) {
		return func(st *stage) {
			st.begin(found(st.deployment("web", 1, 0, func(d, _ *fact.Workload) {
				d.Status.Conditions = []fact.Condition{{Type: "Progressing", Reason: "ProgressDeadlineExceeded", Message: `ReplicaSet "` + replicaSet + `" has timed out progressing.`}}
			})...), func(target *fact.Target) { target.Goal = goal })
		}
	}
	crawl := func(st *stage) {
		st.begin(st.deployment("web", 3, 0))
		for i, name := range []string{"web-a", "web-b", "web-c"} {
			st.at(float64(540*(i+1)), append(st.deployment("web", 3, i+1), st.pod(name, ready))...)
		}
	}
	hung := func(c fact.Container) func(*stage) {
		return func(st *stage) {
			st.answer = func(a *fact.Answer) bool { return !a.ServiceFor.IsZero() }
			single(c)(st)
		}
	}
	check(t, []rule{
		{"flapping is no progress", minute, func(st *stage) {
			st.begin(st.deployment("web", 2, 0))
			for i, c := range []fact.Container{ready, starting, ready, starting} {
				st.at(float64(1+10*i), st.pod("web-a", c))
			}
		}, "stalled ProbeFailing at 1m1s"},
		{"a pull in flight extends the limit once", minute, pull, "stalled SlowImagePull at 11m1s"},
		{"by as long as it takes", minute, func(st *stage) {
			pull(st)
			st.at(131, st.event("web-a", "Pulled", "", true))
		}, "stalled NoProgress at 3m1s"},
		{"the default limit allows for the probes", tolerance.Settings{}, func(st *stage) {
			st.begin(st.deployment("web", 1, 0, func(d, _ *fact.Workload) {
				d.ProgressDeadline, d.MinReady, d.Template.Startup = 0, time.Minute, 2*time.Minute
			}))
		}, "stalled NoProgress at 13m0s"},
		{"the controller's deadline counts when only watching", tolerance.Settings{}, gaveUp("web-1", fact.Observe), "stalled ProgressDeadlineExceeded at 0s"},
		{"not if it is another revision's", tolerance.Settings{}, gaveUp("web-0", fact.Observe), "stalled NoProgress at 10m0s"},
		{"and not after an apply", tolerance.Settings{}, gaveUp("web-1", fact.RollOut), "stalled NoProgress at 10m0s"},
		{"progress moves the default deadline", tolerance.Settings{}, crawl, "succeeded at 27m0s"},
		{"but not a given one", tolerance.Settings{Timeout: new(15 * time.Minute)}, crawl, "timed-out at 15m0s"},
		{"even if only the last look shows it", tolerance.Settings{}, func(st *stage) {
			st.begin(st.deployment("web", 2, 0, func(d, _ *fact.Workload) { d.ProgressDeadline = 15 * time.Minute }))
			st.answer = func(*fact.Answer) bool { return false }
			st.at(901, st.pod("web-a", starting), fact.Observation{Answer: &fact.Answer{Lookup: fact.Lookup{Namespace: "shop", Asked: st.now().Add(900 * time.Second)}}})
			st.answer = nil
		}, "stalled ProbeFailing at 30m1s"},
		{"a lost cluster does not move it", tolerance.Settings{}, func(st *stage) {
			single(starting)(st)
			st.at(10, lost)
			st.at(610, back)
		}, "timed-out ProbeFailing at 15m0s"},
		{"no limits at all", tolerance.Settings{Timeout: new(time.Duration(0)), StallTimeout: new(time.Duration(0))}, single(starting), "no end"},
		{"a running Job neither stalls nor moves the deadline", tolerance.Settings{}, func(st *stage) {
			job := &fact.Workload{Meta: st.meta(kinds.Job, "job-1", ""), Desired: 1, Parallelism: 1, Status: fact.Status{Replicas: 1}}
			st.begin([]fact.Observation{{Workload: job}, st.pod("job-a", unprobed)})
		}, "timed-out at 15m0s"},
		{"clocks stand still out of sight", tolerance.Settings{}, func(st *stage) {
			single(noSecret)(st)
			st.at(10, lost)
			st.at(110, back)
		}, "failed MissingConfig at 2m11s"},
		{"if sight never returns, there is no verdict", tolerance.Settings{Timeout: new(time.Minute)}, func(st *stage) {
			single(unprobed)(st)
			st.at(2, lost)
		}, "error at 1m0s"},
		{"no timer decides without a fresh read", tolerance.Settings{Timeout: new(time.Minute)}, hung(noSecret), "error at 1m3s"},
		{"not for a success either", tolerance.Settings{Timeout: new(time.Minute)}, hung(unprobed), "error at 1m3s"},
		{"a verdict does not wait long for its log", tolerance.Settings{MaxRestarts: new(0)}, hung(crashed(1)), "failed CrashLoop at 5s"},
	})
}

func TestOnlyWhatWasAppliedIsJudged(t *testing.T) {
	const restart = "metadata.annotations.restartedAt"
	becomes := func(next *fact.Template, earlier ...*fact.Template) func(*stage) {
		return func(st *stage) {
			for _, old := range earlier {
				st.judge.Observe(epoch, found(fact.Observation{Workload: &fact.Workload{Meta: st.meta(kinds.ReplicaSet, "web-0", "web"), Template: old}}))
			}
			st.begin(st.deployment("web", 1, 0))
			st.at(5, append(st.deployment("web", 1, 1, func(d, set *fact.Workload) {
				d.Generation, d.Status.ObservedGeneration, d.Template, set.Template = 2, 2, next, next
			}), st.pod("web-a", ready))...)
		}
	}
	check(t, []rule{
		{"a restart is followed", tolerance.Settings{}, becomes(template("v1", restart)), "succeeded at 5s"},
		{"also after an apply that changed no pod", tolerance.Settings{}, func(st *stage) {
			applied := func(d, _ *fact.Workload) { d.Declared = "#1" }
			st.begin(st.deployment("web", 1, 0))
			st.at(2, st.deployment("web", 1, 0, applied)...)
			st.at(5, append(st.deployment("web", 1, 1, applied, func(d, set *fact.Workload) {
				d.Template, set.Template = template("v1", restart), template("v1", restart)
			}), st.pod("web-a", ready))...)
		}, "succeeded at 5s"},
		{"another image is not", tolerance.Settings{}, becomes(template("v2")), "superseded Replaced at 5s"},
		{"nor an undo that happens to keep every field", tolerance.Settings{}, becomes(template("v1", restart), template("v1", restart)), "superseded Replaced at 5s"},
		{"a scale to zero", tolerance.Settings{}, func(st *stage) {
			single(starting)(st)
			st.at(5, st.deployment("web", 0, 0)...)
		}, "superseded ScaledToZero at 5s"},
		{"a count that was asked for, and undone", tolerance.Settings{}, func(st *stage) {
			st.begin(append(st.deployment("web", 0, 0), st.pod("web-a", ready)), func(target *fact.Target) { target.Goal = fact.Shrink })
			st.at(5, st.deployment("web", 1, 1)...)
		}, "superseded Replaced at 5s"},
		{"a deletion", tolerance.Settings{}, func(st *stage) {
			single(starting)(st)
			st.at(5, fact.Observation{Gone: "web"})
		}, "superseded Deleted at 5s"},
	})
}

func TestStatefulSetAndItsOldPod(t *testing.T) {
	set := func(st *stage, onDelete bool, available int) fact.Observation {
		return fact.Observation{Workload: &fact.Workload{
			Meta: st.meta(kinds.StatefulSet, "db-1", ""), Desired: 1, Ordered: true, OnDelete: onDelete, PodLabel: "new",
			Status: fact.Status{Replicas: 1, Ready: available, Available: available},
		}}
	}
	behind := func(c fact.Container, unreadyFor time.Duration) func(*stage) {
		return func(st *stage) {
			st.begin(found(set(st, false, 0), st.pod("db-0", c, func(p *fact.Pod) { p.UnreadySince = epoch.Add(-unreadyFor) })))
		}
	}
	warmingUp := starting
	warmingUp.Restarts, warmingUp.Exit = 1, &fact.Exit{Code: 1}
	check(t, []rule{
		{"in a crash loop", tolerance.Settings{}, behind(crashed(4), time.Minute), "stalled BlockedByOldPod at 11s"},
		{"at the start of one", tolerance.Settings{}, behind(crashed(2), time.Minute), "stalled BlockedByOldPod at 30s"},
		{"unready for longer than the stall limit", tolerance.Settings{}, behind(starting, 20*time.Minute), "stalled BlockedByOldPod at 11s"},
		{"old, but only just unready", tolerance.Settings{}, behind(starting, time.Second), "stalled BlockedByOldPod at 10m0s"},
		{"warming up after one exit", tolerance.Settings{}, behind(warmingUp, time.Second), "stalled BlockedByOldPod at 10m0s"},
		{"kept by OnDelete, and ready between two crashes", tolerance.Settings{}, func(st *stage) {
			st.begin(found(set(st, true, 0), st.pod("db-0", crashed(4))))
			between := unprobed
			between.Restarts, between.Exit = 4, &fact.Exit{Code: 1}
			st.at(6, set(st, true, 1), st.pod("db-0", between))
			st.at(8, set(st, true, 0), st.pod("db-0", crashed(5)))
		}, "stalled BlockedByOldPod at 11s"},
		{"kept by OnDelete, and just started", tolerance.Settings{}, func(st *stage) {
			st.begin([]fact.Observation{set(st, true, 1), st.pod("db-0", unprobed)})
		}, "succeeded at 5s"},
	})
}

func TestJobThatVanishedUnseen(t *testing.T) {
	vanishes := func(reason string) func(*stage) {
		return func(st *stage) {
			st.begin([]fact.Observation{{Workload: &fact.Workload{Meta: st.meta(kinds.Job, "job", ""), Desired: 1, Parallelism: 1, TTL: new(time.Duration(0))}}})
			st.at(5, fact.Observation{Gone: "job"}, st.event("job", reason, "", true))
		}
	}
	check(t, []rule{
		{"an event says that it completed", tolerance.Settings{}, vanishes("Completed"), "succeeded at 5s"},
		{"or that it failed", tolerance.Settings{}, vanishes("BackoffLimitExceeded"), "failed JobFailed at 5s"},
		{"nothing says how it ended", tolerance.Settings{}, vanishes("SuccessfulCreate"), "error Deleted at 5s"},
	})
}

func TestJobCountsAFailureBeforeItsPodShowsIt(t *testing.T) {
	st := newStage(t, tolerance.Settings{})
	job := func(status fact.Status) fact.Observation {
		return fact.Observation{Workload: &fact.Workload{Meta: st.meta(kinds.Job, "task-1", ""), Desired: 1, Parallelism: 1, LastTry: true, Status: status}}
	}
	st.begin([]fact.Observation{job(fact.Status{Failed: 1}), st.pod("task-a", fact.Container{Exit: &fact.Exit{Code: 1}}, func(p *fact.Pod) {
		p.MayEnd, p.NeverRestarts, p.Containers = true, true, append(p.Containers, unprobed)
	})})
	st.at(20, job(fact.Status{Failed: 1, Available: 1, Conditions: []fact.Condition{{Type: "Complete", True: true}}}))
	st.want("succeeded at 20s")
}

func TestAFloodOfEventsDisplacesNothing(t *testing.T) {
	st := newStage(t, tolerance.Settings{})
	single(creating)(st)
	st.see(st.event("web-a", "FailedMount", `configmap "site" not found`, true))
	for i := range 20_000 {
		st.see(st.event("web-a", fmt.Sprint("Reason", i), "noise", true), st.event(fmt.Sprint("stranger-", i), "BackOff", "noise", true))
	}
	st.want("failed MissingConfig at 31s")
}

func TestOnlyAQuietWatchIsReadAgain(t *testing.T) {
	st := newStage(t, tolerance.Settings{})
	var reads []time.Duration
	st.answer = func(*fact.Answer) bool {
		reads = append(reads, st.elapsed)
		return true
	}
	st.begin(append(st.deployment("web", 1, 0), st.pod("web-a", ready)))
	for _, seconds := range []float64{5, 10} {
		st.at(seconds, st.deployment("other", 1, 0)...)
	}
	st.at(60)
	if want := []time.Duration{16 * time.Second}; !slices.Equal(reads, want) {
		t.Errorf("fresh reads at %s, want %s", reads, want)
	}
}
