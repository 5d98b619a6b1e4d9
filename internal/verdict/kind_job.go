package verdict

import (
	"fmt"
	"slices"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

func (s *subject) readJob() reading {
	job := s.workload
	r := reading{
		known: true, finite: true,
		wanted: job.Desired, updated: job.Status.Replicas, available: job.Status.Available,
		pods:       s.world.podsOf[job.UID],
		statusOnly: s.world.lacks(job.Ref.Namespace, fact.Pods),
		line:       fmt.Sprintf("Waiting for job %q to finish: %d of %d completions...", job.Ref.Name, job.Status.Available, job.Desired),
	}
	if r.ending = s.jobEnding(); r.ending != nil {
		if r.ending.succeeded() {
			// The count of completions follows the condition by a moment.
			r.available = max(r.available, count(r.pods, func(p *pod) bool { return p.Phase == fact.PodSucceeded }))
		}
		return r
	}
	if job.Paused || job.Parallelism == 0 {
		s.pausedEnding(&r, "suspended")
		return r
	}
	// The controller waits for the pod to end, which an injected proxy never lets it.
	// The failures that it has counted must show too, or this pod may be one of them.
	failed := count(r.pods, func(p *pod) bool { return p.Phase == fact.PodFailed })
	if job.LastTry && failed >= job.Status.Failed && slices.ContainsFunc(r.pods, func(p *pod) bool { return p.doomed() && working(p) }) {
		r.ending = &ending{outcome: progress.Failed, cause: progress.JobFailed, detail: "it has no retry left, though other containers still run"}
		return r
	}
	active := count(r.pods, (*pod).active)
	if job.Status.Replicas < min(job.Parallelism, job.Desired-job.Status.Available) {
		r.trouble = s.refusal(job)
	}
	// The pause before a retry is part of the Job's own back-off.
	retrying := active == 0 && r.trouble == nil && failed > 0
	r.busy = retrying || slices.ContainsFunc(r.pods, working) || r.statusOnly && job.Status.Ready > 0
	return r
}

// working reports whether a pod that runs to its end is running, or about to try again.
func working(p *pod) bool {
	return p.active() && slices.ContainsFunc(p.Containers, func(c fact.Container) bool {
		return !c.Sidecar && (c.Running || c.Waiting == "CrashLoopBackOff")
	})
}

func (s *subject) jobEnding() *ending {
	job := s.workload
	for _, conditionType := range []string{"Failed", "FailureTarget"} {
		if c := job.Status.Condition(conditionType); c.True {
			return jobFailure(c.Reason, c.Message)
		}
	}
	if job.Status.Condition("Complete").True || job.Status.Condition("SuccessCriteriaMet").True {
		return &ending{outcome: progress.Succeeded}
	}
	// The last state of an object that we saw go is marked as deleting.
	if !s.world.gone[job.UID] || job.TTL == nil || job.Deleting {
		return nil
	}
	// Its time to live may have removed it while we were not looking. Its events outlive it.
	e, ok := s.world.events.latest(job.UID, "", "Completed", "BackoffLimitExceeded", "DeadlineExceeded", "PodFailurePolicy",
		"MaxFailedIndexesExceeded", "FailedIndexes")
	switch {
	case !ok:
		return &ending{
			outcome: progress.Errored, cause: progress.Deleted, confirm: s.goneSince,
			reason: "it was removed before its result could be read",
		}
	case e.Reason == "Completed":
		return &ending{outcome: progress.Succeeded}
	}
	return jobFailure(e.Reason, e.Message)
}

func jobFailure(reason, message string) *ending {
	return &ending{outcome: progress.Failed, cause: progress.JobFailed, detail: reason + ": " + message}
}
