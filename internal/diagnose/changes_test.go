package diagnose

import (
	"maps"
	"testing"

	"github.com/google/go-cmp/cmp"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
)

func TestTemplateChanges(t *testing.T) {
	const app = "spec.containers[app]."
	before := map[string]string{
		app + "image": "app:v1", app + "args": "#1", app + "env[A].name": "A", app + "env[A].value": "#2",
		app + "env[OLD].name": "OLD", app + "resources.limits.memory": "64Mi", "metadata.annotations.checksum/config": "#3",
	}
	after := maps.Clone(before)
	delete(after, app+"env[OLD].name")
	maps.Copy(after, map[string]string{
		app + "image": "app:v2", app + "args": "#4", app + "env[A].value": "#5", app + "resources.limits.memory": "16Mi",
		app + "readinessProbe.httpGet.port": "80", app + "readinessProbe.periodSeconds": "1", "metadata.annotations.checksum/config": "#6",
		"spec.initContainers[setup].image": "setup:v1", "spec.serviceAccountName": "runner",
	})
	want := []string{
		"image app:v1 -> app:v2 in app", "annotation checksum/config changed", "args changed in app", "env A changed in app",
		"env OLD removed in app", "readinessProbe added in app", "resources.limits.memory 64Mi -> 16Mi in app",
		"container setup added", "serviceAccountName set to runner",
	}
	if diff := cmp.Diff(want, templateChanges(&fact.Template{Fields: before}, &fact.Template{Fields: after})); diff != "" {
		t.Error(diff)
	}
}

func TestSuggestedCommandsQuoteNames(t *testing.T) {
	if got, want := flags("shop", "--context", "it's $(prod)"), ` -n shop --context 'it'\''s $(prod)'`; got != want {
		t.Errorf("got %s, want %s", got, want)
	}
}
