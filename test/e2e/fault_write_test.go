//go:build e2e

package e2e

import (
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"syscall"
	"testing"

	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"

	"github.com/rollout-watch/kubectl-rollout-watch/test/lab"
)

func TestLostRepliesWriteNothingTwice(t *testing.T) {
	ns := lab.New(t)
	through, proxy := ns.Proxied()
	var hits atomic.Int32
	proxy.Inject(lab.LoseReply().Counted(&hits).OncePerRequest().When(lab.IsWrite))
	job := lab.Job("migrate", "true")
	job.Name, job.GenerateName = "", "migrate-"

	through.Run("-f", ns.Manifest(job, lab.Deployment("web"))).WantExit(0)
	through.Run("-f", ns.Manifest(lab.Deployment("web", lab.Image(lab.NoSuchTag)))).WantExit(1).WantStderr("ImageNotFound")

	if hits.Load() != 3 {
		t.Errorf("%d replies were lost, want those to two creations and one patch", hits.Load())
	}
	if jobs := strings.Fields(ns.Kubectl("get", "jobs", "-o", "name")); len(jobs) != 1 {
		t.Errorf("want one Job, got %v", jobs)
	}
}

// withholdReply has the server carry out the request, and never answers.
func withholdReply(carriedOut *atomic.Bool) lab.Fault {
	return func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
		next(httptest.NewRecorder(), r)
		carriedOut.Store(true)
		lab.Hang()(w, r, next)
	}
}

func TestWriteInFlightWhenTheRunEnds(t *testing.T) {
	t.Parallel()
	// start returns once the Deployment has been written, with the reply still to come.
	start := func(t *testing.T, flags ...string) (*lab.Namespace, *lab.Proxy, *lab.Process) {
		ns := lab.New(t)
		ns.Apply(lab.Deployment("web", idle))
		through, proxy := ns.Proxied()
		var written atomic.Bool
		proxy.Inject(withholdReply(&written).OncePerRequest().When(func(r *http.Request) bool {
			return lab.IsWrite(r) && strings.Contains(r.URL.Path, "/deployments")
		}))
		run := through.Start(append(flags, "-f", ns.Manifest(lab.ConfigMap("settings", "k", "v"), lab.Deployment("web", idle, lab.Image(lab.V2))))...)
		ns.Eventually("the Deployment is written", written.Load)
		return ns, proxy, run
	}
	t.Run("deadline", func(t *testing.T) {
		ns, _, run := start(t, "--timeout=10s", "--rollback-on-failure")
		run.Wait().WantExit(4).WantOutput("web configured", "web rolled back").WantNoOutput("Not applied")
		wantField(t, ns, "deploy/web", imageField, lab.V1)
	})
	t.Run("signal", func(t *testing.T) {
		_, _, run := start(t, "--server-side", "--force-conflicts")
		run.Signal(syscall.SIGTERM).Wait().WantExit(143).WantOutput("web serverside-applied").WantNoOutput("Not applied")
	})
	t.Run("silence", func(t *testing.T) {
		_, proxy, run := start(t, "--timeout=10s", "--rollback-on-failure")
		proxy.Inject(lab.Hang())
		run.Wait().WantExit(5).WantStderr("deployment.apps/web may or may not").WantNoOutput("Not applied", "Rollback")
	})
}

func TestLastingInternalErrorIsShown(t *testing.T) {
	ns := lab.New(t)
	through, proxy := ns.Proxied()
	mend := proxy.Inject(lab.Refuse(http.StatusInternalServerError).When(lab.IsWrite))
	run := through.Start("-f", ns.Manifest(lab.Deployment("web", idle))).WaitFor("keeps answering: .*injected")
	mend()
	run.Wait().WantExit(0)
}

