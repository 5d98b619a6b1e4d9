package kinds

import (
	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/snapshot"
)

// DaemonSet is done when every pod is available, and those that its strategy updates are updated.
var DaemonSet = schema.GroupKind{Group: appsv1.GroupName, Kind: "DaemonSet"}

func init() {
	register(&Kind{
		GroupKind:         DaemonSet,
		Resource:          appsv1.SchemeGroupVersion.WithResource("daemonsets"),
		Noun:              "daemon set",
		ShortName:         "ds",
		Listed:            3,
		Facts:             factsOf(daemonSetFacts),
		Rollout:           daemonSetRollout,
		TemplatePath:      specTemplate,
		PodLabels:         matchLabels,
		Revisions:         ControllerRevision,
		Restarts:          true,
		CountFollowsNodes: true,
	})
}

func daemonSetFacts(set *appsv1.DaemonSet, w *fact.Workload) *corev1.PodTemplateSpec {
	w.Desired = int(set.Status.DesiredNumberScheduled)
	w.MinReady = seconds(set.Spec.MinReadySeconds)
	w.OnDelete = set.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType
	w.Revision = number(set.Annotations[appsv1.DeprecatedTemplateGeneration])
	w.Status = fact.Status{
		ObservedGeneration: set.Status.ObservedGeneration,
		Replicas:           int(set.Status.CurrentNumberScheduled),
		Updated:            int(set.Status.UpdatedNumberScheduled),
		Ready:              int(set.Status.NumberReady),
		Available:          int(set.Status.NumberAvailable),
	}
	return &set.Spec.Template
}

func daemonSetRollout(in *Input) Rollout {
	set := in.Object
	r := in.newRollout()
	if !r.Observed {
		return r
	}
	r.Revision = in.LatestRevision(func(revision *snapshot.Object) bool { return revision.Template.Same(set.Template) })
	r.Updated = set.Status.Updated
	r.Available = updatedAndAvailable(set.Status)

	// After a revert, only the revision tells which of the older pods have the template again. If revisions cannot be
	// read, the status must do.
	allUpdated := in.lacks(fact.ControllerRevisions) && r.Updated >= set.Desired && snapshot.CountActive(in.ownPods()) <= set.Desired
	in.splitPods(&r, func(p *snapshot.Pod) bool {
		ofRevision := r.Revision != nil && p.RevisionLabel == r.Revision.PodLabel
		return p.TemplateGeneration == set.Revision || ofRevision || allUpdated
	})
	keepsOldPods := in.keepsOldPods()
	in.setWait(&r, daemonSetWait(in, keepsOldPods))
	if set.Desired == 0 {
		r.Caveat = "matches no node, so none of its pods runs"
		r.Unproven = true
	}

	starting := snapshot.Count(r.Pods, func(p *snapshot.Pod) bool { return p.Active() && !p.Ready })
	nextPodIsDue := !set.OnDelete && r.Updated < set.Desired && starting == 0
	if set.Status.Replicas < set.Desired || nextPodIsDue {
		r.ShortOfPods = set
	}
	if keepsOldPods && r.Updated < set.Desired {
		r.Desired = min(set.Desired, max(r.Updated, snapshot.CountActive(r.Pods)))
		r.KeptPods = r.OldPods
		r.Blockers = r.OldPods
		r.Caveat = in.outdatedCaveat(set.Desired - r.Updated)
		r.Unproven = r.Updated == 0
	}
	return r
}

// daemonSetWait has the words of `kubectl rollout status`.
func daemonSetWait(in *Input, keepsOldPods bool) Wait {
	work, set := in.Title()+" rollout", in.Object
	switch {
	case set.Status.Updated < set.Desired && !keepsOldPods:
		return waitToFinish(work, "%d out of %d new pods have been updated", set.Status.Updated, set.Desired)
	case set.Status.Available < set.Desired:
		return waitToFinish(work, "%d of %d updated pods are available", set.Status.Available, set.Desired).OnAvailability()
	}
	return Wait{}
}
