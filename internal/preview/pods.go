package preview

import (
	"cmp"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/apimachinery/pkg/util/uuid"
	resourcehelper "k8s.io/component-helpers/resource"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/symptom"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// newPod makes a pod as the workload's controller would, as far as admission can tell.
func (w *workload) newPod() *corev1.Pod {
	template := w.template.DeepCopy()
	pod := &corev1.Pod{TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "Pod"}, Spec: template.Spec}
	pod.Namespace = w.GetNamespace()
	pod.GenerateName = strings.TrimSuffix(cmp.Or(w.GetName(), w.GetGenerateName()), "-") + "-"
	pod.Labels = template.Labels
	pod.Annotations = template.Annotations

	// Some policies refuse a pod that has no controller.
	owner := metav1.OwnerReference{APIVersion: w.GetAPIVersion(), Kind: w.GetKind(), Name: pod.GenerateName + "0", UID: uuid.NewUUID(), Controller: new(true)}
	switch w.Kind() {
	case kinds.Deployment:
		owner.Kind = kinds.ReplicaSet.Kind
	case kinds.CronJob:
		owner.Kind = kinds.Job.Kind
	}
	pod.OwnerReferences = []metav1.OwnerReference{owner}

	for _, claim := range w.claimTemplates {
		pod.Spec.Volumes = slices.DeleteFunc(pod.Spec.Volumes, func(volume corev1.Volume) bool { return volume.Name == claim.Name })
		source := &corev1.PersistentVolumeClaimVolumeSource{ClaimName: w.claimName(claim)}
		pod.Spec.Volumes = append(pod.Spec.Volumes, corev1.Volume{Name: claim.Name, VolumeSource: corev1.VolumeSource{PersistentVolumeClaim: source}})
	}
	return pod
}

// claimName is that of the claim which a StatefulSet makes for its first pod.
func (w *workload) claimName(template corev1.PersistentVolumeClaim) string {
	return template.Name + "-" + w.GetName() + "-0"
}

// tryPod has the server admit one of the workload's pods, as a dry run.
func (r *review) tryPod(w *workload) {
	if w.Kind() == kinds.Pod {
		return // its own dry run was just that
	}
	namespace := r.changedNamespace(w.Step)
	if namespace != nil && namespace.Live == nil {
		r.uncheckedForAll("whether pods are admitted in %s, which does not exist yet", namespace.Ref().Title())
		return
	}
	admitted, err := r.dryRunPod(r.withoutPlanned(w.pod))
	if err == nil {
		// The account that stood in for a new one is not the pod's.
		if account := accountOf(w.pod).Name; admitted.Spec.ServiceAccountName != account {
			admitted.Spec.ServiceAccountName = account
			admitted.Spec.ImagePullSecrets = w.pod.Spec.ImagePullSecrets
		}
		w.pod = admitted
		if namespace != nil || r.changing[place{w.GetNamespace(), "LimitRange"}] != nil {
			r.uncheckedForAll("whether pods are admitted in namespace %q once its labels or limit ranges have changed", w.GetNamespace())
		}
		return
	}
	switch refusal := symptom.OfRefusal(err.Error()); {
	case apply.Denied(err):
		r.uncheckedForAll("whether pods are admitted in namespace %q: trying one takes the permission to create pods", w.GetNamespace())
	case !refused(err) || !refusal.Serious():
		r.unchecked(w.Step, "whether its pods are admitted: %v", err)
	case apply.Mentions(err, "exceeded quota"):
		w.overQuota = withoutPodName(err)
	case apply.Mentions(err, "error looking up service account"):
		// The check of its references names the account.
		r.reportMissing(w, accountOf(w.pod))
	default:
		r.reportOfPods(w, refusal.Cause, "its pods would be refused: "+withoutPodName(err).Error(), r.excuseForRefusal(w.Step, err))
	}
}

// podName is random, and would make two diffs of the same thing differ.
var podName = regexp.MustCompile(`^(pods|Pod) "[^"]*" is (forbidden|invalid): `)

