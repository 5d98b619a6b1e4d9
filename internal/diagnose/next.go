package diagnose

import (
	"fmt"
	"regexp"
	"slices"
	"strings"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/symptom"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// nextCommands suggests how to look closer, then how to get out. Namespace and context come last,
// since kubectl takes no flag before a plugin's name.
func nextCommands(status *verdict.Status, evidence *verdict.Evidence, run Run) (commands []string) {
	w := status.Workload
	object := quote(w.Ref.String())
	namespace := w.Ref.Namespace
	if len(evidence.Chain) > 0 {
		namespace = evidence.Chain[len(evidence.Chain)-1].Namespace
	}
	kubectl := func(format string, args ...any) {
		commands = append(commands, "kubectl "+fmt.Sprintf(format, args...)+flags(namespace, "--context", run.Context))
	}
	var first symptom.Symptom
	if len(evidence.Blamed) > 0 {
		first = *evidence.Blamed[0]
	}
	own := status.Kind.Commands
	switch {
	case evidence.Cause == progress.Deleted || status.Target.Fleeting:
		return nil
	case own != nil && first.Pod == nil:
		kubectl(own.Describe, quote(w.Ref.Name))
	case evidence.Canary != progress.Ref{} && first.Pod == nil && status.Outcome != progress.Superseded:
		kubectl("describe %s", quote(evidence.Canary.String()))
	case evidence.Cause == progress.Replaced && status.Kind.Rolls():
		kubectl("rollout history %s", object)
		return commands
	case evidence.Cause == progress.Paused && status.Kind.Resume != "":
		kubectl(status.Kind.Resume, object)
		return commands
	case first.Behind != nil:
		kubectl("delete pod %s", first.Pod.Ref.Name)
		return commands
	case evidence.Cause == progress.JobFailed && w.TTL != nil && *w.TTL < time.Minute:
		// The Job and its pods are gone before anyone can look.
	case first.Run.Ended() && first.Container.Running:
		kubectl("logs %s -c %s --previous", first.Run.Pod, first.Run.Container)
	case !first.Run.IsZero():
		kubectl("logs %s -c %s", first.Run.Pod, first.Run.Container)
	case first.Obstacle.Kind == symptom.Claim:
		kubectl("describe pvc %s", first.Obstacle.Name)
	case first.Obstacle.Kind == symptom.Node:
		commands = append(commands, "kubectl describe node "+quote(first.Obstacle.Name)+flags("", "--context", run.Context))
	case first.Cause == progress.VolumeUnavailable && first.Pod.Node == "" && len(first.Pod.Claims()) > 0:
		kubectl("describe pvc %s", strings.Join(first.Pod.Claims(), " "))
	case first.Pod != nil:
		kubectl("describe pod %s", first.Pod.Ref.Name)
	case strings.Contains(first.Detail, "quota"):
		kubectl("describe resourcequota")
	default:
		kubectl("describe %s", object)
	}
	for _, arguments := range deliveryCommands(status, evidence, run) {
		kubectl("%s", arguments)
	}

	// The revisions of a child are not those of its custom resource, and its operator would undo an undo.
	canGoBack := evidence.LastGood != nil && evidence.Chain == nil && !run.RollsBack
	switch owner := w.Manager; {
	case owner.Tool == fact.Helm:
		where := flags(owner.Namespace, "--kube-context", run.Context)
		commands = append(commands, "helm history "+quote(owner.Name)+where)
		// Helm goes back by one revision, and we do not know its number for an earlier one.
		if canGoBack && evidence.Adjacent {
			commands = append(commands, "helm rollback "+quote(owner.Name)+where)
		}
	case owner.Tool == fact.ArgoCD:
		commands = append(commands, "argocd app history "+quote(owner.Name))
	case owner.Tool == fact.Flux:
		commands = append(commands, "flux trace "+object+flags(w.Ref.Namespace, "--context", run.Context))
	case !canGoBack || status.Outcome == progress.Superseded:
	case own != nil:
		kubectl(own.Undo, quote(w.Ref.Name), evidence.LastGood.Revision)
	default:
		kubectl("rollout-watch undo %s --to-revision=%d", object, evidence.LastGood.Revision)
	}
	return commands
}

// notUndone says what the undo among the commands would leave as this run has made it.
func notUndone(status *verdict.Status, commands []string) []string {
	suggestsUndo := slices.ContainsFunc(commands, func(command string) bool { return strings.HasPrefix(command, "kubectl rollout-watch undo ") })
	if !suggestsUndo || len(status.Target.ChangedConfig) == 0 {
		return nil
	}
	return []string{fmt.Sprintf("undo restores only the pod template, not %s; to go back in full, apply the earlier manifest",
		strings.Join(status.Target.ChangedConfig, " or "))}
}

func flags(namespace, contextFlag, kubeContext string) (text string) {
	if namespace != "" {
		text = " -n " + quote(namespace)
	}
	if kubeContext != "" {
		text += " " + contextFlag + " " + quote(kubeContext)
	}
	return text
}

var plainWord = regexp.MustCompile(`^\w[\w./:@+-]*$`)

// quote makes one shell word of a name, which may come from an annotation or a kubeconfig.
func quote(name string) string {
	if plainWord.MatchString(name) {
		return name
	}
	return "'" + strings.ReplaceAll(name, "'", `'\''`) + "'"
}

// deliveryCommands gives the arguments of the kubectl commands that take an unfinished delivery on or back.
func deliveryCommands(status *verdict.Status, evidence *verdict.Evidence, run Run) (commands []string) {
	own, d := status.Kind.Commands, status.Workload.Delivery
	if own == nil || d == nil || status.Outcome == progress.Superseded {
		return nil
	}
	add := func(format string) { commands = append(commands, fmt.Sprintf(format, quote(status.Workload.Ref.Name))) }
	if d.Phase == fact.DeliveryAborted {
		add(own.Retry)
		return commands
	}
	isWaiting := d.Phase == fact.DeliveryPaused || d.Phase == fact.DeliveryInconclusive
	if isWaiting && len(evidence.Blamed) == 0 {
		add(own.Promote)
	}
	if hasWayBack := d.Stable != "" && d.Stable != d.Current; hasWayBack && !run.RollsBack {
		add(own.Abort)
	}
	return commands
}
