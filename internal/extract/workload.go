package extract

import (
	"cmp"
	"encoding/json"
	"math"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
)

const revisionAnnotation = "deployment.kubernetes.io/revision"

// Workload makes the fact of a typed workload or revision, or of any unstructured object. If earlier is a fact
// of the same object and generation, its template is shared instead of made again.
func (x *Extractor) Workload(object runtime.Object, earlier *fact.Workload) *fact.Workload {
	var w *fact.Workload
	var template *corev1.PodTemplateSpec
	switch o := object.(type) {
	case *appsv1.Deployment:
		w, template = deployment(o), &o.Spec.Template
	case *appsv1.ReplicaSet:
		w, template = replicaSet(o), &o.Spec.Template
	case *appsv1.StatefulSet:
		w, template = statefulSet(o), &o.Spec.Template
	case *appsv1.DaemonSet:
		w, template = daemonSet(o), &o.Spec.Template
	case *appsv1.ControllerRevision:
		w, template = controllerRevision(o)
	case *batchv1.Job:
		w, template = job(o), &o.Spec.Template
	case *corev1.ReplicationController:
		w, template = replicationController(o), o.Spec.Template
	case *corev1.Pod:
		w, template, earlier = newWorkload(o, "", fact.BarePod), podImages(o), nil
	case *unstructured.Unstructured:
		w = newWorkload(o, o.GroupVersionKind().Group, o.GetKind())
		w.Health = health(o)
	default:
		return nil
	}
	switch {
	case earlier != nil && earlier.Generation == w.Generation:
		w.Template, w.Declared = earlier.Template, earlier.Declared
		// Only a Deployment gets a new generation with a new annotation.
		if template != nil && w.Ref.Kind != fact.Deployment {
			w.Declared = x.declared(object)
		}
	case template != nil:
		w.Template, w.Declared = x.template(template), x.declared(object)
	}
	return w
}

func (x *Extractor) declared(object runtime.Object) string {
	var applied struct {
		Spec struct{ Template map[string]any }
	}
	annotations, _ := meta.NewAccessor().Annotations(object)
	if json.Unmarshal([]byte(annotations[corev1.LastAppliedConfigAnnotation]), &applied) != nil || applied.Spec.Template == nil {
		return ""
	}
	return x.digest(applied.Spec.Template)
}

func newWorkload(object metav1.Object, group, kind string) *fact.Workload {
	return &fact.Workload{Meta: metaOf(object, group, kind), Generation: object.GetGeneration(), Manager: manager(object)}
}

func deployment(d *appsv1.Deployment) *fact.Workload {
	w := newWorkload(d, appsv1.GroupName, fact.Deployment)
	w.Desired, w.Paused, w.MinReady = replicas(d.Spec.Replicas), d.Spec.Paused, seconds(d.Spec.MinReadySeconds)
	w.Revision = number(d.Annotations[revisionAnnotation])
	if deadline := ptr.Deref(d.Spec.ProgressDeadlineSeconds, math.MaxInt32); deadline != math.MaxInt32 {
		w.ProgressDeadline = seconds(deadline)
	}
	s := d.Status
	w.Status = status(s.ObservedGeneration, s.Replicas, s.UpdatedReplicas, s.ReadyReplicas, s.AvailableReplicas)
	for _, c := range s.Conditions {
		addCondition(w, c.Type, c.Status, c.Reason, c.Message)
	}
	return w
}

func replicaSet(set *appsv1.ReplicaSet) *fact.Workload {
	w := newWorkload(set, appsv1.GroupName, fact.ReplicaSet)
	w.Desired, w.MinReady = replicas(set.Spec.Replicas), seconds(set.Spec.MinReadySeconds)
	w.Revision, w.PodLabel = number(set.Annotations[revisionAnnotation]), set.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
	s := set.Status
	w.Status = status(s.ObservedGeneration, s.Replicas, s.Replicas, s.ReadyReplicas, s.AvailableReplicas)
	for _, c := range s.Conditions {
		addCondition(w, c.Type, c.Status, c.Reason, c.Message)
	}
	return w
}

func replicationController(rc *corev1.ReplicationController) *fact.Workload {
	w := newWorkload(rc, "", fact.ReplicationController)
	w.Desired, w.MinReady = replicas(rc.Spec.Replicas), seconds(rc.Spec.MinReadySeconds)
	s := rc.Status
	w.Status = status(s.ObservedGeneration, s.Replicas, s.Replicas, s.ReadyReplicas, s.AvailableReplicas)
	for _, c := range s.Conditions {
		addCondition(w, c.Type, c.Status, c.Reason, c.Message)
	}
	return w
}

func statefulSet(set *appsv1.StatefulSet) *fact.Workload {
	w := newWorkload(set, appsv1.GroupName, fact.StatefulSet)
	spec, s := set.Spec, set.Status
	w.Desired, w.MinReady, w.PodLabel = replicas(spec.Replicas), seconds(spec.MinReadySeconds), s.UpdateRevision
	w.OnDelete = spec.UpdateStrategy.Type == appsv1.OnDeleteStatefulSetStrategyType
	w.Ordered = spec.PodManagementPolicy != appsv1.ParallelPodManagement
	if update := spec.UpdateStrategy.RollingUpdate; update != nil {
		w.Partition = int(ptr.Deref(update.Partition, 0))
	}
	if spec.Ordinals != nil {
		w.FirstOrdinal = int(spec.Ordinals.Start)
	}
	w.Status = status(s.ObservedGeneration, s.Replicas, s.UpdatedReplicas, s.ReadyReplicas, s.AvailableReplicas)
	return w
}

