//go:build e2e

package e2e

import (
	"crypto/rand"
	"fmt"
	"net/http/cgi"
	"net/http/httptest"
	"os"
	"os/exec"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/rollout-watch/kubectl-rollout-watch/test/lab"
)

const crashes = "echo schema $((40+2)) is unknown; exit 3"

// gitOpsController is a real one, which test/operators runs.
type gitOpsController struct {
	name, operator, app string
	// manifests make it follow a repository. Each has the URL as %[1]s and the namespace as %[2]s.
	manifests []string
	// notify tells it of a push, as a webhook would.
	notify func(*lab.Namespace)
}

var gitOpsControllers = []gitOpsController{{
	name: "flux", operator: "flux-kustomize", app: "kustomization/shop",
	manifests: []string{
		"{apiVersion: source.toolkit.fluxcd.io/v1, kind: GitRepository, metadata: {name: shop, namespace: %[2]s}, spec: {url: '%[1]s', interval: 1h, ref: {branch: main}}}",
		`{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: shop},
			spec: {interval: 1h, timeout: 5m, wait: true, prune: false, path: app, targetNamespace: %[2]s, sourceRef: {kind: GitRepository, name: shop}}}`,
	},
	notify: func(ns *lab.Namespace) {
		ns.Kubectl("annotate", "--overwrite", "gitrepository/shop", "reconcile.fluxcd.io/requestedAt="+rand.Text())
	},
}, {
	name: "argo-cd", operator: "argo-cd", app: "application/shop",
	manifests: []string{`{apiVersion: argoproj.io/v1alpha1, kind: Application, metadata: {name: shop}, spec: {project: default, syncPolicy: {automated: {}},
		source: {repoURL: '%[1]s', path: app, targetRevision: main}, destination: {server: 'https://kubernetes.default.svc', namespace: %[2]s}}}`},
	notify: func(ns *lab.Namespace) {
		ns.Kubectl("annotate", "--overwrite", "application/shop", "argocd.argoproj.io/refresh=normal")
	},
}}

// repository is one that a controller follows. Its checkout is the namespace's folder.
type repository struct {
	*lab.Namespace
	gitOpsController
	t *testing.T
}

// serve makes an empty repository, and returns the objects that would make the controller follow it.
func (c gitOpsController) serve(t *testing.T) (r repository, objects []runtime.Object) {
	r = repository{lab.New(t), c, t}
	r.git("init", "--initial-branch=main")
	git, err := exec.LookPath("git")
	if err != nil {
		t.Fatal(err)
	}
	server := httptest.NewServer(&cgi.Handler{Path: git, Args: []string{"http-backend"}, Env: []string{"GIT_PROJECT_ROOT=" + r.Dir, "GIT_HTTP_EXPORT_ALL=1"}})
	t.Cleanup(server.Close)
	for _, manifest := range c.manifests {
		objects = append(objects, lab.Object(fmt.Sprintf(manifest, server.URL+"/.git", r.Name)))
	}
	return r, objects
}

// follow serves a repository, and returns once its first commit is live.
func (c gitOpsController) follow(t *testing.T) repository {
	r, objects := c.serve(t)
	first := r.commitWeb(lab.Deployment("web"))
	r.Apply(objects...)
	r.Run("status", c.app, "--revision", first).WantExit(0)
	return r
}

func (r repository) git(args ...string) string {
	return strings.TrimSpace(r.Command("git", append([]string{"-c", "user.name=lab", "-c", "user.email=lab@example.com"}, args...)...).Run().WantExit(0).Stdout)
}

func (r repository) commit(file, content string) string {
	r.Command("mkdir", "-p", filepath.Dir(file)).Run().WantExit(0)
	r.Write(file, content)
	r.git("add", file)
	r.git("commit", "-m", "Change "+file)
	return r.git("rev-parse", "HEAD")
}

func (r repository) commitWeb(web runtime.Object) string {
	return r.commit("app/web.yaml", lab.YAML(web))
}

// await waits for a commit that the controller learns of only then, and saves the run for test/replay if it ends as wanted.
func (r repository) await(commit string, exit int, flags ...string) *lab.Result {
	run := r.Start(append([]string{"status", r.app, "--revision", commit, "--record", "run.jsonl"}, flags...)...).WaitFor("Waiting for")
	began := time.Now()
	r.notify(r.Namespace)
	result := run.Wait().WantExit(exit)
	r.t.Logf("exit %d, %.0fs after the webhook", exit, time.Since(began).Seconds())
	r.t.Cleanup(func() {
		if folder := os.Getenv("ROLLOUT_WATCH_SAVE"); folder != "" && !r.t.Failed() {
			file := lab.Path(folder, "gitops-"+r.name+"-"+filepath.Base(r.t.Name())+".jsonl.gz")
			r.Command("sh", "-c", `gzip -9n <run.jsonl >"$0"`, file).Run().WantExit(0)
		}
	})
	return result
}

