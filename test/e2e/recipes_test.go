//go:build e2e

package e2e

import (
	"os"
	"path/filepath"
	"testing"

	"github.com/rollout-watch/kubectl-rollout-watch/test/lab"
)

// helmPluginsVariable lays the plugin out as its archive does, and returns the variable that makes Helm find it.
func helmPluginsVariable(t *testing.T, ns *lab.Namespace) string {
	t.Helper()
	plugins := t.TempDir()
	plugin := filepath.Join(plugins, "rollout-watch")
	if err := os.MkdirAll(filepath.Join(plugin, "bin"), 0o700); err != nil {
		t.Fatal(err)
	}
	ns.Command("cp", lab.Path("plugin.yaml"), lab.Path("plugin.complete"), plugin).Run().WantExit(0)
	ns.Command("ln", "-s", lab.Binary(), filepath.Join(plugin, "bin")).Run().WantExit(0)
	return "HELM_PLUGINS=" + plugins
}

func TestRecipes(t *testing.T) {
	ns := lab.New(t)
	ns.Write("chart/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}")
	ns.Write("chart/templates/shop.yaml", lab.YAML(lab.Deployment("shop")))
	plugins := helmPluginsVariable(t, ns)
	for _, recipe := range codeBlocks(t, "recipes.md", "sh") {
		ns.Command("bash", "-euo", "pipefail", "-c", recipe).Env("IMAGE="+lab.V1, "NEW_IMAGE="+lab.V2, plugins).Run().WantExit(0)
	}
	const wanted = "{.metadata.labels.tier} {..image} {..readinessProbe.httpGet.port}"
	if got := ns.Get("deploy/web", wanted); got != "web "+lab.V2+" 8080" {
		t.Errorf("%s is %q", wanted, got)
	}
}

func TestHelpAndCompletionThroughHelm(t *testing.T) {
	ns := lab.New(t)
	ns.Write("chart/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}")
	ns.Helm3("install", "shop", "./chart")
	plugins := helmPluginsVariable(t, ns)
	for _, helm := range []string{"helm3", "helm"} {
		run := func(args ...string) *lab.Result { return ns.Command(helm, args...).Env(plugins).Run() }
		run("rollout-watch", "upgrade", "--help").WantExit(0).WantStdout(`^Usage:\n  helm rollout-watch upgrade `).WantNoOutput("kubectl rollout-watch")
		run("rollout-watch", "upgrad", "shop", "./chart").WantExit(2).WantStderr(`did you mean "upgrade"`)
		run("rollout-watch", "upgrade", "--instal").WantExit(2).WantStderr(`did you mean --install`)
		run("__complete", "rollout-watch", "").WantStdout(`^upgrade\t`, `^shop$`)
		run("__complete", "rollout-watch", "upgrade", "s").WantStdout(`\Ashop\n:4\n`)
		run("__complete", "rollout-watch", "upgrade", "--inst").WantStdout(`^--install\t`)
		run("__complete", "rollout-watch", "-n", "kube-system", "check", "s").WantStdout(`\A:4\n`)
	}
}
