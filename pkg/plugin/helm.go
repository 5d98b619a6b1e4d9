package plugin

import (
	"cmp"
	"fmt"
	"os"
	"path/filepath"
	"strconv"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/release"
)

const groupRelease = "Release"

// newHelmCommand is the root of the Helm plugin. Given a release, it is the check command.
func newHelmCommand(a *app) *cobra.Command {
	cmd := newHelmCheckCommand(a)
	cmd.Use = "helm [check] RELEASE"
	cmd.Short = "Check, upgrade, roll back or uninstall a Helm release, and say why if it does not roll out"
	cmd.Long = ""
	cmd.Example += `

  # Install or upgrade, as helm upgrade --install --wait does
  helm rollout-watch upgrade --install shop ./chart -f values.yaml`
	uninstall := newHelmUninstallCommand(a)
	uninstall.Aliases = []string{"delete", "del", "un"}
	cmd.AddCommand(newHelmCheckCommand(a), newHelmUpgradeCommand(a), newHelmDiffCommand(a),
		newHelmRollbackCommand(a), uninstall, newHelmfileBinaryCommand(a), newVersionCommand(a))
	return cmd
}

// newHelmfileBinaryCommand exists because Helm names a plugin's folder after wherever it was installed from.
func newHelmfileBinaryCommand(a *app) *cobra.Command {
	return &cobra.Command{
		Use:     "helmfile-binary",
		Short:   "Print the path of the script that lets helmfile deploy through the plugin",
		Example: "  # Deploy every release of a helmfile\n" + `  helmfile --helm-binary "$(helm rollout-watch helmfile-binary)" apply`,
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			folder := os.Getenv("HELM_PLUGIN_DIR")
			if folder == "" {
				return invalidf("the script comes with the Helm plugin, so run this as helm rollout-watch helmfile-binary")
			}
			_, err := fmt.Fprintln(a.Out, filepath.Join(folder, "helmfile-helm"))
			return err
		},
	}
}

func newHelmCheckCommand(a *app) *cobra.Command {
	var flags helmFlags
	options := &flags.options
	cmd := &cobra.Command{
		Use:   "check (RELEASE... | --all)",
		Short: "Judge the workloads of a release's latest revision",
		Long: `Judge the workloads of a release's latest revision.

It changes nothing. A pending revision is watched, but is no success until Helm records it as deployed.`,
		Example: `  # Did the last upgrade roll out?
  helm upgrade shop ./chart && helm rollout-watch check shop

  # Is everything in the namespace as it was deployed?
  helm rollout-watch check --all --strict`,
		Args: func(cmd *cobra.Command, args []string) error { return wantReleases(cmd, args, options.All) },
		RunE: func(cmd *cobra.Command, args []string) error {
			return a.runOnRelease(cmd, &flags, "helm check", args, release.Check)
		},
	}
	addFlagGroup(cmd, groupRelease, func(flags *pflag.FlagSet) {
		flags.BoolVar(&options.All, "all", false, "Check every release in the namespace.")
		addStuckAfterFlag(flags, &options.StuckAfter)
	})
	flags.addTo(cmd)
	return cmd
}

// wantReleases takes several arguments without "check" for a mistyped command. A lone one may always be a release's name.
func wantReleases(cmd *cobra.Command, args []string, all bool) error {
	switch {
	case cmd.HasSubCommands() && mayHaveLostAWord():
		return invalidf("Helm drops the word after %s; give that flag last, and name the command, as in check RELEASE", skipVerifyFlag)
	case all && len(args) > 0:
		return invalidf("give either the names of releases or --all")
	case len(args) == 0 && !all:
		return invalidf("give the name of one release or more, or --all; see %s --help", typedPath(cmd))
	case len(args) <= 1 || !cmd.HasSubCommands():
		return nil
	case args[0] == "install":
		return invalidf("unknown command %q; did you mean %q?", args[0], "upgrade --install")
	}
	if meant := closest(args[0], []string{"check", "upgrade", "diff", "rollback", "uninstall"}); meant != "" {
		return invalidf("unknown command %q; did you mean %q?", args[0], meant)
	}
	return invalidf("unknown command %q; see %s --help", args[0], typedPath(cmd))
}

func newHelmUpgradeCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "upgrade [--install] RELEASE CHART",
		Short: "Install or upgrade a release, watch it roll out, and never leave it pending",
		Long: `Install or upgrade a release, watch it roll out, and never leave it pending.

It makes no new revision if nothing would change, waits for an operation that is under way, and upgrades over a
release that failed or is stuck. One --timeout covers that wait, the hooks, the rollout and the tests.`,
		Example: `  # In place of helm upgrade --install --wait
  helm rollout-watch upgrade --install shop ./chart -f values.yaml

  # Run the chart's tests too, and roll back if anything fails
  helm rollout-watch upgrade --install shop oci://example.com/charts/shop --version 1.4.0 --test --atomic

  # Replace a Job, whose pod template cannot be changed
  helm rollout-watch upgrade shop ./chart --delete-before job:app=migrate`,
	}
	a.asUpgrade(cmd, "helm upgrade", release.Upgrade)
	return cmd
}

// asUpgrade gives a command the arguments and flags of an upgrade, and has it call do with them.
func (a *app) asUpgrade(cmd *cobra.Command, action string, do helmCommand) {
	var flags helmFlags
	options := &flags.options
	cmd.Args = func(cmd *cobra.Command, args []string) error {
		if len(args) != 2 {
			return invalidf("give a release and a chart, but there are %d arguments; see %s --help", len(args), typedPath(cmd))
		}
		return nil
	}
	cmd.RunE = func(cmd *cobra.Command, args []string) error {
		options.Source.Chart = args[1]
		options.Source.Keyring = cmp.Or(options.Source.Keyring, defaultKeyring())
		return a.runOnRelease(cmd, &flags, action, args[:1], do)
	}
	addFlagGroup(cmd, groupRelease, func(flags *pflag.FlagSet) { addReleaseFlags(flags, options) })
	addFlagGroup(cmd, "Values", func(flags *pflag.FlagSet) { addValuesFlags(flags, options) })
	addFlagGroup(cmd, "Chart", func(flags *pflag.FlagSet) { addChartFlags(flags, &options.Source) })
	addFlagGroup(cmd, "Rendering and writing", func(flags *pflag.FlagSet) { addRenderFlags(flags, options) })
	addCanaryFlag(cmd, groupRelease, &options.Canary)
	addStrictPreflight(cmd, groupRelease, &options.StrictPreflight, &options.CheckImages)
	flags.addTo(cmd)
}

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
