package printers

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/printers/internal/explain"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/printers/internal/plain"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/printers/internal/safe"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// jsonPrinter writes each event as one line, in one write.
type jsonPrinter struct {
	streams        *streams
	quiet, verbose bool
	silence        plain.Silence
	err            error
}

func (p *jsonPrinter) Print(event progress.Event) {
	switch {
	case event.Type == progress.EventResult:
		// Whoever pipes the events into a program should still see why the command failed.
		if event.Result.Outcome != progress.Succeeded {
			p.streams.show(plain.Block{Kind: plain.Failure, Lines: explain.Sentence("error: ", event.Result.Message)})
		}
	case p.quiet,
		event.Type == progress.EventDebug && !p.verbose,
		event.Type == progress.EventWaiting && !p.silence.TooLong(event.Time):
		return
	}
	p.silence.Break(event.Time)

	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(event); err != nil {
		p.err = fmt.Errorf("cannot encode a %s event: %w", event.Type, err)
		return
	}
	p.streams.out.write(string(safe.JSON(line.Bytes())))
}

func (p *jsonPrinter) Close() error { return errors.Join(p.err, p.streams.Close()) }
