//go:build e2e

package e2e

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/rollout-watch/kubectl-rollout-watch/test/lab"
)

func TestHelmRunsPostHooksAfterReadiness(t *testing.T) {
	lab.UnderBothHelms(t, func(h lab.HelmLab) {
		h.Chart(lab.Deployment("web", lab.Gated(lab.Serve)), lab.Hook("post-install", lab.Settings("ready")))
		install := h.UpgradeCommand().Start().WaitFor("Waiting for deployment")
		h.Want("whether the hook ran", h.Exists("configmaps", "settings"), false)
		h.OpenGate()
		install.Wait().WantExit(0)
		h.Want("the hook's setting", h.Setting(), "ready")
	})
}

func TestHelmRunsHooksBeforeTheWaitIfAsked(t *testing.T) {
	lab.UnderBothHelms(t, func(h lab.HelmLab) {
		needsAccount := func(w *lab.Workload) { w.Template.Spec.ServiceAccountName = "runner" }
		account := &corev1.ServiceAccount{}
		account.Name = "runner"
		h.Chart(lab.Deployment("web", needsAccount, lab.Gated(lab.Serve)), lab.Hook("post-install", account))
		install := h.UpgradeCommand("--hooks-before-wait").Start().WaitFor("(?s)runner created.*Waiting for deployment")
		h.WantHistory("1:pending-install")
		h.OpenGate()
		install.Wait().WantExit(0)
		h.WantHistory("1:deployed")
	})
}

func TestHelmExplainsAFailedHook(t *testing.T) {
	lab.UnderBothHelms(t, func(h lab.HelmLab) {
		migrate := lab.Hook("pre-install,pre-upgrade", lab.Job("migrate", "echo schema $((40+2)) is unknown; exit 1"))
		migrate.Annotations["helm.sh/hook-delete-policy"] = "hook-failed"
		h.Chart(lab.Deployment("web", lab.Idle()), migrate)
		h.Upgrade().WantExit(1).WantOutput(`job "migrate" failed`, "schema 42 is unknown")
		h.WantHistory("1:failed")
		h.Want("whether the Job or the Deployment exists", h.Exists("jobs", "migrate") || h.Exists("deployments", "web"), false)
		h.Upgrade("--no-hooks").WantExit(0)
	})
}

func TestHelmAtomic(t *testing.T) {
	lab.UnderBothHelms(t, func(h lab.HelmLab) {
		broken := []runtime.Object{lab.Deployment("web", lab.Image(lab.NoSuchTag)), lab.Settings("new")}
		h.Chart(broken...)
		h.Want("the steps", lab.HelmSteps(h.Upgrade("--atomic", "-o", "json").WantExit(1)), "install:failed uninstall:succeeded")
		h.WantHistory("")
		h.Want("whether the Deployment exists", h.Exists("deployments", "web"), false)

		h.Chart(lab.Deployment("web", lab.Idle()), lab.Settings("old"))
		h.PlainUpgrade()
		h.Chart(broken...)
		h.Upgrade("--rollback-on-failure").WantExit(1).WantOutput("no-such-tag.*not found", "Rollback: succeeded.*revision 1")
		h.WantHistory("1:superseded 2:failed 3:deployed")
		h.Want("the setting", h.Setting(), "old")

		h.Chart(lab.Deployment("web", lab.Replicas(-1)), lab.Settings("new"))
		h.Upgrade("--atomic").WantExit(2).WantStderr("nothing was changed: deployment.apps/web: .*spec.replicas")
		h.Want("the setting", h.Setting(), "old")

		h.Chart(lab.Deployment("web", lab.Unschedulable()), lab.Settings("new"))
		superseded := h.UpgradeCommand("--atomic").Start().WaitFor("Waiting for deployment")
		h.Kubectl("delete", "deploy/web")
		superseded.Wait().WantExit(6).WantStdout("is not rolled back")
		h.WantHistory("1:superseded 2:failed 3:deployed 4:failed")
	})
}

func TestHelmAtomicFreesAStatefulSet(t *testing.T) {
	lab.UnderBothHelms(t, func(h lab.HelmLab) {
		h.Chart(lab.StatefulSet("db"))
		h.Upgrade().WantExit(0)
		h.Chart(lab.StatefulSet("db", lab.Image(lab.NoSuchTag)))
		h.Upgrade("--atomic").WantExit(1).WantOutput("^pod/db-0 deleted", "Rollback: succeeded")
		h.Want("the pod's image", h.Get("pod/db-0", "{.spec.containers[0].image}"), lab.V1)
	})
}

func TestHelmRunsTests(t *testing.T) {
	lab.UnderBothHelms(t, func(h lab.HelmLab) {
		smoke := lab.Pod("smoke", lab.NoProbe(), lab.Gated(""), lab.Script("[ -e /gate/open ] || { echo status $((500+3)); exit 1; }"))
		smoke.Spec.RestartPolicy = corev1.RestartPolicyNever
		h.Chart(lab.Settings("a"), lab.Hook("test", smoke))
		failed := h.Upgrade("--test", "-o", "json").WantExit(1).WantStdout(`"cause":"TestFailed"`, "status 503")
		h.Want("the steps", lab.HelmSteps(failed), "install:succeeded test:failed")

		h.OpenGate()
		h.Want("the steps", lab.HelmSteps(h.Upgrade("--test", "-o", "json").WantExit(0)), "check:succeeded test:succeeded")
		h.Upgrade("--test").WantExit(0).WantStdout("has passed its tests").WantNoOutput("pod/smoke")
		h.WantHistory("1:deployed")

		smoke.Spec.Containers[0].Image = lab.NoSuchTag
		h.Chart(lab.Settings("b"), smoke)
		h.Want("the steps", lab.HelmSteps(h.Upgrade("--test", "--atomic", "-o", "json").WantExit(1)), "upgrade:succeeded test:failed rollback:succeeded")
		h.WantHistory("1:superseded 2:failed 3:deployed")
	})
}
