// Package wiring works out what a set of changes does to the Services of one namespace. It is pure: [Review] needs
// only the objects before and after, so it can run before any write, and [Outlook.Check] holds its forecast against
// the EndpointSlices afterwards.
package wiring

import (
	"slices"
	"sync"

	corev1 "k8s.io/api/core/v1"
	discoveryv1 "k8s.io/api/discovery/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// State is what has been read of a namespace.
type State struct {
	// ServicesRead says that Services and Slices are filled in.
	ServicesRead bool
	Services     []corev1.Service
	Slices       []discoveryv1.EndpointSlice

	// Detailed says that Pods and Workloads are filled in. They cost more to read, and most reviews do without.
	Detailed bool
	Pods     []corev1.Pod
	// Workloads lacks the kinds that could not be read.
	Workloads map[schema.GroupKind][]*unstructured.Unstructured
}

// Report is the result of a review.
type Report struct {
	// Outlooks has an entry for each Service that is serving, and that the changes could disconnect.
	Outlooks []Outlook
	// Warnings are about what is only suspicious.
	Warnings []string
	// NeedsDetail says that questions were left open for want of a detailed state.
	NeedsDetail bool
}

// review is the work on one report.
type review struct {
	Report
	changes   []Change
	state     State
	workloads []*workload
	index     index
	// services are those that exist once the changes are made.
	services map[string]*service
	// others lists the pod templates of the workloads that the changes do not hold.
	others func() []*template
	// doubted holds the Services whose outlook is doubtful or worse.
	doubted sets.Set[progress.Ref]
	warned  sets.Set[string]
}

// Review says what the changes to one namespace will do to it. They include the objects that stay as they are.
func Review(changes []Change, state State) Report {
	r := &review{changes: changes, state: state, services: servicesAfter(changes, state), doubted: sets.New[progress.Ref](), warned: sets.New[string]()}
	for _, change := range changes {
		if w := workloadOf(change); w != nil {
			w.position = len(r.workloads)
			r.workloads = append(r.workloads, w)
		}
	}
	r.index = newIndex(r.workloads, changes, state)
	r.others = sync.OnceValue(r.findOthers)
	for i := range state.Services {
		if after := r.services[state.Services[i].Name]; after != nil && after.judged() {
			r.forecast(after)
		}
	}
	for _, change := range changes {
		if change.After != nil && !change.Skip {
			r.lint(change)
		}
	}
	return r.Report
}

// NeedsReview reports whether any of the changes is of a kind that a review looks at.
func NeedsReview(changes []Change) bool {
	return slices.ContainsFunc(changes, func(c Change) bool { return c.touched() && c.reviewed() })
}

// NeedsServices reports whether a review of the changes needs the Services and their EndpointSlices.
func NeedsServices(changes []Change) bool {
	return slices.ContainsFunc(changes, func(c Change) bool {
		if !c.touched() {
			return false
		}
		replacesPods := c.Before != nil && serves(c.kind())
		return replacesPods || slices.Contains([]schema.GroupKind{serviceKind, ingressKind, httpRouteKind}, c.kind())
	})
}

// detailed reports whether the state has the details, and notes that they are wanted if not.
func (r *review) detailed() bool {
	r.NeedsDetail = r.NeedsDetail || !r.state.Detailed
	return r.state.Detailed
}

func (r *review) findOthers() []*template {
	var others []*template
	for _, other := range r.state.templates() {
		if r.index.byRef[other.ref] == nil {
			others = append(others, other)
		}
	}
	return others
}

func (s State) templates() []*template {
	var templates []*template
	for _, objects := range s.Workloads {
		for _, object := range objects {
			if t := templateOf(object); t != nil && object.GetDeletionTimestamp() == nil {
				templates = append(templates, t)
			}
		}
	}
	return templates
}
