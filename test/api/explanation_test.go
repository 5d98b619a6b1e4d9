//go:build e2e

package api

import (
	"testing"

	"github.com/rollout-watch/kubectl-rollout-watch/test/lab"
)

func TestOutputNamesTheNamespaceOfTheObjects(t *testing.T) {
	ns := lab.New(t)
	elsewhere := ns.Name + "-b"
	t.Cleanup(func() { ns.Kubectl("delete", "namespace", elsewhere, "--wait=false") })
	namespace := lab.Object("{apiVersion: v1, kind: Namespace, metadata: {name: " + elsewhere + "}}")
	web := lab.Deployment("web", lab.PodsRefused())
	web.Namespace = elsewhere
	ns.Run("-f", ns.Manifest(namespace, web)).WantExit(1).
		WantStdout(`^Using .*namespace "`+elsewhere+`"$`, `^deployment.apps/web created \(namespace `+elsewhere+`\)$`).
		WantStderr(`^error: deployment "web" failed .*\(namespace `+elsewhere+`\)$`, "no pod is serving")
	ns.Run("-f", ns.Manifest(lab.ConfigMap("here", "k", "v"), web)).WantExit(1).
		WantStdout(`^Using .*namespaces "`+ns.Name+`", "`+elsewhere+`"$`, `^configmap/here created$`)
}

func TestAnAwaitedDeletionQuotesTheObjectsStatus(t *testing.T) {
	ns := lab.New(t)
	held := lab.ConfigMap("held", "k", "v")
	held.Namespace, held.Finalizers = ns.Name+"-b", []string{"example.com/backup"}
	ns.Kubectl("create", "namespace", held.Namespace)
	ns.Kubectl("create", "-f", ns.Manifest(held))
	ns.Kubectl("delete", "namespace", held.Namespace, "--wait=false")
	ns.Kubectl("wait", "namespace/"+held.Namespace, "--for=condition=NamespaceFinalizersRemaining", "--timeout=90s")
	ns.Run("delete", "namespace/"+held.Namespace, "--stall-timeout=1s").WantExit(3).WantStderr("example.com/backup")
}
