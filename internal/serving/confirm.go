package serving

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"regexp"
	"slices"
	"time"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/annotation"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/crash"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/diff"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/redact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/wiring"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Confirm returns once every link that the changes could break works and the load balancers have their addresses, or
// fails the run. Mostly that takes one request for each namespace.
func (g *Guard) Confirm() error {
	if g == nil {
		return nil
	}
	g.warnOfCronJobs()
	began := time.Now()
	for _, ns := range g.namespaces {
		if err := g.awaitLinks(ns, began); err != nil {
			return err
		}
	}
	for _, service := range g.applied(kinds.Service) {
		if err := g.awaitAddress(service, began); err != nil {
			return err
		}
	}
	return nil
}

// poll calls look until that has nothing to wait for or fails, and shows the wait. A timeout gets the cause.
func (g *Guard) poll(cause progress.Cause, look func() (awaited string, err error)) error {
	began, latest, shown := time.Now(), "", ""
	err := kube.Poll(g.run.Context(), func(context.Context) (bool, error) {
		awaited, err := look()
		if err != nil || awaited == "" {
			return true, err
		}
		switch latest = awaited; {
		case time.Since(began) < time.Second:
			// Endpoints follow their pods within moments, which is not worth a line.
		case awaited != shown:
			shown = awaited
			g.run.Emit(progress.Event{Type: progress.EventProgress, Message: "Waiting for " + awaited + "..."})
		default:
			g.run.Waiting(awaited)
		}
		return false, nil
	})
	if progress.OutcomeOf(err) == progress.TimedOut && latest != "" {
		return &progress.Error{Outcome: progress.TimedOut, Cause: cause, Err: fmt.Errorf("%w, waiting for %s (%s)", err, latest, cause)}
	}
	return err
}

var goals = map[wiring.LinkKind]string{wiring.ToService: "have its backend", wiring.ToPods: "have endpoints", wiring.ToContainer: "accept connections"}

func (g *Guard) awaitLinks(ns *namespace, began time.Time) error {
	limits := g.run.Limits()
	stallLimit := limits.StallLimit(limits.Default.StallLimit)
	links, brokenSince := ns.Links, map[progress.Ref]time.Time{}
	return g.poll(progress.NoEndpoints, func() (string, error) {
		var state wiring.State
		var results []wiring.Result
		err := g.supply(g.cluster.Fresh(), ns.name, &state, func() (needs wiring.Needs) {
			results, needs = wiring.Check(links, state)
			return needs
		})
		if err != nil || len(results) == 0 {
			return "", err
		}
		links = nil
		var overdue []wiring.Link
		stillBroken := map[progress.Ref]time.Time{}
		for _, result := range results {
			links = append(links, result.Link)
			link := result.Link
			if result.Status == wiring.Broken {
				stillBroken[link.From()] = cmp.Or(brokenSince[link.From()], time.Now())
				if link.Reason = result.Cause; time.Since(stillBroken[link.From()]) >= g.grace(link) {
					overdue = append(overdue, link)
				}
			} else if stallLimit > 0 && time.Since(began) > stallLimit {
				link.Reason = fmt.Sprintf("none of the pods that it selects has become ready in %s", progress.Duration(stallLimit))
				overdue = append(overdue, link)
			}
		}
		brokenSince = stillBroken
		first := results[0]
		awaited := g.locate(ns.name, first.From().Title()+" to "+goals[first.Kind])
		if first.Status == wiring.Broken {
			awaited += ": " + first.Cause
		}
		return awaited, g.failure(overdue, hasLost)
	})
}

// grace is how long someone may take to add a label or a pod, or a program to open its port.
func (g *Guard) grace(link wiring.Link) time.Duration {
	switch limits := g.run.Limits(); {
	case link.Prediction == wiring.Breaks:
		return 0
	case link.Prediction == wiring.ShouldBreak:
		return limits.Grace(limits.Default.DefectGrace)
	case link.MayStartLate:
		return limits.Grace(limits.Default.StallLimit)
	default:
		return limits.Grace(limits.Default.OperatorGrace)
	}
}

// takeUpTime is how soon after its write a controller shows that it has taken up a load balancer.
const takeUpTime = 3 * time.Second

// ofBalancer picks the finalizers, and the sources and reasons of events, that come from a load balancer's controller.
// Policy engines and Kubernetes' other controllers leave some on a Service too.
var ofBalancer = regexp.MustCompile(`(?i)balancer|lb\b|^service\b|gke\.networking|kube-vip|AllocationFailed|IPAllocated`)

