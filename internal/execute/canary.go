package execute

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"sync"
	"time"

	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/crash"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/gate"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/plan"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/session"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// selectsPods lists the kinds that a canary's labels must allow for.
var selectsPods = []schema.GroupKind{
	{Kind: "Service"}, {Group: policyv1.GroupName, Kind: "PodDisruptionBudget"}, {Group: networkingv1.GroupName, Kind: "NetworkPolicy"},
}

// canariesOf builds a canary for each running workload whose template or configuration changes, and says why some get none.
func (e *Executor) canariesOf(workloads []*plan.Step) (canaries []*plan.Canary, untried []plan.Failure) {
	for _, step := range workloads {
		if step.Live == nil || e.run.Facts(step.Live).Status.Replicas == 0 || e.run.Skipped(step.Unstructured) {
			continue
		}
		// If the server refuses it, the write will say so.
		result := e.dryRunOf(step)
		if result == nil || result.After == nil || apply.Paused(result.After) {
			continue
		}
		config, changed := e.newConfigOf(result.After)
		replicas, scales := apply.Replicas(result.After)
		stops := scales && replicas == 0
		isNewVersion := changed || result.ChangedAt("spec", "template")
		if stops || !isNewVersion {
			continue
		}
		err := cmp.Or(plan.MustBeAlone(result.After), plan.MustBeAlone(step.Live))
		var neighbours []*unstructured.Unstructured
		if err == nil {
			neighbours, err = e.neighboursIn(step.GetNamespace())
		}
		var canary *plan.Canary
		if err == nil {
			canary, err = plan.NewCanary(step, result.After, config, append(neighbours, step.Live))
		}
		if err != nil {
			untried = append(untried, plan.Failure{Step: step, Err: err})
			continue
		}
		canaries = append(canaries, canary)
	}
	return canaries, untried
}

// newConfigOf lists the ConfigMaps and Secrets of a workload as the run has yet to write them. changed also counts
// those that it has written.
func (e *Executor) newConfigOf(workload *unstructured.Unstructured) (unwritten []*unstructured.Unstructured, changed bool) {
	for _, step := range plan.Filter(e.plan.Behind(workload), (*plan.Step).IsConfig) {
		if step.Done {
			changed = changed || changedConfig(step)
		} else if result := e.dryRunOf(step); result != nil && result.ChangedContent() {
			unwritten, changed = append(unwritten, result.After), true
		}
	}
	return unwritten, changed
}

// neighboursIn lists what selects pods in a namespace, now and after the run.
func (e *Executor) neighboursIn(namespace string) (objects []*unstructured.Unstructured, err error) {
	if objects, err = e.cluster.List(namespace, selectsPods...); err != nil {
		return nil, fmt.Errorf("nothing shows what would select its pod: %w", err)
	}
	for _, step := range e.plan.Writes() {
		if step.Declared() && step.GetNamespace() == namespace && slices.Contains(selectsPods, step.Kind()) {
			objects = append(objects, step.Unstructured)
		}
	}
	return objects, nil
}

// checkCanaries returns the permissions that the canaries need. A strict run refuses to go without one.
func (e *Executor) checkCanaries() (needs []plan.Need, err error) {
	for _, stage := range e.plan.Stages {
		canaries, untried := e.canariesOf(stage.Tries)
		for _, canary := range canaries {
			needs = append(needs, canary.Needs()...)
		}
		if len(untried) > 0 && e.run.Limits().Set.Strict {
			return nil, progress.Errorf(progress.Invalid, "--strict is set, and a workload can have no canary, so nothing was changed: %w", describe(untried))
		}
	}
	return needs, nil
}

// announceCanaries says which workloads get a canary, and why the others do not.
func (e *Executor) announceCanaries(workloads []*plan.Step) []*plan.Canary {
	canaries, untried := e.canariesOf(workloads)
	for _, f := range untried {
		e.run.Warnf("%s gets no canary, and rolls as usual: %v", f.Step.Ref().Title(), f.Err)
	}
	verb := "Trying"
	if e.dryRun() {
		verb = "Would try"
	}
	for _, canary := range canaries {
		e.run.Notef("%s the new version of %s in one canary pod, which gets no traffic", verb, canary.Of.Ref().Title())
	}
	return canaries
}

// runCanaries starts the canaries, judges them, asks them the gates, and removes them.
func (e *Executor) runCanaries(workloads []*plan.Step) (err error) {
	if !e.dryRun() {
		if err := e.readStale(e.plan.Writes()); err != nil {
			return err
		}
	}
	canaries := e.announceCanaries(workloads)
	if len(canaries) == 0 || e.dryRun() {
		return nil
	}
	var running []*runningCanary
	defer func() { err = cmp.Or(err, e.removeCanaries(running, err == nil)) }()
	for _, canary := range canaries {
		// A new service account, say, changes nothing for the pods that run.
		isNew := func(step *plan.Step) bool { return step.Live == nil && !step.Done && !step.IsConfig() }
		if err := e.write(0, plan.Filter(e.plan.Behind(canary.Deployment.Unstructured), isNew)); err != nil {
			return err
		}
		r := &runningCanary{Canary: canary}
		running = append(running, r)
		if err := e.startCanary(r); apierrors.IsForbidden(err) && apply.Mentions(err, "exceeded quota") {
			e.run.Warnf("there is no room for the canary of %s, so it rolls as usual: %v", canary.Of.Ref().Title(), err)
		} else if err != nil {
			return e.stopped([]plan.Failure{{Step: canary.Of, Err: fmt.Errorf("cannot start its canary: %w", err)}})
		}
	}
	err = e.judgeCanaries(running)
	e.timeHasPassed()
	e.waited = true
	if decided(err) {
		e.run.Notef("A canary did not pass, so its wave is not written%s", e.hintAtWaves())
	}
	return err
}

