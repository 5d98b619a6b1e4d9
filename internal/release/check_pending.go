package release

import (
	"reflect"
	"slices"
	"time"

	"helm.sh/helm/v3/pkg/release"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/diff"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/execute"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/plan"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/release/history"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/session"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// hooksBeginWithin is how long after its record Helm may take to begin a revision's first hook.
// The record does not tell of --no-hooks.
const hooksBeginWithin = 10 * time.Second

var preEvents = map[release.Status]release.HookEvent{
	release.StatusPendingInstall:  release.HookPreInstall,
	release.StatusPendingUpgrade:  release.HookPreUpgrade,
	release.StatusPendingRollback: release.HookPreRollback,
}

// followPending judges the workloads as soon as Helm has written the latest revision, and otherwise waits for Helm.
func (c *checker) followPending() error {
	revision := c.history.Latest()
	running := c.runningHook(revision)
	if c.hookStatus = running.status; running.status.Outcome == progress.Failed {
		// Helm may have deleted the hook by now, and then records the failure itself.
		if _, err := c.session.Report(running.targets); progress.OutcomeOf(err) == progress.Failed {
			return err
		}
	}
	if !c.judged && c.pastPreHooks(revision, running) {
		steps, err := c.written(revision)
		if err != nil {
			return c.gaveUp(revision, err)
		}
		if c.judged = len(steps) > 0; c.judged {
			p := &plan.Plan{Stages: []*plan.Stage{plan.Watching(c.toJudge(steps))}, WayBack: c.wayBack(c.history)}
			if err := execute.New(c.session, c.writer, p, execute.Options{}).Run().Err; err != nil {
				return err
			}
			c.session.Notef("Waiting for Helm to record revision %d as deployed...", revision.Version)
		}
	}
	return c.awaitOther()
}

// hookRun is the hook that a pending revision began last. The record calls it running until Helm's next write,
// which may be long after it has ended.
type hookRun struct {
	hook  *release.Hook
	ended bool
	// targets and status are empty unless the hook is a Job or Pod that could be read.
	targets []session.Target
	status  progress.Workload
}

// runningHook only glances at the hook, which may be the Job that this very check runs in.
func (c *checker) runningHook(revision *history.Revision) (run hookRun) {
	i := slices.IndexFunc(revision.Hooks, func(hook *release.Hook) bool { return c.history.PhaseOf(revision, hook) == release.HookPhaseRunning })
	if i < 0 {
		return run
	}
	run.hook = revision.Hooks[i]
	// Helm records a hook just before it creates it, so one that is missing at first sight has not ended yet.
	began := run.hook.LastRun.StartedAt.Time
	run.ended = began.Equal(c.hookBegan)
	c.hookBegan = began

	// Helm judges the hook too, so what cannot be read of it is no error.
	objects, _ := c.parse(run.hook.Manifest)
	steps, _ := c.readWorkloads(slices.DeleteFunc(objects, func(object manifest.Object) bool { return !kinds.OfObject(object.Unstructured).RunsOnce }), fact.RollOut)
	run.targets = targetsOf(steps)
	for i := range run.targets {
		target := &run.targets[i]
		target.Hook, target.DeletedOnFailure = true, slices.Contains(run.hook.DeletePolicies, release.HookFailed)
		if target.Object.GetKind() == kinds.Pod.Kind {
			target.Goal = fact.Complete
		}
	}
	if workloads, _ := c.session.Glance(run.targets); len(workloads) > 0 {
		run.status = workloads[0]
		run.ended = workloads[0].Outcome == progress.Succeeded
	}
	return run
}

func (c *checker) pastPreHooks(revision *history.Revision, running hookRun) bool {
	hooks := history.Hooks(revision, preEvents[revision.Info.Status])
	if len(hooks) > 0 && !slices.ContainsFunc(hooks, func(hook *release.Hook) bool { return c.history.PhaseOf(revision, hook) != "" }) {
		return c.state().Age > hooksBeginWithin
	}
	return !slices.ContainsFunc(hooks, func(hook *release.Hook) bool {
		justEnded := hook == running.hook && running.ended
		return c.history.PhaseOf(revision, hook) != release.HookPhaseSucceeded && !justEnded
	})
}

// written returns no steps while a workload, or an object that it may need, may still be an earlier revision's.
func (c *checker) written(revision *history.Revision) ([]*plan.Step, error) {
	objects, err := c.objectsOf(revision)
	if err != nil {
		return nil, err
	}
	workloads, err := c.readWorkloads(slices.DeleteFunc(slices.Clone(objects), func(object manifest.Object) bool {
		return c.session.Skipped(object.Unstructured)
	}), fact.RollOut)
	unwritten := func(step *plan.Step) bool { return present(step) && !diff.Written(step.Live, step.Unstructured) }
	if err != nil || slices.ContainsFunc(workloads, missing) || slices.ContainsFunc(workloads, unwritten) {
		return nil, err
	}
	earlier := c.previousObjects()
	supporting := slices.DeleteFunc(objects, func(object manifest.Object) bool {
		mayBeStale := kinds.IsConfig(object.GroupVersionKind().GroupKind()) || !reflect.DeepEqual(earlier[kube.RefOf(object.Unstructured)], object.Unstructured)
		return judged(object) || !mayBeStale
	})
	// What this user may not read leaves the verdict until Helm has finished.
	for _, step := range c.watching(supporting) {
		if step.Live == nil || !diff.WrittenOver(earlier[step.Ref()], step.Live, step.Unstructured) {
			return nil, nil
		}
	}
	return plan.Filter(workloads, present), nil
}
