package apply

import (
	"cmp"
	"encoding/base64"
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
)

const redacted = "[redacted]"

// redactor holds the Secrets whose values must not appear in a message. The server and its webhooks quote what
// they refuse, and a refused patch holds the live values too.
type redactor []*unstructured.Unstructured

func redactorFor(objects ...*unstructured.Unstructured) redactor {
	return slices.DeleteFunc(objects, func(object *unstructured.Unstructured) bool {
		return object == nil || object.GroupVersionKind().GroupKind() != kinds.Secret
	})
}

// quotedEnv finds env values where merge errors print the list that holds them. They are found by their place, since
// hiding "true" or a namespace's name everywhere would garble a message.
var quotedEnv = []struct {
	pattern     *regexp.Regexp
	replacement string
}{
	{regexp.MustCompile(`(?s)(The order in patch list):.*(doesn't match \$setElementOrder)`), "$1 $2"},
	{regexp.MustCompile(`(?s)map\[(?:.* )?value:.*\]`), redacted},
	{regexp.MustCompile(`(?s)&value\.valueUnstructured\{.*\}`), redacted},
}

// in returns the text without the Secrets' values, or those of env variables.
func (r redactor) in(text string) string {
	for _, quotation := range quotedEnv {
		text = quotation.pattern.ReplaceAllString(text, quotation.replacement)
	}
	var secrets []string
	for _, secret := range r {
		for _, version := range []*unstructured.Unstructured{secret, LastApplied(secret)} {
			for _, value := range append(leaves(version.Object["data"]), leaves(version.Object["stringData"])...) {
				secrets = append(secrets, spellings(value)...)
			}
		}
	}
	// The longest goes first, so that replacing a part of it cannot leave the rest behind.
	slices.SortFunc(secrets, func(a, b string) int { return cmp.Or(len(b)-len(a), strings.Compare(a, b)) })
	pieces := []string{text}
	for _, secret := range slices.Compact(secrets) {
		var remaining []string
		for _, piece := range pieces {
			remaining = append(remaining, splitAround(piece, secret)...)
		}
		pieces = remaining
	}
	return strings.Join(pieces, redacted)
}

// splitAround takes a very short value only where it stands alone: it would be found in many words.
func splitAround(text, secret string) []string {
	const distinctive = 4
	switch {
	case len(secret) >= distinctive:
		return strings.Split(text, secret)
	case secret == "" || !utf8.ValidString(secret):
		return []string{text}
	}
	return regexp.MustCompile(`\b`+regexp.QuoteMeta(secret)+`\b`).Split(text, -1)
}

// leaves lists the values under a field of any shape, since the wrong shape is one reason for a refusal.
func leaves(value any) (found []string) {
	switch value := value.(type) {
	case nil:
	case map[string]any:
		for _, field := range value {
			found = append(found, leaves(field)...)
		}
	case []any:
		for _, element := range value {
			found = append(found, leaves(element)...)
		}
	default:
		found = append(found, fmt.Sprint(value))
	}
	return found
}

// spellings lists the forms in which a message can hold a value: encoded or decoded, line by line, and escaped.
func spellings(value string) []string {
	forms := []string{value, base64.StdEncoding.EncodeToString([]byte(value))}
	if decoded, err := base64.StdEncoding.DecodeString(value); err == nil {
		forms = append(forms, string(decoded))
	}
	for _, form := range forms {
		for line := range strings.Lines(form) {
			forms = append(forms, strings.TrimSpace(line))
		}
	}
	// A quoted object holds its last-applied annotation, in which the values are quoted once more.
	for range 2 {
		for _, form := range forms {
			asJSON, _ := json.Marshal(form)
			for _, quoted := range []string{strconv.Quote(form), string(asJSON)} {
				if escaped := quoted[1 : len(quoted)-1]; escaped != form {
					forms = append(forms, escaped)
				}
			}
		}
	}
	return forms
}

type redactedWarnings struct {
	hide redactor
	next rest.WarningHandler
}

func (w redactedWarnings) HandleWarningHeader(code int, agent, message string) {
	w.next.HandleWarningHeader(code, agent, w.hide.in(message))
}
