//go:build e2e

package e2e

import (
	"strings"
	"syscall"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/intstr"

	"github.com/rollout-watch/kubectl-rollout-watch/test/lab"
)

const canaryStarts = `pod/web-canary-\S+: `

func wantNoCanary(ns *lab.Namespace) {
	ns.Eventually("the canary is gone", func() bool {
		return !strings.Contains(ns.Get("pods,jobs,rs,deploy,cm,secrets", "{.items[*].metadata.name}"), "canary")
	})
}

func TestACanaryKeepsAWrongReleaseFromTheService(t *testing.T) {
	h := lab.NewHelmLab(t, "helm")
	const gate = "--gate=http=service/web:80/"
	probeReady := func(w *lab.Workload) { w.Container().ReadinessProbe.HTTPGet.Path = "/ready" }
	wrong := []runtime.Object{serviceFor("app: web"), lab.Deployment("web", probeReady, lab.Script("rm /www/index.html; echo ok >/www/ready; "+lab.Serve))}
	h.Chart(serviceFor("app: web"), lab.Deployment("web"))
	h.Upgrade("--canary").WantExit(0).WantNoOutput("canary")

	h.Run("diff", "--canary", "-f", h.Manifest(wrong...)).WantOutput(`Would try the new version of deployment "web"`)
	h.As(lab.ExampleRules("watch", "apply")...).Run("--canary", "-f", h.Manifest(wrong...), "--strict").WantExit(2).WantStderr("poddisruptionbudgets")
	run := h.As(lab.ExampleRules("watch", "apply", "canary")...).Start("-f", h.Manifest(wrong...), "--canary", gate, "--grace=5s").WaitFor("404")
	h.Want("whether the Service has the canary", strings.Contains(h.Get("endpointslices", "{..targetRef.name}"), "canary"), false)
	run.Wait().WantExit(1).WantStderr(`canary pod "web-canary-\S+": 404 Not Found`)
	h.WantField("deploy/web", "{.metadata.generation}", "1")
	wantNoCanary(h.Namespace)

	h.Chart(serviceFor("app: web"), lab.Deployment("web", lab.Image(lab.V2)))
	h.Upgrade("--canary", gate).WantExit(0).WantStdout("(?s)from its one canary pod.*web configured.*from its one new pod")
	h.WantField("deploy/web", lab.ImageField, lab.V2)
	wantNoCanary(h.Namespace)
}

func TestACanaryTriesNewConfiguration(t *testing.T) {
	ns := lab.New(t)
	web := lab.Deployment("web", lab.UsesConfig("settings"), lab.Script(`test $MODE = good || { echo unknown mode; exit 3; }; `+lab.Serve))
	web.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromInt32(0)), MaxUnavailable: new(intstr.FromInt32(1))}
	ns.Deploy(lab.ConfigMap("settings", "MODE", "good"), web)
	pod := ns.Get("pods", "{.items[*].metadata.name}")

	ns.Run("--canary", "--max-restarts=0", "-f", ns.Manifest(lab.ConfigMap("settings", "MODE", "bad"), web)).WantExit(1).WantStderr("unknown mode")
	ns.WantField("cm/settings", "{.data.MODE}", "good")
	wantNoCanary(ns)
	ns.WantObjects("pods", pod)
}

func TestWhatCanHaveNoCanaryRollsAsUsual(t *testing.T) {
	t.Parallel()
	t.Run("Recreate", func(t *testing.T) {
		ns := lab.New(t)
		web := func(image string) runtime.Object {
			deployment := lab.Deployment("web", lab.Image(image))
			deployment.Spec.Strategy.Type = appsv1.RecreateDeploymentStrategyType
			return deployment
		}
		ns.Deploy(web(lab.V1))
		ns.Run("--canary", "--strict", "-f", ns.Manifest(web(lab.V2))).WantExit(2).WantStderr("Recreate")
		ns.Run("--canary", "-f", ns.Manifest(web(lab.V2))).WantExit(0).WantStderr("gets no canary.*Recreate").WantNoOutput("web-canary")
	})
	t.Run("quota", func(t *testing.T) {
		ns := lab.New(t)
		web := func(image string) runtime.Object {
			deployment := lab.Deployment("web", lab.Image(image))
			deployment.Spec.Strategy.RollingUpdate = &appsv1.RollingUpdateDeployment{MaxSurge: new(intstr.FromInt32(0)), MaxUnavailable: new(intstr.FromInt32(1))}
			return deployment
		}
		ns.Deploy(web(lab.V1), lab.Quota(1))
		ns.Run("--canary", "-f", ns.Manifest(web(lab.V2))).WantExit(0).WantOutput("no room for this canary.*exceeded quota")
		ns.WantField("deploy/web", lab.ImageField, lab.V2)
	})
}

func TestACanaryDoesNotOutliveTheRun(t *testing.T) {
	t.Parallel()
	for _, signal := range []syscall.Signal{syscall.SIGTERM, syscall.SIGKILL} {
		t.Run(signal.String(), func(t *testing.T) {
			ns := lab.New(t)
			ns.Deploy(lab.Deployment("web"))
			next := ns.Manifest(lab.Secret("login", "k", "v"), lab.Deployment("web", lab.NeverReady(), lab.EnvFromSecret("login")))
			ns.Start("--canary", "-f", next).WaitFor(canaryStarts).Signal(signal).Wait()
			wantNoCanary(ns)
			ns.WantField("deploy/web", "{.metadata.generation}", "1")
			ns.WantObjects("secrets")
		})
	}
}
