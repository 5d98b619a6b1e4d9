package yamlfile

import (
	"bytes"
	"cmp"
	"encoding/json"
	"errors"
	"regexp"
	"slices"
	"strconv"
	"strings"

	yaml "go.yaml.in/yaml/v3"
	kubeyaml "sigs.k8s.io/yaml"
)

// UnrenderedTemplate is the cause given for "{{ }}" in a place where it cannot be meant.
const UnrenderedTemplate = `"{{ }}" is an unrendered template; render the file first, as with "helm template"`

const (
	replacementCharacter = "\ufffd"
	noBreakSpace         = "\u00a0"
	noBreakIndentation   = "the line is indented with no-break spaces, as text copied from a web page often is; use plain spaces"
)

// Check applies the limits to a document, and finds the YAML that is broken or would not be read as its author meant.
// It may be called for several documents at once.
func (r *Reader) Check(d *Document) (err error) {
	if err := d.checkSize(); err != nil {
		return err
	}
	if d.root, err = d.parse(); err != nil {
		return d.SyntaxError(err)
	}
	if _, err := r.measure(d, d.root, map[*yaml.Node]extent{}); err != nil {
		return err
	}
	return d.inspect(d.root)
}

// inspect looks for mistakes that kubectl's parser accepts.
func (d *Document) inspect(node *yaml.Node) error {
	if d.misencoded && strings.Contains(node.Value, replacementCharacter) {
		return Errorf(d.at(node.Line), "the text is not valid UTF-8; save the file as UTF-8")
	}
	if node.Kind == yaml.MappingNode {
		if err := d.inspectKeys(node); err != nil {
			return err
		}
	}
	for _, inner := range node.Content {
		if err := d.inspect(inner); err != nil {
			return err
		}
	}
	return nil
}

func (d *Document) inspectKeys(mapping *yaml.Node) error {
	earlier := make(map[string]int, len(mapping.Content)/2)
	for i := 0; i < len(mapping.Content); i += 2 {
		key, value := mapping.Content[i], mapping.Content[i+1]
		at := d.at(key.Line)
		switch {
		case key.Kind == yaml.MappingNode:
			return Errorf(at, UnrenderedTemplate)
		case key.Style == 0 && strings.HasPrefix(key.Value, noBreakSpace):
			return Errorf(at, noBreakIndentation)
		case isMerge(key):
			d.inspectMerge(mapping.Content[:i], value)
			continue
		case key.Kind != yaml.ScalarNode:
			continue
		case key.Style == 0 && slices.Contains(oldBooleans, key.Value):
			d.Warnings = append(d.Warnings, Errorf(at, "the key %s is read as true or false, as kubectl reads it; put it in quotes to keep it", key.Value))
		}
		first, repeated := earlier[key.Value]
		earlier[key.Value] = i
		if !repeated {
			continue
		}
		firstLine := d.at(mapping.Content[first].Line).Line
		startsAnObject := key.Value == "apiVersion" || key.Value == "kind"
		switch {
		case mapping == d.root && startsAnObject:
			return Errorf(at, `duplicate key %q (first on line %d); is a "---" missing between two objects?`, key.Value, firstLine)
		case sameValue(mapping.Content[first+1], value):
			d.Warnings = append(d.Warnings, Errorf(at, "duplicate key %q (first on line %d, with the same value)", key.Value, firstLine))
		default:
			d.Conflicts = append(d.Conflicts, Errorf(at, "duplicate key %q (first on line %d)", key.Value, firstLine))
		}
	}
	return nil
}

// oldBooleans are the words that only YAML 1.1, which Kubernetes uses, takes for true and false.
var oldBooleans = strings.Fields("y Y yes Yes YES n N no No NO on On ON off Off OFF")

// inspectMerge warns where kubectl departs from YAML: it lets a merge replace the keys above it.
func (d *Document) inspectMerge(above []*yaml.Node, sources *yaml.Node) {
	for i := 0; i < len(above); i += 2 {
		if _, value := merged(sources, above[i].Value); value != nil && !sameValue(value, above[i+1]) {
			d.Warnings = append(d.Warnings, Errorf(d.at(above[i].Line),
				`the "<<" below replaces the value of %q, as in kubectl; move the "<<" above it to keep the value`, above[i].Value))
		}
	}
}

func sameValue(a, b *yaml.Node) bool {
	return a.Kind == b.Kind && a.Tag == b.Tag && a.Value == b.Value && slices.EqualFunc(a.Content, b.Content, sameValue)
}

