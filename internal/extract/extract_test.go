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
		o := fact.Observation{Workload: New().Workload(object, nil)}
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

func TestHealth(t *testing.T) {
	for status, want := range map[string]fact.HealthState{
		`{}`: fact.Silent,
		`{conditions: [{type: Ready, status: "True"}]}`:                                                                             fact.Healthy,
		`{conditions: [{type: Ready, status: "Unknown"}]}`:                                                                          fact.Pending,
		`{conditions: [{type: Ready, status: "True"}], observedGeneration: 1}`:                                                      fact.Pending,
		`{conditions: [{type: Ready, status: "True", observedGeneration: 1}]}`:                                                      fact.Pending,
		`{conditions: [{type: Ready, status: "True"}, {type: Reconciling, status: "True"}]}`:                                        fact.Pending,
		`{conditions: [{type: Ready, status: "False"}, {type: Stalled, status: "True"}]}`:                                           fact.Broken,
		`{conditions: [{type: Stalled, status: "True"}], observedGeneration: 1}`:                                                    fact.Pending,
		`{conditions: [{type: Stalled, status: "True", observedGeneration: 1}]}`:                                                    fact.Pending,
		`{conditions: [{type: Available, status: "False"}]}`:                                                                        fact.Pending,
		`{conditions: [{type: Accepted, status: "True"}, {type: Programmed, status: "False"}]}`:                                     fact.Pending,
		`{conditions: [{type: Ready, status: "True"}, {type: Synced, status: "False"}]}`:                                            fact.Pending,
		`{conditions: [{type: Available, status: "True"}, {type: Progressing, status: "False"}]}`:                                   fact.Healthy,
		`{conditions: [{type: Available, status: "True"}, {type: Progressing, status: "False", reason: ProgressDeadlineExceeded}]}`: fact.Pending,
		`{conditions: [{type: Succeeded, status: "False"}]}`:                                                                        fact.Broken,
		`{conditions: [{type: Failed, status: "True"}]}`:                                                                            fact.Broken,
		`{conditions: [{type: Reconciling, status: "False"}]}`:                                                                      fact.Healthy,
		`{conditions: [{type: Polished, status: "True"}]}`:                                                                          fact.Unclear,
		`{conditions: [{type: Available, status: "True"}], observedGeneration: "1"}`:                                                fact.Pending,
		`{conditions: [{type: Available, status: "True"}], observedGeneration: "2"}`:                                                fact.Healthy,
		`{conditions: [{type: Ready, status: "True"}, {type: Synced, status: "True", observedGeneration: 1}]}`:                      fact.Pending,
		`{conditions: [{type: Ready, status: "True"}, {type: Issued, status: "True", observedGeneration: 1}]}`:                      fact.Healthy,
		`{conditions: [{type: Ready, status: true}]}`:                                                                               fact.Healthy,
		`{conditions: "none"}`: fact.Silent,
	} {
		if got := health(decode(t, `{apiVersion: x/v1, kind: Widget, metadata: {name: one, generation: 2}, status: `+status+`}`)); got.State != want {
			t.Errorf("%s: got %+v, want %s", status, got, want)
		}
	}
}

func TestOneFailedResultIsAFailure(t *testing.T) {
	widget := decode(t, `{apiVersion: x/v1, kind: Widget, metadata: {name: one, annotations: {rollout-watch/failed-when: "jsonpath={.status.shards[*]}=Down"}},
		status: {shards: [Up, Down], conditions: [{type: Ready, status: "True"}]}}`)
	if got := health(widget); got.State != fact.Broken {
		t.Errorf("got %+v, want %s", got, fact.Broken)
	}
}

func TestExpressionsWaitForACurrentStatus(t *testing.T) {
	const annotations = `{rollout-watch/ready-when: "jsonpath={.status.phase}=Up", rollout-watch/failed-when: "jsonpath={.status.phase}=Down"}`
	for status, want := range map[string]fact.HealthState{
		`{phase: Up}`: fact.Healthy,
		`{phase: Up, conditions: [{type: A, observedGeneration: 1}]}`:                                     fact.Pending,
		`{phase: Down, conditions: [{type: A, observedGeneration: 1}]}`:                                   fact.Pending,
		`{phase: Down, conditions: [{type: A, observedGeneration: 1}, {type: B, observedGeneration: 2}]}`: fact.Broken,
	} {
		widget := `{apiVersion: x/v1, kind: Widget, metadata: {name: one, generation: 2, annotations: ` + annotations + `}, status: ` + status + `}`
		if got := health(decode(t, widget)); got.State != want {
			t.Errorf("%s: got %+v, want %s", status, got, want)
		}
	}
}
