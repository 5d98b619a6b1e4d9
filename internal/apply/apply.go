package apply

import (
	"fmt"
	"slices"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/csaupgrade"
	kubectlutil "k8s.io/kubectl/pkg/util"
	"sigs.k8s.io/structured-merge-diff/v6/fieldpath"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/diff"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
)

// The field managers of kubectl apply. Using the same names keeps the two tools interchangeable.
const (
	ClientSideManager = "kubectl-client-side-apply"
	ServerSideManager = "kubectl"
)

// Apply does to one object what kubectl apply does. The live object is nil if there is none.
func (w Writer) Apply(object manifest.Object, live *unstructured.Unstructured) (Result, error) {
	if w.ServerSide {
		return w.applyServerSide(object, live)
	}
	result, err := w.applyClientSide(object, live)
	return result, withWayOut(err, object.Unstructured)
}

const changeCause = "kubernetes.io/change-cause"

// ApplyWithCause is Apply that records a cause, unless that is empty, on a workload that is about to roll. On any
// other, a new cause would rewrite the history of the revision that is running.
func (w Writer) ApplyWithCause(object manifest.Object, live *unstructured.Unstructured, cause string) (Result, error) {
	if cause != "" && live != nil && kinds.Restartable(kinds.GroupKindOf(live)) {
		// A refusal is left for the real write to report.
		if tried, err := w.WithDryRun().Apply(object, live); err == nil && !tried.ChangedAt("spec", "template") {
			cause = live.GetAnnotations()[changeCause]
		}
	}
	object = WithChangeCause(object, cause)
	result, err := w.Apply(object, live)
	if cause != "" && conflictsOnlyOver(err, changeCause) {
		// The last cause may belong to another manager, and is no reason for a conflict.
		w.ForceConflicts = true
		return w.Apply(object, live)
	}
	return result, err
}

// WithChangeCause copies a workload, with the cause unless that is empty. Any other object passes as it is.
func WithChangeCause(object manifest.Object, cause string) manifest.Object {
	if cause != "" && kinds.Restartable(kinds.GroupKindOf(object.Unstructured)) {
		object.Unstructured = object.DeepCopy()
		SetChangeCause(object.Unstructured, cause)
	}
	return object
}

// SetChangeCause records a cause for kubectl rollout history.
func SetChangeCause(workload *unstructured.Unstructured, cause string) {
	workload.SetAnnotations(labels.Merge(workload.GetAnnotations(), labels.Set{changeCause: cause}))
}

func (w Writer) applyClientSide(object manifest.Object, live *unstructured.Unstructured) (Result, error) {
	desired := object.DeepCopy()
	if err := kubectlutil.CreateApplyAnnotation(desired, unstructured.UnstructuredJSONScheme); err != nil {
		return Result{}, err
	}
	return w.converge(object, live, func(live *unstructured.Unstructured) (write, error) {
		if live == nil {
			return w.creation(desired), nil
		}
		if lastApplied(live) == "" {
			w.warnOnce(object, "was not made by apply, so fields that the manifest leaves out will stay; it now gets the annotation "+corev1.LastAppliedConfigAnnotation)
		}
		patch, err := w.threeWayPatch(desired, live)
		if err != nil {
			return write{}, err
		}
		return w.patchWrite(object, live, patch)
	})
}

func lastApplied(object *unstructured.Unstructured) string {
	annotation, _ := diff.Path{"metadata", "annotations", corev1.LastAppliedConfigAnnotation}.In(object).(string)
	return annotation
}

// LastApplied is the manifest that a client-side apply last gave the object, or an empty object.
func LastApplied(object *unstructured.Unstructured) *unstructured.Unstructured {
	applied := &unstructured.Unstructured{}
	if applied.UnmarshalJSON([]byte(lastApplied(object))) != nil {
		return &unstructured.Unstructured{}
	}
	return applied
}

// WarnOfLostEntries warns if a patch has not brought every list entry of the manifest into the object.
func (w Writer) WarnOfLostEntries(object manifest.Object, result Result) {
	if w.ServerSide || result.Before == nil {
		return
	}
	if lost := diff.Lost(object.Unstructured, result.After); len(lost) > 0 {
		remedy := "running the command again restores that"
		if slices.ContainsFunc(lost, func(path string) bool { return strings.Contains(path, "/") }) {
			// These items differ in more than their merge key, so no patch can tell them apart.
			remedy = "--server-side tells them apart"
		}
		w.warnOnce(object, fmt.Sprintf("lacks %s of the manifest: a patch takes entries with the same name or number for one; %s",
			strings.Join(lost, " and "), remedy))
	}
}

// lastAppliedManager keeps the last-applied annotation alive, and with it the way back to client-side apply.
const lastAppliedManager = "kubectl-last-applied"

func (w Writer) applyServerSide(object manifest.Object, live *unstructured.Unstructured) (Result, error) {
	result, err := w.ServerSideApply(object, live)
	if FieldConflict(err) {
		return result, fmt.Errorf("%w\nTake these fields over with --force-conflicts, or leave them out of the manifest", err)
	}
	if err != nil || w.DryRun != "" || lastApplied(result.After) == "" {
		return result, err
	}
	migrated, err := w.migrate(object, result.After)
	if err != nil {
		// The manifest is applied, and the next apply tries this again.
		w.warnOnce(object, "keeps fields from an earlier client-side apply, which could not be taken over: "+err.Error())
		return result, nil
	}
	result.After = migrated
	return result, nil
}

