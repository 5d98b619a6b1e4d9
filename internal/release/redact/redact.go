// Package redact keeps values, Secret data and credentials out of the messages of Helm and the API server.
package redact

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"sync"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"
)

const mask = "[hidden]"

// Shorter texts turn up in ordinary words, so that masking them everywhere would garble a message and betray them.
// They are hidden by the quotations below, and a secret also wherever it stands alone in quotes.
const (
	shortestSecret = 4
	shortestValue  = 6
)

// quotations are the places where Helm and the server quote whole objects, patches or credentials.
var quotations = []struct {
	pattern     *regexp.Regexp
	replacement string
}{
	{regexp.MustCompile(`(://)[^/\s"]+@`), "${1}"},
	{regexp.MustCompile(`(://[^\s"?]+)\?[^\s"]*[^\s":]`), "${1}"},
	{regexp.MustCompile(`(?s)(is missing in )'.*'`), "${1}an object"},
	{regexp.MustCompile(`(Invalid value: )"(?:\{|map\[)(?:[^"\\]|\\.)*"`), "${1}" + mask},
	{regexp.MustCompile(`(?s)(Invalid value: )[&\w.]*\{.*?\}(: [a-zA-Z])`), "${1}" + mask + "${2}"},
	{regexp.MustCompile(`(got )&value\.valueUnstructured\{.*\}`), "${1}" + mask},
	{regexp.MustCompile(`(at '[^'\n]*': )'.*'( does not match pattern )`), "${1}" + mask + "${2}"},
	{regexp.MustCompile(`(at '[^'\n]*': )'.*'( is not valid [\w-]+).*`), "${1}" + mask + "${2}"},
	// These hold env values: the diff of a refused Pod, and a list that does not merge.
	{regexp.MustCompile(`(?s)(pod updates may not change fields[^\n]*)\n.*`), "${1}"},
	{regexp.MustCompile(`(?s)map\[(?:.* )?value:.*\]`), mask},
	// These quote a part of a value: what follows a leading asterisk in YAML, or a comma in --set.
	{regexp.MustCompile(`(unknown anchor )'.*'( referenced)`), "${1}" + mask + "${2}"},
	{regexp.MustCompile(`(failed parsing --set\S* data: .*?key (?:map )?)".*"( has no value).*`), "${1}" + mask + `${2}; write a comma in a value as \,`},
	{regexp.MustCompile(`(invalid map key: |unsupported map key of type: |invalid Yaml document separator: ).*`), "${1}" + mask},
	// YAML quotes what follows a tag or an ampersand, and the start of a value of the wrong type.
	{regexp.MustCompile("(?s)(cannot (?:decode|unmarshal) !\\S* )`.*`"), "${1}" + mask},
	{regexp.MustCompile(`(anchor )'.*'( value contains itself)`), "${1}" + mask + "${2}"},
}

// Redactor learns what to hide as a run goes on. Its zero value is ready, and it is safe for concurrent use.
type Redactor struct {
	mu     sync.Mutex
	hidden map[string]bool
}

// AddSecrets hides credentials.
func (r *Redactor) AddSecrets(secrets ...string) {
	for _, secret := range secrets {
		r.add(secret, shortestSecret)
		if secret != "" && len(secret) < shortestSecret {
			r.add(`"`+secret+`"`, len(secret)+2)
			r.add("'"+secret+"'", len(secret)+2)
		}
	}
}

// AddValues hides every string and number in a tree of Helm values.
func (r *Redactor) AddValues(values any) {
	switch node := values.(type) {
	case string:
		r.add(node, shortestValue)
	case int64, json.Number:
		r.add(fmt.Sprint(node), shortestValue)
	case float64:
		r.add(fmt.Sprint(node), shortestValue)
		r.add(strconv.FormatFloat(node, 'f', -1, 64), shortestValue)
	case map[string]any:
		for _, child := range node {
			r.AddValues(child)
		}
	case []any:
		for _, child := range node {
			r.AddValues(child)
		}
	}
}

// AddObject hides the data of a Secret, and ignores any other object.
func (r *Redactor) AddObject(object *unstructured.Unstructured) {
	if object.GetKind() != "Secret" {
		return
	}
	for _, field := range []string{"data", "stringData"} {
		entries, _ := object.Object[field].(map[string]any)
		for _, entry := range entries {
			text, _ := entry.(string)
			r.AddSecrets(text)
			if plain, err := base64.StdEncoding.DecodeString(text); err == nil && field == "data" {
				r.AddSecrets(string(plain))
			}
		}
	}
}

func (r *Redactor) add(text string, shortest int) {
	if len(text) < shortest {
		return
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.hidden == nil {
		r.hidden = map[string]bool{}
	}
	quoted := strconv.Quote(text)
	r.hidden[quoted[1:len(quoted)-1]], r.hidden[base64.StdEncoding.EncodeToString([]byte(text))] = true, true
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); len(line) >= shortest {
			r.hidden[line] = true
		}
	}
}

// Text cleans a message.
func (r *Redactor) Text(message string) string {
	for _, quotation := range quotations {
		message = quotation.pattern.ReplaceAllString(message, quotation.replacement)
	}
	r.mu.Lock()
	defer r.mu.Unlock()
	var pairs []string
	for _, text := range slices.SortedFunc(maps.Keys(r.hidden), func(a, b string) int { return cmp.Compare(len(b), len(a)) }) {
		pairs = append(pairs, text, mask)
	}
	return strings.NewReplacer(pairs...).Replace(message)
}

// Warnings cleans the server's warnings on their way to next.
func (r *Redactor) Warnings(next rest.WarningHandler) rest.WarningHandler { return warnings{r, next} }

type warnings struct {
	redactor *Redactor
	next     rest.WarningHandler
}

func (w warnings) HandleWarningHeader(code int, agent, message string) {
	w.next.HandleWarningHeader(code, agent, w.redactor.Text(message))
}
