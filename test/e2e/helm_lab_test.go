//go:build e2e

package e2e

import (
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
	"github.com/rollout-watch/kubectl-rollout-watch/test/lab"
)

// helmLab is a namespace in whose HOME one of the two Helms has the plugin. The release is "app", from ./chart.
type helmLab struct {
	*lab.Namespace
	t    *testing.T
	helm string
}

func underBothHelms(t *testing.T, test func(h helmLab)) {
	t.Parallel()
	for _, helm := range []string{"helm3", "helm"} {
		t.Run(helm, func(t *testing.T) { test(newHelmLab(t, helm)) })
	}
}

func newHelmLab(t *testing.T, helm string) helmLab {
	h := helmLab{lab.New(t), t, helm}
	manifest, err := os.ReadFile(lab.Path("plugin.yaml"))
	h.must(err)
	folder := filepath.Dir(h.Write("home/.local/share/helm/plugins/rollout-watch/plugin.yaml", string(manifest)))
	h.must(os.Symlink(filepath.Dir(lab.Binary()), filepath.Join(folder, "bin")))
	return h
}

func (h helmLab) must(err error) {
	h.t.Helper()
	if err != nil {
		h.t.Fatal(err)
	}
}

// chart makes the objects the chart's only template.
func (h helmLab) chart(objects ...runtime.Object) {
	h.Write("chart/Chart.yaml", "apiVersion: v2\nname: app\nversion: 1.0.0\n")
	h.Write("chart/templates/app.yaml", lab.YAML(objects...))
}

func (h helmLab) plugin(args ...string) *lab.Command {
	return h.Command(h.helm, append([]string{"rollout-watch"}, args...)...)
}

func (h helmLab) upgradeCommand(flags ...string) *lab.Command {
	return h.plugin(append([]string{"upgrade", "--install", "app", "./chart"}, flags...)...)
}

func (h helmLab) upgrade(flags ...string) *lab.Result {
	h.t.Helper()
	return h.upgradeCommand(flags...).Run()
}

// plain runs Helm itself, which must succeed.
func (h helmLab) plain(args ...string) string {
	h.t.Helper()
	return h.Command(h.helm, args...).Run().WantExit(0).Stdout
}

func (h helmLab) plainUpgrade(flags ...string) {
	h.t.Helper()
	h.plain(append([]string{"upgrade", "--install", "app", "./chart"}, flags...)...)
}

// holdPending starts a plain upgrade that stays pending for as long as its workloads are not ready.
func (h helmLab) holdPending() *lab.Process {
	h.t.Helper()
	process := h.Command(h.helm, "upgrade", "--install", "app", "./chart", "--wait").Start()
	h.Eventually("Helm has written the release", func() bool { return strings.Contains(h.history(), "pending") && h.exists("deployments", "web") })
	return process
}

func (h helmLab) records() []corev1.Secret {
	h.t.Helper()
	list, err := h.Client().CoreV1().Secrets(h.Name).List(h.t.Context(), metav1.ListOptions{LabelSelector: "owner=helm"})
	h.must(err)
	return list.Items
}

// history reads "1:superseded 2:deployed".
func (h helmLab) history() string {
	h.t.Helper()
	var revisions []string
	for _, record := range h.records() {
		revisions = append(revisions, record.Labels["version"]+":"+record.Labels["status"])
	}
	return strings.Join(revisions, " ")
}

func (h helmLab) wantHistory(want string) {
	h.t.Helper()
	h.want("the history", h.history(), want)
}

func (h helmLab) want(what string, got, want any) {
	h.t.Helper()
	if got != want {
		h.t.Fatalf("%s is %#v, want %#v", what, got, want)
	}
}

// uid is empty if there is no such object.
func (h helmLab) uid(resource, name string) string {
	group := map[string]string{"deployments": "/apis/apps/v1", "jobs": "/apis/batch/v1"}[resource]
	if group == "" {
		group = "/api/v1"
	}
	var object metav1.PartialObjectMetadata
	body, _ := h.Client().CoreV1().RESTClient().Get().AbsPath(group, "namespaces", h.Name, resource, name).DoRaw(h.t.Context())
	h.must(json.Unmarshal(body, &object))
	return string(object.UID)
}

func (h helmLab) exists(resource, name string) bool { return h.uid(resource, name) != "" }

// setting is the value in the ConfigMap that helmSettings builds.
func (h helmLab) setting() string {
	h.t.Helper()
	settings, err := h.Client().CoreV1().ConfigMaps(h.Name).Get(h.t.Context(), "settings", metav1.GetOptions{})
	h.must(err)
	return settings.Data["value"]
}

func helmSettings(value string) *corev1.ConfigMap { return lab.ConfigMap("settings", "value", value) }

// helmIdle is a Deployment that rolls out without a pod.
func helmIdle(options ...lab.Option) runtime.Object {
	return lab.Deployment("web", append(options, lab.Replicas(0))...)
}

// helmUnschedulable keeps a rollout under way without running anything.
func helmUnschedulable() lab.Option {
	return func(w *lab.Workload) { w.Template.Spec.NodeSelector = map[string]string{"no": "node"} }
}

// helmBadImage fails as soon as the kubelet sees the pod.
func helmBadImage() lab.Option { return lab.Image(lab.NoSuchTag) }

func helmHook[T metav1.Object](events string, object T) T {
	object.SetAnnotations(map[string]string{"helm.sh/hook": events})
	return object
}

// helmSteps reads the result of a run with -o json as "install:failed uninstall:succeeded".
func helmSteps(run *lab.Result) string {
	lines := slices.Collect(strings.Lines(run.Stdout))
	var last progress.Event
	if err := json.Unmarshal([]byte(lines[len(lines)-1]), &last); err != nil || last.Result == nil || last.Result.Release == nil {
		run.Fatalf("the last line is no result with a release: %v", err)
	}
	var steps []string
	for _, step := range last.Result.Release.Steps {
		steps = append(steps, fmt.Sprintf("%s:%s", step.Action, step.Outcome))
	}
	return strings.Join(steps, " ")
}
