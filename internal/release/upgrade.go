package release

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"

	"helm.sh/helm/v4/pkg/release/common"
	release "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/version"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/crash"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/gate"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/plan"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/redact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/release/history"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/release/records"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/release/source"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/session"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Upgrade decides what a release needs, does that, and judges the rollout.
func Upgrade(ctx context.Context, options Options) (*progress.Result, error) {
	options.Watch.RollsBack = options.Atomic
	return perform(ctx, options, func(r *run) session.Ending {
		u := &upgrader{run: r}
		err := u.prepare()
		for err == nil {
			if u.decision = history.Decide(u.state(), u.Policy); u.decision.Action == history.Wait {
				u.announce()
				err = u.awaitOther()
			} else if ending := u.act(); u.lostRace(ending.Err) {
				err = u.read()
			} else {
				return ending
			}
		}
		return failed(err)
	})
}

// Diff says what [Upgrade] would do with the same options, and stores nothing.
func Diff(ctx context.Context, options Options) (*progress.Result, error) {
	options.DryRun = apply.ServerDryRun
	options.diffs = true
	options.Watch.Gates = gate.Options{}
	return Upgrade(ctx, options)
}

type upgrader struct {
	*run
	source       *source.Source
	kubeVersion  *version.Info
	deleteBefore []selection
	decision     history.Decision
	// announced is the last decision that was reported.
	announced string
}

// prepare checks all the input that can be checked without the release, and then reads that.
func (u *upgrader) prepare() (err error) {
	if u.NoWait && u.Atomic {
		u.NoWait = false
		u.session.Warnf("--atomic needs a verdict, so the rollout is awaited despite --wait, as in Helm")
	}
	u.Source.Helm = u.parentHelm()
	if u.source, err = source.Load(u.session.Context(), u.Source, u.redactor, messageWriter(u.debug)); err != nil {
		return u.explain(err, progress.Invalid)
	}
	if err := u.connect(); err != nil {
		return err
	}
	if u.source.Metadata.Deprecated {
		u.session.Warnf("chart %q is deprecated", u.source.Metadata.Name)
	}
	if u.deleteBefore, err = parseSelections(u.DeleteBefore, u.cluster.Mapper); err != nil {
		return err
	}
	var ofRecords, ofVersion error
	crash.Together(func() { ofRecords = u.read() }, func() {
		ofVersion = u.writer.Do(func(context.Context) (err error) {
			u.kubeVersion, err = u.cluster.Discovery.ServerVersion()
			return err
		})
	})
	return cmp.Or(ofRecords, ofVersion)
}

// lostRace reports whether an attempt has failed, before it made a revision, on a release that is no longer what the
// decision saw. The other run's objects may show up as any kind of refusal.
func (u *upgrader) lostRace(err error) bool {
	switch outcome := progress.OutcomeOf(err); {
	case u.made != nil:
		return false
	case outcome == progress.Invalid:
		return errors.Is(u.store.Unchanged(), records.ErrOvertaken)
	default:
		return outcome == progress.Superseded && u.tooLate
	}
}

// announce says what will be done, and why.
func (u *upgrader) announce(reasons ...history.Aspect) {
	onlySupposed := u.diffs && u.decision.Action != history.Wait
	if u.decision.Reason() == u.announced || onlySupposed {
		return
	}
	u.announced = u.decision.Reason()
	if u.DryRun != "" {
		u.session.Notef("%s %s", u.Title(), u.decision.Hypothetical())
	} else {
		u.session.Notef("%s %s", u.Title(), u.decision.Reason())
	}
	for _, reason := range reasons {
		u.session.Notef("  %s", reason)
	}
}

