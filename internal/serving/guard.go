// Package serving applies the rule of package wiring to a run: it reads what that asks for, and turns its findings into
// warnings and failures. After the rollout it also checks what no pod shows: load balancers, and what CronJobs need.
// Every read is optional, so a run needs no permission for it.
package serving

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/lookup"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/tolerance"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/wiring"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Run is the part of a session that a guard needs.
type Run interface {
	Context() context.Context
	Namespace() string
	Limits() *tolerance.Limits
	Skips(ref progress.Ref, annotations map[string]string) bool
	Operated(schema.GroupVersionKind) bool
	// Listens connects to a pod's port. The error is set if that tells nothing.
	Listens(namespace, pod string, port int32) (bool, error)
	Warnf(format string, args ...any)
	Emit(progress.Event)
	Waiting(what string)
}

// DryRun has the server try the write of one object. It is nil if there is no such write, and has no After if
// the server refuses it.
type DryRun func(progress.Ref) *apply.Result

// Guard follows one set of changes. Call Admit before the first write, Written after each write, Recheck after the
// last, and Confirm after the rollout. A nil Guard does nothing.
type Guard struct {
	run Run
	// cluster holds what was read before the first write.
	cluster    *lookup.Cache
	namespaces []*namespace
	// changes points into those of the namespaces.
	changes map[progress.Ref]*wiring.Change
	// writtenAt is when Recheck was called.
	writtenAt time.Time
	// unchecked is told of the first list that cannot be read.
	unchecked func(format string, args ...any)
}

// namespace is the changes to one namespace, its state before them, and what follows from the two.
type namespace struct {
	name    string
	changes []wiring.Change
	state   wiring.State
	wiring.Report
}

// NewGuard reads what the changes could disconnect, and warns of what is suspicious.
func NewGuard(run Run, cluster *lookup.Cache, changes []wiring.Change) (*Guard, error) {
	g, err := newGuard(run, cluster, changes, run.Warnf)
	if err != nil {
		return nil, err
	}
	for _, warning := range g.warnings() {
		run.Warnf("%s", warning)
	}
	return g, nil
}

func newGuard(run Run, cluster *lookup.Cache, changes []wiring.Change, unchecked func(string, ...any)) (*Guard, error) {
	g := &Guard{run: run, cluster: cluster, changes: map[progress.Ref]*wiring.Change{}, unchecked: unchecked}
	byNamespace := map[string][]wiring.Change{}
	for _, change := range changes {
		if object := change.Object(); object.GetNamespace() != "" {
			change.Operated = run.Operated(object.GroupVersionKind())
			byNamespace[object.GetNamespace()] = append(byNamespace[object.GetNamespace()], change)
		}
	}
	for _, name := range slices.Sorted(maps.Keys(byNamespace)) {
		ns := &namespace{name: name, changes: byNamespace[name], state: wiring.State{Skips: run.Skips}}
		g.namespaces = append(g.namespaces, ns)
		for i, change := range ns.changes {
			g.changes[change.Ref()] = &ns.changes[i]
		}
	}
	return g, g.review(cluster)
}

// review predicts anew for each namespace, and takes what it has yet to read from cluster.
func (g *Guard) review(cluster *lookup.Cache) error {
	for _, ns := range g.namespaces {
		err := g.supply(cluster, ns.name, &ns.state, func() wiring.Needs {
			ns.Report = wiring.Review(ns.changes, ns.state)
			return ns.Needs
		})
		if err != nil {
			return err
		}
	}
	return nil
}

func (g *Guard) warnings() (warnings []string) {
	for _, ns := range g.namespaces {
		for _, warning := range ns.Warnings {
			warnings = append(warnings, g.locate(ns.name, warning))
		}
	}
	return warnings
}

// links lists those whose prediction is at least this bad.
func (g *Guard) links(least wiring.Prediction) (links []wiring.Link) {
	for _, ns := range g.namespaces {
		for _, link := range ns.Links {
			if link.Prediction >= least {
				links = append(links, link)
			}
		}
	}
	return links
}

func (g *Guard) broken() []wiring.Link { return g.links(wiring.Breaks) }

// Admit fails the run, before it writes, if it is certain to break a link. Only the server knows what a write comes to,
// so that takes a dry run of the objects concerned. Without dryRun it only warns.
func (g *Guard) Admit(dryRun DryRun) error {
	if g == nil {
		return nil
	}
	if dryRun != nil && g.failsFast() && len(g.broken()) > 0 && g.tryWrites(dryRun) {
		if err := g.reviewWithOthersChanges(); err != nil {
			return err
		}
		if broken := g.broken(); len(broken) > 0 {
			return fmt.Errorf("%w\nthe change was not applied", g.failure(broken, would))
		}
	}
	for _, link := range g.links(wiring.MayBreak) {
		g.run.Warnf("%s", g.describe(link, may))
	}
	return nil
}

func (g *Guard) failsFast() bool { return !g.run.Limits().Set.NoFailFast }

