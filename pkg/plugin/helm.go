package plugin

import (
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/release"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/release/history"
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

func addStuckAfterFlag(flags *pflag.FlagSet, target *time.Duration) {
	flags.DurationVar(target, "stuck-after", history.DefaultStuckAfter,
		"How long another operation may hold the release before it counts as dead. One of our own is dead 2m after its last heartbeat.")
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

// addHelmWriteFlags adds the flags that an upgrade and a rollback share.
func addHelmWriteFlags(flags *pflag.FlagSet, o *release.Options) {
	flags.BoolVar(&o.NoHooks, "no-hooks", false, "Run no hooks.")
	flags.BoolVar(&o.Force, "force", false, "Replace objects instead of patching them.")
	flags.BoolVar(&o.Force, "force-replace", false, "The same as --force.")
	flags.Var(choice(&o.ServerSide, []option[*bool]{{"auto", nil}, {"true", new(true)}, {"false", new(false)}}), "server-side",
		"Apply server-side. `MODE` is true, false, or auto: as the latest revision was applied, and client-side for an install.")
	flags.Lookup("server-side").NoOptDefVal = "true"
	flags.BoolVar(&o.ForceConflicts, "force-conflicts", false, "When applying server-side, take over the fields that others manage.")
}

func addHelmDryRunFlag(flags *pflag.FlagSet, target *apply.DryRun, usage string) {
	modes := []option[apply.DryRun]{{"none", ""}, {"client", apply.ClientDryRun}, {"server", apply.ServerDryRun}, {"true", apply.ClientDryRun}, {"false", ""}}
	flags.Var(choice(target, modes), "dry-run", usage)
	flags.Lookup("dry-run").NoOptDefVal = string(apply.ClientDryRun)
}

func addWaitFlag(flags *pflag.FlagSet, noWait *bool, what string) {
	flags.Var(waitStrategy{noWait}, "wait", "With `STRATEGY` false or hookOnly, await only the hooks, and not "+what+".")
	flags.Lookup("wait").NoOptDefVal = "true"
}

// waitStrategy takes Helm 3's booleans and Helm 4's strategies.
type waitStrategy struct{ noWait *bool }

func (w waitStrategy) Set(text string) error {
	switch text {
	case "hookOnly":
		*w.noWait = true
	case "", "watcher", "legacy":
		*w.noWait = false
	default:
		wait, err := strconv.ParseBool(text)
		if err != nil {
			return errors.New("use one of true, false, watcher, legacy, hookOnly")
		}
		*w.noWait = !wait
	}
	return nil
}

func (w waitStrategy) String() string {
	if *w.noWait {
		return "false"
	}
	return ""
}

func (waitStrategy) Type() string { return "string" }
