package plugin

import (
	"cmp"
	"context"
	"errors"
	"strconv"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/gitops"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/rollout"
)

const groupWatching = "Watching only"

func newStatusCommand(a *app) *cobra.Command {
	var (
		flags   clusterFlags
		targets targetFlags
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
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.runOnCluster(cmd, &flags, func(ctx context.Context, c connection, common rollout.Options) (*progress.Result, error) {
				options.Options = common
				options.NoWatch = !watch
				return rollout.Status(ctx, c.config, targets.toSelection(args, a.In, c), options)
			})
		},
	}
	targets.addTo(cmd)
	addFlagGroup(cmd, groupWatching, func(flags *pflag.FlagSet) {
		flags.BoolVarP(&watch, "watch", "w", true, "Wait for the verdict. With --watch=false, say where each workload stands now.")
		flags.Var(revisionFlag{&options}, "revision",
			"Judge this `REVISION`: a number from kubectl rollout history, or the commit to wait for in a Kustomization or Application. Default: the latest.")
		addExpectImageFlag(flags, &options.WatchOptions)
	})
	flags.addTo(cmd)
	return cmd
}

// revisionFlag takes a number or a commit. Digits alone may be either, and then the object's kind decides.
type revisionFlag struct{ options *rollout.StatusOptions }

func (revisionFlag) Type() string { return "string" }

func (f revisionFlag) String() string {
	return cmp.Or(f.options.Commit, strconv.FormatInt(f.options.Revision, 10))
}

func (f revisionFlag) Set(text string) error {
	number, err := strconv.ParseInt(text, 0, 64)
	f.options.Revision, f.options.Commit = 0, gitops.CommitIn(text)
	if err == nil {
		f.options.Revision = number
	} else if f.options.Commit == "" {
		return errors.New("it is neither a number nor a commit of 7 or more hexadecimal digits")
	}
	return nil
}

func addExpectImageFlag(flags *pflag.FlagSet, options *rollout.WatchOptions) {
	flags.StringArrayVar(&options.ExpectImages, "expect-image", nil,
		"First wait until a selected workload exists and all of them have this `IMAGE`, or CONTAINER=IMAGE. May be repeated.")
}
