package manifest

import (
	"cmp"
	"context"
	"encoding/json"
	"maps"
	"reflect"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/extract"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/yamlfile"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Resolve maps each object to its resource, fills in its namespace, drops exact repeats, and checks its fields and
// annotations. It stores nothing in the cluster. After a transient error it may be called again with the same objects.
func Resolve(ctx context.Context, c *kube.Cluster, objects []Object, options Options) ([]Object, error) {
	options.Validate = cmp.Or(options.Validate, Strict)
	r := resolver{Options: options, cluster: c, defined: map[schema.GroupVersionKind]kindInfo{}, kinds: map[schema.GroupVersionKind]kindInfo{}}
	for _, object := range objects {
		maps.Copy(r.defined, kindsDefinedBy(object.Unstructured))
	}
	r.reportDocuments(objects)
	objects, err := r.mapKinds(ctx, objects)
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
		r.Warn(warning.Error())
	}
	if err := joinProblems(r.problems); err != nil {
		return nil, err
	}
	return objects, nil
}

type resolver struct {
	Options
	cluster *kube.Cluster
	// defined has the kinds of the input's CRDs, and kinds those of its objects.
	defined, kinds map[schema.GroupVersionKind]kindInfo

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
	var previous *yamlfile.Document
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

// mapKinds returns the objects whose kind is known.
func (r *resolver) mapKinds(ctx context.Context, objects []Object) (mapped []Object, err error) {
	for _, object := range objects {
		info, known := r.kinds[object.GroupVersionKind()]
		if !known {
			if info, err = r.lookUp(ctx, object); err != nil {
				return nil, err
			}
			r.kinds[object.GroupVersionKind()] = info
		}
		if info.mistake != "" {
			r.problems = append(r.problems, object.invalid(path{info.field}, "%s", info.mistake))
			continue
		}
		object.Mapping, object.AwaitsCRD = info.mapping, info.awaitsCRD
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

// stripExport removes what the server set from an object that "kubectl get" printed. Those fields describe one
// object at one time, so a write that carries them conflicts. Any other object is left as kubectl would send it,
// even with a resourceVersion, which on its own asks for that conflict.
func stripExport(object *unstructured.Unstructured) {
	created := object.GetCreationTimestamp()
	versionAndStatus := object.GetResourceVersion() != "" && object.Object["status"] != nil
	exported := object.GetUID() != "" || !created.IsZero() || versionAndStatus
	if !exported {
		return
	}
	switch object.GroupVersionKind().GroupKind() {
	case schema.GroupKind{Kind: "Service"}:
		stripAllocatedAddress(object)
	case schema.GroupKind{Group: batchv1.GroupName, Kind: "Job"}:
		stripGeneratedSelector(object)
	}
	remove(object, nil, "status")
	remove(object, path{"metadata"}, "uid", "resourceVersion", "generation", "creationTimestamp", "deletionTimestamp",
		"deletionGracePeriodSeconds", "selfLink", "managedFields")
	remove(object, path{"metadata", "annotations"}, corev1.LastAppliedConfigAnnotation,
		"deployment.kubernetes.io/revision", appsv1.DeprecatedTemplateGeneration)
	if len(object.GetAnnotations()) == 0 {
		remove(object, path{"metadata"}, "annotations")
	}
	// Older servers print a null here, which would make every apply a change.
	if stamp, found, _ := unstructured.NestedFieldNoCopy(object.Object, "spec", "template", "metadata", "creationTimestamp"); found && stamp == nil {
		remove(object, path{"spec", "template", "metadata"}, "creationTimestamp")
	}
}

// stripAllocatedAddress removes a Service's address only when the last apply proves that nobody chose it.
func stripAllocatedAddress(object *unstructured.Unstructured) {
	var applied corev1.Service
	if json.Unmarshal([]byte(object.GetAnnotations()[corev1.LastAppliedConfigAnnotation]), &applied) != nil {
		return
	}
	address, _, _ := unstructured.NestedString(object.Object, "spec", "clusterIP")
	if applied.Spec.ClusterIP == "" && len(applied.Spec.ClusterIPs) == 0 && address != corev1.ClusterIPNone {
		remove(object, path{"spec"}, "clusterIP", "clusterIPs")
	}
}

// stripGeneratedSelector removes the old Job's UID, with which the server refuses a new one.
func stripGeneratedSelector(object *unstructured.Unstructured) {
	if manual, _, _ := unstructured.NestedBool(object.Object, "spec", "manualSelector"); manual {
		return
	}
	remove(object, path{"spec"}, "selector")
	for _, labels := range []path{{"metadata", "labels"}, {"spec", "template", "metadata", "labels"}} {
		remove(object, labels, batchv1.ControllerUidLabel, "controller-uid")
	}
}

func remove(object *unstructured.Unstructured, parent path, names ...string) {
	for _, name := range names {
		unstructured.RemoveNestedField(object.Object, parent.Then(name)...)
	}
}
