package apply

import (
	"context"
	"slices"
	"time"

	authorizationv1 "k8s.io/api/authorization/v1"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	authorization "k8s.io/client-go/kubernetes/typed/authorization/v1"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/diff"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
)

// Get reads the live state of an object. It is nil if the object does not exist.
func (w Writer) Get(object manifest.Object) (live *unstructured.Unstructured, err error) {
	if live, known := w.ahead.take(object); known {
		return live, nil
	}
	client := w.cluster.Dynamic.Resource(object.Mapping.Resource).Namespace(object.GetNamespace())
	err = w.read(object.Mapping.Resource, func(ctx context.Context) (err error) {
		live, err = get(ctx, client, object.GetName())
		return err
	})
	w.Redactor.AddObject(live)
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

// Owned reads the objects of a resource that a workload selects and controls.
func (w Writer) Owned(workload *unstructured.Unstructured, resource schema.GroupVersionResource) ([]*unstructured.Unstructured, error) {
	objects, err := w.selected(workload, resource)
	return slices.DeleteFunc(objects, func(object *unstructured.Unstructured) bool { return !metav1.IsControlledBy(object, workload) }), err
}

// StuckFor is how long a workload's rollout has stood still, or zero if we cannot tell. It goes only by the
// timestamps that the API server sets, since a node's clock may be wrong.
func (w Writer) StuckFor(workload *unstructured.Unstructured) time.Duration {
	if observed, _ := (diff.Path{"status", "observedGeneration"}).In(workload).(int64); observed < workload.GetGeneration() {
		return 0
	}
	pods, _ := w.selected(workload, podResource)
	var moved, newest time.Time
	awaitsPod := false
	for _, pod := range pods {
		created := pod.GetCreationTimestamp().Time
		due := pod.GetDeletionTimestamp()
		seconds := pod.GetDeletionGracePeriodSeconds()
		if due != nil && seconds != nil {
			moved = latest(moved, due.Add(-time.Duration(*seconds)*time.Second))
		} else if !created.Before(newest) {
			newest = created
			awaitsPod = !isReady(pod)
		}
	}
	if !awaitsPod {
		// The pods may all be older than the rollout. Each change of the spec or the status is stamped here.
		stamps := workload.GetManagedFields()
		if len(stamps) == 0 {
			return 0
		}
		for _, stamp := range stamps {
			if stamp.Time != nil {
				moved = latest(moved, stamp.Time.Time)
			}
		}
	}
	return max(0, w.cluster.ServerTime().Sub(latest(moved, newest)))
}

func isReady(pod *unstructured.Unstructured) bool {
	return kube.ConditionOf(pod, string(corev1.PodReady)).IsTrue()
}

func latest(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

func (w Writer) selected(workload *unstructured.Unstructured, resource schema.GroupVersionResource) ([]*unstructured.Unstructured, error) {
	fields, _, _ := unstructured.NestedMap(workload.Object, "spec", "selector")
	var selector metav1.LabelSelector
	if err := runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &selector); err != nil {
		return nil, err
	}
	labels, err := metav1.LabelSelectorAsSelector(&selector)
	if err != nil {
		return nil, err
	}
	return w.Labelled(resource, workload.GetNamespace(), labels.String())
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

// May asks the server whether we may do something to an object.
func (w Writer) May(verb string, object manifest.Object) (allowed bool, err error) {
	client, err := authorization.NewForConfigAndClient(w.cluster.Config, w.cluster.HTTP)
	if err != nil {
		return false, err
	}
	question := &authorizationv1.SelfSubjectAccessReview{}
	question.Spec.ResourceAttributes = &authorizationv1.ResourceAttributes{
		Verb:      verb,
		Group:     object.Mapping.Resource.Group,
		Resource:  object.Mapping.Resource.Resource,
		Namespace: object.GetNamespace(),
		Name:      object.GetName(),
	}
	err = w.Do(func(ctx context.Context) error {
		answer, err := client.SelfSubjectAccessReviews().Create(ctx, question, metav1.CreateOptions{})
		allowed = err == nil && answer.Status.Allowed
		return err
	})
	return allowed, err
}
