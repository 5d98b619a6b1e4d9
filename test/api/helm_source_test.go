//go:build e2e

package api

import (
	"io"
	"log"
	"net/http"
	"net/http/httptest"
	"strings"
	"testing"

	"github.com/google/go-containerregistry/pkg/registry"

	"github.com/rollout-watch/kubectl-rollout-watch/test/lab"
)

func helmBehindLogin(next http.Handler) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if user, password, _ := r.BasicAuth(); user == "me" && password == "marker" {
			next.ServeHTTP(w, r)
			return
		}
		w.Header().Set("WWW-Authenticate", `Basic realm="charts"`)
		w.WriteHeader(http.StatusUnauthorized)
	})
}

func TestHelmFetchesFromRepositories(t *testing.T) {
	lab.UnderBothHelms(t, func(h lab.HelmLab) {
		h.Chart(lab.Settings("{{ .Chart.Version }}"))
		for _, version := range []string{"1.0.0", "1.1.0", "2.0.0-rc.1"} {
			h.Plain("package", "./chart", "--version", version, "-d", "repo")
		}
		h.Plain("repo", "index", "repo")
		server := httptest.NewTLSServer(helmBehindLogin(http.FileServer(http.Dir(h.Dir + "/repo"))))
		defer server.Close()
		login := []string{"--username=me", "--password=marker", "--ca-file", h.Write("ca.pem", string(lab.CertificateOf(server)))}

		h.HelmPlugin(append([]string{"upgrade", "-i", "app", "app", "--repo", server.URL, "--version=1.0.0"}, login...)...).Run().WantExit(0)
		h.Want("the version", h.Setting(), "1.0.0")
		h.HelmPlugin("upgrade", "app", "app", "--insecure-skip-tls-verify", "--repo", strings.Replace(server.URL, "//", "//me:wrong-marker@", 1)).Run().
			WantExit(2).WantStderr("401").WantNoOutput("marker")

		h.Plain(append([]string{"repo", "add", "team", server.URL}, login...)...)
		h.HelmPlugin("upgrade", "app", "team/app", "--devel").Run().WantExit(0).WantStdout("chart: app-1.0.0 -> app-2.0.0-rc.1")

		h.Chart()
		h.Write("chart/Chart.yaml", "apiVersion: v2\nname: parent\nversion: 1.0.0\ndependencies: [{name: app, version: 1.1.0, repository: '@team'}]\n")
		h.Upgrade().WantExit(2).WantStderr("--dependency-update")
		h.Upgrade("--dependency-update").WantExit(0)
		h.Want("the version", h.Setting(), "1.1.0")
	})
}

func TestHelmFetchesFromARegistry(t *testing.T) {
	lab.UnderBothHelms(t, func(h lab.HelmLab) {
		server := httptest.NewServer(helmBehindLogin(registry.New(registry.Logger(log.New(io.Discard, "", 0)))))
		defer server.Close()
		host := server.Listener.Addr().String()
		h.Chart(lab.Settings("from the registry"))
		h.Plain("package", "./chart")
		h.Plain("registry", "login", host, "--plain-http", "--username=me", "--password=marker")
		h.Plain("push", "app-1.0.0.tgz", "oci://"+host+"/charts", "--plain-http")
		run := h.HelmPlugin("upgrade", "-i", "app", "oci://"+host+"/charts/app", "--plain-http", "-o", "json").Run().WantExit(0).WantNoOutput("^[^{]")
		h.Want("the steps", lab.HelmSteps(run), "install:succeeded")
		h.Want("the setting", h.Setting(), "from the registry")
	})
}

