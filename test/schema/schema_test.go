package schema

import (
	"encoding/json"
	"flag"
	"fmt"
	"go/ast"
	"go/parser"
	"go/token"
	"os"
	"path/filepath"
	"reflect"
	"strings"
	"testing"
	"time"

	"github.com/google/go-cmp/cmp"
	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

var update = flag.Bool("update", false, "rewrite the schemas in docs/schema")

// node is a JSON Schema, with the keywords that we use.
type node struct {
	Schema      string           `json:"$schema,omitempty"`
	Title       string           `json:"title,omitempty"`
	Description string           `json:"description,omitempty"`
	Ref         string           `json:"$ref,omitempty"`
	Type        string           `json:"type,omitempty"`
	Format      string           `json:"format,omitempty"`
	Const       json.RawMessage  `json:"const,omitempty"`
	Enum        []string         `json:"enum,omitempty"`
	Examples    []string         `json:"examples,omitempty"`
	Items       *node            `json:"items,omitempty"`
	Required    []string         `json:"required,omitempty"`
	Properties  map[string]*node `json:"properties,omitempty"`
	If          *node            `json:"if,omitempty"`
	Then        *node            `json:"then,omitempty"`
	AllOf       []*node          `json:"allOf,omitempty"`
	Defs        map[string]*node `json:"$defs,omitempty"`
}

func TestSchemaMatchesTheGoTypes(t *testing.T) {
	g := generator{enums: enums(t), defs: map[string]*node{}}
	g.describe(t, reflect.TypeFor[progress.Event]())
	g.defs["Result"].Properties["schemaVersion"].Const = fmt.Append(nil, progress.SchemaVersion)
	payloads := map[string][]string{
		"started": {"run"}, "changed": {"object", "change"}, "pod": {"object", "pod"}, "log": {"object", "pod"},
		"holding": {"object"}, "verdict": {"object", "workload"}, "result": {"result"},
	}
	for _, eventType := range g.enums["EventType"] {
		if fields := payloads[eventType]; fields != nil {
			g.defs["Event"].AllOf = append(g.defs["Event"].AllOf, &node{
				If:   &node{Properties: map[string]*node{"type": {Const: fmt.Appendf(nil, "%q", eventType)}}},
				Then: &node{Required: fields},
			})
		}
	}

	for name, root := range map[string]node{
		"event":  {Description: "One line of -o json.", Ref: "#/$defs/Event", Defs: g.defs},
		"result": {Description: "The file of --report json.", Ref: filepath.Base(path(t, "event")) + "#/$defs/Result"},
	} {
		root.Schema = "https://json-schema.org/draft/2020-12/schema"
		root.Title = fmt.Sprintf("rollout-watch %s, version %d", name, progress.SchemaVersion)
		want, err := json.MarshalIndent(root, "", "  ")
		if want = append(want, '\n'); err == nil && *update {
			err = os.WriteFile(path(t, name), want, 0o644)
		}
		if err != nil {
			t.Fatal(err)
		}
		published, _ := os.ReadFile(path(t, name))
		if diff := cmp.Diff(string(published), string(want)); diff != "" {
			t.Errorf("run: go test ./test/schema -update\nAnything but an addition needs a new SchemaVersion (-published +types):\n%s", diff)
		}
	}
}

const good = `{"type":"result","time":"2026-01-02T03:04:05Z","result":{"schemaVersion":1,"action":"apply",` +
	`"outcome":"failed","exitCode":1,"cause":"CrashLoop","message":"","durationSeconds":1.5}}`

func TestPublishedSchemaAdmitsNewValuesButNoNewOutcome(t *testing.T) {
	published, ours := jsonschema.NewCompiler().MustCompile(path(t, "event")), compile(t, "event")
	const pod = `{"type":"pod","time":"2026-01-02T03:04:05Z","object":{"kind":"Pod","name":"a"},"pod":{"name":"a","step":"dozing"}}`
	for event, admitted := range map[string]bool{
		strings.Replace(good, "CrashLoop", "Gremlins", 1):    true,
		strings.Replace(good, `:"result"`, `:"epilogue"`, 1): true,
		pod: true,
		strings.Replace(good, "failed", "doomed", 1): false,
	} {
		if err := validate(published, event); (err == nil) != admitted {
			t.Errorf("the published schema says %v of %s", err, event)
		}
		if validate(ours, event) == nil {
			t.Errorf("our own tests would accept %s", event)
		}
	}
}

func TestSchemaRefusesWhatIsWrong(t *testing.T) {
	schema := compile(t, "event")
	if err := validate(schema, good); err != nil {
		t.Fatal(err)
	}
	for right, wrong := range map[string]string{
		"CrashLoop": "Gremlins", `"result":`: `"other":`, "1.5": `"1.5s"`, `"exitCode":1,`: "", "05Z": "05", `Version":1`: `Version":0`,
	} {
		if validate(schema, strings.Replace(good, right, wrong, 1)) == nil {
			t.Errorf("accepted %q in place of %q", wrong, right)
		}
	}
}

type generator struct {
	enums map[string][]string
	defs  map[string]*node
}

func (g generator) describe(t *testing.T, of reflect.Type) *node {
	switch {
	case of == reflect.TypeFor[time.Time]():
		return &node{Type: "string", Format: "date-time"}
	case of == reflect.TypeFor[progress.Duration]():
		return &node{Type: "number"}
	case of == reflect.TypeFor[progress.Outcome]():
		g.defs[of.Name()] = &node{Type: "string", Enum: g.enums[of.Name()]}
		return &node{Ref: "#/$defs/" + of.Name()}
	case g.enums[of.Name()] != nil:
		g.defs[of.Name()] = &node{Description: "Later releases may add values.", Type: "string", Examples: g.enums[of.Name()]}
		return &node{Ref: "#/$defs/" + of.Name()}
	}
	switch of.Kind() {
	case reflect.String:
		return &node{Type: "string"}
	case reflect.Bool:
		return &node{Type: "boolean"}
	case reflect.Int, reflect.Int32, reflect.Int64:
		return &node{Type: "integer"}
	case reflect.Pointer:
		return g.describe(t, of.Elem())
	case reflect.Slice:
		return &node{Type: "array", Items: g.describe(t, of.Elem())}
	case reflect.Struct:
		object := &node{Type: "object", Properties: map[string]*node{}}
		for _, field := range reflect.VisibleFields(of) {
			if name, options, _ := strings.Cut(field.Tag.Get("json"), ","); !field.Anonymous {
				object.Properties[name] = g.describe(t, field.Type)
				if options == "" {
					object.Required = append(object.Required, name)
				}
			}
		}
		g.defs[of.Name()] = object
		return &node{Ref: "#/$defs/" + of.Name()}
	default:
		t.Fatalf("no schema for %s", of)
		return nil
	}
}

// enums reads the string constants of pkg/progress, by their type, since reflection cannot list them.
func enums(t *testing.T) map[string][]string {
	values := map[string][]string{}
	sources, _ := filepath.Glob("../../pkg/progress/*.go")
	for _, source := range sources {
		file, err := parser.ParseFile(token.NewFileSet(), source, nil, 0)
		if err != nil {
			t.Fatal(err)
		}
		for syntax := range ast.Preorder(file) {
			if spec, ok := syntax.(*ast.ValueSpec); ok && len(spec.Values) == 1 {
				typeName, typed := spec.Type.(*ast.Ident)
				if literal, ok := spec.Values[0].(*ast.BasicLit); ok && typed && literal.Kind == token.STRING {
					values[typeName.Name] = append(values[typeName.Name], strings.Trim(literal.Value, `"`))
				}
			}
		}
	}
	return values
}
