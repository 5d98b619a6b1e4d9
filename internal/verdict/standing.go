package verdict

import (
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Standing is where one target stands.
type Standing struct {
	Target   *Target
	Workload *fact.Workload
	// Outcome is Unfinished until there is a verdict. A success can be withdrawn while the round lasts.
	Outcome progress.Outcome
	Elapsed time.Duration
	// Line says what is awaited, in kubectl's words where it has some.
	Line     string
	Replicas progress.Replicas
	// Pods are the target revision's, without the terminating ones.
	Pods []PodStanding
	// Trouble is a symptom of the workload itself.
	Trouble *Symptom
	Hold    *progress.Hold
	// StallsAt is zero if the workload cannot stall now.
	StallsAt time.Time
	// Warnings only ever grow.
	Warnings []string
	// Finite is a workload that succeeds by ending.
	Finite bool

	subject *subject
}

// PodStanding is where one pod stands.
type PodStanding struct {
	*fact.Pod
	// Step is the furthest that it has come, and empty before it is scheduled.
	Step progress.PodStep
	// Pulling is the container whose image is on its way.
	Pulling *fact.Container
	// Symptom is its worst, or nil.
	Symptom *Symptom
	// Found says that it is older than the run.
	Found bool
}

func (s *subject) standing(at time.Time) *Standing {
	standing := &Standing{
		Target: s.target, Workload: s.workload.Workload, Outcome: progress.Unfinished, Elapsed: at.Sub(s.round.began),
		Line: s.line(), Replicas: s.census.replicas, Trouble: s.reading.trouble, Warnings: s.warnings,
		Finite: s.reading.finite, subject: s,
	}
	if s.ending != nil {
		standing.Elapsed = s.ended.Sub(s.round.began)
		if !s.round.atOnce || s.ending.outcome != progress.TimedOut {
			standing.Outcome = s.ending.outcome
		}
	} else {
		standing.StallsAt = s.wall(s.stallsAt())
	}
	if standing.Outcome == progress.Unchecked {
		standing.Replicas = progress.Replicas{}
	}
	if s.hold != nil {
		hold := *s.hold
		hold.Until = sooner(sooner(s.wall(hold.Until), standing.StallsAt), s.deadline)
		standing.Hold = &hold
	}
	standing.Pods = make([]PodStanding, 0, len(s.reading.pods))
	for i, p := range s.reading.pods {
		if !p.Deleting && (s.reading.finite || !p.Ended()) {
			standing.Pods = append(standing.Pods, s.podStanding(p, s.census.worst[i]))
		}
	}
	return standing
}

func (s *subject) podStanding(p *pod, worst *Symptom) PodStanding {
	standing := PodStanding{Pod: p.Pod, Symptom: worst, Found: p.found}
	switch {
	case p.Ready && !s.reading.finite:
		standing.Step = progress.PodReady
	case !p.started.IsZero():
		standing.Step = progress.PodStarted
	case worst != nil && worst.Cause == progress.SlowImagePull:
		standing.Step, standing.Pulling = progress.PodPulling, worst.Container
	case p.Node != "":
		standing.Step = progress.PodScheduled
	}
	return standing
}
