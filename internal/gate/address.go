package gate

import (
	"cmp"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/redact"
)

// requestTimeout bounds one request, body included.
const requestTimeout = 10 * time.Second

// serviceAddress is service/[https:]NAME[.NAMESPACE]:PORT, and then a path or a query.
var serviceAddress = regexp.MustCompile(`^(?:services?|svc)/(https:)?([a-z0-9-]+)(?:\.([a-z0-9-]+))?:([a-z0-9-]+)([/?].*)?$`)

// address is where GET requests go: a URL, or a Service behind the API server's proxy. They have the cluster's
// credentials only in that case, and follow no redirect that could take those elsewhere.
type address struct {
	// name is the address without credentials and query.
	name string
	// url has only a path and a query for a Service.
	url *url.URL
	// service is nil for a URL.
	service  *service
	redactor redact.Redactor

	transport http.RoundTripper
	// apiServer is nil if requests go directly.
	apiServer *url.URL
}

func parseAddress(text string) (*address, error) {
	a := &address{}
	parts := serviceAddress.FindStringSubmatch(text)
	toParse := text
	if parts != nil {
		a.service = &service{scheme: parts[1], name: parts[2], givenNamespace: parts[3], port: parts[4]}
		toParse = "http://service" + parts[5]
	} else if !strings.HasPrefix(text, "http://") && !strings.HasPrefix(text, "https://") {
		return nil, errors.New("write service/NAME:PORT, service/NAME.NAMESPACE:PORT, or a URL that starts with http:// or https://")
	}
	var err error
	if a.url, err = url.Parse(toParse); err != nil || a.url.Hostname() == "" {
		// Neither the address nor the error can be shown: there is no telling which part is the password.
		return nil, errors.New("the address is malformed; escape any special characters in it")
	}
	a.name = (&url.URL{Scheme: a.url.Scheme, Host: a.url.Host, Path: a.url.Path}).String()
	if parts != nil {
		if leavesProxy(a.url) {
			return nil, errors.New(`the path of a Service must not contain ".."`)
		}
		a.name = strings.TrimSuffix(text, parts[5]) + a.url.EscapedPath()
	}
	a.hideCredentials()
	return a, nil
}

// leavesProxy reports whether a path would lead out of the proxy to the API itself, with the cluster's credentials.
func leavesProxy(path *url.URL) bool { return slices.Contains(strings.Split(path.Path, "/"), "..") }

// hideCredentials keeps what the address holds out of the answers, since a server may repeat a request in its body.
func (a *address) hideCredentials() {
	if user := a.url.User; user != nil {
		password, _ := user.Password()
		// A token is often given as a user without a password.
		a.redactor.AddSecrets(cmp.Or(password, user.Username()), base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
		a.redactor.AddValues(user.Username())
	}
	for parameter := range strings.SplitSeq(a.url.RawQuery, "&") {
		// A token can also stand alone, without a name.
		value := parameter[strings.Index(parameter, "=")+1:]
		decoded, _ := url.QueryUnescape(value) // empty if it does not decode
		a.redactor.AddValues([]any{value, decoded})
	}
}

// prepare makes the client, and finds the Service if there is one.
func (a *address) prepare(ctx context.Context, env Environment) error {
	if a.service == nil {
		// Each request gets a connection of its own, so that it may reach another pod.
		a.transport = &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, ForceAttemptHTTP2: true}
		return nil
	}
	if err := a.connect(env.Cluster); err != nil {
		return err
	}
	return a.service.locate(ctx, env)
}

// target is the URL to ask.
func (a *address) target() *url.URL {
	if s := a.service; s != nil {
		return a.proxyURL(s.namespace, "services", s.proxyName(), a.url)
	}
	return a.url
}

func (a *address) connect(cluster *rest.Config) (err error) {
	if a.transport, err = rest.TransportFor(cluster); err == nil {
		a.apiServer, _, err = rest.DefaultServerUrlFor(cluster)
	}
	if err != nil {
		return fmt.Errorf("cannot use the cluster's connection settings: %w", err)
	}
	return nil
}

// proxyURL leads to a path and query of a Service or a pod, whose name is [SCHEME:]NAME:PORT.
func (a *address) proxyURL(namespace, resource, name string, path *url.URL) *url.URL {
	proxied := a.apiServer.JoinPath("api/v1/namespaces", namespace, resource, name, "proxy", cmp.Or(path.EscapedPath(), "/"))
	proxied.RawQuery = path.RawQuery
	return proxied
}

