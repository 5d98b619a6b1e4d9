//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"github.com/rollout-watch/kubectl-rollout-watch/test/lab"
)

func TestGuide(t *testing.T) {
	r := newReader(t, "demo", stepsOf(t, "guide.md"))

	r.run(1).WantExit(0)
	r.want("deploy/web", "{.status.availableReplicas}", "3")

	r.run(2).WantExit(1)
	r.wantImage("web", lab.V2)
	r.run(3).WantExit(0)
	r.wantImage("web", lab.V1)

	r.run(4).WantExit(1)
	r.run(5).WantExit(0)
	r.wantImage("web", lab.V1)

	r.run(6).WantExit(0)
	r.wantImage("web", lab.V3)
	if report := r.Read("rollout.xml"); !strings.Contains(report, "<testcase") || strings.Contains(report, "<failure") {
		t.Errorf("the report shows no success:\n%s", report)
	}
}
