//go:build e2e

package api

import (
	"fmt"
	"io"
	"net/http"
	"os"
	"slices"
	"strings"
	"testing"

	"github.com/rollout-watch/kubectl-rollout-watch/test/docs"
	"github.com/rollout-watch/kubectl-rollout-watch/test/lab"
)

// TestManual runs each step of the manual that no other test takes. It must succeed, and print what its page shows.
func TestManual(t *testing.T) {
	t.Parallel()
	steps := docs.Steps(t, lab.Path(), docs.ControlPlane)
	for _, premise := range premises {
		if !slices.ContainsFunc(steps, premise.appliesTo) {
			t.Errorf("no step mentions %q any more", premise.mention)
		}
	}
	for _, step := range steps {
		t.Run(step.Page, func(t *testing.T) {
			r := newReader(t, step.Script)
			var prints []string
			for _, premise := range premises {
				if !premise.appliesTo(step) {
					continue
				}
				if premise.prepare != nil {
					premise.prepare(r)
				}
				prints = append(prints, premise.prints...)
			}
			result := r.Command("bash", "-euo", "pipefail", "-c", r.script).Env("GITHUB_SHA=" + myCommit).Run()
			result.WantExit(0).WantOutput(prints...)
			if missing := step.NotPrinted(result.Output); len(missing) > 0 {
				result.Fatalf("the page shows lines that were not printed: %q", missing)
			}
		})
	}
}

// A reader has the files that the manual speaks of. No pod starts here, so their workloads are idle.
type reader struct {
	*lab.Namespace
	t      *testing.T
	script string
}

func newReader(t *testing.T, script string) *reader {
	r := &reader{Namespace: lab.New(t), t: t, script: script}
	r.InstallHelmPlugin()
	for _, name := range []string{"app.yaml", "next.yaml", "app/web.yaml", "k8s/web.yaml"} {
		r.Write(name, lab.YAML(lab.Deployment("web", lab.Idle(), lab.Label("app", "shop"))))
	}
	r.Write("chart/Chart.yaml", "{apiVersion: v2, name: shop, version: 1.0.0}")
	r.Write("chart/templates/app.yaml", lab.YAML(lab.Deployment("{{ .Release.Name }}", lab.Idle())))
	return r
}

// replace changes the script where it cannot run as it is written.
func (r *reader) replace(oldAndNew ...string) {
	r.script = strings.NewReplacer(oldAndNew...).Replace(r.script)
}

// A premise is what else a step takes for granted if it mentions something, and what it must then print.
type premise struct {
	mention string
	prepare func(*reader)
	prints  []string
}

func (p premise) appliesTo(step docs.Step) bool { return strings.Contains(step.Script, p.mention) }

var premises = []premise{
	{mention: "--help-all", prints: []string{"--rollback-on-failure", "--purge-failed"}},
	{mention: "upgrade --install shop", prints: []string{`release "shop" is deployed at revision 1`}},
	{mention: "replay run.jsonl", prints: []string{`(?s)Summary: succeeded.*Summary: succeeded`}},
	{mention: "deploy/web", prepare: func(r *reader) { r.Apply(lab.Deployment("web", lab.Idle())) }},
	{mention: "upgrade shop", prepare: func(r *reader) { r.Helm("install", "shop", "./chart") }},
	{mention: "make help", prepare: beInTheClone, prints: []string{"make demo"}},
	{mention: "go doc", prepare: beInTheClone, prints: []string{`^func Apply\(`}},
	{mention: "create namespace shop", prepare: haveNoNamespace},
	{mention: "markdown=comment.md", prepare: checkAfterDiff, prints: []string{"^comment.md:.*deployment.apps/web", "^nothing was stored"}},
	{mention: "kustomization/shop", prepare: haveFlux, prints: []string{"kustomization.*/shop +succeeded"}},
	{mention: "application/shop", prepare: haveArgo, prints: []string{"application.*/shop +succeeded"}},
	{mention: "--prometheus", prepare: havePrometheus, prints: []string{"gate promql=.* passed"}},
	{mention: "helmfile ", prepare: haveHelmfile, prints: []string{`release "web" is deployed`}},
	{mention: "app=kafka", prepare: haveKafka, prints: []string{"kafka is in sync", "the smoke test ran"}},
	{mention: "--prune", prepare: haveLeftovers, prints: []string{"configmap/member pruned", "configmap/labelled pruned"}},
}

// beInTheClone also takes the caller's HOME, which has Go's caches.
func beInTheClone(r *reader) {
	r.script = fmt.Sprintf("cd %q\nHOME=%q\n%s", lab.Path(), os.Getenv("HOME"), r.script)
}

func haveNoNamespace(r *reader) {
	r.Command("ln", "-s", lab.Path("examples"), "examples").Run().WantExit(0)
	r.t.Cleanup(func() { r.Kubectl("delete", "namespace", r.Name+"-shop", "--wait=false") })
	r.replace("shop", r.Name+"-shop")
}

func checkAfterDiff(r *reader) {
	r.script += "\ngrep -H web comment.md\nkubectl get deploy/web || echo nothing was stored"
}

func haveFlux(r *reader) {
	r.ServeGitOpsKinds()
	r.Apply(lab.Deployment("web", lab.Idle()), lab.Object("{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: shop}}"))
	r.SetStatus(fluxApp, lab.FluxApplied(myCommit, appliesTo))
	r.replace("flux-system", r.Name)
}

func haveArgo(r *reader) {
	const source = "source: {repoURL: 'https://git.example/shop', targetRevision: main}"
	r.ServeGitOpsKinds()
	r.Apply(lab.Object("{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: shop}, spec: {" + source + "}}"))
	r.SetStatus(argoApp, "health: {status: Healthy}, sync: {status: Synced, revision: '"+myCommit+"', comparedTo: {"+source+"}}")
	r.replace("argocd", r.Name)
}

// havePrometheus answers every query with zero, and shortens the minutes that the example waits.
func havePrometheus(r *reader) {
	r.Apply(lab.Object("{apiVersion: v1, kind: Service, metadata: {name: prometheus}, spec: {ports: [{port: 9090}]}}"))
	through, proxy := r.Proxied()
	proxy.Inject(lab.Fault(func(w http.ResponseWriter, _ *http.Request, _ http.HandlerFunc) {
		_, _ = io.WriteString(w, `{"status": "success", "data": {"resultType": "scalar", "result": [0, "0"]}}`)
	}).When(func(request *http.Request) bool {
		return strings.HasSuffix(request.URL.Path, "prometheus:9090/proxy/api/v1/query")
	}))
	r.Namespace = through
	r.replace("monitoring", r.Name, "--gate-for 5m", "--gate-for 1ms", "[1m]", "[1ms]")
}

func haveHelmfile(r *reader) {
	r.Command("cp", lab.Path("examples/recipes/helmfile.yaml"), ".").Run().WantExit(0)
}

func haveKafka(r *reader) {
	r.Apply(lab.StatefulSet("kafka", lab.Idle(), lab.Label("app", "kafka")))
	r.Write("in-sync.sh", "#!/bin/sh\necho \"$1 is in sync\"\n")
	r.Write("smoke-test.sh", "#!/bin/sh\necho the smoke test ran\n")
}

// haveLeftovers leaves one object for each way to prune.
func haveLeftovers(r *reader) {
	r.Run("-f", r.Manifest(lab.ConfigMap("member", "a", "b")), "--prune", "--applyset", "shop").WantExit(0)
	r.Apply(lab.Object("{apiVersion: v1, kind: ConfigMap, metadata: {name: labelled, labels: {app: shop}}}"))
}
