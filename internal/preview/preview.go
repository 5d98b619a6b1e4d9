// Package preview says what a deploy would change, what that means, and what is foreseen to fail. kubectl's form and
// Helm's each make a [Plan] with dry runs of their own writes, and [Review] does the rest. Nothing is stored.
//
// A finding is a failure only if nothing in the plan, and nothing that the cluster does by itself, could fix it.
package preview

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"strings"
	"sync"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/crash"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/diff"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/registry"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/session"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Step is what a deploy would do to one object.
type Step struct {
	// Object is from the manifest, or else the live object that is pruned or kept.
	manifest.Object
	// Live is nil if there is none, and Applied is the manifest that it was last given, if that is known.
	Live, Applied *unstructured.Unstructured
	// Reply is the server's answer to the dry run. Without one, the manifest stands in for it.
	Reply *unstructured.Unstructured
	// Err is why the object could not be read, or why its dry run failed.
	Err error
	// Awaits names what must be written before the server can check this object in full.
	Awaits string
	// Excuse says what may end the refusal of its dry run, if only the planner can know.
	Excuse string

	// Action is empty for a write in place: the comparison decides it.
	Action progress.DiffAction
	Reason string
	// Hook names the event at which Helm creates the object.
	Hook string

	fields []diff.Field
}

// Plan is all that a deploy would do.
type Plan struct {
	Steps []*Step
	// Revision says why Helm would make a new revision, if it would.
	Revision string
}

// Options say how far a review goes.
type Options struct {
	// CheckImages asks the registries that the manifest names.
	CheckImages bool
	// Concurrency is how many workloads are checked at once.
	Concurrency int
}

// review is the work on one plan.
type review struct {
	Options
	run    *session.Session
	writer apply.Writer
	steps  []*Step
	byRef  map[progress.Ref]*Step
	// changing holds the steps that change something, by namespace and kind.
	changing map[place][]*Step
	// suppliers holds the steps that may make further objects.
	suppliers []*Step
	// formerNames maps a name that a reference changes to, to the name that it had.
	formerNames map[string]string

	objects memo[progress.Ref, *unstructured.Unstructured]
	lists   memo[place, []*unstructured.Unstructured]
	images  memo[pull, registry.Answer]
	nodes   func() ([]corev1.Node, error)

	mu   sync.Mutex
	diff progress.Diff
}

type place struct{ namespace, kind string }

// Review works out a plan's diff. It fails only if the run ends first.
func Review(run *session.Session, writer apply.Writer, plan Plan, options Options) (*progress.Diff, error) {
	r := &review{
		Options: options, run: run, writer: writer.ForPreflight(), steps: plan.Steps,
		byRef: make(map[progress.Ref]*Step, len(plan.Steps)), changing: map[place][]*Step{},
	}
	r.nodes = sync.OnceValues(r.readNodes)
	if plan.Revision != "" {
		r.diff.Changes = true
		r.diff.Effects = append(r.diff.Effects, progress.Effect{Type: progress.EffectRevision, Message: plan.Revision})
	}
	var workloads []*workload
	for _, step := range r.steps {
		for _, state := range []*unstructured.Unstructured{step.Unstructured, step.Live, step.Reply} {
			run.Redactor().AddObject(state)
		}
		step.compare()
		r.index(step)
	}
	r.formerNames = formerNames(r.steps)
	for _, step := range r.steps {
		r.describe(step)
		if w := workloadOf(step); w != nil {
			workloads = append(workloads, w)
			r.describeRollout(w)
		}
	}
	r.describeStaleConfig()

	for _, step := range r.steps {
		r.checkWrite(step)
	}
	crash.Parallel(options.Concurrency, len(workloads), func(i int) { r.checkWorkload(workloads[i]) })
	r.checkQuotas(workloads)
	r.checkServices()
	if err := context.Cause(run.Context()); err != nil {
		return nil, err
	}
	r.diff.Failures = sorted(r.diff.Failures)
	r.diff.Warnings = sorted(r.diff.Warnings)
	r.diff.NotChecked = sorted(r.diff.NotChecked)
	return &r.diff, nil
}

func (r *review) index(step *Step) {
	if other := r.byRef[step.ref()]; other == nil || other.leaves() {
		r.byRef[step.ref()] = step
	}
	if step.changes() {
		at := place{step.GetNamespace(), step.GetKind()}
		r.changing[at] = append(r.changing[at], step)
	}
	if step.maySupply() {
		r.suppliers = append(r.suppliers, step)
	}
}

func (s *Step) ref() progress.Ref { return kube.RefOf(s.Unstructured) }

func (s *Step) kind() schema.GroupKind { return s.GroupVersionKind().GroupKind() }

// after is the object as the deploy would leave it, as far as that is known.
func (s *Step) after() *unstructured.Unstructured { return cmp.Or(s.Reply, s.Unstructured) }

func (s *Step) changes() bool {
	return s.Action != progress.DiffUnchanged && s.Action != progress.DiffKept
}

func (s *Step) isNew() bool {
	return s.Action == progress.DiffCreated || s.Action == progress.DiffRecreated
}

func (s *Step) leaves() bool { return s.Action == progress.DiffPruned || s.Action == progress.DiffKept }

