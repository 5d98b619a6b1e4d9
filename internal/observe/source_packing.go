package observe

import (
	"context"
	"encoding/json"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/compact"
)

// packingSource is a dynamicSource whose lists hold packed objects. The dynamic client decodes all items at once,
// which takes up to forty times the size of the answer.
type packingSource struct {
	source
	raw typedSource
}

func (o *Observer) packing(resource schema.GroupVersionResource, namespace string) (source, error) {
	client, err := o.client(resource.GroupVersion())
	return packingSource{o.dynamic(resource, namespace), typedSource{client, resource.Resource, namespace}}, err
}

func (s packingSource) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	result := s.raw.request().SetHeader("Accept", runtime.ContentTypeJSON).
		SpecificallyVersionedParams(&options, scheme.ParameterCodec, corev1.SchemeGroupVersion).Do(ctx)
	if err := result.Error(); err != nil {
		return nil, err
	}
	text, _ := result.Raw()
	var list metav1.List
	if err := json.Unmarshal(text, &list); err != nil {
		return nil, err
	}
	for i, item := range list.Items {
		object := &unstructured.Unstructured{}
		if err := utiljson.Unmarshal(item.Raw, &object.Object); err != nil {
			return nil, err
		}
		// The items of a built-in kind do not repeat it.
		if object.GetKind() == "" {
			object.SetGroupVersionKind(schema.FromAPIVersionAndKind(list.APIVersion, strings.TrimSuffix(list.Kind, "List")))
		}
		list.Items[i] = runtime.RawExtension{Object: compact.Pack(object)}
	}
	return &list, nil
}

func unpacked(object runtime.Object) runtime.Object {
	if custom, ok := object.(*unstructured.Unstructured); ok {
		return compact.Unpack(custom)
	}
	return object
}
