package plugin

import (
	"fmt"
	"io"
	"slices"
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

// contextValue is the flag that names a context. The last value wins, as in kubectl, but the others are remembered.
type contextValue struct {
	pflag.Value
	given []string
}

func (v *contextValue) Set(name string) error {
	v.given = append(v.given, name)
	return v.Value.Set(name)
}

func rememberContexts(cmd *cobra.Command, flagName string) {
	flag := cmd.Flags().Lookup(flagName)
	flag.Value = &contextValue{Value: flag.Value}
}

// repeatedContextWarning is empty unless the command line names several contexts, which looks like several deploys.
func repeatedContextWarning(cmd *cobra.Command) (warning string) {
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		value, isContext := flag.Value.(*contextValue)
		if !isContext {
			return
		}
		used := value.String()
		var ignored []string
		for _, name := range slices.Concat(valuesOf(flag.Name, parentHelmArgs()), value.given) {
			if quoted := strconv.Quote(name); name != used && !slices.Contains(ignored, quoted) {
				ignored = append(ignored, quoted)
			}
		}
		if len(ignored) > 0 {
			warning = fmt.Sprintf("--%s is given more than once, and only %q is used, not %s; run the command once for each context",
				flag.Name, used, strings.Join(ignored, " or "))
		}
	})
	return warning
}

// valuesOf finds a flag's values in another program's command line.
func valuesOf(flagName string, args []string) []string {
	flags := pflag.NewFlagSet("", pflag.ContinueOnError)
	flags.ParseErrorsAllowlist.UnknownFlags = true
	flags.SetOutput(io.Discard)
	values := flags.StringArray(flagName, nil, "")
	_ = flags.Parse(args) // What was found before a mistake still counts.
	return *values
}
