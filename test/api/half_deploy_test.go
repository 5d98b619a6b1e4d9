//go:build e2e

package api

import (
	"net/http"
	"strings"
	"sync/atomic"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/rollout-watch/kubectl-rollout-watch/test/lab"
)

func isDryRun(r *http.Request) bool { return r.URL.Query().Has("dryRun") }

func passOn(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) { next(w, r) }

func service(ports string) runtime.Object {
	return lab.Object("{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [" + ports + "]}}")
}

func TestInvalidObjectStopsTheRunBeforeAnyWrite(t *testing.T) {
	ns := lab.New(t)
	ns.Apply(lab.Settings("old"), lab.Deployment("web", lab.Idle()))
	renamed := ns.Manifest(lab.Settings("new"), lab.WithOtherSelector(lab.Deployment("web", lab.Idle())))
	for _, mode := range []string{"--server-side=false", "--server-side"} {
		ns.Run("-f", renamed, mode).WantExit(2).WantStderr(`nothing was changed.*spec\.selector\.matchLabels\..*immutable`)
	}
	ns.Run("-f", renamed, "--preflight=false").WantExit(5).WantStderr("stopped part way")
	ns.WantField("cm/settings", "{.data.value}", "new")
}

func TestHelmInvalidObjectStopsTheRunBeforeAnyWrite(t *testing.T) {
	h := lab.NewHelmLab(t, "helm")
	h.Chart(lab.Settings("old"), lab.Deployment("web", lab.RefusedByServer()))
	h.Upgrade().WantExit(2).WantStderr("spec.replicas")
	h.Chart(lab.Settings("old"), lab.Deployment("web", lab.Idle()))
	h.Upgrade().WantExit(0)
	renamed := lab.WithOtherSelector(lab.Deployment("web", lab.Idle()))
	h.Chart(lab.Settings("new"), renamed)
	h.Upgrade().WantExit(2).WantStderr("immutable")

	hook := lab.Hook("pre-upgrade", lab.ConfigMap("hook", "k", "v"))
	h.Chart(hook, lab.Settings("old"), lab.Deployment("web", lab.RefusedByServer()))
	h.Upgrade().WantExit(2).WantStderr("spec.replicas")
	h.WantHistory("1:deployed")
	// A hook could delete the Deployment, so its selector is no reason to stop.
	h.Chart(hook, lab.Settings("old"), renamed)
	h.Upgrade().WantExit(5).WantStdout("configmap/hook created")
}

func TestDefaultPreflightAsksOnlyAboutWhatChanges(t *testing.T) {
	h := lab.NewHelmLab(t, "helm")
	through, proxy := h.Proxied()
	var dryRuns atomic.Int32
	proxy.Inject(lab.Fault(passOn).Counted(&dryRuns).When(isDryRun))
	for name, deploy := range map[string]func(objects ...runtime.Object) *lab.Result{
		"client": func(objects ...runtime.Object) *lab.Result { return through.Run("-f", h.Manifest(objects...)) },
		"server": func(objects ...runtime.Object) *lab.Result {
			return through.Run("-f", h.Manifest(objects...), "--server-side")
		},
		"helm": func(objects ...runtime.Object) *lab.Result {
			h.Chart(objects...)
			return through.Run("helm", "upgrade", "--install", "app", "./chart")
		},
	} {
		for _, step := range []struct {
			a, b string
			want int32
		}{{"1", "1", 3}, {"2", "1", 0}, {"3", "2", 2}} {
			dryRuns.Store(0)
			run := deploy(lab.ConfigMap(name+"-a", "k", step.a), lab.ConfigMap(name+"-b", "k", step.b), lab.Deployment(name, lab.Idle())).WantExit(0)
			if got := dryRuns.Load(); got != step.want {
				run.Fatalf("%s: %d dry runs, want %d", name, got, step.want)
			}
		}
	}
}