// tryWrites replaces the estimates that the broken links depend on with the server's answers, and reports whether it
// got all.
func (g *Guard) tryWrites(dryRun DryRun) bool {
	refs := sets.New[progress.Ref]()
	for _, link := range g.broken() {
		refs.Insert(link.DependsOn...)
	}
	for ref := range refs {
		if change := g.changes[ref]; change == nil || change.After == nil || change.After == change.Before {
			continue
		}
		if result := dryRun(ref); result != nil && result.After == nil {
			return false
		} else if result != nil {
			g.Written(ref, *result)
		}
	}
	return true
}

// reviewWithOthersChanges reads the Services and routes again. A hook or an earlier wave may have adapted those outside
// the deploy.
func (g *Guard) reviewWithOthersChanges() error {
	for _, ns := range g.namespaces {
		delete(ns.state.Read, wiring.Services)
		delete(ns.state.Read, wiring.Routes)
	}
	return g.review(g.cluster.Fresh())
}

// Written replaces the estimate of a change with the server's reply.
func (g *Guard) Written(ref progress.Ref, result apply.Result) {
	if g == nil || g.changes[ref] == nil || result.After == nil {
		return
	}
	if change := g.changes[ref]; change.Before != change.After || result.ChangedAt("spec") {
		change.Before, change.After = result.Before, result.After
	}
}

// Recheck fails the run if the server's replies break a link that the estimates did not. The old pods have hardly been
// touched by then, so a rollback is in time.
func (g *Guard) Recheck() error {
	if g == nil {
		return nil
	}
	g.writtenAt = time.Now()
	if err := g.review(g.cluster.Fresh()); err != nil || len(g.broken()) == 0 || !g.failsFast() {
		return err
	}
	if err := g.reviewWithOthersChanges(); err != nil {
		return err
	}
	return g.failure(g.broken(), isLosing)
}

// Predict adds to a diff what [NewGuard] and [Guard.Admit] would say of changes that will not be made. A break is a
// failure only if the changes are certain.
func Predict(run Run, cluster *lookup.Cache, changes []wiring.Change, certain bool, d *progress.Diff) {
	// The only error is the end of the run, which the caller sees too.
	g, _ := newGuard(run, cluster, changes, func(format string, args ...any) {
		d.NotChecked = append(d.NotChecked, progress.Finding{Message: fmt.Sprintf(format, args...)})
	})
	for _, warning := range g.warnings() {
		d.Warnings = append(d.Warnings, progress.Finding{Message: warning})
	}
	for _, link := range g.links(wiring.MayBreak) {
		findings, when := &d.Warnings, may
		if link.Prediction == wiring.Breaks && certain {
			findings, when = &d.Failures, would
		}
		message := fmt.Sprintf("%s (%s)", g.describe(link, when), progress.NoEndpoints)
		*findings = append(*findings, progress.Finding{Object: link.From(), Cause: progress.NoEndpoints, Message: message})
	}
}

// tense words a break: of a link that worked, and of a new one.
type tense struct{ loses, doesNotServe string }

var (
	may      = tense{"may lose", "may not serve"}
	would    = tense{"would lose", "would not serve"}
	isLosing = tense{"is losing", "will not serve"}
	hasLost  = tense{"has lost", "does not serve"}

	lost = map[wiring.LinkKind]string{wiring.ToService: "its backend", wiring.ToPods: "its endpoints", wiring.ToContainer: "a port"}
)

func (g *Guard) describe(link wiring.Link, when tense) string {
	predicate := when.loses + " " + lost[link.Kind]
	if link.New {
		predicate = when.doesNotServe
	}
	return g.locate(link.Service.Namespace, fmt.Sprintf("%s %s: %s", link.From().Title(), predicate, link.Reason))
}

// locate adds the namespace to a message, unless it is the run's own.
func (g *Guard) locate(namespace, message string) string {
	if namespace == g.run.Namespace() {
		return message
	}
	return fmt.Sprintf("in namespace %q, %s", namespace, message)
}

// failure is nil if there are no links.
func (g *Guard) failure(links []wiring.Link, when tense) error {
	if len(links) == 0 {
		return nil
	}
	var lines []string
	for _, link := range links {
		lines = append(lines, fmt.Sprintf("%s (%s)", g.describe(link, when), progress.NoEndpoints))
	}
	return &progress.Error{Outcome: progress.Failed, Cause: progress.NoEndpoints, Err: errors.New(strings.Join(slices.Compact(lines), "\n"))}
}

// applied lists the deploy's objects of a kind that are not skipped.
func (g *Guard) applied(kind schema.GroupKind) (objects []*unstructured.Unstructured) {
	for _, ns := range g.namespaces {
		for _, change := range ns.changes {
			if change.After != nil && change.After.GroupVersionKind().GroupKind() == kind && !g.run.Skips(change.Ref(), change.After.GetAnnotations()) {
				objects = append(objects, change.After)
			}
		}
	}
	return objects
}
