package records

import (
	"context"
	"slices"
	"sync"
	"time"

	"helm.sh/helm/v3/pkg/release"
	helmtime "helm.sh/helm/v3/pkg/time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/crash"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/release/history"
)

const heartbeatInterval = 15 * time.Second

// An Operation holds a revision in flight, and keeps up its heartbeat until it is closed.
type Operation struct {
	Revision *history.Revision
	store    *Store
	// earlier are the release's other revisions.
	earlier history.History
	// mu keeps a heartbeat from writing the revision while it is changed.
	mu    sync.Mutex
	stop  context.CancelFunc
	beats sync.WaitGroup
}

// Begin stores a new, pending revision after those that were read. It returns ErrOvertaken if the release has changed
// since. The heartbeat takes only the values of ctx.
func (s *Store) Begin(ctx context.Context, next *history.Revision, read history.History) (*Operation, error) {
	// Without a history, creating the first revision is check enough.
	if len(read) > 0 {
		if err := s.Unchanged(read.Latest()); err != nil {
			return nil, err
		}
	}
	if err := s.driver.create(next); err != nil {
		return nil, err
	}
	return s.hold(ctx, next, read), nil
}

// BeginUninstall marks the latest of the revisions that were read as uninstalling, whatever its status.
func (s *Store) BeginUninstall(ctx context.Context, read history.History) (*Operation, error) {
	latest := read.Latest()
	if err := s.Unchanged(latest); err != nil {
		return nil, err
	}
	latest.SetStatus(release.StatusUninstalling, "Deletion in progress")
	latest.Info.Deleted = helmtime.Now()
	if err := s.Save(latest); err != nil {
		return nil, err
	}
	return s.hold(ctx, latest, read[:len(read)-1]), nil
}

func (s *Store) hold(ctx context.Context, revision *history.Revision, earlier history.History) *Operation {
	o := &Operation{Revision: revision, store: s, earlier: earlier}
	ctx, o.stop = context.WithCancel(context.WithoutCancel(ctx))
	o.beats.Go(func() {
		defer crash.Recover(ctx)
		for kube.Sleep(ctx, heartbeatInterval) == nil {
			// Storing the record anew renews its heartbeat. The next beat makes up for one that fails.
			_ = o.locked(func() error { return s.driver.update(revision, true) })
		}
	})
	return o
}

func (o *Operation) locked(do func() error) error {
	o.mu.Lock()
	defer o.mu.Unlock()
	return do()
}

// Change edits the revision. The next write stores that.
func (o *Operation) Change(edit func()) {
	o.mu.Lock()
	defer o.mu.Unlock()
	edit()
}

// Save stores the revision as it is.
func (o *Operation) Save() error { return o.locked(func() error { return o.store.Save(o.Revision) }) }

// Held returns ErrOvertaken if someone else has closed, deleted or succeeded the revision.
func (o *Operation) Held() error {
	return o.locked(func() error { return o.store.unchanged(o.Revision, true) })
}

func (o *Operation) endHeartbeat() {
	o.stop()
	o.beats.Wait()
}

// Close gives the revision its final status. Unless that is "failed", earlier revisions become superseded. After an
// error it may be called again.
func (o *Operation) Close(status release.Status, description string) error {
	o.endHeartbeat()
	o.Revision.SetStatus(status, description)
	if err := o.store.Save(o.Revision); err != nil || status == release.StatusFailed {
		return err
	}
	for _, earlier := range o.earlier {
		if earlier.Info.Status == release.StatusDeployed {
			earlier.Info.Status = release.StatusSuperseded
			_ = o.store.Save(earlier) // Helm goes by the newest deployed revision, and the next Close tries again
		}
	}
	return nil
}

// Erase ends an uninstall by deleting the records that it has read. Its own goes last, since that holds the release.
func (o *Operation) Erase() error {
	o.endHeartbeat()
	return o.store.Delete(append(slices.Clone(o.earlier), o.Revision))
}

// Trim deletes the oldest records until there are no more than a limit, unless that is 0. Like Helm, it spares the
// one that is deployed.
func (o *Operation) Trim(limit int) error {
	if limit == 0 {
		return nil
	}
	deployed := o.earlier.Deployed()
	oldest := slices.DeleteFunc(slices.Clone(o.earlier), func(r *history.Revision) bool { return r == deployed })
	oldest = oldest[:min(max(len(o.earlier)+1-limit, 0), len(oldest))]
	o.earlier = slices.DeleteFunc(slices.Clone(o.earlier), func(r *history.Revision) bool { return slices.Contains(oldest, r) })
	return o.store.Delete(oldest)
}
