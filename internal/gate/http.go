package gate

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/url"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/types"
	"k8s.io/client-go/rest"
	"k8s.io/kubectl/pkg/util/podutils"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/crash"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/wiring"
)

const (
	// longestHTTPBody is far more than is shown, so that a credential which the body repeats is masked whole.
	longestHTTPBody = 64 << 10
	// mostPods is how many pods a gate asks, and podsAtOnce how many of them at a time.
	mostPods   = 50
	podsAtOnce = 10
)

// httpProbe passes if a GET is answered with 2xx: by a URL, or by each new pod behind a Service.
type httpProbe struct {
	*address
	env Environment
	// throughService is set once the run has turned out to lack a permission for asking the pods.
	throughService bool
}

func httpGate(text string) (Gate, error) {
	target, err := parseAddress(text)
	if err != nil {
		return Gate{}, fmt.Errorf("http: %w", err)
	}
	// An old pod can still get a request just after the rollout, so one good answer is not enough.
	return Gate{Name: "http=" + target.name, PassesNeeded: 2, Probe: &httpProbe{address: target}}, nil
}

func (p *httpProbe) Prepare(ctx context.Context, env Environment) error {
	p.env = env
	if err := p.prepare(ctx, env); err != nil || p.service == nil || !env.Deploy.Pending {
		return err
	}
	s := p.service
	const toAskPods = "to get pods/proxy and services and to list pods"
	cannotAskPods := func() bool {
		return s.denied(ctx, "get", "pods/proxy", "") || s.denied(ctx, "list", "pods", "") || s.denied(ctx, "get", "services", s.name)
	}
	switch {
	case env.Deploy.Canary && cannotAskPods():
		return fmt.Errorf("to ask a canary in namespace %q it needs permission %s", s.namespace, toAskPods)
	case !env.Deploy.MayAddAccess && s.denied(ctx, "get", "services/proxy", s.proxyName()) && cannotAskPods():
		return fmt.Errorf("in namespace %q it needs permission to get services/proxy, or else %s", s.namespace, toAskPods)
	}
	return s.checkExists(ctx, env)
}

func (p *httpProbe) ask(ctx context.Context, rollout Rollout) (status string, err error) {
	if len(rollout.Canaries) > 0 {
		return p.askPods(ctx, rollout)
	}
	if p.service != nil && !p.throughService {
		status, err = p.askPods(ctx, rollout)
		switch {
		case apierrors.IsForbidden(err), errors.Is(err, errForbidden):
			p.throughService = true
			p.env.OnNote(fmt.Sprintf("Gate http=%s goes through the Service, so it proves only that some pod answers, new or not; "+
				"to ask each new pod, allow get on pods/proxy and services, and list on pods", p.name))
		case !errors.Is(err, errNoPods):
			return status, err
		}
	}
	return p.askURL(ctx, p.target())
}

func (p *httpProbe) askURL(ctx context.Context, target *url.URL) (status string, err error) {
	got, err := p.get(ctx, target, longestHTTPBody)
	switch {
	case err != nil:
		return "", err
	case got.succeeded():
		return got.status(), nil
	case got.code >= http.StatusMultipleChoices && got.code < http.StatusBadRequest:
		return "", errorf(fact.GateFailed, "%s, and a gate follows no redirect", got.status())
	}
	return "", errorf(fact.GateFailed, "%s", p.describe(got))
}

// errNoPods says that only the Service itself can be asked, as when it has no selector.
var errNoPods = errors.New("the Service selects no pods")

// askPods asks the ready pods that the Service selects: the new ones, or all if the run has brought none.
func (p *httpProbe) askPods(ctx context.Context, rollout Rollout) (status string, err error) {
	pods, port, err := p.selectedPods(ctx, rollout.Canaries)
	if err != nil {
		return "", err
	}
	noun := "pod"
	newPods := slices.DeleteFunc(slices.Clone(pods), func(pod corev1.Pod) bool {
		return !rollout.NewPods.Has(types.NamespacedName{Namespace: pod.Namespace, Name: pod.Name})
	})
	if len(newPods) > 0 {
		pods, noun = newPods, "new pod"
	}
	if len(rollout.Canaries) > 0 {
		noun = "canary pod"
	}
	if pods = slices.DeleteFunc(pods, func(pod corev1.Pod) bool { return !podutils.IsPodReady(&pod) }); len(pods) == 0 {
		return "", errorf(fact.GateFailed, "no %s of the Service is ready", noun)
	}
	// UIDs are random, so this sample is fair. It stays the same, so that a bad pod cannot drop out of it.
	slices.SortFunc(pods, func(a, b corev1.Pod) int { return cmp.Compare(a.UID, b.UID) })
	sample := pods[:min(len(pods), mostPods)]

	statuses, errs := make([]string, len(sample)), make([]error, len(sample))
	crash.Parallel(podsAtOnce, len(sample), func(i int) { statuses[i], errs[i] = p.askPod(ctx, &sample[i], port) })
	// One wrong answer settles it, whatever became of the other requests.
	worst := slices.IndexFunc(errs, func(err error) bool { return resultOf(err) == fact.GateFailed })
	if worst < 0 {
		worst = slices.IndexFunc(errs, func(err error) bool { return err != nil })
	}
	switch {
	case worst >= 0:
		return "", fmt.Errorf("%s %q: %w", noun, sample[worst].Name, errs[worst])
	case len(pods) == 1:
		return fmt.Sprintf("%s from its one %s", statuses[0], noun), nil
	}
	return fmt.Sprintf("%s from %d of %d %ss", statuses[0], len(sample), len(pods), noun), nil
}

