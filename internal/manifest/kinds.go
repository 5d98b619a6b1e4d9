package manifest

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/version"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/yamlfile"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

var (
	crdKind     = apiextensionsv1.Kind("CustomResourceDefinition")
	crdResource = apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions")
)

// kindInfo is what the server and the input's CRDs make of a kind.
type kindInfo struct {
	// mapping is nil for an unknown kind.
	mapping   *meta.RESTMapping
	awaitsCRD bool
	// schema is nil if only the server knows the fields.
	schema *jsonSchema
	// mistake says what is wrong with an unknown kind, and field where.
	mistake, field string
}

// kindsDefinedBy is empty for an object that is no CRD, and for a malformed one, which its own check reports.
func kindsDefinedBy(object *unstructured.Unstructured) map[schema.GroupVersionKind]kindInfo {
	var crd apiextensionsv1.CustomResourceDefinition
	if object.GroupVersionKind().GroupKind() != crdKind || runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &crd) != nil {
		return nil
	}
	defined := map[schema.GroupVersionKind]kindInfo{}
	for _, version := range crd.Spec.Versions {
		kind := schema.GroupVersionKind{Group: crd.Spec.Group, Version: version.Name, Kind: crd.Spec.Names.Kind}
		info := kindInfo{mapping: newMapping(kind, crd.Spec.Names.Plural, crd.Spec.Scope != apiextensionsv1.ClusterScoped), awaitsCRD: true}
		if version.Schema != nil && version.Schema.OpenAPIV3Schema != nil && !crd.Spec.PreserveUnknownFields {
			info.schema = version.Schema.OpenAPIV3Schema
			info.schema.XEmbeddedResource = true
		}
		if version.Served {
			defined[kind] = info
		}
	}
	return defined
}

// DefinedKinds maps the kinds that the CRDs among some objects serve.
func DefinedKinds(objects []Object) map[schema.GroupVersionKind]*meta.RESTMapping {
	mappings := map[schema.GroupVersionKind]*meta.RESTMapping{}
	for _, object := range objects {
		for kind, info := range kindsDefinedBy(object.Unstructured) {
			mappings[kind] = info.mapping
		}
	}
	return mappings
}

// lookUp finds the kind of an object. It waits if the kind's CRD is in the cluster, but not established yet.
func (r *resolver) lookUp(ctx context.Context, object Object) (kindInfo, error) {
	kind := object.GroupVersionKind()
	// A CRD in the input replaces the server's before any of its objects is written, so its schema counts.
	info, inInput := r.defined[kind]
	served, err := r.served(kind)
	if served == nil && err == nil && !inInput && !r.NamesOnly && !isBuiltIn(kind.Group) {
		if _, err := r.cluster.AwaitDefinition(ctx, kind, r.Note); err != nil {
			return info, err
		}
		served, err = r.served(kind)
	}
	if err != nil && !inInput {
		return info, progress.Errorf(progress.Errored, "%s: the cluster's API for %s is unavailable, so %s cannot be used now: %s",
			yamlfile.Where(object.Source), kind.GroupVersion(), kind.Kind, kube.Reason(err))
	}
	switch {
	case served == nil && !inInput:
		return r.explain(ctx, kind), nil
	case served != nil, r.NamesOnly:
		info.mapping, info.awaitsCRD = served, false
	}
	if !inInput && !r.NamesOnly {
		info.schema, err = r.servedSchema(ctx, served)
		return info, err
	}
	return info, nil
}

// servedSchema is that of a built-in kind, or of the cluster's CRD.
func (r *resolver) servedSchema(ctx context.Context, mapping *meta.RESTMapping) (*jsonSchema, error) {
	if compiled := builtInSchema(mapping.GroupVersionKind); compiled != nil || r.Validate == Ignore {
		return compiled, nil
	}
	live, err := r.cluster.Dynamic.Resource(crdResource).Get(ctx, mapping.Resource.GroupResource().String(), metav1.GetOptions{})
	switch {
	case err == nil:
		return kindsDefinedBy(live)[mapping.GroupVersionKind].schema, nil
	case kube.Transient(err), ctx.Err() != nil:
		return nil, err
	}
	return nil, nil // It is an aggregated API, or we may not read CRDs.
}

// served is nil if the server does not have the kind. It asks discovery directly: a RESTMapper accepts kinds in lower
// case, which the server then refuses, and cannot tell a group that is down from one that does not exist.
func (r *resolver) served(kind schema.GroupVersionKind) (*meta.RESTMapping, error) {
	list, err := r.cluster.Discovery.ServerResourcesForGroupVersion(kind.GroupVersion().String())
	if errors.Is(err, memory.ErrCacheNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, err
	}
	for _, resource := range list.APIResources {
		if resource.Kind == kind.Kind && !strings.Contains(resource.Name, "/") {
			return newMapping(kind, resource.Name, resource.Namespaced), nil
		}
	}
	return nil, nil
}

