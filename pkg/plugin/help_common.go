package plugin

import (
	"strconv"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"
)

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

// addHelpAllFlag gives it to a command and to its subcommands.
func addHelpAllFlag(cmd *cobra.Command) {
	cmd.Flags().VarPF(&helpAllValue{flags: cmd.Flags()}, helpAllFlag, "", "Show the help, with every flag.").NoOptDefVal = "true"
	for _, sub := range cmd.Commands() {
		addHelpAllFlag(sub)
	}
}

// helpAllValue also sets --help, so that cobra shows the help instead of checking arguments and running the command.
type helpAllValue struct {
	flags *pflag.FlagSet
	given bool
}

func (h *helpAllValue) Set(text string) (err error) {
	if h.given, err = strconv.ParseBool(text); err != nil || !h.given {
		return err
	}
	return h.flags.Set("help", "true")
}

func (h *helpAllValue) String() string { return strconv.FormatBool(h.given) }

func (h *helpAllValue) Type() string { return "bool" }
