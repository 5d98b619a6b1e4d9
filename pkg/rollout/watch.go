package rollout

import (
	"context"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/rest"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/diff"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/gitops"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/selection"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/serving"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/session"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// WatchOptions are the options of [Watch].
type WatchOptions struct {
	Options

	// ExpectImages puts off the verdict until at least one selected workload exists and all have these images.
	// Each is IMAGE or CONTAINER=IMAGE. Init containers count.
	ExpectImages []string
}

// Watch judges the rollout of the selected workloads, and changes nothing. A missing name, an empty selection and
// a kind that does not roll out are invalid.
//
// Given a manifest, which someone else is about to apply, it first waits until each object exists and holds the
// manifest's fields.
func Watch(ctx context.Context, config *rest.Config, selected Selection, options WatchOptions) (*progress.Result, error) {
	return watchOnly(ctx, options.sessionConfig("watch"), func(run *session.Session) error {
		_, workloads, err := options.find(run, config, selected, forComparing, true)
		if err == nil {
			_, err = run.Await(options.observed(workloads))
		}
		return err
	})
}

// watchOnly is a run that writes nothing, and so needs no plan: it judges, and then asks the gates.
func watchOnly(ctx context.Context, config session.Config, judge func(*session.Session) error) (*progress.Result, error) {
	return session.Run(ctx, config, func(run *session.Session) session.Ending {
		if err := judge(run); err != nil {
			return session.Ending{Err: err}
		}
		return session.Ending{Err: run.AwaitGates()}
	})
}

// find connects, and returns the workloads to judge once they are as expected. Unless wait, they must be so already.
func (o WatchOptions) find(run *session.Session, config *rest.Config, selected Selection, purpose purpose, wait bool) (selection.Finder, []selection.Object, error) {
	images, err := o.expectedImages()
	if err != nil {
		return selection.Finder{}, nil, err
	}
	if len(images) > 0 && selected.FieldSelector != "" {
		return selection.Finder{}, nil, invalidf("--expect-image does not go with --field-selector: use names or -l")
	}
	finder, terms, err := selected.connect(run, config, o.namespace(), purpose)
	if err != nil {
		return finder, nil, err
	}
	terms = finder.WithoutHooks(terms)
	judged, err := selection.Judged(terms)
	if err != nil {
		return finder, nil, err
	}
	var workloads []selection.Object
	if purpose == forComparing && !selected.Manifest.empty() {
		workloads, err = finder.AwaitManifest(terms)
	} else if len(images) == 0 {
		workloads, err = finder.Workloads(judged)
	}
	if err == nil && len(images) > 0 {
		workloads, err = finder.AwaitImages(judged, images, wait)
	}
	return finder, workloads, err
}

func (o WatchOptions) expectedImages() ([]diff.ExpectedImage, error) {
	images := make([]diff.ExpectedImage, len(o.ExpectImages))
	for i, text := range o.ExpectImages {
		var err error
		if images[i], err = diff.ParseExpectedImage(text); err != nil {
			return nil, progress.Errorf(progress.Invalid, "--expect-image: %w", err)
		}
	}
	return images, nil
}

func (o WatchOptions) observed(workloads []selection.Object) []session.Target {
	targets := make([]session.Target, len(workloads))
	for i, workload := range workloads {
		targets[i] = session.Target{
			Object: workload.Live, Manifest: workload.Manifest, Source: workload.Source, Goal: fact.Observe, EveryPod: len(o.ExpectImages) > 0,
		}
	}
	return targets
}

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
		if targets[i].Commit = o.commitFor(workload); targets[i].Commit != "" {
			if err := finder.AwaitCharts(workloads[i], !o.NoWatch); err != nil {
				return err
			}
		}
	}
	if err := o.await(run, finder, targets); err != nil || o.NoWatch {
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

// await judges the targets. A HelmRelease can take long to notice new values, so that wait comes last, where it
// delays no failure.
func (o StatusOptions) await(run *session.Session, finder selection.Finder, targets []session.Target) error {
	judge := run.Await
	if o.NoWatch {
		judge = run.Report
	}
	if _, err := judge(targets); err != nil || o.Commit == "" {
		return err
	}
	again, err := finder.AwaitValues(!o.NoWatch)
	if again && err == nil {
		_, err = judge(targets)
	}
	return err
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
	return serving.Witness(run, apply.NewWriter(run, finder.Cluster, apply.Options{}), run.Applied), nil
}
