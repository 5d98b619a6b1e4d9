//go:build e2e

package e2e

import (
	"testing"

	"github.com/rollout-watch/kubectl-rollout-watch/test/lab"
)

func TestHelmTestsARollbackAnew(t *testing.T) {
	underBothHelms(t, func(h helmLab) {
		h.chart(helmSettings("a"), helmHook("test", lab.ConfigMap("smoke", "a", "b")))
		h.upgrade("--test").WantExit(0)
		h.plainUpgrade()
		h.plain("rollback", "app", "1")
		h.upgrade("--test").WantExit(0).WantStdout("is unchanged", "running its tests")
		h.upgrade("--test").WantExit(0).WantStdout("has passed its tests at revision 3")
	})
}
