// Package schema checks output against the published JSON Schema. Its test generates that schema from pkg/progress.
package schema

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/santhosh-tekuri/jsonschema/v6"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Events checks the output of -o json, which must end in its only result, and returns the events.
func Events(t testing.TB, output string) []progress.Event {
	t.Helper()
	schema := compile(t, "event")
	var events []progress.Event
	for line := range strings.Lines(output) {
		events = append(events, decode[progress.Event](t, schema, line))
	}
	if len(events) == 0 {
		t.Fatal("there are no events")
	}
	for i, event := range events {
		if (event.Type == progress.EventResult) != (i == len(events)-1) {
			t.Fatalf("the events do not end in their only result:\n%s", output)
		}
	}
	return events
}

// Result checks a JSON report, and returns it.
func Result(t testing.TB, report string) progress.Result {
	t.Helper()
	return decode[progress.Result](t, compile(t, "result"), report)
}

func decode[T progress.Event | progress.Result](t testing.TB, schema *jsonschema.Schema, text string) (value T) {
	t.Helper()
	if err := validate(schema, text); err != nil {
		t.Fatalf("%v\nin %s", err, text)
	}
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	return value
}

func validate(schema *jsonschema.Schema, text string) error {
	document, err := jsonschema.UnmarshalJSON(strings.NewReader(text))
	if err != nil {
		return err
	}
	return schema.Validate(document)
}

func compile(t testing.TB, name string) *jsonschema.Schema {
	t.Helper()
	compiler := jsonschema.NewCompiler()
	compiler.AssertFormat()
	if err := compiler.AddResource(path(t, "event"), withClosedEnums(t)); err != nil {
		t.Fatal(err)
	}
	schema, err := compiler.Compile(path(t, name))
	if err != nil {
		t.Fatal(err)
	}
	return schema
}

// withClosedEnums is the event schema, held to the values that it lists: only later releases may emit others.
func withClosedEnums(t testing.TB) map[string]any {
	t.Helper()
	var document map[string]any
	text, err := os.ReadFile(path(t, "event"))
	if err == nil {
		err = json.Unmarshal(text, &document)
	}
	if err != nil {
		t.Fatal(err)
	}
	for _, definition := range document["$defs"].(map[string]any) {
		if keywords := definition.(map[string]any); keywords["examples"] != nil {
			keywords["enum"] = keywords["examples"]
		}
	}
	return document
}

// path finds a schema from any package's directory.
func path(t testing.TB, name string) string {
	t.Helper()
	directory, err := os.Getwd()
	for ; err == nil && directory != filepath.Dir(directory); directory = filepath.Dir(directory) {
		if _, err := os.Stat(filepath.Join(directory, "go.mod")); err == nil {
			return filepath.Join(directory, "docs", "schema", fmt.Sprintf("%s.v%d.json", name, progress.SchemaVersion))
		}
	}
	t.Fatalf("the working directory is not in the repository (%v)", err)
	return ""
}