func newMapping(kind schema.GroupVersionKind, resource string, namespaced bool) *meta.RESTMapping {
	mapping := &meta.RESTMapping{GroupVersionKind: kind, Resource: kind.GroupVersion().WithResource(resource), Scope: meta.RESTScopeRoot}
	if namespaced {
		mapping.Scope = meta.RESTScopeNamespace
	}
	return mapping
}

// candidates lists the kinds that an unknown one may stand for: those of its group, the input's first, and the
// preferred version before the others.
func (r *resolver) candidates(unknown schema.GroupVersionKind) []schema.GroupVersionKind {
	all := slices.Collect(maps.Keys(r.defined))
	slices.SortFunc(all, func(a, b schema.GroupVersionKind) int {
		return version.CompareKubeAwareVersionStrings(b.Version, a.Version)
	})
	_, lists, _ := r.cluster.Discovery.ServerGroupsAndResources() // A group that is down only lacks from the suggestions.
	for _, list := range lists {
		for _, resource := range list.APIResources {
			if !strings.Contains(resource.Name, "/") {
				all = append(all, schema.FromAPIVersionAndKind(list.GroupVersion, resource.Kind))
			}
		}
	}
	var inGroup, builtIn []schema.GroupVersionKind
	for _, known := range all {
		if strings.EqualFold(known.Group, unknown.Group) {
			inGroup = append(inGroup, known)
		} else if isBuiltIn(unknown.Group) && isBuiltIn(known.Group) { // Built-in kinds have moved between groups.
			builtIn = append(builtIn, known)
		}
	}
	return append(inGroup, builtIn...)
}

// explain says what is wrong with a kind that neither the server nor the input has.
func (r *resolver) explain(ctx context.Context, kind schema.GroupVersionKind) kindInfo {
	var names []string
	for _, candidate := range r.candidates(kind) {
		if candidate.Kind == kind.Kind {
			return kindInfo{field: "apiVersion", mistake: fmt.Sprintf("%s; use apiVersion %s", notServed(kind), candidate.GroupVersion())}
		}
		names = append(names, candidate.Kind)
	}
	mistake := fmt.Sprintf("unknown kind %q in %s", kind.Kind, kind.GroupVersion())
	switch suggestion := didYouMean(kind.Kind, names); {
	case kind.Kind == "PodSecurityPolicy":
		mistake = "PodSecurityPolicy was removed in Kubernetes 1.25; its successor is Pod Security Admission"
	case scheme.Scheme.Recognizes(kind):
		mistake = notServed(kind)
	case suggestion != "" || isBuiltIn(kind.Group):
		mistake += suggestion
	case r.NamesOnly:
		return kindInfo{} // Its objects have gone with its CRD.
	default:
		mistake += "; " + r.whereIsCRD(ctx, kind)
	}
	return kindInfo{field: "kind", mistake: mistake}
}

// whereIsCRD looks for a kind's CRD in the subfolders that were left out.
func (r *resolver) whereIsCRD(ctx context.Context, kind schema.GroupVersionKind) string {
	for _, folder := range r.Shallow {
		if info, err := os.Stat(folder); err != nil || !info.IsDir() {
			continue
		}
		objects, _ := kube.Abandonable(ctx, "looking for a CRD", func() ([]Object, error) { return objectsAt(ctx, folder), nil })
		for _, object := range objects {
			_, defines := kindsDefinedBy(object.Unstructured)[kind]
			if file := object.Source.File; defines && filepath.Dir(file) != filepath.Clean(folder) {
				return fmt.Sprintf("its CustomResourceDefinition is in %s, and subfolders are read only with -R", file)
			}
		}
	}
	return "install its CustomResourceDefinition first, or add it to the input"
}

// isBuiltIn counts every group without a dot, which a CRD cannot have.
func isBuiltIn(group string) bool {
	return scheme.Scheme.IsGroupRegistered(group) || group == kinds.CRD.Group || !strings.Contains(group, ".")
}

func notServed(kind schema.GroupVersionKind) string {
	text := fmt.Sprintf("the cluster has no %s in %s", kind.Kind, kind.GroupVersion())
	object, _ := scheme.Scheme.New(kind)
	// The date is only a plan for an alpha version, and a beta version may merely be switched off.
	if old, ok := object.(interface{ APILifecycleRemoved() (major, minor int) }); ok && strings.Contains(kind.Version, "beta") {
		major, minor := old.APILifecycleRemoved()
		text += fmt.Sprintf(" (removed as of Kubernetes %d.%d)", major, minor)
	}
	return text
}