// reply is an HTTP response with the start of its body.
type reply struct {
	code int
	body []byte
	// incomplete says that there was more.
	incomplete bool
}

func (r reply) succeeded() bool {
	return r.code >= http.StatusOK && r.code < http.StatusMultipleChoices
}

func (r reply) status() string {
	return strings.TrimSpace(fmt.Sprintf("%d %s", r.code, http.StatusText(r.code)))
}

// The ways in which a request through the API server can fail to get the pod's reply.
var (
	errForbidden = errors.New("it needs permission to get services/proxy")
	errRefused   = errors.New("connection refused")
	errBadReply  = errors.New("no HTTP reply")
	errSilent    = errors.New("no answer through the API server")
)

// The API server's proxy tells its errors apart only by their text.
var (
	serviceFault = regexp.MustCompile(`no endpoints available|no service port|^(services|endpoints) "[^"]*" not found`)
	refusedDial  = regexp.MustCompile(`error trying to reach service: .*connection refused`)
	failedDial   = regexp.MustCompile(`(?i)error trying to reach service: .*(dial|timeout|timed out|deadline|no route|unreachable|agent|tunnel|proxy error)`)
)

// get returns the target's own reply. The error counts against a gate only if the target is at fault, and not the way
// to it.
func (a *address) get(ctx context.Context, target *url.URL, longestBody int) (reply, error) {
	got, err := a.send(ctx, target, longestBody)
	switch {
	case err == nil && a.apiServer != nil:
		return got, a.proxyError(got)
	case err == nil:
		return got, nil
	case a.apiServer == nil:
		return got, errorf(fact.GateFailed, "%s", excerpt(a.clean(kube.Reason(err))))
	case errors.Is(err, context.DeadlineExceeded):
		return got, fmt.Errorf("%w within %s", errSilent, requestTimeout)
	}
	return got, fmt.Errorf("cannot reach the API server: %s", a.clean(kube.Reason(err)))
}

func (a *address) send(ctx context.Context, target *url.URL, longestBody int) (reply, error) {
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return reply{}, err
	}
	request.Header.Set("User-Agent", "kubectl-rollout-watch")
	sender := http.Client{Transport: a.transport, CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	response, err := sender.Do(request)
	if err != nil {
		return reply{}, err
	}
	defer func() { _ = response.Body.Close() }()
	// The status stands even if the body breaks off, or never ends.
	body, err := io.ReadAll(io.LimitReader(response.Body, int64(longestBody)))
	return reply{code: response.StatusCode, body: body, incomplete: err != nil || len(body) == longestBody}, nil
}

// proxyError recognises a reply that the API server made itself. It is nil for one from a pod.
func (a *address) proxyError(got reply) error {
	if got.code == http.StatusTooManyRequests && strings.HasPrefix(string(got.body), "Too many requests, please try again later.") {
		return fmt.Errorf("the API server answers %s", got.status())
	}
	var status metav1.Status
	if got.succeeded() || json.Unmarshal(got.body, &status) != nil || status.Kind != "Status" || status.APIVersion != "v1" {
		return nil
	}
	message := excerpt(a.clean(status.Message))
	cause, reachedForPod := strings.CutPrefix(message, "error trying to reach service: ")
	switch {
	case serviceFault.MatchString(status.Message):
		return errorf(fact.GateFailed, "%s", message)
	case refusedDial.MatchString(status.Message):
		return errorf(fact.GateFailed, "%w", errRefused)
	case failedDial.MatchString(status.Message):
		return fmt.Errorf("the API server cannot reach the pod: %s", cause)
	case reachedForPod:
		return errorf(fact.GateFailed, "%w: %s", errBadReply, cause)
	case got.code == http.StatusForbidden:
		return errorf(fact.GateRefused, "%w: %s", errForbidden, message)
	}
	return errors.New(withExcerpt("the API server answers "+got.status(), message))
}

// describe gives a reply's status and the start of its body.
func (a *address) describe(got reply) string {
	return withExcerpt(got.status(), a.clean(string(got.body)))
}

func (a *address) clean(text string) string { return redact.URLs(a.redactor.Text(text)) }
