// Package records reads and writes Helm's release records, so that no revision is left pending and both Helm 3 and
// Helm 4 can carry on from what was written.
//
// A run writes and deletes only the very records that it has read or made: each request names their UID.
package records

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	"helm.sh/helm/v4/pkg/release/common"
	"helm.sh/helm/v4/pkg/storage/driver"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/crash"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/release/history"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

const heartbeatInterval = 15 * time.Second

// ErrOvertaken says that someone else has changed the release since this run read it.
var ErrOvertaken = errors.New("someone else changed the release meanwhile")

// Backend says where the records are kept.
type Backend struct {
	// Driver is HELM_DRIVER, and SQLConnection is HELM_DRIVER_SQL_CONNECTION_STRING.
	Driver, SQLConnection string
}

// storage is the part in which Helm's drivers differ. It makes its requests through the writer that it is given.
type storage interface {
	// list reads the revisions of a release, or of all if the name is empty. Given a number other than 0, it may leave
	// out all but that revision and the next.
	list(w apply.Writer, name string, number int) (history.History, error)
	// create returns ErrOvertaken if the number is taken. So do update and remove if the record is no longer as Stored
	// says.
	create(apply.Writer, *history.Revision) error
	update(apply.Writer, *history.Revision) error
	remove(apply.Writer, *history.Revision) error
}

// Store holds the records of one release. Its writes may outlast the run for a little while, so that a record which
// may have been stored becomes known, and is closed.
type Store struct {
	// History is the release as this run last read or wrote it.
	History history.History
	// InFlight is the revision that this run has begun and not yet closed, if any.
	InFlight *history.Revision
	// Resource is what the records are stored as. It is empty for a storage outside the cluster.
	Resource schema.GroupResource

	name    string
	storage storage
	writer  apply.Writer
	// mu keeps a heartbeat from writing the revision in flight while the run works on it.
	mu            sync.Mutex
	stopHeartbeat context.CancelFunc
	background    sync.WaitGroup
}

// Open opens the records of the named release.
func (b Backend) Open(cluster *kube.Cluster, writer apply.Writer, namespace, name string) (*Store, error) {
	s := &Store{name: name, writer: writer}
	inCluster := func(kind, resource string) {
		s.Resource = corev1.Resource(resource)
		s.storage = kubeStorage{kind, cluster.Dynamic.Resource(s.Resource.WithVersion("v1")).Namespace(namespace), cluster}
	}
	switch b.Driver {
	case "", "secret", "secrets":
		inCluster("Secret", "secrets")
	case "configmap", "configmaps":
		inCluster("ConfigMap", "configmaps")
	case "memory":
		memory := driver.NewMemory()
		memory.SetNamespace(namespace)
		s.storage = outsideStorage{memory}
	case "sql":
		sql, err := driver.NewSQL(b.SQLConnection, namespace)
		if err != nil {
			return nil, progress.Errorf(progress.Errored, "cannot open Helm's SQL storage: %w", err)
		}
		s.storage = outsideStorage{sql}
	default:
		return nil, progress.Errorf(progress.Invalid, "HELM_DRIVER must be secret, configmap, memory or sql, but is %q", b.Driver)
	}
	return s, nil
}

// Now is the API server's clock, so that machines whose clocks differ agree on what is stuck.
func Now(cluster *kube.Cluster) time.Time { return cmp.Or(cluster.ServerTime(), time.Now()) }

// Read renews History, which is empty if there is no such release.
func (s *Store) Read() error {
	all, err := s.list(s.writer, s.name, 0)
	if err == nil {
		s.History = all
	}
	return err
}

func (s *Store) list(w apply.Writer, name string, number int) (history.History, error) {
	all, err := s.storage.list(w, name, number)
	if progress.OutcomeOf(err) == progress.Invalid {
		// A failed read must not pass for invalid input.
		err = &progress.Error{Outcome: progress.Errored, Err: err}
	}
	if err != nil {
		return nil, fmt.Errorf("cannot read Helm's release records: %w", err)
	}
	slices.SortFunc(all, func(a, b *history.Revision) int { return cmp.Compare(a.Version, b.Version) })
	return all, nil
}

// Installed names, in order, all releases of the namespace whose latest revision is not uninstalled.
func (s *Store) Installed() ([]string, error) {
	all, err := s.list(s.writer, "", 0)
	latest := map[string]common.Status{}
	for _, revision := range all {
		latest[revision.Name] = revision.Info.Status
	}
	maps.DeleteFunc(latest, func(_ string, status common.Status) bool { return status == common.StatusUninstalled })
	return slices.Sorted(maps.Keys(latest)), err
}

