package release

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"time"

	"helm.sh/helm/v4/pkg/release/common"
	release "helm.sh/helm/v4/pkg/release/v1"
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
	"github.com/rollout-watch/kubectl-rollout-watch/internal/release/records"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/session"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Rollback makes an earlier revision the latest again, and judges the rollout. As in Helm, it does not wait for an
// operation that is under way.
func Rollback(ctx context.Context, options Options) (*progress.Result, error) {
	options.Watch.RollsBack = true
	return performOnRecords(ctx, options, func(r *run) session.Ending {
		target, err := r.rollbackTarget()
		switch {
		case err != nil:
			return failed(err)
		case r.ToLastGood && target == r.latest():
			r.session.Notef("%s has rolled out at revision %d, so there is nothing to go back from", r.Title(), target.Version)
			return r.check()
		}
		return r.rollBackTo(target)
	})
}

func (r *run) rollbackTarget() (*history.Revision, error) {
	latest := r.latest()
	if latest == nil {
		return nil, r.absent()
	}
	if r.ToLastGood {
		return r.lastGood()
	}
	number := cmp.Or(r.Revision, latest.Version-1)
	if number == 0 {
		return nil, progress.Errorf(progress.Invalid, "%s has no revision before its first", r.Title())
	}
	i := slices.IndexFunc(r.store.History, func(revision *history.Revision) bool { return revision.Version == number })
	if i < 0 {
		return nil, progress.Errorf(progress.Invalid, "%s has no revision %d; its oldest is %d, and its latest %d", r.Title(), number, r.store.History[0].Version, latest.Version)
	}
	if r.store.History[i].Info.Status == common.StatusFailed {
		r.session.Warnf("revision %d of %s is itself recorded as failed", number, r.Title())
	}
	return r.store.History[i], nil
}

// lastGood picks the newest revision that is seen to have worked. Helm records one as deployed without a look at its
// pods, so each workload that has not rolled out is asked which template its ready pods have, as undo does.
func (r *run) lastGood() (*history.Revision, error) {
	latest := r.latest()
	steps := r.watching(slices.DeleteFunc(r.leftBy(latest), func(object manifest.Object) bool {
		return !kinds.Restartable(kinds.GroupKindOf(object.Unstructured))
	}))
	if err := firstUnreadable(steps); err != nil {
		return nil, err
	}
	// good is nil for a workload whose pods show nothing.
	good := map[progress.Ref]*unstructured.Unstructured{}
	for _, step := range plan.Filter(steps, present) {
		if execute.AtRest(r.session.Facts(step.Live)) {
			continue
		}
		var err error
		if good[step.Ref()], err = plan.LastGoodTemplate(r.writer, step.Live); err != nil {
			return nil, err
		}
	}
	for _, revision := range slices.Backward(r.store.History.Installed()) {
		recordedAsGood := revision.Info.Status == common.StatusDeployed && revision != latest
		contradicted := slices.ContainsFunc(r.leftBy(revision), func(object manifest.Object) bool {
			template, unfinished := good[kube.RefOf(object.Unstructured)]
			if template == nil {
				return unfinished && !recordedAsGood
			}
			return diff.DifferenceAt(diff.Path{"spec", "template"}, object.Unstructured, template) != ""
		})
		if wasDeployed := revision.Info.Status == common.StatusDeployed || revision.Info.Status == common.StatusSuperseded; wasDeployed && !contradicted {
			return revision, nil
		}
	}
	return nil, progress.Errorf(progress.Invalid, "nothing shows which revision of %s was good, since no earlier one has a ready pod; name one", r.Title())
}

func (r *run) rollBackTo(target *history.Revision) session.Ending {
	latest := r.latest()
	r.learnSecretsOf(latest)
	r.learnSecretsOf(target)
	revision, err := r.planRollback(target, r.store.History.Base(), r.serverSide(target))
	if err != nil {
		return failed(r.explain(err, progress.Invalid))
	}
	r.keeping(revision.Dropped, none, none)
	p := r.rollbackPlan(revision)
	p.Back.Cleanup = r.CleanupOnFail
	executor := r.executor(p, target)
	if err := executor.Read(); err != nil {
		return failed(err)
	}
	verb := "rolling"
	if r.DryRun != "" {
		verb = "would roll"
	}
	r.session.Notef("%s is %s at revision %d: %s back to revision %d", r.Title(), latest.Info.Status, latest.Version, verb, target.Version)
	for _, line := range r.difference(latest, target, revision.Dropped) {
		r.session.Notef("  %s", line)
	}
	return r.execute(executor, fmt.Sprintf("%s, as a rollback to revision %d", r.deployedAt(latest.Version+1), target.Version))
}

