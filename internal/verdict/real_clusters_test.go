package verdict

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/tolerance"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

func TestANewLivenessProbeMustPassOnce(t *testing.T) {
	probed := func(delay time.Duration, edits ...func(*fact.Container)) fact.Container {
		c := ready
		c.Liveness, c.Started = "GET :8080/live", epoch
		c.LivenessDelay, c.LivenessDue, c.LivenessRound, c.LivenessTries = delay, delay+10*time.Second, 11*time.Second, 3
		for _, edit := range edits {
			edit(&c)
		}
		return c
	}
	const probe = "spec.containers[app].livenessProbe.httpGet.path"
	updatedFrom := func(before *fact.Template) func(*stage) {
		return func(st *stage) {
			having := func(t *fact.Template) func(d, set *fact.Workload) {
				return func(d, set *fact.Workload) { d.Template, set.Template = t, t }
			}
			st.judge.Observe(epoch, found(st.deployment("web", 1, 1, having(before))[0]))
			st.begin(st.deployment("web", 1, 0, having(template("v2", probe))))
			st.at(1, append(st.deployment("web", 1, 1, having(template("v2", probe))), st.pod("web-a", probed(20*time.Second)))...)
		}
	}
	unproved := func(c fact.Container, why string) func(*stage) {
		return func(st *stage) {
			single(c)(st)
			if warnings := strings.Join(st.latest["web"].Warnings, ""); !strings.Contains(warnings, why) {
				st.Errorf("the warnings are %q, want %q", warnings, why)
			}
		}
	}
	check(t, []rule{
		{"in a new workload", tolerance.Settings{}, single(probed(20 * time.Second)), "succeeded at 35s"},
		{"added by an update", tolerance.Settings{}, updatedFrom(template("v1")), "succeeded at 35s"},
		{"an unchanged one is awaited for a new image", tolerance.Settings{}, updatedFrom(template("v1", probe)), "succeeded at 35s"},
		{"and costs no wait with the same program", tolerance.Settings{}, updatedFrom(template("v2", probe, "metadata.labels.x")), "succeeded at 1s"},
		{"unless its container was restarting", tolerance.Settings{}, func(st *stage) {
			st.judge.Observe(epoch, found(st.pod("web-old", crashed(4))))
			st.judge.Observe(epoch, []fact.Observation{{Gone: "web-old"}})
			updatedFrom(template("v2", probe, "metadata.labels.x"))(st)
		}, "succeeded at 35s"},
		{"nor one that readiness proves", tolerance.Settings{}, single(probed(0, func(c *fact.Container) { c.LivenessShared = true })), "succeeded at 1s"},
		{"settle 0 waits for nothing", tolerance.Settings{Settle: new(time.Duration(0))}, single(probed(0)), "succeeded at 1s"},
		{"the wait is no stall", tolerance.Settings{StallTimeout: new(5 * time.Second)}, single(probed(20 * time.Second)), "succeeded at 35s"},
		{"a late one is said to be unproved", tolerance.Settings{}, unproved(probed(2*time.Minute), "may take 2m10s"), "succeeded at 1s"},
		{"so is one that never runs", tolerance.Settings{}, unproved(probed(0, func(c *fact.Container) {
			c.UndeclaredPorts = map[string]string{"liveness": "htpp"}
		}), `no port named "htpp"`), "succeeded at 1s"},
	})
}

func TestAutoscalersOfTheRun(t *testing.T) {
	idled := func(c fact.Container) func(*stage) {
		return func(st *stage) {
			st.begin(st.deployment("web", 1, 0), func(target *fact.Target) { target.MayIdle = true })
			st.at(1, st.pod("web-a", c))
			st.at(5, append(st.deployment("web", 0, 0), fact.Observation{Gone: "web-a"})...)
		}
	}
	check(t, []rule{
		{"the minimum is waited for", tolerance.Settings{}, func(st *stage) {
			st.begin(append(st.deployment("web", 1, 1), st.pod("web-a", ready)), func(target *fact.Target) { target.MinReplicas = 2 })
			st.at(15, st.deployment("web", 2, 1)...)
			st.at(20, append(st.deployment("web", 2, 2), st.pod("web-b", ready))...)
		}, "succeeded at 20s"},
		{"but none acts on zero", tolerance.Settings{}, func(st *stage) {
			st.begin(st.deployment("web", 0, 0), func(target *fact.Target) { target.MinReplicas = 2 })
		}, "succeeded at 0s"},
		{"one that may idle the workload is not someone else", tolerance.Settings{}, idled(starting), "succeeded at 5s"},
		{"though nothing is proved", tolerance.Settings{Strict: true}, idled(starting), "failed NotVerified at 5s"},
		{"and a crash is not forgotten", tolerance.Settings{}, idled(crashed(1)), "superseded ScaledToZero at 5s"},
	})
}

