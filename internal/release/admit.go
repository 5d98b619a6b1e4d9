package release

import (
	"context"
	"errors"
	"fmt"
	"slices"

	helmkube "helm.sh/helm/v3/pkg/kube"
	"helm.sh/helm/v3/pkg/release"
	"k8s.io/cli-runtime/pkg/resource"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/release/objects"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/release/plan"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/session"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// errUnchanged stops an upgrade that would change nothing.
var errUnchanged = errors.New("the release is unchanged")

// admit sees the revision that Helm has rendered, before any of it is stored. Deciding here, not after a dry run,
// renders the chart once and compares exactly what would be written.
func (d *deployment) admit(next *release.Release) error {
	d.rendering.Complete(next)
	d.next = next
	d.client.Preparing = false
	if d.dryRun == "" && next.Version != d.u.state.Revision+1 {
		return errMoved
	}
	target, err := d.client.ParseOwned(next.Manifest)
	if err != nil {
		return err
	}
	if err := d.checkAnnotations(target); err != nil {
		return err
	}
	if err := d.Session.PrepareGates(objects.Unstructured(target)); err != nil {
		return err
	}
	current, difference, err := d.compare(target)
	if err != nil {
		return err
	}
	if d.u.state.Status == release.StatusDeployed {
		state := d.u.state
		state.Same = len(difference) == 0
		d.decision = plan.Decide(state, d.u.Policy)
	}
	if d.reviews {
		d.u.diff, err = d.review(current, target, difference)
		return err
	}
	if d.u.announce(d.decision, difference...); d.decision.Action == plan.Check {
		return errUnchanged
	}
	if err := d.preflight(current, target); err != nil {
		return err
	}
	if err := d.admitWiring(current, target); err != nil {
		return err
	}
	d.warnOfApplyMethod(current)
	if err := context.Cause(d.Session.Context()); err != nil || !d.decision.Stuck || d.dryRun != "" {
		return err
	}
	return d.markFailed(d.u.history.Latest(), d.u.state)
}

func (d *deployment) checkAnnotations(target helmkube.ResourceList) error {
	all := slices.Clone(target)
	for _, hook := range d.next.Hooks {
		built, _ := d.client.Parse(hook.Manifest) // its kind may come with the release
		all = append(all, built...)
	}
	for _, object := range objects.Unstructured(all) {
		warnings, err := session.CheckAnnotations(object)
		if err != nil {
			return progress.Errorf(progress.Invalid, "%s: %v", kube.RefOf(object), err)
		}
		for _, warning := range warnings {
			d.Session.Warnf("%s: %s", kube.RefOf(object), warning)
		}
	}
	return nil
}

// compare builds the objects that an upgrade starts from, and says what it would change.
func (d *deployment) compare(target helmkube.ResourceList) (current helmkube.ResourceList, difference []string, err error) {
	base := d.u.history.Base()
	if d.installs() || len(base) == 0 {
		return nil, nil, nil
	}
	// Helm has built the manifest that it needs. Another may have failed for the very reason that it cannot be built.
	current, _ = d.client.ParseOwned(base[0].Manifest)
	latest := d.u.history.Latest()
	last := current
	if latest != base[0] {
		last, _ = d.client.ParseOwned(latest.Manifest)
	}
	difference = d.difference(latest, d.next, last, target)
	if d.client.ServerSide != d.u.wasServerSide {
		difference = append(difference, fmt.Sprintf("server-side apply: %t -> %t", d.u.wasServerSide, d.client.ServerSide))
	}
	if len(difference) > 0 || latest.Info.Status != release.StatusDeployed || d.u.AlwaysUpgrade {
		return current, difference, nil
	}
	if d.survey, err = d.client.Survey(target, session.RollOut); err != nil {
		return nil, nil, err
	}
	drifted, err := d.client.Drift(d.survey)
	difference = plan.AppendLine(nil, "in the cluster", drifted)
	return current, plan.AppendLine(difference, "to restart", d.client.DueForRestart(d.survey)), err
}

// preflight has the server refuse an object before anything is written, where a refusal half way would be worst:
// --atomic would have to roll back after one, and server-side apply is prone to them. A pre hook may be what makes
// the objects acceptable, so it rules the dry run out, except before a purge, which cannot be undone.
func (d *deployment) preflight(current, target helmkube.ResourceList) error {
	strict := d.dryRun == DryRunServer
	wanted := strict
	if d.dryRun == "" {
		strict = d.u.Atomic
		wanted = d.u.Atomic || d.client.ServerSide
		if d.u.Preflight != nil {
			strict = *d.u.Preflight
			wanted = *d.u.Preflight
		}
	}
	event := release.HookPreUpgrade
	if d.installs() {
		event = release.HookPreInstall
	}
	hooked := !d.u.NoHooks && len(plan.Hooks(d.next, event)) > 0
	if wanted && d.decision.Action == plan.Reinstall {
		if hooked {
			target = target.Filter(objects.BuiltIn) // a hook may bring the schema of any other kind
		}
		// A purge always has a dry run, so only the user's own flags make it strict.
		askedForStrict := d.u.Atomic || d.u.DryRun == DryRunServer
		return d.client.DryRunReinstall(target, askedForStrict && !hooked)
	}
	staying := target.Filter(func(info *resource.Info) bool { return !d.mayDelete(info) })
	if !wanted || hooked {
		return d.defaultPreflight(current, staying, hooked)
	}
	return d.client.DryRunUpgrade(current, staying, d.u.Force, strict)
}

// defaultPreflight keeps an upgrade of several writes from stopping half way at an object that could never be written.
func (d *deployment) defaultPreflight(current, target helmkube.ResourceList, hooked bool) error {
	declined := d.u.Preflight != nil && !*d.u.Preflight
	if declined || d.dryRun == DryRunClient || d.decision.Action == plan.Reinstall {
		return nil
	}
	if d.u.state.Status == release.StatusDeployed {
		target = objects.Changed(current, target)
	}
	if hooked {
		return d.client.Preflight(current, target.Filter(objects.BuiltIn), d.u.Force, hooked)
	}
	if len(target) < 2 {
		return nil
	}
	return d.client.Preflight(current, target, d.u.Force, hooked)
}

func (d *deployment) warnOfApplyMethod(current helmkube.ResourceList) {
	if d.store.KeepsApplyMethod() {
		return
	}
	live, err := d.client.LiveBeforeWriting(current)
	wasServerSide := err == nil && slices.ContainsFunc(live, objects.AppliedServerSide)
	if d.client.ServerSide || wasServerSide {
		d.Session.Warnf("Helm's SQL storage cannot record that %s is applied server-side, so Helm 4 will treat it as client-side from now on", d.title())
	}
}
