package snapshot

import (
	"cmp"
	"iter"
	"slices"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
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

// TopmostBelow lists the objects that match and that an object owns at any depth. It does not look below those.
func (s *Snapshot) TopmostBelow(owner fact.UID, matches func(*Object) bool) []*Object {
	var found []*Object
	seen := map[fact.UID]bool{owner: true}
	for queue := []fact.UID{owner}; len(queue) > 0; queue = queue[1:] {
		for _, object := range s.objectsOf[queue[0]] {
			switch {
			case seen[object.UID] || s.gone[object.UID]:
			case matches(object):
				found = append(found, object)
			default:
				queue = append(queue, object.UID)
			}
			seen[object.UID] = true
		}
	}
	return found
}

// PodsOf lists the pods that an object owns itself. The list is a copy, since a decided workload keeps its last one
// while pods come and go.
func (s *Snapshot) PodsOf(owner fact.UID) []*Pod { return slices.Clone(s.podsOf[owner]) }

// PodsBelow lists the pods that an object owns at any depth.
func (s *Snapshot) PodsBelow(owner fact.UID) []*Pod {
	var pods []*Pod
	seen := map[fact.UID]bool{}
	for queue := []fact.UID{owner}; len(queue) > 0; queue = queue[1:] {
		uid := queue[0]
		if seen[uid] {
			continue
		}
		seen[uid] = true
		pods = append(pods, s.podsOf[uid]...)
		for _, object := range s.objectsOf[uid] {
			queue = append(queue, object.UID)
		}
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
