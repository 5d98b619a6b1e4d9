package manifest

import (
	"maps"
	"path/filepath"
	"reflect"
	"slices"
	"strings"

	yaml "go.yaml.in/yaml/v3"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/kustomize/api/konfig"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/spelling"
)

// objects gives the object that a value is, or the objects of a List, however deeply Lists are nested.
func (d *document) objects(value any, node *yaml.Node, within path) ([]Object, error) {
	fields, ok := value.(map[string]any)
	if !ok {
		return nil, invalid(d.at(node.Line), "expected an object with apiVersion and kind, but found %s", describe(value))
	}
	object := Object{Unstructured: &unstructured.Unstructured{Object: fields}, Source: d.at(node.Line), document: d, within: within}
	items, isList := fields["items"].([]any)
	if _, hasItems := fields["items"]; hasItems && fields["items"] == nil {
		isList = strings.HasSuffix(object.GetKind(), "List")
	}
	if !isList || object.GetKind() == "" {
		return []Object{object}, object.checkIdentity()
	}

	var objects []Object
	_, itemNodes := child(node, "items")
	for i, item := range items {
		// The server leaves the kind out of the items of a PodList and the like.
		if fields, ok := item.(map[string]any); ok && fields["kind"] == nil && fields["apiVersion"] == nil && object.GetKind() != "List" {
			fields["apiVersion"], fields["kind"] = object.GetAPIVersion(), strings.TrimSuffix(object.GetKind(), "List")
		}
		itemNode := node
		if itemNodes != nil && i < len(itemNodes.Content) {
			itemNode = itemNodes.Content[i]
		}
		inner, err := d.objects(item, itemNode, append(within.clone(), "items", position(i)))
		if err != nil {
			return nil, err
		}
		objects = append(objects, inner...)
	}
	return objects, nil
}

// header is the part that objects of every kind have.
var header = shapeOfType(reflect.TypeFor[metav1.PartialObjectMetadata]())

// checkIdentity checks what selecting and naming an object rely on.
func (o Object) checkIdentity() error {
	if err := o.checkPurpose(); err != nil {
		return err
	}
	for _, complaint := range header.check(o.Object) {
		if !complaint.unknown {
			return o.invalid(complaint.field, "%s", complaint.text)
		}
	}
	switch {
	case o.GetAPIVersion() == "":
		return o.missing(nil, "apiVersion")
	case o.GetKind() == "":
		return o.missing(nil, "kind")
	case o.Object["metadata"] == nil:
		return o.missing(nil, "metadata")
	case o.GetName() == "" && o.GetGenerateName() == "":
		return o.missing(path{"metadata"}, "name")
	}
	if version, err := schema.ParseGroupVersion(o.GetAPIVersion()); err != nil || version.Version == "" {
		return o.invalid(path{"apiVersion"}, `apiVersion %q is malformed; write it like "v1" or "apps/v1"`, o.GetAPIVersion())
	}
	for _, field := range []string{"name", "namespace"} {
		name, _, _ := unstructured.NestedString(o.Object, "metadata", field)
		if strings.Contains(name, "{{") {
			return o.invalid(path{"metadata", field}, unrenderedTemplate)
		}
		if reasons := rest.IsValidPathSegmentName(name); len(reasons) > 0 {
			return o.invalid(path{"metadata", field}, "metadata.%s %s", field, reasons[0])
		}
	}
	return nil
}

// checkPurpose recognises the files that lie among manifests, but are for another tool.
func (o Object) checkPurpose() error {
	name := filepath.Base(o.Source.File)
	_, listsResources := o.Object["resources"].([]any)
	switch kindless := o.GetKind() == ""; {
	case o.GroupVersionKind().Group == "kustomize.config.k8s.io",
		o.GetKind() == "Kustomization" && o.GetAPIVersion() == "",
		kindless && (listsResources || slices.Contains(konfig.RecognizedKustomizationFileNames(), name)):
		return invalid(o.Source, "this is a Kustomization; pass its directory to -k instead of -f")
	case kindless && name == "Chart.yaml":
		return invalid(o.Source, `this is a Helm chart; use "helm rollout-watch upgrade --install", or pipe "helm template" to -f -`)
	}
	return nil
}

// missing reports a required field, pointing at a key that may have been meant for it.
func (o Object) missing(parent path, name string) error {
	field := append(parent.clone(), name)
	found, _, _ := unstructured.NestedFieldNoCopy(o.Object, parent...)
	siblings, _ := found.(map[string]any)
	if meant := spelling.Closest(name, slices.Collect(maps.Keys(siblings))); meant != "" && meant != name {
		return o.invalid(append(parent.clone(), meant), "%s is missing; did you mean %q where it says %q?", field, name, meant)
	}
	return o.invalid(field, "%s is missing", field)
}
