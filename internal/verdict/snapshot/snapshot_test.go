package snapshot

import (
	"fmt"
	"slices"
	"testing"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
)

func TestAFloodOfEventsIsNotKept(t *testing.T) {
	s := New()
	s.Observe(time.Time{}, []fact.Observation{{Pod: &fact.Pod{Meta: fact.Meta{UID: "pod"}}}})
	for i := range 20_000 {
		s.Observe(time.Time{}, []fact.Observation{
			{Event: &fact.Event{About: "pod", Reason: fmt.Sprint("Reason", i)}},
			{Event: &fact.Event{About: fact.UID(fmt.Sprint("stranger-", i)), Reason: "BackOff"}},
		})
	}
	kept := 0
	for _, events := range s.Events.about {
		kept += len(events)
	}
	if kept > maxUnknownObjects+maxEventsPerObject {
		t.Errorf("%d events are kept", kept)
	}
}

func owned(uid, owner fact.UID) fact.Observation {
	return fact.Observation{Workload: &fact.Workload{Meta: fact.Meta{UID: uid, Owner: owner}}}
}

func TestOwnersOfAnyDepth(t *testing.T) {
	s := New()
	pod := fact.Observation{Pod: &fact.Pod{Meta: fact.Meta{UID: "pod", Owner: "replicaset"}}}
	s.Observe(time.Time{}, []fact.Observation{pod, owned("cluster", ""), owned("deployment", "database"), owned("database", "cluster")})
	if below := s.PodsBelow("cluster"); len(below) != 0 {
		t.Errorf("%d pods are found before their owner is known", len(below))
	}
	s.Observe(time.Time{}, []fact.Observation{owned("replicaset", "deployment")})
	if below := s.PodsBelow("cluster"); len(below) != 1 {
		t.Errorf("%d pods are found, want 1", len(below))
	}
	affected, _ := s.Observe(time.Time{}, []fact.Observation{{Gone: "pod"}})
	if !slices.Contains(affected, "cluster") {
		t.Errorf("the pod's end affects only %s", affected)
	}
}

func TestOwnersThatFormACycle(t *testing.T) {
	s := New()
	s.Observe(time.Time{}, []fact.Observation{owned("a", "b"), owned("b", "a"), {Pod: &fact.Pod{Meta: fact.Meta{UID: "pod", Owner: "b"}}}})
	if below := s.PodsBelow("a"); len(below) != 1 {
		t.Errorf("%d pods are found, want 1", len(below))
	}
}
