//go:build e2e

package e2e

import (
	"testing"

	"github.com/rollout-watch/kubectl-rollout-watch/test/lab"
)

func TestHelmRollbackIsSuggestedOnlyIfItLeadsToTheGoodRevision(t *testing.T) {
	h := newHelmLab(t, "helm")
	h.chart(lab.Deployment("web"))
	h.upgrade().WantExit(0)
	h.chart(lab.Deployment("web", lab.Image(lab.NoSuchTag)))
	h.upgrade().WantExit(1).WantOutput("helm rollback app")
	h.chart(lab.Deployment("web", lab.Image(lab.NoSuchTag+"-either")))
	h.upgrade().WantExit(1).WantOutput("helm history app").WantNoOutput("helm rollback")
}
