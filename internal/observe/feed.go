package observe

import (
	"context"
	"sync"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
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
	changed(item object, deleted bool)
	// report is called for each error, and with nil after each list. It says whether the callers of refresh must go on waiting.
	report(err error) (keepWaiting bool)
	// refused is called for a permanent error, which ends the feed. It returns the error for the callers of refresh.
	refused(err error) error
}

// feed keeps a sink up to date by listing and watching, through any number of failures.
type feed struct {
	source
	sink sink
	// patience, if set, is how long the callers of refresh wait at most.
	patience time.Duration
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
	done := make(chan error, 2) // for the list and for the timer
	if f.patience > 0 {
		time.AfterFunc(f.patience, func() { done <- nil })
	}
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

// outcome reports whether the feed has stopped for good, and with which error.
func (f *feed) outcome() (ended bool, err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	return f.ended, f.endedWith
}

func (f *feed) run(ctx context.Context) {
	backoff := kube.NewBackoff()
	for mustList := true; ctx.Err() == nil; {
		attempt, cancel, waiting := f.begin(ctx)
		var err error
		if mustList || waiting > 0 {
			if err = f.relist(ctx); err == nil {
				f.release(waiting)
				waiting = 0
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
			if !f.sink.report(err) {
				f.release(waiting)
			}
			_ = kube.Sleep(ctx, backoff()) // the loop's condition sees the context end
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

// release ends the wait of the first callers of refresh.
func (f *feed) release(count int) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, waiter := range f.waiters[:count] {
		waiter <- nil
	}
	f.waiters = f.waiters[count:]
}

func (f *feed) end(err error) {
	f.mu.Lock()
	defer f.mu.Unlock()
	f.ended, f.endedWith = true, err
	for _, waiter := range f.waiters {
		waiter <- err
	}
}

func (f *feed) relist(ctx context.Context) error {
	options, widened, err := f.sink.relist(kube.FailOnDisconnect(ctx))
	if err != nil {
		return err
	}
	// Resume where the last watch stopped, in order to get the final state of objects that were deleted meanwhile.
	if !widened && f.options.ResourceVersion != "" && options.ResourceVersion != "" {
		options.ResourceVersion = f.options.ResourceVersion
	}
	f.options = options
	f.worked, f.failingSince = true, time.Time{}
	f.sink.report(nil)
	return nil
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
	case err != nil && !apierrors.HasStatusCause(err, "ClientWatchDecoding"):
		// A stream that has merely broken is opened again.
		return true, err
	case time.Since(began) < shortWatch:
		// The watch may never have worked, and only a list can tell.
		return listAfter(ctx, shortWatch/2)
	}
	return false, nil
}

// read lists the resource or, for a user who may not, gets each of the names, if there are any.
func (f *feed) read(ctx context.Context, options metav1.ListOptions, names []string, each func(page)) (version string, err error) {
	version, err = f.listAll(ctx, options, each)
	if !apierrors.IsForbidden(err) || len(names) == 0 {
		return version, err
	}
	found, failure := f.getEach(ctx, names)
	if apierrors.IsForbidden(failure) {
		return "", err
	}
	f.startPolling(err)
	each(found)
	return "", failure
}

// fallBackToPolling is for a user who may list but not watch. It fails if the server refuses lists as well.
func (f *feed) fallBackToPolling(ctx context.Context, refusal error) error {
	if err := f.relist(ctx); err != nil {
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
	options.Watch, options.AllowWatchBookmarks = true, true
	watcher, err := f.request(options).Watch(ctx)
	if err != nil {
		return err
	}
	defer watcher.Stop()
	for event := range watcher.ResultChan() {
		onEvent()
		item, ok := event.Object.(object)
		if !ok || event.Type == watch.Error {
			return apierrors.FromObject(event.Object)
		}
		f.options.ResourceVersion = item.GetResourceVersion()
		if event.Type != watch.Bookmark {
			f.sink.changed(item, event.Type == watch.Deleted)
		}
	}
	return nil
}

// listAfter pauses before the next list. A refresh ends the pause early.
func listAfter(ctx context.Context, pause time.Duration) (mustList bool, err error) {
	_ = kube.Sleep(ctx, pause)
	return true, nil
}
