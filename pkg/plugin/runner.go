package plugin

import (
	"context"
	"errors"
	"time"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/yamlfile"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/rollout"
)

// runFlags are the flags of every command that watches a cluster, Helm's included.
type runFlags struct {
	tolerance   toleranceFlags
	gates       rollout.Gates
	output      outputFlags
	tail        *int
	logs        bool
	record      string
	healthRules []string
	skip        []string
}

func (f *runFlags) addTo(cmd *cobra.Command) {
	addGateFlags(cmd, &f.gates)
	f.tolerance.addTo(cmd)
	addFlagGroup(cmd, groupTolerance, func(flags *pflag.FlagSet) {
		flags.StringArrayVar(&f.healthRules, "health-rules", nil,
			"Judge custom resources by the CEL rules in `FILE`, written like Flux's healthCheckExprs. Can be repeated.")
		flags.StringArrayVar(&f.skip, "skip", nil, "Do not judge the object `TYPE/NAME`, as if it had the annotation rollout-watch/skip. Can be repeated.")
	})
	f.output.addTo(cmd)
	addFlagGroup(cmd, groupOutput, func(flags *pflag.FlagSet) {
		flags.BoolVar(&f.logs, "logs", false, "Stream the logs of the new pods.")
		flags.Var(optionalCount(&f.tail), "tail", "How many log lines explain a crash. Default: 20.")
		flags.StringVar(&f.record, "record", "", "Save the run to `FILE`, for the replay command. It holds log lines, but no Secret data.")
	})
}

// run opens the printer, the reports and the recording, and then calls do. The result that do sends to
// options.OnEvent decides the exit code. If do fails before it has one, its error becomes the result.
func (a *app) run(cmd *cobra.Command, flags *runFlags, do func(ctx context.Context, options rollout.Options) error) error {
	if err := flags.refuseOverwriting(cmd); err != nil {
		return err
	}
	a.output.limit(flags.tolerance.given.Timeout)
	if err := a.output.open(flags.output); err != nil {
		return err
	}
	if warning := repeatedContextWarning(cmd); warning != "" {
		a.output.emit(progress.Event{Type: progress.EventWarning, Time: time.Now(), Message: warning})
	}
	options := rollout.Options{Tolerance: flags.tolerance.toTolerance(), Gates: flags.gates, Skip: flags.skip, Tail: flags.tail, Logs: flags.logs, OnEvent: a.output.emit}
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
	connection connectionFlags
}

func (f *clusterFlags) addTo(cmd *cobra.Command) {
	f.runFlags.addTo(cmd)
	f.connection.addTo(cmd)
}

// runOnCluster is run for the kubectl commands: it also loads the kubeconfig, and fills in context and namespace.
func (a *app) runOnCluster(cmd *cobra.Command, flags *clusterFlags, do func(context.Context, connection, rollout.Options) (*progress.Result, error)) error {
	return a.run(cmd, &flags.runFlags, func(ctx context.Context, options rollout.Options) error {
		c, err := flags.connection.toConnection()
		if err != nil {
			return err
		}
		options.Context = c.context
		options.Namespace = c.namespace
		a.output.describe(progress.Run{Context: c.context, Namespace: c.namespace})
		_, err = do(ctx, c, options)
		return err
	})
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
