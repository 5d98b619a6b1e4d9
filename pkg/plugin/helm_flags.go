package plugin

import (
	"cmp"
	"errors"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"time"

	"github.com/spf13/pflag"
	"k8s.io/client-go/util/homedir"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/release"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/release/history"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/release/source"
)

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

func addStuckAfterFlag(flags *pflag.FlagSet, target *time.Duration) {
	flags.DurationVar(target, "stuck-after", history.DefaultStuckAfter,
		"How long another operation may hold the release before it counts as dead. One of our own is dead 2m after its last heartbeat.")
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

// addWaitFlag takes Helm 3's booleans and Helm 4's strategies.
func addWaitFlag(flags *pflag.FlagSet, noWait *bool, what string) {
	set := func(text string) error {
		wait, err := strconv.ParseBool(text)
		switch {
		case slices.Contains([]string{"", "watcher", "legacy"}, text):
			wait = true
		case err != nil && text != "hookOnly":
			return errors.New("use one of true, false, watcher, legacy, hookOnly")
		}
		*noWait = !wait
		return nil
	}
	flags.Var(&flagValue{typeName: "string", set: set}, "wait", "With `STRATEGY` false or hookOnly, await only the hooks, and not "+what+".")
	flags.Lookup("wait").NoOptDefVal = "true"
}
