package manifest

import (
	"bytes"
	"encoding/json"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// The limits are far above real use. They turn a wrong file or a hostile one into a quick refusal.
const (
	mebibyte = 1 << 20

	maxInputBytes = 64 * mebibyte
	maxObjects    = 50_000
	// maxObjectBytes leaves room for comments and indentation above the 3 MiB that the API server accepts.
	maxObjectBytes = 8 * mebibyte
	// maxMarks bounds a document's values, which take hundreds of bytes each to parse. Marks inside strings count
	// too, so it is more than a full ConfigMap can hold. Each item of a List adds maxMarksPerItem.
	maxMarks        = 1_200_000
	maxMarksPerItem = 1_000
	maxAliasBytes   = 16 * mebibyte
	maxDepth        = 500
	maxURLTime      = 30 * time.Second
)

func tooLarge(name string) error {
	return invalid(progress.Source{File: name}, "the input is larger than the limit of %d MiB", maxInputBytes/mebibyte)
}

func tooMany(name string) error {
	return invalid(progress.Source{File: name}, "the input holds more than the limit of %d objects", maxObjects)
}

func tooDeep(at progress.Source) error {
	return invalid(at, "the document is nested deeper than the limit of %d levels", maxDepth)
}

// checkSize refuses a document that would take long to parse, only to be refused by the server.
func (d *document) checkSize() error {
	if len(d.text) < maxMarks {
		return nil
	}
	if len(d.text) > maxObjectBytes && !bytes.Contains(d.text, []byte("items")) {
		return invalid(d.source, "the document is larger than the limit of %d MiB for one object", maxObjectBytes/mebibyte)
	}
	if limit := maxMarks + maxMarksPerItem*d.items; marks(d.text) > limit {
		return invalid(d.source, "the document has more than the limit of %d lines, commas and brackets", limit)
	}
	return nil
}

// countItems counts the items of a List without building them, which would take many times their size in memory.
// It gives 0 for anything else, and for a List in YAML's flow style.
func (d *document) countItems() int {
	if !bytes.Contains(d.text, []byte("items")) {
		return 0
	}
	if d.isJSON {
		var list struct{ Items []struct{} }
		_ = json.Unmarshal(d.text, &list) // Parsing reports what is wrong.
		return len(list.Items)
	}
	_, items, _ := bytes.Cut(d.text, []byte("\nitems:"))
	count := 0
	itemIndent := -1
	for line := range bytes.Lines(items) {
		if blank(line) {
			continue
		}
		content := bytes.TrimLeft(line, " ")
		indent := len(line) - len(content)
		if itemIndent < 0 {
			itemIndent = indent
		}
		if indent > itemIndent {
			continue
		}
		if content[0] != '-' {
			break
		}
		count++
	}
	return count
}

// marks counts the lines, commas, brackets and dashes of YAML or JSON, with which its values begin.
func marks(text []byte) (count int) {
	for _, mark := range []string{"\n", ",", "[", "{", "- "} {
		count += bytes.Count(text, []byte(mark))
	}
	return count
}
