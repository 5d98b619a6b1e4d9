package history

import (
	"slices"
	"strings"
	"testing"
	"time"

	"helm.sh/helm/v4/pkg/release/common"
	release "helm.sh/helm/v4/pkg/release/v1"
)

// historyOf takes statuses. A "!" marks a revision that an uninstall has touched.
func historyOf(statuses string) (history History) {
	for i, word := range strings.Fields(statuses) {
		status, deleted := strings.CutSuffix(word, "!")
		info := &release.Info{Status: common.Status(status)}
		if deleted {
			info.Deleted = time.Unix(1, 0)
		}
		history = append(history, &Revision{Release: &release.Release{Version: i + 1, Info: info}})
	}
	return history
}

func TestPrunedHistoryMayHaveBeenDeployed(t *testing.T) {
	if !historyOf("superseded failed failed")[1:].EverDeployed() {
		t.Error("a release whose first revision is gone counts as never deployed")
	}
}

func TestHistory(t *testing.T) {
	for statuses, want := range map[string]struct {
		everDeployed bool
		lastGood     int
		unfinished   []int
	}{
		"":                                  {false, 0, nil},
		"failed pending-upgrade":            {false, 0, []int{1, 2}},
		"superseded deployed":               {true, 2, nil},
		"deployed failed failed":            {true, 1, []int{2, 3}},
		"deployed superseded failed":        {true, 1, []int{2, 3}},
		"superseded failed":                 {true, 1, []int{1, 2}},
		"superseded uninstalled! failed":    {true, 0, []int{3}},
		"superseded superseded! failed":     {true, 0, []int{3}},
		"failed!":                           {true, 0, []int{1}},
		"superseded uninstalling!":          {true, 1, []int{1, 2}},
		"uninstalled! deployed failed":      {true, 2, []int{3}},
		"superseded superseded uninstalled": {true, 0, nil},
	} {
		history := historyOf(statuses)
		var lastGood int
		if good := history.LastGood(); good != nil {
			lastGood = good.Version
		}
		var unfinished []int
		for _, revision := range history.Unfinished() {
			unfinished = append(unfinished, revision.Version)
		}
		if history.EverDeployed() != want.everDeployed || lastGood != want.lastGood || !slices.Equal(unfinished, want.unfinished) {
			t.Errorf("%q: got %t, %d, %v; want %+v", statuses, history.EverDeployed(), lastGood, unfinished, want)
		}
	}
}

func TestARollbackHasNotPassedTheTestsThatItCopied(t *testing.T) {
	revision := func(version int, deployed, tested int64) *Revision {
		run := release.HookExecution{StartedAt: time.Unix(tested, 0), Phase: release.HookPhaseSucceeded}
		return &Revision{Release: &release.Release{Version: version, Info: &release.Info{LastDeployed: time.Unix(deployed, 0)},
			Hooks: []*release.Hook{{Events: []release.HookEvent{release.HookTest}, LastRun: run}}}}
	}
	for name, test := range map[string]struct {
		history History
		want    bool
	}{
		"tested since":                     {History{revision(1, 10, 20), revision(3, 30, 40)}, true},
		"copied from a pruned revision":    {History{revision(3, 30, 20)}, false},
		"copied where the clock is behind": {History{revision(1, 10, 20), revision(3, 15, 20)}, false},
	} {
		if got := test.history.TestsPassed(test.history.Latest()); got != test.want {
			t.Errorf("%s: got %t", name, got)
		}
	}
}
