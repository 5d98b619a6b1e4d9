package session

import (
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/annotation"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/observe"
)

// statusSchemas remembers what each kind's definition says about its status.
type statusSchemas map[schema.GroupVersionKind]observe.StatusSchema

// expectation is what a run can hope for from an object that is judged by its status.
type expectation int

const (
	// onlyConfiguration has no status. It is a supporting object, like a ConfigMap.
	onlyConfiguration expectation = iota
	// noVerdict has no status that we can read, though it may own pods.
	noVerdict
	// possibleVerdict may get a status that says whether it is ready, but is not known to.
	possibleVerdict
	// verdictFromController has a telling status, or should get one.
	verdictFromController
)

func (s *Session) expectationOf(t Target, health *fact.Health, schemas statusSchemas) expectation {
	kind, policy := t.Object.GroupVersionKind(), annotation.Of(t.Object)
	tellsNothing := health.State == fact.Silent || health.State == fact.Unclear
	switch {
	case policy.ReadyWhen != nil, policy.FailedWhen != nil, s.facts.Rules.HasOwn(kind):
		// These may name only what is wrong, so that an empty status is fine.
		return possibleVerdict
	case s.facts.Rules.IsConfiguration(kind):
		return onlyConfiguration
	case !tellsNothing:
		return verdictFromController
	}

	if _, asked := schemas[kind]; !asked {
		schemas[kind] = s.observer.StatusSchema(s.Context(), kind)
	}
	askedForByName := t.Goal == Observe && t.Manifest == nil
	switch declared := schemas[kind]; {
	case declared == observe.NoStatus && askedForByName:
		return noVerdict
	case declared == observe.NoStatus:
		return onlyConfiguration
	case declared == observe.SummaryStatus, s.facts.Rules.ExpectsStatus(kind):
		return verdictFromController
	case declared == observe.OpenStatus, declared == observe.UndeclaredStatus && health.State == fact.Unclear:
		return possibleVerdict
	case declared == observe.UndeclaredStatus && !askedForByName:
		return onlyConfiguration
	}
	return noVerdict
}
