// Package wiring holds a deploy to one rule: a way in that worked before it must work after it. A way in has up to
// three links: from an Ingress or HTTPRoute to a Service's port (routes.go), from the Service to its pods (service.go),
// and from the Service's port to a container that listens (ports.go).
//
// The package has no client. [Review] predicts from the changes to one namespace, so it can run before any write, and
// [Check] compares the predictions with the state after the rollout. Both name the reads that they still need.
package wiring

import (
	"cmp"
	"fmt"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Prediction says how a link will fare. Of two, the greater is the worse.
type Prediction int

const (
	// notRequired may break, since the user asks for that.
	notRequired Prediction = iota
	// Holds is provided by a workload of the deploy.
	Holds
	// ShouldHold depends on pods, labels or ports that the deploy's templates do not show.
	ShouldHold
	// MayBreak does so unless an operator or the program itself adds what is missing.
	MayBreak
	// ShouldBreak looks like a mistake, but only the rollout can prove it.
	ShouldBreak
	// Breaks is certain to.
	Breaks
)

// LinkKind says where a link leads.
type LinkKind int

// The links of a way in, from the outside.
const (
	ToService LinkKind = iota
	ToPods
	ToContainer
)

// Link is a part of a way in that must work after the deploy, and that the deploy could break.
type Link struct {
	Kind LinkKind
	// Route is set only for a link to a Service.
	Route, Service progress.Ref
	Prediction     Prediction
	// Reason names the label or port that differs, if one does.
	Reason string
	// DependsOn lists the objects whose changes decide the prediction.
	DependsOn []progress.Ref
	// New says that the link is not known to have worked before.
	New bool
	// MayStartLate says that nothing speaks against a port, and that its pods count as ready before they listen.
	MayStartLate bool

	// backend is what Route asks for.
	backend backend
	// port is nil for a link to any pod that the Service selects.
	port *corev1.ServicePort
	// workload owns the pods to ask. Any pod will do if it is empty.
	workload progress.Ref
	// removed are the objects that no longer count, even while they are still there.
	removed []progress.Ref
}

// From is the object at which the link starts.
func (l Link) From() progress.Ref { return cmp.Or(l.Route, l.Service) }

// Report is the result of a review. It is final only if Needs is empty.
type Report struct {
	Links []Link
	// Warnings are about what is suspicious, and breaks nothing that worked.
	Warnings []string
	Needs    Needs
}

// review is the work on one report.
type review struct {
	*view
	links    []Link
	warnings []string

	changes []Change
	// services are those that exist once the changes are made.
	services map[string]*service
	removed  []progress.Ref
	workloadIndex
}

// Review says what the changes to one namespace will do to it. They include the objects that stay as they are.
func Review(changes []Change, state State) Report {
	r := &review{view: newView(state), changes: changes}
	if slices.ContainsFunc(changes, Change.affectsTraffic) && r.lacks(Services, EndpointSlices) {
		return Report{Needs: r.needs}
	}
	for _, change := range changes {
		if change.After == nil {
			r.removed = append(r.removed, change.Ref())
		}
	}
	r.workloadIndex = indexWorkloads(changes, r.skips)
	r.applyToServices()

	r.traceRoutes()
	for _, name := range slices.Sorted(maps.Keys(r.services)) {
		if s := r.services[name]; !r.skipsService(s.ref) && selectsPods(&s.ServiceSpec) {
			r.traceService(s)
		}
	}
	if slices.ContainsFunc(changes, Change.worthLinting) {
		r.lint()
	}
	return Report{Links: r.links, Warnings: r.warnings, Needs: r.needs}
}

// affectsTraffic reports whether the change replaces pods, or is to a Service or a route.
func (c Change) affectsTraffic() bool {
	replacesPods := c.Before != nil && serves(c.kind())
	carriesTraffic := replacesPods || slices.Contains([]schema.GroupKind{kinds.Service, ingressKind, httpRouteKind}, c.kind())
	return c.touched() && carriesTraffic
}

func (r *review) skips(c Change) bool { return r.Skips(c.Ref(), c.Object().GetAnnotations()) }

func (r *review) add(link Link) {
	link.removed = r.removed
	r.links = append(r.links, link)
}

func (r *review) warnf(format string, args ...any) {
	if warning := fmt.Sprintf(format, args...); !slices.Contains(r.warnings, warning) {
		r.warnings = append(r.warnings, warning)
	}
}

func filter[T any](all []T, keep func(T) bool) (kept []T) {
	for _, one := range all {
		if keep(one) {
			kept = append(kept, one)
		}
	}
	return kept
}
