package github

import (
	"os"
	"regexp"
	"strconv"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/printers/internal/safe"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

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
