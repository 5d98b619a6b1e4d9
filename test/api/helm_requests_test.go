//go:build e2e

package api

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/rollout-watch/kubectl-rollout-watch/test/lab"
)

func TestHelmReadsManyObjectsWithOneList(t *testing.T) {
	h := lab.NewHelmLab(t, "helm3")
	var requests func() []string
	h.Namespace, requests = h.Audited()
	const count, overhead = 30, 25
	chart := func(version string) {
		var objects []runtime.Object
		for i := range count {
			objects = append(objects, lab.Deployment(fmt.Sprint("app-", i), lab.Idle(), lab.Env("VERSION", version)))
		}
		h.Chart(objects...)
	}
	upgrade := func(most int) *lab.Result {
		before := len(requests())
		run := h.Upgrade().WantExit(0)
		if made := len(requests()) - before; made == 0 || made > most {
			run.Fatalf("%d requests, want at most %d", made, most)
		}
		return run
	}

	chart("1")
	h.PlainUpgrade()
	chart("2")
	upgrade(2*count+overhead).WantCount(count, " configured$")
	upgrade(overhead).WantStdout("is deployed at revision 2")

	// The list must show what single reads would.
	h.Kubectl("delete", "deployment", "app-3")
	h.Kubectl("set", "env", "deployment/app-7", "VERSION=edited")
	h.Upgrade().WantExit(0).WantStdout("app-3 created").WantStdout("app-7 configured").WantCount(count-2, " unchanged$")
}
