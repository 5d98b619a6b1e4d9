//go:build e2e

package e2e

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/rollout-watch/kubectl-rollout-watch/test/lab"
)

func TestHelmAtomicKeepsWhatItAdoptedAndRestoresWhatItReplaced(t *testing.T) {
	h := newHelmLab(t, "helm3")
	labelled := lab.Label("role", "migration")
	h.Apply(helmSettings("someone else's"))
	h.chart(lab.Job("migrate", "true", labelled))
	h.plainUpgrade()
	h.chart(lab.Job("migrate", "true", labelled, helmBadImage()), helmSettings("a"))
	run := h.upgrade("--atomic", "--take-ownership", "--delete-before=job:role=migration", "-o", "json").WantExit(1)
	h.want("the steps", helmSteps(run), "upgrade:failed rollback:succeeded")
	h.want("the Job's image", h.Get("job/migrate", "{.spec.template.spec.containers[0].image}"), lab.V1)
	h.want("whether the adopted object exists", h.exists("configmaps", "settings"), true)
}

func TestHelmAwaitsASkippedHook(t *testing.T) {
	h := newHelmLab(t, "helm")
	migrate := helmHook("pre-install", lab.Job("migrate", "true", helmBadImage()))
	migrate.Annotations["rollout-watch/skip"] = "true"
	h.chart(helmIdle(), migrate)
	h.upgrade().WantExit(1).WantOutput(`job "migrate"`, "not found")
	h.wantHistory("1:failed")
}

func TestHelmHonoursTheKeepPolicy(t *testing.T) {
	h := newHelmLab(t, "helm3")
	kept := helmSettings("a")
	kept.Annotations = map[string]string{"helm.sh/resource-policy": "keep"}
	h.chart(helmIdle(), kept)
	h.upgrade().WantExit(0)
	h.chart(helmIdle())
	h.upgrade().WantExit(0).WantStdout("configmap/settings removed")
	h.want("the setting", h.setting(), "a")
}

func TestHelmLeavesWhatExistsOfTheCRDsFolder(t *testing.T) {
	h := newHelmLab(t, "helm")
	h.Apply(helmSettings("earlier"))
	h.chart(helmIdle())
	h.Write("chart/crds/policy.yaml", lab.YAML(helmSettings("later")))
	h.upgrade("--create-namespace").WantExit(0)
	h.want("the setting", h.setting(), "earlier")
}

func TestHelmUpgradesACRDTogetherWithItsInstance(t *testing.T) {
	h := newHelmLab(t, "helm")
	definition := func(size string) runtime.Object {
		return lab.Object(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: gadgets.$NS.example.com},
  spec: {group: $NS.example.com, scope: Namespaced, names: {kind: Gadget, plural: gadgets}, versions: [{name: v1, served: true, storage: true,
    schema: {openAPIV3Schema: {type: object, properties: {size: {type: string, enum: [` + size + `]}}}}}]}}`)
	}
	defer h.Kubectl("delete", "crd", "gadgets."+h.Name+".example.com", "--ignore-not-found", "--wait=false")
	h.chart(definition("small"))
	h.upgrade().WantExit(0)
	h.chart(definition("large"), lab.Object(`{apiVersion: $NS.example.com/v1, kind: Gadget, metadata: {name: one}, size: large}`))
	h.upgrade("--atomic", "--dry-run=server").WantExit(0)
}

// The policy stands for one that asks for another object of the release, which a dry run does not create.
func TestHelmLeavesAPolicyToTheRealWrite(t *testing.T) {
	h := newHelmLab(t, "helm")
	if !strings.Contains(h.Kubectl("get", "--raw", "/apis/admissionregistration.k8s.io/v1"), "ValidatingAdmissionPolicy") {
		t.Skip("admission policies came with Kubernetes 1.30")
	}
	defer h.Kubectl("delete", "validatingadmissionpolicy,validatingadmissionpolicybinding", h.Name, "--ignore-not-found")
	h.Apply(lab.Object(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicy, metadata: {name: $NS},
  spec: {validations: [{expression: "!request.dryRun"}], matchConstraints: {namespaceSelector: {matchLabels: {kubernetes.io/metadata.name: $NS}},
    resourceRules: [{apiGroups: [""], apiVersions: [v1], operations: [CREATE], resources: [configmaps]}]}}}`),
		lab.Object(`{apiVersion: admissionregistration.k8s.io/v1, kind: ValidatingAdmissionPolicyBinding, metadata: {name: $NS},
  spec: {policyName: $NS, validationActions: [Deny]}}`))
	h.Eventually("the policy is in force", func() bool {
		return h.Command("kubectl", "create", "configmap", "probe", "--dry-run=server").Run().Code != 0
	})
	h.chart(helmSettings("a"))
	h.upgrade("--server-side", "--atomic").WantExit(2).WantStderr("denied request")
	h.upgrade("--server-side").WantExit(0)
}

