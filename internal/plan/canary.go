package plan

import (
	"cmp"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"
	networkingv1 "k8s.io/api/networking/v1"
	policyv1 "k8s.io/api/policy/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/rand"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/annotation"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// CanaryLabel is on all that belongs to a canary. Its value is the canary's name.
const CanaryLabel = "rollout-watch/canary"

// AddCanaries puts a stage before each wave, which tries the new versions of that wave's workloads. A workload may
// well need the waves before it, so it cannot be tried any earlier.
func (p *Plan) AddCanaries() {
	var stages []*Stage
	canaries := map[string]*Stage{}
	for _, stage := range p.Stages {
		workloads := Filter(stage.Writes, func(step *Step) bool {
			return kinds.Restartable(step.Kind()) && step.Hook == nil && slices.Contains([]Action{Apply, Upgrade, Edit}, step.Action)
		})
		if len(workloads) > 0 {
			// The turns of a sequential wave share its name, and the first writes the configuration of all.
			if canaries[stage.Name] == nil {
				if stage.Record != nil {
					// A canary may write objects of the wave, which an ApplySet must cover by then.
					stages = append(stages, &Stage{Name: "record", Record: stage.Record})
					stage.Record = nil
				}
				canaries[stage.Name] = &Stage{Name: "canary"}
				stages = append(stages, canaries[stage.Name])
			}
			canaries[stage.Name].Tries = append(canaries[stage.Name].Tries, workloads...)
		}
		stages = append(stages, stage)
	}
	p.Stages = stages
}

// Behind lists the steps that write what a workload's pods need, directly or not.
func (p *Plan) Behind(workload *unstructured.Unstructured) (steps []*Step) {
	if p.support == nil {
		p.support = newSupport(objectsOf(p.Writes()))
	}
	for ref := range p.support.behind(workload) {
		if step := p.Find(ref); step != nil {
			steps = append(steps, step)
		}
	}
	slices.SortFunc(steps, func(a, b *Step) int { return cmp.Compare(a.Ref().String(), b.Ref().String()) })
	return steps
}

// MustBeAlone says why no second copy of a workload may run beside it, or returns nil.
func MustBeAlone(workload *unstructured.Unstructured) error {
	if kinds.GroupKindOf(workload) != kinds.Deployment {
		return fmt.Errorf("each pod of a %s has a place of its own", workload.GetKind())
	}
	spec := kinds.As[appsv1.Deployment](workload).Spec
	if spec.Strategy.Type == appsv1.RecreateDeploymentStrategyType {
		return errors.New("its strategy is Recreate, so two versions must never run at once")
	}
	pod := spec.Template.Spec
	for _, volume := range pod.Volumes {
		claim := volume.PersistentVolumeClaim
		writes := func(c corev1.Container) bool {
			return slices.ContainsFunc(c.VolumeMounts, func(m corev1.VolumeMount) bool { return m.Name == volume.Name && !m.ReadOnly }) ||
				slices.ContainsFunc(c.VolumeDevices, func(d corev1.VolumeDevice) bool { return d.Name == volume.Name })
		}
		if claim != nil && !claim.ReadOnly && slices.ContainsFunc(slices.Concat(pod.InitContainers, pod.Containers), writes) {
			return fmt.Errorf("it writes to the claim %q", claim.ClaimName)
		}
	}
	return nil
}

// A Canary is one trial pod of a Deployment's new version. It has a Deployment of its own, so that it is admitted and
// judged like the real ones.
type Canary struct {
	// Of is the step that writes the real Deployment, and PodLabels are those of its new pods.
	Of        *Step
	PodLabels map[string]string
	// Timer is a Job without pods that owns the rest. Once its deadline passes, the cluster deletes them all.
	Timer manifest.Object
	// Config holds copies of the ConfigMaps and Secrets that have yet to be written.
	Config     []manifest.Object
	Deployment manifest.Object
}

// CanaryLease is how long a canary outlives the run's last sign of life.
const CanaryLease = time.Minute

// NewCanary builds the canary of a Deployment as the run will leave it. config is what its pods read that is not in
// the cluster yet, and neighbours are the objects of its namespace that select pods.
func NewCanary(of *Step, next *unstructured.Unstructured, config, neighbours []*unstructured.Unstructured) (*Canary, error) {
	actual := kinds.As[appsv1.Deployment](next)
	const longestPrefix = 40
	name := strings.TrimRight(actual.Name[:min(len(actual.Name), longestPrefix)], "-.") + "-canary-" + rand.String(5)
	own := map[string]string{CanaryLabel: name}
	objectMeta := metav1.ObjectMeta{Name: name, Namespace: actual.Namespace, Labels: own}
	c := &Canary{Of: of, PodLabels: actual.Spec.Template.Labels}

	template := *actual.Spec.Template.DeepCopy()
	disguised, err := unselected(c.PodLabels, append(slices.Clone(neighbours), next))
	if err != nil {
		return nil, err
	}
	template.Labels = labels.Merge(disguised, own)
	pinLabels(&template.Spec, c.PodLabels)
	copies := map[progress.Ref]string{}
	for i, object := range config {
		duplicate := apply.CoreObject(kube.RefOf(object))
		duplicate.SetName(fmt.Sprint(name, "-", i))
		copies[kube.RefOf(object)] = duplicate.GetName()
		duplicate.SetLabels(own)
		for _, field := range []string{"type", "data", "binaryData", "stringData"} {
			if value, found := object.Object[field]; found {
				duplicate.Object[field] = value
			}
		}
		c.Config = append(c.Config, duplicate)
	}
	kube.VisitReferences(actual.Namespace, &template.Spec, func(reference kube.Reference, name *string) {
		*name = cmp.Or(copies[reference.Object], *name)
	})

	// A policy that admits the Deployment then admits the Job too.
	idle := corev1.PodTemplateSpec{ObjectMeta: metav1.ObjectMeta{Labels: template.Labels}, Spec: template.Spec}
	idle.Spec.RestartPolicy = corev1.RestartPolicyNever
	c.Timer = built(kinds.Job, &batchv1.Job{ObjectMeta: objectMeta, Spec: batchv1.JobSpec{
		Parallelism: new(int32(0)), Completions: new(int32(1)), Template: idle,
		ActiveDeadlineSeconds: new(int64(CanaryLease.Seconds())), TTLSecondsAfterFinished: new(int32(0)),
	}})
	objectMeta.Annotations = maps.Clone(actual.Annotations)
	maps.DeleteFunc(objectMeta.Annotations, func(key, _ string) bool {
		return !strings.HasPrefix(key, annotation.Prefix) || key == annotation.Prefix+"ready-when"
	})
	c.Deployment = built(kinds.Deployment, &appsv1.Deployment{ObjectMeta: objectMeta, Spec: appsv1.DeploymentSpec{
		Replicas: new(int32(1)), Selector: &metav1.LabelSelector{MatchLabels: own}, Template: template,
		MinReadySeconds: actual.Spec.MinReadySeconds, ProgressDeadlineSeconds: actual.Spec.ProgressDeadlineSeconds,
	}})
	return c, nil
}

func built(kind schema.GroupKind, object runtime.Object) manifest.Object {
	fields, _ := runtime.DefaultUnstructuredConverter.ToUnstructured(object) // a built-in type always converts
	resource := kinds.Of(kind).Resource
	mapping := &meta.RESTMapping{Resource: resource, GroupVersionKind: kind.WithVersion(resource.Version), Scope: meta.RESTScopeNamespace}
	result := manifest.Object{Unstructured: &unstructured.Unstructured{Object: fields}, Mapping: mapping}
	result.SetGroupVersionKind(mapping.GroupVersionKind)
	return result
}

// Needs lists the permissions that it takes to run the canary.
func (c *Canary) Needs() (needs []Need) {
	add := func(object manifest.Object, verbs ...string) {
		for _, verb := range verbs {
			needs = append(needs, (&Step{Object: object}).need(verb, "for the canary"))
		}
	}
	add(c.Timer, "create", "patch", "delete")
	add(c.Deployment, "create", "delete")
	for _, object := range c.Config {
		add(object, "create")
	}
	return needs
}

// unselected changes as few of a pod's labels as it takes for no Service, disruption budget or Deployment to select
// it. An autoscaler goes by its Deployment's selector. Other labels stay, since network policies and webhooks read them.
func unselected(actual labels.Set, neighbours []*unstructured.Unstructured) (labels.Set, error) {
	const disguise = "rollout-watch-canary"
	treatedOtherwise := func(changed labels.Set) int {
		return slices.IndexFunc(neighbours, func(object *unstructured.Unstructured) bool {
			return slices.ContainsFunc(policySelectors(object), func(s labels.Selector) bool { return s.Matches(actual) != s.Matches(changed) })
		})
	}
	current := maps.Clone(actual)
	for {
		i := slices.IndexFunc(neighbours, func(object *unstructured.Unstructured) bool { return podSelector(object).Matches(current) })
		if i < 0 {
			return current, nil
		}
		obstacle := fmt.Errorf("%s would count it among its pods", kube.RefOf(neighbours[i]).Title())
		requirements, _ := podSelector(neighbours[i]).Requirements()
		for _, requirement := range requirements {
			changed := labels.Merge(current, labels.Set{requirement.Key(): disguise})
			if requirement.Matches(changed) {
				delete(changed, requirement.Key())
			}
			if requirement.Matches(changed) || !current.Has(requirement.Key()) {
				continue
			}
			if policy := treatedOtherwise(changed); policy >= 0 {
				obstacle = fmt.Errorf("without the label %s, by which %s selects its pods, %s would treat it differently",
					requirement.Key(), kube.RefOf(neighbours[i]).Title(), kube.RefOf(neighbours[policy]).Title())
				continue
			}
			current, obstacle = changed, nil
			break
		}
		if obstacle != nil {
			return nil, obstacle
		}
	}
}

// podSelector selects the pods that an object sends traffic to, or counts as its own.
func podSelector(object *unstructured.Unstructured) labels.Selector {
	switch object.GetKind() {
	case "Service":
		if selector := kinds.As[corev1.Service](object).Spec.Selector; len(selector) > 0 {
			return labels.SelectorFromSet(selector)
		}
	case "Deployment", "PodDisruptionBudget":
		return selectorFrom(kinds.As[policyv1.PodDisruptionBudget](object).Spec.Selector)
	}
	return labels.Nothing()
}

// policySelectors lists all by which a NetworkPolicy tells pods apart.
func policySelectors(object *unstructured.Unstructured) (selectors []labels.Selector) {
	if object.GetKind() != "NetworkPolicy" {
		return nil
	}
	spec := kinds.As[networkingv1.NetworkPolicy](object).Spec
	peers := []networkingv1.NetworkPolicyPeer{{PodSelector: &spec.PodSelector}}
	for _, rule := range spec.Ingress {
		peers = append(peers, rule.From...)
	}
	for _, peer := range peers {
		selectors = append(selectors, selectorFrom(peer.PodSelector))
	}
	return selectors
}

func selectorFrom(spec *metav1.LabelSelector) labels.Selector {
	selector, err := metav1.LabelSelectorAsSelector(spec)
	if err != nil {
		return labels.Nothing()
	}
	return selector
}

// pinLabels gives the variables that read a label its real value.
func pinLabels(pod *corev1.PodSpec, actual map[string]string) {
	for _, container := range slices.Concat(pod.InitContainers, pod.Containers) {
		for i, variable := range container.Env {
			if variable.ValueFrom == nil || variable.ValueFrom.FieldRef == nil {
				continue
			}
			if key, readsLabel := strings.CutPrefix(variable.ValueFrom.FieldRef.FieldPath, "metadata.labels['"); readsLabel {
				container.Env[i] = corev1.EnvVar{Name: variable.Name, Value: actual[strings.TrimSuffix(key, "']")]}
			}
		}
	}
}