// act does what the decision says.
func (u *upgrader) act() session.Ending {
	u.tooLate = false
	switch latest := u.latest(); u.decision.Action {
	case history.Refuse:
		return failed(progress.Errorf(progress.Invalid, "%s %s", u.Title(), u.decision.Reason()))
	case history.Stop:
		return failed(u.broken(latest, u.decision.Reason()))
	case history.Skip:
		u.session.Warnf("%v", u.broken(latest, u.decision.Reason()))
		return session.Ending{Message: u.Title() + " is protected, so nothing was done", NothingToWatch: true}
	}
	d, err := u.planDeployment()
	if err != nil {
		return failed(u.explain(err, progress.Invalid))
	}
	executor := u.executor(d.plan, d.next)
	difference, err := d.compare(executor)
	if err != nil {
		return failed(err)
	}
	// Only now is it known whether a deployed release is the same.
	if state := u.state(); state.Status == common.StatusDeployed {
		state.Same = len(difference) == 0
		u.decision = history.Decide(state, u.Policy)
	}
	u.announce(difference...)

	revision, effect := d.next, fmt.Sprintf("%s gets revision %d", u.Title(), d.next.Version)
	if u.decision.Action == history.Check {
		revision, effect = u.latest(), u.testsDue()
		unchanged, err := u.planUnchanged(d.objects)
		if err != nil {
			return failed(u.explain(err, progress.Invalid))
		}
		executor = u.executor(unchanged, d.next)
	}
	if u.diffs {
		for _, aspect := range difference {
			// The list of objects tells their changes better.
			if aspect.Name != history.Objects {
				effect += "; " + aspect.String()
			}
		}
		return executor.Diff(effect)
	}
	if u.Test && len(revision.HooksFor(release.HookTest)) == 0 {
		u.session.Warnf("the chart has no tests")
	}
	if u.decision.Action == history.Check {
		u.beginStep("check")
	}
	ending := u.execute(executor, u.deployedAt(revision.Version))
	if ending.Err == nil {
		// The notes alone make no new revision, so the stored ones may be out of date.
		u.showRendered(d.next)
	}
	return ending
}

// planUnchanged judges the latest revision as it stands. That is not watch-only: an earlier
// ProgressDeadlineExceeded does not count against it.
func (u *upgrader) planUnchanged(objects []*plan.Step) (*plan.Plan, error) {
	latest := u.latest()
	if u.Description != "" && u.Description != latest.Info.Description && u.DryRun == "" {
		u.session.Warnf("--description is not recorded, since there is no new revision; --always-upgrade makes one")
	}
	var steps []*plan.Step
	for _, step := range objects {
		steps = append(steps, &plan.Step{Object: step.Object, Action: plan.Watch, State: step.State})
	}
	if u.NoWait && !u.diffs {
		steps = nil
	}
	p := u.planWatching(steps)
	tests, err := u.testStages(latest)
	if u.Test && len(latest.HooksFor(release.HookTest)) > 0 && len(tests) == 0 {
		u.session.Notef("%s has passed its tests at revision %d already", u.Title(), latest.Version)
	}
	p.Stages[len(p.Stages)-1].Concludes = len(tests) == 0
	p.Stages = append(p.Stages, tests...)
	return p, err
}

// testsDue says why an upgrade of an unchanged release has work to do, if it has. A tool that upgrades only after a
// diff, as helmfile does, would otherwise pass over a failed test on its next try.
func (u *upgrader) testsDue() string {
	latest := u.latest()
	if asked := u.Test && !u.store.History.TestsPassed(latest); asked || u.store.History.TestsFailed(latest) {
		return fmt.Sprintf("%s has not passed its tests at revision %d; an upgrade with --test runs them", u.Title(), latest.Version)
	}
	return ""
}

// showRendered prints the notes and, as Helm does in a dry run, the manifest, but without Secrets.
func (u *upgrader) showRendered(revision *history.Revision) {
	switch {
	case u.DryRun == "":
	case u.Watch.Record != nil:
		u.session.Notef("The manifest is not shown, because --record would save the values in it")
	default:
		var hooks strings.Builder
		for _, hook := range revision.Hooks {
			fmt.Fprintf(&hooks, source.DocumentFormat, hook.Path, hook.Manifest)
		}
		u.show("HOOKS", redact.Manifest(source.Documents(hooks.String())))
		u.show("MANIFEST", redact.Manifest(source.Documents(revision.Manifest)))
	}
	if !u.HideNotes {
		u.show("NOTES", revision.Info.Notes)
	}
}
