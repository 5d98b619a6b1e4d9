package apply

import (
	"fmt"
	"slices"

	appsv1 "k8s.io/api/apps/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/diff"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// RolledBack is the action of going back to an earlier state.
const RolledBack = "rolled back"

// restoreManager owns restored fields for a moment, until they are handed to the server-side manager.
const restoreManager = "rollout-watch-rollback"

// Overtaken returns an error, with the outcome Superseded, if undoing the write would overwrite what someone
// else has done to the object since. Given a field, it looks only there.
func (r Result) Overtaken(now *unstructured.Unstructured, field ...string) error {
	switch {
	case now == nil || now.GetDeletionTimestamp() != nil:
		return ErrGone
	case now.GetUID() != r.After.GetUID():
		return progress.Errorf(progress.Superseded, "someone else has replaced it")
	}
	for _, at := range r.contested(now) {
		if at.Under(field...) && !at.Under("spec", "replicas") {
			return progress.Errorf(progress.Superseded, "someone else has changed %s since", at)
		}
	}
	return nil
}

// contested lists the fields that undoing the write would touch, and that others have set since.
func (r Result) contested(now *unstructured.Unstructured) []diff.Path {
	if r.Before == nil || r.Before.GetUID() != r.After.GetUID() {
		// Undoing deletes the object, with all of its content.
		return slices.DeleteFunc(diff.Changes(r.After, now), func(at diff.Path) bool {
			return at.Under("metadata") || at.Under("spec", "nodeName") || diff.MeansSameAt(at, now, r.After)
		})
	}
	return slices.DeleteFunc(diff.Changes(r.Before, r.After), func(at diff.Path) bool {
		return diff.MeansSameAt(at, now, r.After) || diff.MeansSameAt(at, now, r.Before)
	})
}

// Restore undoes a write to an object that existed before it. It keeps what others have done since, a replica
// count included, and writes nothing if they have changed any other field that the write changed.
func (w Writer) Restore(object manifest.Object, written Result, now *unstructured.Unstructured) (Result, error) {
	if written.After == nil || written.Before.GetUID() != written.After.GetUID() {
		return w.restoreReplaced(object, written, now)
	}
	// It is the earlier content that is sent, and that the server may quote.
	object.Unstructured = written.Before
	editor := w
	if w.ServerSide {
		editor.FieldManager = restoreManager
	}
	result, err := editor.Edit(object, now, RolledBack, func(now *unstructured.Unstructured) error {
		if err := written.Overtaken(now); err != nil {
			return err
		}
		unrestored := now.DeepCopy()
		for _, at := range diff.Changes(written.Before, written.After) {
			if !diff.MeansSameAt(at, now, written.After) {
				continue
			}
			if earlier := at.In(written.Before); earlier == nil {
				unstructured.RemoveNestedField(now.Object, at...)
			} else if err := unstructured.SetNestedField(now.Object, earlier, at...); err != nil {
				return err
			}
		}
		return w.spareClaims(object, unrestored, now)
	})
	if err == nil && w.ServerSide {
		// Otherwise the next server-side apply would conflict with the rollback.
		_, err = w.absorb(object, result.After, sets.New(restoreManager))
	}
	return result, err
}

// spareClaims takes out of a restore whatever would cost a StatefulSet a pod, if its claims would go with that pod.
func (w Writer) spareClaims(object manifest.Object, unrestored, restored *unstructured.Unstructured) error {
	replicas := diff.Path{"spec", "replicas"}
	start := diff.Path{"spec", "ordinals", "start"}
	ordinals := func(set *unstructured.Unstructured) (first, count int64) {
		first, _ = start.In(set).(int64)
		if count, declared := Replicas(set); declared {
			return first, count
		}
		return first, DefaultReplicas
	}
	first, count := ordinals(unrestored)
	earlierFirst, earlierCount := ordinals(restored)
	keepsEveryPod := earlierFirst <= first && first+count <= earlierFirst+earlierCount
	if !deletesClaims(restored, "whenScaled") || count == 0 || keepsEveryPod {
		return nil
	}
	w.warnOnce(object, fmt.Sprintf("keeps its %d replicas: with whenScaled: Delete, going back would delete claims", count))
	if first != earlierFirst {
		if err := unstructured.SetNestedField(restored.Object, first, start...); err != nil {
			return err
		}
	}
	return unstructured.SetNestedField(restored.Object, count, replicas...)
}

// restoreReplaced brings back an object that Recreate deleted.
func (w Writer) restoreReplaced(object manifest.Object, written Result, now *unstructured.Unstructured) (result Result, err error) {
	object.Unstructured = written.Before.DeepCopy()
	delete(object.Object, "status")
	for _, field := range []string{"uid", "resourceVersion", "generation", "creationTimestamp"} {
		unstructured.RemoveNestedField(object.Object, "metadata", field)
	}
	create := func(w Writer) (Result, error) { return w.Create(object) }
	switch {
	case now == nil && written.After == nil:
		return w.createSuccessor(object, written.Before, create)
	case written.After == nil && now.GetUID() == written.Before.GetUID():
		w.run.Notef("%s is still being deleted; it will be created as it was once it is gone", kube.RefOf(now))
		return w.createSuccessor(object, now, create)
	case written.After == nil:
		return Result{}, progress.Errorf(progress.Errored, "it was deleted to be recreated, and another object has taken its name")
	}
	if err := written.Overtaken(now); err != nil {
		return Result{}, err
	}
	return w.replace(object, now, create)
}

// FreeStatefulSet deletes the unready pods of the revision that a restore has just left. The controller waits
// for such a pod to become ready before it replaces it, which a broken one never does.
func (w Writer) FreeStatefulSet(object manifest.Object, restored Result) (deleted []*unstructured.Unstructured, err error) {
	broken := diff.Path{"status", "updateRevision"}.In(restored.Before)
	var set *unstructured.Unstructured
	// A pod that is deleted before the controller has seen the restore comes back as broken as it was.
	seenByController := func() (bool, error) {
		if set, err = w.Get(object); err != nil || set == nil {
			return true, err
		}
		observed, _ := diff.Path{"status", "observedGeneration"}.In(set).(int64)
		return observed >= restored.After.GetGeneration(), nil
	}
	err = w.poll("the controller to see the rollback of "+kube.RefOf(object.Unstructured).String(), seenByController)
	if err != nil || set == nil || (diff.Path{"status", "updateRevision"}).In(set) == broken {
		return nil, err
	}
	pods, err := w.Owned(set, kinds.Pod)
	if err != nil {
		return nil, err
	}
	for _, pod := range pods {
		if IsReady(pod) || pod.GetLabels()[appsv1.StatefulSetRevisionLabel] != broken || pod.GetDeletionTimestamp() != nil {
			continue
		}
		if _, err := w.Delete(CoreObject(kube.RefOf(pod)), pod, ""); err != nil {
			return deleted, err
		}
		deleted = append(deleted, pod)
	}
	return deleted, nil
}
