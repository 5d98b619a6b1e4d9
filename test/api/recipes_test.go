//go:build e2e

package api

import (
	"strings"
	"testing"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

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

func TestHelmsCommandLineAsPeopleTypeIt(t *testing.T) {
	lab.UnderBothHelms(t, func(h lab.HelmLab) {
		// Skipping the check of a certificate does not go with a certificate authority.
		h.Namespace = h.Reconfigured(func(cluster *clientcmdapi.Cluster, _ *clientcmdapi.AuthInfo) {
			cluster.CertificateAuthority, cluster.CertificateAuthorityData, cluster.InsecureSkipTLSVerify = "", nil, true
		})
		run := func(line string) *lab.Result { return h.Command(h.Program, strings.Fields(line)...).Run().WantExit(0) }
		h.Chart(lab.Settings("{{ .Values.n }}"))
		run("rollout-watch upgrade -i app ./chart --server-side false --set n=a -o table")
		run("rollout-watch upgrade --kube-insecure-skip-tls-verify app ./chart --set n=b")
		run("--kube-insecure-skip-tls-verify rollout-watch rollback app")
		h.Want("the setting", h.Setting(), "a")
		run("rollout-watch rollback app --kube-insecure-skip-tls-verify 1")
		h.Want("the setting", h.Setting(), "a")
		run("rollout-watch delete app")
		h.WantHistory("")
	})
}
