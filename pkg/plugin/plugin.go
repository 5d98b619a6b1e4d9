// Package plugin is the command line of rollout-watch, for kubectl and for Helm.
//
// Each command has a file, in which it turns its flags into options for package rollout and hands them to the
// one runner, which owns the output and the exit code.
package plugin

import (
	"context"
	"errors"
	"io"
	"os"
	"time"

	"k8s.io/cli-runtime/pkg/genericiooptions"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// lastWordsLimit bounds the time that an abandoned run gets to restore the terminal and print its result.
const lastWordsLimit = time.Second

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
	go func() { exit <- a.output.finish(a.execute(ctx)) }()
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
	case <-time.After(lastWordsLimit):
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
