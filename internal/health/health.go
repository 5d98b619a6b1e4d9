// Package health reads the status of a custom resource. The first of these that applies decides: the object's
// annotations, a rule of the user's, a rule that is shipped in the folder rules, and the conventions.
package health

import (
	"cmp"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/annotation"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

var (
	healthy     = fact.Health{State: fact.Healthy}
	notObserved = pending("its controller has not seen the latest change")
	// nothing is the result for a part of the status that is absent, or that says nothing about health.
	nothing = fact.Health{}
)

// Of says what an object's status amounts to. The message is the cluster's text, neither bounded nor redacted.
func (r *Rules) Of(object *unstructured.Unstructured) fact.Health {
	policy := annotation.Of(object)
	s := statusOf(object)
	rule := r.forObject(s)
	if observed, err := rule.Observed.of(s); rule.Observed != "" && err == nil {
		s.hasGeneration, s.stale = true, !observed
	}

	annotated := policy.ReadyWhen != nil || policy.FailedWhen != nil
	var h fact.Health
	switch {
	case !s.isBehind(annotated || rule.own):
		h = byAnnotations(s, policy, rule)
		h.Undated = !s.hasGeneration && !slices.ContainsFunc(s.conditions, isCurrent)
	case annotated:
		h = notObserved
	default:
		h = whileBehind(s, rule)
	}
	if policy.ReadyWhen == nil {
		h.HidesUpdates, _ = rule.HidesUpdates.of(s)
		h.NeedsChildren = len(rule.Owns) > 0
		h.Source, h.Revision = fluxRevision(s)
	}
	return h
}

// whileBehind reads a status whose observedGeneration is an earlier one. Some controllers, such as Flux's, only raise
// that when they are done. Meanwhile, conditions that name the present generation can show work or an error.
func whileBehind(s *status, rule *rule) fact.Health {
	current := *s
	current.conditions = where(s.conditions, isCurrent)
	if len(current.conditions) == 0 {
		return notObserved
	}
	usual := byConditions(&current)
	h := rule.judge(&current, usual)
	// A user's rule may read fields that are still about the earlier generation.
	trustsError := !rule.own || usual.IsError()
	if isTrustedError := h.IsError() && trustsError; h.State == fact.Pending || isTrustedError {
		return h
	}
	return notObserved
}

func byAnnotations(s *status, policy annotation.Policy, rule *rule) fact.Health {
	if policy.FailedWhen != nil {
		if failed, found := policy.FailedWhen.TestAny(s.object); failed {
			return broken(found)
		}
	}
	if policy.ReadyWhen != nil {
		ready, found := policy.ReadyWhen.Test(s.object)
		if ready {
			return healthy
		}
		if h := byConditions(s); h.State == fact.Broken && policy.FailedWhen == nil {
			return h
		}
		return pending(found)
	}
	h := rule.judge(s, byConventions(s))
	// A rule's expressions, or failed-when, say which signs of trouble matter.
	troubleIsDefined := rule.judges() || policy.FailedWhen != nil
	switch {
	case h.State == fact.Retrying && policy.FailedWhen != nil:
		return pending(h.Message)
	case h.State == fact.Mixed && troubleIsDefined:
		return healthy
	case h.State == fact.Healthy && !troubleIsDefined:
		return checkForTrouble(s)
	}
	return h
}

// fluxRevision gives the revision that a Flux source offers or, with the source, the one that its consumer has taken up.
func fluxRevision(s *status) (source progress.Ref, revision string) {
	const sourceGroup = "source.toolkit.fluxcd.io"
	var ref map[string]any
	switch s.object.GroupVersionKind().Group {
	case sourceGroup:
		return source, text(s.fields.Part("artifact"), "revision")
	case "kustomize.toolkit.fluxcd.io":
		ref, revision = s.spec().Part("sourceRef"), text(s.fields, "lastAttemptedRevision", "lastAppliedRevision")
	case "helm.toolkit.fluxcd.io":
		ref = s.spec().Part("chartRef")
		field := map[string]string{"OCIRepository": "lastAttemptedRevisionDigest", "HelmChart": "lastAttemptedRevision"}
		revision = text(s.fields, field[text(ref, "kind")])
	}
	if revision == "" {
		return source, ""
	}
	namespace := cmp.Or(text(ref, "namespace"), s.object.GetNamespace())
	return progress.Ref{Group: sourceGroup, Kind: text(ref, "kind"), Namespace: namespace, Name: text(ref, "name")}, revision
}

// IsPaused reports whether an object with that health tells its operator to leave it alone. It may do so in its spec,
// or in an annotation or label in its operator's domain, such as strimzi.io/pause-reconciliation.
func IsPaused(object *unstructured.Unstructured, h fact.Health) bool {
	s := statusOf(object)
	hasReadyWhen := object.GetAnnotations()[annotation.ReadyWhen] != ""
	// Kueue suspends a job until there is room for it.
	isQueued := object.GetLabels()["kueue.x-k8s.io/queue-name"] != ""
	// Suspending a schedule stops the runs, and not the operator.
	onlySkipsRuns := s.recurs() && h.State == fact.Healthy
	if hasReadyWhen || isQueued || onlySkipsRuns {
		return false
	}
	for field, value := range s.spec() {
		if value == true && namesPause(field) {
			return true
		}
	}
	for _, entries := range []map[string]string{object.GetAnnotations(), object.GetLabels()} {
		for key, value := range entries {
			domain, name, _ := strings.Cut(key, "/")
			// Crossplane's resources are in the groups of its providers and users.
			isOperators := baseDomain(domain) == baseDomain(object.GroupVersionKind().Group) || domain == "crossplane.io"
			if isOperators && namesPause(name) && slices.Contains([]string{"true", "on", ""}, value) {
				return true
			}
		}
	}
	return false
}

func namesPause(name string) bool {
	words := phraseOf(name)
	return words.has(pauseWords) && words.hasOnly(pauseWords, vocabulary{"reconcile", "reconciliation"})
}

// baseDomain is "strimzi.io" for "kafka.strimzi.io".
func baseDomain(domain string) string {
	labels := strings.Split(domain, ".")
	return strings.Join(labels[max(0, len(labels)-2):], ".")
}

func pending(message string) fact.Health { return fact.Health{State: fact.Pending, Message: message} }

func busy(message string) fact.Health {
	return fact.Health{State: fact.Pending, Message: message, Busy: true}
}

func retrying(message string) fact.Health { return fact.Health{State: fact.Retrying, Message: message} }

func broken(message string) fact.Health { return fact.Health{State: fact.Broken, Message: message} }

// worst is the first of the results that are furthest from healthy.
func worst(results ...fact.Health) fact.Health {
	order := []fact.HealthState{fact.Healthy, fact.Mixed, fact.Background, fact.Pending, fact.Retrying, fact.Broken}
	found := nothing
	for _, h := range results {
		if slices.Index(order, h.State) > slices.Index(order, found.State) {
			found = h
		}
	}
	return found
}
