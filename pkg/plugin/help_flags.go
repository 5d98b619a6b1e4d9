package plugin

import (
	"fmt"
	"slices"
	"strings"

	"github.com/mitchellh/go-wordwrap"
	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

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
		heading := "Flags"
		if annotation := flag.Annotations[groupAnnotation]; len(annotation) > 0 {
			heading = annotation[0]
		}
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
