//go:build e2e

package api

import (
	"fmt"
	"net/http"
	"strings"
	"sync"
	"sync/atomic"
	"syscall"
	"testing"
	"time"

	"helm.sh/helm/v3/pkg/cli"
	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/storage"
	"helm.sh/helm/v3/pkg/storage/driver"

	ours "github.com/rollout-watch/kubectl-rollout-watch/internal/release"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/release/history"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
	"github.com/rollout-watch/kubectl-rollout-watch/test/lab"
)

func TestHelmTakesNoOtherObjectForItsOwnAfterAFault(t *testing.T) {
	h := lab.NewHelmLab(t, "helm3")
	faulty := h
	var proxy *lab.Proxy
	faulty.Namespace, proxy = h.Proxied()
	var refused atomic.Int32
	createsConfigMap := func(r *http.Request) bool { return lab.IsWrite(r) && strings.HasSuffix(r.URL.Path, "/configmaps") }
	var theirs sync.Once
	proxy.Inject(lab.Fault(func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
		// Someone else takes the name after Helm has found it free.
		theirs.Do(func() { h.Apply(lab.Settings("theirs")) })
		lab.Refuse(http.StatusServiceUnavailable)(w, r, next)
	}).Counted(&refused).OncePerRequest().When(createsConfigMap))

	h.Chart(lab.Settings("theirs"))
	faulty.Upgrade().WantExit(5).WantStderr(`"settings" already exists`).WantNoOutput("settings created")
	h.Want("the number of refusals", refused.Load(), int32(1))
	h.WantHistory("1:failed")
}

func TestHelmRecordKeepsSomeoneElsesChangeOfStatus(t *testing.T) {
	t.Parallel()
	for _, write := range []string{"heartbeat", "closing"} {
		t.Run(write, func(t *testing.T) {
			h := lab.NewHelmLab(t, "helm3")
			faulty := h
			var proxy *lab.Proxy
			faulty.Namespace, proxy = h.Proxied()
			h.Chart(lab.Deployment("web"))
			run := faulty.UpgradeCommand().Start().WaitFor("Waiting for deployment")

			// The next write of the record has read it already, and is held back until someone else has changed it.
			var held, answered atomic.Int32
			changed := make(chan struct{})
			proxy.Inject(lab.Fault(func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
				lab.Delay(changed)(w, r, next)
				answered.Add(1)
			}).Counted(&held).When(lab.IsWrite))
			if write == "closing" {
				run.Signal(syscall.SIGINT)
			}
			h.Eventually("a write is held back", func() bool { return held.Load() > 0 })
			records := storage.Init(driver.NewSecrets(h.Client().CoreV1().Secrets(h.Name)))
			revision, err := records.Get("app", 1)
			h.Must(err)
			revision.SetStatus(release.StatusUninstalled, "By someone else")
			h.Must(records.Update(revision))
			close(changed)
			h.Eventually("the write is answered", func() bool { return answered.Load() > 0 })

			h.WantHistory("1:uninstalled")
			if write == "heartbeat" {
				run.Signal(syscall.SIGINT)
			}
			run.Wait().WantNoOutput("is recorded as failed")
			h.WantHistory("1:uninstalled")
		})
	}
}

func TestAnOvertakenInstallLeavesTheNextOneAlone(t *testing.T) {
	h := lab.NewHelmLab(t, "helm3")
	h.Chart(lab.Claim("data"), lab.Settings("{{ .Values.run }}"))
	// Its gate fails once the other install has begun, whose revision has the same number and status.
	first := h.UpgradeCommand("--set=run=first", "--atomic", "--grace=0", "--gate=exec=echo asking; until [ -e second ]; do sleep 0.1; done; false").Start().WaitFor("asking$")
	h.Plain("uninstall", "app", "--wait")
	second := h.UpgradeCommand("--set=run=second", "--gate=exec=touch second; until [ -e done ]; do sleep 0.1; done").Start()
	first.Wait().WantExit(1).WantStdout("is not rolled back: someone else")
	h.Write("done", "")
	second.Wait().WantExit(0)
	h.WantHistory("1:deployed")
	h.WantField("pvc/data", "{.metadata.name}{.metadata.deletionTimestamp}", "data")
}

