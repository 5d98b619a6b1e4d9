package apply

import (
	"errors"
	"maps"
	"slices"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/openapi3"
	"k8s.io/kube-openapi/pkg/spec3"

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
	original := []byte(lastApplied(live))
	modified, err := json.Marshal(desired.Object)
	if err != nil {
		return patch{}, err
	}
	current, err := json.Marshal(withoutManagedFields(live))
	if err != nil {
		return patch{}, err
	}
	kind := desired.GroupVersionKind()
	if !scheme.Scheme.IsGroupRegistered(kind.Group) {
		data, err := jsonmergepatch.CreateThreeWayJSONMergePatch(original, modified, current)
		return patch{kind: types.MergePatchType, data: data}, unmergeable(err)
	}
	p := patch{kind: types.StrategicMergePatchType}
	if p.rules, err = compiledRules(kind); err == nil {
		if p.data, err = strategicpatch.CreateThreeWayMergePatch(original, modified, current, p.rules, true); err == nil {
			return p, nil
		}
	}
	if p.rules, err = w.servedRules(kind); err != nil {
		return patch{}, err
	}
	p.data, err = strategicpatch.CreateThreeWayMergePatch(original, modified, current, p.rules, true)
	return p, unmergeable(err)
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

func (p patch) empty() bool { return string(p.data) == "{}" }

// require makes the server refuse the patch unless the object is still at this version.
func (p *patch) require(resourceVersion string) (err error) {
	var fields unstructured.Unstructured
	if err := json.Unmarshal(p.data, &fields.Object); err != nil {
		return err
	}
	fields.SetResourceVersion(resourceVersion)
	p.data, err = json.Marshal(fields.Object)
	return err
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

// schemas keeps the OpenAPI documents that have been parsed.
type schemas struct {
	sync.Mutex
	parsed map[schema.GroupVersion]*spec3.OpenAPI
}

func (w Writer) servedRules(kind schema.GroupVersionKind) (strategicpatch.LookupPatchMeta, error) {
	w.schemas.Lock()
	defer w.schemas.Unlock()
	document := w.schemas.parsed[kind.GroupVersion()]
	if document == nil {
		var err error
		if document, err = openapi3.NewRoot(w.cluster.Discovery.OpenAPIV3()).GVSpec(kind.GroupVersion()); err != nil {
			return nil, err
		}
		w.schemas.parsed[kind.GroupVersion()] = document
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
