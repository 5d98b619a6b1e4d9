// Package diagnose puts a status into words: what went wrong, the evidence for it, and what to do next.
// Like the rules, it is pure.
package diagnose

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/snapshot"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/symptom"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

const (
	maxPodNames = 3
	maxEvents   = 5
)

// Run is what the suggested commands depend on.
type Run struct {
	progress.Run
	// RollsBack says that the run goes back by itself after a failure, and InRollback that it is doing so.
	RollsBack, InRollback bool
}

// Explain gives the verdict on one workload.
func Explain(status *verdict.Status, run Run) progress.Workload {
	evidence := status.Evidence()
	w := progress.Workload{
		Object: status.Workload.Ref, Source: status.Target.Source, Outcome: status.Outcome, Cause: evidence.Cause,
		Message: headline(status, &evidence), Duration: progress.Duration(status.Elapsed),
		Replicas: status.Replicas, Timing: evidence.Timing, Owned: status.Owned(),
	}
	switch status.Outcome {
	case progress.Succeeded, progress.Unchecked:
		w.Notes = stillTerminating(evidence.Ignored)
		return w
	case progress.Stalled, progress.TimedOut, progress.Unfinished:
		w.Awaited = status.Awaited()
	}
	w.Detail = evidence.Detail
	w.Chain = evidence.Chain
	if len(evidence.Blamed) > 0 {
		addBlamedPods(&w, status, &evidence)
	}
	if status.Outcome == progress.Unfinished {
		return w
	}
	if status.Outcome == progress.Superseded {
		w.Changed = templateChanges(status.Target.Workload.Template, status.Workload.Template)
	} else {
		w.Events = events(evidence.Events, &w)
		w.Notes = append(w.Notes, notes(status, &evidence)...)
		addChanges(&w, status, &evidence)
		if evidence.Down {
			w.Pods = cmp.Or(w.Pods, &progress.Pods{Total: evidence.Pods})
			w.Pods.Down = true
		}
	}
	addNext(&w, status, &evidence, run)
	return w
}

// addChanges says what differs from the last good revision.
func addChanges(w *progress.Workload, status *verdict.Status, evidence *verdict.Evidence) {
	if good := evidence.LastGood; good != nil {
		w.Changed = templateChanges(good.Template, evidence.Template)
		switch release := status.Target.Release; {
		case release == nil:
			w.ChangedSince = good.Revision
		case evidence.Served:
			// A revision that was not serving belongs to some failed revision of the release, whose number is unknown.
			w.ChangedSince, w.ChangedSinceRelease = good.Revision, release.LastGood
		}
	}
	for _, config := range status.Target.ChangedConfig {
		w.Changed = append(w.Changed, config+" changed")
	}
}

func headline(status *verdict.Status, evidence *verdict.Evidence) string {
	title, after := status.Workload.Ref.Title(), progress.Duration(status.Elapsed)
	var why []string
	if evidence.Reason != "" {
		why = append(why, evidence.Reason)
	}
	if len(evidence.Blamed) > 0 {
		summary := Summary(evidence.Blamed[0])
		if evidence.Cleared {
			summary = "last seen: " + summary
		}
		why = append(why, summary)
	}
	onlyHasStatus := status.Workload.Health != nil && len(evidence.Blamed) == 0
	if onlyHasStatus && status.Outcome == progress.Stalled && status.Awaited() != "" {
		why = append(why, status.Awaited())
	}
	if why == nil {
		why = append(why, cmp.Or(evidence.Detail, status.Awaited(), "no reason is known"))
	}
	reason := strings.Join(why, "; ")
	if evidence.Cause != "" {
		reason += " (" + string(evidence.Cause) + ")"
	}
	switch status.Outcome {
	case progress.Succeeded:
		return status.Success()
	case progress.Unchecked:
		return title + " is unchecked: " + reason
	case progress.Unfinished:
		return title + " is still under way: " + reason
	case progress.TimedOut:
		return fmt.Sprintf("%s timed out after %s: %s", title, after, reason)
	case progress.Superseded:
		return fmt.Sprintf("%s was superseded after %s: %s", title, after, reason)
	case progress.Errored:
		return fmt.Sprintf("%s has no verdict: %s", title, reason)
	default:
		return fmt.Sprintf("%s %s after %s: %s", title, status.Outcome, after, reason)
	}
}

