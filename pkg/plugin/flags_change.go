package plugin

import (
	"slices"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/rollout"
)

// The headings of the flags that are about changing the cluster.
const (
	groupWriting   = "Writing"
	groupOrder     = "Order and checks"
	groupGoingBack = "Going back"
	groupPruning   = "Pruning"
)

// addWriteFlags adds the flags of every command that writes to the cluster.
func addWriteFlags(cmd *cobra.Command, options *rollout.ChangeOptions) {
	addFlagGroup(cmd, groupWriting, func(flags *pflag.FlagSet) {
		flags.Var(choice(&options.DryRun, []option[rollout.DryRun]{{"none", ""}, {"client", rollout.DryRunClient}, {"server", rollout.DryRunServer}}), "dry-run",
			"Store nothing and watch nothing. `MODE` is none, client, or server, which has the server check each write.")
		flags.Lookup("dry-run").NoOptDefVal = "client"
		flags.StringVar(&options.FieldManager, "field-manager", "", "The `NAME` that owns the fields written. Default: the one that kubectl uses.")
		flags.IntVar(&options.Concurrency, "concurrency", 0, "How many objects are written at once. Default: 64.")
	})
}

// addGuardFlags adds the flags that say when, and in what order, a command may change each workload.
func addGuardFlags(cmd *cobra.Command, options *rollout.ChangeOptions) {
	addFlagGroup(cmd, groupOrder, func(flags *pflag.FlagSet) {
		addPreflightFlag(flags, &options.Preflight, "waves, --sequential or --rollback-on-failure")
		options.IfInProgress = rollout.InProgressProceed
		flags.Var(choice(&options.IfInProgress, []option[rollout.IfInProgress]{
			{"proceed", rollout.InProgressProceed},
			{"wait", rollout.InProgressWait},
			{"fail", rollout.InProgressFail},
		}), "if-in-progress", "What to do about a workload that is already rolling out. `MODE` is proceed, wait or fail.")
		flags.BoolVar(&options.Sequential, "sequential", false, "Change one workload at a time, each after the one before has succeeded.")
		flags.StringVar(&options.Checks.Pre, "pre-check", "",
			"A shell `COMMAND` that must succeed before each workload is changed. It gets ROLLOUT_WATCH_KIND, _NAME, _NAMESPACE and _CONTEXT.")
		flags.StringVar(&options.Checks.Post, "post-check", "", "A shell `COMMAND` that must succeed after each workload has rolled out. It gets the same variables.")
		flags.Func("check-retries", "Try a pre-check up to `N` times in all. Default: 5.", func(text string) error {
			tries, err := parseCount(text)
			options.Checks.Tries = max(tries, 1)
			return err
		})
		flags.Var(optionalDuration(&options.Checks.Interval), "check-interval", "The pause between the tries of a pre-check. Default: 60s.")
	})
}

func addPreflightFlag(flags *pflag.FlagSet, preflight **bool, impliedBy string) {
	value := &flagValue{typeName: "bool", text: "false", set: optional(preflight, parseSwitch)}
	flags.Var(value, "preflight", "Try every write as a server dry run first, and stop at any refusal. On with "+impliedBy+
		". Otherwise only an invalid object stops a run of several writes; false turns that off too.")
	flags.Lookup("preflight").NoOptDefVal = "true"
}

func addRollbackFlag(cmd *cobra.Command, options *rollout.ChangeOptions) {
	addFlagGroup(cmd, groupGoingBack, func(flags *pflag.FlagSet) {
		flags.BoolVar(&options.RollbackOnFailure, "rollback-on-failure", false, "If the run fails, stalls or times out, restore what it changed. The exit code stays the failure's.")
	})
}

// addRevisionFlags adds the flags of every command that can make a new revision.
func addRevisionFlags(cmd *cobra.Command, options *rollout.ChangeOptions) {
	addFlagGroup(cmd, groupWriting, func(flags *pflag.FlagSet) {
		flags.StringVar(&options.ChangeCause, "change-cause", "", "Record `TEXT` with each new revision, for kubectl rollout history.")
	})
	addRollbackFlag(cmd, options)
}

