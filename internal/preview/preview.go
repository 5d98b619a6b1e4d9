// Package preview says what a plan would change, what that means, and what is foreseen to fail. The executor tries each
// write as a dry run, and [Review] does the rest. Nothing is stored.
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
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/crash"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/diff"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/lookup"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/plan"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/session"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Step is a step of the plan, and what its dry run has come to.
type Step struct {
	*plan.Step
	// Reply is the server's answer to the dry run. Without one, the manifest stands in for it.
	Reply *unstructured.Unstructured
	// Err is why the object could not be read, or why its dry run failed.
	Err error
	// Awaits names what must be written before the server can check this object in full.
	Awaits string
	// Excuse says what may end the refusal of its dry run, if only the executor can know.
	Excuse string

	// Outcome is empty for a write in place: the comparison decides it.
	Outcome progress.DiffAction
	Reason  string

	fields []diff.Field
}

// review is the work on one plan.
type review struct {
	run     *session.Session
	writer  apply.Writer
	cluster *lookup.Cache
	steps   []*Step
	byRef   map[progress.Ref]*Step
	// changing holds the steps that change something, by namespace and kind.
	changing map[place][]*Step
	nodes    func() ([]corev1.Node, error)
	// pulls holds the registries' answers. It is nil if they are not to be asked.
	pulls *sync.Map

	mu   sync.Mutex
	diff progress.Diff
}

type place struct{ namespace, kind string }

// Review works out the diff of a plan's steps. checkImages asks the registries that they name. It fails only if the run
// ends first.
func Review(run *session.Session, writer apply.Writer, cluster *lookup.Cache, steps []*Step, checkImages bool, concurrency int) (*progress.Diff, error) {
	r := &review{run: run, writer: writer, cluster: cluster, steps: steps, byRef: map[progress.Ref]*Step{}, changing: map[place][]*Step{}}
	r.nodes = sync.OnceValues(func() ([]corev1.Node, error) {
		return lookup.ListAs[corev1.Node](cluster, "", schema.GroupKind{Kind: "Node"})
	})
	if checkImages {
		r.pulls = &sync.Map{}
	}
	for _, step := range steps {
		for _, state := range []*unstructured.Unstructured{step.Unstructured, step.Live, step.Reply} {
			run.Redactor().AddObject(state)
		}
		step.compare()
		r.index(step)
	}
	var workloads []*workload
	former := formerNames(steps)
	for _, step := range steps {
		r.describe(step, former[step.GetName()])
		r.checkWrite(step)
		if w := workloadOf(step); w != nil {
			workloads = append(workloads, w)
			r.describeRollout(w)
		}
	}
	r.describeStaleConfig()
	r.checkServices()
	crash.Parallel(concurrency, len(workloads), func(i int) { r.checkWorkload(workloads[i]) })
	r.checkQuotas(workloads)

	r.diff.Failures = sorted(r.diff.Failures)
	r.diff.Warnings = sorted(r.diff.Warnings)
	r.diff.NotChecked = sorted(r.diff.NotChecked)
	return &r.diff, context.Cause(run.Context())
}

func (r *review) index(step *Step) {
	if other := r.byRef[step.Ref()]; other == nil || other.leaves() {
		r.byRef[step.Ref()] = step
	}
	if step.changes() {
		at := place{step.GetNamespace(), step.GetKind()}
		r.changing[at] = append(r.changing[at], step)
	}
}

// after is the object as the deploy would leave it, as far as that is known.
func (s *Step) after() *unstructured.Unstructured { return cmp.Or(s.Reply, s.Unstructured) }

func (s *Step) changes() bool {
	return s.Outcome != progress.DiffUnchanged && s.Outcome != progress.DiffKept
}

func (s *Step) isNew() bool {
	return s.Outcome == progress.DiffCreated || s.Outcome == progress.DiffRecreated
}

func (s *Step) leaves() bool {
	return s.Outcome == progress.DiffPruned || s.Outcome == progress.DiffKept
}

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

// find gives an object as the new pods will meet it: from the plan, or else from the cluster. It is nil if there is none.
func (r *review) find(ref progress.Ref) (*unstructured.Unstructured, error) {
	if step := r.byRef[ref]; step != nil {
		return step.after(), nil
	}
	return r.cluster.Get(ref)
}
