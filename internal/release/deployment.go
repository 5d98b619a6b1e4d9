package release

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"helm.sh/helm/v4/pkg/release/common"
	release "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/api/meta"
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
	d.installs = d.fresh || u.store.History.InstallUnfinished()
	if err := d.render(); err != nil {
		return nil, err
	}
	revision, err := d.revision()
	if err != nil {
		return nil, err
	}
	d.plan = d.planOf(revision)
	if u.decision.Action == history.Reinstall {
		if err := d.purgeFirst(revision); err != nil {
			return nil, err
		}
	}
	d.planWayBack()
	return d, d.checkAnnotations()
}

// revision collects the parts of the plan.
func (d *deployment) revision() (plan.Revision, error) {
	verb, base := "Upgrade", d.store.History.Base()
	if d.fresh {
		verb, base = "Install", nil
	}
	r, err := d.planRevision(verb, cmp.Or(d.Description, verb+" complete"), d.next, base, d.crds.written)
	if err != nil {
		return r, d.crds.adviseOn(err)
	}
	if err := d.crds.refuseDroppedFields(d.leftBy(d.next)); err != nil {
		return r, err
	}
	d.objects, d.dropped = r.Objects, r.Dropped
	for _, step := range d.objects {
		step.MustBeNew = len(step.Originals) == 0 && !d.TakeOwnership
	}
	// Dropping data from the chart asks to delete it only if the deployed revision has it.
	d.keeping(d.dropped, d.among(d.store.History.Deployed()), none)
	r.DeleteBefore = d.deletions(slices.Concat(d.leftByEach(base)...), d.owns)
	r.Foundations = d.crds.steps
	if d.CreateNamespace && d.installs {
		namespace := apply.CoreObject(progress.Ref{Kind: kinds.Namespace.Kind, Name: d.namespace})
		namespace.SetLabels(map[string]string{"name": d.namespace})
		r.Foundations = append(slices.Clip(r.Foundations), &plan.Step{Object: namespace, Action: plan.Ensure})
	}
	if resumes := d.installs && !d.fresh; resumes {
		r.Pre, r.Post = d.resumed(d.next, release.HookPreInstall, r.Pre), d.resumed(d.next, release.HookPostInstall, r.Post)
	}
	r.Tests, err = d.testStages(d.next)
	return r, err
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
	latest := d.latest()
	if d.fresh {
		return nil, nil
	}
	difference = history.With(d.difference(latest, d.next, d.dropped), "crds folder", d.crds.names)
	if d.next.ServerSide != latest.ServerSide {
		difference = history.With(difference, "server-side apply", []string{fmt.Sprintf("%t -> %t", latest.ServerSide, d.next.ServerSide)})
	}
	if len(difference) > 0 || latest.Info.Status != common.StatusDeployed || d.AlwaysUpgrade {
		return difference, nil
	}
	drifted, err := d.drift()
	return history.With(history.With(nil, "in the cluster", drifted), "to restart", d.dueForRestart()), err
}

// refuseStrangers stops a revision that would overwrite an object which is new to the release, and not marked as its.
func (d *deployment) refuseStrangers() error {
	known := none
	if !d.fresh {
		known = d.among(d.store.History.LastGood())
	}
	for _, step := range plan.Filter(d.objects, present) {
		marked := d.owns(step.Live) && step.Live.GetLabels()[managedByLabel] == managedByHelm
		if !marked && !known(step.Live) && !d.TakeOwnership {
			return progress.Errorf(progress.Invalid, "%s exists, and cannot be imported into %s: it lacks the label %s=%s, or the annotations %s=%s and %s=%s; --take-ownership adopts it",
				step.Ref(), d.Title(), managedByLabel, managedByHelm, nameAnnotation, d.name, namespaceAnnotation, d.namespace)
		}
	}
	return nil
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
	writer := d.writer.WithDryRun()
	writer.ServerSide, writer.ForceConflicts = d.next.ServerSide, true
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
func (u *upgrader) deletions(objects []manifest.Object, picks pick) []*plan.Step {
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
