package kinds

import (
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"
)

func TestTheMinimumOfAnAutoscaler(t *testing.T) {
	const none = -1
	for text, want := range map[string]int{
		`{kind: HorizontalPodAutoscaler, spec: {scaleTargetRef: {name: web}}}`:                                                                               1,
		`{kind: HorizontalPodAutoscaler, spec: {scaleTargetRef: {name: web}, minReplicas: 3}}`:                                                               3,
		`{kind: ScaledObject, spec: {scaleTargetRef: {name: web}}}`:                                                                                          0,
		`{kind: ScaledObject, spec: {scaleTargetRef: {name: web}, minReplicaCount: 2}}`:                                                                      2,
		`{kind: ScaledObject, spec: {scaleTargetRef: {name: web}, minReplicaCount: 2, idleReplicaCount: 0}}`:                                                 0,
		`{kind: ScaledObject, metadata: {annotations: {autoscaling.keda.sh/paused-replicas: "0"}}, spec: {scaleTargetRef: {name: web}, minReplicaCount: 2}}`: 0,
		`{kind: ScaledObject, metadata: {annotations: {autoscaling.keda.sh/paused: "true"}}, spec: {scaleTargetRef: {name: web}, minReplicaCount: 2}}`:       none,
		`{kind: HTTPScaledObject, spec: {scaleTargetRef: {name: web, port: 80}, replicas: {min: 1}}}`:                                                        1,
		`{kind: Widget, spec: {scaleTargetRef: {name: web}}}`:                                                                                                none,
	} {
		scaler := &unstructured.Unstructured{}
		if err := yaml.Unmarshal([]byte(text), scaler); err != nil {
			t.Fatal(err)
		}
		least := none
		if a := AutoscalerOf(scaler); a != nil && !a.Paused {
			least = a.Minimum
		}
		if least != want {
			t.Errorf("%s: got %d, want %d", text, least, want)
		}
	}
}
