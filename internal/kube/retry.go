package kube

import (
	"context"
	"time"

	"k8s.io/apimachinery/pkg/util/wait"
)

// Retry calls try until it succeeds, or fails with an error that retriable does not pick. It pauses as [NewBackoff]
// says, and returns the context's cause if that ends during a pause.
func Retry(ctx context.Context, retriable func(error) bool, try func(context.Context) error) error {
	return repeat(ctx, NewBackoff(), func(ctx context.Context) (bool, error) {
		err := try(ctx)
		if err != nil && retriable(err) {
			return false, nil
		}
		return true, err
	})
}

// Poll calls done at once, and then again until it reports true or fails. The pauses grow with the time that has
// passed, from 20ms to a second. It returns the context's cause if that ends during a pause.
func Poll(ctx context.Context, done func(context.Context) (bool, error)) error {
	start := time.Now()
	return repeat(ctx, func() time.Duration { return min(20*time.Millisecond+time.Since(start)/4, time.Second) }, done)
}

// PollEvery is [Poll] with pauses of one length.
func PollEvery(ctx context.Context, interval time.Duration, done func(context.Context) (bool, error)) error {
	return repeat(ctx, func() time.Duration { return interval }, done)
}

// repeat differs from wait.DelayFunc.Until in that it returns the context's cause, which holds the run's outcome.
func repeat(ctx context.Context, pause wait.DelayFunc, done func(context.Context) (bool, error)) error {
	for {
		if finished, err := done(ctx); finished || err != nil {
			return err
		}
		if err := Sleep(ctx, pause()); err != nil {
			return err
		}
	}
}

// Sleep pauses. It returns the context's cause if that ends first.
func Sleep(ctx context.Context, duration time.Duration) error {
	timer := time.NewTimer(duration)
	defer timer.Stop()
	select {
	case <-timer.C:
		return nil
	case <-ctx.Done():
		return context.Cause(ctx)
	}
}

// NewBackoff gives pauses that start at 100ms and double up to 2s. They stay short, so that a server that comes back
// is noticed at once.
func NewBackoff() wait.DelayFunc {
	return wait.Backoff{Duration: 100 * time.Millisecond, Factor: 2, Jitter: 0.2, Steps: 10, Cap: 2 * time.Second}.DelayFunc()
}
