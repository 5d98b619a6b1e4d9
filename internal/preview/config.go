package preview

import (
	"fmt"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/diff"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// describeStaleConfig names the workloads, in the plan or not, whose pods would outlive a change to their configuration.
func (r *review) describeStaleConfig() {
	changed := sets.New[progress.Ref]()
	namespaces := sets.New[string]()
	for _, step := range r.steps {
		isConfig := step.kind() == kinds.ConfigMap || step.kind() == kinds.Secret
		hasNewContent := step.changesAt("data") || step.changesAt("binaryData")
		if isConfig && hasNewContent {
			changed.Insert(step.ref())
			namespaces.Insert(step.GetNamespace())
		}
	}
	if changed.Len() == 0 {
		return
	}
	describe := func(workload *unstructured.Unstructured, remedy string) {
		if stale := apply.StaleConfig(workload, changed); stale != "" {
			ref := kube.RefOf(workload)
			message := fmt.Sprintf("%s changes, but the pods of %s are not restarted; %s would do that", stale, ref.Title(), remedy)
			r.diff.Effects = append(r.diff.Effects, progress.Effect{Type: progress.EffectStaleConfig, Object: ref, Message: message})
		}
	}
	for _, step := range r.steps {
		rolls := step.isNew() || step.changesAt("spec", "template")
		if kinds.Restartable(step.kind()) && step.Live != nil && !rolls && !step.leaves() {
			describe(step.Live, apply.RestartFlag)
		}
	}
	for _, namespace := range sets.List(namespaces) {
		for _, kind := range []schema.GroupKind{kinds.Deployment, kinds.StatefulSet, kinds.DaemonSet} {
			listed := kinds.Of(kind).Resource
			others, err := r.writer.Labelled(listed, namespace, "")
			if err != nil {
				r.uncheckedForAll("which other %s of namespace %q use the changed configuration: they cannot be listed", listed.Resource, namespace)
			}
			for _, other := range others {
				if r.byRef[kube.RefOf(other)] == nil {
					describe(other, "the restart command")
				}
			}
		}
	}
}

// formerNames finds the references that change only in their last part, as they do when Kustomize generates a
// ConfigMap or a Secret with a new hash in its name.
func formerNames(steps []*Step) map[string]string {
	former := map[string]string{}
	for _, step := range steps {
		for _, field := range step.fields {
			oldName, _ := field.Old.(string)
			newName, _ := field.New.(string)
			if stem := stemOf(newName); stem != "" && stem == stemOf(oldName) {
				former[newName] = oldName
			}
		}
	}
	return former
}

func stemOf(name string) string { return name[:max(0, strings.LastIndex(name, "-"))] }

// createdFields lists the fields of a new object. For a ConfigMap or Secret that takes another's place, it lists
// only what differs from that one.
func (r *review) createdFields(step *Step) (fields []diff.Field, replaces progress.Ref) {
	before := &unstructured.Unstructured{}
	before.SetGroupVersionKind(step.GroupVersionKind())
	if name := r.formerNames[step.GetName()]; name != "" && kinds.IsConfig(step.kind()) {
		former := step.ref()
		former.Name = name
		// Without the former object, the diff shows all of the new one.
		if live, _ := r.find(former); live != nil {
			before, replaces = live, former
		}
	}
	return slices.DeleteFunc(diff.Fields(before, step.Unstructured, step.Unstructured), func(f diff.Field) bool {
		isMetadata := f.Path.Under("metadata")
		isIdentity := f.Path.Under("metadata", "name") || f.Path.Under("metadata", "namespace")
		// The server and the deploy add metadata and a Secret's type, which the manifest lacks.
		wasAdded := isRemoved(f) && (isMetadata || f.Path.Under("type"))
		return isIdentity || wasAdded
	}), replaces
}
