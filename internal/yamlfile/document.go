package yamlfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"iter"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	yaml "go.yaml.in/yaml/v3"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Document is one YAML document or JSON value of a file.
type Document struct {
	Source progress.Source
	// Generated is true if the user has never seen the text. All its fields are then reported at Source.
	Generated bool
	// Conflicts are the keys that are given twice with different values. [Reader.Check] finds them and the Warnings.
	Conflicts, Warnings []error

	text []byte
	// misencoded is true if text has replacements for bytes that are not UTF-8. They do no harm in comments.
	misencoded bool
	// firstLine is the line of the file on which text starts.
	firstLine int
	// items is the length of a List, counted without parsing it.
	items int
	// root is the parsed text, or nil.
	root *yaml.Node
}

var (
	// Joined files have byte order marks in the middle, and files converted twice have doubled carriage returns.
	lineEnds = strings.NewReplacer("\r\r\n\ufeff", "\n", "\r\n\ufeff", "\n", "\n\ufeff", "\n", "\r\r\n", "\n", "\r\n", "\n", "\r", "\n")
	marker   = regexp.MustCompile(`^(---|\.\.\.)[ \t\n#]`)
	// noContent matches a blank line, a comment or a directive.
	noContent = regexp.MustCompile(`^(\s*(#|$)|%YAML |%TAG )`)
)

// Documents splits a file, and leaves out its empty documents. cli-runtime's builder can split too, but it does not
// say where a document starts, and it drops whatever follows a "..." line.
func (r *Reader) Documents(file File) (documents []*Document, _ error) {
	at := progress.Source{File: file.Name}
	content, _, err := transform.Bytes(unicode.BOMOverride(transform.Nop), file.Content)
	switch {
	case err != nil, bytes.IndexByte(content, 0) >= 0:
		return nil, Errorf(at, "this is binary data, or text in an encoding that kubectl does not read; save it as UTF-8")
	case strings.HasPrefix(http.DetectContentType(content), "text/html"):
		return nil, Errorf(at, "this is an HTML page, not a manifest; use the address of the raw file, and check whether it needs a login")
	}
	// The YAML parser leaves the number of the first line out of its errors, so the text starts with a line 0.
	text := "\n" + strings.TrimSuffix(lineEnds.Replace(string(content)), "\n") + "\n"
	line := 0
	for opening, section := range sections([]byte(text)) {
		if opening == "---" && isEmpty(section) {
			at.Document++
		}
		for value := range jsonValues(section) {
			d := &Document{firstLine: line, items: countItems(value), misencoded: !utf8.Valid(value)}
			d.text = bytes.ToValidUTF8(value, []byte(replacementCharacter))
			if line += bytes.Count(value, []byte("\n")); isEmpty(value) {
				continue
			}
			if r.objects += max(1, d.items); r.objects > MaxObjects {
				return nil, TooManyObjects(file.Name)
			}
			at.Document++
			d.Source = at
			documents = append(documents, d)
		}
	}
	return documents, nil
}

// sections yields the texts between YAML's document markers, each after the marker that opens it.
func sections(text []byte) iter.Seq2[string, []byte] {
	return func(yield func(string, []byte) bool) {
		opening, start, offset := "", 0, 0
		for line := range bytes.Lines(text) {
			if marker.Match(line) {
				if !yield(opening, text[start:offset]) {
					return
				}
				opening = string(line[:len("---")])
				start = offset + len(opening)
			}
			offset += len(line)
		}
		yield(opening, text[start:])
	}
}

func isEmpty(section []byte) bool {
	for line := range bytes.Lines(section) {
		if !noContent.Match(line) {
			return false
		}
	}
	return true
}

// jsonValues splits a stream of JSON values, as jq prints them. From the first thing that is not JSON, it yields the
// rest whole.
func jsonValues(text []byte) iter.Seq[[]byte] {
	return func(yield func([]byte) bool) {
		for decoder, start := json.NewDecoder(bytes.NewReader(text)), int64(0); ; start = decoder.InputOffset() {
			rest := bytes.TrimSpace(text[start:])
			if !bytes.HasPrefix(rest, []byte("{")) || decoder.Decode(new(json.RawMessage)) != nil {
				yield(text[start:])
				return
			}
			if !yield(text[start:decoder.InputOffset()]) {
				return
			}
		}
	}
}

