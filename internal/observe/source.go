package observe

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
)

// pageSize is kubectl's.
const pageSize = 500

// object is an item of any resource.
type object interface {
	runtime.Object
	metav1.Object
}

// source reads one resource in one namespace.
type source struct {
	cluster   *kube.Cluster
	resource  schema.GroupVersionResource
	namespace string
	// typed gives the objects their Go type, and reads them as protobuf, which is several times cheaper to decode than JSON.
	typed bool
}

func (s source) request(options metav1.ListOptions) *rest.Request {
	request := s.cluster.Unstructured.Get()
	if s.typed {
		request = s.cluster.Core.RESTClient().Get().UseProtobufAsDefault()
	}
	prefix := "/apis"
	if s.resource.Group == "" {
		prefix = "/api"
	}
	return request.AbsPath(prefix, s.resource.Group, s.resource.Version).
		NamespaceIfScoped(s.namespace, s.namespace != "").
		Resource(s.resource.Resource).
		SpecificallyVersionedParams(&options, scheme.ParameterCodec, corev1.SchemeGroupVersion)
}

// page is some of a resource's objects at one version. next is empty for the last.
type page struct {
	items         []object
	version, next string
}

func (s source) list(ctx context.Context, options metav1.ListOptions) (p page, err error) {
	list, err := s.request(options).Do(ctx).Get()
	if err != nil {
		return p, err
	}
	header, err := meta.ListAccessor(list)
	if err != nil {
		return p, err
	}
	p.version, p.next = header.GetResourceVersion(), header.GetContinue()
	err = meta.EachListItem(list, func(item runtime.Object) error {
		p.items = append(p.items, item.(object))
		return nil
	})
	return p, err
}

// listAll passes on a resource's objects page by page, which keeps memory flat however many there are. It gives the
// version that all pages are of.
func (s source) listAll(ctx context.Context, options metav1.ListOptions, each func(page)) (version string, err error) {
	for options.Limit = pageSize; ; {
		p, err := s.list(ctx, options)
		if err != nil {
			return "", err
		}
		each(p)
		if options.Continue = p.next; p.next == "" {
			return p.version, nil
		}
	}
}

// getEach replaces a list for a user who may only get. It gives no version to watch from.
func (s source) getEach(ctx context.Context, names []string) (p page, err error) {
	for _, name := range names {
		reply, err := s.request(metav1.ListOptions{}).Name(name).Do(ctx).Get()
		if item, found := reply.(object); found {
			p.items = append(p.items, item)
		} else if !apierrors.IsNotFound(err) {
			return p, err
		}
	}
	return p, nil
}
