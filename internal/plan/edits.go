package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/extract"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// The field managers of kubectl's commands for the same changes.
const (
	SetManager   = "kubectl-set"
	PlainManager = "kubectl"
)

// A Change is what an Edit step does to a live workload.
type Change struct {
	// Verb is kubectl's word for it, as in "scaled".
	Verb string
	// Make changes a copy of the workload. Making it twice is the same as making it once.
	Make edit
	// Edited is the workload as Make would leave it.
	Edited *unstructured.Unstructured
	// AlreadySo is said, after the object's title, if there turns out to be nothing to write.
	AlreadySo string
	// Warnings say what the change leaves undone.
	Warnings []string
}

type edit = func(workload *unstructured.Unstructured) error

// Selected is the step that does something to a live object which the user has named.
func Selected(live manifest.Object, action Action) *Step {
	return &Step{Object: live, Action: action, State: State{Live: live.Unstructured, Fresh: true}}
}

// Deleting returns the step that deletes a live object of any kind.
func Deleting(live manifest.Object) *Step {
	step := Selected(live, Delete)
	step.Goal, step.Cascade = fact.Vanish, cascadeFor(live.Unstructured)
	return step
}

// cascadeFor sees to it that an object's pods are gone when a watch says that it has vanished. A watch follows the
// pods of workloads. Any other owner has to outlast its own, except a custom resource with a finalizer: its operator
// takes it apart, and may need the pods for that.
func cascadeFor(live *unstructured.Unstructured) metav1.DeletionPropagation {
	leftToCollector := extract.Custom(kinds.GroupKindOf(live)) && len(live.GetFinalizers()) == 0
	if spawnsWorkloads := !kinds.OfObject(live).Spawns.Empty(); spawnsWorkloads || leftToCollector {
		return metav1.DeletePropagationForeground
	}
	return metav1.DeletePropagationBackground
}

// editing tries the edit at once, so that one which does not fit stops the run before any write.
func editing(workload manifest.Object, verb string, edit edit) (*Step, error) {
	step := Selected(workload, Edit)
	step.Change = &Change{Verb: verb, Make: edit, Edited: workload.DeepCopy()}
	if err := edit(step.Change.Edited); err != nil {
		return nil, fmt.Errorf("%s: %w", step.Ref(), err)
	}
	return step, nil
}

// Restart returns the step that replaces a live workload's pods.
func Restart(workload manifest.Object, cause string) (*Step, error) {
	return editing(workload, apply.Restarted, withChangeCause(cause, apply.Restarting(workload.Unstructured)))
}

// Scale returns the step that sets a live workload's replica count.
func Scale(workload manifest.Object, replicas int64) (*Step, error) {
	step, err := editing(workload, "scaled", func(workload *unstructured.Unstructured) error {
		return unstructured.SetNestedField(workload.Object, replicas, "spec", "replicas")
	})
	if err != nil {
		return nil, err
	}
	step.Goal = fact.Shrink
	step.Change.AlreadySo = fmt.Sprintf("is already scaled to %d", replicas)
	return step, nil
}

// SetImage returns the step that sets a live workload's images, by container name or "*" for all others.
func SetImage(workload manifest.Object, images map[string]string, cause string) (*Step, error) {
	return editing(workload, "image updated", withChangeCause(cause, func(workload *unstructured.Unstructured) error {
		var names []string
		for _, list := range []string{"initContainers", "containers"} {
			field, _, _ := unstructured.NestedFieldNoCopy(workload.Object, "spec", "template", "spec", list)
			containers, _ := field.([]any)
			for _, entry := range containers {
				container, _ := entry.(map[string]any)
				name, _ := container["name"].(string)
				names = append(names, name)
				if image := cmp.Or(images[name], images["*"]); image != "" {
					container["image"] = image
				}
			}
		}
		for _, name := range slices.Sorted(maps.Keys(images)) {
			if name != "*" && !slices.Contains(names, name) {
				return progress.Errorf(progress.Invalid, "it has no container %q, only %s", name, strings.Join(names, ", "))
			}
		}
		return nil
	}))
}

// withChangeCause adds the cause, if there is one, to an edit that turns out to make a new revision.
func withChangeCause(cause string, edit edit) edit {
	return func(workload *unstructured.Unstructured) error {
		effect := apply.Result{Before: workload.DeepCopy(), After: workload}
		if err := edit(workload); err != nil {
			return err
		}
		if cause != "" && effect.ChangedAt("spec", "template") {
			apply.SetChangeCause(workload, cause)
		}
		return nil
	}
}