// Text is the document in UTF-8.
func (d *Document) Text() []byte { return d.text }

// parse gives an empty node for the rare JSON whose escapes YAML lacks.
func (d *Document) parse() (*yaml.Node, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(d.text))
	var document yaml.Node
	if err := decoder.Decode(&document); err != nil {
		if json.Valid(d.text) {
			return &yaml.Node{Line: d.lineAt(bytes.IndexByte(d.text, '{'))}, nil
		}
		return nil, err
	}
	// kubectl's parser would silently drop what follows the first value.
	if err := decoder.Decode(new(yaml.Node)); !errors.Is(err, io.EOF) {
		return nil, errors.Join(err, errors.New("text follows the document"))
	}
	return document.Content[0], nil
}

// at turns a line of the document's text, counted from 1, into a place in the file.
func (d *Document) at(line int) progress.Source {
	at := d.Source
	if !d.Generated {
		at.Line = max(1, d.firstLine+line-1)
	}
	return at
}

// lineAt is the line of the document's text that holds a byte.
func (d *Document) lineAt(offset int) int {
	return 1 + bytes.Count(d.text[:max(0, offset)], []byte("\n"))
}

// DropTree frees what has been parsed, which is many times larger than the text. Locate then parses it again.
func (d *Document) DropTree() { d.root = nil }

// Locate finds a field, or else the nearest thing around it.
func (d *Document) Locate(field Path) progress.Source {
	if d.root == nil {
		if d.root, _ = d.parse(); d.root == nil {
			return d.Source
		}
	}
	node, line := d.root, d.root.Line
	for _, step := range field {
		var key *yaml.Node
		if key, node = child(node, step); node == nil {
			break
		}
		line = key.Line
	}
	return d.at(line)
}

// child finds a list's item or a map's value, through aliases and merges. An item is its own key.
func child(node *yaml.Node, step string) (key, value *yaml.Node) {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if index, ok := itemIndex(step); ok && node.Kind == yaml.SequenceNode && index < len(node.Content) {
		return node.Content[index], node.Content[index]
	}
	// Of repeated keys, the last one wins.
	for i := len(node.Content) - 2; i >= 0 && value == nil && node.Kind == yaml.MappingNode; i -= 2 {
		if isMerge(node.Content[i]) {
			key, value = merged(node.Content[i+1], step)
		} else if node.Content[i].Value == step {
			key, value = node.Content[i], node.Content[i+1]
		}
	}
	return key, value
}

func isMerge(key *yaml.Node) bool { return key.Tag == "!!merge" }

// merged looks a name up in the value of a merge key: one map, or a list of them.
func merged(sources *yaml.Node, name string) (key, value *yaml.Node) {
	if sources.Kind != yaml.SequenceNode {
		return child(sources, name)
	}
	for _, source := range sources.Content {
		if key, value = child(source, name); value != nil {
			break
		}
	}
	return key, value
}

// Path leads to a value through keys, and through list positions written as "[0]".
type Path []string

// Then is a new path that goes on from this one.
func (p Path) Then(steps ...string) Path { return slices.Concat(p, steps) }

// String spells the path as the API server does: "spec.containers[0].image".
func (p Path) String() string { return strings.ReplaceAll(strings.Join(p, "."), ".[", "[") }

// Item is the step to a list's item.
func Item(index int) string { return "[" + strconv.Itoa(index) + "]" }

// itemIndex is the reverse of [Item].
func itemIndex(step string) (index int, ok bool) {
	digits, bracketed := strings.CutPrefix(step, "[")
	index, err := strconv.Atoi(strings.TrimSuffix(digits, "]"))
	return index, bracketed && err == nil && index >= 0
}
