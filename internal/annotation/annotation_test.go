package annotation

import (
	"strings"
	"testing"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestParse(t *testing.T) {
	policy, err := Parse(map[string]string{
		"rollout-watch/skip": "true", "rollout-watch/wave": "-1", "rollout-watch/grace": " 1m\n", "rollout-watch/stall-timeout": "0",
		"rollout-watch/max-restarts": "0", "rollout-watch/min-ready": "50%", "rollout-watch/graec": "1m", "other/skip": "?",
	})
	o := policy.Overrides
	if err != nil || !policy.Skip || policy.Wave != -1 || *o.Grace != time.Minute || *o.StallTimeout != 0 || *o.MaxRestarts != 0 || o.MinReady != "50%" {
		t.Errorf("got %+v, %v", policy, err)
	}
	if len(policy.Warnings) != 1 || !strings.Contains(policy.Warnings[0], "rollout-watch/graec") {
		t.Errorf("got the warnings %q", policy.Warnings)
	}
}

func TestBadValuesAreNamedAndIgnored(t *testing.T) {
	for name, values := range map[string][]string{
		"skip": {"", "yes"}, "wave": {"1.5"}, "grace": {"30", "-1s"}, "stall-timeout": {"soon"}, "max-restarts": {"-1"},
		"min-ready":  {"", "0", "101%", "half"},
		"ready-when": {"", "Ready", "condition=", "jsonpath=.a=b", "jsonpath={.a}=", "jsonpath={.a}==b", "jsonpath={.a[}"},
	} {
		for _, value := range values {
			policy, err := Parse(map[string]string{Prefix + name: value})
			if err == nil || !strings.Contains(err.Error(), Prefix+name) || policy.Overrides.Validate() != nil {
				t.Errorf("%s=%q: got %+v, %v", name, value, policy, err)
			}
		}
	}
}

func widget(t testing.TB) *unstructured.Unstructured {
	object := &unstructured.Unstructured{}
	err := object.UnmarshalJSON([]byte(`{"apiVersion": "x/v1", "kind": "Widget", "metadata": {"generation": 2}, "spec": {"token": "hunter2"},
		"status": {"phase": "Bound", "replicas": 3, "shards": [{"up": true}, {"up": false}], "conditions": [
			{"type": "Ready", "status": "True"}, {"type": "Synced", "status": "True", "observedGeneration": 1}, {"type": "Full", "status": "False"}]}}`))
	if err != nil {
		t.Fatal(err)
	}
	return object
}

func TestExpressions(t *testing.T) {
	for text, want := range map[string]bool{
		"condition=Ready": true, "condition=ready=true": true, "condition=Full": false, "condition=Full=False": true,
		"condition=Synced": false, "condition=Absent=False": false,
		"jsonpath={.status.phase}=Bound": true, "jsonpath='{.status.phase}'='Bound'": true, "jsonpath={.status.phase}=Lost": false,
		"jsonpath={.status.replicas}=3": true, "jsonpath={.status.phase}": true, "jsonpath={.status.url}": false,
		"jsonpath={.status.shards[*].up}=true": false, `jsonpath={.status.conditions[?(@.type=="Ready")].status}=True`: true,
		"jsonpath={.spec.token}=other": false,
	} {
		expression, err := ParseExpression(text)
		if err != nil {
			t.Fatalf("%s: %v", text, err)
		}
		if got, found := expression.Test(widget(t)); got != want || strings.Contains(found, "hunter2") {
			t.Errorf("%s: got %t (%s), want %t", text, got, found, want)
		}
	}
}

func FuzzParse(f *testing.F) {
	for _, seed := range [][2]string{{"ready-when", "jsonpath={.status.shards[0:1].up}=true"}, {"failed-when", "condition=A=B"}, {"min-ready", "5%"}, {"grace", "1h"}} {
		f.Add(seed[0], seed[1])
	}
	f.Fuzz(func(t *testing.T, name, value string) {
		policy, _ := Parse(map[string]string{Prefix + name: value})
		if err := policy.Overrides.Validate(); err != nil {
			t.Errorf("a bad value got through: %v", err)
		}
		if policy.ReadyWhen != nil {
			if _, found := policy.ReadyWhen.Test(widget(t)); found == "" {
				t.Error("nothing is said of what was found")
			}
		}
	})
}
