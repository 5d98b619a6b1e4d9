package release

import (
	"errors"
	"fmt"
	"slices"
	"strings"
	"sync"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/cli-runtime/pkg/resource"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/plan"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/release/history"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/release/source"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// The marks that Helm puts on a release's objects, but not on its hooks.
const (
	managedByLabel      = "app.kubernetes.io/managed-by"
	managedByHelm       = "Helm"
	nameAnnotation      = "meta.helm.sh/release-name"
	namespaceAnnotation = "meta.helm.sh/release-namespace"
)

// parsed is what could be built of a manifest, and what is wrong with the rest.
type parsed struct {
	objects []manifest.Object
	err     error
}

// parse builds the objects of a manifest, each time anew. One of a kind that the server does not serve has
// AwaitsCRD set, and a mapping that is only a guess.
func (r *run) parse(text string) (objects []manifest.Object, err error) {
	infos, err := resource.NewLocalBuilder().Unstructured().ContinueOnError().Flatten().Stream(strings.NewReader(text), "").Do().Infos()
	for _, info := range infos {
		object := manifest.Object{Unstructured: info.Object.(*unstructured.Unstructured)} // the builder was asked for these
		r.redactor.AddObject(object.Unstructured)
		kind := object.GroupVersionKind()
		if object.Mapping, _ = r.cluster.Mapper.RESTMapping(kind.GroupKind(), kind.Version); object.Mapping == nil {
			plural, _ := meta.UnsafeGuessKindToResource(kind)
			object.Mapping, object.AwaitsCRD = &meta.RESTMapping{Resource: plural, GroupVersionKind: kind, Scope: meta.RESTScopeNamespace}, true
		}
		r.place(object)
		objects = append(objects, object)
	}
	return objects, err
}

// place gives an object the release's namespace if it needs one, and takes away one that it cannot have.
func (r *run) place(object manifest.Object) {
	if object.Mapping.Scope.Name() == meta.RESTScopeNameRoot {
		object.SetNamespace("")
	} else if object.GetNamespace() == "" {
		object.SetNamespace(r.namespace)
	}
}

// objectsOf returns a revision's own objects, with the marks that Helm adds just before it writes. They are shared.
func (r *run) objectsOf(revision *history.Revision) ([]manifest.Object, error) {
	found, known := r.parsed[revision.Manifest]
	if !known {
		found.objects, found.err = r.parse(revision.Manifest)
		for _, object := range found.objects {
			object.SetLabels(labels.Merge(object.GetLabels(), labels.Set{managedByLabel: managedByHelm}))
			object.SetAnnotations(labels.Merge(object.GetAnnotations(), labels.Set{nameAnnotation: r.name, namespaceAnnotation: r.namespace}))
		}
		if r.parsed == nil {
			r.parsed = map[string]parsed{}
		}
		r.parsed[revision.Manifest] = found
	}
	return slices.Clone(found.objects), found.err
}

// earlierObjects lists what each of the revisions may have left in the cluster. A revision may have failed for the
// very reason that its manifest cannot be built, so what cannot be built is left out.
func (r *run) earlierObjects(revisions history.History) (all [][]manifest.Object) {
	for _, revision := range revisions {
		objects, _ := r.objectsOf(revision)
		for i, object := range objects {
			if !object.AwaitsCRD {
				continue
			}
			// The object outlives the removal of the API version through which it was written.
			if mapping, err := r.cluster.Mapper.RESTMapping(object.GroupVersionKind().GroupKind()); err == nil {
				objects[i].Mapping, objects[i].AwaitsCRD = mapping, false
				r.place(objects[i])
			}
		}
		all = append(all, objects)
	}
	return all
}

// requireKinds makes sure that each object's kind is served, or is defined by one of the CRDs among the given objects.
// It waits for a CRD in the cluster that is not established yet.
func (r *run) requireKinds(objects, definitions []manifest.Object) error {
	defined := definedKinds(definitions)
	for i := range objects {
		object := &objects[i]
		if !object.AwaitsCRD {
			continue
		}
		if mapping := defined[object.GroupVersionKind()]; mapping != nil {
			object.Mapping = mapping
		} else if mapping, err := r.writer.AwaitServed(object.GroupVersionKind(), false); err == nil {
			object.Mapping, object.AwaitsCRD = mapping, false
		} else {
			return fmt.Errorf("%s: %w", kube.RefOf(object.Unstructured), err)
		}
		r.place(*object)
	}
	return nil
}

// definedKinds maps the kinds that the CRDs among some objects serve.
func definedKinds(objects []manifest.Object) map[schema.GroupVersionKind]*meta.RESTMapping {
	defined := map[schema.GroupVersionKind]*meta.RESTMapping{}
	for _, object := range objects {
		crd, err := typedCRD(object.Unstructured)
		if err != nil {
			continue
		}
		scope := meta.RESTScopeNamespace
		if crd.Spec.Scope == apiextensionsv1.ClusterScoped {
			scope = meta.RESTScopeRoot
		}
		for _, version := range crd.Spec.Versions {
			if groupVersion := (schema.GroupVersion{Group: crd.Spec.Group, Version: version.Name}); version.Served {
				kind := groupVersion.WithKind(crd.Spec.Names.Kind)
				defined[kind] = &meta.RESTMapping{Resource: groupVersion.WithResource(crd.Spec.Names.Plural), GroupVersionKind: kind, Scope: scope}
			}
		}
	}
	return defined
}

func unstructuredOf(objects []manifest.Object) []*unstructured.Unstructured {
	all := make([]*unstructured.Unstructured, len(objects))
	for i, object := range objects {
		all[i] = object.Unstructured
	}
	return all
}

func (r *run) owns(live *unstructured.Unstructured) bool {
	marks := live.GetAnnotations()
	return marks[nameAnnotation] == r.name && marks[namespaceAnnotation] == r.namespace
}

// keepForeign says why a live object is not the release's to delete. That is stricter than Helm, which deletes by name:
// a revision that failed early may name an object that it never wrote, or only took over.
func (r *run) keepForeign() func(live *unstructured.Unstructured) error {
	good, base := r.history.LastGood(), r.history.Base()
	firstRevisions := sync.OnceValue(func() map[progress.Ref]*history.Revision {
		first := map[progress.Ref]*history.Revision{}
		for i, objects := range slices.Backward(r.earlierObjects(base)) {
			for _, object := range objects {
				first[kube.RefOf(object.Unstructured)] = base[i]
			}
		}
		return first
	})
	return func(live *unstructured.Unstructured) error {
		if !r.owns(live) {
			return plan.ErrNotOurs
		}
		if first := firstRevisions()[kube.RefOf(live)]; first != nil && first != good && history.Adopted(live, first.Stored.Created) {
			return errors.New("the failed revision that has it did not create it")
		}
		return nil
	}
}

var errHoldsData = errors.New("deleting it could destroy data")

// keeping sets what the dropped steps leave alone: what is not the release's, and data, unless it is expendable.
func (r *run) keeping(dropped []*plan.Step, expendable func(live *unstructured.Unstructured) bool) {
	foreign := r.keepForeign()
	for _, step := range dropped {
		step.Keep = func(live *unstructured.Unstructured) error {
			if err := foreign(live); err != nil {
				return err
			}
			if plan.LosesData(live) && !expendable(live) {
				return errHoldsData
			}
			return nil
		}
	}
}

// among picks the live objects that a revision has. Nil has none.
func (r *run) among(revision *history.Revision) func(live *unstructured.Unstructured) bool {
	refs := sets.New[progress.Ref]()
	if revision != nil {
		for _, object := range r.earlierObjects(history.History{revision})[0] {
			refs.Insert(kube.RefOf(object.Unstructured))
		}
	}
	return func(live *unstructured.Unstructured) bool { return refs.Has(kube.RefOf(live)) }
}

// watching reads some objects, and returns a step that watches each. One that cannot be read is Unreadable.
func (r *run) watching(objects []manifest.Object) []*plan.Step {
	steps := make([]*plan.Step, len(objects))
	reader := r.writer.ReadingAhead(objects)
	r.writer.SideBySide(len(objects), func(i int) {
		steps[i] = &plan.Step{Object: objects[i], Action: plan.Watch, State: plan.State{Fresh: true}}
		if objects[i].GetName() != "" && !objects[i].AwaitsCRD {
			steps[i].Live, steps[i].Unreadable = reader.Get(objects[i])
		}
	})
	return steps
}

func firstUnreadable(steps []*plan.Step) error {
	for _, step := range steps {
		if step.Unreadable != nil {
			return fmt.Errorf("cannot read %s: %w", step.Ref(), step.Unreadable)
		}
	}
	return nil
}

func present(step *plan.Step) bool {
	return step.Live != nil && step.Live.GetDeletionTimestamp() == nil
}

// expired reports whether a step is about a Job that its ttlSecondsAfterFinished has removed.
func expired(step *plan.Step) bool {
	ttl, _, _ := unstructured.NestedFieldNoCopy(step.Unstructured.Object, "spec", "ttlSecondsAfterFinished")
	return !present(step) && kinds.Of(step.Kind()).RunsOnce && ttl != nil
}

func missing(step *plan.Step) bool { return !present(step) && !expired(step) }

// learnSecretsOf tells the redactor where a revision's values went.
func (r *run) learnSecretsOf(revision *history.Revision) {
	documents := source.Documents(revision.Manifest)
	for _, hook := range revision.Hooks {
		documents = append(documents, hook.Manifest)
	}
	r.redactor.Rendered(documents)
}

// difference names what changes from one revision to another, which drops these objects.
func (r *run) difference(old, next *history.Revision, dropped []*plan.Step) []history.Aspect {
	rendered := func(revision *history.Revision) history.Rendered {
		objects, _ := r.objectsOf(revision) // what cannot be built is not there
		return history.Rendered{Release: revision.Release, Objects: unstructuredOf(objects)}
	}
	before := rendered(old)
	for _, step := range dropped {
		if step.Live != nil && (!step.Removes() || apply.OwnsClaims(step.Live)) {
			before.Kept = append(before.Kept, step.Ref())
		}
	}
	return history.Difference(before, rendered(next))
}