// addApplyFlags adds the flags that only make sense when a manifest is applied.
func addApplyFlags(cmd *cobra.Command, options *rollout.ApplyOptions) {
	addFlagGroup(cmd, groupWriting, func(flags *pflag.FlagSet) {
		flags.BoolVar(&options.ServerSide, "server-side", false, "Use server-side apply.")
		flags.BoolVar(&options.ForceConflicts, "force-conflicts", false, "With --server-side, take over the fields that have another manager.")
		options.Validation = rollout.ValidationStrict
		flags.Var(choice(&options.Validation, []option[rollout.Validation]{
			{"strict", rollout.ValidationStrict},
			{"warn", rollout.ValidationWarn},
			{"ignore", rollout.ValidationIgnore},
			{"true", rollout.ValidationStrict},
			{"false", rollout.ValidationIgnore},
		}), "validate", "What an unknown or duplicate field means. `MODE` is strict (or true), warn, or ignore (or false).")
		flags.Lookup("validate").NoOptDefVal = "strict"
	})
	addWriteFlags(cmd, &options.ChangeOptions)
	addFlagGroup(cmd, groupWriting, func(flags *pflag.FlagSet) {
		addRestartFlag(flags, &options.Restart, &options.RestartChangedConfig)
		flags.BoolVar(&options.Recreate, "recreate", false, "Delete and create a workload whose immutable fields changed, such as a selector or a Job's template.")
	})
	addRevisionFlags(cmd, &options.ChangeOptions)
	addFlagGroup(cmd, groupGoingBack, func(flags *pflag.FlagSet) {
		flags.BoolVar(&options.CleanupOnFail, "cleanup-on-fail", false, "If the run fails, stalls or times out, delete what it created.")
	})
	addGuardFlags(cmd, &options.ChangeOptions)
	addCanaryFlag(cmd, groupOrder, &options.Canary)
	addStrictPreflight(cmd, groupOrder, &options.StrictPreflight, &options.CheckImages)
	addFlagGroup(cmd, groupPruning, func(flags *pflag.FlagSet) {
		flags.BoolVar(&options.Prune, "prune", false, "After a successful rollout, delete what has left the manifest. Needs --applyset or -l.")
		flags.StringVar(&options.ApplySet, "applyset", "", "The Secret, or configmaps/NAME, that tracks what belongs to the manifest: its `NAME`.")
		flags.StringArrayVar(&options.PruneAllowlist, "prune-allowlist", nil, "With -l, prune this `GROUP/VERSION/KIND` instead of kubectl's usual kinds. May be repeated.")
	})
}

// refuseApplyFlags keeps a watch-only run from ignoring a flag such as --rollback-on-failure, on which the user may count.
func refuseApplyFlags(flags *pflag.FlagSet) (err error) {
	flags.Visit(func(flag *pflag.Flag) {
		if err != nil || !slices.Contains([]string{groupWriting, groupOrder, groupGoingBack, groupPruning}, groupOf(flag)) {
			return
		}
		err = invalidf("--%s is for applying a manifest with -f or -k, but this run only watches", flag.Name)
		if flag.Name == "post-check" {
			err = invalidf("%w; use --gate exec=COMMAND", err)
		}
	})
	return err
}

// addStrictPreflight lets a command's --preflight take one more word, and adds the flag that goes with that.
func addStrictPreflight(cmd *cobra.Command, heading string, strict, checkImages *bool) {
	flag := cmd.Flags().Lookup("preflight")
	allowWord(flag, "strict", strict)
	flag.Usage += " With --preflight=strict, refuse whatever diff foresees to fail."
	addFlagGroup(cmd, heading, func(flags *pflag.FlagSet) {
		flags.BoolVar(checkImages, "check-images", false, "In diff or with --preflight=strict, ask the registries for the images. It contacts the hosts that the manifest names.")
	})
}

func addRestartFlag(flags *pflag.FlagSet, all, ofChangedConfig *bool) {
	flags.BoolVar(all, "restart", false,
		"Also roll the workloads whose pod template did not change. With --restart=changed-config, only those that use a ConfigMap or Secret that did.")
	allowWord(flags.Lookup("restart"), "changed-config", ofChangedConfig)
}

func addCanaryFlag(cmd *cobra.Command, heading string, canary *bool) {
	addFlagGroup(cmd, heading, func(flags *pflag.FlagSet) {
		flags.BoolVar(canary, "canary", false, "First try each changed Deployment in one real pod that gets no traffic. If that fails, leave the Deployment as it is.")
	})
}
