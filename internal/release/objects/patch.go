package objects

import (
	"encoding/json"

	jsonpatch "gopkg.in/evanphx/json-patch.v4"
	"helm.sh/helm/v3/pkg/kube"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/jsonmergepatch"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/cli-runtime/pkg/resource"
)

// threeWayPatch brings live to the target, and removes whatever any of the originals had that the target has not.
func threeWayPatch(target *resource.Info, originals []*unstructured.Unstructured, live *unstructured.Unstructured) ([]byte, types.PatchType, error) {
	wanted, err := json.Marshal(target.Object)
	if err != nil {
		return nil, "", err
	}
	current, err := json.Marshal(live)
	if err != nil {
		return nil, "", err
	}
	typed := kube.AsVersioned(target)
	if _, custom := typed.(runtime.Unstructured); custom {
		patch, err := jsonmergepatch.CreateThreeWayJSONMergePatch(union(originals, jsonpatch.MergePatch), wanted, current)
		return patch, types.MergePatchType, err
	}
	schema, err := strategicpatch.NewPatchMetaFromStruct(typed)
	if err != nil {
		return nil, "", err
	}
	original := union(originals, func(a, b []byte) ([]byte, error) {
		return strategicpatch.StrategicMergePatchUsingLookupPatchMeta(a, b, schema)
	})
	patch, err := strategicpatch.CreateThreeWayMergePatch(original, wanted, current, schema, true)
	return patch, types.StrategicMergePatchType, err
}

// union merges objects. One that cannot be merged is malformed, so the server never accepted it.
func union(objects []*unstructured.Unstructured, merge func(a, b []byte) ([]byte, error)) (merged []byte) {
	for _, object := range objects {
		next, err := json.Marshal(object)
		if err == nil && merged != nil {
			next, err = merge(merged, next)
		}
		if err == nil {
			merged = next
		}
	}
	return merged
}
