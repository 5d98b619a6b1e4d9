package manifest

import (
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"iter"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// split cuts a file into its documents, leaving out the empty ones. It adds their objects to count, and stops
// at the limit before any of them is parsed.
func split(loaded file, count *int) ([]*document, error) {
	text, err := plainText(loaded)
	if err != nil {
		return nil, err
	}
	var documents []*document
	number := 0
	for part := range sections(text) {
		if part.empty {
			if part.announced {
				number++
			}
			continue
		}
		for _, value := range part.jsonValues() {
			number++
			found := &document{
				section:   value,
				source:    progress.Source{File: loaded.name, Document: number},
				generated: loaded.generated,
			}
			if number <= len(loaded.origins) {
				found.source = loaded.origins[number-1]
			}
			found.items = found.countItems()
			if *count += max(1, found.items); *count > maxObjects {
				return nil, tooMany(loaded.name)
			}
			documents = append(documents, found)
		}
	}
	return documents, nil
}

// section is the text between two of YAML's document markers, or one JSON value.
type section struct {
	text []byte
	// firstLine is the number, in the file, of the line on which text starts.
	firstLine int
	// announced says that a "---" came before it.
	announced bool
	empty     bool
	isJSON    bool
}

// sections needs no parser, since YAML allows a marker at the start of a line nowhere but between documents.
func sections(text []byte) iter.Seq[section] {
	return func(yield func(section) bool) {
		current := section{empty: true}
		start := 0
		offset := 0
		number := 0
		for line := range bytes.Lines(text) {
			if isMarker(line) {
				current.text = text[start:offset]
				if !yield(current) {
					return
				}
				start = offset + markerLength
				current = section{firstLine: number, announced: line[0] == '-', empty: blank(line[markerLength:])}
				if current.empty {
					start = offset + len(line) - 1
				}
			} else if current.empty && !blank(line) && !isDirective(line) {
				current.empty = false
			}
			offset += len(line)
			number++
		}
		current.text = text[start:]
		yield(current)
	}
}

const markerLength = len("---")

func isMarker(line []byte) bool {
	if !bytes.HasPrefix(line, []byte("---")) && !bytes.HasPrefix(line, []byte("...")) {
		return false
	}
	return bytes.ContainsAny(line[markerLength:markerLength+1], " \t\n#")
}

func isDirective(line []byte) bool {
	return bytes.HasPrefix(line, []byte("%YAML ")) || bytes.HasPrefix(line, []byte("%TAG "))
}

// blank reports whether a line holds at most a comment.
func blank(line []byte) bool {
	content := bytes.TrimSpace(line)
	return len(content) == 0 || content[0] == '#'
}

// jsonValues splits a stream of JSON values, as jq prints them. Anything else is returned whole, to be read as YAML.
func (s section) jsonValues() []section {
	if !bytes.HasPrefix(bytes.TrimSpace(s.text), []byte("{")) {
		return []section{s}
	}
	if json.Valid(s.text) { // A single value, however large, needs no decoder's copy of it.
		s.isJSON = true
		return []section{s}
	}
	var values []section
	decoder := json.NewDecoder(bytes.NewReader(s.text))
	for start, line := int64(0), s.firstLine; len(values) <= maxObjects; start = decoder.InputOffset() {
		err := decoder.Decode(new(json.RawMessage))
		if errors.Is(err, io.EOF) {
			break
		}
		if err != nil {
			return append(values, section{text: s.text[start:], firstLine: line})
		}
		text := s.text[start:decoder.InputOffset()]
		values = append(values, section{text: text, firstLine: line, isJSON: true})
		line += bytes.Count(text, []byte("\n"))
	}
	return values
}
