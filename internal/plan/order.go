package plan

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	rbacv1 "k8s.io/api/rbac/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/utils/ptr"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/annotation"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// waveStages gives each wave a stage or, if sequential, each workload. Deleting goes the other way round.
func waveStages(steps []*Step, sequential bool) (stages []*Stage) {
	waves := wavesOf(steps)
	for _, number := range slices.Sorted(maps.Keys(waves)) {
		turns := [][]*Step{waves[number]}
		if sequential {
			turns = oneAtATime(waves[number])
		}
		for _, turn := range turns {
			stages = append(stages, &Stage{Name: fmt.Sprint("wave ", number), Writes: turn, Awaits: turn})
		}
	}
	if len(steps) > 0 && steps[0].Deletes() {
		slices.Reverse(stages)
	}
	return stages
}

// oneAtATime gives each workload a turn, in the order of the input. The other objects go with the first one, except
// those that have to follow all workloads, as webhooks do.
func oneAtATime(wave []*Step) [][]*Step {
	workloads := Filter(wave, (*Step).Judged)
	if len(workloads) < 2 {
		return [][]*Step{wave}
	}
	batches := byRank(wave)
	end := len(batches)
	for !slices.ContainsFunc(batches[end-1], (*Step).Judged) {
		end--
	}
	turns := [][]*Step{Filter(slices.Concat(batches[:end]...), func(step *Step) bool { return !step.Judged() || step == workloads[0] })}
	for _, workload := range workloads[1:] {
		turns = append(turns, []*Step{workload})
	}
	turns[len(turns)-1] = append(turns[len(turns)-1], slices.Concat(batches[end:]...)...)
	return turns
}

func (s *Step) wave() int { return annotation.Of(s.Unstructured).Wave }

func (s *Step) namesWave() bool {
	_, named := s.GetAnnotations()[annotation.Prefix+"wave"]
	return named
}

// wavesOf groups the steps by wave. One that names no wave is in wave 0, unless a lower wave needs it.
func wavesOf(steps []*Step) map[int][]*Step {
	numbers := map[*Step]int{}
	lowest := 0
	for _, step := range steps {
		numbers[step] = step.wave()
		lowest = min(lowest, numbers[step])
	}
	if lowest < 0 {
		bringForward(steps, numbers)
	}
	waves := map[int][]*Step{}
	for _, step := range steps {
		wave := numbers[step]
		foundation := step.Kind() == kinds.Namespace || step.Kind() == kinds.CRD
		if wave == 0 && foundation {
			// Nothing in a negative wave could be created without them.
			wave = lowest
		}
		waves[wave] = append(waves[wave], step)
	}
	return waves
}

// bringForward moves what a workload uses, directly or not, into that workload's wave.
func bringForward(steps []*Step, numbers map[*Step]int) {
	byRef := indexByRef(steps)
	needs := newSupport(objectsOf(steps))
	for _, step := range steps {
		wave := numbers[step]
		if wave >= 0 {
			continue
		}
		for ref := range needs.behind(step.Unstructured) {
			if used := byRef[ref]; used != nil && !used.namesWave() {
				numbers[used] = min(numbers[used], wave)
			}
		}
	}
}

// Misordered finds the steps that come before an object which they need, because that names a later wave.
func (p *Plan) Misordered() (failures []Failure) {
	later := map[progress.Ref]*Step{}
	for _, stage := range slices.Backward(p.Stages) {
		steps := Filter(stage.Writes, func(step *Step) bool { return step.Declared() && step.Hook == nil })
		for _, step := range steps {
			if err := p.tooEarly(step, later); err != nil {
				failures = append(failures, Failure{step, err})
			}
		}
		maps.Copy(later, indexByRef(steps))
	}
	return failures
}

