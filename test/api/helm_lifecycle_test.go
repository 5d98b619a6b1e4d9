//go:build e2e

package api

import (
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollout-watch/kubectl-rollout-watch/test/lab"
)

func markedToKeep(name string) *corev1.Secret {
	secret := lab.Secret(name, "key", "precious")
	secret.Annotations = map[string]string{"helm.sh/resource-policy": "keep"}
	return secret
}

func TestHelmRollbackCommand(t *testing.T) {
	lab.UnderBothHelms(t, func(h lab.HelmLab) {
		rollback := func(args ...string) *lab.Result {
			return h.HelmPlugin(append([]string{"rollback", "app"}, args...)...).Run()
		}
		rollback().WantExit(2).WantStderr("does not exist")
		h.Chart(lab.Settings("one"), lab.Deployment("web", lab.Idle()))
		h.PlainUpgrade()
		rollback().WantExit(2).WantStderr("no revision before its first")
		rollback("7").WantExit(2).WantStderr("no revision 7")
		h.Chart(lab.Settings("two"), lab.Deployment("web", lab.PodsRefused()), lab.Claim("data"))
		h.PlainUpgrade()

		rollback("--dry-run").WantExit(0).WantStdout("would roll back to revision 1", "configmap/settings changed", "data leaves the release but is kept")
		h.Want("the setting", h.Setting(), "two")
		h.Want("the steps", lab.HelmSteps(rollback("-o", "json").WantExit(0)), "rollback:succeeded")
		h.Want("the setting", h.Setting(), "one")
		h.Want("whether the claim is kept", h.Exists("persistentvolumeclaims", "data"), true)

		rollback("2").WantExit(1).WantOutput("ReplicaFailure")
		h.WantHistory("1:superseded 2:superseded 3:deployed 4:failed")
		h.Plain("rollback", "app", "3")
	})
}

func TestHelmRollbackTakesOverAPendingRelease(t *testing.T) {
	lab.UnderBothHelms(t, func(h lab.HelmLab) {
		h.Chart(lab.Settings("one"))
		h.PlainUpgrade()
		h.Chart(lab.Settings("two"), lab.Deployment("web"))
		h.HoldPending().Signal(syscall.SIGKILL).Wait()
		h.HelmPlugin("rollback", "app").Run().WantExit(0)
		h.WantHistory("1:superseded 2:failed 3:deployed")
		h.Want("whether the pending revision's Deployment is left", h.Exists("deployments", "web"), false)
	})
}

func TestHelmUninstallCommand(t *testing.T) {
	lab.UnderBothHelms(t, func(h lab.HelmLab) {
		uninstall := func(flags ...string) *lab.Command {
			return h.HelmPlugin(append([]string{"uninstall", "app"}, flags...)...)
		}
		uninstall().Run().WantExit(2).WantStderr("does not exist")
		uninstall("--ignore-not-found").Run().WantExit(0)
		held := func(w *lab.Workload) { w.Template.Finalizers = []string{"example.com/held"} }
		database := lab.StatefulSet("db", lab.Idle())
		database.Spec.VolumeClaimTemplates = []corev1.PersistentVolumeClaim{*lab.Claim("data")}
		h.Apply(lab.Claim("data-db-0"))
		h.Chart(lab.Deployment("web", held), database, markedToKeep("login"), lab.Hook("pre-install", lab.Settings("a")))
		h.PlainUpgrade()
		h.Eventually("the pod exists", func() bool { return h.Get("pods", "{.items[*].metadata.name}") != "" })

		uninstall("--dry-run").Run().WantExit(0).WantStdout(`deployment.apps/web deleted \(dry run\)`, "secret/login would be kept")
		h.WantHistory("1:deployed")

		run := uninstall("--keep-history", "--description=Retired").Start().WaitFor(`Waiting for deployment "web"`)
		h.WantHistory("1:uninstalling")
		h.Kubectl("patch", "pod", h.Get("pods", "{.items[0].metadata.name}"), "--type=merge", "-p", `{"metadata": {"finalizers": null}}`)
		run.Wait().WantExit(0).WantOutput("secret/login is kept", "persistentvolumeclaim/data-db-0 is kept", "configmap/settings is kept: it is a hook")
		h.Command(h.Program, "history", "app").Run().WantStdout("uninstalled.*Retired")
		uninstall().Run().WantExit(0)
		h.WantHistory("")
	})
}

func TestHelmUninstallMayOrphan(t *testing.T) {
	lab.UnderBothHelms(t, func(h lab.HelmLab) {
		h.Chart(lab.Deployment("web"))
		h.PlainUpgrade()
		h.Eventually("the pod exists", func() bool { return h.Get("pods", "{.items[*].metadata.name}") != "" })
		h.HelmPlugin("uninstall", "app", "--cascade=orphan").Run().WantExit(0)
		h.Want("whether the Deployment is left", h.Exists("deployments", "web"), false)
		h.Want("the replicas that are left", h.Get("replicasets", "{.items[*].spec.replicas}"), "1")
	})
}

func TestHelmChecksSeveralReleases(t *testing.T) {
	lab.UnderBothHelms(t, func(h lab.HelmLab) {
		h.HelmPlugin("check", "--all").Run().WantExit(2).WantStderr("there is no release")
		for _, name := range []string{"one", "two"} {
			h.Chart(lab.Deployment(name, lab.Idle()))
			h.Plain("install", name, "./chart")
		}
		h.HelmPlugin("check", "--all").Run().WantExit(0).WantStdout("every release is deployed: one, two")
		h.Chart(lab.Deployment("bad", lab.PodsRefused()))
		h.Plain("install", "bad", "./chart")
		h.HelmPlugin("check", "--all").Run().WantExit(1).WantOutput(`deployment "bad"`)
		h.Kubectl("delete", "deploy/one")
		h.HelmPlugin("check", "one", "two").Run().WantExit(6).WantOutput(`release "one" is superseded`, `deployment "two" successfully`)
	})
}

