package manifest

import (
	"bytes"
	"cmp"
	"errors"
	"maps"
	"path/filepath"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	utilyaml "k8s.io/apimachinery/pkg/util/yaml"
	"k8s.io/cli-runtime/pkg/resource"
	"k8s.io/client-go/rest"
	"sigs.k8s.io/kustomize/api/konfig"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/spelling"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/yamlfile"
)

// decode has kubectl's builder read one document.
func (l *loader) decode(d *yamlfile.Document) ([]Object, error) {
	defer d.DropTree()
	if err := l.Check(d); err != nil {
		return nil, err
	}
	infos, err := resource.NewLocalBuilder().
		Unstructured().
		Stream(bytes.NewReader(d.Text()), d.Source.File).
		ContinueOnError(). // Otherwise it starts a goroutine for each document, whose stack is slow to grow.
		Do().
		Infos()
	if len(infos) > 1 {
		err = errors.New("the builder has found a separator that YAML does not have")
	}
	if err == nil && len(infos) == 0 {
		return nil, nil
	}
	if err == nil {
		return objectsIn(d, infos[0].Object.(runtime.Unstructured).UnstructuredContent(), nil)
	}
	// The builder's error has no line, and quotes the object, which may be a Secret. So the cause is looked for.
	var content any
	if err := utilyaml.Unmarshal(d.Text(), &content); err != nil {
		return nil, d.SyntaxError(err)
	}
	_, cause := objectsIn(d, content, nil)
	return nil, cmp.Or(cause, d.SyntaxError(err))
}

// objectsIn gives the object at a place in the document, or the items of the List there. The builder can flatten Lists
// too, but not nested ones, and it does not say which item an object was.
func objectsIn(d *yamlfile.Document, content any, within path) (objects []Object, _ error) {
	fields, isMap := content.(map[string]any)
	if !isMap {
		return nil, yamlfile.Errorf(d.Locate(within), "expected an object with apiVersion and kind, but found %s", describe(content))
	}
	object := Object{Unstructured: &unstructured.Unstructured{Object: fields}, Source: d.Locate(within), document: d, within: within}
	value, hasItems := fields["items"]
	if !hasItems || object.GetKind() == "" {
		return []Object{object}, object.checkIdentity()
	}
	items, _ := value.([]any)
	if len(items) == 0 && !strings.HasSuffix(object.GetKind(), "List") {
		return nil, object.invalid(path{"items"}, `kubectl takes an object with "items" for a List, but this is no list of objects`)
	}
	for i, item := range items {
		// The server prints the items of a PodList and the like without their kind.
		if typed, _ := item.(map[string]any); typed != nil && typed["kind"] == nil && typed["apiVersion"] == nil {
			typed["apiVersion"], typed["kind"] = object.GetAPIVersion(), strings.TrimSuffix(object.GetKind(), "List")
		}
		inner, err := objectsIn(d, item, within.Then("items", yamlfile.Item(i)))
		if err != nil {
			return nil, err
		}
		objects = append(objects, inner...)
	}
	return objects, nil
}

// checkIdentity checks what selecting and naming an object rely on.
func (o Object) checkIdentity() error {
	// The getters below hide a wrong type.
	for _, problem := range checkSchema(header, o.Object, nil, true) {
		if !problem.unknown {
			return o.invalid(problem.field, "%s", problem.text)
		}
	}
	if err := o.checkPurpose(); err != nil {
		return err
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
			return o.invalid(path{"metadata", field}, yamlfile.UnrenderedTemplate)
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
	kindless := o.GetKind() == ""
	namedAsKustomization := slices.Contains(konfig.RecognizedKustomizationFileNames(), name)
	switch {
	case o.GroupVersionKind().Group == "kustomize.config.k8s.io",
		o.GetKind() == "Kustomization" && o.GetAPIVersion() == "",
		kindless && listsResources,
		kindless && namedAsKustomization:
		return yamlfile.Errorf(o.Source, "this is a Kustomization; pass its directory to -k instead of -f")
	case kindless && name == "Chart.yaml":
		return yamlfile.Errorf(o.Source, `this is a Helm chart; use "helm rollout-watch upgrade --install", or pipe "helm template" to -f -`)
	}
	return nil
}

// missing reports a required field, pointing at a key that may have been meant for it.
func (o Object) missing(parent path, name string) error {
	field := parent.Then(name)
	found, _, _ := unstructured.NestedFieldNoCopy(o.Object, parent...)
	siblings, _ := found.(map[string]any)
	if meant := spelling.Closest(name, slices.Collect(maps.Keys(siblings))); meant != "" && meant != name {
		return o.invalid(parent.Then(meant), "%s is missing; did you mean %q where it says %q?", field, name, meant)
	}
	return o.invalid(field, "%s is missing", field)
}