func TestAnImageTriggerIsNotSomeoneElse(t *testing.T) {
	rewritten := func(next *fact.Template) func(*stage) {
		return func(st *stage) {
			// The trigger resolves to the image that ran before, so the template is an earlier one.
			st.judge.Observe(epoch, found(st.deployment("web", 1, 1, func(d, _ *fact.Workload) { d.Template = next })[0]))
			st.begin(st.deployment("web", 1, 0), func(target *fact.Target) { target.Triggered = []string{"spec.containers[app].image"} })
			st.at(5, append(st.deployment("web", 1, 1, func(d, set *fact.Workload) { d.Template, set.Template = next, next }), st.pod("web-a", ready))...)
		}
	}
	check(t, []rule{
		{"its image is followed", tolerance.Settings{}, rewritten(template("sha256")), "succeeded at 5s"},
		{"more than that is not", tolerance.Settings{}, rewritten(template("sha256", "spec.nodeName")), "superseded Replaced at 5s"},
	})
}

func TestNotFoundCanHeal(t *testing.T) {
	backingOff := fact.Container{Waiting: "ImagePullBackOff"}
	pullsTwice := func(st *stage) {
		single(noImage)(st)
		st.at(3, st.pod("web-a", backingOff))
		st.at(14, st.pod("web-a", noImage))
	}
	slowRetry := func(c fact.Container) func(*stage) {
		return func(st *stage) {
			single(c)(st)
			st.at(12, st.event("web-a", "Pulling", "", true))
			st.at(200)
			st.wantHold("web", "under way")
			st.at(201, append(st.deployment("web", 1, 1), st.pod("web-a", ready))...)
		}
	}
	check(t, []rule{
		{"the second failed pull fails", tolerance.Settings{}, pullsTwice, "failed ImageNotFound at 14s"},
		{"also if only its event shows it", tolerance.Settings{}, func(st *stage) {
			single(noImage)(st)
			again := st.event("web-a", "Failed", `Failed to pull image "app:v1"`, true)
			again.Event.Count = 2
			st.at(12, again)
		}, "failed ImageNotFound at 12s"},
		{"or if nothing does", tolerance.Settings{}, single(noImage), "failed ImageNotFound at 31s"},
		{"a grace replaces the count", tolerance.Settings{Grace: new(time.Minute)}, pullsTwice, "failed ImageNotFound at 1m1s"},
		{"and 0 fails on first sight", tolerance.Settings{Grace: new(time.Duration(0))}, pullsTwice, "failed ImageNotFound at 1s"},
		{"a retry that downloads is waited for", tolerance.Settings{}, slowRetry(noImage), "succeeded at 3m21s"},
		{"after a denied pull too", tolerance.Settings{}, slowRetry(fact.Container{Waiting: "ErrImagePull", WaitingMessage: "401 Unauthorized"}), "succeeded at 3m21s"},
	})
}

func TestRefusalsThatPassByThemselves(t *testing.T) {
	refused := func(message string) func(*stage) {
		return func(st *stage) {
			st.begin(st.deployment("web", 1, 0, func(_, set *fact.Workload) { set.Status.Replicas = 0 }))
			st.at(1, st.event("web-1", "FailedCreate", message, true))
		}
	}
	check(t, []rule{
		{"a claim", tolerance.Settings{}, refused("create Pod db-0 in StatefulSet db failed error: pvc data-db-0 is being deleted"), "stalled VolumeUnavailable at 10m0s"},
		{"a quota", tolerance.Settings{}, refused("Internal error occurred: resource quota evaluation timed out"), "stalled AdmissionUnavailable at 10m0s"},
		{"the server", tolerance.Settings{}, refused("the server has received too many requests and has asked us to try again later"), "stalled AdmissionUnavailable at 10m0s"},
		{"but not a policy", tolerance.Settings{}, refused(`pods "web-a" is forbidden: violates PodSecurity`), "failed ReplicaFailure at 12s"},
	})
}

