package release

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"helm.sh/helm/v3/pkg/release"
	helmtime "helm.sh/helm/v3/pkg/time"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/diff"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/execute"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/plan"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/release/history"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/session"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Rollback makes an earlier revision the latest again, and judges the rollout. As in Helm, it does not wait for an
// operation that is under way.
func Rollback(ctx context.Context, options RollbackOptions) (*progress.Result, error) {
	options.Watch.RollsBack = true
	return perform(ctx, options.Options, func(r *run) session.Ending {
		u := &upgrader{run: r, UpgradeOptions: options.UpgradeOptions}
		target, err := u.rollbackTarget(options)
		switch {
		case err != nil:
			return failed(err)
		case options.ToLastGood && target == u.history.Latest():
			u.session.Notef("%s has rolled out at revision %d, so there is nothing to go back from", u.Title(), target.Version)
			return u.checkRelease(history.DefaultStuckAfter)
		}
		return u.rollBackTo(target)
	})
}

func (u *upgrader) rollbackTarget(options RollbackOptions) (*history.Revision, error) {
	switch {
	case u.HistoryMax < 0:
		return nil, progress.Errorf(progress.Invalid, "--history-max must not be negative, but is %d", u.HistoryMax)
	case options.ToLastGood && options.Revision != 0:
		return nil, progress.Errorf(progress.Invalid, "give a revision or --to-last-good, not both")
	}
	if err := u.open(); err != nil {
		return nil, err
	}
	latest := u.history.Latest()
	if latest == nil {
		return nil, u.absent()
	}
	if options.ToLastGood {
		return u.lastGood()
	}
	number := cmp.Or(options.Revision, latest.Version-1)
	if number == 0 {
		return nil, progress.Errorf(progress.Invalid, "%s has no revision before its first", u.Title())
	}
	i := slices.IndexFunc(u.history, func(r *history.Revision) bool { return r.Version == number })
	if i < 0 {
		return nil, progress.Errorf(progress.Invalid, "%s has no revision %d; its oldest is %d, and its latest %d", u.Title(), number, u.history[0].Version, latest.Version)
	}
	if u.history[i].Info.Status == release.StatusFailed {
		u.session.Warnf("revision %d of %s is itself recorded as failed", number, u.Title())
	}
	return u.history[i], nil
}

// lastGood picks the newest revision that is seen to have worked. Helm records one as deployed without a look at its
// pods, so each workload that has not rolled out is asked which template its ready pods have, as undo does.
func (u *upgrader) lastGood() (*history.Revision, error) {
	latest := u.history.Latest()
	steps := u.watching(slices.DeleteFunc(u.earlierObjects(history.History{latest})[0], func(object manifest.Object) bool {
		return !kinds.Restartable(object.GroupVersionKind().GroupKind())
	}))
	if err := firstUnreadable(steps); err != nil {
		return nil, err
	}
	// good is nil for a workload whose pods show nothing.
	good := map[progress.Ref]*unstructured.Unstructured{}
	for _, step := range plan.Filter(steps, present) {
		if execute.AtRest(u.session.Facts(step.Live)) {
			continue
		}
		var err error
		if good[step.Ref()], err = plan.LastGoodTemplate(u.writer, step.Live); err != nil {
			return nil, err
		}
	}
	for _, revision := range slices.Backward(u.history.Installed()) {
		recordedAsGood := revision.Info.Status == release.StatusDeployed && revision != latest
		contradicted := slices.ContainsFunc(u.earlierObjects(history.History{revision})[0], func(object manifest.Object) bool {
			template, unfinished := good[kube.RefOf(object.Unstructured)]
			if template == nil {
				return unfinished && !recordedAsGood
			}
			return diff.DifferenceAt(diff.Path{"spec", "template"}, object.Unstructured, template) != ""
		})
		if wasDeployed := revision.Info.Status == release.StatusDeployed || revision.Info.Status == release.StatusSuperseded; wasDeployed && !contradicted {
			return revision, nil
		}
	}
	return nil, progress.Errorf(progress.Invalid, "nothing shows which revision of %s was good, since no earlier one has a ready pod; name one", u.Title())
}

