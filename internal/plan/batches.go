package plan

import (
	"slices"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// A rank orders the kinds within a stage.
type rank int

const (
	namespaces rank = iota
	definitions
	// Limits and classes act on an object only as it is created, so they precede whatever they could act on.
	limitsAndAccounts
	// The server lets a user bind a role only if it can read that role, or the user may bind any.
	bindings
	// A service account's token Secret is deleted if the account is not there. Services precede pods, whose
	// environment lists only the Services that existed when they started.
	configuration
	workloads
	// Autoscalers and custom resources follow the workloads that they refer to, and the operators that serve them.
	dependents
	// A webhook that is registered before its server runs refuses everything, that server's Deployment included.
	interceptors
	rankCount
)

var rankOfKind = map[schema.GroupKind]rank{
	{Kind: "Namespace"}: namespaces,
	kinds.CRD:           definitions,

	{Kind: "ResourceQuota"}:                                   limitsAndAccounts,
	{Kind: "LimitRange"}:                                      limitsAndAccounts,
	{Kind: "PersistentVolume"}:                                limitsAndAccounts,
	{Kind: "ServiceAccount"}:                                  limitsAndAccounts,
	{Group: "scheduling.k8s.io", Kind: "PriorityClass"}:       limitsAndAccounts,
	{Group: "node.k8s.io", Kind: "RuntimeClass"}:              limitsAndAccounts,
	{Group: "storage.k8s.io", Kind: "StorageClass"}:           limitsAndAccounts,
	{Group: "networking.k8s.io", Kind: "IngressClass"}:        limitsAndAccounts,
	{Group: "rbac.authorization.k8s.io", Kind: "Role"}:        limitsAndAccounts,
	{Group: "rbac.authorization.k8s.io", Kind: "ClusterRole"}: limitsAndAccounts,

	{Group: "rbac.authorization.k8s.io", Kind: "RoleBinding"}:        bindings,
	{Group: "rbac.authorization.k8s.io", Kind: "ClusterRoleBinding"}: bindings,

	{Group: "autoscaling", Kind: "HorizontalPodAutoscaler"}: dependents,

	{Group: "admissionregistration.k8s.io", Kind: "MutatingAdmissionPolicyBinding"}:   interceptors,
	{Group: "admissionregistration.k8s.io", Kind: "ValidatingAdmissionPolicyBinding"}: interceptors,
	{Group: "apiregistration.k8s.io", Kind: "APIService"}:                             interceptors,
	{Group: "admissionregistration.k8s.io", Kind: "MutatingWebhookConfiguration"}:     interceptors,
	{Group: "admissionregistration.k8s.io", Kind: "ValidatingWebhookConfiguration"}:   interceptors,
}

// Batches splits a stage's writes into groups that are written one after another, each of them side by side. Objects
// come after what they depend on, and the deletions come last and in reverse.
func Batches(steps []*Step) [][]*Step {
	deletions := byRank(Filter(steps, (*Step).Deletes))
	slices.Reverse(deletions)
	return append(byRank(Filter(steps, func(step *Step) bool { return !step.Deletes() })), deletions...)
}

func byRank(steps []*Step) (batches [][]*Step) {
	var ranks [rankCount][][]*Step
	// A chart may render an object twice. Helm then writes it twice, in order, so each copy has a batch of its own.
	copies := map[progress.Ref]int{}
	for _, step := range steps {
		rank, nth := rankOf(step.Kind()), copies[step.Ref()]
		if nth == len(ranks[rank]) {
			ranks[rank] = append(ranks[rank], nil)
		}
		ranks[rank][nth] = append(ranks[rank][nth], step)
		copies[step.Ref()]++
	}
	return slices.Concat(ranks[:]...)
}

func rankOf(kind schema.GroupKind) rank {
	if at, listed := rankOfKind[kind]; listed {
		return at
	}
	switch {
	case !scheme.Scheme.IsGroupRegistered(kind.Group):
		return dependents
	case kinds.Of(kind).RunsPods():
		return workloads
	}
	return configuration
}
