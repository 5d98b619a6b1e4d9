package diagnose

import (
	"fmt"
	"regexp"
	"strings"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/symptom"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// advisor adds the commands that are worth running after a failure.
type advisor struct {
	status   *verdict.Status
	evidence *verdict.Evidence
	run      Run
	first    *symptom.Symptom
	w        *progress.Workload
}

// addNext suggests how to look closer, then how to get out. Each command must still work when the run has ended.
func addNext(w *progress.Workload, status *verdict.Status, evidence *verdict.Evidence, run Run) {
	a := &advisor{status: status, evidence: evidence, run: run, first: firstBlamed(evidence), w: w}
	object := quote(status.Workload.Ref.String())
	switch {
	case evidence.Cause == progress.Deleted:
	case status.Target.DeletedOnFailure:
		a.suggestRelease()
	case evidence.Cause == progress.Replaced && status.Kind.Rolls() && status.Kind.Commands == nil:
		a.kubectl("rollout history %s", object)
	case evidence.Cause == progress.Paused && status.Kind.Resume != "" && !a.canaryExplains():
		a.kubectl(status.Kind.Resume, object)
	case a.first.Behind != nil && !a.podGoes():
		a.kubectl("delete pod %s", a.first.Pod.Ref.Name)
	default:
		a.suggestLook(object)
		a.suggestDelivery()
		a.suggestWayBack(object)
	}
}

// kubectl adds a command. Namespace and context come last, since kubectl takes no flag before a plugin's name.
func (a *advisor) kubectl(format string, args ...any) {
	namespace := a.status.Workload.Ref.Namespace
	if chain := a.evidence.Chain; len(chain) > 0 {
		namespace = chain[len(chain)-1].Namespace
	}
	a.w.Next = append(a.w.Next, "kubectl "+fmt.Sprintf(format, args...)+flags(namespace, "--context", a.run.Context))
}

func (a *advisor) canaryExplains() bool {
	return a.evidence.Canary != progress.Ref{} && a.first.Pod == nil && a.status.Outcome != progress.Superseded
}

// podGoes reports whether the blamed pod will be gone when the run has ended. A rollback leaves a Job as it is.
func (a *advisor) podGoes() bool {
	if stuckTerminating := a.first.Cause == progress.DeletionBlocked; stuckTerminating {
		return false
	}
	rolledBack := a.run.RollsBack && !a.run.InRollback && !a.status.Kind.RunsOnce
	return a.evidence.PodGoes || rolledBack
}

func (a *advisor) suggestLook(object string) {
	w, first := a.status.Workload, a.first
	switch own := a.status.Kind.Commands; {
	case own != nil && first.Pod == nil:
		a.kubectl(own.Describe, quote(w.Ref.Name))
	case a.canaryExplains():
		a.kubectl("describe %s", quote(a.evidence.Canary.String()))
	case a.evidence.Cause == progress.JobFailed && w.TTL != nil && *w.TTL < time.Minute:
		// The Job and its pods are gone before anyone can look.
	case first.Pod == nil && first.ByQuota:
		a.kubectl("describe resourcequota")
	case first.Pod == nil:
		a.kubectl("describe %s", object)
	case first.Obstacle.Kind == symptom.Claim:
		a.kubectl("describe pvc %s", first.Obstacle.Name)
	case first.Obstacle.Kind == symptom.Node:
		a.w.Next = append(a.w.Next, "kubectl describe node "+quote(first.Obstacle.Name)+flags("", "--context", a.run.Context))
	case first.Cause == progress.VolumeUnavailable && first.Pod.Node == "" && len(first.Pod.Claims()) > 0:
		a.kubectl("describe pvc %s", strings.Join(first.Pod.Claims(), " "))
	case a.podGoes():
		// Events outlive their pod.
		a.kubectl("events --for pod/%s", first.Pod.Ref.Name)
	case first.Run.Ended() && first.Container.Running:
		a.kubectl("logs %s -c %s --previous", first.Run.Pod, first.Run.Container)
	case !first.Run.IsZero():
		a.kubectl("logs %s -c %s", first.Run.Pod, first.Run.Container)
	default:
		a.kubectl("describe pod %s", first.Pod.Ref.Name)
	}
}

// suggestDelivery adds the commands that take an unfinished progressive delivery on or back.
func (a *advisor) suggestDelivery() {
	own, d := a.status.Kind.Commands, a.status.Workload.Delivery
	if own == nil || d == nil || a.status.Outcome == progress.Superseded || a.run.RollsBack {
		return
	}
	name := quote(a.status.Workload.Ref.Name)
	if d.Phase == fact.DeliveryAborted {
		a.kubectl(own.Retry, name)
		return
	}
	isWaiting := d.Phase == fact.DeliveryPaused || d.Phase == fact.DeliveryInconclusive
	if isWaiting && len(a.evidence.Blamed) == 0 {
		a.kubectl(own.Promote, name)
	}
	if hasWayBack := d.Stable != "" && d.Stable != d.Current; hasWayBack {
		a.kubectl(own.Abort, name)
	}
}

func (a *advisor) suggestWayBack(object string) {
	w, good := a.status.Workload, a.evidence.LastGood
	// The revisions of a child are not those of its custom resource, and its operator would undo an undo.
	canGoBack := good != nil && a.evidence.Chain == nil && !a.run.RollsBack
	switch owner, own := w.Manager, a.status.Kind.Commands; {
	case a.status.Target.Release != nil:
		a.suggestRelease()
	case owner.Tool == fact.Helm:
		where := flags(owner.Namespace, "--kube-context", a.run.Context)
		a.w.Next = append(a.w.Next, "helm history "+quote(owner.Name)+where)
		// Helm goes back by one revision, and we do not know its number for an earlier one.
		if canGoBack && a.evidence.Adjacent {
			a.w.Next = append(a.w.Next, "helm rollback "+quote(owner.Name)+where)
		}
	case owner.Tool == fact.ArgoCD:
		a.w.Next = append(a.w.Next, "argocd app history "+quote(owner.Name))
	case owner.Tool == fact.Flux:
		a.w.Next = append(a.w.Next, "flux trace "+object+flags(w.Ref.Namespace, "--context", a.run.Context))
	case !canGoBack || a.status.Outcome == progress.Superseded:
	case own != nil:
		a.kubectl(own.Undo, quote(w.Ref.Name), good.Revision)
	default:
		a.kubectl("rollout-watch undo %s --to-revision=%d", object, good.Revision)
		if config := a.status.Target.ChangedConfig; len(config) > 0 {
			a.w.Notes = append(a.w.Notes, fmt.Sprintf("undo restores only the pod template, not %s; to go back in full, apply the earlier manifest", strings.Join(config, " or ")))
		}
	}
}

// suggestRelease adds the way back for the Helm release that the run deploys, if there is one.
func (a *advisor) suggestRelease() {
	release := a.status.Target.Release
	if release == nil {
		return
	}
	where := flags(a.run.Namespace, "--kube-context", a.run.Context)
	// A first install that is rolled back leaves no history.
	if uninstalled := a.run.RollsBack && release.LastGood == 0; !uninstalled {
		a.w.Next = append(a.w.Next, "helm history "+quote(release.Name)+where)
	}
	if release.LastGood > 0 && !a.run.RollsBack && a.status.Outcome != progress.Superseded {
		a.w.Next = append(a.w.Next, fmt.Sprintf("helm rollout-watch rollback %s %d%s", quote(release.Name), release.LastGood, where))
	}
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
