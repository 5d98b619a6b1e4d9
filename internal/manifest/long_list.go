package manifest

import (
	"bytes"
	"encoding/json"
	"slices"
	"sync/atomic"

	yaml "go.yaml.in/yaml/v3"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/compact"
)

const (
	// portionWeight is how much of a long List is parsed at a time.
	portionWeight = compact.MaxWeight / 8
	// maxFrameBytes bounds what is parsed again with each portion.
	maxFrameBytes = 4096
)

// listText is a List's text, cut between its items. Any run of items between head and tail makes a List again.
type listText struct {
	head, tail []byte
	items      []span
}

// span is a range of a document's text.
type span struct{ start, end int }

// parseInPortions reads a long List as several short ones, since the parsers need a hundred times the size of their
// text. It reports false for any other document, and for a List that has to be read whole: one with an alias, which
// may reach into another portion, or with a mistake, which may be due to the cut.
func (d *document) parseInPortions() (objects []Object, parsed bool) {
	if d.items < 2 || compact.WeightOfText(d.text) <= portionWeight {
		return nil, false
	}
	cut := cutYAMLList
	if d.isJSON {
		cut = cutJSONList
	}
	list, isList := cut(d.text)
	if !isList || !d.hasPlainFrame(list) {
		return nil, false
	}
	line, counted := d.firstLine-lineEnds(list.head), 0
	for _, items := range portions(d.text, list.items) {
		line += lineEnds(d.text[counted:items.start])
		counted = items.start
		found, plain := d.portion(list, items, line).parsePlain()
		if !plain {
			return nil, false
		}
		objects = append(objects, found...)
	}
	return objects, true
}

// hasPlainFrame reports whether there is nothing to say about the List apart from its items.
func (d *document) hasPlainFrame(list listText) bool {
	frame := d.portion(list, span{}, 0)
	if len(frame.text) > maxFrameBytes || bytes.Count(frame.text, []byte("items")) != 1 {
		return false
	}
	objects, plain := frame.parsePlain()
	return plain && len(objects)+len(frame.warnings)+len(frame.conflicts) == 0
}

func (d *document) portion(list listText, items span, firstLine int) *document {
	text := slices.Concat(list.head, d.text[items.start:items.end], list.tail)
	return &document{section: section{text: text, firstLine: firstLine, isJSON: d.isJSON}, source: d.source, generated: d.generated}
}

// parsePlain reports false for a document with a mistake or an alias.
func (d *document) parsePlain() (objects []Object, plain bool) {
	var aliasBytes atomic.Int64
	objects, err := d.parseWhole(&aliasBytes)
	return objects, err == nil && aliasBytes.Load() == 0
}

// portions joins neighbouring items up to portionWeight.
func portions(text []byte, items []span) (joined []span) {
	var weight compact.Weight
	for _, item := range items {
		own := compact.WeightOfText(text[item.start:item.end])
		if weight += own; len(joined) == 0 || weight > portionWeight {
			joined, weight = append(joined, item), own
		}
		joined[len(joined)-1].end = item.end
	}
	return joined
}

func lineEnds(text []byte) int { return bytes.Count(text, []byte("\n")) }

// cutJSONList takes valid JSON, and so passes over the decoder's errors.
func cutJSONList(text []byte) (list listText, isList bool) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	var value json.RawMessage
	_, _ = decoder.Token()
	for key, _ := decoder.Token(); key != "items"; key, _ = decoder.Token() {
		if decoder.Decode(&value) != nil {
			return list, false
		}
	}
	if opening, _ := decoder.Token(); opening != json.Delim('[') {
		return list, false
	}
	end := int(decoder.InputOffset())
	list.head = text[:end]
	for decoder.More() && decoder.Decode(&value) == nil {
		end = int(decoder.InputOffset())
		list.items = append(list.items, span{end - len(value), end})
	}
	list.tail = text[end:]
	return list, true
}

// cutYAMLList goes by the indentation of a List in block style. It moves the fields that follow the items into the
// head, so that a cut inside a quoted string leaves that string open, which is a mistake.
func cutYAMLList(text []byte) (list listText, isList bool) {
	const key = "\nitems:\n"
	before, _, found := bytes.Cut(text, []byte(key))
	if !found || len(before) > maxFrameBytes || yaml.Unmarshal(before, new(yaml.Node)) != nil {
		return list, false
	}
	offset := len(before) + len(key)
	itemIndent := -1
	for line := range bytes.Lines(text[offset:]) {
		content := bytes.TrimLeft(line, " ")
		indent := len(line) - len(content)
		if itemIndent < 0 && !blank(line) {
			itemIndent = indent
		}
		startsItem := indent == itemIndent && (bytes.HasPrefix(content, []byte("- ")) || bytes.HasPrefix(content, []byte("-\n")))
		continuesItem := blank(line) || indent > itemIndent
		if startsItem {
			list.items = append(list.items, span{start: offset})
		} else if !continuesItem {
			break
		}
		if offset += len(line); len(list.items) > 0 {
			list.items[len(list.items)-1].end = offset
		}
	}
	after := text[offset:]
	list.head = slices.Concat(before, []byte("\n"), after, []byte(key))
	return list, len(list.items) > 0 && holdsOnlyFields(after)
}

// holdsOnlyFields reports whether what follows the items can be moved. Anything else, such as an item that is indented
// less than the others, could pass for a part of the field above it there, and be lost.
func holdsOnlyFields(after []byte) bool {
	isIndented := bytes.HasPrefix(after, []byte(" "))
	return !isIndented && len(after) <= maxFrameBytes && yaml.Unmarshal(after, new(map[string]yaml.Node)) == nil
}
