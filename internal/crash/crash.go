// Package crash turns a panic into an error of the run. A bug then ends like any run without a verdict: with exit
// code 5, with its reports, and with no Helm release left pending.
package crash

import (
	"context"
	"fmt"
	"path"
	"runtime"
	"strings"

	"golang.org/x/sync/errgroup"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

type handlerKey struct{}

// WithHandler returns a context that tells handle of the panics that [Recover] catches.
func WithHandler(ctx context.Context, handle func(error)) context.Context {
	return context.WithValue(ctx, handlerKey{}, handle)
}

// Recover is deferred first in every goroutine that has nobody to return an error to.
func Recover(ctx context.Context) {
	value := recover()
	if value == nil {
		return
	}
	handle, handled := ctx.Value(handlerKey{}).(func(error))
	if !handled {
		panic(value)
	}
	handle(errorFor(value))
}

// AsError is deferred in a function that can return a panic as its error.
func AsError(err *error) {
	if value := recover(); value != nil {
		*err = errorFor(value)
	}
}

// Catch returns the error of do, or else its panic.
func Catch(do func() error) (err error) {
	defer AsError(&err)
	return do()
}

// Parallel calls do with each index below count, in up to that many goroutines. It passes a panic on to the caller.
func Parallel(workers, count int, do func(i int)) {
	var group errgroup.Group
	group.SetLimit(workers)
	for i := range count {
		group.Go(func() (err error) {
			defer AsError(&err)
			do(i)
			return nil
		})
	}
	if err := group.Wait(); err != nil {
		panic(err)
	}
}

// Together calls the functions at the same time. It passes a panic on to the caller.
func Together(do ...func()) { Parallel(len(do), len(do), func(i int) { do[i]() }) }

// errorFor names the functions that led to a panic. It shows only the runtime's own messages, since any other value
// may quote a secret.
func errorFor(value any) error {
	if passedOn, ok := value.(*progress.Error); ok {
		return passedOn
	}
	what := fmt.Sprintf("a panic with a %T", value)
	if fault, ok := value.(runtime.Error); ok {
		what = fault.Error()
	}
	const ownFrames, shownFrames = 4, 8
	callers := make([]uintptr, shownFrames)
	frames := runtime.CallersFrames(callers[:runtime.Callers(ownFrames, callers)])
	var where strings.Builder
	for more := true; more; {
		var frame runtime.Frame
		frame, more = frames.Next()
		fmt.Fprintf(&where, "\n  %s (%s:%d)", path.Base(frame.Function), path.Base(frame.File), frame.Line)
	}
	return &progress.Error{Outcome: progress.Errored, Cause: progress.InternalError,
		Err: fmt.Errorf("no verdict: rollout-watch has a bug; please report it: %s (%s)%s", what, progress.InternalError, where.String())}
}
