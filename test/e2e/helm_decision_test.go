//go:build e2e

package e2e

import (
	"syscall"
	"testing"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/rollout-watch/kubectl-rollout-watch/test/lab"
)

// A test for each row of the decision table in docs/helm.md.

func TestHelmInstallsWhatIsAbsent(t *testing.T) {
	underBothHelms(t, func(h helmLab) {
		h.chart(lab.Deployment("web"))
		h.Write("chart/templates/NOTES.txt", "Welcome to {{ .Release.Name }}")
		h.plugin("upgrade", "app", "./chart").Run().WantExit(2).WantStderr("does not exist; add --install")
		h.upgrade("--wait", "--wait-for-jobs").WantExit(0).
			WantStdout("does not exist: installing it", "^deployment.apps/web created", "Welcome to app", "deployed at revision 1")
		h.want("the available pods", h.Get("deploy/web", "{.status.availableReplicas}"), "1")

		h.plain("uninstall", "app", "--keep-history")
		h.chart(helmSettings("a"))
		h.upgrade().WantExit(0).WantStdout("was uninstalled: installing it")
		h.wantHistory("1:uninstalled 2:deployed")
	})
}

func TestHelmMakesNoRevisionForNoChange(t *testing.T) {
	underBothHelms(t, func(h helmLab) {
		respelled := lab.Object(`{apiVersion: v1, kind: ResourceQuota, metadata: {name: team}, spec: {hard: {cpu: 0.5, memory: 1024Mi}}}`)
		h.chart(helmIdle(), helmSettings("n{{ .Values.count }}"), respelled, helmHook("pre-upgrade", lab.ConfigMap("hook", "a", "b")))
		h.plainUpgrade("--set", "count=3")
		h.want("the steps", helmSteps(h.upgrade("--set", "count=3", "--history-max=1", "-o", "json").WantExit(0).WantStdout("is unchanged")), "check:succeeded")
		h.wantHistory("1:deployed")
		h.want("whether the hook ran", h.exists("configmaps", "hook"), false)

		h.upgrade("--always-upgrade").WantExit(0).WantStdout("because of --always-upgrade", "deployment.apps/web unchanged")
		h.wantHistory("1:superseded 2:deployed")

		h.Kubectl("patch", "cm/settings", "-p", `{"data": {"value": "edited"}}`)
		h.Kubectl("delete", "deploy/web")
		h.upgrade("--force-conflicts").WantExit(0).WantStdout("in the cluster: deployment.apps/web is missing, configmap/settings was changed")
		h.want("the setting", h.setting(), "n3")
	})
}

func TestHelmPrintsTheNewNotesOfAnUnchangedRelease(t *testing.T) {
	h := newHelmLab(t, "helm")
	h.chart(helmSettings("a"))
	h.Write("chart/templates/NOTES.txt", "Old advice")
	h.plainUpgrade()
	h.Write("chart/templates/NOTES.txt", "New advice")
	h.upgrade().WantExit(0).WantStdout("is unchanged", "New advice").WantNoOutput("Old advice")
}

func TestHelmNamesWhatChanges(t *testing.T) {
	underBothHelms(t, func(h helmLab) {
		login := &corev1.Secret{StringData: map[string]string{"password": "{{ .Values.db.password }}"}}
		login.Name = "login"
		h.chart(helmIdle(), login, lab.ConfigMap("dropped", "a", "b"))
		h.plainUpgrade("--set", "db.password=marker-old")
		h.chart(helmIdle(), login, helmSettings("a"))
		h.upgrade("--set", "db.password=marker-new", "--description", "Rotate").WantExit(0).WantNoOutput("marker").WantStdout(
			"differs from revision 1: upgrading it", "values: db.password changed",
			"objects: configmap/dropped removed, configmap/settings added, secret/login changed",
			"^secret/login configured", "^configmap/dropped deleted")
		h.Command(h.helm, "history", "app").Run().WantStdout(`^1\s.*superseded`, `^2\s.*deployed.*Rotate`)
	})
}

func TestHelmWaitsForAnotherOperation(t *testing.T) {
	underBothHelms(t, func(h helmLab) {
		h.chart(lab.Deployment("web", lab.Gated(lab.Serve)))
		other := h.holdPending()
		h.upgrade("--timeout=8s").WantExit(4).WantStderr("still pending-install")
		ours := h.upgradeCommand().Start().WaitFor("is pending-install at revision 1: waiting")
		h.OpenGate()
		other.Wait().WantExit(0)
		ours.Wait().WantExit(0).WantStdout("is unchanged")
		h.wantHistory("1:deployed")
	})
}

