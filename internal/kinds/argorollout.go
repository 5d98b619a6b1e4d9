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
	"k8s.io/apimachinery/pkg/util/intstr"
	"k8s.io/utils/ptr"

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

type argoSpec struct {
	Replicas                *int32     `json:"replicas"`
	Paused                  bool       `json:"paused"`
	MinReadySeconds         int32      `json:"minReadySeconds"`
	ProgressDeadlineSeconds int32      `json:"progressDeadlineSeconds"`
	WorkloadRef             subjectRef `json:"workloadRef"`
	Strategy                struct {
		Canary struct {
			Steps []argoStep `json:"steps"`
		} `json:"canary"`
		BlueGreen *struct {
			AutoPromotionEnabled *bool `json:"autoPromotionEnabled"`
			AutoPromotionSeconds int32 `json:"autoPromotionSeconds"`
		} `json:"blueGreen"`
	} `json:"strategy"`
}

type argoStep struct {
	SetWeight *int `json:"setWeight"`
	Pause     *struct {
		Duration intstr.IntOrString `json:"duration"`
	} `json:"pause"`
	Analysis   *struct{} `json:"analysis"`
	Experiment *struct{} `json:"experiment"`
}

type argoStatus struct {
	ObservedGeneration         intstr.IntOrString `json:"observedGeneration"`
	WorkloadObservedGeneration intstr.IntOrString `json:"workloadObservedGeneration"`
	Phase                      string             `json:"phase"`
	Message                    string             `json:"message"`
	Abort                      bool               `json:"abort"`
	CurrentPodHash             string             `json:"currentPodHash"`
	StableRS                   string             `json:"stableRS"`
	CurrentStepIndex           *int               `json:"currentStepIndex"`
	Replicas                   int                `json:"replicas"`
	UpdatedReplicas            int                `json:"updatedReplicas"`
	ReadyReplicas              int                `json:"readyReplicas"`
	AvailableReplicas          int                `json:"availableReplicas"`
	Conditions                 []argoCondition    `json:"conditions"`
	PauseConditions            []argoCondition    `json:"pauseConditions"`
	Canary                     struct {
		// StableRS is where early releases have it.
		StableRS string `json:"stableRS"`
		Weights  *struct {
			Canary struct {
				Weight int `json:"weight"`
			} `json:"canary"`
		} `json:"weights"`
	} `json:"canary"`
	BlueGreen struct {
		ActiveSelector string       `json:"activeSelector"`
		PrePromotion   argoAnalysis `json:"prePromotionAnalysisRunStatus"`
		PostPromotion  argoAnalysis `json:"postPromotionAnalysisRunStatus"`
	} `json:"blueGreen"`
}

type argoCondition struct {
	Type    string                 `json:"type"`
	Status  corev1.ConditionStatus `json:"status"`
	Reason  string                 `json:"reason"`
	Message string                 `json:"message"`
}

type argoAnalysis struct {
	Status string `json:"status"`
}

func (a argoAnalysis) running() bool { return a.Status == "Pending" || a.Status == "Running" }

// argoPodLabels falls back on the status, since a Rollout may take its selector from its workloadRef.
func argoPodLabels(rollout *unstructured.Unstructured) map[string]string {
	if own := matchLabels(rollout); len(own) > 0 {
		return own
	}
	selector, _, _ := unstructured.NestedString(rollout.Object, "status", "selector")
	if resolved, err := labels.ConvertSelectorToLabelsMap(selector); err == nil {
		delete(resolved, ArgoPodHashLabel)
		if len(resolved) > 0 {
			return resolved
		}
	}
	return map[string]string{ArgoPodHashLabel: ""}
}

func argoFacts(rollout *unstructured.Unstructured, w *fact.Workload) *corev1.PodTemplateSpec {
	spec := As[argoSpec](rollout, "spec")
	status := As[argoStatus](rollout, "status")
	w.Desired = replicas(spec.Replicas)
	w.Paused = spec.Paused
	w.MinReady = seconds(spec.MinReadySeconds)
	w.ProgressDeadline = seconds(cmp.Or(spec.ProgressDeadlineSeconds, argoDefaultProgressDeadline))
	w.Revision = number(rollout.GetAnnotations()[argoRevisionAnnotation])
	w.Status = fact.Status{
		ObservedGeneration: argoObservedGeneration(rollout, &status),
		Replicas:           status.Replicas,
		Updated:            status.UpdatedReplicas,
		Ready:              status.ReadyReplicas,
		Available:          status.AvailableReplicas,
	}
	for _, c := range status.Conditions {
		addCondition(w, c.Type, c.Status, c.Reason, c.Message)
	}
	template := As[corev1.PodTemplateSpec](rollout, specTemplate...)
	if len(template.Spec.Containers) == 0 || spec.WorkloadRef.Name != "" {
		return nil
	}
	return &template
}

// argoObservedGeneration is the latest generation that the whole status describes.
func argoObservedGeneration(rollout *unstructured.Unstructured, status *argoStatus) int64 {
	if status.ObservedGeneration == (intstr.IntOrString{}) {
		return 0
	}
	generation := rollout.GetGeneration()
	observed, err := strconv.ParseInt(status.ObservedGeneration.String(), 10, 64)
	// Before v0.10 the field held a hash, which says nothing, and which may consist of digits.
	if err != nil || observed > generation {
		return generation
	}
	// The controller notes a change of the workloadRef in an annotation first, and in the status when it has acted.
	noted := number(rollout.GetAnnotations()[argoWorkloadGenerationAnnotation])
	if acted := number(status.WorkloadObservedGeneration.String()); acted > 0 && acted < noted {
		return min(observed, generation-1)
	}
	return observed
}

