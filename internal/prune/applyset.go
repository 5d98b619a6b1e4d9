package prune

import (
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

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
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
	tool        = "kubectl"
	toolVersion = "v0.0.0-rollout-watch"
)

// extent says where a set's members are.
type extent struct{ kinds, namespaces sets.Set[string] }

type applySet struct {
	parent manifest.Object
	// live is nil until the parent exists.
	live             *unstructured.Unstructured
	id               string
	earlier, present extent
	places           []Place
}

// ByApplySet is the scope of the ApplySet whose parent is [RESOURCE[.GROUP]/]NAME. It labels the objects as members.
func ByApplySet(w apply.Writer, mapper meta.RESTMapper, objects []manifest.Object, parent, namespace string) (Scope, error) {
	s := &applySet{present: extent{sets.New[string](), namespacesOf(objects)}}
	var err error
	if s.parent, err = parseParent(mapper, parent, namespace); err != nil {
		return nil, progress.Errorf(progress.Invalid, "--applyset %s: %w", parent, err)
	}
	kind := s.parent.GroupVersionKind()
	hash := sha256.Sum256([]byte(strings.Join([]string{s.parent.GetName(), s.parent.GetNamespace(), kind.Kind, kind.Group}, ".")))
	s.id = "applyset-" + base64.RawURLEncoding.EncodeToString(hash[:]) + "-v1"
	if s.live, err = w.Get(s.parent); err != nil {
		return nil, err
	}
	if err := s.readParent(mapper); err != nil {
		return nil, progress.Errorf(progress.Invalid, "--applyset %s: %w", parent, err)
	}
	for _, object := range objects {
		if set, labelled := object.GetLabels()[memberLabel]; labelled && set != s.id {
			return nil, progress.Errorf(progress.Invalid, "%s: %s %q is labelled as part of another ApplySet", object.Source.File, object.GetKind(), object.GetName())
		}
		object.SetLabels(labels.Merge(object.GetLabels(), labels.Set{memberLabel: s.id}))
		s.present.kinds.Insert(object.GroupVersionKind().GroupKind().String())
	}
	return s, nil
}

func parseParent(mapper meta.RESTMapper, parent, namespace string) (manifest.Object, error) {
	resource, name, typed := strings.Cut(parent, "/")
	if !typed {
		resource, name = "secrets", parent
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
func (s *applySet) readParent(mapper meta.RESTMapper) error {
	if s.live == nil {
		if kind := s.parent.GroupVersionKind(); kind.Group != "" || kind.Kind != "Secret" && kind.Kind != "ConfigMap" {
			return errors.New("it does not exist, and only a Secret or a ConfigMap is created")
		}
		return nil
	}
	annotations := s.live.GetAnnotations()
	owner, _, _ := strings.Cut(annotations[toolingAnnotation], "/")
	switch _, listsKinds := annotations[kindsAnnotation]; {
	case s.live.GetLabels()[idLabel] != s.id:
		return fmt.Errorf("it exists, but is no ApplySet: it lacks the label %s=%s", idLabel, s.id)
	case owner != tool:
		return fmt.Errorf("it is managed by %q", owner)
	case !listsKinds:
		return fmt.Errorf("it lacks the annotation %s", kindsAnnotation)
	}
	split := func(list string) sets.Set[string] { return sets.New(strings.Split(list, ",")...).Delete("") }
	s.earlier = extent{split(annotations[kindsAnnotation]), split(annotations[namespacesAnnotation] + "," + s.parent.GetNamespace())}
	var mappings []*meta.RESTMapping
	for kind := range s.earlier.kinds {
		// A kind that is no longer served has no objects left.
		if mapping, err := mapper.RESTMapping(schema.ParseGroupKind(kind)); err == nil {
			mappings = append(mappings, mapping)
		} else if !meta.IsNoMatchError(err) {
			return err
		}
	}
	s.places = places(mappings, s.earlier.namespaces, false)
	return nil
}

// Begin widens the set first, so that a run which ends early leaves no object that a later one would not find.
func (s *applySet) Begin(w apply.Writer) (bool, error) {
	return s.record(w, extent{s.present.kinds.Union(s.earlier.kinds), s.present.namespaces.Union(s.earlier.namespaces)})
}

func (s *applySet) Places() []Place { return s.places }

func (s *applySet) Members(w apply.Writer, at Place) ([]*unstructured.Unstructured, error) {
	return w.Labelled(at.Mapping.Resource, at.Namespace, memberLabel+"="+s.id)
}

func (s *applySet) End(w apply.Writer) error {
	_, err := s.record(w, s.present)
	return err
}

func (s *applySet) record(w apply.Writer, members extent) (wrote bool, err error) {
	if w.DryRun != "" {
		return false, nil
	}
	s.parent.SetLabels(map[string]string{idLabel: s.id})
	s.parent.SetAnnotations(map[string]string{
		toolingAnnotation:    tool + "/" + toolVersion,
		kindsAnnotation:      strings.Join(sets.List(members.kinds), ","),
		namespacesAnnotation: strings.Join(sets.List(members.namespaces.Clone().Delete(s.parent.GetNamespace())), ","),
	})
	w.Options = apply.Options{ServerSide: true, ForceConflicts: true, FieldManager: tool + "-applyset", WebhookPatience: w.WebhookPatience}
	result, err := w.Assert(s.parent, s.live)
	if err != nil {
		return false, fmt.Errorf("cannot update the ApplySet %q: %w", s.parent.GetName(), err)
	}
	s.live = result.After
	return result.Changed(), nil
}
