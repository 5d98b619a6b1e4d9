package manifest

import (
	"errors"
	"fmt"
	"slices"
	"strings"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// catalog knows the kinds that the server has, and those that the input's CRDs add. It asks discovery directly:
// a RESTMapper accepts kinds in lower case, which the server then refuses, and cannot tell a group that is down
// from one that does not exist.
type catalog struct {
	discovery discovery.DiscoveryInterface
	defined   map[schema.GroupKind]*apiextensionsv1.CustomResourceDefinitionSpec
}

func newCatalog(client discovery.DiscoveryInterface, objects []Object) catalog {
	c := catalog{discovery: client, defined: map[schema.GroupKind]*apiextensionsv1.CustomResourceDefinitionSpec{}}
	for _, object := range objects {
		if crd := definitionOf(object.Unstructured); crd != nil {
			c.defined[schema.GroupKind{Group: crd.Group, Kind: crd.Names.Kind}] = crd
		}
	}
	return c
}

// definitionOf is nil for an object that is no CRD, and for a malformed one, which its own check reports.
func definitionOf(object *unstructured.Unstructured) *apiextensionsv1.CustomResourceDefinitionSpec {
	var crd apiextensionsv1.CustomResourceDefinition
	if object.GroupVersionKind().GroupKind() != kinds.CRD || runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &crd) != nil {
		return nil
	}
	return &crd.Spec
}

func servedVersions(crd *apiextensionsv1.CustomResourceDefinitionSpec) (names []string) {
	for _, version := range crd.Versions {
		if version.Served {
			names = append(names, version.Name)
		}
	}
	return names
}

// served is nil if the server does not have the kind.
func (c catalog) served(kind schema.GroupVersionKind) (*meta.RESTMapping, error) {
	list, err := c.discovery.ServerResourcesForGroupVersion(kind.GroupVersion().String())
	if errors.Is(err, memory.ErrCacheNotFound) {
		return nil, nil
	}
	if err != nil {
		return nil, progress.Errorf(progress.Errored, "the cluster's API for %s is unavailable, so %s cannot be used now: %s",
			kind.GroupVersion(), kind.Kind, kube.Reason(err))
	}
	for _, resource := range list.APIResources {
		if resource.Kind == kind.Kind && !strings.Contains(resource.Name, "/") {
			return newMapping(kind, resource.Name, resource.Namespaced), nil
		}
	}
	return nil, nil
}

// definedInInput is nil if no CRD in the input has the kind.
func (c catalog) definedInInput(kind schema.GroupVersionKind) *meta.RESTMapping {
	crd := c.defined[kind.GroupKind()]
	if crd == nil || !slices.Contains(servedVersions(crd), kind.Version) {
		return nil
	}
	return newMapping(kind, crd.Names.Plural, crd.Scope != apiextensionsv1.ClusterScoped)
}

func newMapping(kind schema.GroupVersionKind, resource string, namespaced bool) *meta.RESTMapping {
	mapping := &meta.RESTMapping{GroupVersionKind: kind, Resource: kind.GroupVersion().WithResource(resource), Scope: meta.RESTScopeRoot}
	if namespaced {
		mapping.Scope = meta.RESTScopeNamespace
	}
	return mapping
}

// all lists the known kinds, the input's first, and each group's preferred version before its others.
func (c catalog) all() []schema.GroupVersionKind {
	var kinds []schema.GroupVersionKind
	for kind, crd := range c.defined {
		for _, version := range servedVersions(crd) {
			kinds = append(kinds, kind.WithVersion(version))
		}
	}
	_, lists, _ := c.discovery.ServerGroupsAndResources() // A group that is down only lacks from the suggestions.
	for _, list := range lists {
		for _, resource := range list.APIResources {
			if !strings.Contains(resource.Name, "/") {
				kinds = append(kinds, schema.FromAPIVersionAndKind(list.GroupVersion, resource.Kind))
			}
		}
	}
	return kinds
}

// mistake is what is wrong with a kind that the server does not have.
type mistake struct {
	field string
	text  string
	// lacksCRD says that the kind may well be right, on a cluster that has its CRD.
	lacksCRD bool
}

func (c catalog) explain(kind schema.GroupVersionKind) mistake {
	var inGroup, builtIn []schema.GroupVersionKind
	for _, known := range c.all() {
		if strings.EqualFold(known.Group, kind.Group) {
			inGroup = append(inGroup, known)
		}
		if isBuiltIn(known.Group) {
			builtIn = append(builtIn, known)
		}
	}
	candidates := inGroup
	// Built-in kinds have moved between groups. A custom resource that shares a name with one is no such thing.
	if isBuiltIn(kind.Group) {
		candidates = append(candidates, builtIn...)
	}
	var names []string
	for _, candidate := range candidates {
		if candidate.Kind == kind.Kind {
			return mistake{field: "apiVersion", text: fmt.Sprintf("%s; use apiVersion %s", notServed(kind), candidate.GroupVersion())}
		}
		names = append(names, candidate.Kind)
	}
	unknown := fmt.Sprintf("unknown kind %q in %s", kind.Kind, kind.GroupVersion())
	switch suggestion := didYouMean(kind.Kind, names); {
	case kind.Kind == "PodSecurityPolicy":
		return mistake{field: "kind", text: "PodSecurityPolicy was removed in Kubernetes 1.25; its successor is Pod Security Admission"}
	case scheme.Scheme.Recognizes(kind):
		return mistake{field: "kind", text: notServed(kind)}
	case suggestion != "" || isBuiltIn(kind.Group):
		return mistake{field: "kind", text: unknown + suggestion}
	}
	return mistake{field: "kind", text: unknown + "; install its CustomResourceDefinition first, or add it to the input (subfolders are read only with -R)", lacksCRD: true}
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
