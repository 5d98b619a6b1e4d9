package kinds

import (
	"fmt"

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

// subjectIn reads how a controller of progressive delivery names a workload. It is zero if there is none.
func subjectIn(reference Fields, namespace string) progress.Ref {
	subject := refIn(reference, namespace)
	switch {
	case subject.Name == "":
		return progress.Ref{}
	case subject.Kind == Deployment.Kind:
		// Flagger ignores the apiVersion.
		subject.Group = Deployment.Group
	}
	return subject
}

// atPosition adds the position to a phrase, as far as that is known: "paused at step 2 of 4, weight 20%".
func atPosition(phrase string, d *fact.Delivery) string {
	joint := " at "
	if d.Step > 0 && d.Steps > 0 {
		phrase += fmt.Sprintf(" at step %d of %d", d.Step, d.Steps)
		joint = ", "
	}
	if d.Weight > 0 {
		phrase += fmt.Sprintf("%sweight %d%%", joint, d.Weight)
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
