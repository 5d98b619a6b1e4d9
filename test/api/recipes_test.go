//go:build e2e

package api

import (
	"testing"

	"github.com/rollout-watch/kubectl-rollout-watch/test/lab"
)

func TestHelpAndCompletionThroughHelm(t *testing.T) {
	ns := lab.New(t)
	ns.Write("chart/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}")
	ns.Helm3("install", "shop", "./chart")
	ns.InstallHelmPlugin()
	for _, helm := range []string{"helm3", "helm"} {
		run := func(args ...string) *lab.Result { return ns.Command(helm, args...).Run() }
		run("rollout-watch", "upgrade", "--help").WantExit(0).WantStdout(`^Usage:\n  helm rollout-watch upgrade `).WantNoOutput("kubectl rollout-watch")
		run("rollout-watch", "upgrade", "--help-all").WantExit(0).WantStdout(`--post-renderer`)
		run("--kube-context", "staging", "rollout-watch", "shop", "--kube-context=prod").WantStderr(`^Warning: --kube-context .* only "prod" is used, not "staging"`)
		run("rollout-watch", "upgrad", "shop", "./chart").WantExit(2).WantStderr(`did you mean "upgrade"`)
		run("rollout-watch", "upgrade", "--instal").WantExit(2).WantStderr(`did you mean --install`)
		run("__complete", "rollout-watch", "").WantStdout(`^upgrade\t`, `^shop$`)
		run("__complete", "rollout-watch", "upgrade", "s").WantStdout(`\Ashop\n:4\n`)
		run("__complete", "rollout-watch", "upgrade", "--inst").WantStdout(`^--install\t`)
		run("__complete", "rollout-watch", "-n", "kube-system", "check", "s").WantStdout(`\A:4\n`)
	}
}
