package health

import (
	"slices"
	"strings"
	"unicode"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
)

type condition = kube.Condition

// status is an object's status, or a part of it that has conditions of its own.
type status struct {
	object     *unstructured.Unstructured
	fields     kinds.Fields
	conditions []condition
	// hasGeneration says that it has an observedGeneration, and stale that this is an earlier one.
	hasGeneration, stale bool
}

func statusOf(object *unstructured.Unstructured) *status {
	return partOf(object, kinds.FieldsOf(object).Part("status"))
}

func partOf(object *unstructured.Unstructured, fields map[string]any) *status {
	observed, dated := kube.ObservedGeneration(fields, object)
	conditions := kube.ConditionsIn(fields, object)
	return &status{object: object, fields: fields, conditions: conditions, hasGeneration: dated, stale: dated && observed < object.GetGeneration()}
}

func (s *status) spec() kinds.Fields { return kinds.FieldsOf(s.object).Part("spec") }

// isSilent reports whether no controller has written the status. The Gateway API's CRDs give it a default, whose
// conditions are dated 1970.
func (s *status) isSilent() bool {
	isWritten := func(c condition) bool { return c.Changed.Unix() != 0 }
	hasOnlyDefaults := len(s.conditions) > 0 && !slices.ContainsFunc(s.conditions, isWritten)
	return isEmpty(map[string]any(s.fields)) || hasOnlyDefaults
}

// isBehind reports whether the whole status describes an earlier generation. Without an observedGeneration of its
// own, it goes by the conditions. byExpression makes any stale one count, since an expression may read any field.
func (s *status) isBehind(byExpression bool) bool {
	if s.hasGeneration {
		return s.stale
	}
	stale := where(s.conditions, func(c condition) bool { return c.Stale })
	if len(stale) == 0 || slices.ContainsFunc(s.conditions, isCurrent) {
		return false
	}
	return byExpression || slices.ContainsFunc(stale, isAboutSpec)
}

// find returns the first of these types of condition that is there, or the zero value. Of a type that is there several
// times, as in a list that is kept as a history, it returns the latest.
func (s *status) find(types ...string) (found condition) {
	for _, wanted := range types {
		for _, c := range s.conditions {
			isLatest := found.Type == "" || c.Changed.After(found.Changed)
			if c.Type == wanted && isLatest {
				found = c
			}
		}
		if found.Type != "" {
			break
		}
	}
	return found
}

// listConditions names each condition's status and reason.
func (s *status) listConditions() string {
	var list []string
	for _, c := range s.conditions {
		c.Message = ""
		list = append(list, c.String())
	}
	return strings.Join(list, ", ")
}

// text is the first of these fields that holds some.
func text(fields map[string]any, names ...string) string {
	for _, name := range names {
		if value, _ := fields[name].(string); value != "" {
			return value
		}
	}
	return ""
}

// count is the first of these fields that holds a number.
func count(fields map[string]any, names ...string) (n int64, ok bool) {
	for _, name := range names {
		if n, ok = fields[name].(int64); ok {
			break
		}
	}
	return n, ok
}

// isEmpty reports whether a value holds nothing but empty maps and lists, as the defaults of a CRD can.
func isEmpty(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		for _, field := range value {
			if !isEmpty(field) {
				return false
			}
		}
		return true
	case []any:
		return len(value) == 0
	}
	return value == nil || value == ""
}

func isCurrent(c condition) bool { return c.Dated && !c.Stale }

func where(conditions []condition, matches func(condition) bool) []condition {
	return slices.DeleteFunc(slices.Clone(conditions), func(c condition) bool { return !matches(c) })
}

// phrase is a name or a sentence as lower-case words, so that "ApplyFailed", "APPLY_FAILED" and "apply failed" are alike.
type phrase []string

func phraseOf(text string) phrase {
	var spaced strings.Builder
	letters := []rune(text)
	for i, letter := range letters {
		if i > 0 && unicode.IsUpper(letter) {
			endsAcronym := i+1 < len(letters) && unicode.IsLower(letters[i+1])
			if unicode.IsLower(letters[i-1]) || endsAcronym {
				spaced.WriteByte(' ')
			}
		}
		spaced.WriteRune(unicode.ToLower(letter))
	}
	words := strings.FieldsFunc(spaced.String(), func(letter rune) bool { return !unicode.IsLetter(letter) })
	return strings.Fields(compounds.Replace(" " + strings.Join(words, " ")))
}

