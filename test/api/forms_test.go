//go:build e2e

package api

import (
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollout-watch/kubectl-rollout-watch/test/lab"
)

// What holds for a manifest holds for a chart, in every stage of a deploy.

// A deployer deploys objects in one of the two forms. Either way, it deletes what an earlier deploy had besides.
type deployer func(objects []runtime.Object, flags ...string) *lab.Command

func asManifestAndChart(t *testing.T, test func(h lab.HelmLab, deploy deployer)) {
	t.Parallel()
	t.Run("kubectl", func(t *testing.T) {
		h := lab.NewHelmLab(t, "helm")
		test(h, func(objects []runtime.Object, flags ...string) *lab.Command {
			return h.Plugin(append(flags, "--prune", "--applyset=shop", "-f", h.Manifest(objects...))...)
		})
	})
	t.Run("helm", func(t *testing.T) {
		h := lab.NewHelmLab(t, "helm")
		test(h, func(objects []runtime.Object, flags ...string) *lab.Command {
			h.Chart(objects...)
			return h.UpgradeCommand(flags...)
		})
	})
}

func all(objects ...runtime.Object) []runtime.Object { return objects }

func widget(name, spec string) runtime.Object {
	return lab.Object("{apiVersion: $NS.example/v1, kind: Widget, metadata: {name: " + name + "}, spec: {" + spec + "}}")
}

func TestAFailedWaveHoldsBackTheNext(t *testing.T) {
	asManifestAndChart(t, func(h lab.HelmLab, deploy deployer) {
		deploy(all(lab.Deployment("web", lab.Idle()), lab.Job("migrate", "true", lab.PodsRefused(), lab.InWave("-1")))).Run().
			WantExit(1).WantOutput(`job "migrate" failed`, "Not applied: deployment.apps/web")
		h.WantObjects("deploy")
	})
}

func TestWavesLieBetweenTheHooks(t *testing.T) {
	h := lab.NewHelmLab(t, "helm")
	h.Chart(lab.Hook("post-install", lab.ConfigMap("post", "k", "v")), lab.Deployment("web", lab.Idle()),
		lab.Deployment("db", lab.Idle(), lab.InWave("-1")), lab.Hook("pre-install", lab.ConfigMap("pre", "k", "v")))
	h.Upgrade().WantExit(0).WantStdout(`(?s)pre created.*db created.*"db" is unchecked.*web created.*"web" is unchecked.*post created`)
}

func TestAnEarlierWaveStaysJudged(t *testing.T) {
	asManifestAndChart(t, func(h lab.HelmLab, deploy deployer) {
		run := deploy(all(lab.Deployment("db", lab.Idle(), lab.InWave("-1")), lab.Deployment("web", lab.Unschedulable()))).Start().WaitFor(`Waiting for deployment "web"`)
		h.Kubectl("delete", "deploy/db")
		run.Wait().WantExit(6).WantStderr(`deployment "db"`)
	})
}

func TestAHookMayChangeWhatTheWavesBroughtUp(t *testing.T) {
	h := lab.NewHelmLab(t, "helm")
	h.Chart(lab.Deployment("web", lab.Idle()), lab.Hook("post-install", lab.Job("adapt", "true", lab.Unschedulable())))
	run := h.UpgradeCommand().Start().WaitFor(`Waiting for job "adapt"`)
	h.Kubectl("set", "image", "deploy/web", "app="+lab.V2)
	h.Kubectl("wait", "deploy/web", "--for=jsonpath={.status.observedGeneration}=2")
	h.Eventually("the hook has ended", func() bool {
		pod := h.Get("pods", "{.items[0].metadata.name}")
		h.Command("kubectl", "patch", "pod", pod, "--subresource=status", "--type=merge", "-p", `{"status": {"phase": "Succeeded"}}`).Run()
		return !run.Running()
	})
	run.Wait().WantExit(0)
}

func TestMissingPermissionsStopTheRunFirst(t *testing.T) {
	h := lab.NewHelmLab(t, "helm")
	h.Namespace = h.As(append(lab.WatchRulesWithout("jobs"), lab.Allow("get create patch", "apps", "deployments"), lab.Allow("get list create update", "", "secrets"))...)
	h.Chart(lab.Deployment("web", lab.Idle()), lab.Hook("post-install", lab.Job("migrate", "true")))
	h.Upgrade("--atomic").WantExit(2).WantStderr(`create resource "jobs.batch" .*post-install hooks`, `delete resource "deployments.apps" .*to go back`)
	h.Run("-f", h.Manifest(lab.Deployment("web", lab.Idle()), lab.Settings("a"), lab.Job("migrate", "true"))).
		WantExit(5).WantStderr("nothing was changed", `create resource "configmaps"`, `get resource "configmaps"`, `create resource "jobs.batch"`)
	h.WantObjects("deploy,secret")

	// What is never sent needs no permission.
	h.Chart(lab.Deployment("web", lab.Idle()))
	h.Upgrade().WantExit(0)
	h.Chart(lab.Deployment("other", lab.Idle()))
	h.Upgrade().WantExit(0).WantStderr("cannot delete deployment.apps/web")
}

