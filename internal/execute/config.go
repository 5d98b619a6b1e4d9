package execute

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/plan"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// maxNamedPods is how many pods one warning names.
const maxNamedPods = 5

// readers holds the running pods that use each ConfigMap or Secret, at one moment. Two of them tell which
// containers started in between; their start times could not, since a node's clock may be wrong.
type readers map[progress.Ref]map[types.UID]*corev1.Pod

// readersOf has no entry for an object whose readers are not known.
func (e *Executor) readersOf(config []*plan.Step) readers {
	found := readers{}
	namespaces := map[string][]progress.Ref{}
	for _, step := range config {
		namespaces[step.GetNamespace()] = append(namespaces[step.GetNamespace()], step.Ref())
	}
	for namespace, refs := range namespaces {
		// A warning is not worth a permission, so an error only means that there is none.
		list, err := e.writer.List(corev1.SchemeGroupVersion.WithResource("pods"), namespace,
			metav1.ListOptions{FieldSelector: "status.phase!=Succeeded,status.phase!=Failed"})
		if err != nil {
			continue
		}
		for _, ref := range refs {
			found[ref] = map[types.UID]*corev1.Pod{}
		}
		wanted := sets.New(refs...)
		for _, live := range list.Items {
			var pod corev1.Pod
			used := kube.ConfigUsed(&live, wanted)
			if len(used) == 0 || live.GetDeletionTimestamp() != nil || runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, &pod) != nil {
				continue
			}
			for ref := range used {
				found[ref][pod.UID] = &pod
			}
		}
	}
	return found
}

func changedConfig(step *plan.Step) bool {
	return step.IsConfig() && step.Result.After != nil && step.Result.ChangedContent()
}

// unnotedConfig picks the steps that may be about to change a ConfigMap or Secret whose readers are not known yet.
func (e *Executor) unnotedConfig(steps []*plan.Step) []*plan.Step {
	return plan.Filter(steps, func(step *plan.Step) bool {
		if e.dryRun() || !step.IsConfig() || e.readers[step.Ref()] != nil {
			return false
		}
		mayChange := step.DryRun == nil || step.DryRun.ChangedContent()
		return step.Live != nil && !step.Deletes() && !step.UpToDate && mayChange
	})
}

// reportStaleConfig puts into the result which pods, in the deploy or not, still run with content that the run has
// replaced. No pod has proven the new content then.
func (e *Executor) reportStaleConfig() {
	rolled := sets.New[string]()
	for _, step := range e.journal {
		if step.Result.ChangedAt("spec", "template") {
			rolled.Insert(step.GetNamespace() + "/" + strings.ToLower(step.GetKind()) + "/" + step.GetName())
		}
	}
	leftAlone := func(pod *corev1.Pod) bool {
		runsOnce := pod.Spec.RestartPolicy != corev1.RestartPolicyAlways
		return !runsOnce && !rolled.Has(pod.Namespace+"/"+restartable(pod))
	}
	changed := plan.Filter(e.journal, func(step *plan.Step) bool {
		return changedConfig(step) && slices.ContainsFunc(slices.Collect(maps.Values(e.readers[step.Ref()])), leftAlone)
	})
	now := e.readersOf(changed)
	for _, config := range changed {
		ref := config.Ref()
		stale := podsByWorkload(now[ref], func(pod *corev1.Pod) bool {
			return leftAlone(pod) && containerIDs(e.readers[ref][pod.UID]).Intersection(containerIDs(pod)).Len() > 0
		})
		for _, workload := range slices.Sorted(maps.Keys(stale)) {
			remedy := e.restartAdvice(workload, ref.Namespace)
			if e.writes(workload, ref.Namespace) {
				remedy = apply.RestartFlag + " would replace them"
			}
			e.run.AddCaveat(fmt.Sprintf("%s changed, but %s started with its old content (%s)", ref.Title(), firstFew(stale[workload]), remedy))
		}
	}
}

// reportEarlierConfig does the same for variables that an earlier run has replaced, so that running a deploy again
// does not hide them. It leaves out mounted files, which an app may well have read again since.
func (e *Executor) reportEarlierConfig() {
	rewritten := map[progress.Ref]apply.Result{}
	steps := plan.Filter(e.plan.Steps(), func(step *plan.Step) bool { return step.Live != nil && step.Hook == nil && !step.Deletes() })
	for _, step := range steps {
		if step.IsConfig() && !changedConfig(step) && apply.Rewritten(step.Live) {
			rewritten[step.Ref()] = apply.Result{Before: step.Live, After: step.Live}
		}
	}
	if len(rewritten) == 0 {
		return
	}
	workloads := plan.Filter(steps, func(step *plan.Step) bool { return !step.Result.ChangedAt("spec", "template") })
	stale := make([]bool, len(workloads))
	e.writer.SideBySide(len(workloads), func(i int) {
		live := workloads[i].Live
		variables := func(ref progress.Ref) (apply.Result, bool) {
			result, found := rewritten[ref]
			return result, found && slices.ContainsFunc(kube.References(live), func(r kube.Reference) bool { return r.Env && r.Object == ref })
		}
		stale[i] = e.writer.RestartIsDue(workloads[i].Object, apply.Result{Before: live, After: live},
			apply.Restart{Scope: apply.RestartChangedConfig, Config: variables})
	})
	for i, workload := range workloads {
		if stale[i] {
			e.run.AddCaveat(fmt.Sprintf("pods of %s are older than the last write of %s, and may have its old content (%s would replace them)",
				workload.Ref().Title(), apply.StaleConfig(workload.Live, sets.KeySet(rewritten)), apply.RestartFlag))
		}
	}
}

