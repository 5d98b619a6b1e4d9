package gate

import (
	"cmp"
	"encoding/base64"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	"k8s.io/client-go/rest"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/redact"
)

// serviceAddress is service/[https:]NAME[.NAMESPACE]:PORT, and then a path or a query.
var serviceAddress = regexp.MustCompile(`^(?:services?|svc)/(https:)?([a-z0-9-]+)(?:\.([a-z0-9-]+))?:([a-z0-9-]+)([/?].*)?$`)

// endpoint is where requests go: a URL, or a Service behind the API server's proxy.
type endpoint struct {
	// name is the address without credentials and query.
	name string
	// address has only a path and a query for a Service, until connect completes it.
	address *url.URL
	// service is spelled as the proxy wants it, and is empty for a URL.
	service, namespace string
	redactor           *redact.Redactor

	client *http.Client
	// apiServer is nil for a URL.
	apiServer *url.URL
}

func parseEndpoint(text string) (*endpoint, error) {
	e := &endpoint{redactor: new(redact.Redactor)}
	service := serviceAddress.FindStringSubmatch(text)
	toParse := text
	if service != nil {
		e.service = service[1] + service[2] + ":" + service[4]
		e.namespace = service[3]
		toParse = "http://service" + service[5]
	} else if !strings.HasPrefix(text, "http://") && !strings.HasPrefix(text, "https://") {
		return nil, errors.New("write service/NAME:PORT, service/NAME.NAMESPACE:PORT, or a URL that starts with http:// or https://")
	}
	var err error
	if e.address, err = url.Parse(toParse); err != nil || e.address.Hostname() == "" {
		// Neither the address nor the error can be shown: there is no telling which part is the password.
		return nil, errors.New("the address is malformed; escape any special characters in it")
	}
	e.name = (&url.URL{Scheme: e.address.Scheme, Host: e.address.Host, Path: e.address.Path}).String()
	if service != nil {
		// Such a path would lead out of the proxy to the API itself, with the cluster's credentials.
		if slices.Contains(strings.Split(e.address.Path, "/"), "..") {
			return nil, errors.New(`the path of a Service must not contain ".."`)
		}
		e.name = strings.TrimSuffix(text, service[5]) + e.address.EscapedPath()
	}
	e.hideCredentials()
	return e, nil
}

// hideCredentials keeps what the address holds out of the answers, since a server may repeat a request in its body.
func (e *endpoint) hideCredentials() {
	if user := e.address.User; user != nil {
		password, _ := user.Password()
		// A token is often given as a user without a password.
		e.redactor.AddSecrets(cmp.Or(password, user.Username()), base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
		e.redactor.AddValues(user.Username())
	}
	for parameter := range strings.SplitSeq(e.address.RawQuery, "&") {
		// A token can also stand alone, without a name.
		value := parameter[strings.Index(parameter, "=")+1:]
		decoded, _ := url.QueryUnescape(value) // empty if it does not decode
		e.redactor.AddValues([]any{value, decoded})
	}
}

// connect makes the client. Only that of a Service has the cluster's credentials, and it follows no redirect that
// could take them elsewhere.
func (e *endpoint) connect(surroundings Surroundings) (err error) {
	e.client = &http.Client{CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse }}
	if e.service == "" {
		// Each request gets a connection of its own, so that it may reach another pod.
		e.client.Transport = &http.Transport{Proxy: http.ProxyFromEnvironment, DisableKeepAlives: true, ForceAttemptHTTP2: true}
		return nil
	}
	if e.client.Transport, err = rest.TransportFor(surroundings.Cluster); err != nil {
		return fmt.Errorf("cannot use the cluster's connection settings: %w", err)
	}
	if e.apiServer, _, err = rest.DefaultServerUrlFor(surroundings.Cluster); err != nil {
		return fmt.Errorf("cannot use the cluster's connection settings: %w", err)
	}
	namespace := cmp.Or(e.namespace, surroundings.Namespace)
	proxied := e.apiServer.JoinPath("api/v1/namespaces", namespace, "services", e.service, "proxy", cmp.Or(e.address.EscapedPath(), "/"))
	proxied.RawQuery = e.address.RawQuery
	e.address = proxied
	return nil
}
