package verdict

import (
	"regexp"
	"strings"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// refusal finds out whether the pods that a controller still lacks are being refused. Only ReplicaSets
// say so in a condition, and even theirs keeps its first message, so events are the better witness.
func (s *subject) refusal(controller *workload) *Symptom {
	var newest *pod
	for _, p := range s.world.podsOf[controller.UID] {
		if newest == nil || p.Created.After(newest.Created) {
			newest = p
		}
	}
	condition := controller.Status.Condition("ReplicaFailure")
	standing := condition.True && condition.Reason == "FailedCreate"
	e, reported := s.world.events.latest(controller.UID, "", "FailedCreate")
	// A pod created since then shows that the refusal is over.
	current := reported && (newest == nil || e.Last.After(newest.Created))

	var symptom *Symptom
	switch {
	case current:
		symptom = refusalSymptom(strings.TrimPrefix(e.Message, "Error creating: "))
		if !e.Fresh && !standing {
			symptom.prognosis = mayHeal
		}
	case standing:
		symptom = refusalSymptom(condition.Message)
	default:
		return nil
	}
	if reported && e.Fresh {
		symptom.reported = e.seen
	} else {
		symptom.PredatesRun = controller.found != nil
	}
	if newest != nil {
		symptom.episode = newest.UID
	}
	return symptom
}

var exceededQuota = regexp.MustCompile(`exceeded quota: ([^,]+), requested: (\S+), used: \S+, limited: (\S+)`)

func refusalSymptom(message string) *Symptom {
	symptom := &Symptom{Cause: progress.ReplicaFailure, Detail: message, prognosis: refused}
	switch quota := exceededQuota.FindStringSubmatch(message); {
	case containsAny(message, "failed calling webhook", "etcdserver:", "the server was unable to return a response",
		"the server is currently unable", "dial tcp", "context deadline exceeded", "status unknown for quota", "Operation cannot be fulfilled"):
		symptom.Cause, symptom.prognosis = progress.AdmissionUnavailable, mayHeal
	case quota != nil:
		symptom.room = fact.Config{Kind: fact.ResourceQuota, Name: quota[1], Key: quota[2]}
		symptom.tooBig = exceeds(quota[2], quota[3])
	default:
		if needs, missing := missingConfig(message); missing && needs.Kind == fact.ServiceAccount {
			symptom.Needs = needs
		}
	}
	return symptom
}
