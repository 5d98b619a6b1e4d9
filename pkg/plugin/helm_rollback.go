package plugin

import (
	"context"
	"strconv"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/release"
)

func newHelmRollbackCommand(a *app) *cobra.Command {
	var flags helmFlags
	var options release.RollbackOptions
	cmd := &cobra.Command{
		Use:   "rollback RELEASE [REVISION]",
		Short: "Roll a release back, and watch it roll out",
		Long: `Roll a release back, and watch it roll out.

Without a revision, or with 0, it goes back by one. It does not wait for an operation that is under way, and keeps
objects that hold data.`,
		Example: `  # In place of helm rollback --wait
  helm rollout-watch rollback shop

  # See what going back to revision 7 would change
  helm rollout-watch rollback shop 7 --dry-run`,
		Args: func(cmd *cobra.Command, args []string) (err error) {
			if len(args) == 0 || len(args) > 2 {
				return invalidf("give a release and at most a revision, but there are %d arguments; see %s --help", len(args), typedPath(cmd))
			}
			if len(args) == 2 {
				if options.Revision, err = strconv.Atoi(args[1]); err != nil || options.Revision < 0 {
					return invalidf("%q is not the number of a revision", args[1])
				}
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.runOnRelease(cmd, &flags, "helm rollback", args[0], func(ctx context.Context, common release.Options) error {
				options.Options = common
				if !cmd.Flags().Changed("history-max") {
					options.HistoryMax = flags.settings.MaxHistory
				}
				_, err := release.Rollback(ctx, options)
				return err
			})
		},
	}
	addFlagGroup(cmd, groupRelease, func(flags *pflag.FlagSet) {
		addHelmDryRunFlag(flags, &options.DryRun, "Show what would change, and change nothing. `MODE` is none, client or server.")
		flags.BoolVar(&options.ToLastGood, "to-last-good", false, "Go back to the revision that still has ready pods, however many have failed since.")
		addWaitFlag(flags, &options.NoWait, "the rollout")
		addHelmWriteFlags(flags, &options.UpgradeOptions)
		flags.BoolVar(&options.CleanupOnFail, "cleanup-on-fail", false, "If the rollback fails, delete the objects that it created.")
		flags.BoolVar(&options.HooksBeforeWait, "hooks-before-wait", false, "Run the post hooks before the rollout is awaited, for a chart whose pods need them to start.")
		flags.BoolVar(&options.Restart, "recreate-pods", false, "Also restart the workloads whose pod template does not change.")
		flags.IntVar(&options.HistoryMax, "history-max", 0, "How many revisions are kept; 0 is all. Without it: HELM_MAX_HISTORY, or 10.")
		// Helm's command line has this, and it asks for what is done anyway.
		flags.Bool("wait-for-jobs", false, "")
		flags.Lookup("wait-for-jobs").Hidden = true
	})
	flags.addTo(cmd)
	return cmd
}
