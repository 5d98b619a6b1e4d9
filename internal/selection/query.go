package selection

import (
	"errors"
	"fmt"
	"path"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/validate/content"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/fields"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/cli-runtime/pkg/resource"
	"k8s.io/client-go/restmapper"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Query is kubectl's way of choosing objects.
type Query struct {
	// Args are TYPE/NAME..., TYPE[,TYPE] NAME..., or TYPE[,TYPE]. With none, every built-in kind of workload is meant.
	Args []string
	// Labels and Fields are selectors.
	Labels, Fields string
	// All stands for the absence of a selector, where that must be said.
	All           bool
	AllNamespaces bool
}

// Checked refuses, without a cluster, a query that makes no sense. In the query that it returns, a selector that
// matches everything is empty.
func (q Query) Checked() (Query, error) {
	labelSelector, err := labels.Parse(q.Labels)
	if err != nil {
		return Query{}, invalidf("%q is not a label selector: %w", q.Labels, err)
	}
	fieldSelector, err := fields.ParseSelector(strings.TrimSpace(q.Fields))
	if err != nil {
		return Query{}, invalidf("%q is not a field selector, as in metadata.name!=web: %w", q.Fields, err)
	}
	q.Labels = labelSelector.String()
	q.Fields = fieldSelector.String()
	if err := checkArgs(q.Args); err != nil {
		return Query{}, err
	}
	return q, q.checkFlags()
}

func (q Query) checkFlags() error {
	switch named := q.named(); {
	case named && q.Labels != "":
		return invalidf("give either names or -l, not both")
	case named && q.Fields != "":
		return invalidf("give either names or --field-selector, not both")
	case named && q.All:
		return invalidf("give either names or --all, not both")
	case named && q.AllNamespaces:
		return invalidf("a name cannot be looked for in all namespaces: use -n, or -A with --field-selector metadata.name=NAME")
	case q.All && q.narrowed():
		return invalidf("give either a selector or --all, not both")
	case len(q.Args) == 0 && q.Fields != "":
		return invalidf("--field-selector needs a TYPE, since each has fields of its own")
	case len(q.Args) == 0 && q.Labels == "" && !q.All:
		return invalidf("nothing is selected: give TYPE/NAME, -l SELECTOR, -f FILE or -k DIR")
	}
	return nil
}

// CheckForChange refuses a query that a forgotten name or an unset variable could have left wider than was meant.
func (q Query) CheckForChange() error {
	switch {
	case len(q.Args) == 0 && q.All:
		return invalidf("--all needs a TYPE, as in deploy --all")
	case !q.named() && !q.narrowed() && !q.All:
		return invalidf("%q names no object: give TYPE/NAME, -l SELECTOR or --all", q.Args[0])
	}
	return nil
}

func (q Query) narrowed() bool { return q.Labels != "" || q.Fields != "" }

func (q Query) named() bool {
	named, _ := resource.HasNames(q.Args) // checkArgs refuses what this would
	return named
}

// checkArgs refuses what kubectl would, in plainer words, and an empty name, which an unset variable gives.
func checkArgs(args []string) error {
	switch {
	case len(args) == 0:
		return nil
	case looksLikeFile(args[0]):
		return invalidf("%q looks like a manifest: pass it with -f", args[0])
	case strings.Contains(args[0], "/"):
		return checkPairs(args)
	case slices.Contains(resource.SplitResourceArgument(args[0]), ""):
		return invalidf("a type is empty: write TYPE/NAME or TYPE NAME, as in deploy/web")
	}
	for _, name := range args[1:] {
		if !usableName(name) {
			return invalidf("%q is not a name: write either TYPE NAME... or TYPE/NAME...", name)
		}
	}
	return nil
}

func checkPairs(args []string) error {
	for _, arg := range args {
		typeName, name, _ := strings.Cut(arg, "/")
		if typeName == "" || strings.Contains(typeName, ",") || !usableName(name) {
			return invalidf("%q is not TYPE/NAME, as in deploy/web", arg)
		}
	}
	return nil
}

// looksLikeFile is true of "app.yaml" and "./k8s/app.yaml", but not of "configmap/app.yaml", which may be a name.
func looksLikeFile(arg string) bool {
	if strings.HasPrefix(arg, ".") || strings.HasPrefix(arg, "/") {
		return true
	}
	return slices.Contains(resource.FileExtensions, strings.ToLower(path.Ext(arg))) && strings.Count(arg, "/") != 1
}

func usableName(name string) bool { return name != "" && len(content.IsPathSegmentName(name)) == 0 }

func invalidf(format string, args ...any) error {
	return progress.Errorf(progress.Invalid, format, args...)
}

// Terms says what a checked query means. It reads discovery, but no object.
func (q Query) Terms(c *kube.Cluster, namespace string) (terms []Term, err error) {
	if q.AllNamespaces {
		namespace = metav1.NamespaceAll
	}
	for _, arg := range q.arguments(restmapper.NewDiscoveryCategoryExpander(c.Discovery)) {
		mapping, err := c.MappingOf(arg.typeName)
		switch isUnknown := errors.Is(err, kube.ErrUnknownType); {
		case isUnknown && arg.name == "":
			return nil, invalidf("%w; a workload is written TYPE/NAME, as in deploy/%s", err, arg.typeName)
		case isUnknown && looksLikeFile(arg.name):
			return nil, invalidf("%w; pass a manifest with -f", err)
		case isUnknown:
			return nil, invalidf("%w", err)
		case err != nil:
			return nil, err
		}
		term := Term{Mapping: mapping, Name: arg.name, Labels: q.Labels, Fields: q.Fields, Implied: arg.implied}
		if term.Namespaced() {
			term.Namespace = namespace
		}
		terms = append(terms, term)
	}
	return terms, nil
}

// argument is a term whose type has not been looked up yet.
type argument struct {
	typeName, name string
	implied        bool
}

func (q Query) arguments(categories restmapper.CategoryExpander) (args []argument) {
	switch {
	case len(q.Args) == 0:
		for _, kind := range kinds.Where((*kinds.Kind).IsListed) {
			args = append(args, argument{typeName: kind.Resource.GroupResource().String(), implied: true})
		}
	case strings.Contains(q.Args[0], "/"):
		for _, pair := range q.Args {
			typeName, name, _ := strings.Cut(pair, "/")
			args = append(args, argument{typeName: typeName, name: name})
		}
	case q.named():
		for _, typeName := range resource.SplitResourceArgument(q.Args[0]) {
			for _, name := range q.Args[1:] {
				args = append(args, argument{typeName: typeName, name: name})
			}
		}
	default:
		for _, typeName := range resource.SplitResourceArgument(q.Args[0]) {
			members, isCategory := categories.Expand(typeName)
			for _, member := range members {
				args = append(args, argument{typeName: member.String(), implied: true})
			}
			if !isCategory {
				args = append(args, argument{typeName: typeName})
			}
		}
	}
	return args
}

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
