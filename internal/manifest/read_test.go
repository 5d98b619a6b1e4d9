package manifest

import (
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/http/httptest"
	"os"
	"path/filepath"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/yamlfile"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// secret is planted wherever an error might quote what it must not.
const secret = "hunter2"

func configMap(name string) string {
	return "apiVersion: v1\nkind: ConfigMap\nmetadata:\n  name: " + name + "\n"
}

func stdin(text string) Input { return Input{Files: []string{"-"}, Stdin: strings.NewReader(text)} }

func mustRead(t testing.TB, input Input) []Object {
	t.Helper()
	objects, err := Read(t.Context(), input)
	if err != nil {
		t.Fatal(err)
	}
	return objects
}

func wantInvalid(t *testing.T, err error, parts ...string) {
	t.Helper()
	if progress.OutcomeOf(err) != progress.Invalid {
		t.Fatalf("got the error %v, want invalid input with %q", err, parts)
	}
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("the error lacks %q: %v", part, err)
		}
	}
	if strings.Contains(err.Error(), secret) {
		t.Errorf("the error gives a secret away: %v", err)
	}
}

func wantRefusal(t *testing.T, input Input, parts ...string) {
	t.Helper()
	_, err := Read(t.Context(), input)
	wantInvalid(t, err, parts...)
}

func names(objects []Object) string {
	var names []string
	for _, object := range objects {
		names = append(names, object.GetName())
	}
	return strings.Join(names, " ")
}

// inDirectory makes a new working directory with these files.
func inDirectory(t *testing.T, files map[string]string) {
	t.Helper()
	t.Chdir(t.TempDir())
	for name, content := range files {
		if err := errors.Join(os.MkdirAll(filepath.Dir(name), 0o700), os.WriteFile(name, []byte(content), 0o600)); err != nil {
			t.Fatal(err)
		}
	}
}

func TestFindingFiles(t *testing.T) {
	inDirectory(t, map[string]string{
		"app/a.yaml":            configMap("a") + "  labels: {tier: web}\n",
		"app/b/deep.yml":        configMap("deep"),
		"app/c.YAML":            configMap("c"),
		"app/d.json":            `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "d"}}`,
		"app/notes.txt":         configMap("notes"),
		"app/._a.yaml":          "\x00\x05\x16\x07",
		"mön dossier/[x] é.yml": configMap("odd"),
		"empty/README":          "",
	})
	for want, input := range map[string]Input{
		"a c d":      {Files: []string{"app"}},
		"a deep c d": {Files: []string{"app"}, Recursive: true},
		"notes a":    {Files: []string{"app/notes.txt", "app/a.yaml"}},
		"d":          {Files: []string{"app/*.json"}},
		"odd odd":    {Files: []string{"mön dossier", "mön dossier/[x] é.yml"}},
		"a":          {Files: []string{"app"}, Selector: "tier in (web, db)"},
		"c d":        {Files: []string{"app"}, Selector: "!tier"},
		"piped d":    {Files: []string{"-", "app/d.json"}, Stdin: strings.NewReader(configMap("piped"))},
	} {
		if got := names(mustRead(t, input)); got != want {
			t.Errorf("%+v gives %q, want %q", input, got, want)
		}
	}
	for want, input := range map[string]Input{
		"no input":                            {},
		`the path "nope.yaml" does not exist`: {Files: []string{"app", "nope.yaml"}},
		`the path "app/*.xml" does not exist`: {Files: []string{"app/*.xml"}},
		"no objects in empty":                 {Files: []string{"empty"}},
		`match the selector "tier=db"`:        {Files: []string{"app"}, Selector: "tier=db"},
		`the selector "a b" is malformed`:     {Files: []string{"app"}, Selector: "a b"},
		"-k cannot be used with -f":           {Files: []string{"app"}, Kustomize: "app"},
		"-f - is given twice":                 {Files: []string{"-", "-"}},
		"there is no standard input":          {Files: []string{"-"}},
	} {
		wantRefusal(t, input, want)
	}
}

func TestSources(t *testing.T) {
	text := "# a comment is no document\n---\n" + configMap("a") + "---\n---\n\n" +
		"kind: List\napiVersion: v1\nitems:\n- {apiVersion: v1, kind: Pod, metadata: {name: b}}\n- {apiVersion: v1, kind: Pod, metadata: {name: c}}\n" +
		"---\n" + strings.Repeat(`{"apiVersion": "v1", "kind": "Pod",`+"\n"+`"metadata": {"name": "d"}}`+"\n", 2)
	var got []string
	for _, object := range mustRead(t, stdin(text)) {
		got = append(got, yamlfile.Where(object.Source))
	}
	want := []string{"stdin:3 (document 1)", "stdin:13 (document 3)", "stdin:14 (document 3)", "stdin:16 (document 4)", "stdin:18 (document 5)"}
	if diff := cmp.Diff(want, got); diff != "" {
		t.Error(diff)
	}
}

func TestObjectsInMemoryAreCopied(t *testing.T) {
	given := &unstructured.Unstructured{Object: map[string]any{
		"apiVersion": "v1", "kind": "Pod", "metadata": map[string]string{"name": "a"}, "spec": map[string]any{"priority": 1},
	}}
	read := mustRead(t, Input{Objects: []*unstructured.Unstructured{given}})[0]
	if priority, _, _ := unstructured.NestedInt64(read.Object, "spec", "priority"); priority != 1 || read.GetName() != "a" {
		t.Errorf("read %v", read.Object)
	}
	if read.SetKind("Other"); given.GetKind() != "Pod" {
		t.Error("the caller's object was changed")
	}
	wantRefusal(t, Input{Objects: []*unstructured.Unstructured{given, nil}}, "Objects (document 2): the object is nil")
}

