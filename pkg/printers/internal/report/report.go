// Package report renders a run's result in the formats of --report, and writes it to a file.
package report

import (
	"bytes"
	"encoding/json"
	"time"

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
