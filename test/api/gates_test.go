//go:build e2e

package api

import (
	"net/http"
	"net/http/httptest"
	"testing"

	"github.com/rollout-watch/kubectl-rollout-watch/test/lab"
)

func TestEveryCommandAsksItsGates(t *testing.T) {
	ns := lab.New(t)
	manifest := ns.Manifest(lab.Deployment("web", lab.Idle()))
	for _, args := range [][]string{
		{"-f", manifest}, {"-f", manifest}, {"-f", manifest, "--no-apply"}, {"-f", ns.Manifest(lab.Settings("a")), "--strict"},
		{"deploy/web"}, {"status", "deploy/web"}, {"status", "deploy/web", "--watch=false"},
		{"restart", "deploy/web"}, {"scale", "deploy/web", "--replicas=0"}, {"undo", "deploy/web"},
		{"delete", "configmap/settings"}, {"delete", "configmap/settings", "--ignore-not-found"},
	} {
		ns.Run(append(args, "--grace=0", `--gate=exec=echo "smoke in $ROLLOUT_WATCH_NAMESPACE"; exit 7`)...).
			WantExit(1).WantStderr(`gate exec=echo failed .*exit status 7: smoke in ` + ns.Name)
	}
	ns.Run("-f", manifest, "--dry-run", "--gate=exec=false").WantExit(0).WantStdout("not asked in a dry run")
	ns.Run("-f", manifest, "--post-check=false").WantExit(0).WantStdout(`post-check is skipped for deployment.apps/web.*--gate`)
	ns.Run("-f", ns.Manifest(lab.Settings("b")), "--post-check=false", "--strict", "--gate=exec=true").
		WantExit(0).WantStdout("post-check is skipped", "every gate passed")
}

func TestAGateThatCannotBeAskedRollsNothingBack(t *testing.T) {
	ns := lab.New(t)
	prometheus := httptest.NewServer(http.NotFoundHandler())
	defer prometheus.Close()
	ns.Apply(lab.Settings("old"))
	manifest := ns.Manifest(lab.Settings("new"))
	ns.Run("-f", manifest, "--gate=promql=up > 0").WantExit(2).WantStderr("needs --prometheus").WantNoOutput("configured")
	ns.Run("-f", manifest, "--gate=exec=true", "--gate-for=2m", "--timeout=1m").WantExit(2).WantStderr("leaves no time")
	ns.Run("-f", manifest, "--gate=promql=up > 0", "--prometheus="+prometheus.URL, "--grace=0", "--rollback-on-failure").
		WantExit(5).WantStderr("cannot be asked yet", `404 Not Found.*\(GateUnavailable\)`).WantStdout("configured").WantNoOutput("Rollback")
}

func TestAGateThatCannotBeAskedStopsTheRunFirst(t *testing.T) {
	h := lab.NewHelmLab(t, "helm")
	service := lab.Object("{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80}]}}")
	app := h.Manifest(service, lab.Deployment("web", lab.Idle()))
	h.Chart(service, lab.Deployment("web", lab.Idle()))
	for gate, want := range map[string]string{
		"--gate=http=service/wbe:80": `service "wbe" is neither in namespace ".*" nor in the deploy`,
		"--gate=http=service/web:81": "has no TCP port 81",
	} {
		h.Run("-f", app, gate).WantExit(2).WantStderr(want)
		h.Upgrade(gate).WantExit(2).WantStderr(want)
	}
	h.Run("-f", app, "--gate=promql=rate(errors[5m]) < 1", "--prometheus=service/web:80", "--timeout=5m").WantExit(2).WantStderr("needs 5m0s of samples")
	deployer := h.As(append(lab.ExampleRules("watch"), lab.Allow("get create", "apps", "deployments"), lab.Allow("get create", "", "services"))...)
	deployer.Run("-f", app, "--gate=http=service/web:80").WantExit(2).WantStderr("permission to get services/proxy")
}

func TestAGateAsksTheNamespaceOfTheDeploy(t *testing.T) {
	ns := lab.New(t)
	prod := ns.Name + "-prod"
	ns.Kubectl("create", "namespace", prod)
	ns.Write("app.yaml", lab.YAML(lab.Deployment("web", lab.Idle()),
		lab.Object("{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80}]}}")))
	ns.Write("kustomization.yaml", "{namespace: "+prod+", resources: [app.yaml]}")
	ns.Run("-k", ".", "--gate=http=service/web:80", "--grace=0").WantExit(1).WantStdout(`in namespace "` + prod).WantStderr("no pod of the Service is ready")
	for _, mode := range []string{"--no-apply=false", "--no-apply"} {
		ns.Run("-k", ".", mode, `--gate=exec=test $ROLLOUT_WATCH_NAMESPACE = `+prod, "--grace=0").WantExit(0)
	}
}

func TestAFailedGateFailsAHelmRevisionAndItsRetry(t *testing.T) {
	h := lab.NewHelmLab(t, "helm")
	h.Chart(lab.Deployment("web", lab.Idle()))
	h.Upgrade("--gate=exec=false", "--grace=0").WantExit(1)
	h.WantHistory("1:failed")
	h.Upgrade("--gate=exec=true").WantExit(0)
	h.Upgrade("--gate=exec=false", "--grace=0").WantExit(1).WantStderr("GateFailed")
	h.HelmPlugin("check", "app", "--gate=exec=false", "--grace=0").Run().WantExit(1).WantStderr("GateFailed")
	h.WantHistory("1:failed 2:deployed")
}
