package selection

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// workloadKinds are what a selector alone looks at.
var workloadKinds = kinds.Where((*kinds.Kind).IsListed)

// Term is one object by its name, or the objects of one resource by selectors.
type Term struct {
	// Mapping is nil for an object of a manifest whose kind the server does not know.
	Mapping *meta.RESTMapping
	// Namespace is empty for all namespaces, and for a resource that has none.
	Namespace string
	Name      string
	// Labels and Fields are selectors.
	Labels, Fields string
	// Implied says that the user did not name the kind: it stands for a selector alone, or is part of "all".
	Implied bool
	// Manifest and Source are set for an object of a manifest.
	Manifest *unstructured.Unstructured
	Source   progress.Source
}

// Kind is the kind of the term's objects.
func (t Term) Kind() schema.GroupKind {
	if t.Mapping == nil {
		return t.Manifest.GroupVersionKind().GroupKind()
	}
	return t.Mapping.GroupVersionKind.GroupKind()
}

// Ref names the object of a term that has a name.
func (t Term) Ref() progress.Ref {
	return progress.Ref{Group: t.Kind().Group, Kind: t.Kind().Kind, Namespace: t.Namespace, Name: t.Name}
}

// Namespaced reports whether the term's resource, which must be known, has namespaces.
func (t Term) Namespaced() bool { return t.Mapping.Scope.Name() == meta.RESTScopeNameNamespace }

// ManifestTerms names the resolved objects of a manifest. Those with only a generateName cannot be found again.
func ManifestTerms(objects []manifest.Object) (terms []Term, nameless []manifest.Object) {
	for _, object := range objects {
		if object.GetName() == "" {
			nameless = append(nameless, object)
			continue
		}
		terms = append(terms, Term{
			Mapping:   object.Mapping,
			Namespace: object.GetNamespace(),
			Name:      object.GetName(),
			Manifest:  object.Unstructured,
			Source:    object.Source,
		})
	}
	return terms, nameless
}

// describe says what terms without a name look for: `deployments with the labels "a=b" in namespace "shop"`.
func describe(terms []Term) string {
	var resources []string
	var where string
	for _, term := range terms {
		resources = append(resources, term.Mapping.Resource.Resource)
		if term.Namespace != "" {
			where = fmt.Sprintf(" in namespace %q", term.Namespace)
		} else if term.Namespaced() {
			where = " in any namespace"
		}
	}
	what := strings.Join(resources, " or ")
	if terms[0].Implied {
		what = "workloads"
	}
	if terms[0].Labels != "" {
		what += fmt.Sprintf(" with the labels %q", terms[0].Labels)
	}
	if terms[0].Fields != "" {
		what += fmt.Sprintf(" with the fields %q", terms[0].Fields)
	}
	return what + where
}
