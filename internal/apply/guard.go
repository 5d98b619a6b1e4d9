package apply

import (
	"fmt"
	"slices"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

var (
	claimKind     = schema.GroupKind{Kind: "PersistentVolumeClaim"}
	volumeKind    = schema.GroupKind{Kind: "PersistentVolume"}
	claimResource = schema.GroupVersionResource{Version: "v1", Resource: "persistentvolumeclaims"}
)

// Guard decides what to keep of the objects that a run would delete without the user having named them. It keeps one
// that is marked, one that would take along an object that stays, and a Namespace with other claims in it.
type Guard struct {
	// Manifest holds the objects that the run has applied.
	Manifest []*unstructured.Unstructured
	// Kept holds further objects that stay.
	Kept []*unstructured.Unstructured
	// Uses says which uses by a remaining workload keep an object.
	Uses Uses
	// ClaimsMayGo lets a StatefulSet go although its retention policy deletes its claims.
	ClaimsMayGo bool
}

// Sift returns the reason for each of the live candidates that must be kept.
func (g Guard) Sift(w Writer, candidates []*unstructured.Unstructured) map[types.UID]error {
	s := &sifting{
		Guard: g, writer: w, going: sets.New[types.UID](),
		workloads: map[string][]*unstructured.Unstructured{}, claims: map[string]listing{},
	}
	s.Kept = slices.Clone(g.Kept)
	s.owned = slices.DeleteFunc(slices.Clone(g.Manifest), func(object *unstructured.Unstructured) bool { return len(object.GetOwnerReferences()) == 0 })
	for _, candidate := range candidates {
		s.going.Insert(candidate.GetUID())
	}
	reasons := map[types.UID]error{}
	// An object that is kept may in turn need others, so this repeats until a pass keeps no more.
	for again := true; again; {
		again = false
		s.users = nil
		for _, candidate := range candidates {
			if !s.going.Has(candidate.GetUID()) {
				continue
			}
			if reason := s.reasonToKeep(candidate); reason != nil {
				reasons[candidate.GetUID()] = reason
				s.going.Delete(candidate.GetUID())
				s.Kept = append(s.Kept, candidate)
				again = true
			}
		}
	}
	return reasons
}

// sifting is the state of one call of Sift.
type sifting struct {
	Guard
	writer Writer
	going  sets.Set[types.UID]
	// owned are the few objects of the manifest that have an owner.
	owned []*unstructured.Unstructured
	// workloads and claims hold what has been listed, and users what follows from it, by namespace.
	workloads map[string][]*unstructured.Unstructured
	claims    map[string]listing
	users     map[string]users
}

type listing struct {
	objects []*unstructured.Unstructured
	err     error
}

func (s *sifting) reasonToKeep(live *unstructured.Unstructured) error {
	own := ReasonToKeep
	if s.ClaimsMayGo {
		own = KeepMark
	}
	if reason := own(live); reason != nil {
		return reason
	}
	atRisk := s.owned
	if holdsOthers := kindOf(live) == kinds.Namespace || kindOf(live) == kinds.CRD; holdsOthers {
		atRisk = s.Manifest
	}
	if i := slices.IndexFunc(atRisk, goesWith(live)); i >= 0 {
		return fmt.Errorf("%s of the manifest would go with it", kube.RefOf(atRisk[i]))
	}
	if i := slices.IndexFunc(s.Kept, goesWith(live)); i >= 0 {
		return fmt.Errorf("%s, which is kept, would go with it", kube.RefOf(s.Kept[i]))
	}
	switch kindOf(live) {
	case kinds.Namespace:
		return s.otherClaimIn(live.GetName())
	case volumeKind:
		return s.claimBoundTo(live)
	case claimKind, kinds.ConfigMap, kinds.Secret, kinds.ServiceAccount:
		if user := s.userOf(kube.RefOf(live)); user != nil {
			return fmt.Errorf("%s still uses it", kube.RefOf(user).Title())
		}
	}
	return nil
}

// goesWith picks the objects that the cluster would delete along with this one.
func goesWith(deleted *unstructured.Unstructured) func(*unstructured.Unstructured) bool {
	uid := deleted.GetUID()
	kind := kindOf(deleted)
	return func(other *unstructured.Unstructured) bool {
		owners := other.GetOwnerReferences()
		switch kind {
		case kinds.Namespace:
			if other.GetNamespace() == deleted.GetName() {
				return true
			}
		case kinds.CRD:
			defined := DefinedBy(deleted).GroupKind()
			isDefined := func(owner metav1.OwnerReference) bool {
				return schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind() == defined
			}
			if kindOf(other) == defined || slices.ContainsFunc(owners, isDefined) {
				return true
			}
		}
		return slices.ContainsFunc(owners, func(owner metav1.OwnerReference) bool { return owner.UID == uid })
	}
}

func (s *sifting) otherClaimIn(namespace string) error {
	claims, err := s.remainingClaims(namespace)
	if err != nil {
		return fmt.Errorf("it may hold claims, which cannot be listed: %w", err)
	}
	if len(claims) > 0 {
		return fmt.Errorf("%s would go with it", kube.RefOf(claims[0]))
	}
	return nil
}

func (s *sifting) claimBoundTo(volume *unstructured.Unstructured) error {
	bound, _, _ := unstructured.NestedStringMap(volume.Object, "spec", "claimRef")
	if bound["uid"] == "" || s.going.Has(types.UID(bound["uid"])) {
		return nil
	}
	claims, err := s.remainingClaims(bound["namespace"])
	isBound := func(claim *unstructured.Unstructured) bool { return claim.GetUID() == types.UID(bound["uid"]) }
	if err == nil && !slices.ContainsFunc(claims, isBound) {
		return nil
	}
	return fmt.Errorf("%s is bound to it", progress.Ref{Kind: claimKind.Kind, Name: bound["name"]})
}

func (s *sifting) remainingClaims(namespace string) ([]*unstructured.Unstructured, error) {
	claims, listed := s.claims[namespace]
	if !listed {
		claims.objects, claims.err = s.writer.Labelled(claimResource, namespace, "")
		s.claims[namespace] = claims
	}
	return slices.DeleteFunc(slices.Clone(claims.objects), s.leaves), claims.err
}

// leaves reports whether a live object is on its way out, or about to be.
func (s *sifting) leaves(live *unstructured.Unstructured) bool {
	return s.going.Has(live.GetUID()) || live.GetDeletionTimestamp() != nil
}

// WarnOfLostData says so if an object that was deleted as a side effect is a claim, or takes claims along.
func (w Writer) WarnOfLostData(deleted *unstructured.Unstructured) {
	verb := "is"
	if w.DryRun != "" {
		verb = "would be"
	}
	switch {
	case kindOf(deleted) == claimKind:
		w.run.Warnf("%s %s deleted, and its data with it unless its volume is retained", kube.RefOf(deleted), verb)
	case OwnsClaims(deleted):
		w.run.Warnf("%s %s deleted, and its claims with it", kube.RefOf(deleted), verb)
	}
}

func kindOf(object *unstructured.Unstructured) schema.GroupKind {
	return object.GroupVersionKind().GroupKind()
}