func (p *Plan) tooEarly(step *Step, later map[progress.Ref]*Step) error {
	if len(later) == 0 {
		return nil
	}
	needed := later[progress.Ref{Kind: kinds.Namespace.Kind, Name: step.GetNamespace()}]
	if needed != nil && needed.Live != nil {
		needed = nil
	}
	if crd := p.DefinitionOf(step); needed == nil && step.AwaitsCRD && crd != nil {
		needed = later[crd.Ref()]
	}
	if needed != nil {
		return progress.Errorf(progress.Invalid, "it needs %s, which is in a later wave", needed.Label())
	}
	for _, ref := range usedByPods(step.Unstructured) {
		if used := later[ref]; used != nil && used.namesWave() && used.wave() > step.wave() {
			return progress.Errorf(progress.Invalid, "it uses %s, which is in a later wave; give that wave %d or lower", used.Label(), step.wave())
		}
	}
	return nil
}

func indexByRef(steps []*Step) map[progress.Ref]*Step {
	byRef := make(map[progress.Ref]*Step, len(steps))
	for _, step := range steps {
		byRef[step.Ref()] = step
	}
	return byRef
}

func objectsOf(steps []*Step) []*unstructured.Unstructured {
	objects := make([]*unstructured.Unstructured, len(steps))
	for i, step := range steps {
		objects[i] = step.Unstructured
	}
	return objects
}

// support maps an object to those without which it is of no use to a pod: a ServiceAccount to its pull secrets and
// bindings, a binding to its role, and a claim to its volume and class.
type support map[progress.Ref][]progress.Ref

func newSupport(objects []*unstructured.Unstructured) support {
	s := support{}
	for _, object := range objects {
		ref := kube.RefOf(object)
		if role, binds := roleOf(object); binds {
			s[ref] = append(s[ref], role)
			for _, subject := range kinds.As[rbacv1.RoleBinding](object).Subjects {
				if subject.Kind == rbacv1.ServiceAccountKind {
					account := progress.Ref{Kind: subject.Kind, Namespace: cmp.Or(subject.Namespace, ref.Namespace), Name: subject.Name}
					s[account] = append(s[account], ref)
				}
			}
		}
		switch kinds.GroupKindOf(object) {
		case kinds.ServiceAccount:
			for _, secret := range kinds.As[corev1.ServiceAccount](object).ImagePullSecrets {
				s[ref] = append(s[ref], progress.Ref{Kind: kinds.Secret.Kind, Namespace: ref.Namespace, Name: secret.Name})
			}
		case kinds.Claim:
			claim := kinds.As[corev1.PersistentVolumeClaim](object).Spec
			s[ref] = append(s[ref], progress.Ref{Kind: kinds.Volume.Kind, Name: claim.VolumeName},
				progress.Ref{Group: storagev1.GroupName, Kind: "StorageClass", Name: ptr.Deref(claim.StorageClassName, "")})
		}
	}
	return s
}

// behind names all that an object needs, directly or not.
func (s support) behind(object *unstructured.Unstructured) sets.Set[progress.Ref] {
	found := sets.New[progress.Ref]()
	for open := slices.Concat(usedByPods(object), s[kube.RefOf(object)]); len(open) > 0; open = open[1:] {
		if !found.Has(open[0]) {
			found.Insert(open[0])
			open = append(open, s[open[0]]...)
		}
	}
	return found
}

// usedByPods names the objects that a workload's pods name.
func usedByPods(workload *unstructured.Unstructured) (refs []progress.Ref) {
	spec, found := kube.PodSpecOf(workload)
	if !found {
		return nil
	}
	for _, reference := range kube.PodReferences(workload.GetNamespace(), spec) {
		refs = append(refs, reference.Object)
	}
	return append(refs,
		progress.Ref{Group: schedulingv1.GroupName, Kind: "PriorityClass", Name: spec.PriorityClassName},
		progress.Ref{Group: nodev1.GroupName, Kind: "RuntimeClass", Name: ptr.Deref(spec.RuntimeClassName, "")})
}

// roleOf names the role that a RoleBinding or ClusterRoleBinding grants.
func roleOf(binding *unstructured.Unstructured) (role progress.Ref, binds bool) {
	fields, binds, _ := unstructured.NestedStringMap(binding.Object, "roleRef")
	role = progress.Ref{Group: rbacv1.GroupName, Kind: fields["kind"], Name: fields["name"]}
	if role.Kind == "Role" {
		role.Namespace = binding.GetNamespace()
	}
	return role, binds && kinds.GroupKindOf(binding).Group == rbacv1.GroupName
}