// timeOwnVerdict logs when the controller itself reports a failure, which takes minutes.
func (r repository) timeOwnVerdict(began time.Time) {
	for ; time.Since(began) < 12*time.Minute; time.Sleep(3 * time.Second) {
		state := r.Get(r.app, `{.status.health.status}{.status.conditions[?(@.type=="Ready")].reason}`)
		if state == "Degraded" || state == "HealthCheckFailed" {
			r.t.Logf("the controller says %s after %.0fs", state, time.Since(began).Seconds())
			return
		}
	}
	r.t.Error("the controller never reported the failure")
}

// commitChart changes the one template of the chart that the HelmRelease db installs.
func (r repository) commitChart(db runtime.Object) string {
	return r.commit("chart/templates/db.yaml", lab.YAML(db))
}

func TestRealGitOpsThroughAHelmRelease(t *testing.T) {
	if !strings.Contains(os.Getenv("ROLLOUT_WATCH_OPERATORS"), "flux-helm") {
		t.Skip("it needs the real controller, which make operators starts")
	}
	withRelease := func(t *testing.T) repository {
		r := gitOpsControllers[0].follow(t)
		// Flux would otherwise wait for the release itself.
		r.Kubectl("patch", r.app, "--type=merge", "-p", `{"spec": {"wait": false}}`)
		r.commit("chart/Chart.yaml", "{apiVersion: v2, name: db, version: 1.0.0}")
		r.commitChart(lab.Deployment("db"))
		r.await(r.commit("app/db.yaml", `{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: db}, spec: {interval: 1h,
			upgrade: {remediation: {remediateLastFailure: true}},
			chart: {spec: {chart: ./chart, reconcileStrategy: Revision, sourceRef: {kind: GitRepository, name: shop}}}}}`), 0)
		r.WantField("deploy/db", "{.status.availableReplicas}", "1")
		return r
	}
	t.Run("chart-crashing", func(t *testing.T) {
		r := withRelease(t)
		r.await(r.commitChart(lab.Deployment("db", lab.Script(crashes))), 1).WantStderr("helmrelease/db -> deployment/db", "schema 42 is unknown")
	})
	t.Run("chart-refused", func(t *testing.T) {
		r := withRelease(t)
		r.await(r.commitChart(lab.Deployment("db", lab.RefusedByServer())), 1).WantStderr("spec.replicas")
	})
	t.Run("values-crashing", func(t *testing.T) {
		// Flux's digest of values depends on how it orders, merges and spells them.
		const others = "\nb10: [{z: 1, Z: 2.5}, {}]\nb9: {keep: null, over: 1, big: 12345678901}\ntext: \"yes\\n<é>\"\n"
		commitValues := func(r repository, script string) string {
			return r.commit("app/values.yaml", lab.YAML(lab.ConfigMap("db", "values.yaml", "script: '"+script+"'"+others)))
		}
		r := gitOpsControllers[0].follow(t)
		r.Kubectl("patch", r.app, "--type=merge", "-p", `{"spec": {"wait": false}}`)
		r.commit("chart/Chart.yaml", "{apiVersion: v2, name: db, version: 1.0.0}")
		r.commitChart(lab.Deployment("db", lab.NoProbe(), lab.Script("{{ .Values.script }}")))
		commitValues(r, "trap exit TERM; sleep 600 & wait")
		r.await(r.commit("app/db.yaml", `{apiVersion: helm.toolkit.fluxcd.io/v2, kind: HelmRelease, metadata: {name: db}, spec: {interval: 1h,
			valuesFrom: [{kind: ConfigMap, name: db}, {kind: Secret, name: absent, optional: true}], values: {b9: {over: 2}},
			chart: {spec: {chart: ./chart, sourceRef: {kind: GitRepository, name: shop}}}}}`), 0)

		run := r.Start("status", r.app, "--revision", commitValues(r, crashes)).WaitFor("Waiting for")
		r.notify(r.Namespace)
		run.WaitFor("to take up its changed valuesFrom")
		r.Kubectl("annotate", "helmrelease/db", "reconcile.fluxcd.io/requestedAt=now")
		run.Wait().WantExit(1).WantStderr("helmrelease/db -> deployment/db", "schema 42 is unknown")
	})
}

