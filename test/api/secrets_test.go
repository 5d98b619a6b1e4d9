//go:build e2e

package api

import (
	"net/http"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/rollout-watch/kubectl-rollout-watch/test/lab"
)

func TestRefusedSecretIsNotQuoted(t *testing.T) {
	ns := lab.New(t)
	sealed := lab.Secret("db", "password", "old")
	sealed.Immutable = new(true)
	ns.Apply(sealed)
	const head = "apiVersion: v1\nkind: Secret\nmetadata: {name: db}\n"
	for name, body := range map[string]string{
		"immutable":     "immutable: true\nstringData: {password: " + lab.SecretMarker + "}",
		"not base64":    "data: {password: " + lab.SecretMarker + "}",
		"wrong type":    "stringData: {password: [" + lab.SecretMarker + "]}",
		"unknown field": "stringdata: {password: " + lab.SecretMarker + "}",
		"bad YAML":      "stringData: {password: \"" + lab.SecretMarker + "}",
		"alias":         "stringData:\n  password: *" + lab.SecretMarker,
		"duplicate key": "stringData: {password: " + lab.SecretMarker + ", password: " + lab.SecretMarker + "}",
	} {
		t.Run(name, func(t *testing.T) { lab.WantNoLeak(ns.In(t), 2, "-f", ns.Write("secret.yaml", head+body+"\n")) })
	}
}

func TestRefusedEnvIsNotQuoted(t *testing.T) {
	ns := lab.New(t)
	unscheduled := func(w *lab.Workload) { w.Template.Spec.SchedulerName = "none" }
	old, changed := lab.Env("TOKEN", lab.SecretMarker+"-old"), lab.Env("TOKEN", lab.SecretMarker)
	ns.Apply(lab.Pod("bare", unscheduled, old), lab.Deployment("web", lab.Idle(), old, lab.Env("OTHER", "1")))
	nameless := strings.Replace(lab.YAML(lab.Deployment("web", lab.Idle(), changed)), "name: TOKEN", "valueFrom: null", 1)
	for _, test := range []struct{ manifest, reason string }{
		{ns.Manifest(lab.Pod("bare", unscheduled, changed)), "pod updates may not change fields"},
		{ns.Write("nameless.yaml", nameless), "merge key: name"},
		{ns.Manifest(lab.Deployment("web", lab.Idle(), changed, lab.Env("OTHER", "2"), lab.Env("TOKEN", lab.SecretMarker+"-again"))), "setElementOrder"},
	} {
		ns.Run("-f", test.manifest).WantExit(2).WantStderr(test.reason).WantNoOutput(lab.SecretMarker)
	}
}

func TestCredentialsAreNotQuoted(t *testing.T) {
	ns := lab.New(t)
	through, proxy := ns.Proxied()
	proxy.Inject(lab.Refuse(http.StatusUnauthorized))
	server := strings.Replace(through.RESTConfig().Host, "://", "://user:"+lab.SecretMarker+"@", 1)

	lab.WantNoLeak(ns, 5, "deploy/web", "--token="+lab.SecretMarker)
	lab.WantNoLeak(through.Reconfigured(func(cluster *clientcmdapi.Cluster, _ *clientcmdapi.AuthInfo) { cluster.Server = server }), 5, "deploy/web")
	lab.WantNoLeak(ns, 2, "-f", server+"/app.yaml?token="+lab.SecretMarker)
}

func TestASecretIsHiddenWhereverTheInputRepeatsIt(t *testing.T) {
	ns := lab.New(t)
	app := func(password string) []runtime.Object {
		return []runtime.Object{
			lab.Secret("login", "password", password), lab.ConfigMap("settings", "app.ini", "user = shop\npass = "+password+"\n"),
			lab.Deployment("web", lab.Idle(), func(w *lab.Workload) { w.Container().Args = []string{"-p" + password} }),
		}
	}
	ns.Apply(app("old-" + lab.SecretMarker)...)
	manifest := ns.Manifest(append(app(lab.SecretMarker+"-new"), lab.ConfigMap("added", "pass", lab.SecretMarker+"-new"))...)
	ns.Run("diff", "-v", "-f", manifest).WantExit(0).WantStdout(`^- +pass = \[redacted\]$`, `^\+ +data.pass: "\[redacted\]"$`)
	lab.WantNoLeak(ns, 0, "diff", "-f", manifest)
	lab.WantNoLeak(ns, 1, "-f", manifest, "--check-retries=1", "--pre-check", "cat "+ns.Write("answer", "wrong: "+lab.SecretMarker+"-new\n")+"; false")
}

func TestPasswordsInURLsAreHidden(t *testing.T) {
	h := lab.NewHelmLab(t, "helm")
	h.Apply(lab.ConfigMap("db", "url", "none"), lab.ConfigMap("jdbc", "url", "none"))
	manifest := h.Manifest(
		lab.ConfigMap("db", "url", "postgres://app:"+lab.SecretMarker+"/pw@db/x"),
		lab.ConfigMap("jdbc", "url", "jdbc:sqlserver://db;password="+lab.SecretMarker))
	lab.WantNoLeak(h.Namespace, 0, "diff", "-f", manifest)
	lab.WantNoLeak(h.Namespace, 1, "-f", h.Manifest(lab.Deployment("web", lab.Idle())), "--check-retries=1", "--pre-check", "echo cannot reach postgres://shop:"+lab.SecretMarker+"@db/shop; false")

	// The URL does not parse, so nothing is contacted.
	malformed := "http://ci:" + lab.SecretMarker + "/pw@127.0.0.1:1/file"
	h.Chart(lab.Settings("a"))
	for _, source := range [][]string{{"./chart", "-f", malformed}, {malformed}, {"app", "--repo", malformed}} {
		lab.WantNoLeak(h.Namespace, 2, append([]string{"helm", "upgrade", "-i", "app"}, source...)...)
	}
}

func TestHelmDiffHidesSecretsAndSuppressedKinds(t *testing.T) {
	h := lab.NewHelmLab(t, "helm")
	chart := func(password string) {
		secret := lab.Secret("login", "password", password)
		h.Chart(secret, lab.Settings("pass "+password+" level "+password[:3]))
	}
	chart("old-" + lab.SecretMarker)
	h.PlainUpgrade()
	chart("new-" + lab.SecretMarker)
	diff := []string{"helm", "diff", "app", "./chart"}
	h.Run(diff...).WantExit(0).WantStdout(`"pass \[redacted\] level old" -> "pass \[redacted\] level new"`)
	lab.WantNoLeak(h.Namespace, 0, diff...)
	h.Run(append(diff, "--suppress", "ConfigMap")...).WantExit(0).WantStdout(`data.value changed \(value hidden\)`).WantNoOutput("level")
}
