package release

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
	"sync"
	"time"

	"helm.sh/helm/v4/pkg/release/common"
	release "helm.sh/helm/v4/pkg/release/v1"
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
func Check(ctx context.Context, options Options) (*progress.Result, error) {
	if len(options.Names) == 1 {
		return performOnRecords(ctx, options, (*run).check)
	}
	return perform(ctx, options, (*run).checkSeveral)
}

func (r *run) check() session.Ending {
	r.step, r.stepBegan = "check", time.Now()
	steps, err := (&checker{run: r}).workloadsToJudge()
	if err != nil {
		return failed(err)
	}
	ending := r.judge(r.planWatching(steps))
	ending.Message = fmt.Sprintf("%s is deployed at revision %d", r.Title(), r.latest().Version)
	return ending
}

// judge carries out a plan that only watches.
func (r *run) judge(p *plan.Plan) session.Ending {
	return execute.New(r.session, r.writer, p, execute.Options{}).Run()
}

// planWatching is the plan that judges the objects of the latest revision as they were read, and asks the gates.
func (r *run) planWatching(steps []*plan.Step) *plan.Plan {
	return &plan.Plan{
		Stages:  []*plan.Stage{plan.Watching(r.toJudge(steps)), plan.Gates()},
		Release: r, WayBack: r.wayBack(r.store.History.Earlier()),
	}
}

// toJudge leaves out the Jobs that have expired. It gives crash loops one more try if the latest revision has changed
// their configuration so recently that their containers may not have started with it yet.
func (r *run) toJudge(steps []*plan.Step) []*plan.Step {
	for _, job := range plan.Filter(steps, expired) {
		r.session.Notef("%s has finished, and its ttlSecondsAfterFinished removed it", job.Ref().Title())
	}
	steps = plan.Filter(steps, present)
	state, previous := r.state(), r.store.History.Earlier().Latest()
	if recent := state.Status.IsPending() || state.Age <= longestBackOff; !recent || previous == nil {
		return steps
	}
	earlier := sync.OnceValue(func() map[progress.Ref]*unstructured.Unstructured { return r.objectsByRef(previous) })
	changed := sets.New[progress.Ref]()
	for ref, object := range r.objectsByRef(r.latest()) {
		if kinds.IsConfig(kinds.GroupKindOf(object)) && !diff.SameData(earlier()[ref], object) {
			changed.Insert(ref)
		}
	}
	for _, step := range steps {
		step.ConfigChanged = step.Judged() && kube.MayRead(step.Live, changed)
	}
	return steps
}

// checkSeveral reads each release in turn, and then judges all their workloads together. One that fails does not
// keep the others from being judged.
func (r *run) checkSeveral() session.Ending {
	names, err := r.namesToCheck()
	if err != nil {
		return failed(err)
	}
	var steps []*plan.Step
	var failure error
	for _, name := range names {
		own, err := r.workloadsOf(name)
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
	ending := r.judge(p)
	if ending.Err != nil && failure != nil {
		r.session.Warnf("%v", failure)
	}
	ending.Err, ending.Message = cmp.Or(ending.Err, failure), "every release is deployed: "+strings.Join(names, ", ")
	return ending
}

func (r *run) namesToCheck() ([]string, error) {
	if err := r.connect(); err != nil || !r.All {
		return slices.Compact(slices.Sorted(slices.Values(r.Names))), err
	}
	names, err := r.store.Installed()
	if err == nil && len(names) == 0 {
		return nil, progress.Errorf(progress.Invalid, "there is no release in namespace %q", r.namespace)
	}
	return names, err
}

// workloadsOf checks one of several releases up to the point where only its workloads are left to judge.
func (r run) workloadsOf(name string) (steps []*plan.Step, err error) {
	r.name, r.parsed = name, map[string]parsed{}
	if r.store, err = r.Storage.Open(r.cluster, r.writer, r.namespace, name); err != nil {
		return nil, err
	}
	if err := r.read(); err != nil {
		return nil, err
	}
	if steps, err = (&checker{run: &r}).workloadsToJudge(); err != nil {
		return nil, r.explain(err, progress.Errored)
	}
	return r.toJudge(steps), nil
}

type checker struct {
	*run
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
	latest := c.latest()
	objects, err := c.objectsOf(latest)
	if err == nil {
		err = c.requireKinds(objects)
	}
	if err != nil {
		return nil, progress.Errorf(progress.Errored, "%v", c.explain(err, progress.Errored))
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
		if kinds.AutoscalerOf(object.Unstructured) != nil && !judged(object) {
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
	pinned := c.latest()
	gone := func(status common.Status) bool {
		return status == common.StatusUninstalled || status == common.StatusUninstalling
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
		latest := c.latest()
		switch {
		case latest == nil || latest.Version != pinned.Version || latest.Stored.UID != pinned.Stored.UID || gone(latest.Info.Status):
			return c.superseded(progress.Replaced, "revision %d was replaced or uninstalled before it was deployed", pinned.Version)
		case latest.Info.Status == common.StatusDeployed:
			return nil
		case !latest.Info.Status.IsPending():
			return c.reportBroken(latest, fmt.Sprintf("is %s at revision %d", latest.Info.Status, latest.Version))
		}
		if symptom := history.Stuck(c.state(), c.StuckAfter); symptom != "" {
			return c.reportBroken(latest, symptom)
		}
		if err := c.followPending(); err != nil {
			return err
		}
	}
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
			targets[i].Release = c.wayBack(c.store.History)
		}
		_, _ = c.session.Report(targets)
	}
	return c.broken(revision, why)
}