func TestHelmHidesShortAndBrokenValues(t *testing.T) {
	h := newHelmLab(t, "helm")
	h.chart(helmIdle())
	h.Write("chart/values.schema.json", `{"properties": {"pin": {"pattern": "^[0-9]+$"}}}`)
	h.Write("chart/templates/login.yaml", "apiVersion: v1\nkind: Secret\nmetadata: {name: login}\nstringData:\n  password: {{ .Values.password }}\n")
	for value, complaint := range map[string]string{"pin=qzx": "does not match pattern", "password=a,qzx": "has no value", "password=*qzx-tail": "unknown anchor", "password=!!int qzx": "cannot decode"} {
		h.upgrade("--set", value).WantExit(2).WantStderr(complaint).WantNoOutput("qzx")
	}
}

func TestHelmPurgesOnlyForAChartThatTheServerAccepts(t *testing.T) {
	h := newHelmLab(t, "helm")
	service := func(fields string) runtime.Object {
		return lab.Object(`{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}], ` + fields + `}}`)
	}
	h.chart(helmIdle(), service("type: ClusterIP"), helmRefusedHook())
	h.upgrade().WantExit(5)
	deployment := h.uid("deployments", "web")

	mistyped := lab.Object(`{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {count: 1}}`)
	h.chart(helmIdle(), mistyped)
	h.upgrade("--purge-failed=always", "--atomic").WantExit(2).WantStderr("cannot apply configmap/settings")
	h.chart(lab.Deployment("web", lab.Replicas(-1)), helmHook("pre-install", lab.ConfigMap("hook", "a", "b")))
	h.upgrade("--purge-failed").WantExit(2).WantStderr("spec.replicas")
	h.chart(service("misplaced: true"))
	h.upgrade("--purge-failed", "--server-side").WantExit(2).WantStderr("misplaced")
	h.wantHistory("1:failed")
	h.want("the Deployment", h.uid("deployments", "web"), deployment)

	// Neither an immutable field nor an address in use stands in the way of objects that are created anew.
	reselected := lab.Deployment("web", lab.Replicas(0))
	reselected.Spec.Selector.MatchLabels = map[string]string{"new": "selector"}
	reselected.Spec.Template.Labels = reselected.Spec.Selector.MatchLabels
	h.chart(reselected, service("clusterIP: "+h.Get("service/web", "{.spec.clusterIP}")))
	h.upgrade("--purge-failed", "--atomic").WantExit(0)
}

func TestHelmHidesWhatAPostRendererEchoes(t *testing.T) {
	h := newHelmLab(t, "helm")
	h.chart(helmSettings("shown"))
	h.Write("chart/templates/login.yaml", "apiVersion: v1\nkind: Secret\nmetadata: {name: login}\nstringData:\n  short: qzx\n  long: marker\n")
	h.upgrade("--post-renderer=sh", "--post-renderer-args=-c", "--post-renderer-args=cat >&2; echo cannot use marker >&2; exit 1").
		WantExit(2).WantStderr("value: shown", `cannot use \[hidden\]`).WantNoOutput("qzx", "marker")
}
