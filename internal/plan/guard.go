package plan

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/extract"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Guard says what a plan's Prune steps must leave alone. Whatever it says, they keep an object that is marked, and one
// that would take along an object that stays.
type Guard struct {
	// Uses says which uses by a remaining workload keep an object.
	Uses Uses
	// Uninstalls says that the user has asked for the removal by name, so that objects may take their data along.
	Uninstalls bool
	// Staying holds the deploy's objects that no step of the plan is about.
	Staying []*unstructured.Unstructured
}

// Uses says which of a workload's references to other objects count.
type Uses int

const (
	// NoUses counts none.
	NoUses Uses = iota
	// RequiredUses leaves out an optional reference, whose object a chart may drop to turn a setting off.
	RequiredUses
	// AllUses counts every claim, ConfigMap, Secret and ServiceAccount that a pod names.
	AllUses
	// AllSupport also counts what those need in turn, such as a ServiceAccount's role.
	AllSupport
)

// Cluster is what the guard reads.
type Cluster interface {
	// OfKind lists the objects of a kind. An empty namespace is all of them.
	OfKind(kind schema.GroupKind, namespace string) ([]*unstructured.Unstructured, error)
	// NamespacedKinds lists the kinds whose objects are deleted with their namespace.
	NamespacedKinds() []schema.GroupKind
}

// HoldsData reports whether deleting an object of a kind destroys data: its own, or that of the objects within it.
func HoldsData(kind schema.GroupKind) bool {
	return slices.Contains([]schema.GroupKind{kinds.Claim, kinds.Volume, kinds.Namespace, kinds.CRD}, kind)
}

func holdsData(step *Step) bool { return HoldsData(step.Kind()) }

// LosesData is HoldsData for a live object, which may also be a StatefulSet that takes its claims along.
func LosesData(live *unstructured.Unstructured) bool {
	return HoldsData(kinds.GroupKindOf(live)) || apply.OwnsClaims(live)
}

// A Reason says why an object is kept.
type Reason struct {
	Err error
	// Planned says that the step itself gave the reason, so that it is no surprise to the user.
	Planned bool
}

// Kept decides on the deletions that are about to be made, and returns the reason for each one that must not be.
// The steps must have been read. deployed holds the deploy's own objects as they are by then.
func (p *Plan) Kept(cluster Cluster, deletions []*Step, deployed []*unstructured.Unstructured) map[*Step]Reason {
	g := &guarding{Guard: p.Guard, cluster: cluster, going: sets.New[types.UID](), lists: map[place]listing{}}
	g.deployed = slices.Concat(deployed, p.Staying)
	g.owned = slices.DeleteFunc(slices.Clone(g.deployed), func(object *unstructured.Unstructured) bool { return len(object.GetOwnerReferences()) == 0 })
	reasons := map[*Step]Reason{}
	var candidates []*Step
	for _, step := range Filter(deletions, func(step *Step) bool { return step.Live != nil }) {
		if step.Keep != nil {
			if err := step.Keep(step.Live); err != nil {
				reasons[step] = Reason{Err: err, Planned: p.Release != nil}
				g.kept = append(g.kept, step.Live)
				continue
			}
		}
		g.going.Insert(step.Live.GetUID())
		if step.Action == Prune {
			candidates = append(candidates, step)
		}
	}
	if p.Uses == AllSupport {
		g.support = newSupport(slices.Concat(g.deployed, objectsOf(candidates)))
	}
	// An object that is kept may in turn need others, so this repeats until a pass keeps no more.
	for again := true; again; {
		again = false
		g.users = map[string]users{}
		for _, step := range Filter(candidates, func(step *Step) bool { return g.going.Has(step.Live.GetUID()) }) {
			if err := g.reasonToKeep(step.Live); err != nil {
				reasons[step] = Reason{Err: err}
				g.going.Delete(step.Live.GetUID())
				g.kept = append(g.kept, step.Live)
				again = true
			}
		}
	}
	return reasons
}

// guarding is the state of one call of Kept.
type guarding struct {
	Guard
	cluster Cluster
	going   sets.Set[types.UID]
	// deployed and kept stay in the cluster. owned are the few of the former that have an owner.
	deployed, owned, kept []*unstructured.Unstructured
	lists                 map[place]listing
	support               support
	// users is by namespace.
	users map[string]users
}

type place struct {
	kind      schema.GroupKind
	namespace string
}

type listing struct {
	objects []*unstructured.Unstructured
	err     error
}

// list reads each kind once.
func (g *guarding) list(kind schema.GroupKind, namespace string) ([]*unstructured.Unstructured, error) {
	found, listed := g.lists[place{kind, namespace}]
	if !listed {
		found.objects, found.err = g.cluster.OfKind(kind, namespace)
		g.lists[place{kind, namespace}] = found
	}
	return found.objects, found.err
}

