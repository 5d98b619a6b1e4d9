//go:build e2e

package e2e

import (
	"net/http"
	"strings"
	"syscall"
	"testing"

	corev1 "k8s.io/api/core/v1"

	"github.com/rollout-watch/kubectl-rollout-watch/test/lab"
)

func TestRollbackRestoresConfigWhileOldPodsServe(t *testing.T) {
	for _, mode := range []string{"--server-side=false", "--server-side"} {
		t.Run(mode, func(t *testing.T) {
			ns := lab.New(t)
			version := func(value, image string) string {
				return ns.Manifest(lab.ConfigMap("settings", "k", value), lab.Secret("token", value, value), lab.Deployment("web", usesConfig("settings"), lab.Image(image)))
			}
			ns.Run("-f", version("old", lab.V1), mode).WantExit(0)
			pod := ns.Kubectl("get", "pods", "-o", "name")
			const serving = `{.metadata.deletionTimestamp}{.status.conditions[?(@.type=="Ready")]}`
			before := ns.Get(pod, serving)

			broken := version("new", lab.NoSuchTag)
			ns.Run("-f", broken, mode, "--rollback-on-failure").WantExit(1).WantOutput(`(?s)not found.*configmap/settings rolled back`, "Rollback: succeeded").
				WantNoOutput("rollout-watch undo", "going back")
			wantField(t, ns, "cm/settings", "{.data}", `{"k":"old"}`)
			wantField(t, ns, "secret/token", "{.data}", `{"old":"b2xk"}`)
			wantField(t, ns, "deploy/web", imageField, lab.V1)
			wantField(t, ns, pod, serving, before)

			// The same manifest is a real change again, and a field that it lacks is removed again.
			ns.Run("-f", broken, mode).WantExit(1).WantNoOutput("unchanged")
			wantField(t, ns, "secret/token", "{.data}", `{"new":"bmV3"}`)
		})
	}
}

// The post-check plays someone else, who acts between the run's writes and its rollback.
func TestRollbackKeepsWhatOthersChanged(t *testing.T) {
	ns := lab.New(t)
	version := func(value, image string, replicas int32) string {
		return ns.Manifest(lab.ConfigMap("contested", "k", value), lab.ConfigMap("shared", "k", value), lab.Deployment("web", lab.Image(image), lab.Replicas(replicas)))
	}
	ns.Kubectl("apply", "-f", version("old", lab.V1, 2))
	ns.Run("-f", version("new", lab.V2, 0), "--rollback-on-failure", "--post-check", `
		kubectl patch cm/contested -p '{"data":{"k":"theirs"}}'
		kubectl patch cm/shared -p '{"data":{"added":"theirs"}}'
		kubectl scale deploy/web --replicas=1; false`).WantExit(1).WantOutput("incomplete: configmap/contested.*someone else has changed data.k")
	wantField(t, ns, "cm/contested", "{.data}", `{"k":"theirs"}`)
	wantField(t, ns, "cm/shared", "{.data}", `{"added":"theirs","k":"old"}`)
	wantField(t, ns, "deploy/web", "{.spec.replicas} "+imageField, "1 "+lab.V1)

	ns.Run("-f", version("new", lab.V2, 0), "--rollback-on-failure", "--post-check", "kubectl set image deploy/web app="+lab.V3+"; false").
		WantOutput("nothing was rolled back")
	wantField(t, ns, "deploy/web", imageField, lab.V3)
	wantField(t, ns, "cm/shared", "{.data.k}", "new")
}

func TestSupersededRunIsNotRolledBack(t *testing.T) {
	ns := lab.New(t)
	ns.Apply(lab.ConfigMap("settings", "k", "old"), lab.Deployment("web", idle))
	run := ns.Start("--rollback-on-failure", "-f", ns.Manifest(lab.ConfigMap("settings", "k", "new"), lab.Deployment("web", lab.Gated(lab.Serve)))).WaitFor("web configured")
	ns.Kubectl("set", "image", "deploy/web", "app="+lab.V3)
	run.Wait().WantExit(6).WantNoOutput("rolled back")
	wantField(t, ns, "cm/settings", "{.data.k}", "new")
	wantField(t, ns, "deploy/web", imageField, lab.V3)
}

