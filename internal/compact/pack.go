package compact

import (
	"encoding/json"
	"maps"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/extract"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
)

// Pack keeps the content of a ConfigMap or a custom resource as JSON. It returns any other object as it is.
func Pack(object *unstructured.Unstructured) *unstructured.Unstructured {
	if isPacked(object) || !isCargo(object) {
		return object
	}
	if packed := withContent(object, encode); isPacked(packed) {
		return packed
	}
	return object // It has no content.
}

// Unpack undoes [Pack]. It returns an object that is not packed, or nil, as it is.
func Unpack(object *unstructured.Unstructured) *unstructured.Unstructured {
	if object == nil || !isPacked(object) {
		return object
	}
	return withContent(object, decode)
}

// Field returns the value at a path of map keys, or nil, whether or not the object is packed.
func Field(object *unstructured.Unstructured, path ...string) any {
	var value any = object.Object
	for _, key := range path {
		fields, _ := value.(map[string]any)
		value = decode(fields[key])
	}
	return value
}

func isPacked(object *unstructured.Unstructured) bool {
	for _, value := range object.Object {
		if _, packed := value.(json.RawMessage); packed {
			return true
		}
	}
	return false
}

// isCargo reports whether a run does little more with an object's content than to send it. That is not so of a
// workload, nor of a Secret, whose values every message is searched for.
func isCargo(object *unstructured.Unstructured) bool {
	kind := kinds.OfObject(object)
	if kind.GroupKind == kinds.ConfigMap {
		return true
	}
	hasRulesOfItsOwn := !kind.Resource.Empty()
	if !extract.Custom(kind.GroupKind) || hasRulesOfItsOwn {
		return false
	}
	_, runsPods := kube.PodSpecOf(object)
	return !runsPods
}

// withContent converts all of an object but its metadata, and of that the sets of managed fields, which repeat the
// keys of the content.
func withContent(object *unstructured.Unstructured, convert func(any) any) *unstructured.Unstructured {
	fields := maps.Clone(object.Object)
	for name, value := range fields {
		if name != "metadata" {
			fields[name] = convert(value)
		}
	}
	metadata, _ := fields["metadata"].(map[string]any)
	if entries, managed := metadata["managedFields"].([]any); managed {
		metadata = maps.Clone(metadata)
		metadata["managedFields"] = withFieldSets(entries, convert)
		fields["metadata"] = metadata
	}
	return &unstructured.Unstructured{Object: fields}
}

func withFieldSets(entries []any, convert func(any) any) []any {
	converted := make([]any, len(entries))
	for i, entry := range entries {
		converted[i] = entry
		if fields, _ := entry.(map[string]any); fields["fieldsV1"] != nil {
			fields = maps.Clone(fields)
			fields["fieldsV1"] = convert(fields["fieldsV1"])
			converted[i] = fields
		}
	}
	return converted
}

// encode leaves alone what is neither a map nor a list.
func encode(value any) any {
	switch value.(type) {
	case map[string]any, []any:
		if text, err := json.Marshal(value); err == nil {
			return json.RawMessage(text)
		}
	}
	return value
}

func decode(value any) any {
	text, packed := value.(json.RawMessage)
	if !packed {
		return value
	}
	var decoded any
	_ = utiljson.Unmarshal(text, &decoded) // encode has written it
	return decoded
}
