package manifest

import (
	"bytes"
	"errors"
	"io"
	"sync/atomic"
	"unicode/utf8"
	"weak"

	yaml "go.yaml.in/yaml/v3"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// document is one YAML document or JSON value. Its objects come from kubectl's builder. Its lines, the limits, and
// the mistakes that the builder passes over come from a syntax tree.
type document struct {
	section
	source progress.Source
	// generated says that its line numbers would mean nothing to the user.
	generated bool
	// items is the length of a List, if it is known before parsing.
	items int
	// conflicts are the keys that are given twice with different values. Validation decides about them.
	conflicts []error
	warnings  []error

	// lastTree saves parsing again for each of a document's problems. It is weak, since a tree is many times larger
	// than its text, and every document may have a problem.
	lastTree weak.Pointer[yaml.Node]
}

var errTrailingText = errors.New("text after the end of the document")

// tree parses the document. Bytes that are not UTF-8 are replaced, so that they do no harm in comments.
func (d *document) tree() (*yaml.Node, error) {
	decoder := yaml.NewDecoder(bytes.NewReader(d.validText()))
	var root yaml.Node
	if err := decoder.Decode(&root); errors.Is(err, io.EOF) {
		return &root, nil
	} else if err != nil {
		return nil, err
	}
	// kubectl's parser would drop the rest without a word.
	if err := decoder.Decode(new(yaml.Node)); err == nil {
		return nil, errTrailingText
	} else if !errors.Is(err, io.EOF) {
		return nil, err
	}
	return root.Content[0], nil
}

func (d *document) validText() []byte {
	if utf8.Valid(d.text) {
		return d.text
	}
	return bytes.ToValidUTF8(d.text, []byte(replacementCharacter))
}

// parse returns the document's objects. It adds what its aliases expand to to aliasBytes.
func (d *document) parse(aliasBytes *atomic.Int64) ([]Object, error) {
	if err := d.checkSize(); err != nil {
		return nil, err
	}
	root, err := d.tree()
	if err != nil && d.isJSON {
		return d.decode(nil) // YAML lacks a few of JSON's escapes.
	}
	if err != nil {
		return nil, d.syntaxError(err)
	}
	if err := d.checkGrowth(root, aliasBytes); err != nil {
		return nil, err
	}
	if err := d.inspect(root); err != nil {
		return nil, err
	}
	return d.decode(root)
}

// at turns a line of the document's text, counted from 1, into a place in the input.
func (d *document) at(line int) progress.Source {
	at := d.source
	if !d.generated && line > 0 {
		at.Line = max(1, d.firstLine+line-1)
	}
	return at
}

// lineOf is the line, in the file, of a field, or else of the nearest thing around it.
func (d *document) lineOf(field path) int {
	node := d.lastTree.Value()
	if node == nil {
		if node, _ = d.tree(); node == nil {
			node = &yaml.Node{Line: 1}
		}
		d.lastTree = weak.Make(node)
	}
	line := node.Line
	for _, step := range field {
		label, value := child(node, step)
		if value == nil {
			break
		}
		node = value
		line = label.Line
	}
	return d.at(line).Line
}

// child finds a list's item or a map's value, through aliases and merges. For an item, label is the item too.
func child(node *yaml.Node, step string) (label, value *yaml.Node) {
	if node.Kind == yaml.AliasNode {
		node = node.Alias
	}
	if index, ok := indexOf(step); ok && node.Kind == yaml.SequenceNode && index < len(node.Content) {
		return node.Content[index], node.Content[index]
	}
	if node.Kind != yaml.MappingNode {
		return nil, nil
	}
	// The last one wins.
	for i := len(node.Content) - 2; i >= 0; i -= 2 {
		if key := node.Content[i]; isMerge(key) {
			if label, value = merged(node.Content[i+1], step); value != nil {
				return label, value
			}
		} else if key.Value == step {
			return key, node.Content[i+1]
		}
	}
	return nil, nil
}

func isMerge(key *yaml.Node) bool { return key.Tag == "!!merge" }

// merged looks a key up in the value of a merge key: one map, or a list of them.
func merged(sources *yaml.Node, key string) (label, value *yaml.Node) {
	if sources.Kind != yaml.SequenceNode {
		return child(sources, key)
	}
	for _, source := range sources.Content {
		if label, value = child(source, key); value != nil {
			break
		}
	}
	return label, value
}