// The run leaves the pod template as it is, and the post-check plays someone else.
func TestRollbackTellsAReloadFromAnotherRollout(t *testing.T) {
	ns := lab.New(t)
	web := lab.Deployment("web", idle, usesConfig("settings"))
	ns.Apply(lab.ConfigMap("settings", "k", "old"), web)
	web.Spec.MinReadySeconds = 1
	failAfter := func(theirs string) *lab.Result {
		return ns.Run("-f", ns.Manifest(lab.ConfigMap("settings", "k", "new"), web), "--rollback-on-failure", "--post-check", theirs+"; false").WantExit(1)
	}
	failAfter("kubectl set env deploy/web RELOADED=1").WantOutput("Rollback: succeeded")
	wantField(t, ns, "cm/settings", "{.data.k}", "old")
	failAfter("kubectl set image deploy/web app=" + lab.V3).WantOutput("nothing was rolled back: .*replaced its pod template")
	wantField(t, ns, "cm/settings", "{.data.k}", "new")
}

func TestRollbackFreesAStatefulSet(t *testing.T) {
	ns := lab.New(t)
	ns.Deploy(lab.StatefulSet("db"))
	ns.Run("set-image", "sts/db", "app="+lab.NoSuchTag, "--rollback-on-failure").WantExit(1).WantOutput("pod/db-0 deleted", "Rollback: succeeded")
	wantField(t, ns, "pod/db-0", "{.spec.containers[0].image} {.status.containerStatuses[0].ready}", lab.V1+" true")
}

func TestRollbackToAnUnhealthyState(t *testing.T) {
	ns := lab.New(t)
	ns.Apply(lab.Deployment("web", lab.Image(lab.NoSuchTag)))
	ns.Run("set-image", "deploy/web", "app="+lab.NoSuchTag+"-either", "--rollback-on-failure").WantExit(1).WantOutput("earlier state was not healthy either")
	wantField(t, ns, "deploy/web", imageField, lab.NoSuchTag)
}

func TestRollbackAfterAStall(t *testing.T) {
	ns := lab.New(t)
	ns.Apply(lab.Deployment("web", idle))
	// The annotation is rolled back too, so the short limit does not apply to the rollback.
	stuck := lab.Deployment("web", lab.NeverReady(), lab.Annotation("rollout-watch/stall-timeout", "2s"))
	ns.Run("-f", ns.Manifest(stuck), "--rollback-on-failure").WantExit(3).WantOutput("Rollback: succeeded")
	wantField(t, ns, "deploy/web", "{.spec.replicas}{.spec.template.spec.containers[0].command}", "0")
}

// The post-check takes away what the earlier state needs, which was healthy until then.
func TestRollbackThatFails(t *testing.T) {
	ns := lab.New(t)
	ns.Deploy(lab.ConfigMap("settings", "k", "v"), lab.Deployment("web", usesConfig("settings")))
	ns.Run("scale", "deploy/web", "--replicas=0", "--rollback-on-failure", "--grace=0", "--post-check=kubectl delete cm/settings; false").
		WantExit(1).WantOutput(`(?s)but the rollback failed: .*settings`)
	wantField(t, ns, "deploy/web", "{.spec.replicas}", "1")
}

func TestRollbackAfterTheDeadline(t *testing.T) {
	ns := lab.New(t)
	ns.Apply(lab.Deployment("web", idle))
	ns.Run("-f", ns.Manifest(withOtherSelector(lab.Deployment("web", lab.NeverReady()))), "--recreate", "--rollback-on-failure", "--timeout=10s").
		WantExit(4).WantOutput("Rollback: succeeded")
	wantField(t, ns, "deploy/web", "{.spec.replicas} {.spec.selector.matchLabels}", `0 {"app":"web"}`)
}

func TestRollbackOutwaitsARecreatesDeletion(t *testing.T) {
	ns := lab.New(t)
	ns.Apply(lab.Deployment("web", idle, func(w *lab.Workload) { w.Meta.Finalizers = []string{"example.com/hold"} }))
	release := func() { ns.Kubectl("patch", "deploy/web", "--type=merge", "-p", `{"metadata":{"finalizers":null}}`) }
	defer release()
	run := ns.Start("-f", ns.Manifest(withOtherSelector(lab.Deployment("web", idle))), "--recreate", "--rollback-on-failure", "--timeout=10s").
		WaitFor("still being deleted")
	release()
	run.Wait().WantExit(4).WantOutput("Rollback: succeeded")
	wantField(t, ns, "deploy/web", "{.metadata.deletionTimestamp}{.spec.selector.matchLabels}", `{"app":"web"}`)
}

