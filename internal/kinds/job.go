package kinds

import (
	"cmp"
	"slices"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/snapshot"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Job is done when it completes. It fails by its own backoffLimit and deadline.
var Job = schema.GroupKind{Group: batchv1.GroupName, Kind: "Job"}

// queueLabel hands a Job to Kueue, which suspends it until there is quota for it.
const queueLabel = "kueue.x-k8s.io/queue-name"

// CronJob runs nothing when it is applied, so it is not judged.
var CronJob = schema.GroupKind{Group: batchv1.GroupName, Kind: "CronJob"}

func init() {
	register(&Kind{
		GroupKind:    Job,
		Resource:     batchv1.SchemeGroupVersion.WithResource("jobs"),
		Listed:       4,
		Facts:        factsOf(jobFacts),
		Rollout:      jobRollout,
		TemplatePath: specTemplate,
		PodLabels:    jobPodLabels,
		RunsOnce:     true,
		Resume:       `patch %s -p '{"spec":{"suspend":false}}'`,
	})
	register(&Kind{
		GroupKind:    CronJob,
		Resource:     batchv1.SchemeGroupVersion.WithResource("cronjobs"),
		ShortName:    "cj",
		TemplatePath: []string{"spec", "jobTemplate", "spec", "template"},
		Spawns:       Job,
	})
}

func jobPodLabels(job *unstructured.Unstructured) map[string]string {
	if FieldsOf(job).Is("spec", "manualSelector") {
		return matchLabels(job)
	}
	// The generated selector holds the UID, which is not known before the Job is created.
	return map[string]string{"job-name": job.GetName()}
}

func jobFacts(job *batchv1.Job, w *fact.Workload) *corev1.PodTemplateSpec {
	spec, status := &job.Spec, &job.Status
	w.Desired = replicas(spec.Completions)
	w.Parallelism = replicas(spec.Parallelism)
	w.Paused = ptr.Deref(spec.Suspend, false) || w.Parallelism == 0
	w.Queue = cmp.Or(job.Labels[queueLabel], job.Annotations[queueLabel])
	if ttl := spec.TTLSecondsAfterFinished; ttl != nil {
		w.TTL = new(seconds(*ttl))
	}
	failsByCountAlone := spec.PodFailurePolicy == nil && spec.SuccessPolicy == nil && spec.BackoffLimitPerIndex == nil && spec.ManagedBy == nil
	w.LastTry = failsByCountAlone && spec.BackoffLimit != nil && status.Failed >= *spec.BackoffLimit
	w.Status = fact.Status{
		Replicas:  int(status.Active),
		Updated:   int(status.Active),
		Ready:     int(ptr.Deref(status.Ready, 0)),
		Available: int(status.Succeeded),
		Failed:    int(status.Failed),
	}
	for _, c := range status.Conditions {
		addCondition(w, c.Type, c.Status, c.Reason, c.Message)
	}
	return &spec.Template
}

func jobRollout(in *Input) Rollout {
	job := in.Object
	r := Rollout{
		Lifecycle:     RunsToCompletion,
		Observed:      true,
		Wait:          waitToFinish(in.Title(), "%d of %d completions", job.Status.Available, job.Desired),
		Done:          "completed",
		Paused:        job.Paused || job.Parallelism == 0,
		Desired:       job.Desired,
		Updated:       job.Status.Replicas,
		Available:     job.Status.Available,
		Pods:          in.ownPods(),
		StatusOnly:    in.lacks(fact.Pods),
		LimitsRetries: true,
		Result:        jobResult(in),
	}
	inPhase := func(phase string) int {
		return snapshot.Count(r.Pods, func(p *snapshot.Pod) bool { return p.Phase == phase })
	}
	failed := inPhase(fact.PodFailed)
	switch {
	case r.Result != nil && r.Result.Good():
		// The count of completions follows the condition by a moment.
		r.Available = max(r.Available, inPhase(fact.PodSucceeded))
	case r.Result != nil:
	case r.Paused && job.Parallelism > 0 && IsQueued(in):
		r.Paused = false
		r.Busy = true
		r.Wait = WaitTo(job.Ref, "be admitted by its queue")
		if job.Queue != "" {
			r.Wait = WaitTo(job.Ref, "be admitted by the queue %q", job.Queue)
		}
	case r.Paused:
		in.stopAtPause(&r, "suspended")
	case lastTryHasFailed(job, r.Pods, failed):
		r.Result = jobFailure("it has no retry left, though other containers still run")
	default:
		if job.Status.Replicas < min(job.Parallelism, job.Desired-job.Status.Available) {
			r.ShortOfPods = job
		}
		// The pause before a retry is part of the Job's own back-off.
		r.BetweenRetries = failed > 0 && snapshot.CountActive(r.Pods) == 0
		reportsReadyPods := r.StatusOnly && job.Status.Ready > 0
		r.Busy = reportsReadyPods || slices.ContainsFunc(r.Pods, (*snapshot.Pod).Working)
	}
	return r
}

// IsQueued reports whether a queue such as Kueue's decides when and where the target runs. Either it names a queue,
// or admission has suspended it although the manifest does not ask for that.
func IsQueued(in *Input) bool {
	hasManifest := len(in.Target.Applied) > 0
	createdByRun := in.Object.Found == nil
	suspendedByAdmission := in.Kind.RunsOnce && hasManifest && createdByRun && in.Target.Workload.Paused && !in.Target.WantsPause
	return in.Object.Queue != "" || suspendedByAdmission
}

// lastTryHasFailed reports a failure before the Job controller does. That waits for the pod to end, which never
// happens while an injected proxy keeps running.
func lastTryHasFailed(job *snapshot.Object, pods []*snapshot.Pod, failedPods int) bool {
	// Until the failures that the Job has counted show in its pods, a failed pod may be one of those.
	podsAreCurrent := failedPods >= job.Status.Failed
	return job.LastTry && podsAreCurrent && slices.ContainsFunc(pods, func(p *snapshot.Pod) bool { return p.FailedForGood() && p.Working() })
}

// jobResult is how the Job has ended, or nil.
func jobResult(in *Input) *Result {
	job := in.Object
	for _, conditionType := range []string{"Failed", "FailureTarget"} {
		if c := job.Status.Condition(conditionType); c.True {
			return jobFailure(c.Reason + ": " + c.Message)
		}
	}
	if job.Status.Condition("Complete").True || job.Status.Condition("SuccessCriteriaMet").True {
		return &Result{Outcome: progress.Succeeded, Ended: true}
	}
	// Deleting is set on an object's last state if the watch saw its deletion.
	if missedDeletion := in.Snapshot.Gone(job.UID) && !job.Deleting; missedDeletion && job.TTL != nil {
		return resultOfExpiredJob(in)
	}
	return nil
}

// resultOfExpiredJob reads the events of a Job that ttlSecondsAfterFinished removed while the watch was down.
func resultOfExpiredJob(in *Input) *Result {
	e, ok := in.Snapshot.Events.Latest(in.Object.UID, snapshot.AnyContainer,
		"Completed", "BackoffLimitExceeded", "DeadlineExceeded", "PodFailurePolicy", "MaxFailedIndexesExceeded", "FailedIndexes")
	switch {
	case !ok:
		return &Result{
			Outcome: progress.Errored, Cause: progress.Deleted, Reason: "it was removed before its result could be read",
			Ended: true, ConfirmAfter: in.GoneSince,
		}
	case e.Reason == "Completed":
		return &Result{Outcome: progress.Succeeded, Ended: true}
	}
	return jobFailure(e.Reason + ": " + e.Message)
}

func jobFailure(detail string) *Result {
	return &Result{Outcome: progress.Failed, Cause: progress.JobFailed, Detail: detail, Ended: true}
}
