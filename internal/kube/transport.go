package kube

import (
	"bufio"
	"bytes"
	"context"
	"errors"
	"io"
	"net/http"
	"net/http/httptrace"
	"strings"
	"sync"
	"time"

	utilnet "k8s.io/apimachinery/pkg/util/net"
)

// defaultRequestTimeout is just above the API server's own limit, so only a hung connection reaches it.
const defaultRequestTimeout = 65 * time.Second

// errDropped replaces EOF and timeout errors, which client-go retries ten times and then reports as an empty watch.
// A load balancer without a backend gives those errors, and the outage would look like a quiet cluster.
var errDropped = errors.New("the connection was dropped")

type failOnDisconnectKey struct{}

// FailOnDisconnect makes a read fail as soon as its connection is dropped, where client-go would try again in silence.
func FailOnDisconnect(ctx context.Context) context.Context {
	return context.WithValue(ctx, failOnDisconnectKey{}, true)
}

// transport bounds every request but watches and followed logs, and reads the server's clock off the replies.
type transport struct {
	next           http.RoundTripper
	requestTimeout time.Duration
	runContext     func() context.Context
	// logsIn says that a command supplies the credentials.
	logsIn bool

	mu         sync.Mutex
	serverDate time.Time
	dateSeen   time.Time
}

func (t *transport) RoundTrip(request *http.Request) (*http.Response, error) {
	ctx, release := t.bound(request)
	response, err := t.send(request.WithContext(ctx))
	if err != nil {
		release()
		mustNotRetry := isWatch(request) || request.Context().Value(failOnDisconnectKey{}) != nil
		hungUp := mustNotRetry && utilnet.IsProbableEOF(err)
		watchTimedOut := isWatch(request) && utilnet.IsTimeout(err)
		if hungUp || watchTimedOut {
			return nil, errDropped
		}
		return nil, err
	}
	if date, err := http.ParseTime(response.Header.Get("Date")); err == nil {
		t.mu.Lock()
		t.serverDate = date
		t.dateSeen = time.Now()
		t.mu.Unlock()
	}
	// A search by labels covers kinds that the user never named, so their deprecation is of no interest.
	if request.URL.Query().Has("labelSelector") {
		response.Header.Del("Warning")
	}
	if response.StatusCode == http.StatusTooManyRequests {
		dropRetryAfter(response)
	}
	response.Body = releasingBody{response.Body, release}
	return response, nil
}

// send ends a request with its context even during a login, which client-go runs without one.
func (t *transport) send(request *http.Request) (*http.Response, error) {
	if !t.logsIn {
		return t.next.RoundTrip(request)
	}
	return abandon(request.Context(), func() (*http.Response, error) { return t.next.RoundTrip(request) })
}

// dropRetryAfter stops client-go from retrying for ten seconds when the 429 is about a conversion webhook, not load.
func dropRetryAfter(response *http.Response) {
	const statusSize = 4096
	body := bufio.NewReaderSize(response.Body, statusSize)
	if start, _ := body.Peek(statusSize); bytes.Contains(start, []byte(conversionFailure)) {
		response.Header.Del("Retry-After")
	}
	response.Body = struct {
		io.Reader
		io.Closer
	}{body, response.Body}
}

func (t *transport) bound(request *http.Request) (context.Context, context.CancelFunc) {
	ctx := request.Context()
	if ctx.Done() == nil {
		ctx = t.runContext()
	}
	if isWatch(request) || request.URL.Query().Get("follow") == "true" {
		return context.WithCancel(ctx)
	}
	return context.WithTimeout(ctx, t.requestTimeout)
}

func isWatch(request *http.Request) bool { return request.URL.Query().Get("watch") == "true" }

// Close ends the idle connections. It tries again later, since HTTP/2 lets go of a cancelled stream in the background
// and gives no sign of it.
func (c *Cluster) Close() {
	utilnet.CloseIdleConnectionsFor(c.transport.next)
	for _, delay := range []time.Duration{50 * time.Millisecond, time.Second} {
		time.AfterFunc(delay, func() { utilnet.CloseIdleConnectionsFor(c.transport.next) })
	}
}

// ServerTime is the API server's clock, up to a second behind. It is zero if the server sends no Date header.
func (c *Cluster) ServerTime() time.Time {
	c.transport.mu.Lock()
	defer c.transport.mu.Unlock()
	if c.transport.serverDate.IsZero() {
		return time.Time{}
	}
	return c.transport.serverDate.Add(time.Since(c.transport.dateSeen))
}

type releasingBody struct {
	io.ReadCloser
	release context.CancelFunc
}

func (b releasingBody) Close() error {
	defer b.release()
	return b.ReadCloser.Close()
}

// readAhead saves discovery a round trip: it sends the request for /apis right behind that for /api, where client-go
// would wait for the reply. The discovery cache makes one such pair of requests at a time.
type readAhead struct {
	next   http.RoundTripper
	groups func() (*http.Response, error)
}

func (r *readAhead) RoundTrip(request *http.Request) (*http.Response, error) {
	switch ctx := request.Context(); {
	case strings.HasSuffix(request.URL.Path, "/api"):
		ahead := request.Clone(ctx)
		ahead.URL = ahead.URL.JoinPath("../apis")
		groups := sync.OnceValues(func() (*http.Response, error) { return r.next.RoundTrip(ahead) })
		r.groups = groups
		// By then the login is done and the connection made, so that neither happens twice.
		onSent := func() { go func() { _, _ = groups() }() } //nolint:bodyclose // the request for /apis gets it
		request = request.WithContext(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteHeaders: onSent}))
	case strings.HasSuffix(request.URL.Path, "/apis") && r.groups != nil:
		defer func() { r.groups = nil }()
		return r.groups()
	}
	return r.next.RoundTrip(request)
}
