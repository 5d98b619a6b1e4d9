package preview

import (
	"encoding/json"
	"fmt"
	"slices"
	"strings"

	"github.com/pmezard/go-difflib/difflib"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/diff"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/redact"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

const (
	// contextLines surround each change in a text.
	contextLines = 2
	// maxMatchedLines bounds the part of a text in which common lines are looked for, which takes quadratic time.
	maxMatchedLines = 2000
)

// compare finds the step's changed fields, and with them its action.
func (s *Step) compare() {
	switch {
	case s.leaves(), s.Outcome == progress.DiffUnknown, s.Outcome == progress.DiffUnchanged:
		return
	case s.Live == nil:
		s.Outcome = progress.DiffCreated
		return
	case s.Reply != s.Live:
		s.fields = diff.Fields(s.Live, s.after(), s.Unstructured)
	}
	if s.Reply == nil {
		// What the manifest does not mention stays, or is a default, unless the earlier manifest had it.
		applied := s.LastApplied()
		s.fields = slices.DeleteFunc(s.fields, func(f diff.Field) bool { return f.New == nil && !f.DeclaredIn(applied) })
	}
	switch {
	case s.Outcome != "":
	case len(s.fields) > 0:
		s.Outcome = progress.DiffChanged
	default:
		s.Outcome = progress.DiffUnchanged
		if s.Reply != nil && (apply.Result{Before: s.Live, After: s.Reply}).Changed() {
			s.Reason = "only its last-applied annotation is renewed"
		}
	}
}

// changesAt reports whether a field changes, or one under it.
func (s *Step) changesAt(path ...string) bool {
	return slices.ContainsFunc(s.fields, func(f diff.Field) bool { return f.Path.Under(path...) })
}

// show is the only way by which an object's values reach the output. The session masks the secrets inside them.
func show(object *unstructured.Unstructured, f diff.Field) progress.FieldDiff {
	shown := progress.FieldDiff{Path: f.Path.String(), Action: progress.FieldChanged}
	switch {
	case f.Reordered:
		shown.Action = progress.FieldReordered
	case f.Old == nil:
		shown.Action = progress.FieldAdded
	case f.New == nil:
		shown.Action = progress.FieldRemoved
	}
	oldText, _ := f.Old.(string)
	newText, _ := f.New.(string)
	switch {
	case !f.Reordered && redact.HidesField(object, f.Path, f.Old, f.New):
		shown.Hidden = true
	case f.Path.Under("binaryData"):
	case strings.Contains(oldText+newText, "\n"):
		shown.Lines = lineDiff(oldText, newText)
	default:
		shown.Old = spell(f.Old)
		shown.New = spell(f.New)
	}
	return shown
}

// spell is empty for a structure, in which a secret could be anywhere.
func spell(value any) string {
	if value == nil || isStructure(value) {
		return ""
	}
	var text strings.Builder
	encoder := json.NewEncoder(&text)
	encoder.SetEscapeHTML(false)
	_ = encoder.Encode(value) // it was decoded from JSON
	return strings.TrimSpace(text.String())
}

func isStructure(value any) bool {
	switch value := value.(type) {
	case map[string]any:
		return true
	case []any:
		return slices.ContainsFunc(value, isStructure)
	}
	return false
}

func lineDiff(oldText, newText string) (lines []string) {
	old, next := slices.Collect(strings.Lines(oldText)), slices.Collect(strings.Lines(newText))
	// Most of a long text is the same at its start and its end.
	head, tail := 0, 0
	for head < min(len(old), len(next)) && old[head] == next[head] {
		head++
	}
	for tail < min(len(old), len(next))-head && old[len(old)-1-tail] == next[len(next)-1-tail] {
		tail++
	}
	head, tail = max(0, head-contextLines), max(0, tail-contextLines)
	old, next = old[head:len(old)-tail], next[head:len(next)-tail]

	groups := [][]difflib.OpCode{{{Tag: 'r', I2: len(old), J2: len(next)}}}
	if max(len(old), len(next)) <= maxMatchedLines {
		groups = difflib.NewMatcher(old, next).GetGroupedOpCodes(contextLines)
	}
	add := func(mark string, texts []string) {
		for _, text := range texts {
			lines = append(lines, mark+strings.TrimSuffix(text, "\n"))
		}
	}
	for _, group := range groups {
		if start := head + group[0].J1; start > 0 {
			lines = append(lines, fmt.Sprintf("@@ line %d", start+1))
		}
		for _, edit := range group {
			if edit.Tag == 'e' {
				add(" ", old[edit.I1:edit.I2])
				continue
			}
			add("-", old[edit.I1:edit.I2])
			add("+", next[edit.J1:edit.J2])
		}
	}
	return lines
}
