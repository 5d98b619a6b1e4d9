package observe

import (
	"context"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/crash"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/extract"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
)

// lookupTimeout bounds a lookup that a verdict waits for.
const lookupTimeout = 3 * time.Second

// LookUp answers a question in the background, with an observation.
func (o *Observer) LookUp(question fact.Lookup) {
	o.running.Go(func() {
		defer crash.Recover(o.ctx)
		ctx, cancel := context.WithTimeout(o.ctx, lookupTimeout)
		defer cancel()
		answer := &fact.Answer{Lookup: question}
		var err error
		switch {
		case !question.Log.IsZero():
			err = retry(ctx, func() (err error) {
				answer.FirstLines, answer.Lines, err = o.logOf(ctx, question.Namespace, question.Log)
				answer.Empty = err == nil && len(answer.Lines) == 0 && o.tail > 0
				return err
			})
		case !question.ServiceFor.IsZero():
			err = retry(ctx, func() (err error) {
				answer.Service, err = o.serviceFor(ctx, question.Namespace, question.ServiceFor)
				return err
			})
		case question.Node != "":
			err = retry(ctx, func() (err error) {
				answer.NodeProblem, err = o.nodeProblem(ctx, question.Node)
				return err
			})
		case question.Config.Kind == fact.ResourceQuota:
			err = retry(ctx, func() (err error) {
				answer.Exists, err = o.hasRoom(ctx, question.Namespace, question.Config)
				return err
			})
		case !question.Config.IsZero():
			err = retry(ctx, func() (err error) {
				answer.Exists, err = o.exists(ctx, question.Namespace, question.Config)
				return err
			})
		case o.relistAll(question.Namespace) != nil:
			// The run is ending, or has lost its permission. An answer would be taken for a successful read, so none is sent.
			return
		}
		if err != nil {
			answer.Failure = kube.Reason(err)
			answer.Denied = apierrors.IsForbidden(err)
		}
		o.listener.Update(fact.Observation{Answer: answer})
	})
}

// retry returns the request's last error, also if the context ends first.
func retry(ctx context.Context, request func() error) (err error) {
	retriable := func(err error) bool { return kube.Transient(err) || apierrors.IsUnauthorized(err) }
	_ = kube.Retry(ctx, retriable, func(context.Context) error {
		err = request()
		return err
	})
	return err
}

// exists reports whether an object, and its key if one is named, is there. Its data is not kept.
func (o *Observer) exists(ctx context.Context, namespace string, config fact.Config) (bool, error) {
	objects := corev1.SchemeGroupVersion.WithResource(strings.ToLower(config.Kind) + "s")
	object, err := o.cluster.Dynamic.Resource(objects).Namespace(namespace).Get(ctx, config.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return false, nil
	case err != nil || config.Key == "":
		return err == nil, err
	}
	_, inData, _ := unstructured.NestedFieldNoCopy(object.Object, "data", config.Key)
	_, inBinaryData, _ := unstructured.NestedFieldNoCopy(object.Object, "binaryData", config.Key)
	return inData || inBinaryData, nil
}

// hasRoom reports whether a quota would admit a request.
func (o *Observer) hasRoom(ctx context.Context, namespace string, request fact.Config) (bool, error) {
	quotas, err := o.typed(corev1.SchemeGroupVersion.WithResource("resourcequotas"), namespace)
	if err != nil {
		return false, err
	}
	object, err := quotas.get(ctx, request.Name)
	quota, exists := object.(*corev1.ResourceQuota)
	if apierrors.IsNotFound(err) {
		return true, nil
	} else if err != nil || !exists {
		return false, err
	}
	requested, ok := fact.Amounts(request.Key).Quantities()
	for name, total := range requested {
		total.Add(quota.Status.Used[corev1.ResourceName(name)])
		if limit, limited := quota.Spec.Hard[corev1.ResourceName(name)]; limited && total.Cmp(limit) > 0 {
			return false, nil
		}
	}
	return ok, nil
}

// nodeProblem says why a node cannot run pods, or is empty.
func (o *Observer) nodeProblem(ctx context.Context, name string) (string, error) {
	nodes, err := o.typed(corev1.SchemeGroupVersion.WithResource("nodes"), "")
	if err != nil {
		return "", err
	}
	object, err := nodes.get(ctx, name)
	if apierrors.IsNotFound(err) {
		return "does not exist", nil
	}
	node, ok := object.(*corev1.Node)
	if err != nil || !ok {
		return "", err
	}
	return extract.NodeProblem(node), nil
}
