// Package github writes the workflow commands of GitHub Actions: annotations and folded groups. It also writes
// the job summary.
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
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/printers/internal/report"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/printers/internal/safe"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// maxAnnotations is how many errors GitHub shows for one step.
const maxAnnotations = 10

// annotations gives an ::error command for each failure, on its manifest's file and line if those are known.
func annotations(result *progress.Result, workspace string) []string {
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

// Job puts a run's progress into groups, leaves failures and the summary outside them, and reports the result.
type Job struct {
	Sink plain.Sink
	// Workspace is the root of the repository. SummaryFile may be empty.
	Workspace, SummaryFile string
	inGroup                bool
}

// Show passes a block on. The runner reads the two streams apart, so a group command keeps its place
// only as part of the block that it precedes.
func (j *Job) Show(block plain.Block) {
	mustBeSeen := block.Kind == plain.Failure || block.Kind == plain.Summary
	routine := block.Kind == plain.Info || block.Kind == plain.Progress
	switch {
	case j.inGroup && mustBeSeen:
		block.Lines = append([]string{"::endgroup::"}, block.Lines...)
		j.inGroup = false
	case !j.inGroup && routine:
		block.Lines = append([]string{"::group::Rollout progress"}, block.Lines...)
		j.inGroup = true
	}
	j.Sink(block)
}

// Finish closes the open group, annotates the failures and adds to the job's summary.
func (j *Job) Finish(result *progress.Result) {
	if j.inGroup {
		j.Show(plain.Block{Kind: plain.Summary})
	}
	// The runner takes commands from standard error too, where they do not spoil -o json.
	if commands := annotations(result, j.Workspace); len(commands) > 0 {
		j.Show(plain.Block{Kind: plain.Failure, Lines: commands})
	}
	if j.SummaryFile == "" {
		return
	}
	// Nobody asked for the summary, so its loss must not fail the command.
	if err := report.Append(j.SummaryFile, []byte("\n"+report.Markdown(result))); err != nil {
		j.Show(plain.Block{Kind: plain.Warning, Lines: explain.Sentence("Warning: ", "cannot write the job summary: "+err.Error())})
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