func TestHelmWaitsForAnUninstall(t *testing.T) {
	underBothHelms(t, func(h helmLab) {
		h.chart(helmSettings("a"), helmHook("pre-delete", lab.Job("farewell", "", lab.Gated("true"))))
		h.plainUpgrade()
		other := h.Command(h.helm, "uninstall", "app").Start()
		h.Eventually("the uninstall has begun", func() bool { return h.history() == "1:uninstalling" })
		ours := h.upgradeCommand().Start().WaitFor("is uninstalling at revision 1: waiting")
		h.OpenGate()
		other.Wait().WantExit(0)
		ours.Wait().WantExit(0).WantStdout("does not exist: installing it")
		h.want("the setting", h.setting(), "a")
	})
}

func TestHelmUpgradesOverAStuckRelease(t *testing.T) {
	underBothHelms(t, func(h helmLab) {
		h.chart(lab.Deployment("web", helmUnschedulable()))
		h.holdPending().Signal(syscall.SIGKILL).Wait()
		h.upgrade("--stuck-after=1ms", "--protected=halt").WantExit(1).WantStderr("is stuck.*protected")
		h.upgrade("--stuck-after=1ms", "--protected=continue").WantExit(0).WantStderr("^Warning: .*is stuck.*protected")
		h.Write("chart/templates/app.yaml", "{{ fail \"broken chart\" }}")
		h.upgrade("--stuck-after=1ms").WantExit(2).WantStderr("broken chart")
		h.wantHistory("1:pending-install")

		h.chart(helmIdle())
		h.upgrade("--stuck-after=1ms").WantExit(0).WantStdout("is stuck .*: upgrading over it", "revision 1 is marked as failed")
		h.wantHistory("1:failed 2:deployed")
	})
}

func TestHelmPurgesAStuckRelease(t *testing.T) {
	h := newHelmLab(t, "helm")
	h.chart(lab.Deployment("web", helmUnschedulable()))
	h.holdPending().Signal(syscall.SIGKILL).Wait()
	h.chart(helmSettings("a"))
	run := h.upgrade("--stuck-after=1ms", "--purge-failed", "-o", "json").WantExit(0).WantStdout("is stuck")
	h.want("the steps", helmSteps(run), "purge:succeeded install:succeeded")
	h.wantHistory("1:deployed")
	h.want("whether the Deployment exists", h.exists("deployments", "web"), false)
}

func TestHelmTakesOverWhenOurHeartbeatStops(t *testing.T) {
	underBothHelms(t, func(h helmLab) {
		h.chart(lab.Deployment("web", helmUnschedulable()))
		h.upgradeCommand().Start().WaitFor("web created").Signal(syscall.SIGKILL).Wait()
		record := h.records()[0]
		beat, err := time.Parse(time.RFC3339, record.Annotations["rollout-watch/heartbeat"])
		h.must(err)

		h.chart(helmIdle())
		next := h.upgradeCommand().Start().WaitFor("waiting for that operation")
		h.Kubectl("annotate", "secret", record.Name, "--overwrite", "rollout-watch/heartbeat="+beat.Add(-2*time.Minute).Format(time.RFC3339))
		next.Wait().WantExit(0).WantStdout("has been silent for 2m")
		h.wantHistory("1:failed 2:deployed")
		for _, record := range h.records() {
			h.want("the number of annotations on a closed record", len(record.Annotations), 0)
		}
	})
}

// Helm itself patches from the deployed revision alone, and so keeps whatever a failed one added.
func TestHelmUpgradesOverAFailedRelease(t *testing.T) {
	underBothHelms(t, func(h helmLab) {
		h.chart(helmIdle())
		h.plainUpgrade()
		h.chart(lab.Deployment("web", helmBadImage(), lab.Env("BAD", "1")), helmSettings("a"))
		h.upgrade().WantExit(1).WantOutput("no-such-tag.*not found", "revision 2 is recorded as failed")
		h.Command(h.helm, "history", "app").Run().WantStdout(`^2\s.*failed.*Upgrade failed: deployment "web".*ImageNotFound`)

		h.chart(helmIdle())
		h.upgrade("--protected=halt").WantExit(1).WantStderr("is failed at revision 2 and protected.*ImageNotFound")
		h.upgrade("--protected=continue", "--strict").WantExit(0).WantStderr("^Warning: .*protected")
		h.wantHistory("1:deployed 2:failed")

		h.upgrade("--purge-failed").WantExit(0).WantStdout("upgrading over it, since --purge-failed spares")
		h.wantHistory("1:superseded 2:failed 3:deployed")
		h.want("the failed revision's variable", h.Get("deploy/web", "{..env}"), "")
		h.want("whether its ConfigMap exists", h.exists("configmaps", "settings"), false)
	})
}

