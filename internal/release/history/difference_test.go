package history

import (
	"testing"

	"github.com/google/go-cmp/cmp"
	chart "helm.sh/helm/v4/pkg/chart/v2"
	release "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func object(t *testing.T, fields string) *unstructured.Unstructured {
	t.Helper()
	parsed := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte("{"+fields+"}"), parsed); err != nil {
		t.Fatal(err)
	}
	return parsed
}

func TestDifference(t *testing.T) {
	revision := func(version, password, hook string, values map[string]any, labels map[string]string) Rendered {
		return Rendered{
			Release: &release.Release{
				Chart: &chart.Chart{Metadata: &chart.Metadata{Name: "shop", Version: version}}, Config: values, Labels: labels,
				Hooks: []*release.Hook{{Kind: "Job", Name: "migrate", Manifest: hook}},
			},
			Objects: []*unstructured.Unstructured{object(t, "apiVersion: v1, kind: Secret, metadata: {name: login}, stringData: {password: "+password+"}")},
		}
	}
	stored := revision("1.0.0", "old", "a: 1", map[string]any{"replicas": 3.0, "db": map[string]any{"password": "old", "a.b": true}}, map[string]string{"status": "deployed"})

	rendered := revision("1.0.0", "old", "# a comment\na:   1\n", map[string]any{"replicas": int64(3), "db": map[string]any{"password": "old", "a.b": true}}, nil)
	if got := Difference(stored, rendered); got != nil {
		t.Errorf("storage, comments or Helm's own labels made a difference: %q", got)
	}

	rendered = revision("1.1.0", "new", "a: 2", map[string]any{"debug": nil, "db": map[string]any{"password": "new"}}, map[string]string{"team": "a"})
	rendered.Objects = append(rendered.Objects, object(t, "apiVersion: apps/v1, kind: Deployment, metadata: {name: web, namespace: other}"))
	want := []string{
		"chart: shop-1.0.0 -> shop-1.1.0",
		`values: db.a\.b removed, db.password changed, debug added, replicas removed`,
		"objects: deployment.apps/web in other added, secret/login changed",
		"hooks: job/migrate changed",
		"release labels: team added",
	}
	var got []string
	for _, aspect := range Difference(stored, rendered) {
		got = append(got, aspect.String())
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}
