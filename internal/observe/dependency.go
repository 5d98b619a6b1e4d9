package observe

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/extract"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/clock"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

const (
	// longestStart is the age past which a pod that is not ready no longer counts as starting.
	longestStart = 10 * time.Minute
	// maxNamespaces bounds the namespaces in which one container's Services are looked for.
	maxNamespaces = 5
)

var (
	dnsLabel = regexp.MustCompile(`[a-z0-9-]+`)
	// qualifiedHost finds the namespace in "db.data.svc" and "db.data:5432".
	qualifiedHost = regexp.MustCompile(`[a-z0-9]\.([a-z][a-z0-9-]*)(?:\.svc\b|:\d)`)
)

// serviceFor finds a Service that a crashed container names: one whose pods are starting, or else the last that came
// up. What may not be read is left out.
func (o *Observer) serviceFor(ctx context.Context, namespace string, run fact.ContainerRun) (latest *fact.Service, err error) {
	core, err := corev1client.NewForConfigAndClient(o.cluster.Config, o.cluster.HTTP)
	if err != nil {
		return nil, err
	}
	pod, err := core.Pods(namespace).Get(ctx, run.Pod, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	local, err := core.Services(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	for _, service := range namedServices(ctx, core, local.Items, namespace, o.textOf(ctx, core, pod, run)) {
		selector := labels.SelectorFromSet(service.Spec.Selector)
		if isOwn := service.Namespace == namespace && selector.Matches(labels.Set(pod.Labels)); isOwn || selector.Empty() {
			continue
		}
		pods, err := core.Pods(service.Namespace).List(ctx, metav1.ListOptions{LabelSelector: selector.String()})
		if err != nil {
			continue
		}
		since, starting := readiness(pods.Items, o.cluster.ServerTime())
		found := &fact.Service{Ref: progress.Ref{Kind: "Service", Namespace: service.Namespace, Name: service.Name}, ReadySince: since}
		if starting {
			return found, nil
		}
		if isLatest := latest == nil || since.After(latest.ReadySince); isLatest && !since.IsZero() {
			latest = found
		}
	}
	return latest, nil
}

// textOf gathers what can tell a container's hosts: its command, environment, configuration and last log lines.
// The text is only searched, and goes no further.
func (o *Observer) textOf(ctx context.Context, core *corev1client.CoreV1Client, pod *corev1.Pod, run fact.ContainerRun) string {
	_, parts, _ := o.logOf(ctx, pod.Namespace, run)
	for _, c := range slices.Concat(pod.Spec.InitContainers, pod.Spec.Containers) {
		if c.Name != run.Container {
			continue
		}
		parts = slices.Concat(parts, c.Command, c.Args)
		for _, variable := range c.Env {
			parts = append(parts, variable.Value)
		}
	}
	config := sets.New[progress.Ref]()
	for _, reference := range kube.PodReferences(pod.Namespace, pod.Spec) {
		if !reference.KubeletOnly {
			config.Insert(reference.Object)
		}
	}
	for ref := range config {
		switch ref.Kind {
		case fact.ConfigMap:
			if object, err := core.ConfigMaps(pod.Namespace).Get(ctx, ref.Name, metav1.GetOptions{}); err == nil {
				parts = slices.AppendSeq(parts, maps.Values(object.Data))
			}
		case fact.Secret:
			if object, err := core.Secrets(pod.Namespace).Get(ctx, ref.Name, metav1.GetOptions{}); err == nil {
				for _, value := range object.Data {
					parts = append(parts, string(value))
				}
			}
		}
	}
	return strings.ToLower(strings.Join(parts, " "))
}

// namedServices picks the Services that the text names: of those given, and in the other namespaces that it names.
func namedServices(ctx context.Context, core *corev1client.CoreV1Client, local []corev1.Service, namespace, text string) []corev1.Service {
	words := sets.New(dnsLabel.FindAllString(text, -1)...)
	named := slices.DeleteFunc(local, func(service corev1.Service) bool { return !words.Has(service.Name) })
	asked := sets.New(namespace)
	for _, host := range qualifiedHost.FindAllStringSubmatch(text, -1) {
		if asked.Has(host[1]) || asked.Len() == maxNamespaces {
			continue
		}
		asked.Insert(host[1])
		if list, err := core.Services(host[1]).List(ctx, metav1.ListOptions{}); err == nil {
			isUnnamed := func(service corev1.Service) bool { return !strings.Contains(text, service.Name+"."+service.Namespace) }
			named = append(named, slices.DeleteFunc(list.Items, isUnnamed)...)
		}
	}
	return named
}

// readiness is since when one of the pods has been ready. If none is, starting says whether one is on its way.
func readiness(pods []corev1.Pod, now time.Time) (since time.Time, starting bool) {
	for i := range pods {
		p := extract.Pod(&pods[i])
		hasFailed := slices.ContainsFunc(p.Containers, func(c fact.Container) bool {
			isHealthy := c.Running || c.NotStarted() || c.Completed()
			return c.Restarts > 0 || !isHealthy
		})
		switch {
		case !p.Active():
		case p.Ready:
			since = clock.Sooner(since, p.ReadySince)
		case !hasFailed && now.Sub(p.Created) < longestStart:
			starting = true
		}
	}
	return since, starting && since.IsZero()
}