func argoDelivery(rollout *unstructured.Unstructured) *fact.Delivery {
	spec := As[argoSpec](rollout, "spec")
	status := As[argoStatus](rollout, "status")
	d := &fact.Delivery{
		Subject:           spec.WorkloadRef.in(rollout.GetNamespace()),
		SubjectGeneration: number(status.WorkloadObservedGeneration.String()),
		Current:           status.CurrentPodHash,
		Stable:            cmp.Or(status.StableRS, status.Canary.StableRS, status.BlueGreen.ActiveSelector),
		Message:           status.Message,
	}
	step := argoPosition(d, &spec, &status)
	condition := func(reason string) (argoCondition, bool) {
		at := slices.IndexFunc(status.Conditions, func(c argoCondition) bool { return c.Reason == reason })
		if at < 0 {
			return argoCondition{}, false
		}
		return status.Conditions[at], true
	}
	invalid, isInvalid := condition("InvalidSpec")
	aborted, wasAborted := condition("RolloutAborted")
	isAnalyzing := step.Analysis != nil || step.Experiment != nil || status.BlueGreen.PrePromotion.running() || status.BlueGreen.PostPromotion.running()
	switch {
	case isInvalid || strings.HasPrefix(status.Message, "InvalidSpec"):
		d.Phase = fact.DeliveryInvalid
		d.Message = cmp.Or(invalid.Message, status.Message)
	case status.Abort && wasAborted:
		d.Phase = fact.DeliveryAborted
		d.Message = aborted.Message
	case status.Abort:
		d.Phase = fact.DeliveryProgressing
		d.Message = "it is being aborted"
	case len(status.PauseConditions) > 0:
		argoPause(d, &spec, step, status.PauseConditions)
	case spec.Paused:
		d.Phase = fact.DeliveryPaused
	case argoIsPromoted(d, &spec, &status):
		d.Phase = fact.DeliveryPromoted
	case isAnalyzing:
		d.Phase = fact.DeliveryAnalyzing
	case status.Phase == "Paused":
		d.Phase = fact.DeliveryProgressing
		d.Message = "it is resuming"
	default:
		d.Phase = fact.DeliveryProgressing
	}
	return d
}

// argoPosition fills in the step and the weight, and returns that step. A first or a stable revision takes no steps.
func argoPosition(d *fact.Delivery, spec *argoSpec, status *argoStatus) (current argoStep) {
	steps := spec.Strategy.Canary.Steps
	index := ptr.Deref(status.CurrentStepIndex, -1)
	takesSteps := d.Stable != "" && d.Stable != d.Current && !status.Abort
	if !takesSteps || index < 0 || index >= len(steps) {
		return current
	}
	d.Step = index + 1
	d.Steps = len(steps)
	for _, step := range steps[:index+1] {
		d.Weight = ptr.Deref(step.SetWeight, d.Weight)
	}
	if routed := status.Canary.Weights; routed != nil {
		d.Weight = routed.Canary.Weight
	}
	return steps[index]
}

func argoPause(d *fact.Delivery, spec *argoSpec, step argoStep, reasons []argoCondition) {
	d.Phase = fact.DeliveryPaused
	blueGreen := spec.Strategy.BlueGreen
	switch {
	case slices.ContainsFunc(reasons, func(c argoCondition) bool { return strings.HasPrefix(c.Reason, "Inconclusive") }):
		d.Phase = fact.DeliveryInconclusive
	case spec.Paused:
	case blueGreen != nil && ptr.Deref(blueGreen.AutoPromotionEnabled, true):
		d.Duration = seconds(blueGreen.AutoPromotionSeconds)
		if d.Duration == 0 {
			// It goes on by itself as soon as its analysis has passed.
			d.Phase = fact.DeliveryAnalyzing
		}
	case step.Pause != nil:
		d.Duration = argoDuration(step.Pause.Duration.String())
	}
}

// argoDuration reads a duration whose unit is the second by default.
func argoDuration(text string) time.Duration {
	if duration, err := time.ParseDuration(text); err == nil {
		return duration
	}
	return time.Duration(number(text)) * time.Second
}

func argoIsPromoted(d *fact.Delivery, spec *argoSpec, status *argoStatus) bool {
	if status.Phase != "" {
		return status.Phase == "Healthy"
	}
	// Before v1.0 there was no phase.
	desired := replicas(spec.Replicas)
	allAvailable := status.UpdatedReplicas >= desired && status.AvailableReplicas >= desired
	oldOnesMayStay := spec.Strategy.BlueGreen != nil || status.Canary.Weights != nil
	oldOnesAreDone := oldOnesMayStay || status.Replicas <= status.UpdatedReplicas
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
		if exceededDeadlineBeforeRun(in, &r) {
			r.Result = &Result{
				Outcome: progress.Stalled, Cause: progress.ProgressDeadlineExceeded,
				Reason: "it had already exceeded its progress deadline", Detail: progressing.Message,
			}
		}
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
	switch {
	case r.Revision != nil && r.Revision.Status.Replicas < r.Revision.Desired:
		r.ShortOfPods = r.Revision
	case r.Revision == nil && r.Updated < r.Desired:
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
