package change

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// maxNamedPods is how many pods one warning names.
const maxNamedPods = 5

// readers holds the running pods that use each ConfigMap or Secret, at one moment. Two of them tell which
// containers started in between; their start times could not, since a node's clock may be wrong.
type readers map[progress.Ref]map[types.UID]*corev1.Pod

// readersOf has no entry for an object whose readers are not known.
func (p *pipeline) readersOf(config []*Item) readers {
	found := readers{}
	namespaces := map[string][]progress.Ref{}
	for _, item := range config {
		namespaces[item.GetNamespace()] = append(namespaces[item.GetNamespace()], item.ref())
	}
	for namespace, refs := range namespaces {
		// A warning is not worth a permission, so an error only means that there is none.
		list, err := p.writer.List(corev1.SchemeGroupVersion.WithResource("pods"), namespace,
			metav1.ListOptions{FieldSelector: "status.phase!=Succeeded,status.phase!=Failed"})
		if err != nil {
			continue
		}
		for _, ref := range refs {
			found[ref] = map[types.UID]*corev1.Pod{}
		}
		wanted := sets.New(refs...)
		for _, live := range list.Items {
			pod := typed[corev1.Pod](&live)
			if pod.DeletionTimestamp != nil {
				continue
			}
			for ref := range kube.ConfigUsed(&live, wanted) {
				found[ref][pod.UID] = &pod
			}
		}
	}
	return found
}

// noteReaders notes who runs with the configuration that a step is about to change, in case that is rolled back.
func (p *pipeline) noteReaders(step []*Item) {
	if p.Rollback && !p.dryRun() {
		maps.Copy(p.readersAtWrite, p.readersOf(filter(step, func(item *Item) bool {
			mayChange := item.dryRunResult == nil || item.dryRunResult.Changed()
			return item.isConfig() && item.live != nil && mayChange
		})))
	}
}

// warnOfFailedConfig names the pods that started with configuration which has since been restored, and still run.
func (r *rollback) warnOfFailedConfig(atRestore readers) {
	restored := filter(r.restored, (*Item).configChanged)
	now := r.readersOf(restored)
	for _, config := range restored {
		ref := config.ref()
		atWrite, known := r.readersAtWrite[ref]
		byWorkload := map[string][]string{}
		for uid, pod := range now[ref] {
			if between := atRestore[ref][uid]; known && between != nil && startedBetween(atWrite[uid], between, pod) {
				workload := restartable(pod)
				byWorkload[workload] = append(byWorkload[workload], "pod/"+pod.Name)
			}
		}
		for _, workload := range slices.Sorted(maps.Keys(byWorkload)) {
			remedy := "only a new pod is sure to read the restored one"
			if workload != "" {
				remedy = "to replace the pods: kubectl rollout-watch restart " + workload + " -n " + ref.Namespace
				if r.Checks.Context != "" {
					remedy += " --context " + r.Checks.Context
				}
			}
			r.run.Warnf("%s started before %s was restored, and may still use the failed content; %s", firstFew(byWorkload[workload]), ref.Title(), remedy)
		}
	}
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
	owner := metav1.GetControllerOf(pod)
	if owner == nil {
		return ""
	}
	kind := schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind()
	if name, hashed := strings.CutSuffix(owner.Name, "-"+pod.Labels[appsv1.DefaultDeploymentUniqueLabelKey]); hashed && kind == kinds.ReplicaSet {
		return "deployment/" + name
	}
	if kinds.Restartable(kind) {
		return strings.ToLower(kind.Kind) + "/" + owner.Name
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
