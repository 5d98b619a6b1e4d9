package plugin

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/spelling"
)

// refuseMistypedCommand looks at the first argument of a command that has both arguments and subcommands.
func refuseMistypedCommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 || strings.ContainsAny(args[0], "/.,") || isWorkloadType(args[0]) {
		return nil
	}
	// The verbs that kubectl has for the same jobs.
	switch args[0] {
	case "apply":
		return invalidf("unknown command %q: applying needs none, as in %s -f app.yaml", args[0], kubectlName)
	case "rollback":
		return invalidf("unknown command %q; did you mean %q?", args[0], "undo")
	case "set":
		return invalidf("unknown command %q; did you mean %q?", args[0], "set-image")
	case "history", "pause", "resume":
		return invalidf("unknown command %q: use kubectl rollout %s", args[0], args[0])
	case "rollout":
		return invalidf("unknown command %q: leave it out, as in %s status deploy/web", args[0], kubectlName)
	}
	var names []string
	for _, sub := range visibleCommands(cmd) {
		names = append(names, sub.Name())
	}
	if meant := closest(args[0], names); meant != "" {
		return invalidf("unknown command %q; did you mean %q?", args[0], meant)
	}
	return nil
}

// explainFlagError words pflag's errors for a person, with a suggestion where there is one.
func explainFlagError(cmd *cobra.Command, err error) error {
	if bad, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		return invalidf("--%s %s", bad.GetFlag().Name, explainValue(bad))
	}
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return invalidf("%w", err)
	}
	typed, dashes := unknown.GetSpecifiedName(), "--"
	if unknown.GetSpecifiedShortnames() != "" {
		typed, dashes = unknown.GetSpecifiedShortnames(), "-"
		typed, _, _ = strings.Cut(typed, "=")
	}
	var names []string
	cmd.Flags().VisitAll(func(flag *pflag.Flag) {
		if !flag.Hidden {
			names = append(names, flag.Name)
		}
	})
	if meant := closest(typed, names); meant != "" {
		return invalidf("unknown flag %s%s; did you mean --%s?", dashes, typed, meant)
	}
	// Whatever follows an unknown letter may be a secret value.
	return invalidf("unknown flag %s%s; see %s --help", dashes, unknown.GetSpecifiedName(), typedPath(cmd))
}

func explainValue(bad *pflag.InvalidValueError) string {
	reason := bad.Unwrap().Error()
	switch bad.GetFlag().Value.Type() {
	case "bool":
		reason = "use true or false"
	case "int", "int32", "int64":
		reason = "write a whole number, 0 or more"
	case "duration":
		if _, err := parseDuration(bad.GetValue()); err != nil {
			reason = err.Error()
		}
	}
	return fmt.Sprintf("cannot be %q: %s", bad.GetValue(), reason)
}

// closest is the candidate that a typo or a cut-off word most likely means, or "".
func closest(typed string, candidates []string) string {
	const shortest = 3
	if len(typed) < shortest {
		return ""
	}
	best := spelling.Closest(typed, candidates)
	if i := slices.IndexFunc(candidates, func(candidate string) bool { return strings.HasPrefix(candidate, typed) }); best == "" && i >= 0 && len(typed) > shortest {
		return candidates[i]
	}
	return best
}
