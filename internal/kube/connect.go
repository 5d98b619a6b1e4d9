// Package kube connects to an API server, and puts what goes wrong with that into plain words. It also holds what
// every client needs: [Retry] and [Poll], and readers for conditions and pod specs.
package kube

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/cli-runtime/pkg/resource"
	"k8s.io/client-go/discovery"
	"k8s.io/client-go/discovery/cached/memory"
	"k8s.io/client-go/dynamic"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/restmapper"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// LastLookLimit bounds a read that is made after the run's end, to tell how things stand.
const LastLookLimit = 3 * time.Second

// Cluster holds the clients for one API server. They share one connection.
type Cluster struct {
	// Config has no client-side rate limit, since the server has flow control of its own, and no overall
	// timeout, which would cut watches.
	Config  *rest.Config
	HTTP    *http.Client
	Dynamic dynamic.Interface
	Core    corev1client.CoreV1Interface
	// Unstructured is for requests that are built by hand, and whose replies may be of any kind.
	Unstructured rest.Interface
	Discovery    discovery.CachedDiscoveryInterface
	// Mapper knows short names too. Reset it after adding a CRD.
	Mapper meta.ResettableRESTMapper

	transport *transport
}

// Connect makes the clients and checks that the server answers. The server's warnings go to warn, each once.
// Requests that take no context of their own, as discovery's do, use the one that runContext gives at the time.
func Connect(runContext func() context.Context, config *rest.Config, warn func(string)) (*Cluster, error) {
	c := &Cluster{Config: rest.CopyConfig(config), transport: &transport{runContext: runContext, logsIn: config.ExecProvider != nil}}
	c.transport.requestTimeout = cmp.Or(max(0, config.Timeout), defaultRequestTimeout)
	c.Config.ContentConfig = rest.ContentConfig{}
	c.Config.QPS = -1
	c.Config.RateLimiter = nil
	c.Config.Timeout = 0
	c.Config.WarningHandler = &warnings{warn: warn}
	c.Config.WarningHandlerWithContext = nil
	if c.Config.UserAgent == "" {
		c.Config.UserAgent = "kubectl-rollout-watch"
	}
	if err := c.makeClients(); err != nil {
		return nil, fmt.Errorf("cannot use the cluster's connection settings: %w", err)
	}
	if err := c.loadDiscovery(runContext(), warn); err != nil {
		c.Close()
		return nil, err
	}
	return c, nil
}

func (c *Cluster) makeClients() (err error) {
	if c.transport.next, err = rest.TransportFor(c.Config); err != nil {
		return err
	}
	c.HTTP = &http.Client{Transport: c.transport}
	if c.Core, err = corev1client.NewForConfigAndClient(c.Config, c.HTTP); err != nil {
		return err
	}
	if c.Dynamic, err = dynamic.NewForConfigAndClient(c.Config, c.HTTP); err != nil {
		return err
	}
	anyKind := rest.CopyConfig(c.Config)
	anyKind.ContentConfig = resource.UnstructuredPlusDefaultContentConfig()
	if c.Unstructured, err = rest.UnversionedRESTClientForConfigAndClient(anyKind, c.HTTP); err != nil {
		return err
	}
	live, err := discovery.NewDiscoveryClientForConfigAndClient(c.Config, &http.Client{Transport: &readAhead{next: c.transport}})
	if err != nil {
		return err
	}
	c.Discovery = memory.NewMemCacheClient(live)
	mapper := restmapper.NewShortcutExpander(restmapper.NewDeferredDiscoveryRESTMapper(c.Discovery), c.Discovery, func(string) {})
	c.Mapper = mapper.(meta.ResettableRESTMapper)
	return nil
}

// With returns the same connection, with a dynamic client that is throttled by limiter, unless that is nil, and
// that sends the server's warnings to handler.
func (c *Cluster) With(limiter flowcontrol.RateLimiter, handler rest.WarningHandler) (_ *Cluster, err error) {
	derived := *c
	derived.Config = rest.CopyConfig(c.Config)
	derived.Config.RateLimiter = limiter
	derived.Config.WarningHandler = handler
	if derived.Dynamic, err = dynamic.NewForConfigAndClient(derived.Config, c.HTTP); err != nil {
		return nil, err
	}
	return &derived, nil
}

type warnings struct {
	warn func(string)
	seen sync.Map
}

func (w *warnings) HandleWarningHeader(code int, _, message string) {
	const miscellaneousPersistentWarning = 299
	if code != miscellaneousPersistentWarning || message == "" {
		return
	}
	if _, repeated := w.seen.LoadOrStore(message, true); !repeated {
		w.warn(message)
	}
}

// firstRequestTimeout bounds the wait for a server that has never answered.
const firstRequestTimeout = 8 * time.Second

// loadDiscovery fills the discovery cache, which nearly every run needs first anyway.
func (c *Cluster) loadDiscovery(ctx context.Context, warn func(string)) error {
	attempts, giveUp := context.WithCancelCause(ctx)
	defer giveUp(nil)
	var loggedIn atomic.Bool
	limit := time.AfterFunc(firstRequestTimeout, func() {
		if loggedIn.Load() {
			giveUp(context.DeadlineExceeded)
		} else {
			warn("still waiting for the login command " + c.Config.ExecProvider.Command)
		}
	})
	defer limit.Stop()
	if c.Config.ExecProvider == nil {
		loggedIn.Store(true)
	} else {
		// A login may wait for a person, so the server's time starts only when a connection is asked for.
		connecting := sync.OnceFunc(func() {
			limit.Reset(firstRequestTimeout)
			loggedIn.Store(true)
		})
		attempts = httptrace.WithClientTrace(attempts, &httptrace.ClientTrace{GetConn: func(string) { connecting() }})
	}
	var lastAnswer error
	retriable := func(err error) bool { return attempts.Err() == nil && Transient(err) }
	err := Retry(attempts, retriable, func(attempts context.Context) error {
		_, err := discovery.ToDiscoveryInterfaceWithContext(c.Discovery).ServerGroupsWithContext(attempts)
		lastAnswer = err
		if err != nil && attempts.Err() != nil {
			lastAnswer = context.Cause(attempts)
		}
		return err
	})
	switch {
	case err == nil:
		return nil
	case !loggedIn.Load() && progress.OutcomeOf(context.Cause(ctx)) == progress.TimedOut:
		return errored(progress.AccessDenied, "cannot log in to the cluster at %s: the login command had not ended when the time ran out", c.host())
	case ctx.Err() != nil && errors.Is(lastAnswer, context.Cause(ctx)):
		return During(ctx, lastAnswer, "connecting to the cluster at "+c.host())
	case apierrors.IsForbidden(lastAnswer):
		// Discovery drops the server's message, and says "unknown".
		return errored(progress.AccessDenied, "the cluster at %s forbids even listing its API groups; check your credentials, and whether you may impersonate", c.host())
	}
	return c.Explain(lastAnswer)
}
