//go:build e2e

package e2e

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/tools/clientcmd"

	"github.com/rollout-watch/kubectl-rollout-watch/test/docs"
	"github.com/rollout-watch/kubectl-rollout-watch/test/lab"
)

func TestRecipes(t *testing.T) {
	t.Parallel()
	tests := map[string]func(reader){
		"A migration before the app": migrationRecipe,
		"A config change":            configRecipe,
		"A smoke test":               smokeTestRecipe,
		"A canary":                   canaryRecipe,
		"An operator":                operatorRecipe,
		"GitOps":                     gitOpsRecipe,
		"helmfile":                   helmfileRecipe,
		"Staging, then production":   stagingRecipe,
		"A bare image":               bareImageRecipe,
	}
	recipes := map[string][]docs.Step{}
	for _, step := range stepsOf(t, "recipes.md") {
		recipes[step.Section] = append(recipes[step.Section], step)
		if tests[step.Section] == nil {
			t.Fatalf("the recipe %q has no test", step.Section)
		}
	}
	for title, test := range tests {
		if recipes[title] == nil {
			t.Fatalf("the page has no recipe %q", title)
		}
		t.Run(title, func(t *testing.T) { test(newReader(t, "recipes", recipes[title])) })
	}
}

// answers404 takes the place of an image. Its pods open their port, and so are ready, but serve an empty folder.
const answers404 = lab.V2 + "\n          command: [httpd, -f, -p, '8080', -h, /tmp]"

// withoutGrace makes the Deployment of a file fail at its first failed pull.
func withoutGrace(r reader, file string) (undo func()) {
	const start = "kind: Deployment\nmetadata:\n"
	return r.edit(file, start, start+"  annotations: {rollout-watch/grace: 0s}\n")
}

func deployWeb(r reader) {
	r.Kubectl("apply", "--validate=false", "-f", "web.yaml")
	r.Kubectl("rollout", "status", "deploy/web")
}

func migrationRecipe(r reader) {
	mend := r.edit("migrate.yaml", "echo the schema is up to date", "echo the table is locked; exit 1")
	r.run(1).WantExit(1).WantStderr("Log: +the table is locked")
	r.wantAbsent("deploy/web")

	mend()
	r.run(1).WantExit(0).WantStdout(`job "migrate-\w+" .*complete(?s:.*)^deployment.apps/web created`)
	completed, created := r.Get("jobs", "{..completionTime}"), r.Get("deploy/web", "{.metadata.creationTimestamp}")
	if completed == "" || created < completed {
		r.t.Errorf("the Job completed at %q, and the Deployment was created at %q", completed, created)
	}
}

func configRecipe(r reader) {
	r.run(1).WantExit(0)
	r.edit("web.yaml", "LOG_LEVEL: info", "LOG_LEVEL: debug")
	r.run(1).WantExit(0)
	// kubectl may pick the old pod while that is ending.
	r.Eventually("the pod has the new level", func() bool {
		return r.Command("kubectl", "exec", "deploy/web", "--", "sh", "-c", "echo $LOG_LEVEL").Run().Stdout == "debug\n"
	})

	r.run(1).WantExit(0)
	r.want("deploy/web", `{.metadata.annotations.deployment\.kubernetes\.io/revision}`, "2")
}

func smokeTestRecipe(r reader) {
	r.run(1).WantExit(0).WantStdout(`gate http=\S+ passed`, `gate exec=\S+ passed`)

	r.edit("web.yaml", lab.V1, answers404)
	r.run(1).WantExit(1).WantStderr("GateFailed").WantStdout("^Rollback: succeeded")
	r.wantImage("web", lab.V1)
}

func canaryRecipe(r reader) {
	deployWeb(r)
	mend := r.edit("web.yaml", lab.V1, answers404)
	r.run(1).WantExit(1).WantStderr("canary pod .*GateFailed")
	r.want("deploy/web", "{.metadata.generation}", "1")

	mend()
	r.edit("web.yaml", lab.V1, lab.V2)
	r.run(1).WantExit(0).WantStdout(`gate \S+ passed(?s:.*)^deployment.apps/web configured`)
	r.wantImage("web", lab.V2)
	wantNoCanary(r.Namespace)
}

// A databaseOperator plays the operator of database.yaml, whose kind gets a group of the test's own.
type databaseOperator struct{ reader }

