//go:build e2e

package e2e

import (
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
	"github.com/rollout-watch/kubectl-rollout-watch/test/lab"
)

func TestHelmRunsPostHooksAfterReadiness(t *testing.T) {
	underBothHelms(t, func(h helmLab) {
		h.chart(lab.Deployment("web", lab.Gated(lab.Serve)), helmHook("post-install", helmSettings("ready")))
		install := h.upgradeCommand().Start().WaitFor("Waiting for deployment")
		h.want("whether the hook ran", h.exists("configmaps", "settings"), false)
		h.OpenGate()
		install.Wait().WantExit(0)
		h.want("the hook's setting", h.setting(), "ready")
	})
}

func TestHelmRunsHooksBeforeTheWaitIfAsked(t *testing.T) {
	underBothHelms(t, func(h helmLab) {
		needsAccount := func(w *lab.Workload) { w.Template.Spec.ServiceAccountName = "runner" }
		account := &corev1.ServiceAccount{}
		account.Name = "runner"
		h.chart(lab.Deployment("web", needsAccount, lab.Gated(lab.Serve)), helmHook("post-install", account))
		install := h.upgradeCommand("--hooks-before-wait").Start().WaitFor("(?s)runner created.*Waiting for deployment")
		h.wantHistory("1:pending-install")
		h.OpenGate()
		install.Wait().WantExit(0)
		h.wantHistory("1:deployed")
	})
}

func TestHelmExplainsAFailedHook(t *testing.T) {
	underBothHelms(t, func(h helmLab) {
		migrate := helmHook("pre-install,pre-upgrade", lab.Job("migrate", "echo schema $((40+2)) is unknown; exit 1"))
		migrate.Annotations["helm.sh/hook-delete-policy"] = "hook-failed"
		h.chart(helmIdle(), migrate)
		h.upgrade().WantExit(1).WantOutput(`job "migrate" failed`, "schema 42 is unknown")
		h.wantHistory("1:failed")
		h.want("whether the Job or the Deployment exists", h.exists("jobs", "migrate") || h.exists("deployments", "web"), false)
		h.upgrade("--no-hooks").WantExit(0)
	})
}

func TestHelmAtomic(t *testing.T) {
	underBothHelms(t, func(h helmLab) {
		broken := []runtime.Object{lab.Deployment("web", helmBadImage()), helmSettings("new")}
		h.chart(broken...)
		h.want("the steps", helmSteps(h.upgrade("--atomic", "-o", "json").WantExit(1)), "install:failed uninstall:succeeded")
		h.wantHistory("")
		h.want("whether the Deployment exists", h.exists("deployments", "web"), false)

		h.chart(helmIdle(), helmSettings("old"))
		h.plainUpgrade()
		h.chart(broken...)
		h.upgrade("--rollback-on-failure").WantExit(1).WantOutput("no-such-tag.*not found", "Rollback: succeeded.*revision 1")
		h.wantHistory("1:superseded 2:failed 3:deployed")
		h.want("the setting", h.setting(), "old")

		h.chart(lab.Deployment("web", lab.Replicas(-1)), helmSettings("new"))
		h.upgrade("--atomic").WantExit(2).WantStderr("cannot apply deployment.apps/web: .*spec.replicas")
		h.want("the setting", h.setting(), "old")

		h.chart(lab.Deployment("web", helmUnschedulable()), helmSettings("new"))
		superseded := h.upgradeCommand("--atomic").Start().WaitFor("Waiting for deployment")
		h.Kubectl("delete", "deploy/web")
		superseded.Wait().WantExit(6).WantStdout("is not rolled back")
		h.wantHistory("1:superseded 2:failed 3:deployed 4:failed")
	})
}

func TestHelmAtomicAfterAStallOrATimeout(t *testing.T) {
	t.Parallel()
	for limit, outcome := range map[string]progress.Outcome{"--stall-timeout=3s": progress.Stalled, "--timeout=10s": progress.TimedOut} {
		t.Run(string(outcome), func(t *testing.T) {
			h := newHelmLab(t, "helm")
			h.chart(helmSettings("old"))
			h.plainUpgrade()
			h.chart(helmSettings("new"), lab.Deployment("web", helmUnschedulable()))
			run := h.upgrade("--atomic", limit, "-o", "json").WantExit(outcome.ExitCode())
			h.want("the steps", helmSteps(run), "upgrade:"+string(outcome)+" rollback:succeeded")
			h.wantHistory("1:superseded 2:failed 3:deployed")
			h.want("the setting", h.setting(), "old")
		})
	}
}

