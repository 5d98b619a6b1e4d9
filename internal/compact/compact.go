// Package compact keeps objects small for as long as a run holds them. Decoded, an object takes up to forty times the
// size of its text, and a run holds several states of each: the manifest, the live object and the server's replies.
//
// A compact object must not be changed, since it shares parts with others. Its kind and metadata read as usual, and
// it encodes to the same JSON. To copy it, or to look into a ConfigMap or a custom resource, use [Unpack] or [Field].
package compact

import (
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

// Of returns a compact form of an object, which shares the parts that it has in common with similar compact objects.
// Any of them may be nil.
func Of(object *unstructured.Unstructured, similar ...*unstructured.Unstructured) *unstructured.Unstructured {
	if object == nil {
		return nil
	}
	var models []any
	for _, model := range similar {
		if model != nil {
			models = append(models, model.Object)
		}
	}
	return &unstructured.Unstructured{Object: share(Pack(object).Object, models).(map[string]any)}
}

// Series makes objects compact that come from the server one after the other. Its zero value is ready for
// concurrent use.
type Series struct {
	// latest holds the last object of each kind.
	latest sync.Map
}

// Add is [Of], and shares with the last object of the same kind too: most of a server's reply is defaults and
// managed fields, which differ little between objects.
func (s *Series) Add(object *unstructured.Unstructured, similar ...*unstructured.Unstructured) *unstructured.Unstructured {
	if object == nil {
		return nil
	}
	kind := object.GroupVersionKind()
	if last, found := s.latest.Load(kind); found {
		similar = append(similar, last.(*unstructured.Unstructured))
	}
	object = Of(object, similar...)
	s.latest.Store(kind, object)
	return object
}
