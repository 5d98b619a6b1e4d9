package apply

import (
	"context"
	"errors"
	"maps"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/openapi3"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// patch is the request of a client-side apply.
type patch struct {
	kind types.PatchType
	data []byte
	// rules say how lists merge in a strategic patch.
	rules strategicpatch.LookupPatchMeta
}

// threeWayPatch sets what differs from the manifest, and removes what has left it since the last apply.
// The merge rules come from the compiled types, which costs nothing. The server's OpenAPI document is read only
// for a built-in kind or field that is newer than those.
func (w Writer) threeWayPatch(desired, live *unstructured.Unstructured) (patch, error) {
	original := w.original([]byte(lastApplied(live)))
	kind := desired.GroupVersionKind()
	if !scheme.Scheme.IsGroupRegistered(kind.Group) {
		p, err := newPatch(original, desired, live, nil)
		return p, unmergeable(err)
	}
	if rules, err := compiledRules(kind); err == nil {
		if p, err := newPatch(original, desired, live, rules); err == nil {
			return p, nil
		}
	}
	rules, err := w.servedRules(kind)
	if err != nil {
		return patch{}, err
	}
	p, err := newPatch(original, desired, live, rules)
	return p, unmergeable(err)
}

// newPatch brings live to desired, and removes what only the original has. Without rules it is a JSON merge patch.
func newPatch(original []byte, desired, live *unstructured.Unstructured, rules strategicpatch.LookupPatchMeta) (patch, error) {
	modified, err := json.Marshal(desired.Object)
	if err != nil {
		return patch{}, err
	}
	current, err := json.Marshal(withoutManagedFields(live))
	if err != nil {
		return patch{}, err
	}
	if rules == nil {
		data, err := jsonmergepatch.CreateThreeWayJSONMergePatch(original, modified, current)
		return patch{kind: types.MergePatchType, data: data}, err
	}
	data, err := strategicpatch.CreateThreeWayMergePatch(original, modified, current, rules, true)
	return patch{kind: types.StrategicMergePatchType, data: data, rules: rules}, err
}

// patchWrite sends a patch, unless it is empty.
func (w Writer) patchWrite(object manifest.Object, live *unstructured.Unstructured, p patch) (write, error) {
	if string(p.data) == "{}" {
		return write{action: Unchanged}, nil
	}
	if w.Exact {
		var err error
		if p.data, err = onlyAt(live, p.data); err != nil {
			return write{}, err
		}
	}
	return write{
		action:  Configured,
		send:    w.patching(object, p.kind, p.data),
		dryRun:  w.WithDryRun().patching(object, p.kind, p.data),
		predict: func() *unstructured.Unstructured { return p.predict(live) },
	}, nil
}

func (w Writer) patching(object manifest.Object, kind types.PatchType, patch []byte) request {
	options := metav1.PatchOptions{DryRun: w.dryRunOption(), FieldManager: w.FieldManager, FieldValidation: w.FieldValidation}
	if kind == types.ApplyPatchType {
		options.Force = &w.ForceConflicts
	}
	return func(ctx context.Context, client dynamic.ResourceInterface) (*unstructured.Unstructured, error) {
		return client.Patch(ctx, object.GetName(), kind, patch, options)
	}
}

func unmergeable(err error) error {
	if err == nil {
		return nil
	}
	return progress.Errorf(progress.Invalid, "cannot merge the manifest into the live object: %w", err)
}

// withoutManagedFields leaves out half of a typical object, which no patch depends on. It shares the rest.
func withoutManagedFields(object *unstructured.Unstructured) map[string]any {
	fields := maps.Clone(object.Object)
	if metadata, ok := fields["metadata"].(map[string]any); ok {
		metadata = maps.Clone(metadata)
		delete(metadata, "managedFields")
		fields["metadata"] = metadata
	}
	return fields
}

// onlyAt makes the server refuse a patch unless the object is still at the version of live.
func onlyAt(live *unstructured.Unstructured, patch []byte) ([]byte, error) {
	var fields unstructured.Unstructured
	if err := json.Unmarshal(patch, &fields.Object); err != nil {
		return nil, err
	}
	fields.SetResourceVersion(live.GetResourceVersion())
	return json.Marshal(fields.Object)
}

// predict is the patched object, as far as a client dry run needs it: to see whether a pod template changes.
func (p patch) predict(live *unstructured.Unstructured) *unstructured.Unstructured {
	var fields map[string]any
	if p.rules == nil || json.Unmarshal(p.data, &fields) != nil {
		return live
	}
	patched, err := strategicpatch.StrategicMergeMapPatchUsingLookupPatchMeta(live.DeepCopy().Object, fields, p.rules)
	if err != nil {
		return live
	}
	return &unstructured.Unstructured{Object: patched}
}

func compiledRules(kind schema.GroupVersionKind) (strategicpatch.LookupPatchMeta, error) {
	typed, err := scheme.Scheme.New(kind)
	if err != nil {
		return nil, err
	}
	return strategicpatch.NewPatchMetaFromStruct(typed)
}

func (w Writer) servedRules(kind schema.GroupVersionKind) (strategicpatch.LookupPatchMeta, error) {
	w.parsing.Lock()
	defer w.parsing.Unlock()
	document := w.schemas[kind.GroupVersion()]
	if document == nil {
		var err error
		if document, err = openapi3.NewRoot(w.cluster.Discovery.OpenAPIV3()).GVSpec(kind.GroupVersion()); err != nil {
			return nil, err
		}
		w.schemas[kind.GroupVersion()] = document
	}
	if document.Components != nil {
		for _, candidate := range document.Components.Schemas {
			var kinds []schema.GroupVersionKind
			if candidate.Extensions.GetObject("x-kubernetes-group-version-kind", &kinds) == nil && slices.Contains(kinds, kind) {
				return strategicpatch.PatchMetaFromOpenAPIV3{Schema: candidate, SchemaList: document.Components.Schemas}, nil
			}
		}
	}
	return nil, errors.New("the server publishes no schema for " + kind.Kind)
}