func TestHelmMergesValues(t *testing.T) {
	lab.UnderBothHelms(t, func(h lab.HelmLab) {
		h.Chart(lab.Settings(`{{ toJson .Values }}`))
		h.Write("chart/values.yaml", "default: old")
		h.Write("text", "file")
		h.UpgradeCommand("-f", h.Write("a.yaml", "a: 1"), "-f", "-", "--set=c=3", "--set-string=d=4", "--set-file=e=text", "--set-json=f=[6]", "--set-literal=g=7,8").
			Stdin("b: 2").Run().WantExit(0)
		h.Want("the values", h.Setting(), `{"a":1,"b":2,"c":3,"d":"4","default":"old","e":"file","f":[6],"g":"7,8"}`)
		h.Upgrade(`--set-json={"a":1}`, "--color=never", "--content-cache=cache").WantExit(0)

		h.Write("chart/values.yaml", "default: new")
		for _, step := range [][2]string{
			{"--reuse-values --set=b=2", `{"a":1,"b":2,"default":"old"}`},
			{"--reset-then-reuse-values --set=b=3", `{"a":1,"b":3,"default":"new"}`},
			{"--reset-values --history-max=2", `{"default":"new"}`},
		} {
			h.Upgrade(strings.Fields(step[0])...).WantExit(0)
			h.Want("the values after "+step[0], h.Setting(), step[1])
		}
		h.WantHistory("4:superseded 5:deployed")
	})
}

func TestHelmWritesAsItsFlagsSay(t *testing.T) {
	lab.UnderBothHelms(t, func(h lab.HelmLab) {
		h.Apply(lab.Settings("someone else's"))
		h.Chart(lab.Settings("draft"))
		h.Upgrade().WantExit(2).WantStderr("cannot be imported")
		h.Upgrade("--take-ownership", "--post-renderer=sed", "--post-renderer-args=s/draft/final/").WantExit(0)
		h.Want("the setting", h.Setting(), "final")

		h.Kubectl("label", "cm/settings", "added=yes")
		h.Upgrade("--force").WantExit(0)
		h.Want("the label on the replaced object", h.Get("cm/settings", "{.metadata.labels.added}"), "")
	})
}

func TestHelmHonoursItsEnvironment(t *testing.T) {
	lab.UnderBothHelms(t, func(h lab.HelmLab) {
		other := h.Name + "-other"
		defer h.Kubectl("delete", "namespace", other, "--ignore-not-found", "--wait=false")
		h.Chart(lab.Settings("a"))
		h.UpgradeCommand("-n", other, "--create-namespace").Env("HELM_DRIVER=configmap").Run().WantExit(0)
		h.Command(h.Program, "list", "-n", other).Env("HELM_DRIVER=configmap").Run().WantStdout(`^app\s.*deployed`)
		h.WantHistory("")

		h.Upgrade("--kube-context=nowhere").WantExit(2).WantStderr(`no context "nowhere"`)
		h.Upgrade("--kube-as-user=nobody").WantExit(5).WantStderr(`"nobody" cannot list resource "secrets"`)
		nobody := h
		nobody.Namespace = h.As()
		nobody.Upgrade("--kube-token=marker").WantExit(5).WantStderr("did not accept your credentials").WantNoOutput("marker")
	})
}

func TestHelmSumsUpTheDefaultsOfASubchartThatIsSwitched(t *testing.T) {
	lab.UnderBothHelms(t, func(h lab.HelmLab) {
		h.Chart(lab.Settings("a"))
		h.Write("chart/Chart.yaml", "{apiVersion: v2, name: app, version: 1.0.0, dependencies: [{name: db, version: 1.0.0, condition: db.enabled}]}")
		h.Write("chart/charts/db/Chart.yaml", "{apiVersion: v2, name: db, version: 1.0.0}")
		h.Write("chart/charts/db/values.yaml", "{image: {tag: v1}, port: 5432}")
		h.Upgrade().WantExit(0)
		h.Upgrade("--set=db.enabled=false").WantExit(0).WantStdout(`chart defaults: subchart db removed$`)
		h.Upgrade("--set=db.enabled=true").WantExit(0).WantStdout(`chart defaults: subchart db added$`)
	})
}
