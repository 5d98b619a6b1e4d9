//go:build e2e

package e2e

import (
	"encoding/base64"
	"net/http"
	"regexp"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/rollout-watch/kubectl-rollout-watch/test/lab"
)

const secretMarker = "s3cr3t-m4rk3r"

// runAndSearch runs the plugin at its most talkative, and looks for the marker in all that it prints or saves.
func runAndSearch(t *testing.T, ns *lab.Namespace, exit int, args ...string) {
	t.Helper()
	secrets := []string{secretMarker, strings.TrimRight(base64.StdEncoding.EncodeToString([]byte(secretMarker)), "=")}
	if token := ns.RESTConfig().BearerToken; token != "" {
		secrets = append(secrets, token)
	}
	leak := regexp.MustCompile(strings.Join(secrets, "|"))
	files := []string{"run.jsonl", "report.json", "report.xml", "report.md", "report.prom", "summary.md"}
	flags := []string{"-v", "--record=run.jsonl", "--report=json=report.json", "--report=junit=report.xml", "--report=markdown=report.md", "--report=metrics=report.prom"}
	for _, format := range []string{"plain", "json"} {
		for _, file := range files {
			ns.Write(file, "")
		}
		result := ns.Plugin(append(append(args, "-o", format), flags...)...).
			Env("GITHUB_ACTIONS=true", "GITHUB_STEP_SUMMARY=summary.md").Run().WantExit(exit).WantNoOutput(leak.String())
		for _, file := range files {
			if content := ns.Read(file); leak.MatchString(content) {
				result.Fatalf("%s holds a secret:\n%s", file, content)
			}
		}
		if ns.Read("report.json") == "" {
			result.Fatalf("no report was written, so the search proves nothing")
		}
	}
}

func TestExplanationHoldsNoSecret(t *testing.T) {
	ns := lab.New(t)
	ns.Deploy(lab.Secret("db", "password", secretMarker+"-old"), lab.Deployment("web", lab.Env("TOKEN", secretMarker+"-old")))
	app := ns.Manifest(lab.Secret("db", "password", secretMarker),
		lab.Deployment("web", envFromSecret("db"), lab.Env("TOKEN", secretMarker), lab.Image(lab.NoSuchTag), func(w *lab.Workload) {
			w.Container().ReadinessProbe.HTTPGet.HTTPHeaders = []corev1.HTTPHeader{{Name: "Authorization", Value: secretMarker}}
		}))
	runAndSearch(t, ns, 1, "-f", app)
}

func TestRefusedSecretIsNotQuoted(t *testing.T) {
	ns := lab.New(t)
	sealed := lab.Secret("db", "password", "old")
	sealed.Immutable = new(true)
	ns.Apply(sealed)
	const head = "apiVersion: v1\nkind: Secret\nmetadata: {name: db}\n"
	for name, body := range map[string]string{
		"immutable":     "immutable: true\nstringData: {password: " + secretMarker + "}",
		"not base64":    "data: {password: " + secretMarker + "}",
		"wrong type":    "stringData: {password: [" + secretMarker + "]}",
		"unknown field": "stringdata: {password: " + secretMarker + "}",
		"bad YAML":      "stringData: {password: \"" + secretMarker + "}",
		"alias":         "stringData:\n  password: *" + secretMarker,
		"duplicate key": "stringData: {password: " + secretMarker + ", password: " + secretMarker + "}",
	} {
		t.Run(name, func(t *testing.T) { runAndSearch(t, ns.In(t), 2, "-f", ns.Write("secret.yaml", head+body+"\n")) })
	}
}

func TestRefusedEnvIsNotQuoted(t *testing.T) {
	ns := lab.New(t)
	unscheduled := func(w *lab.Workload) { w.Template.Spec.SchedulerName = "none" }
	old, changed := lab.Env("TOKEN", secretMarker+"-old"), lab.Env("TOKEN", secretMarker)
	ns.Apply(lab.Pod("bare", unscheduled, old), lab.Deployment("web", idle, old, lab.Env("OTHER", "1")))
	nameless := strings.Replace(lab.YAML(lab.Deployment("web", idle, changed)), "name: TOKEN", "valueFrom: null", 1)
	for _, test := range []struct{ manifest, reason string }{
		{ns.Manifest(lab.Pod("bare", unscheduled, changed)), "pod updates may not change fields"},
		{ns.Write("nameless.yaml", nameless), "merge key: name"},
		{ns.Manifest(lab.Deployment("web", idle, changed, lab.Env("OTHER", "2"), lab.Env("TOKEN", secretMarker+"-again"))), "setElementOrder"},
	} {
		ns.Run("-f", test.manifest).WantExit(2).WantStderr(test.reason).WantNoOutput(secretMarker)
	}
}

func TestCredentialsAreNotQuoted(t *testing.T) {
	ns := lab.New(t)
	through, proxy := ns.Proxied()
	proxy.Inject(lab.Refuse(http.StatusUnauthorized))
	server := strings.Replace(through.RESTConfig().Host, "://", "://user:"+secretMarker+"@", 1)

	runAndSearch(t, ns, 5, "deploy/web", "--token="+secretMarker)
	runAndSearch(t, through.Reconfigured(func(cluster *clientcmdapi.Cluster, _ *clientcmdapi.AuthInfo) { cluster.Server = server }), 5, "deploy/web")
	runAndSearch(t, ns, 2, "-f", server+"/app.yaml?token="+secretMarker)
}
