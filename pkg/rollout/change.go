package rollout

import (
	"cmp"
	"slices"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/execute"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/session"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/tolerance"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

const (
	defaultCheckTries    = 5
	defaultCheckInterval = time.Minute
)

func invalidf(format string, args ...any) error {
	return progress.Errorf(progress.Invalid, format, args...)
}

func (o ChangeOptions) validate() error {
	switch {
	case !slices.Contains([]DryRun{DryRunNone, DryRunClient, DryRunServer}, o.DryRun):
		return invalidf("--dry-run must be client or server, but is %q", o.DryRun)
	case inProgressChoices[o.IfInProgress] == execute.Ignore:
		return invalidf("--if-in-progress must be proceed, wait or fail, but is %q", o.IfInProgress)
	case o.Concurrency < 0:
		return invalidf("--concurrency must not be negative, but is %d", o.Concurrency)
	case o.Checks.Tries < 0:
		return invalidf("--check-retries must not be negative, but is %d", o.Checks.Tries)
	case o.Checks.Interval != nil && *o.Checks.Interval < 0:
		return invalidf("--check-interval must not be negative, but is %s", *o.Checks.Interval)
	}
	return nil
}

func (o ChangeOptions) writer(run *session.Session, c *kube.Cluster, defaultManager string) apply.Writer {
	return apply.NewWriter(run, c, apply.Options{
		DryRun:          apply.DryRun(o.DryRun),
		FieldManager:    cmp.Or(o.FieldManager, defaultManager),
		WebhookPatience: *cmp.Or(o.StallTimeout, new(tolerance.Current().StallLimit)),
	})
}

var inProgressChoices = map[IfInProgress]execute.IfInProgress{
	"": execute.Proceed, InProgressProceed: execute.Proceed, InProgressWait: execute.Wait, InProgressFail: execute.Fail,
}

func (o ChangeOptions) executeOptions() execute.Options {
	return execute.Options{
		Concurrency:  o.Concurrency,
		Preflight:    o.Preflight,
		IfInProgress: inProgressChoices[o.IfInProgress],
		StallTimeout: o.StallTimeout,
		Checks: execute.Checks{
			Pre:      o.Checks.Pre,
			Post:     o.Checks.Post,
			Tries:    cmp.Or(o.Checks.Tries, defaultCheckTries),
			Interval: *cmp.Or(o.Checks.Interval, new(defaultCheckInterval)),
		},
	}
}

func (o ChangeOptions) sessionConfig(action string) session.Config {
	config := o.Options.sessionConfig(action)
	config.RollsBack = o.RollbackOnFailure
	return config
}
