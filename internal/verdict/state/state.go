// Package state works out where a workload's rollout stands: its status, checked against its pods.
package state

import (
	"fmt"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/clock"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/snapshot"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// State is where one workload stands at one moment.
type State struct {
	kinds.Input
	kinds.Rollout

	Replicas    progress.Replicas
	Initialized int
	// Required is how many available pods make a success.
	Required int
	// Up says that the workload can serve others: it has completed, or has a pod available.
	Up bool

	// Judged are the target revision's pods that count, and Unsettled those of them that may show symptoms.
	Judged, Unsettled []*snapshot.Pod
	// Ignored are the pods that are never blamed: old, terminating or evicted ones.
	Ignored []*snapshot.Pod

	// Settling says that only uptime is missing, and SettledAt when the last counted pod had been up for long enough.
	Settling  bool
	SettledAt time.Time
	// KeptSettling says that an old pod which stays has not been up for long enough.
	KeptSettling bool
	// AwaitedLiveness names a container whose new liveness probe has yet to answer.
	AwaitedLiveness string
	// Warnings qualify a success, and follow the title.
	Warnings []string
	// Lagging is the feed whose updates would make status and pods agree. It is zero if they do.
	Lagging fact.Feed
}

// Of works out the state.
func Of(in kinds.Input) *State {
	s := &State{Input: in}
	if in.Target.Goal == fact.Vanish {
		s.Rollout = deletion(&s.Input)
	} else {
		s.Rollout = in.Kind.Rollout(&s.Input)
	}
	s.countPods()
	if s.Lifecycle == kinds.RunsToCompletion {
		s.countTasks()
	} else {
		s.countReplicas()
	}
	if s.Result != nil && s.Result.Good() {
		s.Up = true
	}
	return s
}

// Namespace is the workload's.
func (s *State) Namespace() string { return s.Object.Ref.Namespace }

// countPods makes the counts that every lifecycle has.
func (s *State) countPods() {
	s.Replicas.Desired = s.Desired
	s.Replicas.Old = snapshot.CountActive(s.OldPods)
	s.Ignored = append(s.Ignored, s.OldPods...)
	for _, p := range s.Pods {
		if !p.Active() {
			continue
		}
		s.Replicas.Updated++
		if p.Initialized {
			s.Initialized++
		}
		if p.Ready {
			s.Replicas.Ready++
		}
	}
}

// countTasks is for a workload that runs to completion. Its ended pods still count, and uptime does not.
func (s *State) countTasks() {
	s.Required = s.Desired
	s.Replicas.Available = s.Available
	for _, p := range s.Pods {
		if !p.Deleting {
			s.Judged = append(s.Judged, p)
		}
		if p.Active() || p.Phase == fact.PodFailed {
			s.Unsettled = append(s.Unsettled, p)
		}
	}
}

// IsTask reports whether a container is meant to end.
func (s *State) IsTask(c *snapshot.Container) bool {
	if c.Regular() {
		return s.Lifecycle == kinds.RunsToCompletion
	}
	return c.Init
}

// OwnStallLimit is how long the workload may go without progress unless the user says otherwise.
func (s *State) OwnStallLimit() time.Duration {
	return s.Object.OwnStallLimit(s.Limits.Default.StallLimit)
}

// StallLimit is how long the workload may go without progress, with 0 for no limit.
func (s *State) StallLimit() time.Duration { return s.Limits.StallLimit(s.OwnStallLimit()) }

// BelowMinimum reports whether the workload's autoscaler has yet to raise its count. None acts on a count of zero.
func (s *State) BelowMinimum() bool {
	return s.Object.Desired > 0 && s.Object.Desired < s.Target.MinReplicas
}

// Surplus counts the pods beyond the desired count, terminating ones included, if the workload is done only without them.
func (s *State) Surplus() int {
	scaledToZero := s.Kind.Scales && s.Object.Desired == 0 && s.Target.Goal != fact.Vanish
	switch {
	case s.IsCanaryTarget:
		// Its own pods are not the ones that serve.
		return 0
	case s.Target.Goal != fact.Shrink && !scaledToZero:
		return 0
	case s.StatusOnly:
		return s.Object.Status.Replicas - s.Object.Desired
	}
	present := func(p *snapshot.Pod) bool { return p.Deleting || !p.Ended() }
	return snapshot.Count(s.Pods, present) + snapshot.Count(s.OldPods, present) - s.Object.Desired
}

// RolledOut reports whether there is evidence of success for a workload that stays up, and what qualifies it.
// provenWith is the count of pods with which it has succeeded before, or 0.
func (s *State) RolledOut(provenWith int) (caveat string, ok bool) {
	if !s.Observed || s.Gated || s.KeptSettling || s.Surplus() > 0 || s.BelowMinimum() || s.AwaitedLiveness != "" {
		return "", false
	}
	available := s.Replicas.Available
	allAvailable := s.Complete && available >= s.Desired
	scaledUpSinceSuccess := provenWith > 0 && s.Desired > provenWith && available >= provenWith
	switch {
	case allAvailable, scaledUpSinceSuccess:
		return s.Caveat, true
	case s.Required < s.Desired && available >= s.Required:
		return fmt.Sprintf("has %d of %d new pods available, which is enough for min-ready %s", available, s.Desired, s.Limits.Set.MinReady), true
	}
	return "", false
}

// Waiting is what is still awaited: the controller's work, and then whatever else success needs.
func (s *State) Waiting() kinds.Wait {
	switch {
	case !s.Wait.IsZero():
		return s.Wait
	case s.Surplus() > 0:
		return kinds.WaitTo(s.Object.Ref, "scale down: %s left to terminate", kinds.Pods(s.Surplus()))
	case s.BelowMinimum():
		return kinds.WaitTo(s.Object.Ref, "be scaled to %d by its autoscaler", s.Target.MinReplicas)
	case s.Settling:
		return s.settleWait().OnAvailability()
	}
	return kinds.Wait{}
}

// countReplicas is for a workload that stays up. Its ended pods were evicted, and are replaced.
func (s *State) countReplicas() {
	up, settled := 0, 0
	for _, p := range s.Pods {
		if !p.Active() {
			s.Ignored = append(s.Ignored, p)
			continue
		}
		s.Judged = append(s.Judged, p)
		isUp, isSettled := s.noteUptime(p)
		if isUp {
			up++
		}
		if isSettled {
			settled++
		} else {
			s.Unsettled = append(s.Unsettled, p)
		}
	}
	for _, p := range s.KeptPods {
		// One that is not up shows in the controller's count.
		if isUp, isSettled := s.noteUptime(p); isUp && !isSettled {
			s.KeptSettling = true
		}
	}

	s.Replicas.Available = min(settled, s.Available)
	if s.StatusOnly && s.Target.Goal != fact.Vanish {
		s.countFromStatus()
	}
	s.Required = s.Limits.RequiredPods(s.Desired)
	s.Up = s.Observed && s.Replicas.Available >= min(1, s.Desired)
	s.Lagging = s.laggingFeed()
	s.checkNewLiveness()

	enoughAreUp := up >= min(s.Required, s.Replicas.Updated)
	minReadyMet := s.Required < s.Desired && up >= s.Required && !s.Gated
	onlyUptimeMissing := s.Complete || minReadyMet
	needsTime := up > settled || s.AwaitedLiveness != ""
	newPodsSettling := s.Observed && needsTime && enoughAreUp && onlyUptimeMissing
	keptPodsSettling := s.Complete && s.KeptSettling
	s.Settling = newPodsSettling || keptPodsSettling
}

// noteUptime records when a pod settles: in SettledAt if that has passed, and otherwise in RecheckAt.
func (s *State) noteUptime(p *snapshot.Pod) (up, settled bool) {
	at, up := s.PodSettlesAt(p)
	if !up {
		return false, false
	}
	if s.Now.Before(at) {
		s.RecheckAt = clock.Sooner(s.RecheckAt, at)
		return true, false
	}
	s.SettledAt = clock.Later(s.SettledAt, at)
	return true, true
}

func (s *State) countFromStatus() {
	s.Replicas.Updated = s.Updated
	s.Replicas.Ready = s.Available
	s.Replicas.Available = s.Available
	s.Replicas.Old = max(s.Replicas.Old, s.Object.Status.Replicas-s.Updated)
}

func (s *State) laggingFeed() fact.Feed {
	podsAreDone := s.Replicas.Ready >= s.Desired && s.Replicas.Old == 0
	statusIsBehind := podsAreDone && !s.Complete
	switch {
	case s.StatusOnly, s.Gated && s.Busy:
	case !s.Observed || statusIsBehind:
		return fact.FeedOf(s.Object.Ref)
	case s.Complete && !podsAreDone:
		return kinds.Feed(kinds.Pod, s.Namespace())
	case s.Complete && s.Available < s.Desired:
		return kinds.Feed(s.Kind.Revisions, s.Namespace())
	}
	return fact.Feed{}
}

// deletion stands in for the kind's Rollout when the goal is that an object, and its pods at any depth, are gone.
func deletion(in *kinds.Input) kinds.Rollout {
	object := in.Object
	r := kinds.Rollout{Observed: true, StatusOnly: true, Done: "is gone", OldPods: in.Snapshot.PodsBelow(object.UID)}
	switch {
	case len(r.OldPods) > 0:
		r.Wait = kinds.WaitTo(object.Ref, "be deleted: %s left", kinds.Pods(len(r.OldPods)))
	case !in.Snapshot.Gone(object.UID):
		r.Wait = kinds.WaitTo(object.Ref, "be deleted")
	default:
		r.Complete = true
	}
	return r
}
