package plugin

import (
	"context"
	"regexp"
	"strings"

	"github.com/spf13/cobra"
	"github.com/spf13/pflag"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/printers"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/rollout"
)

// toleranceFlags say how patient the verdict is.
type toleranceFlags struct {
	given    rollout.Tolerance
	failFast bool
}

func (f *toleranceFlags) addTo(cmd *cobra.Command) {
	addFlagGroup(cmd, groupTolerance, func(flags *pflag.FlagSet) {
		flags.Var(optionalDuration(&f.given.Timeout), "timeout",
			"Hard deadline of the whole run; 0 is none. Without it the deadline is 15m, moved on while the rollout makes progress.")
		flags.Var(optionalDuration(&f.given.StallTimeout), "stall-timeout",
			"How long a workload may make no progress; 0 is no limit. Default: progressDeadlineSeconds, or else 10m plus what the probes allow for starting.")
		flags.Var(optionalDuration(&f.given.Settle), "settle",
			"How long every container must stay up. Default: 5s, and only for containers that have no readiness probe.")
		flags.Var(optionalDuration(&f.given.Grace), "grace",
			"How long a symptom may take to heal; 0 fails on first sight. Default: 11s for refused pods, 30s for missing configuration, 60s or more for an operator's error.")
		flags.Var(optionalCount(&f.given.MaxRestarts), "max-restarts", "How many exits of one container are tolerated. Default: 2.")
		flags.StringVar(&f.given.MinReady, "min-ready", "", "Succeed with this many pods, as `N` or N%. Default: all of them.")
		flags.BoolVar(&f.failFast, "fail-fast", true, "Fail as soon as a symptom cannot heal. With --fail-fast=false only a stall or the timeout ends a bad rollout.")
		flags.BoolVar(&f.given.AcceptPaused, "accept-paused", false,
			"Succeed when an Argo Rollout or a Flagger canary awaits its promotion, with its new pods available.")
		flags.BoolVar(&f.given.KeepGoing, "keep-going", false, "After a failure, wait for every other workload's own verdict.")
		flags.BoolVar(&f.given.Strict, "strict", false, "Fail if a pod template never ran, a custom resource went unchecked, or nothing was watched.")
	})
}

func (f *toleranceFlags) toTolerance() rollout.Tolerance {
	tolerance := f.given
	tolerance.NoFailFast = !f.failFast
	return tolerance
}

// override changes only what the command line gave.
func (f *toleranceFlags) override(flags *pflag.FlagSet, recorded *rollout.Tolerance) {
	given := f.toTolerance()
	for name, set := range map[string]func(){
		"timeout":       func() { recorded.Timeout = given.Timeout },
		"stall-timeout": func() { recorded.StallTimeout = given.StallTimeout },
		"settle":        func() { recorded.Settle = given.Settle },
		"grace":         func() { recorded.Grace = given.Grace },
		"max-restarts":  func() { recorded.MaxRestarts = given.MaxRestarts },
		"min-ready":     func() { recorded.MinReady = given.MinReady },
		"fail-fast":     func() { recorded.NoFailFast = given.NoFailFast },
		"accept-paused": func() { recorded.AcceptPaused = given.AcceptPaused },
		"keep-going":    func() { recorded.KeepGoing = given.KeepGoing },
		"strict":        func() { recorded.Strict = given.Strict },
	} {
		if flags.Changed(name) {
			set()
		}
	}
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
