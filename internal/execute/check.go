package execute

import (
	"cmp"
	"errors"
	"slices"
	"strings"

	authorizationv1 "k8s.io/api/authorization/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/crash"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/extract"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/plan"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/preview"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/serving"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// check does all that comes before the first write.
func (e *Executor) check() error {
	if err := e.Read(); err != nil {
		return err
	}
	forCanaries, err := e.checkCanaries()
	if err != nil {
		return err
	}
	e.plan.OtherNeeds = append(e.plan.OtherNeeds, forCanaries...)
	// These checks do not depend on each other, so together they cost about one round trip.
	var ofPermissions, ofGates, ofDryRun, ofServices error
	checks := []func(){func() { ofPermissions = e.checkPermissions() }, func() { ofGates = e.checkGates() }}
	known := cmp.Or(e.unwatched, e.stopped(e.denied), e.stopped(e.plan.Misordered()))
	if known == nil {
		checks = append(checks, func() { ofDryRun = e.preflight() })
	}
	if config := e.unnotedConfig(e.plan.Writes()); known == nil && !e.goingBack {
		checks = append(checks, func() { e.readers = e.readersOf(config) })
	}
	if known == nil && !e.windingDown() {
		checks = append(checks, func() { e.services, ofServices = serving.NewGuard(e.run, e.cluster, e.plan.ServiceChanges()) })
	}
	crash.Together(checks...)
	if err := cmp.Or(errors.Join(ofPermissions, ofGates), known, ofDryRun, ofServices); err != nil {
		return err
	}
	if e.Strict {
		d, err := e.review(nil)
		if err != nil {
			return err
		}
		if err := preview.Refusal(e.run, d); err != nil {
			return err
		}
	}
	if e.IfInProgress == Fail && !e.dryRun() && e.hasTurns() {
		// Failing at a later stage would leave the change half done.
		if _, err := e.checkInProgress(plan.Filter(e.plan.Writes(), isOwn)); err != nil {
			return err
		}
	}
	return nil
}

// checkGates refuses a gate that could not be asked once the plan has been written.
func (e *Executor) checkGates() error {
	if e.goingBack {
		return nil
	}
	var objects []*unstructured.Unstructured
	for _, step := range plan.Filter(e.plan.Steps(), func(step *plan.Step) bool { return step.Action != plan.Prune }) {
		objects = append(objects, step.Unstructured)
	}
	return e.run.PrepareGates(objects, e.Canary)
}

// hasTurns reports whether the deploy's own objects are written in several stages.
func (e *Executor) hasTurns() bool {
	turns := 0
	for _, stage := range e.plan.Stages {
		if len(stage.Awaits) > 0 && slices.ContainsFunc(stage.Writes, isOwn) {
			turns++
		}
	}
	return turns > 1
}

// stopsAtAnyRefusal reports whether a refusal half way would be bad enough to stop at one that the run might cure.
func (e *Executor) stopsAtAnyRefusal() bool {
	goesBack := e.plan.Back.Restore || e.plan.Back.Revision != nil
	return ptr.Deref(e.Preflight, goesBack || e.plan.Sequential || e.hasTurns())
}

// preflight tries the writes as a server dry run, so that the run does not stop half way at one that is refused.
func (e *Executor) preflight() error {
	declined := e.Preflight != nil && !*e.Preflight
	if declined || e.dryRun() || e.plan.RollsBack {
		return nil
	}
	strict := e.stopsAtAnyRefusal()
	var writes []*plan.Step
	for _, stage := range e.plan.Stages {
		if !stage.AfterSuccess {
			writes = append(writes, plan.Filter(stage.Writes, func(step *plan.Step) bool { return !step.UpToDate })...)
		}
	}
	writer := e.writer.WithDryRun()
	if !strict {
		// A lone write is its own check, unless its conflict with another manager would leave a failed revision.
		mayConflict := e.plan.Release != nil && e.writer.ServerSide
		if lone := len(writes) < 2 && !mayConflict; lone || e.Strict {
			return nil
		}
		writer = writer.ForPreflight()
	}
	tried := plan.Filter(writes, func(step *plan.Step) bool {
		if step.Deletes() {
			return strict && isOwn(step)
		}
		return step.Hook == nil && step.Unreadable == nil
	})
	failures := e.each(tried, func(step *plan.Step) error {
		t := e.try(writer, step)
		if t.err == nil {
			step.DryRun = &t.result
		}
		if strict {
			e.noteUnchecked(step, t)
		}
		if t.unchecked() {
			return nil
		}
		return t.err
	}, nil)
	if e.run.Context().Err() != nil {
		return e.stopped(failures)
	}
	if !strict {
		// Whatever else goes wrong is left for the real writes to meet, so this fails no run that would have succeeded.
		failures = slices.DeleteFunc(failures, func(f plan.Failure) bool { return !apply.Incurable(f.Err) })
	}
	noAnswer := func(f plan.Failure) bool { return !refused(f.Err) && !apply.Denied(f.Err) }
	if len(failures) == 0 || slices.ContainsFunc(failures, noAnswer) {
		return e.stopped(failures)
	}
	return progress.Errorf(progress.Invalid, "preflight failed, so nothing was changed: %w", describe(failures))
}

// An attempt is the outcome of a write's dry run.
type attempt struct {
	result apply.Result
	err    error
	// awaits names what must be written before the server can check the object in full.
	awaits string
	// hookMayCure says that err is a refusal that a hook may end.
	hookMayCure bool
}

func (t attempt) unchecked() bool { return t.awaits != "" || t.hookMayCure }

func (e *Executor) noteUnchecked(step *plan.Step, t attempt) {
	if t.awaits != "" {
		e.run.Notef("%s cannot be checked in full before %s is applied", step.Ref(), t.awaits)
	}
}

// try makes a step's write as a dry run. A dry run leaves out the writes before it too, so what is refused only for
// want of those counts as accepted. The server has checked our permission by then.
func (e *Executor) try(w apply.Writer, step *plan.Step) (t attempt) {
	anew := step.Hook != nil || e.plan.DeletesFirst(step) || terminating(step)
	switch {
	case step.AwaitsCRD:
		t = attempt{result: assumed(step), awaits: "the definition of its kind"}
		if crd := e.plan.DefinitionOf(step); crd != nil {
			t.awaits = crd.Ref().String()
		}
		return t
	case anew:
		t.result, t.err = apply.Result{Actions: []string{apply.Created}, After: step.Unstructured}, w.DryRunAsNew(step.Object)
	default:
		t.result, t.err = e.send(w, step)
	}
	if !step.Declared() || !refused(t.err) {
		return t
	}
	switch first := e.plan.Prerequisite(step, t.err); {
	case first != nil && first.Kind() == kinds.Namespace:
		// Whether an object is well formed does not depend on its namespace.
		elsewhere := step.Object
		elsewhere.Unstructured = step.DeepCopy()
		elsewhere.SetNamespace(metav1.NamespaceDefault)
		if err := w.DryRunCreate(elsewhere); apply.Incurable(err) {
			return attempt{err: err}
		}
		return attempt{result: assumed(step)}
	case first != nil:
		return attempt{result: assumed(step), awaits: first.Ref().String()}
	case e.afterHooks.Has(step):
		// A hook may bring the schema of a custom kind, or delete what is in the way.
		t.hookMayCure = extract.Custom(step.Kind()) || !apply.Incurable(t.err) || !apply.Incurable(w.DryRunAsNew(step.Object))
	}
	return t
}

// assumed stands in for the result of a write that cannot be tried.
func assumed(step *plan.Step) apply.Result {
	if step.Live != nil {
		return apply.Result{Actions: []string{apply.Configured}, Before: step.Live, After: step.Unstructured}
	}
	return apply.Result{Actions: []string{apply.Created}, After: step.Unstructured}
}

// dryRunOf is what a step's write would do, or nil if the server refuses that.
func (e *Executor) dryRunOf(step *plan.Step) *apply.Result {
	if step.DryRun == nil {
		if t := e.try(e.writer.WithDryRun(), step); t.err == nil {
			step.DryRun = &t.result
		}
	}
	return step.DryRun
}

// checkPermissions stops a run that is certain to be denied something, and names all that it lacks.
func (e *Executor) checkPermissions() error {
	needs := e.plan.Needs(e.writer.ServerSide)
	// A lone request is its own check.
	if len(needs) < 2 || e.dryRun() || e.goingBack {
		return nil
	}
	missing := slices.DeleteFunc(e.deniedOf(needs), func(need plan.Need) bool { return need.Step != nil && !e.wouldWrite(need.Step) })
	if len(missing) == 0 {
		return nil
	}
	if grants := e.plan.SelfGrants(); len(e.deniedOf(grants)) < len(grants) {
		return nil
	}
	for _, f := range e.denied {
		missing = append(missing, f.Step.ReadNeed())
	}
	lines := sets.New[string]()
	for _, need := range missing {
		lines.Insert(need.String())
	}
	if e.unwatched != nil {
		lines.Insert(e.unwatched.Error())
	}
	outcome := progress.Errored
	if e.stopsAtAnyRefusal() {
		outcome = progress.Invalid
	}
	return &progress.Error{Outcome: outcome, Cause: progress.AccessDenied,
		Err: errors.New("you may not do all that this run needs, so nothing was changed:\n  " + strings.Join(sets.List(lines), "\n  "))}
}

// deniedOf asks about whole resources first, all at once, which mostly settles it. Only then does it ask about single
// namespaces, and about single objects.
func (e *Executor) deniedOf(needs []plan.Need) []plan.Need {
	namespaces := map[schema.GroupResource]sets.Set[string]{}
	for _, need := range needs {
		if namespaces[need.Resource] == nil {
			namespaces[need.Resource] = sets.New[string]()
		}
		namespaces[need.Resource].Insert(need.Namespace)
	}
	denies := map[authorizationv1.ResourceAttributes]bool{}
	for _, widen := range []func(*plan.Need){
		func(need *plan.Need) {
			if need.Name = ""; namespaces[need.Resource].Len() > 1 {
				need.Namespace = metav1.NamespaceAll
			}
		},
		func(need *plan.Need) { need.Name = "" },
		func(*plan.Need) {},
	} {
		question := func(need plan.Need) authorizationv1.ResourceAttributes {
			widen(&need)
			return authorizationv1.ResourceAttributes{
				Verb: need.Verb, Group: need.Resource.Group, Resource: need.Resource.Resource, Namespace: need.Namespace, Name: need.Name,
			}
		}
		var open []authorizationv1.ResourceAttributes
		for _, need := range needs {
			if _, asked := denies[question(need)]; !asked {
				denies[question(need)] = false
				open = append(open, question(need))
			}
		}
		for i, denied := range e.writer.Denies(open) {
			denies[open[i]] = denied
		}
		needs = slices.DeleteFunc(slices.Clone(needs), func(need plan.Need) bool { return !denies[question(need)] })
	}
	return needs
}

// wouldWrite takes a closer look at a step that only might send a request.
func (e *Executor) wouldWrite(step *plan.Step) bool {
	if step.Action == plan.Prune {
		_, kept := e.predictKept()[step]
		return !kept
	}
	w := e.writer
	w.DryRun = apply.ClientDryRun
	result, err := e.send(w, step)
	return err != nil || !slices.Equal(result.Actions, []string{apply.Unchanged})
}
