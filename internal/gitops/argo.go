package gitops

import (
	"cmp"
	"net/url"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/redact"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

func readApplication(object *unstructured.Unstructured) *App {
	all := fields(object.Object)
	status, operation := all.part("status"), all.part("status", "operationState")
	app := &App{Cluster: otherCluster(all.part("spec", "destination")), RenderError: conditionOf(object, "ComparisonError").Message}

	compared, sources := revisionsOf(status.part("sync")), all.list("spec", "sources")
	if len(sources) == 0 {
		sources = []fields{all.part("spec", "source")}
	}
	for i, source := range sources[:min(len(sources), len(compared))] {
		app.follow(source.text("repoURL")+" "+source.text("chart")+" "+source.text("targetRevision"), compared[i])
	}
	// The hydrator commits what it renders, and the Application follows that commit.
	if hydration := status.part("sourceHydrator", "lastSuccessfulOperation"); slices.Contains(compared, hydration.text("hydratedSHA")) {
		app.Revisions = append(app.Revisions, commitsIn(hydration.text("drySHA"))...)
	}

	policy := all.part("spec", "syncPolicy", "automated")
	isAutomated := policy != nil && policy.at("enabled") != false
	hasWork := false
	for _, resource := range status.list("resources") {
		ref := progress.Ref{Group: resource.text("group"), Kind: resource.text("kind"), Namespace: resource.text("namespace"), Name: resource.text("name")}
		isLeftover := resource.at("requiresPruning") == true
		switch {
		case resource.at("hook") == true:
		case isLeftover && isAutomated && policy.at("prune") != true:
			app.Leftovers = append(app.Leftovers, ref)
		case resource.text("status") == "OutOfSync":
			hasWork = true
		}
		if app.Cluster == "" && !isLeftover && resource.at("hook") != true {
			app.Inventory = append(app.Inventory, ref)
		}
	}
	// Without pruning, Argo CD starts no sync for what has merely left the repository.
	onlyLeftovers := len(app.Leftovers) > 0 && !hasWork
	differs := status.text("sync", "status") != "Synced" && !onlyLeftovers

	request := operation.part("operation", "sync")
	// Automatic syncs select resources too, but only to heal a revision that has been synced.
	isPartial := request.at("resources") != nil && operation.at("operation", "initiatedBy", "automated") != true
	hasSync := slices.Equal(revisionsOf(operation.part("syncResult")), compared) && request.at("dryRun") != true && !isPartial
	isRunning := operation.text("phase") == "Running" || all.at("operation") != nil
	if hasSync {
		app.Began, _ = time.Parse(time.RFC3339, operation.text("startedAt"))
	}
	app.Unsynced = differs && !hasSync
	awaitsAutoSync := isAutomated && !hasSync
	app.Applying = differs && (isRunning || awaitsAutoSync)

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
func revisionsOf(f fields) []string {
	if revisions, _, _ := unstructured.NestedStringSlice(f, "revisions"); len(revisions) > 0 {
		return revisions
	}
	return []string{f.text("revision")}
}

// otherCluster names a destination, unless it is the cluster that Argo CD runs in.
func otherCluster(destination fields) string {
	name, server := destination.text("name"), destination.text("server")
	address, err := url.Parse(server)
	isLocal := err == nil && strings.TrimSuffix(address.Hostname(), ".cluster.local") == "kubernetes.default.svc"
	if isLocal || name == "in-cluster" || name+server == "" {
		return ""
	}
	return "the cluster " + cmp.Or(name, redact.URLs(server))
}
