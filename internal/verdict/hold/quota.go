package hold

import (
	"fmt"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/clock"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/symptom"
)

// mayFitLater reports whether the symptom is a quota's refusal of a pod that would fit if others left.
func mayFitLater(s *symptom.Symptom) bool { return s.Quota.Name != "" && !s.ExceedsWholeQuota }

// quotaBeingFreed holds a quota's refusal while pods of the run are about to give back what they use.
func quotaBeingFreed(c *Case) *Hold {
	if !mayFitLater(c.Symptom) {
		return nil
	}
	if c.Self.freeingQuota {
		return &Hold{For: "its own pods to free some quota"}
	}
	// A controller does not retry when quota is freed; it waits out its back-off.
	// So hold the failure until a later attempt has been refused too.
	freed := c.Self.freedQuota
	if !freed.IsZero() && !c.Symptom.Reported.After(freed.Add(c.Limits.Default.ReportingLag)) {
		return &Hold{For: "the controller's next try, now that its own pods have freed some quota"}
	}
	for other := range c.others() {
		if other.freeingQuota && other.Ref.Namespace == c.Namespace() {
			return &Hold{For: other.Ref.Title() + " to free some quota"}
		}
	}
	return nil
}

// quotaHasRoom holds a quota's refusal until the controller's next try, if the pod would be admitted by now.
func quotaHasRoom(c *Case) *Hold {
	quota := c.Symptom.Quota
	if quota.Name == "" {
		return nil
	}
	question := fact.Lookup{Namespace: c.Namespace(), Config: fact.Config{Kind: fact.ResourceQuota, Name: quota.Name, Key: string(quota.Requested)}}
	switch answer := c.Snapshot.Answer(question, clock.Later(c.GraceEnds, c.Symptom.Reported)); {
	case answer == nil:
		return c.awaitAnswer(question)
	case answer.Exists:
		return &Hold{For: fmt.Sprintf("the controller's next try, now that quota %q has room", quota.Name)}
	case answer.Failure != "" && c.quotaLastFreedByOthers().After(c.Symptom.Reported):
		return &Hold{For: "the controller's next try, now that others have freed some quota"}
	}
	return nil
}

// quotaLastFreedByOthers is when another workload last made room for the refused pod, or zero.
func (c *Case) quotaLastFreedByOthers() (freed time.Time) {
	if !mayFitLater(c.Symptom) {
		return freed
	}
	for other := range c.others() {
		if other.Ref.Namespace == c.Namespace() {
			freed = clock.Later(freed, other.freedQuota)
		}
	}
	return freed
}
