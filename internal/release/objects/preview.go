package objects

import (
	"slices"

	helmkube "helm.sh/helm/v3/pkg/kube"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/cli-runtime/pkg/resource"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/preview"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Replacing picks the objects that are deleted before they are written.
type Replacing func(live *unstructured.Unstructured) bool

// Steps tries the writes of [Client.Update] as dry runs, and says what becomes of the objects that the target drops.
func (c *Client) Steps(original, target helmkube.ResourceList, replace bool, deletedFirst Replacing) []*preview.Step {
	earlier := slices.Concat(original, c.leftovers())
	applied := map[progress.Ref]*unstructured.Unstructured{}
	for _, info := range earlier {
		applied[refOf(info)] = objectOf(info)
	}
	checkable := sets.New(Refs(withoutRedefined(target))...)
	writes := upgradingAll(earlier, target, replace)
	steps := make([]*preview.Step, len(writes))
	results := make([]apply.Result, len(writes))
	writer := c.writerFor(writes).ForPreflight()
	inParallel(len(writes), func(i int) {
		ref := refOf(writes[i].info)
		steps[i], results[i] = c.try(writer, writes[i], deletedFirst)
		steps[i].Applied = applied[ref]
		if steps[i].Err != nil && !checkable.Has(ref) {
			steps[i].Awaits = "the new definition of its kind"
		}
	})
	c.tryRestarts(steps, results)

	for _, ref := range Refs(target) {
		delete(applied, ref)
	}
	dropped := earlier.Filter(func(info *resource.Info) bool { return applied[refOf(info)] != nil })
	return append(steps, c.droppingSteps(dropped, target)...)
}

func (c *Client) try(writer apply.Writer, w write, deletedFirst Replacing) (*preview.Step, apply.Result) {
	step := &preview.Step{Object: manifestOf(w.info)}
	result, err := w.through(writer)
	step.Live = result.Before
	if err != nil {
		var unread error
		if step.Live, unread = writer.Get(step.Object); unread != nil {
			step.Action = progress.DiffUnknown
		}
	}
	if step.Live != nil && deletedFirst(step.Live) {
		step.Action = progress.DiffRecreated
		_, step.Err = dryRunAsNew(writer, step.Object)
		if apply.Mentions(step.Err, "already allocated", "failed to allocate") {
			step.Err = nil // it is the old object that holds the address or the port
		}
		return step, apply.Result{}
	}
	step.Reply = result.After
	step.Err = err
	return step, result
}

func (c *Client) tryRestarts(steps []*preview.Step, results []apply.Result) {
	if c.Restart == apply.RestartNone {
		return
	}
	config := map[progress.Ref]apply.Result{}
	for i, step := range steps {
		if ref := kube.RefOf(step.Unstructured); IsConfig(ref) && step.Reply != nil {
			config[ref] = results[i]
		}
	}
	inParallel(len(steps), func(i int) {
		if step := steps[i]; step.Reply != nil {
			var restarted apply.Result
			restarted, step.Err = c.writer().ForPreflight().Restart(step.Object, results[i], c.restartGiven(config))
			step.Reply = restarted.After
		}
	})
}

// droppingSteps asks the guard of a real upgrade, but deletes nothing.
func (c *Client) droppingSteps(dropped, target helmkube.ResourceList) (steps []*preview.Step) {
	guard := c.guard
	guard.Manifest = Unstructured(target)
	guard.Uses = apply.RequiredUses
	var candidates []*unstructured.Unstructured
	seen := sets.New[progress.Ref]()
	for _, info := range dropped {
		if seen.Has(refOf(info)) {
			continue
		}
		seen.Insert(refOf(info))
		step := &preview.Step{Object: manifestOf(info), Action: progress.DiffPruned}
		switch step.Live, step.Err = c.scope.Writer.Get(step.Object); {
		case step.Err != nil:
			step.Action = progress.DiffUnknown
		case step.Live == nil:
			continue
		case c.droppable(step.Live):
			candidates = append(candidates, step.Live)
		default:
			step.Action = progress.DiffKept
			step.Reason = "the deployed revision does not own it"
			guard.Kept = append(slices.Clip(guard.Kept), step.Live)
		}
		steps = append(steps, step)
	}
	reasons := guard.Sift(c.scope.Writer, candidates)
	for _, step := range steps {
		if step.Live != nil && reasons[step.Live.GetUID()] != nil {
			step.Action = progress.DiffKept
			step.Reason = reasons[step.Live.GetUID()].Error()
		}
	}
	return steps
}

// UnchangedSteps are those of a release that is not written at all.
func UnchangedSteps(survey Survey) (steps []*preview.Step) {
	for _, p := range survey.present {
		steps = append(steps, &preview.Step{Object: manifestOf(p.info), Live: p.live, Reply: p.live, Action: progress.DiffUnchanged})
	}
	return steps
}

// CreationSteps tries to create a manifest's objects. With unlessPresent, it leaves out those that exist.
func (c *Client) CreationSteps(manifest string, unlessPresent bool) (steps []*preview.Step) {
	built, _ := c.Parse(manifest) // its kind may come with the release
	writer := c.writer().ForPreflight()
	for _, info := range built {
		step := &preview.Step{Object: manifestOf(info)}
		if unlessPresent {
			if live, err := writer.Get(step.Object); live != nil || err != nil {
				continue
			}
		}
		step.Err = writer.DryRunCreate(step.Object)
		steps = append(steps, step)
	}
	return steps
}
