package release

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"helm.sh/helm/v4/pkg/release/common"
	release "helm.sh/helm/v4/pkg/release/v1"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/plan"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/release/history"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/release/records"
)

// hookEvents are those before and after each operation, by the status that it gives a revision.
var hookEvents = map[common.Status]struct{ pre, post release.HookEvent }{
	common.StatusPendingInstall:  {release.HookPreInstall, release.HookPostInstall},
	common.StatusPendingUpgrade:  {release.HookPreUpgrade, release.HookPostUpgrade},
	common.StatusPendingRollback: {release.HookPreRollback, release.HookPostRollback},
	common.StatusUninstalling:    {release.HookPreDelete, release.HookPostDelete},
}

// hooksAround returns the hooks before and after an operation, or none for --no-hooks.
func (r *run) hooksAround(revision *history.Revision, operation common.Status) (pre, post []*plan.Hook, err error) {
	if r.NoHooks {
		return nil, nil, nil
	}
	if pre, err = r.hooks(revision, hookEvents[operation].pre); err == nil {
		post, err = r.hooks(revision, hookEvents[operation].post)
	}
	return pre, post, err
}

// hooks turns a revision's hooks for an event into those of a plan. Their kinds may come with an earlier hook, or with
// an operator of the release, so one that the server does not serve yet is no error.
func (r *run) hooks(revision *history.Revision, event release.HookEvent) (hooks []*plan.Hook, err error) {
	for _, hook := range revision.HooksFor(event) {
		objects, err := r.parse(hook.Manifest)
		if err != nil {
			return nil, fmt.Errorf("cannot build the hook %s: %w", hook.Path, err)
		}
		hooks = append(hooks, &plan.Hook{
			Event: event.String(), Name: hook.Name, Weight: hook.Weight, Objects: objects,
			DeleteBefore:    slices.Contains(hook.DeletePolicies, release.HookBeforeHookCreation) || len(hook.DeletePolicies) == 0,
			DeleteOnSuccess: slices.Contains(hook.DeletePolicies, release.HookSucceeded),
			DeleteOnFailure: slices.Contains(hook.DeletePolicies, release.HookFailed),
			LogOnSuccess:    slices.Contains(hook.OutputLogPolicies, release.HookOutputOnSucceeded),
			LogOnFailure:    slices.Contains(hook.OutputLogPolicies, release.HookOutputOnFailed),
			Record:          func(phase plan.HookPhase) error { return r.recordHook(revision, hook, phase) },
		})
	}
	return hooks, nil
}

// recordHook stores that a hook has begun, as Helm does. How it ends goes with the record's next write.
func (r *run) recordHook(revision *history.Revision, hook *release.Hook, phase plan.HookPhase) error {
	r.store.Change(func() {
		switch phase {
		case plan.HookNotRun:
			hook.LastRun = release.HookExecution{}
		case plan.HookRunning:
			hook.LastRun = release.HookExecution{StartedAt: time.Now(), Phase: release.HookPhaseRunning}
		default:
			hook.LastRun.CompletedAt, hook.LastRun.Phase = time.Now(), release.HookPhase(phase)
		}
	})
	switch isTest := r.store.InFlight == nil; {
	case isTest && phase != plan.HookSucceeded:
		// Tests run on a revision that is deployed, so no other write follows a failure.
		return r.saveTests(revision)
	case phase == plan.HookRunning:
		return r.unrecorded(revision, r.store.Save(revision))
	}
	return nil
}

func (r *run) saveTests(revision *history.Revision) error {
	err := r.store.Save(revision)
	if errors.Is(err, records.ErrOvertaken) {
		return r.unrecorded(revision, err)
	}
	if err != nil {
		r.session.Warnf("the test results could not be recorded, so the next run repeats the tests: %v", err)
	}
	return nil
}

// resumed picks from the planned hooks for one event of an install that has failed before. What has succeeded is not
// repeated, unless the chart runs it on every upgrade too, or a hook that is still to run may need it anew.
func (r *run) resumed(next *history.Revision, event release.HookEvent, candidates []*plan.Hook) (hooks []*plan.Hook) {
	all := next.HooksFor(event)
	succeeded := func(hook *release.Hook) bool {
		return r.store.History.LastRun(hook).Phase == release.HookPhaseSucceeded
	}
	eventIsDone := !slices.ContainsFunc(all, func(hook *release.Hook) bool { return !succeeded(hook) })
	for i, planned := range candidates {
		hook := all[i]
		repeats := slices.Contains(hook.Events, release.HookPreUpgrade) || slices.Contains(hook.Events, release.HookPostUpgrade)
		runsOnce := hook.Kind == kinds.Job.Kind || hook.Kind == kinds.Pod.Kind
		if needless := eventIsDone || runsOnce; succeeded(hook) && !repeats && needless {
			// The revision that ran it may be trimmed from the history.
			hook.LastRun = r.store.History.LastRun(hook)
			continue
		}
		if ranBefore := r.store.History.LastRun(hook).Phase != ""; ranBefore {
			// What the earlier attempt has left is in the way, but its data must stay.
			planned.KeepsExisting = slices.ContainsFunc(planned.Objects, func(object manifest.Object) bool { return plan.LosesData(object.Unstructured) })
			planned.DeleteBefore = planned.DeleteBefore || runsOnce || succeeded(hook)
		}
		hooks = append(hooks, planned)
	}
	return hooks
}

// testStages run the chart's tests, if they were asked for and the revision has not passed them yet.
func (u *upgrader) testStages(revision *history.Revision) ([]*plan.Stage, error) {
	if !u.Test {
		return nil, nil
	}
	tests, err := u.hooks(revision, release.HookTest)
	if err != nil || len(tests) == 0 || u.store.History.TestsPassed(revision) {
		return nil, err
	}
	begin := &plan.Stage{Name: "tests", Record: func() (bool, error) {
		u.session.Notef("%s: running its tests", u.Title())
		u.beginStep("test")
		return false, u.unrecorded(revision, u.store.Unchanged())
	}}
	end := &plan.Stage{Name: "tested", Concludes: true, Record: func() (bool, error) {
		u.endStep(nil)
		// The tests have passed, whoever has the release by now.
		_ = u.saveTests(revision)
		return false, nil
	}}
	return slices.Concat([]*plan.Stage{begin}, plan.Hooks(tests), []*plan.Stage{end}), nil
}
