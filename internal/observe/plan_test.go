package observe

import (
	"fmt"
	"slices"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
)

func selecting(kind schema.GroupKind, name string, labels map[string]any) *unstructured.Unstructured {
	w := &unstructured.Unstructured{Object: map[string]any{"spec": map[string]any{"selector": map[string]any{"matchLabels": labels}}}}
	w.SetGroupVersionKind(kind.WithVersion("v1"))
	w.SetName(name)
	return w
}

func TestPodsAreSelectedByAsFewWatchesAsWillDo(t *testing.T) {
	type workloads = []*unstructured.Unstructured
	many := func(count int, label func(int) string) (all workloads) {
		for i := range count {
			all = append(all, selecting(kinds.Deployment, "web", map[string]any{label(i): fmt.Sprint("value-", i)}))
		}
		return all
	}
	for name, c := range map[string]struct {
		workloads workloads
		want      []string
	}{
		"a shared label": {workloads{
			selecting(kinds.Deployment, "web", map[string]any{"tier": "front", "app": "web"}), selecting(kinds.StatefulSet, "db", map[string]any{"app": "db"}),
		}, []string{"app in (db,web)"}},
		"a Job by its name":           {workloads{selecting(kinds.Job, "migrate", nil)}, []string{"job-name in (migrate)"}},
		"a Job that has none yet":     {workloads{selecting(kinds.Job, "", nil)}, []string{"job-name"}},
		"expressions only":            {workloads{selecting(kinds.Deployment, "web", nil)}, []string{""}},
		"a label that is not valid":   {workloads{selecting(kinds.Deployment, "web", map[string]any{"app": "a b"})}, []string{""}},
		"too many values for one URL": {many(2000, func(int) string { return "app" }), []string{"app"}},
		"too many labels": {
			many(50, func(i int) string { return fmt.Sprint("l", i) }),
			[]string{"", "l0 in (value-0)", "l1 in (value-1)", "l2 in (value-2)", "l3 in (value-3)"},
		},
	} {
		p := watchPlan{}
		p.addDependents("shop", c.workloads, nil)
		var got []string
		for key, s := range p {
			if key.resource.Resource == fact.Pods {
				got = append(got, s.options().LabelSelector)
			}
		}
		slices.Sort(got)
		if diff := cmp.Diff(c.want, got); diff != "" {
			t.Errorf("%s: %s", name, diff)
		}
	}
}