func newDatabaseOperator(r reader) databaseOperator {
	group := r.Name + ".example"
	r.edit("database.yaml", "example.com", group)
	r.Apply(lab.Object(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: databases.$NS.example}
spec:
  group: $NS.example
  scope: Namespaced
  names: {kind: Database, plural: databases}
  versions:
    - {name: v1, served: true, storage: true, subresources: {status: {}}, schema: {openAPIV3Schema: {type: object, x-kubernetes-preserve-unknown-fields: true}}}`))
	r.t.Cleanup(func() { r.Kubectl("delete", "crd", "databases."+group, "--wait=false") })
	r.Eventually("the kind is served", func() bool { return r.Command("kubectl", "get", "databases."+group).Run().Code == 0 })
	return databaseOperator{r}
}

func (o databaseOperator) database() string { return "databases." + o.Name + ".example/main" }

func (o databaseOperator) report(phase string) {
	o.Kubectl("patch", o.database(), "--subresource=status", "--type=merge", "-p", `{"status": {"observedGeneration": 1, "phase": "`+phase+`"}}`)
}

func (o databaseOperator) startCrashingPod() {
	o.report("Creating")
	crashing := lab.Deployment("db", lab.Script("echo the data is corrupt; exit 1"))
	uid := types.UID(o.Get(o.database(), "{.metadata.uid}"))
	crashing.OwnerReferences = []metav1.OwnerReference{{APIVersion: o.Name + ".example/v1", Kind: "Database", Name: "main", UID: uid}}
	o.Apply(crashing)
}

func operatorRecipe(r reader) {
	operator := newDatabaseOperator(r)
	r.edit("database.yaml", "annotations:\n", "annotations:\n    rollout-watch/max-restarts: '0'\n")
	run := r.start(1).WaitFor("/main created")
	operator.startCrashingPod()
	run.Wait().WantExit(1).WantStderr("Chain: +database/main -> deployment/db -> pod/db-", "Log: +the data is corrupt")
	r.wantAbsent("deploy/web")

	r.Kubectl("delete", "deploy/db")
	operator.report("Ready")
	r.run(1).WantExit(0)
	r.want("deploy/web", "{.status.availableReplicas}", "1")
}

// gitOpsRecipe plays the controller with kubectl.
func gitOpsRecipe(r reader) {
	const first, second, third = "1111111", "2222222", "3333333"
	objects := []string{"web_apps_Deployment", "front__Service"}
	deployWeb(r)
	r.Kubectl("expose", "deploy/web", "--name=front", "--port=8080")
	kinds := r.ServeGitOpsKinds()
	r.t.Cleanup(func() { r.Kubectl(append([]string{"delete", "crd"}, kinds...)...) })
	r.Apply(lab.Object("{apiVersion: kustomize.toolkit.fluxcd.io/v1, kind: Kustomization, metadata: {name: shop}}"))
	r.SetStatus("kustomization/shop", lab.FluxApplied(first, objects...))
	r.steps[0].Script = strings.ReplaceAll(r.steps[0].Script, "flux-system", r.Name)

	r.edit("web.yaml", lab.V1, lab.V2)
	pipeline, flux := r, r
	pipeline.Namespace, flux.Namespace = r.As(lab.ExampleRules("watch")...), r.As(lab.ExampleRules("watch", "gitops")...)
	commit := flux.start(1, "GITHUB_SHA="+second).WaitFor("to take up commit")
	runs := []*lab.Process{pipeline.start(2), pipeline.start(3, "IMAGE="+lab.V2)}
	for _, run := range runs {
		run.WaitFor("Waiting .*image")
	}
	r.wantImage("web", lab.V1)

	r.Kubectl("apply", "--validate=false", "-f", "web.yaml")
	for _, run := range runs {
		run.Wait().WantExit(0).WantStdout("successfully rolled out")
	}
	r.SetStatus("kustomization/shop", lab.FluxApplied(second, objects...))
	commit.Wait().WantExit(0).WantNoOutput("Warning")

	commit = flux.start(1, "GITHUB_SHA="+third).WaitFor("to take up commit")
	r.Kubectl("set", "selector", "service/front", "app=wbe")
	r.SetStatus("kustomization/shop", lab.FluxApplied(third, objects...))
	commit.Wait().WantExit(1).WantStderr(`service "front" has lost its endpoints`)
}

func helmfileRecipe(r reader) {
	r.InstallHelmPlugin()
	mendImage, mendGrace := r.edit("chart/values.yaml", lab.V1, lab.NoSuchTag), withoutGrace(r, "chart/templates/deployment.yaml")
	r.run(1).WantExit(1).WantOutput(`deployment "api" failed .*ImageNotFound`).WantNoOutput("deployment.apps/web")
	r.want("deployments", "{.items[*].metadata.name}", "")

	mendImage()
	mendGrace()
	r.run(1).WantExit(0).WantOutput(`release "api" is deployed(?s:.*)release "web" is deployed`)
	r.want("deployments", "{.items[*].status.availableReplicas}", "1 1")
}

// stagingRecipe has a namespace for each context.
func stagingRecipe(r reader) {
	production := r
	production.Namespace = lab.NewSerial(r.t)
	config, err := clientcmd.LoadFromFile(r.Kubeconfig)
	if err != nil {
		r.t.Fatal(err)
	}
	for name, namespace := range map[string]string{"staging": r.Name, "production": production.Name} {
		config.Contexts[name] = config.Contexts[config.CurrentContext].DeepCopy()
		config.Contexts[name].Namespace = namespace
	}
	if err := clientcmd.WriteToFile(*config, r.Kubeconfig); err != nil {
		r.t.Fatal(err)
	}

	mend := r.edit("web.yaml", lab.V1, lab.NoSuchTag)
	withoutGrace(r, "web.yaml")
	r.run(1).WantExit(1).WantStderr("ImageNotFound")
	r.wantImage("web", lab.NoSuchTag)
	production.wantAbsent("configmap/web")
	production.wantAbsent("deploy/web")

	mend()
	r.run(1).WantExit(0)
	r.wantImage("web", lab.V1)
	production.want("deploy/web", "{.status.availableReplicas}", "1")
}

func bareImageRecipe(r reader) {
	r.run(1, "IMAGE="+lab.V1).WantExit(0)
	r.wantImage("web", lab.V1)

	r.run(2, "IMAGE="+lab.V1).WantExit(0)
	secret := r.Get("secrets", "{.items[*].metadata.name}")
	r.want("deploy/web", "{.metadata.labels.tier} {..readinessProbe.httpGet.port} {..secretRef.name}", "web 8080 "+secret)
	if !strings.HasPrefix(secret, "web-") {
		r.t.Errorf("the Secret's name has no hash: %q", secret)
	}
}
