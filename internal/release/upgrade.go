package release

import (
	"context"
	"errors"
	"fmt"
	"strings"

	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/storage/driver"
	"k8s.io/utils/ptr"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/execute"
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
func Upgrade(ctx context.Context, options UpgradeOptions) (*progress.Result, error) {
	options.Watch.RollsBack = options.Atomic
	return perform(ctx, options.Options, func(r *run) session.Ending {
		u := &upgrader{run: r, UpgradeOptions: options}
		if err := u.prepare(); err != nil {
			return failed(err)
		}
		for {
			if err := u.awaitTurn(); err != nil {
				return failed(err)
			}
			if ending := u.act(); !u.lostRace(ending.Err) {
				return ending
			}
		}
	})
}

// Diff says what [Upgrade] would do with the same options, and stores nothing.
func Diff(ctx context.Context, options UpgradeOptions) (*progress.Result, error) {
	options.DryRun = DryRunServer
	options.diffs = true
	options.Watch.Gates = gate.Options{}
	return Upgrade(ctx, options)
}

type upgrader struct {
	*run
	UpgradeOptions
	source       *source.Source
	deleteBefore []selection
	decision     history.Decision
	// announced is the last decision that was reported.
	announced string
}

// prepare checks all the input that can be checked without the release.
func (u *upgrader) prepare() (err error) {
	if err := validateName(u.name); err != nil {
		return err
	}
	if err := u.validate(); err != nil {
		return progress.Errorf(progress.Invalid, "%v", err)
	}
	u.redactor.AddSecrets(u.Source.Password)
	if u.NoWait && u.Atomic {
		u.NoWait = false
		u.session.Warnf("--atomic needs a verdict, so the rollout is awaited despite --wait, as in Helm")
	}
	u.Source.Helm = u.parentHelm()
	if u.source, err = source.Load(u.session.Context(), u.Source, u.Settings, u.redactor, messageWriter(u.debug)); err != nil {
		return u.explain(err, progress.Invalid)
	}
	u.redactor.AddHelmValues(u.source.Values())
	if err := u.connect(); err != nil {
		return err
	}
	if u.source.Metadata.Deprecated {
		u.session.Warnf("chart %q is deprecated", u.source.Metadata.Name)
	}
	u.deleteBefore, err = parseSelections(u.DeleteBefore, u.cluster.Mapper)
	return err
}

func (u *upgrader) validate() error {
	switch {
	case u.CheckImages && !u.StrictPreflight && !u.diffs:
		return errors.New("--check-images needs --preflight=strict, or the diff command")
	case u.HistoryMax < 0:
		return fmt.Errorf("--history-max must not be negative, but is %d", u.HistoryMax)
	case u.UpgradeCRDs && u.SkipCRDs:
		return errors.New("--upgrade-crds and --skip-crds contradict each other")
	case driver.ContainsSystemLabels(u.Labels):
		return fmt.Errorf("--labels must not set Helm's own labels: %s", strings.Join(driver.GetSystemLabels(), ", "))
	}
	return u.Validate()
}

// awaitTurn reads the release and decides, until no other operation holds it.
func (u *upgrader) awaitTurn() error {
	for err := u.read(); ; err = u.awaitOther() {
		if err != nil {
			return err
		}
		if u.decision = history.Decide(u.state(), u.Policy); u.decision.Action != history.Wait {
			return nil
		}
		u.announce()
	}
}

// lostRace reports whether an attempt has failed, before it made a revision, on a release that is no longer what the
// decision saw. The other run's objects may show up as any kind of refusal.
func (u *upgrader) lostRace(err error) bool {
	if errors.Is(err, errMoved) {
		return true
	}
	refused := progress.OutcomeOf(err) == progress.Invalid && u.made == nil
	return refused && errors.Is(u.store.Unchanged(u.history.Latest()), records.ErrOvertaken)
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
	switch latest := u.history.Latest(); u.decision.Action {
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
	executor := u.executor(d.plan)
	difference, err := d.compare(executor)
	if err != nil {
		return failed(err)
	}
	// Only now is it known whether a deployed release is the same.
	if state := u.state(); state.Status == release.StatusDeployed {
		state.Same = len(difference) == 0
		u.decision = history.Decide(state, u.Policy)
	}
	u.announce(difference...)

	revision, effect := d.next, fmt.Sprintf("%s gets revision %d", u.Title(), d.next.Version)
	if u.decision.Action == history.Check {
		revision, effect = u.history.Latest(), u.testsDue()
		unchanged, err := u.planUnchanged(d.objects)
		if err != nil {
			return failed(u.explain(err, progress.Invalid))
		}
		executor = u.executor(unchanged)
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
	if u.Test && len(history.Hooks(revision, release.HookTest)) == 0 {
		u.session.Warnf("the chart has no tests")
	}
	ending := u.execute(executor)
	if ending.Err == nil {
		ending.Message = u.deployedAt(revision)
		// The notes alone make no new revision, so the stored ones may be out of date.
		u.showRendered(d.next)
	}
	return ending
}

func (u *upgrader) executor(p *plan.Plan) *execute.Executor {
	writer := u.writerFor(u.history.Latest())
	writer.DryRun = apply.DryRun(u.DryRun)
	return execute.New(u.session, writer, p, execute.Options{
		Preflight: u.Preflight, Strict: u.StrictPreflight && !u.diffs, CheckImages: u.CheckImages, Canary: u.Canary,
	})
}

// writerFor applies as a revision was applied, unless the user says otherwise.
func (u *upgrader) writerFor(revision *history.Revision) apply.Writer {
	writer := u.writer
	writer.ServerSide = ptr.Deref(u.ServerSide, revision != nil && revision.ServerSide)
	writer.ForceConflicts = u.ForceConflicts
	return writer
}

// planUnchanged judges the latest revision as it stands. That is not watch-only: an earlier
// ProgressDeadlineExceeded does not count against it.
func (u *upgrader) planUnchanged(objects []*plan.Step) (*plan.Plan, error) {
	latest := u.history.Latest()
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
	tests, err := u.testStages(latest, nil)
	if u.Test && len(history.Hooks(latest, release.HookTest)) > 0 && len(tests) == 0 {
		u.session.Notef("%s has passed its tests at revision %d already", u.Title(), latest.Version)
	}
	p.Stages[len(p.Stages)-1].Concludes = len(tests) == 0
	p.Stages = append(p.Stages, tests...)
	return p, err
}

// testsDue says why an upgrade of an unchanged release has work to do, if it has. A tool that upgrades only after a
// diff, as helmfile does, would otherwise pass over a failed test on its next try.
func (u *upgrader) testsDue() string {
	latest := u.history.Latest()
	if asked := u.Test && !u.history.TestsPassed(latest); asked || u.history.TestsFailed(latest) {
		return fmt.Sprintf("%s has not passed its tests at revision %d; an upgrade with --test runs them", u.Title(), latest.Version)
	}
	return ""
}

// deployedAt is the message of a success.
func (u *upgrader) deployedAt(revision *history.Revision) string {
	if u.DryRun != "" {
		return u.leftAsItWas()
	}
	message := fmt.Sprintf("%s is deployed at revision %d", u.Title(), revision.Version)
	if u.NoWait {
		message += "; its workloads were not awaited"
	}
	return message
}

func (r *run) leftAsItWas() string { return r.Title() + " is left as it was (dry run)" }

// showRendered prints the notes and, as Helm does in a dry run, the manifest, but without Secrets.
func (u *upgrader) showRendered(revision *history.Revision) {
	switch {
	case u.DryRun == "":
	case u.options.Watch.Record != nil:
		u.session.Notef("The manifest is not shown, because --record would save the values in it")
	default:
		var hooks strings.Builder
		for _, hook := range revision.Hooks {
			fmt.Fprintf(&hooks, "---\n# Source: %s\n%s\n", hook.Path, hook.Manifest)
		}
		u.show("HOOKS", redact.Manifest(source.Documents(hooks.String())))
		u.show("MANIFEST", redact.Manifest(source.Documents(revision.Manifest)))
	}
	if !u.HideNotes {
		u.show("NOTES", revision.Info.Notes)
	}
}