func (u *upgrader) rollBackTo(target *history.Revision) session.Ending {
	latest, writer := u.history.Latest(), u.writerFor(target)
	if u.Force && writer.ServerSide {
		return failed(progress.Errorf(progress.Invalid, "--force cannot replace the objects of a revision that is applied server-side; use --force-conflicts, or add --server-side=false"))
	}
	u.learnSecretsOf(latest)
	u.learnSecretsOf(target)
	revision, err := u.planRollback(target, u.history.Base(), writer.ServerSide)
	if err != nil {
		return failed(u.explain(err, progress.Invalid))
	}
	u.keeping(revision.Dropped, func(*unstructured.Unstructured) bool { return false })
	p := u.rollbackPlan(revision, apply.RestartScopeOf(u.Restart, false))
	p.Back.Cleanup = u.CleanupOnFail
	writer.DryRun = apply.DryRun(u.DryRun)
	executor := execute.New(u.session, writer, p, execute.Options{})
	if err := executor.Read(); err != nil {
		return failed(err)
	}
	verb := "rolling"
	if u.DryRun != "" {
		verb = "would roll"
	}
	u.session.Notef("%s is %s at revision %d: %s back to revision %d", u.Title(), latest.Info.Status, latest.Version, verb, target.Version)
	for _, line := range u.difference(latest, target, revision.Dropped) {
		u.session.Notef("  %s", line)
	}
	ending := u.execute(executor)
	switch {
	case errors.Is(ending.Err, errMoved):
		ending.Err = u.overtakenAt(latest)
	case u.DryRun != "":
		ending.Message = u.leftAsItWas()
	case ending.Err == nil:
		ending.Message = fmt.Sprintf("%s, as a rollback to revision %d", u.deployedAt(u.made), target.Version)
	}
	return ending
}

// planRollback collects the parts of a revision that restores the target over the base revisions.
func (u *upgrader) planRollback(target *history.Revision, base history.History, serverSide bool) (r plan.Revision, err error) {
	objects, err := u.objectsOf(target)
	if err == nil {
		err = u.requireKinds(objects, objects)
	}
	if err != nil {
		return r, fmt.Errorf("cannot build the objects of revision %d: %w", target.Version, err)
	}
	latest := u.history.Latest()
	next := &history.Revision{Release: new(*target.Release), ServerSide: serverSide, Helm4: target.Helm4}
	next.Version, next.Labels, next.Hooks = latest.Version+1, history.OwnLabels(target.Release), nil
	description := fmt.Sprintf("Rollback to %d", target.Version)
	next.Info = &release.Info{
		FirstDeployed: latest.Info.FirstDeployed, LastDeployed: helmtime.Now(), Notes: target.Info.Notes,
		Status: release.StatusPendingRollback, Description: description,
	}
	for _, hook := range target.Hooks {
		unrun := *hook
		unrun.LastRun = release.HookExecution{}
		next.Hooks = append(next.Hooks, &unrun)
	}
	r = plan.Revision{
		HooksBeforeWait: u.HooksBeforeWait, NoWait: u.NoWait,
		Begin:       func() error { return u.begin("Rollback", next, u.HistoryMax) },
		Finish:      func() error { return u.finish(release.StatusDeployed, description) },
		StillLatest: func() bool { return u.stillLatest(next) },
	}
	r.Objects, r.Dropped = plan.Upgrading(objects, u.earlierObjects(base)...)
	for _, step := range r.Dropped {
		step.Optional = true
	}
	r.Pre, r.Post, err = u.hooksAround(next, release.HookPreRollback, release.HookPostRollback, u.NoHooks, objects)
	return r, err
}

func (u *upgrader) rollbackPlan(revision plan.Revision, restart apply.RestartScope) *plan.Plan {
	return &plan.Plan{
		Stages: revision.Stages(), WriteOptions: plan.WriteOptions{Restart: restart, Replace: u.Force}, Guard: plan.Guard{Uses: plan.RequiredUses},
		Release: u.run, WayBack: u.wayBack(nil), RollsBack: true, OtherNeeds: u.recordNeeds("create", "update"),
	}
}

