package plugin

import (
	"context"
	"io"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/printers"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/rollout"
)

// runFlags are the flags of every command that watches a cluster, Helm's included.
type runFlags struct {
	options     rollout.Options
	output      outputFlags
	record      string
	healthRules []string
}

func (f *runFlags) addTo(cmd *cobra.Command) {
	addGateFlags(cmd, &f.options.Gates)
	addFlagGroup(cmd, groupTolerance, func(flags *pflag.FlagSet) {
		addToleranceFlags(flags, &f.options.Tolerance)
		flags.StringArrayVar(&f.healthRules, "health-rules", nil,
			"Judge custom resources by the CEL rules in `FILE`, written like Flux's healthCheckExprs. Can be repeated.")
		flags.StringArrayVar(&f.options.Skip, "skip", nil, "Do not judge the object `TYPE/NAME`, as if it had the annotation rollout-watch/skip. Can be repeated.")
	})
	f.output.addTo(cmd)
	addFlagGroup(cmd, groupOutput, func(flags *pflag.FlagSet) {
		flags.BoolVar(&f.options.Logs, "logs", false, "Stream the logs of the new pods.")
		flags.Var(optionalCount(&f.options.Tail), "tail", "How many log lines explain a crash. Default: 20.")
		flags.StringVar(&f.record, "record", "", "Save the run to `FILE`, for the replay command. It holds log lines, but no Secret data.")
	})
}

// addToleranceFlags adds the flags that say how patient the verdict is. Only a flag that is given changes t.
func addToleranceFlags(flags *pflag.FlagSet, t *rollout.Tolerance) {
	flags.Var(optionalDuration(&t.Timeout), "timeout",
		"Hard deadline of the whole run; 0 is none. Without it the deadline is 15m, moved on while the rollout makes progress.")
	flags.Var(optionalDuration(&t.StallTimeout), "stall-timeout",
		"How long a workload may make no progress; 0 is no limit. Default: progressDeadlineSeconds, or else 10m plus what the probes allow for starting.")
	flags.Var(optionalDuration(&t.Settle), "settle",
		"How long every container must stay up. Default: 5s, and only for containers that have no readiness probe.")
	flags.Var(optionalDuration(&t.Grace), "grace",
		"How long a symptom may take to heal; 0 fails on first sight. Default: by symptom, such as 11s for refused pods, 15s for a missing image, 30s for missing configuration, and 60s or more for an operator's error.")
	flags.Var(optionalCount(&t.MaxRestarts), "max-restarts", "How many exits of one container are tolerated. Default: 2.")
	flags.StringVar(&t.MinReady, "min-ready", t.MinReady, "Succeed with this many pods, as `N` or N%. Default: all of them.")
	failFast := &flagValue{typeName: "bool", text: "true", set: func(text string) error {
		on, err := parseSwitch(text)
		t.NoFailFast = !on
		return err
	}}
	flags.Var(failFast, "fail-fast", "Fail as soon as a symptom cannot heal. With --fail-fast=false only a stall or the timeout ends a bad rollout.")
	flags.Lookup("fail-fast").NoOptDefVal = "true"
	flags.BoolVar(&t.AcceptPaused, "accept-paused", t.AcceptPaused,
		"Succeed when an Argo Rollout or a Flagger canary awaits its promotion, with its new pods available.")
	flags.BoolVar(&t.KeepGoing, "keep-going", t.KeepGoing, "After a failure, wait for every other workload's own verdict.")
	flags.BoolVar(&t.Strict, "strict", t.Strict, "Fail whatever is left unproven: a pod template that never ran, pods with old configuration, an unchecked custom resource, a workload that gets no canary, or nothing to watch.")
}

const groupGates = "Gates"

func addGateFlags(cmd *cobra.Command, gates *rollout.Gates) {
	addFlagGroup(cmd, groupGates, func(flags *pflag.FlagSet) {
		flags.StringArrayVar(&gates.Specs, "gate", nil,
			"After the rollout, changed or not, `KIND=SPEC` must pass: exec=COMMAND, http=service/NAME:PORT/PATH, http=URL or promql='QUERY < NUMBER'. May be repeated.")
		flags.Func("gate-for", "Keep asking the gates, and watching the pods, for this `DURATION`. One bad answer is tolerated.", func(text string) (err error) {
			gates.For, err = parseDuration(text)
			return err
		})
		flags.StringVar(&gates.Prometheus, "prometheus", "", "The `ADDRESS` for promql gates: a URL, or service/NAME[.NAMESPACE]:PORT.")
	})
}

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

const groupTargets = "Choosing objects"

// targetFlags choose objects, together with a command's TYPE/NAME arguments.
type targetFlags struct{ rollout.Selection }

func (f *targetFlags) addTo(cmd *cobra.Command) {
	addFlagGroup(cmd, groupTargets, func(flags *pflag.FlagSet) {
		flags.StringSliceVarP(&f.Manifest.Files, "filename", "f", nil, "A manifest: a `FILE`, a directory, a URL, or - for stdin. May be repeated.")
		flags.BoolVarP(&f.Manifest.Recursive, "recursive", "R", false, "Also read the directories inside those given to -f.")
		flags.StringVarP(&f.Manifest.Kustomize, "kustomize", "k", "", "Build the manifest from the kustomization in `DIR`.")
		flags.StringVarP(&f.Selector, "selector", "l", "", "Only the objects whose labels match `SELECTOR`, as in tier=web,env!=test.")
		flags.StringVar(&f.FieldSelector, "field-selector", "", "Only the objects of a TYPE whose fields match `SELECTOR`, as in metadata.name!=web.")
		flags.BoolVar(&f.All, "all", false, "Every object of a TYPE in the namespace.")
		flags.BoolVarP(&f.AllNamespaces, "all-namespaces", "A", false, "Look in every namespace. Not for names or a manifest.")
		// Marking fails only for a flag that is not there.
		_ = cobra.MarkFlagFilename(flags, "filename", "yaml", "yml", "json")
		_ = cobra.MarkFlagDirname(flags, "kustomize")
	})
}

func (f *targetFlags) hasManifest() bool {
	return len(f.Manifest.Files) > 0 || f.Manifest.Kustomize != ""
}

// searches reports whether a flag is given that only makes sense without a manifest.
func (f *targetFlags) searches() bool { return f.All || f.AllNamespaces || f.FieldSelector != "" }

// checkOnlyManifest refuses any other way of choosing objects.
func (f *targetFlags) checkOnlyManifest(args []string) error {
	switch {
	case len(args) > 0:
		return invalidf("unexpected argument %q beside a manifest: each file needs its own -f, and a value goes after =, as in --dry-run=server", args[0])
	case f.searches():
		return invalidf("a manifest names its own objects, so it does not go with -A, --all or --field-selector")
	}
	return nil
}

func (f *targetFlags) toSelection(args []string, stdin io.Reader, c connection) rollout.Selection {
	selection := f.Selection
	selection.Resources = args
	if f.hasManifest() {
		selection.Manifest.Stdin = stdin
		selection.Manifest.EnforceNamespace = c.namespaceGiven
		selection.Manifest.Selector, selection.Selector = f.Selector, ""
	}
	return selection
}
