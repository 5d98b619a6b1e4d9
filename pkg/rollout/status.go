package rollout

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/gitops"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/selection"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/serving"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/session"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// StatusOptions are the options of [Status].
type StatusOptions struct {
	WatchOptions

	// Revision is the revision to judge, as kubectl rollout history numbers it. If a later one has replaced it, the
	// run is superseded. Zero is the latest.
	Revision int64
	// Commit is the one to wait for in a Kustomization of Flux or an Application of Argo CD: at least 7 digits of a Git
	// commit or of an OCI digest. A later commit will do if the Git checkout in the working directory shows that it
	// contains this one. For other kinds, Revision counts.
	Commit string
	// NoWatch tells where each workload stands now. If one is still under way, the outcome is TimedOut.
	NoWatch bool
}

// Status is kubectl rollout status with a true verdict. Unlike [Watch], it takes only the names from a manifest.
func Status(ctx context.Context, config *rest.Config, selected Selection, options StatusOptions) (*progress.Result, error) {
	return watchOnly(ctx, options.sessionConfig("status"), func(run *session.Session) error { return options.judge(run, config, selected) })
}

func (o StatusOptions) judge(run *session.Session, config *rest.Config, selected Selection) error {
	if o.Revision < 0 {
		return progress.Errorf(progress.Invalid, "--revision must not be negative, but is %d", o.Revision)
	}
	finder, workloads, err := o.find(run, config, selected, forWatching, !o.NoWatch)
	if err != nil {
		return err
	}
	confirmServices, err := witnessApps(run, finder, workloads)
	if err != nil {
		return err
	}
	targets := make([]session.Target, len(workloads))
	for i, workload := range workloads {
		if workloads[i], err = o.atRevision(finder, workload); err != nil {
			return err
		}
		targets[i] = o.observed(workloads[i : i+1])[0]
		targets[i].Commit = o.commitFor(workload)
	}
	if o.NoWatch {
		_, err = run.Report(targets)
		return err
	}
	if _, err := run.Await(targets); err != nil {
		return err
	}
	// The verdict follows a restart or a later commit as if nothing had changed, but either makes a new revision.
	for _, workload := range workloads {
		if commit := o.commitFor(workload); commit != "" {
			err = finder.StillAtCommit(workload, commit)
		} else {
			_, err = o.atRevision(finder, workload)
		}
		if err != nil {
			return err
		}
	}
	return confirmServices()
}

// commitFor is empty unless the run waits for a commit in this object.
func (o StatusOptions) commitFor(workload selection.Object) string {
	if !gitops.FollowsCommits(workload.Kind()) {
		return ""
	}
	return gitops.CommitIn(o.Commit)
}

// atRevision returns a workload as it is at the wanted revision or commit, or fails.
func (o StatusOptions) atRevision(finder selection.Finder, workload selection.Object) (selection.Object, error) {
	switch commit := o.commitFor(workload); {
	case commit != "":
		return finder.AtCommit(workload, commit, !o.NoWatch)
	case o.Commit == "" && o.Revision == 0:
		return workload, nil
	case gitops.FollowsCommits(workload.Kind()):
		return workload, invalidf("--revision must be a commit for %s: 7 or more hexadecimal digits", workload.Kind().Kind)
	case o.Revision == 0:
		return workload, invalidf("--revision must be a number for a %s; only a Kustomization or an Application takes a commit", workload.Kind().Kind)
	}
	return finder.AtRevision(workload, o.Revision, !o.NoWatch)
}

// witnessApps starts to watch what the apps of Flux and Argo CD among the workloads have applied. The function that it
// returns fails if a Service of theirs has stopped serving since.
func witnessApps(run *session.Session, finder selection.Finder, workloads []selection.Object) (confirm func() error, err error) {
	var apps []*unstructured.Unstructured
	for _, workload := range workloads {
		if gitops.Applies(workload.Kind()) {
			apps = append(apps, workload.Live)
		}
	}
	if len(apps) == 0 {
		return func() error { return nil }, nil
	}
	if err := run.Prepare(apps); err != nil {
		return nil, err
	}
	witness, err := serving.NewWitness(run, apply.NewWriter(run, finder.Cluster, apply.Options{}), run.Applied())
	return func() error { return witness.Confirm(run.Applied()) }, err
}
