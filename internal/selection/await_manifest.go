package selection

import (
	"slices"
	"strings"

	autoscalingv1 "k8s.io/api/autoscaling/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/diff"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/redact"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

var (
	definition = schema.GroupKind{Group: "apiextensions.k8s.io", Kind: "CustomResourceDefinition"}
	autoscaler = schema.GroupKind{Group: autoscalingv1.GroupName, Kind: "HorizontalPodAutoscaler"}
)

// Lasting leaves out a manifest's skipped objects, and its hooks, which a deploy tool creates and deletes as it likes.
func (f Finder) Lasting(terms []Term) []Term {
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
		if term.Kind() == definition {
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
	// What supports the workloads and is in place already needs no watch.
	terms = slices.DeleteFunc(terms, func(term Term) bool { return !term.judged() && pending(term) == "" })
	if slices.ContainsFunc(terms, func(term Term) bool { return pending(term) != "" }) {
		err = f.until(terms, func(now map[progress.Ref]*unstructured.Unstructured) string {
			live = now
			var awaited []string
			for _, term := range terms {
				if what := pending(term); what != "" {
					awaited = append(awaited, what)
				}
			}
			return firstOf(awaited)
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

func (f Finder) readable(terms []Term) (readable []Term, live map[progress.Ref]*unstructured.Unstructured, err error) {
	live = map[progress.Ref]*unstructured.Unstructured{}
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
	if term.Kind() == definition && !kube.ConditionOf(live, "Established").IsTrue() {
		return title + " to be established"
	}
	return ""
}

// autoscaled finds the targets of the manifest's autoscalers, and of the cluster's where that makes a difference.
func (f Finder) autoscaled(terms []Term, live map[progress.Ref]*unstructured.Unstructured) map[progress.Ref]bool {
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
			target, _, _ := unstructured.NestedStringMap(object.Object, "spec", "scaleTargetRef")
			kind := schema.FromAPIVersionAndKind(target["apiVersion"], target["kind"])
			targets[progress.Ref{Group: kind.Group, Kind: kind.Kind, Namespace: object.GetNamespace(), Name: target["name"]}] = true
		}
	}
	return targets
}

func replicasDiffer(manifest, live *unstructured.Unstructured) bool {
	wanted, set, _ := unstructured.NestedInt64(manifest.Object, "spec", "replicas")
	return set && live != nil && wanted != integer(live, "spec", "replicas")
}
