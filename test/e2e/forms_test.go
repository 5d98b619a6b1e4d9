//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/rollout-watch/kubectl-rollout-watch/test/lab"
)

func TestAnEarlierWaveThatCrashesLaterFailsTheRun(t *testing.T) {
	t.Parallel()
	// It serves until the gate opens, and crashes from then on.
	const crashesLater = "httpd -p 8080 -h /www; until [ -e /gate/open ]; do sleep 0.2; done; echo lost $((40+2)) tables; exit 3"
	db := func(options ...lab.Option) runtime.Object {
		return lab.Deployment("db", append(options, lab.Gated(""), lab.Script(crashesLater))...)
	}
	web := lab.Deployment("web", lab.Script("until [ -e /tmp/go ]; do sleep 0.2; done; "+lab.Serve))
	for name, command := range map[string]func(lab.HelmLab) *lab.Command{
		"turn": func(h lab.HelmLab) *lab.Command {
			return h.Plugin("-f", h.Manifest(db(), web), "--sequential", "--max-restarts=0")
		},
		"chart": func(h lab.HelmLab) *lab.Command {
			h.Chart(db(lab.InWave("-1")), web)
			return h.UpgradeCommand("--max-restarts=0")
		},
	} {
		t.Run(name, func(t *testing.T) {
			h := lab.NewHelmLab(t, "helm")
			run := command(h).Start().WaitFor(`Waiting for deployment "web"`)
			h.Eventually("web runs", func() bool {
				return h.Kubectl("get", "pods", "-l=app=web", "-o=jsonpath={..status.phase}") == "Running"
			})
			h.OpenGate()
			// The crash is held for as long as a workload that it may need is starting.
			run.WaitFor(`Before failing deployment "db"`)
			h.Kubectl("exec", "deploy/web", "--", "touch", "/tmp/go")
			run.Wait().WantExit(1).WantStderr(`error: deployment "db"`, "lost 42 tables")
		})
	}
}

func TestHelmRollbackWouldEmptyAService(t *testing.T) {
	h := lab.NewHelmLab(t, "helm")
	for _, tier := range []string{"old", "new"} {
		h.Chart(lab.Deployment("web", func(w *lab.Workload) { w.Template.Labels = map[string]string{"app": "web", "tier": tier} }))
		h.Upgrade().WantExit(0)
	}
	h.Apply(lab.Object("{apiVersion: v1, kind: Service, metadata: {name: edge}, spec: {selector: {tier: new}, ports: [{port: 8080}]}}"))
	h.Eventually("the Service is serving", func() bool { return h.Get("endpointslices", "{..conditions.ready}") == "true" })
	h.HelmPlugin("rollback", "app").Run().WantExit(1).WantStderr(`service "edge"`)
	h.WantHistory("1:superseded 2:deployed")
}

func TestHelmShowsAndDeletesHooksAsTheirPoliciesSay(t *testing.T) {
	h := lab.NewHelmLab(t, "helm")
	script, job := lab.Hook("pre-install", lab.Settings("42")), lab.Hook("pre-install", lab.Job("migrate", "echo schema $value", lab.UsesConfig("settings")))
	script.Annotations["helm.sh/hook-weight"], script.Annotations["helm.sh/hook-delete-policy"] = "-1", "hook-succeeded"
	job.Annotations["helm.sh/hook-output-log-policy"] = "hook-succeeded"
	h.Chart(script, job)
	h.Upgrade().WantExit(0).WantStdout(`(?s)settings created.*migrate created.*schema 42.*settings deleted`)
	h.WantObjects("cm,job", "migrate")
}

func TestTheResultNamesThePodsWithOldConfiguration(t *testing.T) {
	h := lab.NewHelmLab(t, "helm")
	app := func(setting string) []runtime.Object {
		return []runtime.Object{lab.Settings(setting), lab.Deployment("web", lab.UsesConfig("settings"))}
	}
	const stale = `configmap "settings" changed, but pod/web-\S+ started with its old content \(--restart=changed-config`
	h.Chart(app("a")...)
	h.Upgrade().WantExit(0)
	h.Chart(app("b")...)
	h.Upgrade().WantExit(0).WantStdout(stale + `.*\n\z`)
	run := h.Run("-f", h.Manifest(app("c")...), "-o", "json", "--report=markdown=report.md", "--report=junit=report.xml").WantExit(0)
	h.Want("the number of caveats", len(lab.FinalResult(run).Caveats), 1)
	for _, report := range []string{"report.md", "report.xml"} {
		h.Want("whether "+report+" has it", strings.Contains(h.Read(report), "its old content"), true)
	}
	h.Run("-f", h.Manifest(app("d")...), "--strict").WantExit(1).WantStderr(stale)
	h.Run("-f", h.Manifest(app("d")...), "--strict").WantExit(1).WantStderr(`older than the last write of configmap "settings"`)
	h.Run("-f", h.Manifest(app("e")...), "--strict", "--restart=changed-config").WantExit(0)
}
