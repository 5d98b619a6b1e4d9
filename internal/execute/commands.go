package execute

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/gate"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/plan"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Checks are the user's commands around the change of each workload. An empty command is no check.
type Checks struct {
	Pre, Post string
	// Tries and Interval apply to Pre.
	Tries    int
	Interval time.Duration
}

// clearToWrite holds a stage back until no other rollout is in its way and its pre-checks have passed.
func (e *Executor) clearToWrite(steps []*plan.Step) error {
	if _, err := e.awaitTurn(steps); err != nil {
		return err
	}
	// Another rollout may begin during the checks, and their answers do not outlast a wait for it.
	for {
		checked, err := e.preCheck(steps)
		if err != nil || !checked {
			return err
		}
		if err := e.readAgain(steps); err != nil || e.IfInProgress == Proceed {
			return err
		}
		if waited, err := e.awaitTurn(steps); err != nil || !waited {
			return err
		}
	}
}

// preCheck asks, for each workload that is about to change, whether it may.
func (e *Executor) preCheck(steps []*plan.Step) (checked bool, err error) {
	if e.Checks.Pre == "" {
		return false, nil
	}
	changing := plan.Filter(steps, e.disturbs)
	for _, step := range changing {
		if err := e.runCheck(step, "pre-check", e.Checks.Pre, e.Checks.Tries); err != nil {
			return true, err
		}
	}
	return len(changing) > 0, nil
}

// postCheck asks, for each workload that has changed, whether the run may go on.
func (e *Executor) postCheck(steps []*plan.Step) error {
	for _, step := range steps {
		if e.Checks.Post != "" && needsPostCheck(step) {
			if err := e.runCheck(step, "post-check", e.Checks.Post, 1); err != nil {
				return err
			}
		}
	}
	return nil
}

func needsPostCheck(step *plan.Step) bool {
	return step.Judged() && step.Action != plan.Prune && step.Result.ChangedAt("spec")
}

// noteSkippedPostChecks says so, lest a run that checked nothing pass for one whose check succeeded.
func (e *Executor) noteSkippedPostChecks() {
	const advice = "a --gate runs every time"
	workloads := plan.Filter(e.plan.Writes(), func(step *plan.Step) bool { return step.Judged() && step.Action != plan.Prune })
	switch skipped := slices.DeleteFunc(slices.Clone(workloads), needsPostCheck); {
	case e.Checks.Post == "":
	case len(workloads) == 0:
		e.run.Notef("The post-check is skipped, since there is no workload; %s", advice)
	case len(skipped) > 0:
		e.run.Notef("The post-check is skipped for %s, which did not change; %s", count(skipped), advice)
	}
}

func (e *Executor) runCheck(step *plan.Step, name, command string, tries int) error {
	ctx := e.run.Context()
	ref := step.Ref()
	subject := "the " + name + " of " + ref.Title()
	variables := []string{
		"ROLLOUT_WATCH_KIND=" + ref.Kind,
		"ROLLOUT_WATCH_NAME=" + ref.Name,
		"ROLLOUT_WATCH_NAMESPACE=" + ref.Namespace,
		"ROLLOUT_WATCH_CONTEXT=" + e.run.KubeContext(),
	}
	e.run.Notef("Running %s", subject)
	try := 0
	err := kube.PollEvery(ctx, e.Checks.Interval, func(ctx context.Context) (passed bool, err error) {
		if ctx.Err() != nil {
			return false, context.Cause(ctx)
		}
		try++
		lastLine, err := gate.RunCommand(ctx, command, variables, func(line string) {
			e.run.Emit(progress.Event{Type: progress.EventOutput, Object: ref, Message: line})
		})
		if lastLine != "" {
			lastLine = ": " + lastLine
		}
		switch {
		case err == nil:
			return true, nil
		case ctx.Err() != nil:
			return false, context.Cause(ctx)
		case try == tries:
			return false, &progress.Error{Outcome: progress.Failed, Cause: progress.CheckFailed, Err: fmt.Errorf("%s failed (%w)%s", subject, err, lastLine)}
		}
		e.run.Warnf("%s failed (%v); try %d of %d follows in %s", subject, err, try+1, tries, e.Checks.Interval)
		return false, nil
	})
	if err != nil && errors.Is(err, context.Cause(ctx)) {
		return fmt.Errorf("%w during %s", err, subject)
	}
	return err
}

// disturbs reports whether a write will change a workload's spec. The manifest alone cannot tell, since the server
// fills in defaults and respells values.
func (e *Executor) disturbs(step *plan.Step) bool {
	if !step.Judged() {
		return false
	}
	if step.Live == nil {
		return true
	}
	result := e.dryRunOf(step)
	return result == nil || result.ChangedAt("spec")
}
