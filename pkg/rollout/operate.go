package rollout

import (
	"cmp"
	"context"
	"maps"
	"math"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/execute"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/extract"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/plan"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/selection"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/session"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Restart replaces the pods of Deployments, StatefulSets and DaemonSets as kubectl rollout restart does, and
// watches them roll out.
func Restart(ctx context.Context, config *rest.Config, selection Selection, options ChangeOptions) (*progress.Result, error) {
	return operation{
		action:  "restart",
		manager: apply.RolloutManager,
		covers:  kinds.Restartable,
		step: func(_ apply.Writer, workload manifest.Object) (*plan.Step, error) {
			return plan.Restart(workload, options.ChangeCause)
		},
	}.run(ctx, config, selection, options)
}

// Scale sets the replica count of Deployments, StatefulSets and ReplicaSets, and watches until exactly that many
// pods are there and available.
func Scale(ctx context.Context, config *rest.Config, selection Selection, replicas int, options ChangeOptions) (*progress.Result, error) {
	scale := operation{
		action:  "scale",
		manager: plan.PlainManager,
		covers:  kinds.Scalable,
		step: func(_ apply.Writer, workload manifest.Object) (*plan.Step, error) {
			return plan.Scale(workload, int64(replicas))
		},
	}
	switch {
	case replicas < 0 || replicas > math.MaxInt32:
		scale.invalid = invalidf("--replicas must be a number of pods, but is %d", replicas)
	case options.ChangeCause != "":
		scale.invalid = invalidf("scaling makes no revision for --change-cause to describe")
	}
	return scale.run(ctx, config, selection, options)
}

// SetImage sets images of Deployments, StatefulSets and DaemonSets, and watches them roll out. The keys of images
// name containers, init containers included; "*" stands for all that are not named.
func SetImage(ctx context.Context, config *rest.Config, selection Selection, images map[string]string, options ChangeOptions) (*progress.Result, error) {
	setImage := operation{
		action:  "set-image",
		manager: plan.SetManager,
		covers:  kinds.Restartable,
		step: func(_ apply.Writer, workload manifest.Object) (*plan.Step, error) {
			return plan.SetImage(workload, images, options.ChangeCause)
		},
	}
	if len(images) == 0 {
		setImage.invalid = invalidf("name the new image as CONTAINER=IMAGE")
	}
	for _, container := range slices.Sorted(maps.Keys(images)) {
		if image := images[container]; image == "" || strings.ContainsAny(image, " \t\r\n") {
			setImage.invalid = invalidf("%q is no image for container %q", image, container)
		}
	}
	return setImage.run(ctx, config, selection, options)
}

// UndoOptions are the options of [Undo].
type UndoOptions struct {
	ChangeOptions

	// ToRevision is the revision to go back to. Zero is the one before the newest.
	ToRevision int64
	// ToLastGood goes back to the earlier revision that still has ready pods, instead. It changes nothing if the
	// newest has rolled out.
	ToLastGood bool
}

// Undo takes Deployments, StatefulSets and DaemonSets back to an earlier revision as kubectl rollout undo does,
// and watches them roll out.
func Undo(ctx context.Context, config *rest.Config, selection Selection, options UndoOptions) (*progress.Result, error) {
	to := options.ToRevision
	if options.ToLastGood {
		to = plan.LastGood
	}
	undo := operation{
		action:  "undo",
		manager: plan.PlainManager,
		covers:  kinds.Restartable,
		step: func(w apply.Writer, workload manifest.Object) (*plan.Step, error) {
			return plan.Undo(w, workload, to, options.ChangeCause)
		},
	}
	if options.ToRevision < 0 {
		undo.invalid = invalidf("--to-revision must not be negative, but is %d", options.ToRevision)
	}
	if options.ToLastGood && options.ToRevision != 0 {
		undo.invalid = invalidf("give --to-revision or --to-last-good, not both")
	}
	return undo.run(ctx, config, selection, options.ChangeOptions)
}

// DeleteOptions are the options of [Delete]. RollbackOnFailure and ChangeCause must not be set.
type DeleteOptions struct {
	ChangeOptions

	// IgnoreNotFound counts an object that does not exist as deleted. A selection with All implies it, as in kubectl.
	IgnoreNotFound bool
}

// Delete deletes objects of any kind, and watches until they and their pods are gone.
func Delete(ctx context.Context, config *rest.Config, selection Selection, options DeleteOptions) (*progress.Result, error) {
	deletion := operation{
		action:        "delete",
		ignoreMissing: options.IgnoreNotFound || selection.All,
		step: func(_ apply.Writer, object manifest.Object) (*plan.Step, error) {
			return plan.Deleting(object), nil
		},
	}
	if options.RollbackOnFailure || options.ChangeCause != "" {
		deletion.invalid = invalidf("a deletion cannot be rolled back, and leaves no history for a change cause")
	}
	return deletion.run(ctx, config, selection, options.ChangeOptions)
}

// operation is a change to objects that already exist.
type operation struct {
	action, manager string
	// invalid is what is wrong with the operation's own arguments, if anything.
	invalid error
	// covers says which kinds the operation works on. Nil is all.
	covers        func(schema.GroupKind) bool
	ignoreMissing bool
	step          func(w apply.Writer, live manifest.Object) (*plan.Step, error)
}

func (op operation) run(ctx context.Context, config *rest.Config, s Selection, options ChangeOptions) (*progress.Result, error) {
	return session.Run(ctx, options.sessionConfig(op.action), func(run *session.Session) session.Ending {
		writer, steps, err := op.steps(run, config, s, options)
		if err != nil {
			return session.Ending{Err: err}
		}
		p := plan.ForObjects(steps, options.Sequential)
		p.Back.Restore = options.RollbackOnFailure
		ending := execute.New(run, writer, p, options.executeOptions()).Run()
		if len(steps) == 0 {
			ending.Message, ending.NothingToWatch = "nothing to "+op.action, true
		}
		return ending
	})
}

func (op operation) steps(run *session.Session, config *rest.Config, s Selection, options ChangeOptions) (writer apply.Writer, steps []*plan.Step, err error) {
	if err := cmp.Or(op.invalid, options.validate()); err != nil {
		return writer, nil, err
	}
	finder, terms, err := s.connect(run, config, options.namespace(), forChanging)
	if err != nil {
		return writer, nil, err
	}
	if terms, err = op.covered(terms); err != nil {
		return writer, nil, err
	}
	objects, err := finder.Get(terms, op.ignoreMissing)
	if err != nil {
		return writer, nil, err
	}
	writer = options.writer(run, finder.Cluster, op.manager)
	for _, object := range objects {
		if _, err := extract.CheckAnnotations(object.Live); err != nil && op.covers != nil {
			return writer, nil, invalidf("%s %q: %w", strings.ToLower(object.Live.GetKind()), object.Live.GetName(), err)
		}
		step, err := op.step(writer, manifest.Object{Unstructured: object.Live, Mapping: object.Mapping, Source: object.Source})
		if err != nil {
			return writer, nil, err
		}
		steps = append(steps, step)
	}
	return writer, steps, nil
}

// covered drops the other kinds that a manifest or a bare selector brings along. Naming one is an error.
func (op operation) covered(terms []selection.Term) ([]selection.Term, error) {
	if op.covers == nil {
		return terms, nil
	}
	var kept []selection.Term
	for _, term := range terms {
		if op.covers(term.Kind()) {
			kept = append(kept, term)
		} else if !term.Implied && term.Manifest == nil {
			return nil, invalidf("%s does not work on a %s", op.action, term.Kind().Kind)
		}
	}
	if len(kept) == 0 {
		return nil, invalidf("the manifest has nothing that %s works on", op.action)
	}
	return kept, nil
}
