package kinds

import (
	"cmp"
	"fmt"
	"path"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/snapshot"
)

// ReplicaSet is done when every desired pod is available. It does not replace its pods when its template changes.
var ReplicaSet = schema.GroupKind{Group: appsv1.GroupName, Kind: "ReplicaSet"}

// ReplicationController is the forerunner of the ReplicaSet, and is judged like one.
var ReplicationController = schema.GroupKind{Kind: "ReplicationController"}

func init() {
	register(&Kind{
		GroupKind:    ReplicaSet,
		Resource:     appsv1.SchemeGroupVersion.WithResource(fact.ReplicaSets),
		ShortName:    "rs",
		Listed:       5,
		Facts:        factsOf(replicaSetFacts),
		Rollout:      replicaSetRollout,
		TemplatePath: specTemplate,
		PodLabels:    matchLabels,
		Scales:       true,
		UsuallyOwned: true,
	})
	register(&Kind{
		GroupKind:    ReplicationController,
		Resource:     corev1.SchemeGroupVersion.WithResource("replicationcontrollers"),
		ShortName:    "rc",
		Facts:        factsOf(replicationControllerFacts),
		Rollout:      replicaSetRollout,
		TemplatePath: specTemplate,
		PodLabels: func(object *unstructured.Unstructured) map[string]string {
			labels, _, _ := unstructured.NestedStringMap(object.Object, "spec", "selector")
			return labels
		},
	})
}

func replicaSetFacts(set *appsv1.ReplicaSet, w *fact.Workload) *corev1.PodTemplateSpec {
	w.Desired = replicas(set.Spec.Replicas)
	w.MinReady = seconds(set.Spec.MinReadySeconds)
	w.Revision = number(cmp.Or(set.Annotations[argoRevisionAnnotation], set.Annotations[RevisionAnnotation]))
	w.PodLabel = cmp.Or(set.Labels[ArgoPodHashLabel], set.Labels[appsv1.DefaultDeploymentUniqueLabelKey])
	w.Status = fact.Status{
		ObservedGeneration: set.Status.ObservedGeneration,
		Replicas:           int(set.Status.Replicas),
		Updated:            int(set.Status.Replicas),
		Ready:              int(set.Status.ReadyReplicas),
		Available:          int(set.Status.AvailableReplicas),
	}
	for _, c := range set.Status.Conditions {
		addCondition(w, c.Type, c.Status, c.Reason, c.Message)
	}
	return &set.Spec.Template
}

func replicaSetRollout(in *Input) Rollout {
	set := in.Object
	r := in.newRollout()
	if !r.Observed {
		return r
	}
	r.Pods = in.ownPods()
	r.Updated = set.Status.Replicas
	r.Available = set.Status.Available
	var wait Wait
	if r.Available < set.Desired {
		wait = WaitTo(set.Ref, "be ready: %d of %d replicas are available", r.Available, set.Desired).OnAvailability()
	}
	in.setWait(&r, wait)
	if set.Status.Replicas < set.Desired {
		r.ShortOfPods = set
	}

	templateChanged := set.Found != nil && !set.Found.Template.Same(set.Template)
	outdated := snapshot.Count(r.Pods, func(p *snapshot.Pod) bool {
		if !p.Found || !p.Active() {
			return false
		}
		return templateChanged || p.HasOtherImage(set.Template, imageDiffers)
	})
	if outdated > 0 {
		r.Caveat = fmt.Sprintf("does not replace its pods when its template changes: %d of %s outdated", outdated, Pods(set.Desired))
		r.Unproven = outdated >= set.Desired
	}
	return r
}

// imageDiffers compares two images. It allows for admission, which may move an image to another registry or pin it
// to a digest.
func imageDiffers(wanted, running string) bool {
	wanted, wantedDigest, _ := strings.Cut(path.Base(wanted), "@")
	running, runningDigest, pinned := strings.Cut(path.Base(running), "@")
	if wantedDigest != "" {
		return wantedDigest != runningDigest
	}
	if lostItsTag := pinned && !strings.Contains(running, ":"); lostItsTag {
		return false
	}
	return strings.TrimSuffix(wanted, ":latest") != strings.TrimSuffix(running, ":latest")
}

func replicationControllerFacts(rc *corev1.ReplicationController, w *fact.Workload) *corev1.PodTemplateSpec {
	w.Desired = replicas(rc.Spec.Replicas)
	w.MinReady = seconds(rc.Spec.MinReadySeconds)
	w.Status = fact.Status{
		ObservedGeneration: rc.Status.ObservedGeneration,
		Replicas:           int(rc.Status.Replicas),
		Updated:            int(rc.Status.Replicas),
		Ready:              int(rc.Status.ReadyReplicas),
		Available:          int(rc.Status.AvailableReplicas),
	}
	for _, c := range rc.Status.Conditions {
		addCondition(w, c.Type, c.Status, c.Reason, c.Message)
	}
	return rc.Spec.Template
}
