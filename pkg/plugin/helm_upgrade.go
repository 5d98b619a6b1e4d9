package plugin

import (
	"cmp"
	"os"
	"path/filepath"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
	"k8s.io/client-go/util/homedir"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/release"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/release/history"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/release/source"
)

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

func addReleaseFlags(flags *pflag.FlagSet, o *release.Options) {
	flags.BoolVarP(&o.Install, "install", "i", false, "Install the release if it does not exist.")
	flags.BoolVar(&o.AlwaysUpgrade, "always-upgrade", false, "Make a new revision even if nothing would change.")
	addRestartFlag(flags, &o.Restart, &o.RestartChangedConfig)
	flags.BoolVar(&o.Atomic, "atomic", false, "If the upgrade fails or is interrupted, roll back; uninstall if it was the install.")
	flags.BoolVar(&o.Atomic, "rollback-on-failure", false, "The same as --atomic.")
	addPreflightFlag(flags, &o.Preflight, "--atomic")
	flags.BoolVar(&o.CleanupOnFail, "cleanup-on-fail", false, "If an upgrade fails, delete the objects that it created.")
	flags.BoolVar(&o.Test, "test", false, "Run the chart's tests, unless the revision has passed them already.")
	flags.BoolVar(&o.HooksBeforeWait, "hooks-before-wait", false, "Run the post hooks before the rollout is awaited, for a chart whose pods need them to start.")
	flags.StringArrayVar(&o.DeleteBefore, "delete-before", nil, "Before an upgrade, delete the release's objects that match `KIND:SELECTOR`. May be repeated.")
	addWaitFlag(flags, &o.NoWait, "the rollout")
	addStuckAfterFlag(flags, &o.StuckAfter)
	flags.Var(choice(&o.Purge, []option[history.Purge]{{"never-deployed", history.PurgeNeverDeployed}, {"always", history.PurgeAlways}, {"true", history.PurgeNeverDeployed}, {"false", ""}}),
		"purge-failed", "Uninstall a failed or stuck release and install it afresh, keeping its claims. `WHEN` is never-deployed or always.")
	flags.Lookup("purge-failed").NoOptDefVal, flags.Lookup("purge-failed").DefValue = string(history.PurgeNeverDeployed), ""
	flags.Var(choice(&o.Protected, []option[history.Protection]{{"halt", history.Halt}, {"continue", history.Continue}}),
		"protected", "Leave a failed or stuck release untouched. `MODE` is halt, to exit with 1, or continue, to warn and exit with 0.")
	flags.IntVar(&o.HistoryMax, "history-max", 0, "How many revisions are kept; 0 is all. Without it: HELM_MAX_HISTORY, or 10.")
	flags.StringVar(&o.Description, "description", "", "The `TEXT` that helm history shows for a revision that succeeds.")
	flags.StringToStringVarP(&o.Labels, "labels", "l", nil, "Labels of the release's record, as `KEY=VALUE` pairs. The value null removes one.")
}

func addValuesFlags(flags *pflag.FlagSet, o *release.Options) {
	values := &o.Source.Values
	flags.StringSliceVarP(&values.ValueFiles, "values", "f", nil, "Read values from a `FILE`, a URL, or - for stdin. May be repeated, as may the --set flags.")
	flags.StringArrayVar(&values.Values, "set", nil, "Set values, as `KEY=VALUE` pairs.")
	flags.StringArrayVar(&values.StringValues, "set-string", nil, "Set values that stay strings, as `KEY=VALUE` pairs.")
	flags.StringArrayVar(&values.FileValues, "set-file", nil, "Set values to the content of files, as `KEY=FILE` pairs.")
	flags.StringArrayVar(&values.JSONValues, "set-json", nil, "Set values, as `KEY=JSON` pairs or as a JSON object.")
	flags.StringArrayVar(&values.LiteralValues, "set-literal", nil, "Set one value, commas and all, as `KEY=TEXT`.")
	flags.BoolVar(&o.Source.ReuseValues, "reuse-values", false, "Start from the release's values, the old chart's defaults included.")
	flags.BoolVar(&o.Source.ResetValues, "reset-values", false, "Forget the release's values.")
	flags.BoolVar(&o.Source.ResetThenReuseValues, "reset-then-reuse-values", false, "Start from the release's values, over the new chart's defaults.")
}

