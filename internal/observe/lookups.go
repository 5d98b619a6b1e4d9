package observe

import (
	"context"
	"maps"
	"regexp"
	"slices"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/extract"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict/clock"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// lookupTimeout bounds a lookup that a verdict waits for.
const lookupTimeout = 3 * time.Second

// LookUp answers a question in the background, with an observation.
func (o *Observer) LookUp(question fact.Lookup) {
	o.spawn(func() {
		ctx, cancel := context.WithTimeout(o.ctx, lookupTimeout)
		defer cancel()
		answer := &fact.Answer{Lookup: question}
		if wantsFreshRead := question.Question() == (fact.Lookup{Namespace: question.Namespace}); wantsFreshRead {
			if o.relistAll(question.Namespace) != nil {
				// The run is ending, or has lost its permission. An answer would be taken for a successful read, so none is sent.
				return
			}
		} else if err := retry(ctx, func() error { return o.fillIn(ctx, answer) }); err != nil {
			answer.Failure = kube.Reason(err)
			answer.Denied = apierrors.IsForbidden(err)
		}
		o.listener.Update(fact.Observation{Answer: answer})
	})
}

func (o *Observer) fillIn(ctx context.Context, a *fact.Answer) (err error) {
	switch question := a.Lookup; {
	case !question.Log.IsZero():
		a.FirstLines, a.Lines, err = o.logOf(ctx, a.Namespace, question.Log)
		a.Empty = err == nil && len(a.Lines) == 0 && o.tail > 0
	case !question.ServiceFor.IsZero():
		a.Service, err = o.serviceFor(ctx, a.Namespace, question.ServiceFor)
	case question.Node != "":
		a.NodeProblem, err = o.nodeProblem(ctx, question.Node)
	case question.Config.Kind == fact.ResourceQuota:
		a.Exists, err = o.hasRoom(ctx, a.Namespace, question.Config)
	default:
		a.Exists, err = o.exists(ctx, a.Namespace, question.Config)
	}
	return err
}

// retry returns the request's last error, also if the context ends first.
func retry(ctx context.Context, request func() error) (err error) {
	retriable := func(err error) bool { return kube.Transient(err) || apierrors.IsUnauthorized(err) }
	_ = kube.Retry(ctx, retriable, func(context.Context) error {
		err = request()
		return err
	})
	return err
}

// exists reports whether an object, and its key if one is named, is there. Its data is not kept.
func (o *Observer) exists(ctx context.Context, namespace string, config fact.Config) (bool, error) {
	objects := corev1.SchemeGroupVersion.WithResource(strings.ToLower(config.Kind) + "s")
	object, err := o.cluster.Dynamic.Resource(objects).Namespace(namespace).Get(ctx, config.Name, metav1.GetOptions{})
	switch {
	case apierrors.IsNotFound(err):
		return false, nil
	case err != nil || config.Key == "":
		return err == nil, err
	}
	_, inData := kinds.FieldsOf(object).Part("data")[config.Key]
	_, inBinaryData := kinds.FieldsOf(object).Part("binaryData")[config.Key]
	return inData || inBinaryData, nil
}

// hasRoom reports whether a quota would admit a request.
func (o *Observer) hasRoom(ctx context.Context, namespace string, request fact.Config) (bool, error) {
	quota, err := o.cluster.Core.ResourceQuotas(namespace).Get(ctx, request.Name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return true, nil
	} else if err != nil {
		return false, err
	}
	requested, ok := fact.Amounts(request.Key).Quantities()
	for name, total := range requested {
		total.Add(quota.Status.Used[corev1.ResourceName(name)])
		if limit, limited := quota.Spec.Hard[corev1.ResourceName(name)]; limited && total.Cmp(limit) > 0 {
			return false, nil
		}
	}
	return ok, nil
}

// nodeProblem says why a node cannot run pods, or is empty.
func (o *Observer) nodeProblem(ctx context.Context, name string) (string, error) {
	node, err := o.cluster.Core.Nodes().Get(ctx, name, metav1.GetOptions{})
	if apierrors.IsNotFound(err) {
		return "does not exist", nil
	} else if err != nil {
		return "", err
	}
	return extract.NodeProblem(node), nil
}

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
	pod, err := o.cluster.Core.Pods(namespace).Get(ctx, run.Pod, metav1.GetOptions{})
	if err != nil {
		return nil, err
	}
	local, err := o.cluster.Core.Services(namespace).List(ctx, metav1.ListOptions{})
	if err != nil {
		return nil, err
	}
	for _, service := range o.namedServices(ctx, local.Items, namespace, o.textOf(ctx, pod, run)) {
		selector := labels.SelectorFromSet(service.Spec.Selector)
		if isOwn := service.Namespace == namespace && selector.Matches(labels.Set(pod.Labels)); isOwn || selector.Empty() {
			continue
		}
		pods, err := o.cluster.Core.Pods(service.Namespace).List(ctx, metav1.ListOptions{LabelSelector: selector.String()})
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
func (o *Observer) textOf(ctx context.Context, pod *corev1.Pod, run fact.ContainerRun) string {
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
			if object, err := o.cluster.Core.ConfigMaps(pod.Namespace).Get(ctx, ref.Name, metav1.GetOptions{}); err == nil {
				parts = slices.AppendSeq(parts, maps.Values(object.Data))
			}
		case fact.Secret:
			if object, err := o.cluster.Core.Secrets(pod.Namespace).Get(ctx, ref.Name, metav1.GetOptions{}); err == nil {
				for _, value := range object.Data {
					parts = append(parts, string(value))
				}
			}
		}
	}
	return strings.ToLower(strings.Join(parts, " "))
}

// namedServices picks the Services that the text names: of those given, and in the other namespaces that it names.
func (o *Observer) namedServices(ctx context.Context, local []corev1.Service, namespace, text string) []corev1.Service {
	words := sets.New(dnsLabel.FindAllString(text, -1)...)
	named := slices.DeleteFunc(local, func(service corev1.Service) bool { return !words.Has(service.Name) })
	asked := sets.New(namespace)
	for _, host := range qualifiedHost.FindAllStringSubmatch(text, -1) {
		if asked.Has(host[1]) || asked.Len() == maxNamespaces {
			continue
		}
		asked.Insert(host[1])
		if list, err := o.cluster.Core.Services(host[1]).List(ctx, metav1.ListOptions{}); err == nil {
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
