package symptom

import (
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/clock"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/snapshot"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/state"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Findings are the present symptoms of one workload.
type Findings struct {
	// All are those of the workload and of its target revision's pods, the worst first.
	All []*Symptom
	// OfWorkload is the one that keeps the controller from making pods, or nil.
	OfWorkload *Symptom
	// ChangeAt is when the passing of time alone changes the findings, or zero.
	ChangeAt time.Time

	worstOf map[fact.UID]*Symptom
}

// Find lists what is wrong.
func Find(s *state.State) Findings {
	f := Findings{OfWorkload: ofWorkload(s), worstOf: map[fact.UID]*Symptom{}}
	if f.OfWorkload != nil {
		f.All = append(f.All, f.OfWorkload)
	}
	for _, p := range s.Unsettled {
		if symptoms := ofPod(s, p); len(symptoms) > 0 {
			f.worstOf[p.UID] = symptoms[0]
			f.All = append(f.All, symptoms...)
		}
	}
	if len(f.All) == 0 {
		if symptom := awaitedTermination(s); symptom != nil {
			f.All = append(f.All, symptom)
		}
	}
	sortWorstFirst(f.All)
	for _, symptom := range f.All {
		f.ChangeAt = clock.Sooner(f.ChangeAt, symptom.expires)
	}
	for _, p := range s.Blockers {
		if at, up := s.PodSettlesAt(p); up {
			f.ChangeAt = clock.Sooner(f.ChangeAt, clock.Upcoming(at, s.Now))
		}
	}
	return f
}

// WorstOf is a pod's worst symptom, or nil.
func (f *Findings) WorstOf(p *snapshot.Pod) *Symptom { return f.worstOf[p.UID] }

// IsSick reports whether a pod has a serious symptom.
func (f *Findings) IsSick(p *snapshot.Pod) bool {
	worst := f.WorstOf(p)
	return worst != nil && worst.Serious()
}

// Pulling reports whether an image is on its way to one of the target revision's pods.
func (f *Findings) Pulling() bool {
	return slices.ContainsFunc(f.All, func(s *Symptom) bool { return s.Cause == progress.SlowImagePull || s.Retrying })
}

// BlockedByOldPod reports whether the workload waits for a broken old pod.
func (f *Findings) BlockedByOldPod() bool { return f.OfWorkload != nil && f.OfWorkload.Behind != nil }

func ofWorkload(s *state.State) *Symptom {
	if s.Target.Goal == fact.Vanish {
		return ofDeletion(s)
	}
	if health := s.OperatorError; health != nil {
		return &Symptom{Cause: progress.ResourceFailed, Severity: Retried, Detail: health.Message, Grace: health.Grace}
	}
	if s.CreateError != "" {
		return OfRefusal(s.CreateError)
	}
	if s.ShortOfPods != nil {
		if symptom := refusal(s, s.ShortOfPods); symptom != nil {
			return causeOfRefusal(s, symptom)
		}
	}
	for _, p := range s.Blockers {
		if symptom := blockedBy(s, p); symptom != nil {
			return symptom
		}
	}
	return endedByNode(s)
}

// ofPod lists what keeps a pod from being available, the worst first.
func ofPod(s *state.State, p *snapshot.Pod) []*Symptom {
	var symptoms []*Symptom
	for _, c := range p.Containers {
		if symptom := ofContainer(s, p, c); symptom != nil {
			symptom.Container = c.Container
			symptoms = append(symptoms, symptom)
		}
	}
	if symptom := outsideContainers(s, p); symptom != nil {
		symptoms = append(symptoms, symptom)
	}
	for _, symptom := range symptoms {
		symptom.Pod = p.Pod
		symptom.instance = p.UID
	}
	sortWorstFirst(symptoms)
	return symptoms
}

// blockedBy is the symptom of a workload that waits for a broken old pod which its controller will not replace.
func blockedBy(s *state.State, p *snapshot.Pod) *Symptom {
	if !p.Active() || s.PodSettled(p) {
		return nil
	}
	symptoms := ofPod(s, p)
	if len(symptoms) == 0 {
		return nil
	}
	behind := symptoms[0]
	symptom := *behind
	symptom.Cause = progress.BlockedByOldPod
	symptom.Behind = behind
	symptom.Severity = blockedSeverity(s, p, behind)
	return &symptom
}

// blockedSeverity follows the old pod's own problem, but always leaves the controller a moment to act.
func blockedSeverity(s *state.State, p *snapshot.Pod, behind *Symptom) Severity {
	crashing := behind.Severity == Crashing
	limit := s.StallLimit()
	stalledBeforeRun := !behind.Serious() && p.Seen.Ready.IsZero() && limit > 0 && p.FoundUnreadyFor > limit
	switch {
	case crashing && s.Target.ConfigChanged:
		// It keeps the rules of a crash, and so gets its try with the new configuration.
		return Crashing
	case behind.Severity == Fatal, stalledBeforeRun, crashing && behind.PastLimit():
		return Refused
	case crashing && !behind.Container.Running && behind.Container.Restarts > 0:
		// It is backing off between crashes, which takes too long to count them out.
		return Missing
	}
	return behind.Severity
}

// ofDeletion names what is left of an object that is to be gone.
func ofDeletion(s *state.State) *Symptom {
	switch {
	case s.Complete:
		return nil
	case len(s.OldPods) > 0:
		p := s.OldPods[0]
		return &Symptom{Cause: progress.DeletionBlocked, Pod: p.Pod, Detail: fmt.Sprintf("pod %q is still there%s", p.Ref.Name, heldBy(p.Finalizers))}
	}
	return &Symptom{Cause: progress.DeletionBlocked, Detail: "it is still there" + heldBy(s.Object.Finalizers)}
}

func heldBy(finalizers []string) string {
	if len(finalizers) == 0 {
		return ""
	}
	return ", held by the finalizer " + strings.Join(finalizers, ", ")
}

// awaitedTermination names a terminating pod that keeps the workload from being done, as under the Recreate strategy.
func awaitedTermination(s *state.State) *Symptom {
	lacksPods := s.Lifecycle == kinds.StaysUp && s.Replicas.Updated < s.Desired
	if !lacksPods && s.Surplus() <= 0 {
		return nil
	}
	at := slices.IndexFunc(s.Ignored, func(p *snapshot.Pod) bool { return p.Deleting })
	if at < 0 {
		return nil
	}
	p := s.Ignored[at]
	why := heldBy(p.Finalizers)
	for _, c := range p.Containers {
		if c.Running && c.PreStop {
			why = fmt.Sprintf(", and its container %q has a preStop hook", c.Name)
		}
	}
	return &Symptom{Cause: progress.DeletionBlocked, Pod: p.Pod, Detail: fmt.Sprintf("the old pod %q is still terminating%s", p.Ref.Name, why)}
}
