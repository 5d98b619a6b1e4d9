// Package plan says what a command will do, as stages of steps. Every command that writes builds a [Plan], and package
// execute carries it out.
//
// Building a plan writes nothing. The checks that come before the first write are functions of a plan, so they hold
// for every command: [Plan.Misordered], [Plan.Needs], [Plan.Prerequisite], [Plan.ServiceChanges] and [Plan.Kept].
package plan

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"sync"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/extract"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// A Plan is everything that a command will do.
type Plan struct {
	Stages []*Stage
	WriteOptions
	Guard
	// Release is the Helm record that is written around the plan. It is nil in the kubectl form.
	Release Release
	// WayBack lets a failure name Helm's revision, and the one to go back to.
	WayBack *fact.Release
	// Back says what to do if the plan fails.
	Back Back
	// RollsBack is set in a plan that returns to an earlier state. Such a plan writes on after a refusal, frees a
	// stuck StatefulSet, and never scales one's claims away.
	RollsBack bool
	// Sequential says that the workloads take turns.
	Sequential bool
	// OtherNeeds are the permissions that no step shows, such as those for Helm's records.
	OtherNeeds []Need

	// byName finds steps. Most runs never ask, so it is built when the first one does.
	byName  map[string][]*Step
	indexed sync.Once
	// support is built by the first call of Behind.
	support support
}

// WriteOptions apply to the Apply and Upgrade steps of a plan.
type WriteOptions struct {
	// Restart also rolls workloads whose pod template does not change.
	Restart apply.RestartScope
	// Recreate deletes and creates a workload that cannot be changed in place.
	Recreate bool
	// Replace overwrites objects instead of patching them, as Helm's --force does.
	Replace bool
	// ChangeCause is recorded on the workloads that roll.
	ChangeCause string
}

// Release is what the executor needs of a Helm release.
type Release interface {
	// Title starts a sentence about the release.
	Title() string
	// Held returns an error if someone else has changed the release since this run last wrote to it.
	Held() error
	// Fail records the revision in flight, if any, as failed. Its error says why the run must not go back.
	Fail(failure error, detail string) error
}

// ErrNoRevision is what [Release.Fail] returns if the run has not made a revision.
var ErrNoRevision = errors.New("no revision was made")

// A Stage starts once the one before it has succeeded. Its parts run in the order of its fields.
type Stage struct {
	// Name is as in "CRDs", "hook migrate", "wave 0", "gates" or "prune".
	Name string
	// Tries are the workloads whose new version runs in a canary, if it changes and may have a second copy.
	Tries []*Step
	// Revise, if set, replaces Writes when the stage starts. What a deploy may prune is only known for sure by then.
	Revise func() ([]*Step, error)
	// Record, if set, writes to a release record or an ApplySet, and reports whether that changed anything.
	Record func() (changed bool, err error)
	// Writes are made side by side, in the order of [Batches].
	Writes []*Step
	// Awaits are judged together, and with all that earlier stages have brought up.
	Awaits []*Step
	// ConfirmsServices waits until the Services that were serving do so again.
	ConfirmsServices bool
	// AsksGates asks the user's gates.
	AsksGates bool
	// Concludes fails a --strict run that has left something unproven.
	Concludes bool

	// Hook is set if the stage is one of a chart's hooks or tests.
	Hook *Hook
	// AfterSuccess marks a stage that deletes what going back would need. Once it starts, the run cannot go back.
	AfterSuccess bool
}

// Action says what a step does to its object.
type Action string

// The actions.
const (
	Apply   Action = "apply"   // as kubectl apply does
	Upgrade Action = "upgrade" // as Helm does
	Edit    Action = "edit"    // change part of a live object
	Create  Action = "create"  // create it; its name must be free
	Ensure  Action = "ensure"  // create it unless it exists
	Restore Action = "restore" // undo an earlier write of this run
	Delete  Action = "delete"  // delete what the user has named
	Prune   Action = "prune"   // delete it unless the guard keeps it
	Watch   Action = "watch"   // write nothing
)