func TestHelmHonoursWait(t *testing.T) {
	lab.UnderBothHelms(t, func(h lab.HelmLab) {
		h.Chart(lab.Deployment("web"))
		h.Upgrade("--wait=soon").WantExit(2).WantStderr("hookOnly")
		h.Upgrade("--wait=false").WantExit(0).WantStdout("revision 1; its workloads were not awaited")
		h.Upgrade("--wait=hookOnly").WantExit(0).WantStdout("is unchanged", "not awaited")
		h.Chart(lab.Deployment("web"), lab.Hook("post-upgrade", lab.Job("migrate", "true", lab.PodsRefused())))
		h.Upgrade("--wait=hookOnly").WantExit(1).WantOutput(`job "migrate"`)
		h.HelmPlugin("rollback", "app", "--wait=false").Run().WantExit(0)
	})
}

func TestHelmCheckSeesDrift(t *testing.T) {
	lab.UnderBothHelms(t, func(h lab.HelmLab) {
		h.Chart(lab.Deployment("web", lab.Idle()), lab.Secret("login", "password", "marker"), lab.Settings("a"))
		h.PlainUpgrade()
		h.HelmPlugin("app").Run().WantExit(0).WantNoOutput("is missing", "differs")
		h.Kubectl("delete", "secret/login")
		h.Kubectl("patch", "cm/settings", "-p", `{"data": {"value": "b"}}`)
		h.HelmPlugin("app").Run().WantExit(0).WantOutput("secret/login of revision 1 is missing", "configmap/settings differs from revision 1 at data.value")
		h.HelmPlugin("app", "--strict").Run().WantExit(6).WantStderr("secret/login")

		h.Chart(lab.Deployment("web", lab.Replicas(1)))
		h.PlainUpgrade()
		h.Kubectl("scale", "deploy/web", "--replicas=0")
		h.HelmPlugin("app").Run().WantExit(6).WantStderr("scaled to zero", `spec\.replicas`)
		h.Upgrade("--dry-run").WantExit(0).WantStdout(`web was changed at spec\.replicas`)
	})
}

func TestHelmCheckLetsAnAutoscalerIdleAWorkload(t *testing.T) {
	h := lab.NewHelmLab(t, "helm")
	h.Apply(lab.Object(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: scaledobjects.keda.sh},
  spec: {group: keda.sh, scope: Namespaced, names: {kind: ScaledObject, plural: scaledobjects},
    versions: [{name: v1alpha1, served: true, storage: true, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}]}}`))
	h.Kubectl("wait", "crd/scaledobjects.keda.sh", "--for=condition=Established")
	h.Chart(lab.Deployment("web"))
	h.PlainUpgrade()
	h.Kubectl("scale", "deploy/web", "--replicas=0")
	h.Apply(lab.Object(`{apiVersion: keda.sh/v1alpha1, kind: ScaledObject, metadata: {name: web}, spec: {scaleTargetRef: {name: web}}}`))
	h.HelmPlugin("app").Run().WantExit(0)
	h.Kubectl("patch", "scaledobject/web", "--type=merge", "-p", `{"spec": {"minReplicaCount": 1}}`)
	h.HelmPlugin("app").Run().WantExit(6)
}

func TestHelmSaysWhatIsTrue(t *testing.T) {
	lab.UnderBothHelms(t, func(h lab.HelmLab) {
		h.Chart(lab.Deployment("web", lab.PodsRefused()))
		h.Upgrade("--atomic").WantExit(1).WantOutput("is uninstalled").WantNoOutput("helm history", "kubectl describe")

		h.Chart(lab.Settings("a"), markedToKeep("login"), lab.ConfigMap("plain", "a", "b"))
		h.PlainUpgrade()
		hook := lab.Hook("pre-upgrade", lab.Job("migrate", "true", lab.PodsRefused()))
		h.Chart(lab.Settings("a"), hook)
		h.Upgrade("--dry-run").WantExit(0).WantNoOutput("upgrading it").
			WantStdout("would upgrade it", "configmap/plain removed", "secret/login leaves the release but is kept")
		h.Upgrade().WantExit(1).WantOutput("kubectl describe")

		hook.Annotations["helm.sh/hook-delete-policy"] = "before-hook-creation,hook-failed"
		h.Chart(lab.Settings("a"), hook)
		h.Upgrade().WantExit(1).WantNoOutput("kubectl describe")
	})
}

func TestHelmShowsATypoAndEveryRefusal(t *testing.T) {
	lab.UnderBothHelms(t, func(h lab.HelmLab) {
		service := func(name, kind string) string {
			return "{apiVersion: v1, kind: Service, metadata: {name: " + name + "}, spec: {type: '" + kind + "', ports: [{port: 80}]}}\n---\n"
		}
		h.Chart(lab.Object(`{apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {url: "db://me:{{ .Values.part }}@host"}}`))
		h.Write("chart/templates/services.yaml", service("typo", "{{ .Values.type }}")+service("second", "{{ .Values.part }}")+service("third", "{{ .Values.apiToken }}"))
		h.Upgrade("--set=type=Clusterip,part=marker-1,apiToken=marker-2").WantExit(2).
			WantStderr(`service/typo.*Unsupported value: "Clusterip"`, `service/second.*\[redacted\]`, `service/third.*\[redacted\]`).WantNoOutput("marker")
	})
}
