package redact

import (
	"cmp"
	"net/url"
	"strings"
	"testing"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"sigs.k8s.io/yaml"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

func TestText(t *testing.T) {
	r := new(Redactor)
	r.AddSecrets("t0ken", "")
	r.AddValues(map[string]any{"db": []any{map[string]any{"password": "from-values"}}, "key": "first line\nsecond line", "short": "app"})
	r.AddObject(&unstructured.Unstructured{Object: map[string]any{"kind": "Secret", "data": map[string]any{"a": "aHVudGVyMg=="}}})
	for message, want := range map[string]string{
		"app refuses t0ken, from-values, ZnJvbS12YWx1ZXM= and hunter2":            "app refuses [redacted], [redacted], [redacted] and [redacted]",
		`got "first line\nsecond line", near second line`:                         `got "[redacted]", near [redacted]`,
		`failed to fetch https://me:p@ss@example.com/a.tgz?sig=abc : 404`:         `failed to fetch https://example.com/a.tgz : 404`,
		`Get "https://example.com/index.yaml?sig=abc": EOF`:                       `Get "https://example.com/index.yaml": EOF`,
		`Object 'Kind' is missing in '{"data":{"a":"it's"}}'`:                     `Object 'Kind' is missing in an object`,
		`patch: Invalid value: "{\"data\":{\"a\":\"x\"}}": illegal base64 data`:   `patch: Invalid value: [redacted]: illegal base64 data`,
		`spec.template: Invalid value: {"env":[{"a":"x"}]}: field is immutable`:   `spec.template: Invalid value: [redacted]: field is immutable`,
		`Invalid value: core.PodTemplateSpec{Env:[]{A:"x"}}: field is immutable`:  `Invalid value: [redacted]: field is immutable`,
		`.data.a: expected string, got &value.valueUnstructured{Value:12345678}`:  `.data.a: expected string, got [redacted]`,
		`spec.replicas: Invalid value: -1: must be greater than or equal to zero`: `spec.replicas: Invalid value: -1: must be greater than or equal to zero`,
	} {
		if got := r.Text(message); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestTextHidesShortAndPartialValues(t *testing.T) {
	r := new(Redactor)
	r.AddSecrets("pw")
	r.AddValues(map[string]any{"set": int64(31415926), "file": 27182818.0, "replicas": int64(3)})
	for message, want := range map[string]string{
		"pod updates may not change fields other than x\n- Value: y":    "pod updates may not change fields other than x",
		`map: map[value:y] does not contain declared merge key`:         `map: [redacted] does not contain declared merge key`,
		`upward of "pw" and 'pw'`:                                       `upward of "[redacted]" and '[redacted]'`,
		`3 pins: 31415926, 27182818, 2.7182818e+07`:                     `3 pins: [redacted], [redacted], [redacted]`,
		`- at '/pin': 'abc' does not match pattern '^[0-9]+$'`:          `- at '/pin': [redacted] does not match pattern '^[0-9]+$'`,
		`- at '/key': 'abc' is not valid uuid: element 1 is "abc"`:      `- at '/key': [redacted] is not valid uuid`,
		"yaml: cannot decode !!str `tail` as a !!int":                   "yaml: cannot decode !!str [redacted] as a !!int",
		"line 1: cannot unmarshal !!str `the hea...` into x":            "line 1: cannot unmarshal !!str [redacted] into x",
		`yaml: anchor 'tail' value contains itself`:                     `yaml: anchor [redacted] value contains itself`,
		`yaml: invalid map key: []interface {}{"tail"}`:                 `yaml: invalid map key: [redacted]`,
		`unsupported map key of type: <nil>, key: <nil>, value: "tail"`: `unsupported map key of type: [redacted]`,
		`yaml: unknown anchor 'tail' referenced`:                        `yaml: unknown anchor [redacted] referenced`,
		`failed parsing --set data: key "tail" has no value`:            `failed parsing --set data: key [redacted] has no value; write a comma in a value as \,`,
	} {
		if got := r.Text(message); got != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestManifestHidesEverySecret(t *testing.T) {
	got := Manifest(documents(`---
# Source: shop/templates/login.yaml
kind: Secret
stringData: {a: marker}
---
kind: ConfigMap
data: {kind: Secret}
---
{"kind": "List", "items": [{"kind": "Secret", "data": {"a": "marker"}}]}
---
kind: [Secret
marker
`))
	if strings.Contains(got, "marker") || strings.Count(got, "is hidden") != 3 || !strings.Contains(got, "login.yaml") || !strings.Contains(got, "kind: ConfigMap") {
		t.Errorf("got:\n%s", got)
	}
}

func TestAddManifestLooksInsideLists(t *testing.T) {
	r := new(Redactor)
	r.AddManifest(documents("kind: Secret\nstringData: {a: first}\n---\nkind: List\nitems: [{kind: Secret, data: {a: c2Vjb25k}}]\n"))
	if got := r.Text("first, second"); got != "[redacted], [redacted]" {
		t.Errorf("got %s", got)
	}
}

func documents(manifest string) []string {
	return strings.Split(strings.TrimPrefix(manifest, "---\n"), "---\n")
}

func parse(t *testing.T, document string) *unstructured.Unstructured {
	t.Helper()
	object := &unstructured.Unstructured{}
	if err := yaml.Unmarshal([]byte(document), object); err != nil {
		t.Fatal(err)
	}
	return object
}

func TestRedactorHidesEverySpelling(t *testing.T) {
	hide := new(Redactor).With(
		parse(t, `{apiVersion: v1, kind: Secret, stringData: {a: "pass\"<word>\nsecond line", b: 123456, c: e}}`),
		parse(t, `{apiVersion: v1, kind: Secret, data: {a: bGl2ZSB2YWx1ZQ==}}`),
		parse(t, `{apiVersion: v1, kind: ConfigMap, data: {a: public}}`),
		nil,
	)
	for _, quoted := range []string{
		"pass\"<word>\nsecond line", `pass\"<word>\nsecond line`, `pass\\\"\\u003cword\\u003e\\nsecond line`, "second line",
		"cGFzcyI8d29yZD4Kc2Vjb25kIGxpbmU=", "123456", "e", "bGl2ZSB2YWx1ZQ==", "live value",
	} {
		if got, want := hide.Text("refused public value: "+quoted+"."), "refused public value: [redacted]."; got != want {
			t.Errorf("%s became %q", quoted, got)
		}
	}
}

func TestWithLeavesItsParentAlone(t *testing.T) {
	parent := new(Redactor)
	child := parent.With(parse(t, `{apiVersion: v1, kind: Secret, stringData: {a: of-the-child}}`))
	parent.AddSecrets("of-the-parent", "hidden")
	const message = "of-the-parent, of-the-child"
	if got := parent.Text(message); got != "[redacted], of-the-child" {
		t.Errorf("the parent gives %s", got)
	}
	if got := child.Text(child.Text(message)); got != "[redacted], [redacted]" {
		t.Errorf("the child gives %s", got)
	}
}

func TestHelmValuesAreHiddenOnlyWhereTheyAreConfidential(t *testing.T) {
	r := new(Redactor)
	r.AddHelmValues(map[string]any{
		"type": "Clusterip", "host": "shop-database", "inURL": "in-a-secret", "inEnv": "in-an-env",
		"db": map[string]any{"apiKey": "under-a-key", "existingSecret": "a-reference"}, "secrets": map[string]any{"a": []any{"under-a-table"}},
	})
	const message = "Clusterip shop-database a-reference in-a-secret in-an-env under-a-key under-a-table a-default"
	if got, want := r.Text(message), strings.Repeat("[redacted] ", 7)+"a-default"; got != want {
		t.Errorf("before rendering, got %s", got)
	}
	r.Rendered(documents(`{kind: Secret, metadata: {name: shop-database}, stringData: {url: "db://me:in-a-secret@shop-database"}}
---
{kind: Pod, spec: {containers: [{env: [{value: x=in-an-env}, {value: a-default}, {value: shop-database}]}]}}`))
	if got, want := r.Text(message), "Clusterip shop-database a-reference"+strings.Repeat(" [redacted]", 5); got != want {
		t.Errorf("after rendering, got %s", got)
	}
}

func TestURLs(t *testing.T) {
	for text, want := range map[string]string{
		"postgres://app:PLANT@db/shop":                       "postgres://db/shop",
		"https://PLANT@git.example.com/a.git":                "https://git.example.com/a.git",
		"postgres://app:PLANT/pw@db/x":                       "postgres://[redacted]@db/x",
		"postgres://app:12/PLANT@db/x":                       "postgres://[redacted]@db/x",
		"amqp://app:P@L?A#N/T@mq/":                           "amqp://[redacted]@mq/",
		"redis://:PLANT/@a:1,redis://:PLANT@b:2":             "redis://[redacted]@a:1,redis://b:2",
		"oci://ci:PLANT/x@reg/app@sha256:ab":                 "oci://[redacted]@reg/app@sha256:ab",
		"https://example.com/a?sig=PLANT: EOF":               "https://example.com/a: EOF",
		"jdbc:sqlserver://db;password=PLANT;encrypt=true":    "jdbc:sqlserver://db;password=[redacted];encrypt=true",
		"Server=db;Pwd={PL;ANT};User Id=a":                   "Server=db;Pwd=[redacted];User Id=a",
		"host=db password='PL ANT' port=1":                   "host=db password=[redacted] port=1",
		`["--password=","--db-password=PLANT","-v"]`:         `["--password=","--db-password=[redacted]","-v"]`,
		`"login password=\"PL ANT\" now"`:                    `"login password=[redacted] now"`,
		"app:PLANT@tcp(db:3306)/shop":                        "app:[redacted]@tcp(db:3306)/shop",
		"oci://reg:5000/app@sha256:ab":                       "",
		"http://npm:4873/@scope/name":                        "",
		"https://example.com/users/bob@example.com":          "",
		"http://db:80/ is down; write to ops@example.com":    "",
		"is the secret=db-login there? See https://a.b/c.md": "",
	} {
		want = cmp.Or(want, text)
		if got := URLs(text); got != want || URLs(got) != want {
			t.Errorf("got  %s\nwant %s", got, want)
		}
	}
}

func TestAMalformedURLIsNotQuoted(t *testing.T) {
	for _, password := range []string{"PLANT/pw", "PLANT pw", "PLANT%zz", "PLANT#x", "PLANT?x", `PL"ANT`} {
		_, err := url.Parse("https://ci:" + password + "@example.com/chart.tgz")
		if got := new(Redactor).Text(err.Error()); strings.Contains(got, "ANT") {
			t.Errorf("got %s", got)
		}
	}
}

func TestOutputMasksACopy(t *testing.T) {
	var r Redactor
	r.AddObject(parse(t, `{apiVersion: v1, kind: Secret, metadata: {name: postgres-login}, stringData: {
		user: postgres, password: tr0ub4dor&3, pin: s3cr3t, tls: "true", port: "5432", role: fail, url: "mysql://a:in-the-url@db"}}`))
	r.AddObject(parse(t, `{kind: Pod, spec: {containers: [{env: [{value: production}]}]}}`))
	const line = "postgres:5432 failed in production, tls true: xtr0ub4dor&3 tr0ub4dor%263 s3cr3t in-the-url"
	const want = "postgres:5432 failed in production, tls true: x[redacted] [redacted] [redacted] [redacted]"
	result := &progress.Result{Message: line, Workloads: []progress.Workload{{Log: &progress.Log{Container: "s3cr3t", Lines: []string{line}}}}}

	got := Output(&r, progress.Event{Result: result}).Result
	if log := got.Workloads[0].Log; got.Message != want || log.Lines[0] != want || log.Container != "s3cr3t" {
		t.Errorf("got %q and %+v", got.Message, log)
	}
	recorded := Output(&r, fact.Observation{Pod: &fact.Pod{Message: line}})
	if recorded.Pod.Message != want {
		t.Errorf("a pod is recorded with %q", recorded.Pod.Message)
	}
	if result.Message != line || result.Workloads[0].Log.Lines[0] != line {
		t.Error("the original was changed")
	}
}
