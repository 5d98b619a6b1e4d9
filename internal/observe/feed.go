package observe

import (
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/watch"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
)

const (
	// idleTimeout is how long a watch may be silent before it counts as hung. Bookmarks come once a minute.
	idleTimeout = 75 * time.Second
	// shortWatch is a watch that ended so soon that it may never have worked.
	shortWatch   = time.Second
	pollInterval = time.Second
	// refusalTimeout is how long Forbidden and NotFound are retried. A restarted API server gives those until it has
	// loaded its roles and CRDs.
	refusalTimeout = 10 * time.Second
)

// sink selects a feed's objects and receives them. It is only called from the feed's goroutine.
type sink interface {
	// relist reads the present state. It gives the options to watch with, whose version is empty
	// if there is nothing to watch from, and says whether they select more than before.
	relist(ctx context.Context) (options metav1.ListOptions, widened bool, err error)
	changed(object runtime.Object, deleted bool)
	// failed is called for each error. It says whether the callers of refresh must go on waiting.
	failed(err error) (keepWaiting bool)
	// recovered is called after each successful list.
	recovered()
	// refused is called for a permanent error, which ends the feed. It returns the error for the callers of refresh.
	refused(err error) error
}

// feed keeps a sink up to date by listing and watching, through any number of failures.
type feed struct {
	source source
	sink   sink
	// startPolling is called with the reason why the feed cannot watch.
	startPolling func(error)

	mu        sync.Mutex
	waiters   []chan error
	interrupt context.CancelFunc
	ended     bool
	endedWith error

	// These belong to the feed's goroutine.
	options      metav1.ListOptions
	worked       bool
	polls        bool
	failingSince time.Time
}

// refresh asks for a new list. The channel receives once a list that began after this call has reached the sink.
func (f *feed) refresh() <-chan error {
	done := make(chan error, 1)
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.ended {
		done <- f.endedWith
		return done
	}
	f.waiters = append(f.waiters, done)
	if f.interrupt != nil {
		f.interrupt()
	}
	return done
}

// failure is the error that the feed ended with, if it has.
func (f *feed) failure() error {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.endedWith
}

// hasEnded reports whether the feed has stopped for good.
func (f *feed) hasEnded() bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.ended
}

func (f *feed) run(ctx context.Context) {
	backoff := kube.NewBackoff()
	for mustList := true; ctx.Err() == nil; {
		attempt, cancel, waiting := f.begin(ctx)
		var err error
		if mustList || waiting > 0 {
			if err = f.list(ctx); err == nil {
				f.release(waiting, nil)
			}
		}
		listFailed := err != nil
		if !listFailed {
			mustList, err = f.follow(attempt)
		}
		cancel()
		switch {
		case ctx.Err() != nil:
		case err == nil:
			backoff = kube.NewBackoff()
		case f.isFinal(err):
			f.end(f.sink.refused(err))
			return
		default:
			mustList = mustList || listFailed
			if !f.sink.failed(err) {
				f.release(waiting, nil)
			}
			_ = backoff.Wait(ctx) // the loop's condition sees the context end
		}
	}
	f.end(context.Cause(ctx))
}

// begin makes a context that the next refresh cancels, and counts those who wait for a list so far.
func (f *feed) begin(ctx context.Context) (context.Context, context.CancelFunc, int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	ctx, f.interrupt = context.WithCancel(ctx)
	return ctx, f.interrupt, len(f.waiters)
}

func (f *feed) release(count int, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	count = min(count, len(f.waiters))
	for _, waiter := range f.waiters[:count] {
		waiter <- err
	}
	f.waiters = f.waiters[count:]
}

func (f *feed) end(err error) {
	f.mu.Lock()
	f.ended = true
	f.endedWith = err
	count := len(f.waiters)
	f.mu.Unlock()
	f.release(count, err)
}