// addBlamedPods adds the pods that share the cause, and the log of the first.
func addBlamedPods(w *progress.Workload, status *verdict.Status, evidence *verdict.Evidence) {
	first := evidence.Blamed[0]
	w.Detail = strings.Trim(w.Detail+"; "+detail(first), "; ")
	w.Pods = &progress.Pods{Total: evidence.Pods, Node: evidence.Node}
	w.Pods.OldServing = snapshot.Count(evidence.Ignored, func(p *snapshot.Pod) bool { return p.Ready && !p.Deleting })
	if first.Pod == nil || first.Behind != nil || first.Cause == progress.DeletionBlocked {
		if w.Pods.OldServing == 0 {
			w.Pods = nil
		}
	} else {
		w.Pods.Affected = len(evidence.Blamed)
		w.Pods.Total = max(w.Pods.Total, w.Pods.Affected)
		for _, symptom := range evidence.Blamed[:min(len(evidence.Blamed), maxPodNames)] {
			w.Pods.Names = append(w.Pods.Names, symptom.Pod.Ref.Name)
		}
	}
	if first.Run.IsZero() || status.Outcome == progress.Unfinished {
		return
	}
	log := &progress.Log{Pod: first.Run.Pod, Container: first.Run.Container}
	if first.Run.Ended() && first.Container.Exit.Message != w.Detail {
		log.TerminationMessage = first.Container.Exit.Message
	}
	switch answer := evidence.Log; {
	case answer == nil:
		w.Notes = append(w.Notes, "the container's log is out of reach: it did not come in time")
	case answer.Failure != "":
		w.Notes = append(w.Notes, "the container's log is out of reach: "+answer.Failure)
	case answer.Empty && first.Run.Ended() && first.Container.Exit.Reason != "StartError":
		w.Notes = append(w.Notes, "the container's log is empty, or its node has pruned it")
	default:
		log.FirstLines, log.Lines = answer.FirstLines, answer.Lines
	}
	if len(log.Lines) > 0 || log.TerminationMessage != "" {
		w.Log = log
	}
}

