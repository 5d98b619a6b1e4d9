//go:build e2e

package api

import (
	"strings"
	"testing"

	"github.com/rollout-watch/kubectl-rollout-watch/test/lab"
)

func TestConfigurationIsASupportingObject(t *testing.T) {
	ns := lab.New(t)
	widget := lab.Object("{apiVersion: $NS.example/v1, kind: Widget, metadata: {name: w}}")
	ns.Run("-f", ns.Manifest(ns.WidgetCRD("{type: object}"), widget)).WantExit(0).WantStdout(`widget\S+/w created`).WantNoOutput("unchecked")
}

func TestHealthRules(t *testing.T) {
	lab.UnderBothHelms(t, func(h lab.HelmLab) {
		h.Apply(h.WidgetCRD("{type: object, properties: {size: {type: integer}}}"))
		h.Eventually("the kind is served", func() bool { return h.Command("kubectl", "get", "widgets."+h.Name+".example").Run().Code == 0 })
		widget := lab.Object("{apiVersion: $NS.example/v1, kind: Widget, metadata: {name: w}, spec: {size: 3}}")
		h.Chart(widget)
		rules := func(expressions string) string {
			return "--health-rules=" + h.Write("rules.yaml", "[{apiVersion: $NS.example/v1, kind: Widget, "+expressions+"}]")
		}

		h.Upgrade(rules(`current: "spec.size >"`)).WantExit(2).WantStderr("the rule for Widget: current")
		h.WantObjects("widgets." + h.Name + ".example")
		h.Upgrade(rules("current: spec.size == 3"), "--strict").WantExit(0).WantStdout(`widget "w" is ready`)

		manifest := h.Manifest(widget)
		h.Run("-f", manifest, rules("failed: spec.size > 2")).WantExit(1).WantStderr("ResourceFailed")
		h.Run("-f", manifest, rules("retrying: spec.size > 2"), "--grace=1s").WantExit(1).WantOutput("its operator to get over the error")
		h.Run("-f", manifest, "--health-rules=absent.yaml").WantExit(2).WantStderr("absent.yaml")
		wide := "s: &s " + strings.Repeat("x", 1<<20) + "\nl: [" + strings.Repeat("*s,", 5000) + "]\n"
		h.Run("-f", manifest, "--health-rules", h.Write("wide.yaml", wide)).WantExit(2).WantStderr(`wide.yaml:2 .*aliases expand to more than the limit`)
	})
}
