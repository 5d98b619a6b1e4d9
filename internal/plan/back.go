package plan

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
)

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
