package printers

import (
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/printers/internal/report"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// NewReport returns a printer that writes the run's result to a file, whatever the outcome. The spec is
// KIND=FILE, where KIND is json, junit, markdown, metrics or text.
//
// It checks that the file can be written, but changes nothing until the result comes. Its error has the
// outcome [progress.Invalid].
func NewReport(spec string) (Printer, error) {
	formats := report.Formats()
	kinds := strings.Join(slices.Sorted(maps.Keys(formats)), ", ")
	kind, path, _ := strings.Cut(spec, "=")
	if path == "" {
		return nil, progress.Errorf(progress.Invalid, "report %q is not KIND=FILE, where KIND is one of %s", spec, kinds)
	}
	if formats[kind] == nil {
		return nil, progress.Errorf(progress.Invalid, "unknown kind of report %q: use one of %s", kind, kinds)
	}
	file, err := report.Check(path)
	if err != nil {
		return nil, progress.Errorf(progress.Invalid, "cannot write the %s report: %w", kind, err)
	}
	return &reportPrinter{kind: kind, format: formats[kind], file: file}, nil
}

type reportPrinter struct {
	kind   string
	format report.Format
	file   report.File
	err    error
}

func (p *reportPrinter) Print(event progress.Event) {
	if event.Type != progress.EventResult {
		return
	}
	if err := p.write(event.Result, event.Time); err != nil {
		p.err = fmt.Errorf("cannot write the %s report: %w", p.kind, err)
	}
}

func (p *reportPrinter) write(result *progress.Result, ended time.Time) error {
	content, err := p.format(result, ended)
	if err != nil {
		return err
	}
	return p.file.Write(content)
}

func (p *reportPrinter) Close() error { return p.err }
