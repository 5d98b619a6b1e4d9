package apply

import (
	"context"
	"errors"
	"fmt"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/dynamic"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/diff"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// maxRaces bounds how often one write starts over. A rollout in progress rewrites its status several times a second.
const maxRaces = 20

type request func(context.Context, dynamic.ResourceInterface) (*unstructured.Unstructured, error)

// write is one request, worked out from an object's live state.
type write struct {
	action string
	// send is nil if there is nothing to write.
	send request
	// dryRun is send as a server dry run. It is set where there can be something to send that changes nothing.
	dryRun request
	// predict stands in for send in a client dry run.
	predict func() *unstructured.Unstructured
}

// planner works out a write. The live object is nil if there is none.
type planner func(live *unstructured.Unstructured) (write, error)

// converge makes the planned write. After a race or a fault it reads the object again, and plans anew.
func (w Writer) converge(object manifest.Object, live *unstructured.Unstructured, plan planner) (Result, error) {
	hide := w.run.Redactor().With(object.Unstructured, live)
	client := w.client(object, hide)
	var result Result
	// unanswered is the first write that failed in such a way that the server may yet have carried it out.
	var unanswered Result
	stale := false
	attempt := func(ctx context.Context) (err error) {
		if stale {
			if live, err = get(ctx, client, object.GetName()); err != nil {
				return err
			}
		}
		stale = true
		planned, err := plan(live)
		if err != nil {
			return err
		}
		result = Result{Actions: []string{planned.action}, Before: live, After: live}
		switch {
		case planned.send == nil:
		case w.DryRun == ClientDryRun:
			result.After = planned.predict()
		case ctx.Err() != nil:
			return ctx.Err()
		default:
			result.After, err = planned.send(ctx, client)
			if mayHaveLanded(ctx, err) && unanswered.Actions == nil {
				unanswered = result
			}
			err = w.withFieldsNamed(err, planned, object.Unstructured, live)
		}
		return err
	}
	err := w.retry(hide, func(ctx context.Context) error {
		err := attempt(ctx)
		for races := 0; races < maxRaces && raced(err, live); races++ {
			err = attempt(ctx)
		}
		return err
	})
	err = kube.During(w.run.Context(), err, "writing "+kube.RefOf(object.Unstructured).String())
	if err != nil && unanswered.Actions != nil && w.DryRun == "" && w.run.Context().Err() != nil {
		return w.settle(object, client, plan, unanswered, err)
	}
	if err != nil {
		return Result{}, err
	}
	if unanswered.Actions != nil && !result.Changed() {
		// Nothing was left to do, so the request that went unanswered had been carried out.
		result.Actions = unanswered.Actions
		result.Before = unanswered.Before
	}
	return result, nil
}

// mayHaveLanded reports whether a write that failed may have been carried out all the same.
func mayHaveLanded(ctx context.Context, err error) bool {
	if err == nil || apierrors.IsTooManyRequests(err) {
		return false
	}
	return kube.Transient(err) || ctx.Err() != nil
}

// raced reports whether a write lost to another: one to the same object, or to a quota that both count against.
func raced(err error, live *unstructured.Unstructured) bool {
	switch {
	case apierrors.IsConflict(err):
		return !FieldConflict(err)
	case live == nil:
		return apierrors.IsAlreadyExists(err) && !isNameTaken(err)
	}
	return apierrors.IsNotFound(err)
}

// ErrGone ends a write to an object that has to exist.
var ErrGone = progress.Errorf(progress.Superseded, "someone else has deleted it")

// Edit changes an existing object as edit changes a copy of it. If that changes nothing, nothing is written.
// edit may be called again, with a newer state.
func (w Writer) Edit(object manifest.Object, live *unstructured.Unstructured, action string, edit func(*unstructured.Unstructured) error) (Result, error) {
	return w.converge(object, live, func(live *unstructured.Unstructured) (write, error) {
		if live == nil {
			return write{}, ErrGone
		}
		edited := live.DeepCopy()
		if err := edit(edited); err != nil {
			return write{}, err
		}
		fields := diff.Changes(live, edited)
		if len(fields) == 0 {
			return write{action: Unchanged}, nil
		}
		// A merge patch replaces whole lists, so it must not land on any other state than the one that was edited.
		patch := stub(live)
		patch.SetResourceVersion(live.GetResourceVersion())
		for _, field := range fields {
			if err := unstructured.SetNestedField(patch.Object, field.In(edited), field...); err != nil {
				return write{}, err
			}
		}
		body, err := patch.MarshalJSON()
		return write{
			action:  action,
			send:    w.patching(object, types.MergePatchType, body),
			predict: func() *unstructured.Unstructured { return edited },
		}, err
	})
}

// ErrInDoubt is in the error of a write that may or may not have been carried out.
var ErrInDoubt = errors.New("a write may or may not have been carried out")

// settle finds out what became of a write that was still unanswered when the run ended, for the reason given.
func (w Writer) settle(object manifest.Object, client dynamic.ResourceInterface, plan planner, sent Result, reason error) (Result, error) {
	ctx, cancel := context.WithTimeout(context.WithoutCancel(w.run.Context()), kube.LastLookLimit)
	defer cancel()
	for races := 0; ; races++ {
		now, err := get(ctx, client, object.GetName())
		landed := false
		if err == nil {
			landed, err = carriedOut(ctx, client, plan, sent.Before, now)
		}
		switch {
		case err == nil && landed:
			return Result{Actions: sent.Actions, Before: sent.Before, After: now}, nil
		case err == nil:
			return Result{}, reason
		case races == maxRaces || !raced(err, now):
			w.warnOnce(object, "may or may not have been changed: the run ended before the server answered")
			return Result{}, inDoubt(reason)
		}
	}
}

// carriedOut reports whether nothing is left of the plan to do. A change alone could be someone else's.
func carriedOut(ctx context.Context, client dynamic.ResourceInterface, plan planner, before, now *unstructured.Unstructured) (bool, error) {
	left, err := plan(now)
	if isNameTaken(err) {
		return false, nil
	}
	if err != nil || left.send == nil {
		return err == nil, err
	}
	if left.dryRun == nil || !(Result{Before: before, After: now}).Changed() {
		return false, nil
	}
	again, err := left.dryRun(ctx, client)
	return err == nil && !Result{Before: now, After: again}.Changed(), err
}

// inDoubt takes the verdict out of a timeout, which would start a rollback from a state that is not known.
func inDoubt(reason error) error {
	err := fmt.Errorf("%w; %w", reason, ErrInDoubt)
	if progress.OutcomeOf(reason) != progress.TimedOut {
		return err
	}
	return &progress.Error{Outcome: progress.Errored, Cause: progress.ClusterUnreachable, Err: err}
}
