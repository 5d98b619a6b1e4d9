package objects

import (
	"slices"

	"k8s.io/cli-runtime/pkg/resource"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/session"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

func (c *Client) skipped(info *resource.Info) {
	if c.owns(objectOf(info)) {
		c.notApplied = append(c.notApplied, refOf(info))
	}
}

// written reports a write, and keeps its reply for the wait: a Job may be gone before it could be read again.
func (c *Client) written(info *resource.Info, result apply.Result) {
	ref := refOf(info)
	reply := result.After
	action := actionOf(result)
	c.scope.Session.Changed(progress.Change{Object: ref, Action: action})
	c.Wiring.Written(ref, result)
	if c.owns(reply) {
		c.writer().CheckReply(manifestOf(info), result)
	}
	c.wrote = c.wrote || action != apply.Unchanged
	if action == apply.Created && c.owns(reply) {
		c.created = append(c.created, info)
	}
	if result.Before != nil && !c.owns(result.Before) {
		c.adopted = append(c.adopted, ref)
	}
	if action != apply.Unchanged && IsConfig(ref) {
		c.configs.Insert(ref)
	}
	if IsConfig(ref) && c.owns(reply) {
		c.configResults[ref] = result
	}
	c.warnOfStaleConfig(result)
	if isCRD(ref) {
		c.crds = append(c.crds, info)
	}
	if c.RollingBack && isStatefulSet(ref) && result.Before != nil && result.ChangedAt("spec", "template") {
		c.free(info, result)
	}
	if Judged(info) {
		c.targets[info] = session.Target{Object: reply, Manifest: objectOf(info), ConfigChanged: kube.MayRead(reply, c.configs)}
	}
}

// actionOf is kubectl's word for what a write did.
func actionOf(result apply.Result) string {
	switch {
	case result.Before == nil:
		return apply.Created
	case slices.Contains(result.Actions, apply.Restarted):
		return apply.Restarted
	case result.Changed():
		return apply.Configured
	}
	return apply.Unchanged
}

// free deletes the broken pods that would keep a StatefulSet from ever rolling back.
func (c *Client) free(info *resource.Info, restored apply.Result) {
	pods, err := c.scope.Writer.FreeStatefulSet(manifestOf(info), restored)
	for _, pod := range pods {
		c.scope.Session.Changed(progress.Change{Object: kube.RefOf(pod), Action: apply.Deleted})
	}
	if err != nil {
		c.scope.Session.Warnf("%s may stay stuck behind its broken pods: %v", refOf(info).Title(), err)
	}
}

// Created reports whether this client created one of the release's objects.
func (c *Client) Created(ref progress.Ref) bool {
	return slices.ContainsFunc(c.created, func(info *resource.Info) bool { return refOf(info) == ref })
}

// Adopted reports whether this client wrote over an object that was not the release's.
func (c *Client) Adopted(ref progress.Ref) bool { return slices.Contains(c.adopted, ref) }

// IsConfig reports whether an object is a ConfigMap or a Secret.
func IsConfig(ref progress.Ref) bool { return kinds.IsConfig(kinds.OfRef(ref).GroupKind) }
