package wiring

import (
	"cmp"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/diff"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// serves reports whether a kind runs pods that are meant to stay.
func serves(kind schema.GroupKind) bool {
	return kinds.Of(kind).RunsPods() && kind != kinds.Job && kind != kinds.CronJob
}

// template is one state of a workload: what its pods look like, and how many it wants.
type template struct {
	corev1.PodTemplateSpec
	ref    progress.Ref
	object *unstructured.Unstructured
	// replicas is 1 for a kind that has no count.
	replicas int64
}

func templateOf(object *unstructured.Unstructured) *template {
	if object == nil || !kinds.OfObject(object).RunsPods() {
		return nil
	}
	pod := decode[corev1.PodTemplateSpec](object, kinds.OfObject(object).TemplatePath...)
	if pod == nil {
		return nil
	}
	t := &template{PodTemplateSpec: *pod, ref: refOf(object), object: object, replicas: 1}
	if replicas, set := replicasPath.In(object).(int64); set {
		t.replicas = replicas
	}
	return t
}

func (t *template) kind() schema.GroupKind {
	return schema.GroupKind{Group: t.ref.Group, Kind: t.ref.Kind}
}

func (t *template) paused() bool { return diff.Path{"spec", "paused"}.In(t.object) == true }

// wantsPods goes by the status of a DaemonSet, so it is for live objects.
func (t *template) wantsPods() bool {
	if t.kind() == kinds.DaemonSet {
		return diff.Path{"status", "desiredNumberScheduled"}.In(t.object) != int64(0)
	}
	return t.replicas > 0
}

// keepsOldPods reports whether some pods outlive a change of the template.
func (t *template) keepsOldPods() bool {
	onDelete := diff.Path{"spec", "updateStrategy", "type"}.In(t.object) == string(appsv1.OnDeleteStatefulSetStrategyType)
	partition, _ := diff.Path{"spec", "updateStrategy", "rollingUpdate", "partition"}.In(t.object).(int64)
	rolls := kinds.Of(t.kind()).Rolls() || t.kind() == kinds.Pod
	return !rolls || t.paused() || onDelete || partition > 0
}

// workload is a change to an object that has a pod template.
type workload struct {
	ref progress.Ref
	// position is its place among the workloads of the changes.
	position      int
	before, after *template
	skip, serves  bool
	// newTemplate says that the workload is new, or that its template changes.
	newTemplate bool
}

func workloadOf(change Change) *workload {
	w := &workload{ref: change.Ref(), before: templateOf(change.Before), skip: change.Skip, serves: serves(change.kind())}
	w.after = w.before
	if change.touched() {
		w.after = templateOf(change.After)
	}
	malformed := change.After != nil && w.after == nil
	if malformed || cmp.Or(w.before, w.after) == nil {
		return nil
	}
	if w.after != nil && change.touched() {
		w.newTemplate = w.before == nil || !diff.SameAt(kinds.Of(change.kind()).TemplatePath, change.Before, change.After)
	}
	return w
}

func (w *workload) isNew() bool { return w.before == nil }

func (w *workload) removed() bool { return w.after == nil }

func (w *workload) idle() bool { return w.after != nil && w.after.replicas == 0 }

// runs reports whether the workload has lasting pods once the change is made.
func (w *workload) runs() bool { return w.serves && !w.removed() && !w.idle() }

func (w *workload) shrinks() bool {
	return !w.isNew() && !w.removed() && w.after.replicas < w.before.replicas
}

func (w *workload) grows() bool {
	return !w.isNew() && !w.removed() && w.after.replicas > w.before.replicas
}

// dropsPods reports whether none of the workload's present pods stays as it is.
func (w *workload) dropsPods() bool {
	switch {
	case w.isNew() || !w.serves:
		return false
	case w.removed():
		return true
	case w.idle():
		return w.shrinks()
	}
	return w.newTemplate && !w.after.keepsOldPods()
}

func owns(workload progress.Ref, pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	switch {
	case workload.Kind == kinds.Pod.Kind:
		return workload.Name == pod.Name
	case owner == nil:
		return false
	case workload.Kind == kinds.Deployment.Kind:
		return owner.Kind == kinds.ReplicaSet.Kind && owner.Name == workload.Name+"-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]
	}
	return owner.Kind == workload.Kind && owner.Name == workload.Name
}

// changesMetadata reports whether the template's labels or annotations change, which is how a sidecar is asked for.
func (w *workload) changesMetadata() bool {
	return w.isNew() || !maps.Equal(w.before.Labels, w.after.Labels) || !maps.Equal(w.before.Annotations, w.after.Annotations)
}

// alive reports whether a pod is running or on its way there.
func alive(pod *corev1.Pod) bool {
	return pod.DeletionTimestamp == nil && pod.Status.Phase != corev1.PodSucceeded && pod.Status.Phase != corev1.PodFailed
}

func ofJob(pod *corev1.Pod) bool {
	owner := metav1.GetControllerOfNoCopy(pod)
	return owner != nil && owner.Kind == kinds.Job.Kind
}

// portsOf lists the ports of a pod's containers and sidecars.
func portsOf(spec *corev1.PodSpec) []corev1.ContainerPort {
	var ports []corev1.ContainerPort
	for _, container := range spec.Containers {
		ports = append(ports, container.Ports...)
	}
	for _, container := range spec.InitContainers {
		if container.RestartPolicy != nil && *container.RestartPolicy == corev1.ContainerRestartPolicyAlways {
			ports = append(ports, container.Ports...)
		}
	}
	return ports
}

// declares reports whether a pod declares the target of a Service's port.
func declares(spec *corev1.PodSpec, port corev1.ServicePort) bool {
	return slices.ContainsFunc(portsOf(spec), func(declared corev1.ContainerPort) bool {
		if cmp.Or(declared.Protocol, corev1.ProtocolTCP) != cmp.Or(port.Protocol, corev1.ProtocolTCP) {
			return false
		}
		if byName(port) {
			return declared.Name == port.TargetPort.StrVal
		}
		return declared.ContainerPort == cmp.Or(port.TargetPort.IntVal, port.Port)
	})
}
