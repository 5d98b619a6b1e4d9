//go:build e2e

package api

import (
	"os"
	"path/filepath"
	"strings"
	"syscall"
	"testing"

	"github.com/rollout-watch/kubectl-rollout-watch/test/lab"
)

func TestWaveCannotPrecedeItsCRDOrNamespace(t *testing.T) {
	ns := lab.New(t)
	crd, namespace := ns.WidgetCRD("{type: object}"), lab.Object("{apiVersion: v1, kind: Namespace, metadata: {name: $NS-new}}")
	late := map[string]string{"rollout-watch/wave": "1"}
	crd.SetAnnotations(late)
	namespace.SetAnnotations(late)
	ns.Run("-f", ns.Manifest(crd, namespace, lab.ConfigMap("settings", "k", "v"),
		lab.Object("{apiVersion: $NS.example/v1, kind: Widget, metadata: {name: w}}"),
		lab.Object("{apiVersion: v1, kind: ConfigMap, metadata: {name: early, namespace: $NS-new}}"),
	)).WantExit(2).WantStderr("/w .*needs customresourcedefinition.*later wave", "configmap/early .*needs namespace/.*later wave")
	ns.WantObjects("cm")

	// One that is there already holds nothing up.
	namespace.SetName(ns.Name)
	ns.Run("-f", ns.Manifest(namespace, lab.ConfigMap("settings", "k", "v"))).WantExit(0)
}

func TestSequentialStopsAtTheFirstFailure(t *testing.T) {
	ns := lab.New(t)
	manifest := ns.Manifest(lab.Deployment("a", lab.Idle()), lab.Deployment("b", lab.PodsRefused()), lab.Deployment("c", lab.Idle()))
	ns.Run("-f", manifest, "--sequential").WantExit(1).WantOutput("Not applied: deployment.apps/c$")
	ns.WantObjects("deploy", "a", "b")
}

func TestChecksGuardEachChangedWorkload(t *testing.T) {
	ns := lab.New(t)
	version := func(image string) string {
		return ns.Manifest(lab.Deployment("same", lab.Idle()), lab.Deployment("a", lab.Idle(), lab.Image(image)), lab.Deployment("b", lab.Idle(), lab.Image(image)))
	}
	ns.Run("-f", version(lab.V1)).WantExit(0)
	const subject = "$ROLLOUT_WATCH_KIND $ROLLOUT_WATCH_NAMESPACE/$ROLLOUT_WATCH_NAME in $ROLLOUT_WATCH_CONTEXT"
	flags := []string{
		"--sequential", "--check-retries=2", "--check-interval=10ms", "--post-check", `echo "post $ROLLOUT_WATCH_NAME" >>checks`,
		"--pre-check", `echo "pre $ROLLOUT_WATCH_NAME" >>checks; echo "asking ` + subject + `"; [ "$ROLLOUT_WATCH_NAME" != b ]`,
	}
	ns.Run(append(flags, "-f", version(lab.V2))...).WantExit(1).
		WantOutput("asking Deployment "+ns.Name+`/a in \S+`, `pre-check of deployment "b" failed`, "Not applied: deployment.apps/b")
	if got := ns.Read("checks"); got != "pre a\npost a\npre b\npre b\n" {
		t.Errorf("the checks that ran:\n%s", got)
	}
	ns.WantField("deploy/a", lab.ImageField, lab.V2)
	ns.WantField("deploy/b", "{.metadata.generation}", "1")

	ns.Run("set-image", "deploy/a", "app="+lab.V3, "--post-check=false", "--rollback-on-failure").WantExit(1).WantOutput("post-check", "Rollback: succeeded")
	ns.WantField("deploy/a", lab.ImageField, lab.V2)
}

func TestCheckEndsWithTheRun(t *testing.T) {
	ns := lab.New(t)
	ns.Apply(lab.Deployment("web", lab.Idle()))
	run := ns.Start("restart", "deploy/web", "--pre-check", "sleep 600 & echo $! >child; echo checking; wait").WaitFor("^.*checking$")
	run.Signal(syscall.SIGTERM).Wait().WantExit(143)
	ns.Eventually("the check's child has ended", func() bool {
		status, err := os.ReadFile(filepath.Join("/proc", strings.TrimSpace(ns.Read("child")), "status"))
		return err != nil || strings.Contains(string(status), "zombie")
	})
	ns.WantField("deploy/web", "{.metadata.generation}", "1")
}

func TestPreflightListsEveryRefusal(t *testing.T) {
	ns := lab.New(t)
	settings := lab.ConfigMap("settings", "k", "v")
	elsewhere := lab.Deployment("elsewhere", lab.RefusedByServer(), func(w *lab.Workload) { w.Meta.Namespace = "$NS-new" })
	manifest := ns.Manifest(settings, lab.Deployment("good", lab.Idle()), lab.Deployment("bad", lab.RefusedByServer()),
		elsewhere, lab.Object("{apiVersion: v1, kind: Namespace, metadata: {name: $NS-new}}"))
	for _, flag := range []string{"--preflight", "--sequential", "--rollback-on-failure"} {
		ns.Run("-f", manifest, flag).WantExit(2).WantStderr("deployment.apps/bad .*spec.replicas", "deployment.apps/elsewhere .*spec.replicas")
	}
	limited := ns.As(lab.Allow("get create", "", "configmaps"), lab.Allow("get", "", "secrets"))
	limited.Run("-f", ns.Manifest(settings, lab.Secret("token", "k", "v")), "--preflight").WantExit(2).WantStderr(`cannot create resource "secrets"`)
	limited.Run("-f", ns.Manifest(settings), "--preflight", "--cleanup-on-fail").WantExit(2).WantStderr(`cannot delete resource "configmaps" .*, to go back`)
	ns.WantObjects("cm,deploy")
	ns.WantField("namespace/"+ns.Name+"-new", "{.metadata.name}", "")
}

func TestPreflightAcceptsABindingToANewRole(t *testing.T) {
	ns := lab.New(t)
	admin := ns.As(lab.Allow("get create", "rbac.authorization.k8s.io", "roles rolebindings"), lab.Allow("get", "", "configmaps"))
	manifest := func(boundRole string) string {
		const version = "apiVersion: rbac.authorization.k8s.io/v1"
		return ns.Manifest(
			lab.Object("{"+version+", kind: Role, metadata: {name: reader}, rules: [{apiGroups: [''], resources: [configmaps], verbs: [get]}]}"),
			lab.Object("{"+version+", kind: RoleBinding, metadata: {name: app}, roleRef: {kind: Role, name: "+boundRole+"}, subjects: [{kind: ServiceAccount, name: app}]}"))
	}
	admin.Run("-f", manifest("typo"), "--preflight").WantExit(2).WantStderr(`"typo" not found`)
	admin.Run("-f", manifest("reader"), "--dry-run=server").WantExit(0)
	admin.Run("-f", manifest("reader"), "--preflight").WantExit(0)
	ns.WantField("rolebinding/app", "{.roleRef.name}", "reader")
}
