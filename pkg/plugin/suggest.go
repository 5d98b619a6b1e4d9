package plugin

import (
	"cmp"
	"context"
	"errors"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/selection"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/spelling"
)

// explainFlagError words pflag's errors for a person, with a suggestion where there is one.
func explainFlagError(cmd *cobra.Command, err error) error {
	if bad, ok := errors.AsType[*pflag.InvalidValueError](err); ok {
		return invalidf("--%s cannot be %q: %v", bad.GetFlag().Name, bad.GetValue(), whyInvalid(bad))
	}
	unknown, ok := errors.AsType[*pflag.NotExistError](err)
	if !ok {
		return invalidf("%w", err)
	}
	typed := unknown.GetSpecifiedName()
	dashes := "--"
	if unknown.GetSpecifiedShortnames() != "" {
		typed = unknown.GetSpecifiedShortnames()
		dashes = "-"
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

// whyInvalid gives pflag's own types the wording of ours.
func whyInvalid(bad *pflag.InvalidValueError) (reason error) {
	if _, ours := bad.GetFlag().Value.(*flagValue); !ours {
		switch bad.GetFlag().Value.Type() {
		case "bool":
			_, reason = parseSwitch(bad.GetValue())
		case "int", "int32", "int64":
			_, reason = parseCount(bad.GetValue())
		case "duration":
			_, reason = parseDuration(bad.GetValue())
		}
	}
	return cmp.Or(reason, bad.Unwrap())
}

// closest is the candidate that a typo or a cut-off word most likely means, or "".
func closest(typed string, candidates []string) string {
	const shortest = 3
	if len(typed) < shortest {
		return ""
	}
	if meant := spelling.Closest(typed, candidates); meant != "" {
		return meant
	}
	for _, candidate := range candidates {
		if len(typed) > shortest && strings.HasPrefix(candidate, typed) {
			return candidate
		}
	}
	return ""
}

// refuseMistypedCommand looks at a first argument that is no command, but resembles one. It may still be a type, as
// Argo's rollout and Velero's restore are, and only the cluster can tell.
func (f *rootFlags) refuseMistypedCommand(cmd *cobra.Command, args []string) error {
	if len(args) == 0 {
		return nil
	}
	refusal := asMistypedCommand(cmd, args[0])
	if refusal == nil {
		return nil
	}
	if _, err := (selection.Query{Args: args}).Checked(); err != nil || f.targets.hasManifest() {
		return refusal
	}
	switch err := f.connection.findType(cmd.Context(), args[0]); {
	case err == nil:
		return nil
	case errors.Is(err, kube.ErrUnknownType):
		return refusal
	case cmd.Context().Err() != nil:
		return context.Cause(cmd.Context())
	default:
		return invalidf("%w (The cluster could not be asked whether it is a type: %v)", refusal, err)
	}
}

// asMistypedCommand is nil for a word that resembles no command.
func asMistypedCommand(cmd *cobra.Command, word string) error {
	if strings.ContainsAny(word, "/.,") || workloadKind(word) != nil {
		return nil
	}
	// The verbs that kubectl has for the same jobs.
	switch word {
	case "apply":
		return invalidf("unknown command %q: applying needs none, as in %s -f app.yaml", word, kubectlName)
	case "rollback":
		return invalidf("unknown command %q; did you mean %q?", word, "undo")
	case "set":
		return invalidf("unknown command %q; did you mean %q?", word, "set-image")
	case "history", "pause", "resume":
		return invalidf("unknown command %q: use kubectl rollout %s", word, word)
	case "rollout":
		return invalidf("unknown command %q: leave it out, as in %s status deploy/web", word, kubectlName)
	}
	var names []string
	for _, sub := range visibleCommands(cmd) {
		names = append(names, sub.Name())
	}
	if meant := closest(word, names); meant != "" {
		return invalidf("unknown command %q; did you mean %q?", word, meant)
	}
	return nil
}

// findType asks the cluster whether it has a type or a category of that name.
func (f *connectionFlags) findType(ctx context.Context, typeName string) error {
	c, namespace, err := f.connect(ctx)
	if err != nil {
		return err
	}
	defer c.Close()
	_, err = selection.Query{Args: []string{typeName}}.Terms(c, namespace)
	return err
}
