// Package replay tests the rules on recordings of the real cluster, so that slow scenarios cost milliseconds.
//
// Each testdata/NAME.jsonl.gz is the scenario of that name in test/scenarios, as `make recordings` saved it.
// NAME.golden is what its replay prints; `go test ./test/replay -update` rewrites those.
package replay

import (
	"bytes"
	"compress/gzip"
	"io"
	"os"
	"testing"
)

// Load reads a compressed recording.
func Load(t testing.TB, path string) []byte {
	t.Helper()
	packed, err := os.ReadFile(path)
	if err != nil {
		t.Fatal(err)
	}
	reader, err := gzip.NewReader(bytes.NewReader(packed))
	if err != nil {
		t.Fatal(err)
	}
	data, err := io.ReadAll(reader)
	if err != nil {
		t.Fatal(err)
	}
	return data
}
