package kube

import (
	"fmt"
	"slices"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"sigs.k8s.io/yaml"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

const podSpec = `{imagePullSecrets: [{name: pull}],
  initContainers: [{name: init, envFrom: [{secretRef: {name: from, optional: true}}]}],
  containers: [{name: app, env: [{name: PLAIN, value: unused}, {name: KEY, valueFrom: {configMapKeyRef: {name: env, key: k}}}]}],
  volumes: [{name: a, persistentVolumeClaim: {claimName: data}}, {name: b, projected: {sources: [{configMap: {name: projected}}]}}]}`

func withSpec(t *testing.T, spec string) *unstructured.Unstructured {
	t.Helper()
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte("{kind: Any, metadata: {namespace: shop}, spec: "+spec+"}"), object); err != nil {
		t.Fatal(err)
	}
	return object
}

func inShop(kind, name string) progress.Ref {
	return progress.Ref{Kind: kind, Namespace: "shop", Name: name}
}

func TestReferences(t *testing.T) {
	want := []Reference{
		{Object: inShop("ServiceAccount", "default")},
		{Object: inShop("Secret", "pull"), Optional: true, KubeletOnly: true},
		{Object: inShop("Secret", "from"), Optional: true, Env: true},
		{Object: inShop("ConfigMap", "env"), Key: "k", Env: true},
		{Object: inShop("PersistentVolumeClaim", "data")},
		{Object: inShop("ConfigMap", "projected")},
	}
	for _, layout := range []string{"%s", "{template: {spec: %s}}", "{jobTemplate: {spec: {template: {spec: %s}}}}"} {
		if got := References(withSpec(t, fmt.Sprintf(layout, podSpec))); !slices.Equal(got, want) {
			t.Errorf("%s: got %+v", layout, got)
		}
	}
	if got := References(withSpec(t, "{ports: [{port: 80}]}")); got != nil {
		t.Errorf("an object without pods uses %+v", got)
	}
}

func TestConfigUsedIsWhatReachesContainers(t *testing.T) {
	config := sets.New(inShop("Secret", "pull"), inShop("Secret", "env"), inShop("ConfigMap", "unused"), inShop("ConfigMap", "env"))
	if got := ConfigUsed(withSpec(t, podSpec), config); !got.Equal(sets.New(inShop("ConfigMap", "env"))) {
		t.Errorf("got %v", got)
	}
}

func TestMayRead(t *testing.T) {
	for spec, want := range map[string]bool{
		"{containers: [{envFrom: [{configMapRef: {name: app}}]}]}": true,
		"{containers: [{args: [--config-map, app]}]}":              true,
		"{containers: [{env: [{name: CONFIG_MAP, value: app}]}]}":  true,
		"{containers: [{name: app}], serviceAccountName: app}":     false,
		"{database: {settingsFrom: [app]}}":                        true,
		"{database: {settingsFrom: [other]}}":                      false,
	} {
		if got := MayRead(withSpec(t, spec), sets.New(inShop("ConfigMap", "app"))); got != want {
			t.Errorf("%s: got %t", spec, got)
		}
	}
}
