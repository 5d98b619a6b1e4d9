package compact

import (
	"fmt"
	"reflect"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func parse(t *testing.T, apiVersion, kind, name, content string) *unstructured.Unstructured {
	t.Helper()
	object := &unstructured.Unstructured{}
	err := object.UnmarshalJSON(fmt.Appendf(nil, `{"apiVersion": %q, "kind": %q, %s, "metadata": {"name": %q,
		"managedFields": [{"manager": "kubectl", "fieldsV1": {"f:spec": {"f:size": {}}}}, {"manager": "old"}]}}`, apiVersion, kind, content, name))
	if err != nil {
		t.Fatal(err)
	}
	return object
}

func TestACompactObjectMeansTheSame(t *testing.T) {
	const content = `"spec": {"size": 9007199254740993, "list": [0.5, null, "<a>", {}, [], true]}, "data": {}, "status": null, "immutable": true`
	for kind, apiVersion := range map[string]string{"Widget": "example.com/v1", "ConfigMap": "v1", "Deployment": "apps/v1"} {
		t.Run(kind, func(t *testing.T) {
			object, want := parse(t, apiVersion, kind, "a", content), parse(t, apiVersion, kind, "a", content)
			similar := Of(parse(t, apiVersion, kind, "b", `"spec": {"size": 1, "list": [0.5, {}, "<b>"]}`))
			got := Of(object, nil, similar)

			wantJSON, _ := want.MarshalJSON()
			gotJSON, _ := got.MarshalJSON()
			for what, diff := range map[string]string{
				"the original":   cmp.Diff(want, object),
				"unpacked":       cmp.Diff(want, Unpack(got).DeepCopy()),
				"JSON":           cmp.Diff(string(wantJSON), string(gotJSON)),
				"managed fields": cmp.Diff(want.GetManagedFields(), got.GetManagedFields()),
				"a field":        cmp.Diff(int64(9007199254740993), Field(got, "spec", "size")),
				"no field":       cmp.Diff(nil, Field(got, "spec", "size", "more")),
			} {
				if diff != "" {
					t.Errorf("%s differs: %s", what, diff)
				}
			}
		})
	}
}

func TestOnlyContentThatIsMerelySentIsPacked(t *testing.T) {
	for _, object := range []*unstructured.Unstructured{
		parse(t, "v1", "ConfigMap", "empty", `"immutable": true`),
		parse(t, "v1", "Secret", "a", `"data": {"key": "aGk="}`),
		parse(t, "example.com/v1", "Pool", "a", `"spec": {"template": {"spec": {"containers": [{"name": "app"}]}}}`),
		parse(t, "argoproj.io/v1alpha1", "Rollout", "a", `"spec": {"workloadRef": {"name": "web"}}`),
		parse(t, "flagger.app/v1beta1", "Canary", "a", `"spec": {"targetRef": {"name": "web"}}`),
	} {
		if Pack(object) != object {
			t.Errorf("a %s is packed", object.GetKind())
		}
	}
}

func TestASeriesSharesWhatRepeats(t *testing.T) {
	var series Series
	strategyOf := func(name string, replicas int) uintptr {
		content := fmt.Sprintf(`"spec": {"replicas": %d, "strategy": {"type": "Recreate"}}`, replicas)
		return reflect.ValueOf(Field(series.Add(parse(t, "apps/v1", "Deployment", name, content)), "spec", "strategy")).Pointer()
	}
	if strategyOf("a", 1) != strategyOf("b", 2) {
		t.Error("each Deployment has its own copy of the same strategy")
	}
}

func TestPackingKeepsTheWeight(t *testing.T) {
	const values = 10_000
	object := parse(t, "example.com/v1", "Widget", "a", `"spec": [`+strings.Repeat("1,", values-1)+`1]`)
	for _, weight := range []Weight{WeightOf(object), WeightOf(Pack(object))} {
		if weight < values || weight > values*1.1 {
			t.Errorf("%d values weigh %d", values, weight)
		}
	}
}
