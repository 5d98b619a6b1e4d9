package apply

import (
	"errors"
	"fmt"
	"strings"
	"testing"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/validation/field"
	"sigs.k8s.io/yaml"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/redact"
)

func parse(t *testing.T, document string) *unstructured.Unstructured {
	t.Helper()
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(document), object); err != nil {
		t.Fatal(err)
	}
	return object
}

func TestTidyLeavesOutLongValues(t *testing.T) {
	long := strings.Repeat("x]: ", 40)
	for _, test := range []struct {
		value any
		want  string
	}{
		{-1, "spec.field: Invalid value: -1: not so"},
		{map[string]string{"value": "short"}, "spec.field: Invalid value: not so"},
		{long, "spec.field: Invalid value: not so"},
		{map[string]string{"env": long}, "spec.field: Invalid value: not so"},
	} {
		refusal := apierrors.NewInvalid(schema.GroupKind{Kind: "Job"}, "j", field.ErrorList{field.Invalid(field.NewPath("spec", "field"), test.value, "not so")})
		if got := tidy(refusal, new(redact.Redactor)); got.Error() != `Job "j" is invalid: `+test.want || !apierrors.IsInvalid(got) {
			t.Errorf("%v became %v", refusal, got)
		}
	}
}

func TestTidyTellsTheObjectsFaultFromTheServers(t *testing.T) {
	for message, transient := range map[string]bool{
		"etcdserver: leader changed":                                                                            true,
		"etcdserver: request is too large":                                                                      false,
		"failed to allocate a nodePort: range is full":                                                          false,
		`admission webhook "policy.example.com" denied the request: no`:                                         false,
		`failed calling webhook "policy.example.com": connection refused`:                                       true,
		"failed to create typed patch object (a/b; /v1, Kind=ConfigMap): .colour: field not declared in schema": false,
	} {
		if got := kube.Transient(tidy(fmt.Errorf("patching: %w", apierrors.NewInternalError(errors.New(message))), new(redact.Redactor))); got != transient {
			t.Errorf("%q: transient is %t", message, got)
		}
	}
}
