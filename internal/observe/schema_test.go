package observe

import (
	"testing"

	"sigs.k8s.io/yaml"
)

func TestStatusOfVersion(t *testing.T) {
	const subresource, open = "subresources: {status: {}}, ", "x-kubernetes-preserve-unknown-fields: true"
	root := func(schema string) string { return "schema: {openAPIV3Schema: {" + schema + "}}" }
	for text, want := range map[string]StatusSchema{
		root("properties: {spec: {" + open + "}}"): NoStatus,
		root(open):                         UndeclaredStatus,
		subresource + root("type: object"): OtherStatus,
		root("properties: {status: {properties: {url: {}}}}"):                                                    OtherStatus,
		root("properties: {status: {properties: {conditions: {}}}}"):                                             SummaryStatus,
		root("properties: {status: {properties: {widgetState: {}}}}"):                                            SummaryStatus,
		root("properties: {status: {" + open + "}}"):                                                             OpenStatus,
		subresource + root(open):                                                                                 OpenStatus,
		root("properties: {status: {properties: {error: {}}}}"):                                                  OpenStatus,
		root(open) + `, additionalPrinterColumns: [{jsonPath: '.status.conditions[?(@.type=="Ready")].status'}]`: SummaryStatus,
		root(open) + ", additionalPrinterColumns: [{jsonPath: .spec.state}]":                                     UndeclaredStatus,
	} {
		var version map[string]any
		if err := yaml.Unmarshal([]byte("{"+text+"}"), &version); err != nil {
			t.Fatal(err)
		}
		if got := statusOfVersion("Widget", version); got != want {
			t.Errorf("%s: got %d, want %d", text, got, want)
		}
	}
}
