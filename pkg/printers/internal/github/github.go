// Package github writes the workflow commands of GitHub Actions: annotations and folded groups.
package github

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strconv"
	"strings"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/printers/internal/explain"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/printers/internal/plain"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/printers/internal/safe"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// maxAnnotations is how many errors GitHub shows for one step.
const maxAnnotations = 10

// Annotations gives an ::error command for each failure, on its manifest's file and line if those are known.
// The workspace is the root of the repository.
func Annotations(result *progress.Result, workspace string) []string {
	var commands []string
	if explain.Unexplained(result) {
		title := "rollout-watch: " + cmp.Or(string(result.Cause), string(result.Outcome))
		for _, problem := range problemsOf(result) {
			commands = append(commands, annotation(location(problem.source, workspace), title, problem.lines))
		}
	}
	for _, failure := range explain.Failures(result) {
		title := failure.Object.String() + " " + explain.Status(failure)
		lines := append(safe.Lines(failure.Message), explain.Details(failure)...)
		commands = append(commands, annotation(location(failure.Source, workspace), title, lines))
	}
	return commands[:min(len(commands), maxAnnotations)]
}

func annotation(location, title string, lines []string) string {
	message := strings.NewReplacer("%", "%25", "\n", "%0A").Replace(strings.Join(lines, "\n"))
	return "::error " + location + "title=" + property(title) + "::" + message
}

// location is empty unless the source is a file in the repository.
func location(source progress.Source, workspace string) string {
	file := source.File
	if file == "" || file == "stdin" || strings.Contains(file, "://") {
		return ""
	}
	// A step may run in a subdirectory.
	if absolute, err := filepath.Abs(file); err == nil && workspace != "" {
		if file, err = filepath.Rel(workspace, absolute); err != nil || !filepath.IsLocal(file) {
			return ""
		}
	}
	properties := "file=" + property(filepath.ToSlash(file)) + ","
	if source.Line > 0 {
		properties += fmt.Sprintf("line=%d,", source.Line)
	}
	return properties
}

func property(value string) string {
	return strings.NewReplacer("%", "%25", ":", "%3A", ",", "%2C").Replace(safe.Line(value))
}

// Fold puts a run's progress into groups, and leaves failures and the summary outside them.
type Fold struct {
	Sink plain.Sink
	open bool
}

// Show passes a block on. The runner reads the two streams apart, so a group command keeps its place
// only as part of the block that it precedes.
func (f *Fold) Show(block plain.Block) {
	mustBeSeen := block.Kind == plain.Failure || block.Kind == plain.Summary
	routine := block.Kind == plain.Info || block.Kind == plain.Progress
	switch {
	case f.open && mustBeSeen:
		block.Lines = append([]string{"::endgroup::"}, block.Lines...)
		f.open = false
	case !f.open && routine:
		block.Lines = append([]string{"::group::Rollout progress"}, block.Lines...)
		f.open = true
	}
	f.Sink(block)
}

// End closes the group that is open, if any.
func (f *Fold) End() {
	if f.open {
		f.Show(plain.Block{Kind: plain.Summary})
	}
}

// problem is the part of a result's message that is about one place, or about none.
type problem struct {
	source progress.Source
	lines  []string
}

// place is how each line about invalid input starts: "app.yaml:12 (document 2): ".
var place = regexp.MustCompile(`^(.+?)(?::(\d+))?(?: \(document \d+\))?: `)

func problemsOf(result *progress.Result) (problems []problem) {
	for _, line := range safe.Lines(result.Message) {
		var source progress.Source
		if result.Outcome == progress.Invalid {
			source = sourceOf(line)
		}
		if source.File != "" || len(problems) == 0 {
			problems = append(problems, problem{source: source})
		}
		last := &problems[len(problems)-1]
		last.lines = append(last.lines, line)
	}
	return problems
}

// sourceOf asks for an existing file, because other messages have colons too.
func sourceOf(line string) progress.Source {
	found := place.FindStringSubmatch(line)
	if found == nil {
		return progress.Source{}
	}
	if info, err := os.Stat(found[1]); err != nil || !info.Mode().IsRegular() {
		return progress.Source{}
	}
	number, _ := strconv.Atoi(found[2]) // 0 if there is none
	return progress.Source{File: found[1], Line: number}
}
