package printers

import (
	"errors"
	"io"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/printers/internal/plain"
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
	Format string
	// Quiet prints only the result.
	Quiet bool
	// Verbose prints every step of every pod, and debug events.
	Verbose bool
	// Timestamps starts each plain line with the time of its event.
	Timestamps bool
	// Environ is the environment, as from os.Environ. It tells what the terminal can do (TERM, NO_COLOR), and
	// whether this is a GitHub Actions job.
	Environ []string
}

// New returns the printer that the options ask for. Its error has the outcome [progress.Invalid].
func New(options Options) (Printer, error) {
	streams := newStreams(options.Out, options.ErrOut)
	switch options.Format {
	case "json":
		return &jsonPrinter{streams: streams, quiet: options.Quiet, verbose: options.Verbose}, nil
	case "", "plain", "live":
		return plainPrinter{plain.New(options.plain(), streams.show), streams}, nil
	default:
		return nil, progress.Errorf(progress.Invalid, "unknown output format %q: use plain, live or json", options.Format)
	}
}

func (o Options) plain() plain.Options {
	return plain.Options{Quiet: o.Quiet, Verbose: o.Verbose, Timestamps: o.Timestamps}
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
