package preview

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/diff"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/extract"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// workload is a step that has a pod template, and what it does to its pods.
type workload struct {
	*Step
	template       corev1.PodTemplateSpec
	claimTemplates []corev1.PersistentVolumeClaim
	// present and desired count its pods before and after, and starts those that are created.
	present, desired, starts int
	// replaces says that old pods make way for new ones, and unavailable how many of them may go first.
	replaces    bool
	unavailable int
	// held says why a new template does not roll out.
	held string
	// excuse says why a problem with its pods need not fail the deploy.
	excuse string

	// pod is one of its pods, as the server would admit it if it could be asked.
	pod *corev1.Pod
	// overQuota is the server's refusal of that pod for lack of room.
	overQuota error
}

// workloadOf is nil for a step that has no pod template, or after which it does not matter.
func workloadOf(step *Step) *workload {
	if step.leaves() || step.Outcome == progress.DiffUnknown {
		return nil
	}
	path := kinds.Of(step.Kind()).TemplatePath
	w := &workload{Step: step}
	var ok bool
	if w.template, ok = kinds.Decode[corev1.PodTemplateSpec](step.after(), path...); path == nil || !ok || len(w.template.Spec.Containers) == 0 {
		return nil
	}
	if step.Kind() == kinds.StatefulSet {
		w.claimTemplates = kinds.As[appsv1.StatefulSet](step.after()).Spec.VolumeClaimTemplates
	}
	w.count(step.changesAt(path...))
	return w
}

func (w *workload) count(newTemplate bool) {
	kind := kinds.Of(w.Kind())
	w.desired = podsOf(w.after())
	if w.Live != nil {
		w.present = podsOf(w.Live)
	}
	if !w.isNew() && !w.changesAt("spec", "replicas") {
		// A manifest that stands in for the server's reply may leave the count to an autoscaler.
		w.desired = w.present
	}
	suspended := diff.Path{"spec", "suspend"}.In(w.after()) == true
	switch {
	case w.Kind() == kinds.CronJob:
		if w.isNew() || newTemplate {
			w.excuse = "that fails its Jobs, and not the deploy"
		}
	case suspended:
	case w.isNew():
		w.starts = w.desired
		w.replaces = w.present > 0
		w.unavailable = w.present
	case kind.RunsOnce:
	case newTemplate && kind.Rolls():
		w.countUpdate()
	case kind.CountFollowsNodes:
		w.starts = max(0, w.desired-number(w.Live, 0, "status", "currentNumberScheduled"))
	default:
		w.starts = max(0, w.desired-number(w.Live, 0, "status", "replicas"))
		if w.starts == 0 && w.desired > 0 && number(w.Live, 0, "status", "readyReplicas") == 0 {
			w.excuse = "none of its present pods is ready"
		}
	}
}

func (w *workload) countUpdate() {
	object := w.after()
	strategy := []string{"spec", "updateStrategy"}
	unavailable := intstr.FromInt32(1)
	if w.Kind() == kinds.Deployment {
		strategy = []string{"spec", "strategy"}
		unavailable = intstr.FromString("25%")
	}
	field := func(path ...string) any { return diff.Path(slices.Concat(strategy, path)).In(object) }
	if given := field("rollingUpdate", "maxUnavailable"); given != nil {
		unavailable = intstr.Parse(fmt.Sprint(given))
	}
	neverSurges := strings.TrimSuffix(fmt.Sprint(field("rollingUpdate", "maxSurge")), "%") == "0"
	added := max(0, w.desired-w.present)
	switch {
	case apply.Paused(object):
		w.held = "it is paused"
	case field("type") == "OnDelete":
		w.held = "its pods stay until they are deleted"
		w.starts = added
	default:
		partition, _ := field("rollingUpdate", "partition").(int64)
		w.starts = max(added, w.desired-int(partition))
		w.replaces = w.present > 0
	}
	if w.held != "" && w.starts == 0 {
		w.excuse = w.held
	}
	// Only a Deployment rounds down. The server has refused a value that is malformed.
	w.unavailable, _ = intstr.GetScaledValueFromIntOrPercent(&unavailable, w.desired, w.Kind() != kinds.Deployment)
	switch {
	case field("type") == "Recreate":
		w.unavailable = max(w.present, w.desired)
	case !scheme.Scheme.IsGroupRegistered(w.Kind().Group):
		// An operator's strategy is its own business.
		w.unavailable = 0
	case w.unavailable == 0 && neverSurges:
		w.unavailable = 1
	}
}

// podsOf is how many pods an object asks for at a time. A new DaemonSet counts as one.
func podsOf(object *unstructured.Unstructured) int {
	switch object.GroupVersionKind().GroupKind() {
	case kinds.DaemonSet:
		if number(object, 0, "status", "observedGeneration") == 0 {
			return 1
		}
		return number(object, 0, "status", "desiredNumberScheduled")
	case kinds.Job:
		parallelism := number(object, 1, "spec", "parallelism")
		return min(parallelism, number(object, parallelism, "spec", "completions"))
	}
	return number(object, 1, "spec", "replicas")
}

func number(object *unstructured.Unstructured, otherwise int, field ...string) int {
	if value, found := diff.Path(field).In(object).(int64); found {
		return int(value)
	}
	return otherwise
}

// checkWorkload looks for what would keep a workload's new pods from becoming ready.
func (r *review) checkWorkload(w *workload) {
	w.pod = w.newPod()
	if w.starts == 0 && w.excuse == "" {
		r.checkDroppedKeys(w)
		return
	}
	// A workload that is refused has its finding, and its pods would only repeat it.
	mayCreatePods := w.changes() || w.starts > 0
	if mayCreatePods && !refused(w.Err) {
		r.tryPod(w)
	}
	r.checkReferences(w)
	r.checkProbes(w)
	r.checkNodes(w)
	r.checkImages(w)
}

func (r *review) reportOfPods(w *workload, cause progress.Cause, problem, excuse string) {
	r.report(w.Step, cause, problem, cmp.Or(excuse, w.excuse))
}

func (r *review) checkProbes(w *workload) {
	for _, container := range extract.Pod(w.pod).Containers {
		for probe, port := range container.UndeclaredPorts {
			excuse := ""
			if probe == "liveness" {
				excuse = "the kubelet never runs that probe"
			}
			problem := fmt.Sprintf("the %s probe of container %q uses the port name %q, which the container does not declare", probe, container.Name, port)
			r.reportOfPods(w, progress.ProbeFailing, problem, excuse)
		}
	}
}
