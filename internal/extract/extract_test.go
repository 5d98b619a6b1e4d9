package extract

import (
	"encoding/json"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
)

func decode(t *testing.T, text string) *unstructured.Unstructured {
	t.Helper()
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(text), object); err != nil {
		t.Fatal(err)
	}
	return object
}

func TestFactsHoldNothingConfidential(t *testing.T) {
	const spec = `{
		volumes: [{name: v, csi: {driver: d, volumeAttributes: {key: MARKER}}}, {name: w, flexVolume: {driver: d, options: {name: MARKER}}}],
		containers: [{name: app, image: app, command: [MARKER], args: [MARKER],
			env: [{name: A, value: MARKER}, {name: a.resources.b, value: MARKER}],
			readinessProbe: {httpGet: {port: 80, path: "/?token=MARKER", httpHeaders: [{name: Authorization, value: MARKER}]}},
			livenessProbe: {exec: {command: [MARKER]}}}]}`
	const metadata = `{name: web, annotations: {a: MARKER, b.name: MARKER}}`
	for _, text := range []string{
		`{apiVersion: apps/v1, kind: Deployment, metadata: ` + metadata + `, spec: {template: {metadata: ` + metadata + `, spec: ` + spec + `}}}`,
		`{apiVersion: v1, kind: Pod, metadata: ` + metadata + `, spec: ` + spec + `, status: {reason: X, message: 'Get "https://me:MARKER@host/?token=MARKER": refused'}}`,
		`{apiVersion: v1, kind: Secret, metadata: {name: s, annotations: {rollout-watch/ready-when: "jsonpath={.data.a}=b"}}, data: {a: MARKER}}`,
	} {
		object, err := Typed(decode(t, text))
		if err != nil {
			t.Fatal(err)
		}
		o := fact.Observation{Workload: New().Workload(object)}
		if pod, ok := object.(*corev1.Pod); ok {
			o.Pod = Pod(pod)
		}
		if stored, err := json.Marshal(o); err != nil || o.Workload == nil || strings.Contains(string(stored), "MARKER") {
			t.Errorf("got %s, %v", stored, err)
		}
	}
}

func TestMessagesLoseTheCommandsThatTheyQuote(t *testing.T) {
	for text, want := range map[string]string{
		`Readiness probe failed: command timed out: "mysqladmin -p\"MARKER\" ping" timed out after 1s`: "Readiness probe failed: command timed out: timed out after 1s",
		`Liveness probe failed: command "check MARKER" timed out after 1s`:                             "Liveness probe failed: command timed out after 1s",
		`Exec lifecycle hook ([login MARKER]) for Container "app" failed`:                              `Exec lifecycle hook for Container "app" failed`,
	} {
		if got := message(text); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}

func TestAKeyOfTwoProjectedSourcesNamesNeither(t *testing.T) {
	typed, err := Typed(decode(t, `{apiVersion: v1, kind: Pod, spec: {volumes: [{name: v, projected: {sources: [
		{configMap: {name: first, items: [{key: ca}, {key: own}]}}, {secret: {name: second, items: [{key: ca}]}}]}}]}}`))
	if err != nil {
		t.Fatal(err)
	}
	if got := Pod(typed.(*corev1.Pod)).Volumes; got["v/ca"].Name != "" || got["v/own"].Name != "first" {
		t.Errorf("got %+v", got)
	}
}

func TestImageTriggers(t *testing.T) {
	object := &unstructured.Unstructured{}
	object.SetAnnotations(map[string]string{"image.openshift.io/triggers": `[
		{"from": {"kind": "ImageStreamTag", "name": "web:latest"}, "fieldPath": "spec.template.spec.containers[?(@.name==\"web\")].image"},
		{"fieldPath": "spec.template.spec.initContainers[?(@.name==\"migrate\")].image", "paused": true}]`})
	if got := TriggeredImages(object); len(got) != 1 || got[0].TemplatePath() != "spec.containers[web].image" {
		t.Errorf("got %+v", got)
	}
}

func TestWhichLivenessProbesAReadyContainerHasPassed(t *testing.T) {
	for probes, want := range map[string]bool{
		`livenessProbe: {httpGet: {port: web}, initialDelaySeconds: 9}, readinessProbe: {httpGet: {port: 80}}`: true,
		`livenessProbe: {exec: {command: [a]}}, startupProbe: {exec: {command: [a]}}`:                          true,
		`livenessProbe: {tcpSocket: {port: 80}}, readinessProbe: {httpGet: {port: 80}}`:                        true,
		`livenessProbe: {httpGet: {port: 80, path: /live}}, readinessProbe: {httpGet: {port: 80}}`:             false,
		`livenessProbe: {exec: {command: [a]}}, readinessProbe: {exec: {command: [b]}}`:                        false,
		`livenessProbe: {httpGet: {port: 80}}, readinessProbe: {tcpSocket: {port: 80}}`:                        false,
	} {
		typed, err := Typed(decode(t, `{apiVersion: v1, kind: Pod, spec: {containers: [{ports: [{name: web, containerPort: 80}], `+probes+`}]}}`))
		if err != nil {
			t.Fatal(err)
		}
		if got := Pod(typed.(*corev1.Pod)).Containers[0].LivenessShared; got != want {
			t.Errorf("%s: got %t", probes, got)
		}
	}
}
