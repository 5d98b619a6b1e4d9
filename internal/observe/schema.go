package observe

import (
	"context"
	"maps"
	"regexp"
	"slices"

	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/health"
)

// StatusSchema is what the definition of a custom kind says about its status.
type StatusSchema int

const (
	// NoStatus says that its objects cannot have one.
	NoStatus StatusSchema = iota
	// UndeclaredStatus says that there is no sign of one, though its objects could have any field.
	UndeclaredStatus
	// OtherStatus has no field that says how an object is doing.
	OtherStatus
	// OpenStatus may have such a field.
	OpenStatus
	// SummaryStatus declares one, such as conditions or phase, in the schema or in a printer column.
	SummaryStatus
)

const preservesUnknownFields = "x-kubernetes-preserve-unknown-fields"

var statusField = regexp.MustCompile(`^\.status\.(\w+)`)

// StatusSchema reads a kind's CRD. For a user who may not, and for a kind that has none, it goes by the status subresource.
func (o *Observer) StatusSchema(ctx context.Context, kind schema.GroupVersionKind) StatusSchema {
	mapping, err := o.mapping(ctx, kind, true)
	if err != nil {
		return OpenStatus
	}
	var crd *unstructured.Unstructured
	crds := schema.GroupVersionResource{Group: "apiextensions.k8s.io", Version: "v1", Resource: "customresourcedefinitions"}
	if retry(ctx, func() (err error) {
		crd, err = o.cluster.Dynamic.Resource(crds).Get(ctx, mapping.Resource.GroupResource().String(), metav1.GetOptions{})
		return err
	}) != nil {
		return o.statusBySubresource(mapping)
	}
	versions, _, _ := unstructured.NestedSlice(crd.Object, "spec", "versions")
	for _, item := range versions {
		if version, _ := item.(map[string]any); version["name"] == kind.Version {
			return statusOfVersion(kind.Kind, version)
		}
	}
	return UndeclaredStatus
}

func statusOfVersion(kind string, version map[string]any) StatusSchema {
	root := nestedMap(version, "schema", "openAPIV3Schema")
	status := nestedMap(root, "properties", "status")
	hasSubresource := nestedMap(version, "subresources", "status") != nil
	takesAnyField := root == nil || root[preservesUnknownFields] == true
	fields := slices.Collect(maps.Keys(nestedMap(status, "properties")))
	columns, _ := version["additionalPrinterColumns"].([]any)
	for _, item := range columns {
		column, _ := item.(map[string]any)
		path, _ := column["jsonPath"].(string)
		if field := statusField.FindStringSubmatch(path); field != nil {
			fields = append(fields, field[1])
		}
	}
	switch {
	case status == nil && !hasSubresource && !takesAnyField:
		return NoStatus
	case slices.ContainsFunc(fields, func(field string) bool { return health.IsSummaryField(kind, field) }):
		return SummaryStatus
	case status[preservesUnknownFields] == true, slices.ContainsFunc(fields, health.IsDetailField):
		return OpenStatus
	case status != nil, !takesAnyField:
		return OtherStatus
	case hasSubresource:
		return OpenStatus
	}
	return UndeclaredStatus
}

func nestedMap(fields map[string]any, path ...string) map[string]any {
	value, _, _ := unstructured.NestedFieldNoCopy(fields, path...)
	nested, _ := value.(map[string]any)
	return nested
}

func (o *Observer) statusBySubresource(mapping *meta.RESTMapping) StatusSchema {
	resources, err := o.cluster.Discovery.ServerResourcesForGroupVersion(mapping.Resource.GroupVersion().String())
	if err != nil {
		return OpenStatus
	}
	for _, served := range resources.APIResources {
		if served.Name == mapping.Resource.Resource+"/status" {
			return OpenStatus
		}
	}
	return UndeclaredStatus
}
