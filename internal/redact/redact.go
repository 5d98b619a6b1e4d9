// Package redact keeps secrets out of everything that a run prints, reports or records.
//
// A run has one [Redactor], which is told the objects and values that the run handles. The session passes every
// event, result and recorded entry through [Output], which hides Secret data and the credentials in URLs.
//
// The errors of the API server, of Helm and of Kustomize quote much more, such as whole patches. Whoever receives one
// cleans it with [Redactor.Text], which also hides env values and Helm values.
package redact

import (
	"encoding/base64"
	"encoding/json"
	"net/url"
	"reflect"
	"regexp"
	"strconv"
	"strings"
	"sync"
	"unicode"
	"unicode/utf8"

	"k8s.io/apimachinery/pkg/util/sets"
)

const mask = "[redacted]"

// Short texts turn up inside ordinary words, so masking them everywhere would garble a message and betray them.
const (
	shortestSecret = 4
	shortestValue  = 6
	// shortestInsideWord is the length from which a secret is masked even in the middle of a word.
	shortestInsideWord = 8
)

// origin is where a hidden text comes from, which decides where it is masked.
type origin int

const (
	// credential is a token or password of the run's own, or the data of the Secret that a request is about.
	credential origin = iota
	secretData
	// confidentialValue is a Helm value under a key such as "password".
	confidentialValue
	envValue
	// helmValue is any Helm value. It may be on its way into a Secret.
	helmValue
)

type hidden struct {
	text   string
	origin origin
}

// spelling is one form in which a message can hold a hidden text.
type spelling struct {
	hidden
	spelled string
}

// Redactor learns what to hide as a run goes on. It is safe for concurrent use, and its zero value is ready.
type Redactor struct {
	parent *Redactor

	mu    sync.RWMutex
	known sets.Set[hidden]
	// byPrefix holds the spellings by their first shortestSecret bytes.
	byPrefix map[string][]spelling
	// names are the names, namespaces and images of the run's objects, which anyone can read.
	names sets.Set[string]
	// rendered is true once it is known which Helm values go into Secrets.
	rendered bool
}

func (r *Redactor) add(from origin, texts ...string) {
	r.mu.Lock()
	defer r.mu.Unlock()
	if r.known == nil {
		r.known = sets.New[hidden]()
		r.byPrefix = map[string][]spelling{}
	}
	var shortest int
	switch from {
	case credential:
		shortest = 1
	case secretData:
		shortest = shortestSecret
	default:
		shortest = shortestValue
	}
	for _, text := range texts {
		entry := hidden{text, from}
		if r.known.Has(entry) || len(text) < shortest || !utf8.ValidString(text) {
			continue
		}
		r.known.Insert(entry)
		for _, spelled := range spellings(text) {
			prefix := spelled[:min(len(spelled), shortestSecret)]
			r.byPrefix[prefix] = append(r.byPrefix[prefix], spelling{entry, spelled})
		}
	}
}

// spellings lists the forms in which a message can hold a text: as it is, encoded, line by line, and escaped.
func spellings(text string) []string {
	forms := sets.New(text, base64.StdEncoding.EncodeToString([]byte(text)), url.QueryEscape(text))
	for line := range strings.Lines(text) {
		if line = strings.TrimSpace(line); len(line) >= shortestSecret {
			forms.Insert(line)
		}
	}
	// A quoted object holds its last-applied annotation, in which the values are quoted once more.
	for range 2 {
		for _, form := range forms.UnsortedList() {
			asJSON, _ := json.Marshal(form) // a string always can be
			for _, quoted := range []string{strconv.Quote(form), string(asJSON)} {
				forms.Insert(quoted[1 : len(quoted)-1])
			}
		}
	}
	return forms.UnsortedList()
}

// Text cleans a message from another program, which may quote what it was given. Cleaning it twice does no harm.
func (r *Redactor) Text(message string) string {
	return r.hide(URLs(inErrors.hide(message)), (*Redactor).hidesInErrors)
}

// commonplace matches what a Secret may hold, but is everywhere else too: a switch or a port number.
var commonplace = regexp.MustCompile(`^(?i:true|false|null|none|\d{1,5})$`)

func (r *Redactor) hidesEverywhere(s spelling, isWord bool) bool {
	if s.origin > secretData || len(s.spelled) < shortestSecret || commonplace.MatchString(s.spelled) {
		return false
	}
	standsOut := isWord || len(s.spelled) >= shortestInsideWord
	return standsOut && !r.isPartOfName(s.spelled)
}

