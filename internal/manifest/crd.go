package manifest

import (
	"maps"

	apiextensionsv1 "k8s.io/apiextensions-apiserver/pkg/apis/apiextensions/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

var crdResource = apiextensionsv1.SchemeGroupVersion.WithResource("customresourcedefinitions")

// definition is a CustomResourceDefinition's spec.
type definition apiextensionsv1.CustomResourceDefinitionSpec

// definitionOf is nil for any other object, and for a malformed CRD, which its own check reports.
func definitionOf(object *unstructured.Unstructured) *definition {
	var crd apiextensionsv1.CustomResourceDefinition
	if object.GroupVersionKind().GroupKind() != crdKind || runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &crd) != nil {
		return nil
	}
	return (*definition)(&crd.Spec)
}

func (d *definition) kind() schema.GroupKind {
	return schema.GroupKind{Group: d.Group, Kind: d.Names.Kind}
}

func (d *definition) servedVersions() []string {
	var names []string
	for _, version := range d.Versions {
		if version.Served {
			names = append(names, version.Name)
		}
	}
	return names
}

func (d *definition) shape(versionName string) *shape {
	for _, version := range d.Versions {
		if version.Name == versionName && version.Schema != nil && version.Schema.OpenAPIV3Schema != nil {
			root := *version.Schema.OpenAPIV3Schema
			root.XEmbeddedResource = true
			if d.PreserveUnknownFields {
				return &shape{fields: header.fields, open: true}
			}
			return shapeOfSchema(&root, false)
		}
	}
	return nil
}

// shapeOfSchema follows the server's rules for pruning: what it would prune is unknown. A list that preserves
// unknown fields passes that on to its items.
func shapeOfSchema(props *apiextensionsv1.JSONSchemaProps, preserve bool) *shape {
	preserve = preserve || props.XPreserveUnknownFields != nil && *props.XPreserveUnknownFields
	s := &shape{fields: map[string]*shape{}, open: preserve}
	if _, known := kindNames[props.Type]; known {
		s.kind = props.Type
	}
	for name, property := range props.Properties {
		s.fields[name] = shapeOfSchema(&property, false)
	}
	if props.XEmbeddedResource {
		maps.Copy(s.fields, header.fields)
	}
	if props.Items != nil && props.Items.Schema != nil {
		s.element = shapeOfSchema(props.Items.Schema, preserve)
	}
	if others := props.AdditionalProperties; others != nil {
		if s.open = true; others.Schema != nil {
			s.element = shapeOfSchema(others.Schema, false)
		}
	}
	return s
}
