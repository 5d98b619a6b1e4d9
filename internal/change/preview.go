package change

import (
	"cmp"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/preview"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/session"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Diff says what [Run] would do with the same arguments, and stores nothing.
func Diff(run *session.Session, writer apply.Writer, items []*Item, options Options) session.Ending {
	p := &pipeline{Options: options, run: run, writer: writer.WithDryRun(), items: items}
	unread := p.read(items)
	if len(unread) == len(items) {
		// With nothing read, there is nothing to say.
		if err := p.stopped(unread); err != nil {
			return session.Ending{Err: err}
		}
	}
	if err := p.checkOrder(stagesOf(items, p.Sequential)); err != nil {
		return session.Ending{Err: err}
	}
	if err := p.surveyScope(); err != nil {
		return session.Ending{Err: err}
	}
	d, err := p.review(unread)
	if err != nil {
		return session.Ending{Err: err}
	}
	return preview.Ending(d)
}

// checkOrder refuses waves in which an object comes before one that it needs.
func (p *pipeline) checkOrder(stages []stage) error {
	return p.stopped(slices.Concat(premature(stages), usedTooEarly(p.items)))
}

// strictPreflight refuses a change in which anything is foreseen to fail.
func (p *pipeline) strictPreflight() error {
	if !p.Strict {
		return nil
	}
	d, err := p.review(nil)
	if err != nil {
		return err
	}
	return preview.Refusal(p.run, d)
}

// review tries each item's write as a dry run, and has the outcome reviewed.
func (p *pipeline) review(unread []failure) (*progress.Diff, error) {
	steps := make([]*preview.Step, len(p.items))
	stepOf := make(map[*Item]*preview.Step, len(p.items))
	for i, item := range p.items {
		steps[i] = &preview.Step{Object: item.Object, Live: item.live}
		stepOf[item] = steps[i]
	}
	for _, f := range unread {
		stepOf[f.item].Action = progress.DiffUnknown
		stepOf[f.item].Err = f.err
	}
	p.each(p.items, func(item *Item) error {
		if step := stepOf[item]; step.Err == nil {
			p.tryStep(item, step)
		}
		return nil
	}, nil)
	plan := preview.Plan{Steps: append(steps, p.pruningSteps(steps)...)}
	return preview.Review(p.run, p.writer, plan, preview.Options{CheckImages: p.CheckImages, Concurrency: p.Concurrency})
}

func (p *pipeline) tryStep(item *Item, step *preview.Step) {
	result, awaited, err := p.dryRunAlone(p.writer.ForPreflight(), item)
	if err == nil && p.writer.ServerSide && apply.AwaitsMigration(item.live) {
		// The takeover removes the fields that have left the manifest. Only a client-side dry run shows that.
		clientSide := p.writer.ForPreflight()
		clientSide.ServerSide = false
		if migrated, err := item.write(clientSide, item.live); err == nil {
			result = migrated
		}
	}
	step.Err = err
	if awaited != nil {
		step.Awaits = awaited.ref().Title()
	}
	if slices.Contains(result.Actions, apply.Deleted) {
		step.Action = progress.DiffRecreated
	} else if err == nil && result.After != item.Unstructured {
		step.Reply = result.After
	}
	if item.live != nil && step.Reply != item.live {
		step.Applied = apply.LastApplied(item.live)
	}
}

// pruningSteps says what becomes of the scope's members that have left the manifest.
func (p *pipeline) pruningSteps(applied []*preview.Step) (steps []*preview.Step) {
	if len(p.firstMembers) == 0 {
		return nil
	}
	written := make([]*unstructured.Unstructured, len(applied))
	for i, step := range applied {
		written[i] = cmp.Or(step.Reply, step.Unstructured)
	}
	declared := refsOf(p.items)
	live := sets.New[types.UID]()
	for _, item := range filter(p.items, func(item *Item) bool { return item.live != nil }) {
		live.Insert(item.live.GetUID())
	}
	leftovers := filter(p.firstMembers, func(member *Item) bool { return !declared.Has(member.ref()) && !live.Has(member.GetUID()) })
	reasons := p.reasonsToKeep(written, leftovers)
	stepOf := map[*Item]*preview.Step{}
	for _, item := range leftovers {
		stepOf[item] = &preview.Step{Object: item.Object, Live: item.live, Action: progress.DiffPruned}
		steps = append(steps, stepOf[item])
	}
	p.each(leftovers, func(item *Item) error {
		if step, reason := stepOf[item], reasons[item.GetUID()]; reason != nil {
			step.Action = progress.DiffKept
			step.Reason = reason.Error()
		} else {
			_, step.Err = p.writer.ForPreflight().Delete(item.Object, item.live)
		}
		return nil
	}, nil)
	return steps
}