// remaining lists the objects that are neither being deleted nor about to be.
func (g *guarding) remaining(kind schema.GroupKind, namespace string) ([]*unstructured.Unstructured, error) {
	objects, err := g.list(kind, namespace)
	return slices.DeleteFunc(slices.Clone(objects), func(live *unstructured.Unstructured) bool {
		return g.going.Has(live.GetUID()) || live.GetDeletionTimestamp() != nil
	}), err
}

func (g *guarding) reasonToKeep(live *unstructured.Unstructured) error {
	if mark := apply.KeepMark(live); mark != nil {
		return mark
	}
	if apply.OwnsClaims(live) && !g.Uninstalls {
		return apply.ErrOwnsClaims
	}
	kind := kinds.GroupKindOf(live)
	atRisk := g.owned
	if kind == kinds.Namespace || kind == kinds.CRD {
		atRisk = g.deployed
	}
	if i := slices.IndexFunc(atRisk, goesWith(live)); i >= 0 {
		return fmt.Errorf("%s of the manifest would go with it", kube.RefOf(atRisk[i]))
	}
	if i := slices.IndexFunc(g.kept, goesWith(live)); i >= 0 {
		return fmt.Errorf("%s, which is kept, would go with it", kube.RefOf(g.kept[i]))
	}
	switch {
	case kind == kinds.Namespace:
		return g.contentOf(live.GetName())
	case kind == kinds.Volume:
		return g.claimBoundTo(live)
	case g.Uninstalls:
		return nil
	case kind == kinds.CRD:
		return g.instancesOf(live)
	case extract.Custom(kind):
		return g.claimsBelow(live)
	}
	if user := g.userOf(kube.RefOf(live)); user != nil {
		return fmt.Errorf("%s still uses it", kube.RefOf(user).Title())
	}
	return nil
}

// goesWith picks the objects that the cluster would delete along with this one.
func goesWith(deleted *unstructured.Unstructured) func(*unstructured.Unstructured) bool {
	uid, kind := deleted.GetUID(), kinds.GroupKindOf(deleted)
	var defined schema.GroupKind
	if kind == kinds.CRD {
		defined = apply.DefinedBy(deleted).GroupKind()
	}
	return func(other *unstructured.Unstructured) bool {
		isInside := kind == kinds.Namespace && other.GetNamespace() == deleted.GetName()
		return isInside || kinds.GroupKindOf(other) == defined || slices.ContainsFunc(other.GetOwnerReferences(), func(owner metav1.OwnerReference) bool {
			return owner.UID == uid || kinds.OfOwner(&owner).GroupKind == defined
		})
	}
}

func wouldGo(live *unstructured.Unstructured) error {
	return fmt.Errorf("%s would go with it", kube.RefOf(live))
}

// contentOf keeps a namespace that holds a claim or, unless the user uninstalls it, anything that somebody put there.
func (g *guarding) contentOf(namespace string) error {
	claims, err := g.remaining(kinds.Claim, namespace)
	switch {
	case err != nil:
		return fmt.Errorf("it may hold claims, which cannot be listed: %w", err)
	case len(claims) > 0:
		return wouldGo(claims[0])
	case g.Uninstalls:
		return nil
	}
	for _, kind := range g.cluster.NamespacedKinds() {
		// Few may list every kind, so one that cannot be listed counts as absent.
		objects, _ := g.remaining(kind, namespace)
		if i := slices.IndexFunc(objects, putThere); i >= 0 {
			return wouldGo(objects[i])
		}
	}
	return nil
}

// putThere tells an object that somebody made from one that Kubernetes keeps in every namespace, or for another object.
func putThere(live *unstructured.Unstructured) bool {
	ref := kube.RefOf(live)
	bookkeeping := slices.Contains([]string{"Event", "Endpoints", "Lease"}, ref.Kind)
	inEveryNamespace := ref.String() == "serviceaccount/default" || ref.String() == "configmap/kube-root-ca.crt"
	return !bookkeeping && !inEveryNamespace && len(live.GetOwnerReferences()) == 0
}

func (g *guarding) instancesOf(crd *unstructured.Unstructured) error {
	objects, err := g.remaining(apply.DefinedBy(crd).GroupKind(), metav1.NamespaceAll)
	switch {
	case err != nil:
		return fmt.Errorf("its objects would go with it, and cannot be listed: %w", err)
	case len(objects) > 0:
		return wouldGo(objects[0])
	}
	return nil
}

// claimsBelow keeps a custom resource that owns a claim, directly or through other objects.
func (g *guarding) claimsBelow(live *unstructured.Unstructured) error {
	claims, err := g.remaining(kinds.Claim, live.GetNamespace())
	if hasOperator := live.Object["status"] != nil; err != nil && hasOperator {
		return fmt.Errorf("it may own claims, which cannot be listed: %w", err)
	}
	for _, claim := range claims {
		if g.descends(claim, live.GetUID(), sets.New[types.UID]()) {
			return wouldGo(claim)
		}
	}
	return nil
}

