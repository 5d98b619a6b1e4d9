package release

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/diff"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/plan"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/release/history"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/session"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// findDrift fails if a revision's workloads are no longer its own, and warns of what has become of its other objects.
func (c *checker) findDrift(revision *history.Revision, workloads []*plan.Step, others []manifest.Object) error {
	for _, step := range workloads {
		switch {
		case c.session.Skipped(step.Unstructured) || expired(step):
		case missing(step):
			return c.superseded(progress.Deleted, "%s of revision %d was deleted", step.Ref().Title(), revision.Version)
		case !c.session.Skipped(step.Live):
			if err := c.findWorkloadDrift(revision, step); err != nil {
				return err
			}
		}
	}
	others = slices.DeleteFunc(others, func(object manifest.Object) bool {
		return c.session.Skipped(object.Unstructured) || object.GetName() == ""
	})
	// What this user may not read is passed over.
	steps := plan.Filter(c.watching(others), func(step *plan.Step) bool { return step.Unreadable == nil })
	for _, step := range plan.Filter(steps, present) {
		if !slices.ContainsFunc(step.Live.GetManagedFields(), byAnother) {
			continue
		}
		if field := diff.Difference(diff.WithFilledBundles(step.Unstructured, step.Live), step.Live, false); field != "" {
			c.session.Warnf("%s differs from revision %d at %s", step.Ref(), revision.Version, field)
		}
	}
	gone := plan.Filter(steps, missing)
	for _, step := range gone {
		c.session.Warnf("%s of revision %d is missing", step.Ref(), revision.Version)
	}
	if len(gone) > 0 && c.options.Watch.Settings.Strict {
		return c.superseded(progress.Deleted, "%s of revision %d was deleted, which --strict does not allow", gone[0].Ref(), revision.Version)
	}
	return nil
}

// byAnother tells an edit from what the server and its webhooks made of Helm's own write.
func byAnother(entry metav1.ManagedFieldsEntry) bool {
	return !apply.ByHelm(entry) && entry.Subresource == ""
}

func (c *checker) findWorkloadDrift(revision *history.Revision, step *plan.Step) error {
	title := step.Ref().Title()
	if field := diff.Overridden(step.Live, step.Unstructured, apply.ByHelm); field != "" {
		return c.superseded(progress.Replaced, "%s no longer has the pod template of revision %d; someone changed %s", title, revision.Version, field)
	}
	if !diff.ScaledToZero(step.Live, step.Unstructured) {
		return nil
	}
	mayIdle, err := c.mayIdle(step.Ref())
	switch {
	case mayIdle:
		return nil
	case err != nil:
		c.session.Warnf("%s has spec.replicas 0, and it is not known whether an autoscaler may do that: %v", title, err)
		return nil
	}
	return c.superseded(progress.ScaledToZero, "%s of revision %d was scaled to zero; someone changed spec.replicas", title, revision.Version)
}

// idlers are the kinds that may hold a workload at zero. Those that are no autoscalers run its pods in its place,
// and name it in the given field.
var idlers = []struct {
	kind      schema.GroupKind
	reference string
}{
	{kind: schema.GroupKind{Group: "autoscaling", Kind: "HorizontalPodAutoscaler"}},
	{kind: schema.GroupKind{Group: "keda.sh", Kind: "ScaledObject"}},
	{kind: schema.GroupKind{Group: "http.keda.sh", Kind: "HTTPScaledObject"}},
	{schema.GroupKind{Group: "flagger.app", Kind: "Canary"}, "targetRef"},
	{schema.GroupKind{Group: "argoproj.io", Kind: "Rollout"}, "workloadRef"},
}

// mayIdle reports whether anything in a workload's namespace may hold it at zero replicas. With false, an error says
// that not everything could be listed.
func (c *checker) mayIdle(workload progress.Ref) (may bool, unlisted error) {
	for _, idler := range idlers {
		all, err := c.writer.OfKind(idler.kind, workload.Namespace)
		if !meta.IsNoMatchError(err) {
			unlisted = cmp.Or(unlisted, err)
		}
		for _, object := range all {
			named, _, _ := unstructured.NestedStringMap(object.Object, "spec", idler.reference)
			standsIn := named["name"] == workload.Name && cmp.Or(named["kind"], kinds.Deployment.Kind) == workload.Kind
			if standsIn || session.MayIdle(object, workload) {
				return true, nil
			}
		}
	}
	return false, unlisted
}
