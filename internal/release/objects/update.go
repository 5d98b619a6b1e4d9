package objects

import (
	"context"
	"slices"

	"helm.sh/helm/v3/pkg/kube"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/util/workqueue"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

const concurrency = 16

// inParallel calls do with each index below count.
func inParallel(count int, do func(int)) {
	workqueue.ParallelizeUntil(context.Background(), concurrency, count, do)
}

// Create is how Helm writes a new release, a hook, a chart's CRDs, and the namespace.
func (c *Client) Create(list kube.ResourceList) (*kube.Result, error) {
	writes := make([]write, len(list))
	for i, info := range list {
		if object := objectOf(info); info.Name == "" && object.GetGenerateName() != "" {
			// With a name of our own, a write whose reply was lost cannot create a second object.
			prefix := object.GetGenerateName()
			info.Name = prefix[:min(len(prefix), 58)] + rand.String(5)
			object.SetName(info.Name)
		}
		writes[i] = write{info: info, absent: true, serverSide: c.ServerSide && !c.Preparing, forceConflicts: c.ForceConflicts}
		if writes[i].serverSide && !c.owns(objectOf(info)) {
			// An apply does not mind that a hook exists, and would pass off an earlier run as this one.
			writes[i].absent, writes[i].onlyIfNew = false, runsToCompletion(info)
		}
	}
	return &kube.Result{}, c.writeAll(writes)
}

// Update writes the target's objects, and deletes those of the original that the target has dropped.
func (c *Client) Update(original, target kube.ResourceList, replace bool) (*kube.Result, error) {
	earlier := slices.Concat(original, c.leftovers())
	if err := c.writeAll(c.writesFor(earlier, target, replace)); err != nil {
		return &kube.Result{}, err
	}
	err := c.remove(earlier.Difference(target), c.droppable)
	if c.going = nil; err != nil {
		if cause := context.Cause(c.scope.Session.Context()); cause != nil {
			return &kube.Result{}, c.fail(cause)
		}
		// As in Helm, an object that outstays its release does not fail the upgrade.
		c.scope.Session.Warnf("%v", err)
	}
	return &kube.Result{}, nil
}

// UpdateThreeWayMerge is what Update does anyway.
func (c *Client) UpdateThreeWayMerge(original, target kube.ResourceList, replace bool) (*kube.Result, error) {
	return c.Update(original, target, replace)
}

// leftovers skips what cannot be built, such as a kind that the cluster no longer has.
func (c *Client) leftovers() (list kube.ResourceList) {
	for _, manifest := range c.Unfinished {
		built, _ := c.Parse(manifest)
		list = append(list, built...)
	}
	return list
}

func (c *Client) writesFor(earlier, target kube.ResourceList, replace bool) []write {
	originals := map[progress.Ref][]*unstructured.Unstructured{}
	for _, info := range earlier {
		originals[refOf(info)] = append(originals[refOf(info)], objectOf(info))
	}
	writes := make([]write, len(target))
	for i, info := range target {
		writes[i] = write{info: info, originals: originals[refOf(info)], serverSide: c.ServerSide, forceConflicts: c.ForceConflicts, replace: replace}
	}
	return writes
}

// writeAll keeps Helm's order of kinds, and writes the objects of one kind in parallel.
func (c *Client) writeAll(writes []write) (failure error) {
	rendered := make([]*unstructured.Unstructured, len(writes))
	for i, w := range writes {
		rendered[i] = objectOf(w.info)
	}
	if err := c.scope.Session.Prepare(rendered); err != nil {
		return c.fail(err)
	}
	for len(writes) > 0 && (failure == nil || c.RollingBack) {
		size := sameKind(writes)
		if err := c.writeBatch(writes[:size]); failure == nil {
			failure = err
		}
		writes = writes[size:]
	}
	for _, w := range writes {
		c.skipped(w.info)
	}
	return failure
}

// sameKind counts the leading writes that may run together. An object that is rendered twice is written twice, in order.
func sameKind(writes []write) int {
	seen := map[progress.Ref]bool{}
	for i, w := range writes {
		ref := refOf(w.info)
		if ref.Kind != refOf(writes[0].info).Kind || seen[ref] {
			return i
		}
		seen[ref] = true
	}
	return len(writes)
}

func (c *Client) writeBatch(writes []write) (failure error) {
	results, errs := make([]apply.Result, len(writes)), make([]error, len(writes))
	inParallel(len(writes), func(i int) { results[i], errs[i] = writes[i].send() })
	for i, w := range writes {
		switch {
		case errs[i] == nil:
			c.written(w.info, results[i])
		case apierrors.IsAlreadyExists(errs[i]) && c.Preparing:
		default:
			c.skipped(w.info)
			if err := c.fail(c.explain("apply", w.info, errs[i])); failure == nil {
				failure = err
			}
		}
	}
	return failure
}
