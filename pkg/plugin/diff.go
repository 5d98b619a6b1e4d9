package plugin

import (
	"context"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/release"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/rollout"
)

// exitChanges is the exit code of diff --exit-code when all is well and something would change.
const exitChanges = 7

const diffExitCodes = `Exit codes: 0 if nothing is foreseen to fail, 1 if something is, 2 invalid input, 5 no verdict.
With --exit-code, 7 if nothing is foreseen to fail and something would change.`

func newDiffCommand(a *app) *cobra.Command {
	var flags clusterFlags
	var options rollout.ApplyOptions
	cmd := &cobra.Command{
		Use:   "diff (-f FILE | -k DIR)",
		Short: "Show what applying a manifest would change, and what would fail",
		Long: `Show what applying a manifest would change, and what would fail.

It stores nothing. It takes the flags of applying. Those for watching, checks and gates have no effect.

` + diffExitCodes,
		Example: `  # What would this do?
  kubectl rollout-watch diff -f app.yaml
  # Ask the registries too, and write a comment for the pull request
  kubectl rollout-watch diff -k overlays/prod --check-images --report markdown=comment.md`,
		Args: func(cmd *cobra.Command, args []string) error {
			if !flags.targets.hasManifest() {
				return invalidf("give a manifest with -f FILE or -k DIR; see %s --help", typedPath(cmd))
			}
			return flags.targets.checkOnlyManifest(args)
		},
		RunE: a.onCluster(&flags, &options.Options, func(ctx context.Context, config *rest.Config, selection rollout.Selection) (*progress.Result, error) {
			return rollout.Diff(ctx, config, selection.Manifest, options)
		}),
	}
	a.addExitCodeFlag(cmd)
	flags.targets.addTo(cmd)
	addApplyFlags(cmd, &options)
	flags.addTo(cmd)
	hideUnusedFlags(cmd, "all", "all-namespaces", "field-selector")
	return cmd
}

func newHelmDiffCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:   "diff [--install] RELEASE CHART",
		Short: "Show what an upgrade would change, and what would fail",
		Long: `Show what an upgrade would change, and what would fail.

It stores nothing. It takes the flags of upgrade. Those for watching and gates have no effect.

` + diffExitCodes,
		Example: `  # What would this upgrade do?
  helm rollout-watch diff --install shop ./chart -f values.yaml`,
	}
	a.addExitCodeFlag(cmd)
	a.asUpgrade(cmd, "helm diff", release.Diff)
	// This is helm-diff's, and helmfile passes it on.
	cmd.Flags().StringSliceVar(&a.output.suppressed, "suppress", nil, "")
	cmd.Flags().Lookup("suppress").Hidden = true
	hideUnusedFlags(cmd, "atomic", "history-max", "description", "hide-notes", "render-subchart-notes")
	return cmd
}

func (a *app) addExitCodeFlag(cmd *cobra.Command) {
	addFlagGroup(cmd, "Diff", func(flags *pflag.FlagSet) {
		flags.BoolVar(&a.output.exitOnChange, "exit-code", false, "Exit with 7 if nothing is foreseen to fail and something would change.")
	})
}

// hideUnusedFlags keeps out of the help those flags that diff takes only so that a real command line can be reused.
func hideUnusedFlags(cmd *cobra.Command, more ...string) {
	unused := append(more, "dry-run", "preflight", "if-in-progress", "sequential", "pre-check", "post-check", "check-retries",
		"check-interval", "rollback-on-failure", "cleanup-on-fail", "logs", "tail", "record")
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		aboutWatching := groupOf(flag) == groupGates || groupOf(flag) == groupTolerance
		stillCounts := flag.Name == "timeout" || flag.Name == "skip"
		if slices.Contains(unused, flag.Name) {
			flag.Hidden = true
		} else if aboutWatching {
			flag.Hidden = !stillCounts
		}
	})
}

// suppress hides the values of the objects of some kinds.
func suppress(d *progress.Diff, kinds []string) {
	for _, object := range d.Objects {
		if slices.ContainsFunc(kinds, func(kind string) bool { return strings.EqualFold(kind, object.Object.Kind) }) {
			for i, field := range object.Fields {
				object.Fields[i] = progress.FieldDiff{Path: field.Path, Action: field.Action, Hidden: true}
			}
		}
	}
}
