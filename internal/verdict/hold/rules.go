package hold

import (
	"cmp"
	"fmt"
	"slices"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/clock"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/symptom"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// grace gives every symptom but a crash some time to heal by itself.
func grace(c *Case) *Hold {
	if c.GraceEnds.IsZero() {
		return nil
	}
	return &Hold{For: awaitedFix(c.Symptom), Until: c.GraceEnds}
}

// pullUnderWay holds a failed pull while its retry is downloading, since the pod's status keeps the old error meanwhile.
func pullUnderWay(c *Case) *Hold {
	if !c.Symptom.Retrying {
		return nil
	}
	return &Hold{For: fmt.Sprintf("the pull of image %q that is under way", c.Symptom.Image)}
}

// graceEnds counts from when the symptom was first seen. If something else in the run may have cured it since, there
// must also be time for that to show.
func graceEnds(c *Case) time.Time {
	defaults := &c.Limits.Default
	var usual time.Duration
	switch c.Symptom.Severity {
	case symptom.Retried:
		usual = defaults.OperatorGrace
	case symptom.Refused:
		usual = defaults.RefusalGrace
	case symptom.Missing:
		usual = defaults.ConfigGrace
	default:
		return time.Time{}
	}
	usual = cmp.Or(c.Symptom.Grace, usual)
	end := c.FirstSeen[c.Symptom.Key()].Add(c.Limits.Grace(usual))
	if arrived, _ := c.lastArrival(); !arrived.IsZero() {
		nextTry := defaults.KubeletRetry
		if c.Symptom.Severity == symptom.Retried {
			// An operator that has been failing for a while has backed off further than the kubelet does.
			nextTry = c.Limits.Grace(usual)
		}
		end = clock.Later(end, arrived.Add(nextTry))
	}
	if freed := c.quotaLastFreedByOthers(); !freed.IsZero() {
		end = clock.Later(end, freed.Add(defaults.ReportingLag))
	}
	return end
}

// awaitAnswer prolongs the grace until a lookup has been answered.
func (c *Case) awaitAnswer(question fact.Lookup) *Hold {
	return &Hold{For: awaitedFix(c.Symptom), Until: c.GraceEnds, Lookup: &question}
}

// awaitedFix says what would make a symptom go away.
func awaitedFix(s *symptom.Symptom) string {
	switch {
	case s.Behind != nil:
		return fmt.Sprintf("the old pod %q to recover or be deleted", s.Pod.Ref.Name)
	case !s.Needs.IsZero():
		return s.Needs.String() + " to appear"
	case s.Severity == symptom.Retried:
		return "its operator to get over the error"
	case s.Pod == nil:
		return "its pods to be accepted"
	case s.Obstacle.Kind == symptom.OldPod:
		return fmt.Sprintf("the old pod %q to be deleted", s.Obstacle.Name)
	case s.Obstacle.Kind == symptom.RunningContainer:
		return fmt.Sprintf("container %q to end, so that the Job can retry", s.Obstacle.Name)
	case s.OldStartTime != nil:
		return "the changed readiness probe to pass"
	case s.Cause == progress.PodRejected, s.Cause == progress.PodEvicted:
		return "a node to accept its pods"
	case s.Cause == progress.ImageNotFound:
		return "the next pull to find the image"
	case s.Cause == progress.ProbeFailing:
		return "the probe's program to appear"
	case s.Cause == progress.ImagePullDenied:
		return "the registry to allow the pull"
	}
	return "the kubelet to be able to start the pod"
}

// remedies lists, by cause, the kinds whose change can fix a symptom but triggers no retry.
var remedies = map[progress.Cause][]string{
	progress.ReplicaFailure:  {fact.ServiceAccount, "LimitRange", "ResourceQuota", "Namespace"},
	progress.ImagePullDenied: {fact.Secret},
}

// changedByThisRun holds a symptom from before the run until it recurs, if the run has changed what may fix it.
func changedByThisRun(c *Case) *Hold {
	if !c.Symptom.PredatesRun {
		return nil
	}
	for _, kind := range remedies[c.Symptom.Cause] {
		if ref, written := c.Snapshot.Written(c.Namespace(), kind); written {
			return &Hold{For: "the next try, now that this run has changed " + ref.Title()}
		}
	}
	return nil
}

// configNowExists holds a symptom whose missing object has appeared, since the kubelet and the controllers only notice
// that at their next try.
func configNowExists(c *Case) *Hold {
	if !c.lacksObject() {
		return nil
	}
	switch answer := c.Snapshot.Answer(c.configLookup(), c.GraceEnds); {
	case answer == nil:
		return c.awaitAnswer(c.configLookup())
	case answer.Exists:
		return &Hold{For: fmt.Sprintf("the next try, now that %s exists", c.Symptom.Needs)}
	}
	return nil
}

// configUnreadable gives the kubelet one more try if we may not look, since the object may have come just now.
func configUnreadable(c *Case) *Hold {
	if !c.lacksObject() || c.Symptom.Pod == nil {
		return nil
	}
	if answer := c.Snapshot.Answer(c.configLookup(), c.GraceEnds); answer == nil || answer.Failure == "" {
		return nil
	}
	hold := &Hold{For: fmt.Sprintf("the kubelet's next try, since %s cannot be looked up", c.Symptom.Needs)}
	// A kubelet that has been failing since before the run may pause for minutes.
	if !isStaleEvent(c.Symptom) {
		hold.Until = c.GraceEnds.Add(c.Limits.Default.KubeletRetry)
	}
	return hold
}

func (c *Case) lacksObject() bool {
	return !c.Symptom.Needs.IsZero() && c.Symptom.Severity != symptom.Crashing
}

func (c *Case) configLookup() fact.Lookup {
	return fact.Lookup{Namespace: c.Namespace(), Config: c.Symptom.Needs}
}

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

// enoughPodsCanStillCome holds the failure of some pods while the others can still meet --min-ready.
func enoughPodsCanStillCome(w *Workload, failed []*symptom.Symptom) *Hold {
	if w.Required >= w.Desired {
		return nil
	}
	lost := map[fact.UID]bool{}
	for _, s := range failed {
		if s.Pod != nil && s.Behind == nil {
			lost[s.Pod.UID] = true
		}
	}
	healthy := w.Replicas.Updated - len(lost)
	makesPods := !slices.Contains(failed, w.OfWorkload)
	moreCanCome := healthy > 0 && makesPods && w.Desired-len(lost) >= w.Required
	if healthy < w.Required && !moreCanCome {
		return nil
	}
	required := fmt.Sprintf("%d available pods", w.Required)
	if w.Required == 1 {
		required = "1 available pod"
	}
	return &Hold{For: required + ", since the others may fail"}
}

// confinedToOneNode holds failures that point at a node rather than at the revision.
func confinedToOneNode(w *Workload, failed []*symptom.Symptom) *Hold {
	node := w.NodeWithAll(failed)
	if node == "" || w.Limits.NoHolds() {
		return nil
	}
	return &Hold{For: fmt.Sprintf("node %q to recover, since the pods on other nodes are healthy", node)}
}

// NodeWithAll names the one node that has all of these symptoms, provided that the revision is healthy elsewhere.
func (w *Workload) NodeWithAll(symptoms []*symptom.Symptom) string {
	nodes := map[string]bool{}
	for _, s := range symptoms {
		if s.Pod == nil || s.Behind != nil {
			return ""
		}
		nodes[s.Pod.Node] = true
	}
	if len(nodes) != 1 {
		return ""
	}
	node := symptoms[0].Pod.Node
	healthyElsewhere := false
	for _, p := range w.Pods {
		switch {
		case p.Node == node:
		case w.IsSick(p):
			return ""
		case w.PodSettled(p):
			healthyElsewhere = true
		}
	}
	if !healthyElsewhere {
		return ""
	}
	return node
}

// operatorHasYetToAct holds the failure of a workload that is as it was before the run changed its custom resource.
// The change may be its fix.
func operatorHasYetToAct(w *Workload, _ []*symptom.Symptom) *Hold {
	if w.Owner == nil || w.Limits.NoHolds() {
		return nil
	}
	ownerBefore, before := w.Owner.Object.Found, w.Object.Found
	ownerChanged := ownerBefore != nil && ownerBefore.Generation < w.Owner.Pin.Generation
	asBefore := before != nil && before.Template.Same(w.Object.Template)
	until := w.Owner.Began.Add(w.Limits.Grace(w.Limits.Default.OperatorGrace))
	if !ownerChanged || !asBefore || !w.Now.Before(until) {
		return nil
	}
	return &Hold{For: "the operator of " + w.Owner.Object.Ref.Title() + " to replace it", Until: until}
}