// selectedPods goes by the selector, since the EndpointSlices may not have the newest pod yet.
func (p *httpProbe) selectedPods(ctx context.Context, canaries []Canary) ([]corev1.Pod, *corev1.ServicePort, error) {
	s := p.service
	read := func(ctx context.Context) (*corev1.Service, error) { return s.get(ctx, s.namespace) }
	if len(canaries) > 0 {
		read = s.future
	}
	live, err := read(ctx)
	switch {
	case apierrors.IsNotFound(err):
		return nil, nil, errorf(fact.GateFailed, "%w", err)
	case err != nil:
		return nil, nil, p.readError(err)
	case s.portIn(live) == nil:
		return nil, nil, errorf(fact.GateFailed, "no service port %s found for service %q", s.port, s.name)
	case len(live.Spec.Selector) == 0:
		return nil, nil, errNoPods
	}
	ctx, cancel := context.WithTimeout(ctx, requestTimeout)
	defer cancel()
	var pods []corev1.Pod
	for _, selector := range selectorsFor(live, canaries) {
		list, err := s.api.CoreV1().Pods(s.namespace).List(ctx, metav1.ListOptions{LabelSelector: selector.String()})
		if err != nil {
			return nil, nil, p.readError(err)
		}
		pods = append(pods, list.Items...)
	}
	port := s.portIn(live)
	return slices.DeleteFunc(pods, func(pod corev1.Pod) bool {
		isTask := kinds.WorkloadOf(&pod).Kind == kinds.Job.Kind
		return pod.DeletionTimestamp != nil || isTask || wiring.NumberIn(&pod.Spec, *port) == 0
	}), port, nil
}

// selectorsFor selects a Service's pods or, if there are canaries, those that stand for them.
func selectorsFor(service *corev1.Service, canaries []Canary) (selectors []labels.Set) {
	own := labels.Set(service.Spec.Selector)
	if len(canaries) == 0 {
		return []labels.Set{own}
	}
	for _, canary := range canaries {
		if canary.Namespace == service.Namespace && len(own) > 0 && own.AsSelector().Matches(canary.StandsFor) {
			selectors = append(selectors, canary.Labels)
		}
	}
	return selectors
}

func (p *httpProbe) readError(err error) error {
	if _, answered := errors.AsType[*apierrors.StatusError](err); answered {
		return err
	}
	return fmt.Errorf("cannot reach the API server: %s", p.clean(kube.Reason(err)))
}

// askPod tells a pod that does not answer from a way to it that is blocked: the kubelet can reach its readiness probe,
// so the API server should too.
func (p *httpProbe) askPod(ctx context.Context, pod *corev1.Pod, port *corev1.ServicePort) (status string, err error) {
	status, err = p.askURL(ctx, p.podURL(pod.Namespace, p.service.scheme+pod.Name, wiring.NumberIn(&pod.Spec, *port), p.url))
	unanswered := errors.Is(err, errSilent) || errors.Is(err, errRefused) || errors.Is(err, errBadReply)
	probe, speaksHTTP := p.readinessURL(pod)
	if !unanswered || probe == nil {
		return status, err
	}
	_, probeErr := p.get(ctx, probe, longestHTTPBody)
	connected := !speaksHTTP && errors.Is(probeErr, errBadReply)
	if probeErr != nil && !connected {
		return "", fmt.Errorf("the API server cannot reach it, though it passes its readiness probe: %s", err.Error())
	}
	return "", errorf(fact.GateFailed, "%w", err)
}

// readinessURL is nil for a pod without an HTTP or TCP readiness probe.
func (a *address) readinessURL(pod *corev1.Pod) (target *url.URL, speaksHTTP bool) {
	for _, container := range pod.Spec.Containers {
		switch probe := container.ReadinessProbe; {
		case probe == nil:
		case probe.TCPSocket != nil:
			return a.podURL(pod.Namespace, pod.Name, wiring.ProbedPort(&pod.Spec, probe), &url.URL{}), false
		case probe.HTTPGet != nil:
			if path, err := url.Parse(probe.HTTPGet.Path); err == nil && !leavesProxy(path) {
				scheme := strings.ToLower(string(cmp.Or(probe.HTTPGet.Scheme, corev1.URISchemeHTTP)))
				return a.podURL(pod.Namespace, scheme+":"+pod.Name, wiring.ProbedPort(&pod.Spec, probe), path), true
			}
		}
	}
	return nil, false
}

func (a *address) podURL(namespace, pod string, port int32, path *url.URL) *url.URL {
	return a.proxyURL(namespace, "pods", fmt.Sprintf("%s:%d", pod, port), path)
}

// listensTimeout is short, since a firewall that drops the request would otherwise slow every deploy down.
const listensTimeout = 3 * time.Second

// Listens reports whether a pod accepts a connection on a port, whatever it speaks there. The error is set if the pod
// cannot be asked.
func Listens(ctx context.Context, cluster *rest.Config, namespace, pod string, port int32) (bool, error) {
	a := &address{}
	if err := a.connect(cluster); err != nil {
		return false, err
	}
	ctx, cancel := context.WithTimeout(ctx, listensTimeout)
	defer cancel()
	switch _, err := a.get(ctx, a.podURL(namespace, pod, port, &url.URL{}), longestHTTPBody); {
	case err == nil, errors.Is(err, errBadReply):
		return true, nil
	case errors.Is(err, errRefused):
		return false, nil
	default:
		return false, err
	}
}
