//go:build e2e

package lab

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
)

// HelmLab is a namespace in whose HOME one of the two Helms has the plugin. The release is "app", from ./chart.
type HelmLab struct {
	*Namespace
	T *testing.T
	// Program is "helm" for Helm 4, or "helm3".
	Program string
}

// UnderBothHelms runs a test once with each Helm, in parallel.
func UnderBothHelms(t *testing.T, test func(h HelmLab)) {
	t.Parallel()
	for _, helm := range []string{"helm3", "helm"} {
		t.Run(helm, func(t *testing.T) { test(NewHelmLab(t, helm)) })
	}
}

// NewHelmLab is [New], with the plugin installed for Helm.
func NewHelmLab(t *testing.T, helm string) HelmLab {
	t.Helper()
	ns := New(t)
	ns.InstallHelmPlugin()
	return HelmLab{Namespace: ns, T: t, Program: helm}
}

// InstallHelmPlugin lays the plugin out in HOME as its archive does, where both Helms find it.
func (ns *Namespace) InstallHelmPlugin() {
	ns.t.Helper()
	folder := filepath.Join(ns.home(), ".local/share/helm/plugins/rollout-watch")
	ns.must(os.MkdirAll(filepath.Join(folder, "bin"), 0o700))
	for _, name := range []string{"plugin.yaml", "plugin.complete", "helmfile-helm"} {
		ns.must(os.Symlink(Path(name), filepath.Join(folder, name)))
	}
	ns.must(os.Symlink(Binary(), filepath.Join(folder, "bin", filepath.Base(Binary()))))
}

// Must stops the test at an error.
func (h HelmLab) Must(err error) {
	h.T.Helper()
	h.must(err)
}

// Want stops the test unless two values are equal.
func (h HelmLab) Want(what string, got, want any) {
	h.T.Helper()
	if got != want {
		h.T.Fatalf("%s is %#v, want %#v", what, got, want)
	}
}

// Chart makes the objects the chart's only template.
func (h HelmLab) Chart(objects ...runtime.Object) {
	h.Write("chart/Chart.yaml", "apiVersion: v2\nname: app\nversion: 1.0.0\n")
	h.Write("chart/templates/app.yaml", YAML(objects...))
}

// HelmPlugin prepares `helm rollout-watch ARGS`.
func (h HelmLab) HelmPlugin(args ...string) *Command {
	return h.Command(h.Program, append([]string{"rollout-watch"}, args...)...)
}

// UpgradeCommand prepares the plugin's `upgrade --install`.
func (h HelmLab) UpgradeCommand(flags ...string) *Command {
	return h.HelmPlugin(append([]string{"upgrade", "--install", "app", "./chart"}, flags...)...)
}

// Upgrade runs the plugin's `upgrade --install` to its end.
func (h HelmLab) Upgrade(flags ...string) *Result {
	h.T.Helper()
	return h.UpgradeCommand(flags...).Run()
}

// Plain runs Helm itself, which must succeed.
func (h HelmLab) Plain(args ...string) string {
	h.T.Helper()
	return h.Command(h.Program, args...).Run().WantExit(0).Stdout
}

// PlainUpgrade runs Helm's own `upgrade --install`, which must succeed.
func (h HelmLab) PlainUpgrade(flags ...string) {
	h.T.Helper()
	h.Plain(append([]string{"upgrade", "--install", "app", "./chart"}, flags...)...)
}

// HoldPending starts a plain upgrade that stays pending for as long as the Deployment "web" is not ready.
func (h HelmLab) HoldPending() *Process {
	h.T.Helper()
	process := h.Command(h.Program, "upgrade", "--install", "app", "./chart", "--wait").Start()
	h.Eventually("Helm has written the release", func() bool {
		return strings.Contains(h.History(), "pending") && h.Exists("deployments", "web")
	})
	return process
}

// Records are the Secrets in which Helm keeps the revisions.
func (h HelmLab) Records() []corev1.Secret {
	h.T.Helper()
	list, err := h.Client().CoreV1().Secrets(h.Name).List(h.T.Context(), metav1.ListOptions{LabelSelector: "owner=helm"})
	h.must(err)
	return list.Items
}

// History reads "1:superseded 2:deployed".
func (h HelmLab) History() string {
	h.T.Helper()
	var revisions []string
	for _, record := range h.Records() {
		revisions = append(revisions, record.Labels["version"]+":"+record.Labels["status"])
	}
	return strings.Join(revisions, " ")
}

// WantHistory checks [HelmLab.History].
func (h HelmLab) WantHistory(want string) {
	h.T.Helper()
	h.Want("the history", h.History(), want)
}

// UID identifies a Deployment, a Job or an object of the core group. It is empty if there is no such object.
func (h HelmLab) UID(resource, name string) string {
	group := map[string]string{"deployments": "/apis/apps/v1", "jobs": "/apis/batch/v1"}[resource]
	if group == "" {
		group = "/api/v1"
	}
	var object metav1.PartialObjectMetadata
	body, _ := h.Client().CoreV1().RESTClient().Get().AbsPath(group, "namespaces", h.Name, resource, name).DoRaw(h.T.Context())
	h.must(json.Unmarshal(body, &object))
	return string(object.UID)
}

// Exists reports whether an object has a [HelmLab.UID].
func (h HelmLab) Exists(resource, name string) bool { return h.UID(resource, name) != "" }

// Setting is the value in the ConfigMap that [Settings] builds.
func (h HelmLab) Setting() string {
	h.T.Helper()
	settings, err := h.Client().CoreV1().ConfigMaps(h.Name).Get(h.T.Context(), "settings", metav1.GetOptions{})
	h.must(err)
	return settings.Data["value"]
}

// Settings builds the ConfigMap "settings".
func Settings(value string) *corev1.ConfigMap { return ConfigMap("settings", "value", value) }

// Hook makes an object a Helm hook.
func Hook[T metav1.Object](events string, object T) T {
	object.SetAnnotations(map[string]string{"helm.sh/hook": events})
	return object
}

// RefusedHook fails a revision with exit 5, once its objects are written.
func RefusedHook() *corev1.ConfigMap {
	return Hook("post-install,post-upgrade", ConfigMap("Not A Name", "a", "b"))
}

// HelmSteps reads the result of a run with -o json as "install:failed uninstall:succeeded".
func HelmSteps(run *Result) string {
	run.t.Helper()
	release := FinalResult(run).Release
	if release == nil {
		run.Fatalf("the result has no release")
		return ""
	}
	var steps []string
	for _, step := range release.Steps {
		steps = append(steps, fmt.Sprintf("%s:%s", step.Action, step.Outcome))
	}
	return strings.Join(steps, " ")
}
