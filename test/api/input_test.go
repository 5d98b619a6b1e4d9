//go:build e2e

package api

import (
	"strings"
	"testing"

	"golang.org/x/text/encoding/unicode"

	"github.com/rollout-watch/kubectl-rollout-watch/test/lab"
)

const (
	// inputFirst is sound, and would be written before whatever follows it.
	inputFirst = "apiVersion: v1\nkind: ServiceAccount\nmetadata: {name: first}\n---\n"

	inputDeployment = `apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  replicas: 0
  selector: {matchLabels: {app: web}}
  template:
    metadata: {labels: {app: web}}
    spec:
      containers:
      - name: app
        image: app:v1
        env: [{name: PORT, value: "80"}]
`
	inputCRD = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: gadgets.$NS.example.com}
spec:
  group: $NS.example.com
  scope: Namespaced
  names: {kind: Gadget, plural: gadgets}
  versions:
  - name: v1
    served: true
    storage: true
    schema: {openAPIV3Schema: {type: object, properties: {spec: {type: object, properties: {size: {type: integer}}}}}}
---
`
	inputMisspeltGadget = "apiVersion: $NS.example.com/v1\nkind: Gadget\nmetadata: {name: g}\nspec: {sise: 1}\n"
)

func inputEdited(before, after string) string {
	return strings.Replace(inputDeployment, before, after, 1)
}

func wantInputRefused(t *testing.T, admin, user *lab.Namespace, text, pattern string, flags ...string) {
	t.Helper()
	user.In(t).Run(append(flags, "-f", admin.Write("app.yaml", inputFirst+text))...).
		WantExit(2).WantStderr(pattern).WantNoOutput("hunter2", "created")
	if admin.In(t).Get("serviceaccount/first", "{.metadata.name}") != "" {
		t.Fatal("the input was refused, but only after a write")
	}
}

func TestBadInputChangesNothing(t *testing.T) {
	ns := lab.New(t)
	for name, test := range map[string]struct{ text, pattern string }{
		"tab":             {inputEdited("  replicas", "\treplicas"), `app.yaml:10 \(document 2\): .*tab`},
		"duplicate key":   {inputEdited("replicas: 0", "replicas: 0\n  replicas: 1"), `app.yaml:11 .*duplicate key "replicas"`},
		"unknown field":   {inputEdited("replicas", "replcias"), `app.yaml:10 .*unknown field "spec.replcias"; did you mean "replicas"`},
		"number":          {inputEdited(`"80"`, "80"), `app.yaml:18 .*env\[0\].value must be a string`},
		"unknown kind":    {inputEdited("Deployment", "deployment"), `app.yaml:6 .*did you mean "Deployment"`},
		"removed version": {inputEdited("apps/v1", "extensions/v1beta1"), `app.yaml:5 .*use apiVersion apps/v1`},
		"twice":           {inputDeployment + "---\n" + inputEdited("v1\n        env", "v2\n        env"), `document 3.*defined twice`},
		"annotation":      {inputEdited("name: web", "name: web\n  annotations: {rollout-watch/grace: soon}"), `app.yaml:9 .*rollout-watch/grace`},
		"secret":          {"apiVersion: v1\nkind: Secret\nmetadata: {name: s}\ndata: {password: hunter2}\n", `app.yaml:8 .*not valid base64`},
		"new CRD":         {inputCRD + inputMisspeltGadget, `app.yaml:21 .*unknown field "spec.sise"`},
		"new namespace": {
			"apiVersion: v1\nkind: Namespace\nmetadata: {name: $NS-new}\n---\n" + inputEdited("web\nspec:\n  replicas", "web\n  namespace: $NS-new\nspec:\n  Replicas"),
			`document 3.*unknown field "spec.Replicas"`,
		},
	} {
		t.Run(name, func(t *testing.T) { wantInputRefused(t, ns, ns, test.text, test.pattern) })
	}
	wantInputRefused(t, ns, ns, inputEdited("name: web", "name: web\n  namespace: other"), "does not match", "-n", ns.Name)
	wantInputRefused(t, ns, ns, inputEdited(`"80"`, "80"), "must be a string", "--validate=ignore")

	ns.Run("--validate=warn", "-f", ns.Write("app.yaml", inputEdited("replicas: 0", "replicas: 0\n  colour: red"))).
		WantExit(0).WantCount(1, `unknown field "spec.colour"`)
	patcher := ns.As(lab.Allow("get patch", "apps", "deployments"), lab.Allow("get create", "", "serviceaccounts"))
	wantInputRefused(t, ns, patcher, inputEdited("replicas", "replcias"), `app.yaml:10 .*unknown field "spec.replcias"`)
	wantInputRefused(t, ns, patcher, inputEdited(`"80"`, "80"), `app.yaml:18 .*must be a string`)
}

func TestUnknownFieldOfAnInstalledCustomResource(t *testing.T) {
	ns := lab.New(t)
	crd := ns.Write("crd.yaml", inputCRD)
	ns.Kubectl("create", "-f", crd)
	defer ns.Kubectl("delete", "--wait=false", "-f", crd)
	ns.Eventually("the kind is served", func() bool {
		return strings.Contains(ns.Kubectl("api-resources", "--api-group", ns.Name+".example.com"), "Gadget")
	})
	wantInputRefused(t, ns, ns, inputMisspeltGadget, `app.yaml:8 .*unknown field "spec.sise"; did you mean "size"`)

	// This user may not read the CRD, so only a dry run can tell.
	user := ns.As(lab.Allow("*", ns.Name+".example.com", "gadgets"), lab.Allow("get create", "", "serviceaccounts"))
	wantInputRefused(t, ns, user, inputMisspeltGadget, `app.yaml:8 .*unknown field "spec.sise"`)
}

func TestInputExportedByKubectlInPowerShell(t *testing.T) {
	ns := lab.New(t)
	service := "---\napiVersion: v1\nkind: Service\nmetadata: {name: web}\nspec: {ports: [{port: 80}]}\n"
	job := "---\napiVersion: batch/v1\nkind: Job\nmetadata: {name: web}\n" +
		"spec: {suspend: true, template: {spec: {restartPolicy: Never, containers: [{name: app, image: app}]}}}\n"
	ns.Kubectl("apply", "--validate=false", "-f", ns.Write("app.yaml", inputDeployment+service+job))
	exported := ns.Kubectl("get", "deploy,service,job", "--show-managed-fields", "-o", "yaml")
	saved, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(strings.ReplaceAll(exported, "\n", "\r\n"))
	if err != nil {
		t.Fatal(err)
	}

	ns.Kubectl("annotate", "deploy,service,job", "--all", "makes=the-export-stale")
	ns.Plugin("-f", "-").Stdin(saved).Run().WantExit(0)
	ns.Kubectl("delete", "deploy,service,job", "--all")
	ns.Plugin("-f", "-").Stdin(saved).Run().WantExit(0).WantCount(3, "/web created$")
}

func TestPruningByLabelDoesNotWarnOfKindsThatTheInputLacks(t *testing.T) {
	ns := lab.New(t)
	settings := lab.ConfigMap("settings", "a", "b")
	settings.Labels = map[string]string{"app": ns.Name}
	ns.Run("--prune", "-l", "app="+ns.Name, "-f", ns.Manifest(settings)).WantExit(0).WantNoOutput("deprecated")
}
