// Package records reads and writes Helm's release records, so that no revision is left pending and both Helm 3 and
// Helm 4 can carry on from what was written.
//
// A run writes and deletes only the very records that it has read or made: each request names their UID.
package records

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"time"

	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/storage"
	"helm.sh/helm/v3/pkg/storage/driver"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/release/history"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// ErrOvertaken says that someone else has changed the release since this run read it.
var ErrOvertaken = errors.New("someone else changed the release meanwhile")

// Backend says where the records are kept.
type Backend struct {
	// Driver is HELM_DRIVER, and SQLConnection is HELM_DRIVER_SQL_CONNECTION_STRING.
	Driver, SQLConnection string
	Namespace             string
	Cluster               *kube.Cluster
	Writer                apply.Writer
	// Now is the API server's clock.
	Now func() time.Time
}

// storageDriver is the part in which Helm's storages differ.
type storageDriver interface {
	// list reads the revisions of a release, or of all if the name is empty. Given numbers, it may leave out the others.
	// A lingering read may outlast the run for a little while.
	list(name string, lingering bool, numbers ...int) (history.History, error)
	// create returns ErrOvertaken if the number is taken. So do update and remove if the record is no longer as Stored
	// says. A heartbeat does not outlast the run.
	create(*history.Revision) error
	update(revision *history.Revision, heartbeat bool) error
	remove(*history.Revision) error
}

// Store holds the records of one release.
type Store struct {
	name   string
	driver storageDriver
	// Resource is what the records are stored as. It is empty for a storage outside the cluster.
	Resource schema.GroupResource
}

// Open opens the records of the named release.
func Open(backend Backend, name string) (*Store, error) {
	inCluster := func(resource string) *Store {
		objects := backend.Cluster.Dynamic.Resource(corev1.SchemeGroupVersion.WithResource(resource)).Namespace(backend.Namespace)
		return &Store{name: name, driver: kubeDriver{backend, objects, resource == "configmaps"}, Resource: corev1.Resource(resource)}
	}
	switch backend.Driver {
	case "", "secret", "secrets":
		return inCluster("secrets"), nil
	case "configmap", "configmaps":
		return inCluster("configmaps"), nil
	case "memory":
		memory := driver.NewMemory()
		memory.SetNamespace(backend.Namespace)
		return &Store{name: name, driver: helmDriver{storage.Init(memory)}}, nil
	case "sql":
		sql, err := driver.NewSQL(backend.SQLConnection, func(string, ...any) {}, backend.Namespace)
		if err != nil {
			return nil, &progress.Error{Outcome: progress.Errored, Err: fmt.Errorf("cannot open Helm's SQL storage: %w", err)}
		}
		return &Store{name: name, driver: helmDriver{storage.Init(sql)}}, nil
	}
	return nil, progress.Errorf(progress.Invalid, "HELM_DRIVER must be secret, configmap, memory or sql, but is %q", backend.Driver)
}

// History lists the revisions, oldest first. It is empty if there is no such release.
func (s *Store) History() (history.History, error) { return s.list(s.name, false) }

func (s *Store) list(name string, lingering bool, numbers ...int) (history.History, error) {
	all, err := s.driver.list(name, lingering, numbers...)
	if err != nil {
		return nil, fmt.Errorf("cannot read Helm's release records: %w", err)
	}
	slices.SortFunc(all, func(a, b *history.Revision) int { return cmp.Compare(a.Version, b.Version) })
	return all, nil
}

// Installed names, in order, all releases of the namespace whose latest revision is not uninstalled.
func (s *Store) Installed() ([]string, error) {
	all, err := s.list("", false)
	latest := map[string]release.Status{}
	for _, revision := range all {
		latest[revision.Name] = revision.Info.Status
	}
	maps.DeleteFunc(latest, func(_ string, status release.Status) bool { return status == release.StatusUninstalled })
	return slices.Sorted(maps.Keys(latest)), err
}

// Unchanged returns ErrOvertaken if a revision has changed its status, gone, or got a successor. Nil stands for no
// release at all. It reads less than History.
func (s *Store) Unchanged(seen *history.Revision) error { return s.unchanged(seen, false) }

func (s *Store) unchanged(seen *history.Revision, lingering bool) error {
	numbers := []int{1}
	if seen != nil {
		numbers = []int{seen.Version, seen.Version + 1}
	}
	now, err := s.list(s.name, lingering, numbers...)
	if err != nil || history.SameRecord(now.Latest(), seen) {
		return err
	}
	return ErrOvertaken
}

// Save overwrites a revision's record, unless someone else has changed its status or replaced it.
func (s *Store) Save(revision *history.Revision) error { return s.driver.update(revision, false) }

// Delete deletes the records of these revisions, in order.
func (s *Store) Delete(revisions history.History) error {
	for _, revision := range revisions {
		if err := s.driver.remove(revision); err != nil {
			return err
		}
	}
	return nil
}

// complete reports whether a record has all that a revision needs. Helm itself panics on one that does not.
func complete(r *release.Release) bool {
	return r.Info != nil && r.Chart != nil && r.Chart.Metadata != nil
}

// helmDriver is a storage outside the cluster. It has no preconditions, so it looks just before it writes.
type helmDriver struct{ *storage.Storage }

func (d helmDriver) list(name string, _ bool, _ ...int) (all history.History, err error) {
	query := map[string]string{"owner": "helm"}
	if name != "" {
		query["name"] = name
	}
	found, err := d.Query(query)
	if err != nil && !errors.Is(err, driver.ErrReleaseNotFound) {
		return nil, err
	}
	for _, r := range found {
		if !complete(r) {
			continue
		}
		revision := &history.Revision{Release: r, Since: r.Info.LastDeployed.Time, Stored: history.Stored{Status: r.Info.Status}}
		if r.Info.Status == release.StatusUninstalling {
			revision.Since = r.Info.Deleted.Time
		}
		all = append(all, revision)
	}
	return all, nil
}

func (d helmDriver) create(revision *history.Revision) error {
	err := d.Create(snapshot(revision))
	if errors.Is(err, driver.ErrReleaseExists) {
		return ErrOvertaken
	}
	revision.Stored.Status = revision.Info.Status
	return err
}

func (d helmDriver) update(revision *history.Revision, _ bool) error {
	if err := d.unchanged(revision); err != nil {
		return err
	}
	if err := d.Update(snapshot(revision)); err != nil {
		return err
	}
	revision.Stored.Status = revision.Info.Status
	return nil
}

func (d helmDriver) remove(revision *history.Revision) error {
	if err := d.unchanged(revision); err != nil {
		return err
	}
	_, err := d.Delete(revision.Name, revision.Version)
	return err
}

func (d helmDriver) unchanged(revision *history.Revision) error {
	stored, err := d.Get(revision.Name, revision.Version)
	if errors.Is(err, driver.ErrReleaseNotFound) {
		return ErrOvertaken
	}
	// The memory driver hands out what it holds, so a revision that was read from it is changed in place.
	if err == nil && stored != revision.Release && stored.Info.Status != revision.Stored.Status {
		return ErrOvertaken
	}
	return err
}

// snapshot keeps the memory driver from holding the very status that the run goes on to change.
func snapshot(revision *history.Revision) *release.Release {
	copied := *revision.Release
	copied.Info = new(*revision.Info)
	return &copied
}
