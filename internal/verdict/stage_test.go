package verdict

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/tolerance"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// These tests are about the rules' own clocks and memory, and about what one node cannot show. How the rules read
// real controllers and kubelets is tested on recordings, in test/replay.

var epoch = time.Date(2026, 1, 1, 0, 0, 0, 0, time.UTC)

// stage plays the cluster and the clock for a judge.
type stage struct {
	testing.TB
	judge   *Judge
	elapsed time.Duration
	wake    time.Time
	version uint64
	end     *End
	endedAt time.Duration
	latest  map[string]*Status
	// answer may edit the answer to a lookup, and withholds it by returning false.
	answer func(*fact.Answer) bool
}

func newStage(t testing.TB, settings tolerance.Settings) *stage {
	return &stage{TB: t, judge: NewJudge(tolerance.Limits{Set: settings, Default: tolerance.Current()}, epoch), latest: map[string]*Status{}}
}

func (st *stage) now() time.Time { return epoch.Add(st.elapsed) }

func (st *stage) meta(kind schema.GroupKind, name, owner string) fact.Meta {
	st.version++
	return fact.Meta{
		Ref: progress.Ref{Group: kind.Group, Kind: kind.Kind, Namespace: "shop", Name: name}, UID: fact.UID(name), Owner: fact.UID(owner),
		Version: st.version, Created: epoch.Add(-time.Hour),
	}
}

func template(image string, more ...string) *fact.Template {
	t := &fact.Template{Hash: image + strings.Join(more, ","), Fields: map[string]string{"spec.containers[app].image": image}}
	for _, path := range more {
		t.Fields[path] = "x"
	}
	return t
}

// deployment is a Deployment whose only ReplicaSet is NAME-1, with that many of its pods available.
func (st *stage) deployment(name string, desired, available int, edits ...func(d, set *fact.Workload)) []fact.Observation {
	status := fact.Status{ObservedGeneration: 1, Replicas: desired, Updated: desired, Ready: available, Available: available}
	d := &fact.Workload{
		Meta: st.meta(kinds.Deployment, name, ""), Generation: 1, Revision: 1, Desired: desired, Template: template("v1"),
		ProgressDeadline: 10 * time.Minute, Status: status,
	}
	set := &fact.Workload{Meta: st.meta(kinds.ReplicaSet, name+"-1", name), Revision: 1, Desired: desired, Template: template("v1"), Status: status}
	for _, edit := range edits {
		edit(d, set)
	}
	return []fact.Observation{{Workload: d}, {Workload: set}}
}

// pod is a pod of the Deployment whose name its own starts with.
func (st *stage) pod(name string, c fact.Container, edits ...func(*fact.Pod)) fact.Observation {
	owner, _, _ := strings.Cut(name, "-")
	c.Name, c.Image = "app", "app:v1"
	p := &fact.Pod{Meta: st.meta(kinds.Pod, name, owner+"-1"), Node: "a", Initialized: true, Ready: c.Ready, Containers: []fact.Container{c}}
	for _, edit := range edits {
		edit(p)
	}
	return fact.Observation{Pod: p}
}

func (st *stage) event(about, reason, message string, fresh bool) fact.Observation {
	st.version++
	return fact.Observation{Event: &fact.Event{
		About: fact.UID(about), Container: "app", Version: st.version, Reason: reason, Message: message, Warning: true, Fresh: fresh, Last: st.now(),
	}}
}

func on(node string) func(*fact.Pod) { return func(p *fact.Pod) { p.Node = node } }

var (
	creating   = fact.Container{Waiting: "ContainerCreating", Readiness: "exec"}
	starting   = fact.Container{Running: true, Readiness: "exec"}
	ready      = fact.Container{Running: true, Ready: true, Readiness: "exec"}
	unprobed   = fact.Container{Running: true, Ready: true}
	noSecret   = fact.Container{Waiting: "CreateContainerConfigError", WaitingMessage: `secret "login" not found`}
	wrongImage = fact.Container{Waiting: "ErrImagePull", WaitingMessage: `no match for platform in manifest: not found`}
	noImage    = fact.Container{Waiting: "ErrImagePull", WaitingMessage: `failed to resolve reference "app:v1": app:v1: not found`}
)

func crashed(exits int) fact.Container {
	return fact.Container{Restarts: exits - 1, Waiting: "CrashLoopBackOff", Exit: &fact.Exit{Code: 1, Started: epoch, Finished: epoch}}
}

// found marks updates as older than the run.
func found(updates ...fact.Observation) []fact.Observation {
	for i := range updates {
		updates[i].Found, updates[i].ServerTime = true, epoch
	}
	return updates
}

// begin delivers the updates, and starts a batch with the Deployments in it.
func (st *stage) begin(updates []fact.Observation, edits ...func(*fact.Target)) {
	st.judge.Observe(st.now(), updates)
	var batch fact.Batch
	for _, o := range updates {
		if o.Workload != nil && o.Workload.Owner == "" {
			target := fact.Target{Workload: o.Workload}
			for _, edit := range edits {
				edit(&target)
			}
			batch.Targets = append(batch.Targets, target)
		}
	}
	st.judge.Begin(st.now(), batch)
	st.see()
}

// see delivers updates now, and answers the lookups that follow from it.
func (st *stage) see(updates ...fact.Observation) {
	if st.end != nil {
		return
	}
	st.judge.Observe(st.now(), updates)
	a := st.judge.Assess(st.now())
	st.wake, st.end, st.endedAt = a.Wake, a.End, st.elapsed
	for _, status := range a.Changed {
		st.latest[status.Workload.Ref.Name] = status
	}
	var answers []fact.Observation
	for _, question := range a.Lookups {
		if answer := (&fact.Answer{Lookup: question}); st.answer == nil || st.answer(answer) {
			answers = append(answers, fact.Observation{Answer: answer})
		}
	}
	if answers != nil {
		st.see(answers...)
	}
}

// at lets time pass until that many seconds, waking the judge only when it asks, then delivers the updates.
func (st *stage) at(seconds float64, updates ...fact.Observation) {
	until := time.Duration(seconds * float64(time.Second))
	for st.end == nil && !st.wake.IsZero() && st.wake.Sub(epoch) <= until {
		if !st.wake.After(st.now()) {
			st.Fatalf("at %s, the judge asks to be woken at %s", st.elapsed, st.wake.Sub(epoch))
		}
		st.elapsed = st.wake.Sub(epoch)
		st.see()
	}
	st.elapsed = until
	if updates != nil {
		st.see(updates...)
	}
}

// want lets time run out, and checks the ending, written as "failed CrashLoop at 12s".
func (st *stage) want(ending string) {
	st.Helper()
	st.at((24 * time.Hour).Seconds())
	got := "no end"
	if st.end != nil {
		words := []string{string(st.end.Outcome)}
		if decisive := st.end.Decisive; decisive != nil && decisive.Evidence().Cause != "" {
			words = append(words, string(decisive.Evidence().Cause))
		}
		got = fmt.Sprintf("%s at %s", strings.Join(words, " "), st.endedAt)
	}
	if got != ending {
		st.Errorf("got %q, want %q", got, ending)
	}
}

func (st *stage) wantHold(name, awaited string) {
	st.Helper()
	if hold := st.latest[name].Hold; st.end != nil || hold == nil || !strings.Contains(hold.For, awaited) {
		st.Fatalf("at %s, the end is %+v and the hold %+v; want a hold for %q", st.elapsed, st.end, hold, awaited)
	}
}
