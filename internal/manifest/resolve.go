package manifest

import (
	"context"

	"k8s.io/apimachinery/pkg/api/meta"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/cluster"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Resolve maps each object to its resource and fills in its namespace.
func Resolve(_ context.Context, c *cluster.Cluster, objects []Object, options Options) ([]Object, error) {
	for i := range objects {
		object := &objects[i]
		kind := object.GroupVersionKind()
		var err error
		if object.Mapping, err = c.Mapper.RESTMapping(kind.GroupKind(), kind.Version); err != nil {
			return nil, progress.Errorf(progress.Invalid, "%s: %w", object.Source.File, err)
		}
		if object.Mapping.Scope.Name() == meta.RESTScopeNameNamespace && object.GetNamespace() == "" {
			object.SetNamespace(options.Namespace)
		}
	}
	return objects, nil
}
