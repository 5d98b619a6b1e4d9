package prune

import (
	"cmp"
	"crypto/rand"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/util/retry"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// The names of the ApplySet specification. kubectl's own implementation cannot be used without its terminal code.
const (
	idLabel              = "applyset.kubernetes.io/id"
	memberLabel          = "applyset.kubernetes.io/part-of"
	toolingAnnotation    = "applyset.kubernetes.io/tooling"
	kindsAnnotation      = "applyset.kubernetes.io/contains-group-kinds"
	namespacesAnnotation = "applyset.kubernetes.io/additional-namespaces"

	// kubectl touches only the sets that bear its name.
	tool    = "kubectl"
	tooling = tool + "/v0.0.0-rollout-watch"
)

type applySet struct {
	parent manifest.Object
	id     string
	// claim is the parent's tooling from begin to end. Any other run on the set replaces it, kubectl's too.
	claim   string
	present extent
}

// ByApplySet is the scope of the ApplySet whose parent is [RESOURCE[.GROUP]/]NAME. It labels the objects as members.
func ByApplySet(w apply.Writer, mapper meta.RESTMapper, objects []manifest.Object, parent, namespace string) (*Scope, error) {
	s := &applySet{claim: tooling + "+" + rand.Text(), present: extent{sets.New[string](), namespacesOf(objects)}}
	var err error
	if s.parent, err = parseParent(mapper, parent, namespace); err != nil {
		return nil, progress.Errorf(progress.Invalid, "--applyset %s: %w", parent, err)
	}
	kind := s.parent.GroupVersionKind()
	hash := sha256.Sum256([]byte(strings.Join([]string{s.parent.GetName(), s.parent.GetNamespace(), kind.Kind, kind.Group}, ".")))
	s.id = "applyset-" + base64.RawURLEncoding.EncodeToString(hash[:]) + "-v1"
	live, err := w.Get(s.parent)
	if err != nil {
		return nil, err
	}
	earlier, err := s.readParent(mapper, live)
	if err != nil {
		return nil, progress.Errorf(progress.Invalid, "--applyset %s: %w", parent, err)
	}
	for _, object := range objects {
		if set, labelled := object.GetLabels()[memberLabel]; labelled && set != s.id {
			return nil, progress.Errorf(progress.Invalid, "%s: %s %q is labelled as part of another ApplySet", object.Source.File, object.GetKind(), object.GetName())
		}
		object.SetLabels(labels.Merge(object.GetLabels(), labels.Set{memberLabel: s.id}))
		s.present.kinds.Insert(object.GroupVersionKind().GroupKind().String())
	}
	return &Scope{places: earlier, selector: memberLabel + "=" + s.id, set: s}, nil
}

func parseParent(mapper meta.RESTMapper, parent, namespace string) (manifest.Object, error) {
	resource, name, typed := strings.Cut(parent, "/")
	if !typed {
		resource = "secrets"
		name = parent
	}
	if name == "" {
		return manifest.Object{}, errors.New("the name is missing")
	}
	kind, err := mapper.KindFor(schema.ParseGroupResource(resource).WithVersion(""))
	if err != nil {
		return manifest.Object{}, err
	}
	object := manifest.Object{Unstructured: &unstructured.Unstructured{}}
	if object.Mapping, err = mapper.RESTMapping(kind.GroupKind(), kind.Version); err != nil {
		return manifest.Object{}, err
	}
	object.SetGroupVersionKind(kind)
	object.SetName(name)
	if object.Mapping.Scope.Name() == meta.RESTScopeNameNamespace {
		object.SetNamespace(namespace)
	}
	return object, nil
}

// readParent makes sure that the parent is ours to use, and learns from it where earlier members are.
func (s *applySet) readParent(mapper meta.RESTMapper, live *unstructured.Unstructured) ([]place, error) {
	if live == nil {
		if !kinds.IsConfig(s.parent.GroupVersionKind().GroupKind()) {
			return nil, errors.New("it does not exist, and only a Secret or a ConfigMap is created")
		}
		return nil, nil
	}
	annotations := live.GetAnnotations()
	owner, _, _ := strings.Cut(annotations[toolingAnnotation], "/")
	switch _, listsKinds := annotations[kindsAnnotation]; {
	case live.GetLabels()[idLabel] != s.id:
		return nil, fmt.Errorf("it exists, but is no ApplySet: it lacks the label %s=%s", idLabel, s.id)
	case owner != tool:
		return nil, fmt.Errorf("it is managed by %q", owner)
	case !listsKinds:
		return nil, fmt.Errorf("it lacks the annotation %s", kindsAnnotation)
	}
	earlier := recordOf(live)
	var mappings []*meta.RESTMapping
	for kind := range earlier.kinds {
		// A kind that is no longer served has no objects left.
		if mapping, err := mapper.RESTMapping(schema.ParseGroupKind(kind)); err == nil {
			mappings = append(mappings, mapping)
		} else if !meta.IsNoMatchError(err) {
			return nil, err
		}
	}
	return places(mappings, earlier.namespaces), nil
}

// begin widens the set first, so that a run which ends early leaves no object that a later one would not find.
func (s *applySet) begin(w apply.Writer) (bool, error) {
	return s.update(w, func(now record) record { return record{now.union(s.present), s.claim} })
}

// overtaken reports whether another run has begun on the set since this one did.
func (s *applySet) overtaken(w apply.Writer) (bool, error) {
	live, err := w.Get(s.parent)
	return err == nil && recordOf(live).tooling != s.claim, err
}

// end narrows the set only if no other run may have put objects elsewhere, or be about to.
func (s *applySet) end(w apply.Writer, pruned bool) error {
	_, err := s.update(w, func(now record) record {
		switch {
		case now.tooling != s.claim:
			return record{now.union(s.present), cmp.Or(now.tooling, tooling)}
		case !pruned:
			return record{now.extent, tooling}
		}
		return record{s.present, tooling}
	})
	return err
}

// extent says where a set's members are.
type extent struct{ kinds, namespaces sets.Set[string] }

func (e extent) union(other extent) extent {
	return extent{e.kinds.Union(other.kinds), e.namespaces.Union(other.namespaces)}
}

// record is what an ApplySet's parent says about the set.
type record struct {
	extent
	tooling string
}

// recordOf is empty for a parent that does not exist.
func recordOf(parent *unstructured.Unstructured) record {
	if parent == nil {
		return record{}
	}
	annotations := parent.GetAnnotations()
	split := func(list string) sets.Set[string] { return sets.New(strings.Split(list, ",")...).Delete("") }
	return record{
		extent{split(annotations[kindsAnnotation]), split(annotations[namespacesAnnotation] + "," + parent.GetNamespace())},
		annotations[toolingAnnotation],
	}
}

// update replaces the parent's record with one that is worked out from it, and reports whether the extent changed.
func (s *applySet) update(w apply.Writer, next func(now record) record) (changed bool, err error) {
	w.Options = apply.Options{ServerSide: true, ForceConflicts: true, FieldManager: tool + "-applyset", WebhookPatience: w.WebhookPatience}
	err = retry.RetryOnConflict(retry.DefaultRetry, func() (err error) {
		changed, err = s.tryUpdate(w, next)
		return err
	})
	if err != nil {
		return false, fmt.Errorf("cannot update the ApplySet %q: %w", s.parent.GetName(), err)
	}
	return changed, nil
}

func (s *applySet) tryUpdate(w apply.Writer, next func(now record) record) (changed bool, err error) {
	live, err := w.Get(s.parent)
	if err != nil {
		return false, err
	}
	now := recordOf(live)
	wanted := next(now)
	parent := s.parent
	parent.Unstructured = parent.DeepCopy()
	if live != nil {
		parent.SetResourceVersion(live.GetResourceVersion())
	}
	parent.SetLabels(map[string]string{idLabel: s.id})
	parent.SetAnnotations(map[string]string{
		toolingAnnotation:    wanted.tooling,
		kindsAnnotation:      strings.Join(sets.List(wanted.kinds), ","),
		namespacesAnnotation: strings.Join(sets.List(wanted.namespaces.Clone().Delete(parent.GetNamespace())), ","),
	})
	_, err = w.ServerSideApply(parent, live)
	return !wanted.kinds.Equal(now.kinds) || !wanted.namespaces.Equal(now.namespaces), err
}
