//go:build e2e

package api

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/runtime"

	"github.com/rollout-watch/kubectl-rollout-watch/test/lab"
)

func TestHelmHonoursTheKeepPolicy(t *testing.T) {
	h := lab.NewHelmLab(t, "helm3")
	kept := lab.Settings("a")
	kept.Annotations = map[string]string{"helm.sh/resource-policy": "keep"}
	h.Chart(lab.Deployment("web", lab.Idle()), kept)
	h.Upgrade().WantExit(0)
	h.Chart(lab.Deployment("web", lab.Idle()))
	h.Upgrade().WantExit(0).WantStdout("configmap/settings leaves the release but is kept")
	h.Want("the setting", h.Setting(), "a")
}

func TestHelmLeavesWhatExistsOfTheCRDsFolder(t *testing.T) {
	h := lab.NewHelmLab(t, "helm")
	h.Apply(lab.Settings("earlier"))
	h.Chart(lab.Deployment("web", lab.Idle()))
	h.Write("chart/crds/policy.yaml", lab.YAML(lab.Settings("later")))
	h.Upgrade("--create-namespace").WantExit(0)
	h.Want("the setting", h.Setting(), "earlier")
}

func TestHelmUpgradesACRDTogetherWithItsInstance(t *testing.T) {
	h := lab.NewHelmLab(t, "helm")
	definition := func(size string) runtime.Object {
		return lab.Object(`{apiVersion: apiextensions.k8s.io/v1, kind: CustomResourceDefinition, metadata: {name: gadgets.$NS.example.com},
  spec: {group: $NS.example.com, scope: Namespaced, names: {kind: Gadget, plural: gadgets}, versions: [{name: v1, served: true, storage: true,
    schema: {openAPIV3Schema: {type: object, properties: {size: {type: string, enum: [` + size + `]}}}}}]}}`)
	}
	defer h.Kubectl("delete", "crd", "gadgets."+h.Name+".example.com", "--ignore-not-found", "--wait=false")
	h.Chart(definition("small"))
	h.Upgrade().WantExit(0)
	h.Chart(definition("large"), lab.Object(`{apiVersion: $NS.example.com/v1, kind: Gadget, metadata: {name: one}, size: large}`))
	h.Upgrade("--atomic", "--dry-run=server").WantExit(0)
}

// The policy stands for one that asks for another object of the release, which a dry run does not create.
func TestHelmLeavesAPolicyToTheRealWrite(t *testing.T) {
	h := lab.NewHelmLab(t, "helm")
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
	h.Chart(lab.Settings("a"))
	h.Upgrade("--server-side", "--atomic").WantExit(2).WantStderr("denied request")
	h.Upgrade("--server-side").WantExit(0)
}

func TestHelmHidesShortAndBrokenValues(t *testing.T) {
	h := lab.NewHelmLab(t, "helm")
	h.Chart(lab.Deployment("web", lab.Idle()))
	h.Write("chart/values.schema.json", `{"properties": {"pin": {"pattern": "^[0-9]+$"}}}`)
	h.Write("chart/templates/login.yaml", "apiVersion: v1\nkind: Secret\nmetadata: {name: login}\nstringData:\n  password: {{ .Values.password }}\n")
	for value, complaint := range map[string]string{"pin=qzx": "does not match pattern", "password=a,qzx": "has no value", "password=*qzx-tail": "unknown anchor", "password=!!int qzx": "cannot decode"} {
		h.Upgrade("--set", value).WantExit(2).WantStderr(complaint).WantNoOutput("qzx")
	}
}

func TestHelmPurgesOnlyForAChartThatTheServerAccepts(t *testing.T) {
	h := lab.NewHelmLab(t, "helm")
	service := func(fields string) runtime.Object {
		return lab.Object(`{apiVersion: v1, kind: Service, metadata: {name: web}, spec: {ports: [{port: 80}], ` + fields + `}}`)
	}
	h.Chart(lab.Deployment("web", lab.Idle()), service("type: ClusterIP"), lab.RefusedHook())
	h.Upgrade().WantExit(5)
	deployment := h.UID("deployments", "web")

	mistyped := lab.Object(`{apiVersion: v1, kind: ConfigMap, metadata: {name: settings}, data: {count: 1}}`)
	h.Chart(lab.Deployment("web", lab.Idle()), mistyped)
	h.Upgrade("--purge-failed=always", "--atomic").WantExit(2).WantStderr("nothing was changed: configmap/settings: ")
	h.Chart(lab.Deployment("web", lab.Replicas(-1)), lab.Hook("pre-install", lab.ConfigMap("hook", "a", "b")))
	h.Upgrade("--purge-failed").WantExit(2).WantStderr("spec.replicas")
	h.Chart(service("misplaced: true"))
	h.Upgrade("--purge-failed", "--server-side").WantExit(2).WantStderr("misplaced")
	h.WantHistory("1:failed")
	h.Want("the Deployment", h.UID("deployments", "web"), deployment)

	// Neither an immutable field nor an address in use stands in the way of objects that are created anew.
	reselected := lab.Deployment("web", lab.Replicas(0))
	reselected.Spec.Selector.MatchLabels = map[string]string{"new": "selector"}
	reselected.Spec.Template.Labels = reselected.Spec.Selector.MatchLabels
	h.Chart(reselected, service("clusterIP: "+h.Get("service/web", "{.spec.clusterIP}")))
	h.Upgrade("--purge-failed", "--atomic").WantExit(0)
}

func TestHelmHidesWhatAPostRendererEchoes(t *testing.T) {
	h := lab.NewHelmLab(t, "helm")
	h.Chart(lab.Settings("shown"))
	h.Write("chart/templates/login.yaml", "apiVersion: v1\nkind: Secret\nmetadata: {name: login}\nstringData:\n  short: qzx\n  long: marker\n")
	h.Upgrade("--post-renderer=sh", "--post-renderer-args=-c", "--post-renderer-args=cat >&2; echo cannot use marker >&2; exit 1").
		WantExit(2).WantStderr("value: shown", `cannot use \[redacted\]`).WantNoOutput("qzx", "marker")
}