func TestASlowUninstallLeavesTheNextInstallsRecord(t *testing.T) {
	h := lab.NewHelmLab(t, "helm3")
	h.Chart(lab.Settings("a"))
	h.Upgrade().WantExit(0)
	through, proxy := h.Proxied()
	var held atomic.Int32
	reinstalled := make(chan struct{})
	proxy.Inject(lab.Delay(reinstalled).Counted(&held).When(func(r *http.Request) bool {
		return r.Method == http.MethodDelete && strings.Contains(r.URL.Path, "/secrets/")
	}))
	slow := through.Start("helm", "uninstall", "app")
	h.Eventually("the record's deletion is held back", func() bool { return held.Load() > 0 })
	h.Kubectl("delete", "secret", "-l", "owner=helm")
	h.Upgrade().WantExit(0)
	close(reinstalled)
	slow.Wait().WantExit(6)
	h.WantHistory("1:deployed")
}

func TestARunThatLostARaceStaysSupersededLater(t *testing.T) {
	h := lab.NewHelmLab(t, "helm3")
	h.Chart(lab.Deployment("web", lab.Image("registry.lab/app:{{ .Values.tag }}")))
	h.Plain("install", "app", "./chart", "--set=tag=v1")
	faulty := h
	var proxy *lab.Proxy
	faulty.Namespace, proxy = h.Proxied()
	var held atomic.Int32
	lost := make(chan struct{})
	proxy.Inject(lab.Delay(lost).Counted(&held).When(func(r *http.Request) bool {
		return r.Method == http.MethodPost && strings.HasSuffix(r.URL.Path, "/secrets")
	}))
	run := faulty.UpgradeCommand("--set=tag=v2").Start()
	h.Eventually("its record is held back", func() bool { return held.Load() > 0 })
	h.Plain("upgrade", "app", "./chart", "--set=tag=v2")
	close(lost)
	run.WaitFor("Waiting for deployment")

	h.Plain("upgrade", "app", "./chart", "--set=tag=v3")
	run.Wait().WantExit(6)
	h.WantHistory("1:superseded 2:superseded 3:deployed")
}

func TestARevisionThatCannotBeClosedSupersedesNothing(t *testing.T) {
	h := lab.NewHelmLab(t, "helm3")
	h.Chart(lab.Settings("{{ .Values.run }}"))
	h.Upgrade("--set=run=first").WantExit(0)
	faulty := h
	var proxy *lab.Proxy
	faulty.Namespace, proxy = h.Proxied()
	proxy.Inject(lab.Refuse(http.StatusBadRequest).When(func(r *http.Request) bool {
		return r.Method == http.MethodPut && strings.HasSuffix(r.URL.Path, ".app.v2")
	}))
	faulty.Upgrade("--set=run=second").WantExit(5)
	h.WantHistory("1:deployed 2:pending-upgrade")
}

func TestADeadConnectionLeavesNoReleasePending(t *testing.T) {
	h := lab.NewHelmLab(t, "helm3")
	h.Chart(lab.Deployment("web"))
	through, proxy := h.Proxied()
	var open sync.Map
	noting := proxy.Inject(func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
		open.Store(r.RemoteAddr, true)
		next(w, r)
	})
	run := through.Start("helm", "upgrade", "--install", "app", "./chart").WaitFor("Waiting for deployment")
	noting()
	proxy.Inject(lab.Hang().When(func(r *http.Request) bool {
		_, dead := open.Load(r.RemoteAddr)
		return dead
	}))
	run.Signal(syscall.SIGTERM).Wait().WantExit(143)
	h.WantHistory("1:failed")
}

// A listener's panic strikes in whichever goroutine emits the event: a worker's, the session's or the command's.
func TestAPanicLeavesNoReleasePending(t *testing.T) {
	t.Parallel()
	for _, at := range []progress.EventType{progress.EventChanged, progress.EventProgress, progress.EventWaiting} {
		t.Run(string(at), func(t *testing.T) {
			h := lab.NewHelmLab(t, "helm3")
			h.Chart(lab.Deployment("web"))
			options := ours.Options{Names: []string{"app"}, Policy: history.Policy{Install: true, StuckAfter: time.Hour}, Atomic: true}
			options.Config, options.Source.Settings, options.Source.Chart = h.RESTConfig(), cli.New(), h.Dir+"/chart"
			options.Watch.Run.Namespace = h.Name
			var emitted *progress.Result
			options.Watch.OnEvent = func(event progress.Event) {
				if emitted = event.Result; event.Type == at {
					panic("a bug")
				}
			}
			result, _ := ours.Upgrade(t.Context(), options)
			h.Want("the result", fmt.Sprint(result.ExitCode, " ", result.Cause, " ", emitted != nil), "5 InternalError true")
			h.WantHistory("1:failed")
		})
	}
}
