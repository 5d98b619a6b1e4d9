package release

import (
	"cmp"
	"errors"
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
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

// parse builds the objects of a manifest, each time anew.
func (r *run) parse(text string) (objects []manifest.Object, err error) {
	infos, err := resource.NewLocalBuilder().Unstructured().ContinueOnError().Flatten().Stream(strings.NewReader(text), "").Do().Infos()
	for _, info := range infos {
		object := info.Object.(*unstructured.Unstructured) // the builder was asked for these
		r.redactor.AddObject(object)
		objects = append(objects, r.resolve(object, object.GroupVersionKind().Version))
	}
	return objects, err
}

// resolve maps an object to its resource in the given version, or else in any, and gives it the release's namespace if it
// needs one. One of a kind that the server does not serve has AwaitsCRD set, and a mapping that may be only a guess.
func (r *run) resolve(object *unstructured.Unstructured, version ...string) manifest.Object {
	kind := object.GroupVersionKind()
	served, _ := r.cluster.Mapper.RESTMapping(kind.GroupKind(), version...)
	plural, _ := meta.UnsafeGuessKindToResource(kind)
	mapping := cmp.Or(served, r.defined[kind], &meta.RESTMapping{Resource: plural, GroupVersionKind: kind, Scope: meta.RESTScopeNamespace})
	if mapping.Scope.Name() == meta.RESTScopeNameRoot {
		object.SetNamespace("")
	} else if object.GetNamespace() == "" {
		object.SetNamespace(r.namespace)
	}
	return manifest.Object{Unstructured: object, Mapping: mapping, AwaitsCRD: served == nil}
}

// objectsOf returns a revision's own objects, with the marks that Helm adds just before it writes. They are shared.
func (r *run) objectsOf(revision *history.Revision) ([]manifest.Object, error) {
	found, known := r.parsed[revision.Manifest]
	if !known {
		if found.objects, found.err = r.parse(revision.Manifest); found.err != nil {
			found.err = fmt.Errorf("cannot build the objects of %s: %w", r.Title(), found.err)
		}
		for _, object := range found.objects {
			object.SetLabels(labels.Merge(object.GetLabels(), labels.Set{managedByLabel: managedByHelm}))
			object.SetAnnotations(labels.Merge(object.GetAnnotations(), labels.Set{nameAnnotation: r.name, namespaceAnnotation: r.namespace}))
		}
		r.parsed[revision.Manifest] = found
	}
	return slices.Clone(found.objects), found.err
}

// leftBy lists what a revision, if any, may have left in the cluster. A revision may have failed for the very reason
// that its manifest cannot be built, so what cannot be built is left out.
func (r *run) leftBy(revision *history.Revision) []manifest.Object {
	if revision == nil {
		return nil
	}
	objects, _ := r.objectsOf(revision)
	for i, object := range objects {
		if object.AwaitsCRD {
			// The object outlives the removal of the API version through which it was written.
			objects[i] = r.resolve(object.Unstructured)
		}
	}
	return objects
}

func (r *run) leftByEach(revisions history.History) (all [][]manifest.Object) {
	for _, revision := range revisions {
		all = append(all, r.leftBy(revision))
	}
	return all
}

// objectsByRef finds what leftBy lists.
func (r *run) objectsByRef(revision *history.Revision) map[progress.Ref]*unstructured.Unstructured {
	byRef := map[progress.Ref]*unstructured.Unstructured{}
	for _, object := range r.leftBy(revision) {
		byRef[kube.RefOf(object.Unstructured)] = object.Unstructured
	}
	return byRef
}

// requireKinds makes sure that each object's kind is served, or is defined by a CRD of the revision being planned.
// It waits for a CRD in the cluster that is not established yet.
func (r *run) requireKinds(objects []manifest.Object) error {
	for i, object := range objects {
		if !object.AwaitsCRD {
			continue
		}
		kind := object.GroupVersionKind()
		if r.defined[kind] == nil {
			if _, err := r.writer.AwaitServed(kind, false); err != nil {
				return fmt.Errorf("%s: %w", kube.RefOf(object.Unstructured), err)
			}
		}
		objects[i] = r.resolve(object.Unstructured, kind.Version)
	}
	return nil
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

// A pick chooses among live objects.
type pick func(live *unstructured.Unstructured) bool

func none(*unstructured.Unstructured) bool { return false }

// among picks the live objects that a revision has. Nil has none.
func (r *run) among(revision *history.Revision) pick {
	objects := r.objectsByRef(revision)
	return func(live *unstructured.Unstructured) bool { return objects[kube.RefOf(live)] != nil }
}

// keeping sets what the dropped steps leave alone: what is not the release's, data that is not expendable, and what the
// caller knows to be older than the run. That is stricter than Helm, which deletes by name: a revision that failed early
// may name an object that it never wrote, or only took over.
func (r *run) keeping(dropped []*plan.Step, expendable, older pick) {
	good, first := r.store.History.LastGood(), map[progress.Ref]*history.Revision{}
	for _, revision := range slices.Backward(r.store.History.Base()) {
		for ref := range r.objectsByRef(revision) {
			first[ref] = revision
		}
	}
	keep := func(live *unstructured.Unstructured) error {
		switch since := first[kube.RefOf(live)]; {
		case !r.owns(live):
			return plan.ErrNotOurs
		case since != nil && since != good && history.Adopted(live, since.Stored.Created):
			return errors.New("the failed revision that has it did not create it")
		case plan.LosesData(live) && !expendable(live):
			return errors.New("deleting it could destroy data")
		case older(live):
			return errors.New("this run did not create it")
		}
		return nil
	}
	for _, step := range dropped {
		step.Keep = keep
	}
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
	before := history.Rendered{Release: old.Release, Objects: unstructuredOf(r.leftBy(old))}
	for _, step := range dropped {
		if step.Live != nil && (!step.Removes() || apply.OwnsClaims(step.Live)) {
			before.Kept = append(before.Kept, step.Ref())
		}
	}
	return history.Difference(before, history.Rendered{Release: next.Release, Objects: unstructuredOf(r.leftBy(next))})
}
