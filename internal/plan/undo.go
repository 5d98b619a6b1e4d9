package plan

import (
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// revision is what a workload's history keeps of one of its states.
type revision struct {
	template map[string]any
	// annotations are a Deployment's own. The other kinds do not get theirs back.
	annotations map[string]string
	// name and created are those of the ReplicaSet or ControllerRevision, and available counts a ReplicaSet's pods.
	name      string
	created   time.Time
	available int64
}

// LastGood stands for the revision that is seen to have worked, in the place of a number.
const LastGood int64 = -1

// Undo returns the step that takes a live workload back to a revision, or with 0 to the one before its newest.
// The revision is chosen here, once, so that a write which is tried again does not go back twice.
func Undo(w apply.Writer, workload manifest.Object, to int64, cause string) (*Step, error) {
	history, err := historyOf(w, workload.Unstructured)
	if err != nil {
		return nil, err
	}
	numbers := slices.Sorted(maps.Keys(history))
	title := kube.RefOf(workload.Unstructured).Title()
	if to == LastGood {
		if to, err = lastGood(w, workload.Unstructured, history); err != nil {
			return nil, err
		}
	}
	if to == 0 {
		if len(numbers) < 2 {
			return nil, progress.Errorf(progress.Invalid, "%s has no earlier revision to go back to", title)
		}
		to = numbers[len(numbers)-2]
	}
	target, found := history[to]
	if !found {
		return nil, progress.Errorf(progress.Invalid, "%s has no revision %d, only %s", title, to, strings.Trim(fmt.Sprint(numbers), "[]"))
	}
	step, err := editing(workload, apply.RolledBack, withChangeCause(cause, target.restore))
	if err != nil {
		return nil, err
	}
	step.Change.AlreadySo = fmt.Sprintf("already has the template of revision %d", to)
	step.Change.Warnings = target.notUndone(w, workload.GetNamespace())
	return step, nil
}

func historyOf(w apply.Writer, workload *unstructured.Unstructured) (map[int64]revision, error) {
	revisions := kinds.OfObject(workload).Revisions
	records, err := w.Owned(workload, revisions)
	if err != nil {
		return nil, err
	}
	history := map[int64]revision{}
	for _, record := range records {
		if revisions == kinds.ControllerRevision {
			template, _, _ := unstructured.NestedMap(record.Object, "data", "spec", "template")
			delete(template, "$patch")
			history[kinds.As[int64](record, "revision")] = revision{template: template, name: record.GetName(), created: record.GetCreationTimestamp().Time}
		} else if n, err := strconv.ParseInt(record.GetAnnotations()[kinds.RevisionAnnotation], 10, 64); err == nil {
			template, _, _ := unstructured.NestedMap(record.Object, "spec", "template")
			unstructured.RemoveNestedField(template, "metadata", "labels", appsv1.DefaultDeploymentUniqueLabelKey)
			history[n] = revision{
				template: template, annotations: record.GetAnnotations(), name: record.GetName(),
				created: record.GetCreationTimestamp().Time, available: kinds.As[int64](record, "status", "availableReplicas"),
			}
		}
	}
	return history, nil
}

func (r revision) restore(workload *unstructured.Unstructured) error {
	if apply.Paused(workload) {
		return apply.ErrPaused
	}
	effect := apply.Result{Before: workload.DeepCopy(), After: workload}
	if err := unstructured.SetNestedMap(workload.Object, r.template, "spec", "template"); err != nil {
		return err
	}
	if r.annotations == nil || !effect.ChangedAt("spec", "template") {
		return nil
	}
	annotations := maps.Clone(r.annotations)
	maps.DeleteFunc(annotations, func(name, _ string) bool { return outsideHistory(name) })
	for name, value := range workload.GetAnnotations() {
		if outsideHistory(name) {
			annotations[name] = value
		}
	}
	workload.SetAnnotations(annotations)
	return nil
}

// outsideHistory reports whether an annotation is about the object that bears it, not about a revision.
func outsideHistory(annotation string) bool {
	return annotation == corev1.LastAppliedConfigAnnotation || strings.HasPrefix(annotation, "deployment.kubernetes.io/")
}

// lastGood picks the revision that the cluster shows to have worked: the earlier one with the most ready pods, or
// else the newest, if that has rolled out. Kubernetes keeps no record of which revisions were ever healthy.
func lastGood(w apply.Writer, workload *unstructured.Unstructured, history map[int64]revision) (int64, error) {
	ready, err := readyPods(w, workload, history)
	if err != nil {
		return 0, err
	}
	numbers := slices.Sorted(maps.Keys(history))
	var best, newest int64
	for i, n := range numbers {
		if i == len(numbers)-1 {
			newest = n
		} else if ready[n] > 0 && ready[n] >= ready[best] {
			best = n
		}
	}
	if best != 0 {
		return best, nil
	}
	desired := kinds.As[int64](workload, "spec", "replicas") + kinds.As[int64](workload, "status", "desiredNumberScheduled")
	if ready[newest] > 0 && ready[newest] >= desired {
		return newest, nil
	}
	// A StatefulSet remembers the last revision that all of its pods had.
	complete, _, _ := unstructured.NestedString(workload.Object, "status", "currentRevision")
	for _, n := range numbers {
		if history[n].name == complete && n != newest {
			return n, nil
		}
	}
	return 0, progress.Errorf(progress.Invalid, "nothing shows which revision of %s was good, since no earlier one has a ready pod; name one with --to-revision",
		kube.RefOf(workload).Title())
}

// readyPods counts them for each revision.
func readyPods(w apply.Writer, workload *unstructured.Unstructured, history map[int64]revision) (map[int64]int64, error) {
	ready := map[int64]int64{}
	if workload.GetKind() == kinds.Deployment.Kind {
		for n, revision := range history {
			ready[n] = revision.available
		}
		return ready, nil
	}
	pods, err := w.Owned(workload, kinds.Pod)
	for _, pod := range pods {
		if pod.GetDeletionTimestamp() != nil || !apply.IsReady(pod) {
			continue
		}
		// A StatefulSet's pods bear the revision's name, and a DaemonSet's only the hash at its end.
		hash := pod.GetLabels()[appsv1.ControllerRevisionHashLabelKey]
		for n, revision := range history {
			if revision.name == hash || strings.HasSuffix(revision.name, "-"+hash) {
				ready[n]++
			}
		}
	}
	return ready, err
}

// notUndone says which ConfigMaps and Secrets of a revision's pods are no longer as they were when it was made.
func (r revision) notUndone(w apply.Writer, namespace string) (warnings []string) {
	template := &unstructured.Unstructured{Object: r.template}
	spec, _ := kube.PodSpecOf(template)
	seen := sets.New[progress.Ref]()
	for _, reference := range kube.PodReferences(namespace, spec) {
		ref := reference.Object
		isConfig := ref.Kind == kinds.ConfigMap.Kind || ref.Kind == kinds.Secret.Kind
		if !isConfig || reference.KubeletOnly || seen.Has(ref) {
			continue
		}
		seen.Insert(ref)
		const onlyTemplate = "undo restores only the pod template: "
		switch live, err := w.Get(apply.CoreObject(ref)); {
		case err != nil:
			warnings = append(warnings, onlyTemplate+ref.Title()+" stays as it is, and could not be read to see whether it has changed")
		case live == nil && !reference.Optional:
			warnings = append(warnings, onlyTemplate+ref.Title()+", which that template uses, no longer exists")
		case live != nil && apply.ContentWrittenAt(live).After(r.created):
			warnings = append(warnings, onlyTemplate+ref.Title()+" was written after that revision was made, and stays as it is")
		}
	}
	return warnings
}

// LastGoodTemplate is the pod template of the revision that a workload's pods show to have worked, in an object that
// has nothing else. It is nil if they show none.
func LastGoodTemplate(w apply.Writer, workload *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	history, err := historyOf(w, workload)
	if err != nil {
		return nil, err
	}
	good, err := lastGood(w, workload, history)
	if progress.OutcomeOf(err) == progress.Invalid {
		return nil, nil
	}
	return &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"template": history[good].template}}}, err
}
