package selection

import (
	"cmp"
	"fmt"
	"maps"
	"slices"
	"strings"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/diff"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/observe"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/redact"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// until watches the terms' objects until awaited gives "" or fails. Unless wait, it ends the run instead of waiting.
func (f Finder) until(terms []Term, wait bool, awaited func(observe.Objects) (string, error)) error {
	selections := make([]observe.Selection, len(terms))
	for i, term := range terms {
		selections[i] = observe.Selection{Resource: term.Mapping.Resource, Namespace: term.Namespace, Name: term.Name, Labels: term.Labels}
	}
	return f.Run.Until(selections, func(live observe.Objects) (string, error) {
		what, err := awaited(live)
		if what != "" && !wait {
			return "", stillWaiting(what)
		}
		return what, err
	})
}

func stillWaiting(what string) error {
	return progress.Errorf(progress.TimedOut, "still waiting for %s", what)
}

// firstOf sums up what is awaited.
func firstOf(awaited []string) string {
	switch len(awaited) {
	case 0:
		return ""
	case 1:
		return awaited[0]
	}
	return fmt.Sprintf("%s, and for %d more", awaited[0], len(awaited)-1)
}

var autoscaler = schema.GroupKind{Group: autoscalingv1.GroupName, Kind: "HorizontalPodAutoscaler"}

// WithoutHooks leaves out a manifest's skipped objects, and its hooks, which a deploy tool creates and deletes as it likes.
func (f Finder) WithoutHooks(terms []Term) []Term {
	return slices.DeleteFunc(slices.Clone(terms), func(term Term) bool {
		if term.Manifest == nil {
			return false
		}
		annotations := term.Manifest.GetAnnotations()
		if annotations[helmHookAnnotation] != "" || annotations["argocd.argoproj.io/hook"] != "" {
			f.Run.Notef("%s is a hook, which may come and go, so it is left out", term.Ref().Title())
			return true
		}
		return f.Run.Skipped(term.Manifest)
	})
}

// AwaitManifest waits until every object of a manifest exists and holds the manifest's fields, and returns the
// workloads as they were at that moment. A supporting object that may not be read is left out, with a warning.
func (f Finder) AwaitManifest(terms []Term) ([]Object, error) {
	// A custom resource cannot be watched before its definition is served.
	var definitions, others []Term
	for _, term := range terms {
		if term.Kind() == kinds.CRD {
			definitions = append(definitions, term)
		} else {
			others = append(others, term)
		}
	}
	if _, err := f.awaitFields(definitions); err != nil {
		return nil, err
	}
	workloads, err := f.awaitFields(others)
	for _, workload := range workloads {
		if additions := diff.LeftoversOf(workload.Manifest, workload.Live).Additions; len(additions) > 0 {
			f.Run.Warnf("%s was applied with %s, which the manifest lacks; if the manifest removes that, the change has not arrived yet",
				workload.Ref().Title(), strings.Join(additions, ", "))
		}
	}
	return workloads, err
}

func (f Finder) awaitFields(terms []Term) ([]Object, error) {
	terms, live, err := f.readable(terms)
	if err != nil {
		return nil, err
	}
	autoscaled := f.autoscaled(terms, live)
	pending := func(term Term) string {
		return fieldsAwaited(term, live[term.Ref()], autoscaled[term.Ref()])
	}
	// An object that is not judged, and that matches already, needs no watch.
	terms = slices.DeleteFunc(terms, func(term Term) bool { return !term.judged() && pending(term) == "" })
	if slices.ContainsFunc(terms, func(term Term) bool { return pending(term) != "" }) {
		err = f.until(terms, true, func(now observe.Objects) (string, error) {
			live = now
			var awaited []string
			for _, term := range terms {
				if what := pending(term); what != "" {
					awaited = append(awaited, what)
				}
			}
			return firstOf(awaited), nil
		})
	}
	if err != nil {
		return nil, err
	}
	var workloads []Object
	for _, term := range terms {
		if term.judged() {
			workloads = append(workloads, Object{live[term.Ref()], term})
		}
	}
	return workloads, nil
}

func (f Finder) readable(terms []Term) (readable []Term, live observe.Objects, err error) {
	live = observe.Objects{}
	var hidden []string
	for i, reply := range f.readAll(terms) {
		term := terms[i]
		if apierrors.IsForbidden(reply.err) && !term.judged() {
			hidden = append(hidden, term.Mapping.Resource.Resource)
			continue
		} else if reply.err != nil {
			return nil, nil, f.Cluster.Explain(reply.err)
		}
		readable = append(readable, term)
		if len(reply.objects) > 0 {
			live[term.Ref()] = reply.objects[0]
		}
	}
	slices.Sort(hidden)
	if len(hidden) > 0 {
		f.Run.Warnf("may not read %s, so those in the manifest are not compared with the cluster", strings.Join(slices.Compact(hidden), " or "))
	}
	return readable, live, nil
}

func fieldsAwaited(term Term, live *unstructured.Unstructured, autoscaled bool) string {
	title := term.Ref().Title()
	if live == nil || live.GetDeletionTimestamp() != nil {
		return title + " to be created"
	}
	if field := diff.Difference(term.Manifest, live, autoscaled || diff.ScaledByAutoscaler(live)); field != "" {
		return title + " to match the manifest (" + new(redact.Redactor).With(term.Manifest).Text(field) + " differs)"
	}
	if fields := diff.LeftoversOf(term.Manifest, live).Settings; len(fields) > 0 {
		return title + " to match the manifest (" + fields[0] + " is still there)"
	}
	if term.Kind() == kinds.CRD && !kube.ConditionOf(live, "Established").IsTrue() {
		return title + " to be established"
	}
	return ""
}

// autoscaled finds the targets of the manifest's autoscalers, and of the cluster's where that makes a difference.
func (f Finder) autoscaled(terms []Term, live observe.Objects) map[progress.Ref]bool {
	targets := map[progress.Ref]bool{}
	listed := map[string]bool{}
	for _, term := range terms {
		var autoscalers []*unstructured.Unstructured
		if term.Kind() == autoscaler {
			autoscalers = append(autoscalers, term.Manifest)
		} else if replicasDiffer(term.Manifest, live[term.Ref()]) && !listed[term.Namespace] {
			listed[term.Namespace] = true
			if mapping, err := f.Cluster.Mapper.RESTMapping(autoscaler); err == nil {
				// Without the right to list them, the managed fields still tell once one has acted.
				autoscalers, _ = f.read(Term{Mapping: mapping, Namespace: term.Namespace})
			}
		}
		for _, object := range autoscalers {
			targets[kinds.AutoscalerOf(object).Target] = true
		}
	}
	return targets
}

func replicasDiffer(manifest, live *unstructured.Unstructured) bool {
	wanted := kinds.FieldsOf(manifest).At("spec", "replicas")
	return wanted != nil && live != nil && wanted != kinds.FieldsOf(live).At("spec", "replicas")
}

// AwaitImages waits until the named workloads exist, or at least one that has the labels, and all of them have the
// expected images. It returns them as they were at that moment. Unless wait, it ends the run instead of waiting.
func (f Finder) AwaitImages(terms []Term, expected []diff.ExpectedImage, wait bool) ([]Object, error) {
	workloads, missing, err := f.workloads(terms)
	if err != nil {
		return nil, err
	}
	awaited := func() string {
		workloads = slices.DeleteFunc(workloads, func(workload Object) bool { return isEarlierJob(workload, expected) })
		return imagesAwaited(terms, workloads, missing, expected)
	}
	if what := awaited(); what == "" {
		return workloads, nil
	} else if !wait {
		return nil, stillWaiting(what)
	}
	if slices.ContainsFunc(terms, func(term Term) bool { return term.Mapping == nil }) {
		return nil, requireFound(terms, workloads, missing)
	}
	// Pods and ReplicaSets are watched through their owners. An owner that lacks the labels is watched by name.
	watched := slices.DeleteFunc(slices.Clone(terms), func(term Term) bool { return term.Implied && usuallyOwned(term.Kind()) })
	for _, workload := range workloads {
		if workload.Implied && workload.Name != "" {
			watched = append(watched, workload.Term)
		}
	}
	err = f.until(watched, wait, func(live observe.Objects) (string, error) {
		workloads, missing = f.match(watched, live)
		return awaited(), nil
	})
	return workloads, err
}

// match sorts the objects of a watch back to their terms.
func (f Finder) match(terms []Term, live observe.Objects) (objects []Object, missing []Term) {
	refs := slices.SortedFunc(maps.Keys(live), func(a, b progress.Ref) int {
		return cmp.Or(cmp.Compare(a.Name, b.Name), cmp.Compare(a.Namespace, b.Namespace))
	})
	taken := map[progress.Ref]bool{}
	take := func(ref progress.Ref, term Term) {
		if !taken[ref] {
			taken[ref] = true
			objects = append(objects, Object{live[ref], term})
		}
	}
	for _, term := range terms {
		switch {
		case term.Name == "":
			selector, _ := labels.Parse(term.Labels) // Checked has accepted it
			for _, ref := range refs {
				object := Object{live[ref], term}
				if object.Live.GroupVersionKind().GroupKind() == term.Kind() && selector.Matches(labels.Set(object.Live.GetLabels())) && !f.outsideRollout(object) {
					take(ref, term)
				}
			}
		case live[term.Ref()] != nil:
			take(term.Ref(), term)
		case !term.Implied:
			missing = append(missing, term)
		}
	}
	return objects, missing
}

// isEarlierJob is true of a Job that has the labels but finished with another image, as last release's migration did.
func isEarlierJob(workload Object, expected []diff.ExpectedImage) bool {
	finished := kube.ConditionOf(workload.Live, "Complete").IsTrue() || kube.ConditionOf(workload.Live, "Failed").IsTrue()
	return workload.Name == "" && kinds.Of(workload.Kind()).RunsOnce && finished && imageAwaited(workload, expected) != ""
}

func imagesAwaited(terms []Term, workloads []Object, missing []Term, expected []diff.ExpectedImage) string {
	var awaited []string
	for _, term := range missing {
		awaited = append(awaited, term.Ref().Title()+" to be created")
	}
	for _, workload := range workloads {
		if what := imageAwaited(workload, expected); what != "" {
			awaited = append(awaited, what)
		}
	}
	if len(awaited) == 0 && len(workloads) == 0 {
		return describe(terms) + " to be created"
	}
	return firstOf(awaited)
}

func imageAwaited(workload Object, expected []diff.ExpectedImage) string {
	for _, image := range expected {
		if why := image.Unmet(workload.Live); why != "" {
			return fmt.Sprintf("%s to get the image %s (%s)", kube.RefOf(workload.Live).Title(), image.Image, why)
		}
	}
	return ""
}
