package rollout

import (
	"context"

	"k8s.io/client-go/rest"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/diff"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/selection"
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
			Object: workload.Live, Manifest: workload.Manifest, Source: workload.Source, Goal: session.Observe, EveryPod: len(o.ExpectImages) > 0,
		}
	}
	return targets
}
