package observe

import (
	"bufio"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/crash"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
)

const (
	maxLineLength = 4096
	// firstLines is how much is shown of the start of a long log.
	firstLines = 5
	// maxLogBytes bounds what is read of a few very long lines.
	maxLogBytes = 4 << 20
)

// logOf fetches the end of one run's log. For a run that has ended it also fetches the start, since a program that is
// given a bad flag prints its error first and then a page of usage.
func (o *Observer) logOf(ctx context.Context, namespace string, run fact.ContainerRun) (first, last []string, err error) {
	if o.tail == 0 {
		return nil, nil, nil
	}
	wanted := o.tail
	if run.Ended() {
		// One line more tells whether the start is among them.
		wanted += firstLines + 1
	}
	last, err = o.linesOf(ctx, namespace, run, corev1.PodLogOptions{TailLines: new(int64(wanted)), LimitBytes: new(int64(maxLogBytes))})
	if wholeLog := len(last) < wanted; wholeLog || !run.Ended() {
		return nil, last, err
	}
	// The start is optional, so an error in reading it is ignored.
	first, _ = o.linesOf(ctx, namespace, run, corev1.PodLogOptions{LimitBytes: new(int64(firstLines * maxLineLength))})
	return first[:min(len(first), firstLines)], last[len(last)-o.tail:], nil
}

// linesOf reads a part of one run's log. The kubelet only knows "current" and "previous", and the container may
// restart at any moment, so the lines' own times must show that they belong to that run.
func (o *Observer) linesOf(ctx context.Context, namespace string, run fact.ContainerRun, options corev1.PodLogOptions) ([]string, error) {
	options.Container = run.Container
	var otherRun []string
	for _, previous := range []bool{false, true} {
		var lines []string
		var first time.Time
		options.Previous = previous
		err := o.readLog(ctx, namespace, run.Pod, &options, func(at time.Time, line string) {
			if lines = append(lines, line); first.IsZero() {
				first = at
			}
		})
		// The runtime notes a start only after the process has begun to write, and its times are cut to seconds.
		sinceStart := len(lines) > 0 && first.Unix() >= run.Started-1
		ofThisRun := sinceStart && first.Unix() <= run.Finished+1
		switch {
		case err != nil && !previous:
			return nil, err
		case !run.Ended() || ofThisRun:
			return lines, nil
		case sinceStart, len(lines) > 0 && !previous:
			otherRun = lines
		}
	}
	// A node that reports late may have pruned that run already. The log of a later crash will do.
	return otherRun, nil
}

// readLog passes on each line of a log, with the time at which the node received it.
func (o *Observer) readLog(ctx context.Context, namespace, pod string, options *corev1.PodLogOptions, each func(time.Time, string)) error {
	options.Timestamps = true
	body, err := o.cluster.Core.Pods(namespace).GetLogs(pod, options).Stream(ctx)
	if err != nil {
		return err
	}
	defer func() { _ = body.Close() }() // nothing is written to it
	for reader := bufio.NewReaderSize(body, maxLineLength); ; {
		// The transport buffers megabytes of a busy log, and would return them all before it notices the cancellation.
		if ctx.Err() != nil {
			return ctx.Err()
		}
		line, err := readLine(reader)
		// A line without a time is the kubelet's own, such as "unable to retrieve container logs".
		stamp, text, _ := strings.Cut(line, " ")
		if at, unstamped := time.Parse(time.RFC3339Nano, stamp); unstamped == nil {
			each(at, strings.ToValidUTF8(text, "\uFFFD"))
		}
		if errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
	}
}

// readLine reads a line, and keeps only as much of it as fits the reader's buffer.
func readLine(reader *bufio.Reader) (string, error) {
	start, cut, err := reader.ReadLine()
	line := string(start)
	if cut {
		line += "..."
	}
	for cut && err == nil {
		_, cut, err = reader.ReadLine()
	}
	return line, err
}

const (
	maxLogStreams = 10
	// drainTimeout is how long the last lines of a container that has ended may take to arrive.
	drainTimeout  = 2 * time.Second
	drainInterval = 10 * time.Millisecond
)

var limitWarning = fmt.Sprintf("showing the logs of only %d containers at a time", maxLogStreams)

// Follower streams containers' logs, across restarts.
type Follower struct {
	observer *Observer
	ctx      context.Context
	stop     context.CancelFunc
	streams  sync.WaitGroup

	mu          sync.Mutex
	containers  map[containerKey]*followed
	open        int
	denied      bool
	warnOfLimit sync.Once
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
	// running is about the container, and streaming says that a goroutine is reading its log.
	running, streaming bool
	// last is the time of the last line, so that no line is shown twice. Only the stream's goroutine uses it.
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
		if !hasLog || f.ctx.Err() != nil {
			continue
		}
		key := containerKey{pod.UID, c.Name}
		if f.containers[key] == nil {
			f.containers[key] = &followed{title: "pod/" + pod.Ref.Name + "/" + c.Name, read: -1}
		}
		log := f.containers[key]
		log.seen, log.running = c.Restarts, c.Running
		switch {
		case log.streaming || log.read >= log.seen || f.denied:
		case f.open == maxLogStreams:
			f.warnOfLimit.Do(func() {
				// The caller may hold a lock that the warning needs.
				f.streams.Go(func() { f.observer.listener.Warn(limitWarning) })
			})
		default:
			f.open, log.streaming = f.open+1, true
			f.streams.Go(func() {
				defer crash.Recover(f.observer.ctx)
				f.stream(pod, c.Name, log, old, each)
			})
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
	// Only this goroutine changes log.read.
	for run, more := f.next(log, log.read, nil); more; {
		if hasSkippedARun := run-log.read > 1; hasSkippedARun && !old {
			_ = read(true) // that run's log may be pruned already
		}
		err := retry(f.ctx, func() error { return read(false) })
		if apierrors.IsForbidden(err) {
			f.observer.warnOnce("logs", "cannot show logs: "+err.Error())
		}
		run, more = f.next(log, run, err)
	}
}

// next notes that a run has been read, and gives the one to read next. Without one, it marks the stream as ended.
func (f *Follower) next(log *followed, read int, err error) (run int, more bool) {
	f.mu.Lock()
	defer f.mu.Unlock()
	log.read = read
	f.denied = f.denied || apierrors.IsForbidden(err)
	if log.streaming = err == nil && read < log.seen; !log.streaming {
		f.open--
	}
	return log.seen, log.streaming
}

// Close waits a moment for the last lines of containers that have ended, then ends all streams. It names the
// containers whose last lines it did not get. Follow must not be called any more.
func (f *Follower) Close() (incomplete []string) {
	limit, cancel := context.WithTimeout(f.ctx, drainTimeout)
	defer cancel()
	_ = kube.PollEvery(limit, drainInterval, func(context.Context) (bool, error) {
		f.mu.Lock()
		defer f.mu.Unlock()
		incomplete = nil
		for _, log := range f.containers {
			if log.streaming && !log.running {
				incomplete = append(incomplete, log.title)
			}
		}
		return len(incomplete) == 0, nil
	})
	f.stop()
	f.streams.Wait()
	slices.Sort(incomplete)
	return incomplete
}