func TestCancellingASilentPipe(t *testing.T) {
	reader, writer := io.Pipe()
	defer writer.Close()
	ctx, cancel := context.WithCancelCause(t.Context())
	interrupted := errors.New("interrupted")
	go func() {
		_, _ = writer.Write([]byte("kind:")) // It returns once Read is reading.
		cancel(interrupted)
	}()
	if _, err := Read(ctx, Input{Files: []string{"-"}, Stdin: reader}); !errors.Is(err, interrupted) {
		t.Errorf("got %v", err)
	}
}

func TestURL(t *testing.T) {
	var tries atomic.Int32
	server := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		switch _, password, _ := r.BasicAuth(); {
		case password != secret || r.URL.Query().Get("token") != secret:
			w.WriteHeader(http.StatusUnauthorized)
		case r.URL.Path == "/flaky.yaml" && tries.Add(1) < 3, r.URL.Path == "/down.yaml":
			w.WriteHeader(http.StatusBadGateway)
		case r.URL.Path == "/flaky.yaml":
			fmt.Fprint(w, encode(t, utf16LE, configMap("a")))
		case r.URL.Path == "/page.yaml":
			fmt.Fprint(w, "\n\n<!DOCTYPE html>\n<html><body>Sign in</body></html>")
		case r.URL.Path == "/cut.yaml":
			w.Header().Set("Content-Length", "1000")
			fmt.Fprint(w, configMap("a"))
		case r.URL.Path != "/empty.yaml":
			http.NotFound(w, r)
		}
	}))
	defer server.Close()
	at := func(path string) Input {
		return Input{Files: []string{strings.Replace(server.URL, "://", "://me:"+secret+"@", 1) + path + "?token=" + secret}}
	}

	if got := mustRead(t, at("/flaky.yaml"))[0].Source.File; got != server.URL+"/flaky.yaml" {
		t.Errorf("the source is %q", got)
	}
	wantRefusal(t, at("/down.yaml"), server.URL+"/down.yaml", "502 Bad Gateway")
	wantRefusal(t, at("/gone.yaml"), "404 Not Found")
	wantRefusal(t, at("/page.yaml"), "/page.yaml: this is an HTML page")
	wantRefusal(t, at("/cut.yaml"), "unexpected EOF")
	wantRefusal(t, at("/empty.yaml"), "no objects in "+server.URL+"/empty.yaml")
	wantRefusal(t, at("/%zz"), "malformed")
	wantRefusal(t, Input{Files: []string{strings.Replace(at("/a").Files[0], "http", "ftp", 1)}}, "only http and https")
}

func TestKustomize(t *testing.T) {
	secretObject := "apiVersion: v1\nkind: Secret\nmetadata:\n  name: s\nstringData:\n  password: " + secret + "\n"
	inDirectory(t, map[string]string{
		"base/kustomization.yaml":    "resources: [a.yaml]\n",
		"base/a.yaml":                configMap("a") + "---\napiVersion: v1\nkind: Namespace\nmetadata: {name: ns}\n",
		"prod/kustomization.yaml":    "resources: [../base]\nnamePrefix: prod-\n",
		"literal/kustomization.yaml": "secretGenerator:\n- name: s\n  literals: [user=" + secret + ", " + secret + "]\n",
		"patch/kustomization.yaml":   "patches:\n- patch: |\n    kind: Secret\n    stringData: {password: " + secret + "}\n",
		"unnamed/kustomization.yaml": "resources: [s.yaml]\n",
		"unnamed/s.yaml":             strings.Replace(secretObject, "name: s", "nome: s", 1),
		"star/kustomization.yaml":    "resources: [s.yaml]\n",
		"star/s.yaml":                strings.Replace(secretObject, secret, "*"+secret, 1),
		"bomb/kustomization.yaml":    "resources: [a.yaml]\n",
		"bomb/a.yaml":                aliasBomb(),
		"stray/kustomization.yaml":   "patches:\n- path: s.yaml\n",
		"stray/s.yaml":               secretObject,
		"none/a.yaml":                configMap("a"),
	})
	objects := mustRead(t, Input{Kustomize: "prod"})
	if got := names(objects) + " " + yamlfile.Where(objects[1].Source); got != "ns prod-a "+filepath.FromSlash("base/a.yaml")+":1 (document 1)" {
		t.Errorf("got %q", got)
	}
	for directory, want := range map[string]string{
		"literal": "expected key=value", "patch": `"kubectl kustomize" shows the rest`, "unnamed": "missing metadata.name", "star": "unknown anchor",
		"bomb": "aliases expand", "stray": "Secret.v1.(noGrp)/s.(noNs)", "none": "unable to find one of",
	} {
		wantRefusal(t, Input{Kustomize: directory}, directory, want)
	}
	wantRefusal(t, Input{Files: []string{"base"}}, "kustomization.yaml:1", "-k")
}

func BenchmarkRead2000Deployments(b *testing.B) {
	text := strings.Repeat(deployment+"---\n", 2000)
	b.SetBytes(int64(len(text)))
	for b.Loop() {
		mustRead(b, stdin(text))
	}
}
