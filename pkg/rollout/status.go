package rollout

import (
	"context"

	"k8s.io/client-go/rest"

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
	run := session.Start(ctx, options.sessionConfig("status"))
	return run.Finish(session.Ending{Err: options.judge(run, config, selected)})
}

func (o StatusOptions) judge(run *session.Session, config *rest.Config, selected Selection) error {
	if o.Revision < 0 {
		return progress.Errorf(progress.Invalid, "--revision must not be negative, but is %d", o.Revision)
	}
	finder, workloads, err := o.find(run, config, selected, forWatching, !o.NoWatch)
	if err != nil {
		return err
	}
	checkRevisions := func() (err error) {
		for i := 0; o.Revision > 0 && i < len(workloads) && err == nil; i++ {
			workloads[i], err = finder.AtRevision(workloads[i], o.Revision, !o.NoWatch)
		}
		return err
	}
	if err := checkRevisions(); err != nil {
		return err
	}
	if o.NoWatch {
		_, err = run.Report(o.observed(workloads))
		return err
	}
	if _, err := run.Await(o.observed(workloads)); err != nil {
		return err
	}
	// The rules follow a mere restart, which is another revision all the same.
	return checkRevisions()
}