func TestRealGitOpsThroughAFlaggerCanary(t *testing.T) {
	if operators := os.Getenv("ROLLOUT_WATCH_OPERATORS"); !strings.Contains(operators, "flux-kustomize") || !strings.Contains(operators, "flagger") {
		t.Skip("it needs the real controllers, which make operators starts")
	}
	withCanary := func(t *testing.T, metrics string) repository {
		r := gitOpsControllers[0].follow(t)
		r.Kubectl("patch", r.app, "--type=merge", "-p", `{"spec": {"wait": false}}`)
		r.await(r.commit("app/canary.yaml", `{apiVersion: flagger.app/v1beta1, kind: Canary, metadata: {name: web}, spec: {service: {port: 8080},
			targetRef: {apiVersion: apps/v1, kind: Deployment, name: web}, analysis: {interval: 10s, iterations: 2, threshold: 1, metrics: [`+metrics+`]}}}`), 0)
		return r
	}
	t.Run("canary-promoted", func(t *testing.T) {
		r := withCanary(t, "")
		r.await(r.commitWeb(lab.Deployment("web", lab.Image(lab.V2))), 0)
		r.WantField("deploy/web-primary", "{..image}", lab.V2)
	})
	t.Run("canary-aborted", func(t *testing.T) {
		r := withCanary(t, "{name: errors, templateRef: {name: absent}, thresholdRange: {max: 1}}")
		r.await(r.commitWeb(lab.Deployment("web", lab.Image(lab.V2))), 1).WantStderr("Flagger rolled its canary back")
	})
}

func TestRealGitOpsControllers(t *testing.T) {
	tests := map[string]func(repository){
		"good": func(r repository) {
			r.await(r.commitWeb(lab.Deployment("web", lab.Image(lab.V2)))[:8], 0)
			r.WantField("deploy/web", "{..image} {.status.updatedReplicas} {.status.replicas}", lab.V2+" 1 1")
		},
		"crashing": func(r repository) {
			began := time.Now()
			r.await(r.commitWeb(lab.Deployment("web", lab.Script(crashes))), 1).WantStderr("schema 42 is unknown")
			if os.Getenv("ROLLOUT_WATCH_COMPARE") != "" {
				r.timeOwnVerdict(began)
			}
		},
		"no-build": func(r repository) {
			r.await(r.commit("app/web.yaml", "apiVersion: v1\nkind: Service\nmetadata: [\n"), 1).WantStderr("web.yaml")
		},
		"no-change": func(r repository) {
			r.await(r.commit("README", "Read me."), 0)
			r.WantField("deploy/web", "{.metadata.generation}", "1")
		},
		"overtaken": func(r repository) {
			mine, theirs := r.commit("README", "Read me."), r.commitWeb(lab.Deployment("web", lab.Image(lab.V2)))
			r.await(mine, 0).WantOutput(theirs[:7] + ", which contains")
			r.WantField("deploy/web", "{..image}", lab.V2)
		},
		"never-arrives": func(r repository) {
			live := r.git("rev-parse", "HEAD")
			r.git("switch", "--create", "unmerged")
			r.await(r.commit("README", "Read me."), 4, "--timeout=10s").WantStderr("it is at " + live[:7])
		},
	}
	for _, c := range gitOpsControllers {
		t.Run(c.name, func(t *testing.T) {
			if !strings.Contains(os.Getenv("ROLLOUT_WATCH_OPERATORS"), c.operator) {
				t.Skip("it needs the real controller, which make operators starts")
			}
			for name, test := range tests {
				t.Run(name, func(t *testing.T) { test(c.follow(t)) })
			}
			t.Run("crashing-in-a-manifest", func(t *testing.T) {
				r, objects := c.serve(t)
				r.commitWeb(lab.Deployment("web", lab.Script(crashes)))
				r.Run("-f", r.Manifest(objects...)).WantExit(1).WantStderr(c.app+" -> deployment/web", "schema 42 is unknown")
			})
			t.Run("good-in-a-manifest", func(t *testing.T) {
				r, objects := c.serve(t)
				r.commitWeb(lab.Deployment("web"))
				r.Run("-f", r.Manifest(objects...)).WantExit(0)
				r.WantField("deploy/web", "{.status.availableReplicas}", "1")
			})
		})
	}
}
