// Package gitops reads the objects by which Flux and Argo CD apply a repository: which commit they are at, what they
// have applied, and what keeps them from going on. Whether one is ready is for the rules in package health.
package gitops

import (
	"crypto/sha256"
	"fmt"
	"regexp"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

var (
	kustomization = schema.GroupKind{Group: "kustomize.toolkit.fluxcd.io", Kind: "Kustomization"}
	helmRelease   = schema.GroupKind{Group: "helm.toolkit.fluxcd.io", Kind: "HelmRelease"}
	application   = schema.GroupKind{Group: "argoproj.io", Kind: "Application"}
)

// Applies reports whether objects of a kind make a controller apply others.
func Applies(kind schema.GroupKind) bool { return FollowsCommits(kind) || kind == helmRelease }

// FollowsCommits reports whether the status of a kind names each commit. That of a HelmRelease names a chart's version.
func FollowsCommits(kind schema.GroupKind) bool { return kind == kustomization || kind == application }

// App is a Kustomization, HelmRelease or Application.
type App struct {
	fact.Sync
	// Inventory lists what it has applied to this cluster.
	Inventory []progress.Ref
	// ReleaseNamespace is where a HelmRelease installs. It has no inventory until Helm has stopped waiting.
	ReleaseNamespace string
	// Cluster names the other cluster that it deploys to, if it does.
	Cluster string

	// Revisions are all the names of what its status is about: commits and digests.
	Revisions []string
	// Source is the Flux source that it takes them from.
	Source progress.Ref
	// Suspended says that its controller leaves it alone.
	Suspended bool
	// Unsynced says that Argo CD has compared those revisions, and has not begun to apply them.
	Unsynced bool
	// Leftovers have left the repository, and Argo CD will not prune them.
	Leftovers []progress.Ref
	// Obstacle is what keeps the controller from going on, if that is known.
	Obstacle string
	// RenderError is Argo CD's report that it cannot make manifests. It need not name a commit.
	RenderError string
}

// Read returns nil for an object of any other kind.
func Read(object *unstructured.Unstructured) *App {
	switch object.GroupVersionKind().GroupKind() {
	case kustomization:
		return readKustomization(object)
	case helmRelease:
		return readHelmRelease(object)
	case application:
		return readApplication(object)
	}
	return nil
}

// commitAtEnd matches "main@sha1:HEX", "sha256:HEX", a bare commit, and a chart's version such as "1.0.0+HEX.2".
var commitAtEnd = regexp.MustCompile(`(?:^|[:/@+])([0-9a-f]{7,64})(?:\.\d+)?$`)

// CommitIn finds the commit or digest in a revision. It is empty if there is none.
func CommitIn(revision string) string {
	if match := commitAtEnd.FindStringSubmatch(strings.ToLower(revision)); match != nil {
		return match[1]
	}
	return ""
}

func commitsIn(revisions ...string) (commits []string) {
	for _, revision := range revisions {
		if commit := CommitIn(revision); commit != "" {
			commits = append(commits, commit)
		}
	}
	return commits
}

// follow notes the commit that the app is at. The source's name is not kept, since a URL may hold a password.
func (a *App) follow(source, revision string) {
	commit := CommitIn(revision)
	if commit == "" {
		return
	}
	if a.Commits == nil {
		a.Commits = map[string]string{}
	}
	a.Commits[fmt.Sprintf("%.6x", sha256.Sum256([]byte(source)))] = commit
	a.Revisions = append(a.Revisions, commit)
}

// conditionOf is the zero value if the object has no such condition about its present generation.
func conditionOf(object *unstructured.Unstructured, conditionType string) kube.Condition {
	if c := kube.ConditionOf(object, conditionType); !c.Stale {
		return c
	}
	return kube.Condition{}
}
