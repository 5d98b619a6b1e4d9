package hold

import (
	"cmp"
	"fmt"
	"iter"
	"slices"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/snapshot"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/symptom"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Peer is what the other workloads of a batch may be waiting for from one of them.
type Peer struct {
	Ref progress.Ref

	// starting says that it is not up yet, and that nothing says that it will not be.
	starting bool
	// retrying says that its operator has met an error, and may yet get over it.
	retrying bool
	// cameUp is when it was last seen to come up.
	cameUp  time.Time
	wasDown bool
	// OnLastTry says that it crashes too, and is having its one more try.
	OnLastTry bool
	// freeingQuota says that its pods are about to give back what they use, and freedQuota when they last had.
	freeingQuota bool
	freedQuota   time.Time
}

// Update takes the workload's present state.
func (p *Peer) Update(w *Workload) {
	if w.Up && p.wasDown {
		p.cameUp = w.Now
	}
	// Until its controller has answered, a workload that is up only seems to be down.
	mayBeUp := !w.Observed && w.Object.Status.Available > 0
	p.wasDown = !w.Up && !mayBeUp
	p.starting = isStarting(w)
	p.retrying = w.OperatorError != nil
	p.setFreeingQuota(isFreeingQuota(w), w.Now)
}

// Withdraw ends all waiting for a workload that is no longer looked at.
func (p *Peer) Withdraw(now time.Time) {
	p.starting = false
	p.retrying = false
	p.OnLastTry = false
	p.setFreeingQuota(false, now)
}

func (p *Peer) setFreeingQuota(freeing bool, now time.Time) {
	if p.freeingQuota && !freeing {
		p.freedQuota = now
	}
	p.freeingQuota = freeing
}

func isStarting(w *Workload) bool {
	if w.Up || w.Result != nil || w.Target.Goal == fact.Vanish || w.Target.Skip {
		return false
	}
	return !slices.ContainsFunc(w.All, func(s *symptom.Symptom) bool {
		// A container that runs again after a tolerated crash may well come up.
		recovering := s.Severity == symptom.Crashing && s.Behind == nil && s.Container.Running && !s.PastLimit()
		return s.Serious() && !recovering
	})
}

func isFreeingQuota(w *Workload) bool {
	terminating := func(p *snapshot.Pod) bool { return p.Deleting }
	if slices.ContainsFunc(w.Pods, terminating) || slices.ContainsFunc(w.OldPods, terminating) {
		return true
	}
	// A healthy pod frees quota by ending, or by becoming available so that an old pod can go.
	replacesOldPod := w.Replicas.Old > 0 && w.Replicas.Available < w.Replicas.Updated
	willFreeQuota := w.Lifecycle == kinds.RunsToCompletion || replacesOldPod
	return willFreeQuota && slices.ContainsFunc(w.Pods, func(p *snapshot.Pod) bool { return p.Active() && !w.IsSick(p) })
}

// DependsOnPeers reports whether an update of another workload can change what Decide makes of this one.
func (w *Workload) DependsOnPeers() bool {
	return slices.ContainsFunc(w.All, func(s *symptom.Symptom) bool {
		fixableByOthers := mayNeedOthers(s) || mayFitLater(s)
		return s.Serious() && fixableByOthers
	})
}

// others yields the other workloads of the batch. A workload never waits for the custom resource that owns it.
func (w *Workload) others() iter.Seq[*Peer] {
	return func(yield func(*Peer) bool) {
		for _, peer := range w.Peers {
			isOwner := w.Owner != nil && peer == w.Owner.Self
			if peer != w.Self && !isOwner && !yield(peer) {
				return
			}
		}
	}
}

// mayNeedOthers reports whether another workload could fix the symptom, by serving or by supplying configuration.
func mayNeedOthers(s *symptom.Symptom) bool {
	lacksConfig := s.Cause == progress.MissingConfig || !s.Needs.IsZero()
	isUnready := s.OldStartTime != nil
	return s.Severity == symptom.Crashing || s.Severity == symptom.Retried || lacksConfig || isUnready || s.Behind != nil
}

// dependencyStarting holds a crash loop, missing configuration or an operator's error while another workload of the
// run is on its way up.
func dependencyStarting(c *Case) *Hold {
	if !mayNeedOthers(c.Symptom) {
		return nil
	}
	for other := range c.others() {
		// Two operators that both retry would hold each other for ever.
		mayRecover := other.retrying && c.Symptom.Severity != symptom.Retried
		if other.starting || mayRecover {
			return &Hold{For: other.Ref.Title() + ", which it may need"}
		}
	}
	return nil
}

// oneMoreTry holds a crash loop until a run of the container has failed that began after what it may need had arrived.
func oneMoreTry(c *Case) *Hold {
	if c.Symptom.Severity != symptom.Crashing {
		return nil
	}
	arrived, since := c.lastArrival()
	if arrived.IsZero() || c.Symptom.Reported.After(arrived.Add(c.Limits.Default.ReportingLag)) {
		return nil
	}
	return &Hold{For: fmt.Sprintf("one more try of container %q, %s", c.Symptom.Container.Name, since), LastTry: true}
}

// dependencyOnItsLastTry holds a crash loop while another workload has its own one more try, so that each link of a
// chain gets its turn.
func dependencyOnItsLastTry(c *Case) (hold *Hold) {
	if c.Symptom.Severity != symptom.Crashing {
		return nil
	}
	for other := range c.others() {
		if other.OnLastTry {
			hold = &Hold{For: other.Ref.Title() + ", which it may need, to have its own last try"}
		}
	}
	return hold
}

const (
	// servicePoll is how often a Service is looked up while its pods start.
	servicePoll = 5 * time.Second
	// serviceLag is how long kube-proxy and DNS may take to lead to a pod that has become ready.
	serviceLag = 10 * time.Second
)

// serviceStarting holds a crash loop while the pods of a Service that the container names are starting, which someone
// else may be deploying. Once they are ready, the container gets one more try.
func serviceStarting(c *Case) *Hold {
	if c.Symptom.Cause != progress.CrashLoop || c.AtOnce {
		return nil
	}
	// The pods of one revision name the same Services, so one lookup does for all. The earliest crash is the one
	// that stays the same while other pods go on crashing.
	first := slices.MinFunc(c.Symptom.WithAlike(c.All), func(a, b *symptom.Symptom) int {
		return cmp.Or(cmp.Compare(b.Exits, a.Exits), cmp.Compare(a.Run.Finished, b.Run.Finished), cmp.Compare(a.Run.Pod, b.Run.Pod))
	})
	question := fact.Lookup{Namespace: c.Namespace(), ServiceFor: first.Run}
	answer := c.Snapshot.Answer(question, time.Time{})
	switch {
	case answer == nil:
		return &Hold{Lookup: &question}
	case answer.Service == nil:
		return nil
	}
	service := answer.Service
	if service.ReadySince.IsZero() {
		hold := &Hold{For: "the pods of " + service.Ref.Title() + ", which it names, to start", RecheckAt: answer.Asked.Add(servicePoll)}
		if !c.Now.Before(hold.RecheckAt) {
			hold.Lookup = &question
		}
		return hold
	}
	if c.Symptom.Container.Exit.Started.After(service.ReadySince.Add(serviceLag)) {
		return nil
	}
	return &Hold{For: fmt.Sprintf("one more try of container %q, now that %s is up", c.Symptom.Container.Name, service.Ref.Title()), LastTry: true}
}

// lastArrival is when the last thing that may fix the symptom arrived, or zero. since says what that was.
func (c *Case) lastArrival() (arrived time.Time, since string) {
	if !mayNeedOthers(c.Symptom) {
		return arrived, ""
	}
	if c.Target.ConfigChanged {
		arrived, since = c.Began, "with its new configuration"
	}
	for other := range c.others() {
		if other.cameUp.After(arrived) {
			arrived, since = other.cameUp, "now that "+other.Ref.Title()+" is up"
		}
	}
	return arrived, since
}
