package objects

import (
	"slices"

	helmkube "helm.sh/helm/v3/pkg/kube"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/cli-runtime/pkg/resource"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/serving"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/wiring"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// SurveyWiring looks at what going from one revision's objects to the next one's does to the Services. The earlier
// manifest stands in for the live objects, which Helm reads only as it writes. Hooks may bring pods too.
func (c *Client) SurveyWiring(current, target, hooks helmkube.ResourceList) (err error) {
	earlier := map[progress.Ref]*unstructured.Unstructured{}
	for _, info := range current {
		earlier[refOf(info)] = objectOf(info)
	}
	var changes []wiring.Change
	for _, info := range slices.Concat(target, hooks) {
		changes = append(changes, wiring.Change{Before: earlier[refOf(info)], After: objectOf(info).DeepCopy()})
	}
	// Only its live state tells whether a dropped object will be deleted. One that cannot be read will not.
	dropped, _ := c.Live(current.Difference(target).Filter(func(info *resource.Info) bool {
		return wiring.NeedsReview([]wiring.Change{{Before: objectOf(info)}})
	}))
	for _, live := range dropped {
		if live != nil && c.owns(live) && apply.KeepMark(live) == nil {
			changes = append(changes, wiring.Change{Before: live})
		}
	}
	c.Wiring, err = serving.NewGuard(c.scope.Session, c.scope.Writer, changes)
	return err
}

// AdmitWiring stops an upgrade that would disconnect a Service.
func (c *Client) AdmitWiring(current, target helmkube.ResourceList, replace bool) error {
	return c.Wiring.Admit(func(ref progress.Ref) *apply.Result {
		for _, w := range upgradingAll(slices.Concat(current, c.leftovers()), target, replace) {
			if refOf(w.info) != ref {
				continue
			}
			if result, err := w.through(c.writer().WithDryRun()); err == nil {
				return &result
			}
			return &apply.Result{}
		}
		return nil
	})
}

// ConfirmWiring waits until the Services that were serving do so again.
func (c *Client) ConfirmWiring() error { return c.fail(c.Wiring.Confirm()) }
