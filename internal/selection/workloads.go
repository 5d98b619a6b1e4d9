package selection

import (
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/extract"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
)

const helmHookAnnotation = "helm.sh/hook"

// Judged leaves out the supporting objects of a manifest or of "all". Being left with nothing is an error.
func Judged(terms []Term) ([]Term, error) {
	judged := slices.DeleteFunc(slices.Clone(terms), func(term Term) bool {
		notNamedByUser := term.Implied || term.Manifest != nil
		return notNamedByUser && !term.judged()
	})
	if len(judged) == 0 {
		return nil, invalidf("nothing that is selected rolls out, so there is nothing to watch")
	}
	return judged, nil
}

// judged is true of workloads and custom resources, and of whatever a manifest says how to judge.
func (t Term) judged() bool {
	if t.Manifest != nil {
		return extract.Judged(t.Manifest)
	}
	return kinds.Of(t.Kind()).Judged() || extract.Custom(t.Kind())
}

// Workloads returns what a watch of the terms judges. A missing name or an empty selection is an error.
func (f Finder) Workloads(terms []Term) ([]Object, error) {
	objects, missing, err := f.workloads(terms)
	if err != nil {
		return nil, err
	}
	return objects, requireFound(terms, objects, missing)
}

// workloads replaces a pod or ReplicaSet that was found by its labels with its owner. Judged by itself it would
// mislead: it may be of an old revision, or one of the few that a rollout has made so far.
func (f Finder) workloads(terms []Term) (workloads []Object, missing []Term, err error) {
	objects, missing, err := f.find(terms)
	if err != nil {
		return nil, nil, err
	}
	selected := map[types.UID]bool{}
	known := map[types.UID]*Object{}
	for _, object := range objects {
		if !extract.Judged(object.Live) {
			return nil, nil, invalidf("a %s does not roll out; name a Deployment, StatefulSet, DaemonSet, Job, ReplicaSet, Pod or custom resource", object.Kind().Kind)
		}
		selected[object.Live.GetUID()] = true
		known[object.Live.GetUID()] = &object
	}
	taken := map[types.UID]bool{}
	for _, object := range objects {
		if object.Name == "" {
			owners, complete, err := f.owners(object, known)
			if err != nil {
				return nil, nil, err
			}
			ownerIsSelected := slices.ContainsFunc(owners, func(owner Object) bool { return selected[owner.Live.GetUID()] })
			switch {
			case object.Implied && !complete:
				continue
			case object.Implied && len(owners) > 0:
				object = owners[len(owners)-1]
			case ownerIsSelected:
				continue
			}
			if f.outsideRollout(object) {
				continue
			}
		}
		if !taken[object.Live.GetUID()] {
			taken[object.Live.GetUID()] = true
			workloads = append(workloads, object)
		}
	}
	return workloads, missing, nil
}

// owners lists the built-in workloads above an object, innermost first. It is incomplete if one is gone or hidden.
func (f Finder) owners(object Object, known map[types.UID]*Object) (owners []Object, complete bool, err error) {
	const deepest = 2 // a pod's ReplicaSet's Deployment
	for usuallyOwned(object.Kind()) && len(owners) < deepest {
		reference := metav1.GetControllerOf(object.Live)
		if reference == nil || !kinds.OfOwner(reference).IsListed() {
			break
		}
		if _, asked := known[reference.UID]; !asked {
			if known[reference.UID], err = f.owner(object, reference); err != nil {
				return nil, false, f.Cluster.Explain(err)
			}
		}
		if known[reference.UID] == nil {
			return owners, false, nil
		}
		object = *known[reference.UID]
		owners = append(owners, object)
	}
	return owners, true, nil
}

func (f Finder) owner(object Object, reference *metav1.OwnerReference) (*Object, error) {
	mapping, err := f.Cluster.Mapper.RESTMapping(kinds.OfOwner(reference).GroupKind)
	if err != nil {
		return nil, err
	}
	term := Term{Mapping: mapping, Namespace: object.Live.GetNamespace(), Name: reference.Name, Implied: true}
	found, err := f.read(term)
	optional := usuallyOwned(term.Kind()) || !object.Implied
	switch {
	case apierrors.IsForbidden(err) && optional:
		return nil, nil
	case err != nil || len(found) == 0 || found[0].GetUID() != reference.UID:
		return nil, err
	}
	return &Object{found[0], term}, nil
}

// outsideRollout is true of an object that has the labels, but is no part of a rollout.
func (f Finder) outsideRollout(object Object) bool {
	if f.Run.Skipped(object.Live) || object.Live.GetDeletionTimestamp() != nil {
		return true
	}
	controller := metav1.GetControllerOf(object.Live)
	scheduled := controller != nil && !kinds.OfOwner(controller).Spawns.Empty()
	helmTest := strings.HasPrefix(object.Live.GetAnnotations()[helmHookAnnotation], "test")
	runsByItself := scheduled || helmTest
	return object.Implied && runsByItself
}

// usuallyOwned is true of the kinds that workloads make.
func usuallyOwned(kind schema.GroupKind) bool { return kinds.Of(kind).UsuallyOwned }
