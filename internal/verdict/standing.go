package verdict

import (
	"slices"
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

// Evidence is what there is to explain a standing with.
type Evidence struct {
	Cause progress.Cause
	// Reason completes "<workload> failed: ...", and is empty if the symptom tells the story.
	Reason string
	// Detail is the cluster's own message about the workload.
	Detail string
	// Blamed lists the pods' symptoms that share the cause, the most telling first. Cleared says that they are past.
	Blamed  []*Symptom
	Cleared bool
	// HeldFor is what a held failure was waiting for when the time ran out.
	HeldFor string
	// Node has all the blamed pods, while the others are healthy.
	Node string
	// Log is the first blamed symptom's. It is nil if no answer came in time.
	Log *fact.Answer
	// Events are the warnings about the workload and the first blamed pod.
	Events []*fact.Event
	// Others are the pods that are not judged: old, terminating or evicted.
	Others []*fact.Pod
	// LastGood is the revision to compare with and go back to, or nil. Served says that it was seen serving.
	LastGood *fact.Workload
	Served   bool
	// Gaps maps resources that were out of reach to the reason.
	Gaps map[string]string
	// Timing is that of the slowest pod that became ready, or nil.
	Timing *progress.Timing
}

// Evidence gathers what explains the standing. Call it before the judge gets more news.
func (standing *Standing) Evidence() Evidence {
	s := standing.subject
	e := s.ending
	if e == nil {
		e = s.citing(&ending{})
	}
	evidence := Evidence{Cause: e.cause, Reason: e.reason, Detail: e.detail, Blamed: e.blamed, HeldFor: e.heldFor, Timing: s.slowestPod()}
	if e.succeeded() {
		return evidence
	}
	about := []fact.UID{s.workload.UID}
	if revision := s.reading.revision; revision != nil {
		about = append(about, revision.UID)
	}
	if len(e.blamed) > 0 {
		first := e.blamed[0]
		evidence.Cleared = !s.reading.finite && !slices.ContainsFunc(s.census.symptoms, first.alike)
		evidence.Node = s.confinedTo(e.blamed)
		evidence.Log = s.lookups.answers[fact.Lookup{Namespace: s.workload.Ref.Namespace, Log: first.Run}]
		if first.Pod != nil {
			about = append(about, first.Pod.UID)
		}
	}
	evidence.Events = s.world.events.warnings(about...)
	for _, p := range s.reading.others {
		evidence.Others = append(evidence.Others, p.Pod)
	}
	for _, p := range s.reading.pods {
		if !p.active() && !s.reading.finite {
			evidence.Others = append(evidence.Others, p.Pod)
		}
	}
	if good := s.lastGoodRevision(); good != nil && e.cause != progress.BlockedByOldPod {
		evidence.LastGood, evidence.Served = good.Workload, good.served
	}
	evidence.Gaps = map[string]string{}
	for key, why := range s.world.gaps {
		if key.namespace == s.workload.Ref.Namespace && why != "" {
			evidence.Gaps[key.resource] = why
		}
	}
	return evidence
}

// noteServingRevisions remembers which revisions had ready pods before the run, since a rollout may take them all away.
func (s *subject) noteServingRevisions() {
	for _, revision := range s.world.revisions[s.workload.UID] {
		if found := revision.found; found != nil && !revision.served {
			revision.served = found.Status.Available > 0 || slices.ContainsFunc(s.world.podsOf[s.workload.UID], func(p *pod) bool {
				return p.found && p.Ready && p.RevisionLabel == revision.PodLabel
			})
		}
	}
}

// lastGoodRevision is the latest other revision that was serving or, if none was, simply the one before.
func (s *subject) lastGoodRevision() *workload {
	other := func(r *workload) bool { return r != s.reading.revision && !r.Template.Same(s.pin.Template) }
	if served := s.world.latestRevision(s.workload.UID, func(r *workload) bool { return other(r) && r.served }); served != nil {
		return served
	}
	if current := s.reading.revision; current != nil && current.served {
		return nil
	}
	return s.world.latestRevision(s.workload.UID, other)
}
