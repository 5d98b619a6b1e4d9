package session

import (
	"errors"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/annotation"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// skip is one object that the user has named, in whichever namespace.
type skip struct {
	// resource is the type as it was typed, and kind what the cluster calls it, if it has it.
	resource schema.GroupResource
	kind     schema.GroupKind
	name     string
}

func parseSkips(args []string) ([]skip, error) {
	skips := make([]skip, len(args))
	for i, arg := range args {
		typeName, name, _ := strings.Cut(arg, "/")
		if typeName == "" || name == "" || strings.ContainsAny(arg, ", ") || strings.Contains(name, "/") {
			return nil, progress.Errorf(progress.Invalid, "--skip takes one TYPE/NAME, as in service/web, but got %q", arg)
		}
		skips[i] = skip{resource: schema.ParseGroupResource(strings.ToLower(typeName)), name: name}
	}
	return skips, nil
}

// resolveSkips looks the types up. One that is unknown may yet come with the manifest, so it is no error.
func (s *Session) resolveSkips() error {
	for i, named := range s.skips {
		switch mapping, err := s.cluster.MappingOf(named.resource.String()); {
		case errors.Is(err, kube.ErrUnknownType):
			s.Warnf("--skip: the cluster has no resource type %q, so it has no effect unless this run defines that", named.resource)
		case err != nil:
			return s.cluster.Explain(err)
		default:
			s.skips[i].kind = mapping.GroupVersionKind.GroupKind()
		}
	}
	return nil
}

func (named skip) matches(ref progress.Ref) bool {
	kind := schema.GroupKind{Group: ref.Group, Kind: ref.Kind}
	switch {
	case named.name != ref.Name:
		return false
	case !named.kind.Empty():
		return named.kind == kind
	case named.resource.Group != "" && named.resource.Group != ref.Group:
		return false
	}
	plural, singular := meta.UnsafeGuessKindToResource(kind.WithVersion(""))
	return named.resource.Resource == plural.Resource || named.resource.Resource == singular.Resource
}

func (s *Session) skippedByName(ref progress.Ref) bool {
	return slices.ContainsFunc(s.skips, func(named skip) bool { return named.matches(ref) })
}

// Skipped reports whether an object is exempt from being judged, by its annotation or by Config.Skip.
func (s *Session) Skipped(object *unstructured.Unstructured) bool {
	return s.Skips(kube.RefOf(object), object.GetAnnotations())
}

// Skips is Skipped for an object of any Go type.
func (s *Session) Skips(ref progress.Ref, annotations map[string]string) bool {
	policy, _ := annotation.Parse(annotations)
	return policy.Skip || s.skippedByName(ref)
}
