package preview

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/serving"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/wiring"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// report files a problem as a failure, or as a warning if there is an excuse: what may yet fix it, or make it harmless.
func (r *review) report(step *Step, cause progress.Cause, problem, excuse string) {
	if step.Hook == nil && r.run.Skipped(step.Unstructured) && cause != "" {
		excuse = cmp.Or(excuse, "it is skipped")
	}
	finding := progress.Finding{Object: step.Ref(), Source: step.Source, Cause: cause, Message: step.Ref().Title() + ": " + problem}
	if excuse != "" {
		finding.Message += "; " + excuse
	}
	if cause != "" {
		finding.Message += " (" + string(cause) + ")"
	}
	if excuse == "" {
		r.file(&r.diff.Failures, finding)
	} else {
		r.file(&r.diff.Warnings, finding)
	}
}

// unchecked files what could not be checked of one object.
func (r *review) unchecked(step *Step, format string, args ...any) {
	r.file(&r.diff.NotChecked, progress.Finding{Object: step.Ref(), Source: step.Source, Message: step.Ref().Title() + ": " + fmt.Sprintf(format, args...)})
}

// uncheckedForAll files what could not be checked of any object. It is listed once.
func (r *review) uncheckedForAll(format string, args ...any) {
	r.file(&r.diff.NotChecked, progress.Finding{Message: fmt.Sprintf(format, args...)})
}

func (r *review) file(list *[]progress.Finding, finding progress.Finding) {
	r.mu.Lock()
	defer r.mu.Unlock()
	*list = append(*list, finding)
}

// sorted gives findings an order that does not depend on timing, and drops the repeated ones.
func sorted(findings []progress.Finding) []progress.Finding {
	slices.SortFunc(findings, func(a, b progress.Finding) int {
		return cmp.Or(cmp.Compare(a.Object.Namespace, b.Object.Namespace), cmp.Compare(a.Message, b.Message))
	})
	return slices.Compact(findings)
}

// checkWrite sorts the server's answer to an object's dry run.
func (r *review) checkWrite(step *Step) {
	switch err := step.Err; {
	case step.Awaits != "":
		r.unchecked(step, "the server cannot check it in full before %s exists", step.Awaits)
	case err == nil:
	case step.Outcome == progress.DiffUnknown:
		r.unchecked(step, "it cannot be read: %v", err)
	case !refused(err):
		r.unchecked(step, "its write cannot be tried: %v", err)
	default:
		r.report(step, "", "it would be refused: "+err.Error(), cmp.Or(step.Excuse, r.excuseForRefusal(step, err)))
	}
}

// refused tells an answer about the object from one about us, or about dry runs.
func refused(err error) bool {
	return progress.OutcomeOf(err) == progress.Invalid && !apply.Denied(err) && !apply.Mentions(err, "dryRun", "dry run", "dry-run")
}

// admissionRules pairs the words of a refusal with the kinds whose change may end it.
var admissionRules = []struct{ phrases, kinds []string }{
	{[]string{"already allocated", "failed to allocate"}, []string{"Service"}},
	{[]string{"admission webhook"}, []string{"ValidatingWebhookConfiguration", "MutatingWebhookConfiguration"}},
	{[]string{"ValidatingAdmissionPolicy"}, []string{"ValidatingAdmissionPolicy", "ValidatingAdmissionPolicyBinding"}},
}

// excuseForRefusal names another write of the plan that may end a refusal. A dry run knows of none of them.
func (r *review) excuseForRefusal(step *Step, refusal error) string {
	refusing := apply.LimitsBehind(refusal)
	for _, rule := range admissionRules {
		if apply.Mentions(refusal, rule.phrases...) {
			refusing = append(refusing, rule.kinds...)
		}
	}
	var others []*Step
	for _, kind := range refusing {
		others = slices.Concat(others, r.changing[place{step.GetNamespace(), kind}], r.changing[place{"", kind}])
	}
	byPolicy := apply.DeniedByPolicy(refusal)
	byPodSecurity := apply.Mentions(refusal, "violates PodSecurity")
	goesByNamespaceLabels := byPolicy || byPodSecurity
	if namespace := r.changedNamespace(step); namespace != nil && goesByNamespaceLabels {
		others = append(others, namespace)
	}
	if byPolicy {
		// A policy may ask for another object, and then tends to name it or its kind.
		for _, steps := range r.changing {
			if other := steps[0]; other.Kind() != step.Kind() && apply.Mentions(refusal, other.GetKind()) && !apply.Mentions(refusal, other.GetKind()+" '") {
				others = append(others, other)
			}
		}
	}
	for _, other := range others {
		if other != step {
			return "the change of " + other.Ref().Title() + " may end that"
		}
	}
	return ""
}

// changedNamespace is the step that creates or changes an object's namespace, or nil.
func (r *review) changedNamespace(step *Step) *Step {
	if namespace := r.byRef[progress.Ref{Kind: kinds.Namespace.Kind, Name: step.GetNamespace()}]; namespace != nil && namespace.changes() {
		return namespace
	}
	return nil
}

// checkServices looks for Services that would be cut off, or that lead nowhere.
func (r *review) checkServices() {
	var changes []wiring.Change
	// certain says that the server has said what every change comes to, and that no hook runs first.
	certain := true
	for _, step := range r.steps {
		change := wiring.Change{Before: step.Live, After: step.after()}
		switch {
		case step.IsConfig(), step.Outcome == progress.DiffUnknown, step.Outcome == progress.DiffKept:
			continue
		case step.Outcome == progress.DiffPruned:
			change.After = nil
		case step.Outcome == progress.DiffUnchanged:
			change.After = step.Live
		case step.Outcome == progress.DiffChanged && step.Reply == nil:
			change, certain = wiring.Applying(step.Live, step.LastApplied(), step.Unstructured), false
		case step.Hook != nil && step.Hook.Event == "pre-upgrade":
			certain = false
		}
		changes = append(changes, change)
	}
	serving.Predict(r.run, r.cluster, changes, certain, &r.diff)
}
