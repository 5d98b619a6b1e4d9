// Package snapshot holds the latest known state of everything that a run watches, and what is remembered of its past.
//
// It has no rules and no tolerances. Its times are when the run saw something, unless they come from a fact.
package snapshot

import (
	"cmp"
	"maps"
	"math"
	"slices"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Snapshot is what a run knows at one moment.
type Snapshot struct {
	// Events holds the latest events of each object.
	Events Events

	objects map[fact.UID]*Object
	pods    map[fact.UID]*Pod
	// objectsOf and podsOf are keyed by owner, and sorted by name.
	objectsOf map[fact.UID][]*Object
	podsOf    map[fact.UID][]*Pod
	gone      map[fact.UID]bool
	// found holds the pods that were there when watching began, by owner. It outlives them.
	found map[fact.UID][]*Pod
	// endedByNode is keyed by owner. It outlives the pods, which some controllers delete at once.
	endedByNode map[fact.UID][]*Pod
	// named is keyed by an object's name, and canaries by that of the workload whose template the object delivers.
	named, canaries map[progress.Ref]*Object

	answers map[fact.Lookup]*fact.Answer
	// written holds the last object of each kind and namespace that the run has changed.
	written map[fact.Feed]progress.Ref
	changed map[progress.Ref]bool

	lastUpdate map[fact.Feed]time.Time
	outages    map[fact.Feed]string
	// unreadable is keyed by namespace, then by resource.
	unreadable map[string]map[string]string
}

// Object is the present state of anything but a pod: a workload, a revision or a custom resource.
type Object struct {
	*fact.Workload
	// Found is its state when watching began, or nil if it is newer than that.
	Found *fact.Workload
	// Served says that pods of this revision were ready when watching began.
	Served bool
	// CanaryAtChange is the state of the object that delivers its template, when that template last changed, or nil.
	CanaryAtChange *fact.Workload
}

// New makes an empty snapshot.
func New() *Snapshot {
	return &Snapshot{
		Events:      Events{about: map[fact.UID][]Event{}},
		objects:     map[fact.UID]*Object{},
		pods:        map[fact.UID]*Pod{},
		objectsOf:   map[fact.UID][]*Object{},
		podsOf:      map[fact.UID][]*Pod{},
		gone:        map[fact.UID]bool{},
		found:       map[fact.UID][]*Pod{},
		endedByNode: map[fact.UID][]*Pod{},
		changed:     map[progress.Ref]bool{},
		named:       map[progress.Ref]*Object{},
		canaries:    map[progress.Ref]*Object{},
		answers:     map[fact.Lookup]*fact.Answer{},
		written:     map[fact.Feed]progress.Ref{},
		lastUpdate:  map[fact.Feed]time.Time{},
		outages:     map[fact.Feed]string{},
		unreadable:  map[string]map[string]string{},
	}
}

// Observe takes updates that arrived together. Neither their order nor repetitions matter, except that of two reports
// on the connectivity of one feed, or on one unreadable resource, the later counts.
//
// It returns the objects that the updates concern, or all if one of them can matter to any object.
func (s *Snapshot) Observe(now time.Time, updates []fact.Observation) (affected []fact.UID, all bool) {
	for _, o := range slices.SortedStableFunc(slices.Values(updates), oldestFirst) {
		uid, _ := subjectOf(o)
		all = all || uid == "" || isSource(o.Workload)
		// The update may change the object's owner, so both the old and the new one are affected.
		affected = append(affected, s.dependents(uid)...)
		s.put(o, now)
		affected = append(affected, s.dependents(uid)...)
	}
	for _, uid := range affected {
		if p := s.pods[uid]; p != nil {
			s.noteLivenessFailures(p)
		}
	}
	return affected, all
}

func (s *Snapshot) put(o fact.Observation, now time.Time) {
	switch {
	case o.Workload != nil:
		s.lastUpdate[fact.FeedOf(o.Workload.Ref)] = now
		s.PutObject(o.Workload, o.Found)
	case o.Pod != nil:
		s.lastUpdate[fact.FeedOf(o.Pod.Ref)] = now
		s.putPod(o, now)
		s.noteEndByNode(s.pods[o.Pod.UID], now)
	case o.Event != nil:
		s.Events.put(o.Event, now, s.knows)
	case o.Gone != "":
		s.remove(o.Gone)
	case o.Connectivity != nil:
		s.outages[fact.Feed{}] = o.Connectivity.Outage
	case o.FeedOutage != nil:
		s.outages[o.FeedOutage.Feed] = o.FeedOutage.Why
	case o.Unreadable != nil:
		s.putUnreadable(o.Unreadable)
	case o.Answer != nil:
		s.putAnswer(o.Answer)
	}
}

// subjectOf is the object that an observation is about, or empty. A removal comes after any version.
func subjectOf(o fact.Observation) (uid fact.UID, version uint64) {
	switch {
	case o.Workload != nil:
		return o.Workload.UID, o.Workload.Version
	case o.Pod != nil:
		return o.Pod.UID, o.Pod.Version
	case o.Event != nil:
		return o.Event.About, o.Event.Version
	}
	return o.Gone, math.MaxUint64
}

func oldestFirst(a, b fact.Observation) int {
	_, first := subjectOf(a)
	_, second := subjectOf(b)
	return cmp.Compare(first, second)
}

// PutObject stores an object's state, unless a later one is known. found says that it is from when watching began.
func (s *Snapshot) PutObject(state *fact.Workload, found bool) *Object {
	object := s.objects[state.UID]
	if object == nil {
		object = &Object{Workload: state}
		s.objects[state.UID] = object
	}
	if found && object.Found == nil {
		object.Found = state
	}
	if state.Version >= object.Version {
		s.named[state.Ref] = object
		s.noteCanaryLink(object, state)
		unlink(s.objectsOf, object)
		object.Workload = state
		link(s.objectsOf, object)
	}
	return object
}

func (s *Snapshot) putPod(o fact.Observation, now time.Time) {
	state := o.Pod
	switch pod := s.pods[state.UID]; {
	case s.gone[state.UID]:
	case pod == nil:
		pod = newPod(o, now)
		if pod.Found {
			s.found[pod.Owner] = append(s.found[pod.Owner], pod)
		}
		s.pods[state.UID] = pod
		link(s.podsOf, pod)
	case state.Version > pod.Version && len(state.Containers) == len(pod.Containers):
		unlink(s.podsOf, pod)
		pod.update(state, now)
		link(s.podsOf, pod)
	}
}

// remove forgets a pod. Any other object's last state is kept: it may hold a Job's result, or link pods to their owner.
func (s *Snapshot) remove(uid fact.UID) {
	s.gone[uid] = true
	if pod := s.pods[uid]; pod != nil {
		unlink(s.podsOf, pod)
		delete(s.pods, uid)
		delete(s.Events.about, uid)
	}
}

func (s *Snapshot) knows(uid fact.UID) bool { return s.pods[uid] != nil || s.objects[uid] != nil }

// Pod finds a pod, or returns nil.
func (s *Snapshot) Pod(uid fact.UID) *Pod { return s.pods[uid] }

// Gone reports whether an object has been seen to no longer exist.
func (s *Snapshot) Gone(uid fact.UID) bool { return s.gone[uid] }

func (s *Snapshot) putAnswer(answer *fact.Answer) {
	if s.Answer(answer.Lookup, answer.Asked.Add(1)) == nil {
		s.answers[answer.Question()] = answer
	}
}

// Answer returns the latest answer to a question if it was asked at or after that moment, and otherwise nil.
func (s *Snapshot) Answer(question fact.Lookup, since time.Time) *fact.Answer {
	if answer := s.answers[question.Question()]; answer != nil && !answer.Asked.Before(since) {
		return answer
	}
	return nil
}

// NoteWrite remembers that the run has changed an object.
func (s *Snapshot) NoteWrite(ref progress.Ref) {
	feed := fact.FeedOf(ref)
	if ref.Kind == "Namespace" {
		// A Namespace's labels rule the pods in it.
		feed.Namespace = ref.Name
	}
	s.written[feed] = ref
	s.changed[ref] = true
}

// Changed reports whether the run has written an object.
func (s *Snapshot) Changed(ref progress.Ref) bool { return s.changed[ref] }

// Written names an object of a core kind that the run has changed in a namespace, if there is one.
func (s *Snapshot) Written(namespace, kind string) (progress.Ref, bool) {
	ref, written := s.written[fact.Feed{Kind: kind, Namespace: namespace}]
	return ref, written
}

// LastUpdate is when a feed last brought anything.
func (s *Snapshot) LastUpdate(feed fact.Feed) time.Time { return s.lastUpdate[feed] }

// Outage says why a feed brings no updates, or is empty. The zero feed is the whole cluster.
func (s *Snapshot) Outage(feed fact.Feed) string { return s.outages[feed] }

func (s *Snapshot) putUnreadable(u *fact.Unreadable) {
	if u.Why == "" {
		delete(s.unreadable[u.Namespace], u.Resource)
		return
	}
	if s.unreadable[u.Namespace] == nil {
		s.unreadable[u.Namespace] = map[string]string{}
	}
	s.unreadable[u.Namespace][u.Resource] = u.Why
}

// Lacks reports whether a resource cannot be read in a namespace.
func (s *Snapshot) Lacks(namespace, resource string) bool {
	return s.unreadable[namespace][resource] != ""
}

// Unreadable maps the resources that cannot be read in a namespace to the reason.
func (s *Snapshot) Unreadable(namespace string) map[string]string {
	return maps.Clone(s.unreadable[namespace])
}
