package apply

import (
	"errors"
	"fmt"
	"maps"
	"net/http"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	apivalidation "k8s.io/apimachinery/pkg/api/validation"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	kubectlutil "k8s.io/kubectl/pkg/util"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/diff"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/redact"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// cleanError is an error whose text is fit to show. It keeps the original text for telling errors apart, since a
// secret or a Helm value may be a word such as "webhook".
type cleanError struct {
	shown    error
	original string
}

func (e *cleanError) Error() string { return e.shown.Error() }

func (e *cleanError) Unwrap() error { return e.shown }

// tidy makes an error fit to show: without the copy of the object that it may hold, and without secrets.
func tidy(err error, hide *redact.Redactor) error {
	if answer, answered := errors.AsType[*apierrors.StatusError](err); answered {
		status := hide.Status(answer.ErrStatus)
		if status.Code >= http.StatusInternalServerError && kube.Refusal(answer.ErrStatus.Message) {
			// The fault is the object's, so the request must not be repeated.
			status.Code = http.StatusBadRequest
			status.Reason = metav1.StatusReasonBadRequest
		}
		return &cleanError{shown: &apierrors.StatusError{ErrStatus: status}, original: answer.Error()}
	}
	if err == nil || kube.Transient(err) || errors.Is(err, ErrGone) {
		return err
	}
	text := hide.Text(err.Error())
	if text == err.Error() {
		return err
	}
	shown := errors.New(text)
	if known, ok := errors.AsType[*progress.Error](err); ok {
		shown = &progress.Error{Outcome: known.Outcome, Err: shown}
	}
	return &cleanError{shown: shown, original: err.Error()}
}

// originalText is an error's text before it was cleaned. It must never be shown.
func originalText(err error) string {
	if clean, ok := errors.AsType[*cleanError](err); ok {
		return clean.original
	}
	return err.Error()
}

// Mentions reports whether an error held any of the phrases, before secrets were masked in it.
func Mentions(err error, phrases ...string) bool {
	return err != nil && slices.ContainsFunc(phrases, func(phrase string) bool { return strings.Contains(originalText(err), phrase) })
}

// Denied reports whether we lack a permission. Admission and quotas answer Forbidden too, but about the object.
func Denied(err error) bool {
	return apierrors.IsForbidden(err) && Mentions(err, `" cannot `, "attempting to grant RBAC permissions")
}

// Immutable reports whether a write was refused for changing what cannot change.
func Immutable(err error) bool {
	return apierrors.IsInvalid(err) &&
		Mentions(err, "field is immutable", "updates to statefulset spec for fields other than", "pod updates may not change fields")
}

// FieldConflict reports whether a server-side apply was refused because another manager owns one of its fields.
func FieldConflict(err error) bool {
	return apierrors.HasStatusCause(err, metav1.CauseTypeFieldManagerConflict)
}

// conflictsOnlyOver reports whether a server-side apply was refused for one annotation of another manager's alone.
func conflictsOnlyOver(err error, annotation string) bool {
	answer, answered := errors.AsType[*apierrors.StatusError](err)
	if !answered || !FieldConflict(err) {
		return false
	}
	return !slices.ContainsFunc(answer.ErrStatus.Details.Causes, func(cause metav1.StatusCause) bool {
		return cause.Field != ".metadata.annotations."+annotation
	})
}

// Unacceptable reports whether the server refuses the object as it is written. That leaves out what is wrong around
// the object, such as a missing namespace or a full quota.
func Unacceptable(err error) bool {
	if err == nil {
		return false
	}
	return apierrors.IsInvalid(err) || apierrors.IsBadRequest(err) || FieldConflict(err) || kube.Refusal(originalText(err))
}

var policyDenial = regexp.MustCompile(`admission webhook "[^"]*" denied the request|ValidatingAdmissionPolicy .* denied request`)

// DeniedByPolicy reports whether an admission webhook or policy refused the object.
func DeniedByPolicy(err error) bool {
	return err != nil && policyDenial.MatchString(originalText(err))
}

// errUnchecked ends a dry run that the server cannot carry out at present.
var errUnchecked = progress.Errorf(progress.Errored, "the server cannot check it now")

// ForPreflight is WithDryRun for a check that nobody has asked for. It does not wait for a webhook that is down,
// since the writes that it holds up may be what mends that webhook.
func (w Writer) ForPreflight() Writer {
	w.impatient = true
	return w.WithDryRun()
}

// Incurable reports whether a write was refused for a reason that no write to another object could end: the
// object is invalid, too large, or changes what cannot change.
func Incurable(err error) bool {
	if progress.OutcomeOf(err) != progress.Invalid {
		return false
	}
	if _, answered := errors.AsType[*apierrors.StatusError](err); !answered {
		// We have refused it ourselves, as we do a manifest that does not merge.
		return true
	}
	switch {
	case DeniedByPolicy(err), Mentions(err, "admission webhook", "ValidatingAdmissionPolicy"):
		// A policy may ask for another object.
		return false
	case addressTaken(err):
		// Another Service may give up the port or the address.
		return false
	case Mentions(err, `Pod "`) && Mentions(err, "must be less than or equal to"):
		// The limit may be the default of a LimitRange.
		return false
	case apierrors.IsBadRequest(err) && Mentions(err, "dryRun", "dry run", "dry-run"):
		// An aggregated API need not support dry runs.
		return false
	}
	return Unacceptable(err) || apierrors.IsRequestEntityTooLargeError(err)
}

// UpToDate reports whether it is plain, without asking the server, that [Writer.Apply] has nothing to change.
func (w Writer) UpToDate(object manifest.Object, live *unstructured.Unstructured) bool {
	if live == nil {
		return false
	}
	if w.ServerSide {
		return diff.AppliedServerSide(live, object.Unstructured, func(entry metav1.ManagedFieldsEntry) bool {
			return entry.Manager == w.FieldManager && entry.Operation == metav1.ManagedFieldsOperationApply
		})
	}
	desired := object.DeepCopy()
	if kubectlutil.CreateApplyAnnotation(desired, unstructured.UnstructuredJSONScheme) != nil {
		return false
	}
	return lastApplied(desired) == lastApplied(live) && diff.Holds(live, object.Unstructured)
}

func addressTaken(err error) bool { return Mentions(err, "already allocated", "failed to allocate") }

// LimitsBehind names the kinds of limit whose change may end a refusal.
func LimitsBehind(refusal error) (kinds []string) {
	if Mentions(refusal, "exceeded quota", "failed quota") {
		kinds = append(kinds, "ResourceQuota")
	}
	if Mentions(refusal, "failed quota", "usage per", "request ratio", "less than or equal to") {
		kinds = append(kinds, "LimitRange")
	}
	return kinds
}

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
