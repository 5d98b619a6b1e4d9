//go:build e2e

package e2e

import (
	"testing"

	"github.com/rollout-watch/kubectl-rollout-watch/test/lab"
)

func TestApplyWarnsOfAutoscalerAndStaleConfig(t *testing.T) {
	ns := lab.New(t)
	autoscaler := lab.Object(`{apiVersion: autoscaling/v2, kind: HorizontalPodAutoscaler, metadata: {name: scaler},
  spec: {maxReplicas: 3, scaleTargetRef: {apiVersion: apps/v1, kind: Deployment, name: api}}}`)
	web := lab.Deployment("web", lab.UsesConfig("settings"))
	ns.Deploy(lab.ConfigMap("settings", "k", "1"), web, lab.Deployment("api", lab.UsesConfig("settings")), autoscaler)

	ns.Run("-f", ns.Manifest(lab.ConfigMap("settings", "k", "2"), web)).WantExit(0).
		WantStdout(`configmap "settings" changed, but pod/web-\S+ started with its old content \(--restart`, `pod/api-.* restart deployment/api`)
	limited := ns.As(lab.Allow("get patch", "", "configmaps"))
	limited.Run("-f", ns.Manifest(lab.ConfigMap("settings", "k", "3"))).WantExit(0).WantNoOutput("Warning")

	ns.Run("-f", ns.Manifest(lab.Deployment("api", lab.UsesConfig("settings"), lab.Idle()))).WantExit(0).WantStderr(`shrink from 1 to 0.*"scaler"`)
}
