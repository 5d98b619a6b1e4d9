// Package report renders a run's result in the formats of --report, and writes it to a file.
package report

import (
	"bytes"
	"encoding/json"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/printers/internal/explain"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/printers/internal/safe"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Format renders the result of a run that ended at the given time.
type Format func(result *progress.Result, ended time.Time) ([]byte, error)

// Formats gives every format by its name.
func Formats() map[string]Format {
	return map[string]Format{"json": asJSON, "junit": asJUnit, "markdown": Markdown, "metrics": asMetrics, "text": asText}
}

func asJSON(result *progress.Result, _ time.Time) ([]byte, error) {
	var content bytes.Buffer
	encoder := json.NewEncoder(&content)
	encoder.SetEscapeHTML(false)
	encoder.SetIndent("", "  ")
	err := encoder.Encode(result)
	return safe.JSON(content.Bytes()), err
}

// textLimit is what Kubernetes keeps of a termination message. It would drop the beginning, which says most.
const textLimit = 4096

// asText is the plain explanation of a run, shortened to fit textLimit: the logs give way first, and then the end.
func asText(result *progress.Result, _ time.Time) ([]byte, error) {
	if result.Diff != nil {
		return diffText(result), nil
	}
	logLines := 0
	for _, failure := range explain.Failures(result) {
		if failure.Log != nil {
			logLines = max(logLines, len(failure.Log.Lines))
		}
	}
	text := textWith(result, logLines)
	for len(text) > textLimit && logLines > 1 {
		logLines = logLines * 3 / 4
		text = textWith(result, logLines)
	}
	if len(text) > textLimit {
		const mark = "[... cut ...]\n"
		// No line is cut in two, since its first half could be another command than the whole.
		end := strings.LastIndexByte(text[:textLimit-len(mark)], '\n') + 1
		text = text[:end] + mark
	}
	return []byte(text), nil
}

func textWith(result *progress.Result, logLines int) string {
	var lines []string
	if result.Outcome == progress.Succeeded {
		lines = slices.Concat(explain.Sentence("", result.Message), explain.Summary(result, false))
	} else if explain.Unexplained(result) {
		lines = explain.Sentence("error: ", result.Message)
	}
	names := explain.NamesOf(result)
	for _, failure := range explain.Failures(result) {
		if failure.Log != nil && len(failure.Log.Lines) > logLines {
			log := *failure.Log
			cut := len(log.Lines) - logLines
			log.Lines = append([]string{fmt.Sprintf("[... %d lines cut ...]", cut)}, log.Lines[cut:]...)
			failure.Log = &log
		}
		lines = append(lines, explain.Failure(failure, names)...)
	}
	return strings.Join(append(lines, explain.FinalState(result)...), "\n") + "\n"
}
