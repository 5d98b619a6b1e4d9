//go:build e2e

package api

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
	lab.UnderBothHelms(t, func(h lab.HelmLab) {
		h.Chart(lab.Deployment("web", lab.Unschedulable()))
		for _, sent := range []syscall.Signal{syscall.SIGINT, syscall.SIGTERM, syscall.SIGHUP} {
			h.UpgradeCommand().Start().WaitFor("Waiting for deployment").Signal(sent).Wait().WantStdout("is recorded as failed")
		}
		h.WantHistory("1:failed 2:failed 3:failed")

		parent := h.UpgradeCommand()
		orphan := parent.Start().WaitFor("Waiting for deployment")
		h.Must(parent.Cmd.Process.Kill())
		orphan.Wait().WantOutput("interrupted")
		h.WantHistory("1:failed 2:failed 3:failed 4:failed")

		h.Start("helm", "upgrade", "app", "./chart").WaitFor("Waiting for deployment").Signal(syscall.SIGTERM).Wait().WantExit(143)
		h.Want("whether the Deployment exists", h.Exists("deployments", "web"), true)
		h.PlainUpgrade()
	})
}

func TestHelmTimeoutCoversHooks(t *testing.T) {
	lab.UnderBothHelms(t, func(h lab.HelmLab) {
		h.Chart(lab.Deployment("web", lab.Idle()), lab.Hook("pre-install", lab.Job("migrate", "true", lab.Unschedulable())))
		h.Upgrade("--timeout=10s").WantExit(4).WantOutput(`job "migrate"`)
		h.WantHistory("1:failed")
	})
}

func TestHelmTimeoutCoversTests(t *testing.T) {
	h := lab.NewHelmLab(t, "helm")
	smoke := lab.Pod("smoke", lab.Unschedulable())
	smoke.Spec.RestartPolicy = corev1.RestartPolicyNever
	h.Chart(lab.Settings("a"), lab.Hook("test", smoke))
	h.Want("the steps", lab.HelmSteps(h.Upgrade("--test", "--timeout=8s", "-o", "json").WantExit(4)), "install:succeeded test:timed-out")
	h.WantHistory("1:deployed")
}

func TestHelmRunsTakeTurns(t *testing.T) {
	lab.UnderBothHelms(t, func(h lab.HelmLab) {
		h.Chart(lab.Settings("{{ .Values.run }}"))
		var runs []*lab.Process
		for _, name := range []string{"a", "b", "c"} {
			runs = append(runs, h.UpgradeCommand("--set=run="+name).Start())
		}
		for _, run := range runs {
			run.Wait().WantExit(0)
		}
		h.WantHistory("1:superseded 2:superseded 3:deployed")
	})
}

func TestHelmSurvivesFaults(t *testing.T) {
	lab.UnderBothHelms(t, func(h lab.HelmLab) {
		faulty := h
		var proxy *lab.Proxy
		faulty.Namespace, proxy = h.Proxied()
		generated := lab.Hook("pre-install", lab.ConfigMap("", "a", "b"))
		generated.GenerateName, generated.Labels = "once-", map[string]string{"once": "yes"}
		h.Chart(lab.Deployment("web", lab.Idle()), generated)
		var lost atomic.Int32
		remove := proxy.Inject(lab.LoseReply().Counted(&lost).OncePerRequest().When(lab.IsWrite))
		faulty.Upgrade().WantExit(0)
		remove()
		h.Want("whether the replies to the record's, the hook's and the object's writes were lost", lost.Load() >= 4, true)
		h.Want("the number of generated objects", len(strings.Fields(h.Kubectl("get", "cm", "-l", "once", "-o", "name"))), 1)
		h.WantHistory("1:deployed")

		h.Chart(lab.Deployment("web", lab.Unschedulable()))
		interrupted := faulty.UpgradeCommand().Start().WaitFor("Waiting for deployment")
		var refused atomic.Int32
		proxy.Inject(lab.Refuse(http.StatusServiceUnavailable).Counted(&refused).OncePerRequest())
		interrupted.Signal(syscall.SIGINT).Wait()
		h.Want("whether the closing write was refused at first", refused.Load() >= 2, true)
		h.WantHistory("1:deployed 2:failed")
	})
}

