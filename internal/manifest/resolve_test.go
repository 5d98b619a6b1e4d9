package manifest

import (
	"fmt"
	"net/http"
	"net/http/httptest"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/rest"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// futureCluster is what no real cluster can be made into: newer than our types, so that it accepts any field.
// One of its aggregated APIs is down. The end-to-end tests cover what real servers answer.
func futureCluster(t *testing.T) (c *kube.Cluster, otherRequests *atomic.Int32) {
	group := func(name, freshness string, kinds ...string) string {
		for i, kind := range kinds {
			scope := map[bool]string{true: "Cluster", false: "Namespaced"}[kind == "Namespace" || kind == "CustomResourceDefinition"]
			kinds[i] = fmt.Sprintf(`{"resource": "%ss", "scope": %q, "responseKind": {"kind": %q}}`, strings.ToLower(kind), scope, kind)
		}
		return fmt.Sprintf(`{"metadata": {"name": %q}, "versions": [{"version": "v1", "freshness": %q, "resources": [%s]}]}`,
			name, freshness, strings.Join(kinds, ","))
	}
	groups := map[string]string{
		"/api": group("", "Current", "Namespace", "ConfigMap", "Service"),
		"/apis": strings.Join([]string{
			group("apps", "Current", "Deployment"), group("batch", "Current", "Job"),
			group("apiextensions.k8s.io", "Current", "CustomResourceDefinition"), group("down.example.com", "Stale"),
		}, ","),
	}
	otherRequests = new(atomic.Int32)
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if items, ok := groups[r.URL.Path]; ok {
			w.Header().Set("Content-Type", discovery.AcceptV2)
			fmt.Fprintf(w, `{"items": [%s]}`, items)
			return
		}
		if r.Method == http.MethodGet && strings.HasSuffix(r.URL.Path, "/customresourcedefinitions") {
			w.Header().Set("Content-Type", "application/json")
			fmt.Fprint(w, `{"apiVersion": "meta.k8s.io/v1", "kind": "PartialObjectMetadataList"}`)
			return
		}
		if otherRequests.Add(1); r.URL.Query().Get("dryRun") != "All" {
			t.Errorf("%s %s is no dry run", r.Method, r.URL)
		}
		w.Header().Set("Content-Type", "application/json")
		fmt.Fprint(w, settingsJSON)
	}))
	t.Cleanup(server.Close)
	c, err := kube.Connect(t.Context, &rest.Config{Host: server.URL}, func(string) {})
	if err != nil {
		t.Fatal(err)
	}
	return c, otherRequests
}

func resolve(t *testing.T, text string, options Options) (objects []Object, warnings string, err error) {
	t.Helper()
	c, _ := futureCluster(t)
	options.Warn = func(warning string) { warnings += warning + "\n" }
	objects, err = Resolve(t.Context(), c, mustRead(t, stdin(text)), options)
	return objects, warnings, err
}

func TestMappingsNamespacesAndRepeats(t *testing.T) {
	c, requests := futureCluster(t)
	generated := "apiVersion: batch/v1\nkind: Job\nmetadata: {generateName: j-}\n"
	text := strings.Join([]string{
		widget("{}"), widgetCRD, configMap("a"), configMap("a") + "  namespace: shop\n", configMap("a") + "  namespace: other\n",
		"apiVersion: v1\nkind: Namespace\nmetadata: {name: ns, namespace: other}\n", generated, generated,
	}, "---\n")
	objects, err := Resolve(t.Context(), c, mustRead(t, stdin(text)), Options{Namespace: "shop"})
	if err != nil {
		t.Fatal(err)
	}
	var got []string
	for _, object := range objects {
		got = append(got, fmt.Sprintf("%s %s/%s %t", object.Mapping.Resource.Resource, object.GetNamespace(), object.GetName(), object.AwaitsCRD))
	}
	want := []string{
		"widgets shop/w true", "customresourcedefinitions /widgets.example.com false", "configmaps shop/a false",
		"configmaps other/a false", "namespaces /ns false", "jobs shop/ false", "jobs shop/ false",
	}
	if diff := cmp.Diff(want, got); diff != "" || requests.Load() != 0 {
		t.Errorf("sound input took %d requests\n%s", requests.Load(), diff)
	}
}

func TestResolveRefuses(t *testing.T) {
	for _, test := range []struct{ text, want string }{
		{configMap("a") + "  namespace: other\n", `:5 (document 1): ConfigMap "a": its namespace "other" does not match`},
		{deployment + "---\n" + edited("2", "3"), `:23 (document 2): Deployment "web": it is defined twice with different content, first at stdin:1`},
		{edited("replicas: 2", "replicas: 2\n  replicas: 3"), `:8 (document 1): duplicate key "replicas" (first on line 7)`},
		{edited("app:v1", "app:{{ .Values.tag }}"), "unrendered template"},
		{edited("Deployment", "deployment"), `:2 (document 1): deployment "web": unknown kind "deployment" in apps/v1; did you mean "Deployment"?`},
		{edited("Deployment", "Deploymnet"), `did you mean "Deployment"?`},
		{edited("apps/v1", "extensions/v1beta1"), "(removed as of Kubernetes 1.16); use apiVersion apps/v1"},
		{edited("apps/v1", "app/v1"), "use apiVersion apps/v1"},
		{edited("apps/v1", "v1"), "use apiVersion apps/v1"},
		{edited("apps/v1", "example.com/v1"), "install its CustomResourceDefinition"},
		{edited("apps/v1\nkind: Deployment", "policy/v1beta1\nkind: PodSecurityPolicy"), "Pod Security Admission"},
		{widgetCRD + strings.Replace(widget("{}"), "/v1", "/v2", 1), "use apiVersion example.com/v1"},
		{widgetCRD + widget("{sise: 1}"), `unknown field "spec.sise"; did you mean "size"?`},
	} {
		_, _, err := resolve(t, test.text, Options{Namespace: "shop", EnforceNamespace: true})
		wantInvalid(t, err, test.want)
	}
}

