package objects

import (
	"reflect"
	"slices"

	helmkube "helm.sh/helm/v3/pkg/kube"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/cli-runtime/pkg/resource"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// DryRunUpgrade sends the writes of an upgrade as a dry run, and returns every refusal as invalid input.
// An admission policy may ask for an object that an earlier write creates, so its denial counts only if strict.
func (c *Client) DryRunUpgrade(original, target helmkube.ResourceList, replace, strict bool) error {
	writes := upgradingAll(slices.Concat(original, c.leftovers()), withoutRedefined(target), replace)
	return c.dryRun(writes, func(refusal error) bool { return !strict && apply.DeniedByPolicy(refusal) })
}

// DryRunReinstall is DryRunUpgrade for the install after a purge, while the old objects are still there. Each is
// sent as new, unless the purge keeps it.
func (c *Client) DryRunReinstall(target helmkube.ResourceList, strict bool) error {
	writes := upgradingAll(nil, withoutRedefined(target), false)
	for i, w := range writes {
		if !HoldsData(refOf(w.info)) && apply.KeepMark(objectOf(w.info)) == nil {
			writes[i].send = dryRunAsNew
		}
	}
	return c.dryRun(writes, func(refusal error) bool {
		// A Service's address or port may be held by the very object that the purge removes.
		if apply.Mentions(refusal, "already allocated", "failed to allocate") {
			return true
		}
		return !strict && apply.DeniedByPolicy(refusal)
	})
}

func dryRunAsNew(writer apply.Writer, object manifest.Object) (apply.Result, error) {
	if writer.ServerSide {
		// The real write will be an apply, which refuses unknown fields.
		writer.FieldValidation = metav1.FieldValidationStrict
	}
	return apply.Result{}, writer.DryRunCreate(object)
}

// dryRun leaves other errors than refusals, such as a namespace that is yet to be created, to the real writes.
func (c *Client) dryRun(writes []write, excused func(refusal error) bool) error {
	errs := make([]error, len(writes))
	writer := c.writerFor(writes).WithDryRun()
	inParallel(len(writes), func(i int) {
		if _, err := writes[i].through(writer); apply.Unacceptable(err) && !excused(err) {
			errs[i] = c.explain("apply", writes[i].info, err)
		}
	})
	return invalid(errs)
}

// withoutRedefined drops the objects whose CRD is in the target, since the server would hold them to the schema
// that is about to be replaced.
func withoutRedefined(target helmkube.ResourceList) helmkube.ResourceList {
	redefined := map[schema.GroupKind]bool{}
	for _, crd := range target.Filter(func(info *resource.Info) bool { return isCRD(refOf(info)) }) {
		redefined[apply.DefinedBy(objectOf(crd)).GroupKind()] = true
	}
	return target.Filter(func(info *resource.Info) bool { return !redefined[info.Mapping.GroupVersionKind.GroupKind()] })
}

// BuiltIn picks the objects whose schema is Kubernetes' own.
func BuiltIn(info *resource.Info) bool { return scheme.Scheme.IsGroupRegistered(refOf(info).Group) }

// Preflight returns, as invalid input, every refusal of these objects that no other write of the upgrade could
// cure. A hook may delete what is in the way, so with hooks an object must be refused as a new one too.
func (c *Client) Preflight(original, changed helmkube.ResourceList, replace, hooked bool) error {
	earlier := slices.Concat(original, c.leftovers())
	known := sets.New(Refs(earlier)...)
	writes := upgradingAll(earlier, withoutRedefined(changed), replace)
	isNew := func(w write) bool { return !known.Has(refOf(w.info)) }
	writer := c.writerFor(slices.DeleteFunc(slices.Clone(writes), isNew)).ForPreflight()
	errs := make([]error, len(writes))
	inParallel(len(writes), func(i int) {
		info := writes[i].info
		if isNew(writes[i]) {
			// An object that is new to the release is seldom there, so it is not read unless the server objects.
			if _, err := writer.Upgrade(manifestOf(info), nil, apply.Upgrade{}); !apply.Incurable(err) {
				return
			}
		}
		_, err := writes[i].through(writer)
		if hooked && apply.Incurable(err) {
			_, err = dryRunAsNew(writer, manifestOf(info))
		}
		if apply.Incurable(err) {
			errs[i] = c.explain("apply", info, err)
		}
	})
	return invalid(errs)
}

// Changed picks the target's objects that are not rendered exactly as in the original.
func Changed(original, target helmkube.ResourceList) helmkube.ResourceList {
	before := map[progress.Ref]*unstructured.Unstructured{}
	for _, info := range original {
		before[refOf(info)] = objectOf(info)
	}
	return target.Filter(func(info *resource.Info) bool { return !reflect.DeepEqual(before[refOf(info)], objectOf(info)) })
}
