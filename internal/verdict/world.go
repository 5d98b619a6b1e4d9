package verdict

import (
	"cmp"
	"slices"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
)

// world is the latest known state of everything watched.
type world struct {
	workloads map[fact.UID]*workload
	pods      map[fact.UID]*pod
	// revisions and podsOf are keyed by owner, and sorted by name.
	revisions map[fact.UID][]*workload
	podsOf    map[fact.UID][]*pod
	gone      map[fact.UID]bool
	events    eventLog
	gaps      map[gapKey]string
}

type gapKey struct{ namespace, resource string }

// workload is a workload's present state, and what is remembered of its past.
type workload struct {
	*fact.Workload
	// found is its state when watching began, or nil if it is newer than that.
	found *fact.Workload
	// served says that pods of this revision were ready when watching began.
	served bool
}

func newWorld() *world {
	return &world{
		workloads: map[fact.UID]*workload{},
		pods:      map[fact.UID]*pod{},
		revisions: map[fact.UID][]*workload{},
		podsOf:    map[fact.UID][]*pod{},
		gone:      map[fact.UID]bool{},
		events:    newEventLog(),
		gaps:      map[gapKey]string{},
	}
}

func (w *world) putWorkload(state *fact.Workload, found bool) {
	known := w.workloads[state.UID]
	if known == nil {
		known = &workload{Workload: state}
		w.workloads[state.UID] = known
	}
	if found && known.found == nil {
		known.found = state
	}
	if state.Version < known.Version {
		return
	}
	unlink(w.revisions, known.Owner, known)
	known.Workload = state
	link(w.revisions, state.Owner, known, func(r *workload) *fact.Meta { return &r.Meta })
}

func (w *world) putPod(o fact.Observation, now time.Time) {
	state, known := o.Pod, w.pods[o.Pod.UID]
	switch {
	case w.gone[state.UID] || known != nil && (state.Version <= known.Version || len(state.Containers) != len(known.Containers)):
		return
	case known == nil:
		known = newPod(o, now)
		w.pods[state.UID] = known
	case known.Owner == state.Owner:
		known.update(state, now)
		return
	default:
		unlink(w.podsOf, known.Owner, known)
		known.update(state, now)
	}
	link(w.podsOf, state.Owner, known, func(p *pod) *fact.Meta { return &p.Meta })
}

// remove forgets a pod. A workload's last state is kept: it may hold a Job's verdict, or link pods to their Deployment.
func (w *world) remove(uid fact.UID) {
	w.gone[uid] = true
	if p := w.pods[uid]; p != nil {
		unlink(w.podsOf, p.Owner, p)
		delete(w.pods, uid)
		w.events.forget(uid)
	}
}

func link[T any](index map[fact.UID][]T, owner fact.UID, child T, meta func(T) *fact.Meta) {
	if owner == "" {
		return
	}
	at, _ := slices.BinarySearchFunc(index[owner], child, func(a, b T) int {
		return cmp.Or(cmp.Compare(meta(a).Ref.Name, meta(b).Ref.Name), cmp.Compare(meta(a).UID, meta(b).UID))
	})
	index[owner] = slices.Insert(index[owner], at, child)
}

func unlink[T comparable](index map[fact.UID][]T, owner fact.UID, child T) {
	if at := slices.Index(index[owner], child); at >= 0 {
		index[owner] = slices.Delete(index[owner], at, at+1)
	}
}

func (w *world) ownerOf(uid fact.UID) fact.UID {
	if p := w.pods[uid]; p != nil {
		return p.Owner
	}
	if known := w.workloads[uid]; known != nil {
		return known.Owner
	}
	return ""
}

// descendants lists a workload's pods, those of its ReplicaSets included.
func (w *world) descendants(uid fact.UID) []*pod {
	pods := slices.Clone(w.podsOf[uid])
	for _, revision := range w.revisions[uid] {
		pods = append(pods, w.podsOf[revision.UID]...)
	}
	return pods
}

// latestRevision picks, of the workload's revisions that match, the one with the highest number.
func (w *world) latestRevision(uid fact.UID, matches func(*workload) bool) *workload {
	var latest *workload
	for _, revision := range w.revisions[uid] {
		if !w.gone[revision.UID] && matches(revision) && (latest == nil || revision.Revision > latest.Revision) {
			latest = revision
		}
	}
	return latest
}

func (w *world) lacks(namespace, resource string) bool {
	return w.gaps[gapKey{namespace, resource}] != ""
}

func (w *world) knows(uid fact.UID) bool { return w.pods[uid] != nil || w.workloads[uid] != nil }
