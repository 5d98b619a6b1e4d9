package manifest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"testing"

	"github.com/google/go-cmp/cmp"
	"sigs.k8s.io/kustomize/api/krusty"
	"sigs.k8s.io/kustomize/kyaml/filesys"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/yamlfile"
)

func podNamed(name string) string {
	return "apiVersion: v1\nkind: Pod\nmetadata: {name: " + name + "}\n"
}

func TestKustomizedObjectsPointAtTheirFiles(t *testing.T) {
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) { fmt.Fprint(w, podNamed("remote")) }))
	defer server.Close()
	inDirectory(t, map[string]string{
		"base/kustomization.yml": "resources: [pods.yaml, list.yaml, twins.yaml]\n" +
			"configMapGenerator: [{name: settings, options: {disableNameSuffixHash: true}}]\n",
		"base/pods.yaml":          "# The shop.\n" + podNamed("web") + "---\n" + podNamed("web-api"),
		"base/list.yaml":          "apiVersion: v1\nkind: List\nitems:\n- {apiVersion: v1, kind: Pod, metadata: {name: item}}\n",
		"base/twins.yaml":         podNamed("twin, namespace: a") + "---\n" + podNamed("twin, namespace: b"),
		"prod/kustomization.yaml": "resources: [../base, " + server.URL + "/pod.yaml]\nnamePrefix: prod-\npatches: [{path: patch.yaml}]\n",
		"prod/patch.yaml":         podNamed("web, labels: {patched: 'yes'}"),
	})
	got := map[string]string{}
	for _, object := range mustRead(t, Input{Kustomize: "prod"}) {
		got[object.GetName()] = filepath.ToSlash(yamlfile.Where(object.Source))
	}
	want := map[string]string{
		"prod-web":      "base/pods.yaml:2 (document 1)",
		"prod-web-api":  "base/pods.yaml:6 (document 2)",
		"prod-item":     "base/list.yaml:4 (document 1)",
		"prod-twin":     "base/twins.yaml",
		"prod-settings": "base/kustomization.yml",
		"prod-remote":   "prod/kustomization.yaml",
	}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestTracingOriginsChangesNoObject(t *testing.T) {
	for name, more := range map[string]string{
		"plain":                  "",
		"origins that are asked": "buildMetadata: [originAnnotations]\n",
		"other metadata":         "buildMetadata: [managedByLabel, transformerAnnotations]\nnamePrefix: a-\n",
		"a generator reads it":   "configMapGenerator: [{name: self, files: [kustomization.yaml]}]\n",
		"unusual text":           "commonAnnotations: {a: \"a\\x85b<\\U0001F600\"}\n",
		"annotations replaced":   "patches: [{target: {name: a}, patch: '- {op: add, path: /metadata/annotations, value: {c: d}}'}]\n",
		"annotations copied": "replacements:\n- source: {name: a, fieldPath: metadata.annotations}\n" +
			"  targets: [{select: {name: b}, fieldPaths: [spec.copy], options: {create: true}}]\n",
	} {
		t.Run(name, func(t *testing.T) {
			inDirectory(t, map[string]string{
				"app/kustomization.yaml": "resources: [pods.yaml]\n" + more,
				"app/pods.yaml":          podNamed("a, annotations: {team: shop}") + "---\n" + podNamed("b"),
			})
			options := krusty.MakeDefaultOptions()
			options.Reorder = krusty.ReorderOptionLegacy
			untraced, err := krusty.MakeKustomizer(options).Run(filesys.MakeFsOnDisk(), "app")
			if err != nil {
				t.Fatal(err)
			}
			want, _ := untraced.AsYaml()
			if diff := cmp.Diff(contents(mustRead(t, stdin(string(want)))), contents(mustRead(t, Input{Kustomize: "app"}))); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestAFailedBuildNamesTheKustomization(t *testing.T) {
	inDirectory(t, map[string]string{"app/kustomization.yaml": "resources: [gone.yaml]\n"})
	wantRefusal(t, Input{Kustomize: "app"}, filepath.FromSlash("app/kustomization.yaml")+": kustomize: ", "gone.yaml")
}
