package preview

import (
	"fmt"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/plan"
)

func TestRolloutWithoutTheServersReply(t *testing.T) {
	deployment := func(image, spec string) *unstructured.Unstructured {
		object := &unstructured.Unstructured{}
		text := fmt.Sprintf("{apiVersion: apps/v1, kind: Deployment, spec: {template: {spec: {containers: [{name: app, image: %s}]}}, %s}}", image, spec)
		if err := yaml.Unmarshal([]byte(text), object); err != nil {
			t.Fatal(err)
		}
		return object
	}
	for spec, want := range map[string]struct {
		starts int
		down   bool
	}{
		"":                           {10, false},
		"replicas: 3":                {3, false},
		"replicas: 0":                {0, true},
		"paused: true":               {0, false},
		"strategy: {type: Recreate}": {10, true},
		"strategy: {rollingUpdate: {maxUnavailable: 100%}}": {10, true},
	} {
		step := &Step{Step: &plan.Step{Object: manifest.Object{Unstructured: deployment("v2", spec)}}}
		step.Live = deployment("v1", "replicas: 10")
		step.compare()
		if w := workloadOf(step); w.starts != want.starts || (w.downtime() != "") != want.down {
			t.Errorf("%q: starts %d pods, with the downtime %q", spec, w.starts, w.downtime())
		}
	}
}
