package verdict

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/clock"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/snapshot"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/symptom"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Status is where one target stands.
type Status struct {
	Target   *fact.Target
	Workload *fact.Workload
	Kind     *kinds.Kind
	// Owner is the custom resource that this workload is judged for. It is zero for a target.
	Owner progress.Ref
	// Outcome is Unfinished until there is a verdict. A success can be withdrawn while the batch lasts.
	Outcome progress.Outcome
	Elapsed time.Duration
	// Line is the progress line, in kubectl's words where it has some.
	Line     string
	Replicas progress.Replicas
	// Pods are the target revision's, without the terminating ones.
	Pods []PodStatus
	// WorkloadSymptom is a symptom of the workload itself.
	WorkloadSymptom *symptom.Symptom
	Hold            *progress.Hold
	// StallsAt is zero if the workload cannot stall now.
	StallsAt time.Time
	// Warnings only ever grow.
	Warnings []string

	tracker *tracker
}

// PodStatus is where one pod stands.
type PodStatus struct {
	*fact.Pod
	// Step is the furthest that it has come, and empty before it is scheduled.
	Step progress.PodStep
	// Symptom is its worst, or nil.
	Symptom *symptom.Symptom
	// Found says that it is older than the run.
	Found bool
}

func (j *Judge) status(t *tracker, at time.Time) *Status {
	b := j.batch
	status := &Status{
		Target: t.Target, Workload: t.Object.Workload, Kind: t.Kind, Outcome: progress.Unfinished, Elapsed: at.Sub(t.began),
		Line: b.lineOf(t), Replicas: t.Replicas, WorkloadSymptom: t.OfWorkload, Warnings: t.warnings, tracker: t,
	}
	if t.verdict == nil {
		status.StallsAt = j.clock.Wall(t.stallsAt())
	} else {
		status.Elapsed = t.decidedAt.Sub(t.began)
		// A batch that is judged at once does not wait, so it cannot time out.
		if merelyUnderWay := b.atOnce && t.verdict.Outcome == progress.TimedOut; !merelyUnderWay {
			status.Outcome = t.verdict.Outcome
		}
	}
	if hasNoPods := t.Object.Health != nil; hasNoPods || status.Outcome == progress.Unchecked {
		status.Replicas = progress.Replicas{}
	}
	if t.hold != nil {
		until := clock.Sooner(clock.Sooner(j.clock.Wall(t.hold.Until), status.StallsAt), j.deadline)
		status.Hold = &progress.Hold{Cause: t.hold.Cause, For: t.hold.For, Until: until}
	}
	if t.parent != nil {
		status.Owner = t.parent.Object.Ref
		if !t.blocksParent() {
			status.Line = ""
		}
	}
	status.Pods = make([]PodStatus, len(t.Judged))
	for i, p := range t.Judged {
		status.Pods[i] = t.podStatus(p)
	}
	return status
}

// lineOf is a target's progress line. Some of kubectl's do not name their object, so with several workloads
// the name is added.
func (b *batch) lineOf(t *tracker) string {
	wait := t.wait()
	if wait.Anonymous && len(b.trackers) > 1 {
		return t.Title() + ": " + wait.Line
	}
	return wait.Line
}

func (t *tracker) wait() kinds.Wait {
	switch {
	case t.verdict != nil && t.verdict.Outcome == progress.Succeeded:
		return kinds.Wait{}
	case t.outage != "":
		return kinds.Wait{Line: fmt.Sprintf("Waiting for %s: %s...", t.Object.Ref.Title(), t.outage), Awaited: t.outage}.OnAvailability()
	}
	if child := t.unfinishedChild(); child != nil && t.Waiting().IsZero() {
		return kinds.WaitTo(t.Object.Ref, "be ready: its %s is not", child.Title())
	}
	return t.Waiting()
}

func (t *tracker) podStatus(p *snapshot.Pod) PodStatus {
	worst := t.WorstOf(p)
	status := PodStatus{Pod: p.Pod, Symptom: worst, Found: p.Found}
	switch {
	case p.Ready && t.Lifecycle == kinds.StaysUp:
		status.Step = progress.PodReady
	case !p.Seen.Started.IsZero():
		status.Step = progress.PodStarted
	case worst != nil && worst.Cause == progress.SlowImagePull:
		status.Step = progress.PodPulling
	case p.Node != "":
		status.Step = progress.PodScheduled
	}
	return status
}

// Awaited says what the workload still lacks, as a phrase. It is empty if that is not known.
// Call it before the judge gets more updates.
func (s *Status) Awaited() string {
	t, r := s.tracker, s.Replicas
	wait := t.wait()
	parts := []string{wait.Awaited}
	hasReplicas := t.Lifecycle == kinds.StaysUp && t.Object.Health == nil
	if hasReplicas && r.Available < r.Desired && !wait.AboutAvailability {
		parts = append(parts, fmt.Sprintf("%d of %d new pods are available", r.Available, r.Desired))
	}
	return strings.Join(slices.DeleteFunc(parts, func(part string) bool { return part == "" }), "; ")
}

// Symptom is the worst present one that is abnormal, or nil.
// Call it before the judge gets more updates.
func (s *Status) Symptom() *symptom.Symptom {
	for _, t := range []*tracker{s.tracker.suspectChild(), s.tracker} {
		if t != nil && len(t.All) > 0 && t.All[0].Abnormal() {
			return t.All[0]
		}
	}
	return nil
}

// Success is the sentence for a workload that has succeeded. For a rollout it is kubectl's, since scripts look for it.
// Call it before the judge gets more updates.
func (s *Status) Success() string {
	t := s.tracker
	done := cmp.Or(t.Done, "successfully rolled out")
	strategyKeepsPods := t.Object.OnDelete || t.Object.Partition > 0
	switch {
	case t.Paused && s.Replicas.Available < s.Replicas.Desired:
		done = "is on hold, as the manifest asks"
	case strategyKeepsPods && s.Replicas.Old > 0:
		done += " as far as its strategy goes"
	}
	return t.Title() + " " + done
}
