// Package diagnose puts a standing into words: what went wrong, the evidence for it, and what to do next.
// Like the rules, it is pure.
package diagnose

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

const (
	maxPodNames = 3
	maxEvents   = 5
)

// Run is what the suggested commands depend on.
type Run struct {
	// Context is the kubeconfig's, or empty.
	Context string
	// RollsBack says that the run goes back by itself.
	RollsBack bool
}

// Explain gives the verdict on one workload.
func Explain(standing *verdict.Standing, run Run) progress.Workload {
	evidence := standing.Evidence()
	w := progress.Workload{
		Object: standing.Workload.Ref, Source: standing.Target.Source, Outcome: standing.Outcome, Cause: evidence.Cause,
		Message: headline(standing, &evidence), Duration: progress.Duration(standing.Elapsed),
		Replicas: standing.Replicas, Timing: evidence.Timing,
	}
	switch standing.Outcome {
	case progress.Succeeded, progress.Unchecked:
		return w
	case progress.Stalled, progress.TimedOut, progress.Unfinished:
		w.Awaited = Awaited(standing)
	}
	w.Detail = evidence.Detail
	if len(evidence.Blamed) > 0 {
		blame(&w, standing, &evidence)
	}
	if standing.Outcome == progress.Unfinished {
		return w
	}
	if standing.Outcome == progress.Superseded {
		w.Changed = templateChanges(standing.Target.Workload.Template, standing.Workload.Template)
	} else {
		w.Events = events(evidence.Events, &w)
		w.Notes = append(w.Notes, notes(standing, &evidence)...)
		if good := evidence.LastGood; good != nil {
			w.Changed, w.ChangedSince = templateChanges(good.Template, standing.Workload.Template), good.Revision
		}
	}
	w.Next = nextCommands(standing, &evidence, run)
	return w
}

func headline(standing *verdict.Standing, evidence *verdict.Evidence) string {
	title, after := standing.Workload.Ref.Title(), progress.Duration(standing.Elapsed)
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
	if why == nil {
		why = append(why, cmp.Or(evidence.Detail, Awaited(standing), "no reason is known"))
	}
	story := strings.Join(why, "; ")
	if evidence.Cause != "" {
		story += " (" + string(evidence.Cause) + ")"
	}
	switch standing.Outcome {
	case progress.Succeeded:
		// This one is kubectl's line, and scripts look for it.
		if standing.Workload.Ref.Kind == fact.DaemonSet {
			title = fmt.Sprintf("daemon set %q", standing.Workload.Ref.Name)
		}
		return title + " " + success(standing)
	case progress.Unchecked:
		return title + " is unchecked: " + story
	case progress.Unfinished:
		return title + " is still under way: " + story
	case progress.TimedOut:
		return fmt.Sprintf("%s timed out after %s: %s", title, after, story)
	case progress.Superseded:
		return fmt.Sprintf("%s was superseded after %s: %s", title, after, story)
	case progress.Errored:
		return fmt.Sprintf("%s has no verdict: %s", title, story)
	default:
		return fmt.Sprintf("%s %s after %s: %s", title, standing.Outcome, after, story)
	}
}

func success(standing *verdict.Standing) string {
	w := standing.Workload
	switch {
	case standing.Target.Goal == verdict.Vanish:
		return "is gone"
	case (w.Paused || w.Ref.Kind == fact.Job && w.Parallelism == 0) && standing.Replicas.Available < standing.Replicas.Desired:
		return "is on hold, as the manifest asks"
	case standing.Finite:
		return "completed"
	case standing.Replicas.Old > 0 && (w.OnDelete || w.Partition > 0):
		return "successfully rolled out as far as its strategy goes"
	case w.Health != nil || w.Ref.Kind == fact.BarePod:
		return "is ready"
	}
	return "successfully rolled out"
}

// Awaited says what a workload still lacks, as a phrase. It is empty if that is not known.
func Awaited(standing *verdict.Standing) string {
	line := strings.TrimSuffix(strings.TrimPrefix(standing.Line, "Waiting for "), "...")
	if _, counts, ok := strings.Cut(line, " to finish: "); ok {
		line = counts
	} else if goal, ok := strings.CutPrefix(line, standing.Workload.Ref.Title()+" to "); ok {
		line = "it has yet to " + goal
	}
	r := standing.Replicas
	if !standing.Finite && standing.Workload.Health == nil && r.Available < r.Desired && !strings.Contains(line, "available") && !strings.Contains(line, "stay up") {
		available := fmt.Sprintf("%d of %d new pods are available", r.Available, r.Desired)
		return strings.TrimPrefix(line+"; "+available, "; ")
	}
	return line
}

