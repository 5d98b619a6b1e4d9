package report

import (
	"fmt"
	"strings"
	"unicode"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/printers/internal/explain"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/printers/internal/safe"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// GitHub drops a job summary of more than 1 MiB.
const (
	maxMarkdownRows     = 200
	maxMarkdownFailures = 20
)

// Markdown renders a result for a job summary or a comment. Messages and logs appear only in code blocks.
func Markdown(result *progress.Result) string {
	sections := runSections
	if result.Diff != nil {
		sections = diffSections
	}
	return strings.Join(sections(result), "\n\n") + "\n"
}

// opening is the heading, and then the context and the release if the result names them.
func opening(result *progress.Result, mark, headline string) []string {
	sections := []string{fmt.Sprintf("### %s %s", mark, inline(strings.TrimSpace("rollout-watch "+result.Action)+headline))}
	var where []string
	if result.Context != "" {
		where = append(where, "Context: "+result.Context)
	}
	if release := result.Release; release != nil {
		text := "Release: " + release.Name
		if release.Revision > 0 {
			text += fmt.Sprintf(", revision %d (%s)", release.Revision, release.Status)
		}
		where = append(where, text)
	}
	if len(where) > 0 {
		sections = append(sections, inline(strings.Join(where, " · ")))
	}
	return sections
}

func runSections(result *progress.Result) []string {
	mark := "❌"
	if result.Outcome == progress.Succeeded {
		mark = "✅"
	}
	sections := opening(result, mark, " "+explain.Headline(result))
	if len(result.Workloads) > 0 {
		sections = append(sections, workloadTable(result.Workloads))
	}
	onlyMessage := len(result.Workloads) == 0 && result.Outcome == progress.Succeeded
	if onlyMessage || hasCaveats(result) {
		sections = append(sections, fenced(safe.Lines(result.Message)))
	}
	if len(result.Gates) > 0 {
		sections = append(sections, gateTable(result.Gates))
	}

	if explain.Unexplained(result) {
		sections = append(sections, fenced(explain.Sentence("error: ", result.Message)))
	}
	names := explain.NamesOf(result)
	failures := explain.Failures(result)
	for _, failure := range failures[:min(len(failures), maxMarkdownFailures)] {
		sections = append(sections, fenced(explain.Failure(failure, names)))
	}
	if rest := len(failures) - maxMarkdownFailures; rest > 0 {
		sections = append(sections, fmt.Sprintf("The log explains %d more.", rest))
	}
	if state := explain.FinalState(result); len(state) > 0 {
		sections = append(sections, fenced(state))
	}
	return sections
}

func workloadTable(workloads []progress.Workload) string {
	rows := []string{"| Workload | Namespace | Outcome | Pods | Time | Slowest pod |", "|---|---|---|---|--:|---|"}
	for _, w := range explain.Ranked(workloads)[:min(len(workloads), maxMarkdownRows)] {
		cells := []string{w.Object.String(), w.Object.Namespace, explain.Status(w), explain.Counts(w), w.Duration.String(), ""}
		if w.Timing != nil {
			cells[len(cells)-1] = explain.Timing(w.Timing)
		}
		for i := range cells {
			cells[i] = inline(cells[i])
		}
		rows = append(rows, "| "+strings.Join(cells, " | ")+" |")
	}
	if rest := len(workloads) - maxMarkdownRows; rest > 0 {
		rows = append(rows, fmt.Sprintf("| and %d more | | | | | |", rest))
	}
	return strings.Join(rows, "\n")
}

// gateTable leaves out the answers, which may hold links. The one that failed the run follows in a code block.
func gateTable(gates []progress.Gate) string {
	rows := []string{"| Gate | Outcome | Time |", "|---|---|--:|"}
	for _, gate := range gates {
		rows = append(rows, fmt.Sprintf("| %s | %s | %s |", inline(gate.Name), inline(explain.Status(explain.AsWorkload(gate))), gate.Duration))
	}
	return strings.Join(rows, "\n")
}

// inline escapes with character references, which no dialect reads as syntax, even in a table.
func inline(text string) string {
	var escaped strings.Builder
	for _, r := range safe.Line(text) {
		if r > unicode.MaxASCII || unicode.IsLetter(r) || unicode.IsDigit(r) || strings.ContainsRune(" .,:/-()", r) {
			escaped.WriteRune(r)
		} else {
			fmt.Fprintf(&escaped, "&#%d;", r)
		}
	}
	return escaped.String()
}

// fenced uses a fence that no line can close.
func fenced(lines []string) string {
	text := strings.Join(lines, "\n")
	fence := "```"
	for strings.Contains(text, fence) {
		fence += "`"
	}
	return fence + "text\n" + text + "\n" + fence
}

// A comment on GitHub holds 65,536 characters. These bound each list of findings or effects, and the changes.
const (
	maxListBytes    = 6_000
	maxChangesBytes = 32_000
)

// diffSections render a diff as a comment on a pull request: the verdict first, and the fields folded.
func diffSections(result *progress.Result) []string {
	d := result.Diff
	mark := "✅"
	if len(d.Failures) > 0 {
		mark = "❌"
	} else if len(d.Warnings)+len(d.NotChecked) > 0 {
		mark = "⚠️"
	}
	sections := opening(result, mark, ": "+strings.ReplaceAll(result.Message, ";", ","))
	names := explain.NamesOf(result)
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
	return sections
}
