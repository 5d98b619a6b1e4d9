// Package printers shows the events of a run: as plain lines, a live view or JSON, and in report files.
//
// [New] gives the printer for a program's standard streams, [NewReport] one for a file, and [Multi] joins them.
// Pass a printer's Print method as the run's event callback, and close it when the run has returned.
//
// Text from the cluster stays text in every printer: it cannot control a terminal or a CI runner, or break a
// report's syntax.
package printers

import (
	"cmp"
	"errors"
	"fmt"
	"io"
	"maps"
	"runtime"
	"slices"
	"strings"
	"syscall"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/printers/internal/explain"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/printers/internal/github"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/printers/internal/live"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/printers/internal/plain"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/printers/internal/report"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/printers/internal/safe"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Printer shows the events of one run. Its methods must be called one at a time.
type Printer interface {
	// Print shows an event. It cannot fail, because trouble with the output must not stop a run half way.
	Print(progress.Event)
	// Close restores the terminal, and returns what went wrong with writing. A reader that has gone away,
	// as after "| head", is no error; the program must handle SIGPIPE to survive that.
	Close() error
}

// Options describe a program's output.
type Options struct {
	// Out gets progress, ErrOut warnings and errors. Nil discards.
	Out, ErrOut io.Writer
	// Format is "plain", "live" or "json". Empty is live on a terminal, and plain elsewhere.
	// Live too gives way to plain unless Out is an *os.File of a capable terminal.
	Format string
	// Quiet prints only the result.
	Quiet bool
	// Verbose prints every step of every pod, and debug events.
	Verbose bool
	// Timestamps starts each plain line with the time of its event.
	Timestamps bool
	// Environ is the environment, as from os.Environ. It tells what the terminal can do (TERM, NO_COLOR), and
	// whether this is a CI job (CI, GITHUB_ACTIONS).
	Environ []string
}

// New returns the printer that the options ask for. Its error has the outcome [progress.Invalid].
func New(options Options) (Printer, error) {
	if !slices.Contains([]string{"", "plain", "live", "json"}, options.Format) {
		return nil, progress.Errorf(progress.Invalid, "unknown output format %q: use plain, live or json", options.Format)
	}
	p := &streamPrinter{out: stream{writer: options.Out}, errOut: stream{writer: options.ErrOut}}
	sink := p.show
	if options.getenv("GITHUB_ACTIONS") == "true" {
		p.job = &github.Job{Sink: p.show, Workspace: options.getenv("GITHUB_WORKSPACE"), SummaryFile: options.getenv("GITHUB_STEP_SUMMARY")}
		sink = p.job.Show
	}
	lines := plain.Options{Quiet: options.Quiet, Verbose: options.Verbose, Timestamps: options.Timestamps}
	switch terminal, isTerminal := live.Terminal(options.Out); {
	case options.Format == "json":
		p.print = p.asJSON(lines)
	case isTerminal && options.wantsLive():
		p.live = live.New(terminal, options.ErrOut, options.Environ, lines, p.show)
		p.print = p.live.Print
	default:
		p.print = plain.New(lines, sink).Print
	}
	return p, nil
}

func (o Options) wantsLive() bool {
	if o.Quiet || o.getenv("TERM") == "dumb" {
		return false
	}
	// Some CI systems give a job a terminal, and keep every frame in its log.
	inCI := !slices.Contains([]string{"", "0", "false"}, o.getenv("CI"))
	liveByDefault := o.Format == "" && !o.Timestamps && !inCI
	return o.Format == "live" || liveByDefault
}

func (o Options) getenv(name string) string {
	for _, entry := range slices.Backward(o.Environ) {
		if value, ok := strings.CutPrefix(entry, name+"="); ok {
			return value
		}
	}
	return ""
}

// Multi returns a printer that passes everything on to each of the given ones, in order.
func Multi(printers ...Printer) Printer { return multi(printers) }

type multi []Printer

func (m multi) Print(event progress.Event) {
	for _, printer := range m {
		printer.Print(event)
	}
}

func (m multi) Close() error {
	var errs []error
	for _, printer := range m {
		errs = append(errs, printer.Close())
	}
	return errors.Join(errs...)
}

// streamPrinter prints to a program's standard output and standard error.
type streamPrinter struct {
	out, errOut stream
	print       func(progress.Event)
	// live is nil in the other formats, and job outside GitHub Actions.
	live *live.Printer
	job  *github.Job
}

func (p *streamPrinter) Print(event progress.Event) {
	p.print(event)
	if p.job != nil && event.Type == progress.EventResult {
		p.job.Finish(event.Result)
	}
}

// Close reports lost output. Trouble with standard error has nowhere to be reported.
func (p *streamPrinter) Close() error {
	if p.live != nil {
		p.live.Hide()
	}
	if p.out.err == nil || readerLeft(p.out.err) {
		return nil
	}
	return fmt.Errorf("cannot write the output: %w", p.out.err)
}

func (p *streamPrinter) show(block plain.Block) {
	if block.IsDiagnostic() {
		p.errOut.write(block.String())
	} else {
		p.out.write(block.String())
	}
}

// asJSON writes each event as one line, in one write.
func (p *streamPrinter) asJSON(options plain.Options) func(progress.Event) {
	var silence plain.Silence
	return func(event progress.Event) {
		switch {
		case event.Type == progress.EventResult:
			// Whoever pipes the events into a program should still see why the command failed.
			if event.Result.Outcome != progress.Succeeded {
				p.show(plain.Block{Kind: plain.Failure, Lines: explain.Sentence("error: ", event.Result.Message)})
			}
		case options.Quiet,
			event.Type == progress.EventDebug && !options.Verbose,
			event.Type == progress.EventWaiting && !silence.TooLong(event.Time):
			return
		}
		silence.Break(event.Time)
		line, err := safe.JSON(event, "")
		p.out.write(string(line))
		p.out.err = cmp.Or(p.out.err, err)
	}
}

// stream writes until the first error, and keeps that.
type stream struct {
	writer io.Writer
	err    error
}

func (s *stream) write(text string) {
	if s.writer != nil && s.err == nil {
		_, s.err = io.WriteString(s.writer, text)
	}
}

func readerLeft(err error) bool {
	const windowsBrokenPipe, windowsNoData = syscall.Errno(109), syscall.Errno(232)
	closedOnWindows := errors.Is(err, windowsBrokenPipe) || errors.Is(err, windowsNoData)
	if runtime.GOOS == "windows" && closedOnWindows {
		return true
	}
	return errors.Is(err, syscall.EPIPE) || errors.Is(err, io.ErrClosedPipe)
}

// NewReport returns a printer that writes the run's result to a file, whatever the outcome. The spec is
// KIND=FILE, where KIND is json, junit, markdown, metrics or text.
//
// It checks that the file can be written, but changes nothing until the result comes. Its error has the
// outcome [progress.Invalid].
func NewReport(spec string) (Printer, error) {
	kinds := strings.Join(slices.Sorted(maps.Keys(report.Formats)), ", ")
	kind, path, _ := strings.Cut(spec, "=")
	if path == "" {
		return nil, progress.Errorf(progress.Invalid, "report %q is not KIND=FILE, where KIND is one of %s", spec, kinds)
	}
	if report.Formats[kind] == nil {
		return nil, progress.Errorf(progress.Invalid, "unknown kind of report %q: use one of %s", kind, kinds)
	}
	file, err := report.Check(path)
	if err != nil {
		return nil, progress.Errorf(progress.Invalid, "cannot write the %s report: %w", kind, err)
	}
	return &reportPrinter{kind: kind, file: file}, nil
}

type reportPrinter struct {
	kind string
	file report.File
	err  error
}

func (p *reportPrinter) Print(event progress.Event) {
	if event.Type != progress.EventResult {
		return
	}
	content, err := report.Formats[p.kind](event.Result, event.Time)
	if err == nil {
		err = p.file.Write(content)
	}
	if err != nil {
		p.err = fmt.Errorf("cannot write the %s report: %w", p.kind, err)
	}
}

func (p *reportPrinter) Close() error { return p.err }
