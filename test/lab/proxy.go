//go:build e2e

package lab

import (
	"context"
	"encoding/pem"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"slices"
	"sync"
	"sync/atomic"

	"k8s.io/client-go/rest"
	clientcmdapi "k8s.io/client-go/tools/clientcmd/api"
)

// Proxy stands on loopback between the plugin and the API server, and misbehaves on request.
type Proxy struct {
	server   *httptest.Server
	upstream http.Handler
	down     atomic.Bool

	mu      sync.Mutex
	faults  []*Fault
	watches map[*watch]bool
}

// Proxied is the same namespace and folder, reached through a new proxy.
func (ns *Namespace) Proxied() (*Namespace, *Proxy) {
	ns.t.Helper()
	config := ns.RESTConfig()
	target, err := url.Parse(config.Host)
	ns.must(err)
	transport, err := rest.TransportFor(config)
	ns.must(err)
	silent := log.New(io.Discard, "", 0)

	p := &Proxy{watches: map[*watch]bool{}}
	p.upstream = &httputil.ReverseProxy{
		Rewrite: func(r *httputil.ProxyRequest) { r.SetURL(target) }, Transport: transport, FlushInterval: -1, ErrorLog: silent,
	}
	p.server = httptest.NewUnstartedServer(http.HandlerFunc(p.serve))
	p.server.EnableHTTP2, p.server.Config.ErrorLog = true, silent
	p.server.Listener = listener{p.server.Listener, &p.down}
	p.server.StartTLS()
	ns.t.Cleanup(func() {
		p.Down()
		p.server.Close()
	})
	return ns.Reconfigured(func(cluster *clientcmdapi.Cluster, _ *clientcmdapi.AuthInfo) {
		cluster.Server, cluster.CertificateAuthorityData = p.server.URL, CertificateOf(p.server)
	}), p
}

// CertificateOf is the PEM certificate by which a client trusts a test's TLS server.
func CertificateOf(server *httptest.Server) []byte {
	return pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: server.Certificate().Raw})
}

// Down drops every connection, present and future, until Up.
func (p *Proxy) Down() {
	p.down.Store(true)
	p.server.CloseClientConnections()
}

// Up ends Down.
func (p *Proxy) Up() { p.down.Store(false) }

// Inject passes requests through a fault, until the returned function is called.
func (p *Proxy) Inject(fault Fault) (remove func()) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.faults = append(p.faults, &fault)
	return func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		p.faults = slices.DeleteFunc(p.faults, func(f *Fault) bool { return f == &fault })
	}
}

// Watches counts the open watches.
func (p *Proxy) Watches() int { return p.eachWatch(func(*watch) {}) }

// CloseWatches ends the open watches cleanly, as the server does every few minutes.
func (p *Proxy) CloseWatches() { p.eachWatch(func(w *watch) { w.end() }) }

// HangWatches makes the open watches silent for good, on a connection that still answers pings.
func (p *Proxy) HangWatches() { p.eachWatch(func(w *watch) { w.hung.Store(true) }) }

func (p *Proxy) eachWatch(do func(*watch)) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	for w := range p.watches {
		do(w)
	}
	return len(p.watches)
}

func (p *Proxy) serve(w http.ResponseWriter, r *http.Request) {
	handler := p.forward
	p.mu.Lock()
	for _, fault := range p.faults {
		next, apply := handler, *fault
		handler = func(w http.ResponseWriter, r *http.Request) { apply(w, r, next) }
	}
	p.mu.Unlock()
	handler(w, r)
}

func (p *Proxy) forward(w http.ResponseWriter, r *http.Request) {
	if !IsWatch(r) {
		p.upstream.ServeHTTP(w, r)
		return
	}
	// Without the server's values in the context, ReverseProxy ends a cancelled reply instead of aborting it.
	ctx, end := context.WithCancel(context.Background())
	defer end()
	defer context.AfterFunc(r.Context(), end)()
	open := &watch{ResponseWriter: w, end: end}
	p.mu.Lock()
	p.watches[open] = true
	p.mu.Unlock()
	defer func() {
		p.mu.Lock()
		defer p.mu.Unlock()
		delete(p.watches, open)
	}()
	p.upstream.ServeHTTP(open, r.WithContext(ctx))
}

type watch struct {
	http.ResponseWriter
	end  context.CancelFunc
	hung atomic.Bool
}

func (w *watch) Write(data []byte) (int, error) {
	if w.hung.Load() {
		return len(data), nil
	}
	return w.ResponseWriter.Write(data)
}

func (w *watch) Unwrap() http.ResponseWriter { return w.ResponseWriter }

// listener keeps its port while it is down, since another test might take it.
type listener struct {
	net.Listener
	down *atomic.Bool
}

func (l listener) Accept() (net.Conn, error) {
	for {
		conn, err := l.Listener.Accept()
		if err != nil || !l.down.Load() {
			return conn, err
		}
		_ = conn.Close()
	}
}
