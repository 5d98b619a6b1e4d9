package plugin

import (
	"context"
	"io"
	"os"

	"github.com/spf13/cobra"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/rollout"
)

func newReplayCommand(a *app) *cobra.Command {
	var flags runFlags
	cmd := &cobra.Command{
		Use:   "replay FILE",
		Short: "Show a run that was saved with --record",
		Long: `Show a run that was saved with --record.

The output and the exit code are the same. It needs no cluster, and does not wait. A tolerance flag that is given
replaces the recorded one. FILE may be - for stdin.`,
		Example: `  # Show a failed run from CI again
  kubectl rollout-watch replay run.jsonl

  # Would more patience have let it pass?
  kubectl rollout-watch replay run.jsonl --grace=1m`,
		Args: func(_ *cobra.Command, args []string) error {
			if len(args) != 1 {
				return invalidf("replay needs exactly one FILE, as saved with --record")
			}
			return nil
		},
		ValidArgsFunction: cobra.FixedCompletions(nil, cobra.ShellCompDirectiveDefault),
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.run(cmd, &flags, func(ctx context.Context, options rollout.Options) error {
				recording := a.In
				if args[0] != "-" {
					file, err := os.Open(args[0])
					if err != nil {
						return invalidf("cannot read the recording: %w", err)
					}
					defer a.output.warnIfFailed(file)
					recording = file
				}
				_, err := rollout.Replay(ctx, interruptible(ctx, recording), rollout.ReplayOptions{
					Adjust:  func(recorded *rollout.Tolerance) { flags.tolerance.override(cmd.Flags(), recorded) },
					OnEvent: options.OnEvent,
				})
				return err
			})
		},
	}
	flags.tolerance.addTo(cmd)
	flags.output.addTo(cmd)
	return cmd
}

// interruptible lets Ctrl-C end a read from a terminal or a pipe, which nothing else can.
func interruptible(ctx context.Context, source io.Reader) io.Reader {
	reader, writer := io.Pipe()
	context.AfterFunc(ctx, func() { writer.CloseWithError(ctx.Err()) })
	go func() {
		_, err := io.Copy(writer, source)
		writer.CloseWithError(err)
	}()
	return reader
}
