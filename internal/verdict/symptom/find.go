package symptom

import (
	"slices"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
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
	f := Findings{OfWorkload: ofWorkload(s)}
	if f.OfWorkload != nil {
		f.All = append(f.All, f.OfWorkload)
	}
	for _, p := range s.Unsettled {
		if symptoms := ofPod(s, p); len(symptoms) > 0 {
			if f.worstOf == nil {
				f.worstOf = map[fact.UID]*Symptom{}
			}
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
	if s.OperatorError != nil {
		return ofOperator(s.OperatorError)
	}
	if s.CreateError != "" {
		return OfRefusal(s.CreateError)
	}
	if s.ShortOfPods != nil {
		if symptom := refusal(s, s.ShortOfPods); symptom != nil {
			return symptom
		}
	}
	for _, p := range s.Blockers {
		if symptom := blockage(s, p); symptom != nil {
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
		symptom.episode = p.UID
	}
	sortWorstFirst(symptoms)
	return symptoms
}