func TestHelmStrictFailsTheRevisionThatHadNothingToWatch(t *testing.T) {
	h := newHelmLab(t, "helm")
	h.chart(helmSettings("old"))
	h.upgrade("--strict").WantExit(1).WantStderr("nothing was watched")
	h.wantHistory("1:failed")
	h.upgrade().WantExit(0)
	h.chart(helmSettings("new"))
	h.upgrade("--strict", "--atomic").WantExit(1)
	h.wantHistory("1:failed 2:superseded 3:failed 4:deployed")
	h.want("the setting", h.setting(), "old")
}

func TestHelmAtomicFreesAStatefulSet(t *testing.T) {
	underBothHelms(t, func(h helmLab) {
		h.chart(lab.StatefulSet("db"))
		h.upgrade().WantExit(0)
		h.chart(lab.StatefulSet("db", helmBadImage()))
		h.upgrade("--atomic").WantExit(1).WantOutput("^pod/db-0 deleted", "Rollback: succeeded")
		h.want("the pod's image", h.Get("pod/db-0", "{.spec.containers[0].image}"), lab.V1)
	})
}

func TestHelmDeletesOnlyWhatIsItsOwn(t *testing.T) {
	underBothHelms(t, func(h helmLab) {
		h.Apply(helmSettings("someone else's"))
		h.chart(helmSettings("a"), helmHook("pre-install", lab.ConfigMap("Not A Name", "a", "b")))
		h.upgrade("--take-ownership").WantExit(5)
		h.chart(helmIdle())
		h.upgrade().WantExit(0)
		h.want("the setting", h.setting(), "someone else's")

		h.plain("uninstall", "app")
		h.chart(helmSettings("a"), lab.Deployment("web", helmBadImage()))
		h.upgrade("--take-ownership", "--atomic").WantExit(1).WantStdout("configmap/settings is kept", "deployment.apps/web deleted")
	})
}

func TestHelmCleansUpOnFail(t *testing.T) {
	underBothHelms(t, func(h helmLab) {
		h.chart(helmSettings("a"))
		h.plainUpgrade()
		h.chart(helmSettings("a"), lab.Deployment("web", helmBadImage()))
		h.upgrade("--cleanup-on-fail").WantExit(1).WantStdout("deployment.apps/web deleted")
		h.want("whether the Deployment exists", h.exists("deployments", "web"), false)
		h.want("the setting", h.setting(), "a")
	})
}

func TestHelmDeletesBeforeAnUpgrade(t *testing.T) {
	underBothHelms(t, func(h helmLab) {
		labelled := lab.Label("role", "migration")
		stranger := lab.Job("stranger", "true", labelled)
		stranger.Spec.Suspend = new(true)
		h.Apply(stranger)
		h.chart(lab.Job("migrate", "echo one", labelled))
		h.upgrade("--delete-before", "job").WantExit(2).WantStderr("KIND:SELECTOR")
		h.upgrade("--delete-before", "job:role=migration").WantExit(0)
		first := h.uid("jobs", "migrate")
		h.upgrade("--delete-before", "job:role=migration").WantExit(0).WantStdout("is unchanged")
		h.want("the Job", h.uid("jobs", "migrate"), first)

		h.chart(lab.Job("migrate", "echo two", labelled, lab.Env("TOKEN", "marker")))
		h.upgrade().WantExit(5).WantStderr("field is immutable; --delete-before").WantNoOutput("marker")
		h.upgrade("--delete-before", "jobs:role=migration").WantExit(0).WantStdout("(?s)job.batch/migrate deleted.*job.batch/migrate created")
		h.want("whether the other Job exists", h.exists("jobs", "stranger"), true)
	})
}

