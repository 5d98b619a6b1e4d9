//go:build e2e

package e2e

import (
	"testing"

	"github.com/rollout-watch/kubectl-rollout-watch/test/lab"
)

func TestHelmAdviceNamesTheLastGoodRevision(t *testing.T) {
	h := lab.NewHelmLab(t, "helm")
	h.Chart(lab.Deployment("web"), lab.Settings("a"))
	h.Upgrade().WantExit(0)
	// The release's revision moves on, and the Deployment's does not.
	h.Chart(lab.Deployment("web"), lab.Settings("b"))
	h.Upgrade().WantExit(0)
	for _, image := range []string{lab.NoSuchTag, lab.NoSuchTag + "-either"} {
		h.Chart(lab.Deployment("web", lab.Image(image)), lab.Settings("b"))
		h.Upgrade("--grace=0").WantExit(1).WantOutput("since revision 2 of the release", "helm history app", "helm rollout-watch rollback app 2 ").
			WantNoOutput("--skip", "--wait=false")
	}
}
