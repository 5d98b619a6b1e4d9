package apply

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/diff"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/redact"
)

// refusedWrite is what it takes to tell which fields the server means.
type refusedWrite struct {
	// sent is the object as the server validated it if merged is set, and otherwise the manifest.
	sent   *unstructured.Unstructured
	merged bool
	// live is nil for a new object.
	live       *unstructured.Unstructured
	serverSide bool
}

// withFieldsNamed rewords a refusal so that it names list items, and the very field that must not change. The
// server counts the items of the merged object, which the user has never seen.
func (w Writer) withFieldsNamed(err error, planned write, object, live *unstructured.Unstructured) error {
	answer, answered := errors.AsType[*apierrors.StatusError](err)
	if !answered || !apierrors.IsInvalid(err) || answer.ErrStatus.Details == nil {
		return err
	}
	refused := refusedWrite{sent: object, live: live, serverSide: w.ServerSide}
	if planned.predict != nil && !w.ServerSide {
		if predicted := planned.predict(); predicted != nil && predicted != live {
			refused.sent = predicted
			refused.merged = true
		}
	}
	status := answer.ErrStatus
	for _, cause := range status.Details.Causes {
		if cause.Field != "" {
			status.Message = strings.Replace(status.Message, cause.Field+": "+cause.Message, refused.fieldOf(cause)+": "+cause.Message, 1)
		}
	}
	return &apierrors.StatusError{ErrStatus: status}
}

func (r refusedWrite) fieldOf(cause metav1.StatusCause) string {
	if changed := r.immutableChanges(cause); len(changed) > 0 {
		return strings.Join(changed, " and ")
	}
	if r.serverSide {
		return diff.ByName(cause.Field, r.sent, r.live)
	}
	return diff.ByName(cause.Field, r.sent, nil)
}

// immutableChanges lists what the write changes of the fields that a cause calls immutable.
func (r refusedWrite) immutableChanges(cause metav1.StatusCause) []string {
	if r.live == nil || redact.IsSecret(r.live) {
		return nil
	}
	sent, live := r.sent, r.live
	var fields []diff.Path
	switch {
	case strings.Contains(cause.Message, "updates to statefulset spec for fields other than"):
		fields = specFields("podManagementPolicy", "selector", "serviceName", "volumeClaimTemplates")
	case strings.Contains(cause.Message, "pod updates may not change fields"):
		sent, live = withoutImages(sent), withoutImages(live)
		fields = specFieldsExcept(sent, "activeDeadlineSeconds", "schedulingGates", "tolerations")
	case strings.Contains(cause.Message, "spec is immutable after creation except"):
		fields = specFieldsExcept(sent, "resources", "volumeAttributesClassName")
	case strings.Contains(cause.Message, "immutable"):
		fields = []diff.Path{strings.Split(cause.Field, ".")}
	}
	changed := differences(fields, sent, live)
	if len(changed) == 0 && r.merged {
		// Nothing was set, so something was removed.
		return differences(fields, live, sent)
	}
	return changed
}

func differences(fields []diff.Path, wanted, actual *unstructured.Unstructured) (paths []string) {
	for _, field := range fields {
		if path := diff.DifferenceAt(field, wanted, actual); path != "" {
			paths = append(paths, path)
		}
	}
	return paths
}

func specFields(names ...string) (fields []diff.Path) {
	for _, name := range names {
		fields = append(fields, diff.Path{"spec", name})
	}
	return fields
}

func specFieldsExcept(object *unstructured.Unstructured, mutable ...string) []diff.Path {
	spec, _ := object.Object["spec"].(map[string]any)
	return specFields(slices.DeleteFunc(slices.Sorted(maps.Keys(spec)), func(name string) bool { return slices.Contains(mutable, name) })...)
}

func withoutImages(pod *unstructured.Unstructured) *unstructured.Unstructured {
	pod = pod.DeepCopy()
	for _, list := range specFields("initContainers", "containers") {
		containers, _ := list.In(pod).([]any)
		for _, container := range containers {
			fields, _ := container.(map[string]any)
			delete(fields, "image")
		}
	}
	return pod
}

// withWayOut adds what to do about a refusal that is due to client-side apply, and not to the manifest.
func withWayOut(err error, object *unstructured.Unstructured) error {
	cause, tooLong := apierrors.StatusCause(err, metav1.CauseTypeTooLong)
	if tooLong && cause.Field == "metadata.annotations" && apivalidation.ValidateAnnotationsSize(object.GetAnnotations()) == nil {
		return fmt.Errorf("%w\nIts copy in the annotation %s is too long; --server-side needs no such copy", err, corev1.LastAppliedConfigAnnotation)
	}
	if Mentions(err, "may not be specified when `value` is not empty") && !setsValueAndSource(object) {
		return fmt.Errorf("%w\nThe value is in the live object; add \"value: null\" beside valueFrom to remove it", err)
	}
	return err
}

func setsValueAndSource(object *unstructured.Unstructured) bool {
	spec, _ := kube.PodSpecOf(object)
	return slices.ContainsFunc(slices.Concat(spec.InitContainers, spec.Containers), func(container corev1.Container) bool {
		return slices.ContainsFunc(container.Env, func(variable corev1.EnvVar) bool { return variable.Value != "" && variable.ValueFrom != nil })
	})
}