// A Step is one object, and what a command does to it.
type Step struct {
	// Object is from a manifest, or else the live object that was selected.
	manifest.Object
	Action Action
	// Goal is what the object must do if it is awaited. A deleted object without the goal Vanish is polled for, so
	// that it needs no permission to watch and stays out of the recording.
	Goal fact.Goal
	// Generated says that the name was made up from a generateName, so that no object has it.
	Generated bool
	// Hook is the hook that the object is, if any.
	Hook *Hook

	// Originals are what earlier revisions of a release asked of the object, oldest first.
	Originals []*unstructured.Unstructured
	// MergePatch says that the object is patched client-side, however the plan writes the others.
	MergePatch bool
	// MustBeNew says that an object which was absent when it was read is not ours if it has appeared since.
	MustBeNew bool
	// Change is the change of an Edit step.
	Change *Change
	// Undoes is the write that a Restore step takes back.
	Undoes apply.Result
	// ConfigChanged says that the pods of a watched object may not have started with their latest configuration yet.
	ConfigChanged bool

	// Keep, if set, says why a live object must not be deleted after all.
	Keep func(live *unstructured.Unstructured) error
	// Cascade says what becomes of a deleted object's dependents.
	Cascade metav1.DeletionPropagation
	// Optional says that a failure to delete is only a warning.
	Optional bool

	State
}

// State is what the executor has learned about a step.
type State struct {
	// Live is the object as it was last read, or nil if there was none. Fresh says that nothing has happened since
	// that could have changed it.
	Live  *unstructured.Unstructured
	Fresh bool
	// Unreadable is why Live is unknown. The write then waits while the others are judged.
	Unreadable error
	// UpToDate says that the write plainly has nothing to change in Live.
	UpToDate bool
	// KeepsReplicas says that the manifest leaves the replica count to an autoscaler from now on.
	KeepsReplicas bool
	// DryRun is the result of a server dry run against Live, if there has been one.
	DryRun *apply.Result
	// Result is what the write did, and Done says that it has ended well.
	Result apply.Result
	Done   bool
	// InDoubt says that the run ended without learning whether the write was carried out.
	InDoubt bool
	// Kept says that the object is not deleted after all.
	Kept bool
}

// ErrNotOurs is what [Step.Keep] returns for an object that only has the name of the one that the step is about.
var ErrNotOurs = errors.New("it is not the release's")

// Ref names the step's object.
func (s *Step) Ref() progress.Ref { return kube.RefOf(s.Unstructured) }

// Kind is the kind of the step's object.
func (s *Step) Kind() schema.GroupKind { return s.GroupVersionKind().GroupKind() }

// Label names the object, and where the input defines it.
func (s *Step) Label() string {
	switch source := s.Source; {
	case source.Line > 0:
		return fmt.Sprintf("%s (%s:%d)", s.Ref(), source.File, source.Line)
	case source.File != "":
		return fmt.Sprintf("%s (%s)", s.Ref(), source.File)
	}
	return s.Ref().String()
}

// Judged reports whether the object rolls out: it is a workload or a custom resource, or says what ready means.
func (s *Step) Judged() bool { return extract.Judged(s.Unstructured) }

// Deletes reports whether the step deletes its object.
func (s *Step) Deletes() bool { return s.Action == Delete || s.Action == Prune }

// Declared reports whether the step writes an object of a manifest or a chart.
func (s *Step) Declared() bool {
	return slices.Contains([]Action{Apply, Upgrade, Create, Ensure}, s.Action)
}

// IsConfig reports whether the object is a ConfigMap or a Secret.
func (s *Step) IsConfig() bool { return kinds.IsConfig(s.Kind()) }

