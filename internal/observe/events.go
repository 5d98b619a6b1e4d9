package observe

import (
	"context"
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/extract"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
)

const (
	maxEventPages = 10
	// withoutRoutineEvents is a field selector that drops most of a rollout's events, which no rule reads.
	withoutRoutineEvents = "reason!=Scheduled,reason!=Created,reason!=Started,reason!=SuccessfulCreate,reason!=SuccessfulDelete,reason!=ScalingReplicaSet"
)

// usefulReasons are those of the normal events that the rules read.
var usefulReasons = []string{"Pulling", "Pulled", "BackOff", "Killing", "Completed"}

// eventSink turns a namespace's events into observations. The server cannot select them by label, so the first
// list only fetches a version to watch from. Older events come with the first fresh read, which a healthy run never needs.
type eventSink struct {
	*Observer
	source

	// baseline is the version at which the run began, and delivered the one up to which a list has been passed on.
	started             bool
	baseline, delivered uint64
	failing             bool
}

func (s *eventSink) relist(ctx context.Context) (watchFrom metav1.ListOptions, widened bool, err error) {
	watchFrom.FieldSelector = withoutRoutineEvents
	if !s.started {
		first, err := s.list(ctx, metav1.ListOptions{Limit: 1})
		s.started = err == nil
		s.baseline = extract.Version(first.version)
		watchFrom.ResourceVersion = first.version
		return watchFrom, false, err
	}
	options := metav1.ListOptions{Limit: pageSize, FieldSelector: withoutRoutineEvents}
	for range maxEventPages {
		page, err := s.list(ctx, options)
		if err != nil {
			return watchFrom, false, err
		}
		var updates []fact.Observation
		for _, item := range page.items {
			if e := s.observe(item); e != nil && e.Version > s.delivered {
				updates = append(updates, fact.Observation{Event: e})
			}
		}
		s.listener.Update(updates...)
		if watchFrom.ResourceVersion, options.Continue = page.version, page.next; page.next == "" {
			break
		}
	}
	s.delivered = extract.Version(watchFrom.ResourceVersion)
	return watchFrom, false, nil
}

func (s *eventSink) changed(item object, deleted bool) {
	if e := s.observe(item); e != nil && !deleted {
		s.listener.Update(fact.Observation{Event: e})
	}
}

// observe keeps the events of claims, all warnings, and the few others that the rules read.
func (s *eventSink) observe(item object) *fact.Event {
	e, ok := item.(*corev1.Event)
	if !ok {
		return nil
	}
	about := e.InvolvedObject.GroupVersionKind().GroupKind()
	isUseful := e.Type == corev1.EventTypeWarning || slices.Contains(usefulReasons, e.Reason)
	// Why a claim is not bound is often said only in a normal event.
	if !isUseful && about.Kind != fact.PersistentVolumeClaim {
		return nil
	}
	return extract.Event(e, extract.Version(e.ResourceVersion) > s.baseline)
}

func (s *eventSink) report(err error) (keepWaiting bool) {
	unreadable := fact.Unreadable{Namespace: s.namespace, Resource: fact.Events, Transient: true}
	if err != nil {
		unreadable.Why = kube.Reason(err)
	}
	if failing := err != nil; failing != s.failing {
		s.failing = failing
		s.listener.Update(fact.Observation{Unreadable: &unreadable})
	}
	return false
}

func (s *eventSink) refused(err error) error {
	s.listener.Update(fact.Observation{Unreadable: &fact.Unreadable{Namespace: s.namespace, Resource: fact.Events, Why: err.Error()}})
	return nil
}
