package plugin

import (
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/rollout"
)

const groupWriting = "Writing"

// addWriteFlags adds the flags of every command that writes to the cluster.
func addWriteFlags(cmd *cobra.Command, options *rollout.ChangeOptions) {
	addFlagGroup(cmd, groupWriting, func(flags *pflag.FlagSet) {
		flags.Var(choice[rollout.DryRun]{&options.DryRun, []option[rollout.DryRun]{{"none", ""}, {"client", rollout.DryRunClient}, {"server", rollout.DryRunServer}}}, "dry-run",
			"Store nothing and watch nothing. `MODE` is none, client, or server, which has the server check each write.")
		flags.Lookup("dry-run").NoOptDefVal = "client"
		flags.StringVar(&options.FieldManager, "field-manager", "", "The `NAME` that owns the fields written. Default: the one that kubectl uses.")
		flags.IntVar(&options.Concurrency, "concurrency", 0, "How many objects are written at once. Default: 16.")
	})
}
