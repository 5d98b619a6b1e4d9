//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/test/lab"
)

func TestALogWithoutEndDoesNotHoldUpTheVerdict(t *testing.T) {
	ns := lab.New(t)
	through, proxy := ns.Proxied()
	endless := lab.Fault(func(w http.ResponseWriter, r *http.Request, _ http.HandlerFunc) {
		for tick := time.Tick(20 * time.Millisecond); r.Context().Err() == nil; <-tick {
			fmt.Fprint(w, strings.Repeat(time.Now().UTC().Format(time.RFC3339Nano)+" chatter\n", 100))
			_ = http.NewResponseController(w).Flush()
		}
	})
	proxy.Inject(endless.When(func(r *http.Request) bool { return strings.HasSuffix(r.URL.Path, "/log") }))

	job := lab.Job("migrate", "true")
	run := through.Start("--logs", "--record", "run.jsonl", "-f", ns.Manifest(lab.Deployment("web", lab.Gated(lab.Serve)), job))
	run.WaitFor(`^\[pod/web-\S+/app\] chatter$`)
	ns.OpenGate()
	live := run.Wait().WantExit(0).WantCount(1, "The log of .* may go on").WantStdout(`The log of pod/migrate-\S+/app may go on`)

	if replayed := ns.Run("replay", "run.jsonl").WantExit(0); replayed.Stdout != live.Stdout {
		replayed.Fatalf("the replay differs from the run")
	}
}
