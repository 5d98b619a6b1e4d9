package release

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"helm.sh/helm/v4/pkg/release/common"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/plan"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/release/history"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/release/records"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/session"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Uninstall removes a release, waits until its objects and their pods are gone, and says what stays.
func Uninstall(ctx context.Context, options Options) (*progress.Result, error) {
	return performOnRecords(ctx, options, func(r *run) session.Ending {
		latest := r.latest()
		p, message, err := r.planUninstallCommand(latest)
		if err != nil {
			return failed(r.explain(err, progress.Invalid))
		}
		p.Stages = append(p.Stages, &plan.Stage{Name: "gates", AsksGates: true})
		ending := r.execute(r.executor(p, latest), message)
		ending.NothingToWatch = true
		if ending.Err == nil && p.Uninstalls {
			r.noteRemains(latest)
		}
		return ending
	})
}

// planUninstallCommand also returns the message of its success.
func (r *run) planUninstallCommand(latest *history.Revision) (p *plan.Plan, message string, err error) {
	switch {
	case latest == nil && r.IgnoreNotFound:
		return &plan.Plan{}, r.absent().Error(), nil
	case latest == nil:
		return nil, "", r.absent()
	case latest.Info.Status == common.StatusUninstalled && r.KeepHistory:
		return nil, "", fmt.Errorf("%s is uninstalled already", r.Title())
	case latest.Info.Status == common.StatusUninstalled:
		forget := plan.Recording("uninstalled", func() error { return r.unrecorded(latest, r.store.Erase()) })
		return &plan.Plan{Stages: []*plan.Stage{forget}}, r.Title() + " was uninstalled already, and its history is now deleted", nil
	}

	r.learnSecretsOf(latest)
	// An object whose kind is out of reach would be left behind unnoticed.
	if _, err = r.objectsOf(latest); err == nil {
		err = r.requireKinds(r.leftBy(latest))
	}
	if err != nil {
		return nil, "", err
	}
	uninstall, err := r.planUninstall("uninstall", r.KeepHistory, r.Description)
	uninstall.Cascade, uninstall.NoWait = r.Cascade, r.NoWait
	r.keeping(uninstall.Objects, r.among(latest), none)
	for _, step := range uninstall.Objects {
		// Helm goes by the mark in the manifest.
		if mark := apply.KeepMark(step.Unstructured); mark != nil {
			step.Keep = func(*unstructured.Unstructured) error { return mark }
		}
	}
	p = &plan.Plan{Stages: uninstall.Stages(), Guard: plan.Guard{Uninstalls: true}, Release: r, OtherNeeds: r.recordNeeds("update")}
	if !r.KeepHistory {
		p.OtherNeeds = r.recordNeeds("update", "delete")
	}
	verb, message := "uninstalling", r.Title()+" is uninstalled"
	if r.DryRun != "" {
		verb = "would uninstall"
	}
	if r.NoWait {
		message += "; the deletion of its objects was not awaited"
	}
	r.session.Notef("%s is %s at revision %d: %s it", r.Title(), latest.Info.Status, latest.Version, verb)
	return p, message, err
}

// planUninstall collects the parts of an uninstall. The caller says which objects it keeps.
func (r *run) planUninstall(step string, keepHistory bool, description string) (u plan.Uninstall, err error) {
	latest := r.latest()
	_, u.Objects = plan.Upgrading(nil, r.leftByEach(r.store.History.Base())...)
	u.Begin = func() error {
		r.verb, r.beforeUninstall = "Uninstall", new(*latest.Info)
		latest.SetStatus(common.StatusUninstalling, "Deletion in progress")
		latest.Info.Deleted = time.Now()
		err := r.store.Begin(r.session.Context(), latest)
		if r.tooLate = errors.Is(err, records.ErrOvertaken); err == nil {
			r.beginStep(step)
		}
		return r.unrecorded(latest, err)
	}
	u.Finish = func() error {
		if !keepHistory {
			return r.finish(r.store.Erase)
		}
		return r.finish(func() error {
			return r.store.Close(common.StatusUninstalled, cmp.Or(description, "Uninstallation complete"))
		})
	}
	u.Pre, u.Post, err = r.hooksAround(latest, common.StatusUninstalling)
	return u, err
}

// purgeFirst puts the uninstall of a failed release before the stages of its install. Its data stays.
func (d *deployment) purgeFirst(install plan.Revision) error {
	uninstall, err := d.planUninstall("purge", false, "")
	d.keeping(uninstall.Objects, none, none)
	d.purged = uninstall.Objects
	for _, hook := range slices.Concat(uninstall.Pre, uninstall.Post, install.Pre, install.Post) {
		for _, object := range hook.Objects {
			// Helm never deletes a hook that is a CRD.
			if plan.LosesData(object.Unstructured) && kinds.GroupKindOf(object.Unstructured) != kinds.CRD {
				d.hookData = append(d.hookData, object)
			}
		}
	}
	d.plan.Stages = slices.Concat(uninstall.Stages(), d.plan.Stages)
	d.plan.OtherNeeds = append(d.plan.OtherNeeds, d.recordNeeds("delete")...)
	return err
}

// refuseToPurgeData stops a purge that could not do its job without destroying data.
func (d *deployment) refuseToPurgeData() error {
	if len(d.purged)+len(d.hookData) == 0 {
		return nil
	}
	inLatest := d.among(d.latest())
	for _, step := range plan.Filter(d.purged, present) {
		if apply.OwnsClaims(step.Live) && inLatest(step.Live) {
			return progress.Errorf(progress.Invalid, "--purge-failed would delete the claims of %s, whose persistentVolumeClaimRetentionPolicy says so; upgrade without it",
				step.Ref().Title())
		}
	}
	hooks := d.watching(d.hookData)
	if existing := plan.Filter(hooks, present); len(existing) > 0 {
		return progress.Errorf(progress.Invalid, "--purge-failed would run the hook %s again, and so lose the data that it holds; upgrade without it, or delete that object first",
			existing[0].Ref())
	}
	return firstUnreadable(hooks)
}

// noteRemains names what came with a release, but is not among its own objects.
func (r *run) noteRemains(latest *history.Revision) {
	for _, set := range r.leftBy(latest) {
		prefixes := apply.ClaimPrefixes(set.Unstructured)
		if len(prefixes) == 0 || apply.OwnsClaims(set.Unstructured) {
			continue
		}
		claims, _ := r.writer.OfKind(kinds.Claim, set.GetNamespace()) // a note is not worth a permission
		for _, claim := range claims {
			if slices.Contains(prefixes, apply.ClaimPrefixOf(claim.GetName())) {
				r.session.Notef("%s is kept: a StatefulSet's claims outlive it", kube.RefOf(claim))
			}
		}
	}
	noteExisting := func(manifests []string, reason string) {
		objects, _ := r.parse(strings.Join(manifests, "\n---\n")) // what cannot be built is not there
		for _, step := range plan.Filter(r.watching(objects), present) {
			r.session.Notef("%s is kept: %s", step.Ref(), reason)
		}
	}
	var crds, hooks []string
	// Helm does not record subcharts, so their CRDs stay without being named.
	for _, crd := range latest.Chart.CRDObjects() {
		crds = append(crds, string(crd.File.Data))
	}
	for _, hook := range latest.Hooks {
		hooks = append(hooks, hook.Manifest)
	}
	noteExisting(crds, "it is from the chart's crds folder")
	noteExisting(hooks, "it is a hook")
}
