package manifest

import (
	"cmp"
	"context"
	"reflect"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/extract"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/yamlfile"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Resolve maps each object to its resource, fills in its namespace, drops exact repeats, and checks its fields and
// annotations. It stores nothing in the cluster. After a transient error it may be called again with the same objects.
func Resolve(ctx context.Context, c *kube.Cluster, objects []Object, options Options) ([]Object, error) {
	options.Validate = cmp.Or(options.Validate, Strict)
	r := resolver{Options: options, cluster: c, catalog: newCatalog(c.Discovery, objects)}
	r.reportDocuments(objects)
	if err := r.awaitDefinitions(ctx, objects); err != nil {
		return nil, err
	}
	objects, err := r.mapKinds(objects)
	if err != nil {
		return nil, err
	}
	for _, object := range objects {
		stripExport(object.Unstructured)
		r.placeInNamespace(object)
	}
	objects = r.dropRepeats(objects)
	if !r.NamesOnly {
		r.checkAnnotations(objects)
		if err := r.checkFields(ctx, objects); err != nil {
			return nil, err
		}
	}
	for _, warning := range r.warnings {
		if r.Warn != nil {
			r.Warn(warning.Error())
		}
	}
	if err := joinProblems(r.problems); err != nil {
		return nil, err
	}
	return objects, nil
}

type resolver struct {
	Options
	cluster *kube.Cluster
	catalog catalog

	problems, warnings []error
}

// validate reports a problem as an error, as a warning or not at all, as Validate says.
func (r *resolver) validate(problem error) {
	switch r.Validate {
	case Strict:
		r.problems = append(r.problems, problem)
	case Warn:
		r.warnings = append(r.warnings, problem)
	case Ignore:
	}
}

func (r *resolver) reportDocuments(objects []Object) {
	if r.Validate == Ignore || r.NamesOnly {
		return
	}
	var previous *document
	for _, object := range objects {
		if object.document == nil || object.document == previous {
			continue
		}
		previous = object.document
		r.warnings = append(r.warnings, previous.Warnings...)
		for _, conflict := range previous.Conflicts {
			r.validate(conflict)
		}
	}
}

// awaitDefinitions waits for the kinds whose CRD is in the cluster, but not established yet.
func (r *resolver) awaitDefinitions(ctx context.Context, objects []Object) error {
	if r.NamesOnly {
		return nil
	}
	seen := sets.New[schema.GroupVersionKind]()
	for _, object := range objects {
		kind := object.GroupVersionKind()
		if seen.Has(kind) || isBuiltIn(kind.Group) || r.catalog.definedInInput(kind) != nil {
			continue
		}
		seen.Insert(kind)
		if served, err := r.catalog.served(kind); served == nil && err == nil {
			if _, err := r.cluster.AwaitDefinition(ctx, kind, r.note); err != nil {
				return err
			}
		}
	}
	return nil
}

func (r *resolver) note(text string) {
	if r.Note != nil {
		r.Note(text)
	}
}

// mapKinds returns the objects whose kind is known.
func (r *resolver) mapKinds(objects []Object) ([]Object, error) {
	var mapped []Object
	mistakes := map[schema.GroupVersionKind]mistake{}
	servedAs := map[schema.GroupVersionKind]*meta.RESTMapping{}
	for _, object := range objects {
		kind := object.GroupVersionKind()
		var err error
		if servedAs[kind] == nil {
			servedAs[kind], err = r.catalog.served(kind)
		}
		served := servedAs[kind]
		defined := r.catalog.definedInInput(kind)
		if err != nil && defined == nil {
			return nil, progress.Errorf(progress.Errored, "%s: %w", yamlfile.Where(object.Source), err)
		}
		object.Mapping = served
		if served == nil && !r.NamesOnly {
			object.Mapping = defined
			object.AwaitsCRD = true
		}
		if served == nil && defined == nil {
			if _, explained := mistakes[kind]; !explained {
				mistakes[kind] = r.catalog.explain(kind)
			}
			found := mistakes[kind]
			goneWithItsCRD := r.NamesOnly && found.lacksCRD
			if !goneWithItsCRD {
				r.problems = append(r.problems, object.invalid(path{found.field}, "%s", found.text))
				continue
			}
		}
		mapped = append(mapped, object)
	}
	return mapped, nil
}

func (r *resolver) placeInNamespace(object Object) {
	namespace := cmp.Or(r.Namespace, metav1.NamespaceDefault)
	switch own := object.GetNamespace(); {
	case object.Mapping == nil:
	case object.Mapping.Scope.Name() == meta.RESTScopeNameRoot:
		object.SetNamespace("")
	case own == "":
		object.SetNamespace(namespace)
	case own != namespace && r.EnforceNamespace:
		r.problems = append(r.problems, object.invalid(path{"metadata", "namespace"},
			"its namespace %q does not match the namespace %q that was asked for; pass --namespace=%s, or none", own, namespace, own))
	}
}

func (r *resolver) dropRepeats(objects []Object) []Object {
	var distinct []Object
	seen := map[progress.Ref]Object{}
	for _, object := range objects {
		ref := kube.RefOf(object.Unstructured)
		switch first, repeated := seen[ref]; {
		case !repeated || ref.Name == "":
			seen[ref] = object
			distinct = append(distinct, object)
		case !r.NamesOnly && !reflect.DeepEqual(first.Object, object.Object):
			r.problems = append(r.problems, object.invalid(nil, "it is defined twice with different content, first at %s", yamlfile.Where(first.Source)))
		}
	}
	return distinct
}

func (r *resolver) checkAnnotations(objects []Object) {
	annotations := path{"metadata", "annotations"}
	for _, object := range objects {
		if len(object.GetAnnotations()) == 0 {
			continue
		}
		warnings, err := extract.CheckAnnotations(object.Unstructured)
		if err != nil {
			r.problems = append(r.problems, object.invalid(annotations, "%v", err))
		}
		for _, warning := range warnings {
			r.warnings = append(r.warnings, object.invalid(annotations, "%s", warning))
		}
	}
}