func (g *guarding) descends(object *unstructured.Unstructured, ancestor types.UID, seen sets.Set[types.UID]) bool {
	for _, owner := range object.GetOwnerReferences() {
		if owner.UID == ancestor {
			return true
		}
		// A pod's ephemeral volume goes with every rollout, so it holds nothing that is meant to last.
		if seen.Has(owner.UID) || kinds.OfOwner(&owner).GroupKind == kinds.Pod {
			continue
		}
		seen.Insert(owner.UID)
		candidates, _ := g.list(kinds.OfOwner(&owner).GroupKind, object.GetNamespace())
		for _, candidate := range candidates {
			if candidate.GetUID() == owner.UID && g.descends(candidate, ancestor, seen) {
				return true
			}
		}
	}
	return false
}

func (g *guarding) claimBoundTo(volume *unstructured.Unstructured) error {
	bound, _, _ := unstructured.NestedStringMap(volume.Object, "spec", "claimRef")
	uid := types.UID(bound["uid"])
	if uid == "" || g.going.Has(uid) {
		return nil
	}
	claims, err := g.remaining(kinds.Claim, bound["namespace"])
	if err == nil && !slices.ContainsFunc(claims, func(claim *unstructured.Unstructured) bool { return claim.GetUID() == uid }) {
		return nil
	}
	return fmt.Errorf("%s is bound to it", progress.Ref{Kind: kinds.Claim.Kind, Name: bound["name"]})
}

// users holds what the remaining workloads of one namespace use.
type users struct {
	byName map[progress.Ref]*unstructured.Unstructured
	// byClaimPrefix is for StatefulSets, whose claims are named TEMPLATE-SET-ORDINAL.
	byClaimPrefix map[string]*unstructured.Unstructured
}

// userOf finds a workload that remains and uses the object, or else returns nil.
func (g *guarding) userOf(ref progress.Ref) *unstructured.Unstructured {
	kind := schema.GroupKind{Group: ref.Group, Kind: ref.Kind}
	namedByPods := kinds.IsConfig(kind) || kind == kinds.Claim || kind == kinds.ServiceAccount
	supportsPods := g.Uses == AllSupport && kind.Group == rbacv1.GroupName
	mayBeUsed := namedByPods || supportsPods
	if g.Uses == NoUses || !mayBeUsed {
		return nil
	}
	found := g.usersIn(ref.Namespace)
	if user := found.byName[ref]; user != nil || kind != kinds.Claim {
		return user
	}
	return found.byClaimPrefix[apply.ClaimPrefixOf(ref.Name)]
}

func (g *guarding) usersIn(namespace string) users {
	if found, known := g.users[namespace]; known {
		return found
	}
	found := users{byName: map[progress.Ref]*unstructured.Unstructured{}, byClaimPrefix: map[string]*unstructured.Unstructured{}}
	// The deploy's own workloads come last, so that they are the ones that are named.
	for _, object := range slices.Concat(g.otherWorkloads(namespace), g.kept, g.deployed) {
		if elsewhere := namespace != "" && object.GetNamespace() != namespace; elsewhere || apply.Finished(object) {
			continue
		}
		references := kube.References(object)
		for _, reference := range references {
			// A pull secret is optional only in that the kubelet tries without it.
			if !reference.Optional || reference.KubeletOnly || g.Uses >= AllUses {
				found.byName[reference.Object] = object
			}
		}
		if g.support != nil && len(references) > 0 {
			for ref := range g.support.behind(object) {
				found.byName[ref] = object
			}
		}
		for _, prefix := range apply.ClaimPrefixes(object) {
			found.byClaimPrefix[prefix] = object
		}
	}
	g.users[namespace] = found
	return found
}

var workloadKinds = []schema.GroupKind{kinds.Deployment, kinds.StatefulSet, kinds.DaemonSet, kinds.CronJob, kinds.Job, kinds.Pod}

// otherWorkloads lists the workloads that remain in a namespace besides the deploy's.
func (g *guarding) otherWorkloads(namespace string) (others []*unstructured.Unstructured) {
	if namespace == "" {
		return nil
	}
	// After a dry run the cluster still has the deploy's workloads as they were.
	own := sets.New[progress.Ref]()
	for _, object := range g.deployed {
		own.Insert(kube.RefOf(object))
	}
	for _, kind := range workloadKinds {
		// A deploy does not need this permission, so without it only the deploy's workloads count.
		objects, _ := g.remaining(kind, namespace)
		others = append(others, slices.DeleteFunc(objects, func(live *unstructured.Unstructured) bool {
			return own.Has(kube.RefOf(live)) || g.followsController(live)
		})...)
	}
	return others
}

// followsController reports whether an object's controller decides what it will use. The pods of an earlier revision,
// for one, must not keep that revision's ConfigMap.
func (g *guarding) followsController(live *unstructured.Unstructured) bool {
	owner := metav1.GetControllerOf(live)
	if owner == nil {
		return false
	}
	group := kinds.OfOwner(owner).Group
	return g.going.Has(owner.UID) || group == appsv1.GroupName || group == batchv1.GroupName
}
