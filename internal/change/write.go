package change

import (
	"context"
	"errors"
	"strings"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// catchUp is how long the server may go on refusing an object because of something that it has only just been told.
const catchUp = 5 * time.Second

// write makes one step's writes, all of them even if some are refused, so that the result does not depend on timing.
func (p *pipeline) write(step []*Item) error {
	unread := filter(step, func(item *Item) bool { return item.AwaitsCRD && !p.dryRun() })
	for _, item := range unread {
		if err := p.writer.AwaitServed(item.GroupVersionKind()); err != nil {
			return p.stopped([]failure{{item, err}})
		}
		item.AwaitsCRD = false
	}
	// If only the version is new, the object may have been there all along.
	if err := p.refresh(unread); err != nil {
		return err
	}
	step = filter(step, (*Item).readable)
	p.findJobs(step)
	p.noteReaders(step)
	write := p.writeForReal
	if p.dryRun() {
		write = func(item *Item) (apply.Result, error) { return p.dryRunWrite(p.writer, item) }
	}
	return p.stopped(p.each(step, func(item *Item) (err error) {
		item.result, err = write(item)
		item.dryRunResult = nil
		item.written = err == nil
		item.inDoubt = errors.Is(err, apply.ErrInDoubt)
		return err
	}, func(item *Item) {
		p.report(item, item.result)
		if item.written && item.declared {
			p.writer.CheckReply(item.Object, item.result)
		}
		if item.written && !item.result.Changed() && item.alreadySo != "" {
			p.run.Notef("%s %s", item.ref().Title(), item.alreadySo)
		}
		if item.written {
			for _, warning := range item.warnings {
				p.run.Warnf("%s: %s", item.ref(), warning)
			}
		}
		if !p.dryRun() && item.result.Changed() {
			p.touched = true
		}
	}))
}

func (p *pipeline) writeForReal(item *Item) (result apply.Result, err error) {
	start := time.Now()
	retriable := func(err error) bool {
		return !result.Changed() && p.tooEarly(item, err) && time.Since(start) <= catchUp
	}
	// If the run ends between two tries, the last refusal says more than the run's end does.
	_ = kube.Retry(p.run.Context(), retriable, func(context.Context) error {
		result, err = item.write(p.writer, item.live)
		return err
	})
	return result, err
}

// tooEarly recognises a refusal that ends once the cluster has caught up with this run's earlier writes.
func (p *pipeline) tooEarly(item *Item, err error) bool {
	if apierrors.IsForbidden(err) {
		return apply.Mentions(err, `serviceaccount "default" not found`, "status unknown for quota") || p.missed(item, err) != nil
	}
	crd := p.definitionOf(item)
	return crd != nil && crd.result.ChangedAt("spec") && progress.OutcomeOf(err) == progress.Invalid
}

// definitionOf finds an item's CRD among the items.
func (p *pipeline) definitionOf(item *Item) *Item {
	if !strings.Contains(item.Mapping.Resource.Group, ".") {
		return nil // the group of every CRD has a dot
	}
	name := item.Mapping.Resource.GroupResource().String()
	for _, other := range p.named(name) {
		if other.kind() == kinds.CRD {
			return other
		}
	}
	return nil
}

func (p *pipeline) report(item *Item, result apply.Result) {
	for _, action := range result.Actions {
		p.run.Changed(progress.Change{Object: item.ref(), Action: action, DryRun: string(p.writer.DryRun), Source: item.Source})
	}
}
