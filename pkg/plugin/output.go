package plugin

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"os"
	"strings"
	"sync"
	"time"

	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/redact"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/printers"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// output sees to it that a run ends in exactly one result, however early it fails, and that the process
// exits with that result's code.
type output struct {
	// ctx ends with a signal.
	ctx     context.Context
	streams genericiooptions.IOStreams
	start   time.Time
	// timeUp ends with a signal, or at the time given to limit.
	timeUp context.Context
	expire context.CancelFunc
	// exitOnChange is diff's --exit-code.
	exitOnChange bool
	// suppressed are the kinds whose values a diff leaves out.
	suppressed []string

	mu      sync.Mutex
	printer printers.Printer
	run     progress.Run
	result  *progress.Result
	closed  bool
}

// limit stops waiting for the readers of pipes at the run's --timeout, if it has one.
func (o *output) limit(timeout *time.Duration) {
	if timeout != nil && *timeout > 0 {
		time.AfterFunc(*timeout-time.Since(o.start), o.expire)
	}
}

// open starts the printer and the reports, unless they are open. The good reports are written even if another is refused.
func (o *output) open(flags outputFlags) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.printer != nil || o.closed {
		return nil
	}
	options := flags.Options
	options.Out = o.streams.Out
	options.ErrOut = o.streams.ErrOut
	options.Environ = os.Environ()
	printer, err := printers.New(options)
	if err != nil {
		return err
	}
	all := []printers.Printer{newQueuedPrinter(printer, o.ctx.Done())}
	var refused []error
	for _, spec := range flags.reports {
		if report, err := printers.NewReport(spec); err != nil {
			refused = append(refused, err)
		} else if _, path, _ := strings.Cut(spec, "="); isPipe(path) {
			all = append(all, pipedReport{newPipe(o.timeUp, path), report})
		} else {
			all = append(all, report)
		}
	}
	o.printer = printers.Multi(all...)
	return errors.Join(refused...)
}

// describe fills in what a result says about its run, in case the run fails before the library does that.
func (o *output) describe(run progress.Run) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.run = progress.Run{
		Action:    cmp.Or(o.run.Action, run.Action),
		Context:   cmp.Or(o.run.Context, run.Context),
		Namespace: cmp.Or(o.run.Namespace, run.Namespace),
	}
}

func (o *output) emit(event progress.Event) {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.result != nil || o.closed {
		return
	}
	if event.Type == progress.EventResult {
		result := *event.Result
		result.ExitCode = exitCode(o.ctx, result.Outcome)
		// Only the command's own goroutine has a diff, and only that may read the flags.
		if result.Diff != nil {
			suppress(result.Diff, o.suppressed)
			if wouldChange := result.Outcome == progress.Succeeded && result.Diff.Changes; wouldChange && o.exitOnChange {
				result.ExitCode = exitChanges
			}
		}
		event.Result = &result
		o.result = &result
	}
	o.printer.Print(event)
}

// close closes the printers, and returns the exit code.
func (o *output) close() int {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.printer != nil && !o.closed {
		o.warnIfFailed(o.printer)
	}
	o.closed = true
	if o.result == nil {
		return progress.Succeeded.ExitCode()
	}
	return o.result.ExitCode
}

// warnIfFailed closes an output. Losing one does not change the exit code, which is the rollout's.
func (o *output) warnIfFailed(closer io.Closer) {
	if err := closer.Close(); err != nil {
		_, _ = fmt.Fprintf(o.streams.ErrOut, "Warning: %v\n", err)
	}
}

func (o *output) resultOf(err error) *progress.Result {
	o.mu.Lock()
	defer o.mu.Unlock()
	result := &progress.Result{
		SchemaVersion: progress.SchemaVersion,
		Run:           o.run,
		Outcome:       progress.OutcomeOf(err),
		Message:       redact.URLs(err.Error()),
		Duration:      progress.Duration(time.Since(o.start)),
	}
	if known, ok := errors.AsType[*progress.Error](err); ok {
		result.Cause = known.Cause
	}
	return result
}
