package kinds

import (
	"fmt"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Delivers reports whether objects of the kind can deliver another workload's template.
func (k *Kind) Delivers() bool { return k.Delivery != nil }

// asCanaryTarget hands the verdict on a workload to the object that delivers its template, if there is one.
func (in *Input) asCanaryTarget(own Rollout) Rollout {
	canary := in.Snapshot.CanaryOf(in.Object.Ref)
	if canary == nil || in.Target.Goal == fact.Shrink {
		return own
	}
	own.IsCanaryTarget = true
	return OfRef(canary.Ref).TargetRollout(in, canary, own)
}

// subjectRef is how a controller of progressive delivery names a workload in its own namespace.
type subjectRef struct {
	APIVersion string `json:"apiVersion"`
	Kind       string `json:"kind"`
	Name       string `json:"name"`
}

func (s subjectRef) in(namespace string) progress.Ref {
	if s.Name == "" {
		return progress.Ref{}
	}
	group := schema.FromAPIVersionAndKind(s.APIVersion, s.Kind).Group
	if s.Kind == Deployment.Kind {
		// Flagger ignores the apiVersion.
		group = Deployment.Group
	}
	return progress.Ref{Group: group, Kind: s.Kind, Namespace: namespace, Name: s.Name}
}

// position reads "step 2 of 4, weight 20%", as far as that is known.
func position(d *fact.Delivery) string {
	var parts []string
	if d.Step > 0 && d.Steps > 0 {
		parts = append(parts, fmt.Sprintf("step %d of %d", d.Step, d.Steps))
	}
	if d.Weight > 0 {
		parts = append(parts, fmt.Sprintf("weight %d%%", d.Weight))
	}
	return strings.Join(parts, ", ")
}

// atPosition adds the position to a phrase: "paused at step 2 of 4, weight 20%".
func atPosition(phrase string, d *fact.Delivery) string {
	if where := position(d); where != "" {
		return phrase + " at " + where
	}
	return phrase
}

// acceptPause makes a paused rollout succeed, once that many new pods are available.
func acceptPause(r *Rollout, pods int, state string) {
	r.Desired = pods
	r.Complete = true
	r.AwaitsPromotion = false
	r.Gated = false
	r.Busy = false
	r.Done = "is " + state
	r.Wait = Wait{}
	if pods == 0 {
		r.Caveat = "is paused before its template has run"
		r.Unproven = true
	}
}
