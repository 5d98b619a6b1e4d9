//go:build e2e

package api

import (
	"fmt"
	"net/http"
	"sync/atomic"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/rollout-watch/kubectl-rollout-watch/test/lab"
)

func TestWatchesStartFromEveryPageOfAList(t *testing.T) {
	ns := lab.New(t)
	var filler []runtime.Object
	for i := range 510 {
		filler = append(filler, lab.ConfigMap(fmt.Sprint("m-", i), "state", "other"))
	}
	ns.Run("-f", ns.Manifest(filler...), "--preflight=false").WantExit(0)

	through, proxy := ns.Proxied()
	var laterPages atomic.Int32
	proxy.Inject(lab.Fault(func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
		if r.URL.Query().Has("continue") && laterPages.Add(1) == 1 {
			http.Error(w, "try again", http.StatusServiceUnavailable)
			return
		}
		next(w, r)
	}))
	var ends []runtime.Object
	for _, name := range []string{"a", "z"} {
		object := lab.ConfigMap(name, "state", "done")
		object.Annotations = map[string]string{"rollout-watch/ready-when": "jsonpath={.data.state}=done"}
		ends = append(ends, object)
	}
	ns.Run("-f", ns.Manifest(ends...)).WantExit(0)

	// An object that no page had brought would count as deleted.
	run := through.Run("-f", ns.Manifest(ends...)).WantExit(0).WantCount(2, `^  configmap/[az] +succeeded`)
	if laterPages.Load() < 2 {
		run.Fatalf("%d later pages were asked for, want one that fails and one that works", laterPages.Load())
	}
}
