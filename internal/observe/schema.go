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
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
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
	if retry(ctx, func() (err error) {
		crd, err = o.cluster.Dynamic.Resource(kube.Definitions).Get(ctx, mapping.Resource.GroupResource().String(), metav1.GetOptions{})
		return err
	}) != nil {
		return o.statusBySubresource(mapping)
	}
	for _, version := range kinds.FieldsOf(crd).List("spec", "versions") {
		if version.Text("name") == kind.Version {
			return statusOfVersion(kind.Kind, version)
		}
	}
	return UndeclaredStatus
}

func statusOfVersion(kind string, version kinds.Fields) StatusSchema {
	root := version.Part("schema", "openAPIV3Schema")
	status := root.Part("properties", "status")
	hasSubresource := version.Part("subresources", "status") != nil
	takesAnyField := root == nil || root.Is(preservesUnknownFields)
	fields := slices.Collect(maps.Keys(status.Part("properties")))
	for _, column := range version.List("additionalPrinterColumns") {
		if field := statusField.FindStringSubmatch(column.Text("jsonPath")); field != nil {
			fields = append(fields, field[1])
		}
	}
	switch {
	case status == nil && !hasSubresource && !takesAnyField:
		return NoStatus
	case slices.ContainsFunc(fields, func(field string) bool { return health.IsSummaryField(kind, field) }):
		return SummaryStatus
	case status.Is(preservesUnknownFields), slices.ContainsFunc(fields, health.IsDetailField):
		return OpenStatus
	case status != nil, !takesAnyField:
		return OtherStatus
	case hasSubresource:
		return OpenStatus
	}
	return UndeclaredStatus
}

func (o *Observer) statusBySubresource(mapping *meta.RESTMapping) StatusSchema {
	resources, err := o.cluster.Discovery.ServerResourcesForGroupVersion(mapping.Resource.GroupVersion().String())
	isStatus := func(served metav1.APIResource) bool { return served.Name == mapping.Resource.Resource+"/status" }
	if err != nil || slices.ContainsFunc(resources.APIResources, isStatus) {
		return OpenStatus
	}
	return UndeclaredStatus
}
