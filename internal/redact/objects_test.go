package redact

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestHidesField(t *testing.T) {
	for _, c := range []struct {
		kind, path, value string
		hidden            bool
	}{
		{"Secret", "data k", "", true},
		{"Secret", "metadata annotations copy", "", true},
		{"Secret", "metadata labels app", "", false},
		{"ConfigMap", "data env", "", false},
		{"Pod", "spec containers [app] env [A] value", "", true},
		{"Pod", "spec containers [app] env [A] valueFrom secretKeyRef key", "", false},
		{"Pod", "spec containers [app] envFrom [0] secretRef name", "", false},
		{"Pod", "spec containers [app] readinessProbe httpGet httpHeaders [Authorization] value", "", true},
		{"Pod", "metadata labels env", "", false},
		{"Pod", "metadata annotations original", `{"env":[{"name":"A","value":"b"}]}`, true},
		{"Widget", "spec extraEnvVars PASSWORD", "", true},
		{"Widget", "spec template stringData k", "", true},
	} {
		object := &unstructured.Unstructured{Object: map[string]any{"apiVersion": "v1", "kind": c.kind}}
		if got := HidesField(object, strings.Fields(c.path), c.value); got != c.hidden {
			t.Errorf("%s %s: hidden is %t", c.kind, c.path, got)
		}
	}
}
