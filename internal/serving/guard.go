// Package serving keeps a run from disconnecting a Service unnoticed. It reads what package wiring needs, and turns
// its findings into warnings and failures, for kubectl's form and Helm's alike.
package serving

import (
	"errors"
	"fmt"
	"maps"
	"slices"
	"strings"

	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/session"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/wiring"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// DryRun has the server try the write of one object. It is nil if there is no such write, and has no After if
// the server refuses it.
type DryRun func(progress.Ref) *apply.Result

// Guard follows one set of changes. Call NewGuard and Admit before the first write, Written after each write, Recheck
// after the last, and Confirm after the rollout. A nil Guard does nothing.
type Guard struct {
	run    *session.Session
	writer apply.Writer
	// namespaces holds those in which something changes that concerns the wiring, sorted by name.
	namespaces []*namespace
	// changes points into those of the namespaces.
	changes map[progress.Ref]*wiring.Change
	warned  sets.Set[string]
	// warnedOfAccess says that a list could not be read.
	warnedOfAccess bool
	warnOfAccess   func(format string, args ...any)
}

// namespace is the changes to one namespace, its state before them, and what follows from the two.
type namespace struct {
	name    string
	changes []wiring.Change
	state   wiring.State
	report  wiring.Report
}

// NewGuard reads what the changes could disconnect, and warns of what is suspicious. It makes no request if
// they leave everything as it is.
func NewGuard(run *session.Session, writer apply.Writer, changes []wiring.Change) (*Guard, error) {
	g := newGuard(run, writer)
	if err := g.survey(changes); err != nil {
		return nil, err
	}
	for _, ns := range g.namespaces {
		for _, warning := range ns.report.Warnings {
			run.Warnf("%s", g.locate(ns.name, warning))
		}
	}
	return g, nil
}

func newGuard(run *session.Session, writer apply.Writer) *Guard {
	return &Guard{run: run, writer: writer, changes: map[progress.Ref]*wiring.Change{}, warned: sets.New[string](), warnOfAccess: run.Warnf}
}

func (g *Guard) survey(changes []wiring.Change) error {
	byNamespace := map[string][]wiring.Change{}
	for _, change := range changes {
		object := change.Object()
		change.Skip = g.run.Skipped(object)
		change.Operated = g.run.Operated(object.GroupVersionKind())
		byNamespace[object.GetNamespace()] = append(byNamespace[object.GetNamespace()], change)
	}
	for _, name := range slices.Sorted(maps.Keys(byNamespace)) {
		if name == "" || !wiring.NeedsReview(byNamespace[name]) {
			continue
		}
		ns := &namespace{name: name, changes: byNamespace[name]}
		g.namespaces = append(g.namespaces, ns)
		for i, change := range ns.changes {
			g.changes[change.Ref()] = &ns.changes[i]
		}
		if wiring.NeedsServices(ns.changes) {
			if err := g.tolerate(g.readServices(name, &ns.state)); err != nil {
				return err
			}
		}
		if err := g.review(ns); err != nil {
			return err
		}
	}
	return nil
}

func (g *Guard) review(ns *namespace) error {
	ns.report = wiring.Review(ns.changes, ns.state)
	if ns.report.NeedsDetail {
		if err := g.tolerate(g.readDetails(ns.name, &ns.state)); err != nil {
			return err
		}
		ns.report = wiring.Review(ns.changes, ns.state)
	}
	ns.report.Outlooks = slices.DeleteFunc(ns.report.Outlooks, func(o wiring.Outlook) bool { return g.skipped(ns, o.Service) })
	return nil
}

// skipped goes by the live Service if the changes do not hold it.
func (g *Guard) skipped(ns *namespace, service progress.Ref) bool {
	if g.changes[service] != nil {
		return false
	}
	for i := range ns.state.Services {
		if live := &ns.state.Services[i]; live.Name == service.Name {
			return g.run.Skips(service, live.Annotations)
		}
	}
	return false
}

func (ns *namespace) outlooks(prospect wiring.Prospect) []wiring.Outlook {
	return slices.DeleteFunc(slices.Clone(ns.report.Outlooks), func(o wiring.Outlook) bool { return o.Prospect != prospect })
}

// Admit fails the run, before it writes, if it is certain to disconnect a Service. Only the server knows what a write
// comes to, so that takes a dry run of the objects concerned. Without dryRun it only warns.
func (g *Guard) Admit(dryRun DryRun) error {
	if g == nil {
		return nil
	}
	var failures []finding
	for _, ns := range g.namespaces {
		certain := dryRun != nil && g.failsFast()
		if certain && len(ns.outlooks(wiring.Broken)) > 0 {
			certain = g.try(ns, dryRun)
			if err := g.lookAgain(ns); err != nil {
				return err
			}
		}
		for _, o := range ns.report.Outlooks {
			switch {
			case o.Prospect == wiring.Broken && certain:
				failures = append(failures, finding{o, "would lose its endpoints"})
			case o.Prospect >= wiring.Doubtful:
				g.warnOnce(g.sentence(finding{o, "may lose its endpoints"}))
			}
		}
	}
	if len(failures) == 0 {
		return nil
	}
	return g.failure(failures, "the change was not applied; if this is intended, add --skip "+failures[0].Service.String())
}

// try replaces the estimates that a broken Service rests on with the server's answers, and reports whether it got all.
func (g *Guard) try(ns *namespace, dryRun DryRun) (answered bool) {
	tried := sets.New[progress.Ref]()
	for _, o := range ns.outlooks(wiring.Broken) {
		for _, ref := range o.RestsOn {
			change := g.changes[ref]
			if change == nil || change.Before == change.After || tried.Has(ref) {
				continue
			}
			tried.Insert(ref)
			result := dryRun(ref)
			if result == nil {
				continue
			}
			if result.After == nil {
				return false
			}
			settle(change, *result)
		}
	}
	return true
}

// Written replaces the estimate of a change with the server's reply.
func (g *Guard) Written(ref progress.Ref, result apply.Result) {
	if g == nil || result.After == nil {
		return
	}
	if change := g.changes[ref]; change != nil {
		settle(change, result)
	}
}

func settle(change *wiring.Change, result apply.Result) {
	change.Before = result.Before
	change.After = result.After
}

// Recheck fails the run if the server's replies disconnect a Service that the estimates did not. The old pods
// have hardly been touched by then, so a rollback is in time.
func (g *Guard) Recheck() error {
	if g == nil {
		return nil
	}
	var failures []finding
	for _, ns := range g.namespaces {
		if err := g.review(ns); err != nil {
			return err
		}
		if len(ns.outlooks(wiring.Broken)) == 0 || !g.failsFast() {
			continue
		}
		if err := g.lookAgain(ns); err != nil {
			return err
		}
		for _, o := range ns.outlooks(wiring.Broken) {
			failures = append(failures, finding{o, "is losing its endpoints"})
		}
	}
	return g.failure(failures, "")
}

// lookAgain reviews a namespace with the present state of the Services outside the manifest, which a hook or an
// earlier wave may have adapted.
func (g *Guard) lookAgain(ns *namespace) error {
	now, err := g.services(ns.name)
	if err != nil {
		return g.tolerate(err)
	}
	for _, o := range ns.outlooks(wiring.Broken) {
		if g.changes[o.Service] == nil {
			ns.state.Services = refreshed(ns.state.Services, now, o.Service.Name)
		}
	}
	return g.review(ns)
}

func (g *Guard) failsFast() bool { return !g.run.Limits().Set.NoFailFast }

// finding is what is to be said of a Service.
type finding struct {
	wiring.Outlook
	predicate string
}

func (g *Guard) sentence(f finding) string {
	text := f.Service.Title() + " " + f.predicate
	if f.Reason != "" {
		text += ": " + f.Reason
	}
	return g.locate(f.Service.Namespace, text)
}

// locate adds the namespace to a message, unless it is the run's own.
func (g *Guard) locate(namespace, message string) string {
	if namespace == g.run.Namespace() {
		return message
	}
	return fmt.Sprintf("in namespace %q, %s", namespace, message)
}

// failure is nil if there are no findings.
func (g *Guard) failure(findings []finding, advice string) error {
	if len(findings) == 0 {
		return nil
	}
	var lines []string
	for _, f := range findings {
		lines = append(lines, fmt.Sprintf("%s (%s)", g.sentence(f), progress.NoEndpoints))
	}
	if advice != "" {
		lines = append(lines, advice)
	}
	return &progress.Error{Outcome: progress.Failed, Cause: progress.NoEndpoints, Err: errors.New(strings.Join(lines, "\n"))}
}

func (g *Guard) warnOnce(message string) {
	if !g.warned.Has(message) {
		g.warned.Insert(message)
		g.run.Warnf("%s", message)
	}
}
