package release

import (
	"errors"
	"fmt"
	"slices"

	"helm.sh/helm/v3/pkg/release"
	helmtime "helm.sh/helm/v3/pkg/time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/plan"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/release/history"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/release/records"
)

// hooks turns a revision's hooks for an event into those of a plan. Their kinds may come with an earlier hook, or with
// an operator of the release, so one that the server does not serve yet is no error.
func (r *run) hooks(revision *history.Revision, event release.HookEvent, definitions []manifest.Object) (hooks []*plan.Hook, err error) {
	for _, hook := range history.Hooks(revision, event) {
		planned, err := r.planHook(revision, hook, event, definitions)
		if err != nil {
			return nil, err
		}
		hooks = append(hooks, planned)
	}
	return hooks, nil
}

func (r *run) planHook(revision *history.Revision, hook *release.Hook, event release.HookEvent, definitions []manifest.Object) (*plan.Hook, error) {
	objects, err := r.parse(hook.Manifest)
	if err != nil {
		return nil, fmt.Errorf("cannot build the hook %s: %w", hook.Path, err)
	}
	for i, object := range objects {
		if !object.AwaitsCRD {
			continue
		}
		if mapping := definedKinds(definitions)[object.GroupVersionKind()]; mapping != nil {
			objects[i].Mapping = mapping
			r.place(objects[i])
		}
	}
	deletes := func(policy release.HookDeletePolicy) bool { return slices.Contains(hook.DeletePolicies, policy) }
	return &plan.Hook{
		Event: event.String(), Name: hook.Name, Weight: hook.Weight, Objects: objects,
		DeleteBefore:    deletes(release.HookBeforeHookCreation) || len(hook.DeletePolicies) == 0,
		DeleteOnSuccess: deletes(release.HookSucceeded),
		DeleteOnFailure: deletes(release.HookFailed),
		LogOnSuccess:    slices.Contains(hook.OutputLogPolicies, release.HookOutputOnSucceeded),
		LogOnFailure:    slices.Contains(hook.OutputLogPolicies, release.HookOutputOnFailed),
		Record:          func(phase plan.HookPhase) error { return r.recordHook(revision, hook, phase) },
	}, nil
}

// recordHook stores that a hook has begun, as Helm does. How it ends goes with the record's next write.
func (r *run) recordHook(revision *history.Revision, hook *release.Hook, phase plan.HookPhase) error {
	note := func() {
		switch phase {
		case plan.HookNotRun:
			hook.LastRun = release.HookExecution{}
		case plan.HookRunning:
			hook.LastRun = release.HookExecution{StartedAt: helmtime.Now(), Phase: release.HookPhaseRunning}
		default:
			hook.LastRun.CompletedAt, hook.LastRun.Phase = helmtime.Now(), release.HookPhase(phase)
		}
	}
	if r.inFlight == nil {
		// Tests run on a revision that is deployed, so no other write follows a failure.
		note()
		if phase == plan.HookSucceeded {
			return nil
		}
		return r.saveTests(revision)
	}
	r.inFlight.Change(note)
	if phase != plan.HookRunning {
		return nil
	}
	return r.unrecorded(revision, r.inFlight.Save())
}

func (r *run) saveTests(revision *history.Revision) error {
	err := r.store.Save(revision)
	if errors.Is(err, records.ErrOvertaken) {
		return r.overtakenAt(revision)
	}
	if err != nil {
		r.session.Warnf("the test results could not be recorded, so the next run repeats the tests: %v", err)
	}
	return nil
}

// hooksAround returns the hooks before and after an operation, or none for --no-hooks.
func (r *run) hooksAround(revision *history.Revision, pre, post release.HookEvent, noHooks bool, definitions []manifest.Object) (before, after []*plan.Hook, err error) {
	if noHooks {
		return nil, nil, nil
	}
	if before, err = r.hooks(revision, pre, definitions); err == nil {
		after, err = r.hooks(revision, post, definitions)
	}
	return before, after, err
}

// resumedHooks returns the hooks for one event of an install that has failed before. What has succeeded is not
// repeated, unless the chart runs it on every upgrade too, or a hook that is still to run may need it anew.
func (r *run) resumedHooks(next *history.Revision, event release.HookEvent, definitions []manifest.Object) (hooks []*plan.Hook, err error) {
	all := history.Hooks(next, event)
	succeeded := func(hook *release.Hook) bool { return r.history.LastRun(hook).Phase == release.HookPhaseSucceeded }
	eventIsDone := !slices.ContainsFunc(all, func(hook *release.Hook) bool { return !succeeded(hook) })
	for _, hook := range all {
		repeats := slices.Contains(hook.Events, release.HookPreUpgrade) || slices.Contains(hook.Events, release.HookPostUpgrade)
		runsOnce := hook.Kind == kinds.Job.Kind || hook.Kind == kinds.Pod.Kind
		if needless := eventIsDone || runsOnce; succeeded(hook) && !repeats && needless {
			// The revision that ran it may be trimmed from the history.
			hook.LastRun = r.history.LastRun(hook)
			continue
		}
		planned, err := r.planHook(next, hook, event, definitions)
		if err != nil {
			return nil, err
		}
		if ranBefore := r.history.LastRun(hook).Phase != ""; ranBefore {
			// What the earlier attempt has left is in the way, but its data must stay.
			planned.KeepsExisting = slices.ContainsFunc(planned.Objects, func(object manifest.Object) bool { return plan.LosesData(object.Unstructured) })
			planned.DeleteBefore = planned.DeleteBefore || runsOnce || succeeded(hook)
		}
		hooks = append(hooks, planned)
	}
	return hooks, nil
}

// testStages run the chart's tests, if they were asked for and the revision has not passed them yet.
func (u *upgrader) testStages(revision *history.Revision, definitions []manifest.Object) ([]*plan.Stage, error) {
	if !u.Test {
		return nil, nil
	}
	tests, err := u.hooks(revision, release.HookTest, definitions)
	if err != nil || len(tests) == 0 || u.history.TestsPassed(revision) {
		return nil, err
	}
	begin := &plan.Stage{Name: "tests", Record: func() (bool, error) {
		u.session.Notef("%s: running its tests", u.Title())
		u.beginStep("test")
		return false, u.unrecorded(revision, u.store.Unchanged(revision))
	}}
	end := &plan.Stage{Name: "tested", Concludes: true, Record: func() (bool, error) {
		u.endStep(nil)
		// The tests have passed, whoever has the release by now.
		_ = u.saveTests(revision)
		return false, nil
	}}
	return slices.Concat([]*plan.Stage{begin}, plan.Hooks(tests), []*plan.Stage{end}), nil
}