func TestHelmRunsTests(t *testing.T) {
	underBothHelms(t, func(h helmLab) {
		smoke := lab.Pod("smoke", lab.NoProbe(), lab.Gated(""), lab.Script("[ -e /gate/open ] || { echo status $((500+3)); exit 1; }"))
		smoke.Spec.RestartPolicy = corev1.RestartPolicyNever
		h.chart(helmSettings("a"), helmHook("test", smoke))
		failed := h.upgrade("--test", "-o", "json").WantExit(1).WantStdout(`"cause":"TestFailed"`, "status 503")
		h.want("the steps", helmSteps(failed), "install:succeeded test:failed")

		h.OpenGate()
		h.want("the steps", helmSteps(h.upgrade("--test", "-o", "json").WantExit(0)), "check:succeeded test:succeeded")
		h.upgrade("--test").WantExit(0).WantStdout("has passed its tests").WantNoOutput("pod/smoke")
		h.wantHistory("1:deployed")

		smoke.Spec.Containers[0].Image = lab.NoSuchTag
		h.chart(helmSettings("b"), smoke)
		h.want("the steps", helmSteps(h.upgrade("--test", "--atomic", "-o", "json").WantExit(1)), "upgrade:succeeded test:failed rollback:succeeded")
		h.wantHistory("1:superseded 2:failed 3:deployed")
	})
}

func TestHelmInstallsCRDsWithTheirInstances(t *testing.T) {
	underBothHelms(t, func(h helmLab) {
		h.chart(lab.Object(`{apiVersion: $NS.example.com/v1, kind: Widget, metadata: {name: one}, spec: {size: 1}}`))
		h.Write("chart/crds/widgets.yaml", `{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: widgets.$NS.example.com},
  spec: {group: $NS.example.com, scope: Namespaced, names: {kind: Widget, plural: widgets},
    versions: [{name: v1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`)
		widgets := "widgets." + h.Name + ".example.com"
		defer h.Kubectl("delete", "crd", widgets, "--ignore-not-found", "--wait=false")
		h.upgrade("--dry-run").WantExit(0).WantStdout("kind: Widget")
		h.upgrade("--skip-crds").WantExit(2).WantStderr(`no matches for kind "Widget"`)
		h.upgrade().WantExit(0).WantStdout("widget.*/one created")

		h.Kubectl("patch", widgets, "one", "--type=merge", "-p", `{"spec": {"size": 2}}`)
		h.upgrade().WantExit(0).WantStdout("one was changed")
		h.want("the size", h.Get(widgets+"/one", "{.spec.size}"), "1")
	})
}

func TestHelmKeepsSecretsOutOfEveryOutput(t *testing.T) {
	underBothHelms(t, func(h helmLab) {
		const leaks = "marker|bWFya2Vy"
		h.chart(helmIdle(), lab.Secret("login", "password", "marker-1"), helmHook("pre-install", lab.Secret("hook", "password", "marker-2")))
		h.upgrade("--dry-run").WantExit(0).WantStdout("kind: Deployment", "Secret is hidden").WantNoOutput(leaks)
		h.wantHistory("")

		outputs := []string{"-v", "--record=run.jsonl", "--report=json=report.json", "--set", "nested.table=marker-3,password=marker-4"}
		h.Write("chart/values.yaml", "nested: {table: {key: marker-5}}")
		h.upgrade(outputs...).WantExit(0).WantStderr("cannot overwrite table").WantNoOutput(leaks)
		saved := h.Read("run.jsonl")
		for _, template := range []string{
			`{{ fail .Values.password }}`,
			`{apiVersion: v1, metadata: {name: login}, stringData: {password: marker-6}}`,
			`{apiVersion: v1, kind: Secret, metadata: {name: login}, data: {password: "marker-7 is no base64"}}`,
		} {
			h.Write("chart/templates/app.yaml", template)
			h.upgrade(outputs...).WantStderr("^error: ").WantNoOutput(leaks)
			saved += h.Read("run.jsonl") + h.Read("report.json")
		}
		saved += h.plain("history", "app")
		h.want("whether a recording, report or description leaks", strings.Contains(saved, "marker") || strings.Contains(saved, "bWFya2Vy"), false)
		h.plugin("upgrade", "--help", "--kube-token=marker-8").Run().WantExit(0).WantStdout("helm rollout-watch upgrade").WantNoOutput(leaks)
	})
}
