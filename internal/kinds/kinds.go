// Package kinds is the registry of the kinds that run pods. An entry says how to read a kind's objects,
// what they own, where they keep their revisions, and when they are done. The rest of the program asks the registry.
package kinds

import (
	"cmp"
	"slices"
	"strconv"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/snapshot"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Kind is what the program knows about one kind. A kind that is judged needs GroupKind, Resource, Facts and Rollout.
type Kind struct {
	schema.GroupKind
	Resource schema.GroupVersionResource
	// Noun is kubectl's word for it in a sentence, if that is not the kind in lower case.
	Noun string
	// ShortName is kubectl's abbreviation, if it has one.
	ShortName string
	// Listed is its position, from 1, among the kinds that are searched if the user names none. With 0 it must be named.
	Listed int

	// Facts copies what the rules need from an object to w, whose metadata is filled in already, and returns the pod
	// template if there is one. The object has its Go type if client-go knows the kind, and is unstructured otherwise.
	Facts func(object runtime.Object, w *fact.Workload) *corev1.PodTemplateSpec
	// Rollout says how far an object has come. It is nil for a kind that is not judged.
	Rollout func(*Input) Rollout

	// Delivery reads how far an object of progressive delivery has come. It is nil for any other kind.
	Delivery func(*unstructured.Unstructured) *fact.Delivery
	// TargetRollout says how far a Deployment has come whose template such an object delivers, given its own account.
	TargetRollout func(deployment *Input, canary *snapshot.Object, own Rollout) Rollout

	// TemplatePath is where an object has its pod template. For a Pod, which is its own, it is empty but not nil.
	TemplatePath []string
	// PodLabels gives labels that all of an object's pods and revisions have. An empty value stands for any.
	// It is nil for a kind that owns no pods.
	PodLabels func(*unstructured.Unstructured) map[string]string
	// Revisions is the kind of the objects that hold its earlier templates, or zero if it keeps none.
	Revisions schema.GroupKind
	// Spawns is the kind of the workloads that it creates over time, as a CronJob does Jobs.
	Spawns schema.GroupKind

	// Restarts says that restart, set-image and undo work on it.
	Restarts bool
	// Scales says that the scale command can set its count of replicas.
	Scales bool
	// CountFollowsNodes says that it runs one pod per node, and has no count of replicas.
	CountFollowsNodes bool
	// KeepsIdentity says that its pods have stable names and PersistentVolumeClaims, and that it never replaces a broken one.
	KeepsIdentity bool
	// RunsOnce says that an object does its work when it is created. Its template cannot change, and writing it again
	// runs nothing.
	RunsOnce bool
	// UsuallyOwned says that objects of this kind are mostly made by another workload, and judged as part of that.
	UsuallyOwned bool
	// Resume holds the arguments of the kubectl command that resumes a paused object, with %s for the object.
	Resume string
	// Commands are those of the kind's own kubectl plugin, if it has one.
	Commands *Commands
}

// Commands holds the arguments of kubectl commands, with %s for an object's name.
type Commands struct {
	Describe, Promote, Abort, Retry string
	// Undo also has %d for a revision.
	Undo string
}

var registry = map[schema.GroupKind]*Kind{}

// register adds a kind. Each kind's file calls it from init.
func register(kind *Kind) { registry[kind.GroupKind] = kind }

// Of returns what is known about a kind. For one that is not registered, every property is unset.
func Of(kind schema.GroupKind) *Kind {
	if known := registry[kind]; known != nil {
		return known
	}
	return &Kind{GroupKind: kind}
}

// OfObject returns what is known about an object's kind.
func OfObject(object *unstructured.Unstructured) *Kind { return Of(GroupKindOf(object)) }

// OfFact returns the kind by whose rules a workload is judged.
func OfFact(w *fact.Workload) *Kind {
	kind := schema.GroupKind{Group: w.Ref.Group, Kind: w.Ref.Kind}
	if known := Of(kind); known.Judged() && w.Health == nil {
		return known
	}
	return &Kind{GroupKind: kind, Rollout: customRollout}
}

// Where lists the registered kinds that match, the listed ones first and in their order.
func Where(matches func(*Kind) bool) []*Kind {
	var found []*Kind
	for _, kind := range registry {
		if matches(kind) {
			found = append(found, kind)
		}
	}
	place := func(kind *Kind) int { return cmp.Or(kind.Listed, len(registry)+1) }
	slices.SortFunc(found, func(a, b *Kind) int {
		return cmp.Or(cmp.Compare(place(a), place(b)), cmp.Compare(a.String(), b.String()))
	})
	return found
}

// Restartable reports whether restart, set-image and undo work on a kind.
func Restartable(kind schema.GroupKind) bool { return Of(kind).Restarts }

// Scalable reports whether scale works on a kind.
func Scalable(kind schema.GroupKind) bool { return Of(kind).Scales }

// OfRef returns what is known about the kind of the object that is named.
func OfRef(ref progress.Ref) *Kind { return Of(schema.GroupKind{Group: ref.Group, Kind: ref.Kind}) }

// Judged reports whether the kind has a Rollout function. Any other custom kind is judged by its status.
func (k *Kind) Judged() bool { return k.Rollout != nil }

// IsListed reports whether a selection without a type finds objects of the kind.
func (k *Kind) IsListed() bool { return k.Listed > 0 }

// RunsPods reports whether objects of the kind are pods, or have a template for some.
func (k *Kind) RunsPods() bool { return k.TemplatePath != nil }

// Rolls reports whether an object replaces its pods when its template changes, and can go back.
func (k *Kind) Rolls() bool { return !k.Revisions.Empty() }

// Feed is the stream of updates of a kind in a namespace.
func Feed(kind schema.GroupKind, namespace string) fact.Feed {
	return fact.Feed{Group: kind.Group, Kind: kind.Kind, Namespace: namespace}
}

// Dependents lists the kinds that must be watched along with an object of this kind: its pods and its revisions.
func (k *Kind) Dependents() []schema.GroupKind {
	var dependents []schema.GroupKind
	if k.PodLabels != nil {
		dependents = append(dependents, Pod)
	}
	if k.Rolls() {
		dependents = append(dependents, k.Revisions)
	}
	return dependents
}

// The kinds that workloads depend on. They run no pods, so they need no entry in the registry.
var (
	Service        = schema.GroupKind{Kind: "Service"}
	ConfigMap      = schema.GroupKind{Kind: "ConfigMap"}
	Secret         = schema.GroupKind{Kind: "Secret"}
	ServiceAccount = schema.GroupKind{Kind: "ServiceAccount"}
	Claim          = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	Volume         = schema.GroupKind{Kind: "PersistentVolume"}
	Namespace      = schema.GroupKind{Kind: "Namespace"}
	CRD            = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
)

// IsConfig reports whether a kind is ConfigMap or Secret.
func IsConfig(kind schema.GroupKind) bool { return kind == ConfigMap || kind == Secret }

// specTemplate is where most kinds have their pod template.
var specTemplate = []string{"spec", "template"}

// factsOf lets a kind write its Facts for its own Go type.
func factsOf[T runtime.Object](facts func(T, *fact.Workload) *corev1.PodTemplateSpec) func(runtime.Object, *fact.Workload) *corev1.PodTemplateSpec {
	return func(object runtime.Object, w *fact.Workload) *corev1.PodTemplateSpec {
		typed, ok := object.(T)
		if !ok {
			return nil
		}
		return facts(typed, w)
	}
}

// matchLabels is the PodLabels of a kind that has a label selector in spec.selector.
func matchLabels(object *unstructured.Unstructured) map[string]string {
	labels, _, _ := unstructured.NestedStringMap(object.Object, "spec", "selector", "matchLabels")
	return labels
}

func addCondition[T ~string](w *fact.Workload, conditionType T, status corev1.ConditionStatus, reason, message string) {
	w.Status.Conditions = append(w.Status.Conditions, fact.Condition{
		Type: string(conditionType), True: status == corev1.ConditionTrue, Reason: reason, Message: message,
	})
}

// replicas reads a count that is 1 by default.
func replicas(count *int32) int { return int(ptr.Deref(count, 1)) }

func seconds[T int | int32 | int64](count T) time.Duration { return time.Duration(count) * time.Second }

// number reads an annotation that holds a number. It is 0 if it holds none.
func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}
