package kinds

import (
	"cmp"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/snapshot"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// ArgoRollout is done when its controller has promoted the new revision, and that revision's pods are available.
var ArgoRollout = schema.GroupKind{Group: "argoproj.io", Kind: "Rollout"}

const (
	// ArgoPodHashLabel tells the ReplicaSets of an Argo Rollout apart.
	ArgoPodHashLabel = "rollouts-pod-template-hash"

	argoRevisionAnnotation           = "rollout.argoproj.io/revision"
	argoWorkloadGenerationAnnotation = "rollout.argoproj.io/workload-generation"
	argoDefaultProgressDeadline      = 600
)

func init() {
	register(&Kind{
		GroupKind:     ArgoRollout,
		Resource:      schema.GroupVersionResource{Group: ArgoRollout.Group, Version: "v1alpha1", Resource: "rollouts"},
		Facts:         factsOf(argoFacts),
		Delivery:      argoDelivery,
		Rollout:       argoRollout,
		TargetRollout: workloadRefRollout,
		TemplatePath:  specTemplate,
		PodLabels:     argoPodLabels,
		Revisions:     ReplicaSet,
		Commands: &Commands{
			Describe: "argo rollouts get rollout %s",
			Promote:  "argo rollouts promote %s",
			Abort:    "argo rollouts abort %s",
			Retry:    "argo rollouts retry rollout %s",
			Undo:     "argo rollouts undo %s --to-revision=%d",
		},
	})
}

// argoPodLabels falls back on the status, since a Rollout may take its selector from its workloadRef.
func argoPodLabels(rollout *unstructured.Unstructured) map[string]string {
	if own := matchLabels(rollout); len(own) > 0 {
		return own
	}
	if resolved, err := labels.ConvertSelectorToLabelsMap(FieldsOf(rollout).Text("status", "selector")); err == nil {
		delete(resolved, ArgoPodHashLabel)
		if len(resolved) > 0 {
			return resolved
		}
	}
	return map[string]string{ArgoPodHashLabel: ""}
}

func argoFacts(rollout *unstructured.Unstructured, w *fact.Workload) *corev1.PodTemplateSpec {
	spec, status := FieldsOf(rollout).Part("spec"), FieldsOf(rollout).Part("status")
	w.Desired = spec.IntOr(1, "replicas")
	w.Paused = spec.Is("paused")
	w.MinReady = seconds(spec.Int("minReadySeconds"))
	w.ProgressDeadline = seconds(cmp.Or(spec.Int("progressDeadlineSeconds"), argoDefaultProgressDeadline))
	w.Revision = number(rollout.GetAnnotations()[argoRevisionAnnotation])
	w.Status = fact.Status{
		ObservedGeneration: argoObservedGeneration(rollout, status),
		Replicas:           status.Int("replicas"),
		Updated:            status.Int("updatedReplicas"),
		Ready:              status.Int("readyReplicas"),
		Available:          status.Int("availableReplicas"),
	}
	for _, c := range status.List("conditions") {
		addCondition(w, c.Text("type"), corev1.ConditionStatus(c.Text("status")), c.Text("reason"), c.Text("message"))
	}
	template := As[corev1.PodTemplateSpec](rollout, specTemplate...)
	if len(template.Spec.Containers) == 0 || spec.Text("workloadRef", "name") != "" {
		return nil
	}
	return &template
}

// argoObservedGeneration is the latest generation that the whole status describes. The field holds a number or text.
func argoObservedGeneration(rollout *unstructured.Unstructured, status Fields) int64 {
	if status["observedGeneration"] == nil {
		return 0
	}
	generation := rollout.GetGeneration()
	observed, err := strconv.ParseInt(fmt.Sprint(status["observedGeneration"]), 10, 64)
	// Before v0.10 the field held a hash, which says nothing, and which may consist of digits.
	if err != nil || observed > generation {
		return generation
	}
	// The controller notes a change of the workloadRef in an annotation first, and in the status when it has acted.
	noted := number(rollout.GetAnnotations()[argoWorkloadGenerationAnnotation])
	if acted := number(fmt.Sprint(status["workloadObservedGeneration"])); acted > 0 && acted < noted {
		return min(observed, generation-1)
	}
	return observed
}

func argoDelivery(rollout *unstructured.Unstructured) *fact.Delivery {
	spec, status := FieldsOf(rollout).Part("spec"), FieldsOf(rollout).Part("status")
	d := &fact.Delivery{
		Phase:             fact.DeliveryProgressing,
		Subject:           subjectIn(spec.Part("workloadRef"), rollout.GetNamespace()),
		SubjectGeneration: number(fmt.Sprint(status["workloadObservedGeneration"])),
		Current:           status.Text("currentPodHash"),
		// Early releases have it below the strategy.
		Stable:  cmp.Or(status.Text("stableRS"), status.Text("canary", "stableRS"), status.Text("blueGreen", "activeSelector")),
		Message: status.Text("message"),
	}
	step := argoPosition(d, spec, status)
	invalid, aborted := withReason(status.List("conditions"), "InvalidSpec"), withReason(status.List("conditions"), "RolloutAborted")
	runs := func(analysis string) bool {
		return slices.Contains([]string{"Pending", "Running"}, status.Text("blueGreen", analysis, "status"))
	}
	isAnalyzing := step["analysis"] != nil || step["experiment"] != nil || runs("prePromotionAnalysisRunStatus") || runs("postPromotionAnalysisRunStatus")
	switch {
	case invalid != nil || strings.HasPrefix(d.Message, "InvalidSpec"):
		d.Phase = fact.DeliveryInvalid
		d.Message = cmp.Or(invalid.Text("message"), d.Message)
	case status.Is("abort") && aborted != nil:
		d.Phase = fact.DeliveryAborted
		d.Message = aborted.Text("message")
	case status.Is("abort"):
		d.Message = "it is being aborted"
	case len(status.List("pauseConditions")) > 0:
		argoPause(d, spec, step, status.List("pauseConditions"))
	case spec.Is("paused"):
		d.Phase = fact.DeliveryPaused
	case argoIsPromoted(d, spec, status):
		d.Phase = fact.DeliveryPromoted
	case isAnalyzing:
		d.Phase = fact.DeliveryAnalyzing
	case status.Text("phase") == "Paused":
		d.Message = "it is resuming"
	}
	return d
}

// withReason finds the condition whose reason starts with a word, or is nil.
func withReason(conditions []Fields, word string) Fields {
	for _, c := range conditions {
		if strings.HasPrefix(c.Text("reason"), word) {
			return c
		}
	}
	return nil
}

// argoPosition fills in the step and the weight, and returns that step. A first or a stable revision takes no steps.
func argoPosition(d *fact.Delivery, spec, status Fields) (current Fields) {
	steps := spec.List("strategy", "canary", "steps")
	index := status.IntOr(-1, "currentStepIndex")
	takesSteps := d.Stable != "" && d.Stable != d.Current && !status.Is("abort")
	if !takesSteps || index < 0 || index >= len(steps) {
		return nil
	}
	d.Step = index + 1
	d.Steps = len(steps)
	for _, step := range steps[:index+1] {
		d.Weight = step.IntOr(d.Weight, "setWeight")
	}
	if routed := status.Part("canary", "weights"); routed != nil {
		d.Weight = routed.Int("canary", "weight")
	}
	return steps[index]
}

func argoPause(d *fact.Delivery, spec, step Fields, reasons []Fields) {
	d.Phase = fact.DeliveryPaused
	blueGreen := spec.Part("strategy", "blueGreen")
	switch {
	case withReason(reasons, "Inconclusive") != nil:
		d.Phase = fact.DeliveryInconclusive
	case spec.Is("paused"):
	case blueGreen != nil && blueGreen["autoPromotionEnabled"] != false:
		d.Duration = seconds(blueGreen.Int("autoPromotionSeconds"))
		if d.Duration == 0 {
			// It goes on by itself as soon as its analysis has passed.
			d.Phase = fact.DeliveryAnalyzing
		}
	default:
		// A duration without a unit is in seconds.
		text := fmt.Sprint(step.At("pause", "duration"))
		withUnit, _ := time.ParseDuration(text)
		d.Duration = cmp.Or(withUnit, seconds(number(text)))
	}
}

func argoIsPromoted(d *fact.Delivery, spec, status Fields) bool {
	if phase := status.Text("phase"); phase != "" {
		return phase == "Healthy"
	}
	// Before v1.0 there was no phase.
	desired, updated := spec.IntOr(1, "replicas"), status.Int("updatedReplicas")
	allAvailable := updated >= desired && status.Int("availableReplicas") >= desired
	oldOnesMayStay := spec.Part("strategy", "blueGreen") != nil || status.Part("canary", "weights") != nil
	oldOnesAreDone := oldOnesMayStay || status.Int("replicas") <= updated
	return d.Current != "" && d.Current == d.Stable && allAvailable && oldOnesAreDone
}

func argoRollout(in *Input) Rollout {
	object, d := in.Object, in.Object.Delivery
	r := in.newRollout()
	r.Gated = true
	r.StatusOnly = r.StatusOnly || len(in.Revisions()) == 0
	if d == nil {
		return r
	}
	r.Revision = in.LatestRevision(func(set *snapshot.Object) bool { return set.PodLabel == d.Current })
	progressing := object.Status.Condition("Progressing")
	switch {
	case object.Status.ObservedGeneration == 0 && object.Revision == 0:
		r.Wait = waitForStatus(object.Ref)
		return r
	case !r.Observed:
		return r
	case d.Phase == fact.DeliveryInvalid:
		reportInvalidSpec(in, &r)
		return r
	case progressing.Reason == "ReplicaSetCreateError":
		r.CreateError = progressing.Message
		return r
	case !argoStatusMatchesTemplate(in, &r):
		r.Observed = false
		r.Revision = nil
		r.Wait = WaitFor("rollout spec update to be observed")
		return r
	}

	countArgoPods(in, &r)
	r.Step = d.Step
	r.Gated = d.Current != d.Stable
	if !in.statusIsCurrent() {
		return r
	}
	in.setWait(&r, argoWait(in, &r))
	switch d.Phase {
	case fact.DeliveryAborted:
		r.Gated = true
		r.Result = &Result{Outcome: progress.Failed, Cause: progress.Aborted, Reason: "its update was aborted", Detail: d.Message}
	case fact.DeliveryPaused:
		pauseArgoRollout(in, &r)
	case fact.DeliveryAnalyzing, fact.DeliveryInconclusive:
		r.Busy = true
	case fact.DeliveryProgressing:
		r.Result = stalledBeforeRun(in, &r)
	}
	return r
}

// argoStatusMatchesTemplate reports whether the status is about the applied template. When replicas and template
// change together, the controller first writes the old revision's status again, under the new generation.
func argoStatusMatchesTemplate(in *Input, r *Rollout) bool {
	object, d := in.Object, in.Object.Delivery
	if subject := in.Snapshot.CanaryTargetOf(object); subject != nil && d.SubjectGeneration > 0 && d.SubjectGeneration < subject.Generation {
		return false
	}
	if len(in.Revisions()) > 0 {
		return r.Revision != nil && r.Revision.Revision >= object.Revision
	}
	first := in.Target.Workload
	hasNewRevision := object.Revision > first.Revision
	return !hasNewRevision || first.Delivery == nil || first.Delivery.Current != d.Current
}

// reportInvalidSpec treats an invalid spec as an operator's error. A missing Service or template may yet be created,
// so that gets the usual grace. Any other mistake gets a few seconds.
func reportInvalidSpec(in *Input, r *Rollout) {
	r.Wait = WaitTo(in.Object.Ref, "become valid").OnAvailability()
	r.OperatorError = &fact.Health{State: fact.Retrying, Message: in.Object.Delivery.Message}
	if !strings.Contains(r.OperatorError.Message, "not found") {
		r.OperatorError.Grace = in.Limits.Default.ReportingLag
	}
}

func countArgoPods(in *Input, r *Rollout) {
	status := in.Object.Status
	r.Updated = status.Updated
	r.Available = updatedAndAvailable(status)
	if in.Object.Delivery.Phase == fact.DeliveryPromoted {
		// Old pods that are kept for a while may be left out of the count of available ones.
		r.Available = min(status.Updated, status.Available)
	}
	in.splitPodsByReplicaSet(r)
	if r.Revision == nil && r.Updated < r.Desired {
		r.ShortOfPods = in.Object
	}
}

func argoWait(in *Input, r *Rollout) Wait {
	d := in.Object.Delivery
	state := cmp.Or(d.Message, "it is progressing")
	lacksPods := r.Revision != nil && r.Available < r.Revision.Desired
	hasPodsAtStep := r.Revision != nil && r.Revision.Desired > 0 && d.Step > 0
	switch {
	case d.Phase == fact.DeliveryPromoted:
		return Wait{}
	case d.Phase == fact.DeliveryPaused && d.Duration > 0:
		state = atPosition(fmt.Sprintf("paused for %s", progress.Duration(d.Duration)), d)
	case d.Phase == fact.DeliveryPaused:
		state = atPosition("paused", d) + ", until someone promotes it"
	case d.Phase == fact.DeliveryInconclusive:
		state = atPosition("its analysis was inconclusive", d) + ", so someone must promote or abort it"
	case d.Phase == fact.DeliveryAnalyzing:
		state = atPosition("analysis is running", d)
	case d.Phase == fact.DeliveryAborted:
		state = "its update was aborted"
	case lacksPods || hasPodsAtStep:
		state = atPosition(fmt.Sprintf("%d of %d new replicas are available", r.Available, r.Revision.Desired), d)
	case d.Step > 0:
		state = atPosition("progressing", d)
	}
	return waitToFinish(in.Title(), "%s", state).OnAvailability()
}

// pauseArgoRollout waits through a pause, unless the manifest asks for it or --accept-paused is set.
func pauseArgoRollout(in *Input, r *Rollout) {
	object, d := in.Object, in.Object.Delivery
	hasRolledOut := !r.Gated && r.Updated >= object.Desired
	timeout := in.Limits.Timeout()
	exceedsTimeout := timeout > 0 && d.Duration >= timeout
	needsPromotion := d.Duration == 0 || exceedsTimeout
	accepted := in.Limits.Set.AcceptPaused && needsPromotion
	asked := object.Paused && in.Target.WantsPause

	switch {
	case hasRolledOut && object.Paused:
		r.Wait = Wait{}
		r.Complete = true
		r.Caveat = "is paused, so a later change will not roll out"
	case accepted || asked:
		pods := r.Updated
		if r.Revision != nil {
			pods = r.Revision.Desired
		}
		if r.StatusOnly && !object.Paused {
			// The controller reaches a pause of its own only when the new pods are available.
			r.Available = pods
		}
		waiting := r.Wait
		acceptPause(r, pods, atPosition("paused", d))
		if r.Available < pods {
			r.Wait = waiting
		}
	default:
		r.Busy = true
		r.AwaitsPromotion = needsPromotion
		r.Allowance = d.Duration
	}
}

// workloadRefRollout judges a workload that is the workloadRef of a Rollout. Its template runs there, and is judged there.
func workloadRefRollout(_ *Input, rollout *snapshot.Object, own Rollout) Rollout {
	if own.Desired == 0 {
		own.Done = "lends its template to " + rollout.Ref.Title()
	}
	return own
}
