package verdict

import "time"

const (
	defaultDeadline    = 15 * time.Minute
	defaultStallLimit  = 10 * time.Minute
	defaultSettle      = 5 * time.Second
	defaultMaxRestarts = 2

	// refusalGrace outlasts a controller's retries at about 5s and 10s.
	refusalGrace = 11 * time.Second
	// configGrace leaves time for whatever supplies a Secret, and for the kubelet to notice.
	configGrace = 30 * time.Second
	// kubeletRetry is a little longer than the kubelet takes to try a failed pod again.
	kubeletRetry = 15 * time.Second
	// controllerGrace is how long a new custom resource waits for its first conditions.
	controllerGrace = 30 * time.Second
	// pullAllowance is the most that image pulls in flight add to the stall limit.
	pullAllowance = 10 * time.Minute
	// crashMemory is how long a container must run before the kubelet forgets its earlier crashes.
	crashMemory = 10 * time.Minute
	// crashRelevance is how far into a container's next run a tolerated crash says anything about it.
	crashRelevance = time.Minute
	// reportingLag is how late the news of a start or a freed quota can be.
	reportingLag = 3 * time.Second

	// lastLookLimit bounds the fresh read at the deadline.
	lastLookLimit = 3 * time.Second
	// explainLimit bounds the wait for a log, after a verdict.
	explainLimit = 4 * time.Second
	// minRollbackTime keeps a short --timeout from cutting off the way back.
	minRollbackTime = time.Minute
)

func valueOr[T any](value *T, fallback T) T {
	if value == nil {
		return fallback
	}
	return *value
}

func later(a, b time.Time) time.Time {
	if b.After(a) {
		return b
	}
	return a
}

// sooner treats the zero time as never.
func sooner(a, b time.Time) time.Time {
	if a.IsZero() || !b.IsZero() && b.Before(a) {
		return b
	}
	return a
}
