package plugin

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"os"
	"slices"
	"sync/atomic"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/crash"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/printers"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

const (
	// printTimeout is how long a run waits for its output to be read, before it goes on without waiting.
	printTimeout = time.Second
	// closeTimeout is how long an interrupted run waits for the rest of its output to be read.
	closeTimeout = 5 * time.Second
	// pipeTimeout is how long the reader of a named pipe still has, once the run's time is up.
	pipeTimeout = 2 * time.Second
	// maxBacklog is how many events may wait before log lines are dropped. Only those come without bound.
	maxBacklog = 10000
)

// writeQueue makes writes in the background, in order. A reader that is absent or has stopped reading must not hold up
// the run, its deadline or its Helm heartbeat.
type writeQueue struct {
	// idle is closed once all that was queued is done. Only then may err be read.
	idle chan struct{}
	err  error
}

func newWriteQueue() *writeQueue {
	q := &writeQueue{idle: make(chan struct{})}
	close(q.idle)
	return q
}

// add skips the write if an earlier one has failed.
func (q *writeQueue) add(write func() error) {
	previous, done := q.idle, make(chan struct{})
	q.idle = done
	go func() {
		defer close(done)
		if <-previous; q.err == nil {
			q.err = crash.Catch(write)
		}
	}()
}

func (q *writeQueue) drainsWithin(timeout time.Duration) bool {
	select {
	case <-q.idle:
		return true
	case <-time.After(timeout):
		return false
	}
}

// drains waits for the writes until stop is closed, and then for the timeout.
func (q *writeQueue) drains(stop <-chan struct{}, timeout time.Duration) bool {
	select {
	case <-q.idle:
		return true
	case <-stop:
		return q.drainsWithin(timeout)
	}
}

// queuedPrinter is the printer of stdout and stderr.
type queuedPrinter struct {
	*writeQueue
	printer     printers.Printer
	interrupted <-chan struct{}
	backlog     atomic.Int32
	dropped     int
}

func newQueuedPrinter(printer printers.Printer, interrupted <-chan struct{}) *queuedPrinter {
	return &queuedPrinter{writeQueue: newWriteQueue(), printer: printer, interrupted: interrupted}
}

// Print returns once the event is printed, unless the reader has fallen behind.
func (p *queuedPrinter) Print(event progress.Event) {
	if event.Type == progress.EventLog && p.backlog.Load() >= maxBacklog {
		p.dropped++
		return
	}
	keepsUp := p.backlog.Add(1) == 1
	p.add(func() error {
		p.printer.Print(event)
		p.backlog.Add(-1)
		return nil
	})
	if keepsUp {
		p.drainsWithin(printTimeout)
	}
}

// Close waits for the reader, who may be a person with a pager, until a signal comes.
func (p *queuedPrinter) Close() error {
	if !p.drains(p.interrupted, closeTimeout) {
		return nil // a warning could block on the same pipe
	}
	err := errors.Join(p.err, crash.Catch(p.printer.Close))
	if p.dropped > 0 {
		err = errors.Join(err, fmt.Errorf("%d log lines were left out, because the output was not being read", p.dropped))
	}
	return err
}

// isPipe leaves out our own streams, whose reader may be a person with a pager.
func isPipe(path string) bool {
	info, err := os.Stat(path)
	return err == nil && info.Mode()&fs.ModeNamedPipe != 0 && path != "/dev/stdout" && path != "/dev/stderr"
}

// pipe is a named pipe that a report or a recording goes to.
type pipe struct {
	*writeQueue
	path string
	// timeUp ends at --timeout or with a signal.
	timeUp context.Context
}

func newPipe(timeUp context.Context, path string) *pipe { return &pipe{newWriteQueue(), path, timeUp} }

func (p *pipe) wait() error {
	if !p.drains(p.timeUp.Done(), pipeTimeout) {
		return fmt.Errorf("gave up waiting for a reader of the pipe %s", p.path)
	}
	return p.err
}

// pipedReport is a report that goes to a pipe.
type pipedReport struct {
	*pipe
	report printers.Printer
}

func (r pipedReport) Print(event progress.Event) {
	if event.Type == progress.EventResult {
		r.add(func() error {
			r.report.Print(event)
			return r.report.Close()
		})
	}
}

func (r pipedReport) Close() error { return r.wait() }

// pipedRecording is a recording that goes to a pipe.
type pipedRecording struct {
	*pipe
	file *os.File
}

func openPipedRecording(timeUp context.Context, path string) *pipedRecording {
	r := &pipedRecording{pipe: newPipe(timeUp, path)}
	r.add(func() (err error) {
		r.file, err = os.OpenFile(path, os.O_WRONLY, 0)
		return err
	})
	return r
}

func (r *pipedRecording) Write(data []byte) (int, error) {
	data = slices.Clone(data)
	r.add(func() error {
		_, err := r.file.Write(data)
		return err
	})
	return len(data), nil
}

func (r *pipedRecording) Close() error {
	r.add(func() error { return r.file.Close() })
	if err := r.wait(); err != nil {
		return fmt.Errorf("cannot write the recording: %w", err)
	}
	return nil
}
