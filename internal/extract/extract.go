// Package extract turns Kubernetes objects into facts. It copies only what it names, so whatever
// could be confidential stays behind or becomes a digest.
package extract

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"fmt"
	"strconv"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/annotation"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/health"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/redact"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// maxMessage bounds each message that is taken from the cluster.
const maxMessage = 4096

// Extractor makes the facts of one run. It is safe for concurrent use.
type Extractor struct {
	// Rules read the status of custom resources. Nil stands for the shipped ones. Set it before the first use.
	Rules *health.Rules

	// key makes digests useless for guessing values: it is never stored.
	key []byte

	mu        sync.Mutex
	templates map[[sha256.Size]byte]*fact.Template
}

// New makes an extractor whose digests are comparable with each other only.
func New() *Extractor {
	return &Extractor{
		key:       []byte(rand.Text()),
		templates: map[[sha256.Size]byte]*fact.Template{},
	}
}

// Custom reports whether the kind is not one of Kubernetes' own.
func Custom(kind schema.GroupKind) bool {
	return !scheme.Scheme.IsGroupRegistered(kind.Group) && kind.Group != "apiextensions.k8s.io" && kind.Group != "apiregistration.k8s.io"
}

// Judged reports whether an object rolls out: it is a workload or a custom resource, or says what ready means.
func Judged(object *unstructured.Unstructured) bool {
	kind := kinds.OfObject(object)
	return kind.Judged() || Custom(kind.GroupKind) || annotation.Of(object).ReadyWhen != nil
}

// IsTyped reports whether the facts of a kind are read from its Go type. Those of any other come from unstructured objects.
func IsTyped(kind schema.GroupVersionKind) bool {
	return kinds.Of(kind.GroupKind()).Facts != nil && scheme.Scheme.Recognizes(kind)
}

// Typed gives an object its Go type if its facts are read from that, and fills in no defaults.
func Typed(object *unstructured.Unstructured) (runtime.Object, error) {
	kind := object.GroupVersionKind()
	if !IsTyped(kind) {
		return object, nil
	}
	typed, err := scheme.Scheme.New(kind)
	if err == nil {
		err = runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, typed)
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read %s %q: %w", kind.Kind, object.GetName(), err)
	}
	return typed, nil
}

// Version reads a resourceVersion as a number. It is 0 if it is none.
func Version(resourceVersion string) uint64 {
	version, _ := strconv.ParseUint(resourceVersion, 10, 64)
	return version
}

func metaOf(object metav1.Object, kind schema.GroupKind) fact.Meta {
	meta := fact.Meta{
		Ref:        progress.Ref{Group: kind.Group, Kind: kind.Kind, Namespace: object.GetNamespace(), Name: object.GetName()},
		UID:        fact.UID(object.GetUID()),
		Version:    Version(object.GetResourceVersion()),
		Created:    object.GetCreationTimestamp().UTC(),
		Deleting:   object.GetDeletionTimestamp() != nil,
		Finalizers: object.GetFinalizers(),
	}
	if owner := OwnerOf(object); owner != nil {
		meta.Owner = fact.UID(owner.UID)
	}
	return meta
}

// OwnerOf finds an object's controller. Some operators do not mark themselves as that, so without one, an owner of a
// custom kind will do, or else one that is no workload, such as a ConfigMap. It may be nil.
func OwnerOf(object metav1.Object) *metav1.OwnerReference {
	if controller := metav1.GetControllerOfNoCopy(object); controller != nil {
		return controller
	}
	var other *metav1.OwnerReference
	for _, owner := range object.GetOwnerReferences() {
		switch kind := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind(); {
		case Custom(kind):
			return &owner
		case other == nil && !kinds.Of(kind).Judged():
			other = &owner
		}
	}
	return other
}

// Event makes the fact of an event.
func Event(e *corev1.Event, fresh bool) *fact.Event {
	last, count := e.LastTimestamp.Time, e.Count
	switch {
	case e.Series != nil:
		last, count = e.Series.LastObservedTime.Time, e.Series.Count
	case last.IsZero():
		last = e.EventTime.Time
	}
	_, container, _ := strings.Cut(strings.TrimSuffix(e.InvolvedObject.FieldPath, "}"), "{")
	about := fact.UID(e.InvolvedObject.UID)
	if e.InvolvedObject.Kind == fact.PersistentVolumeClaim {
		about = fact.ClaimID(e.Namespace, e.InvolvedObject.Name)
	}
	return &fact.Event{
		About:     about,
		Container: container,
		Version:   Version(e.ResourceVersion),
		Reason:    e.Reason,
		Message:   message(strings.TrimPrefix(e.Message, "(combined from similar events): ")),
		Warning:   e.Type == corev1.EventTypeWarning,
		Last:      last.UTC(),
		Fresh:     fresh,
		Count:     int(count),
	}
}

// message bounds a text from the cluster, and takes out what its URLs and commands could give away.
func message(text string) string {
	text = redact.StatusMessage(text)
	if len(text) > maxMessage {
		text = text[:maxMessage/2] + " ... " + text[len(text)-maxMessage/2:]
	}
	return strings.ToValidUTF8(strings.TrimSpace(text), "\uFFFD")
}

// NodeProblem completes `node "a" ...` with what its conditions say against running pods. It is empty for a healthy node.
func NodeProblem(node *corev1.Node) (problem string) {
	for _, c := range node.Status.Conditions {
		why := message(cmp.Or(c.Message, c.Reason))
		switch {
		case c.Type == corev1.NodeReady && c.Status != corev1.ConditionTrue:
			return "is not ready: " + why
		case c.Type == corev1.NodeNetworkUnavailable && c.Status == corev1.ConditionTrue:
			problem = "has no network: " + why
		}
	}
	return problem
}

// CheckAnnotations checks an object's rollout-watch annotations. A bad value is an error, an unknown name a warning.
func CheckAnnotations(object *unstructured.Unstructured) (warnings []string, err error) {
	policy, err := annotation.Parse(object.GetAnnotations())
	hasConditions := policy.ReadyWhen != nil || policy.FailedWhen != nil
	if kind := kinds.OfObject(object); hasConditions && kind.Judged() && !Custom(kind.GroupKind) {
		policy.Warnings = append(policy.Warnings, "the annotations ready-when and failed-when have no effect on a "+object.GetKind())
	}
	return policy.Warnings, err
}
