package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	authorizationv1 "k8s.io/api/authorization/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/dynamic"
	authorization "k8s.io/client-go/kubernetes/typed/authorization/v1"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/crash"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/extract"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Get reads the live state of an object. It is nil if the object does not exist.
func (w Writer) Get(object manifest.Object) (live *unstructured.Unstructured, err error) {
	if list := w.ahead[placeOf(object)]; list != nil {
		if live, known := list()[object.GetName()]; known {
			return live, nil
		}
	}
	client := w.cluster.Dynamic.Resource(object.Mapping.Resource).Namespace(object.GetNamespace())
	err = w.read(object.Mapping.Resource, func(ctx context.Context) (err error) {
		live, err = get(ctx, client, object.GetName())
		return err
	})
	w.run.Redactor().AddObject(live)
	return live, err
}

func get(ctx context.Context, client dynamic.ResourceInterface, name string) (*unstructured.Unstructured, error) {
	live, err := client.Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return nil, nil
	}
	return live, err
}

// List reads the objects of a resource.
func (w Writer) List(resource schema.GroupVersionResource, namespace string, options metav1.ListOptions) (list *unstructured.UnstructuredList, err error) {
	err = w.read(resource, func(ctx context.Context) (err error) {
		list, err = w.cluster.Dynamic.Resource(resource).Namespace(namespace).List(ctx, options)
		return err
	})
	return list, err
}

// Labelled reads the objects of a resource that match a label selector.
func (w Writer) Labelled(resource schema.GroupVersionResource, namespace, selector string) ([]*unstructured.Unstructured, error) {
	list, err := w.List(resource, namespace, metav1.ListOptions{LabelSelector: selector})
	if err != nil {
		return nil, err
	}
	objects := make([]*unstructured.Unstructured, len(list.Items))
	for i := range list.Items {
		objects[i] = &list.Items[i]
	}
	return objects, nil
}

// CoreObject names an object of a built-in kind that is at v1, so that it can be read.
func CoreObject(ref progress.Ref) manifest.Object {
	kind := schema.GroupVersionKind{Group: ref.Group, Version: "v1", Kind: ref.Kind}
	resource, _ := meta.UnsafeGuessKindToResource(kind)
	object := manifest.Object{Unstructured: &unstructured.Unstructured{}, Mapping: &meta.RESTMapping{Resource: resource, GroupVersionKind: kind}}
	object.SetGroupVersionKind(kind)
	object.SetNamespace(ref.Namespace)
	object.SetName(ref.Name)
	return object
}

// OfKind lists the objects of a kind in a namespace, or with "" in all of them. It does not wait for a kind that the
// server cannot read.
func (w Writer) OfKind(kind schema.GroupKind, namespace string) ([]*unstructured.Unstructured, error) {
	mapping, err := w.cluster.Mapper.RESTMapping(kind)
	if err != nil {
		return nil, err
	}
	if mapping.Scope.Name() == meta.RESTScopeNameRoot {
		namespace = ""
	}
	return w.ReportingUnreadable().Labelled(mapping.Resource, namespace, "")
}

// NamespacedKinds lists the kinds whose objects are deleted with their namespace, as far as the server tells.
func (w Writer) NamespacedKinds() (all []schema.GroupKind) {
	lists, _ := w.cluster.Discovery.ServerPreferredNamespacedResources() // a group that is down is left out
	for _, list := range discovery.FilteredBy(discovery.SupportsAllVerbs{Verbs: []string{"list", "delete"}}, lists) {
		for _, resource := range list.APIResources {
			all = append(all, schema.FromAPIVersionAndKind(list.GroupVersion, resource.Kind).GroupKind())
		}
	}
	slices.SortFunc(all, func(a, b schema.GroupKind) int { return cmp.Compare(a.String(), b.String()) })
	return all
}

// Denies asks the server, all at once, which of some requests it would deny us. Only a certain denial counts, so a
// question that gets no clear answer reports false.
func (w Writer) Denies(requests []authorizationv1.ResourceAttributes) []bool {
	const atOnce = 64
	denied := make([]bool, len(requests))
	client, err := authorization.NewForConfigAndClient(w.cluster.Config, w.cluster.HTTP)
	if err != nil {
		return denied
	}
	ctx := w.run.Context()
	crash.Parallel(atOnce, len(requests), func(i int) {
		review := &authorizationv1.SelfSubjectAccessReview{Spec: authorizationv1.SelfSubjectAccessReviewSpec{ResourceAttributes: &requests[i]}}
		answer, err := client.SelfSubjectAccessReviews().Create(ctx, review, metav1.CreateOptions{})
		denied[i] = err == nil && !answer.Status.Allowed && answer.Status.EvaluationError == ""
	})
	return denied
}

