package state

import (
	"fmt"
	"maps"
	"slices"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/snapshot"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Pin guards the Pin of a kinds.Input, so that someone else's change of the pod template is not taken for ours.
type Pin struct {
	// Declared is the latest manifest that gave the workload the pinned template.
	Declared string
	former   []*fact.Template
}

// Follow moves the pin to a brand-new template that keeps every field that was applied, as after a restart.
// One that came from another manifest is a deploy of its own.
func (p *Pin) Follow(in *kinds.Input) (moved bool) {
	w := in.Object
	if !isReplaced(in) {
		p.Declared = w.Declared
		return false
	}
	isNewRevisionOfOurs := keepsApplied(in.Target, w.Template) && !p.seenBefore(in)
	if asked := isNewRevisionOfOurs || changedAsAsked(in); !asked || w.Declared != p.Declared {
		return false
	}
	p.former = append(p.former, in.Pin.Template)
	in.Pin = w.Workload
	return true
}

// changedAsAsked reports whether a controller that the manifest itself asks for has made the change: a queue, which
// says where a Job runs, or an image trigger.
func changedAsAsked(in *kinds.Input) bool {
	if kinds.IsQueued(in) {
		return true
	}
	untriggered := func(template *fact.Template) map[string]string {
		fields := maps.Clone(template.Fields)
		for _, path := range in.Target.Triggered {
			delete(fields, path)
		}
		return fields
	}
	return len(in.Target.Triggered) > 0 && maps.Equal(untriggered(in.Pin.Template), untriggered(in.Object.Template))
}

func isReplaced(in *kinds.Input) bool {
	return in.Object.Template != nil && in.Pin.Template != nil && !in.Object.Template.Same(in.Pin.Template)
}

func keepsApplied(target *fact.Target, template *fact.Template) bool {
	original := target.Workload.Template.Fields
	differs := func(path string) bool {
		return template.Fields[path] != original[path] && !slices.Contains(target.Triggered, path)
	}
	if len(target.Applied) > 0 {
		return !slices.ContainsFunc(target.Applied, differs)
	}
	// Without a manifest, all of the template counts but its annotations, which is where restarts are noted.
	for path := range original {
		if differs(path) && !fact.IsAnnotation(path) {
			return false
		}
	}
	return true
}

// seenBefore reports whether the workload has gone back to an earlier template.
func (p *Pin) seenBefore(in *kinds.Input) bool {
	template := in.Object.Template
	hadItWhenFound := func(o *snapshot.Object) bool { return o.Found != nil && o.Found.Template.Same(template) }
	return hadItWhenFound(in.Object) || slices.ContainsFunc(p.former, template.Same) || in.LatestRevision(hadItWhenFound) != nil
}

// Superseded is the result of a workload that is no longer what was applied, or nil. mayBeAtZero says that a scale to
// zero does not supersede it.
func (p *Pin) Superseded(in *kinds.Input, mayBeAtZero bool) *kinds.Result {
	w, asked := in.Object, in.Target.Workload
	superseded := func(cause progress.Cause, reason string) *kinds.Result {
		return &kinds.Result{Outcome: progress.Superseded, Cause: cause, Reason: reason}
	}
	isCanaryTarget := in.Snapshot.CanaryOf(w.Ref) != nil
	scaledToZero := w.Desired == 0 && asked.Desired > 0 && !in.Kind.CountFollowsNodes && !isCanaryTarget
	switch {
	case in.Target.Goal == fact.Vanish:
		return nil
	case in.Snapshot.Gone(w.UID) || w.Deleting:
		return superseded(progress.Deleted, "someone else deleted it")
	case isReplaced(in) && p.seenBefore(in):
		return superseded(progress.Replaced, "someone else took it back to an earlier revision")
	case isReplaced(in):
		return superseded(progress.Replaced, "someone else replaced its pod template")
	case scaledToZero && !mayBeAtZero:
		return superseded(progress.ScaledToZero, "someone else scaled it to zero before any new pod was available")
	case in.Target.Goal == fact.Shrink && w.Desired != asked.Desired:
		return superseded(progress.Replaced, fmt.Sprintf("someone else scaled it to %d", w.Desired))
	}
	return nil
}