// compounds turns expressions such as "not found" into one word. The leading space anchors each at the start of a word.
var compounds = strings.NewReplacer(
	" not found", " notfound", " up to date", " uptodate", " out of sync", " outofsync", " in sync", " insync", " in progress", " inprogress",
	" timed out", " timeout", " back off", " backoff", " fail over", " failover", " failing over", " failover", " no errors", " ok", " no error", " ok",
	" not required", " disabled", " not enabled", " disabled", " not configured", " disabled", " not applicable", " disabled",
	" could not", " cannot", " rolling out", " inprogress", " scaled to zero", " paused",
)

// vocabulary is a set of words that mean the same to us.
type vocabulary []string

var (
	errorWords vocabulary = strings.Fields(`abort aborted bad broken cannot conflict conflicted crash crashed crashing denied err error
		errored errors exceeded exception fail failed failing failure failures fatal faulted forbidden illegal incompatible invalid
		malformed misconfigured misconfiguration refused rejected terminal unable unauthorized unrecoverable unsuccessful unsupported`)
	// degradedWords are those for errors that operators also use while all is merely starting.
	degradedWords vocabulary = strings.Fields(`backoff critical degraded expired lost missing notfound red stalled stuck timeout
		unhealthy unreachable`)
	progressWords vocabulary = strings.Fields(`applying awaiting binding bootstrapping building cloning configuring connecting creating
		deleting deploying downloading draining failover finalising finalizing importing init initialising initializing inprogress installing issuing launching
		loading migrating modifying new outofsync pending preparing processing progressing promoting provisioning queued rebalancing
		reconciling reconfiguring recovering requested resizing restarting restoring resuming retrying rolling scaling scheduling starting
		stopping submitted syncing terminating unavailable uninitialized unready updating upgrading uploading validating verifying
		wait waiting`)
	// readyWords say that something works, and doneWords that a step has been taken, which need not be the last.
	readyWords vocabulary = strings.Fields(`available complete completed healthy insync ready reconciled succeeded success successful
		synced synchronized uptodate`)
	doneWords vocabulary = strings.Fields(`accepted active admitted applied bound configured connected created deployed done enabled
		established finished green installed issued ok online operational programmed provisioned resolved running serving stable
		up valid validated`)
	// idleWords say that something is not meant to work now.
	idleWords     vocabulary = strings.Fields(`disabled hibernated hibernating paused skipped stopped suspended`)
	pauseWords    vocabulary = strings.Fields(`hibernate hibernated hibernation pause paused suspend suspended`)
	negationWords vocabulary = strings.Fields(`no non not partial partially without`)
)

// has reports whether any of the phrase's words is in one of the vocabularies.
func (p phrase) has(vocabularies ...vocabulary) bool {
	return slices.ContainsFunc(vocabularies, func(v vocabulary) bool {
		return slices.ContainsFunc(p, func(word string) bool { return slices.Contains(v, word) })
	})
}

// hasOnly reports whether each of the phrase's words is in one of the vocabularies.
func (p phrase) hasOnly(vocabularies ...vocabulary) bool {
	return !slices.ContainsFunc(p, func(word string) bool { return !phrase{word}.has(vocabularies...) })
}

// deniesReadiness reports whether the phrase is one such as "not ready" or "partially available".
func (p phrase) deniesReadiness() bool { return p.has(negationWords) && p.has(readyWords) }

// hasActivity reports whether a word names something that is going on, as in "setting up".
func (p phrase) hasActivity() bool {
	return slices.ContainsFunc(p, func(word string) bool { return strings.HasSuffix(word, "ing") && !slices.Contains(doneWords, word) })
}

// last is the phrase's last word. In a condition's type, such as DatabaseReady, it says what true means.
func (p phrase) last() phrase { return p[max(0, len(p)-1):] }