func addChartFlags(flags *pflag.FlagSet, o *source.Options) {
	flags.StringVar(&o.Version, "version", "", "The chart's `VERSION`, or a range such as ^2.0. Without it: the latest.")
	flags.BoolVar(&o.Devel, "devel", false, "Let the latest version be a pre-release.")
	flags.BoolVar(&o.DependencyUpdate, "dependency-update", false, "Fetch the chart's dependencies if any is missing.")
	flags.StringVar(&o.RepoURL, "repo", "", "The `URL` of the repository that has the chart.")
	flags.StringVar(&o.Username, "username", "", "The `NAME` to log in to the repository with.")
	flags.StringVar(&o.Password, "password", "", "The `PASSWORD` to log in to the repository with.")
	flags.BoolVar(&o.PassCredentialsAll, "pass-credentials", false, "Send the login to any host that the repository points to.")
	flags.StringVar(&o.CaFile, "ca-file", "", "Trust the certificate authorities in `FILE` for the repository.")
	flags.StringVar(&o.CertFile, "cert-file", "", "Show the repository the client certificate in `FILE`.")
	flags.StringVar(&o.KeyFile, "key-file", "", "The `FILE` with the key of --cert-file.")
	flags.BoolVar(&o.InsecureSkipTLSverify, "insecure-skip-tls-verify", false, "Do not check the repository's certificate.")
	flags.BoolVar(&o.PlainHTTP, "plain-http", false, "Reach an OCI registry without TLS.")
	flags.BoolVar(&o.Verify, "verify", false, "Check the chart's signature.")
	flags.StringVar(&o.Keyring, "keyring", "", "The `FILE` of public keys for --verify. Without it: GnuPG's pubring.gpg.")
}

func addRenderFlags(flags *pflag.FlagSet, o *release.Options) {
	addHelmDryRunFlag(flags, &o.DryRun, "Show the decision and the manifest, without Secrets, and change nothing. `MODE` is none, client, or server, which allows lookups.")
	flags.BoolVar(&o.CreateNamespace, "create-namespace", false, "Create the namespace for an install, if it is missing.")
	flags.BoolVar(&o.SkipCRDs, "skip-crds", false, "Do not install the chart's crds folder.")
	flags.BoolVar(&o.UpgradeCRDs, "upgrade-crds", false, "Write the chart's crds folder over the cluster's CRDs, unless that would strand stored objects.")
	addHelmWriteFlags(flags, o)
	flags.BoolVar(&o.TakeOwnership, "take-ownership", false, "Adopt objects that exist but do not belong to the release.")
	flags.StringVar(&o.Source.PostRenderer, "post-renderer", "", "Pass the manifest through a `PROGRAM`, or through a plugin of Helm 4.")
	flags.StringArrayVar(&o.Source.PostRendererArgs, "post-renderer-args", nil, "One `ARGUMENT` of the post-renderer. May be repeated.")
	flags.BoolVar(&o.Source.SkipSchemaValidation, "skip-schema-validation", false, "Do not check the values against the chart's schema.")
	flags.BoolVar(&o.Source.EnableDNS, "enable-dns", false, "Let templates look up host names.")
	flags.BoolVar(&o.Source.SubNotes, "render-subchart-notes", false, "Print the notes of subcharts too.")
	flags.BoolVar(&o.HideNotes, "hide-notes", false, "Do not print the chart's notes.")

	// Helm's command lines have these, and they ask for what is done anyway.
	for _, name := range []string{"wait-for-jobs", "hide-secret", "disable-openapi-validation"} {
		flags.Bool(name, false, "")
		flags.Lookup(name).Hidden = true
	}
}

func defaultKeyring() string {
	return filepath.Join(cmp.Or(os.Getenv("GNUPGHOME"), filepath.Join(homedir.HomeDir(), ".gnupg")), "pubring.gpg")
}
