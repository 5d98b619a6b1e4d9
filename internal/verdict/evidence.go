package verdict

import (
	"cmp"
	"maps"
	"slices"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/clock"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/snapshot"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/symptom"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Evidence is the material for explaining a status.
type Evidence struct {
	// Verdict has no outcome while the workload is unfinished.
	Verdict
	// Cleared says that the blamed symptoms are no longer present.
	Cleared bool
	// Node is set if all blamed pods are on that node, and the pods elsewhere are healthy.
	Node string
	// Log is the first blamed symptom's. It is nil if no answer came in time.
	Log *fact.Answer
	// Events are the warnings about the workload, the first blamed pod and the claims that it waits for.
	Events []*fact.Event
	// Ignored are the pods that are not judged: old, terminating or evicted.
	Ignored []*snapshot.Pod
	// LastGood is the revision to compare with and go back to, or nil. Served says that it was seen serving,
	// and Adjacent that no other came between.
	LastGood         *fact.Workload
	Served, Adjacent bool
	// Template is the failed one, with the server's defaults so that it compares with LastGood. It may be nil.
	Template *fact.Template
	// Canary is the object that delivers the workload's template, or zero.
	Canary progress.Ref
	// Unreadable maps resources that were out of reach to the reason.
	Unreadable map[string]string
	// Chain lists the objects from a custom resource down to the blamed pod. It is nil for any other workload.
	Chain []progress.Ref
	// Pods counts the pods of the failed revision.
	Pods int
	// Down says that the workload should have pods, and that none is serving.
	Down bool
	// PodGoes says that the first blamed pod is deleted, or is about to be.
	PodGoes bool
	// Timing is that of the slowest pod that became ready, or nil.
	Timing *progress.Timing
}

// evidenceTimeout bounds the wait for a log or a node's conditions, after a verdict.
const evidenceTimeout = 4 * time.Second

// awaitEvidence holds a bad verdict back until what explains it has been looked up. It returns when it gives up.
func (j *Judge) awaitEvidence(t *tracker, at time.Time) time.Time {
	complete, node := true, t.suspectNode()
	if blamed := t.verdict.Blamed; len(blamed) > 0 && !blamed[0].Run.IsZero() {
		complete = j.lookUp(cmp.Or(t.verdict.via, t).logLookup(blamed[0].Run), time.Time{})
	}
	if node != "" {
		complete = j.lookUp(fact.Lookup{Node: node}, time.Time{}) && complete
	}
	if giveUp := t.decidedAt.Add(evidenceTimeout); !complete && at.Before(giveUp) {
		return giveUp
	}
	t.blameNode(node)
	t.awaitsEvidence = false
	return time.Time{}
}

// suspectNode names the node of the blamed pod, if that pod is only stuck. A dead node leaves its pods' status
// as it was.
func (t *tracker) suspectNode() string {
	if len(t.verdict.Blamed) == 0 || t.verdict.Outcome == progress.Failed {
		return ""
	}
	if first := t.verdict.Blamed[0]; first.Pod != nil && !first.Serious() {
		return first.Pod.Node
	}
	return ""
}

// blameNode makes the node the cause, if it has turned out to be unhealthy.
func (t *tracker) blameNode(node string) {
	answer := t.Snapshot.Answer(fact.Lookup{Node: node}, time.Time{})
	if node == "" || answer == nil || answer.NodeProblem == "" {
		return
	}
	var onNode []*symptom.Symptom
	for _, s := range t.verdict.Blamed {
		if s.Pod != nil && s.Pod.Node == node {
			onNode = append(onNode, symptom.OnUnhealthyNode(s.Pod, answer.NodeProblem))
		}
	}
	t.verdict.Blamed = onNode
	t.verdict.Cause = progress.NodeNotReady
}

// Evidence gathers what explains the status. Call it before the judge gets more updates.
func (s *Status) Evidence() Evidence {
	t := s.tracker
	v := t.verdict
	if v == nil {
		v = t.citeChild(t.blame(kinds.Result{}, t.hold))
	}
	if v.via == nil {
		return t.evidence(v)
	}
	evidence := v.via.evidence(v)
	evidence.Events = append(t.Snapshot.Events.Warnings(t.Object.UID), evidence.Events...)
	evidence.Chain = v.via.chain()
	if len(v.Blamed) > 0 && v.Blamed[0].Pod != nil && v.Blamed[0].Pod.UID != v.via.Object.UID {
		evidence.Chain = append(evidence.Chain, v.Blamed[0].Pod.Ref)
	}
	return evidence
}

func (t *tracker) evidence(v *Verdict) Evidence {
	evidence := Evidence{Verdict: *v, Template: t.Object.Template, Pods: len(t.Judged), Ignored: t.Ignored, Timing: t.slowestPod()}
	if v.Good() {
		return evidence
	}
	if len(v.Blamed) > 0 {
		first := v.Blamed[0]
		// A Job's failed pods stay the reason for its failure, so their symptoms never count as cleared.
		isPresent := slices.ContainsFunc(t.All, first.Alike) || first.Cause == progress.NodeNotReady
		evidence.Cleared = t.Lifecycle == kinds.StaysUp && !isPresent
		evidence.Node = t.NodeWithAll(v.Blamed)
		evidence.Log = t.Snapshot.Answer(t.logLookup(first.Run), time.Time{})
		evidence.PodGoes = first.Pod != nil && t.podGoes(first.Pod.UID)
	}
	evidence.Down = t.isDown(v)
	evidence.Events = t.Snapshot.Events.Warnings(t.involved(v)...)
	evidence.Events = slices.DeleteFunc(evidence.Events, t.isOfEarlierDelivery)
	if canary := t.Snapshot.CanaryOf(t.Object.Ref); canary != nil {
		evidence.Canary = canary.Ref
	}
	evidence.Unreadable = t.Snapshot.Unreadable(t.Namespace())
	maps.DeleteFunc(evidence.Unreadable, func(resource, _ string) bool { return fact.IsOwned(resource) })
	if good := t.lastGoodRevision(); good != nil && v.Cause != progress.BlockedByOldPod {
		evidence.LastGood = good.Workload
		evidence.Template = t.comparableTemplate()
		evidence.Served = good.Served
		evidence.Adjacent = good == t.LatestRevision(t.isOtherRevision)
	}
	return evidence
}

func (t *tracker) podGoes(uid fact.UID) bool {
	p := t.Snapshot.Pod(uid)
	// A Job that has failed deletes the pods that still run.
	jobFailed := t.Object.Status.Condition("FailureTarget").True || t.Object.Status.Condition("Failed").True
	stoppedByJob := p != nil && t.Lifecycle == kinds.RunsToCompletion && jobFailed && !p.Ended()
	return p == nil || p.Deleting || stoppedByJob
}

func (t *tracker) isDown(v *Verdict) bool {
	// The pods that serve for a canary target or a custom resource may belong to another workload.
	servesAlone := t.parent == nil && !t.IsCanaryTarget && t.Kind.PodLabels != nil
	if !servesAlone || t.Lifecycle != kinds.StaysUp || t.StatusOnly || !t.Observed || t.Desired == 0 {
		return false
	}
	return !slices.ContainsFunc(slices.Concat(t.Pods, t.OldPods), func(p *snapshot.Pod) bool {
		// A crashing pod without a probe is ready for a moment at each start.
		isBlamed := slices.ContainsFunc(v.Blamed, func(s *symptom.Symptom) bool { return s.Pod != nil && s.Pod.UID == p.UID })
		return p.Ready && p.Active() && !isBlamed
	})
}

// isOfEarlierDelivery reports whether an event is about an abort or an analysis from before this run's change.
func (t *tracker) isOfEarlierDelivery(e *fact.Event) bool {
	return t.Object.Delivery != nil && e.About == t.Object.UID && !e.Fresh && !t.unchangedByRun()
}

// comparableTemplate is the target's template as a revision has it. A custom resource's own lacks the server's defaults.
func (t *tracker) comparableTemplate() *fact.Template {
	switch {
	case t.Object.Delivery == nil:
		return t.Object.Template
	case t.Revision != nil:
		return t.Revision.Template
	}
	return nil
}

// involved lists the objects whose events may explain a verdict.
func (t *tracker) involved(v *Verdict) []fact.UID {
	uids := []fact.UID{t.Object.UID}
	if ref := t.Object.Ref; ref.Kind == fact.PersistentVolumeClaim {
		uids = append(uids, fact.ClaimID(ref.Namespace, ref.Name))
	}
	if t.BelowMinimum() {
		uids = append(uids, t.Target.Autoscaler)
	}
	if t.Revision != nil {
		uids = append(uids, t.Revision.UID)
	}
	if len(v.Blamed) == 0 || v.Blamed[0].Pod == nil {
		return uids
	}
	first := v.Blamed[0]
	uids = append(uids, first.Pod.UID)
	if first.Cause == progress.VolumeUnavailable {
		for _, claim := range first.Pod.Claims() {
			uids = append(uids, fact.ClaimID(first.Pod.Ref.Namespace, claim))
		}
	}
	return uids
}

// lastGoodRevision is the latest other revision that was serving or, if none was, simply the one before.
func (t *tracker) lastGoodRevision() *snapshot.Object {
	if d := t.Object.Delivery; d != nil && d.Stable != d.Current {
		return t.LatestRevision(func(r *snapshot.Object) bool { return r.PodLabel == d.Stable })
	}
	if served := t.LatestRevision(func(r *snapshot.Object) bool { return t.isOtherRevision(r) && r.Served }); served != nil {
		return served
	}
	if t.Revision != nil && t.Revision.Served {
		return nil
	}
	return t.LatestRevision(t.isOtherRevision)
}

func (t *tracker) isOtherRevision(r *snapshot.Object) bool {
	return r != t.Revision && !r.Template.Same(t.Pin.Template)
}

// slowestPod splits the start of the slowest pod that was made and became ready during the run. It may be nil.
func (t *tracker) slowestPod() *progress.Timing {
	took := func(p *snapshot.Pod) time.Duration { return p.Seen.Ready.Sub(p.Seen.Created) }
	var slowest *snapshot.Pod
	for _, p := range t.Pods {
		if p.Found || p.Seen.Ready.IsZero() {
			continue
		}
		if slowest == nil || took(p) > took(slowest) {
			slowest = p
		}
	}
	if slowest == nil {
		return nil
	}
	return t.timingOf(slowest)
}

// timingOf goes by when we saw each step, since the cluster's own timestamps are whole seconds from several clocks.
func (t *tracker) timingOf(p *snapshot.Pod) *progress.Timing {
	ready := p.Seen.Ready
	scheduled := clock.Sooner(p.Seen.Scheduled, ready)
	initialized := scheduled
	if slices.ContainsFunc(p.Containers, func(c *snapshot.Container) bool { return c.Init }) {
		initialized = clock.Later(scheduled, clock.Sooner(p.Seen.Initialized, ready))
	}
	started := clock.Later(initialized, clock.Sooner(p.Seen.Started, ready))

	var initPull, mainPull time.Duration
	for _, c := range p.Containers {
		if c.Init {
			initPull += t.pullTime(p, c.Name)
		} else {
			mainPull += t.pullTime(p, c.Name)
		}
	}
	initPull = min(initPull, initialized.Sub(scheduled))
	mainPull = min(mainPull, started.Sub(initialized))
	return &progress.Timing{
		Pod:        p.Ref.Name,
		Scheduling: progress.Duration(scheduled.Sub(p.Seen.Created)),
		ImagePull:  progress.Duration(initPull + mainPull),
		Init:       progress.Duration(initialized.Sub(scheduled) - initPull),
		Start:      progress.Duration(started.Sub(initialized) - mainPull),
		Readiness:  progress.Duration(ready.Sub(started)),
	}
}

func (t *tracker) pullTime(p *snapshot.Pod, container string) time.Duration {
	pulling, began := t.Snapshot.Events.Latest(p.UID, container, "Pulling")
	pulled, ended := t.Snapshot.Events.Latest(p.UID, container, "Pulled")
	if !began || !ended {
		return 0
	}
	return max(0, pulled.Seen.Sub(pulling.Seen))
}
