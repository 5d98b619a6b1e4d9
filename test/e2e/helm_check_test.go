//go:build e2e

package e2e

import (
	"os/exec"
	"strings"
	"syscall"
	"testing"

	"github.com/rollout-watch/kubectl-rollout-watch/test/lab"
)

func TestHelmCheck(t *testing.T) {
	underBothHelms(t, func(h helmLab) {
		h.plugin("app").Run().WantExit(2).WantStderr(`release "app" does not exist`)

		expiring := lab.Job("seed", "true")
		expiring.Spec.TTLSecondsAfterFinished = new(int32(0))
		h.chart(lab.Deployment("web"), expiring)
		h.plainUpgrade()
		h.Eventually("the Job has expired", func() bool { return !h.exists("jobs", "seed") })
		reader := h
		reader.Namespace = h.As(lab.Allow("get list watch", "*", "*"))
		reader.plugin("app").Run().WantExit(0).WantStdout(`job "seed" has finished`, "deployed at revision 1")
		h.upgrade().WantExit(0).WantStdout("is unchanged", `job "seed" has finished`)
		h.Command(lab.Binary(), "__complete", "helm", "check", "a").Run().WantStdout("^app$")

		h.chart(lab.Deployment("web", helmBadImage()))
		h.plainUpgrade()
		h.plugin("check", "app").Run().WantExit(1).WantOutput("no-such-tag.*not found")
		h.Kubectl("rollout", "undo", "deploy/web")
		h.Run("helm", "app").WantExit(6).WantStderr(`someone changed .*containers\[app\].image`)
		h.Kubectl("delete", "deploy/web")
		h.plugin("app").Run().WantExit(6).WantStderr(`deployment "web" of revision 2 was deleted`)
	})
}

func TestHelmCheckLeavesASkippedWorkloadAlone(t *testing.T) {
	h := newHelmLab(t, "helm")
	h.chart(helmIdle(lab.Annotation("rollout-watch/skip", "true")))
	h.plainUpgrade()
	h.Kubectl("set", "image", "deploy/web", "app="+lab.V2)
	h.plugin("app").Run().WantExit(0).WantStdout("rollout-watch/skip")
	h.Kubectl("delete", "deploy/web")
	h.plugin("app").Run().WantExit(0)
}

// The server drops, defaults and respells parts of this template, and none of that is anyone's change.
func TestHelmToleratesWhatTheServerRewrites(t *testing.T) {
	h := newHelmLab(t, "helm3")
	h.chart(lab.Object(`{apiVersion: apps/v1, kind: Deployment, metadata: {name: web}, spec: {replicas: 0, selector: {matchLabels: {app: web}},
  template: {metadata: {labels: {app: web}, annotations: null}, spec: {hostNetwork: false, tolerations: [], affinity: {}, serviceAccountName: "",
    volumes: [{name: scratch}], containers: [{name: app, image: app, misplaced: true, imagePullPolicy: "", resources: {limits: {cpu: 0.5}},
      ports: [{containerPort: 53}, {containerPort: 53, protocol: UDP}], readinessProbe: {httpGet: {port: 80}, initialDelaySeconds: 0},
      env: [{name: A, value: "1"}, {name: A, value: "2"}, {name: B, value: ""}, {name: C, valueFrom: {fieldRef: {fieldPath: spec.nodeName}}}]}]}}}}`))
	h.plainUpgrade()
	h.upgrade().WantExit(0).WantStdout("is unchanged")
	h.Kubectl("rollout", "restart", "deploy/web")
	h.plugin("app").Run().WantExit(0)
}

func TestHelmCheckBlamesNobodyForFoldedNamesakes(t *testing.T) {
	h := newHelmLab(t, "helm3")
	for _, value := range []string{"2", "3"} {
		h.chart(helmIdle(lab.Env("A", "1"), lab.Env("B", "x"), lab.Env("A", value)))
		h.plainUpgrade()
		h.plugin("app").Run().WantExit(0)
	}
	h.Kubectl("set", "env", "deploy/web", "B=y")
	h.plugin("app").Run().WantExit(6).WantStderr(`env\[B\]`)
}

func TestHelmCheckReportsAFailedRelease(t *testing.T) {
	underBothHelms(t, func(h helmLab) {
		h.chart(helmIdle(), helmHook("post-install", lab.Job("migrate", "echo schema $((40+2)) is unknown; exit 1")))
		h.Command(h.helm, "install", "app", "./chart").Run().WantExit(1)
		h.plugin("app").Run().WantExit(1).WantOutput("is failed at revision 1; Helm's record says: .*post-install", "schema 42 is unknown")
	})
}

func TestHelmCheckFollowsAPendingRelease(t *testing.T) {
	underBothHelms(t, func(h helmLab) {
		h.chart(helmIdle(), helmHook("post-install", lab.Job("migrate", "", lab.Gated("true"))))
		other := h.holdPending()
		check := h.plugin("app").Start().WaitFor("Waiting for Helm to record revision 1")
		h.plugin("app", "--timeout=8s").Run().WantExit(4).WantStderr(`still pending-install.*its hook job "migrate"`)
		h.want("whether the check is still running", check.Running(), true)
		h.OpenGate()
		other.Wait().WantExit(0)
		check.Wait().WantExit(0)

		h.chart(lab.Deployment("web", helmBadImage()))
		other = h.holdPending()
		h.plugin("app").Run().WantExit(1).WantOutput("no-such-tag.*not found")
		other.Signal(syscall.SIGKILL)
	})
}

func TestHelmHookChart(t *testing.T) {
	t.Parallel()
	node := lab.NewSerial(t)
	node.OnNode("true") // skips, before the build, on a cluster without the registry
	if out, err := exec.Command("make", "-C", lab.Path(), "image", "IMAGE_DIR="+node.Dir+"/image").CombinedOutput(); err != nil {
		t.Fatalf("make image: %v\n%s", err, out)
	}
	image := "registry.lab/rollout-watch:" + node.Name
	node.NodeCommand("skopeo", "--insecure-policy", "copy", "--dest-tls-verify=false", "oci:"+node.Dir+"/image", "docker://"+image).Run().WantExit(0)

	for _, helm := range []string{"helm3", "helm"} {
		t.Run(helm, func(t *testing.T) {
			h := newHelmLab(t, helm)
			h.Kubectl("label", "namespace", h.Name, "pod-security.kubernetes.io/enforce=baseline")
			upgrade := []string{"upgrade", "--install", "app", lab.Path("examples/hook-chart"), "--set", "check.image=" + image}
			h.plain(upgrade...)
			h.want("the available pods", h.Get("deploy/app", "{.status.availableReplicas}"), "1")

			h.Command(helm, append(upgrade, "--set", "image="+lab.NoSuchTag)...).Run().WantExit(1).WantOutput("post-upgrade hooks failed")
			h.wantHistory("1:deployed 2:failed")
			h.Command("kubectl", "logs", "job/app-check").Run().WantStdout("no-such-tag.*not found").WantNoOutput("(?i)forbidden|may not")
			message := h.Kubectl("get", "pods", "-l", "job-name=app-check", "-o", "jsonpath={..terminated.message}")
			if !strings.Contains(message, "ImageNotFound") {
				t.Errorf("the termination message is %q", message)
			}
			h.Command("kubectl", "auth", "can-i", "get", "secrets", "--as", "system:serviceaccount:"+h.Name+":app-check").Run().WantStdout("^no")
		})
	}
}
