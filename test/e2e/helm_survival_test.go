//go:build e2e

package e2e

import (
	"net/http"
	"os"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollout-watch/kubectl-rollout-watch/test/lab"
)

func TestHelmNeverLeavesAReleasePending(t *testing.T) {
	underBothHelms(t, func(h helmLab) {
		h.chart(lab.Deployment("web", helmUnschedulable()))
		for _, sent := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
			h.upgradeCommand("--atomic").Start().WaitFor("Waiting for deployment").Signal(sent).Wait().WantStdout("is recorded as failed")
		}
		h.wantHistory("1:failed 2:failed 3:failed")

		parent := h.upgradeCommand()
		orphan := parent.Start().WaitFor("Waiting for deployment")
		h.must(parent.Cmd.Process.Kill())
		orphan.Wait().WantOutput("interrupted")
		h.wantHistory("1:failed 2:failed 3:failed 4:failed")

		h.Start("helm", "upgrade", "app", "./chart").WaitFor("Waiting for deployment").Signal(syscall.SIGTERM).Wait().WantExit(143)
		h.want("whether the Deployment exists", h.exists("deployments", "web"), true)
		h.plainUpgrade()
	})
}

func TestHelmTimeoutCoversHooks(t *testing.T) {
	underBothHelms(t, func(h helmLab) {
		h.chart(helmIdle(), helmHook("pre-install", lab.Job("migrate", "true", helmUnschedulable())))
		h.upgrade("--timeout=10s").WantExit(4).WantOutput(`job "migrate"`)
		h.wantHistory("1:failed")
	})
}

func TestHelmTimeoutCoversTests(t *testing.T) {
	h := newHelmLab(t, "helm")
	smoke := lab.Pod("smoke", helmUnschedulable())
	smoke.Spec.RestartPolicy = corev1.RestartPolicyNever
	h.chart(helmSettings("a"), helmHook("test", smoke))
	h.want("the steps", helmSteps(h.upgrade("--test", "--timeout=8s", "-o", "json").WantExit(4)), "install:succeeded test:timed-out")
	h.wantHistory("1:deployed")
}

func TestHelmYieldsToSomeoneElsesRollback(t *testing.T) {
	underBothHelms(t, func(h helmLab) {
		h.chart(helmSettings("old"))
		h.plainUpgrade()
		h.chart(helmSettings("new"), helmHook("pre-upgrade", lab.Job("migrate", "", lab.Gated("true"))))
		ours := h.upgradeCommand("--atomic").Start().WaitFor("migrate created")
		h.plain("rollback", "app", "1")
		h.OpenGate()
		ours.Wait().WantExit(6).WantStderr("someone else changed it")
		h.want("the setting", h.setting(), "old")
		h.wantHistory("1:superseded 2:failed 3:deployed")
	})
}

func TestHelmRunsTakeTurns(t *testing.T) {
	underBothHelms(t, func(h helmLab) {
		h.chart(helmSettings("{{ .Values.run }}"))
		var runs []*lab.Process
		for _, name := range []string{"a", "b", "c"} {
			runs = append(runs, h.upgradeCommand("--set=run="+name).Start())
		}
		for _, run := range runs {
			run.Wait().WantExit(0)
		}
		h.wantHistory("1:superseded 2:superseded 3:deployed")
	})
}

func TestHelmSurvivesFaults(t *testing.T) {
	underBothHelms(t, func(h helmLab) {
		faulty := h
		var proxy *lab.Proxy
		faulty.Namespace, proxy = h.Proxied()
		generated := helmHook("pre-install", lab.ConfigMap("", "a", "b"))
		generated.GenerateName, generated.Labels = "once-", map[string]string{"once": "yes"}
		h.chart(helmIdle(), generated)
		var lost atomic.Int32
		remove := proxy.Inject(lab.LoseReply().Counted(&lost).OncePerRequest().When(lab.IsWrite))
		faulty.upgrade().WantExit(0)
		remove()
		h.want("whether the replies to the record's, the hook's and the object's writes were lost", lost.Load() >= 4, true)
		h.want("the number of generated objects", len(strings.Fields(h.Kubectl("get", "cm", "-l", "once", "-o", "name"))), 1)
		h.wantHistory("1:deployed")

		h.chart(lab.Deployment("web", helmUnschedulable()))
		interrupted := faulty.upgradeCommand().Start().WaitFor("Waiting for deployment")
		var refused atomic.Int32
		proxy.Inject(lab.Refuse(http.StatusServiceUnavailable).Counted(&refused).OncePerRequest())
		interrupted.Signal(syscall.SIGINT).Wait()
		h.want("whether the closing write was refused at first", refused.Load() >= 2, true)
		h.wantHistory("1:deployed 2:failed")
	})
}

