package selection

import (
	"cmp"
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/gitops"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/observe"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/redact"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// AtCommit waits until Flux or Argo CD has taken up a commit, or a later one that contains it, and returns the app as it
// is then. Unless wait, that must be so already.
func (f Finder) AtCommit(app Object, commit string, wait bool) (Object, error) {
	ref, first := kube.RefOf(app.Live), gitops.Read(app.Live)
	w := commitWait{ref: ref, commit: commit, earlierError: first.RenderError}
	source, _ := f.existing(first.Source)
	err := f.until(append(source, app.byName()), wait, func(now observe.Objects) (string, error) {
		if now[ref] == nil {
			return "", deleted(ref)
		}
		app.Live = now[ref]
		return w.look(gitops.Read(app.Live), now)
	})
	if err != nil {
		return app, err
	}
	if w.followed != "" {
		f.Run.Notef("%s is at %.7s, which contains %.7s; following that", ref.Title(), w.followed, commit)
	}
	for _, leftover := range gitops.Read(app.Live).Leftovers {
		f.Run.Warnf("Argo CD finds no %s in the repository, and leaves it in the cluster since %s does not prune", leftover.Title(), ref.Title())
	}
	return app, nil
}

// StillAtCommit fails if an app that [Finder.AtCommit] returned has gone on to a commit that may lack the wanted one.
func (f Finder) StillAtCommit(app Object, commit string) error {
	ref, judged := kube.RefOf(app.Live), gitops.Read(app.Live)
	live, err := f.read(app.byName())
	if err != nil {
		return f.Cluster.Explain(err)
	} else if len(live) == 0 {
		return deleted(ref)
	}
	now := gitops.Read(live[0])
	if now.Differs(&judged.Sync) && holder(now.Revisions, commit) == "" {
		return overtaken(ref, commit, now.Revisions)
	}
	return nil
}

// commitWait is the wait of one app for one commit.
type commitWait struct {
	ref    progress.Ref
	commit string
	// earlierError is the app's RenderError from before the wait.
	earlierError string
	// seen says that the app or its source has had the commit.
	seen bool
	// followed is the later commit that the wait ended with.
	followed string
}

// look says what is still awaited. If that is nothing, the commit is taken up, or the error says why it never will be.
func (w *commitWait) look(app *gitops.App, objects observe.Objects) (awaited string, err error) {
	var source gitops.Source
	if live := objects[app.Source]; live != nil {
		source = gitops.ReadSource(live)
	}
	revisions := app.Revisions
	if len(revisions) > 0 && slices.Contains(source.Revisions, revisions[0]) {
		// Until an OCI artifact has been applied, only the source names its commit.
		revisions = slices.Concat(revisions, source.Revisions)
	}
	held, fetched := holder(revisions, w.commit), holder(source.Revisions, w.commit) != ""
	hasLostIt := w.seen && held == "" && !fetched && len(revisions) > 0
	w.seen = w.seen || held != "" || fetched
	// An error that names no commit is taken for this one's if it has come during the wait.
	isNewError := len(revisions) == 0 && app.RenderError != w.earlierError
	errorIsAboutCommit := held != "" || isNewError
	hasWorkLeft := held == "" || app.Applying

	switch {
	case app.RenderError != "" && errorIsAboutCommit:
		err = fmt.Errorf("%s failed: %s (%s)", w.ref.Title(), redact.StatusMessage(app.RenderError), progress.ResourceFailed)
		return "", &progress.Error{Outcome: progress.Failed, Cause: progress.ResourceFailed, Err: err}
	case app.Suspended && hasWorkLeft:
		return "", w.suspended(w.ref)
	case held != "" && !app.Unsynced:
		if !fact.SameCommit(held, w.commit) {
			w.followed = held
		}
		return "", nil
	case source.Suspended && !fetched:
		return "", w.suspended(app.Source)
	case hasLostIt && !app.Applying:
		return "", overtaken(w.ref, w.commit, slices.Concat(source.Revisions, revisions))
	case held != "":
		return sentence(fmt.Sprintf("%s to sync commit %.7s", w.ref.Title(), w.commit), app.Obstacle), nil
	case objects[app.Source] != nil && !fetched:
		return sentence(fmt.Sprintf("%s to fetch commit %.7s", app.Source.Title(), w.commit), position(source.Revisions), source.Error), nil
	}
	return sentence(fmt.Sprintf("%s to take up commit %.7s", w.ref.Title(), w.commit), position(revisions), app.Obstacle), nil
}

func (w *commitWait) suspended(ref progress.Ref) error {
	err := fmt.Errorf("%s is suspended, so commit %.7s will not be applied (%s)", ref.Title(), w.commit, progress.Paused)
	return &progress.Error{Outcome: progress.Stalled, Cause: progress.Paused, Err: err}
}

func overtaken(ref progress.Ref, commit string, revisions []string) error {
	err := fmt.Errorf("commit %.7s of %s has been overtaken: %s, and no Git checkout here shows that this contains it", commit, ref.Title(), position(revisions[:min(1, len(revisions))]))
	return &progress.Error{Outcome: progress.Superseded, Cause: progress.Replaced, Err: err}
}

func deleted(ref progress.Ref) error {
	return &progress.Error{Outcome: progress.Superseded, Cause: progress.Deleted, Err: fmt.Errorf("%s was deleted", ref.Title())}
}

func position(revisions []string) string {
	var short []string
	for _, revision := range revisions {
		if name := fmt.Sprintf("%.7s", revision); !slices.Contains(short, name) {
			short = append(short, name)
		}
	}
	return "it is at " + cmp.Or(strings.Join(short, " and "), "no commit")
}

// sentence adds to what is awaited the details that are not empty.
func sentence(awaited string, details ...string) string {
	details = slices.DeleteFunc(details, func(detail string) bool { return detail == "" })
	if len(details) == 0 {
		return awaited
	}
	return awaited + ": " + redact.StatusMessage(strings.Join(details, "; "))
}

// holder finds the revision that is the commit or, by the Git checkout in the working directory, contains it.
func holder(revisions []string, commit string) string {
	if i := slices.IndexFunc(revisions, func(revision string) bool { return fact.SameCommit(revision, commit) }); i >= 0 {
		return revisions[i]
	}
	for _, revision := range revisions {
		// Both are hexadecimal, so neither can be taken for an option. A partial clone must not go to the network.
		git := exec.Command("git", "merge-base", "--is-ancestor", commit, revision)
		git.Env = append(os.Environ(), "GIT_NO_LAZY_FETCH=1")
		if git.Run() == nil {
			return revision
		}
	}
	return ""
}

// AtRevision reads a workload again, and returns it if its latest revision is the wanted one. A change gets its
// number from the controller, so it may have to wait for that; unless wait, it ends the run instead.
func (f Finder) AtRevision(workload Object, wanted int64, wait bool) (Object, error) {
	ref := kube.RefOf(workload.Live)
	if !kinds.Restartable(workload.Kind()) {
		return workload, invalidf("%s has no revisions, so --revision cannot be used", ref.Title())
	}
	err := f.until([]Term{workload.byName()}, wait, func(now observe.Objects) (string, error) {
		if now[ref] == nil || now[ref].GetUID() != workload.Live.GetUID() {
			return "", deleted(ref)
		}
		if workload.Live = now[ref]; hasRevision(workload.Live, wanted) {
			return "", nil
		}
		return fmt.Sprintf("the latest change of %s to get its revision", ref.Title()), nil
	})
	if err != nil {
		return workload, err
	}
	latest, err := f.latestRevision(workload.Live)
	switch {
	case err != nil:
		return workload, f.Cluster.Explain(err)
	case latest < wanted:
		return workload, invalidf("%s has no revision %d: its latest is %d", ref.Title(), wanted, latest)
	case latest > wanted:
		err = fmt.Errorf("revision %d of %s has been replaced by revision %d", wanted, ref.Title(), latest)
		return workload, &progress.Error{Outcome: progress.Superseded, Cause: progress.Replaced, Err: err}
	}
	return workload, nil
}

// hasRevision reports whether the controller has given the latest change its revision. Under Recreate it does that
// only once the old pods are gone.
func hasRevision(workload *unstructured.Unstructured, wanted int64) bool {
	spec, status := kinds.FieldsOf(workload).Part("spec"), kinds.FieldsOf(workload).Part("status")
	recreates := spec.Text("strategy", "type") == string(appsv1.RecreateDeploymentStrategyType)
	draining := recreates && deploymentRevision(workload) == wanted-1 && status.Int("updatedReplicas") == 0 && spec.Int("replicas") > 0
	return int64(status.Int("observedGeneration")) >= workload.GetGeneration() && !draining
}

func deploymentRevision(workload *unstructured.Unstructured) int64 {
	revision, _ := strconv.ParseInt(workload.GetAnnotations()[kinds.RevisionAnnotation], 10, 64)
	return revision
}

func (f Finder) latestRevision(workload *unstructured.Unstructured) (int64, error) {
	if kinds.OfObject(workload).Revisions == kinds.ReplicaSet {
		return deploymentRevision(workload), nil
	}
	selector, err := metav1.LabelSelectorAsSelector(kinds.As[*metav1.LabelSelector](workload, "spec", "selector"))
	if err != nil {
		return 0, err
	}
	mapping := &meta.RESTMapping{Resource: kinds.Of(kinds.ControllerRevision).Resource}
	revisions, err := f.read(Term{Mapping: mapping, Namespace: workload.GetNamespace(), Labels: selector.String()})
	var latest int64
	for _, revision := range revisions {
		if metav1.IsControlledBy(revision, workload) {
			latest = max(latest, int64(kinds.FieldsOf(revision).Int("revision")))
		}
	}
	return latest, err
}