func TestPodsThatTheirNodeEnds(t *testing.T) {
	const pressure, disk = "Evicted: The node was low on resource: memory.", "Evicted: Pod ephemeral local storage usage exceeds the total limit"
	endedFor := func(message string) func(*fact.Pod) {
		return func(p *fact.Pod) { p.Phase, p.Message = fact.PodFailed, message }
	}
	// Each pod appears 10s after the one before, and is ended a second later.
	inTurn := func(c fact.Container, messages ...string) func(*stage) {
		return func(st *stage) {
			st.begin(st.deployment("web", 1, 0))
			for i, message := range messages {
				name := fmt.Sprint("web-", i, "x")
				st.at(float64(10*i+1), st.pod(name, c))
				st.at(float64(10*i+2), st.pod(name, fact.Container{}, endedFor(message)))
			}
		}
	}
	const full = "OutOfcpu: Node didn't have enough resource"
	check(t, []rule{
		{"the third eviction fails", tolerance.Settings{}, inTurn(starting, disk, disk, disk), "failed PodEvicted at 22s"},
		{"not for different reasons", tolerance.Settings{}, inTurn(starting, pressure, "Preempting: for a critical pod", "Terminated: shutdown"), "stalled NoProgress at 10m1s"},
		{"a pod's own limit explains a stall", tolerance.Settings{}, inTurn(starting, disk), "stalled PodEvicted at 10m1s"},
		{"rejections get the time of a refusal", tolerance.Settings{}, inTurn(fact.Container{}, full, full, full), "failed PodRejected at 33s"},
		{"and are over once a pod is let in", tolerance.Settings{}, func(st *stage) {
			inTurn(fact.Container{}, full, full, full)(st)
			st.at(25, st.pod("web-z", creating))
			st.at(60, append(st.deployment("web", 1, 1), st.pod("web-z", ready))...)
		}, "succeeded at 1m0s"},
		{"or waits for a node with room", tolerance.Settings{}, func(st *stage) {
			inTurn(fact.Container{}, full, full, full)(st)
			st.at(25, st.pod("web-z", fact.Container{}, func(p *fact.Pod) { p.Node, p.Message = "", "0/1 nodes are available" }))
			st.at(90, append(st.deployment("web", 1, 1), st.pod("web-z", ready))...)
		}, "succeeded at 1m30s"},
		{"pods that are evicted together count once", tolerance.Settings{}, func(st *stage) {
			st.begin(st.deployment("web", 3, 0))
			st.at(1, st.pod("web-a", starting), st.pod("web-b", starting), st.pod("web-c", starting))
			for i, name := range []string{"web-a", "web-b", "web-c"} {
				st.at(float64(5+i), st.pod(name, fact.Container{}, endedFor(pressure)))
			}
		}, "stalled NoProgress at 10m1s"},
	})
}

func TestAProbeWithoutItsProgram(t *testing.T) {
	answers := func(message string) func(*stage) {
		return func(st *stage) {
			single(starting)(st)
			st.at(2, st.event("web-a", "Unhealthy", "Readiness probe failed: "+message, true))
		}
	}
	check(t, []rule{
		{"by its path", tolerance.Settings{}, answers(`exec: "/bin/check": stat /bin/check: no such file or directory: unknown`), "failed ProbeFailing at 17s"},
		{"under crun", tolerance.Settings{}, answers("executable file `curl` not found in $PATH"), "failed ProbeFailing at 17s"},
		{"in a shell", tolerance.Settings{}, answers("/bin/sh: 1: curl: not found"), "failed ProbeFailing at 17s"},
		{"a file that it cannot open may yet come", tolerance.Settings{}, answers("cat: can't open '/tmp/ready': No such file or directory"), "stalled ProbeFailing at 10m1s"},
	})
}

func TestACrashLoopWaitsForAServiceThatItNames(t *testing.T) {
	ranAt := func(exits, second int) fact.Container {
		c := crashed(exits)
		c.Exit.Started = epoch.Add(time.Duration(second) * time.Second)
		return c
	}
	// readyAt answers as a Service whose pods become ready at that second.
	readyAt := func(second int, st *stage) {
		st.answer = func(a *fact.Answer) bool {
			if !a.ServiceFor.IsZero() {
				a.Service = &fact.Service{Ref: progress.Ref{Kind: "Service", Name: "db"}}
				if since := epoch.Add(time.Duration(second) * time.Second); !st.now().Before(since) {
					a.Service.ReadySince = since
				}
			}
			return true
		}
	}
	check(t, []rule{
		{"until a run has failed that began after it was up", tolerance.Settings{}, func(st *stage) {
			readyAt(30, st)
			single(ranAt(3, 0))(st)
			st.at(20)
			st.wantHold("web", `the pods of service "db"`)
			st.at(36, st.pod("web-a", ranAt(4, 35)))
			st.wantHold("web", "one more try")
			st.at(80, st.pod("web-a", ranAt(5, 79)))
		}, "failed CrashLoop at 1m20s"},
		{"one that has long been up holds nothing", tolerance.Settings{}, func(st *stage) {
			readyAt(-3600, st)
			single(ranAt(3, 0))(st)
		}, "failed CrashLoop at 1s"},
		{"one that never comes up ends in a stall", tolerance.Settings{}, func(st *stage) {
			readyAt(100_000, st)
			single(ranAt(3, 0))(st)
		}, "stalled CrashLoop at 10m1s"},
		{"nor is it waited for without holds", tolerance.Settings{Grace: new(time.Duration(0))}, func(st *stage) {
			readyAt(30, st)
			single(ranAt(3, 0))(st)
		}, "failed CrashLoop at 1s"},
	})
}
