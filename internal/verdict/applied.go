package verdict

import (
	"slices"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/snapshot"
)

// clockSkew is how far the clock of a controller may be ahead of the API server's.
const clockSkew = 5 * time.Second

// awaitsApply reports whether an object is as an earlier commit left it, while Flux or Argo CD is still to apply the
// present one. That may be its fix, so it is not judged yet.
func (t *tracker) awaitsApply(object *snapshot.Object) bool {
	if first := t.unapplied[object.UID]; first != nil && hasNewSpec(first, object.Workload) {
		return false
	}
	for uid := range t.Snapshot.Lineage(object.Owner) {
		app := t.Snapshot.Object(uid)
		if app == nil || app.Sync == nil || app.Paused {
			continue
		}
		isOnItsWay := app.Sync.Applying && !t.hasRevisionSince(object, app.Sync.Began)
		if isOnItsWay || t.Snapshot.AppAhead(app) != nil {
			if t.unapplied[object.UID] == nil {
				t.unapplied[object.UID] = object.Workload
			}
			return true
		}
	}
	return false
}

// hasNewSpec goes by the template if there is one, since an autoscaler raises the generation too.
func hasNewSpec(before, now *fact.Workload) bool {
	if now.Template != nil {
		return !now.Template.Same(before.Template)
	}
	return now.Generation > before.Generation
}

// hasRevisionSince reports whether an object, or a revision of it, was created after a moment that is not zero.
func (t *tracker) hasRevisionSince(object *snapshot.Object, since time.Time) bool {
	isNew := func(o *snapshot.Object) bool { return o.Created.After(since.Add(-clockSkew)) }
	hasNewRevision := object.Template != nil && slices.ContainsFunc(t.Snapshot.Descendants(object.UID, nil), isNew)
	return !since.IsZero() && (isNew(object) || hasNewRevision)
}
