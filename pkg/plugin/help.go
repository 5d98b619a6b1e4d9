package plugin

import (
	"cmp"
	"fmt"
	"os"
	"slices"
	"strings"

	"github.com/mitchellh/go-wordwrap"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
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

func printHelp(cmd *cobra.Command, _ []string) {
	sections := []string{cmd.Short + "."}
	add := func(heading, body string) {
		if body != "" {
			sections = append(sections, heading+":\n"+strings.TrimRight(body, "\n"))
		}
	}
	add("Examples", cmd.Example)
	add("Usage", "  "+cmd.UseLine())
	if details := strings.TrimSpace(strings.TrimPrefix(cmd.Long, cmd.Short+".")); details != "" {
		sections = append(sections, details)
	}
	var commands strings.Builder
	for _, sub := range visibleCommands(cmd) {
		fmt.Fprintf(&commands, "  %-*s %s\n", sub.NamePadding(), sub.Name(), sub.Short)
	}
	add("Commands", commands.String())
	if cmd.Flags().Changed(helpAllFlag) {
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

func visibleCommands(cmd *cobra.Command) []*cobra.Command {
	return slices.DeleteFunc(slices.Clone(cmd.Commands()), func(sub *cobra.Command) bool { return !sub.IsAvailableCommand() })
}

const helpAllFlag = "help-all"

// commonFlagNames are the flags that --help shows for each command, in order. --help-all shows the rest too.
var commonFlagNames = map[string]string{
	"":               "filename kustomize selector namespace context timeout rollback-on-failure no-apply gate logs output report",
	"diff":           "filename kustomize recursive namespace context exit-code check-images server-side prune applyset output report",
	"status":         "filename selector namespace context watch revision expect-image timeout logs output report",
	"restart":        "selector all namespace context timeout rollback-on-failure sequential dry-run logs output report",
	"scale":          "replicas selector namespace context timeout rollback-on-failure dry-run output report",
	"set-image":      "selector namespace context timeout rollback-on-failure change-cause dry-run gate logs output report",
	"undo":           "to-revision to-last-good selector namespace context timeout dry-run logs output report",
	"delete":         "filename kustomize selector all namespace context ignore-not-found timeout dry-run output report",
	"replay":         "timeout stall-timeout settle grace max-restarts fail-fast output quiet verbose report",
	"version":        "output",
	"helm":           "all namespace kube-context timeout strict gate logs output report",
	"helm check":     "all namespace kube-context timeout strict gate logs output report",
	"helm upgrade":   "install values set version namespace create-namespace kube-context timeout atomic test output report",
	"helm diff":      "install values set version namespace kube-context exit-code check-images output report",
	"helm rollback":  "namespace kube-context timeout dry-run no-hooks cleanup-on-fail logs output report",
	"helm uninstall": "namespace kube-context timeout dry-run keep-history ignore-not-found no-hooks output report",
	"helm version":   "output",
}

// subcommandPath is what follows the plugin's name, such as "helm upgrade". It is empty for the root.
func subcommandPath(cmd *cobra.Command) string {
	return strings.TrimSpace(strings.TrimPrefix(cmd.CommandPath(), cmd.Root().CommandPath()))
}

// commonFlags picks a command's flags for --help, and counts those that it leaves out.
func commonFlags(cmd *cobra.Command) (common *pflag.FlagSet, others int) {
	common = pflag.NewFlagSet("", pflag.ContinueOnError)
	common.SortFlags = false
	for name := range strings.FieldsSeq(commonFlagNames[subcommandPath(cmd)]) {
		common.AddFlag(cmd.Flags().Lookup(name))
	}
	for _, group := range flagGroups(cmd) {
		group.flags.VisitAll(func(flag *pflag.Flag) {
			if common.Lookup(flag.Name) == nil {
				others++
			}
		})
	}
	return common, others
}

type flagGroup struct {
	heading string
	flags   *pflag.FlagSet
}

// flagGroups sorts a command's visible flags under their headings, its own before the shared ones.
func flagGroups(cmd *cobra.Command) []flagGroup {
	var groups []flagGroup
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if flag.Hidden || flag.Name == "help" || flag.Name == helpAllFlag {
			return
		}
		heading := cmp.Or(groupOf(flag), "Flags")
		i := slices.IndexFunc(groups, func(group flagGroup) bool { return group.heading == heading })
		if i < 0 {
			i = len(groups)
			groups = append(groups, flagGroup{heading, pflag.NewFlagSet(heading, pflag.ContinueOnError)})
			groups[i].flags.SortFlags = false
		}
		groups[i].flags.AddFlag(flag)
	})
	shared := []string{groupGates, groupTolerance, groupOutput, groupConnection}
	slices.SortStableFunc(groups, func(a, b flagGroup) int { return slices.Index(shared, a.heading) - slices.Index(shared, b.heading) })
	return groups
}

// listFlags is pflag's listing, but in the same columns for every group, and without "[=true|false]" on each switch.
func listFlags(flags *pflag.FlagSet) string {
	const column, width = 32, 110
	indent := "\n" + strings.Repeat(" ", column)
	var list strings.Builder
	flags.VisitAll(func(flag *pflag.Flag) {
		syntax, meaning := describeFlag(flag)
		if flag.Shorthand == "" {
			syntax = "    " + syntax
		}
		syntax = "  " + syntax
		if len(syntax)+2 > column {
			syntax += indent
		}
		fmt.Fprintf(&list, "%-*s%s\n", column, syntax, strings.ReplaceAll(wordwrap.WrapString(meaning, width-column), "\n", indent))
	})
	return list.String()
}

// describeFlag gives the words of both the help and the flag reference.
func describeFlag(flag *pflag.Flag) (syntax, meaning string) {
	value, meaning := pflag.UnquoteUsage(flag)
	value = strings.ToUpper(strings.TrimSuffix(value, "Array"))
	syntax = "--" + flag.Name
	switch {
	case flag.Value.Type() == "bool":
	case flag.NoOptDefVal != "":
		syntax += "[=" + value + "]"
	default:
		syntax += " " + value
	}
	if flag.Shorthand != "" {
		syntax = "-" + flag.Shorthand + ", " + syntax
	}
	// A default that is a path would depend on whose home this is.
	if !slices.Contains([]string{"", "0", "0s", "false", "[]"}, flag.DefValue) && !strings.ContainsAny(flag.DefValue, `/\`) {
		meaning = strings.TrimSuffix(meaning, ".") + ". Default: " + flag.DefValue + "."
	}
	return syntax, meaning
}
