package symptom

import (
	"regexp"
	"strings"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/snapshot"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/state"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// refusal finds out whether the pods that a controller still lacks are being refused. Only ReplicaSets say so in a
// condition, and even theirs keeps its first message, so an event is preferred.
func refusal(s *state.State, controller *snapshot.Object) *Symptom {
	condition := controller.Status.Condition("ReplicaFailure")
	hasCondition := condition.True && condition.Reason == "FailedCreate"
	event, hasEvent := s.Snapshot.Events.Latest(controller.UID, snapshot.AnyContainer, "FailedCreate")
	newest := newestPod(s.Snapshot.PodsOf(controller.UID))
	podCreatedSince := hasEvent && newest != nil && !event.Last.After(newest.Created)

	var symptom *Symptom
	switch {
	case hasEvent && !podCreatedSince:
		symptom = OfRefusal(strings.TrimPrefix(event.Message, "Error creating: "))
		if !event.Fresh && !hasCondition {
			symptom.Severity = MayHeal
		}
	case hasCondition:
		symptom = OfRefusal(condition.Message)
	default:
		return nil
	}
	if hasEvent && event.Fresh {
		symptom.Reported = event.Seen
	} else {
		symptom.PredatesRun = controller.Found != nil
	}
	if newest != nil {
		// Each pod that gets through starts the clock anew.
		symptom.episode = newest.UID
	}
	return symptom
}

func newestPod(pods []*snapshot.Pod) (newest *snapshot.Pod) {
	for _, p := range pods {
		if newest == nil || p.Created.After(newest.Created) {
			newest = p
		}
	}
	return newest
}

var (
	// transientRefusal matches the refusals that come from trouble in the cluster, not from the pod.
	transientRefusal = anyOf(`failed calling webhook`, `etcdserver:`, `the server was unable to return a response`,
		`the server is currently unable`, `dial tcp`, `context deadline exceeded`, `status unknown for quota`,
		`Operation cannot be fulfilled`, `resource quota evaluation timed out`, `(?i:too many requests)`,
		`not yet ready to handle request`, `request did not complete within`, `apiserver is shutting down`,
		`client rate limiter`, `http2: client connection lost`)
	exceededQuota = regexp.MustCompile(`exceeded quota: ([^,]+), requested: (\S+), used: \S+, limited: (\S+)`)
	// A StatefulSet's new pod waits for the claim of its predecessor to be gone.
	claimBeingDeleted = regexp.MustCompile(`pvc (\S+) is being deleted`)
)

// OfRefusal classifies the server's refusal to create a pod.
func OfRefusal(message string) *Symptom {
	if claim := claimBeingDeleted.FindStringSubmatch(message); claim != nil {
		obstacle := Obstacle{Kind: Claim, Name: claim[1], Why: "it is being deleted"}
		return &Symptom{Cause: progress.VolumeUnavailable, Severity: MayHeal, Detail: message, Obstacle: obstacle}
	}
	if transientRefusal.MatchString(message) {
		return &Symptom{Cause: progress.AdmissionUnavailable, Severity: MayHeal, Detail: message}
	}
	symptom := &Symptom{Cause: progress.ReplicaFailure, Severity: Refused, Detail: message}
	if quota := exceededQuota.FindStringSubmatch(message); quota != nil {
		symptom.Quota = fact.QuotaRequest{Name: quota[1], Requested: fact.Amounts(quota[2])}
		symptom.ExceedsWholeQuota = exceeds(symptom.Quota.Requested, fact.Amounts(quota[3]))
	} else if needs, _ := missingConfig(message); needs.Kind == fact.ServiceAccount {
		symptom.Needs = needs
	}
	return symptom
}

func exceeds(requested, limited fact.Amounts) bool {
	requests, _ := requested.Quantities()
	limits, _ := limited.Quantities()
	for name, request := range requests {
		if limit, isLimited := limits[name]; isLimited && request.Cmp(limit) > 0 {
			return true
		}
	}
	return false
}