func TestRollbackNeverScalesClaimsAway(t *testing.T) {
	ns := lab.New(t)
	db := claimOwner("db")
	db.Spec.PersistentVolumeClaimRetentionPolicy.WhenScaled = "Delete"
	ns.Apply(db)
	db.Spec.Replicas, db.Spec.Template.Spec.Containers[0].Image = new(int32(1)), lab.V2
	// Whether the pod can start is beside the point.
	db.Annotations = map[string]string{"rollout-watch/skip": "true"}
	run := ns.Start("-f", ns.Manifest(db), "--rollback-on-failure", "--post-check=false").WaitFor("(?s)keeps its 1 replicas.*db rolled back")
	wantField(t, ns, "sts/db", "{.spec.replicas} "+imageField, "1 "+lab.V1)
	run.Signal(syscall.SIGTERM).Wait()
}

func TestDeadlineDuringPruningIsNotRolledBack(t *testing.T) {
	ns := lab.New(t)
	ours := lab.Label("set", "ours")
	ns.Apply(lab.Deployment("web", idle, ours), lab.Deployment("old", idle, ours))
	through, proxy := ns.Proxied()
	proxy.Inject(lab.Hang().When(func(r *http.Request) bool { return r.Method == http.MethodDelete }))
	through.Run("-f", ns.Manifest(lab.Deployment("web", idle, ours, lab.Image(lab.V2))), "-n", ns.Name, "--rollback-on-failure", "--timeout=10s",
		"--prune", "-l", "set=ours", "--prune-allowlist=apps/v1/Deployment").WantExit(4).WantOutput("pruning did not").WantNoOutput("Rollback")
	wantField(t, ns, "deploy/web", imageField, lab.V2)
}

func TestRestoredSecretIsNotQuoted(t *testing.T) {
	ns := lab.New(t)
	ns.Apply(lab.Secret("db", "password", secretMarker))
	through, proxy := ns.Proxied()
	proxy.Inject(func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
		if r.Header.Get("Content-Type") == "application/merge-patch+json" && strings.Contains(r.URL.Path, "/secrets/") {
			w.Header().Add("Warning", `299 - "weak password `+secretMarker+`"`)
		}
		next(w, r)
	})
	through.Run("-f", ns.Manifest(lab.Secret("db", "password", "changed"), lab.Deployment("web", idle)), "--rollback-on-failure", "--post-check=false").
		WantExit(1).WantOutput(`weak password \[redacted\]`).WantNoOutput(secretMarker)
}

func TestCleanupKeepsAResourceThatOnlyChangedItsVersion(t *testing.T) {
	ns := lab.New(t)
	crd := widgetCRD(t, ns, "{type: object}")
	ns.Run("--server-side", "-f", ns.Manifest(crd, lab.Object("{apiVersion: $NS.example/v1, kind: Widget, metadata: {name: w}}"))).WantExit(0)
	spec, _ := crd.Object["spec"].(map[string]any)
	versions, _ := spec["versions"].([]any)
	spec["versions"] = append(versions, lab.Object("{kind: K, v2: {name: v2, served: true, storage: false, schema: {openAPIV3Schema: {type: object}}}}").Object["v2"])
	ns.Run("--server-side", "--cleanup-on-fail", "--post-check=false", "-f", ns.Manifest(
		crd, lab.Object("{apiVersion: $NS.example/v2, kind: Widget, metadata: {name: w}}"), lab.Deployment("web", idle),
	)).WantExit(1).WantOutput("web deleted")
	wantObjects(t, ns, "widgets."+ns.Name+".example", "w")
}

