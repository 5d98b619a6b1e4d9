//go:build e2e

package api

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/rollout-watch/kubectl-rollout-watch/test/lab"
)

func TestApplyOrdersNamespaceCRDAndInstance(t *testing.T) {
	ns := lab.New(t)
	t.Cleanup(func() { ns.Kubectl("delete", "namespace", ns.Name+"-new", "--ignore-not-found", "--wait=false") })
	manifest := func(field string) string {
		return ns.Manifest(
			lab.Object("{apiVersion: $NS.example/v1, kind: Widget, metadata: {name: w, namespace: $NS-new}, spec: {"+field+": 1}}"),
			ns.WidgetCRD("{type: object, properties: {"+field+": {type: integer}}}"),
			lab.Object("{apiVersion: v1, kind: Namespace, metadata: {name: $NS-new}}"))
	}
	ns.Run("-f", manifest("size"), "--dry-run=server").WantExit(0).WantCount(3, `created \(server dry run\)( \(namespace .*)?$`)
	ns.WantField("namespace/"+ns.Name+"-new", "{.metadata.name}", "")

	ns.Run("-f", manifest("size"), "--preflight").WantExit(0).WantStdout(`^namespace/\S+ created\ncustomresourcedefinition\S+ created\nwidget\S+ created`)
	// The instance uses a field that only the new definition has.
	ns.Run("-f", manifest("weight"), "--preflight").WantExit(0)
	if got := ns.Kubectl("get", "widgets."+ns.Name+".example/w", "-n", ns.Name+"-new", "-o", "jsonpath={.spec}"); got != `{"weight":1}` {
		t.Errorf("the widget's spec is %s", got)
	}
}

func TestApplyCreatesGeneratedNames(t *testing.T) {
	ns := lab.New(t)
	manifest := ns.Manifest(lab.Object("{apiVersion: v1, kind: ConfigMap, metadata: {generateName: run-, labels: {made: here}}}"))
	ns.Run("-f", manifest).WantExit(0).WantStdout(`^configmap/run-\w{5} created`)
	ns.Run("-f", manifest, "--server-side").WantExit(0).WantStdout(`^configmap/run-\w{5} created`)
	if names := strings.Fields(ns.Kubectl("get", "cm", "-l", "made=here", "-o", "name")); len(names) != 2 {
		t.Errorf("two runs made %v", names)
	}
}

func TestApplyRefusedByTheServer(t *testing.T) {
	ns := lab.New(t)
	bad := lab.Deployment("web", lab.RefusedByServer())
	ns.Run("-f", ns.Manifest(bad)).WantExit(2).WantStderr(`deployment.apps/web \(\S+yaml:\d+\): .*spec.replicas`)

	partial := ns.Manifest(bad, lab.ConfigMap("settings", "k", "v"))
	ns.Run("-f", partial, "--preflight=false").WantExit(5).WantOutput(`stopped part way`, `Applied: +configmap/settings`, `Not applied: deployment.apps/web`)
	ns.WantObjects("cm,deploy", "settings")
	// This time the ConfigMap is unchanged, and so is the cluster.
	ns.Run("-f", partial).WantExit(2)
}

func TestApplyDryRunsStoreNothing(t *testing.T) {
	ns := lab.New(t)
	ns.Apply(lab.Deployment("web", lab.Idle()))
	manifest := ns.Manifest(lab.Deployment("web", lab.Idle(), lab.Image(lab.V2)), lab.ConfigMap("settings", "k", "v"))
	ns.Run("-f", manifest, "--dry-run=client").WantExit(0).WantStdout(`^configmap/settings created \(dry run\)`, `^deployment.apps/web configured \(dry run\)`)
	for _, command := range [][]string{
		{"-f", manifest, "--restart", "--change-cause=x"}, {"restart", "deploy/web"}, {"scale", "deploy/web", "--replicas=1"},
		{"set-image", "deploy/web", "app=" + lab.V2}, {"delete", "deploy/web"},
	} {
		ns.Run(append(command, "--dry-run=client", "--pre-check=false")...).WantExit(0).WantStdout(`web .* \(dry run\)`)
		ns.Run(append(command, "--dry-run=server")...).WantExit(0).WantStdout(`web .* \(server dry run\)`)
	}
	ns.WantObjects("cm,deploy", "web")
	ns.WantField("deploy/web", "{.metadata.generation}", "1")
}

func TestApplyServerSideConflict(t *testing.T) {
	ns := lab.New(t)
	ns.Kubectl("apply", "--server-side", "--field-manager=other", "-f", ns.Manifest(lab.ConfigMap("settings", "k", "theirs")))
	manifest := ns.Manifest(lab.ConfigMap("settings", "k", "ours"))
	ns.Run("-f", manifest, "--server-side").WantExit(2).WantStderr(`conflict with "other"`, "--force-conflicts")
	ns.WantField("cm/settings", "{.data.k}", "theirs")
	ns.Run("-f", manifest, "--server-side", "--force-conflicts").WantExit(0)
	ns.WantField("cm/settings", "{.data.k}", "ours")
}

func TestApplyValidationLevels(t *testing.T) {
	ns := lab.New(t)
	manifest := ns.Manifest(lab.Object("{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, colour: red}"))
	ns.Run("-f", manifest).WantExit(2).WantStderr("colour")
	ns.WantObjects("cm")
	ns.Run("-f", manifest, "--validate=warn").WantExit(0).WantStderr("colour")
	ns.Run("-f", manifest, "--validate=false").WantExit(0).WantNoOutput("colour")
	ns.WantObjects("cm", "settings")
}

func TestApplyRequestCounts(t *testing.T) {
	ns := lab.New(t)
	audited, requests := ns.Audited()
	const pairs, overhead = 12, 15
	manifest := func(version string) string {
		var objects []runtime.Object
		for i := range pairs {
			name := fmt.Sprint("app-", i)
			objects = append(objects, lab.ConfigMap(name, "k", version), lab.Deployment(name, lab.Idle(), lab.Env("VERSION", version)))
		}
		return ns.Manifest(objects...)
	}
	for _, step := range []struct {
		version, action string
		perObject       int
	}{{"1", "created", 3}, {"2", "configured", 3}, {"2", "unchanged", 1}} {
		before := len(requests())
		run := audited.Run("-f", manifest(step.version)).WantExit(0).WantCount(2*pairs, " "+step.action+"$")
		// An object that changes is read, tried and written. The Deployments are read with one list.
		if made, most := len(requests())-before, step.perObject*2*pairs-pairs+overhead; made < pairs || made > most {
			run.Fatalf("%s: %d requests, want from %d to %d", step.action, made, pairs, most)
		}
		run.WantStdout(`(?s)configmap/app-0 .*configmap/app-1 .*configmap/app-11 .*deployment.apps/app-0 .*deployment.apps/app-11 `)
	}
}
