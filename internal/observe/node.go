package observe

import (
	"context"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/extract"
)

// nodeTrouble says why a node cannot run pods, or is empty.
func (o *Observer) nodeTrouble(ctx context.Context, name string) (string, error) {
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
