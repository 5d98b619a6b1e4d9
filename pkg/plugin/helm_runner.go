package plugin

import (
	"cmp"
	"context"
	"io"
	"log"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"helm.sh/helm/v3/pkg/cli"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/gate"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/release"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/release/history"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/release/records"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/session"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/tolerance"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/rollout"
)

// helmDefaultBurst is the burst limit that Helm hands to a plugin when the user has set none.
const helmDefaultBurst = 100

// helmFlags are the flags of every Helm command. Under Helm, its global flags arrive as environment variables.
type helmFlags struct {
	runFlags
	options    release.Options
	settings   *cli.EnvSettings
	connection connectionFlags
}

func (f *helmFlags) addTo(cmd *cobra.Command) {
	f.runFlags.addTo(cmd)
	f.settings = cli.New()
	f.options.StuckAfter = history.DefaultStuckAfter
	f.connection = connectionFlags{config: f.settings.RESTClientGetter().(*genericclioptions.ConfigFlags), contextFlag: "kube-context"}
	f.connection.config.ClusterName = new("")
	addFlagGroup(cmd, groupConnection, func(flags *pflag.FlagSet) {
		f.settings.AddFlags(flags)
		// The defaults come from the environment, and help must not print a token.
		flags.VisitAll(func(flag *pflag.Flag) { flag.DefValue = zeroOf(flag) })
		// Helm 4's command lines have these. They concern its own output and its own cache.
		for _, name := range []string{"color", "colour", "content-cache"} {
			flags.String(name, "", "")
			flags.Lookup(name).Hidden = true
		}
	})
	f.connection.complete(cmd)
	cmd.ValidArgsFunction = f.completeRelease
}

func zeroOf(flag *pflag.Flag) string {
	return map[string]string{"bool": "false", "int": "0", "float32": "0", "stringArray": "[]"}[flag.Value.Type()]
}

// limiter is nil unless the user asked for a limit.
func (f *helmFlags) limiter() flowcontrol.RateLimiter {
	qps, burst := f.settings.QPS, f.settings.BurstLimit
	notAskedFor := qps == 0 && burst == helmDefaultBurst
	if notAskedFor || qps < 0 || burst < 1 {
		return nil
	}
	return flowcontrol.NewTokenBucketRateLimiter(cmp.Or(qps, rest.DefaultQPS), burst)
}

type helmCommand func(context.Context, release.Options) (*progress.Result, error)

// runOnRelease is run for the Helm commands.
func (a *app) runOnRelease(cmd *cobra.Command, flags *helmFlags, action string, names []string, do helmCommand) error {
	a.output.describe(progress.Run{Action: action})
	if flags.output.Format == "table" { // Helm's name for its default
		flags.output.Format = ""
	}
	if flags.settings.Debug && !flags.output.Quiet {
		flags.output.Verbose = true
	}
	return a.run(cmd, &flags.runFlags, func(ctx context.Context, options rollout.Options) error {
		c, err := flags.connection.toConnection()
		if err != nil {
			return err
		}
		ctx, stop := whileAttended(ctx)
		defer stop()
		o := flags.options
		o.Names, o.Config, o.Limiter, o.Source.Settings = names, c.config, flags.limiter(), flags.settings
		o.CaptureLog, o.HelmProgram = captureLog, parentHelm()
		o.Storage = records.Backend{Driver: os.Getenv("HELM_DRIVER"), SQLConnection: os.Getenv("HELM_DRIVER_SQL_CONNECTION_STRING")}
		if historyMax := cmd.Flags().Lookup("history-max"); historyMax != nil && !historyMax.Changed {
			o.HistoryMax = flags.settings.MaxHistory
		}
		o.Watch = session.Config{
			Run:         progress.Run{Action: action, Context: c.context, Namespace: c.namespace},
			Settings:    tolerance.Settings(options.Tolerance),
			HealthRules: options.HealthRules,
			Skip:        options.Skip,
			Gates:       gate.Options(options.Gates),
			Tail:        options.Tail, Logs: options.Logs, Record: options.Record, OnEvent: options.OnEvent,
		}
		_, err = do(ctx, o)
		return err
	})
}

func captureLog(to io.Writer) (restore func()) {
	writer, flags := log.Writer(), log.Flags()
	log.SetOutput(to)
	log.SetFlags(0)
	return func() {
		log.SetOutput(writer)
		log.SetFlags(flags)
	}
}

// completeRelease reads only the names of Helm's records. A chart, as the second argument, is left to the shell.
func (f *helmFlags) completeRelease(cmd *cobra.Command, args []string, typed string) ([]string, cobra.ShellCompDirective) {
	takesChart := cmd.Name() == "upgrade" || cmd.Name() == "diff"
	if len(args) == 1 && takesChart {
		return nil, cobra.ShellCompDirectiveDefault
	}
	if len(args) > 0 {
		return nil, cobra.ShellCompDirectiveNoFileComp
	}
	storage := "secrets"
	if strings.HasPrefix(os.Getenv("HELM_DRIVER"), "configmap") {
		storage = "configmaps"
	}
	var names []string
	for _, record := range f.connection.list(cmd.Context(), storage, "owner=helm,name") {
		names = append(names, record.Labels["name"])
	}
	slices.Sort(names)
	return beginningWith(typed, slices.Compact(names)), cobra.ShellCompDirectiveNoFileComp
}
