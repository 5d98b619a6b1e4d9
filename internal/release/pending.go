package release

import (
	"context"
	"fmt"
	"time"

	"helm.sh/helm/v3/pkg/release"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/release/plan"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Helm's storage is polled, because not every driver can be watched, and its Secrets must stay out of recordings.
const (
	pollInterval = 500 * time.Millisecond
	// pollsPerLook is how often the whole history is read again, to see whether the operation is stuck by now.
	pollsPerLook = 4
)

// awaitOther waits a little for the operation that holds a revision, and returns early if the revision moves on.
func (r *run) awaitOther(held *release.Release) error {
	ctx := r.Session.Context()
	awaited := fmt.Sprintf("%s is still %s at revision %d", r.title(), held.Info.Status, held.Version)
	r.Session.Waiting("another operation: " + awaited)
	for range pollsPerLook {
		select {
		case <-ctx.Done():
			return r.gaveUp(held, awaited)
		case <-time.After(pollInterval):
		}
		moved, err := r.store.Moved(held)
		if err != nil && ctx.Err() != nil && progress.OutcomeOf(err) != progress.Errored {
			return r.gaveUp(held, awaited)
		}
		if moved || err != nil {
			return err
		}
	}
	return nil
}

func (r *run) gaveUp(held *release.Release, awaited string) error {
	cause := context.Cause(r.Session.Context())
	if progress.OutcomeOf(cause) != progress.TimedOut {
		return cause
	}
	age := progress.Duration(r.now().Sub(r.store.Envelope(held).Since))
	return &progress.Error{Outcome: progress.TimedOut, Cause: progress.RolloutInProgress,
		Err: fmt.Errorf("%w: %s, after %s; if its operation has died, lower --stuck-after", cause, awaited, age)}
}

// markFailed ends the revision of an operation that has died, unless it has moved on after all.
func (r *run) markFailed(stuck *release.Release, state plan.State) error {
	moved, err := r.store.Moved(stuck)
	if err != nil {
		return err
	}
	if moved {
		return errMoved
	}
	failed, info := *stuck, *stuck.Info
	failed.Info = &info
	failed.SetStatus(release.StatusFailed, fmt.Sprintf("Abandoned: it was still %s after %s", state.Status, progress.Duration(state.Age)))
	if err := r.store.Save(&failed); err != nil {
		return err
	}
	r.standsAt(&failed)
	r.Session.Notef("%s: revision %d is marked as failed", r.title(), stuck.Version)
	return nil
}
