package printers

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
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
	streams := newStreams(options.Out, options.ErrOut)
	if options.getenv("GITHUB_ACTIONS") != "true" {
		return options.printer(streams, streams.show), nil
	}
	fold := &github.Fold{Sink: streams.show}
	return actionsPrinter{
		Printer:     options.printer(streams, fold.Show),
		fold:        fold,
		workspace:   options.getenv("GITHUB_WORKSPACE"),
		summaryFile: options.getenv("GITHUB_STEP_SUMMARY"),
	}, nil
}

func (o Options) printer(streams *streams, sink plain.Sink) Printer {
	if o.Format == "json" {
		return &jsonPrinter{streams: streams, quiet: o.Quiet, verbose: o.Verbose}
	}
	lines := plain.Options{Quiet: o.Quiet, Verbose: o.Verbose, Timestamps: o.Timestamps}
	if terminal, ok := live.Terminal(o.Out); ok && o.wantsLive() {
		return livePrinter{live.New(terminal, o.ErrOut, o.Environ, lines, streams.show), streams}
	}
	return plainPrinter{plain.New(lines, sink), streams}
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

type livePrinter struct {
	*live.Printer
	streams *streams
}

func (p livePrinter) Close() error {
	p.Hide()
	return p.streams.Close()
}

type plainPrinter struct {
	*plain.Printer
	*streams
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

// actionsPrinter adds annotations and a job summary to another printer's output.
type actionsPrinter struct {
	Printer
	fold                   *github.Fold
	workspace, summaryFile string
}

func (p actionsPrinter) Print(event progress.Event) {
	p.Printer.Print(event)
	if event.Type != progress.EventResult {
		return
	}
	p.fold.End()
	// The runner takes commands from standard error too, where they do not spoil -o json.
	if annotations := github.Annotations(event.Result, p.workspace); len(annotations) > 0 {
		p.fold.Show(plain.Block{Kind: plain.Failure, Lines: annotations})
	}
	if p.summaryFile == "" {
		return
	}
	summary, err := report.Markdown(event.Result, event.Time)
	if err == nil {
		err = report.Append(p.summaryFile, fmt.Appendf(nil, "\n%s", summary))
	}
	// Nobody asked for the summary, so its loss must not fail the command.
	if err != nil {
		p.fold.Show(plain.Block{Kind: plain.Warning, Lines: explain.Sentence("Warning: ", "cannot write the job summary: "+err.Error())})
	}
}

// streams are a program's standard output and standard error.
type streams struct{ out, errOut stream }

func newStreams(out, errOut io.Writer) *streams {
	return &streams{out: stream{writer: out}, errOut: stream{writer: errOut}}
}

func (s *streams) show(block plain.Block) {
	if block.IsDiagnostic() {
		s.errOut.write(block.String())
	} else {
		s.out.write(block.String())
	}
}

// Close reports lost output. Trouble with standard error has nowhere to be reported.
func (s *streams) Close() error {
	if s.out.err == nil || readerLeft(s.out.err) {
		return nil
	}
	return fmt.Errorf("cannot write the output: %w", s.out.err)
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