// awaitAddress waits for a load balancer's address, if a controller is at work on it. One shows itself by a finalizer,
// a condition or an event.
func (g *Guard) awaitAddress(written *unstructured.Unstructured, began time.Time) error {
	if !lacksAddress(written) {
		return nil
	}
	ref, limits := kube.RefOf(written), g.run.Limits()
	limits.Set = limits.Set.OverriddenBy(annotation.Of(written).Overrides)
	stallLimit := limits.StallLimit(limits.Default.StallLimit)
	title := g.locate(ref.Namespace, ref.Title())

	return g.poll(progress.NoProgress, func() (string, error) {
		live, err := g.cluster.Fresh().Get(ref)
		if err != nil || live == nil || !lacksAddress(live) {
			return "", context.Cause(g.run.Context())
		}
		hasFinalizer := slices.ContainsFunc(live.GetFinalizers(), ofBalancer.MatchString)
		report := g.controllersReport(live, hasFinalizer)
		takenUp := hasFinalizer || report != ""
		justWritten := g.changes[ref].Before != written && time.Since(g.writtenAt) < takeUpTime
		if !takenUp && !justWritten {
			g.run.Emit(progress.Event{Type: progress.EventNote, Message: title + " has no external address, and no controller has taken it up"})
			return "", nil
		}
		if report != "" {
			report = ": " + report
		}
		if takenUp && stallLimit > 0 && time.Since(began) >= stallLimit {
			message := fmt.Sprintf("%s has got no address from its load balancer in %s%s (%s)", title, progress.Duration(stallLimit), report, progress.NoProgress)
			return "", &progress.Error{Outcome: progress.Stalled, Cause: progress.NoProgress, Err: errors.New(message)}
		}
		return title + " to get an address from its load balancer" + report, nil
	})
}

func lacksAddress(service *unstructured.Unstructured) bool {
	addresses, _, _ := unstructured.NestedSlice(service.Object, "status", "loadBalancer", "ingress")
	return diff.Path{"spec", "type"}.In(service) == string(corev1.ServiceTypeLoadBalancer) && len(addresses) == 0
}

// controllersReport quotes the latest warning about a Service, or else its latest other event or condition.
func (g *Guard) controllersReport(live *unstructured.Unstructured, anySource bool) string {
	var list corev1.EventList
	about := metav1.ListOptions{FieldSelector: "involvedObject.uid=" + string(live.GetUID())}
	if found, err := g.cluster.Reader.List(corev1.SchemeGroupVersion.WithResource("events"), live.GetNamespace(), about); err == nil {
		_ = runtime.DefaultUnstructuredConverter.FromUnstructured(found.UnstructuredContent(), &list) // the server has sent it
	}
	events := slices.DeleteFunc(list.Items, func(e corev1.Event) bool {
		return !anySource && !ofBalancer.MatchString(cmp.Or(e.Source.Component, e.ReportingController)+" "+e.Reason)
	})
	if len(events) > 0 {
		latest := slices.MaxFunc(events, func(a, b corev1.Event) int {
			// Warning comes after Normal in the alphabet.
			return cmp.Or(cmp.Compare(a.Type, b.Type), a.LastTimestamp.Compare(b.LastTimestamp.Time), a.EventTime.Compare(b.EventTime.Time))
		})
		return latest.Reason + ": " + redact.URLs(latest.Message)
	}
	var service corev1.Service
	if runtime.DefaultUnstructuredConverter.FromUnstructured(live.Object, &service) != nil || len(service.Status.Conditions) == 0 {
		return ""
	}
	latest := service.Status.Conditions[len(service.Status.Conditions)-1]
	return latest.Reason + ": " + redact.URLs(latest.Message)
}

// warnOfCronJobs names what the pods of a CronJob need and will not find. By now the deploy has made all that it makes.
func (g *Guard) warnOfCronJobs() {
	cronJobs, cluster := g.applied(kinds.CronJob), g.cluster.Fresh()
	missing := make([][]string, len(cronJobs))
	crash.Parallel(apply.Concurrency, len(cronJobs), func(i int) {
		spec, _ := kube.PodSpecOf(cronJobs[i])
		for _, need := range kube.Requirements(cronJobs[i].GetNamespace(), spec) {
			switch object, err := cluster.Get(need.Object); {
			case err != nil:
				// A warning is not worth a permission.
			case object == nil:
				missing[i] = append(missing[i], need.Object.Title()+" not found")
			case need.Key != "" && !diff.HasDataKey(object, need.Key):
				missing[i] = append(missing[i], fmt.Sprintf("%s has no key %q", need.Object.Title(), need.Key))
			}
		}
	})
	for i, cronJob := range cronJobs {
		for _, problem := range sets.List(sets.New(missing[i]...)) {
			g.run.Warnf("%s", g.locate(cronJob.GetNamespace(), kube.RefOf(cronJob).Title()+" will not be able to start its pods: "+problem))
		}
	}
}