// planRollback collects the parts of a revision that restores the target over the base revisions.
func (r *run) planRollback(target *history.Revision, base history.History, serverSide bool) (plan.Revision, error) {
	next := &history.Revision{Release: new(*target.Release), ServerSide: serverSide, Helm4: target.Helm4}
	next.Version, next.Labels, next.Hooks = r.latest().Version+1, history.OwnLabels(target.Release), nil
	next.Info = &release.Info{
		FirstDeployed: r.latest().Info.FirstDeployed, LastDeployed: time.Now(), Notes: target.Info.Notes,
		Status: common.StatusPendingRollback, Description: fmt.Sprintf("Rollback to %d", target.Version),
	}
	for _, hook := range target.Hooks {
		unrun := *hook
		unrun.LastRun = release.HookExecution{}
		next.Hooks = append(next.Hooks, &unrun)
	}
	return r.planRevision("Rollback", next.Info.Description, next, base, nil)
}

func (r *run) rollbackPlan(revision plan.Revision) *plan.Plan {
	p := r.planOf(revision)
	p.RollsBack, p.WayBack = true, r.wayBack(nil)
	return p
}

// planWayBack tells the plan what --atomic and --cleanup-on-fail ask for, and which permissions that takes.
func (d *deployment) planWayBack() {
	d.plan.Back.Cleanup = d.CleanupOnFail && !d.fresh
	if !d.Atomic {
		return
	}
	var pre, post []*plan.Hook
	good, base, hadHistory := d.store.History.LastGood(), d.store.History.Base(), len(d.store.History) > 0 && d.decision.Action != history.Reinstall
	switch {
	case d.fresh:
		pre, post, _ = d.hooksAround(d.next, common.StatusUninstalling)
		if !hadHistory {
			d.plan.OtherNeeds = append(d.plan.OtherNeeds, d.recordNeeds("delete")...)
		}
	case good != nil:
		pre, post, _ = d.hooksAround(good, common.StatusPendingRollback)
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
	latest := d.latest()
	if !history.SameRecord(latest, d.next) {
		return d.unrecorded(d.next, records.ErrOvertaken)
	}
	if latest.Info.Status != common.StatusDeployed {
		return nil
	}
	// It must not pass for a good revision later.
	latest.SetStatus(common.StatusFailed, d.verb+" failed: it did not pass its tests")
	return d.unrecorded(latest, d.store.Save(latest))
}

// origins tells whether this run has created a live object, and whether it has taken one over.
func (d *deployment) origins() (created, adopted pick) {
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

func (d *deployment) planUndoingUpgrade(good *history.Revision, base history.History) (*plan.Plan, error) {
	revision, err := d.planRollback(good, base, d.next.ServerSide)
	if err != nil {
		return nil, err
	}
	created, adopted := d.origins()
	d.keeping(revision.Dropped, created, adopted)
	// What could not be patched forwards cannot be patched back either.
	revision.DeleteBefore = d.deletions(d.leftBy(d.next), created)
	revision.NoGates = true
	p := d.rollbackPlan(revision)
	// Pods that were restarted into the failed configuration must be restarted out of it.
	p.Restart = min(p.Restart, apply.RestartChangedConfig)
	return p, nil
}

func (d *deployment) planUndoingInstall(keepHistory bool) (*plan.Plan, error) {
	uninstall, err := d.planUninstall("uninstall", keepHistory, "")
	created, _ := d.origins()
	d.keeping(uninstall.Objects, created, func(live *unstructured.Unstructured) bool { return !created(live) })
	return &plan.Plan{Stages: uninstall.Stages(), Guard: plan.Guard{Uses: plan.RequiredUses}, Release: d.run}, err
}