func (r *Redactor) hidesInErrors(s spelling, isWord bool) bool {
	switch s.origin {
	case credential:
		return isWord || len(s.spelled) >= shortestSecret
	case secretData:
		return r.hidesEverywhere(s, isWord)
	case confidentialValue:
		return true
	case envValue:
		return !r.isPartOfName(s.text)
	default:
		mayBeSecret := !r.rendered || r.isPartOf(s.text, secretData) || r.isPartOf(s.text, envValue)
		return mayBeSecret && !r.isPartOfName(s.text)
	}
}

func (r *Redactor) isPartOfName(text string) bool {
	for name := range r.names {
		if strings.Contains(name, strings.TrimSpace(text)) {
			return true
		}
	}
	return false
}

func (r *Redactor) isPartOf(text string, from origin) bool {
	for other := range r.known {
		if other.origin == from && strings.Contains(other.text, strings.TrimSpace(text)) {
			return true
		}
	}
	return false
}

// rule decides whether a spelling that was found is masked. isWord is true if no letter or digit touches it.
type rule func(r *Redactor, s spelling, isWord bool) bool

// hide finds all spellings before it masks any, so that masking one cannot leave a part of another behind.
func (r *Redactor) hide(message string, hides rule) string {
	pieces := strings.Split(message, mask)
	for i, piece := range pieces {
		var clean strings.Builder
		maskedUpTo := 0
		for at := range len(piece) {
			end := r.endOfHidden(piece, at, hides)
			if at >= maskedUpTo && end > at {
				clean.WriteString(mask)
			} else if at >= maskedUpTo {
				clean.WriteByte(piece[at])
			}
			maskedUpTo = max(maskedUpTo, end)
		}
		pieces[i] = clean.String()
	}
	return strings.Join(pieces, mask)
}

// endOfHidden is the end of the longest hidden text that starts at an offset, or 0 if none does.
func (r *Redactor) endOfHidden(text string, at int, hides rule) (end int) {
	if r.parent != nil {
		end = r.parent.endOfHidden(text, at, hides)
	}
	r.mu.RLock()
	defer r.mu.RUnlock()
	for length := 1; length <= min(shortestSecret, len(text)-at); length++ {
		for _, s := range r.byPrefix[text[at:at+length]] {
			if rest, found := strings.CutPrefix(text[at:], s.spelled); found {
				before, _ := utf8.DecodeLastRuneInString(text[:at])
				after, _ := utf8.DecodeRuneInString(rest)
				if hides(r, s, !inWord(before) && !inWord(after)) {
					end = max(end, at+len(s.spelled))
				}
			}
		}
	}
	return end
}

func inWord(c rune) bool { return unicode.IsLetter(c) || unicode.IsDigit(c) }

// identifiers are the fields that programs match on. They hold names or fixed words, and are never masked.
var identifiers = sets.New("Group", "Kind", "Namespace", "Name", "Pod", "Container", "Node", "Image", "Context",
	"Action", "DryRun", "Status", "Phase", "Type", "Hash", "File")

// Output returns a deep copy of an event, a result or a recorded entry, with the Secret data and the credentials in
// all of its texts masked.
func Output[T any](r *Redactor, value T) T {
	r.maskValue(reflect.ValueOf(&value).Elem())
	return value
}

// maskValue replaces what a pointer, slice or map leads to with a copy before it changes it.
func (r *Redactor) maskValue(value reflect.Value) {
	switch kind := value.Kind(); {
	case value.IsZero():
	case value.Type() == reflect.TypeFor[string](): // A named string type holds constants.
		value.SetString(r.hide(URLs(value.String()), (*Redactor).hidesEverywhere))
	case kind == reflect.Struct:
		for i := range value.NumField() {
			field := value.Field(i)
			isIdentifier := field.Kind() == reflect.String && identifiers.Has(value.Type().Field(i).Name)
			if field.CanSet() && !isIdentifier {
				r.maskValue(field)
			}
		}
	case kind == reflect.Pointer:
		value.Set(r.maskedCopy(value.Elem()).Addr())
	case kind == reflect.Slice:
		value.Set(reflect.AppendSlice(reflect.MakeSlice(value.Type(), 0, value.Len()), value))
		for i := range value.Len() {
			r.maskValue(value.Index(i))
		}
	case kind == reflect.Map:
		masked := reflect.MakeMapWithSize(value.Type(), value.Len())
		for key, element := range value.Seq2() {
			masked.SetMapIndex(key, r.maskedCopy(element))
		}
		value.Set(masked)
	}
}

func (r *Redactor) maskedCopy(value reflect.Value) reflect.Value {
	masked := reflect.New(value.Type()).Elem()
	masked.Set(value)
	r.maskValue(masked)
	return masked
}