func withoutPodName(refusal error) error {
	return errors.New(podName.ReplaceAllString(refusal.Error(), ""))
}

func accountOf(pod *corev1.Pod) progress.Ref {
	name := cmp.Or(pod.Spec.ServiceAccountName, pod.Spec.DeprecatedServiceAccount, "default")
	return progress.Ref{Kind: kinds.ServiceAccount.Kind, Namespace: pod.Namespace, Name: name}
}

// withoutPlanned takes from a pod what admission looks up and the plan has yet to create, so that the rest is checked.
func (r *review) withoutPlanned(pod *corev1.Pod) *corev1.Pod {
	pod = pod.DeepCopy()
	isPlanned := func(ref progress.Ref) bool { return r.byRef[ref] != nil && r.byRef[ref].Live == nil }
	if isPlanned(accountOf(pod)) {
		pod.Spec.ServiceAccountName = ""
		pod.Spec.DeprecatedServiceAccount = ""
	}
	if isPlanned(progress.Ref{Group: schedulingv1.GroupName, Kind: "PriorityClass", Name: pod.Spec.PriorityClassName}) {
		pod.Spec.PriorityClassName = ""
	}
	if class := pod.Spec.RuntimeClassName; class != nil && isPlanned(progress.Ref{Group: nodev1.GroupName, Kind: "RuntimeClass", Name: *class}) {
		pod.Spec.RuntimeClassName = nil
	}
	return pod
}

func (r *review) dryRunPod(pod *corev1.Pod) (*corev1.Pod, error) {
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(pod)
	if err != nil {
		return nil, err
	}
	object := apply.CoreObject(progress.Ref{Kind: kinds.Pod.Kind})
	object.Object = fields
	apply.GenerateName(object.Unstructured)
	writer := r.writer
	writer.FieldValidation = metav1.FieldValidationIgnore
	result, err := writer.Create(object)
	if err != nil {
		return nil, err
	}
	admitted := &corev1.Pod{}
	return admitted, runtime.DefaultUnstructuredConverter.FromUnstructured(result.After.Object, admitted)
}

const mayGetNode = "an autoscaler may add a node"

// checkNodes warns of a pod that no node could take even if it were empty.
func (r *review) checkNodes(w *workload) {
	requests := resourcehelper.PodRequests(w.pod, resourcehelper.PodResourcesOptions{})
	asksNothing := len(requests) == 0 && len(w.pod.Spec.NodeSelector) == 0 && w.pod.Spec.Affinity == nil
	if asksNothing || w.Kind() == kinds.DaemonSet {
		return
	}
	nodes, err := r.nodesFor(w.pod)
	if err != nil {
		r.uncheckedForAll("whether the pods fit a node: %v", err)
		return
	}
	if len(nodes) == 0 {
		r.reportOfPods(w, progress.Unschedulable, "no node matches its node selector and affinity", mayGetNode)
		return
	}
	lacking := sets.New[string]()
	for _, node := range nodes {
		fits := true
		for name, amount := range requests {
			if amount.Cmp(node.Status.Allocatable[name]) > 0 {
				lacking.Insert(fmt.Sprintf("Insufficient %s for a request of %s", name, &amount))
				fits = false
			}
		}
		if fits {
			return
		}
	}
	r.reportOfPods(w, progress.Unschedulable, "no node is large enough: "+strings.Join(sets.List(lacking), ", "), mayGetNode)
}

// nodesFor lists the nodes that a pod's selector and affinity allow.
func (r *review) nodesFor(pod *corev1.Pod) (allowed []*corev1.Node, err error) {
	nodes, err := r.nodes()
	affinity := nodeaffinity.GetRequiredNodeAffinity(pod)
	for i := range nodes {
		// The server has refused an affinity that does not parse.
		if matches, _ := affinity.Match(&nodes[i]); matches {
			allowed = append(allowed, &nodes[i])
		}
	}
	return allowed, err
}
