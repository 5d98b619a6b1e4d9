package plugin

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
)

const (
	kubectlName = "kubectl rollout-watch"
	helmName    = "helm rollout-watch"
)

// asTyped spells the Helm commands in a text the way the user reached them: through Helm, or through kubectl.
func asTyped(text string) string {
	if os.Getenv("HELM_PLUGIN_NAME") != "" {
		return strings.ReplaceAll(text, kubectlName+" helm", helmName)
	}
	return strings.ReplaceAll(text, helmName, kubectlName+" helm")
}

func typedPath(cmd *cobra.Command) string { return asTyped(cmd.CommandPath()) }

// usageLine is cobra's, but with the whole of the root's display name.
func usageLine(cmd *cobra.Command) string {
	_, arguments, _ := strings.Cut(cmd.Use, " ")
	return strings.TrimSpace(cmd.CommandPath()+" "+strings.TrimSuffix(arguments, " [flags]")) + " [flags]"
}

func printHelp(cmd *cobra.Command, _ []string) {
	sections := []string{cmd.Short + "."}
	add := func(heading, body string) {
		if body != "" {
			sections = append(sections, heading+":\n"+strings.TrimRight(body, "\n"))
		}
	}
	add("Examples", cmd.Example)
	add("Usage", "  "+usageLine(cmd))
	if details := detailsOf(cmd); details != "" {
		sections = append(sections, details)
	}
	var commands strings.Builder
	for _, sub := range visibleCommands(cmd) {
		fmt.Fprintf(&commands, "  %-*s %s\n", sub.NamePadding(), sub.Name(), sub.Short)
	}
	add("Commands", commands.String())
	if all, _ := cmd.Flags().GetBool(helpAllFlag); all {
		for _, group := range flagGroups(cmd) {
			add(group.heading, listFlags(group.flags))
		}
	} else if common, others := commonFlags(cmd); others == 0 {
		add("Flags", listFlags(common))
	} else {
		add("Common flags", listFlags(common))
		sections = append(sections, fmt.Sprintf("Use %q for these and the %d other flags.", cmd.CommandPath()+" --"+helpAllFlag, others))
	}
	if commands.Len() > 0 {
		sections = append(sections, fmt.Sprintf("Use %q for a command's own examples and flags.", cmd.CommandPath()+" COMMAND --help"))
	}
	_, _ = fmt.Fprintln(cmd.OutOrStdout(), asTyped(strings.Join(sections, "\n\n")))
}

// detailsOf is what a command's long description adds to its short one.
func detailsOf(cmd *cobra.Command) string {
	return strings.TrimSpace(strings.TrimPrefix(cmd.Long, cmd.Short+"."))
}

func visibleCommands(cmd *cobra.Command) []*cobra.Command {
	return slices.DeleteFunc(slices.Clone(cmd.Commands()), func(sub *cobra.Command) bool { return !sub.IsAvailableCommand() })
}
