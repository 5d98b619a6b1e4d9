//go:build e2e

package e2e

import (
	"testing"

	"github.com/rollout-watch/kubectl-rollout-watch/test/lab"
)

// The workload stalls under either revision, sooner than the hook ends.
func TestHelmCheckWaitsForThePendingRevisionsObjects(t *testing.T) {
	underBothHelms(t, func(h helmLab) {
		web := lab.Deployment("web", helmUnschedulable())
		h.chart(web, helmSettings("old"))
		h.plainUpgrade()
		h.chart(web, helmSettings("new"), helmHook("pre-upgrade", lab.Job("migrate", "", lab.Gated("sleep 2"))))
		h.holdPending()
		check := h.plugin("app", "--stall-timeout=1s").Start().WaitFor("is pending-upgrade")
		h.Eventually("the hook runs", func() bool { return h.exists("jobs", "migrate") })
		h.OpenGate()
		check.Wait().WantExit(3)
		h.want("the setting at the verdict", h.setting(), "new")
	})
}

func TestHelmCheckExplainsARunningHook(t *testing.T) {
	underBothHelms(t, func(h helmLab) {
		h.chart(helmHook("pre-install", lab.Job("migrate", "true", helmBadImage())))
		h.Command(h.helm, "install", "app", "./chart").Start()
		h.Eventually("the release is pending", func() bool { return h.history() == "1:pending-install" })
		h.plugin("app").Run().WantExit(1).WantOutput(`job "migrate"`, "no-such-tag.*not found")
	})
}
