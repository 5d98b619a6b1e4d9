package plugin

import (
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

const (
	kubectlName = "kubectl rollout-watch"
	helmName    = "helm rollout-watch"

	helpWidth = 110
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
	for _, group := range flagGroups(cmd) {
		if group.heading == groupConnection && group.flags.Lookup("kubeconfig") != nil && group.flags.Lookup("context") != nil {
			add(group.heading, `  -n, --context, --kubeconfig, --as and the others that "kubectl options" lists.`)
		} else {
			add(group.heading, group.flags.FlagUsagesWrapped(helpWidth))
		}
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

type flagGroup struct {
	heading string
	flags   *pflag.FlagSet
}

// flagGroups sorts a command's visible flags under their headings, its own before the shared ones.
func flagGroups(cmd *cobra.Command) []flagGroup {
	var groups []flagGroup
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if flag.Hidden || flag.Name == "help" {
			return
		}
		heading := "Flags"
		if annotation := flag.Annotations[groupAnnotation]; len(annotation) > 0 {
			heading = annotation[0]
		}
		i := slices.IndexFunc(groups, func(group flagGroup) bool { return group.heading == heading })
		if i < 0 {
			i, groups = len(groups), append(groups, flagGroup{heading, pflag.NewFlagSet(heading, pflag.ContinueOnError)})
			groups[i].flags.SortFlags = false
		}
		groups[i].flags.AddFlag(flag)
	})
	shared := []string{groupTolerance, groupOutput, groupConnection}
	slices.SortStableFunc(groups, func(a, b flagGroup) int { return slices.Index(shared, a.heading) - slices.Index(shared, b.heading) })
	return groups
}