func TestHelmWaitsForAWebhook(t *testing.T) {
	lab.UnderBothHelms(t, func(h lab.HelmLab) {
		h.Apply(lab.Object(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingWebhookConfiguration, metadata: {name: $NS},
  webhooks: [{name: down.example.com, admissionReviewVersions: [v1], sideEffects: None, clientConfig: {service: {namespace: $NS, name: absent}},
    namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}},
    rules: [{apiGroups: [apps], apiVersions: [v1], operations: [CREATE], resources: [deployments]}]}]}`))
		remove := func() { h.Kubectl("delete", "validatingwebhookconfiguration", h.Name, "--ignore-not-found") }
		defer remove()
		h.Eventually("the webhook is in force", func() bool {
			return h.Command("kubectl", "create", "deployment", "probe", "--image=none", "--dry-run=server").Run().Code != 0
		})
		h.Chart(lab.Deployment("web", lab.Idle()))
		h.Upgrade("--stall-timeout=1s").WantExit(5).WantStderr("down.example.com")
		h.WantHistory("1:failed")
		install := h.UpgradeCommand().Start().WaitFor(`Waiting for an admission webhook .*"down.example.com"`)
		remove()
		install.Wait().WantExit(0).WantNoOutput("(?i)lost")
	})
}

func TestHelmHandsReleasesBackAndForth(t *testing.T) {
	lab.UnderBothHelms(t, func(h lab.HelmLab) {
		h.Chart(lab.Settings("{{ .Values.by }}"), lab.Deployment("web", lab.Idle(), lab.Env("BY", "{{ .Values.by }}")))
		managers := func() string {
			return h.Kubectl("get", "cm/settings", "--show-managed-fields", "-o", "jsonpath={range .metadata.managedFields[*]}{.manager}/{.operation} {end}")
		}
		h.Helm("install", "app", "./chart", "--set=by=four")
		h.Upgrade("--set=by=us").WantExit(0)
		h.Want("the managers", managers(), "helm/Apply")
		for _, revision := range []string{"1", "2"} {
			h.Command("helm", "get", "metadata", "app", "--revision", revision).Run().WantStdout("APPLY_METHOD: server-side")
		}
		h.Helm("upgrade", "app", "./chart", "--set=by=four")
		h.Helm("rollback", "app", "2")
		h.Want("the setting", h.Setting(), "us")

		h.Helm3("upgrade", "app", "./chart", "--set=by=three")
		h.Upgrade("--set=by=us-again").WantExit(0)
		h.Command("helm", "get", "metadata", "app").Run().WantStdout("APPLY_METHOD: client-side")
		h.Helm3("rollback", "app", "5")
		h.Upgrade("--set=by=server", "--server-side").WantExit(0)
		h.Want("the managers", managers(), "helm/Apply")
		h.Helm("upgrade", "app", "./chart", "--set=by=four")
		h.Command("helm3", "get", "values", "app", "--revision=8").Run().WantStdout("by: server")

		h.Kubectl("patch", "cm/settings", "-p", `{"data": {"value": "edited"}}`)
		h.Upgrade().WantExit(2).WantStderr("conflict.*--force-conflicts")
		h.Plain("uninstall", "app")
		h.WantHistory("")
	})
}

func TestHelmEndsOnTimeThoughNobodyReadsItsOutput(t *testing.T) {
	h := lab.NewHelmLab(t, "helm")
	h.Chart(lab.Deployment("web", lab.Unschedulable()))
	reader, writer, err := os.Pipe()
	h.Must(err)
	defer reader.Close()
	defer writer.Close()
	// More than a pipe holds, so that the plugin's first line blocks.
	go func() { _, _ = writer.Write(make([]byte, 4<<20)) }()
	_, err = reader.Read(make([]byte, 1))
	h.Must(err)

	report := h.Write("report.txt", "")
	run := h.Plugin("helm", "upgrade", "--install", "app", "./chart", "--timeout=8s", "--report=text="+report).Cmd
	run.Stdout = writer
	h.Must(run.Start())
	defer time.AfterFunc(lab.Patience, func() { _ = run.Process.Kill() }).Stop()
	h.Eventually("the report is written", func() bool { return strings.Contains(h.Read("report.txt"), "timed out") })
	h.WantHistory("1:failed")
	h.Must(run.Process.Signal(syscall.SIGTERM))
	_ = run.Wait() // the exit code tells
	h.Want("the exit code", run.ProcessState.ExitCode(), 4)
}
