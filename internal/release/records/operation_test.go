package records

import (
	"cmp"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	"helm.sh/helm/v3/pkg/chart"
	"helm.sh/helm/v3/pkg/release"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/release/history"
)

// countingDriver counts the updates of another.
type countingDriver struct {
	storageDriver
	updates *atomic.Int32
}

func (d countingDriver) update(revision *history.Revision, heartbeat bool) error {
	d.updates.Add(1)
	return d.storageDriver.update(revision, heartbeat)
}

func revisionOf(version int, status release.Status) *history.Revision {
	return &history.Revision{Release: &release.Release{
		Name: "shop", Namespace: "default", Version: version,
		Info: &release.Info{Status: status}, Chart: &chart.Chart{Metadata: &chart.Metadata{Name: "shop"}},
	}}
}

// storeWith holds a revision for each status, and returns them as read.
func storeWith(t *testing.T, statuses ...release.Status) (*Store, history.History) {
	t.Helper()
	store, err := Open(Backend{Driver: "memory", Namespace: "default"}, "shop")
	for i, status := range statuses {
		err = cmp.Or(err, store.driver.create(revisionOf(i+1, status)))
	}
	read, readErr := store.History()
	if err := cmp.Or(err, readErr); err != nil {
		t.Fatal(err)
	}
	return store, read
}

func TestHeartbeatLastsUntilClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store, _ := storeWith(t)
		var updates atomic.Int32
		store.driver = countingDriver{store.driver, &updates}
		operation, err := store.Begin(t.Context(), revisionOf(1, release.StatusPendingInstall), nil)
		if err != nil {
			t.Fatal(err)
		}
		time.Sleep(4*heartbeatInterval + time.Second)
		if err := operation.Close(release.StatusDeployed, "done"); err != nil {
			t.Fatal(err)
		}
		time.Sleep(time.Hour)
		if updates.Load() != 5 {
			t.Errorf("%d writes, want 4 beats and the closing one", updates.Load())
		}
	})
}

func TestTrimSparesTheDeployedRevision(t *testing.T) {
	for limit, want := range map[int]string{0: "[1 2 3 4 5]", 3: "[2 4 5]", 1: "[2 5]"} {
		store, read := storeWith(t, release.StatusSuperseded, release.StatusDeployed, release.StatusFailed, release.StatusFailed)
		operation, err := store.Begin(t.Context(), revisionOf(5, release.StatusPendingUpgrade), read)
		if err != nil {
			t.Fatal(err)
		}
		err = errors.Join(operation.Trim(limit), operation.Close(release.StatusFailed, ""))
		left, _ := store.History()
		var numbers []int
		for _, revision := range left {
			numbers = append(numbers, revision.Version)
		}
		if got := fmt.Sprint(numbers); got != want || err != nil {
			t.Errorf("limit %d: got %s, want %s; error: %v", limit, got, want, err)
		}
	}
}

func TestARevisionBeginsOnlyOverWhatWasRead(t *testing.T) {
	store, read := storeWith(t, release.StatusDeployed, release.StatusFailed)
	if _, err := store.Begin(t.Context(), revisionOf(3, release.StatusPendingUpgrade), read[:1]); !errors.Is(err, ErrOvertaken) {
		t.Errorf("got %v", err)
	}
}

func TestARecordKeepsWhatHelm3sTypeLacks(t *testing.T) {
	for _, configMaps := range []bool{false, true} {
		for _, want := range []history.Revision{{}, {Helm4: true, RollbackOf: 2}, {ServerSide: true}, {ServerSide: true, Helm4: true}} {
			want.Release = revisionOf(3, release.StatusSuperseded).Release
			d := kubeDriver{configMaps: configMaps}
			record, err := d.encode(&want)
			if err != nil {
				t.Fatal(err)
			}
			got := d.decode(record)
			if got == nil || got.Version != 3 || got.Helm4 != want.Helm4 || got.ServerSide != want.ServerSide || got.RollbackOf != want.RollbackOf {
				t.Errorf("got %+v, want %+v", got, want)
			}
		}
	}
}
