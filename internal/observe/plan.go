package observe

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/validation"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/annotation"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/extract"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
)

const (
	// maxLabels bounds the pod watches of a namespace. Beyond that, one watch takes all of its pods.
	maxLabels = 4
	// maxGeneratedPrefix is how much of a generateName the server keeps.
	maxGeneratedPrefix = 58
)

// watchKey identifies a watch. Their number depends on kinds and namespaces, not on objects.
type watchKey struct {
	kind      schema.GroupKind
	resource  schema.GroupVersionResource
	namespace string
	role      role
	// label is the one whose values the scope holds, and selector a fixed label selector.
	label, selector string
	// unstructured is set for kinds whose facts are not read from a Go type.
	unstructured bool
}

// role is why a resource is watched.
type role int

const (
	// targetRole is for the objects that are judged. Without them there is no verdict.
	targetRole role = iota
	// dependentRole is for their pods and revisions. If those are forbidden, the targets' status decides.
	dependentRole
	// canaryRole is for the Canaries and Rollouts that target them. If those are forbidden, they are judged by themselves.
	canaryRole
	// descendantRole is for the workloads and pods below custom resources. If those are forbidden, the status decides.
	descendantRole
	// linkRole is for descendants of any other kind. Errors in reading them are ignored.
	linkRole
	// eventRole is for events, which explain a verdict.
	eventRole
)

func eventsOf(namespace string) watchKey {
	return watchKey{resource: corev1.SchemeGroupVersion.WithResource(fact.Events), namespace: namespace, role: eventRole}
}

// keyOf is the watch of a resource that discovery has found.
func keyOf(mapping *meta.RESTMapping, namespace string, role role) watchKey {
	if mapping.Scope.Name() != meta.RESTScopeNameNamespace {
		namespace = ""
	}
	kind := mapping.GroupVersionKind
	return watchKey{kind: kind.GroupKind(), resource: mapping.Resource, namespace: namespace, role: role, unstructured: !extract.IsTyped(kind)}
}

func (k watchKey) emptyScope() *scope {
	return &scope{label: k.label, byTarget: k.role == canaryRole, values: sets.New[string](), prefixes: sets.New[string]()}
}

// watchPlan is the watches that some objects need.
type watchPlan map[watchKey]*scope

func (p watchPlan) scope(key watchKey) *scope {
	if p[key] == nil {
		p[key] = key.emptyScope()
	}
	return p[key]
}

// Watch makes sure that the objects, and their revisions, pods and events, are being watched. It returns once their
// present state has been delivered. An object with a UID that turns out not to exist is reported as gone.
// Kinds that the server does not know are passed over, unless the object has a UID.
func (o *Observer) Watch(ctx context.Context, objects []*unstructured.Unstructured) error {
	p := watchPlan{}
	mappings := map[schema.GroupVersionKind]*meta.RESTMapping{}
	canaryKinds := sync.OnceValue(o.canaryKinds)
	owners := map[string][]*unstructured.Unstructured{}
	for _, object := range objects {
		kind := object.GroupVersionKind()
		if mappings[kind] == nil {
			mapping, err := o.mapping(ctx, kind, object.GetUID() != "")
			if meta.IsNoMatchError(err) && object.GetUID() == "" {
				continue
			} else if err != nil {
				return err
			}
			mappings[kind] = mapping
		}
		p.addTarget(object, mappings[kind])
		if kind.GroupKind() == kinds.Deployment {
			for _, mapping := range canaryKinds() {
				p.scope(keyOf(mapping, object.GetNamespace(), canaryRole)).values.Insert(object.GetName())
			}
		}
		if kinds.Of(kind.GroupKind()).PodLabels != nil {
			owners[object.GetNamespace()] = append(owners[object.GetNamespace()], object)
		}
	}
	for namespace, workloads := range owners {
		p.addDependents(namespace, workloads, o.podLabels(namespace))
	}
	if err := o.startWatches(ctx, p); err != nil {
		return err
	}
	return o.watchChildren(ctx, p)
}

// mapping finds a kind's resource. If the kind is known to exist, it waits for discovery to catch up with a new CRD.
func (o *Observer) mapping(ctx context.Context, kind schema.GroupVersionKind, exists bool) (mapping *meta.RESTMapping, err error) {
	giveUp := time.Now().Add(refusalTimeout)
	retriable := func(err error) bool {
		discoveryIsBehind := meta.IsNoMatchError(err) && exists && time.Now().Before(giveUp)
		if !discoveryIsBehind && !kube.Transient(err) {
			return false
		}
		o.cluster.Mapper.Reset()
		return true
	}
	err = kube.Retry(ctx, retriable, func(context.Context) error {
		mapping, err = o.cluster.Mapper.RESTMapping(kind.GroupKind(), kind.Version)
		return err
	})
	return mapping, err
}

