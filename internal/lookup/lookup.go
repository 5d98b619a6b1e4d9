// Package lookup reads the objects around a deploy for the checks, which share what they have read.
package lookup

import (
	"cmp"
	"slices"
	"sync"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/crash"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Reader is the part of [apply.Writer] that reads.
type Reader interface {
	Get(manifest.Object) (*unstructured.Unstructured, error)
	List(resource schema.GroupVersionResource, namespace string, options metav1.ListOptions) (*unstructured.UnstructuredList, error)
}

// A Cache makes each request once, however many ask at a time. Its objects must not be changed.
type Cache struct {
	Reader      Reader
	gets, lists sync.Map
}

// Fresh returns an empty cache, for after the cluster may have changed.
func (c *Cache) Fresh() *Cache { return &Cache{Reader: c.Reader} }

// Get reads an object of a built-in kind. It is nil if there is none.
func (c *Cache) Get(ref progress.Ref) (*unstructured.Unstructured, error) {
	return Once(&c.gets, ref, func() (*unstructured.Unstructured, error) { return c.Reader.Get(apply.CoreObject(ref)) })
}

// List reads the objects of some kinds, side by side. With an error, it still returns those that it could read.
func (c *Cache) List(namespace string, of ...schema.GroupKind) (objects []*unstructured.Unstructured, err error) {
	lists, errs := make([][]*unstructured.Unstructured, len(of)), make([]error, len(of))
	crash.Parallel(len(of), len(of), func(i int) {
		lists[i], errs[i] = Once(&c.lists, kinds.Feed(of[i], namespace), func() ([]*unstructured.Unstructured, error) { return c.list(namespace, of[i]) })
	})
	return slices.Concat(lists...), cmp.Or(errs...)
}

func (c *Cache) list(namespace string, kind schema.GroupKind) (objects []*unstructured.Unstructured, err error) {
	guessed, _ := meta.UnsafeGuessKindToResource(kind.WithVersion("v1"))
	list, err := c.Reader.List(cmp.Or(kinds.Of(kind).Resource, guessed), namespace, metav1.ListOptions{})
	switch {
	case apierrors.IsNotFound(err):
		// Few clusters have the Gateway API or Argo Rollouts.
		return nil, nil
	case err != nil:
		return nil, err
	}
	for i := range list.Items {
		// They are the bulk of an object, and of no use to a check.
		list.Items[i].SetManagedFields(nil)
		objects = append(objects, &list.Items[i])
	}
	return objects, nil
}

// ListAs is [Cache.List] for one kind, as its Go type.
func ListAs[T any](c *Cache, namespace string, kind schema.GroupKind) ([]T, error) {
	objects, err := c.List(namespace, kind)
	typed := make([]T, len(objects))
	for i, object := range objects {
		typed[i] = kinds.As[T](object)
	}
	return typed, err
}

// Once calls ask for the first caller with a key, and gives its answer to all.
func Once[K comparable, V any](answers *sync.Map, key K, ask func() (V, error)) (V, error) {
	answer, _ := answers.LoadOrStore(key, sync.OnceValues(ask))
	return answer.(func() (V, error))()
}
