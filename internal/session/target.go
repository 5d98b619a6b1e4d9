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
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Goal is what a target is expected to do.
type Goal = fact.Goal

// The goals, as package fact describes them.
const (
	RollOut  = fact.RollOut
	Observe  = fact.Observe
	Complete = fact.Complete
	Shrink   = fact.Shrink
	Vanish   = fact.Vanish
)

// Target is one object to judge.
type Target struct {
	// Object is the server's reply to the write, or to a read. It pins UID, generation and pod template.
	Object *unstructured.Unstructured
	// Manifest is what the user asked for, if there is one. It tells whether a pause is wanted.
	Manifest *unstructured.Unstructured
	Source   progress.Source
	Goal     Goal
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
	Release *Release
}

// Release is the Helm release that a run deploys.
type Release = fact.Release

// Judged reports whether this is a kind that Await judges: a workload or a custom resource. Await still passes
// over a custom resource that turns out to be only configuration.
func Judged(kind schema.GroupKind) bool { return kinds.Of(kind).Judged() || extract.Custom(kind) }

func judged(object *unstructured.Unstructured) bool {
	return Judged(object.GroupVersionKind().GroupKind()) || annotation.Of(object).ReadyWhen != nil
}

// CheckAnnotations checks an object's rollout-watch annotations. A bad value is an error, an unknown name a warning.
func CheckAnnotations(object *unstructured.Unstructured) (warnings []string, err error) {
	return extract.CheckAnnotations(object)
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
	minima := minimaOf(targets)
	for _, t := range targets {
		isCronJob := t.Goal != Vanish && !judged(t.Object) && kinds.OfObject(t.Object).GroupKind == kinds.CronJob
		if isCronJob {
			// Nothing of it can be watched, but the result must say that it is unchecked.
			pinned = append(pinned, fact.Target{Workload: s.Facts(t.Object), Source: t.Source, Skip: true})
		}
		if t.Goal != Vanish && !judged(t.Object) {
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
		if t.Goal != Vanish && !t.Hook {
			target.SkipByName = s.skippedByName(target.Workload.Ref)
			target.Skip = policy.Skip || target.SkipByName
		}
		s.addManifest(&target, t.Manifest)
		addMinimum(&target, minima)
		for _, image := range extract.TriggeredImages(t.Object) {
			target.Triggered = append(target.Triggered, image.TemplatePath())
		}
		target.ChangedConfig = s.changedConfigOf(t.Object)
		if health := target.Workload.Health; health != nil && t.Goal != Vanish && !target.Skip {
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
	warnings, err := CheckAnnotations(t.Object)
	switch ref := kube.RefOf(t.Object); {
	case err != nil && t.Goal == Observe:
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

func (s *Session) addManifest(target *fact.Target, manifest *unstructured.Unstructured) {
	if manifest == nil {
		return
	}
	// A manifest that the server took, but that does not decode here, only makes the pin stricter.
	if typed, err := extract.Typed(manifest); err == nil {
		wanted := s.facts.Workload(typed)
		target.WantsPause = wanted.Paused
		if wanted.Template != nil {
			target.Applied = slices.Sorted(maps.Keys(wanted.Template.Fields))
		}
	}
}

// changedConfigOf names the ConfigMaps and Secrets that an object's pods use, and whose content the run has changed.
func (s *Session) changedConfigOf(object *unstructured.Unstructured) (titles []string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if len(s.changedConfig) == 0 {
		return nil
	}
	for ref := range kube.ConfigUsed(object, s.changedConfig) {
		titles = append(titles, ref.Title())
	}
	slices.Sort(titles)
	return titles
}
