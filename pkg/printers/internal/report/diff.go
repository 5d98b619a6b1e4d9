package report

import (
	"fmt"
	"slices"
	"strings"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/printers/internal/explain"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// A comment on GitHub holds 65,536 characters. These bound each list of findings or effects, and the changes.
const (
	maxListBytes    = 6_000
	maxChangesBytes = 32_000
)

// diffMarkdown renders a diff as a comment on a pull request: the verdict first, and the fields folded.
func diffMarkdown(result *progress.Result) []byte {
	d := result.Diff
	mark := "✅"
	if len(d.Failures) > 0 {
		mark = "❌"
	} else if len(d.Warnings)+len(d.NotChecked) > 0 {
		mark = "⚠️"
	}
	summary := strings.ReplaceAll(result.Message, ";", ",")
	sections := []string{fmt.Sprintf("### %s %s: %s", mark, inline("rollout-watch "+result.Action), inline(summary))}
	if where := contextLine(result); where != "" {
		sections = append(sections, where)
	}
	names := explain.DiffNames(result)
	addList := func(heading string, lines []string) {
		if len(lines) > 0 {
			sections = append(sections, "**"+heading+"**", fenced(shortened(lines, maxListBytes)))
		}
	}
	addList("What would fail", findingLines("", d.Failures, names))
	addList("Warnings", findingLines("", d.Warnings, names))
	addList("What it means", explain.Effects(d, names))
	addList("Not checked", findingLines("", d.NotChecked, names))
	if changes := explain.Changes(d, names, false); len(changes) > 0 {
		block := strings.Replace(fenced(shortened(changes, maxChangesBytes)), "`text\n", "`diff\n", 1)
		sections = append(sections, "<details><summary>Changes</summary>", block, "</details>")
	}
	return []byte(strings.Join(sections, "\n\n") + "\n")
}

// diffText is the verdict of a diff, without its fields.
func diffText(result *progress.Result) []byte {
	d := result.Diff
	names := explain.DiffNames(result)
	lines := slices.Concat(explain.Sentence("", result.Message), findingLines("error: ", d.Failures, names),
		findingLines("Warning: ", d.Warnings, names), findingLines("Not checked: ", d.NotChecked, names), explain.Effects(d, names))
	const roomForMark = 100
	return []byte(strings.Join(shortened(lines, textLimit-roomForMark), "\n") + "\n")
}

func findingLines(prefix string, findings []progress.Finding, names *explain.Names) (lines []string) {
	for _, finding := range findings {
		lines = append(lines, explain.Finding(prefix, finding, names)...)
	}
	return lines
}

// shortened keeps the first lines that fit, and counts the rest.
func shortened(lines []string, limit int) []string {
	for i, line := range lines {
		if limit -= len(line) + 1; limit < 0 {
			return append(lines[:i:i], fmt.Sprintf("[... %d more lines are in the log ...]", len(lines)-i))
		}
	}
	return lines
}
