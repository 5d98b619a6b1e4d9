//go:build e2e

package e2e

import (
	"testing"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/rollout-watch/kubectl-rollout-watch/test/lab"
)

// crashScript computes its message, so that only a reader of the log can print crashLog.
const (
	crashScript = "echo FATAL: schema version $((40+2)) is unknown; exit 3"
	crashLog    = "FATAL: schema version 42 is unknown"
)

func TestEachKindSucceedsAndFails(t *testing.T) {
	t.Parallel()
	for kind, build := range map[string]func(string, ...lab.Option) runtime.Object{
		"deployment":  func(name string, o ...lab.Option) runtime.Object { return lab.Deployment(name, o...) },
		"statefulset": func(name string, o ...lab.Option) runtime.Object { return lab.StatefulSet(name, o...) },
		"daemonset":   func(name string, o ...lab.Option) runtime.Object { return lab.DaemonSet(name, o...) },
		"replicaset":  func(name string, o ...lab.Option) runtime.Object { return lab.ReplicaSet(name, o...) },
		"pod":         func(name string, o ...lab.Option) runtime.Object { return lab.Pod(name, o...) },
	} {
		t.Run(kind, func(t *testing.T) {
			ns := lab.New(t)
			ns.Run("-f", ns.Manifest(build("good", lab.Script("sleep 1; "+lab.Serve)))).WantExit(0)
			if ready := ns.Kubectl("get", "pods", "-o", "jsonpath={..containerStatuses[*].ready}"); ready != "true" {
				t.Errorf("after a success, the pods' readiness is %q", ready)
			}
			ns.Run("-f", ns.Manifest(build("bad", lab.Image(lab.NoSuchTag)))).
				WantExit(1).WantStderr(`^error: `+kind+` "bad" .*ImageNotFound`, "no-such-tag.*not found")
		})
	}
}

func TestJobVerdictOutlivesTheJob(t *testing.T) {
	ns := lab.New(t)
	good, bad := lab.Job("good", "true"), lab.Job("bad", "sleep 1; "+crashScript)
	good.Spec.TTLSecondsAfterFinished, bad.Spec.TTLSecondsAfterFinished = new(int32(0)), new(int32(0))
	ns.Run("-f", ns.Manifest(good)).WantExit(0)
	ns.Run("-f", ns.Manifest(bad)).WantExit(1).WantStderr("JobFailed")
}

func TestFailedJobShowsItsLog(t *testing.T) {
	ns := lab.New(t)
	ns.Run("-f", ns.Manifest(lab.Job("migrate", crashScript))).WantExit(1).WantStderr("JobFailed", crashLog)
}

func TestCustomResourceVerdicts(t *testing.T) {
	ns := lab.New(t)
	ns.Apply(lab.Object(`
apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: databases.$NS.lab}
spec:
  group: $NS.lab
  scope: Namespaced
  names: {kind: Database, plural: databases}
  versions:
    - name: v1
      served: true
      storage: true
      subresources: {status: {}}
      schema:
        openAPIV3Schema:
          type: object
          properties:
            status:
              type: object
              properties:
                phase: {type: string}
                conditions: {type: array, items: {type: object, x-kubernetes-preserve-unknown-fields: true}}
`))
	resource := "databases." + ns.Name + ".lab"
	t.Cleanup(func() { ns.Kubectl("delete", "crd", resource, "--wait=false") })
	ns.Eventually("the kind is served", func() bool { return ns.Command("kubectl", "get", resource).Run().Code == 0 })

	const byPhase = `rollout-watch/ready-when: "jsonpath={.status.phase}=Up", rollout-watch/failed-when: "jsonpath={.status.phase}=Lost"`
	for _, c := range []struct {
		name, annotations, status string
		exit                      int
		output                    string
	}{
		{"ready", "", `{"conditions": [{"type": "Ready", "status": "True"}]}`, 0, `"ready"`},
		{"stalled", "", `{"conditions": [{"type": "Stalled", "status": "True", "reason": "Full", "message": "no disk left"}]}`, 1, "no disk left"},
		{"ready-when", byPhase, `{"phase": "Up"}`, 0, `"ready-when"`},
		{"failed-when", byPhase, `{"phase": "Lost"}`, 1, "ResourceFailed"},
	} {
		t.Run(c.name, func(t *testing.T) {
			ns := ns.In(t)
			object := lab.Object("{apiVersion: $NS.lab/v1, kind: Database, metadata: {name: " + c.name + ", annotations: {" + c.annotations + "}}}")
			run := ns.Start("-f", ns.Manifest(object), "--strict").WaitFor("Waiting for")
			ns.Kubectl("patch", resource, c.name, "--subresource=status", "--type=merge", "-p", `{"status": `+c.status+`}`)
			run.Wait().WantExit(c.exit).WantOutput(c.output)
		})
	}
}