// ServerSideApply makes one server-side apply, and leaves the fields of a client-side apply to their manager.
func (w Writer) ServerSideApply(object manifest.Object, live *unstructured.Unstructured) (Result, error) {
	return w.converge(object, live, func(live *unstructured.Unstructured) (write, error) {
		desired := w.withKeptReplicas(object.Unstructured, live)
		if conditional := w.Exact || w.KeepReplicas; conditional && live != nil {
			desired = desired.DeepCopy()
			desired.SetResourceVersion(live.GetResourceVersion())
		}
		body, err := desired.MarshalJSON()
		return write{
			action:  "serverside-applied",
			send:    w.patching(object, types.ApplyPatchType, body),
			dryRun:  w.WithDryRun().patching(object, types.ApplyPatchType, body),
			predict: func() *unstructured.Unstructured { return desired },
		}, err
	})
}

// AwaitsMigration reports whether the next server-side apply takes over from a client-side one.
func AwaitsMigration(live *unstructured.Unstructured) bool {
	return live != nil && len(lastAppliedOwners(live, metav1.ManagedFieldsOperationUpdate)) > 0
}

// migrate takes over the fields of an earlier client-side apply, and then applies again, which removes those that
// have left the manifest.
func (w Writer) migrate(object manifest.Object, live *unstructured.Unstructured) (*unstructured.Unstructured, error) {
	w.Exact = false
	if w.FieldManager == ServerSideManager && len(lastAppliedOwners(live, metav1.ManagedFieldsOperationApply)) == 0 {
		annotation := object
		annotation.Unstructured = stub(live)
		annotation.SetAnnotations(map[string]string{corev1.LastAppliedConfigAnnotation: lastApplied(live)})
		keeper := w
		keeper.FieldManager = lastAppliedManager
		keeper.ForceConflicts = false
		kept, err := keeper.ServerSideApply(annotation, live)
		if err != nil {
			return nil, err
		}
		live = kept.After
	}
	absorbed, err := w.absorb(object, live, lastAppliedOwners(live, metav1.ManagedFieldsOperationUpdate))
	if err != nil || absorbed.Actions[0] == Unchanged {
		return live, err
	}
	applied, err := w.ServerSideApply(object, absorbed.After)
	return applied.After, err
}

// absorb hands the fields that the given managers own through updates to our server-side manager.
func (w Writer) absorb(object manifest.Object, live *unstructured.Unstructured, managers sets.Set[string]) (Result, error) {
	return w.converge(object, live, func(live *unstructured.Unstructured) (write, error) {
		if live == nil {
			return write{}, ErrGone
		}
		patch, err := csaupgrade.UpgradeManagedFieldsPatch(live, managers, w.FieldManager)
		if err != nil || patch == nil {
			return write{action: Unchanged}, err
		}
		return write{action: "migrated", send: w.patching(object, types.JSONPatchType, patch)}, nil
	})
}

func lastAppliedOwners(object *unstructured.Unstructured, operation metav1.ManagedFieldsOperationType) sets.Set[string] {
	annotation := fieldpath.NewSet(fieldpath.MakePathOrDie("metadata", "annotations", corev1.LastAppliedConfigAnnotation))
	owners := sets.New[string]()
	for _, entry := range csaupgrade.FindFieldsOwners(object.GetManagedFields(), operation, annotation) {
		owners.Insert(entry.Manager)
	}
	return owners
}

// stub has an object's kind and name, and nothing else.
func stub(object *unstructured.Unstructured) *unstructured.Unstructured {
	named := &unstructured.Unstructured{}
	named.SetGroupVersionKind(object.GroupVersionKind())
	named.SetNamespace(object.GetNamespace())
	named.SetName(object.GetName())
	return named
}

// DefaultReplicas is what the server gives a workload that names no count.
const DefaultReplicas = 1

// Replicas is a workload's replica count, and whether it has one.
func Replicas(workload *unstructured.Unstructured) (count int64, declared bool) {
	count, declared, _ = unstructured.NestedInt64(workload.Object, "spec", "replicas")
	return count, declared
}

// OwnsReplicas reports whether a server-side apply without a replica count would reset that of a live workload.
func (w Writer) OwnsReplicas(live *unstructured.Unstructured) bool {
	return w.ServerSide && slices.ContainsFunc(live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		spec, _ := diff.ManagedBy(entry)["f:spec"].(map[string]any)
		return entry.Manager == w.FieldManager && spec["f:replicas"] != nil
	})
}

// withKeptReplicas is for a write that sends the whole object. With KeepReplicas it adds the live count, which stays
// ours until the autoscaler sets another.
func (w Writer) withKeptReplicas(desired, live *unstructured.Unstructured) *unstructured.Unstructured {
	if !w.KeepReplicas || live == nil {
		return desired
	}
	desired = desired.DeepCopy()
	count, _ := Replicas(live)
	_ = unstructured.SetNestedField(desired.Object, count, "spec", "replicas") // the server refuses a malformed spec
	return desired
}

// original is for a three-way patch. With KeepReplicas it hides the earlier count, so that the patch does not remove it.
func (w Writer) original(earlier []byte) []byte {
	if !w.KeepReplicas {
		return earlier
	}
	if without, err := jsonpatch.MergePatch(earlier, []byte(`{"spec":{"replicas":null}}`)); err == nil {
		return without
	}
	return earlier
}
