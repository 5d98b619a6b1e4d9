package objects

import (
	"encoding/json"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/cli-runtime/pkg/resource"
	"k8s.io/client-go/util/csaupgrade"
	"k8s.io/client-go/util/retry"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
)

// write says how to bring one object to its rendered state. Helm's own Update would read the object three times,
// turn the server's errors into text, and not tell whether anything changed.
type write struct {
	info *resource.Info
	// originals are what earlier revisions asked of the object.
	originals []*unstructured.Unstructured
	// absent says that the object should not exist yet.
	absent bool
	// onlyIfNew refuses an object that exists, as a creation does.
	onlyIfNew bool
	// knownFieldsOnly refuses an unknown field, as a server-side apply does.
	knownFieldsOnly bool

	serverSide, forceConflicts, replace, dryRun bool
}

// send returns the object as it was before, and the server's reply.
func (w write) send() (result apply.Result, err error) {
	// A quota's bookkeeping can conflict with any write, and a controller with a replacement.
	err = retry.OnError(retry.DefaultRetry, raced, func() error {
		if !w.absent {
			if result.Before, err = get(w.info); err != nil {
				return err
			}
		}
		reply, err := w.over(result.Before)
		result.After, _ = reply.(*unstructured.Unstructured)
		return err
	})
	return result, err
}

// actionOf is kubectl's word for what a write did.
func actionOf(result apply.Result) string {
	switch {
	case result.Before == nil:
		return apply.Created
	case result.Changed():
		return "configured"
	}
	return apply.Unchanged
}

func raced(err error) bool {
	_, fieldConflict := apierrors.StatusCause(err, metav1.CauseTypeFieldManagerConflict)
	return apierrors.IsConflict(err) && !fieldConflict
}

func (w write) over(live *unstructured.Unstructured) (runtime.Object, error) {
	helper := helperFor(w.info).DryRun(w.dryRun)
	if w.knownFieldsOnly {
		helper = helper.WithFieldValidation(metav1.FieldValidationStrict)
	}
	switch {
	case w.onlyIfNew && live != nil:
		return nil, apierrors.NewAlreadyExists(w.info.Mapping.Resource.GroupResource(), w.info.Name)
	case w.serverSide:
		return w.applyServerSide(helper, live)
	case live == nil:
		return helper.Create(w.info.Namespace, true, w.info.Object.DeepCopyObject())
	case w.replace:
		return helper.Replace(w.info.Namespace, w.info.Name, true, w.info.Object.DeepCopyObject())
	}
	patch, kind, err := threeWayPatch(w.info, w.originals, live)
	if err != nil || string(patch) == "{}" {
		return live, err
	}
	return helper.Patch(w.info.Namespace, w.info.Name, kind, patch, nil)
}

// applyServerSide first hands over the fields that Helm wrote client-side, which would otherwise conflict with its own apply.
func (w write) applyServerSide(helper *resource.Helper, live *unstructured.Unstructured) (runtime.Object, error) {
	force := w.forceConflicts
	if live != nil {
		handover, err := csaupgrade.UpgradeManagedFieldsPatch(live, sets.New(fieldManager), fieldManager)
		if err == nil && handover != nil {
			force = force || w.dryRun // a dry run cannot see the handover
			_, err = helper.Patch(w.info.Namespace, w.info.Name, types.JSONPatchType, handover, nil)
		}
		if err != nil {
			return nil, err
		}
	}
	body, err := json.Marshal(w.info.Object)
	if err != nil {
		return nil, err
	}
	return helper.Patch(w.info.Namespace, w.info.Name, types.ApplyPatchType, body, &metav1.PatchOptions{Force: &force})
}

// get returns nil for an object that does not exist.
func get(info *resource.Info) (*unstructured.Unstructured, error) {
	live, err := helperFor(info).Get(info.Namespace, info.Name)
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	return live.(*unstructured.Unstructured), nil
}