func TestDefaultPreflightPassesWhatTheRunMayCure(t *testing.T) {
	ns := lab.New(t)
	through, proxy := ns.Proxied()
	remove := proxy.Inject(lab.Refuse(http.StatusInternalServerError).When(isDryRun))
	through.Run("-f", ns.Manifest(lab.Settings("1"), lab.Deployment("web", lab.Idle()))).WantExit(0)
	remove()

	ns.Apply(lab.Object("{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {type: NodePort, ports: [{port: 80}]}}"))
	port := ns.Get("svc/a", "{.spec.ports[0].nodePort}")
	ns.Run("--concurrency=1", "-f", ns.Manifest(
		lab.Object("{apiVersion: v1, kind: Service, metadata: {name: a}, spec: {type: ClusterIP, ports: [{port: 80}]}}"),
		lab.Object("{apiVersion: v1, kind: Service, metadata: {name: b}, spec: {type: NodePort, ports: [{port: 80, nodePort: "+port+"}]}}"),
	)).WantExit(0)
	ns.WantField("svc/b", "{.spec.ports[0].nodePort}", port)
}

func TestChangeCauseIsPartOfTheOneWrite(t *testing.T) {
	ns := lab.New(t)
	const cause = `{.metadata.annotations.kubernetes\.io/change-cause}`
	ns.Run("-f", ns.Manifest(lab.Deployment("web", lab.Idle())), "--server-side").WantExit(0)
	ns.Kubectl("annotate", "deploy/web", "kubernetes.io/change-cause=first")
	ns.Run("-f", ns.Manifest(lab.Deployment("web", lab.RefusedByServer(), lab.Image(lab.V2))), "--server-side", "--change-cause=second").WantExit(2)
	ns.WantField("deploy/web", cause, "first")
	ns.Run("-f", ns.Manifest(lab.Deployment("web", lab.Idle(), lab.Image(lab.V2))), "--server-side", "--change-cause=second").WantExit(0)
	ns.WantField("deploy/web", cause, "second")
}

func TestChartIsCheckedBeforeItsCRDsAreWritten(t *testing.T) {
	h := lab.NewHelmLab(t, "helm")
	h.Chart(lab.Settings("v"))
	h.Write("chart/crds/widgets.yaml", lab.YAML(h.WidgetCRD("{type: object}")))
	h.Write("chart/values.schema.json", `{"properties": {"count": {"type": "integer"}}}`)
	h.Write("chart/templates/checks.yaml", `{{ $_ := required "give a count" .Values.count }}
{{- if not (.Capabilities.APIVersions.Has "$NS.example/v1/Widget") }}{{ fail "no widgets" }}{{ end }}`)
	h.Upgrade("--set=count=many").WantExit(2).WantStderr("count")
	h.Upgrade().WantExit(2).WantStderr("give a count")
	h.Upgrade("--set=count=1").WantExit(0).WantStdout("customresourcedefinition.* created")
}

func TestWhatAWorkloadUsesGoesWithItsWave(t *testing.T) {
	ns := lab.New(t)
	early := lab.Deployment("early", lab.InWave("-1"), lab.UsesConfig("settings"), lab.PodsRefused())
	ns.Apply(lab.Settings("old"))
	late := lab.Settings("new")
	late.Annotations = map[string]string{"rollout-watch/wave": "0"}
	ns.Run("-f", ns.Manifest(late, early)).WantExit(2).WantStderr("deployment.apps/early .*uses configmap/settings .*later wave")

	ns.Run("-f", ns.Manifest(lab.Settings("new"), lab.ConfigMap("other", "k", "v"), early)).WantExit(1).
		WantStdout("configmap/settings configured\ndeployment.apps/early created")
	ns.WantField("cm/settings", "{.data.value}", "new")
	ns.WantObjects("cm", "settings")
}

