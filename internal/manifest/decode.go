package manifest

import (
	"bytes"
	"encoding/json"
	"slices"
	"strings"

	yaml "go.yaml.in/yaml/v3"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	utiljson "k8s.io/apimachinery/pkg/util/json"
	"k8s.io/cli-runtime/pkg/resource"
	kubeyaml "sigs.k8s.io/yaml"
)

// decode has kubectl's builder read the document and flatten its Lists, and tells each object where it came from.
// The root is nil for the rare JSON that YAML cannot express, whose lines are then lost.
func (d *document) decode(root *yaml.Node) ([]Object, error) {
	places, nested := placesOf(root, nil)
	hasLines := root != nil
	text := d.validText()
	if nested {
		var err error
		if text, err = d.asOneList(places); err != nil {
			return nil, err
		}
	}
	infos, err := resource.NewLocalBuilder().
		Unstructured().
		Stream(bytes.NewReader(text), d.source.File).
		Flatten().
		ContinueOnError(). // Otherwise it starts a goroutine for each document, whose stack is slow to grow.
		Do().
		Infos()
	if !hasLines {
		places = slices.Repeat([]place{{line: 1}}, max(1, len(infos)))
	}
	dropped := hasLines && len(infos) != len(places)
	if err != nil || dropped {
		// The builder's error has no line, and it quotes the object, which may be a Secret.
		return nil, d.explainRefusal(places)
	}

	objects := make([]Object, len(infos))
	for i, info := range infos {
		objects[i] = d.object(info.Object.(*unstructured.Unstructured), places[i])
		check := objects[i].checkIdentity
		if isItem := len(places[i].within) > 0; isItem || !hasLines {
			check = objects[i].checkTypesAndIdentity // The builder checks the types only at the root.
		}
		if err := check(); err != nil {
			return nil, err
		}
	}
	return objects, nil
}

func (d *document) object(content *unstructured.Unstructured, at place) Object {
	return Object{Unstructured: content, Source: d.at(at.line), document: d, within: at.within}
}

// place is where a document has an object: at its root, or as an item of a List.
type place struct {
	line   int
	within path
}

// placesOf lists the places in a value, in order, and says whether it is a List that holds a List.
func placesOf(node *yaml.Node, within path) (places []place, nested bool) {
	if node == nil || node.IsZero() {
		return nil, false
	}
	if node.Tag == "!!null" && len(within) == 0 {
		return nil, false
	}
	items, isList := itemsOf(node)
	if !isList {
		return []place{{line: node.Line, within: within}}, false
	}
	for i, item := range items {
		inner, _ := placesOf(item, within.then("items", position(i)))
		places = append(places, inner...)
		if _, isList := itemsOf(item); isList {
			nested = true
		}
	}
	return places, nested
}

func itemsOf(node *yaml.Node) (items []*yaml.Node, isList bool) {
	_, kind := child(node, "kind")
	_, list := child(node, "items")
	if kind == nil || list == nil {
		return nil, false
	}
	if list.Kind == yaml.AliasNode {
		list = list.Alias
	}
	if list.Kind == yaml.SequenceNode {
		return list.Content, true
	}
	return nil, list.Tag == "!!null" && strings.HasSuffix(kind.Value, "List")
}

// asOneList rewrites nested Lists, which the builder refuses, as one.
func (d *document) asOneList(places []place) ([]byte, error) {
	root, err := d.value()
	if err != nil {
		return nil, err
	}
	items := make([]any, len(places))
	for i, at := range places {
		items[i] = at.valueIn(root)
	}
	return json.Marshal(map[string]any{"apiVersion": "v1", "kind": "List", "items": items})
}

// value is the document as plain data, for the cases in which the builder gives none.
func (d *document) value() (root any, err error) {
	encoded := d.validText()
	if !d.isJSON {
		if encoded, err = kubeyaml.YAMLToJSON(encoded); err != nil {
			return nil, d.syntaxError(err)
		}
	}
	if utiljson.Unmarshal(encoded, &root) != nil {
		return nil, invalid(d.source, "the document holds a number that is out of range")
	}
	return root, nil
}

// explainRefusal finds the line and the cause for which the builder did not take the document.
func (d *document) explainRefusal(places []place) error {
	root, err := d.value()
	if err != nil {
		return err
	}
	if found := dashedLine.FindIndex(d.text); found != nil {
		return invalid(d.at(d.lineAt(found[0])), `kubectl takes a line that starts with "---" for the end of a document; indent it`)
	}
	for _, at := range places {
		value := at.valueIn(root)
		fields, isMap := value.(map[string]any)
		if !isMap {
			return invalid(d.at(at.line), "expected an object with apiVersion and kind, but found %s", describe(value))
		}
		object := d.object(&unstructured.Unstructured{Object: fields}, at)
		if err := object.checkTypesAndIdentity(); err != nil {
			return err
		}
		if _, hasItems := fields["items"]; hasItems {
			return object.invalid(path{"items"}, `kubectl takes an object with "items" for a List, but this is no list of objects`)
		}
	}
	return invalid(d.source, "the document is neither an object nor a well-formed List")
}

// valueIn is the value at the place. The server prints the items of a PodList and the like without their kind, so
// they get it from the List, as they do in the builder.
func (p place) valueIn(root any) any {
	value := p.within.valueIn(root)
	item, isMap := value.(map[string]any)
	if !isMap || len(p.within) == 0 {
		return value
	}
	list, _ := p.within[:len(p.within)-2].valueIn(root).(map[string]any)
	listKind, _ := list["kind"].(string)
	if listKind != "List" && item["kind"] == nil && item["apiVersion"] == nil {
		item["apiVersion"] = list["apiVersion"]
		item["kind"] = strings.TrimSuffix(listKind, "List")
	}
	return item
}
