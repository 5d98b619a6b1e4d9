package preview

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/lookup"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/symptom"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// amounts are what a quota counts, in thousandths.
type amounts map[corev1.ResourceName]int64

func (a amounts) add(other amounts, times int) {
	for name, amount := range other {
		a[name] += amount * int64(times)
	}
}

// usageOf is what one pod counts against a quota.
func usageOf(pod *corev1.Pod) amounts {
	usage := amounts{corev1.ResourcePods: 1000, "count/pods": 1000}
	for name, amount := range resourcehelper.PodRequests(pod, resourcehelper.PodResourcesOptions{}) {
		usage[name] = amount.MilliValue()
		usage["requests."+name] = amount.MilliValue()
	}
	for name, amount := range resourcehelper.PodLimits(pod, resourcehelper.PodResourcesOptions{}) {
		usage["limits."+name] = amount.MilliValue()
	}
	return usage
}

// checkQuotas adds up each namespace's rollouts. The dry run of one pod knows neither of the pods that follow it, nor
// of the old ones that make room.
func (r *review) checkQuotas(workloads []*workload) {
	byNamespace := map[string][]*workload{}
	for _, w := range workloads {
		if w.starts > 0 || w.desired < w.present {
			byNamespace[w.GetNamespace()] = append(byNamespace[w.GetNamespace()], w)
		}
	}
	for namespace, workloads := range byNamespace {
		quotas, err := r.quotasOf(namespace)
		var pods []corev1.Pod
		if err == nil && len(quotas) > 0 {
			pods, err = lookup.ListAs[corev1.Pod](r.cluster, namespace, kinds.Pod)
		}
		if err != nil {
			r.uncheckedForAll("whether the quotas of namespace %q hold the whole rollout: %v", namespace, err)
		}
		demand := demandOf(workloads, pods)
		settled := sets.New[string]()
		for _, quota := range quotas {
			// A scoped quota is not added up, so only the dry run of one pod checks it.
			isScoped := len(quota.Spec.Scopes) > 0 || quota.Spec.ScopeSelector != nil
			if isScoped {
				r.uncheckedForAll("whether the scoped quota %q of namespace %q holds more than the first pod", quota.Name, namespace)
			} else if err == nil {
				r.checkQuota(quota, demand)
				settled.Insert(quota.Name)
			}
		}
		for _, w := range workloads {
			r.reportOverQuota(w, demand, settled)
		}
	}
}

// quotasOf lists a namespace's quotas with the limits that the plan gives them.
func (r *review) quotasOf(namespace string) ([]corev1.ResourceQuota, error) {
	quotas, err := lookup.ListAs[corev1.ResourceQuota](r.cluster, namespace, schema.GroupKind{Kind: "ResourceQuota"})
	for _, step := range r.changing[place{namespace, "ResourceQuota"}] {
		if step.leaves() {
			continue
		}
		planned := kinds.As[corev1.ResourceQuota](step.after())
		if at := slices.IndexFunc(quotas, func(live corev1.ResourceQuota) bool { return live.Name == planned.Name }); at >= 0 {
			quotas[at].Spec = planned.Spec
		} else {
			quotas = append(quotas, planned)
		}
	}
	return quotas, err
}

// demand is what a namespace's rollouts do to its usage.
type demand struct {
	workloads []*workload
	// growth is each workload's lasting change, total their sum, and freed the sum of those that shrink.
	growth       map[*workload]amounts
	total, freed amounts
	// passing is the usage of the pods that are ending, or will by themselves.
	passing amounts
}