// planWayBack tells the plan what --atomic and --cleanup-on-fail ask for, and which permissions that takes.
func (d *deployment) planWayBack() {
	d.plan.Back.Cleanup = d.CleanupOnFail && !d.fresh
	if !d.Atomic {
		return
	}
	var pre, post []*plan.Hook
	good, base, hadHistory := d.history.LastGood(), d.history.Base(), len(d.history) > 0 && d.decision.Action != history.Reinstall
	switch {
	case d.fresh:
		pre, post, _ = d.hooksAround(d.next, release.HookPreDelete, release.HookPostDelete, d.NoHooks, nil)
		if !hadHistory {
			d.plan.OtherNeeds = append(d.plan.OtherNeeds, d.recordNeeds("delete")...)
		}
	case good != nil:
		pre, post, _ = d.hooksAround(good, release.HookPreRollback, release.HookPostRollback, d.NoHooks, nil)
	case d.plan.Back.Cleanup:
		// There is no revision to go back to, so cleaning up is all that can be done.
		return
	}
	for _, stage := range plan.Hooks(slices.Concat(pre, post)) {
		for _, step := range stage.Writes {
			d.plan.OtherNeeds = append(d.plan.OtherNeeds, step.HookNeeds(d.next.ServerSide)...)
		}
	}
	d.plan.Back.Revision = func() (*plan.Plan, string, error) {
		if err := d.retakeFailed(); err != nil {
			return nil, "", err
		}
		if d.fresh {
			back, err := d.planUndoingInstall(hadHistory)
			return back, d.Title() + " is uninstalled", d.explain(err, progress.Errored)
		}
		if good == nil {
			return nil, "", progress.Errorf(progress.Failed, "%s has never been deployed, so there is nothing to roll back to", d.Title())
		}
		d.session.Notef("%s: rolling back to revision %d", d.Title(), good.Version)
		back, err := d.planUndoingUpgrade(good, append(base, d.next))
		return back, fmt.Sprintf("%s is rolled back to revision %d", d.Title(), good.Version), d.explain(err, progress.Errored)
	}
}

// retakeFailed reads the release again, and makes sure that it still ends with this run's revision, as failed.
func (d *deployment) retakeFailed() error {
	if err := d.read(); err != nil {
		return err
	}
	latest := d.history.Latest()
	if !history.SameRecord(latest, d.next) {
		return d.overtakenAt(d.next)
	}
	if latest.Info.Status != release.StatusDeployed {
		return nil
	}
	// It must not pass for a good revision later.
	latest.SetStatus(release.StatusFailed, d.verb+" failed: it did not pass its tests")
	d.standsAt(latest)
	return d.unrecorded(latest, d.store.Save(latest))
}

// origins tells whether this run has created a live object, and whether it has taken one over.
func (d *deployment) origins() (created, adopted func(live *unstructured.Unstructured) bool) {
	made, taken := sets.New[types.UID](), sets.New[types.UID]()
	for _, step := range d.objects {
		switch result := step.Result; {
		case result.After == nil:
		case result.Before == nil:
			made.Insert(result.After.GetUID())
		case !d.owns(result.Before):
			taken.Insert(result.After.GetUID())
		}
	}
	return func(live *unstructured.Unstructured) bool { return made.Has(live.GetUID()) },
		func(live *unstructured.Unstructured) bool { return taken.Has(live.GetUID()) }
}

var errNotCreated = errors.New("this run did not create it")

// alsoKeeping has the steps keep the release's objects that picks picks, since they were there before the run.
func alsoKeeping(steps []*plan.Step, picks func(live *unstructured.Unstructured) bool) {
	for _, step := range steps {
		keep := step.Keep
		step.Keep = func(live *unstructured.Unstructured) error {
			if err := keep(live); err != nil || !picks(live) {
				return err
			}
			return errNotCreated
		}
	}
}

func (d *deployment) planUndoingUpgrade(good *history.Revision, base history.History) (*plan.Plan, error) {
	revision, err := d.planRollback(good, base, d.next.ServerSide)
	if err != nil {
		return nil, err
	}
	created, adopted := d.origins()
	d.keeping(revision.Dropped, created)
	alsoKeeping(revision.Dropped, adopted)
	// What could not be patched forwards cannot be patched back either.
	revision.DeleteBefore = d.deletions(d.earlierObjects(history.History{d.next})[0], created)
	revision.NoGates = true
	// Pods that were restarted into the failed configuration must be restarted out of it.
	return d.rollbackPlan(revision, min(d.plan.Restart, apply.RestartChangedConfig)), nil
}

func (d *deployment) planUndoingInstall(keepHistory bool) (*plan.Plan, error) {
	uninstall, err := d.planUninstall("uninstall", UninstallOptions{NoHooks: d.NoHooks, KeepHistory: keepHistory})
	created, _ := d.origins()
	d.keeping(uninstall.Objects, created)
	alsoKeeping(uninstall.Objects, func(live *unstructured.Unstructured) bool { return !created(live) })
	return &plan.Plan{Stages: uninstall.Stages(), Guard: plan.Guard{Uses: plan.RequiredUses}, Release: d.run}, err
}
