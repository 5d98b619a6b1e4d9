//go:build e2e

package e2e

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/rollout-watch/kubectl-rollout-watch/test/lab"
)

func TestHelmCanSkipPodsThatWaitForSomeone(t *testing.T) {
	lab.UnderBothHelms(t, func(h lab.HelmLab) {
		vault := lab.StatefulSet("vault", lab.NeverReady())
		vault.Spec.UpdateStrategy.Type = appsv1.OnDeleteStatefulSetStrategyType
		h.Chart(vault)
		h.Upgrade("--wait=false").WantExit(0)
		h.Eventually("the probe has failed", func() bool {
			return h.Kubectl("get", "events", "--field-selector=reason=Unhealthy", "-o", "name") != ""
		})
		h.Upgrade("--always-upgrade", "--timeout=10s").WantExit(4).WantStderr("ProbeFailing").WantNoOutput("--skip")
		h.Upgrade("--skip", "statefulset.apps/vault").WantExit(0)
	})
}
