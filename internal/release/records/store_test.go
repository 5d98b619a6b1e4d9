package records

import (
	"cmp"
	"errors"
	"fmt"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"

	chart "helm.sh/helm/v4/pkg/chart/v2"
	"helm.sh/helm/v4/pkg/release/common"
	release "helm.sh/helm/v4/pkg/release/v1"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/release/history"
)

// counting counts the updates of a storage.
type counting struct {
	storage
	updates *atomic.Int32
}

func (c counting) update(w apply.Writer, revision *history.Revision) error {
	c.updates.Add(1)
	return c.storage.update(w, revision)
}

func revisionOf(version int, status common.Status) *history.Revision {
	return &history.Revision{Release: &release.Release{
		Name: "shop", Namespace: "default", Version: version,
		Info: &release.Info{Status: status}, Chart: &chart.Chart{Metadata: &chart.Metadata{Name: "shop"}},
	}}
}

// storeWith holds a revision for each status, and has read them.
func storeWith(t *testing.T, statuses ...common.Status) *Store {
	t.Helper()
	store, err := Backend{Driver: "memory"}.Open(nil, apply.Writer{}, "default", "shop")
	for i, status := range statuses {
		err = cmp.Or(err, store.storage.create(store.writer, revisionOf(i+1, status)))
	}
	if err := cmp.Or(err, store.Read()); err != nil {
		t.Fatal(err)
	}
	return store
}

func TestHeartbeatLastsUntilClose(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		store := storeWith(t)
		var updates atomic.Int32
		store.storage = counting{store.storage, &updates}
		err := store.Begin(t.Context(), revisionOf(1, common.StatusPendingInstall))
		if err != nil {
			t.Fatal(err)
		}
		time.Sleep(4*heartbeatInterval + time.Second)
		if err := store.Close(common.StatusDeployed, "done"); err != nil {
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
		store := storeWith(t, common.StatusSuperseded, common.StatusDeployed, common.StatusFailed, common.StatusFailed)
		err := store.Begin(t.Context(), revisionOf(5, common.StatusPendingUpgrade))
		if err != nil {
			t.Fatal(err)
		}
		store.Trim(limit, func(err error) { t.Error(err) })
		err = errors.Join(store.Close(common.StatusFailed, ""), store.Read())
		var numbers []int
		for _, revision := range store.History {
			numbers = append(numbers, revision.Version)
		}
		if got := fmt.Sprint(numbers); got != want || err != nil {
			t.Errorf("limit %d: got %s, want %s; error: %v", limit, got, want, err)
		}
	}
}

func TestARevisionBeginsOnlyOverWhatWasRead(t *testing.T) {
	store := storeWith(t, common.StatusDeployed, common.StatusFailed)
	store.History = store.History.Earlier()
	if err := store.Begin(t.Context(), revisionOf(3, common.StatusPendingUpgrade)); !errors.Is(err, ErrOvertaken) {
		t.Errorf("got %v", err)
	}
}

func TestARecordKeepsWhatHelm3sTypeLacks(t *testing.T) {
	for _, kind := range []string{"Secret", "ConfigMap"} {
		for _, want := range []history.Revision{{}, {Helm4: true}, {ServerSide: true}, {ServerSide: true, Helm4: true}} {
			want.Release = revisionOf(3, common.StatusSuperseded).Release
			want.Info.RollbackRevision = 2
			d := kubeStorage{kind: kind}
			record, err := d.encode(&want)
			if err != nil {
				t.Fatal(err)
			}
			got := d.decode(record)
			if got == nil || got.Version != 3 || got.Helm4 != want.Helm4 || got.ServerSide != want.ServerSide || got.Info.RollbackRevision != 2 {
				t.Errorf("got %+v, want %+v", got, want)
			}
		}
	}
}
