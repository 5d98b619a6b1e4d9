package verdict

import (
	"slices"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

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
	// Events are the warnings about the workload, the first blamed pod and the claims that it waits for.
	Events []*fact.Event
	// Others are the pods that are not judged: old, terminating or evicted.
	Others []*fact.Pod
	// LastGood is the revision to compare with and go back to, or nil. Served says that it was seen serving,
	// and Adjacent that no other came between.
	LastGood         *fact.Workload
	Served, Adjacent bool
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
		if first.Cause == progress.VolumeUnavailable {
			for _, claim := range first.Pod.Claims() {
				about = append(about, fact.ClaimID(first.Pod.Ref.Namespace, claim))
			}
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
		evidence.Adjacent = good == s.world.latestRevision(s.workload.UID, s.isOtherRevision)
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
	if served := s.world.latestRevision(s.workload.UID, func(r *workload) bool { return s.isOtherRevision(r) && r.served }); served != nil {
		return served
	}
	if current := s.reading.revision; current != nil && current.served {
		return nil
	}
	return s.world.latestRevision(s.workload.UID, s.isOtherRevision)
}

func (s *subject) isOtherRevision(r *workload) bool {
	return r != s.reading.revision && !r.Template.Same(s.pin.Template)
}