// commonMistakes are looked for in a document that does not parse. The match ends on the line to report.
var commonMistakes = []struct {
	pattern *regexp.Regexp
	cause   string
}{
	{regexp.MustCompile(`\n<<<<<<< `), "the file has an unresolved merge conflict"},
	{regexp.MustCompile(`\n\{[{%]`), UnrenderedTemplate},
	{regexp.MustCompile("\n```"), "the line is a Markdown code fence; remove it"},
	{regexp.MustCompile(`\n *\x{a0}`), noBreakIndentation},
	{regexp.MustCompile(`\n[ -]*[\w./-]+:\x{a0}`), "a no-break space follows the colon; use a plain space"},
	{
		regexp.MustCompile(`[\x00-\x08\x0b-\x1f\x7f-\x84\x86-\x9f]`),
		"the line holds a control character, such as a terminal's colour code or Ctrl-Z; remove it, and save the file as UTF-8",
	},
	{regexp.MustCompile(`(?s)^\s*(?:\{.*?\n\s*|\{\s*)?/[/*]`), "invalid JSON: it cannot hold comments"},
	{regexp.MustCompile(`\n---`), `kubectl takes a line that starts with "---" for the end of a document; indent it`},
}

// parserErrors rewords the errors of the YAML library, which has no error types, by a part of their text.
var parserErrors = []struct{ part, cause string }{
	{"mapping values are not allowed", `mapping values are not allowed here; check the indentation here and above, and put a value that holds ": " in quotes`},
	{"unexpected end of stream", "a quote is never closed"},
	{"<document start>", `this is outside the object above; check the indentation, or add a "---"`},
	{"expected key", "did not find expected key; check the indentation and the quotes"},
	{"'-' indicator", "did not find expected '-'; check the indentation and the quotes"},
	{"unknown anchor", `an alias refers to no anchor in this document; put a value that starts with "*" in quotes`},
	{"excessive aliasing", "aliases make up too much of the document"},
	{"map merge", `the value of "<<" must be a map or a list of maps`},
	{"map key", "a key is empty, or is not plain text"},
	{"unsupported value", "JSON has no form for .inf or .nan; put it in quotes"},
	{"!!", `a value does not fit its "!!" tag`},
}

var (
	// The errors with a line are fixed sentences. The others can quote a value, so they are never shown.
	errorWithLine = regexp.MustCompile(`yaml: line (\d+): (.*)`)
	// These errors count lines from 0.
	structuralError = regexp.MustCompile(`did not find expected (key|node content|'-' indicator|',' or|<document start>)`)
	unknownAnchor   = regexp.MustCompile(`unknown anchor '(.*)' referenced`)
	jsonStart       = regexp.MustCompile(`^\s*\{\s*"`)
	indentedByTab   = regexp.MustCompile(`^ *-?\t`)
)

// SyntaxError turns a parser's error into one that names the line and the likely cause.
func (d *Document) SyntaxError(err error) error {
	if strings.Contains(err.Error(), "exceeded max depth") {
		return tooDeep(d.Source)
	}
	for _, mistake := range commonMistakes {
		if found := mistake.pattern.FindIndex(d.text); found != nil {
			return Errorf(d.at(d.lineAt(found[1])), "%s", mistake.cause)
		}
	}
	if broken, ok := errors.AsType[*json.SyntaxError](json.Unmarshal(d.text, new(json.RawMessage))); ok && jsonStart.Match(d.text) {
		cause := "unexpected character"
		if int(broken.Offset) == len(d.text) {
			cause = "it ends too early"
		}
		return Errorf(d.at(d.lineAt(int(broken.Offset)-1)), "invalid JSON: %s", cause)
	}
	// For these, kubectl's parser names the line of the fault, and the newer one the start of the block around it.
	if structuralError.MatchString(err.Error()) || strings.Contains(err.Error(), "tab character") {
		_, exact := kubeyaml.YAMLToJSON(d.text)
		err = cmp.Or(exact, err)
	}

	at, cause := d.Source, "the document cannot be parsed"
	if found := unknownAnchor.FindStringSubmatch(err.Error()); found != nil {
		at = d.at(d.lineAt(bytes.Index(d.text, []byte("*"+found[1]))))
	}
	if found := errorWithLine.FindStringSubmatch(err.Error()); found != nil {
		line, _ := strconv.Atoi(found[1])
		if cause = found[2]; structuralError.MatchString(cause) {
			line++
		}
		lines := strings.Split(strings.TrimSuffix(string(d.text), "\n"), "\n")
		line = max(1, min(line, len(lines)))
		switch at = d.at(line); {
		case indentedByTab.MatchString(lines[line-1]):
			return Errorf(at, "the line is indented with a tab; YAML allows only spaces")
		case strings.Contains(lines[line-1], "{{"):
			return Errorf(at, UnrenderedTemplate)
		}
	}
	for _, known := range parserErrors {
		if strings.Contains(err.Error(), known.part) {
			return Errorf(at, "invalid YAML: %s", known.cause)
		}
	}
	return Errorf(at, "invalid YAML: %s", cause)
}
