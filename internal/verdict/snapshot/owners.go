package snapshot

import (
	"cmp"
	"iter"
	"regexp"
	"slices"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// maxDepth ends a walk through owner references that form a cycle, which the API server allows.
const maxDepth = 32

// member is a node of the graph of owners.
type member interface {
	comparable
	meta() *fact.Meta
}

func (o *Object) meta() *fact.Meta { return &o.Meta }

func (p *Pod) meta() *fact.Meta { return &p.Meta }

func link[T member](byOwner map[fact.UID][]T, child T) {
	owner := child.meta().Owner
	if owner == "" {
		return
	}
	at, _ := slices.BinarySearchFunc(byOwner[owner], child, func(a, b T) int {
		return cmp.Or(cmp.Compare(a.meta().Ref.Name, b.meta().Ref.Name), cmp.Compare(a.meta().UID, b.meta().UID))
	})
	byOwner[owner] = slices.Insert(byOwner[owner], at, child)
}

func unlink[T member](byOwner map[fact.UID][]T, child T) {
	owner := child.meta().Owner
	if at := slices.Index(byOwner[owner], child); at >= 0 {
		byOwner[owner] = slices.Delete(byOwner[owner], at, at+1)
	}
}

// Lineage yields an object, then its owner, that one's owner and so on, as far as they are known.
func (s *Snapshot) Lineage(uid fact.UID) iter.Seq[fact.UID] {
	return func(yield func(fact.UID) bool) {
		next := uid
		for range maxDepth {
			if next == "" || !yield(next) {
				return
			}
			next = s.ownerOf(next)
		}
	}
}

func (s *Snapshot) ownerOf(uid fact.UID) fact.UID {
	if pod := s.pods[uid]; pod != nil {
		return pod.Owner
	}
	if object := s.objects[uid]; object != nil {
		return object.Owner
	}
	return ""
}

// Owned lists the objects of one kind that an object owns itself, those that are gone included.
func (s *Snapshot) Owned(owner fact.UID, kind string) []*Object {
	var owned []*Object
	for _, object := range s.objectsOf[owner] {
		if object.Ref.Kind == kind {
			owned = append(owned, object)
		}
	}
	return owned
}

// Object finds anything but a pod that is not judged itself, or returns nil.
func (s *Snapshot) Object(uid fact.UID) *Object { return s.objects[uid] }

// Named finds an object that still exists by its name, or returns nil.
func (s *Snapshot) Named(ref progress.Ref) *Object {
	if object := s.named[ref]; object != nil && !s.gone[object.UID] {
		return object
	}
	return nil
}

// isSource reports whether other objects may wait for a revision that this one offers. It may be nil.
func isSource(w *fact.Workload) bool {
	if w == nil || w.Health == nil {
		return false
	}
	offersRevision := w.Health.Revision != "" && w.Health.Source == progress.Ref{}
	return w.Sync != nil || offersRevision
}

// IsApplied reports whether Flux or Argo CD has applied an object from a repository, so that no operator has made it.
func (s *Snapshot) IsApplied(object *Object) bool {
	owner := s.objects[object.Owner]
	return owner != nil && owner.Sync != nil
}

// AppAhead finds the app above one of Flux or Argo CD that is at another commit of the same source, or returns nil.
func (s *Snapshot) AppAhead(app *Object) *Object {
	if app.Sync == nil || app.Paused {
		return nil
	}
	for uid := range s.Lineage(app.Owner) {
		if above := s.objects[uid]; above != nil && !above.Paused && app.Sync.Differs(above.Sync) {
			return above
		}
	}
	return nil
}

// Descendants lists the objects below a parent, at any depth and of any kind, but not the pods of workloads. It leaves
// out what is gone, and what skip matches, with all that is below those. skip may be nil.
func (s *Snapshot) Descendants(parent fact.UID, skip func(*Object) bool) []*Object {
	return s.below(parent, func(o *Object) bool {
		isSkipped := skip != nil && skip(o)
		return s.gone[o.UID] || isSkipped
	})
}

func (s *Snapshot) below(parent fact.UID, skip func(*Object) bool) []*Object {
	var found []*Object
	seen := map[fact.UID]bool{parent: true}
	for queue := []fact.UID{parent}; len(queue) > 0; queue = queue[1:] {
		for _, object := range s.objectsOf[queue[0]] {
			if seen[object.UID] || skip(object) {
				continue
			}
			seen[object.UID] = true
			found = append(found, object)
			queue = append(queue, object.UID)
		}
	}
	return found
}

// revisionInName matches a part of a name that numbers or hashes a revision.
var revisionInName = regexp.MustCompile(`-[a-z]*[0-9][a-z0-9]*`)

// Successor finds the newest of the candidates that is a later revision of the object, going by their names: web-00002
// for web-00001. It may be nil.
func (o *Object) Successor(candidates []*Object) (successor *Object) {
	stem := func(ref progress.Ref) progress.Ref {
		ref.Name = revisionInName.ReplaceAllString(ref.Name, "-")
		return ref
	}
	for _, other := range candidates {
		isNewest := other.Created.After(cmp.Or(successor, o).Created)
		if isNewest && !other.Deleting && stem(other.Ref) == stem(o.Ref) {
			successor = other
		}
	}
	return successor
}

// PodsOf lists the pods that an object owns itself. The list is a copy, since a decided workload keeps its last one
// while pods come and go.
func (s *Snapshot) PodsOf(owner fact.UID) []*Pod { return slices.Clone(s.podsOf[owner]) }

// PodsBelow lists the pods that an object owns at any depth, also through objects that are gone.
func (s *Snapshot) PodsBelow(owner fact.UID) []*Pod {
	pods := s.PodsOf(owner)
	for _, object := range s.below(owner, func(*Object) bool { return false }) {
		pods = append(pods, s.podsOf[object.UID]...)
	}
	return pods
}

// LatestRevision picks, of the revisions that still exist and match, the one with the highest number. It may be nil.
func (s *Snapshot) LatestRevision(revisions []*Object, matches func(*Object) bool) *Object {
	var latest *Object
	for _, revision := range revisions {
		isNewer := latest == nil || revision.Revision > latest.Revision
		if isNewer && !s.gone[revision.UID] && matches(revision) {
			latest = revision
		}
	}
	return latest
}

// MarkServed remembers which revisions had ready pods when watching began, since a rollout may take them all away.
func (s *Snapshot) MarkServed(revisions []*Object) {
	for _, revision := range revisions {
		if revision.Found == nil || revision.Served {
			continue
		}
		servesRevision := func(p *Pod) bool { return p.Found && p.Ready && p.RevisionLabel == revision.PodLabel }
		revision.Served = revision.Found.Status.Available > 0 || slices.ContainsFunc(s.podsOf[revision.Owner], servesRevision)
	}
}
