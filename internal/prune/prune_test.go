package prune

import (
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/plan"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// member is a ConfigMap whose last apply gave it this content.
func member(name, uid, applied string) manifest.Object {
	object := apply.CoreObject(progress.Ref{Kind: "ConfigMap", Namespace: "shop", Name: name})
	object.SetUID(types.UID(uid))
	object.SetAnnotations(map[string]string{corev1.LastAppliedConfigAnnotation: applied})
	return object
}

func applied(object manifest.Object) []*plan.Step {
	return []*plan.Step{{Object: object, Action: plan.Apply, State: plan.State{Result: apply.Result{After: object.Unstructured}}}}
}

func TestLeftovers(t *testing.T) {
	sameUnderAnotherGroup := member("web", "1", "")
	sameUnderAnotherGroup.SetAPIVersion("legacy.example/v1")
	steps := leftovers([]manifest.Object{member("web", "1", ""), sameUnderAnotherGroup, member("old", "2", "")}, applied(member("web", "1", "")))
	if len(steps) != 1 || steps[0].GetName() != "old" || steps[0].Action != plan.Prune {
		t.Errorf("got %v, want only a step that prunes configmap/old", plan.Refs(steps))
	}
}

func TestAppliedByOthers(t *testing.T) {
	ours, old := member("web", "1", "ours"), member("old", "2", "earlier")
	serverSide := member("old", "2", "earlier")
	serverSide.SetManagedFields([]metav1.ManagedFieldsEntry{{Manager: "kubectl", Operation: metav1.ManagedFieldsOperationApply, Time: new(metav1.Unix(9, 0))}})
	for name, test := range map[string]struct {
		now  []manifest.Object
		want bool
	}{
		"only our own write":        {[]manifest.Object{ours, old}, false},
		"a leftover has gone":       {[]manifest.Object{ours}, false},
		"a new member":              {[]manifest.Object{ours, old, member("added", "3", "theirs")}, true},
		"a leftover applied anew":   {[]manifest.Object{ours, member("old", "2", "theirs")}, true},
		"the same, server-side":     {[]manifest.Object{ours, serverSide}, true},
		"our object applied afresh": {[]manifest.Object{member("web", "1", "theirs"), old}, true},
	} {
		if got := appliedByOthers([]manifest.Object{member("web", "1", "earlier"), old}, test.now, applied(ours)); got != test.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
