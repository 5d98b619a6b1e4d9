package diff

import (
	"fmt"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
)

func TestWrittenOver(t *testing.T) {
	const kind = "apiVersion: v1, kind: ConfigMap, data: "
	previous, manifest := object(t, kind+"{mode: bad, dropped: x}"), object(t, kind+"{mode: good}")
	for data, want := range map[string]bool{
		"{mode: bad}":              false,
		"{mode: good, dropped: x}": false,
		"{mode: good}":             true,
		"{mode: good, added: x}":   true,
	} {
		if got := WrittenOver(previous, object(t, kind+data), manifest); got != want {
			t.Errorf("%s: got %t", data, got)
		}
	}
}

func TestFields(t *testing.T) {
	secret := func(fields string) *unstructured.Unstructured {
		return object(t, "apiVersion: v1, kind: Secret, "+fields)
	}
	for name, c := range map[string]struct{ before, after, manifest, want string }{
		"item by name":    {"l: [{name: a, v: 1}, {name: b, v: 1}]", "l: [{name: b, v: 2}]", "", "l[a] map[name:a v:1] <nil>; l[b].v 1 2"},
		"port by number":  {"ports: [{port: 80}]", "ports: [{port: 80, targetPort: 81}]", "", "ports[80/TCP].targetPort <nil> 81"},
		"namesakes":       {"l: [{name: a}, {name: a}]", "l: [{name: a}, {name: a, v: 1}]", "", "l[1].v <nil> 1"},
		"order":           {"l: [{name: a}, {name: b}]", "l: [{name: b}, {name: a}]", "", "l [a b] [b a]"},
		"plain list":      {"args: [a]", "args: [a, b]", "", "args [a] [a b]"},
		"quantity":        {"limits: {cpu: 500m}", "limits: {cpu: '0.5'}", "", ""},
		"defaults":        {"l: []", "l: [{name: a, v: 1, default: 2}]", "l: [{name: a, v: 1}]", "l[a].v <nil> 1"},
		"empty structure": {"a: 1", "a: 1, emptyDir: {}", "", "emptyDir <nil> map[]"},
		"bookkeeping":     {"metadata: {generation: 1}, status: {a: 1}", "metadata: {generation: 2}", "", ""},
		"stringData":      {"data: {k: dg==}", "stringData: {k: v}", "", ""},
		"last label":      {"metadata: {labels: {a: b}}", "metadata: {}", "", "metadata.labels.a b <nil>"},
	} {
		var got []string
		for _, f := range Fields(secret(c.before), secret(c.after), secret(c.manifest)) {
			got = append(got, fmt.Sprintf("%s %v %v", f.Path, f.Old, f.New))
		}
		if text := strings.Join(got, "; "); text != c.want {
			t.Errorf("%s: got %q, want %q", name, text, c.want)
		}
	}
}

func TestAFieldIsFoundAgain(t *testing.T) {
	live := object(t, podWith("env: [{name: A, value: a}, {name: B, value: b}], ports: [{containerPort: 80, hostPort: 1}], envFrom: [{prefix: a}]"))
	next := object(t, podWith("env: [{name: A, value: x}, {name: B, value: x}], ports: [{containerPort: 80, hostPort: 2}], envFrom: [{prefix: x}]"))
	applied := object(t, podWith("env: [{name: B, value: b}], envFrom: [{prefix: a}]"))
	managed := object(t, `kind: Fields, "f:spec": {"f:containers": {'k:{"name":"app"}': {"f:envFrom": {}, "f:env": {'k:{"name":"A"}': {"f:value": {}}},
		"f:ports": {'k:{"containerPort":80,"protocol":"TCP"}': {"f:hostPort": {}}}}}}`).Object
	var got []string
	for _, f := range Fields(live, next, next) {
		got = append(got, fmt.Sprintf("%s %t %t", f.Path[3:], f.DeclaredIn(applied), f.In(live, managed)))
	}
	const want = "env[A].value false true; env[B].value true false; envFrom[0].prefix true true; ports[80/TCP].hostPort false true"
	if text := strings.Join(got, "; "); text != want {
		t.Errorf("got %s\nwant %s", text, want)
	}
}

func TestMeansSameAt(t *testing.T) {
	const kind = "apiVersion: example.com/v1, kind: Widget, spec: "
	ours := object(t, kind+"{every: 1h, routes: [{to: a, off: false}, {to: b}]}")
	for spec, want := range map[string]bool{
		"{every: 1h0m0s, routes: [{to: a}, {to: b, headers: {}}]}": true,
		"{every: 1h, routes: [{to: b}, {to: a}]}":                  false,
		"{every: 1h, routes: [{to: a}, {to: b}, {to: b}]}":         false,
		"{every: 1h, routes: [{to: a}, {to: b}], more: x}":         false,
		"{routes: [{to: a}, {to: b}]}":                             false,
	} {
		if got := MeansSameAt(Path{"spec"}, ours, object(t, kind+spec)); got != want {
			t.Errorf("%s: got %t", spec, got)
		}
	}
}
