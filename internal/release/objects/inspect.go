package objects

import (
	"cmp"
	"slices"

	helmkube "helm.sh/helm/v3/pkg/kube"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/diff"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/release/plan"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/session"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Edit is an object that someone has changed, with the first field that no longer is as rendered.
type Edit struct {
	Ref   progress.Ref
	Field string
}

// Inspect says what has become of some objects, by reading alone. It passes over those that it may not read.
func (c *Client) Inspect(list helmkube.ResourceList) (missing []progress.Ref, edited []Edit) {
	live := make([]*unstructured.Unstructured, len(list))
	errs := make([]error, len(list))
	reader := c.scope.Writer.ReadingAhead(manifestsOf(list))
	inParallel(len(list), func(i int) {
		if list[i].Name != "" {
			live[i], errs[i] = reader.Get(manifestOf(list[i]))
		}
	})
	for i, info := range list {
		switch {
		case errs[i] != nil || info.Name == "":
		case live[i] == nil || live[i].GetDeletionTimestamp() != nil:
			missing = append(missing, refOf(info))
		case slices.ContainsFunc(live[i].GetManagedFields(), byAnother):
			if field := diff.Difference(diff.WithFilledBundles(objectOf(info), live[i]), live[i], false); field != "" {
				edited = append(edited, Edit{refOf(info), field})
			}
		}
	}
	return missing, edited
}

// byAnother tells an edit from what the server and its webhooks made of Helm's own write.
func byAnother(entry metav1.ManagedFieldsEntry) bool {
	return !plan.ByHelm(entry) && entry.Subresource == ""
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

// MayIdle reports whether anything in a workload's namespace may hold it at zero replicas. With false, an error
// says that not everything could be listed.
func (c *Client) MayIdle(workload *unstructured.Unstructured) (may bool, unlisted error) {
	ref := kube.RefOf(workload)
	for _, idler := range idlers {
		mapping, err := c.scope.Cluster.Mapper.RESTMapping(idler.kind)
		if meta.IsNoMatchError(err) {
			continue
		}
		var all []*unstructured.Unstructured
		if err == nil {
			all, err = c.scope.Writer.Labelled(mapping.Resource, ref.Namespace, "")
		}
		unlisted = cmp.Or(unlisted, err)
		for _, object := range all {
			named, _, _ := unstructured.NestedStringMap(object.Object, "spec", idler.reference)
			standsIn := named["name"] == ref.Name && cmp.Or(named["kind"], "Deployment") == ref.Kind
			if standsIn || session.MayIdle(object, ref) {
				return true, nil
			}
		}
	}
	return false, unlisted
}
