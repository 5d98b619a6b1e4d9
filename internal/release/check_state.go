package release

import (
	"cmp"
	"reflect"
	"slices"
	"time"

	release "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/diff"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/plan"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/release/history"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/session"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// hooksBeginWithin is how long after its record Helm may take to begin a revision's first hook.
// The record does not tell of --no-hooks.
const hooksBeginWithin = 10 * time.Second

// followPending judges the workloads as soon as Helm has written the latest revision, and otherwise waits for Helm.
func (c *checker) followPending() error {
	revision := c.latest()
	running := c.runningHook(revision)
	if c.hookStatus = running.status; running.status.Outcome == progress.Failed {
		// Helm may have deleted the hook by now, and then records the failure itself.
		if _, err := c.session.Report(running.targets); progress.OutcomeOf(err) == progress.Failed {
			return err
		}
	}
	if !c.judged && c.pastPreHooks(revision, running) {
		steps, err := c.written(revision)
		if err != nil {
			return c.gaveUp(err)
		}
		if c.judged = len(steps) > 0; c.judged {
			p := &plan.Plan{Stages: []*plan.Stage{plan.Watching(c.toJudge(steps))}, WayBack: c.wayBack(c.store.History)}
			if err := c.judge(p).Err; err != nil {
				return err
			}
			c.session.Notef("Waiting for Helm to record revision %d as deployed...", revision.Version)
		}
	}
	return c.awaitOther()
}

// hookRun is the hook that a pending revision began last. The record calls it running until Helm's next write,
// which may be long after it has ended.
type hookRun struct {
	hook  *release.Hook
	ended bool
	// targets and status are empty unless the hook is a Job or Pod that could be read.
	targets []session.Target
	status  progress.Workload
}

// runningHook only glances at the hook, which may be the Job that this very check runs in.
func (c *checker) runningHook(revision *history.Revision) (run hookRun) {
	i := slices.IndexFunc(revision.Hooks, func(hook *release.Hook) bool {
		return c.store.History.PhaseOf(revision, hook) == release.HookPhaseRunning
	})
	if i < 0 {
		return run
	}
	run.hook = revision.Hooks[i]
	// Helm records a hook just before it creates it, so one that is missing at first sight has not ended yet.
	began := run.hook.LastRun.StartedAt
	run.ended = began.Equal(c.hookBegan)
	c.hookBegan = began

	// Helm judges the hook too, so what cannot be read of it is no error.
	objects, _ := c.parse(run.hook.Manifest)
	steps, _ := c.readWorkloads(slices.DeleteFunc(objects, func(object manifest.Object) bool { return !kinds.OfObject(object.Unstructured).RunsOnce }), fact.RollOut)
	run.targets = targetsOf(steps)
	for i := range run.targets {
		target := &run.targets[i]
		target.Hook, target.DeletedOnFailure = true, slices.Contains(run.hook.DeletePolicies, release.HookFailed)
		if target.Object.GetKind() == kinds.Pod.Kind {
			target.Goal = fact.Complete
		}
	}
	if workloads, _ := c.session.Glance(run.targets); len(workloads) > 0 {
		run.status = workloads[0]
		run.ended = workloads[0].Outcome == progress.Succeeded
	}
	return run
}

func (c *checker) pastPreHooks(revision *history.Revision, running hookRun) bool {
	hooks := revision.HooksFor(hookEvents[revision.Info.Status].pre)
	if len(hooks) > 0 && !slices.ContainsFunc(hooks, func(hook *release.Hook) bool { return c.store.History.PhaseOf(revision, hook) != "" }) {
		return c.state().Age > hooksBeginWithin
	}
	return !slices.ContainsFunc(hooks, func(hook *release.Hook) bool {
		justEnded := hook == running.hook && running.ended
		return c.store.History.PhaseOf(revision, hook) != release.HookPhaseSucceeded && !justEnded
	})
}

// written returns no steps while a workload, or an object that it may need, may still be an earlier revision's.
func (c *checker) written(revision *history.Revision) ([]*plan.Step, error) {
	objects, err := c.objectsOf(revision)
	if err != nil {
		return nil, err
	}
	workloads, err := c.readWorkloads(slices.DeleteFunc(slices.Clone(objects), func(object manifest.Object) bool {
		return c.session.Skipped(object.Unstructured)
	}), fact.RollOut)
	unwritten := func(step *plan.Step) bool { return present(step) && !diff.Written(step.Live, step.Unstructured) }
	if err != nil || slices.ContainsFunc(workloads, missing) || slices.ContainsFunc(workloads, unwritten) {
		return nil, err
	}
	earlier := c.objectsByRef(c.store.History.Earlier().Latest())
	supporting := slices.DeleteFunc(objects, func(object manifest.Object) bool {
		mayBeStale := kinds.IsConfig(kinds.GroupKindOf(object.Unstructured)) || !reflect.DeepEqual(earlier[kube.RefOf(object.Unstructured)], object.Unstructured)
		return judged(object) || !mayBeStale
	})
	// What this user may not read leaves the verdict until Helm has finished.
	for _, step := range c.watching(supporting) {
		if step.Live == nil || !diff.WrittenOver(earlier[step.Ref()], step.Live, step.Unstructured) {
			return nil, nil
		}
	}
	return plan.Filter(workloads, present), nil
}

// findDrift fails if a revision's workloads are no longer its own, and warns of what has become of its other objects.
func (c *checker) findDrift(revision *history.Revision, workloads []*plan.Step, others []manifest.Object) error {
	for _, step := range workloads {
		switch {
		case c.session.Skipped(step.Unstructured) || expired(step):
		case missing(step):
			return c.superseded(progress.Deleted, "%s of revision %d was deleted", step.Ref().Title(), revision.Version)
		case !c.session.Skipped(step.Live):
			if err := c.findWorkloadDrift(revision, step); err != nil {
				return err
			}
		}
	}
	others = slices.DeleteFunc(others, func(object manifest.Object) bool {
		return c.session.Skipped(object.Unstructured) || object.GetName() == ""
	})
	// What this user may not read is passed over.
	steps := plan.Filter(c.watching(others), func(step *plan.Step) bool { return step.Unreadable == nil })
	for _, step := range plan.Filter(steps, present) {
		if !slices.ContainsFunc(step.Live.GetManagedFields(), byAnother) {
			continue
		}
		if field := diff.Difference(diff.WithFilledBundles(step.Unstructured, step.Live), step.Live, false); field != "" {
			c.session.Warnf("%s differs from revision %d at %s", step.Ref(), revision.Version, field)
		}
	}
	gone := plan.Filter(steps, missing)
	for _, step := range gone {
		c.session.Warnf("%s of revision %d is missing", step.Ref(), revision.Version)
	}
	if len(gone) > 0 && c.Watch.Settings.Strict {
		return c.superseded(progress.Deleted, "%s of revision %d was deleted, which --strict does not allow", gone[0].Ref(), revision.Version)
	}
	return nil
}

// byAnother tells an edit from what the server and its webhooks made of Helm's own write.
func byAnother(entry metav1.ManagedFieldsEntry) bool {
	return !apply.ByHelm(entry) && entry.Subresource == ""
}

func (c *checker) findWorkloadDrift(revision *history.Revision, step *plan.Step) error {
	title := step.Ref().Title()
	if field := diff.Overridden(step.Live, step.Unstructured, apply.ByHelm); field != "" {
		return c.superseded(progress.Replaced, "%s no longer has the pod template of revision %d; someone changed %s", title, revision.Version, field)
	}
	if !diff.ScaledToZero(step.Live, step.Unstructured) {
		return nil
	}
	mayIdle, err := c.mayIdle(step.Ref())
	switch {
	case mayIdle:
		return nil
	case err != nil:
		c.session.Warnf("%s has spec.replicas 0, and it is not known whether an autoscaler may do that: %v", title, err)
		return nil
	}
	return c.superseded(progress.ScaledToZero, "%s of revision %d was scaled to zero; someone changed spec.replicas", title, revision.Version)
}

// idlers are the kinds that may hold a workload at zero. Those that are no autoscalers run its pods in its place,
// and name it in the given field.
var idlers = []struct {
	kind      schema.GroupKind
	reference string
}{
	{kind: schema.GroupKind{Group: "autoscaling", Kind: "HorizontalPodAutoscaler"}},
	{kind: schema.GroupKind{Group: "keda.sh", Kind: "ScaledObject"}},
	{kind: schema.GroupKind{Group: "http.keda.sh", Kind: "HTTPScaledObject"}},
	{schema.GroupKind{Group: "flagger.app", Kind: "Canary"}, "targetRef"},
	{schema.GroupKind{Group: "argoproj.io", Kind: "Rollout"}, "workloadRef"},
}

// mayIdle reports whether anything in a workload's namespace may hold it at zero replicas. With false, an error says
// that not everything could be listed.
func (c *checker) mayIdle(workload progress.Ref) (may bool, unlisted error) {
	for _, idler := range idlers {
		all, err := c.writer.OfKind(idler.kind, workload.Namespace)
		if !meta.IsNoMatchError(err) {
			unlisted = cmp.Or(unlisted, err)
		}
		for _, object := range all {
			named, _, _ := unstructured.NestedStringMap(object.Object, "spec", idler.reference)
			standsIn := named["name"] == workload.Name && cmp.Or(named["kind"], kinds.Deployment.Kind) == workload.Kind
			if standsIn || kinds.AutoscalerOf(object).MayIdle(workload) {
				return true, nil
			}
		}
	}
	return false, unlisted
}