func TestWarnsOfWhatTheMergeLost(t *testing.T) {
	for _, form := range []string{"kubectl", "helm"} {
		t.Run(form, func(t *testing.T) {
			h := lab.NewHelmLab(t, "helm")
			deploy := func(objects ...runtime.Object) *lab.Result {
				if form == "kubectl" {
					return h.Run("-f", h.Manifest(objects...)).WantExit(0)
				}
				h.Chart(objects...)
				return h.Upgrade().WantExit(0)
			}
			const names = "{.spec.template.spec.containers[0].env[*].name}"
			const tcp, udp = "{name: tcp, port: 53}", "{name: udp, port: 53, protocol: UDP}"
			region := lab.Env("REGION", "north")
			deploy(service(tcp), lab.Deployment("web", lab.Idle(), region, lab.Env("MODE", "live"), region)).WantNoOutput("lacks")
			next := []runtime.Object{service(tcp + "," + udp), lab.Deployment("web", lab.Idle(), region)}
			deploy(next...).WantStderr(`web lacks \S+containers\[app\]\.env\[REGION\].*again`, `service/web lacks spec.ports\[53/\w+\].*--server-side`)
			h.WantField("deploy/web", names, "")
			deploy(next...).WantNoOutput(`lacks \S+REGION`)
			h.WantField("deploy/web", names, "REGION")
		})
	}
}

func TestRefusalNamesTheFieldAndTheWayOut(t *testing.T) {
	ns := lab.New(t)
	job := lab.Job("once", "true")
	ns.Apply(lab.Deployment("web", lab.Idle()), lab.ClaimOwner("db"), job)
	ns.Kubectl("set", "env", "deploy/web", "SITE=by-hand")

	fromField := strings.Replace(lab.YAML(lab.Deployment("web", lab.Idle(), lab.Env("SITE", "X"))), "value: X", "valueFrom: {fieldRef: {fieldPath: spec.nodeName}}", 1)
	ns.Run("-f", ns.Write("env.yaml", fromField)).WantExit(2).WantStderr(`containers\[app\]\.env\[SITE\]\.valueFrom`, "value: null")
	withNull := strings.Replace(fromField, "- name: SITE", "- value: null\n          name: SITE", 1)
	ns.Run("-f", ns.Write("env.yaml", withNull)).WantExit(0)

	grown := lab.ClaimOwner("db")
	size := grown.Spec.VolumeClaimTemplates[0].Spec.Resources.Requests["storage"]
	size.Mul(2)
	grown.Spec.VolumeClaimTemplates[0].Spec.Resources.Requests["storage"] = size
	for _, mode := range [][]string{nil, {"--server-side", "--force-conflicts"}} {
		ns.Run(append(mode, "-f", ns.Manifest(grown))...).WantExit(2).WantStderr(`spec.volumeClaimTemplates\[\w+\].spec.resources.requests.storage: Forbidden`)
	}
	ns.Run("-f", ns.Manifest(lab.Job("once", "true", lab.Image(lab.V2)))).WantExit(2).WantStderr(`containers\[app\]\.image: .*immutable`)

	large := ns.Manifest(lab.ConfigMap("large", "k", strings.Repeat("x", 300<<10)))
	ns.Run("-f", large).WantExit(2).WantStderr("--server-side")
	ns.Run("-f", large, "--server-side").WantExit(0)

	ns.Write("app/widget.yaml", "{apiVersion: $NS.example/v1, kind: Widget, metadata: {name: w}}")
	ns.Write("app/crds/widgets.yaml", lab.YAML(ns.WidgetCRD("{type: object}")))
	ns.Run("-f", "app").WantExit(2).WantStderr(`unknown kind "Widget".*app/crds/widgets.yaml.* -R`)
	ns.Run("-f", "app", "-R").WantExit(0)
}

