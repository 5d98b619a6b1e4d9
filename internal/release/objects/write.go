package objects

import (
	"cmp"
	"context"
	"errors"
	"slices"

	helmkube "helm.sh/helm/v3/pkg/kube"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/cli-runtime/pkg/resource"
	"k8s.io/client-go/util/workqueue"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/diff"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Concurrency is how many requests are in flight at most.
const Concurrency = 16

// inParallel calls do with each index below count.
func inParallel(count int, do func(int)) {
	workqueue.ParallelizeUntil(context.Background(), Concurrency, count, do)
}

// write is what is to be done to one rendered object. The writer that it is given may be a dry run.
type write struct {
	info *resource.Info
	send func(apply.Writer, manifest.Object) (apply.Result, error)
	// reads says that it begins by reading the object.
	reads bool
}

func (w write) through(writer apply.Writer) (apply.Result, error) {
	return w.send(writer, manifestOf(w.info))
}

// writer applies as the client is set to.
func (c *Client) writer() apply.Writer {
	writer := c.scope.Writer
	writer.ServerSide = c.ServerSide
	writer.ForceConflicts = c.ForceConflicts
	return writer
}

// writerFor is writer, with the objects read ahead that these writes will ask for.
func (c *Client) writerFor(writes []write) apply.Writer {
	var objects []manifest.Object
	for _, w := range writes {
		if w.reads {
			objects = append(objects, manifestOf(w.info))
		}
	}
	return c.writer().ReadingAhead(objects)
}

// upgrading reads an object, and brings it to its rendered state.
func upgrading(info *resource.Info, how apply.Upgrade) write {
	return write{info: info, reads: true, send: func(writer apply.Writer, object manifest.Object) (apply.Result, error) {
		live, err := writer.Get(object)
		if err != nil {
			return apply.Result{}, err
		}
		if how.Rules, err = mergeRules(info); err != nil {
			return apply.Result{}, err
		}
		patchesCustomKind := how.Rules == nil && !writer.ServerSide && !how.Replace
		if patchesCustomKind && live != nil && leftBundleBlank(how.Originals, live) {
			// Helm patches such a kind with only what the chart has changed, and so spares the certificates.
			object.Unstructured = diff.WithFilledBundles(object.Unstructured, live)
		}
		return writer.Upgrade(object, live, how)
	}}
}

// leftBundleBlank reports whether a live caBundle is not an earlier revision's own.
func leftBundleBlank(originals []*unstructured.Unstructured, live *unstructured.Unstructured) bool {
	return slices.ContainsFunc(originals, func(original *unstructured.Unstructured) bool {
		return len(diff.Changes(original, diff.WithFilledBundles(original, live))) > 0
	})
}

// mergeRules come from the types that Helm knows. They are nil for any other kind.
func mergeRules(info *resource.Info) (strategicpatch.LookupPatchMeta, error) {
	typed := helmkube.AsVersioned(info)
	if _, custom := typed.(runtime.Unstructured); custom {
		return nil, nil
	}
	return strategicpatch.NewPatchMetaFromStruct(typed)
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
	for len(writes) > 0 {
		size := sameKind(writes)
		failure = cmp.Or(failure, c.writeBatch(writes[:size]))
		writes = writes[size:]
		if failure != nil && !c.RollingBack {
			break
		}
	}
	for _, w := range writes {
		c.skipped(w.info)
	}
	return failure
}

// sameKind counts the leading writes that may run together. An object that is rendered twice is written twice, in order.
func sameKind(writes []write) int {
	seen := sets.New[progress.Ref]()
	for i, w := range writes {
		ref := refOf(w.info)
		if ref.Kind != refOf(writes[0].info).Kind || seen.Has(ref) {
			return i
		}
		seen.Insert(ref)
	}
	return len(writes)
}

func (c *Client) writeBatch(writes []write) (failure error) {
	results := make([]apply.Result, len(writes))
	errs := make([]error, len(writes))
	writer := c.writerFor(writes)
	inParallel(len(writes), func(i int) { results[i], errs[i] = c.writeAndRestart(writer, writes[i]) })
	for i, w := range writes {
		switch err := errs[i]; {
		case err == nil:
			c.written(w.info, results[i])
		case apierrors.IsAlreadyExists(err) && c.Preparing:
		case errors.Is(err, apply.ErrUnreadable):
			c.unreadable = unreadable{writes: append(c.unreadable.writes, w), why: err}
		case errors.Is(err, apply.ErrInDoubt):
			c.wrote = true
			failure = cmp.Or(failure, c.fail(err))
		default:
			c.skipped(w.info)
			refusal := c.explain("apply", w.info, err)
			if c.failure != nil && apply.Unacceptable(err) {
				c.scope.Session.Warnf("%v", refusal) // the run's error names only the first
			}
			failure = cmp.Or(failure, c.fail(refusal))
		}
	}
	return failure
}
