package release

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"helm.sh/helm/v3/pkg/release"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/diff"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/execute"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/extract"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/plan"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/release/history"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// A deployment is the plan of one attempt to install or upgrade, and what it was made from.
type deployment struct {
	*upgrader
	next *history.Revision
	plan *plan.Plan
	// installs says that the revision is rendered and hooked as an install, and fresh that nothing comes before it.
	installs, fresh bool
	crds            crdsFolder
	// objects write the revision's own objects, and dropped delete those of the earlier ones.
	objects, dropped []*plan.Step
	// purged are the objects that --purge-failed deletes first, and hookData those that its hooks would replace.
	purged   []*plan.Step
	hookData []manifest.Object
}

// planDeployment renders the chart, and plans its revision. It writes nothing.
func (u *upgrader) planDeployment() (*deployment, error) {
	d := &deployment{upgrader: u, fresh: u.decision.Action != history.Upgrade}
	d.installs = d.fresh || u.history.InstallUnfinished()
	if err := d.render(); err != nil {
		return nil, err
	}
	if u.Force && d.next.ServerSide {
		return nil, errors.New("--force cannot replace the objects of a release that is applied server-side; use --force-conflicts, or add --server-side=false")
	}
	revision, err := d.revision()
	if err != nil {
		return nil, err
	}
	d.plan = &plan.Plan{
		Stages:       revision.Stages(),
		WriteOptions: plan.WriteOptions{Restart: apply.RestartScopeOf(u.Restart, u.RestartChangedConfig), Replace: u.Force},
		Guard:        plan.Guard{Uses: plan.RequiredUses},
		Release:      u.run, WayBack: u.wayBack(u.history), OtherNeeds: u.recordNeeds("create", "update"),
	}
	if u.decision.Action == history.Reinstall {
		if err := d.purgeFirst(revision); err != nil {
			return nil, err
		}
	}
	d.planWayBack()
	return d, d.checkAnnotations()
}

// revision collects the parts of the plan.
func (d *deployment) revision() (r plan.Revision, err error) {
	objects, err := d.objectsOf(d.next)
	if err != nil {
		return r, fmt.Errorf("cannot build the chart's objects: %w", err)
	}
	definitions := slices.Concat(d.crds.written(), objects)
	if err := d.requireKinds(objects, definitions); err != nil {
		return r, d.crds.adviseOn(err)
	}
	if err := d.crds.refuseDroppedFields(objects); err != nil {
		return r, err
	}
	var earlier [][]manifest.Object
	if !d.fresh {
		earlier = d.earlierObjects(d.history.Base())
	}
	d.objects, d.dropped = plan.Upgrading(objects, earlier...)
	for _, step := range d.objects {
		step.MustBeNew = len(step.Originals) == 0 && !d.TakeOwnership
	}
	// Dropping data from the chart asks to delete it only if the deployed revision has it.
	d.keeping(d.dropped, d.among(d.history.Deployed()))
	for _, step := range d.dropped {
		step.Optional = true
	}

	verb, pre, post := "Upgrade", release.HookPreUpgrade, release.HookPostUpgrade
	if d.installs {
		pre, post = release.HookPreInstall, release.HookPostInstall
	}
	if d.fresh {
		verb = "Install"
	}
	r = plan.Revision{
		Foundations: d.foundations(), Objects: d.objects, Dropped: d.dropped, HooksBeforeWait: d.HooksBeforeWait, NoWait: d.NoWait,
		DeleteBefore: d.deletions(slices.Concat(earlier...), func(*unstructured.Unstructured) bool { return true }),
		Begin:        func() error { return d.begin(verb, d.next, d.HistoryMax) },
		Finish:       func() error { return d.finish(release.StatusDeployed, cmp.Or(d.Description, verb+" complete")) },
		StillLatest:  func() bool { return d.stillLatest(d.next) },
	}
	if resumes := d.installs && !d.fresh; !resumes || d.NoHooks {
		r.Pre, r.Post, err = d.hooksAround(d.next, pre, post, d.NoHooks, definitions)
	} else if r.Pre, err = d.resumedHooks(d.next, pre, definitions); err == nil {
		r.Post, err = d.resumedHooks(d.next, post, definitions)
	}
	if err == nil {
		r.Tests, err = d.testStages(d.next, definitions)
	}
	return r, err
}