// ErrUnreadable is in the error of a read of a custom kind that the server cannot serve for now, as behind
// a conversion webhook that is down.
var ErrUnreadable = errors.New("the server cannot read it")

// ReportingUnreadable returns a writer whose reads give ErrUnreadable instead of waiting for such a kind. What mends the kind
// may be among the other objects of the run.
func (w Writer) ReportingUnreadable() Writer {
	w.reportsUnreadable = true
	return w
}

// read is Do for a request that reads a resource.
func (w Writer) read(resource schema.GroupVersionResource, request func(context.Context) error) error {
	if !w.reportsUnreadable || !extract.Custom(schema.GroupKind{Group: resource.Group}) {
		return w.Do(request)
	}
	var unreadable error
	err := w.Do(func(ctx context.Context) error {
		err := request(ctx)
		if apierrors.IsInternalError(err) || kube.ConversionFails(err) {
			unreadable = err
			return nil
		}
		return err
	})
	if unreadable == nil {
		return err
	}
	why := fmt.Errorf("%w: %s", ErrUnreadable, kube.Reason(tidy(unreadable, w.run.Redactor())))
	return &progress.Error{Outcome: progress.Errored, Cause: progress.ClusterUnreachable, Err: why}
}

// AwaitReadable returns once the server can read all of the objects.
func (w Writer) AwaitReadable(ctx context.Context, objects []manifest.Object) error {
	stillUnreadable := func(err error) bool { return errors.Is(err, ErrUnreadable) }
	return kube.Retry(ctx, stillUnreadable, func(context.Context) error {
		for _, object := range objects {
			if _, err := w.ReportingUnreadable().Get(object); err != nil {
				return err
			}
		}
		return nil
	})
}

// Postponed says that the objects are not written yet, for the reason that a read of them gave.
func Postponed(objects []manifest.Object, why error) string {
	const named = 3
	var names []string
	for _, object := range objects[:min(len(objects), named)] {
		names = append(names, kube.RefOf(object.Unstructured).String())
	}
	if len(objects) > named {
		names = append(names, fmt.Sprintf("%d more", len(objects)-named))
	}
	return fmt.Sprintf("%s cannot be applied, since %v", strings.Join(names, ", "), why)
}

const (
	// worthListing is from how many objects of a resource one list is cheaper than a request for each.
	worthListing = 8
	// listSlack bounds such a list, as a multiple of the objects wanted, however full the namespace is.
	listSlack = 2
	// pageSize is how many objects one request lists.
	pageSize = 250
)

// place is one resource in one namespace.
type place struct {
	resource  schema.GroupVersionResource
	namespace string
}

func placeOf(object manifest.Object) place {
	return place{object.Mapping.Resource, object.GetNamespace()}
}

// listed holds live objects by name. One that is known not to exist is nil.
type listed map[string]*unstructured.Unstructured

// ReadingAhead returns a writer for reading each of the objects once. Where there are many of a resource, it lists
// them. Whatever goes wrong with that is left for the single reads to report.
func (w Writer) ReadingAhead(objects []manifest.Object) Writer {
	names := map[place][]string{}
	for _, object := range objects {
		// Other people's configuration is large, and their Secrets are none of our business.
		if !kinds.IsConfig(kinds.GroupKindOf(object.Unstructured)) {
			names[placeOf(object)] = append(names[placeOf(object)], object.GetName())
		}
	}
	w.ahead = map[place]func() listed{}
	for at, wanted := range names {
		if len(wanted) >= worthListing {
			w.ahead[at] = sync.OnceValue(func() listed { return w.ReportingUnreadable().listNamed(at, wanted) })
		}
	}
	return w
}

func (w Writer) listNamed(at place, wanted []string) listed {
	found, unseen := listed{}, sets.New(wanted...)
	var options metav1.ListOptions
	for left := listSlack * len(wanted); left > 0 && len(unseen) > 0; left -= pageSize {
		options.Limit = int64(min(left, pageSize))
		page, err := w.List(at.resource, at.namespace, options)
		if err != nil {
			break
		}
		for _, live := range page.Items {
			if name := live.GetName(); unseen.Has(name) {
				found[name] = &live
				unseen.Delete(name)
			}
		}
		if options.Continue = page.GetContinue(); options.Continue == "" {
			for absent := range unseen {
				found[absent] = nil
			}
			break
		}
	}
	return found
}
