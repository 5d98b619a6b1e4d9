package manifest

import (
	"encoding/json"
	"fmt"
	"strings"
	"sync/atomic"
	"testing"

	"github.com/google/go-cmp/cmp"
	kubeyaml "sigs.k8s.io/yaml"
)

// manyItems are heavy enough for several portions. Commas count as values even in a string, which is quick to parse.
func manyItems(more string) string {
	var items strings.Builder
	for i := range 12 {
		items.WriteString(item(configMap(fmt.Sprint("c", i))+"numbers: [1, 2]\ncommas: a"+strings.Repeat(",", int(portionWeight)/4)) + more)
	}
	return items.String()
}

// reading is all that comes of parsing a document.
func reading(objects []Object, err error) (lines []string) {
	for _, object := range objects {
		content, _ := object.MarshalJSON()
		lines = append(lines, where(object.Source), object.invalid(path{"metadata", "name"}, "here").Error(), string(content))
	}
	resolved := resolver{Options: Options{Validate: Strict}}
	resolved.reportDocuments(objects)
	return append(lines, fmt.Sprint(err, resolved.warnings, resolved.problems))
}

func TestALongListMeansTheSameInPortions(t *testing.T) {
	const head = "apiVersion: v1\nkind: List\nitems:\n"
	plain := manyItems("")
	var list any
	if err := kubeyaml.Unmarshal([]byte(head+plain), &list); err != nil {
		t.Fatal(err)
	}
	oneLine, _ := json.Marshal(list)
	manyLines, _ := json.MarshalIndent(list, "", " ")

	for name, test := range map[string]struct {
		text  string
		isCut bool
	}{
		"plain":                  {"# note\n---\n" + head + "\n# first\n" + plain, true},
		"as kubectl prints it":   {"apiVersion: v1\nitems:\n" + plain + "kind: List\nmetadata:\n  resourceVersion: \"\"\n", true},
		"indented":               {head + "  " + strings.ReplaceAll(plain, "\n", "\n  "), true},
		"JSON in one line":       {string(oneLine), true},
		"JSON in many lines":     {string(manyLines), true},
		"typed":                  {"apiVersion: v1\nkind: ConfigMapList\nitems:\n" + strings.ReplaceAll(plain, "apiVersion: v1\n  kind: ConfigMap\n  ", ""), true},
		"nested":                 {head + plain + item(head+item(settings)), true},
		"kept line ends":         {head + manyItems("  text: |+\n    - a\n\n# between\n"), true},
		"warnings":               {head + manyItems("  on: 1\n  twice: 1\n  twice: 2\n"), true},
		"a warning in the frame": {"on: 1\n" + head + plain, false},
		"an anchor used again":   {"a: &a 0\n" + head + item(configMap("a")+"a: &a 1") + manyItems("  b: *a\n"), false},
		"dashes in a string":     {head + item(configMap("a")+"text: 'a") + plain + "  '\n", false},
		"items in a string":      {"a: 'a\nitems:\n" + plain + "b'\napiVersion: v1\nkind: List\n", false},
		"items twice":            {head + plain + "items:\n" + item(settings), false},
		"a mistake":              {head + plain + item("kind: ConfigMap"), false},
		"an item further left":   {"apiVersion: v1\nkind: List\nnote:\nitems:\n  " + strings.ReplaceAll(plain, "\n", "\n  ") + "\n" + item(settings), false},
		"a stray line":           {"apiVersion: v1\nkind: List\nnote: a\nitems:\n  " + strings.ReplaceAll(plain, "\n", "\n  ") + "\n stray\n", false},
	} {
		t.Run(name, func(t *testing.T) {
			document := func() *document {
				documents, err := split(file{name: "list", content: []byte(test.text)}, new(int))
				if err != nil {
					t.Fatal(err)
				}
				return documents[0]
			}
			objects, isCut := document().parseInPortions()
			if isCut != test.isCut {
				t.Fatalf("read in portions: %t, want %t", isCut, test.isCut)
			}
			if isCut && objects[0].document == objects[len(objects)-1].document {
				t.Error("there is only one portion")
			}
			want := reading(document().parseWhole(new(atomic.Int64)))
			if diff := cmp.Diff(want, reading(document().parse(new(atomic.Int64)))); diff != "" {
				t.Error(diff)
			}
		})
	}
}
