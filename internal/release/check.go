package release

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"time"

	"helm.sh/helm/v3/pkg/release"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/diff"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/execute"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/plan"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/release/history"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/session"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// longestBackOff is how long the kubelet may leave a crashed container before it tries again.
const longestBackOff = 5 * time.Minute

// Check judges the workloads of a release's latest revision. It writes nothing.
func Check(ctx context.Context, options CheckOptions) (*progress.Result, error) {
	return perform(ctx, options.Options, func(r *run) session.Ending {
		if err := (history.Policy{StuckAfter: options.StuckAfter}).Validate(); err != nil {
			return failed(progress.Errorf(progress.Invalid, "%v", err))
		}
		if options.All || len(options.Names) > 0 {
			return r.checkSeveral(options)
		}
		if err := r.open(); err != nil {
			return failed(err)
		}
		return r.checkRelease(options.StuckAfter)
	})
}

func (r *run) checkRelease(stuckAfter time.Duration) session.Ending {
	r.step, r.stepBegan = "check", time.Now()
	steps, err := (&checker{run: r, stuckAfter: stuckAfter}).workloadsToJudge()
	ending := failed(err)
	if err == nil {
		ending = execute.New(r.session, r.writer, r.planWatching(steps), execute.Options{}).Run()
		ending.Message = fmt.Sprintf("%s is deployed at revision %d", r.Title(), r.result.Revision)
	}
	r.endStep(ending.Err)
	return ending
}

// planWatching is the plan that judges the objects of the latest revision as they were read, and asks the gates.
func (r *run) planWatching(steps []*plan.Step) *plan.Plan {
	r.step = "check"
	return &plan.Plan{
		Stages:  []*plan.Stage{plan.Watching(r.toJudge(steps)), plan.Gates()},
		Release: r, WayBack: r.wayBack(r.history[:len(r.history)-1]),
	}
}

// toJudge leaves out the Jobs that have expired. It gives crash loops one more try if the latest revision has changed
// their configuration so recently that their containers may not have started with it yet.
func (r *run) toJudge(steps []*plan.Step) []*plan.Step {
	for _, job := range plan.Filter(steps, expired) {
		r.session.Notef("%s has finished, and its ttlSecondsAfterFinished removed it", job.Ref().Title())
	}
	steps = plan.Filter(steps, present)
	latest := r.history.Latest()
	if recent := latest.Info.Status.IsPending() || r.now().Sub(latest.Since) <= longestBackOff; !recent || len(r.history) < 2 {
		return steps
	}
	var earlier map[progress.Ref]*unstructured.Unstructured
	changed := sets.New[progress.Ref]()
	objects, _ := r.objectsOf(latest) // the steps were built from it
	for _, object := range objects {
		if !kinds.IsConfig(object.GroupVersionKind().GroupKind()) {
			continue
		}
		if earlier == nil {
			earlier = r.previousObjects()
		}
		if ref := kube.RefOf(object.Unstructured); !diff.SameData(earlier[ref], object.Unstructured) {
			changed.Insert(ref)
		}
	}
	for _, step := range steps {
		step.ConfigChanged = step.Judged() && kube.MayRead(step.Live, changed)
	}
	return steps
}

// previousObjects are those of the revision before the latest.
func (r *run) previousObjects() map[progress.Ref]*unstructured.Unstructured {
	previous := map[progress.Ref]*unstructured.Unstructured{}
	if len(r.history) > 1 {
		objects, _ := r.objectsOf(r.history[len(r.history)-2]) // what cannot be built was not written
		for _, object := range objects {
			previous[kube.RefOf(object.Unstructured)] = object.Unstructured
		}
	}
	return previous
}

// checkSeveral reads each release in turn, and then judges all their workloads together. One that fails does not
// keep the others from being judged.
func (r *run) checkSeveral(options CheckOptions) session.Ending {
	names, err := r.namesToCheck(options)
	if err != nil {
		return failed(err)
	}
	var steps []*plan.Step
	var failure error
	for _, name := range names {
		own, err := r.workloadsOf(name, options.StuckAfter)
		steps = append(steps, own...)
		switch {
		case err != nil && r.session.Context().Err() != nil:
			return failed(err)
		case failure == nil:
			failure = err
		case err != nil:
			r.session.Warnf("%v", err)
		}
	}
	p := &plan.Plan{Stages: []*plan.Stage{plan.Watching(steps)}}
	if failure == nil {
		p.Stages = append(p.Stages, plan.Gates())
	}
	ending := execute.New(r.session, r.writer, p, execute.Options{}).Run()
	if ending.Err != nil && failure != nil {
		r.session.Warnf("%v", failure)
	}
	ending.Err, ending.Message = cmp.Or(ending.Err, failure), "every release is deployed: "+strings.Join(names, ", ")
	return ending
}

func (r *run) namesToCheck(options CheckOptions) ([]string, error) {
	for _, name := range options.Names {
		if err := validateName(name); err != nil {
			return nil, err
		}
	}
	if err := r.connect(); err != nil || !options.All {
		return slices.Compact(slices.Sorted(slices.Values(options.Names))), err
	}
	names, err := r.store.Installed()
	if err == nil && len(names) == 0 {
		return nil, progress.Errorf(progress.Invalid, "there is no release in namespace %q", r.namespace)
	}
	return names, err
}

