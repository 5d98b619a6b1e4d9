package verdict

import (
	"fmt"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// followRevision moves the pin to a brand-new template that keeps every field that was applied, as after a restart.
// One that came from another manifest is a deploy of its own.
func (s *subject) followRevision() {
	w := s.workload
	if w.Template == nil || w.Template.Same(s.pin.Template) {
		s.declared = w.Declared
		return
	}
	if w.Declared != s.declared || !s.keepsApplied(w.Template) || s.seenBefore(w.Template) {
		return
	}
	s.formerPins = append(s.formerPins, s.pin.Template)
	s.pin, s.stall = w.Workload, stallClock{since: s.now}
	s.warn("got a new revision that keeps what was applied; following that")
}

func (s *subject) keepsApplied(template *fact.Template) bool {
	original := s.target.Workload.Template.Fields
	for _, path := range s.target.Applied {
		if template.Fields[path] != original[path] {
			return false
		}
	}
	if len(s.target.Applied) > 0 {
		return true
	}
	// Without a manifest, all of the template counts but its annotations, which is where restarts are noted.
	for path, value := range original {
		if template.Fields[path] != value && !fact.IsAnnotation(path) {
			return false
		}
	}
	return true
}

// seenBefore reports whether going to this template is going back.
func (s *subject) seenBefore(template *fact.Template) bool {
	if found := s.workload.found; found != nil && found.Template.Same(template) {
		return true
	}
	for _, former := range s.formerPins {
		if former.Same(template) {
			return true
		}
	}
	return s.world.latestRevision(s.workload.UID, func(r *workload) bool { return r.found != nil && r.Template.Same(template) }) != nil
}

// supersession is the outcome of a workload that is no longer what was applied, or nil.
func (s *subject) supersession() *ending {
	w := s.workload
	superseded := func(cause progress.Cause, reason string) *ending {
		return &ending{outcome: progress.Superseded, cause: cause, reason: reason}
	}
	switch {
	case s.target.Goal == Vanish:
		return nil
	case s.world.gone[w.UID] || w.Deleting:
		return superseded(progress.Deleted, "someone else deleted it")
	case w.Template != nil && !w.Template.Same(s.pin.Template) && s.seenBefore(w.Template):
		return superseded(progress.Replaced, "someone else took it back to an earlier revision")
	case w.Template != nil && !w.Template.Same(s.pin.Template):
		return superseded(progress.Replaced, "someone else replaced its pod template")
	case w.Desired == 0 && s.target.Workload.Desired > 0 && w.Ref.Kind != fact.DaemonSet && !s.everAvailable:
		return superseded(progress.ScaledToZero, "someone else scaled it to zero before any new pod was available")
	case s.target.Goal == Shrink && w.Desired != s.target.Workload.Desired:
		return superseded(progress.Replaced, fmt.Sprintf("someone else scaled it to %d", w.Desired))
	}
	return nil
}
