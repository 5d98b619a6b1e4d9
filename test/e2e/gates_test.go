//go:build e2e

package e2e

import (
	"fmt"
	"net/http"
	"strings"
	"testing"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
	"github.com/rollout-watch/kubectl-rollout-watch/test/lab"
)

func webService() runtime.Object {
	return lab.Object("{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {selector: {app: web}, ports: [{port: 80, targetPort: 8080}]}}")
}

// answering is ready, but answers /cgi-bin/order with a status. Its metrics count those answers.
func answering(status string) *appsv1.Deployment {
	return lab.Deployment("web", lab.Env("STATUS", status), lab.Script(`mkdir -p /www/cgi-bin; touch /tmp/answers
cat >/www/cgi-bin/order <<'END'
#!/bin/sh
echo "${STATUS%% *}" >>/tmp/answers
printf 'Status: %s\r\n\r\nthe order went %s' "$STATUS" "$STATUS"
END
chmod +x /www/cgi-bin/order
while :; do
  /www/cgi-bin/order >/dev/null
  printf 'orders_total %s\norders_failed_total %s\n' "$(wc -l </tmp/answers)" "$(grep -c ^5 /tmp/answers)" >/tmp/metrics
  mv /tmp/metrics /www/metrics
  sleep 1
done &
`+lab.Serve))
}

const (
	healthy    = "200 OK"
	broken     = "500 Internal Server Error"
	orderGate  = "--gate=http=service/web:80/cgi-bin/order"
	statusPath = "{.spec.template.spec.containers[0].env[0].value}"
)

func TestHTTPGateRollsBackWhatIsReadyButAnswers500(t *testing.T) {
	ns := lab.New(t)
	ns.Run("-f", ns.Manifest(webService(), answering(healthy)), orderGate).WantExit(0).WantStdout(`gate http=service/web:80/cgi-bin/order passed: 200 OK`)

	run := ns.Run("-f", ns.Manifest(webService(), answering(broken)), orderGate, "--grace=2s", "--rollback-on-failure", "--record=run.jsonl").
		WantExit(1).WantStderr(`^error: gate .* failed after .*: 500 Internal Server Error: the order went 500 .*\(GateFailed\)`).
		WantCount(1, `error: `).WantCount(2, `successfully rolled out`).WantStdout("^Rollback: succeeded")
	if got := ns.Get("deploy/web", statusPath); got != healthy {
		t.Errorf("the status is %q after the rollback", got)
	}
	if replay := ns.Run("replay", "run.jsonl").WantExit(1); replay.Stdout != run.Stdout || replay.Stderr != run.Stderr {
		replay.Fatalf("the run printed:\n%s%s", run.Stdout, run.Stderr)
	}

	ns.Run("deploy/web", "--gate=http=service/nope:80", "--grace=0").WantExit(1).WantStderr(`"nope" not found`)
	ns.Run("deploy/web", "--gate=http=service/web:81", "--grace=0").WantExit(1).WantStderr(`no service port 81`)
	ns.As(lab.ExampleRules("watch")...).Run("deploy/web", orderGate).WantExit(5).WantStderr(`permission to get services/proxy.*GateUnavailable`)
}

func TestPromQLGateRollsBackAHelmReleaseThatAnswers500(t *testing.T) {
	h := lab.NewHelmLab(t, "helm")
	h.Chart(webService(), answering(healthy))
	h.Upgrade().WantExit(0)
	h.StartPrometheus(h.Get("service/web", "{.spec.clusterIP}") + ":80")
	prometheus := fmt.Sprintf("--prometheus=service/prometheus.%s:9090", h.Name)
	const errorRate = "--gate=promql=sum(rate(orders_failed_total[5s])) / sum(rate(orders_total[5s])) < 0.01"
	h.Upgrade(prometheus, "--gate=promql=orders_failed_total < 1").WantExit(0).WantStdout(`< 1 passed: .* = 0$`)
	h.Upgrade(prometheus, "--gate=promql=no_such_metric < 1", "--grace=0").WantExit(1).WantStderr("the query has no data")

	h.Chart(webService(), answering(broken))
	h.Upgrade(prometheus, "--gate=promql=sum(a b) < 1").WantExit(2).WantStderr("Prometheus refuses the query: .*parse error")
	h.WantHistory("1:deployed")

	h.Upgrade("--prometheus=service/prometeus:9090", errorRate).WantExit(2).WantStderr(`"prometeus" is neither in namespace`)

	// The old pod's samples are good, and do not pass it.
	run := h.Upgrade(prometheus, errorRate, "--grace=2s", "--atomic", "-o=json").WantExit(1)
	gate := lab.FinalResult(run).Gates[0]
	if gate.Cause != progress.GateFailed || !strings.HasSuffix(gate.Answer, " is not < 0.01") {
		run.Fatalf("the gate is %+v", gate)
	}
	h.WantHistory("1:superseded 2:failed 3:deployed")
	h.Want("the status", h.Get("deploy/web", statusPath), healthy)

	// Nor do a broken pod's samples fail its fix, even without any grace.
	h.Chart(webService(), answering(broken))
	h.Upgrade("--gate=promql=orders_failed_total > 0", prometheus).WantExit(0)
	h.Chart(webService(), answering(healthy))
	h.Upgrade(prometheus, "--gate=promql=sum(increase(orders_failed_total[5s])) or vector(0) < 1", "--grace=0", "--atomic").
		WantExit(0).WantStdout("to have samples from after the rollout: 5s")
}

