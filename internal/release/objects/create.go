package objects

import (
	helmkube "helm.sh/helm/v3/pkg/kube"
	"k8s.io/cli-runtime/pkg/resource"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
)

// Create is how Helm writes a new release, a hook, a chart's CRDs, and the namespace.
func (c *Client) Create(list helmkube.ResourceList) (*helmkube.Result, error) {
	if c.hurried() {
		c.skipHook(list)
		return &helmkube.Result{}, nil
	}
	writes := make([]write, len(list))
	for i, info := range list {
		if object := objectOf(info); info.Name == "" && object.GetGenerateName() != "" {
			apply.GenerateName(object)
			info.Name = object.GetName()
			c.nameIsFree[refOf(info)] = true
		}
		writes[i] = c.creating(info)
		c.nameIsFree[refOf(info)] = false
	}
	return &helmkube.Result{}, c.writeAll(writes)
}

func (c *Client) creating(info *resource.Info) write {
	isHook := !c.owns(objectOf(info))
	free, known := c.nameIsFree[refOf(info)]
	if !known {
		// Helm has looked for the release's own objects. A hook may be left from an earlier revision.
		free = !isHook
	}
	switch {
	case c.Preparing:
		// It does not matter who has created these.
		return write{info: info, send: apply.Writer.Create}
	case c.ServerSide && isHook:
		return applyingHook(info)
	case c.ServerSide:
		return write{info: info, send: func(writer apply.Writer, object manifest.Object) (apply.Result, error) {
			return writer.ServerSideApply(object, nil)
		}}
	case free:
		return write{info: info, send: apply.Writer.Create}
	}
	return write{info: info, send: apply.Writer.CreateIfAbsent}
}

// applyingHook refuses a Job or Pod that exists. A server-side apply would not mind, and so would pass off an
// earlier run as this one.
func applyingHook(info *resource.Info) write {
	return write{info: info, send: func(writer apply.Writer, hook manifest.Object) (apply.Result, error) {
		live, err := writer.Get(hook)
		if err != nil {
			return apply.Result{}, err
		}
		if live != nil && runsToCompletion(info) {
			return apply.Result{}, apply.AlreadyExists(hook)
		}
		return writer.Upgrade(hook, live, apply.Upgrade{})
	}}
}
