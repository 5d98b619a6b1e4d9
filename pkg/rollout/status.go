package rollout

import (
	"context"

	"k8s.io/client-go/rest"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/selection"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/session"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// StatusOptions are the options of [Status].
type StatusOptions struct {
	WatchOptions

	// Revision is the revision to judge, as kubectl rollout history numbers it. If a later one has replaced it, the
	// run is superseded. Zero is the latest.
	Revision int64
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
	if err := o.checkRevisions(finder, workloads); err != nil {
		return err
	}
	if o.NoWatch {
		_, err = run.Report(o.observed(workloads))
		return err
	}
	if _, err := run.Await(o.observed(workloads)); err != nil {
		return err
	}
	// The verdict follows a restart during the run as if nothing had changed, but a restart makes a new revision.
	return o.checkRevisions(finder, workloads)
}

// checkRevisions fails unless each workload is at the wanted revision. It replaces each with what it has read.
func (o StatusOptions) checkRevisions(finder selection.Finder, workloads []selection.Object) (err error) {
	if o.Revision == 0 {
		return nil
	}
	for i, workload := range workloads {
		if workloads[i], err = finder.AtRevision(workload, o.Revision, !o.NoWatch); err != nil {
			return err
		}
	}
	return nil
}
