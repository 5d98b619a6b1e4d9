package gitops

import (
	"cmp"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

const sourceGroup = "source.toolkit.fluxcd.io"

func readKustomization(object *unstructured.Unstructured) *App {
	status, ready := kinds.FieldsOf(object).Part("status"), conditionOf(object, "Ready")
	app := readFlux(object, "spec", "sourceRef")
	applied := status.Text("lastAppliedRevision")
	attempted := cmp.Or(status.Text("lastAttemptedRevision"), applied)
	app.follow(app.Source.String()+app.Source.Namespace, attempted)
	if attempted == applied {
		app.Revisions = append(app.Revisions, commitsIn(status.Text("lastAppliedOriginRevision"))...)
	}
	checksHealth := conditionOf(object, "Healthy").Status == "Unknown" || ready.Reason == "HealthCheckFailed"
	isDone := ready.Status == "True" && attempted == applied
	app.Applying = !isDone && !checksHealth
	app.Failed = slices.Contains([]string{"BuildFailed", "ReconciliationFailed", "PruneFailed", "HealthCheckFailed"}, ready.Reason)
	if checksHealth {
		app.Obstacle = "it is still checking the health of that"
	}
	return app
}

func readHelmRelease(object *unstructured.Unstructured) *App {
	all, ready := kinds.FieldsOf(object), conditionOf(object, "Ready")
	app := readFlux(object, "spec", "chart", "spec", "sourceRef")
	if all.Text("spec", "chart", "spec", "reconcileStrategy") == "Revision" {
		app.follow(app.Source.String()+app.Source.Namespace, all.Text("status", "lastAttemptedRevision"))
	}
	if app.Cluster == "" {
		app.ReleaseNamespace = cmp.Or(all.Text("spec", "targetNamespace"), object.GetNamespace())
	}
	app.Failed = ready.Status == "False" && conditionOf(object, "Remediated").Status == "True"
	app.Applying = ready.Status != "True"
	return app
}

// readFlux reads what the two kinds have in common.
func readFlux(object *unstructured.Unstructured, sourcePath ...string) *App {
	all, ready := kinds.FieldsOf(object), conditionOf(object, "Ready")
	source := all.Part(sourcePath...)
	app := &App{Suspended: all.Is("spec", "suspend"), Source: progress.Ref{
		Group: sourceGroup, Kind: source.Text("kind"),
		Namespace: cmp.Or(source.Text("namespace"), object.GetNamespace()), Name: source.Text("name"),
	}}
	switch ready.Status {
	case "Unknown":
		app.Began = ready.Changed
	case "False":
		app.Obstacle = ready.Message
	}
	if config := all.Part("spec", "kubeConfig"); config != nil {
		app.Cluster = "the cluster of the kubeconfig " + cmp.Or(config.Text("secretRef", "name"), config.Text("configMapRef", "name"))
		return app
	}
	for _, entry := range all.List("status", "inventory", "entries") {
		// Only the names of roles and their bindings make more parts, and those are not judged.
		if id := strings.Split(entry.Text("id"), "_"); len(id) == 4 {
			app.Inventory = append(app.Inventory, progress.Ref{Namespace: id[0], Name: id[1], Group: id[2], Kind: id[3]})
		}
	}
	return app
}

// ReleaseOf names the HelmRelease that has labelled an object as its own. It is zero for a hook, which Helm judges.
func ReleaseOf(object metav1.Object) progress.Ref {
	labels := object.GetLabels()
	name := labels[helmRelease.Group+"/name"]
	if name == "" || object.GetAnnotations()["helm.sh/hook"] != "" {
		return progress.Ref{}
	}
	return progress.Ref{Group: helmRelease.Group, Kind: helmRelease.Kind, Namespace: labels[helmRelease.Group+"/namespace"], Name: name}
}

// Source is a GitRepository, an OCIRepository or another source of Flux.
type Source struct {
	// Revisions are the names of what it offers. An OCI artifact has a digest, and may name its commit too.
	Revisions []string
	Suspended bool
	// Error is why it cannot fetch.
	Error string
}

// ReadSource reads a source of Flux.
func ReadSource(object *unstructured.Unstructured) Source {
	all := kinds.FieldsOf(object)
	artifact := all.Part("status", "artifact")
	source := Source{
		Revisions: commitsIn(artifact.Text("revision"), artifact.Text("metadata", "org.opencontainers.image.revision")),
		Suspended: all.Is("spec", "suspend"),
	}
	if ready := conditionOf(object, "Ready"); ready.Status == "False" {
		source.Error = ready.Message
	}
	return source
}

// IsRelease reports whether an object is a HelmRelease.
func IsRelease(ref progress.Ref) bool { return kinds.OfRef(ref).GroupKind == helmRelease }

// ChartOf names the HelmChart that a HelmRelease installs. It has no name if there is none, or release is nil.
func ChartOf(release *unstructured.Unstructured) progress.Ref {
	chart := progress.Ref{Group: sourceGroup, Kind: "HelmChart"}
	if release == nil {
		return chart
	}
	all := kinds.FieldsOf(release)
	chart.Namespace, chart.Name, _ = strings.Cut(all.Text("status", "helmChart"), "/")
	if named := all.Part("spec", "chartRef"); named.Text("kind") == chart.Kind {
		chart.Namespace, chart.Name = cmp.Or(named.Text("namespace"), release.GetNamespace()), named.Text("name")
	}
	return chart
}

// ChartAwaited says why a HelmRelease has yet to take up the chart that a source holds now, and whether Flux has
// given up on that. It says nothing of a chart from another source, of a release that reports trouble of its own,
// or if the chart is nil.
func ChartAwaited(release, chart, source *unstructured.Unstructured) (why string, stalled bool) {
	if chart == nil {
		return "", false
	}
	fields := kinds.FieldsOf(chart)
	from := progress.Ref{Group: sourceGroup, Kind: fields.Text("spec", "sourceRef", "kind"), Namespace: chart.GetNamespace(), Name: fields.Text("spec", "sourceRef", "name")}
	built := ReadSource(chart)
	suspended := Read(release).Suspended || built.Suspended
	atCommit := fields.Text("status", "observedSourceArtifactRevision") == kinds.FieldsOf(source).Text("status", "artifact", "revision")
	switch version := fields.Text("status", "artifact", "revision"); {
	case from != kube.RefOf(source) || suspended || conditionOf(release, "Ready").IsFalse():
	case atCommit && built.Error != "":
		return built.Error, conditionOf(chart, "Stalled").IsTrue()
	case !atCommit || !conditionOf(chart, "Ready").IsTrue():
		// Flux names the new commit before it has stored the new chart.
		return "it has not been packaged yet", false
	case version != kinds.FieldsOf(release).Text("status", "lastAttemptedRevision"):
		return "it has not tried version " + version + " yet", false
	}
	return "", false
}