func TestAnUnchangedObjectNeedsNoPermissionToPatch(t *testing.T) {
	ns := lab.New(t)
	// The server respells the quantity, so only a closer look shows that there is nothing to patch.
	quota := lab.Object(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: team}, spec: {hard: {pods: "5"}}}`)
	ns.Apply(quota)
	ns.As(lab.Allow("get", "", "resourcequotas"), lab.Allow("get create", "", "configmaps secrets")).
		Run("-f", ns.Manifest(quota, lab.Settings("a"), lab.Secret("login", "k", "v"))).WantExit(0)
}

func TestADroppedCRDKeepsOtherPeoplesObjects(t *testing.T) {
	asManifestAndChart(t, func(h lab.HelmLab, deploy deployer) {
		deploy(all(h.WidgetCRD("{type: object}"), lab.Settings("a"))).Run().WantExit(0)
		h.Apply(widget("theirs", ""))
		deploy(all(lab.Settings("a"))).Run().WantExit(0).WantStderr(`widget\S+/theirs would go with it`)
		h.WantObjects("widgets."+h.Name+".example", "theirs")
	})
}

func TestADroppedResourceKeepsItsOperatorsClaim(t *testing.T) {
	asManifestAndChart(t, func(h lab.HelmLab, deploy deployer) {
		crd, widgets := h.WidgetCRD("{type: object}"), "widgets."+h.Name+".example"
		deploy(all(crd, widget("db", ""), widget("plain", ""))).Run().WantExit(0)
		claim := lab.Claim("data")
		claim.OwnerReferences = []metav1.OwnerReference{{APIVersion: h.Name + ".example/v1", Kind: "Widget", Name: "db", UID: types.UID(h.Get(widgets+"/db", "{.metadata.uid}"))}}
		h.Apply(claim)
		deploy(all(crd)).Run().WantExit(0).WantStderr("persistentvolumeclaim/data would go with it")
		h.WantObjects(widgets, "db")
	})
}

func TestAtomicNeverScalesClaimsAway(t *testing.T) {
	h := lab.NewHelmLab(t, "helm")
	db := lab.ClaimOwner("db")
	db.Spec.PersistentVolumeClaimRetentionPolicy.WhenScaled = "Delete"
	// Whether the pod can start is beside the point.
	db.Annotations = map[string]string{"rollout-watch/skip": "true"}
	h.Chart(db)
	h.Upgrade().WantExit(0)
	db.Spec.Replicas = new(int32(1))
	h.Chart(db)
	h.Upgrade("--atomic", "--gate=exec=false", "--grace=0").WantExit(1).WantOutput("keeps its 1 replicas", "Rollback: succeeded")
	h.WantField("sts/db", "{.spec.replicas}", "1")
}

func TestAnAutoscalersMinimumIsAwaited(t *testing.T) {
	asManifestAndChart(t, func(h lab.HelmLab, deploy deployer) {
		web := lab.Deployment("web")
		web.Spec.Replicas = nil
		run := deploy(all(web, autoscaler("web", "3", "1"))).Start()
		h.Eventually("the run has ended", func() bool {
			markReady(t, h.Namespace)
			return !run.Running()
		})
		run.Wait().WantExit(0).WantStdout("3/3 available")
	})
}

func autoscaler(name, least, wave string) runtime.Object {
	return lab.Object(`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: ` + name + `, annotations: {rollout-watch/wave: "` + wave + `"}},
  spec: {minReplicas: ` + least + `, maxReplicas: 9, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: ` + name + `}}}`)
}

func TestAnAutoscalerTakesOverTheLiveCount(t *testing.T) {
	for _, mode := range []string{"--server-side=false", "--server-side"} {
		t.Run(mode, func(t *testing.T) {
			asManifestAndChart(t, func(h lab.HelmLab, deploy deployer) {
				web := lab.Deployment("web", lab.Replicas(3), lab.Annotation("rollout-watch/skip", "true"))
				deploy(all(web), mode).Run().WantExit(0)
				web.Spec.Replicas = nil
				// The autoscaler has no metrics, so it leaves any count from its minimum up as it is.
				for range 2 {
					deploy(all(web, autoscaler("web", "1", "0")), mode).Run().WantExit(0).WantNoOutput("shrink", "revision 3")
					h.WantField("deploy/web", "{.spec.replicas}", "3")
				}
			})
		})
	}
}

func TestTheCRDsFolderIsPartOfThePlan(t *testing.T) {
	h := lab.NewHelmLab(t, "helm")
	chart := func(fields string, objects ...runtime.Object) {
		h.Write("chart/crds/widget.yaml", lab.YAML(h.WidgetCRD("{type: object, properties: {"+fields+"}}")))
		h.Chart(objects...)
	}
	const size, colour = "size: {type: integer}", "colour: {type: string}"
	chart(size, widget("w", "size: 1"))
	h.Write("chart/templates/lookup.yaml", `{{ if lookup "$NS.example/v1" "Widget" .Release.Namespace "none" }}{{ fail "found" }}{{ end }}`)
	h.Upgrade("--post-renderer=false").WantExit(2)
	h.Upgrade().WantExit(0)

	chart(size+","+colour, widget("w", "size: 1"))
	h.HelmPlugin("diff", "app", "./chart", "--upgrade-crds", "--exit-code").Run().WantExit(7).WantStdout(`^~ customresourcedefinition\S+ changed`)
	chart(size+","+colour, widget("w", "size: 1, colour: red"))
	h.Upgrade().WantExit(2).WantStderr(`would lose spec\.colour.*--upgrade-crds`)
	chart(size+","+colour, widget("w", "size: 1"), service("{port: 99999}"))
	h.Upgrade("--upgrade-crds").WantExit(2).WantStderr("99999")
}

func TestAFailedInstallRunsItsHooksAgain(t *testing.T) {
	h := lab.NewHelmLab(t, "helm")
	first := lab.Hook("pre-install", lab.Job("first", "true", lab.Idle()))
	h.Chart(first, lab.Hook("post-install", lab.Job("seed", "true", lab.PodsRefused())), lab.Settings("{{ .Release.IsInstall }}x"))
	h.Upgrade().WantExit(1).WantStdout("first created")
	h.Upgrade().WantExit(1).WantOutput(`job "seed" failed`).WantNoOutput("first created")
	h.Chart(first, lab.Hook("post-install", lab.Job("seed", "true", lab.Idle())), lab.Settings("{{ .Release.IsInstall }}x"))
	h.Upgrade().WantExit(0).WantStdout("seed created").WantNoOutput("first created")
	h.Want("the setting", h.Setting(), "truex")
	h.WantHistory("1:failed 2:failed 3:deployed")
}

func TestDiffCountsAFailedTestAsWorkToDo(t *testing.T) {
	h := lab.NewHelmLab(t, "helm")
	diff := func() *lab.Result { return h.HelmPlugin("diff", "app", "./chart", "--exit-code").Run() }
	h.Chart(lab.Settings("a"), lab.Hook("test", lab.Job("smoke", "true", lab.PodsRefused())))
	h.Upgrade().WantExit(0)
	diff().WantExit(0)
	h.Upgrade("--test").WantExit(1)
	diff().WantExit(7).WantStdout("has not passed its tests at revision 1")
}

func TestHelmRollsBackToTheLastGoodRevision(t *testing.T) {
	h := lab.NewHelmLab(t, "helm")
	rollback := func() *lab.Command { return h.HelmPlugin("rollback", "app", "--to-last-good") }
	h.Chart(lab.Deployment("web"))
	h.PlainUpgrade()
	rollback().Run().WantExit(2).WantStderr("nothing shows which revision")
	h.Eventually("the pod is available", func() bool {
		markReady(t, h.Namespace)
		return h.Get("deploy/web", "{.status.availableReplicas}") == "1"
	})
	rollback().Run().WantExit(0).WantStdout("nothing to go back from")
	// Helm records both as deployed, though neither gets a pod.
	for _, image := range []string{lab.V2, lab.V3} {
		h.Chart(lab.Deployment("web", lab.Image(image), lab.PodsRefused()))
		h.PlainUpgrade()
	}
	rollback().Run().WantExit(0).WantStdout("as a rollback to revision 1")
	h.WantField("deploy/web", lab.ImageField, lab.V1)
}

func TestAnObjectThatIsBeingDeletedIsCreatedAnew(t *testing.T) {
	asManifestAndChart(t, func(h lab.HelmLab, deploy deployer) {
		deploy(all(lab.Settings("a"))).Run().WantExit(0)
		h.Kubectl("patch", "cm/settings", "-p", `{"metadata":{"finalizers":["lab.example/hold"]}}`)
		h.Kubectl("delete", "cm/settings", "--wait=false")
		run := deploy(all(lab.Settings("a"))).Start().WaitFor("Waiting for configmap/settings to be deleted")
		h.Kubectl("patch", "cm/settings", "--type=merge", "-p", `{"metadata":{"finalizers":null}}`)
		run.Wait().WantExit(0).WantStdout("configmap/settings created")
		h.WantField("cm/settings", "{.data.value}{.metadata.deletionTimestamp}", "a")
	})
}