func TestHTTPGateAsksEachNewPod(t *testing.T) {
	h := lab.NewHelmLab(t, "helm")
	const index = "--gate=http=service/web:80/"
	wrong := lab.Script("rm /www/index.html; echo ok >/www/ready; " + lab.Serve)
	probeReady := func(w *lab.Workload) { w.Container().ReadinessProbe.HTTPGet.Path = "/ready" }
	h.Deploy(lab.Deployment("stable", inTier("front"), lab.Replicas(2)))
	h.Apply(serviceFor("tier: front"))

	h.Chart(lab.Deployment("canary", inTier("front"), wrong, probeReady))
	h.Upgrade(index, "--grace=0").WantExit(1).WantStderr(`new pod "canary-\S+": 404 Not Found`)

	// The broken pod is not this run's, until nothing else is.
	stable := h.Manifest(lab.Deployment("stable", inTier("front"), lab.Replicas(2)))
	h.As(lab.ExampleRules("watch", "apply")...).Run("-f", stable, index).WantExit(0).WantStdout("200 OK from 2 of 2 new pods")
	h.As(lab.ExampleRules("watch", "gates")...).Run("deploy/stable", index).WantExit(0).WantStdout("from 2 of 2 new pods")
	h.Run("-f", h.Manifest(lab.Settings("a")), index, "--grace=0").WantExit(1).WantStderr(`: pod "canary-`)

	h.Kubectl("delete", "deploy/canary")
	h.As(append(lab.ExampleRules("watch"), lab.Allow("get", "", "services/proxy"))...).Run("deploy/stable", index).
		WantExit(0).WantStdout("proves only that some pod answers")
}

func TestABlockedPathToThePodsRollsNothingBack(t *testing.T) {
	ns := lab.New(t)
	through, proxy := ns.Proxied()
	rejected := lab.Fault(func(w http.ResponseWriter, _ *http.Request, _ http.HandlerFunc) {
		w.WriteHeader(http.StatusServiceUnavailable)
		fmt.Fprint(w, `{"kind":"Status","apiVersion":"v1","message":"error trying to reach service: dial tcp 10.88.0.9:8080: connect: connection refused"}`)
	})
	// A firewall that rejects looks like a closed port, until the readiness probe's port is closed too.
	proxy.Inject(rejected.When(func(r *http.Request) bool { return strings.Contains(r.URL.Path, "/proxy") }))
	through.Run("-f", ns.Manifest(webService(), lab.Deployment("web")), "--gate=http=service/web:80/", "--grace=0", "--rollback-on-failure").
		WantExit(5).WantStderr("cannot reach it, though it passes its readiness probe").WantNoOutput("Rollback")

	ns.Kubectl("patch", "service/web", "--type=json", "-p", `[{"op": "replace", "path": "/spec/ports/0/targetPort", "value": 8081}]`)
	ns.Run("deploy/web", "--gate=http=service/web:80/", "--grace=0").WantExit(1).WantStderr(`new pod "web-\S+": connection refused`)
}

func TestPodsAreWatchedWhileAGateHolds(t *testing.T) {
	ns := lab.New(t)
	// The container crashes once the gate's command has been run, which is after the rollout.
	crashesLater := lab.Deployment("web", lab.Gated(""), lab.Script(`trap exit TERM; httpd -p 8080 -h /www; until [ -e /gate/open ]; do sleep 0.2; done; exit 3`))
	run := ns.Start("-f", ns.Manifest(crashesLater), "--gate=exec=true", "--gate-for=10m", "--max-restarts=0").WaitFor("to keep passing")
	ns.OpenGate()
	run.Wait().WantExit(1).WantStdout("successfully rolled out", `gate exec=true +unfinished`).WantStderr(`deployment "web" failed .*CrashLoop`)
}
