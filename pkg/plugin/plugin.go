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

	"github.com/spf13/cobra"
	"k8s.io/cli-runtime/pkg/genericiooptions"
	"k8s.io/client-go/rest"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/crash"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/yamlfile"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/rollout"
)

// finalOutputTimeout bounds the time that an abandoned run gets to restore the terminal and print its result.
const finalOutputTimeout = time.Second

// Run executes a command line, given without the program's name, and returns its exit code.
//
// The first of the signals, which may be nil, interrupts the command. After 25s, or at a second signal before that,
// Run returns without waiting for the command to wind down, so the program should then exit.
func Run(ctx context.Context, args []string, streams genericiooptions.IOStreams, signals <-chan os.Signal) int {
	ctx, cancel := context.WithCancelCause(ctx)
	defer cancel(nil)
	a := &app{IOStreams: streams, args: args, output: output{ctx: ctx, streams: streams, start: time.Now()}}
	a.output.timeUp, a.output.expire = context.WithCancel(ctx)

	exit := make(chan int, 2)
	go func() { exit <- a.finish(crash.Catch(func() error { return a.execute(ctx) })) }()
	select {
	case code := <-exit:
		return code
	case signal := <-signals:
		cancel(interruption{signal})
	}
	if code, ended := awaitShutdown(exit, signals); ended {
		return code
	}
	go func() {
		exit <- a.finish(progress.Errorf(progress.Interrupted, "interrupted, with no time to wind down; the cluster is left as it stands, so run the same command again"))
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
	output output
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

// finish reports err unless the run has reported its result, and returns the exit code.
func (a *app) finish(err error) int {
	if err != nil {
		// Only a report can fail to open here, and that matters less than the error at hand.
		_ = a.output.open(requestedOutput(a.args))
		a.output.emit(progress.Event{Type: progress.EventResult, Time: time.Now(), Result: a.output.resultOf(err)})
	}
	return a.output.close()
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

// awaitShutdown waits for the exit code of an interrupted run. It gives up at a second signal, or at the shutdownTimeout.
func awaitShutdown(exit <-chan int, signals <-chan os.Signal) (code int, ended bool) {
	start, overdue := time.Now(), time.After(shutdownTimeout)
	for {
		select {
		case code := <-exit:
			return code, true
		case <-overdue:
			return 0, false
		case signal := <-signals:
			if signal == os.Interrupt || time.Since(start) > duplicateSignalWindow {
				return 0, false
			}
		}
	}
}

// exitCode tells SIGTERM from Ctrl-C, which the library cannot.
func exitCode(ctx context.Context, outcome progress.Outcome) int {
	if outcome == progress.Interrupted && context.Cause(ctx) == error(interruption{syscall.SIGTERM}) { //nolint:errorlint // set unwrapped, above
		return exitTerminated
	}
	return outcome.ExitCode()
}

// run opens the printer, the reports and the recording, and then calls do. The result that do sends to
// options.OnEvent decides the exit code. If do fails before it has one, its error becomes the result.
func (a *app) run(cmd *cobra.Command, flags *runFlags, do func(ctx context.Context, options rollout.Options) error) error {
	if err := flags.refuseOverwriting(cmd); err != nil {
		return err
	}
	a.output.limit(flags.options.Timeout)
	if err := a.output.open(flags.output); err != nil {
		return err
	}
	if warning := repeatedContextWarning(cmd, a.args); warning != "" {
		a.output.emit(progress.Event{Type: progress.EventWarning, Time: time.Now(), Message: warning})
	}
	options := flags.options
	options.OnEvent = a.output.emit
	var reader yamlfile.Reader
	for _, name := range flags.healthRules {
		file, err := reader.ReadFile(name)
		if err != nil {
			return invalidf("--health-rules: %v", err)
		}
		options.HealthRules = append(options.HealthRules, rollout.HealthRuleFile(file))
	}
	if flags.record != "" {
		recording, err := openRecording(a.output.timeUp, flags.record)
		if err != nil {
			return err
		}
		defer a.output.warnIfFailed(recording)
		options.Record = recording
	}
	err := do(cmd.Context(), options)
	if _, known := errors.AsType[*progress.Error](err); err == nil || known {
		return err
	}
	if cmd.Context().Err() != nil {
		return &progress.Error{Outcome: progress.Interrupted, Err: context.Cause(cmd.Context())}
	}
	return &progress.Error{Outcome: progress.Errored, Err: err}
}

// clusterFlags are the flags of every kubectl command that watches a cluster.
type clusterFlags struct {
	runFlags
	targets    targetFlags
	connection connectionFlags
}

// addTo leaves out the targets' flags, which help shows before a command's own.
func (f *clusterFlags) addTo(cmd *cobra.Command) {
	f.runFlags.addTo(cmd)
	f.connection.addTo(cmd)
}

// operation calls the library with the objects that a command line has chosen.
type operation func(context.Context, *rest.Config, rollout.Selection) (*progress.Result, error)

// onCluster is the RunE of a kubectl command. It loads the kubeconfig, and fills in options before it calls do.
func (a *app) onCluster(flags *clusterFlags, options *rollout.Options, do operation) func(*cobra.Command, []string) error {
	return func(cmd *cobra.Command, args []string) error {
		return a.run(cmd, &flags.runFlags, func(ctx context.Context, common rollout.Options) error {
			c, err := flags.connection.toConnection()
			if err != nil {
				return err
			}
			*options = common
			options.Context = c.context
			options.Namespace = c.namespace
			a.output.describe(progress.Run{Context: c.context, Namespace: c.namespace})
			_, err = do(ctx, c.config, flags.targets.toSelection(args, a.In, c))
			return err
		})
	}
}

// actionOf names a command as results do.
func actionOf(cmd *cobra.Command) string {
	if cmd.HasParent() {
		return subcommandPath(cmd)
	}
	flags := cmd.Flags()
	noApply, _ := flags.GetBool("no-apply")
	hasManifest := flags.Changed("filename") || flags.Changed("kustomize")
	if hasManifest && !noApply {
		return "apply"
	}
	return "watch"
}
