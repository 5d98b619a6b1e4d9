//go:build e2e

package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/rollout-watch/kubectl-rollout-watch/test/docs"
	"github.com/rollout-watch/kubectl-rollout-watch/test/lab"
)

// TestFirstExamples runs the commands with which a page starts, if they need pods. app.yaml is the application of the recipes.
func TestFirstExamples(t *testing.T) {
	t.Parallel()
	tests := map[string]func(reader){
		"canary.md":           canaryExample,
		"custom-resources.md": customResourcesExample,
		"gates.md":            gatesExample,
		"helm.md":             helmExample,
		"input.md":            inputExample,
		"operating.md":        operatingExample,
		"output.md":           outputExample,
		"reliability.md":      reliabilityExample,
		"services.md":         servicesExample,
		"verdicts.md":         verdictsExample,
		"watching.md":         watchingExample,
	}
	for _, step := range docs.Steps(t, lab.Path(), docs.Cluster) {
		if slices.Contains(docs.Walkthroughs, step.Page) {
			continue
		}
		if tests[step.Page] == nil {
			t.Fatalf("the first example of %s has no test", step.Page)
		}
		t.Run(step.Page, func(t *testing.T) { tests[step.Page](newExampleReader(t, step)) })
	}
}

// The CI page's command runs as the account that the page has set up.
func TestTheRoleOfTheCIPage(t *testing.T) {
	r := newExampleReader(t, stepsOf(t, "ci.md")...)
	r.Write("k8s/web.yaml", r.Read("app.yaml"))
	r.run(1, "NAMESPACE="+r.Name).WantExit(0)

	job := r
	job.Namespace = r.AsServiceAccount("ci")
	awaitAccess(job, "create", "deployments")
	job.run(2).WantExit(0).WantNoOutput("(?i)warning")
	r.want("deploy/web", "{.status.availableReplicas}", "1")
}

// newExampleReader makes each step stop at its first command that fails.
func newExampleReader(t *testing.T, steps ...docs.Step) reader {
	t.Helper()
	for i := range steps {
		steps[i].Script = "set -e -o pipefail\n" + steps[i].Script
	}
	r := newReader(t, "recipes", steps)
	r.Command("rm", "-r", "k8s").Run().WantExit(0)
	r.Command("ln", "-s", lab.Path("examples"), "examples").Run().WantExit(0)
	r.Write("app.yaml", r.Read("web.yaml"))
	return r
}

// awaitAccess waits for the authorizer, which learns of a new binding a moment late.
func awaitAccess(r reader, verb, resource string) {
	r.Eventually("the binding holds", func() bool { return r.Command("kubectl", "auth", "can-i", verb, resource).Run().Code == 0 })
}

func canaryExample(r reader) {
	r.InstallHelmPlugin()
	deployWeb(r)
	r.edit("app.yaml", lab.V1, lab.V2)
	r.run(1).WantExit(0).WantStdout("canary", `release "shop" is deployed`)
	r.wantImage("web", lab.V2)
}

func customResourcesExample(r reader) {
	operator := newDatabaseOperator(r)
	run := r.start(1).WaitFor("/main created")
	operator.startCrashingPod()
	r.finish(1, run).WantExit(1)
}

func gatesExample(r reader) {
	r.run(1).WantExit(0).WantStdout(`gate http=\S+ passed`)
}

func helmExample(r reader) {
	r.InstallHelmPlugin()
	r.run(1, "IMAGE="+lab.V2).WantExit(0).WantStdout("as a rollback to revision 1")
	r.wantAbsent("deploy/shop")
}

func inputExample(r reader) {
	r.Write("k8s/nested/settings.yaml", lab.YAML(lab.ConfigMap("from-folder", "key", "value")))
	r.Write("overlays/prod/kustomization.yaml", "configMapGenerator: [{name: generated, literals: [key=value]}]\n")
	r.run(1).WantExit(0).WantStdout("configmap/from-folder created", `configmap/generated-\w+ created`, "deployment.apps/shop created")
}

func operatingExample(r reader) {
	r.run(1, "IMAGE="+lab.V2).WantExit(0).WantStdout("2/2 available")
	r.wantAbsent("deploy/web")
}

func outputExample(r reader) {
	r.run(1).WantExit(0).WantStdout(`^\{.*"type":"result"`)
	wantInFile(r.t, r.Namespace, "rollout.xml", "<testcase")
}

func reliabilityExample(r reader) {
	r.Kubectl("create", "serviceaccount", "ci")
	r.run(1, "NAMESPACE="+r.Name).WantExit(0)
	deployWeb(r)
	r.Namespace = r.AsServiceAccount("ci")
	awaitAccess(r, "watch", "deployments")
	r.Run("deploy/web").WantExit(0).WantNoOutput("(?i)warning")
}

func servicesExample(r reader) {
	labelled := func(tier string) string {
		app := strings.Replace(r.Read("app.yaml"), "selector:\n    app: web", "selector:\n    tier: front", 1)
		return strings.Replace(app, "      labels: {", "      labels: {tier: "+tier+", ", 1)
	}
	r.Write("web.yaml", labelled("front"))
	r.Run("-f", "web.yaml").WantExit(0)
	r.Write("app.yaml", labelled("frontend"))
	r.run(1).WantExit(1)
	r.want("deploy/web", "{.metadata.generation}", "1")
}

func verdictsExample(r reader) {
	r.edit("app.yaml", lab.V1, "registry.lab/app:$TAG")
	r.run(1).WantExit(1)
}

func watchingExample(r reader) {
	deployWeb(r)
	r.run(1).WantExit(0).WantStdout("successfully rolled out")
}
