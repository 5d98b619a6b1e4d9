package observe

import (
	"context"
	"fmt"
	"maps"
	"slices"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
)

const (
	maxLogStreams = 10
	// drainLimit is how long the last lines of a container that has ended may take to arrive.
	drainLimit = 2 * time.Second
)

// Follower streams containers' logs, across restarts.
type Follower struct {
	observer *Observer
	ctx      context.Context
	stop     context.CancelFunc
	streams  sync.WaitGroup

	mu         sync.Mutex
	containers map[containerKey]*followed
	open       int
	denied     bool
	crowded    sync.Once
}

type containerKey struct {
	pod  fact.UID
	name string
}

// followed is one container's log.
type followed struct {
	// title names the container as its lines do.
	title string
	// seen is the latest run that is known of, and read the latest whose log has been read to its end.
	seen, read int
	running    bool
	// done is closed when the stream ends, and nil if there is none.
	done chan struct{}
	// last is the time of the last line, by which repeats are dropped. It belongs to the stream.
	last time.Time
}

// NewFollower makes a follower, which must be closed.
func (o *Observer) NewFollower() *Follower {
	ctx, stop := context.WithCancel(o.ctx)
	return &Follower{observer: o, ctx: ctx, stop: stop, containers: map[containerKey]*followed{}}
}

// Follow passes the lines of the pod's containers to each, from another goroutine. Call it whenever the pod changes.
// Of a pod that is older than the run, only the end is shown.
func (f *Follower) Follow(pod *fact.Pod, old bool, each func(container, line string)) {
	f.mu.Lock()
	defer f.mu.Unlock()
	for _, c := range pod.Containers {
		hasLog := c.Running || c.Exit != nil
		if !hasLog || f.denied || f.ctx.Err() != nil {
			continue
		}
		key := containerKey{pod.UID, c.Name}
		if f.containers[key] == nil {
			f.containers[key] = &followed{title: "pod/" + pod.Ref.Name + "/" + c.Name, read: -1}
		}
		log := f.containers[key]
		log.seen, log.running = c.Restarts, c.Running
		switch {
		case log.done != nil || log.read >= log.seen:
		case f.open == maxLogStreams:
			f.crowded.Do(func() {
				f.streams.Go(func() {
					f.observer.listener.Warn(fmt.Sprintf("showing the logs of only %d containers at a time", maxLogStreams))
				})
			})
		default:
			f.open, log.done = f.open+1, make(chan struct{})
			f.streams.Go(func() { f.stream(pod, c.Name, log, old, each) })
		}
	}
}

func (f *Follower) stream(pod *fact.Pod, container string, log *followed, old bool, each func(container, line string)) {
	read := func(previous bool) error {
		options := &corev1.PodLogOptions{Container: container, Previous: previous, Follow: !previous}
		if old && log.last.IsZero() {
			options.TailLines = new(int64(f.observer.tail))
		}
		after := log.last
		return f.observer.readLog(f.ctx, pod.Ref.Namespace, pod.Ref.Name, options, func(at time.Time, line string) {
			if at.After(after) {
				log.last = at
				each(container, line)
			}
		})
	}
	var err error
	for f.next(log, err) {
		f.mu.Lock()
		run, skipped := log.seen, log.seen-log.read > 1 && !old
		f.mu.Unlock()
		if skipped {
			_ = read(true) // that run's log may be pruned already
		}
		err = retry(f.ctx, func() error { return read(false) })
		f.mu.Lock()
		log.read = run
		warn := apierrors.IsForbidden(err) && !f.denied
		f.denied = f.denied || warn
		f.mu.Unlock()
		if warn {
			f.observer.listener.Warn("cannot show logs: " + err.Error())
		}
	}
}

// next reports whether there is another run to read, and otherwise gives up the stream's place.
func (f *Follower) next(log *followed, err error) bool {
	f.mu.Lock()
	defer f.mu.Unlock()
	if err == nil && log.read < log.seen {
		return true
	}
	close(log.done)
	f.open, log.done = f.open-1, nil
	return false
}

// Close waits a moment for the last lines of containers that have ended, then ends all streams. It names the
// containers whose last lines it did not get.
func (f *Follower) Close() (cutShort []string) {
	draining := map[string]chan struct{}{}
	f.mu.Lock()
	for _, log := range f.containers {
		if log.done != nil && !log.running {
			draining[log.title] = log.done
		}
	}
	f.mu.Unlock()
	patience, cancel := context.WithTimeout(f.ctx, drainLimit)
	defer cancel()
	for _, title := range slices.Sorted(maps.Keys(draining)) {
		if !isClosedBy(patience, draining[title]) {
			cutShort = append(cutShort, title)
		}
	}
	f.mu.Lock()
	f.stop()
	f.mu.Unlock()
	f.streams.Wait()
	return cutShort
}

// isClosedBy waits for done until ctx ends. One that is closed already counts, even if ctx has ended too.
func isClosedBy(ctx context.Context, done <-chan struct{}) bool {
	select {
	case <-done:
	case <-ctx.Done():
	}
	select {
	case <-done:
		return true
	default:
		return false
	}
}
