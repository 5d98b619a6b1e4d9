//go:build e2e

package api

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"

	"github.com/rollout-watch/kubectl-rollout-watch/test/lab"
)

func TestApplyRestartRollsOnce(t *testing.T) {
	for _, mode := range []string{"--server-side=false", "--server-side"} {
		t.Run(mode, func(t *testing.T) {
			ns := lab.New(t)
			ns.Run("-f", ns.Manifest(lab.Deployment("same", lab.Idle()), lab.Deployment("changed", lab.Idle())), mode, "--restart").WantExit(0).WantNoOutput("restarted")
			manifest := ns.Manifest(lab.Deployment("same", lab.Idle()), lab.Deployment("changed", lab.Idle(), lab.Image(lab.V2)))
			ns.Run("-f", manifest, mode, "--restart").WantExit(0).WantCount(1, "restarted").WantStdout("^deployment.apps/same restarted")
			ns.Run("-f", manifest, mode).WantExit(0)
			ns.WantField("deploy/same", lab.RevisionField, "2")
			ns.WantField("deploy/changed", lab.RevisionField+"{.spec.template.metadata.annotations}", "2")
		})
	}
}

func TestApplyChangeCauseShowsInHistory(t *testing.T) {
	for _, mode := range []string{"--server-side=false", "--server-side"} {
		t.Run(mode, func(t *testing.T) {
			ns := lab.New(t)
			version := func(image string) string {
				return ns.Manifest(lab.Deployment("web", lab.Idle(), lab.Image(image)), lab.StatefulSet("db", lab.Idle(), lab.Image(image)))
			}
			ns.Run("-f", version(lab.V1), mode, "--change-cause=first").WantExit(0)
			ns.Run("-f", version(lab.V1), mode, "--change-cause=no revision").WantExit(0)
			ns.Run("restart", "deploy/web", "sts/db", "--change-cause=second").WantExit(0)
			ns.Run("-f", version(lab.V2), mode, "--change-cause=third").WantExit(0)
			for _, workload := range []string{"deploy/web", "sts/db"} {
				ns.Command("kubectl", "rollout", "history", workload).Run().WantStdout(`^1 +first\n2 +second\n3 +third\n`)
			}
		})
	}
}

func TestPruneBySelector(t *testing.T) {
	ns := lab.New(t)
	ours := lab.Label("set", "ours")
	ns.Apply(lab.Deployment("web", lab.Idle(), ours), lab.Deployment("old", lab.Idle(), ours), lab.Deployment("other", lab.Idle()))
	ns.Kubectl("create", "-f", ns.Manifest(lab.Deployment("unapplied", lab.Idle(), ours)))
	prune := func(code int, options []lab.Option, flags ...string) *lab.Result {
		manifest := ns.Manifest(lab.Deployment("web", append(options, ours)...))
		return ns.Run(append(flags, "-f", manifest, "-n", ns.Name, "--prune", "-l", "set=ours")...).WantExit(code)
	}
	prune(1, []lab.Option{lab.PodsRefused()}).WantNoOutput("pruned")
	prune(0, []lab.Option{lab.Idle()}, "--dry-run=client").WantStdout(`^deployment.apps/old pruned \(dry run\)`)
	prune(0, []lab.Option{lab.Idle()}, "--prune-allowlist=core/v1/ConfigMap").WantNoOutput("pruned")
	unwatched := lab.ConfigMap("settings", "k", "v")
	unwatched.Labels = map[string]string{"set": "ours"}
	ns.Run("-f", ns.Manifest(unwatched), "-n", ns.Name, "--prune", "-l", "set=ours", "--strict").WantExit(1).WantOutput("nothing was watched")
	ns.Kubectl("delete", "cm/settings")
	ns.WantObjects("deploy", "old", "other", "unapplied", "web")
	prune(0, []lab.Option{lab.Idle()}).WantCount(1, "pruned")
	ns.WantObjects("deploy", "other", "unapplied", "web")
}

func TestPruneSharesAnApplySetWithKubectl(t *testing.T) {
	ns := lab.New(t)
	flags := []string{"--prune", "--applyset=shop", "-n", ns.Name, "-f"}
	byKubectl := func(manifest string) {
		ns.Command("kubectl", append([]string{"apply"}, append(flags, manifest)...)...).Env("KUBECTL_APPLYSET=true").Run().WantExit(0)
	}
	a, b := lab.ConfigMap("a", "k", "v"), lab.ConfigMap("b", "k", "v")
	ns.Apply(lab.ConfigMap("other", "k", "v"))
	byKubectl(ns.Manifest(a, lab.Deployment("old", lab.Idle())))
	ns.Run(append(flags, ns.Manifest(a, b))...).WantExit(0).WantStdout("^configmap/a unchanged", "^deployment.apps/old pruned")
	ns.WantObjects("cm,deploy", "a", "b", "other")
	ns.WantField("secret/shop", `{.metadata.annotations.applyset\.kubernetes\.io/contains-group-kinds}`, "ConfigMap")
	byKubectl(ns.Manifest(a))
	ns.WantObjects("cm,deploy", "a", "other")

	ns.Run("--prune", "--applyset=configmaps/other", "-f", ns.Manifest(b)).WantExit(2).WantStderr("is no ApplySet")
}

func TestApplyKeepsTheReplicasOfAnAutoscaledWorkload(t *testing.T) {
	ns := lab.New(t)
	// Paused, it gets no pods.
	web := func(options ...lab.Option) *appsv1.Deployment {
		deployment := lab.Deployment("web", append(options, lab.Annotation("rollout-watch/skip", "true"))...)
		deployment.Spec.Paused = true
		return deployment
	}
	const warning = `deployment "web" is about to shrink from 3 to 1 replicas`
	ns.Run("-f", ns.Manifest(web(lab.Replicas(3))), "--server-side").WantExit(0)
	ns.Kubectl("autoscale", "deploy/web", "--min=3", "--max=4")
	ns.Run("-f", ns.Manifest(web(lab.Replicas(1))), "--server-side", "--dry-run=server").WantExit(0).WantStderr(warning)
	ns.Run("-f", ns.Manifest(web()), "--server-side").WantExit(0).WantNoOutput("shrink")
	ns.WantField("deploy/web", "{.spec.replicas}", "3")
	ns.Run("-f", ns.Manifest(lab.WithOtherSelector(web())), "--recreate").WantExit(0).WantNoOutput("shrink")
	ns.WantField("deploy/web", "{.spec.replicas}", "3")
}
