package manifest

import (
	"errors"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/serializer"
	"k8s.io/apimachinery/pkg/util/json"
	"k8s.io/client-go/kubernetes/scheme"
	"sigs.k8s.io/randfill"
)

func complaintsAbout(object Object, schema *jsonSchema) string {
	var lines []string
	for _, complaint := range checkSchema(schema, object.Object, nil, false) {
		lines = append(lines, object.invalid(complaint.field, "%s", complaint.text).Error())
	}
	return strings.Join(lines, "\n")
}

func TestBuiltInFields(t *testing.T) {
	strict := serializer.NewCodecFactory(scheme.Scheme, serializer.EnableStrict).UniversalDeserializer()
	const container = "spec.template.spec.containers[0]"
	for _, test := range []struct{ text, want string }{
		{deployment, ""},
		{edited("replicas: 2", "replicas: ~\n  strategy: {rollingUpdate: {maxSurge: 1, maxUnavailable: 25%}}"), ""},
		{edited("500m", "0.5"), ""},
		{edited("replicas", "replcias"), `stdin:7 (document 1): Deployment "web": unknown field "spec.replcias"; did you mean "replicas"?`},
		{edited("image:", "Image:"), `:16 (document 1): Deployment "web": unknown field "` + container + `.Image"; did you mean "image"?`},
		{edited("replicas", "colour"), `unknown field "spec.colour"`},
		{edited("fast", "8080"), `:19 (document 1): Deployment "web": ` + container + ".env[0].value must be a string, but is a number; put it in quotes"},
		{edited("  labels: {app: web}", "  app.kubernetes.io/name: web"), `:5 (document 1): Deployment "web": unknown field "metadata.app.kubernetes.io/name"`},
		{edited("replicas: 2", "paused: 1\n  replica: 2"), "spec.paused must be a boolean, but is a number\nstdin:8 "},
		{edited("replicas: 2", "strategy: {rollingUpdate: {maxSurge: [1]}}"), "maxSurge must be a whole number or a string"},
		{edited("fast", "yes"), "must be a string, but is a boolean"},
		{edited("replicas: 2", `replicas: "2"`), "must be a whole number, but is a string; remove the quotes"},
		{edited("replicas: 2", `replicas: "{{ n }}"`), "unrendered template"},
		{edited("replicas: 2", "replicas: 2.5"), "with a fraction"},
		{edited("replicas: 2", "replicas: 3000000000"), "spec.replicas is out of range"},
		{edited("500m", "2GB"), ".resources.limits.cpu must be a quantity"},
		{edited("- name: MODE", "  name: MODE"), ":17 (document 1): Deployment \"web\": " + container + ".env must be a list, but is a map"},
		{edited("  replicas: 2", "  <<:\n    replica: 2"), ":8 "},
		{"apiVersion: v1\nkind: List\nitems:\n" + item(edited("replicas", "replica")), ":10 "},
		{strings.Replace(widgetCRD, "default: 1", "defaults: 1", 1), `.properties.size.defaults"; did you mean "default"?`},
		{strings.Replace(secretWith(secret), "stringData", "data", 1), "data.password is not valid base64"},
	} {
		object := mustRead(t, stdin(test.text))[0]
		got := complaintsAbout(object, builtInSchema(object.GroupVersionKind()))
		if !strings.Contains(got, test.want) || strings.Contains(got, secret) {
			t.Errorf("got %q, want %q", got, test.want)
		}
		encoded, _ := object.MarshalJSON()
		if _, _, err := strict.Decode(encoded, nil, nil); (err == nil) != (got == "") {
			t.Errorf("got %q, but the strict decoder says %v", got, err)
		}
	}
}

func TestEveryFieldOfEveryBuiltInKindIsKnown(t *testing.T) {
	filler := randfill.NewWithSeed(1).NilChance(0).NumElements(1, 1).Funcs(
		func(*runtime.RawExtension, randfill.Continue) {},
		func(*metav1.FieldsV1, randfill.Continue) {},
	)
	for kind := range scheme.Scheme.AllKnownTypes() {
		typed, _ := scheme.Scheme.New(kind)
		if _, stored := typed.(metav1.Object); !stored {
			continue
		}
		filler.Fill(typed)
		encoded, err := json.Marshal(typed)
		var fields map[string]any
		if err := errors.Join(err, json.Unmarshal(encoded, &fields)); err != nil {
			t.Fatal(kind, err)
		}
		for _, complaint := range checkSchema(builtInSchema(kind), fields, nil, false) {
			t.Errorf("%s: %s", kind, complaint.text)
		}
	}
}

const widgetCRD = `apiVersion: apiextensions.k8s.io/v1
kind: CustomResourceDefinition
metadata: {name: widgets.example.com}
spec:
  group: example.com
  scope: Namespaced
  names: {kind: Widget, plural: widgets}
  versions:
  - name: v1
    served: true
    storage: true
    schema:
      openAPIV3Schema:
        type: object
        properties:
          metadata: {type: object}
          spec:
            type: object
            properties:
              size: {type: integer, default: 1}
              port: {x-kubernetes-int-or-string: true}
              tags: {type: object, additionalProperties: {type: string}}
              free: {x-kubernetes-preserve-unknown-fields: true}
              mixed: {type: object, x-kubernetes-preserve-unknown-fields: true, properties: {fixed: {type: object}}}
              parts: {type: array, items: {type: object, properties: {id: {type: number}}}}
              inner: {type: object, x-kubernetes-embedded-resource: true, properties: {spec: {type: string}}}
---
`

func widget(spec string) string {
	return "apiVersion: example.com/v1\nkind: Widget\nmetadata: {name: w, labels: {a: b}}\nspec: " + spec + "\n"
}

func TestCustomResourceFields(t *testing.T) {
	for spec, want := range map[string][]string{
		"{size: 1, port: http, tags: {a: b}, free: [{a: {b: c}}], mixed: {a: {b: c}}, parts: [{id: 1}, {id: 1.5}]}": nil,
		"{inner: {apiVersion: v1, kind: Pod, metadata: {name: a}, spec: x}}":                                        nil,

		"{sise: 1, tags: {a: 1}}":               {"spec.sise", "spec.tags.a"},
		"{mixed: {fixed: {a: b}}}":              {"spec.mixed.fixed.a"},
		"{parts: [{id: 1}, {ID: 2}]}":           {"spec.parts[1].ID"},
		"{inner: {metadata: {nam: a}, sp: ec}}": {"spec.inner.metadata.nam", "spec.inner.sp"},
	} {
		objects := mustRead(t, stdin(widgetCRD+widget(spec)))
		if got := complaintsAbout(objects[0], builtInSchema(objects[0].GroupVersionKind())); got != "" {
			t.Fatal(got)
		}
		var got []string
		for _, complaint := range checkSchema(kindsDefinedBy(objects[0].Unstructured)[objects[1].GroupVersionKind()].schema, objects[1].Object, nil, false) {
			got = append(got, complaint.field.String())
		}
		if diff := cmp.Diff(want, got); diff != "" {
			t.Errorf("%s: %s", spec, diff)
		}
	}
}
