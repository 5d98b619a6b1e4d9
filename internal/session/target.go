package session

import (
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/annotation"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/extract"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/observe"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Target is one object to judge.
type Target struct {
	// Object is the server's reply to the write, or to a read. It pins UID, generation and pod template.
	Object *unstructured.Unstructured
	// Manifest is what the user asked for, if there is one. It tells whether a pause is wanted.
	Manifest *unstructured.Unstructured
	Source   progress.Source
	Goal     fact.Goal
	// ConfigChanged says that this run changed a ConfigMap or Secret that the pods use, so that a crash loop
	// from before the run gets one more try.
	ConfigChanged bool
	// EveryPod wants the template's images in all pods of an OnDelete workload, which someone else must delete.
	EveryPod bool
	// Hook cannot be skipped: Helm would take it for done, and delete it as it runs.
	Hook bool
	// DeletedOnFailure says that the run deletes the object if it fails.
	DeletedOnFailure bool
	// Trial says that it is the run's own canary.
	Trial bool
	// Commit is the one that Flux or Argo CD has taken up, if the run asks for one.
	Commit string
	// Release is set for an object of a Helm release, so that a failure names Helm's revision and the way back.
	Release *fact.Release
}

// Operated reports whether this is a kind of custom resource that is not known to be mere configuration.
func (s *Session) Operated(kind schema.GroupVersionKind) bool {
	return extract.Custom(kind.GroupKind()) && !s.facts.Rules.IsConfiguration(kind)
}

// Facts gives what the rules would know of an object. One that does not decode has its metadata only.
func (s *Session) Facts(object *unstructured.Unstructured) *fact.Workload {
	typed, err := extract.Typed(object)
	if err != nil {
		typed = object
	}
	return s.facts.Workload(typed)
}

// pin turns the targets that are judged into facts, and lists the objects that must be watched for them.
func (s *Session) pin(targets []Target) (pinned []fact.Target, objects []*unstructured.Unstructured, err error) {
	schemas := statusSchemas{}
	autoscalers := autoscalersAmong(targets)
	for _, t := range targets {
		if t.Goal != fact.Vanish && !extract.Judged(t.Object) {
			if kinds.GroupKindOf(t.Object) == kinds.CronJob {
				// Nothing of it can be watched, but the result must say that it is unchecked.
				pinned = append(pinned, fact.Target{Workload: s.Facts(t.Object), Source: t.Source, Skip: true})
			}
			continue
		}
		if err := s.checkLive(t); err != nil {
			return nil, nil, err
		}
		typed, err := extract.Typed(t.Object)
		if err != nil {
			return nil, nil, err
		}
		policy := annotation.Of(t.Object)
		target := fact.Target{
			Workload: s.facts.Workload(typed), Source: t.Source, Goal: t.Goal, ConfigChanged: t.ConfigChanged, EveryPod: t.EveryPod, DeletedOnFailure: t.DeletedOnFailure,
			Overrides: policy.Overrides, Release: t.Release, Commit: t.Commit, Trial: t.Trial,
		}
		if t.Goal != fact.Vanish && !t.Hook {
			target.SkipByName = s.skippedByName(target.Workload.Ref)
			target.Skip = policy.Skip || target.SkipByName
		}
		s.addManifest(&target, t.Manifest)
		addMinimum(&target, autoscalers)
		for _, image := range extract.TriggeredImages(t.Object) {
			target.Triggered = append(target.Triggered, image.TemplatePath())
		}
		target.ChangedConfig = s.changedConfigOf(t.Object)
		if health := target.Workload.Health; health != nil && t.Goal != fact.Vanish && !target.Skip {
			expected := s.expectationOf(t, health, schemas)
			if expected == onlyConfiguration {
				continue
			}
			target.DeclaresConditions = expected >= possibleVerdict
			target.MustReport = expected == verdictFromController
			target.Children = fact.JudgeChildren
			if policy.ReadyWhen != nil {
				// The user has said what ready means.
				target.Children = fact.CiteChildren
			}
		}
		if pinned = append(pinned, target); !target.Skip {
			objects = append(objects, t.Object)
		}
	}
	return pinned, objects, nil
}

// checkLive checks the annotations that no manifest's check has covered. After a write it is too late to refuse them.
func (s *Session) checkLive(t Target) error {
	warnings, err := extract.CheckAnnotations(t.Object)
	switch ref := kube.RefOf(t.Object); {
	case err != nil && t.Goal == fact.Observe:
		return progress.Errorf(progress.Invalid, "%s: %w", ref, err)
	case err != nil:
		s.Warnf("%s: %v; going on without it", ref, err)
	case t.Manifest == nil:
		for _, warning := range warnings {
			s.Warnf("%s: %s", ref, warning)
		}
	}
	return nil
}

// addManifest notes what the user asked for. A manifest that does not decode here only makes the pin stricter.
func (s *Session) addManifest(target *fact.Target, manifest *unstructured.Unstructured) {
	if manifest == nil {
		return
	}
	wanted := s.Facts(manifest)
	target.WantsPause = wanted.Paused
	if wanted.Template != nil {
		target.Applied = slices.Sorted(maps.Keys(wanted.Template.Fields))
	}
}

// autoscalersAmong maps workloads, without their group, to the targets that scale them.
func autoscalersAmong(targets []Target) map[progress.Ref]*unstructured.Unstructured {
	autoscalers := map[progress.Ref]*unstructured.Unstructured{}
	for _, t := range targets {
		if a := kinds.AutoscalerOf(t.Object); a != nil && !a.Paused && t.Goal != fact.Vanish {
			a.Target.Group = ""
			autoscalers[a.Target] = t.Object
		}
	}
	return autoscalers
}

// addMinimum tells a target what its autoscaler, if it has one in the run, will do to its count.
func addMinimum(target *fact.Target, autoscalers map[progress.Ref]*unstructured.Unstructured) {
	workload := target.Workload.Ref
	workload.Group = ""
	if autoscaler := autoscalers[workload]; autoscaler != nil && target.Goal != fact.Shrink {
		target.MinReplicas = kinds.AutoscalerOf(autoscaler).Minimum
		target.Autoscaler = fact.UID(autoscaler.GetUID())
		target.MayIdle = target.MinReplicas == 0
	}
}

// changedConfigOf names the ConfigMaps and Secrets that an object's pods use, and whose content the run has changed.
func (s *Session) changedConfigOf(object *unstructured.Unstructured) (titles []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for ref := range kube.ConfigUsed(object, s.changedConfig) {
		titles = append(titles, ref.Title())
	}
	slices.Sort(titles)
	return titles
}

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
	askedForByName := t.Goal == fact.Observe && t.Manifest == nil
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
