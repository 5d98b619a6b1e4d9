package change

import (
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Applying says how to apply a manifest.
type Applying struct {
	// Restart also rolls workloads whose pod template does not change.
	Restart apply.RestartScope
	// Recreate replaces the workloads that cannot be changed in place.
	Recreate bool
	// Cause is recorded on the workloads that roll.
	Cause string
}

// Items returns the items that apply the objects.
func (a Applying) Items(objects []manifest.Object) []*Item {
	items := make([]*Item, len(objects))
	config := map[progress.Ref]*Item{}
	for i, object := range objects {
		item := &Item{Object: object, declared: true, recreatable: a.Recreate, generated: object.GetName() == ""}
		item.restarts = a.Restart == apply.RestartAll && kinds.Restartable(item.kind())
		if item.generated {
			apply.GenerateName(object.Unstructured)
		}
		if kinds.Scalable(item.kind()) {
			item.replicas = item.declaredReplicas
		}
		item.write = func(w apply.Writer, live *unstructured.Unstructured) (apply.Result, error) {
			if item.generated {
				return createGenerated(w, item.Object)
			}
			return a.write(w, item, live, config)
		}
		if item.isConfig() {
			config[item.ref()] = item
		}
		items[i] = item
	}
	return items
}

func createGenerated(w apply.Writer, object manifest.Object) (apply.Result, error) {
	result, err := w.Create(object)
	if apierrors.IsAlreadyExists(err) {
		return result, progress.Errorf(progress.Errored, "an older object has that name; run the command again")
	}
	return result, err
}

func (a Applying) write(w apply.Writer, item *Item, live *unstructured.Unstructured, config map[progress.Ref]*Item) (apply.Result, error) {
	object := a.withCause(w, item, live)
	result, err := w.Apply(object, live)
	if a.Cause != "" && apply.ConflictsOnlyOver(err, changeCause) {
		// The last cause may belong to another manager, and is no reason for a conflict.
		forcing := w
		forcing.ForceConflicts = true
		result, err = forcing.Apply(object, live)
	}
	switch {
	case apply.Immutable(err) && kinds.Of(item.kind()).IsListed() && live != nil:
		if a.Recreate {
			return w.Recreate(object, live)
		}
		return result, fmt.Errorf("%w\n%s", err, apply.RecreateAdvice(object.Unstructured, live))
	case err == nil:
		return w.Restart(item.Object, result, a.restart(w, config))
	}
	return result, err
}

// restart finds the configuration among the items. Before that is written, a dry run goes by what writing it would do.
func (a Applying) restart(w apply.Writer, config map[progress.Ref]*Item) apply.Restart {
	restart := apply.Restart{Scope: a.Restart, Config: func(ref progress.Ref) (apply.Result, bool) {
		item := config[ref]
		if item == nil {
			return apply.Result{}, false
		}
		if item.written || w.DryRun == "" {
			return item.result, item.written
		}
		result, err := item.write(w, item.live)
		return result, err == nil
	}}
	if a.Cause != "" {
		restart.Also = func(workload *unstructured.Unstructured) { setCause(workload, a.Cause) }
	}
	return restart
}

// withCause adds the cause to the manifest of a workload that is about to roll. On any other, a new cause would
// rewrite the history of the revision that is running.
func (a Applying) withCause(w apply.Writer, item *Item, live *unstructured.Unstructured) manifest.Object {
	object := item.Object
	cause := a.Cause
	if cause == "" || !kinds.Restartable(item.kind()) {
		return object
	}
	if live != nil {
		// A refusal is left for the real write to report.
		if preview, err := w.WithDryRun().Apply(object, live); err == nil && !preview.ChangedAt("spec", "template") {
			cause = live.GetAnnotations()[changeCause]
		}
	}
	if cause != "" {
		object.Unstructured = object.DeepCopy()
		setCause(object.Unstructured, cause)
	}
	return object
}

// declaredReplicas counts a manifest that drops its replicas as asking for the default, which is what it gets.
func (item *Item) declaredReplicas(live *unstructured.Unstructured) (int64, bool) {
	if replicas, declared, _ := unstructured.NestedInt64(item.Unstructured.Object, "spec", "replicas"); declared {
		return replicas, true
	}
	_, dropped, _ := unstructured.NestedInt64(apply.LastApplied(live).Object, "spec", "replicas")
	return defaultReplicas, dropped
}
