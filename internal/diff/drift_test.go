package diff

import (
	"strings"
	"testing"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func byHelm(entry metav1.ManagedFieldsEntry) bool { return strings.Contains(entry.Manager, "helm") }

func TestOverridden(t *testing.T) {
	const (
		image = `"f:image": {}, `
		env   = `"f:env": {".": {}, 'k:{"name":"A"}': {".": {}, "f:name": {}, "f:value": {}}}, `
		all   = "image: a, env: [{name: A, value: x}]"
	)
	deployment := func(manager, managed, container string) *unstructured.Unstructured {
		return object(t, `apiVersion: apps/v1, kind: Deployment, metadata: {managedFields: [{manager: `+manager+`, fieldsV1: {"f:spec": {"f:template": {"f:spec":
			{"f:containers": {'k:{"name":"app"}': {`+managed+`"f:name": {}}}}}}}}]}, spec: {template: {spec: {containers: [{name: app, `+container+`}]}}}`)
	}
	for name, test := range map[string]struct{ manager, managed, live, want string }{
		"as written":           {"helm", image + env, all, ""},
		"changed by a webhook": {"helm", image + env, "image: mirror/b, env: [{name: A, value: x}]", ""},
		"added to":             {"helm", image + env, all + ", args: [x]", ""},
		"changed and restored": {"helm", env, all, ""},
		"image changed":        {"helm", env, "image: b, env: [{name: A, value: x}]", "spec.template.spec.containers[app].image"},
		"variable removed":     {"helm-controller", image, "image: a", "spec.template.spec.containers[app].env[A]"},
		"not written by Helm":  {"restore", image, "image: b", ""},
	} {
		if got := Overridden(deployment(test.manager, test.managed, test.live), deployment("none", "", all+", misplaced: true"), byHelm); got != test.want {
			t.Errorf("%s: got %q, want %q", name, got, test.want)
		}
	}
}
