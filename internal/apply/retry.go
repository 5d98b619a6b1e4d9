package apply

import (
	"context"
	"errors"
	"net"
	"net/http/httptrace"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/redact"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// grace is how long tidying up may go on after the run has ended.
const grace = 15 * time.Second

// Do makes a request of the caller's own as the writer makes its requests: it is repeated until it has a lasting
// answer or the run ends, and its error is cleaned and has an outcome.
func (w Writer) Do(request func(context.Context) error) error {
	return w.retry(w.run.Redactor(), request)
}

// Lingering returns a writer whose requests may outlast the run for a little while, to tidy up after it.
func (w Writer) Lingering() Writer {
	w.lingers = true
	return w
}

func (w Writer) retry(hide *redact.Redactor, request func(context.Context) error) error {
	tidied := func(ctx context.Context) error {
		err := request(ctx)
		if err != nil && ctx.Err() != nil {
			return kube.Unanswered(ctx, err)
		}
		err = tidy(err, hide)
		if w.impatient && apierrors.IsInternalError(err) {
			return errUnchecked
		}
		return err
	}
	err := w.retryDuringRun(tidied)
	run := w.run.Context()
	if err == nil || !w.lingers || run.Err() == nil {
		return err
	}
	ctx, cancel := context.WithDeadline(context.WithoutCancel(run), w.grace.endAfter(run))
	defer cancel()
	lateErr := kube.Retry(ctx, kube.Transient, droppingSilentConnections(tidied))
	if lateErr != nil && ctx.Err() != nil {
		return err
	}
	return w.classify(lateErr)
}

// retryDuringRun leaves a cluster that does not answer to the run, and itself waits for an admission webhook that is
// down, as a chart's own often is at first.
func (w Writer) retryDuringRun(request func(context.Context) error) error {
	request = w.showingInternalErrors(request)
	start := time.Now()
	// webhook is the answer to the latest try, if that was a webhook's failure.
	var webhook error
	patient := func(error) bool {
		if webhook == nil {
			return false
		}
		return w.WebhookPatience == 0 || time.Since(start) <= w.WebhookPatience
	}
	err := kube.Retry(w.run.Context(), patient, func(context.Context) error {
		webhook = nil
		err := w.run.Retry(func(ctx context.Context) error {
			err := request(ctx)
			if !webhookDown(err) {
				return err
			}
			// The cluster itself is well, and must not be reported as lost.
			webhook = err
			return nil
		})
		if webhook == nil {
			return err
		}
		if w.isNews("webhook") {
			w.run.Notef("Waiting for an admission webhook to answer: %v", webhook)
		}
		return webhook
	})
	if webhook == nil || progress.OutcomeOf(err) == progress.Interrupted {
		return w.classify(err)
	}
	return &progress.Error{Outcome: progress.Errored, Cause: progress.AdmissionUnavailable, Err: webhook}
}

// showingInternalErrors shows the server's words once its internal errors no longer look like a passing fault.
func (w Writer) showingInternalErrors(request func(context.Context) error) func(context.Context) error {
	const shownAt = 3
	count := 0
	return func(ctx context.Context) error {
		err := request(ctx)
		if !apierrors.IsInternalError(err) || webhookDown(err) {
			return err
		}
		count++
		if count == shownAt && w.isNews("internal error") {
			w.run.Warnf("the server keeps answering: %v", err)
		}
		return err
	}
}

func webhookDown(err error) bool {
	return apierrors.IsInternalError(err) && strings.Contains(originalText(err), "failed calling webhook")
}

// classify gives an error its outcome, if it has none.
func (w Writer) classify(err error) error {
	if _, classified := errors.AsType[*progress.Error](err); classified || err == nil {
		return err
	}
	if _, answered := errors.AsType[*apierrors.StatusError](err); answered && !Denied(err) {
		return &progress.Error{Outcome: progress.Invalid, Err: err}
	}
	return w.cluster.Explain(err)
}

// gracePeriod starts at the first request after the run, or its rollback, has ended.
type gracePeriod struct {
	mu       sync.Mutex
	runEnded <-chan struct{}
	end      time.Time
}

func (g *gracePeriod) endAfter(run context.Context) time.Time {
	g.mu.Lock()
	defer g.mu.Unlock()
	if run.Done() != g.runEnded {
		g.runEnded = run.Done()
		g.end = time.Now().Add(grace)
	}
	return g.end
}

// droppingSilentConnections closes the connection on which a request gets no answer, so that the next try opens a new
// one. HTTP/2 takes 45s to notice a connection that has died silently, which is longer than tidying up may take.
func droppingSilentConnections(request func(context.Context) error) func(context.Context) error {
	patience := kube.LastLookLimit
	return func(ctx context.Context) error {
		var used atomic.Pointer[net.Conn]
		trace := &httptrace.ClientTrace{GotConn: func(info httptrace.GotConnInfo) { used.Store(&info.Conn) }}
		try, cancel := context.WithTimeout(httptrace.WithClientTrace(ctx, trace), patience)
		defer cancel()
		err := request(try)
		if err == nil || try.Err() == nil || ctx.Err() != nil {
			return err
		}
		if connection := used.Load(); connection != nil {
			_ = (*connection).Close() // it is given up either way
		}
		// The server may only be slow.
		patience *= 2
		return context.DeadlineExceeded
	}
}

// overtime continues a run that has ended, and ends in its turn for the same reason.
type overtime struct {
	Run
	ctx context.Context
}

func (o overtime) Context() context.Context { return o.ctx }

func (o overtime) Retry(request func(context.Context) error) error {
	err := kube.Retry(o.ctx, kube.Transient, request)
	if err != nil && o.ctx.Err() != nil {
		return context.Cause(o.ctx)
	}
	return err
}

// inOvertime returns a writer for finishing a job of several steps after the run has ended. Unlike with
// [Writer.Lingering], its waits go on too.
func (w Writer) inOvertime(limit time.Duration) (Writer, context.CancelFunc) {
	ended := w.run.Context()
	ctx, stop := context.WithTimeoutCause(context.WithoutCancel(ended), limit, context.Cause(ended))
	return NewWriter(overtime{Run: w.run, ctx: ctx}, w.cluster, w.Options), stop
}
