package plugin

import (
	"context"
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/client-go/rest"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/version"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/rollout"
)

func newRootCommand(a *app) *cobra.Command {
	var flags rootFlags
	cmd := &cobra.Command{
		Use:   "rollout-watch (-f FILE | -k DIR | TYPE/NAME... | TYPE [NAME...] | [TYPE] -l SELECTOR)",
		Short: "Apply a manifest, watch it roll out, and say why if it does not",
		Long: `Apply a manifest, watch it roll out, and say why if it does not. Given names or labels, it only watches.

Exit codes: 0 succeeded, 1 failed, 2 invalid input, 3 stalled, 4 timed out, 5 no verdict, 6 superseded,
130 or 143 interrupted.`,
		Example: `  # Apply a manifest, and wait for the verdict
  kubectl rollout-watch -f app.yaml

  # Only watch
  kubectl rollout-watch deploy/web sts/db
  kubectl rollout-watch deploy -l tier=web

  # After a GitOps push: wait until the cluster has the manifest, then judge its rollout
  kubectl rollout-watch -k overlays/prod --no-apply`,
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: kubectlName},
		SilenceErrors: true,
		SilenceUsage:  true,
		Args:          flags.refuseMistypedCommand,
		RunE: a.onCluster(&flags.clusterFlags, &flags.apply.Options, func(ctx context.Context, config *rest.Config, selection rollout.Selection) (*progress.Result, error) {
			if flags.applies() {
				return rollout.Apply(ctx, config, selection.Manifest, flags.apply)
			}
			flags.watch.Options = flags.apply.Options
			return rollout.Watch(ctx, config, selection, flags.watch)
		}),
		PreRunE: flags.validate,
	}
	flags.addTo(cmd)
	cmd.AddCommand(
		newDiffCommand(a),
		newStatusCommand(a),
		newRestartCommand(a),
		newScaleCommand(a),
		newSetImageCommand(a),
		newUndoCommand(a),
		newDeleteCommand(a),
		newReplayCommand(a),
		newHelmCommand(a),
		newVersionCommand(a),
	)
	cmd.CompletionOptions.DisableDefaultCmd = true // the shell completes kubectl and helm, which ask us
	cmd.SetHelpFunc(printHelp)
	cmd.SetFlagErrorFunc(explainFlagError)
	finishFlags(cmd)
	return cmd
}

// finishFlags gives a command and its subcommands --help-all, and the completion of their flags' words.
func finishFlags(cmd *cobra.Command) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if value, ours := flag.Value.(*flagValue); ours {
			completeFlag(cmd, flag.Name, func(context.Context) []string { return value.words })
		}
	})
	// It shares the value of --help, so that cobra shows the help instead of running the command.
	cmd.InitDefaultHelpFlag()
	cmd.Flags().VarPF(cmd.Flags().Lookup("help").Value, helpAllFlag, "", "Show the help, with every flag.").NoOptDefVal = "true"
	for _, sub := range cmd.Commands() {
		finishFlags(sub)
	}
}

type rootFlags struct {
	clusterFlags
	apply   rollout.ApplyOptions
	noApply bool
	watch   rollout.WatchOptions
}

func (f *rootFlags) addTo(cmd *cobra.Command) {
	f.targets.addTo(cmd)
	addFlagGroup(cmd, groupWatching, func(flags *pflag.FlagSet) {
		flags.BoolVar(&f.noApply, "no-apply", false, "Write nothing: wait until someone else has applied the manifest, then judge its rollout.")
		addExpectImageFlag(flags, &f.watch)
	})
	addApplyFlags(cmd, &f.apply)
	f.clusterFlags.addTo(cmd)
}

func (f *rootFlags) applies() bool { return f.targets.hasManifest() && !f.noApply }

func (f *rootFlags) validate(cmd *cobra.Command, args []string) error {
	switch {
	case !f.targets.hasManifest() && len(args) == 0 && f.targets.Selector == "" && !f.targets.searches():
		return invalidf("nothing to do: give -f FILE, -k DIR, TYPE/NAME or -l SELECTOR; see %s --help", kubectlName)
	case !f.applies():
		return refuseApplyFlags(cmd.Flags())
	case len(f.watch.ExpectImages) > 0:
		return invalidf("--expect-image waits for someone else's change, so with a manifest it needs --no-apply")
	}
	return f.targets.checkOnlyManifest(args)
}

func newVersionCommand(a *app) *cobra.Command {
	var asJSON bool
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  # Print the version for a program to read\n  kubectl rollout-watch version -o json",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			info := version.Get()
			if asJSON {
				return json.NewEncoder(a.Out).Encode(info)
			}
			_, err := fmt.Fprintf(a.Out, "rollout-watch %s (%s, %s)\n", info.Version, info.GoVersion, info.Platform)
			return err
		},
	}
	cmd.Flags().VarP(choice(&asJSON, []option[bool]{{"plain", false}, {"json", true}}), "output", "o", "Output `FORMAT`: plain or json.")
	return cmd
}