func TestRerunConvergesAfterSIGKILL(t *testing.T) {
	ns := lab.New(t)
	through, proxy := ns.Proxied()
	app := ns.Manifest(lab.ConfigMap("settings", "a", "b"), lab.Deployment("web", lab.Gated(lab.Serve)))

	var held atomic.Int32
	release := proxy.Inject(lab.Hang().Counted(&held).When(func(r *http.Request) bool {
		return lab.IsWrite(r) && strings.Contains(r.URL.Path, "/deployments")
	}))
	betweenWrites := through.Start("-f", app)
	ns.Eventually("the Deployment is being written", func() bool { return held.Load() > 0 })
	betweenWrites.Signal(syscall.SIGKILL).Wait()
	release()

	ns.Start("-f", app).WaitFor("Waiting for deployment").Signal(syscall.SIGKILL).Wait().
		WantStdout("configmap/settings unchanged", "deployment.apps/web created")

	last := ns.Start("-f", app).WaitFor("Waiting for deployment")
	ns.OpenGate()
	last.Wait().WantExit(0).WantStdout("deployment.apps/web unchanged")
}

func withLogin(ns *lab.Namespace, command string) *lab.Namespace {
	return ns.Reconfigured(func(_ *clientcmdapi.Cluster, user *clientcmdapi.AuthInfo) {
		*user = clientcmdapi.AuthInfo{Exec: &clientcmdapi.ExecConfig{
			APIVersion: "client.authentication.k8s.io/v1", Command: command, InteractiveMode: clientcmdapi.NeverExecInteractiveMode,
		}}
	})
}

func TestExpiredCredentialIsRenewed(t *testing.T) {
	ns := lab.New(t)
	through, proxy := ns.Proxied()
	var revoked atomic.Bool
	var refusals atomic.Int32
	// The proxy plays the authenticator, and uses its own credentials for whoever passes.
	proxy.Inject(lab.Refuse(http.StatusUnauthorized).Counted(&refusals).When(func(r *http.Request) bool {
		defer r.Header.Del("Authorization")
		return revoked.Load() && r.Header.Get("Authorization") != "Bearer second"
	}))
	ns.Write("token", "first")
	login := ns.Write("login", `#!/bin/sh
echo '{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": "'$(cat token)'"}}'`)

	run := withLogin(through, login).Start("-f", ns.Manifest(lab.Deployment("web", lab.Gated(lab.Serve)))).WaitFor("Waiting for deployment")
	ns.Write("token", "second")
	revoked.Store(true)
	proxy.CloseWatches()
	ns.Eventually("the old token is refused", func() bool { return refusals.Load() > 0 })
	ns.OpenGate()
	run.Wait().WantExit(0)
}

func TestSlowLogin(t *testing.T) {
	ns := lab.New(t)
	ns.Apply(lab.Deployment("web", idle))
	through, proxy := ns.Proxied()
	proxy.Inject(func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
		r.Header.Del("Authorization")
		next(w, r)
	})
	ns.Write("typing", "")
	slow := withLogin(through, ns.Write("login", `#!/bin/sh
exec 2>/dev/null
while [ -e typing ]; do sleep 0.2; done
echo '{"apiVersion": "client.authentication.k8s.io/v1", "kind": "ExecCredential", "status": {"token": "t"}}'`))

	patient := slow.Start("deploy/web")
	slow.Run("deploy/web", "--timeout=2s").WantExit(5).WantStderr("login command had not ended")
	patient.WaitFor("still waiting for the login command")
	ns.Command("rm", "typing").Run().WantExit(0)
	patient.Wait().WantExit(0)
}

func TestLaterRunSupersedesEarlier(t *testing.T) {
	ns := lab.New(t)
	earlier := ns.Start("-f", ns.Manifest(lab.Deployment("web", lab.NeverReady()))).WaitFor("Waiting for deployment")
	ns.Run("-f", ns.Manifest(lab.Deployment("web", lab.Image(lab.V2), lab.Script(lab.Serve)))).WantExit(0)
	earlier.Wait().WantExit(6).WantStderr("supersed")
}

func TestTwoRunsOfOneManifestAgree(t *testing.T) {
	ns := lab.New(t)
	app := ns.Manifest(lab.Deployment("web", lab.Gated(lab.Serve)))
	first, second := ns.Start("-f", app), ns.Start("-f", app)
	first.WaitFor("Waiting for deployment")
	second.WaitFor("Waiting for deployment")
	ns.OpenGate()
	first.Wait().WantExit(0)
	second.Wait().WantExit(0)
}
