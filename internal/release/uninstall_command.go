package release

import (
	"context"
	"slices"
	"time"

	helmkube "helm.sh/helm/v3/pkg/kube"
	"helm.sh/helm/v3/pkg/release"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/release/objects"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Uninstall removes a release, waits until its objects and their pods are gone, and says what stays.
func Uninstall(ctx context.Context, options UninstallOptions) (*progress.Result, error) {
	return perform(ctx, options.Options, func(r *run) (err error) {
		u := &upgrader{run: r, UpgradeOptions: UpgradeOptions{NoHooks: options.NoHooks}}
		if err := u.connect(); err != nil {
			return err
		}
		if u.history, u.state, err = u.read(); err != nil {
			return err
		}
		u.ending.NothingToWatch = true
		if len(u.history) > 0 {
			return u.uninstallAsAsked(options)
		}
		if !options.IgnoreNotFound {
			return u.absent()
		}
		u.ending.Message = u.absent().Error()
		return u.Session.AwaitGates()
	})
}

func (u *upgrader) uninstallAsAsked(options UninstallOptions) error {
	start := time.Now()
	latest := u.history.Latest()
	if u.state.Status == release.StatusUninstalled {
		return u.forget(options)
	}
	u.learnSecretsOf(latest)
	u.wasServerSide = u.store.Envelope(latest).ServerSide
	o := u.begin("Uninstall")
	o.description = options.Description
	o.client.Cascade = options.Cascade
	o.client.NoWait = options.NoWait
	own, err := o.client.Parse(latest.Manifest)
	if err != nil {
		return u.explain(err, progress.Invalid)
	}
	if options.DryRun {
		u.foreseeUninstall(o.client, own)
		return nil
	}
	u.Session.Notef("%s is %s at revision %d: uninstalling it", u.title(), u.state.Status, latest.Version)
	if err := u.step("uninstall", start, u.uninstall(o, latest, nil, options.KeepHistory)); err != nil {
		return ifInterrupted(err, u.title()+" may be partly uninstalled; run the same command again to finish")
	}
	u.noteRemains(o.client, own)
	u.ending.Message = u.title() + " is uninstalled"
	if options.NoWait {
		u.ending.Message += "; the deletion of its objects was not awaited"
	}
	return u.Session.AwaitGates()
}

// forget deletes the history that an earlier uninstall has kept.
func (u *upgrader) forget(options UninstallOptions) error {
	if options.KeepHistory {
		return progress.Errorf(progress.Invalid, "%s is uninstalled already", u.title())
	}
	if options.DryRun {
		u.Session.Notef("%s is uninstalled already: would delete its history", u.title())
		u.leftAsItWas()
		return nil
	}
	if err := u.store.Purge(); err != nil {
		return err
	}
	u.standsAt(nil)
	u.ending.Message = u.title() + " was uninstalled already, and its history is now deleted"
	return u.Session.AwaitGates()
}

func (u *upgrader) foreseeUninstall(client *objects.Client, own helmkube.ResourceList) {
	u.Session.Notef("%s is %s at revision %d: would uninstall it", u.title(), u.state.Status, u.state.Revision)
	client.Foreign = u.failedAdoptions(client)
	client.Expendable = func(ref progress.Ref) bool { return slices.Contains(objects.Refs(own), ref) }
	all := slices.Clone(own)
	for _, manifest := range u.history.Base().Manifests() {
		built, _ := client.Parse(manifest) // what cannot be built is not deleted
		all = append(all, built...)
	}
	for _, fate := range client.Foresee(all, nil) {
		if fate.Kept != nil {
			u.Session.Notef("  %s would be kept: %v", fate.Ref, fate.Kept)
		} else {
			u.Session.Notef("  %s would be deleted", fate.Ref)
		}
	}
	u.leftAsItWas()
}

// noteRemains names what came with the release, but is not among its own objects.
func (u *upgrader) noteRemains(client *objects.Client, own helmkube.ResourceList) {
	latest := u.history.Latest()
	for _, claim := range client.RetainedClaims(own) {
		u.Session.Notef("%s is kept: a StatefulSet's claims outlive it", claim)
	}
	noteExisting := func(manifest, reason string) {
		built, _ := client.Parse(manifest) // what cannot be built is not there
		for _, ref := range client.Existing(built) {
			u.Session.Notef("%s is kept: %s", ref, reason)
		}
	}
	// Helm does not record subcharts, so their CRDs stay without being named.
	for _, crd := range latest.Chart.CRDObjects() {
		noteExisting(string(crd.File.Data), "it is from the chart's crds folder")
	}
	for _, hook := range latest.Hooks {
		noteExisting(hook.Manifest, "it is a hook")
	}
}
