package objects

import (
	"cmp"
	"errors"
	"slices"

	"helm.sh/helm/v3/pkg/kube"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/cli-runtime/pkg/resource"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/diff"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/release/plan"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/session"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Live reads the objects. One that does not exist is nil.
func (c *Client) Live(list kube.ResourceList) ([]*unstructured.Unstructured, error) {
	return c.read(c.scope.Writer, list)
}

// LiveBeforeWriting is Live for planning the writes. An object of a kind that the server cannot read is nil too, so
// that the others can be written.
func (c *Client) LiveBeforeWriting(list kube.ResourceList) ([]*unstructured.Unstructured, error) {
	if !c.Writing {
		return c.Live(list)
	}
	return c.read(c.scope.Writer.ReportingUnreadable(), list)
}

func (c *Client) read(reader apply.Writer, list kube.ResourceList) ([]*unstructured.Unstructured, error) {
	live := make([]*unstructured.Unstructured, len(list))
	errs := make([]error, len(list))
	reader = reader.ReadingAhead(manifestsOf(list))
	inParallel(len(list), func(i int) {
		if list[i].Name == "" {
			return
		}
		var err error
		if live[i], err = reader.Get(manifestOf(list[i])); err != nil && !errors.Is(err, apply.ErrUnreadable) {
			errs[i] = c.explain("read", list[i], err)
		}
	})
	return live, cmp.Or(errs...)
}

// Survey is a revision's objects as the cluster has them now.
type Survey struct {
	// Targets are the workloads that exist.
	Targets []session.Target
	// Expired lists the Jobs that are gone and have a TTL, and Missing whatever else is gone or going.
	Expired, Missing []progress.Ref

	present []liveObject
}

// Survey starts the watches before it reads, so that a Job cannot vanish unseen in between.
func (c *Client) Survey(list kube.ResourceList, goal session.Goal) (survey Survey, err error) {
	if err := c.scope.Session.Prepare(Unstructured(list)); err != nil {
		return survey, err
	}
	live, err := c.LiveBeforeWriting(list)
	for i, info := range list {
		switch gone := live[i] == nil || live[i].GetDeletionTimestamp() != nil; {
		case gone && expires(info):
			survey.Expired = append(survey.Expired, refOf(info))
		case gone:
			survey.Missing = append(survey.Missing, refOf(info))
		default:
			survey.present = append(survey.present, liveObject{info, live[i]})
			if Judged(info) {
				survey.Targets = append(survey.Targets, session.Target{Object: live[i], Manifest: objectOf(info), Goal: goal})
			}
		}
	}
	return survey, err
}

func expires(info *resource.Info) bool {
	ttl, _, _ := unstructured.NestedFieldNoCopy(objectOf(info).Object, "spec", "ttlSecondsAfterFinished")
	return kinds.OfRef(refOf(info)).RunsOnce && ttl != nil
}

// Drift names the surveyed objects that writing them again would change. Where that is not plain
// to see, a dry run decides, since only the server knows its defaults, units and webhooks.
func (c *Client) Drift(survey Survey) (names []string, err error) {
	for _, ref := range survey.Missing {
		names = append(names, ref.String()+" is missing")
	}
	writer := c.writer().WithDryRun()
	writer.ForceConflicts = true
	changed := make([]bool, len(survey.present))
	fields := make([]string, len(survey.present))
	errs := make([]error, len(survey.present))
	inParallel(len(survey.present), func(i int) {
		if p := survey.present[i]; !diff.Undrifted(p.live, objectOf(p.info), plan.ByHelm) {
			result, err := upgrading(p.asAdjusted(), apply.Upgrade{}).through(writer)
			changed[i] = err != nil || result.Changed()
			fields[i] = driftedField(p, result)
			errs[i] = err
		}
	})
	for i, p := range survey.present {
		if errs[i] != nil && !apply.Unacceptable(errs[i]) {
			return nil, c.explain("compare", p.info, errs[i])
		}
		if changed[i] {
			names = append(names, refOf(p.info).String()+" was changed"+fields[i])
		}
	}
	return names, nil
}

// driftedField completes "was changed" with the first field that a dry run would put back, if that is known.
func driftedField(object liveObject, dryRun apply.Result) string {
	if dryRun.After == nil {
		return ""
	}
	if fields := diff.Changes(object.live, dryRun.After); len(fields) > 0 {
		return " at " + fields[0].String()
	}
	return ""
}

// asAdjusted is the rendered object without what an autoscaler, a certificate injector or the platform has taken over.
func (r liveObject) asAdjusted() *resource.Info {
	object := diff.WithFilledBundles(diff.Adjusted(objectOf(r.info), r.live), r.live)
	if diff.ScaledByAutoscaler(r.live) {
		unstructured.RemoveNestedField(object.Object, "spec", "replicas")
	}
	info := *r.info
	info.Object = object
	return &info
}

// AppliedServerSide reports whether Helm owns fields of a live object through server-side apply.
func AppliedServerSide(live *unstructured.Unstructured) bool {
	return live != nil && slices.ContainsFunc(live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		return entry.Manager == FieldManager && entry.Operation == metav1.ManagedFieldsOperationApply
	})
}