// workloadsOf checks one of several releases up to the point where only its workloads are left to judge.
func (r *run) workloadsOf(name string, stuckAfter time.Duration) ([]*plan.Step, error) {
	one := &run{
		options: r.options, session: r.session, redactor: r.redactor, cluster: r.cluster, writer: r.writer,
		name: name, namespace: r.namespace, result: &progress.Release{},
	}
	if err := one.openRecords(); err != nil {
		return nil, err
	}
	if err := one.read(); err != nil {
		return nil, err
	}
	steps, err := (&checker{run: one, stuckAfter: stuckAfter}).workloadsToJudge()
	if err != nil {
		return nil, one.explain(err, progress.Errored)
	}
	return one.toJudge(steps), nil
}

type checker struct {
	*run
	stuckAfter time.Duration
	// judged is set once the workloads have rolled out while the revision was still pending.
	judged bool
	// hookBegan tells which run of a hook was looked at last.
	hookBegan time.Time
}

// workloadsToJudge waits until the latest revision is deployed, and fails if the cluster no longer has its workloads.
func (c *checker) workloadsToJudge() ([]*plan.Step, error) {
	if err := c.awaitDeployed(); err != nil {
		return nil, err
	}
	latest := c.history.Latest()
	objects, err := c.objectsOf(latest)
	if err == nil {
		err = c.requireKinds(objects, nil)
	}
	if err != nil {
		return nil, progress.Errorf(progress.Errored, "cannot build the objects of revision %d: %v", latest.Version, c.explain(err, progress.Errored))
	}
	workloads, err := c.readWorkloads(objects, fact.Observe)
	if err != nil {
		return nil, err
	}
	if err := c.findDrift(latest, workloads, slices.DeleteFunc(slices.Clone(objects), judged)); err != nil {
		return nil, err
	}
	if c.judged {
		now, err := c.session.Glance(targetsOf(workloads))
		if err == nil && !slices.ContainsFunc(now, func(w progress.Workload) bool {
			return w.Outcome != progress.Succeeded && w.Outcome != progress.Unchecked
		}) {
			return plan.Filter(workloads, expired), nil
		}
	}
	for _, object := range objects {
		// Its manifest tells the minimum that is waited for, so this needs no permission.
		if session.IsAutoscaler(object.Unstructured) && !judged(object) {
			workloads = append(workloads, plan.Selected(object, plan.Watch))
		}
	}
	return workloads, nil
}

func judged(object manifest.Object) bool { return (&plan.Step{Object: object}).Judged() }

// readWorkloads starts the watches before it reads, so that a Job cannot vanish unseen in between.
func (c *checker) readWorkloads(objects []manifest.Object, goal fact.Goal) ([]*plan.Step, error) {
	objects = slices.DeleteFunc(slices.Clone(objects), func(object manifest.Object) bool { return !judged(object) })
	if err := c.session.Prepare(unstructuredOf(objects)); err != nil {
		return nil, err
	}
	steps := c.watching(objects)
	for _, step := range steps {
		step.Goal = goal
	}
	return steps, firstUnreadable(steps)
}

func targetsOf(steps []*plan.Step) (targets []session.Target) {
	for _, step := range plan.Filter(steps, present) {
		targets = append(targets, session.Target{Object: step.Live, Manifest: step.Unstructured, Goal: step.Goal, ConfigChanged: step.ConfigChanged})
	}
	return targets
}

func (c *checker) awaitDeployed() error {
	pinned := c.history.Latest()
	gone := func(status release.Status) bool {
		return status == release.StatusUninstalled || status == release.StatusUninstalling
	}
	switch {
	case pinned == nil:
		return c.absent()
	case gone(pinned.Info.Status):
		return progress.Errorf(progress.Invalid, "%s is %s", c.Title(), pinned.Info.Status)
	}
	c.learnSecretsOf(pinned)
	c.session.Notef("%s is %s at revision %d", c.Title(), pinned.Info.Status, pinned.Version)
	for {
		latest := c.history.Latest()
		switch {
		case latest == nil || latest.Version != pinned.Version || latest.Stored.UID != pinned.Stored.UID || gone(latest.Info.Status):
			return c.superseded(progress.Replaced, "revision %d was replaced or uninstalled before it was deployed", pinned.Version)
		case latest.Info.Status == release.StatusDeployed:
			return nil
		case !latest.Info.Status.IsPending():
			return c.reportBroken(latest, fmt.Sprintf("is %s at revision %d", latest.Info.Status, latest.Version))
		}
		if symptom := history.Stuck(c.state(), c.stuckAfter); symptom != "" {
			return c.reportBroken(latest, symptom)
		}
		if err := c.followPending(); err != nil {
			return err
		}
	}
}

func (c *checker) superseded(cause progress.Cause, format string, args ...any) error {
	return &progress.Error{Outcome: progress.Superseded, Cause: cause, Err: fmt.Errorf("%s is superseded: %s", c.Title(), fmt.Sprintf(format, args...))}
}

// reportBroken fails with Helm's own description, after showing where the workloads and any failed hook stand.
func (c *checker) reportBroken(revision *history.Revision, why string) error {
	text := revision.Manifest
	for _, hook := range revision.Hooks {
		if hook.LastRun.Phase == release.HookPhaseFailed && !slices.Contains(hook.Events, release.HookTest) {
			text += "\n---\n" + hook.Manifest
		}
	}
	// The verdict is known already, so whatever cannot be read only shortens the explanation.
	objects, _ := c.parse(text)
	if steps, err := c.readWorkloads(objects, fact.Observe); err == nil {
		targets := targetsOf(steps)
		for i := range targets {
			targets[i].Release = c.wayBack(c.history)
		}
		_, _ = c.session.Report(targets)
	}
	return c.broken(revision, why)
}
