package kube

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"slices"
	"strings"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// During adds what the run was doing, as in "reading the input", to an error that is its deadline and nothing more.
// Any other error passes as it is.
func During(ctx context.Context, err error, activity string) error {
	cause := context.Cause(ctx)
	if err == nil || progress.OutcomeOf(cause) != progress.TimedOut || err.Error() != cause.Error() {
		return err
	}
	return &progress.Error{Outcome: progress.TimedOut, Err: timeout{cause, activity}}
}

// Abandonable runs work that cannot be cancelled. If the context ends first, the work is left to end by itself.
func Abandonable[T any](ctx context.Context, activity string, work func() (T, error)) (T, error) {
	var value, none T
	done := make(chan error, 1)
	go func() {
		var err error
		value, err = work()
		done <- err
	}()
	select {
	case err := <-done:
		if ctx.Err() == nil {
			return value, err
		}
	case <-ctx.Done():
	}
	return none, During(ctx, context.Cause(ctx), activity)
}

type timeout struct {
	cause    error
	activity string
}

func (t timeout) Error() string {
	text := t.cause.Error()
	what, _, _ := strings.Cut(text, ";")
	return what + " while " + t.activity + text[len(what):]
}

func (t timeout) Unwrap() error { return t.cause }

// Unanswered is the error of a request that the context's end has cut off. At the deadline it names the request.
func Unanswered(ctx context.Context, err error) error {
	cause := context.Cause(ctx)
	if _, named := errors.AsType[timeout](err); named {
		return err
	}
	request, sent := errors.AsType[*url.Error](err)
	if !sent {
		return cause
	}
	address, err := url.Parse(request.URL)
	if err != nil {
		return cause
	}
	verb := verbs[strings.ToUpper(request.Op)]
	if address.Query().Has("dryRun") {
		verb = "check a write to"
	}
	return During(ctx, cause, fmt.Sprintf("waiting for the server to %s %s", verb, subjectOf(address.Path)))
}

var verbs = map[string]string{"GET": "read", "POST": "create", "PUT": "update", "PATCH": "patch", "DELETE": "delete"}

// subjectOf shortens a request's path to its resource and name, as in "deployments/web".
func subjectOf(path string) string {
	steps := strings.Split(path, "/")
	if i := slices.Index(steps, "apis"); i >= 0 {
		steps = steps[min(i+3, len(steps)):]
	} else if i := slices.Index(steps, "api"); i >= 0 {
		steps = steps[min(i+2, len(steps)):]
	}
	if len(steps) > 2 && steps[0] == "namespaces" {
		steps = steps[2:]
	}
	if len(steps) == 0 {
		return "its list of APIs"
	}
	return strings.Join(steps, "/")
}
