package manifest

import (
	"fmt"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
)

func TestSteps(t *testing.T) {
	var text strings.Builder
	for _, kind := range strings.Fields(`admissionregistration.k8s.io/v1:ValidatingWebhookConfiguration example.com/v1:Deployment
		autoscaling/v2:HorizontalPodAutoscaler batch/v1:Job apps/v1:Deployment v1:Service v1:Secret networking.k8s.io/v1:Ingress
		rbac.authorization.k8s.io/v1:RoleBinding rbac.authorization.k8s.io/v1:Role v1:ServiceAccount v1:ResourceQuota
		apiextensions.k8s.io/v1:CustomResourceDefinition v1:Namespace`) {
		version, kind, _ := strings.Cut(kind, ":")
		fmt.Fprintf(&text, "---\n{apiVersion: %s, kind: %s, metadata: {name: %[2]s}}\n", version, kind)
	}
	var got []string
	for _, step := range Steps(mustRead(t, stdin(text.String()))) {
		got = append(got, names(step))
	}
	want := []string{
		"Namespace", "CustomResourceDefinition", "Role ServiceAccount ResourceQuota", "RoleBinding", "Service Secret Ingress",
		"Job Deployment", "Deployment HorizontalPodAutoscaler", "ValidatingWebhookConfiguration",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
	if steps := Steps(mustRead(t, stdin(deployment))); len(steps) != 1 {
		t.Errorf("one object takes %d steps", len(steps))
	}
}
