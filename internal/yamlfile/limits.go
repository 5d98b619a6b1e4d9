package yamlfile

import (
	"bytes"
	"encoding/json"
	"regexp"
	"strings"
	"time"

	yaml "go.yaml.in/yaml/v3"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// The limits are far above real use. They turn a wrong file into a quick refusal.
const (
	mebibyte = 1 << 20

	MaxBytes   = 64 * mebibyte
	MaxObjects = 50_000
	// maxObjectBytes leaves room for comments and indentation above the 3 MiB that the API server accepts.
	maxObjectBytes = 8 * mebibyte
	// maxMarks bounds a document's values, which take hundreds of bytes each to parse, by the punctuation that
	// starts them. It is more than a full ConfigMap can hold. Each item of a List adds maxMarksPerItem.
	maxMarks        = 1_200_000
	maxMarksPerItem = 1_000
	maxAliasBytes   = 16 * mebibyte
	maxDepth        = 500
	maxURLTime      = 30 * time.Second

	// nodeBytes is what a value in an alias counts for besides its text, so that empty values are not free.
	nodeBytes = 16
)

// TooManyObjects is the error for input past MaxObjects.
func TooManyObjects(name string) error {
	return Errorf(progress.Source{File: name}, "the input holds more than the limit of %d objects", MaxObjects)
}

func tooLarge(at progress.Source) error {
	return Errorf(at, "the document is larger than the limit of %d MiB for one object", maxObjectBytes/mebibyte)
}

func tooDeep(at progress.Source) error {
	return Errorf(at, "the document is nested deeper than the limit of %d levels", maxDepth)
}

// CheckLimits is for a file that another library will parse, and whose syntax is left to that library.
func (r *Reader) CheckLimits(file File) error {
	documents, err := r.Documents(file)
	if r.objects > MaxObjects {
		return err
	}
	for _, d := range documents {
		if err := d.checkSize(); err != nil {
			return err
		}
		if root, err := d.parse(); err == nil {
			if _, err := r.measure(d, root, map[*yaml.Node]extent{}); err != nil {
				return err
			}
		}
	}
	return nil
}

// checkSize refuses a document that would take long to parse.
func (d *Document) checkSize() error {
	if len(d.text) > maxObjectBytes*max(1, d.items) {
		return tooLarge(d.Source)
	}
	marks := 0
	for _, mark := range []string{"\n", ",", "[", "{", "- "} {
		marks += bytes.Count(d.text, []byte(mark))
	}
	if limit := maxMarks + maxMarksPerItem*d.items; marks > limit {
		return Errorf(d.Source, "the document has more than the limit of %d lines, commas and brackets", limit)
	}
	return nil
}

var (
	// blockItems matches the start of a List's items, up to the first dash.
	blockItems = regexp.MustCompile(`^\nitems:.*(?:\n\s*#.*|\n\s*)*?(\n *-)`)
	flowItems  = regexp.MustCompile(`\n {0,2}items: \[`)
)

// countItems counts the items of a List without building them. It gives 0 for anything else.
func countItems(text []byte) int {
	if !bytes.Contains(text, []byte("items")) {
		return 0
	}
	var list struct{ Items []struct{} }
	if json.Unmarshal(text, &list) == nil {
		return len(list.Items)
	}
	items := text[max(0, bytes.Index(text, []byte("\nitems:"))):]
	if found := blockItems.FindSubmatch(items); found != nil {
		return bytes.Count(items, found[1])
	}
	if bytes.Contains(text, []byte("items: [")) && flowItems.Match(text) {
		return bytes.Count(text, []byte("apiVersion:"))
	}
	return 0
}

// extent is the size of a value once its aliases are expanded.
type extent struct{ text, nodes, depth int }

// measure applies the limits on aliases, nesting and the items of a List, without expanding anything. An anchor comes
// before its aliases, so it is in anchors by then unless it contains them.
func (r *Reader) measure(d *Document, node *yaml.Node, anchors map[*yaml.Node]extent) (extent, error) {
	if node.Kind == yaml.AliasNode {
		target, complete := anchors[node.Alias]
		if !complete {
			return extent{}, Errorf(d.at(node.Line), "an alias refers to the value that it is part of")
		}
		if r.aliasBytes.Add(int64(target.text+nodeBytes*target.nodes)) > maxAliasBytes {
			return extent{}, Errorf(d.at(node.Line), "the input's aliases expand to more than the limit of %d MiB", maxAliasBytes/mebibyte)
		}
		return target, nil
	}
	total := extent{text: len(node.Value), nodes: 1}
	for _, inner := range node.Content {
		part, err := r.measure(d, inner, anchors)
		if err != nil {
			return extent{}, err
		}
		total = extent{total.text + part.text, total.nodes + part.nodes, max(total.depth, part.depth+1)}
	}
	if total.depth > maxDepth {
		return extent{}, tooDeep(d.at(node.Line))
	}
	if total.text > maxObjectBytes {
		if _, kind := child(node, "kind"); kind != nil && !strings.HasSuffix(kind.Value, "List") {
			return extent{}, tooLarge(d.at(node.Line))
		}
	}
	if node.Anchor != "" {
		anchors[node] = total
	}
	return total, nil
}
