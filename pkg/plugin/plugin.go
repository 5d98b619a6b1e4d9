// Package plugin is the command line of rollout-watch, for kubectl and for Helm.
//
// Each command turns its flags into options for package rollout, and hands them to the one runner,
// which owns the output and the exit code.
package plugin

import (
	"context"
	"errors"
	"io"
	"os"
	"syscall"
	"time"

	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/crash"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// finalOutputTimeout bounds the time that an abandoned run gets to restore the terminal and print its result.
const finalOutputTimeout = time.Second

// Run executes a command line, given without the program's name, and returns its exit code.
//
// The first of the signals, which may be nil, interrupts the command. After 25s, or at a second signal before that,
// Run returns without waiting for the command to wind down, so the program should then exit.
func Run(ctx context.Context, args []string, streams genericiooptions.IOStreams, signals <-chan os.Signal) int {
	ctx, abandoned, stop := onSignals(ctx, signals)
	defer stop()
	a := &app{IOStreams: streams, args: args}
	a.output = newOutput(ctx, streams, args)

	exit := make(chan int, 2)
	go func() { exit <- a.output.finish(crash.Catch(func() error { return a.execute(ctx) })) }()
	select {
	case code := <-exit:
		return code
	case <-abandoned:
	}
	go func() {
		exit <- a.output.finish(progress.Errorf(progress.Interrupted, "interrupted, with no time to wind down; the cluster is left as it stands, so run the same command again"))
	}()
	select {
	case code := <-exit:
		return code
	case <-time.After(finalOutputTimeout):
		return exitCode(ctx, progress.Interrupted)
	}
}

// app is what the commands of one invocation share.
type app struct {
	genericiooptions.IOStreams
	args   []string
	output *output
}

func (a *app) execute(ctx context.Context) error {
	root := newRootCommand(a)
	root.SetArgs(withoutVerbosityLevels(helmArgs(a.args, parentHelmArgs())))
	root.SetIn(a.In)
	root.SetOut(a.Out)
	root.SetErr(io.Discard) // errors become results, and cobra's remarks would end up among the completions
	cmd, err := root.ExecuteContextC(ctx)
	if _, known := errors.AsType[*progress.Error](err); err != nil && !known {
		// The runner gives every error of a run an outcome, so this one is cobra's, about the command line.
		err = &progress.Error{Outcome: progress.Invalid, Err: err}
	}
	a.output.describe(progress.Run{Action: actionOf(cmd)})
	return err
}

// invalidf is an error in the command line or the input: exit code 2.
func invalidf(format string, args ...any) error {
	return progress.Errorf(progress.Invalid, format, args...)
}

// exitTerminated is the shell's code for SIGTERM. The code for Ctrl-C is that of progress.Interrupted.
const exitTerminated = 143

// shutdownTimeout is how long a run may take to end after a signal. It leaves Helm's closing write its 15s, and is
// within the 30s after which Kubernetes kills a pod.
const shutdownTimeout = 25 * time.Second

// duplicateSignalWindow is how soon after the first signal a SIGTERM is taken for the same one: timeout(1) sends two at once.
const duplicateSignalWindow = 500 * time.Millisecond

// interruption is the cause of a context that a signal ended.
type interruption struct{ signal os.Signal }

func (i interruption) Error() string { return "interrupted" }

// Is lets the libraries below take a signal for the cancellation that it is.
func (i interruption) Is(target error) bool { return target == context.Canceled }

// onSignals cancels the context at the first signal, and closes abandoned at the second, or at the shutdownTimeout.
func onSignals(parent context.Context, signals <-chan os.Signal) (ctx context.Context, abandoned <-chan struct{}, stop func()) {
	ctx, cancel := context.WithCancelCause(parent)
	forced := make(chan struct{})
	stopped := make(chan struct{})
	go func() {
		var overdue <-chan time.Time
		var first time.Time
		for {
			select {
			case <-stopped:
				return
			case <-overdue:
				close(forced)
				return
			case signal := <-signals:
				late := overdue != nil && time.Since(first) > duplicateSignalWindow
				isSecondRequest := signal == os.Interrupt || late
				if ctx.Err() != nil && isSecondRequest {
					close(forced)
					return
				}
				cancel(interruption{signal})
				if overdue == nil {
					first = time.Now()
					overdue = time.After(shutdownTimeout)
				}
			}
		}
	}()
	return ctx, forced, func() { close(stopped); cancel(nil) }
}

// exitCode tells SIGTERM from Ctrl-C, which the library cannot.
func exitCode(ctx context.Context, outcome progress.Outcome) int {
	if outcome == progress.Interrupted && context.Cause(ctx) == error(interruption{syscall.SIGTERM}) { //nolint:errorlint // set unwrapped, above
		return exitTerminated
	}
	return outcome.ExitCode()
}
