package manifest

import (
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/unicode"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/cli-runtime/pkg/resource"
)

const deployment = `apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
  labels: {app: web}
spec:
  replicas: 2
  selector:
    matchLabels: {app: web}
  template:
    metadata:
      labels: {app: web}
    spec:
      containers:
      - name: app
        image: app:v1
        env:
        - name: MODE
          value: fast
        resources:
          limits: {cpu: 500m}
`

var (
	settings = configMap("settings") + "data:\n  motd: |\n    grüß dich\n    ---\n"
	clean    = deployment + "---\n" + settings
	utf16LE  = unicode.UTF16(unicode.LittleEndian, unicode.UseBOM)
)

const settingsJSON = `{"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "settings"}, "data": {"motd": "gr\u00fcß dich\n---\n"}}`

func encode(t testing.TB, as encoding.Encoding, text string) string {
	encoded, err := as.NewEncoder().String(text)
	if err != nil {
		t.Error(err)
	}
	return encoded
}

func item(document string) string {
	return "- " + strings.ReplaceAll(strings.TrimSpace(document), "\n", "\n  ") + "\n"
}

func contents(objects []Object) (contents []map[string]any) {
	for _, object := range objects {
		contents = append(contents, object.Object)
	}
	return contents
}

// savedForms all mean the same as clean.
func savedForms(t testing.TB) map[string]string {
	crlf := strings.ReplaceAll(clean, "\n", "\r\n")
	return map[string]string{
		"CRLF":                    crlf,
		"CR":                      strings.ReplaceAll(clean, "\n", "\r"),
		"converted twice":         strings.ReplaceAll(clean, "\n", "\r\r\n"),
		"UTF-8 BOM":               "\ufeff" + clean,
		"PowerShell":              encode(t, utf16LE, crlf),
		"UTF-16BE":                encode(t, unicode.UTF16(unicode.BigEndian, unicode.UseBOM), clean),
		"joined on Windows":       "\ufeff" + deployment + "\ufeff" + "---\n" + settings,
		"Latin-1 in a comment":    "# J\xfcrgen\n" + clean,
		"HTML in a comment":       "# <html>\n" + clean,
		"no last line end":        strings.TrimSuffix(clean, "\n"),
		"empty documents":         "---\n---\n\n---\nnull\n---\n" + clean + "---\n# nothing\n---",
		"notes after markers":     "--- # web\n" + deployment + "---# settings\n" + settings + "... # end\n",
		"only an end marker":      deployment + "...\n" + settings,
		"directives":              "%YAML 1.1\n---\n" + deployment + "...\n%YAML 1.2\n---\n" + settings,
		"helm template":           "---\n# Source: a/templates/web.yaml\n" + deployment + "---\n# Source: a/templates/off.yaml\n\n---\n" + settings,
		"indented":                "  " + strings.ReplaceAll(deployment, "\n", "\n  ") + "\n---\n" + settings,
		"anchors":                 strings.Replace(strings.ReplaceAll(clean, "{app: web}", "*l"), "*l", "&l {app: web}", 1),
		"merge keys":              strings.Replace(clean, "  replicas: 2", "  <<: {replicas: 1}\n  replicas: 2", 1),
		"JSON among YAML":         deployment + "---\n" + settingsJSON,
		"JSON on a marker's line": deployment + "--- " + settingsJSON + "\n",
		"List":                    "apiVersion: v1\nkind: List\nitems:\n" + item(deployment) + item(settings),
		"nested Lists":            "apiVersion: v1\nkind: List\nitems:\n" + item(deployment) + item("apiVersion: v1\nkind: List\nitems:\n"+item(settings)),
		"inner List first":        "apiVersion: v1\nkind: List\nitems:\n" + item("apiVersion: v1\nkind: List\nitems:\n"+item(deployment)) + item(settings),
		"typed List":              deployment + "---\napiVersion: v1\nkind: ConfigMapList\nitems:\n" + item(settings[strings.Index(settings, "metadata"):]),
		"empty List":              clean + "---\napiVersion: v1\nkind: List\nitems: []\n---\napiVersion: v1\nkind: List\nitems:\n",
	}
}

func TestFilesAsPeopleSaveThem(t *testing.T) {
	want := contents(mustRead(t, stdin(clean)))
	for name, text := range savedForms(t) {
		t.Run(name, func(t *testing.T) {
			if diff := cmp.Diff(want, contents(mustRead(t, stdin(text)))); diff != "" {
				t.Error(diff)
			}
		})
	}
}

func TestValuesMeanWhatTheyMeanToKubectl(t *testing.T) {
	for _, text := range []string{
		clean,
		configMap("a") + "spec: [yes, No, on, ~, 0644, 0o17, 0x1f, 1_000, 1e3, 1.0, 1.50, 12:30, 2026-01-31, 9007199254740993, '08', !!binary aGk=]\n",
		configMap("a") + "spec: {y: 1, 80: http, 1.5: x, twice: 1, twice: 2}\n",
		configMap("a") + "spec:\n  a: &a {x: 1, z: 1}\n  b: {x: 2, <<: *a}\n  c: {<<: [*a, {x: 3}], z: 4}\n",
		configMap("a") + "spec:\n  keep: |+\n    a\n\n  fold: >-\n    a\n    b\n  last: |+\n    a\n\n---\n" + configMap("b"),
		`{"apiVersion": "v1", "kind": "A", "metadata": {"name": "a"}, "spec": [1.0, 1e3, "\ud83d\ude00", "a\/b"]}` + settingsJSON,
		"{\n\t\"apiVersion\": \"v1\",\n\t\"kind\": \"A\",\n\t\"metadata\": {\"name\": \"a\"}\n}",
		"---\n{\n  apiVersion: \"v1\",\n  kind: \"A\",  # flow style\n  metadata: {name: \"a\",},\n}\n",
	} {
		infos, err := resource.NewLocalBuilder().Unstructured().Stream(strings.NewReader(text), "stdin").Flatten().Do().Infos()
		if err != nil {
			t.Fatal(err)
		}
		var want []map[string]any
		for _, info := range infos {
			want = append(want, info.Object.(runtime.Unstructured).UnstructuredContent())
		}
		if diff := cmp.Diff(want, contents(mustRead(t, stdin(text)))); diff != "" {
			t.Errorf("%s\n%s", text, diff)
		}
	}
}