func TestHelmWaitsForAWebhook(t *testing.T) {
	underBothHelms(t, func(h helmLab) {
		h.Apply(lab.Object(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: $NS},
  webhooks: [{name: down.example.com, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {service: {namespace: $NS, name: absent}},
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}},
    rules: [{apiGroups: [apps], apiVersions: [v1], operations: [CREATE], resources: [deployments]}]}]}`))
		remove := func() { h.Kubectl("delete", "validatingwebhookconfiguration", h.Name, "--ignore-not-found") }
		defer remove()
		h.Eventually("the webhook is in force", func() bool {
			return h.Command("kubectl", "create", "deployment", "probe", "--image=none", "--dry-run=server").Run().Code != 0
		})
		h.chart(helmIdle())
		install := h.upgradeCommand().Start().WaitFor(`waiting for the admission webhook "down.example.com"`)
		remove()
		install.Wait().WantExit(0).WantNoOutput("(?i)lost")
	})
}

func TestHelmHandsReleasesBackAndForth(t *testing.T) {
	underBothHelms(t, func(h helmLab) {
		h.chart(helmSettings("{{ .Values.by }}"), helmIdle(lab.Env("BY", "{{ .Values.by }}")))
		managers := func() string {
			return h.Kubectl("get", "cm/settings", "--show-managed-fields", "-o", "jsonpath={range .metadata.managedFields[*]}{.manager}/{.operation} {end}")
		}
		h.Helm("install", "app", "./chart", "--set=by=four")
		h.upgrade("--set=by=us").WantExit(0)
		h.want("the managers", managers(), "helm/Apply")
		for _, revision := range []string{"1", "2"} {
			h.Command("helm", "get", "metadata", "app", "--revision", revision).Run().WantStdout("APPLY_METHOD: server-side")
		}
		h.Helm("upgrade", "app", "./chart", "--set=by=four")
		h.Helm("rollback", "app", "2")
		h.want("the setting", h.setting(), "us")

		h.Helm3("upgrade", "app", "./chart", "--set=by=three")
		h.upgrade("--set=by=us-again").WantExit(0)
		h.Command("helm", "get", "metadata", "app").Run().WantStdout("APPLY_METHOD: client-side")
		h.Helm3("rollback", "app", "5")
		h.upgrade("--set=by=server", "--server-side").WantExit(0)
		h.want("the managers", managers(), "helm/Apply")
		h.Helm("upgrade", "app", "./chart", "--set=by=four")
		h.Command("helm3", "get", "values", "app", "--revision=8").Run().WantStdout("by: server")

		h.Kubectl("patch", "cm/settings", "-p", `{"data": {"value": "edited"}}`)
		h.upgrade().WantExit(2).WantStderr("conflict.*--force-conflicts")
		h.plain("uninstall", "app")
		h.wantHistory("")
	})
}

func TestHelmEndsOnTimeThoughNobodyReadsItsOutput(t *testing.T) {
	h := newHelmLab(t, "helm")
	h.chart(lab.Deployment("web", helmUnschedulable()))
	reader, writer, err := os.Pipe()
	h.must(err)
	defer reader.Close()
	defer writer.Close()
	// More than a pipe holds, so that the plugin's first line blocks.
	go func() { _, _ = writer.Write(make([]byte, 4<<20)) }()
	_, err = reader.Read(make([]byte, 1))
	h.must(err)

	report := h.Write("report.txt", "")
	run := h.Plugin("helm", "upgrade", "--install", "app", "./chart", "--timeout=8s", "--report=text="+report).Cmd
	run.Stdout = writer
	h.must(run.Start())
	defer time.AfterFunc(lab.Patience, func() { _ = run.Process.Kill() }).Stop()
	h.Eventually("the report is written", func() bool { return strings.Contains(h.Read("report.txt"), "timed out") })
	h.wantHistory("1:failed")
	h.must(run.Process.Signal(syscall.SIGTERM))
	_ = run.Wait() // the exit code tells
	h.want("the exit code", run.ProcessState.ExitCode(), 4)
}
