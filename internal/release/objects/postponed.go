package objects

import (
	"context"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/session"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// reportingUnreadable keeps a write from waiting for a kind that the server cannot read. What mends that may be in the release.
func (w write) reportingUnreadable() write {
	return write{info: w.info, reads: w.reads, send: func(writer apply.Writer, object manifest.Object) (apply.Result, error) {
		return w.send(writer.ReportingUnreadable(), object)
	}}
}

// unreadable are the writes that wait until the server can read their objects.
type unreadable struct {
	writes []write
	why    error
}

func (u *unreadable) objects() []manifest.Object {
	objects := make([]manifest.Object, len(u.writes))
	for i, w := range u.writes {
		objects[i] = manifestOf(w.info)
	}
	return objects
}

// judge awaits the targets. The writes that had to wait are made as soon as they can be, and then join them.
func (c *Client) judge(targets []session.Target) ([]progress.Workload, error) {
	if len(c.unreadable.writes) == 0 {
		return c.scope.Session.Await(targets)
	}
	missing := apply.Postponed(c.unreadable.objects(), c.unreadable.why)
	workloads, err := c.scope.Session.AwaitWithLatecomers(targets, session.Latecomers{Missing: missing, Fetch: c.writeUnreadable})
	for _, w := range c.unreadable.writes {
		c.skipped(w.info)
	}
	c.unreadable = unreadable{}
	return workloads, err
}

func (c *Client) writeUnreadable(ctx context.Context) (targets []session.Target, err error) {
	all := c.unreadable.writes
	for len(c.unreadable.writes) > 0 {
		if err := c.scope.Writer.AwaitReadable(ctx, c.unreadable.objects()); err != nil {
			return nil, err
		}
		waiting := c.unreadable.writes
		c.unreadable.writes = nil
		if err := c.writeBatch(waiting); err != nil {
			return nil, err
		}
	}
	for _, w := range all {
		if target, judged := c.targets[w.info]; judged {
			targets = append(targets, target)
		}
	}
	return targets, nil
}
