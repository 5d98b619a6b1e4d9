package plugin

import (
	"encoding/json"
	"fmt"

	"github.com/spf13/cobra"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/version"
)

func newVersionCommand(a *app) *cobra.Command {
	var output string
	cmd := &cobra.Command{
		Use:     "version",
		Short:   "Print the version",
		Example: "  # Print the version for a program to read\n  kubectl rollout-watch version -o json",
		Args:    cobra.NoArgs,
		RunE: func(*cobra.Command, []string) error {
			info := version.Get()
			switch output {
			case "json":
				return json.NewEncoder(a.Out).Encode(info)
			case "plain":
				_, err := fmt.Fprintf(a.Out, "rollout-watch %s (%s, %s)\n", info.Version, info.GoVersion, info.Platform)
				return err
			default:
				return invalidf("-o must be plain or json, but is %q", output)
			}
		},
	}
	cmd.Flags().StringVarP(&output, "output", "o", "plain", "Output `FORMAT`: plain or json.")
	return cmd
}
