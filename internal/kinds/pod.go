package kinds

import (
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/snapshot"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Pod is done when it is ready or, if it is meant to end, when it has succeeded.
var Pod = schema.GroupKind{Kind: "Pod"}

func init() {
	register(&Kind{
		GroupKind:    Pod,
		Resource:     corev1.SchemeGroupVersion.WithResource(fact.Pods),
		ShortName:    "po",
		Listed:       6,
		Facts:        factsOf(podFacts),
		Rollout:      podRollout,
		TemplatePath: []string{},
		RunsOnce:     true,
		UsuallyOwned: true,
	})
}

// podFacts uses only the containers' images and probes as a bare Pod's template, since the cluster changes the rest.
func podFacts(p *corev1.Pod, _ *fact.Workload) *corev1.PodTemplateSpec {
	template := &corev1.PodTemplateSpec{}
	for _, c := range p.Spec.Containers {
		template.Spec.Containers = append(template.Spec.Containers, corev1.Container{
			Name: c.Name, Image: c.Image, ReadinessProbe: c.ReadinessProbe, StartupProbe: c.StartupProbe,
		})
	}
	return template
}

func podRollout(in *Input) Rollout {
	r := Rollout{Desired: 1, Updated: 1, Wait: WaitTo(in.Object.Ref, "be ready"), Done: "is ready"}
	p := in.Snapshot.Pod(in.Object.UID)
	if p == nil || p.Version < in.Pin.Version {
		return r
	}
	r.Observed = true
	r.Pods = []*snapshot.Pod{p}

	mustEnd := in.Target.Goal == fact.Complete
	hasTasks := p.MayEnd && slices.ContainsFunc(p.Containers, isTask)
	failed := p.Phase == fact.PodFailed || p.FailedForGood()
	onlyServersRemain := hasTasks && !mustEnd && tasksDone(p)
	succeeded := p.Phase == fact.PodSucceeded || onlyServersRemain
	switch {
	case failed && !p.Deleting:
		r.Wait = Wait{}
		r.Result = &Result{Outcome: progress.Failed, Cause: progress.PodFailed, Detail: p.Message, Ended: true}
	case succeeded && !p.Deleting:
		r.Available = 1
		r.Result = &Result{Outcome: progress.Succeeded, Ended: true}
	case mustEnd || hasTasks:
		r.Wait = WaitTo(in.Object.Ref, "finish")
		r.Busy = p.Working()
	case p.Ready:
		r.Wait = Wait{}
		r.Complete = true
		r.Available = 1
		return r
	default:
		return r
	}
	r.Lifecycle = RunsToCompletion
	r.Done = "completed"
	return r
}

// isTask reports whether a container of a pod that may end has to complete. Without a readiness probe, it is
// taken for a task rather than a server.
func isTask(c *snapshot.Container) bool { return c.Regular() && c.Readiness == "" }

// tasksDone reports whether only ready servers, such as an injected proxy, keep the pod from ending.
func tasksDone(p *snapshot.Pod) bool {
	return !p.WindingDown() && !slices.ContainsFunc(p.Containers, func(c *snapshot.Container) bool {
		isReadyServer := c.Ready && !isTask(c)
		return !c.Sidecar && !c.Completed() && !isReadyServer
	})
}

// WorkloadOf names the workload that a pod belongs to, which is the pod itself if it has no controller. It gets past a
// ReplicaSet by that one's name, without reading it.
func WorkloadOf(pod metav1.Object) progress.Ref {
	kind, name := Pod, pod.GetName()
	if owner := metav1.GetControllerOfNoCopy(pod); owner != nil {
		kind, name = schema.FromAPIVersionAndKind(owner.APIVersion, owner.Kind).GroupKind(), owner.Name
	}
	for parent, label := range map[schema.GroupKind]string{Deployment: appsv1.DefaultDeploymentUniqueLabelKey, ArgoRollout: ArgoPodHashLabel} {
		if stem, hashed := strings.CutSuffix(name, "-"+pod.GetLabels()[label]); hashed && kind == ReplicaSet {
			kind, name = parent, stem
		}
	}
	return progress.Ref{Group: kind.Group, Kind: kind.Kind, Namespace: pod.GetNamespace(), Name: name}
}
