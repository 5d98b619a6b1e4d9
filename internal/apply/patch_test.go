package apply

import (
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/util/strategicpatch"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/openapi"
	"k8s.io/client-go/openapi/openapitest"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
)

// publishedSchemas serves the OpenAPI documents of a real server, which client-go keeps for tests.
type publishedSchemas struct {
	discovery.CachedDiscoveryInterface
	reads int
}

func (p *publishedSchemas) OpenAPIV3() openapi.Client {
	p.reads++
	return openapitest.NewEmbeddedFileClient()
}

func TestServedRulesAgreeWithCompiledOnes(t *testing.T) {
	server := &publishedSchemas{}
	w := NewWriter(patientRun{}, &kube.Cluster{Discovery: server}, Options{})
	live := parse(t, "{apiVersion: apps/v1, kind: Deployment, spec: {template: {spec: {containers: [{name: a, image: old}, {name: injected}]}}}}")
	desired := parse(t, "{apiVersion: apps/v1, kind: Deployment, spec: {template: {spec: {containers: [{name: a, image: new}]}}}}")
	compiled, err := w.threeWayPatch(desired, live)
	if err != nil || server.reads != 0 || !strings.Contains(string(compiled.data), "$setElementOrder/containers") {
		t.Fatalf("got %s and %v, after %d reads of the schema", compiled.data, err, server.reads)
	}
	modified, _ := desired.MarshalJSON()
	current, _ := live.MarshalJSON()
	for range 2 {
		rules, err := w.servedRules(live.GroupVersionKind())
		if err != nil {
			t.Fatal(err)
		}
		served, err := strategicpatch.CreateThreeWayMergePatch(nil, modified, current, rules, true)
		if err != nil || string(served) != string(compiled.data) || server.reads != 1 {
			t.Errorf("got %s and %v, after %d reads of the schema; want %s", served, err, server.reads, compiled.data)
		}
	}
}