// writes reports whether the plan has the workload that is given as TYPE/NAME.
func (e *Executor) writes(workload, namespace string) bool {
	kind, name, _ := strings.Cut(workload, "/")
	return slices.ContainsFunc(e.plan.Named(name), func(step *plan.Step) bool {
		return strings.EqualFold(step.GetKind(), kind) && step.GetNamespace() == namespace
	})
}

// warnOfFailedConfig names the pods that started with configuration which going back has since restored, and still run.
func (e *Executor) warnOfFailedConfig(back *Executor) {
	restored := plan.Filter(back.journal, func(step *plan.Step) bool { return changedConfig(step) && e.readers[step.Ref()] != nil })
	now := back.readersOf(restored)
	for _, config := range restored {
		ref := config.Ref()
		failed := podsByWorkload(now[ref], func(pod *corev1.Pod) bool {
			atRestore := back.readers[ref][pod.UID]
			return atRestore != nil && startedBetween(e.readers[ref][pod.UID], atRestore, pod)
		})
		for _, workload := range slices.Sorted(maps.Keys(failed)) {
			e.run.Warnf("%s started before %s was restored, and may still use the failed content; %s",
				firstFew(failed[workload]), ref.Title(), e.restartAdvice(workload, ref.Namespace))
		}
	}
}

// podsByWorkload names the pods that match. Those that no restart would replace are under the empty key.
func podsByWorkload(pods map[types.UID]*corev1.Pod, matches func(*corev1.Pod) bool) map[string][]string {
	names := map[string][]string{}
	for _, pod := range pods {
		if matches(pod) {
			names[restartable(pod)] = append(names[restartable(pod)], "pod/"+pod.Name)
		}
	}
	return names
}

func (e *Executor) restartAdvice(workload, namespace string) string {
	if workload == "" {
		return "only a new pod is sure to read it anew"
	}
	advice := "to replace the pods: kubectl rollout-watch restart " + workload + " -n " + namespace
	if context := e.run.KubeContext(); context != "" {
		advice += " --context " + context
	}
	return advice
}

// startedBetween reports whether a pod still has a container that started between the write and the restore.
// The pod is nil at the write if it did not exist.
func startedBetween(atWrite, atRestore, now *corev1.Pod) bool {
	earlier := containerIDs(atWrite)
	if containerIDs(atRestore).Difference(earlier).Intersection(containerIDs(now)).Len() > 0 {
		return true
	}
	// The kubelet reports a container only some time after it has read the configuration.
	return containerIDs(now).Difference(earlier).Len() > 0 && starting(atRestore)
}

// starting reports whether the kubelet may be creating a pod's containers.
func starting(pod *corev1.Pod) bool {
	if pod.Spec.NodeName == "" {
		return false
	}
	beingCreated := func(status corev1.ContainerStatus) bool {
		return status.State.Waiting != nil && slices.Contains([]string{"ContainerCreating", "PodInitializing"}, status.State.Waiting.Reason)
	}
	return len(pod.Status.ContainerStatuses) == 0 || slices.ContainsFunc(pod.Status.ContainerStatuses, beingCreated)
}

// containerIDs leaves out a container that awaits a restart, since it will read its configuration anew.
func containerIDs(pod *corev1.Pod) sets.Set[string] {
	ids := sets.New[string]()
	if pod != nil {
		for _, status := range slices.Concat(pod.Status.InitContainerStatuses, pod.Status.ContainerStatuses) {
			if status.ContainerID != "" && status.State.Waiting == nil {
				ids.Insert(status.ContainerID)
			}
		}
	}
	return ids
}

// restartable names a pod's workload as TYPE/NAME, if the restart command takes it.
func restartable(pod *corev1.Pod) string {
	if workload := kinds.WorkloadOf(pod); kinds.OfRef(workload).Restarts {
		return strings.ToLower(workload.Kind) + "/" + workload.Name
	}
	return ""
}

func firstFew(names []string) string {
	slices.Sort(names)
	if len(names) > maxNamedPods {
		return fmt.Sprintf("%s and %d more", strings.Join(names[:maxNamedPods], ", "), len(names)-maxNamedPods)
	}
	return strings.Join(names, ", ")
}
