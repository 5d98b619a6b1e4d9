package preview

import (
	"fmt"
	"slices"
	"strconv"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/diff"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/plan"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// describe adds an object to the diff, with the effects that need no look at other objects. formerName is that of the
// object whose place it takes, if any.
func (r *review) describe(step *Step, formerName string) {
	title := step.Ref().Title()
	if step.Hook != nil {
		r.effect(progress.EffectHook, step.Ref(), "%s runs as a %s hook", title, step.Hook.Event)
		return
	}
	object := progress.ObjectDiff{Object: step.Ref(), Source: step.Source, Action: step.Outcome, Reason: step.Reason}
	fields := step.fields
	if step.Outcome == progress.DiffCreated {
		fields, object.Replaces = r.createdFields(step, formerName)
	}
	for _, field := range fields {
		object.Fields = append(object.Fields, show(step.Unstructured, field))
	}
	r.diff.Objects = append(r.diff.Objects, object)
	r.diff.Changes = r.diff.Changes || step.changes()

	r.describeOverwrites(step)
	isDeleted := step.Outcome == progress.DiffPruned || step.Outcome == progress.DiffRecreated
	if lost := dataOf(step.Live); isDeleted && lost != "" {
		r.effect(progress.EffectDataLoss, step.Ref(), "%s is deleted, and with it %s", title, lost)
	}
}

func (r *review) effect(kind progress.EffectType, object progress.Ref, format string, args ...any) {
	r.diff.Effects = append(r.diff.Effects, progress.Effect{Type: kind, Object: object, Message: fmt.Sprintf(format, args...)})
}

// dataOf names the stored data that deleting an object destroys, if any.
func dataOf(live *unstructured.Unstructured) string {
	if live == nil || !plan.LosesData(live) {
		return ""
	}
	switch live.GroupVersionKind().GroupKind() {
	case kinds.Claim:
		return "its data, unless its volume is retained"
	case kinds.Volume:
		return "its data, unless its reclaim policy is Retain"
	case kinds.Namespace:
		return "everything in it"
	case kinds.CRD:
		return "every object of its kind"
	}
	return "its claims"
}

// describeOverwrites names the changed fields that someone else has set or removed since the last deploy.
func (r *review) describeOverwrites(step *Step) {
	if len(step.fields) == 0 {
		return
	}
	fields := slices.DeleteFunc(slices.Clone(step.fields), func(f diff.Field) bool {
		return f.Reordered || strings.HasSuffix(f.Path.String(), "/restartedAt")
	})
	for _, entry := range step.Live.GetManagedFields() {
		if r.isOurs(entry) {
			continue
		}
		managed := diff.ManagedBy(entry)
		if paths := pathsOf(fields, func(f diff.Field) bool { return f.Old != nil && f.In(step.Live, managed) }); paths != "" {
			r.effect(progress.EffectOverwrite, step.Ref(), "%s loses what %s set: %s", step.Ref().Title(), authorOf(entry), paths)
		}
	}
	applied := step.LastApplied()
	wasRemoved := func(f diff.Field) bool { return f.Old == nil && step.Reply != nil && f.DeclaredIn(applied) }
	if paths := pathsOf(fields, wasRemoved); paths != "" {
		r.effect(progress.EffectOverwrite, step.Ref(), "%s gets back what someone removed: %s", step.Ref().Title(), paths)
	}
}

// authorOf allows for undo and scale, ours and kubectl's, whose field manager does not name them.
func authorOf(entry metav1.ManagedFieldsEntry) string {
	if entry.Manager == plan.PlainManager && entry.Subresource == "" {
		return "an earlier undo or scale"
	}
	return strconv.Quote(entry.Manager)
}

// isOurs counts the managers of earlier deploys too, which may have applied in the other way.
func (r *review) isOurs(entry metav1.ManagedFieldsEntry) bool {
	if entry.Subresource != "" {
		return entry.Subresource == "status"
	}
	appliedByKubectl := entry.Manager == apply.ServerSideManager && entry.Operation == metav1.ManagedFieldsOperationApply
	return appliedByKubectl || slices.Contains([]string{r.writer.FieldManager, apply.ClientSideManager, "before-first-apply"}, entry.Manager)
}

func pathsOf(fields []diff.Field, matches func(diff.Field) bool) string {
	var paths []string
	for _, field := range fields {
		if matches(field) {
			paths = append(paths, field.Path.String())
		}
	}
	return strings.Join(paths, ", ")
}

func (r *review) describeRollout(w *workload) {
	if w.Hook != nil || !w.changes() {
		return
	}
	title := w.Ref().Title()
	var text string
	switch {
	case w.held != "":
		text = "gets a new pod template, but " + w.held
	case w.Kind() == kinds.DaemonSet && w.Outcome == progress.DiffCreated:
		text = "starts a pod on each of its nodes"
	case w.Outcome == progress.DiffCreated && w.starts > 0:
		text = "starts " + counted(w.starts, "pod")
	case w.replaces && w.starts > 0:
		text = "rolls out " + counted(w.starts, "new pod")
		if w.desired != w.present {
			text += fmt.Sprintf(" in place of %d", w.present)
		}
	case w.changesAt("spec", "replicas"):
		text = fmt.Sprintf("scales from %d to %s", w.present, counted(w.desired, "pod"))
	default:
		return
	}
	r.diff.Effects = append(r.diff.Effects, progress.Effect{Type: progress.EffectRollout, Object: w.Ref(), Pods: w.starts, Message: title + " " + text})
	if why := w.downtime(); why != "" {
		r.effect(progress.EffectDowntime, w.Ref(), "%s %s", title, why)
	}
	scaledPolicy := diff.Path{"spec", "persistentVolumeClaimRetentionPolicy", "whenScaled"}.In(w.after())
	if len(w.claimTemplates) > 0 && w.desired < w.present && scaledPolicy == string(appsv1.DeletePersistentVolumeClaimRetentionPolicyType) {
		r.effect(progress.EffectDataLoss, w.Ref(), "%s shrinks, which deletes the claims of %s", title, counted(w.present-w.desired, "pod"))
	}
}

// downtime says why a workload that has pods is left without any, or is empty.
func (w *workload) downtime() string {
	switch {
	case w.present == 0 || w.Kind() == kinds.Job:
		return ""
	case w.desired == 0:
		return "is left without pods"
	case !w.replaces || w.starts < w.desired:
		return ""
	case w.Outcome == progress.DiffRecreated:
		return "is down meanwhile: it is deleted first"
	case w.unavailable >= w.desired:
		return "is down meanwhile: its update strategy lets every old pod stop before a new one is ready"
	}
	return ""
}

// describeStaleConfig names the workloads, in the plan or not, whose pods would outlive a change to their configuration.
func (r *review) describeStaleConfig() {
	changed, namespaces := sets.New[progress.Ref](), sets.New[string]()
	for _, step := range r.steps {
		hasNewContent := step.changesAt("data") || step.changesAt("binaryData")
		if step.IsConfig() && hasNewContent {
			changed.Insert(step.Ref())
			namespaces.Insert(step.GetNamespace())
		}
	}
	describe := func(workload *unstructured.Unstructured, remedy string) {
		if stale := apply.StaleConfig(workload, changed); stale != "" {
			ref := kube.RefOf(workload)
			r.effect(progress.EffectStaleConfig, ref, "%s changes, but the pods of %s are not restarted; %s would do that", stale, ref.Title(), remedy)
		}
	}
	for _, step := range r.steps {
		rolls := step.isNew() || step.changesAt("spec", "template")
		if kinds.Of(step.Kind()).Restarts && step.Live != nil && !rolls && !step.leaves() {
			describe(step.Live, apply.RestartFlag)
		}
	}
	for _, namespace := range sets.List(namespaces) {
		others, err := r.cluster.List(namespace, kinds.Deployment, kinds.StatefulSet, kinds.DaemonSet)
		if err != nil {
			r.uncheckedForAll("which other workloads of namespace %q use the changed configuration: %v", namespace, err)
		}
		for _, other := range others {
			if r.byRef[kube.RefOf(other)] == nil {
				describe(other, "the restart command")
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
func (r *review) createdFields(step *Step, formerName string) (fields []diff.Field, replaces progress.Ref) {
	before := &unstructured.Unstructured{}
	before.SetGroupVersionKind(step.GroupVersionKind())
	if formerName != "" && step.IsConfig() {
		former := step.Ref()
		former.Name = formerName
		// Without the former object, the diff shows all of the new one.
		if live, _ := r.find(former); live != nil {
			before, replaces = live, former
		}
	}
	return slices.DeleteFunc(diff.Fields(before, step.Unstructured, step.Unstructured), func(f diff.Field) bool {
		isIdentity := f.Path.Under("metadata", "name") || f.Path.Under("metadata", "namespace")
		// The server and the deploy add metadata and a Secret's type, which the manifest lacks.
		getsAddedTo := f.Path.Under("metadata") || f.Path.Under("type")
		wasAdded := f.New == nil && getsAddedTo
		return isIdentity || wasAdded
	}), replaces
}
