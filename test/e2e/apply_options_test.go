//go:build e2e

package e2e

import (
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/rollout-watch/kubectl-rollout-watch/test/lab"
)

const revisionField = `{.metadata.annotations.deployment\.kubernetes\.io/revision}`

// claimOwner is a StatefulSet whose deletion would delete its claims.
func claimOwner(name string, options ...lab.Option) *appsv1.StatefulSet {
	set := lab.StatefulSet(name, append(options, idle)...)
	claim := corev1.PersistentVolumeClaim{}
	claim.Name, claim.Spec.AccessModes = "data", []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	claim.Spec.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Mi")}
	set.Spec.VolumeClaimTemplates = []corev1.PersistentVolumeClaim{claim}
	set.Spec.PersistentVolumeClaimRetentionPolicy = &appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{WhenDeleted: "Delete"}
	return set
}

func withOtherSelector(deployment *appsv1.Deployment) *appsv1.Deployment {
	deployment.Spec.Selector.MatchLabels["track"], deployment.Spec.Template.Labels["track"] = "new", "new"
	return deployment
}

func TestApplyRestartRollsOnce(t *testing.T) {
	for _, mode := range []string{"--server-side=false", "--server-side"} {
		t.Run(mode, func(t *testing.T) {
			ns := lab.New(t)
			ns.Run("-f", ns.Manifest(lab.Deployment("same", idle), lab.Deployment("changed", idle)), mode, "--restart").WantExit(0).WantNoOutput("restarted")
			manifest := ns.Manifest(lab.Deployment("same", idle), lab.Deployment("changed", idle, lab.Image(lab.V2)))
			ns.Run("-f", manifest, mode, "--restart").WantExit(0).WantCount(1, "restarted").WantStdout("^deployment.apps/same restarted")
			ns.Run("-f", manifest, mode).WantExit(0)
			wantField(t, ns, "deploy/same", revisionField, "2")
			wantField(t, ns, "deploy/changed", revisionField+"{.spec.template.metadata.annotations}", "2")
		})
	}
}

