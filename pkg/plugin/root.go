package plugin

import (
	"github.com/spf13/cobra"
)

func newRootCommand(a *app) *cobra.Command {
	cmd := &cobra.Command{
		Use:           "rollout-watch",
		Short:         "Apply a manifest, watch it roll out, and say why if it does not",
		Annotations:   map[string]string{cobra.CommandDisplayNameAnnotation: "kubectl rollout-watch"},
		SilenceErrors: true,
		SilenceUsage:  true,
	}
	cmd.AddCommand(
		newVersionCommand(a),
	)
	return cmd
}