func TestHelmPurgesAFailedRelease(t *testing.T) {
	underBothHelms(t, func(h helmLab) {
		claim, settings := helmClaim(), helmSettings("{{ .Values.colour }}")
		h.chart(lab.Deployment("web", helmBadImage()), claim, settings)
		h.upgrade("--set", "colour=red").WantExit(1)
		deployment, data := h.uid("deployments", "web"), h.uid("persistentvolumeclaims", "data")

		h.Write("chart/templates/app.yaml", "{{ fail \"broken chart\" }}")
		h.upgrade("--purge-failed").WantExit(2)
		h.wantHistory("1:failed")

		h.chart(helmIdle(), claim, settings)
		purge := h.upgrade("--purge-failed", "--reuse-values", "-o", "json").WantExit(0).WantStdout("was never deployed", "persistentvolumeclaim/data is kept")
		h.want("the steps", helmSteps(purge), "purge:succeeded install:succeeded")
		h.wantHistory("1:deployed")
		h.want("whether the Deployment is new", h.uid("deployments", "web") != deployment, true)
		h.want("the claim", h.uid("persistentvolumeclaims", "data"), data)
		h.want("the reused value", h.setting(), "red")

		h.chart(lab.Deployment("web", helmBadImage()), claim)
		h.upgrade().WantExit(1)
		h.chart(helmIdle(), claim)
		h.upgrade("--purge-failed=always").WantExit(0)
		h.wantHistory("1:deployed")
		h.want("the claim", h.uid("persistentvolumeclaims", "data"), data)
	})
}

func TestHelmPurgeNeverLosesClaims(t *testing.T) {
	underBothHelms(t, func(h helmLab) {
		h.chart(helmClaimOwner(), helmRefusedHook())
		h.upgrade().WantExit(5)
		h.upgrade("--purge-failed").WantExit(2).WantStderr(`would delete the claims of statefulset "db"`)
		h.wantHistory("1:failed")
	})
}

func TestHelmPurgeNeverLosesAClaimThatIsAHook(t *testing.T) {
	h := newHelmLab(t, "helm")
	claim := helmHook("pre-install", helmClaim())
	h.chart(claim, helmSettings("a"), helmRefusedHook())
	h.upgrade().WantExit(5)
	data := h.uid("persistentvolumeclaims", "data")
	h.chart(claim, helmSettings("a"))
	h.upgrade("--purge-failed").WantExit(2).WantStderr("would run the hook persistentvolumeclaim/data again")
	h.wantHistory("1:failed")
	h.upgrade().WantExit(0)
	h.want("the claim", h.uid("persistentvolumeclaims", "data"), data)
}

func helmClaim() *corev1.PersistentVolumeClaim {
	claim := &corev1.PersistentVolumeClaim{}
	claim.Name, claim.Spec.AccessModes = "data", []corev1.PersistentVolumeAccessMode{corev1.ReadWriteOnce}
	claim.Spec.Resources.Requests = corev1.ResourceList{corev1.ResourceStorage: resource.MustParse("1Mi")}
	return claim
}

// helmClaimOwner is a StatefulSet that takes its claims along when it is deleted.
func helmClaimOwner() *appsv1.StatefulSet {
	set := lab.StatefulSet("db", lab.Replicas(0))
	set.Spec.VolumeClaimTemplates = []corev1.PersistentVolumeClaim{*helmClaim()}
	set.Spec.PersistentVolumeClaimRetentionPolicy = &appsv1.StatefulSetPersistentVolumeClaimRetentionPolicy{WhenDeleted: "Delete"}
	return set
}

// helmRefusedHook fails a revision with exit 5, once its objects are written.
func helmRefusedHook() *corev1.ConfigMap {
	return helmHook("post-install,post-upgrade", lab.ConfigMap("Not A Name", "a", "b"))
}