// blame adds the pods that share the cause, and the log of the first.
func blame(w *progress.Workload, standing *verdict.Standing, evidence *verdict.Evidence) {
	first := evidence.Blamed[0]
	w.Detail = strings.Trim(w.Detail+"; "+detail(first), "; ")
	w.Pods = &progress.Pods{Total: len(standing.Pods), Node: evidence.Node}
	for _, p := range evidence.Others {
		if p.Ready && !p.Deleting {
			w.Pods.OldServing++
		}
	}
	if first.Pod == nil || first.Behind != nil || first.Cause == progress.DeletionBlocked {
		if w.Pods.OldServing == 0 {
			w.Pods = nil
		}
	} else {
		w.Pods.Affected, w.Pods.Total = len(evidence.Blamed), max(w.Pods.Total, len(evidence.Blamed))
		for _, symptom := range evidence.Blamed[:min(len(evidence.Blamed), maxPodNames)] {
			w.Pods.Names = append(w.Pods.Names, symptom.Pod.Ref.Name)
		}
	}
	if first.Run.Pod == "" || standing.Outcome == progress.Unfinished {
		return
	}
	log := &progress.Log{Pod: first.Run.Pod, Container: first.Run.Container}
	if first.Run.Finished != 0 && first.Container.Exit.Message != w.Detail {
		log.TerminationMessage = first.Container.Exit.Message
	}
	switch answer := evidence.Log; {
	case answer == nil:
		w.Notes = append(w.Notes, "the container's log is out of reach: it did not come in time")
	case answer.Failure != "":
		w.Notes = append(w.Notes, "the container's log is out of reach: "+answer.Failure)
	case answer.Empty && first.Run.Finished != 0 && first.Container.Exit.Reason != "StartError":
		w.Notes = append(w.Notes, "the container's log is empty, or its node has pruned it")
	default:
		log.Lines = answer.Lines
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
			// Of course a container that has crashed was not ready.
			continue
		}
		line, detail := e.Reason+": "+e.Message, w.Detail
		repeats := detail != "" && (strings.Contains(e.Message, detail) || strings.Contains(detail, e.Message) ||
			e.Reason == "Failed" && strings.HasPrefix(e.Message, "Failed to pull"))
		if !repeats && !slices.Contains(lines, line) {
			lines = append(lines, line)
		}
	}
	return lines[max(0, len(lines)-maxEvents):]
}

// staleAnswers are the notes on failures that may have been mended while whoever reported them was backing off.
var staleAnswers = map[progress.Cause]string{
	progress.ImageNotFound:  "the registry said so before this run; if the image has been pushed since, delete the pod to skip its back-off",
	progress.ReplicaFailure: "that was before this run; if the cause has been removed since, restart the workload to skip the controller's back-off",
}

func notes(standing *verdict.Standing, evidence *verdict.Evidence) (notes []string) {
	var ended, terminating []*fact.Pod
	for _, p := range evidence.Others {
		if p.Deleting && standing.Outcome != progress.Failed {
			terminating = append(terminating, p)
		}
		if p.Phase == fact.PodFailed && p.Message != "" {
			ended = append(ended, p)
		}
	}
	if len(ended) > 0 {
		notes = append(notes, fmt.Sprintf("pods ended by their node: %d, such as %s (%s)", len(ended), ended[0].Ref.Name, ended[0].Message))
	}
	if len(terminating) > 0 {
		notes = append(notes, fmt.Sprintf("pods still terminating: %d, such as %s on node %q", len(terminating), terminating[0].Ref.Name, terminating[0].Node))
	}
	if hold := evidence.HeldFor; hold != "" {
		notes = append(notes, "the failure was being held for "+hold)
	}
	if len(evidence.Blamed) > 0 && evidence.Blamed[0].Behind != nil {
		notes = append(notes, fmt.Sprintf("a %s does not replace this pod by itself; delete it to go on", standing.Workload.Ref.Kind))
	}
	if blamed := evidence.Blamed; len(blamed) > 0 && blamed[0].PredatesRun && staleAnswers[blamed[0].Cause] != "" {
		notes = append(notes, staleAnswers[blamed[0].Cause])
	}
	if standing.Workload.OnDelete && standing.Target.EveryPod && standing.Replicas.Old > 0 {
		notes = append(notes, "its strategy is OnDelete, so it updates a pod only when that is deleted")
	}
	if good := evidence.LastGood; good != nil && !evidence.Served {
		notes = append(notes, fmt.Sprintf("revision %d was not serving when this run began, so it may not be good either", good.Revision))
	}
	if manager := standing.Workload.Manager; manager.Tool == fact.ArgoCD || manager.Tool == fact.Flux {
		notes = append(notes, manager.Tool+" owns this object and would revert an undo; fix or revert it at its source")
	}
	for _, resource := range slices.Sorted(maps.Keys(evidence.Gaps)) {
		notes = append(notes, fmt.Sprintf("%s are out of reach: %s", resource, evidence.Gaps[resource]))
	}
	return notes
}