func demandOf(workloads []*workload, pods []corev1.Pod) demand {
	d := demand{workloads: workloads, growth: map[*workload]amounts{}, total: amounts{}, freed: amounts{}, passing: amounts{}}
	owned := map[progress.Ref][]*corev1.Pod{}
	for i := range pods {
		switch pod := &pods[i]; {
		case pod.Status.Phase == corev1.PodSucceeded || pod.Status.Phase == corev1.PodFailed:
		case pod.DeletionTimestamp != nil || pod.Spec.RestartPolicy != corev1.RestartPolicyAlways:
			d.passing.add(usageOf(pod), 1)
		default:
			owned[kinds.WorkloadOf(pod)] = append(owned[kinds.WorkloadOf(pod)], pod)
		}
	}
	for _, w := range workloads {
		growth := amounts{}
		d.growth[w] = growth
		if w.Kind() == kinds.Job {
			continue // its pods can take turns
		}
		growth.add(usageOf(w.pod), w.starts)
		old := owned[w.Ref()]
		for _, pod := range old[min(len(old), max(0, w.desired-w.starts)):] {
			growth.add(usageOf(pod), -1)
		}
		d.total.add(growth, 1)
		for name, amount := range growth {
			d.freed[name] += max(0, -amount)
		}
	}
	return d
}

func (r *review) checkQuota(quota corev1.ResourceQuota, d demand) {
	for _, w := range d.workloads {
		if w.starts == 0 || refused(w.Err) {
			continue
		}
		usage := usageOf(w.pod)
		for _, name := range slices.Sorted(maps.Keys(quota.Spec.Hard)) {
			hard, used := quota.Spec.Hard[name], quota.Status.Used[name]
			needed, what := d.neededFor(w, usage, name)
			excess := used.MilliValue() + needed - hard.MilliValue()
			if needed <= 0 || excess <= 0 {
				continue
			}
			excuse := ""
			if excess <= d.passing[name] {
				excuse = "pods that are ending may make room"
			}
			problem := fmt.Sprintf("exceeded quota: %s: %s %s=%s more, with %s of %s used",
				quota.Name, what, name, resource.NewMilliQuantity(needed, hard.Format), &used, &hard)
			r.reportOfPods(w, progress.ReplicaFailure, problem, excuse)
			break
		}
	}
}

// neededFor is the least room that a workload needs beyond what is used now.
func (d demand) neededFor(w *workload, usage amounts, name corev1.ResourceName) (needed int64, what string) {
	if d.growth[w][name] > 0 {
		needed, what = d.total[name], "the deploy needs"
	}
	// No old pod goes before the first new one is there, so only other workloads can make room for that.
	startsFirst := w.unavailable == 0 && w.desired >= w.present
	if first := usage[name] - d.freed[name] + max(0, -d.growth[w][name]); startsFirst && first > needed {
		return first, "its first new pod needs"
	}
	return needed, what
}

// reportOverQuota goes by the server's refusal of a pod, for a quota that could not be added up.
func (r *review) reportOverQuota(w *workload, d demand, settled sets.Set[string]) {
	if w.overQuota == nil {
		return
	}
	refusal := symptom.OfRefusal(w.overQuota.Error())
	isChanged := r.changing[place{w.GetNamespace(), "ResourceQuota"}] != nil
	// The sum lacks the defaults of a limit range, which the refusal has.
	lacksDefaults := len(usageOf(w.pod)) == len(usageOf(&corev1.Pod{})) && !strings.Contains(string(refusal.Quota.Requested), "pods=")
	sumKnowsBetter := isChanged || !lacksDefaults
	if settled.Has(refusal.Quota.Name) && sumKnowsBetter {
		return
	}
	mayGetRoom := len(d.passing) > 0 || slices.ContainsFunc(d.workloads, func(other *workload) bool {
		stopsPodsFirst := other.replaces && other.unavailable > 0
		return stopsPodsFirst || other.desired < other.present
	})
	excuse := ""
	if isChanged {
		excuse = "the change of a quota may end that"
	} else if mayGetRoom && !refusal.ExceedsWholeQuota {
		excuse = "old pods may make room"
	}
	r.reportOfPods(w, refusal.Cause, "its pods would be refused: "+w.overQuota.Error(), excuse)
}