func (p watchPlan) addTarget(object *unstructured.Unstructured, mapping *meta.RESTMapping) {
	key := keyOf(mapping, object.GetNamespace(), targetRole)
	s := p.scope(key)
	if name, prefix := object.GetName(), object.GetGenerateName(); name != "" {
		s.values.Insert(name)
	} else {
		s.prefixes.Insert(prefix[:min(len(prefix), maxGeneratedPrefix)])
	}
	if uid := object.GetUID(); uid != "" {
		s.expected = append(s.expected, fact.UID(uid))
	}
	if awaited := annotation.Of(object).ReadyWhen != nil && key.namespace != ""; awaited || kinds.Of(key.kind).Judged() {
		p.scope(eventsOf(key.namespace))
	}
}

// addDependents selects the workloads' pods and revisions by as few labels as will do, so that the server leaves
// the namespace's other pods out. labels are those in use already.
func (p watchPlan) addDependents(namespace string, workloads []*unstructured.Unstructured, labels []string) {
	selectors := make([]map[string]string, len(workloads))
	uses := map[string]int{}
	for i, w := range workloads {
		selectors[i] = podSelector(w)
		for label := range selectors[i] {
			uses[label]++
		}
	}
	for i, w := range workloads {
		label := chooseLabel(selectors[i], labels, uses)
		if !slices.Contains(labels, label) {
			labels = append(labels, label)
		}
		for _, kind := range kinds.OfObject(w).Dependents() {
			s := p.scope(watchKey{kind: kind, resource: kinds.Of(kind).Resource, namespace: namespace, role: dependentRole, label: label})
			if value := selectors[i][label]; value != "" {
				s.values.Insert(value)
			} else {
				s.all = true
			}
		}
	}
}

// chooseLabel prefers a label that is in use, then one that many workloads have, then one that names an application.
// It is empty if all pods must be watched.
func chooseLabel(selector map[string]string, inUse []string, uses map[string]int) string {
	for _, label := range inUse {
		if _, ok := selector[label]; ok || label == "" {
			return label
		}
	}
	if len(selector) == 0 || len(inUse) >= maxLabels {
		return ""
	}
	telling := []string{"app", "app.kubernetes.io/name", "app.kubernetes.io/instance"}
	return slices.MaxFunc(slices.Sorted(maps.Keys(selector)), func(a, b string) int {
		return cmp.Or(cmp.Compare(uses[a], uses[b]), cmp.Compare(slices.Index(telling, a), slices.Index(telling, b)))
	})
}

// podSelector gives labels that all of a workload's pods have. An empty value stands for any.
func podSelector(w *unstructured.Unstructured) map[string]string {
	selector := kinds.OfObject(w).PodLabels(w)
	// An invalid label would fail the watch. The write fails on it too, with a better message.
	maps.DeleteFunc(selector, func(label, value string) bool {
		return len(validation.IsQualifiedName(label)) > 0 || len(validation.IsValidLabelValue(value)) > 0
	})
	return selector
}

// maxSelectorLength keeps a request's URL within what proxies accept.
const maxSelectorLength = 4000

// scope is the part of a resource that is watched. It only ever grows.
type scope struct {
	// label is the label whose values select. Without one, values are names.
	label  string
	values sets.Set[string]
	// prefixes are those of generated names.
	prefixes sets.Set[string]
	// all takes any value of the label, or any name.
	all bool
	// byTarget says that the names are those of the workloads that the canaries target.
	byTarget bool
	// expected are the objects that are known to have existed, so that their absence is a deletion.
	expected []fact.UID
}

// widen adds to the scope, and reports whether that selects more than before.
func (s *scope) widen(more *scope) bool {
	before := s.options()
	hasNewName := slices.ContainsFunc(more.values.UnsortedList(), func(name string) bool { return !s.accepts(name) })
	becomesAll := more.all && !s.all
	takesMore := hasNewName || becomesAll || !s.prefixes.IsSuperset(more.prefixes)
	maps.Copy(s.values, more.values)
	maps.Copy(s.prefixes, more.prefixes)
	s.all = s.all || more.all
	return takesMore || s.options() != before
}

// options makes the server filter as much as it can.
func (s *scope) options() (options metav1.ListOptions) {
	values := sets.List(s.values)
	switch {
	case s.label != "":
		options.LabelSelector = s.label + " in (" + strings.Join(values, ",") + ")"
		if s.all || len(options.LabelSelector) > maxSelectorLength {
			options.LabelSelector = s.label
		}
	case len(values) == 1 && len(s.prefixes) == 0 && !s.all && !s.byTarget:
		options.FieldSelector = fields.OneTermEqualSelector(metav1.ObjectNameField, values[0]).String()
	}
	return options
}

// accepts filters by name, since a field selector can hold only one.
func (s *scope) accepts(name string) bool {
	return s.label != "" || s.all || s.values.Has(name) ||
		slices.ContainsFunc(s.prefixes.UnsortedList(), func(prefix string) bool { return strings.HasPrefix(name, prefix) })
}