func TestResolveWarns(t *testing.T) {
	for _, test := range []struct {
		text     string
		validate Validation
		want     string
	}{
		{edited("replicas: 2", "replicas: 2\n  replicas: 2"), Strict, "with the same value"},
		{edited("replicas: 2", "replicas: 2\n  replicas: 3"), Warn, "duplicate key"},
		{edited("replicas: 2", "replicas: 2\n  replicas: 3"), Ignore, ""},
		{edited("replicas: 2", "replicas: 2\n  <<: {replicas: 1}"), Strict, `the "<<" below replaces the value of "replicas"`},
		{configMap("a") + "data: {on: x}", Strict, "the key on is read as true or false"},
		{edited("replicas: 2", "fieldOfANewerServer: 1\n  replicas: [newly, a, list]"), Strict, ""},
		{widgetCRD + widget("{sise: 1}"), Ignore, ""},
	} {
		_, warnings, err := resolve(t, test.text, Options{Validate: test.validate})
		if err != nil || !strings.Contains(warnings, test.want) || test.want == "" && warnings != "" {
			t.Errorf("got the error %v and the warnings %q, want the warning %q", err, warnings, test.want)
		}
	}
}

func TestKindOfAnAPIThatIsDownIsNotInvalid(t *testing.T) {
	for _, options := range []Options{{}, {NamesOnly: true}} {
		_, _, err := resolve(t, edited("apps/v1", "down.example.com/v1"), options)
		if progress.OutcomeOf(err) != progress.Errored || !strings.Contains(err.Error(), "down.example.com/v1 is unavailable") {
			t.Errorf("got %v", err)
		}
	}
}

func TestUnknownKindNamesItsCRDInASubfolder(t *testing.T) {
	inDirectory(t, map[string]string{"app/w.yaml": widget("{}"), "app/crds/notes.yaml": "no: manifest", "app/crds/widgets.yaml": widgetCRD})
	c, _ := futureCluster(t)
	for path, want := range map[string]string{
		"app":        "is in " + filepath.FromSlash("app/crds/widgets.yaml") + ", and subfolders are read only with -R",
		"app/w.yaml": "install its CustomResourceDefinition first",
	} {
		_, err := Resolve(t.Context(), c, mustRead(t, Input{Files: []string{path}}), Options{Shallow: []string{path}})
		wantInvalid(t, err, want)
	}
}

func TestNamesOnly(t *testing.T) {
	for _, text := range []string{widget("{}"), widgetCRD + widget("{sise: 1}")} {
		objects, _, err := resolve(t, text, Options{NamesOnly: true})
		if err != nil || objects[len(objects)-1].GetKind() != "Widget" || objects[len(objects)-1].Mapping != nil {
			t.Errorf("got %v, %v", objects, err)
		}
	}
	// Taking a misspelt kind for one that is gone would report a deletion that never happened.
	_, _, err := resolve(t, edited("Deployment", "Deploymnet"), Options{NamesOnly: true})
	wantInvalid(t, err, "did you mean")
}

func TestStripExport(t *testing.T) {
	const lastApplied = `annotations: {kubectl.kubernetes.io/last-applied-configuration: '%s'}`
	service := func(metadata, spec string) string {
		return "{apiVersion: v1, kind: Service, metadata: {name: s, " + metadata + "}, spec: {" + spec + "}}"
	}
	for _, test := range []struct{ text, want string }{
		{edited("  name: web\n", "  name: web\n  uid: u\n  resourceVersion: '1'\n  generation: 2\n  managedFields: []\n"+
			"  annotations: {deployment.kubernetes.io/revision: '3'}\n") + "status: {replicas: 2}\n", deployment},
		{service("uid: u, "+fmt.Sprintf(lastApplied, "{}"), "clusterIP: 10.0.0.9"), service("", "")},
		{service("uid: u, "+fmt.Sprintf(lastApplied, `{"spec": {"clusterIP": "10.0.0.9"}}`), "clusterIP: 10.0.0.9"), service("", "clusterIP: 10.0.0.9")},
		{service("uid: u", "clusterIP: 10.0.0.9"), service("", "clusterIP: 10.0.0.9")},
		{service("resourceVersion: '1'", ""), service("resourceVersion: '1'", "")},
		{service("creationTimestamp: null", ""), service("creationTimestamp: null", "")},
	} {
		got := mustRead(t, stdin(test.text))
		stripExport(got[0].Unstructured)
		if diff := cmp.Diff(contents(mustRead(t, stdin(test.want))), contents(got)); diff != "" {
			t.Error(diff)
		}
	}
}
