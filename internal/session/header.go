package session

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
)

// maxHeaderNamespaces is how many namespaces the first line names.
const maxHeaderNamespaces = 3

// SpanAllNamespaces tells the session, before Connect, that the run selects objects in every namespace.
func (s *Session) SpanAllNamespaces() { s.allNamespaces = true }

// header is the run's first line, which says where it works.
func (s *Session) header(objects []manifest.Object) string {
	var where string
	switch namespaces := s.namespacesOf(objects); {
	case s.allNamespaces:
		where = "all namespaces"
	case len(namespaces) == 1:
		where = fmt.Sprintf("namespace %q", namespaces[0])
	case len(namespaces) <= maxHeaderNamespaces:
		where = `namespaces "` + strings.Join(namespaces, `", "`) + `"`
	default:
		where = fmt.Sprintf("%d namespaces", len(namespaces))
	}
	if s.config.Run.Context == "" {
		return "Using " + where
	}
	return fmt.Sprintf("Using context %q, %s", s.config.Run.Context, where)
}

// namespacesOf lists the namespaces that the objects go to, or else the run's own.
func (s *Session) namespacesOf(objects []manifest.Object) []string {
	namespaces := sets.New[string]()
	for _, object := range objects {
		namespaces.Insert(object.GetNamespace())
	}
	namespaces.Delete("")
	usesOwn := func(object manifest.Object) bool {
		if object.GetNamespace() != "" {
			return false
		}
		mapping, err := s.cluster.Mapper.RESTMapping(object.GroupVersionKind().GroupKind())
		return err != nil || mapping.Scope.Name() == meta.RESTScopeNameNamespace
	}
	if own := s.Namespace(); namespaces.Len() == 0 || namespaces.Has(own) || slices.ContainsFunc(objects, usesOwn) {
		namespaces.Insert(own)
	}
	return sets.List(namespaces)
}