// foundations are what Helm writes before the record: the crds folder, and the namespace.
func (d *deployment) foundations() []*plan.Step {
	steps := d.crds.steps
	if d.CreateNamespace && d.installs {
		namespace := apply.CoreObject(progress.Ref{Kind: kinds.Namespace.Kind, Name: d.namespace})
		namespace.SetLabels(map[string]string{"name": d.namespace})
		steps = append(slices.Clip(steps), &plan.Step{Object: namespace, Action: plan.Ensure})
	}
	return steps
}

// stillLatest warns if it is not known that a revision is the latest, since another may need what this one drops.
func (r *run) stillLatest(revision *history.Revision) bool {
	err := r.store.Unchanged(revision)
	if err != nil {
		r.session.Warnf("the data that revision %d drops is not deleted: %v", revision.Version, err)
	}
	return err == nil
}

func (d *deployment) checkAnnotations() error {
	for _, step := range plan.Filter(d.plan.Writes(), (*plan.Step).Declared) {
		warnings, err := extract.CheckAnnotations(step.Unstructured)
		if err != nil {
			return fmt.Errorf("%s: %w", step.Ref(), err)
		}
		for _, warning := range warnings {
			d.session.Warnf("%s: %s", step.Ref(), warning)
		}
	}
	return nil
}

// compare reads the live objects, refuses what the revision must not do to them, and says what it would change.
func (d *deployment) compare(executor *execute.Executor) (difference []history.Aspect, err error) {
	if err := executor.Read(); err != nil {
		return nil, err
	}
	if err := cmp.Or(d.refuseStrangers(), d.refuseToPurgeData()); err != nil {
		return nil, err
	}
	d.warnOfApplyMethod()
	latest := d.history.Latest()
	if d.fresh {
		return nil, nil
	}
	difference = history.With(d.difference(latest, d.next, d.dropped), "crds folder", d.crds.changes())
	if d.next.ServerSide != latest.ServerSide {
		difference = history.With(difference, "server-side apply", []string{fmt.Sprintf("%t -> %t", latest.ServerSide, d.next.ServerSide)})
	}
	if len(difference) > 0 || latest.Info.Status != release.StatusDeployed || d.AlwaysUpgrade {
		return difference, nil
	}
	drifted, err := d.drift()
	return history.With(history.With(nil, "in the cluster", drifted), "to restart", d.dueForRestart()), err
}

// refuseStrangers stops a revision that would overwrite an object which is new to the release, and not marked as its.
func (d *deployment) refuseStrangers() error {
	var known func(*unstructured.Unstructured) bool
	for _, step := range plan.Filter(d.objects, present) {
		if marked := d.owns(step.Live) && step.Live.GetLabels()[managedByLabel] == managedByHelm; marked || d.TakeOwnership {
			continue
		}
		if known == nil {
			known = d.among(d.history.LastGood())
		}
		if !known(step.Live) || d.fresh {
			return progress.Errorf(progress.Invalid, "%s exists, and cannot be imported into %s: it lacks the label %s=%s, or the annotations %s=%s and %s=%s; --take-ownership adopts it",
				step.Ref(), d.Title(), managedByLabel, managedByHelm, nameAnnotation, d.name, namespaceAnnotation, d.namespace)
		}
	}
	return nil
}

func (d *deployment) warnOfApplyMethod() {
	if keepsMethod := !d.store.Resource.Empty() || d.Driver == "memory"; keepsMethod {
		return
	}
	wasServerSide := slices.ContainsFunc(plan.Filter(d.objects, present), func(step *plan.Step) bool {
		return slices.ContainsFunc(step.Live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
			return entry.Manager == apply.HelmManager && entry.Operation == metav1.ManagedFieldsOperationApply
		})
	})
	if d.next.ServerSide || wasServerSide {
		d.session.Warnf("Helm's SQL storage cannot record that %s is applied server-side, so Helm 4 will treat it as client-side from now on", d.Title())
	}
}