// events lists the latest warnings that add something to the explanation.
func events(warnings []*fact.Event, w *progress.Workload) []string {
	var lines []string
	for _, e := range warnings {
		if w.Outcome == progress.Failed && strings.HasPrefix(e.Message, "Readiness probe") {
			// A crashed container fails its readiness probe too, which adds nothing.
			continue
		}
		if line := e.Reason + ": " + e.Message; !repeats(e, w.Detail) && !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	return lines[max(0, len(lines)-maxEvents):]
}

// repeats reports whether an event says no more than the detail does.
func repeats(e *fact.Event, detail string) bool {
	if detail == "" {
		return false
	}
	isFailedPull := e.Reason == "Failed" && strings.HasPrefix(e.Message, "Failed to pull")
	return isFailedPull || strings.Contains(e.Message, detail) || strings.Contains(detail, e.Message)
}

// staleAnswers are the notes on failures that may have been fixed while the kubelet or controller was backing off.
var staleAnswers = map[progress.Cause]string{
	progress.ImageNotFound:  "the registry said so before this run; if the image has been pushed since, delete the pod to skip its back-off",
	progress.ReplicaFailure: "that was before this run; if the cause has been removed since, restart the workload to skip the controller's back-off",
}

// stillTerminating is the note for a success while pods of the previous version still run.
func stillTerminating(ignored []*snapshot.Pod) []string {
	switch count := snapshot.Count(ignored, func(p *snapshot.Pod) bool { return p.Deleting && !p.Ended() }); count {
	case 0:
		return nil
	case 1:
		return []string{"1 old pod is still terminating"}
	default:
		return []string{fmt.Sprintf("%d old pods are still terminating", count)}
	}
}

// firstBlamed is the most important blamed symptom, or zero.
func firstBlamed(evidence *verdict.Evidence) *symptom.Symptom {
	if len(evidence.Blamed) == 0 {
		return &symptom.Symptom{}
	}
	return evidence.Blamed[0]
}

func notes(status *verdict.Status, evidence *verdict.Evidence) (notes []string) {
	first := firstBlamed(evidence)
	var ended, terminating []*snapshot.Pod
	for _, p := range evidence.Ignored {
		if p.Deleting && status.Outcome != progress.Failed {
			terminating = append(terminating, p)
		}
		if p.Phase == fact.PodFailed && p.Message != "" {
			ended = append(ended, p)
		}
	}
	if len(ended) > 0 && evidence.Cause != progress.PodRejected && evidence.Cause != progress.PodEvicted {
		notes = append(notes, fmt.Sprintf("pods ended by their node: %d, such as %s (%s)", len(ended), ended[0].Ref.Name, ended[0].Message))
	}
	if len(terminating) > 0 {
		notes = append(notes, fmt.Sprintf("pods still terminating: %d, such as %s on node %q", len(terminating), terminating[0].Ref.Name, terminating[0].Node))
	}
	if first.Obstacle.Kind == symptom.OldPod {
		notes = append(notes, "to have old pods go first, use the Recreate strategy, or maxSurge: 0")
	}
	if first.OldStartTime != nil {
		notes = append(notes, fmt.Sprintf("the probe has changed and the image has not; the old pods were ready within %s", progress.Duration(*first.OldStartTime+time.Second)))
	}
	notes = append(notes, conditions(status, evidence)...)
	if evidence.Cause == progress.Paused && status.Outcome == progress.TimedOut {
		notes = append(notes, "with --accept-paused, the run ends here with success")
	}
	if hold := evidence.HeldFor; hold != "" {
		notes = append(notes, "the failure was being held for "+hold)
	}
	if first.Behind != nil {
		notes = append(notes, fmt.Sprintf("a %s does not replace this pod by itself; delete it to go on", status.Workload.Ref.Kind))
	}
	if note := staleAnswers[first.Cause]; note != "" && first.PredatesRun {
		notes = append(notes, note)
	}
	if status.Workload.OnDelete && status.Target.EveryPod && status.Replicas.Old > 0 {
		notes = append(notes, "its strategy is OnDelete, so it updates a pod only when that is deleted")
	}
	revisionsAreOurs := evidence.Canary == progress.Ref{} && evidence.Chain == nil && status.Target.Release == nil
	if good := evidence.LastGood; good != nil && !evidence.Served && revisionsAreOurs {
		notes = append(notes, fmt.Sprintf("revision %d was not serving when this run began, so it may not be good either", good.Revision))
	}
	if manager := status.Workload.Manager; manager.Tool == fact.ArgoCD || manager.Tool == fact.Flux {
		notes = append(notes, manager.Tool+" owns this object and would revert an undo; fix or revert it at its source")
	}
	for _, resource := range slices.Sorted(maps.Keys(evidence.Unreadable)) {
		notes = append(notes, fmt.Sprintf("%s are out of reach: %s", resource, evidence.Unreadable[resource]))
	}
	return notes
}

// conditions quotes the status of an object that has no pods of its own, as far as that is not said already.
func conditions(status *verdict.Status, evidence *verdict.Evidence) (quotes []string) {
	if status.Workload.Health == nil {
		return nil
	}
	said := status.Workload.Health.Message + evidence.Detail
	if status.Target.Goal == fact.Vanish {
		said = ""
	}
	for _, c := range status.Workload.Status.Conditions {
		if !strings.Contains(said, c.Message) && len(quotes) < maxEvents {
			quotes = append(quotes, fmt.Sprintf("its condition %s says: %s", c.Type, c.Message))
		}
	}
	return quotes
}
