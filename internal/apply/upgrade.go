package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"reflect"
	"slices"
	"strings"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/dynamic"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/diff"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
)

// HelmManager is the field manager of both Helms. Any other would conflict with them later.
const HelmManager = "helm"

// ByHelm also recognises programs built on Helm's SDK, which write under names such as helm-controller.
func ByHelm(entry metav1.ManagedFieldsEntry) bool {
	return strings.Contains(entry.Manager, HelmManager)
}

// Upgrade says how Helm would change an object.
type Upgrade struct {
	// Originals are what earlier revisions asked of the object. They take the place of the last-applied annotation.
	Originals []*unstructured.Unstructured
	// Replace overwrites the object instead of patching it.
	Replace bool
	// MustBeNew refuses an object that has appeared since it was found absent.
	MustBeNew bool
	// RollsBack keeps a StatefulSet from shrinking if that would delete claims, and takes away a service account that
	// the revision does not name.
	RollsBack bool
}

// Upgrade does to one object what Helm does. The live object is nil if there is none.
//
// Helm's own client would read the object three times, turn the server's errors into text, and not tell whether
// anything changed.
func (w Writer) Upgrade(object manifest.Object, live *unstructured.Unstructured, how Upgrade) (result Result, err error) {
	if how.RollsBack {
		object.Unstructured = withoutLaterAccount(object.Unstructured, how.Originals)
	}
	if how.RollsBack && live != nil && kinds.GroupKindOf(live) == kinds.StatefulSet && !w.KeepReplicas {
		object.Unstructured = object.DeepCopy()
		if err := w.spareClaims(object, live, object.Unstructured); err != nil {
			return result, err
		}
	}
	switch {
	case w.ServerSide:
		result, err = w.upgradeServerSide(object, live)
	case live == nil && how.MustBeNew:
		result, err = w.Create(object)
	default:
		result, err = w.upgradeClientSide(object, live, how)
	}
	switch {
	case FieldConflict(err):
		return result, fmt.Errorf("%w; --force-conflicts takes those fields over", err)
	case Immutable(err) && kinds.GroupKindOf(object.Unstructured) == kinds.Job:
		return result, fmt.Errorf("%w; --delete-before job:SELECTOR replaces it", err)
	case err != nil:
	case result.Before == nil:
		result.Actions = []string{Created}
	case result.Changed():
		result.Actions = []string{Configured}
	case w.DryRun != ClientDryRun:
		result.Actions = []string{Unchanged}
	}
	return result, err
}

func (w Writer) upgradeClientSide(object manifest.Object, live *unstructured.Unstructured, how Upgrade) (Result, error) {
	// Without rules, as for a custom resource, lists are replaced whole.
	var rules strategicpatch.LookupPatchMeta
	if compiled, err := compiledRules(object.GroupVersionKind()); err == nil {
		rules = compiled
	}
	return w.converge(object, live, func(live *unstructured.Unstructured) (write, error) {
		switch {
		case live == nil:
			return w.creation(object.Unstructured), nil
		case how.Replace:
			return write{
				action: Configured, send: w.replacing(object, live), dryRun: w.WithDryRun().replacing(object, live),
				predict: func() *unstructured.Unstructured { return live },
			}, nil
		}
		desired := object.Unstructured
		if rules == nil && leftBundleBlank(how.Originals, live) {
			// Helm patches such a kind with only what the chart has changed, and so spares the certificates.
			desired = diff.WithFilledBundles(desired, live)
		}
		patch, err := newPatch(w.original(merged(how.Originals, rules)), desired, live, rules)
		if err != nil {
			return write{}, unmergeable(err)
		}
		return w.patchWrite(object, live, patch)
	})
}

// withoutLaterAccount blanks a service account that only later revisions name. Merely leaving it out is not enough,
// since the server fills the name in again from its deprecated alias.
func withoutLaterAccount(desired *unstructured.Unstructured, later []*unstructured.Unstructured) *unstructured.Unstructured {
	namesAccount := func(object *unstructured.Unstructured) bool {
		return diff.Path{"spec", "template", "spec", "serviceAccountName"}.In(object) != nil ||
			diff.Path{"spec", "template", "spec", "serviceAccount"}.In(object) != nil
	}
	if _, hasPods := kube.PodSpecOf(desired); !hasPods || namesAccount(desired) || !slices.ContainsFunc(later, namesAccount) {
		return desired
	}
	desired = desired.DeepCopy()
	for _, field := range []string{"serviceAccountName", "serviceAccount"} {
		_ = unstructured.SetNestedField(desired.Object, "", "spec", "template", "spec", field) // the pod spec is a map
	}
	return desired
}

// leftBundleBlank reports whether a live caBundle is not an earlier revision's own.
func leftBundleBlank(originals []*unstructured.Unstructured, live *unstructured.Unstructured) bool {
	return slices.ContainsFunc(originals, func(original *unstructured.Unstructured) bool {
		return len(diff.Changes(original, diff.WithFilledBundles(original, live))) > 0
	})
}

// UpToDateForHelm reports whether it is plain, without asking the server, that [Writer.Upgrade] has nothing to change.
func UpToDateForHelm(desired, live *unstructured.Unstructured, originals []*unstructured.Unstructured) bool {
	differs := func(original *unstructured.Unstructured) bool { return !reflect.DeepEqual(original, desired) }
	return !slices.ContainsFunc(originals, differs) && diff.Undrifted(live, desired, ByHelm)
}

// upgradeServerSide first hands over the fields that Helm wrote client-side, which would conflict with its own apply.
func (w Writer) upgradeServerSide(object manifest.Object, live *unstructured.Unstructured) (Result, error) {
	if live == nil || w.DryRun == ClientDryRun {
		return w.ServerSideApply(object, live)
	}
	handover, err := w.absorb(object, live, sets.New(w.FieldManager))
	if errors.Is(err, ErrGone) {
		return w.ServerSideApply(object, nil)
	}
	if err != nil {
		return Result{}, err
	}
	if w.DryRun != "" && handover.Actions[0] != Unchanged {
		// The handover was not stored, so the apply would conflict with the fields that it moves.
		w.ForceConflicts = true
	}
	return w.ServerSideApply(object, handover.After)
}

func (w Writer) replacing(object manifest.Object, live *unstructured.Unstructured) request {
	options := metav1.UpdateOptions{DryRun: w.dryRunOption(), FieldManager: w.FieldManager, FieldValidation: w.FieldValidation}
	return func(ctx context.Context, client dynamic.ResourceInterface) (*unstructured.Unstructured, error) {
		desired := w.withKeptReplicas(object.Unstructured, live).DeepCopy()
		desired.SetResourceVersion(cmp.Or(desired.GetResourceVersion(), live.GetResourceVersion()))
		return client.Update(ctx, desired, options)
	}
}

// merged joins the originals, so that a patch removes whatever any of them had. One that cannot be merged is
// malformed, so the server never accepted it.
func merged(originals []*unstructured.Unstructured, rules strategicpatch.LookupPatchMeta) (all []byte) {
	for _, object := range originals {
		next, err := json.Marshal(object.Object)
		switch {
		case err != nil || all == nil:
		case rules == nil:
			next, err = jsonpatch.MergePatch(all, next)
		default:
			next, err = strategicpatch.StrategicMergePatchUsingLookupPatchMeta(all, next, rules)
		}
		if err == nil {
			all = next
		}
	}
	return all
}
