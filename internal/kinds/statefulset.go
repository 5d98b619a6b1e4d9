package kinds

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/snapshot"
)

// StatefulSet is done when every pod is available, and those that its strategy updates are updated.
var StatefulSet = schema.GroupKind{Group: appsv1.GroupName, Kind: "StatefulSet"}

// ControllerRevision holds one template of a StatefulSet or a DaemonSet. It is not judged itself.
var ControllerRevision = schema.GroupKind{Group: appsv1.GroupName, Kind: "ControllerRevision"}

func init() {
	register(&Kind{
		GroupKind:     StatefulSet,
		Resource:      appsv1.SchemeGroupVersion.WithResource("statefulsets"),
		ShortName:     "sts",
		Listed:        2,
		Facts:         factsOf(statefulSetFacts),
		Rollout:       statefulSetRollout,
		TemplatePath:  specTemplate,
		PodLabels:     matchLabels,
		Revisions:     ControllerRevision,
		Restarts:      true,
		KeepsIdentity: true,
		Scales:        true,
	})
	register(&Kind{
		GroupKind: ControllerRevision,
		Resource:  appsv1.SchemeGroupVersion.WithResource(fact.ControllerRevisions),
		Facts:     factsOf(controllerRevisionFacts),
	})
}

func statefulSetFacts(set *appsv1.StatefulSet, w *fact.Workload) *corev1.PodTemplateSpec {
	w.Desired = replicas(set.Spec.Replicas)
	w.MinReady = seconds(set.Spec.MinReadySeconds)
	w.PodLabel = set.Status.UpdateRevision
	w.OnDelete = set.Spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType
	w.Ordered = set.Spec.PodManagementPolicy != appsv1.ParallelPodManagement
	if update := set.Spec.UpdateStrategy.RollingUpdate; update != nil {
		w.Partition = int(ptr.Deref(update.Partition, 0))
	}
	if set.Spec.Ordinals != nil {
		w.FirstOrdinal = int(set.Spec.Ordinals.Start)
	}
	w.Status = fact.Status{
		ObservedGeneration: set.Status.ObservedGeneration,
		Replicas:           int(set.Status.Replicas),
		Updated:            int(set.Status.UpdatedReplicas),
		Ready:              int(set.Status.ReadyReplicas),
		Available:          int(set.Status.AvailableReplicas),
	}
	return &set.Spec.Template
}

func statefulSetRollout(in *Input) Rollout {
	set := in.Object
	r := in.newRollout()
	if !r.Observed {
		return r
	}
	keepsAll := in.keepsOldPods()
	position := func(p *snapshot.Pod) int { return ordinal(p) - set.FirstOrdinal }
	needed := func(p *snapshot.Pod) bool { return position(p) >= 0 && position(p) < set.Desired }

	r.Revision = in.LatestRevision(func(revision *snapshot.Object) bool { return revision.PodLabel == set.PodLabel })
	r.Updated = set.Status.Updated
	r.Available = updatedAndAvailable(set.Status)
	in.splitPods(&r, func(p *snapshot.Pod) bool { return p.RevisionLabel == set.PodLabel && needed(p) })
	for _, p := range r.OldPods {
		if !needed(p) {
			continue
		}
		kept := keepsAll || position(p) < set.Partition
		if kept {
			r.KeptPods = append(r.KeptPods, p)
		}
		if kept || set.Ordered {
			r.Blockers = append(r.Blockers, p)
		}
	}

	// After a revert, the controller counts pods below the partition as updated too.
	mustUpdate := max(0, set.Desired-len(r.KeptPods))
	switch {
	case keepsAll:
		mustUpdate = 0
	case r.StatusOnly:
		mustUpdate = max(0, set.Desired-set.Partition)
	}
	// The pods may be ahead of the status.
	r.Desired = min(set.Desired, max(mustUpdate, r.Updated, snapshot.CountActive(r.Pods)))
	in.setWait(&r, statefulSetWait(set, mustUpdate))
	if outdated := set.Desired - r.Desired; outdated > 0 {
		r.Caveat = in.outdatedCaveat(outdated)
		r.Unproven = r.Desired == 0
	}
	if set.Status.Replicas < set.Desired {
		r.ShortOfPods = set
	}
	return r
}

func ordinal(p *snapshot.Pod) int {
	n, _ := strconv.Atoi(p.Ref.Name[strings.LastIndex(p.Ref.Name, "-")+1:])
	return n
}

// statefulSetWait has the words of `kubectl rollout status`, and also waits for minReadySeconds.
func statefulSetWait(set *snapshot.Object, mustUpdate int) Wait {
	switch status := set.Status; {
	case status.Ready < set.Desired:
		return WaitFor("%d pods to be ready", set.Desired-status.Ready)
	case status.Updated < mustUpdate:
		wait := waitToFinish("partitioned roll out", "%d out of %d new pods have been updated", status.Updated, mustUpdate)
		wait.Anonymous = true
		return wait
	case status.Available < set.Desired:
		return WaitFor("%d pods to be available", set.Desired-status.Available).OnAvailability()
	}
	return Wait{}
}

func controllerRevisionFacts(revision *appsv1.ControllerRevision, w *fact.Workload) *corev1.PodTemplateSpec {
	w.Revision = revision.Revision
	// A DaemonSet labels its pods with the revision's hash, a StatefulSet with the revision's name.
	w.PodLabel = cmp.Or(revision.Labels[appsv1.DefaultDaemonSetUniqueLabelKey], revision.Name)
	var patch struct {
		Spec struct{ Template *corev1.PodTemplateSpec }
	}
	if json.Unmarshal(revision.Data.Raw, &patch) != nil {
		return nil
	}
	return patch.Spec.Template
}
