package plugin

import (
	"context"
	"errors"
	"os"
	"strconv"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/gitops"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/rollout"
)

const groupWatching = "Watching only"

func newStatusCommand(a *app) *cobra.Command {
	var (
		flags   clusterFlags
		options rollout.StatusOptions
		watch   bool
	)
	cmd := &cobra.Command{
		Use:   "status (TYPE/NAME... | TYPE [NAME...] | [TYPE] -l SELECTOR | -f FILE | -k DIR)",
		Short: "Judge a rollout, as a drop-in for kubectl rollout status",
		Long: `Judge a rollout, as a drop-in for kubectl rollout status.

It never writes, and takes only the names from a manifest. With --watch=false it exits with 0 if everything has
rolled out, and with 4 if something is under way.`,
		Example: `  # Wait for the verdict on a Deployment
  kubectl rollout-watch status deploy/web

  # The same, but exit with 6 if revision 3 is no longer the latest
  kubectl rollout-watch status deploy/web --revision=3

  # Wait until Flux has applied this commit, and judge what it applied
  kubectl rollout-watch status kustomization/shop -n flux-system --revision "$GITHUB_SHA"

  # Where do the manifest's workloads stand now?
  kubectl rollout-watch status -f app.yaml --watch=false`,
		RunE: a.onCluster(&flags, &options.Options, func(ctx context.Context, config *rest.Config, selection rollout.Selection) (*progress.Result, error) {
			options.NoWatch = !watch
			return rollout.Status(ctx, config, selection, options)
		}),
	}
	flags.targets.addTo(cmd)
	addFlagGroup(cmd, groupWatching, func(flags *pflag.FlagSet) {
		flags.BoolVarP(&watch, "watch", "w", true, "Wait for the verdict. With --watch=false, say where each workload stands now.")
		flags.Var(revisionFlag(&options), "revision",
			"Judge this `REVISION`: a number from kubectl rollout history, or the commit to wait for in a Kustomization or Application. Default: the latest.")
		addExpectImageFlag(flags, &options.WatchOptions)
	})
	flags.addTo(cmd)
	return cmd
}

// revisionFlag takes a number or a commit. Digits alone may be either, and then the object's kind decides.
func revisionFlag(options *rollout.StatusOptions) pflag.Value {
	return &flagValue{typeName: "string", text: "0", set: func(text string) error {
		number, err := strconv.ParseInt(text, 0, 64)
		options.Revision, options.Commit = 0, gitops.CommitIn(text)
		if err == nil {
			options.Revision = number
		} else if options.Commit == "" {
			return errors.New("it is neither a number nor a commit of 7 or more hexadecimal digits")
		}
		return nil
	}}
}

func addExpectImageFlag(flags *pflag.FlagSet, options *rollout.WatchOptions) {
	flags.StringArrayVar(&options.ExpectImages, "expect-image", nil,
		"First wait until a selected workload exists and all of them have this `IMAGE`, or CONTAINER=IMAGE. May be repeated.")
}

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
				// Nothing can cancel a read from a terminal or a pipe.
				_, err := kube.Abandonable(ctx, "reading the recording", func() (*progress.Result, error) {
					recording := a.In
					if args[0] != "-" {
						file, err := os.Open(args[0])
						if err != nil {
							return nil, invalidf("cannot read the recording: %w", err)
						}
						defer a.output.warnIfFailed(file)
						recording = file
					}
					return rollout.Replay(ctx, recording, rollout.ReplayOptions{
						Adjust:  func(recorded *rollout.Tolerance) { overrideTolerance(cmd.Flags(), recorded) },
						OnEvent: options.OnEvent,
					})
				})
				return err
			})
		},
	}
	addFlagGroup(cmd, groupTolerance, func(group *pflag.FlagSet) { addToleranceFlags(group, &flags.options.Tolerance) })
	flags.output.addTo(cmd)
	return cmd
}

// overrideTolerance gives the recorded tolerance the flags that the command line has.
func overrideTolerance(given *pflag.FlagSet, recorded *rollout.Tolerance) {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	addToleranceFlags(flags, recorded)
	given.Visit(func(flag *pflag.Flag) {
		_ = flags.Set(flag.Name, flag.Value.String()) // It fails only for a flag that is no tolerance.
	})
}
