package plan

import (
	"cmp"
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/extract"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Applying returns the steps that apply a manifest.
func Applying(objects []manifest.Object) []*Step {
	steps := make([]*Step, len(objects))
	for i, object := range objects {
		steps[i] = declare(object, Apply)
	}
	return steps
}

// declare names an object that has only a generateName, which can then only be created.
func declare(object manifest.Object, action Action) *Step {
	if object.GetName() == "" {
		apply.GenerateName(object.Unstructured)
		return &Step{Object: object, Action: Create, Generated: true}
	}
	return &Step{Object: object, Action: action}
}

// ForObjects is the plan of a kubectl command: each wave, and then the gates. Deleting goes through the waves backwards.
func ForObjects(steps []*Step, sequential bool) *Plan {
	stages := waveStages(steps, sequential)
	if len(stages) > 0 {
		stages[len(stages)-1].ConfirmsServices = true
	}
	gates := Gates()
	gates.Concludes = len(steps) > 0
	return &Plan{Stages: append(stages, gates), Guard: Guard{Uses: AllUses}, Sequential: sequential}
}

// Gates is the stage that asks the gates, as the last that judges.
func Gates() *Stage { return &Stage{Name: "gates", AsksGates: true, Concludes: true} }

// Watching is the stage that judges objects as they are, and writes nothing.
func Watching(steps []*Step) *Stage { return &Stage{Name: "watch", Awaits: steps} }

// Recording is a stage that only writes a release record or an ApplySet.
func Recording(name string, record func() error) *Stage {
	return &Stage{Name: name, Record: func() (bool, error) {
		err := record()
		return err == nil, err
	}}
}

// A Hook is one of a chart's hooks or tests, at one event.
type Hook struct {
	// Event is as in "pre-upgrade" or "test".
	Event  string
	Name   string
	Weight int
	// Objects holds one object, unless the hook is a List.
	Objects []manifest.Object
	// These are the hook's delete policies, and when it wants its log shown.
	DeleteBefore, DeleteOnSuccess, DeleteOnFailure bool
	LogOnSuccess, LogOnFailure                     bool
	// KeepsExisting leaves an object as it is if it exists.
	KeepsExisting bool
	// Record notes in the release how the hook stands.
	Record func(HookPhase) error
	// EndsEvent is set on the last hook of an event. Those that have succeeded are deleted only then, since a later
	// one may need them.
	EndsEvent bool
}

// HookPhase is Helm's word for how a hook stands.
type HookPhase string

// The phases of a hook.
const (
	HookNotRun    HookPhase = ""
	HookRunning   HookPhase = "Running"
	HookSucceeded HookPhase = "Succeeded"
	HookFailed    HookPhase = "Failed"
)

// TestEvent is the event of a chart's tests.
const TestEvent = "test"

// Hooks returns a stage for each hook of one event, in Helm's order. Only Jobs and Pods are awaited.
func Hooks(hooks []*Hook) []*Stage {
	hooks = slices.Clone(hooks)
	slices.SortStableFunc(hooks, func(a, b *Hook) int { return cmp.Or(cmp.Compare(a.Weight, b.Weight), cmp.Compare(a.Name, b.Name)) })
	stages := make([]*Stage, len(hooks))
	for i, hook := range hooks {
		hook.EndsEvent = i == len(hooks)-1
		stage := &Stage{Name: "hook " + hook.Name, Hook: hook}
		for _, object := range hook.Objects {
			step := declare(object, Create)
			step.Hook = hook
			if hook.KeepsExisting {
				step.Action = Ensure
			}
			if step.Kind() == kinds.Pod {
				step.Goal = fact.Complete
			}
			stage.Writes = append(stage.Writes, step)
		}
		stage.Awaits = Filter(stage.Writes, func(step *Step) bool { return kinds.Of(step.Kind()).RunsOnce })
		stages[i] = stage
	}
	return stages
}

// Revision is what it takes to plan an install, an upgrade or a rollback.
type Revision struct {
	// Foundations are the crds folder and the namespace, which Helm writes before the record.
	Foundations []*Step
	// Begin records the revision as pending, and Finish as deployed.
	Begin, Finish func() error
	// DeleteBefore makes way for objects that cannot be patched.
	DeleteBefore []*Step
	Pre, Post    []*Hook
	Objects      []*Step
	// Dropped are the objects of earlier revisions that this one does not have.
	Dropped []*Step
	// Tests are stages, from [Hooks].
	Tests []*Stage
	// StillLatest reports whether the revision is the release's latest, so that the data that it drops may go.
	StillLatest func() bool

	// HooksBeforeWait runs the post hooks right after the last wave is written. NoWait awaits only hooks and tests.
	HooksBeforeWait, NoWait bool
	// NoGates is for going back, after which the gates are not asked again.
	NoGates bool
}

// Upgrading returns the steps that bring a revision's objects into the cluster, and those that delete what only the
// earlier revisions have.
func Upgrading(objects []manifest.Object, earlier ...[]manifest.Object) (steps, dropped []*Step) {
	originals := map[progress.Ref][]*unstructured.Unstructured{}
	for _, object := range slices.Concat(earlier...) {
		ref := kube.RefOf(object.Unstructured)
		originals[ref] = append(originals[ref], object.Unstructured)
	}
	for _, object := range objects {
		step := declare(object, Upgrade)
		step.Originals = originals[step.Ref()]
		steps = append(steps, step)
	}
	seen := Refs(steps)
	latestFirst := slices.Clone(earlier)
	slices.Reverse(latestFirst)
	for _, object := range slices.Concat(latestFirst...) {
		ref := kube.RefOf(object.Unstructured)
		// A kind that is no longer served has no objects left.
		if canExist := !object.AwaitsCRD && ref.Name != ""; canExist && !seen.Has(ref) {
			seen.Insert(ref)
			dropped = append(dropped, &Step{Object: object, Action: Prune})
		}
	}
	return steps, dropped
}

// Stages orders a revision as Helm does, with the waves between the pre and the post hooks.
func (r Revision) Stages() []*Stage {
	stages := []*Stage{{Name: "CRDs", Writes: r.Foundations}, Recording("pending", r.Begin)}
	stages = append(stages, &Stage{Name: "delete before", Writes: r.DeleteBefore, Awaits: r.DeleteBefore})
	stages = slices.Concat(stages, Hooks(r.Pre), r.rollout())
	stages[len(stages)-1].ConfirmsServices = !r.NoWait
	if !r.NoGates {
		// Tests may yet give --strict something to go by.
		stages = append(stages, &Stage{Name: "gates", AsksGates: true, Concludes: len(r.Tests) == 0})
	}
	stages = append(stages, Recording("deployed", r.Finish))
	stages = append(stages, r.Tests...)
	if data := Filter(r.Dropped, holdsData); len(data) > 0 {
		stages = append(stages, &Stage{Name: "prune", Writes: data, AfterSuccess: true, Revise: func() ([]*Step, error) {
			if !r.StillLatest() {
				return nil, nil
			}
			return data, nil
		}})
	}
	return slices.DeleteFunc(stages, (*Stage).empty)
}

// rollout is the waves and the post hooks.
func (r Revision) rollout() []*Stage {
	waves := waveStages(r.Objects, false)
	if len(waves) == 0 {
		waves = []*Stage{{Name: "wave 0"}}
	}
	// Helm deletes before it waits, since a renamed workload may need the port or the volume of the old one.
	last := waves[len(waves)-1]
	last.Writes = slices.Concat(last.Writes, Filter(r.Dropped, func(step *Step) bool { return !holdsData(step) }))
	stages := slices.Concat(waves, Hooks(r.Post))
	switch {
	case r.NoWait:
		for _, wave := range waves {
			wave.Awaits = nil
		}
	case r.HooksBeforeWait:
		stages = append(stages, &Stage{Name: "wait", Awaits: last.Awaits})
		last.Awaits = nil
	}
	return stages
}

func (s *Stage) empty() bool {
	hasWork := s.Record != nil || s.ConfirmsServices || s.AsksGates || s.Concludes || s.Hook != nil
	return !hasWork && len(s.Writes)+len(s.Awaits) == 0
}

// Uninstall is what it takes to plan the removal of a release.
type Uninstall struct {
	// Begin records the release as uninstalling, and Finish ends that.
	Begin, Finish func() error
	Pre, Post     []*Hook
	// Objects are Prune steps.
	Objects []*Step
	// Cascade is the user's choice. Empty is the background.
	Cascade metav1.DeletionPropagation
	NoWait  bool
}

// Stages orders an uninstall: the waves go backwards, between the hooks.
func (u Uninstall) Stages() []*Stage {
	for _, step := range u.Objects {
		step.Cascade = u.Cascade
		if u.NoWait || u.Cascade == metav1.DeletePropagationOrphan || !step.Judged() {
			continue
		}
		step.Goal = fact.Vanish
		if u.Cascade == metav1.DeletePropagationBackground && !extract.Custom(step.Kind()) {
			// In the background its ReplicaSets may be gone before anyone has seen which pods are theirs.
			step.Cascade = metav1.DeletePropagationForeground
		}
	}
	waves := waveStages(u.Objects, false)
	for _, wave := range waves {
		if u.NoWait {
			wave.Awaits = nil
		}
	}
	return slices.Concat([]*Stage{Recording("uninstalling", u.Begin)}, Hooks(u.Pre), waves, Hooks(u.Post), []*Stage{Recording("uninstalled", u.Finish)})
}

// Back says how a run goes back after its plan has failed. The zero value leaves everything as it is.
type Back struct {
	// Restore undoes what the run changed, and Cleanup deletes what it created.
	Restore, Cleanup bool
	// Revision, if set, plans the return to a release's earlier revision, or its removal. It also says what that
	// plan achieves, as in `release "web" is uninstalled`.
	Revision func() (back *Plan, outcome string, err error)
}

// DeletesIfCreated reports whether going back deletes a step's object, should the run create it.
func (p *Plan) DeletesIfCreated(step *Step) bool {
	if step.Hook != nil || step.Action == Ensure {
		return false
	}
	if p.Release != nil {
		// Helm's users expect a failed revision to take its Jobs and its new claims along.
		return p.Back.Cleanup || p.Back.Revision != nil
	}
	return p.Back.Cleanup && !irreversible(step)
}

// irreversible reports whether an object holds data, or has effects, that going back could not undo.
func irreversible(step *Step) bool { return holdsData(step) || step.Kind() == kinds.Job }

// Undoing is the plan that takes back the writes of the journal, as far as p.Back asks for that. The steps of p must
// have been read again. The notes say what stays as it is.
func (p *Plan) Undoing(journal []*Step) (back *Plan, notes []string) {
	var restores, removals []*Step
	for _, written := range journal {
		created := written.Result.Before == nil
		step := &Step{Object: written.Object, State: State{Live: written.Live, Fresh: true}}
		switch {
		case written.Hook != nil || written.Action == Ensure || written.Deletes():
		case created && !p.Back.Cleanup:
			notes = append(notes, fmt.Sprintf("%s stays: this run created it (see --cleanup-on-fail)", step.Ref()))
		case created && p.DeletesIfCreated(written):
			step.Action, step.Goal, step.Cascade = Prune, fact.Vanish, cascadeFor(written.Result.After)
			step.Keep = func(live *unstructured.Unstructured) error { return written.Result.Overtaken(live) }
			if p.Release != nil && !step.Judged() {
				step.Goal = fact.RollOut
			}
			removals = append(removals, step)
		case !created && !p.Back.Restore:
		case irreversible(written):
			notes = append(notes, fmt.Sprintf("%s stays as it is: a %s is never restored or deleted", step.Ref(), step.GetKind()))
		default:
			step.Action, step.Undoes = Restore, written.Result
			restores = append(restores, step)
		}
	}

	writes := slices.Concat(restores, removals)
	stage := &Stage{Name: "going back", Writes: writes, Awaits: writes, ConfirmsServices: true}
	back = &Plan{Stages: []*Stage{stage}, RollsBack: true, Guard: Guard{Uses: AllSupport}}
	undone, restoredConfig := Refs(writes), Refs(Filter(restores, (*Step).IsConfig))
	for _, step := range p.Writes() {
		if step.Live == nil || step.Deletes() || undone.Has(step.Ref()) {
			continue
		}
		back.Staying = append(back.Staying, step.Live)
		// A workload that the run left alone is affected too, if it uses configuration that is restored.
		if step.Done && kinds.Restartable(step.Kind()) && len(kube.ConfigUsed(step.Live, restoredConfig)) > 0 {
			stage.Awaits = append(slices.Clip(stage.Awaits), &Step{Object: step.Object, Action: Watch, ConfigChanged: true, State: State{Live: step.Live, Fresh: true}})
		}
	}
	return back, notes
}