// drift names the objects that writing them again would change. Where that is not plain to see, a dry run decides,
// since only the server knows its defaults, units and webhooks.
func (d *deployment) drift() (names []string, err error) {
	for _, step := range plan.Filter(d.objects, missing) {
		names = append(names, step.Ref().String()+" is missing")
	}
	unclear := plan.Filter(d.objects, func(step *plan.Step) bool {
		return present(step) && !step.UpToDate && !diff.Undrifted(step.Live, step.Unstructured, apply.ByHelm)
	})
	writer := d.writerFor(d.next).WithDryRun()
	writer.ForceConflicts = true
	results, errs := make([]apply.Result, len(unclear)), make([]error, len(unclear))
	writer.SideBySide(len(unclear), func(i int) {
		w := writer
		w.KeepReplicas = unclear[i].KeepsReplicas
		results[i], errs[i] = w.Upgrade(asAdjusted(unclear[i]), unclear[i].Live, apply.Upgrade{})
	})
	for i, step := range unclear {
		switch {
		case apply.Unacceptable(errs[i]):
			names = append(names, step.Ref().String()+" was changed")
		case errs[i] != nil:
			return nil, fmt.Errorf("cannot compare %s: %w", step.Ref(), &progress.Error{Outcome: progress.Errored, Err: errs[i]})
		case results[i].Changed():
			field := ""
			if fields := diff.Changes(step.Live, results[i].After); len(fields) > 0 {
				field = " at " + fields[0].String()
			}
			names = append(names, step.Ref().String()+" was changed"+field)
		}
	}
	return names, nil
}

// asAdjusted is a rendered object without what an autoscaler, a certificate injector or the platform has taken over.
func asAdjusted(step *plan.Step) manifest.Object {
	object := step.Object
	object.Unstructured = diff.WithFilledBundles(diff.Adjusted(step.Unstructured, step.Live), step.Live)
	if diff.ScaledByAutoscaler(step.Live) {
		unstructured.RemoveNestedField(object.Object, "spec", "replicas")
	}
	return object
}

// dueForRestart names the workloads that writing the unchanged release again would restart.
func (d *deployment) dueForRestart() (names []string) {
	how := apply.Restart{Scope: d.plan.Restart, Config: func(ref progress.Ref) (apply.Result, bool) {
		if step := d.plan.Find(ref); step != nil && step.Live != nil {
			return apply.Result{Before: step.Live, After: step.Live}, true
		}
		return apply.Result{}, false
	}}
	for _, step := range plan.Filter(d.objects, present) {
		if d.writer.RestartIsDue(step.Object, apply.Result{Before: step.Live, After: step.Live}, how) {
			names = append(names, step.Ref().String())
		}
	}
	return names
}

// selection is one value of --delete-before.
type selection struct {
	kind     schema.GroupKind
	selector labels.Selector
}

func parseSelections(specs []string, mapper meta.RESTMapper) ([]selection, error) {
	var selections []selection
	for _, spec := range specs {
		name, expression, _ := strings.Cut(spec, ":")
		if name == "" || strings.TrimSpace(expression) == "" {
			return nil, progress.Errorf(progress.Invalid, "--delete-before must be KIND:SELECTOR, such as job:app=migrate, but is %q", spec)
		}
		selector, err := labels.Parse(expression)
		if err != nil {
			return nil, progress.Errorf(progress.Invalid, "--delete-before %s: %v", spec, err)
		}
		kind, err := mapper.KindFor(schema.ParseGroupResource(strings.ToLower(name)).WithVersion(""))
		if err != nil {
			return nil, progress.Errorf(progress.Invalid, "--delete-before %s: the cluster has no kind %q", spec, name)
		}
		selections = append(selections, selection{kind.GroupKind(), selector})
	}
	return selections, nil
}

// deletions are the steps of --delete-before, for those of some objects whose live state the flag selects and also picks.
func (u *upgrader) deletions(objects []manifest.Object, picks func(live *unstructured.Unstructured) bool) []*plan.Step {
	_, candidates := plan.Upgrading(nil, objects)
	return plan.Filter(candidates, func(step *plan.Step) bool {
		selections := slices.DeleteFunc(slices.Clone(u.deleteBefore), func(s selection) bool { return s.kind != step.Kind() })
		step.Action = plan.Delete
		if step.Judged() {
			step.Goal = fact.Vanish
		}
		step.Keep = func(live *unstructured.Unstructured) error {
			selected := slices.ContainsFunc(selections, func(s selection) bool { return s.selector.Matches(labels.Set(live.GetLabels())) })
			if selected && u.owns(live) && picks(live) {
				return nil
			}
			return plan.ErrNotOurs
		}
		return len(selections) > 0
	})
}