func TestApplyChangeCauseShowsInHistory(t *testing.T) {
	for _, mode := range []string{"--server-side=false", "--server-side"} {
		t.Run(mode, func(t *testing.T) {
			ns := lab.New(t)
			version := func(image string) string {
				return ns.Manifest(lab.Deployment("web", idle, lab.Image(image)), lab.StatefulSet("db", idle, lab.Image(image)))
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

func TestApplyRecreate(t *testing.T) {
	ns := lab.New(t)
	ns.Run("-f", ns.Manifest(lab.Job("migrate", "true"), lab.Deployment("web", idle), claimOwner("db"))).WantExit(0)
	uid := func(object string) string { return ns.Get(object, "{.metadata.uid}") }
	job, web, db := uid("job/migrate"), uid("deploy/web"), uid("sts/db")

	changed := ns.Manifest(lab.Job("migrate", "true", lab.Env("PASSWORD", "hunter2")), withOtherSelector(lab.Deployment("web", idle)))
	ns.Run("-f", changed).WantExit(2).WantCount(2, "--recreate").WantNoOutput("hunter2")
	ns.Run("-f", ns.Manifest(withOtherSelector(lab.Deployment("web", refusedByServer))), "--recreate").WantExit(2).WantStderr("spec.replicas")
	renamed := claimOwner("db")
	renamed.Spec.ServiceName = "other"
	ns.Run("-f", ns.Manifest(renamed), "--recreate").WantExit(2).WantStderr("would delete its claims")
	ns.Run("-f", changed, "--recreate", "--dry-run=server").WantExit(0)
	if uid("job/migrate") != job || uid("deploy/web") != web || uid("sts/db") != db {
		t.Fatal("a workload was deleted")
	}

	ns.Run("-f", changed, "--recreate").WantExit(0).WantStdout(`^job.batch/migrate deleted\njob.batch/migrate created`)
	wantField(t, ns, "deploy/web", "{.spec.selector.matchLabels.track}", "new")
	if pods := ns.Kubectl("get", "pods", "-o", "jsonpath={.items[*].status.phase} {.items[*].spec.containers[0].env[0].name}"); pods != "Succeeded PASSWORD" {
		t.Errorf("want only the new Job's finished pod, but got %q", pods)
	}
}

func TestPruneBySelector(t *testing.T) {
	ns := lab.New(t)
	ours := lab.Label("set", "ours")
	ns.Apply(lab.Deployment("web", idle, ours), lab.Deployment("old", idle, ours), lab.Deployment("other", idle))
	ns.Kubectl("create", "-f", ns.Manifest(lab.Deployment("unapplied", idle, ours)))
	prune := func(code int, options []lab.Option, flags ...string) *lab.Result {
		manifest := ns.Manifest(lab.Deployment("web", append(options, ours)...))
		return ns.Run(append(flags, "-f", manifest, "-n", ns.Name, "--prune", "-l", "set=ours")...).WantExit(code)
	}
	prune(1, []lab.Option{lab.Image(lab.NoSuchTag)}).WantNoOutput("pruned")
	prune(0, []lab.Option{idle}, "--dry-run=client").WantStdout(`^deployment.apps/old pruned \(dry run\)`)
	prune(0, []lab.Option{idle}, "--prune-allowlist=core/v1/ConfigMap").WantNoOutput("pruned")
	unwatched := lab.ConfigMap("settings", "k", "v")
	unwatched.Labels = map[string]string{"set": "ours"}
	ns.Run("-f", ns.Manifest(unwatched), "-n", ns.Name, "--prune", "-l", "set=ours", "--strict").WantExit(1).WantOutput("nothing was watched")
	ns.Kubectl("delete", "cm/settings")
	wantObjects(t, ns, "deploy", "old", "other", "unapplied", "web")
	prune(0, []lab.Option{idle}).WantCount(1, "pruned")
	wantObjects(t, ns, "deploy", "other", "unapplied", "web")
}

func TestPruneSharesAnApplySetWithKubectl(t *testing.T) {
	ns := lab.New(t)
	flags := []string{"--prune", "--applyset=shop", "-n", ns.Name, "-f"}
	byKubectl := func(manifest string) {
		ns.Command("kubectl", append([]string{"apply"}, append(flags, manifest)...)...).Env("KUBECTL_APPLYSET=true").Run().WantExit(0)
	}
	a, b := lab.ConfigMap("a", "k", "v"), lab.ConfigMap("b", "k", "v")
	ns.Apply(lab.ConfigMap("other", "k", "v"))
	byKubectl(ns.Manifest(a, lab.Deployment("old", idle)))
	ns.Run(append(flags, ns.Manifest(a, b))...).WantExit(0).WantStdout("^configmap/a unchanged", "^deployment.apps/old pruned")
	wantObjects(t, ns, "cm,deploy", "a", "b", "other")
	wantField(t, ns, "secret/shop", `{.metadata.annotations.applyset\.kubernetes\.io/contains-group-kinds}`, "ConfigMap")
	byKubectl(ns.Manifest(a))
	wantObjects(t, ns, "cm,deploy", "a", "other")

	ns.Run("--prune", "--applyset=configmaps/other", "-f", ns.Manifest(b)).WantExit(2).WantStderr("is no ApplySet")
}

func TestApplyWarnsOfAnAutoscaledWorkloadThatFallsToOneReplica(t *testing.T) {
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
	ns.Run("-f", ns.Manifest(web()), "--server-side", "--dry-run=server").WantExit(0).WantStderr(warning)
	ns.Run("-f", ns.Manifest(web()), "--recreate").WantExit(0).WantNoOutput("shrink")
	ns.Run("-f", ns.Manifest(withOtherSelector(web())), "--recreate").WantExit(0).WantStderr(warning)
}
