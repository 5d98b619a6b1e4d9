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

func TestHelmTakesNoEarlierJobForItsHook(t *testing.T) {
	h := newHelmLab(t, "helm")
	migrate, shared := helmHook("pre-install,pre-upgrade", lab.Job("migrate", "true")), helmHook("pre-install,pre-upgrade", lab.ConfigMap("shared", "a", "b"))
	migrate.Annotations["helm.sh/hook-delete-policy"] = "hook-failed"
	shared.Annotations["helm.sh/hook-delete-policy"], shared.Annotations["helm.sh/hook-weight"] = "hook-failed", "-1"
	h.chart(migrate, shared)
	h.upgrade("--server-side").WantExit(0)
	h.upgrade("--always-upgrade").WantExit(5).WantStdout("configmap/shared unchanged").
		WantStderr(`"migrate" already exists; .*before-hook-creation`).WantNoOutput("migrate created")
}

func TestHelmKeepsTheCauseWhenTheUninstallFailsToo(t *testing.T) {
	h := newHelmLab(t, "helm")
	h.chart(lab.Deployment("web", helmBadImage()), helmHook("pre-delete", helmRefusedHook()))
	h.upgrade("--atomic").WantExit(1)
	h.Command(h.helm, "history", "app").Run().WantStdout(`^1\s.*failed.*Install failed: .*ImageNotFound`)
	h.chart(helmIdle())
	h.upgrade("--purge-failed", "--no-hooks").WantExit(0).WantStdout("was never deployed")
	h.wantHistory("1:deployed")
}
