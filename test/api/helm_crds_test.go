//go:build e2e

package api

import (
	"strings"
	"testing"

	"github.com/rollout-watch/kubectl-rollout-watch/test/lab"
)

func TestHelmUpgradesCRDs(t *testing.T) {
	lab.UnderBothHelms(t, func(h lab.HelmLab) {
		chart := func(version, fields, spec string) {
			crd := lab.YAML(h.WidgetCRD("{type: object, properties: {" + fields + "}}"))
			h.Write("chart/crds/widget.yaml", strings.Replace(crd, "name: v1\n", "name: "+version+"\n", 1))
			h.Chart(lab.Object("{apiVersion: $NS.example/" + version + ", kind: Widget, metadata: {name: one}, spec: {" + spec + "}}"))
		}
		const size, color = "size: {type: integer}", "color: {type: string}"
		widget := "widgets." + h.Name + ".example/one"
		chart("v1", size, "size: 1")
		h.Upgrade().WantExit(0).WantNoOutput("upgrade-crds")
		h.Upgrade().WantExit(0).WantNoOutput("upgrade-crds")

		chart("v1", size+","+color, "size: 1, color: red")
		h.Upgrade().WantExit(2).WantOutput(`differs from the chart's crds folder at .*properties\.color`, "--upgrade-crds")
		h.Upgrade("--upgrade-crds", "--dry-run").WantExit(0).WantStdout(`customresourcedefinition.* configured \(dry run\)`)
		h.WantField(widget, "{.spec.color}", "")
		h.Upgrade("--upgrade-crds").WantExit(0)
		h.WantField(widget, "{.spec.color}", "red")

		chart("v1", size, "size: 1")
		h.Upgrade("--upgrade-crds").WantExit(2).WantStderr(`would lose spec\.color`)
		chart("v2", size+","+color, "size: 1")
		h.Upgrade("--upgrade-crds").WantExit(2).WantStderr("drops version v1")
		h.WantField(widget, "{.spec.color}", "red")
	})
}

func TestHelmSparesABundleThatAControllerFills(t *testing.T) {
	lab.UnderBothHelms(t, func(h lab.HelmLab) {
		h.Write("chart/crds/widget.yaml", lab.YAML(h.WidgetCRD("{type: object, x-kubernetes-preserve-unknown-fields: true}")))
		h.Chart(lab.Object(`{apiVersion: $NS.example/v1, kind: Widget, metadata: {name: one}, spec: {caBundle: "", size: "x{{ .Values.size }}"}}`))
		widget := "widgets." + h.Name + ".example/one"
		h.Upgrade("--set=size=1").WantExit(0)
		h.Kubectl("patch", widget, "--type=merge", "-p", `{"spec": {"caBundle": "YWJj"}}`)
		h.Upgrade().WantExit(0).WantStdout("is unchanged")
		h.Upgrade("--set=size=2").WantExit(0)
		h.WantField(widget, "{.spec.caBundle} {.spec.size}", "YWJj x2")
		h.PlainUpgrade("--set=size=3")
		h.WantField(widget, "{.spec.caBundle} {.spec.size}", "YWJj x3")
	})
}