// LastApplied is the manifest that the live object was last given, or an empty object.
func (s *Step) LastApplied() *unstructured.Unstructured {
	switch {
	case len(s.Originals) > 0:
		return s.Originals[len(s.Originals)-1]
	case s.Action == Apply && s.Live != nil:
		return apply.LastApplied(s.Live)
	}
	return &unstructured.Unstructured{}
}

// Removes reports whether the step deletes an object that was there when it was read, as far as the step alone tells.
func (s *Step) Removes() bool {
	if !s.Deletes() || s.Live == nil {
		return false
	}
	if s.Keep != nil && s.Keep(s.Live) != nil {
		return false
	}
	return s.Action == Delete || apply.KeepMark(s.Live) == nil
}

// Writes lists the steps that write, in order.
func (p *Plan) Writes() (steps []*Step) {
	for _, stage := range p.Stages {
		steps = append(steps, stage.Writes...)
	}
	return steps
}

// Steps lists the steps that write, and then those that only watch.
func (p *Plan) Steps() []*Step {
	steps := p.Writes()
	for _, stage := range p.Stages {
		steps = append(steps, Filter(stage.Awaits, func(s *Step) bool { return s.Action == Watch })...)
	}
	return steps
}

// LastWave is the position of the last stage that writes the deploy's own objects.
func (p *Plan) LastWave() int {
	for i, stage := range slices.Backward(p.Stages) {
		if stage.Hook == nil && !stage.AfterSuccess && len(stage.Writes) > 0 {
			return i
		}
	}
	return -1
}

// DeletionsWith lists the deletions of the stage at a position, and those of the stages that directly follow it.
func (p *Plan) DeletionsWith(position int) (deletions []*Step) {
	for _, stage := range p.Stages[position:] {
		found := Filter(stage.Writes, (*Step).Deletes)
		if len(found) == 0 || stage.AfterSuccess != p.Stages[position].AfterSuccess {
			break
		}
		deletions = append(deletions, found...)
	}
	return deletions
}

// DeployedBy lists the deploy's own objects as the stages up to a position leave them, as far as that is known.
func (p *Plan) DeployedBy(position int) (objects []*unstructured.Unstructured) {
	for _, stage := range p.Stages[:position+1] {
		for _, step := range stage.Writes {
			if step.Hook == nil && !step.Deletes() {
				objects = append(objects, cmp.Or(step.Result.After, step.Unstructured))
			}
		}
	}
	return objects
}

// Named lists the writes to the objects of any kind and namespace that have a name.
func (p *Plan) Named(name string) []*Step {
	p.indexed.Do(func() {
		p.byName = map[string][]*Step{}
		for _, step := range p.Writes() {
			p.byName[step.GetName()] = append(p.byName[step.GetName()], step)
		}
	})
	return p.byName[name]
}

// Find returns the step that applies or edits an object, or nil.
func (p *Plan) Find(ref progress.Ref) *Step {
	for _, step := range p.Named(ref.Name) {
		if step.Ref() == ref && step.Hook == nil && !step.Deletes() {
			return step
		}
	}
	return nil
}

// DeletesFirst reports whether the plan deletes a step's object before that step writes it anew.
func (p *Plan) DeletesFirst(step *Step) bool {
	return step.Declared() && slices.ContainsFunc(p.Named(step.GetName()), func(other *Step) bool {
		return other.Ref() == step.Ref() && other.Removes()
	})
}

// Filter returns the steps that keep picks, in a new slice.
func Filter(steps []*Step, keep func(*Step) bool) []*Step {
	return slices.DeleteFunc(slices.Clone(steps), func(step *Step) bool { return !keep(step) })
}

// Refs names the objects of the steps.
func Refs(steps []*Step) sets.Set[progress.Ref] {
	refs := sets.New[progress.Ref]()
	for _, step := range steps {
		refs.Insert(step.Ref())
	}
	return refs
}

// A Failure is what is wrong with one step.
type Failure struct {
	Step *Step
	Err  error
}

func (f Failure) String() string { return f.Step.Label() + ": " + f.Err.Error() }
