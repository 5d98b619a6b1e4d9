package change

import (
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/extract"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/session"
)

// Delete returns the item that deletes a live object of any kind.
func Delete(object manifest.Object) *Item {
	return &Item{
		Object: object,
		live:   object.Unstructured,
		goal:   session.Vanish,
		write: func(w apply.Writer, _ *unstructured.Unstructured) (apply.Result, error) {
			return deleteWithPods(w, object, object.Unstructured)
		},
	}
}

// deleteWithPods deletes an object so that its pods are gone when a watch says that it has vanished. A watch follows
// the pods of workloads. Any other owner has to outlast its own, except a custom resource with a finalizer: its
// operator takes it apart, and may need the pods for that.
func deleteWithPods(w apply.Writer, object manifest.Object, live *unstructured.Unstructured) (apply.Result, error) {
	kind := live.GroupVersionKind().GroupKind()
	custom := extract.Custom(kind)
	leftToCollector := custom && len(live.GetFinalizers()) == 0
	if spawnsWorkloads := !kinds.Of(kind).Spawns.Empty(); spawnsWorkloads || leftToCollector {
		return w.DeleteInForeground(object, live)
	}
	return w.Delete(object, live)
}

// findJobs notes the Jobs of the CronJobs that are about to be deleted, so that they are watched too. Deleting in the
// foreground does not wait for one made by kubectl create job --from.
// Without permission to list Jobs, it only warns.
func (p *pipeline) findJobs(step []*Item) {
	cronJobs := map[string][]*Item{}
	for _, item := range step {
		if item.goal == session.Vanish && kinds.Of(item.kind()).Spawns == kinds.Job && !p.dryRun() {
			cronJobs[item.GetNamespace()] = append(cronJobs[item.GetNamespace()], item)
		}
	}
	for namespace, owners := range cronJobs {
		jobs, err := p.writer.List(kinds.Of(kinds.Job).Resource, namespace, metav1.ListOptions{})
		if err != nil {
			p.run.Warnf("Jobs that were started by hand may outlast their CronJob: %v", err)
			continue
		}
		for _, job := range jobs.Items {
			for _, owner := range owners {
				if metav1.IsControlledBy(&job, owner) && !blocksOwnerDeletion(&job) {
					owner.jobs = append(owner.jobs, &job)
				}
			}
		}
	}
}

func blocksOwnerDeletion(controlled *unstructured.Unstructured) bool {
	blocks := metav1.GetControllerOf(controlled).BlockOwnerDeletion
	return blocks != nil && *blocks
}
