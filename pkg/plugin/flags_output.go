package plugin

import (
	"context"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/printers"
)

// outputFlags choose the printer and the reports.
type outputFlags struct {
	printers.Options
	reports []string
}

func (f *outputFlags) addTo(cmd *cobra.Command) {
	addFlagGroup(cmd, groupOutput, func(flags *pflag.FlagSet) {
		flags.StringVarP(&f.Format, "output", "o", "", "Output `FORMAT`: plain, live or json. Default: live on a terminal, plain elsewhere.")
		flags.BoolVarP(&f.Quiet, "quiet", "q", false, "Print only the result.")
		flags.BoolVarP(&f.Verbose, "verbose", "v", false, "Print every step of every pod, and detail for troubleshooting. kubectl's -v=LEVEL does the same.")
		flags.BoolVar(&f.Timestamps, "timestamps", false, "Start each line with its time.")
		flags.StringArrayVar(&f.reports, "report", nil,
			"Also write the result as `KIND=FILE`, whatever the outcome. KIND is json, junit, markdown, metrics or text. May be repeated.")
	})
	completeFlag(cmd, "output", func(context.Context) []string { return []string{"plain", "live", "json"} })
}

var verbosityLevel = regexp.MustCompile(`^(?:-v[= ]?|--v[= ])(\d+)$`)

// withoutVerbosityLevels turns kubectl's spellings, such as -v=6 and -v 6, into our switch.
func withoutVerbosityLevels(args []string) []string {
	respelled := make([]string, 0, len(args))
	for i := 0; i < len(args); i++ {
		level := verbosityLevel.FindStringSubmatch(args[i])
		if level == nil && i+1 < len(args) {
			if level = verbosityLevel.FindStringSubmatch(args[i] + " " + args[i+1]); level != nil {
				i++
			}
		}
		if level == nil {
			respelled = append(respelled, args[i])
		} else if strings.Trim(level[1], "0") != "" {
			respelled = append(respelled, "--verbose")
		}
	}
	return respelled
}
