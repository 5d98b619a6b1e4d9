package kinds

import (
	"math"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/snapshot"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Deployment is done when every desired pod is updated and available, and no old replica is left.
var Deployment = schema.GroupKind{Group: appsv1.GroupName, Kind: "Deployment"}

// RevisionAnnotation holds the revision number of a Deployment, and of each of its ReplicaSets.
const RevisionAnnotation = "deployment.kubernetes.io/revision"

func init() {
	register(&Kind{
		GroupKind:    Deployment,
		Resource:     appsv1.SchemeGroupVersion.WithResource("deployments"),
		ShortName:    "deploy",
		Listed:       1,
		Facts:        factsOf(deploymentFacts),
		Rollout:      func(in *Input) Rollout { return in.asCanaryTarget(deploymentRollout(in)) },
		TemplatePath: specTemplate,
		PodLabels:    matchLabels,
		Revisions:    ReplicaSet,
		Restarts:     true,
		Scales:       true,
		Resume:       "rollout resume %s",
	})
}

func deploymentFacts(d *appsv1.Deployment, w *fact.Workload) *corev1.PodTemplateSpec {
	w.Desired = replicas(d.Spec.Replicas)
	w.Paused = d.Spec.Paused
	w.MinReady = seconds(d.Spec.MinReadySeconds)
	w.Revision = number(d.Annotations[RevisionAnnotation])
	if deadline := ptr.Deref(d.Spec.ProgressDeadlineSeconds, math.MaxInt32); deadline != math.MaxInt32 {
		w.ProgressDeadline = seconds(deadline)
	}
	w.Status = fact.Status{
		ObservedGeneration: d.Status.ObservedGeneration,
		Replicas:           int(d.Status.Replicas),
		Updated:            int(d.Status.UpdatedReplicas),
		Ready:              int(d.Status.ReadyReplicas),
		Available:          int(d.Status.AvailableReplicas),
	}
	for _, c := range d.Status.Conditions {
		addCondition(w, c.Type, c.Status, c.Reason, c.Message)
	}
	return &d.Spec.Template
}

func deploymentRollout(in *Input) Rollout {
	d := in.Object
	lacksReplicaSets := in.lacks(fact.ReplicaSets)
	r := in.newRollout()
	r.Paused = d.Paused
	r.StatusOnly = r.StatusOnly || lacksReplicaSets
	r.Revision = newReplicaSet(in, r.Observed)
	progressing := d.Status.Condition("Progressing")
	if r.Revision == nil && progressing.Reason == "ReplicaSetCreateError" {
		// The controller gives up before it records the generation as observed.
		r.CreateError = progressing.Message
	}
	if !r.Observed {
		return r
	}

	in.setWait(&r, deploymentWait(in))
	r.Updated = d.Status.Updated
	r.Available = updatedAndAvailable(d.Status)
	in.splitPodsByReplicaSet(&r)
	if lacksReplicaSets && r.ShortOfPods == nil && r.Updated < d.Desired {
		// The Deployment's ReplicaFailure condition may be an old ReplicaSet's, so it is only used without ReplicaSets.
		r.ShortOfPods = d
	}

	hasPodsToReplace := d.Status.Updated < d.Desired || d.Status.Replicas > d.Status.Updated
	switch {
	case d.Paused && in.statusIsCurrent() && hasPodsToReplace:
		in.stopAtPause(&r, "paused")
	case d.Paused:
		r.Caveat = "is paused, so a later change will not roll out"
	case !r.Complete:
		r.Result = stalledBeforeRun(in, &r)
	}
	return r
}

// newReplicaSet finds the ReplicaSet that has the Deployment's template. It may be nil.
func newReplicaSet(in *Input, observed bool) *snapshot.Object {
	d := in.Object
	match := in.LatestRevision(func(set *snapshot.Object) bool { return set.Template.Same(d.Template) })
	switch {
	case match != nil && match.Revision < d.Revision:
		// Its update is late, or the templates differ in a field that is newer than this program.
		return nil
	case match != nil || !observed || d.Status.Updated == 0:
		return match
	}
	// The controller also matches templates that are spelt differently, as 1Gi and 1073741824 are.
	newest := in.LatestRevision(func(*snapshot.Object) bool { return true })
	if newest != nil && newest.Revision == d.Revision && newest.Status.Replicas == d.Status.Updated {
		return newest
	}
	return nil
}

// stalledBeforeRun is the result if the controller had declared this revision stalled before a watch-only run began,
// and otherwise nil. At any other time its condition may be stale, and our own clock decides.
func stalledBeforeRun(in *Input, r *Rollout) *Result {
	first, progressing := in.Target.Workload, in.Object.Status.Condition("Progressing")
	if in.Target.Goal != fact.Observe || progressing.Reason != "ProgressDeadlineExceeded" {
		return nil
	}
	wasObserved := first.Status.ObservedGeneration >= first.Generation
	unchanged := first.Generation == in.Object.Generation && first.Status.Condition("Progressing") == progressing
	isAboutRevision := r.StatusOnly
	if r.Revision != nil {
		isAboutRevision = strings.Contains(progressing.Message, `"`+r.Revision.Ref.Name+`"`)
	}
	if !wasObserved || !unchanged || !isAboutRevision {
		return nil
	}
	return &Result{
		Outcome: progress.Stalled, Cause: progress.ProgressDeadlineExceeded,
		Reason: "it had already exceeded its progress deadline", Detail: progressing.Message,
	}
}

// deploymentWait has the words of `kubectl rollout status`.
func deploymentWait(in *Input) Wait {
	work, status := in.Title()+" rollout", in.Object.Status
	switch {
	case status.Updated < in.Object.Desired:
		return waitToFinish(work, "%d out of %d new replicas have been updated", status.Updated, in.Object.Desired)
	case status.Replicas > status.Updated:
		return waitToFinish(work, "%d old replicas are pending termination", status.Replicas-status.Updated)
	case status.Available < status.Updated:
		return waitToFinish(work, "%d of %d updated replicas are available", status.Available, status.Updated).OnAvailability()
	}
	return Wait{}
}