// hintAtWaves allows for a canary that has only missed something that the deploy had yet to create.
func (e *Executor) hintAtWaves() string {
	missed := plan.Filter(e.plan.Writes(), func(step *plan.Step) bool {
		return isOwn(step) && step.Declared() && step.Live == nil && !step.Done && !step.IsConfig()
	})
	if len(missed) == 0 {
		return ""
	}
	return fmt.Sprintf("; if it needs what is new in this deploy, such as %s, give that a lower rollout-watch/wave", missed[0].Ref())
}

// A runningCanary holds the live objects of a canary, as far as they have been created.
type runningCanary struct {
	*plan.Canary
	timer, deployment *unstructured.Unstructured
	stopRenewing      func()
}

func (e *Executor) startCanary(r *runningCanary) error {
	created, err := e.writer.Create(r.Timer)
	if err != nil {
		return err
	}
	r.timer = created.After
	r.stopRenewing = e.renew(r)
	owner := []metav1.OwnerReference{{APIVersion: r.timer.GetAPIVersion(), Kind: r.timer.GetKind(), Name: r.timer.GetName(), UID: r.timer.GetUID()}}
	for _, object := range append(r.Config, r.Deployment) {
		object.SetOwnerReferences(owner)
		if created, err = e.writer.Create(object); err != nil {
			return err
		}
	}
	r.deployment = created.After
	e.run.Changed(progress.Change{Object: kube.RefOf(r.deployment), Action: apply.Created})
	return nil
}

// renew keeps moving the timer's deadline, so that it passes soon after this process has been killed.
func (e *Executor) renew(r *runningCanary) (stop func()) {
	ctx, cancel := context.WithCancel(e.run.Context())
	start := time.Now()
	var renewing sync.WaitGroup
	renewing.Go(func() {
		defer crash.Recover(ctx)
		for kube.Sleep(ctx, plan.CanaryLease/4) == nil {
			deadline := int64((time.Since(start) + plan.CanaryLease).Seconds())
			// The next renewal makes up for one that fails.
			_, _ = e.writer.Edit(r.Timer, r.timer, apply.Configured, func(job *unstructured.Unstructured) error {
				return unstructured.SetNestedField(job.Object, deadline, "spec", "activeDeadlineSeconds")
			})
		}
	})
	return func() { cancel(); renewing.Wait() }
}

func (e *Executor) judgeCanaries(running []*runningCanary) error {
	var targets []session.Target
	for _, r := range running {
		if r.deployment != nil {
			targets = append(targets, session.Target{Object: r.deployment, Manifest: r.Deployment.Unstructured, Source: r.Of.Source, Trial: true, DeletedOnFailure: true})
		}
	}
	workloads, err := e.run.Await(targets)
	if err := e.judged(workloads, err); err != nil {
		return err
	}
	var ready []gate.Canary
	for _, r := range running {
		passed := func(w progress.Workload) bool {
			return w.Object == kube.RefOf(r.Deployment.Unstructured) && w.Outcome == progress.Succeeded
		}
		if slices.ContainsFunc(workloads, passed) {
			ready = append(ready, gate.Canary{Namespace: r.Of.GetNamespace(), Labels: r.Deployment.GetLabels(), StandsFor: r.PodLabels})
		}
	}
	return e.judgedByGates(e.run.AskCanaries(ready))
}

// removeCanaries works after a signal too. If the rollout is to follow, it waits until the pods have made room.
func (e *Executor) removeCanaries(running []*runningCanary, wait bool) error {
	w := e.writer.Lingering()
	remove := func(object manifest.Object, live *unstructured.Unstructured, cascade metav1.DeletionPropagation) bool {
		_, err := w.Delete(object, live, cascade)
		if err != nil {
			e.run.Warnf("cannot delete %s, so the canary goes by itself within %s: %v", kube.RefOf(live), plan.CanaryLease, err)
		}
		return err == nil
	}
	var leaving []*plan.Step
	for _, r := range running {
		if r.deployment != nil && remove(r.Deployment, r.deployment, metav1.DeletePropagationForeground) {
			e.run.Changed(progress.Change{Object: kube.RefOf(r.deployment), Action: apply.Deleted})
			leaving = append(leaving, &plan.Step{Object: r.Deployment})
		}
		if r.timer != nil {
			r.stopRenewing()
			remove(r.Timer, r.timer, metav1.DeletePropagationBackground)
		}
	}
	if !wait {
		return nil
	}
	return e.stopped(e.each(leaving, func(step *plan.Step) error { return e.writer.AwaitGone(step.Object) }, nil))
}
