package kube

import (
	"context"
	"errors"
	"fmt"
	"testing"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

func TestDuringAddsTheActivityOnlyToTheBareTimeout(t *testing.T) {
	cause := progress.Errorf(progress.TimedOut, "timed out")
	ctx, cancel := context.WithCancelCause(t.Context())
	cancel(cause)
	for err, want := range map[error]string{
		cause: "timed out while reading",
		&progress.Error{Outcome: progress.TimedOut, Err: cause}: "timed out while reading",
		During(ctx, cause, "writing"):                           "timed out while writing",
		fmt.Errorf("%w, waiting for a pod", cause):              "timed out, waiting for a pod",
		errors.New("timed out"):                                 "timed out",
	} {
		if got := During(ctx, err, "reading").Error(); got != want {
			t.Errorf("got %q, want %q", got, want)
		}
	}
}
