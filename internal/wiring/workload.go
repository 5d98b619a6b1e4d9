package wiring

import (
	"cmp"
	"maps"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/diff"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// controllerLabels are those that Kubernetes adds to the pods of each kind.
var controllerLabels = map[schema.GroupKind][]string{
	kinds.Deployment:  {appsv1.DefaultDeploymentUniqueLabelKey},
	kinds.StatefulSet: {appsv1.StatefulSetPodNameLabel, appsv1.PodIndexLabel, appsv1.ControllerRevisionHashLabelKey},
	kinds.DaemonSet:   {appsv1.ControllerRevisionHashLabelKey, "pod-template-generation"},
	kinds.Job:         {batchv1.JobNameLabel, batchv1.ControllerUidLabel, batchv1.JobCompletionIndexAnnotation, "job-name", "controller-uid"},
}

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
	pod, ok := kinds.Decode[corev1.PodTemplateSpec](object, kinds.OfObject(object).TemplatePath...)
	if !ok {
		return nil
	}
	t := &template{PodTemplateSpec: pod, ref: refOf(object), object: object, replicas: 1}
	if replicas, set := replicasPath.In(object).(int64); set {
		t.replicas = replicas
	}
	return t
}

func (t *template) kind() schema.GroupKind {
	return schema.GroupKind{Group: t.ref.Group, Kind: t.ref.Kind}
}

func (t *template) paused() bool { return diff.Path{"spec", "paused"}.In(t.object) == true }

// mayMatch reports whether a selector fits the template, but for labels that its controller adds.
func (t *template) mayMatch(selector map[string]string) bool {
	return !slices.ContainsFunc(unmatched(selector, t.Labels), func(key string) bool { return !slices.Contains(controllerLabels[t.kind()], key) })
}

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
	ref           progress.Ref
	before, after *template
	skip, serves  bool
	// newTemplate says that the workload is new, or that its template changes.
	newTemplate bool
}

func workloadOf(change Change) *workload {
	w := &workload{ref: change.Ref(), before: templateOf(change.Before), serves: serves(change.kind())}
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

// startsPods reports whether the change gives the workload lasting pods that it does not have yet.
func (w *workload) startsPods() bool {
	if !w.runs() {
		return false
	}
	return w.newTemplate || w.after.replicas > w.before.replicas
}

// awaited reports whether the run waits for the workload's pods.
func (w *workload) awaited() bool { return w.runs() && !w.skip && !w.after.paused() }

// changesMetadata reports whether the template's labels or annotations change, which is how a sidecar is asked for.
func (w *workload) changesMetadata() bool {
	return w.isNew() || !maps.Equal(w.before.Labels, w.after.Labels) || !maps.Equal(w.before.Annotations, w.after.Annotations)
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
	isThePod := workload.Kind == kinds.Pod.Kind && workload.Name == pod.Name
	return isThePod || kinds.WorkloadOf(pod) == workload
}

func ofJob(pod *corev1.Pod) bool { return kinds.WorkloadOf(pod).Kind == kinds.Job.Kind }

// longestPodPrefix is how much of a workload's name is sure to be in the names of its pods.
const longestPodPrefix = 58

type label struct{ key, value string }

// workloadIndex finds the workloads of one Service without a look at all of them.
type workloadIndex struct {
	workloads   []*workload
	byRef       map[progress.Ref]*workload
	byPodPrefix map[string][]*workload
	byLabel     map[label][]*workload
}

func indexWorkloads(changes []Change, skips func(Change) bool) workloadIndex {
	x := workloadIndex{byRef: map[progress.Ref]*workload{}, byPodPrefix: map[string][]*workload{}, byLabel: map[label][]*workload{}}
	for _, change := range changes {
		w := workloadOf(change)
		if w == nil {
			continue
		}
		w.skip = skips(change)
		x.workloads = append(x.workloads, w)
		x.byRef[w.ref] = w
		prefix := w.ref.Name[:min(len(w.ref.Name), longestPodPrefix)]
		x.byPodPrefix[prefix] = append(x.byPodPrefix[prefix], w)
		if !w.removed() {
			for key, value := range w.after.Labels {
				x.byLabel[label{key, value}] = append(x.byLabel[label{key, value}], w)
			}
		}
	}
	return x
}

// selectedBy lists the workloads whose next pods a selector may match.
func (x workloadIndex) selectedBy(selector map[string]string) []*workload {
	candidates := x.workloads
	for key, value := range selector {
		if labelled := x.byLabel[label{key, value}]; len(labelled) > 0 && len(labelled) < len(candidates) {
			candidates = labelled
		}
	}
	return filter(candidates, func(w *workload) bool { return !w.removed() && w.after.mayMatch(selector) })
}

// mayOwn goes by a pod's name alone, which is all that an EndpointSlice has.
func (x workloadIndex) mayOwn(pod string) (owners []*workload) {
	for length := range len(pod) + 1 {
		owners = append(owners, x.byPodPrefix[pod[:length]]...)
	}
	return owners
}

// ownerOf is nil for a pod of no workload among the changes.
func (x workloadIndex) ownerOf(pod *corev1.Pod) *workload {
	for _, w := range x.mayOwn(pod.Name) {
		if owns(w.ref, pod) {
			return w
		}
	}
	return nil
}
