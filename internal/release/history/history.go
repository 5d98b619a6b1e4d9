package history

import (
	"cmp"
	"slices"
	"time"

	"helm.sh/helm/v4/pkg/release/common"
	release "helm.sh/helm/v4/pkg/release/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/diff"
)

// A Revision is one of a release's records, with what Helm's type leaves out.
type Revision struct {
	*release.Release
	// ServerSide says how it was applied, and Helm4 that Helm 4 rendered it, or that we did in its place.
	ServerSide, Helm4 bool
	// Since is when its operation began, on the API server's clock where the storage has one.
	Since time.Time
	// Heartbeat is zero unless one of our runs holds it in flight.
	Heartbeat time.Time
	// Stored is the record as this run last read or wrote it.
	Stored Stored
}

// Stored tells one record from another with the same number. Only Status is set for a storage outside the cluster.
type Stored struct {
	Status          common.Status
	UID             types.UID
	ResourceVersion string
	Created         time.Time
}

// SameRecord reports whether two reads have found the same record, with the same status. Nil is none.
func SameRecord(a, b *Revision) bool {
	if a == nil || b == nil {
		return a == b
	}
	return a.Version == b.Version && a.Stored.UID == b.Stored.UID && a.Stored.Status == b.Stored.Status
}

// InFlight reports whether a revision with this status locks the release.
func InFlight(status common.Status) bool {
	return status.IsPending() || status == common.StatusUninstalling
}

// History is the revisions of a release, oldest first.
type History []*Revision

// Latest is nil if there is no such release.
func (h History) Latest() *Revision {
	if len(h) == 0 {
		return nil
	}
	return h[len(h)-1]
}

// Earlier is the history without its latest revision.
func (h History) Earlier() History { return h[:max(len(h)-1, 0)] }

// Deployed is the newest revision that is recorded as deployed, or nil.
func (h History) Deployed() *Revision { return h.newest(common.StatusDeployed) }

// newest goes back no further than the last uninstall.
func (h History) newest(status common.Status) *Revision {
	for _, r := range slices.Backward(h.Installed()) {
		if r.Info.Status == status {
			return r
		}
	}
	return nil
}

// Current is the revision whose values Helm carries over: the deployed one, or else the latest.
func (h History) Current() *Revision { return cmp.Or(h.Deployed(), h.Latest()) }

// EverDeployed errs towards true, because it guards against uninstalling. An uninstall overwrites the status
// of the revision that it removes, so any trace of one counts, and so does a revision that was pruned.
func (h History) EverDeployed() bool {
	pruned := len(h) > 0 && h.Latest().Version > len(h)
	return pruned || slices.ContainsFunc(h, func(r *Revision) bool {
		finished := !r.Info.Status.IsPending() && r.Info.Status != common.StatusFailed
		return finished || !r.Info.Deleted.IsZero()
	})
}

// LastGood is the revision to roll back to, or nil. A failed rollback marks even a failed revision as superseded,
// so those count only when none is deployed. Nothing from before an uninstall counts.
func (h History) LastGood() *Revision { return cmp.Or(h.Deployed(), h.newest(common.StatusSuperseded)) }

// Unfinished lists the revisions after the deployed one. Each may have left objects and fields behind.
func (h History) Unfinished() History {
	installed := h.Installed()
	return installed[slices.Index(installed, h.Deployed())+1:]
}

// Base is what a new revision is written over: the last good revision, and all that failed since.
func (h History) Base() History {
	base := slices.Clone(h.Unfinished())
	if good := h.LastGood(); good != nil && !slices.Contains(base, good) {
		base = slices.Insert(base, 0, good)
	}
	return base
}

// Installed is the history since the last complete uninstall.
func (h History) Installed() History {
	for i, r := range slices.Backward(h) {
		reinstalled := r.Info.Status == common.StatusSuperseded && !r.Info.Deleted.IsZero()
		if r.Info.Status == common.StatusUninstalled || reinstalled {
			return h[i+1:]
		}
	}
	return h
}

// HooksFor lists a revision's hooks for an event.
func (r *Revision) HooksFor(event release.HookEvent) []*release.Hook {
	return slices.DeleteFunc(slices.Clone(r.Hooks), func(hook *release.Hook) bool { return !slices.Contains(hook.Events, event) })
}

// PhaseOf is how a hook's last run for this very revision stands, or "". A rollback copies the runs of the revision
// that it restores. That revision may be pruned and the clocks may differ, so either sign of a copy counts.
func (h History) PhaseOf(revision *Revision, hook *release.Hook) release.HookPhase {
	started := hook.LastRun.StartedAt
	hasSameRun := func(earlier *Revision) bool {
		return earlier.Version < revision.Version &&
			slices.ContainsFunc(earlier.Hooks, func(other *release.Hook) bool { return other.LastRun.StartedAt.Equal(started) })
	}
	if started.Before(revision.Info.LastDeployed) || slices.ContainsFunc(h, hasSameRun) {
		return ""
	}
	return hook.LastRun.Phase
}

// TestsPassed reports whether every test succeeded when it was last run on this revision.
func (h History) TestsPassed(revision *Revision) bool {
	return !slices.ContainsFunc(revision.HooksFor(release.HookTest), func(test *release.Hook) bool {
		return h.PhaseOf(revision, test) != release.HookPhaseSucceeded
	})
}

// TestsFailed reports whether a test was started on this revision, and has not succeeded.
func (h History) TestsFailed(revision *Revision) bool {
	return slices.ContainsFunc(revision.HooksFor(release.HookTest), func(test *release.Hook) bool {
		phase := h.PhaseOf(revision, test)
		return phase != "" && phase != release.HookPhaseSucceeded
	})
}

// InstallUnfinished reports whether the release has revisions, but none that was ever deployed.
func (h History) InstallUnfinished() bool { return len(h.Installed()) > 0 && h.LastGood() == nil }

// LastRun is the latest run of a hook in the revisions since the last deployed one. It is zero if there was none.
func (h History) LastRun(hook *release.Hook) release.HookExecution {
	for _, revision := range slices.Backward(h.Unfinished()) {
		for _, earlier := range revision.Hooks {
			if same := earlier.Kind == hook.Kind && earlier.Name == hook.Name && earlier.Path == hook.Path; same && earlier.LastRun.Phase != "" {
				return earlier.LastRun
			}
		}
	}
	return release.HookExecution{}
}

// Adopted reports whether a live object was not created by the revision recorded at the given server time, or by
// a later one. Times are in whole seconds, and may be unknown, so it also asks who wrote the object's first content.
func Adopted(live *unstructured.Unstructured, recorded time.Time) bool {
	created := live.GetCreationTimestamp().Time
	return created.Before(recorded) || slices.ContainsFunc(live.GetManagedFields(), func(entry metav1.ManagedFieldsEntry) bool {
		content := diff.ManagedBy(entry)
		// A controller may add these in the second of the creation.
		delete(content, "f:metadata")
		delete(content, "f:status")
		return !apply.ByHelm(entry) && entry.Subresource == "" && len(content) > 0 && entry.Time != nil && !entry.Time.After(created)
	})
}