// Unchanged returns ErrOvertaken if the latest revision of History has changed its status, gone, or got a successor.
// It reads less than [Store.Read].
func (s *Store) Unchanged() error { return s.unchanged(s.writer) }

// Held is Unchanged for a revision of this run's, which must be closed even if the run has ended.
func (s *Store) Held() error { return s.unchanged(s.writer.Lingering()) }

func (s *Store) unchanged(w apply.Writer) error {
	s.mu.Lock()
	defer s.mu.Unlock()
	seen, number := s.History.Latest(), 1
	if seen != nil {
		number = seen.Version
	}
	now, err := s.list(w, s.name, number)
	if err != nil || history.SameRecord(now.Latest(), seen) {
		return err
	}
	return ErrOvertaken
}

// Change edits a revision that may be in flight. The next write stores that.
func (s *Store) Change(edit func()) {
	s.mu.Lock()
	defer s.mu.Unlock()
	edit()
}

// Save overwrites a revision's record, unless someone else has changed its status or replaced it.
func (s *Store) Save(revision *history.Revision) (err error) {
	s.Change(func() { err = s.storage.update(s.writer.Lingering(), revision) })
	return err
}

// Begin stores a revision that holds the release: a new one, or for an uninstall the latest. It returns ErrOvertaken if
// the release has changed since it was read. The heartbeat takes only the values of ctx, and goes on until the revision
// is closed or erased.
func (s *Store) Begin(ctx context.Context, revision *history.Revision) (err error) {
	// Without a history, creating the first revision is check enough.
	if len(s.History) > 0 {
		if err := s.Unchanged(); err != nil {
			return err
		}
	}
	if revision == s.History.Latest() {
		err = s.Save(revision)
	} else if err = s.storage.create(s.writer.Lingering(), revision); err == nil {
		s.History = append(s.History, revision)
	}
	if err != nil {
		return err
	}
	s.InFlight = revision
	ctx, s.stopHeartbeat = context.WithCancel(context.WithoutCancel(ctx))
	s.background.Go(func() {
		defer crash.Recover(ctx)
		for kube.Sleep(ctx, heartbeatInterval) == nil {
			// Storing the record anew renews its heartbeat. The next beat makes up for one that fails.
			s.Change(func() { _ = s.storage.update(s.writer, revision) })
		}
	})
	return nil
}

// Trim deletes the oldest records until there are no more than a limit, unless that is 0. Like Helm, it spares the
// one that is deployed. It works beside the operation, which no old record concerns, and is done when that is closed.
func (s *Store) Trim(limit int, failed func(error)) {
	if limit == 0 {
		return
	}
	deployed := s.History.Deployed()
	oldest := slices.DeleteFunc(slices.Clone(s.History), func(r *history.Revision) bool { return r == deployed || r == s.InFlight })
	oldest = oldest[:min(max(len(s.History)-limit, 0), len(oldest))]
	s.background.Go(func() {
		if err := crash.Catch(func() error { return s.remove(oldest) }); err != nil && !errors.Is(err, ErrOvertaken) {
			failed(err)
		}
	})
}

// Close gives the revision in flight its final status. Unless that is "failed", earlier revisions become superseded.
// After an error it may be called again.
func (s *Store) Close(status common.Status, description string) error {
	s.endBackground()
	s.InFlight.SetStatus(status, description)
	// This write comes first, so that the release still has a deployed revision if it fails.
	if err := s.storage.update(s.writer.Lingering(), s.InFlight); err != nil {
		return err
	}
	s.InFlight = nil
	for _, earlier := range s.History.Earlier() {
		if earlier.Info.Status == common.StatusDeployed && status != common.StatusFailed {
			earlier.Info.Status = common.StatusSuperseded
			// If this fails, Helm goes by the newest deployed revision, and the next upgrade tries again.
			_ = s.storage.update(s.writer.Lingering(), earlier)
		}
	}
	return nil
}

// Erase deletes all the records that were read. The latest goes last, since it may hold the release.
func (s *Store) Erase() error {
	s.endBackground()
	err := s.remove(s.History)
	if err == nil {
		s.History, s.InFlight = nil, nil
	}
	return err
}

func (s *Store) endBackground() {
	if s.stopHeartbeat != nil {
		s.stopHeartbeat()
	}
	s.background.Wait()
}

func (s *Store) remove(revisions history.History) error {
	for _, revision := range revisions {
		if err := s.storage.remove(s.writer.Lingering(), revision); err != nil {
			return err
		}
	}
	return nil
}