func daemonSet(set *appsv1.DaemonSet) *fact.Workload {
	w := newWorkload(set, appsv1.GroupName, fact.DaemonSet)
	s := set.Status
	w.Desired, w.MinReady = int(s.DesiredNumberScheduled), seconds(set.Spec.MinReadySeconds)
	w.OnDelete = set.Spec.UpdateStrategy.Type == appsv1.OnDeleteDaemonSetStrategyType
	w.Revision = number(set.Annotations[appsv1.DeprecatedTemplateGeneration])
	w.Status = status(s.ObservedGeneration, s.CurrentNumberScheduled, s.UpdatedNumberScheduled, s.NumberReady, s.NumberAvailable)
	return w
}

func controllerRevision(revision *appsv1.ControllerRevision) (*fact.Workload, *corev1.PodTemplateSpec) {
	w := newWorkload(revision, appsv1.GroupName, fact.ControllerRevision)
	// A DaemonSet labels its pods with the revision's hash, a StatefulSet with the revision's name.
	w.Revision, w.PodLabel = revision.Revision, cmp.Or(revision.Labels[appsv1.DefaultDaemonSetUniqueLabelKey], revision.Name)
	var patch struct {
		Spec struct{ Template *corev1.PodTemplateSpec }
	}
	if json.Unmarshal(revision.Data.Raw, &patch) != nil {
		return w, nil
	}
	return w, patch.Spec.Template
}

func job(j *batchv1.Job) *fact.Workload {
	w := newWorkload(j, batchv1.GroupName, fact.Job)
	w.Desired, w.Parallelism = replicas(j.Spec.Completions), replicas(j.Spec.Parallelism)
	w.Paused = ptr.Deref(j.Spec.Suspend, false)
	if ttl := j.Spec.TTLSecondsAfterFinished; ttl != nil {
		w.TTL = new(seconds(*ttl))
	}
	s := j.Status
	byCountAlone := j.Spec.PodFailurePolicy == nil && j.Spec.SuccessPolicy == nil && j.Spec.BackoffLimitPerIndex == nil && j.Spec.ManagedBy == nil
	w.LastTry = byCountAlone && j.Spec.BackoffLimit != nil && s.Failed >= *j.Spec.BackoffLimit
	w.Status = status(0, s.Active, s.Active, ptr.Deref(s.Ready, 0), s.Succeeded)
	w.Status.Failed = int(s.Failed)
	for _, c := range s.Conditions {
		addCondition(w, c.Type, c.Status, c.Reason, c.Message)
	}
	return w
}

// podImages is the part of a bare Pod that can be replaced. The cluster itself adds to the rest.
func podImages(p *corev1.Pod) *corev1.PodTemplateSpec {
	template := &corev1.PodTemplateSpec{}
	for _, c := range p.Spec.Containers {
		template.Spec.Containers = append(template.Spec.Containers, corev1.Container{
			Name: c.Name, Image: c.Image, ReadinessProbe: c.ReadinessProbe, StartupProbe: c.StartupProbe,
		})
	}
	return template
}

func manager(object metav1.Object) fact.Manager {
	labels, annotations := object.GetLabels(), object.GetAnnotations()
	for _, kind := range []string{"helm", "kustomize"} {
		if name := labels[kind+".toolkit.fluxcd.io/name"]; name != "" {
			return fact.Manager{Tool: fact.Flux, Name: name, Namespace: labels[kind+".toolkit.fluxcd.io/namespace"]}
		}
	}
	application, _, _ := strings.Cut(annotations["argocd.argoproj.io/tracking-id"], ":")
	if application = cmp.Or(application, labels["argocd.argoproj.io/instance"]); application != "" {
		return fact.Manager{Tool: fact.ArgoCD, Name: application}
	}
	if release := annotations["meta.helm.sh/release-name"]; release != "" {
		return fact.Manager{Tool: fact.Helm, Name: release, Namespace: annotations["meta.helm.sh/release-namespace"]}
	}
	return fact.Manager{}
}

func status(observed int64, all, updated, ready, available int32) fact.Status {
	return fact.Status{ObservedGeneration: observed, Replicas: int(all), Updated: int(updated), Ready: int(ready), Available: int(available)}
}

func addCondition[T ~string](w *fact.Workload, conditionType T, state corev1.ConditionStatus, reason, text string) {
	w.Status.Conditions = append(w.Status.Conditions, fact.Condition{
		Type: string(conditionType), True: state == corev1.ConditionTrue, Reason: reason, Message: message(text),
	})
}

func replicas(count *int32) int { return int(ptr.Deref(count, 1)) }

func seconds(count int32) time.Duration { return time.Duration(count) * time.Second }

func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}