func TestCleanupKeepsWhatAnUnfinishedJobNeeds(t *testing.T) {
	ns := lab.New(t)
	const rbac = "apiVersion: rbac.authorization.k8s.io/v1"
	ns.Run("--cleanup-on-fail", "-f", ns.Manifest(
		lab.Object("{apiVersion: v1, kind: ServiceAccount, metadata: {name: migrator}, imagePullSecrets: [{name: accounts}]}"),
		lab.Object("{"+rbac+", kind: Role, metadata: {name: role}}"),
		lab.Object("{"+rbac+", kind: RoleBinding, metadata: {name: binding}, roleRef: {kind: Role, name: role}, subjects: [{kind: ServiceAccount, name: migrator}]}"),
		lab.ConfigMap("settings", "k", "v"), lab.Secret("accounts", "k", "v"), lab.Secret("pods", "k", "v"), lab.Secret("unused", "k", "v"),
		lab.Job("migrate", "sleep 3600", usesConfig("settings"), func(w *lab.Workload) {
			w.Template.Spec.ServiceAccountName = "migrator"
			w.Template.Spec.ImagePullSecrets = []corev1.LocalObjectReference{{Name: "pods"}}
		}),
		lab.Deployment("web", lab.Image(lab.NoSuchTag)),
	)).WantExit(1).WantCount(6, `job "migrate" still uses it`)
	wantObjects(t, ns, "cm,secret,role,rolebinding,deploy", "settings", "accounts", "pods", "role", "binding")
	wantField(t, ns, "serviceaccount/migrator", "{.metadata.name}", "migrator")
}

func TestCleanupOnFail(t *testing.T) {
	ns := lab.New(t)
	claim := lab.Object("{apiVersion: v1, kind: PersistentVolumeClaim, metadata: {name: data}, spec: {accessModes: [ReadWriteOnce], resources: {requests: {storage: 1Mi}}}}")
	ns.Run("-f", ns.Manifest(lab.Deployment("stays", lab.Image(lab.NoSuchTag))), "--rollback-on-failure").WantExit(1).WantOutput("--cleanup-on-fail")

	ns.Run("--cleanup-on-fail", "-f", ns.Manifest(
		lab.ConfigMap("settings", "k", "v"), lab.Deployment("web", usesConfig("settings"), lab.Image(lab.NoSuchTag)),
		lab.ConfigMap("needed", "k", "v"), lab.Deployment("stays", idle, usesConfig("needed")),
		claim, claimOwner("db"), lab.Job("migrate", "true"),
	)).WantExit(1).WantOutput("would delete its claims", `deployment "stays" still uses it`)
	wantObjects(t, ns, "cm,deploy,sts,pvc,job", "needed", "stays", "db", "data", "migrate")
	if pods := ns.Kubectl("get", "pods", "-l", "app=web", "-o", "name"); pods != "" {
		t.Errorf("%s is still there", pods)
	}
}

// The post-check replaces a pod while the failed ConfigMap is in place.
func TestRollbackNamesPodsThatKeepTheFailedConfig(t *testing.T) {
	ns := lab.New(t)
	ns.Deploy(lab.ConfigMap("settings", "k", "old"), lab.Deployment("web", idle),
		lab.Deployment("replaced", usesConfig("settings"), lab.NoProbe()), lab.Deployment("untouched", usesConfig("settings"), lab.NoProbe()))
	run := ns.Run("-f", ns.Manifest(lab.ConfigMap("settings", "k", "new"), lab.Deployment("web", idle, lab.Image(lab.V2))), "--rollback-on-failure",
		"--post-check", "kubectl rollout-watch restart deploy/replaced -q; false").WantExit(1).WantOutput("Rollback: succeeded")
	run.WantCount(1, "failed content").
		WantStderr(`^Warning: pod/replaced-\S+ started before configmap "settings" was restored.* restart deployment/replaced -n ` + ns.Name)
}

func TestAFailedCheckIsExplainedBeforeTheRollback(t *testing.T) {
	ns := lab.New(t)
	ns.Apply(lab.Deployment("a", idle), lab.Deployment("b", idle))
	// One pipe for both streams keeps their order.
	ns.Command("sh", "-c", `kubectl rollout-watch restart deploy/a --rollback-on-failure --post-check 'echo no answer; false' 2>&1`).Run().
		WantExit(1).WantStdout(`^Warning: going back: the post-check of deployment "a" failed .*no answer\n(?s:.*)a rolled back`)
	ns.Run("restart", "deploy/a", "deploy/b", "--rollback-on-failure", "--sequential", "--check-retries=1", "-o", "json",
		"--pre-check", `[ "$ROLLOUT_WATCH_NAME" = a ]`).WantExit(1).WantStdout(`"type":"warning".*going back: the pre-check(?s:.*)"type":"changed".*"rolled back"`)
}
