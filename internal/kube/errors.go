package kube

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
	"regexp"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	utilnet "k8s.io/apimachinery/pkg/util/net"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/crash"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Transient reports whether the same request may well succeed later: the connection failed, or the server is
// overloaded or restarting. A write that failed this way may still have been carried out.
func Transient(err error) bool {
	if status, ok := errors.AsType[*apierrors.StatusError](err); ok {
		code := status.ErrStatus.Code
		serversFault := code >= http.StatusInternalServerError && !Refusal(status.ErrStatus.Message)
		return code == http.StatusTooManyRequests || serversFault
	}
	if _, untrusted := errors.AsType[*tls.CertificateVerificationError](err); untrusted {
		return false
	}
	if err == nil || errors.Is(err, context.Canceled) || credentialsFailed(err) {
		return false
	}
	_, network := errors.AsType[net.Error](err)
	return network || errors.Is(err, io.ErrUnexpectedEOF) || errors.Is(err, context.DeadlineExceeded) ||
		utilnet.IsProbableEOF(err) || utilnet.IsHTTP2ConnectionLost(err) || strings.Contains(err.Error(), "stream error")
}

var refusals = regexp.MustCompile(strings.Join([]string{
	`admission webhook "[^"]*" denied the request`,
	`failed to allocate .*range is full`,
	`failed to create typed patch object`,
	`request is too large`,
	`message larger than max`,
	`\$setElementOrder`,
	`does not contain declared merge key`,
}, "|"))

// Refusal recognises the messages that can come as an internal error, although they refuse the object and no retry helps.
func Refusal(message string) bool { return refusals.MatchString(message) }

// conversionFailure is in the server's answers about a custom kind whose conversion webhook is down. While its cache
// cannot fill for that reason, it answers "too many requests".
const conversionFailure = "conversion webhook for"

// ConversionFails reports whether an error says that a custom kind's conversion webhook is down.
func ConversionFails(err error) bool {
	return Transient(err) && strings.Contains(err.Error(), conversionFailure)
}

// credentialsFailed recognises the failure of an exec plugin, which client-go reports without a type.
func credentialsFailed(err error) bool {
	return strings.Contains(err.Error(), "getting credentials:")
}

// Explain turns a failure to reach or enter the cluster into one plain sentence. Other errors pass through.
func (c *Cluster) Explain(err error) error {
	switch _, hasOutcome := errors.AsType[*progress.Error](err); {
	case err == nil || hasOutcome:
		return err
	case apierrors.IsUnauthorized(err):
		return errored(progress.AccessDenied, "the cluster at %s did not accept your credentials; log in again", c.host())
	case apierrors.IsForbidden(err):
		return errored(progress.AccessDenied, "%w", err)
	case credentialsFailed(err):
		return errored(progress.AccessDenied, "cannot log in to the cluster at %s: %s", c.host(), Reason(err))
	}
	if _, connection := errors.AsType[*url.Error](err); connection || Transient(err) {
		return errored(progress.ClusterUnreachable, "cannot reach the cluster at %s: %s", c.host(), Reason(err))
	}
	return err
}

// Reason is the first line of an error, without the request's URL, which can hold credentials.
func Reason(err error) string {
	if errors.Is(err, context.DeadlineExceeded) {
		return "it does not answer"
	}
	if request, ok := errors.AsType[*url.Error](err); ok {
		err = request.Err
	}
	if operation, ok := errors.AsType[*net.OpError](err); ok && operation.Err != nil {
		err = operation.Err
	}
	line, _, _ := strings.Cut(err.Error(), "\n")
	return line
}

func errored(cause progress.Cause, format string, args ...any) error {
	return &progress.Error{Outcome: progress.Errored, Cause: cause, Err: fmt.Errorf(format, args...)}
}

func (c *Cluster) host() string {
	address, err := url.Parse(c.Config.Host)
	if err != nil || address.Host == "" {
		return c.Config.Host[strings.LastIndex(c.Config.Host, "@")+1:]
	}
	return address.Scheme + "://" + address.Host
}

// During adds what the run was doing, as in "reading the input", to the bare error of the run's deadline.
// Any other error passes as it is.
func During(ctx context.Context, err error, activity string) error {
	cause := context.Cause(ctx)
	if progress.OutcomeOf(cause) != progress.TimedOut || !addsNothingTo(cause, err) {
		return err
	}
	return &progress.Error{Outcome: progress.TimedOut, Err: timeout{cause, activity}}
}

// addsNothingTo reports whether err is the cause itself, or only gives it an outcome.
//
//nolint:errorlint // any other wrapper has words of its own, so the chain must not be searched
func addsNothingTo(cause, err error) bool {
	if err == cause {
		return true
	}
	wrapper, wraps := err.(*progress.Error)
	return wraps && addsNothingTo(cause, wrapper.Err)
}

// Abandonable runs work that cannot be cancelled. If the context ends first, the work is left to end by itself.
func Abandonable[T any](ctx context.Context, activity string, work func() (T, error)) (T, error) {
	value, err := abandon(ctx, work)
	return value, During(ctx, cmp.Or(context.Cause(ctx), err), activity)
}

func abandon[T any](ctx context.Context, work func() (T, error)) (none T, _ error) {
	var value T
	done := make(chan error, 1)
	go func() {
		done <- crash.Catch(func() (err error) {
			value, err = work()
			return err
		})
	}()
	select {
	case err := <-done:
		return value, err
	case <-ctx.Done():
		return none, ctx.Err()
	}
}

type timeout struct {
	cause    error
	activity string
}

func (t timeout) Error() string { return t.cause.Error() + " while " + t.activity }

func (t timeout) Unwrap() error { return t.cause }

// Unanswered is the error of a request that the context's end has cut off. At the deadline it names the request.
func Unanswered(ctx context.Context, err error) error {
	cause := context.Cause(ctx)
	if _, named := errors.AsType[timeout](err); named {
		return err
	}
	request, sent := errors.AsType[*url.Error](err)
	if !sent {
		return cause
	}
	address, err := url.Parse(request.URL)
	if err != nil {
		return cause
	}
	verb := verbs[strings.ToUpper(request.Op)]
	if address.Query().Has("dryRun") {
		verb = "check a write to"
	}
	return During(ctx, cause, fmt.Sprintf("waiting for the server to %s %s", verb, subjectOf(address.Path)))
}

var verbs = map[string]string{"GET": "read", "POST": "create", "PUT": "update", "PATCH": "patch", "DELETE": "delete"}

// subjectOf shortens a request's path to its resource and name, as in "deployments/web".
func subjectOf(path string) string {
	steps := strings.Split(path, "/")
	if i := slices.Index(steps, "apis"); i >= 0 {
		steps = steps[min(i+3, len(steps)):]
	} else if i := slices.Index(steps, "api"); i >= 0 {
		steps = steps[min(i+2, len(steps)):]
	}
	if len(steps) > 2 && steps[0] == "namespaces" {
		steps = steps[2:]
	}
	if len(steps) == 0 {
		return "its list of APIs"
	}
	return strings.Join(steps, "/")
}