func TestCRDThatIsNotEstablishedIsAwaited(t *testing.T) {
	h := lab.NewHelmLab(t, "helm")
	// A CRD is not established for as long as another has one of its names.
	crd := h.WidgetCRD("{type: object}")
	rival := strings.NewReplacer("widgets", "gadgets", "kind: Widget", "kind: Gadget\n    singular: widget").Replace(lab.YAML(crd))
	h.Kubectl("apply", "-f", h.Write("rival.yaml", rival))
	t.Cleanup(func() { h.Kubectl("delete", "-f", "rival.yaml", "--ignore-not-found", "--wait=false") })
	h.Kubectl("wait", "--for=condition=Established", "-f", "rival.yaml")
	h.Apply(crd)

	h.Chart(lab.Object("{apiVersion: $NS.example/v1, kind: Widget, metadata: {name: a}}"))
	manifest := h.Manifest(lab.Object("{apiVersion: $NS.example/v1, kind: Widget, metadata: {name: b}}"))
	timesOut := h.Start("-f", manifest, "--timeout=5s")
	runs := []*lab.Process{h.UpgradeCommand().Start(), h.Start("-f", manifest)}
	timesOut.Wait().WantExit(4).WantNoOutput("cannot reach")
	for _, run := range runs {
		run.WaitFor("Waiting for customresourcedefinition.* to be established")
	}
	h.Kubectl("delete", "-f", "rival.yaml")
	for _, run := range runs {
		run.Wait().WantExit(0)
	}
	h.WantObjects("widgets."+h.Name+".example", "a", "b")
}

func TestMistypedSecretKeyIsNotQuoted(t *testing.T) {
	h := lab.NewHelmLab(t, "helm")
	const secret = "apiVersion: v1\nkind: Secret\nmetadata: {name: db}\nstringData: {password: abc," + lab.SecretMarker + "!}\n"
	lab.WantNoLeak(h.Namespace, 2, "-f", h.Write("secret.yaml", secret), "--server-side")
	h.Chart(lab.Settings("v"))
	h.Write("chart/templates/secret.yaml", secret)
	lab.WantNoLeak(h.Namespace, 2, "helm", "upgrade", "--install", "app", "./chart", "--server-side")
}

func TestTimeoutNamesWhatWasAwaited(t *testing.T) {
	h := lab.NewHelmLab(t, "helm")
	h.Apply(lab.Settings("old"))
	h.Chart(lab.ConfigMap("other", "k", "v"))
	through, proxy := h.Proxied()
	proxy.Inject(lab.Hang().When(func(r *http.Request) bool {
		return strings.HasSuffix(r.URL.Path, "/settings") || strings.HasSuffix(r.URL.Path, "/secrets")
	}))
	h.Command("mkfifo", "input.yaml").Run().WantExit(0)
	for awaited, run := range map[string]*lab.Process{
		"read configmaps/settings": through.Start("-f", h.Manifest(lab.Settings("new")), "--timeout=5s"),
		"read secrets":             through.Start("helm", "upgrade", "--install", "app", "./chart", "--timeout=5s"),
		"reading the input":        h.Start("-f", "input.yaml", "--timeout=1s"),
	} {
		run.Wait().WantExit(4).WantStderr("timed out after .* while .*" + awaited)
	}
	h.WantField("cm/settings", "{.data.value}", "old")
}

func TestPipeWithoutAReaderKeepsTheTimeout(t *testing.T) {
	ns := lab.New(t)
	ns.Command("mkfifo", "report", "recording").Run().WantExit(0)
	args := []string{"-f", ns.Manifest(lab.Settings("v")), "--report=json=report", "--record=recording"}

	run := ns.Start(args...).WaitFor("configmap/settings created")
	ns.Command("cat", "recording").Run().WantStdout("settings")
	ns.Command("cat", "report").Run().WantStdout("succeeded")
	run.Wait().WantExit(0).WantNoOutput("gave up")

	ns.Run(append(args, "--timeout=1s")...).WantStderr("reader of the pipe report", "reader of the pipe recording")
}
