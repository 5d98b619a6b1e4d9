// Package change is the pipeline of every command that writes to the cluster. It reads the objects, tries the
// writes, and then takes one stage after another: guard it, write it, watch it roll out, check it. At the end it
// prunes, or else goes back.
package change

import (
	"slices"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/prune"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/serving"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/session"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Options say how to carry out a change.
type Options struct {
	// Concurrency is how many requests are in flight at most.
	Concurrency int
	// Preflight stops at any refusal of a dry run. Nil does so if there are several stages, or a rollback, and
	// otherwise stops only at the refusals that the run cannot cure.
	Preflight *bool
	// Strict first makes the checks of [Diff], and CheckImages has those ask the registries too.
	Strict, CheckImages bool
	// WaitForOthers and YieldToOthers say what to do about a rollout in progress: let it end, or fail.
	WaitForOthers, YieldToOthers bool
	// StallTimeout is how long such a rollout may stand still before it counts as stalled. Zero is for ever,
	// and nil the workload's own limit.
	StallTimeout *time.Duration
	Sequential   bool
	Checks       Checks
	Rollback     bool
	Cleanup      bool
	// Prune is nil unless pruning.
	Prune prune.Scope
}

type pipeline struct {
	Options
	run    *session.Session
	writer apply.Writer
	items  []*Item
	index  nameIndex
	// touched says that the cluster is no longer as the run found it.
	touched bool
	// explained says that a verdict has told why the run fails.
	explained bool
	// pruning says that the rollout has succeeded, and that what the earlier state needs may be gone.
	pruning bool
	// firstMembers is what the scope of the pruning held when the run began.
	firstMembers []*Item
	// readersAtWrite is kept only for a rollback.
	readersAtWrite readers
	autoscalers    autoscalers
	wiring         *serving.Guard
}

// Run carries out the change, and says how the run ends.
func Run(run *session.Session, writer apply.Writer, items []*Item, options Options) session.Ending {
	writer.Exact = options.Rollback && writer.DryRun == ""
	p := &pipeline{Options: options, run: run, writer: writer, items: items, readersAtWrite: readers{}, autoscalers: autoscalers{}}
	ending := session.Ending{Err: p.carryOut(), NothingToWatch: p.dryRun()}
	if !p.Rollback && !p.Cleanup {
		ending.Err = p.writer.OrVanished(ending.Err)
	}
	switch {
	case ending.Err != nil:
	case p.dryRun():
		ending.Message = "dry run: nothing was changed"
	case len(items) > 1 && deleting(items):
		ending.Message = "all " + count(items) + " are gone"
	case deleting(items) && len(items[0].jobs) > 0:
		ending.Message = count(items) + " and its Jobs are gone"
	}
	for _, item := range items {
		if !item.written && !item.inDoubt {
			ending.NotApplied = append(ending.NotApplied, item.ref())
		}
	}
	if decided(ending.Err) {
		p.goBack(ending.Err)
	}
	ending.Err = p.withAftermath(ending.Err)
	return ending
}

func (p *pipeline) dryRun() bool { return p.writer.DryRun != "" }

func (p *pipeline) carryOut() error {
	stages := stagesOf(p.items, p.Sequential)
	if err := p.prepare(stages); err != nil {
		return err
	}
	if err := p.admitWiring(); err != nil {
		return err
	}
	for i, stage := range stages {
		if err := p.guard(stage.items(), i == 0); err != nil {
			return err
		}
		p.warnOfAutoscalers(stage.items())
		for _, step := range stage {
			if err := p.write(step); err != nil {
				return err
			}
		}
		if p.dryRun() {
			continue
		}
		if i == len(stages)-1 {
			p.warnOfStaleConfig()
			if err := p.recheckWiring(); err != nil {
				return err
			}
		}
		if workloads, err := p.await(stage.items()); err != nil {
			p.explained = slices.ContainsFunc(workloads, func(w progress.Workload) bool { return w.Outcome == progress.OutcomeOf(err) })
			return err
		}
		if i == len(stages)-1 {
			if err := p.wiring.Confirm(); err != nil {
				return err
			}
		}
		if err := p.postCheck(stage.items()); err != nil {
			return err
		}
		if err := p.writer.Vanished(); err != nil {
			return err
		}
	}
	if err := p.passGates(); err != nil {
		return err
	}
	if err := p.run.Unverified(); err != nil && !p.dryRun() {
		return err
	}
	return p.prune()
}

// prepare does all that comes before the first write to an item.
func (p *pipeline) prepare(stages []stage) error {
	preflight := p.Rollback || p.Sequential || len(stages) > 1
	if p.Preflight != nil {
		preflight = *p.Preflight
	}
	objects := make([]*unstructured.Unstructured, len(p.items))
	for i, item := range p.items {
		objects[i] = item.Unstructured
	}
	if err := p.run.PrepareGates(objects); err != nil {
		return err
	}
	if !p.dryRun() {
		if err := p.run.Prepare(objects); err != nil {
			return err
		}
	}
	unread := p.read(filter(p.items, func(item *Item) bool { return item.declared }))
	if preflight && !p.dryRun() {
		if err := p.preflight(unread); err != nil {
			return err
		}
	} else if len(unread) > 0 {
		return p.stopped(unread)
	}
	if err := p.checkOrder(stages); err != nil {
		return err
	}
	if p.Preflight == nil && !preflight && !p.Strict && !p.dryRun() {
		if err := p.defaultPreflight(); err != nil {
			return err
		}
	}
	if err := p.surveyScope(); err != nil {
		return err
	}
	if err := p.strictPreflight(); err != nil {
		return err
	}
	if p.YieldToOthers && !p.dryRun() && len(stages) > 1 {
		// Failing at a later stage would leave the change half done.
		if _, err := p.meetOthers(p.items); err != nil {
			return err
		}
	}
	return nil
}

// guard holds a stage back until it may be written, and sees to it that its live objects are fresh by then.
func (p *pipeline) guard(items []*Item, first bool) error {
	if p.dryRun() {
		return p.beginPrune(first)
	}
	if !first {
		if err := p.refresh(items); err != nil {
			return err
		}
	}
	if _, err := p.awaitTurn(items); err != nil {
		return err
	}
	// Another rollout may begin during the checks, and their answers do not outlast a wait for it.
	for waited := true; waited; {
		checked, err := p.preCheck(items)
		if err != nil {
			return err
		}
		if !checked {
			break
		}
		if err := p.refresh(items); err != nil {
			return err
		}
		if !p.WaitForOthers && !p.YieldToOthers {
			break
		}
		if waited, err = p.awaitTurn(items); err != nil {
			return err
		}
	}
	return p.beginPrune(first)
}

func (p *pipeline) targets(items []*Item) []session.Target {
	changed := p.changedConfig()
	targets := make([]session.Target, len(items))
	for i, item := range items {
		targets[i] = session.Target{Object: item.result.After, Source: item.Source, Goal: item.goal}
		switch {
		case item.goal == session.Vanish:
			targets[i].Object = item.result.Before
			for _, job := range item.jobs {
				if !slices.ContainsFunc(items, func(other *Item) bool { return other.GetUID() == job.GetUID() }) {
					targets = append(targets, session.Target{Object: job, Goal: session.Vanish})
				}
			}
		case item.declared:
			targets[i].Manifest = item.Unstructured
			targets[i].ConfigChanged = len(changed) > 0 && kube.MayRead(item.result.After, changed)
		}
	}
	return targets
}
