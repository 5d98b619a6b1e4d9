//go:build e2e

package lab

import (
	"encoding/json"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync"
	"sync/atomic"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/runtime/schema"
)

// Fault handles a request to a [Proxy]. It calls next to have the API server answer.
type Fault func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc)

// When limits a fault to the requests that match.
func (f Fault) When(matches func(*http.Request) bool) Fault {
	return func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
		if matches(r) {
			f(w, r, next)
		} else {
			next(w, r)
		}
	}
}

// Counted adds each use of a fault to hits, so that a test can tell that it struck.
func (f Fault) Counted(hits *atomic.Int32) Fault {
	return f.When(func(*http.Request) bool { hits.Add(1); return true })
}

// OncePerRequest limits a fault to the first request with each method and path, and to the first watch of that path.
func (f Fault) OncePerRequest() Fault {
	type request struct {
		method, path string
		watch        bool
	}
	var seen sync.Map
	return f.When(func(r *http.Request) bool {
		_, again := seen.LoadOrStore(request{r.Method, r.URL.Path, IsWatch(r)}, true)
		return !again
	})
}

// IsWatch matches watches.
func IsWatch(r *http.Request) bool { return r.URL.Query().Get("watch") == "true" }

// IsWrite matches requests that change something.
func IsWrite(r *http.Request) bool {
	asksPermission := strings.HasSuffix(r.URL.Path, "/selfsubjectaccessreviews")
	return r.Method != http.MethodGet && !r.URL.Query().Has("dryRun") && !asksPermission
}

// ResumesWatch matches a watch that continues from a resource version.
func ResumesWatch(r *http.Request) bool {
	return IsWatch(r) && r.URL.Query().Get("resourceVersion") != "" && !r.URL.Query().Has("sendInitialEvents")
}

// Refuse answers with an error status, as the API server would.
func Refuse(code int) Fault {
	return func(w http.ResponseWriter, r *http.Request, _ http.HandlerFunc) {
		status := apierrors.NewGenericServerResponse(code, r.Method, schema.GroupResource{}, "", "injected", 0, false).ErrStatus
		status.APIVersion, status.Kind = "v1", "Status"
		if code == http.StatusTooManyRequests {
			w.Header().Set("Retry-After", "1")
		}
		w.Header().Set("Content-Type", "application/json")
		w.WriteHeader(code)
		_ = json.NewEncoder(w).Encode(status)
	}
}

// Expire moves a watch back to the cluster's first resource version, so that the server ends it with 410 Gone.
func Expire() Fault {
	return func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
		query := r.URL.Query()
		query.Set("resourceVersion", "1")
		r.URL.RawQuery = query.Encode()
		next(w, r)
	}
}

// LoseReply has the server carry out the request, and then drops its reply.
func LoseReply() Fault {
	return func(_ http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
		next(httptest.NewRecorder(), r)
		panic(http.ErrAbortHandler)
	}
}

// Hang neither forwards nor answers.
func Hang() Fault {
	return func(_ http.ResponseWriter, r *http.Request, _ http.HandlerFunc) {
		<-r.Context().Done()
		panic(http.ErrAbortHandler)
	}
}

// Delay holds requests back until the channel is closed.
func Delay(until <-chan struct{}) Fault {
	return func(w http.ResponseWriter, r *http.Request, next http.HandlerFunc) {
		select {
		case <-until:
			next(w, r)
		case <-r.Context().Done():
		}
	}
}