func (f *feed) list(ctx context.Context) error {
	options, widened, err := f.sink.relist(kube.FailOnDisconnect(ctx))
	if err != nil {
		return err
	}
	// Resume where the last watch stopped, in order to get the final state of objects that were deleted meanwhile.
	if !widened && f.options.ResourceVersion != "" && options.ResourceVersion != "" {
		options.ResourceVersion = f.options.ResourceVersion
	}
	f.options = options
	f.recovered()
	return nil
}

func (f *feed) recovered() {
	f.worked = true
	f.failingSince = time.Time{}
	f.sink.recovered()
}

func (f *feed) isFinal(err error) bool {
	if f.failingSince.IsZero() || !permanent(err) {
		f.failingSince = time.Now()
	}
	timedOut := !f.worked || time.Since(f.failingSince) > refusalTimeout
	return permanent(err) && timedOut
}

// permanent reports whether the server understood the request and will not do it.
func permanent(err error) bool {
	return apierrors.IsForbidden(err) || apierrors.IsNotFound(err) || apierrors.IsMethodNotSupported(err) || apierrors.IsBadRequest(err)
}

// follow passes on changes until the watch ends or ctx does. It says whether a list must come next.
func (f *feed) follow(ctx context.Context) (mustList bool, err error) {
	if f.polls || f.options.ResourceVersion == "" {
		return listAfter(ctx, pollInterval)
	}
	watching, stop := context.WithCancel(ctx)
	defer stop()
	silence := time.AfterFunc(idleTimeout, stop)
	defer silence.Stop()

	began := time.Now()
	err = f.receive(watching, func() { silence.Reset(idleTimeout) })
	switch {
	case ctx.Err() != nil:
		return false, nil
	case apierrors.IsResourceExpired(err) || apierrors.IsGone(err) || apierrors.IsTimeout(err):
		// The server no longer has our version or, after a restart, does not have it yet.
		f.options.ResourceVersion = ""
		return listAfter(ctx, shortWatch/10)
	case apierrors.IsForbidden(err) || apierrors.IsMethodNotSupported(err):
		return true, f.fallBackToPolling(ctx, err)
	case watching.Err() != nil:
		// A silent watch may be healthy. Only a list can tell whether the server is still there.
		return true, nil
	case err != nil:
		return true, err
	case time.Since(began) < shortWatch:
		// The watch may never have worked, and only a list can tell.
		return listAfter(ctx, shortWatch/2)
	}
	return false, nil
}

// fallBackToPolling is for a user who may list but not watch. It fails if the server refuses lists as well.
func (f *feed) fallBackToPolling(ctx context.Context, refusal error) error {
	if err := f.list(ctx); err != nil {
		if ctx.Err() != nil {
			return nil
		}
		return err
	}
	f.polls = true
	f.startPolling(refusal)
	return nil
}

func (f *feed) receive(ctx context.Context, onEvent func()) error {
	options := f.options
	options.AllowWatchBookmarks = true
	watcher, err := f.source.watch(ctx, options)
	if err != nil {
		return err
	}
	defer watcher.Stop()
	for event := range watcher.ResultChan() {
		onEvent()
		if event.Type == watch.Error {
			return streamError(event.Object)
		}
		if object, ok := event.Object.(metav1.Object); ok {
			f.options.ResourceVersion = object.GetResourceVersion()
		}
		if event.Type != watch.Bookmark {
			f.sink.changed(event.Object, event.Type == watch.Deleted)
		}
	}
	return nil
}

// streamError is the error that a watch ended with. It is nil for a broken stream, which is simply opened again.
func streamError(object runtime.Object) error {
	err := apierrors.FromObject(object)
	if apierrors.HasStatusCause(err, "ClientWatchDecoding") {
		return nil
	}
	return err
}

// listAfter pauses before the next list. A refresh ends the pause early.
func listAfter(ctx context.Context, pause time.Duration) (mustList bool, err error) {
	_ = kube.Sleep(ctx, pause)
	return true, nil
}
