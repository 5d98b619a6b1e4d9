package observe

import (
	"context"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/watch"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/client-go/rest"
)

// pageSize is kubectl's.
const pageSize = 500

// source reads one resource in one namespace.
type source interface {
	get(ctx context.Context, name string) (runtime.Object, error)
	list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error)
	watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error)
}

// typedSource reads a built-in resource as protobuf, which is several times cheaper to decode than JSON.
type typedSource struct {
	client              *rest.RESTClient
	resource, namespace string
}

func (o *Observer) client(version schema.GroupVersion) (*rest.RESTClient, error) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if client := o.clients[version]; client != nil {
		return client, nil
	}
	config := rest.CopyConfig(o.cluster.Config)
	config.GroupVersion, config.APIPath, config.NegotiatedSerializer = &version, "/apis", scheme.Codecs.WithoutConversion()
	if version.Group == "" {
		config.APIPath = "/api"
	}
	config.ContentType, config.AcceptContentTypes = runtime.ContentTypeProtobuf, runtime.ContentTypeProtobuf+","+runtime.ContentTypeJSON
	client, err := rest.RESTClientForConfigAndClient(config, o.cluster.HTTP)
	if err == nil {
		o.clients[version] = client
	}
	return client, err
}

func (o *Observer) typed(resource schema.GroupVersionResource, namespace string) (source, error) {
	client, err := o.client(resource.GroupVersion())
	return typedSource{client, resource.Resource, namespace}, err
}

func (s typedSource) request() *rest.Request {
	return s.client.Get().NamespaceIfScoped(s.namespace, s.namespace != "").Resource(s.resource)
}

func (s typedSource) get(ctx context.Context, name string) (runtime.Object, error) {
	return objectOf(s.request().Name(name).Do(ctx))
}

func (s typedSource) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	return objectOf(s.request().VersionedParams(&options, scheme.ParameterCodec).Do(ctx))
}

func objectOf(result rest.Result) (runtime.Object, error) {
	// Unlike Get, Error returns the server's own message.
	if err := result.Error(); err != nil {
		return nil, err
	}
	return result.Get()
}

func (s typedSource) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	options.Watch = true
	return s.request().VersionedParams(&options, scheme.ParameterCodec).Watch(ctx)
}

// dynamicSource reads any resource as unstructured objects.
type dynamicSource struct {
	client dynamic.ResourceInterface
}

func (o *Observer) dynamic(resource schema.GroupVersionResource, namespace string) source {
	return dynamicSource{o.cluster.Dynamic.Resource(resource).Namespace(namespace)}
}

func (s dynamicSource) get(ctx context.Context, name string) (runtime.Object, error) {
	return s.client.Get(ctx, name, metav1.GetOptions{})
}

func (s dynamicSource) list(ctx context.Context, options metav1.ListOptions) (runtime.Object, error) {
	return s.client.List(ctx, options)
}

func (s dynamicSource) watch(ctx context.Context, options metav1.ListOptions) (watch.Interface, error) {
	return s.client.Watch(ctx, options)
}

// listing is the objects of a resource at one version, or one page of them.
type listing struct {
	items         []runtime.Object
	version, next string
}

func listPage(ctx context.Context, s source, options metav1.ListOptions) (listing, error) {
	list, err := s.list(ctx, options)
	if err != nil {
		return listing{}, err
	}
	header, err := meta.ListAccessor(list)
	if err != nil {
		return listing{}, err
	}
	items, err := meta.ExtractList(list)
	return listing{items, header.GetResourceVersion(), header.GetContinue()}, err
}

// listAll passes on a resource's objects page by page, which keeps memory flat however many there are. It gives the
// version that all pages are of.
func listAll(ctx context.Context, s source, options metav1.ListOptions, each func(page listing)) (version string, err error) {
	for options.Limit = pageSize; ; {
		page, err := listPage(ctx, s, options)
		if err != nil {
			return "", err
		}
		each(page)
		if options.Continue = page.next; page.next == "" {
			return page.version, nil
		}
	}
}

// getEach replaces a list for a user who may only get. It gives no version to watch from.
func getEach(ctx context.Context, s source, names []string) (found listing, err error) {
	for _, name := range names {
		object, err := s.get(ctx, name)
		switch {
		case err == nil:
			found.items = append(found.items, object)
		case !apierrors.IsNotFound(err):
			return found, err
		}
	}
	return found, nil
}
