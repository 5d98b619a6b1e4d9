package plugin

import (
	"strconv"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/release"
)

func newHelmRollbackCommand(a *app) *cobra.Command {
	var flags helmFlags
	options := &flags.options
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
			return a.runOnRelease(cmd, &flags, "helm rollback", args[:1], release.Rollback)
		},
	}
	addFlagGroup(cmd, groupRelease, func(flags *pflag.FlagSet) {
		addHelmDryRunFlag(flags, &options.DryRun, "Show what would change, and change nothing. `MODE` is none, client or server.")
		flags.BoolVar(&options.ToLastGood, "to-last-good", false, "Go back to the revision that still has ready pods, however many have failed since.")
		addWaitFlag(flags, &options.NoWait, "the rollout")
		addHelmWriteFlags(flags, options)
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

func newHelmUninstallCommand(a *app) *cobra.Command {
	var flags helmFlags
	var dryRun bool
	options := &flags.options
	options.Cascade = metav1.DeletePropagationBackground
	cmd := &cobra.Command{
		Use:   "uninstall RELEASE",
		Short: "Uninstall a release, wait until its pods are gone, and say what is kept",
		Example: `  # In place of helm uninstall --wait
  helm rollout-watch uninstall shop

  # See what would be deleted and what would be kept
  helm rollout-watch uninstall shop --dry-run`,
		Args: func(cmd *cobra.Command, args []string) error {
			if len(args) != 1 {
				return invalidf("give the name of one release; see %s --help", typedPath(cmd))
			}
			return nil
		},
		RunE: func(cmd *cobra.Command, args []string) error {
			if dryRun {
				options.DryRun = apply.ClientDryRun
			}
			return a.runOnRelease(cmd, &flags, "helm uninstall", args, release.Uninstall)
		},
	}
	addFlagGroup(cmd, groupRelease, func(flags *pflag.FlagSet) {
		cascades := []option[metav1.DeletionPropagation]{
			{"background", metav1.DeletePropagationBackground}, {"foreground", metav1.DeletePropagationForeground}, {"orphan", metav1.DeletePropagationOrphan},
		}
		flags.Var(choice(&options.Cascade, cascades), "cascade", "How dependents are deleted. `MODE` is background, foreground, or orphan, which leaves the pods.")
		flags.StringVar(&options.Description, "description", "", "The `TEXT` that helm history shows, with --keep-history.")
		flags.BoolVar(&dryRun, "dry-run", false, "Show what would be deleted and kept, and change nothing.")
		flags.BoolVar(&options.IgnoreNotFound, "ignore-not-found", false, "Succeed if there is no such release.")
		flags.BoolVar(&options.KeepHistory, "keep-history", false, "Keep the release's records, so that it can be rolled back.")
		flags.BoolVar(&options.NoHooks, "no-hooks", false, "Run no hooks.")
		addWaitFlag(flags, &options.NoWait, "the deletion")
	})
	flags.addTo(cmd)
	return cmd
}
