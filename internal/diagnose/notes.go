package diagnose

import (
	"fmt"
	"maps"
	"slices"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/symptom"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// staleAnswers are the notes on failures that may have been mended while whoever reported them was backing off.
var staleAnswers = map[progress.Cause]string{
	progress.ImageNotFound:  "the registry said so before this run; if the image has been pushed since, delete the pod to skip its back-off",
	progress.ReplicaFailure: "that was before this run; if the cause has been removed since, restart the workload to skip the controller's back-off",
}

// stillTerminating is the note for a success while the version before may still be at work.
func stillTerminating(ignored []*fact.Pod) []string {
	count := 0
	for _, p := range ignored {
		if p.Deleting && !p.Ended() {
			count++
		}
	}
	switch count {
	case 0:
		return nil
	case 1:
		return []string{"1 old pod is still terminating"}
	}
	return []string{fmt.Sprintf("%d old pods are still terminating", count)}
}

func notes(status *verdict.Status, evidence *verdict.Evidence) (notes []string) {
	var ended, terminating []*fact.Pod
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
	if len(evidence.Blamed) > 0 && evidence.Blamed[0].Obstacle.Kind == symptom.OldPod {
		notes = append(notes, "to have old pods go first, use the Recreate strategy, or maxSurge: 0")
	}
	if evidence.Cause == progress.Paused && status.Outcome == progress.TimedOut {
		notes = append(notes, "with --accept-paused, the run ends here with success")
	}
	if hold := evidence.HeldFor; hold != "" {
		notes = append(notes, "the failure was being held for "+hold)
	}
	if len(evidence.Blamed) > 0 && evidence.Blamed[0].Behind != nil {
		notes = append(notes, fmt.Sprintf("a %s does not replace this pod by itself; delete it to go on", status.Workload.Ref.Kind))
	}
	if blamed := evidence.Blamed; len(blamed) > 0 && blamed[0].PredatesRun && staleAnswers[blamed[0].Cause] != "" {
		notes = append(notes, staleAnswers[blamed[0].Cause])
	}
	if status.Workload.OnDelete && status.Target.EveryPod && status.Replicas.Old > 0 {
		notes = append(notes, "its strategy is OnDelete, so it updates a pod only when that is deleted")
	}
	revisionsAreOurs := evidence.Canary == progress.Ref{} && evidence.Chain == nil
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