// Ending is how a run ends that only makes a diff.
func Ending(d *progress.Diff) session.Ending {
	ending := session.Ending{Diff: d, NothingToWatch: true, Message: tally(d)}
	if len(d.Failures) > 0 {
		ending.Err = &progress.Error{Outcome: progress.Failed, Cause: d.Failures[0].Cause, Err: errors.New(ending.Message)}
	}
	return ending
}

// Refusal is the error of a strict preflight, or nil if nothing is foreseen to fail. It warns of the other findings.
func Refusal(run *session.Session, d *progress.Diff) error {
	for _, warning := range d.Warnings {
		run.Warnf("%s", warning.Message)
	}
	for _, gap := range d.NotChecked {
		run.Warnf("not checked: %s", gap.Message)
	}
	if len(d.Failures) == 0 {
		return nil
	}
	text := "preflight failed, so nothing was changed:"
	for _, failure := range d.Failures {
		text += "\n" + failure.Message
	}
	return &progress.Error{Outcome: progress.Invalid, Cause: d.Failures[0].Cause, Err: errors.New(text)}
}

// tally sums a diff up, as in "1 changed, 2 unchanged; nothing is foreseen to fail".
func tally(d *progress.Diff) string {
	counts := map[progress.DiffAction]int{}
	for _, object := range d.Objects {
		counts[object.Action]++
	}
	var parts []string
	for _, action := range []progress.DiffAction{
		progress.DiffCreated, progress.DiffChanged, progress.DiffRecreated, progress.DiffPruned,
		progress.DiffKept, progress.DiffUnchanged, progress.DiffUnknown,
	} {
		if counts[action] > 0 {
			parts = append(parts, fmt.Sprintf("%d %s", counts[action], action))
		}
	}
	text := cmp.Or(strings.Join(parts, ", "), "no objects")
	if len(d.Failures) > 0 {
		text += "; " + counted(len(d.Failures), "failure") + " foreseen"
	} else {
		text += "; no failure foreseen"
	}
	if len(d.Warnings) > 0 {
		text += ", " + counted(len(d.Warnings), "warning")
	}
	if len(d.NotChecked) > 0 {
		text += fmt.Sprintf(", %d not checked", len(d.NotChecked))
	}
	return text
}

func counted(count int, noun string) string {
	if count == 1 {
		return "1 " + noun
	}
	return fmt.Sprintf("%d %ss", count, noun)
}

var (
	claimKind = schema.GroupKind{Kind: "PersistentVolumeClaim"}

	// resources are those that a review reads, by kind.
	resources = map[string]schema.GroupVersionResource{
		"ConfigMap":             corev1.SchemeGroupVersion.WithResource("configmaps"),
		"Node":                  corev1.SchemeGroupVersion.WithResource("nodes"),
		"PersistentVolume":      corev1.SchemeGroupVersion.WithResource("persistentvolumes"),
		"PersistentVolumeClaim": corev1.SchemeGroupVersion.WithResource("persistentvolumeclaims"),
		"Pod":                   corev1.SchemeGroupVersion.WithResource("pods"),
		"ResourceQuota":         corev1.SchemeGroupVersion.WithResource("resourcequotas"),
		"Secret":                corev1.SchemeGroupVersion.WithResource("secrets"),
		"ServiceAccount":        corev1.SchemeGroupVersion.WithResource("serviceaccounts"),
		"StorageClass":          storagev1.SchemeGroupVersion.WithResource("storageclasses"),
	}
)

// memo asks each question once, however many ask at a time.
type memo[K comparable, V any] struct {
	mu      sync.Mutex
	answers map[K]func() (V, error)
}

func (m *memo[K, V]) get(key K, ask func() (V, error)) (V, error) {
	m.mu.Lock()
	if m.answers == nil {
		m.answers = map[K]func() (V, error){}
	}
	if m.answers[key] == nil {
		m.answers[key] = sync.OnceValues(ask)
	}
	answer := m.answers[key]
	m.mu.Unlock()
	return answer()
}

// find gives an object as the new pods will meet it: from the plan, or else from the cluster. It is nil if there is none.
func (r *review) find(ref progress.Ref) (*unstructured.Unstructured, error) {
	if step := r.byRef[ref]; step != nil {
		return step.after(), nil
	}
	return r.objects.get(ref, func() (*unstructured.Unstructured, error) {
		object := manifest.Object{Unstructured: &unstructured.Unstructured{}, Mapping: &meta.RESTMapping{Resource: resources[ref.Kind]}}
		object.SetNamespace(ref.Namespace)
		object.SetName(ref.Name)
		return r.writer.Get(object)
	})
}

// list reads the live objects of a kind as their Go type.
func list[T any](r *review, kind, namespace string) ([]T, error) {
	objects, err := r.lists.get(place{namespace, kind}, func() ([]*unstructured.Unstructured, error) {
		return r.writer.Labelled(resources[kind], namespace, "")
	})
	typed := make([]T, len(objects))
	for i, object := range objects {
		typed[i] = kinds.As[T](object)
	}
	return typed, err
}

func (r *review) readNodes() ([]corev1.Node, error) { return list[corev1.Node](r, "Node", "") }
