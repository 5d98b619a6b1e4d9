package gitops

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/redact"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

func readApplication(object *unstructured.Unstructured) *App {
	all := kinds.FieldsOf(object)
	status, operation := all.Part("status"), all.Part("status", "operationState")
	app := &App{Cluster: otherCluster(all.Part("spec", "destination")), RenderError: conditionOf(object, "ComparisonError").Message}

	compared, sources := revisionsOf(status.Part("sync")), all.List("spec", "sources")
	if len(sources) == 0 {
		sources = []kinds.Fields{all.Part("spec", "source")}
	}
	for i, source := range sources[:min(len(sources), len(compared))] {
		app.follow(source.Text("repoURL")+" "+source.Text("chart")+" "+source.Text("targetRevision"), compared[i])
	}
	// The hydrator commits what it renders, and the Application follows that commit.
	if hydration := status.Part("sourceHydrator", "lastSuccessfulOperation"); slices.Contains(compared, hydration.Text("hydratedSHA")) {
		app.Revisions = append(app.Revisions, commitsIn(hydration.Text("drySHA"))...)
	}

	policy := all.Part("spec", "syncPolicy", "automated")
	isAutomated := policy != nil && policy.At("enabled") != false
	hasWork := false
	for _, resource := range status.List("resources") {
		ref := progress.Ref{Group: resource.Text("group"), Kind: resource.Text("kind"), Namespace: resource.Text("namespace"), Name: resource.Text("name")}
		isLeftover := resource.Is("requiresPruning")
		switch {
		case resource.Is("hook"):
		case isLeftover && isAutomated && !policy.Is("prune"):
			app.Leftovers = append(app.Leftovers, ref)
		case resource.Text("status") == "OutOfSync":
			hasWork = true
		}
		if app.Cluster == "" && !isLeftover && !resource.Is("hook") {
			app.Inventory = append(app.Inventory, ref)
		}
	}
	// Without pruning, Argo CD starts no sync for what has merely left the repository.
	onlyLeftovers := len(app.Leftovers) > 0 && !hasWork
	differs := status.Text("sync", "status") != "Synced" && !onlyLeftovers

	request := operation.Part("operation", "sync")
	// Automatic syncs select resources too, but only to heal a revision that has been synced.
	isPartial := request.At("resources") != nil && !operation.Is("operation", "initiatedBy", "automated")
	hasSync := slices.Equal(revisionsOf(operation.Part("syncResult")), compared) && !request.Is("dryRun") && !isPartial
	isRunning := operation.Text("phase") == "Running" || all.At("operation") != nil
	if hasSync {
		app.Began, _ = time.Parse(time.RFC3339, operation.Text("startedAt"))
	}
	app.Unsynced = differs && !hasSync
	awaitsAutoSync := isAutomated && !hasSync
	willSync := isRunning || awaitsAutoSync
	app.Applying = differs && willSync

	switch {
	case app.RenderError != "":
		app.Obstacle = app.RenderError
	case isRunning:
		app.Obstacle = "a sync is under way"
	case !isAutomated:
		app.Obstacle = "it does not sync by itself, so a change needs a manual sync"
	case app.Unsynced:
		app.Obstacle = cmp.Or(conditionOf(object, "SyncError").Message, "no sync has begun, which a sync window may prevent")
	}
	app.Obstacle = cmp.Or(conditionOf(object, "InvalidSpecError").Message, app.Obstacle)
	return app
}

// revisionsOf reads the revision of each source from a comparison or from the result of a sync.
func revisionsOf(f kinds.Fields) []string {
	if revisions, _, _ := unstructured.NestedStringSlice(f, "revisions"); len(revisions) > 0 {
		return revisions
	}
	return []string{f.Text("revision")}
}

// otherCluster names a destination, unless it is the cluster that Argo CD runs in.
func otherCluster(destination kinds.Fields) string {
	name, server := destination.Text("name"), destination.Text("server")
	address, err := url.Parse(server)
	isLocal := err == nil && strings.TrimSuffix(address.Hostname(), ".cluster.local") == "kubernetes.default.svc"
	if isLocal || name == "in-cluster" || name+server == "" {
		return ""
	}
	return "the cluster " + cmp.Or(name, redact.URLs(server))
}
