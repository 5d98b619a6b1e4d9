package change

import (
	"fmt"
	"slices"
	"strings"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// preflight has the server check every write, and with it our permission to make it. It reports all refusals
// together with those of the items that could not be read.
func (p *pipeline) preflight(unread []failure) error {
	failed := sets.New[*Item]()
	for _, f := range unread {
		failed.Insert(f.item)
	}
	readable := filter(p.items, func(item *Item) bool { return item.readable() && !failed.Has(item) })
	failures := slices.Concat(unread, p.each(readable, p.try, nil))
	if len(failures) == 0 {
		return nil
	}
	if slices.ContainsFunc(failures, func(f failure) bool { return !f.refused() && !apply.Denied(f.err) }) {
		return p.stopped(failures)
	}
	return preflightFailed(failures)
}

func preflightFailed(failures []failure) error {
	return progress.Errorf(progress.Invalid, "preflight failed, so nothing was changed: %w", summary(failures))
}

// defaultPreflight keeps a run of several writes from stopping half way at an object that could never be written.
// Whatever else goes wrong is left for the real writes to meet, so it fails no run that would have succeeded.
func (p *pipeline) defaultPreflight() error {
	if deleting(p.items) || len(p.items) < 2 {
		return nil
	}
	changing := filter(p.items, func(item *Item) bool {
		return !item.declared || item.restarts || !p.writer.UpToDate(item.Object, item.live)
	})
	if len(changing) < 2 {
		return nil
	}
	checkable := filter(changing, func(item *Item) bool { return !item.AwaitsCRD && item.readable() })
	failures := p.each(checkable, func(item *Item) error {
		result, _, err := p.dryRunAlone(p.writer.ForPreflight(), item)
		if err == nil {
			item.dryRunResult = &result
		}
		return err
	}, nil)
	if p.run.Context().Err() != nil {
		return p.stopped(failures)
	}
	failures = slices.DeleteFunc(failures, func(f failure) bool { return !apply.Incurable(f.err) })
	if len(failures) == 0 {
		return nil
	}
	return preflightFailed(failures)
}

func (p *pipeline) try(item *Item) error {
	result, err := p.dryRunWrite(p.writer.WithDryRun(), item)
	if err != nil {
		return err
	}
	item.dryRunResult = &result
	if !p.Cleanup || item.live != nil || lasting(item.kind()) {
		return nil
	}
	allowed, err := p.writer.May("delete", item.Object)
	if err == nil && !allowed {
		return progress.Errorf(progress.Invalid, "--cleanup-on-fail needs permission to delete %s", item.Mapping.Resource.GroupResource())
	}
	return err
}

// dryRunWrite is dryRunAlone, with a note on what it could not check.
func (p *pipeline) dryRunWrite(w apply.Writer, item *Item) (apply.Result, error) {
	result, awaited, err := p.dryRunAlone(w, item)
	if awaited != nil {
		p.run.Notef("%s cannot be checked in full before %s is applied", item.ref(), awaited.ref())
	}
	return result, err
}

// dryRunAlone makes an item's write as a dry run. A dry run leaves out the writes before it too, so what is refused
// only for want of those counts as accepted, and awaited is then the item that it lacks. The server has checked our
// permission by then.
func (p *pipeline) dryRunAlone(w apply.Writer, item *Item) (result apply.Result, awaited *Item, err error) {
	result, err = item.write(w, item.live)
	if !item.declared || progress.OutcomeOf(err) != progress.Invalid {
		return result, nil, err
	}
	if awaited = p.prerequisite(w, item, err); awaited == nil {
		return result, nil, err
	}
	if awaited.kind() == kinds.Namespace && !item.AwaitsCRD {
		// Whether an object is well formed does not depend on its namespace.
		elsewhere := item.Object
		elsewhere.Unstructured = item.DeepCopy()
		elsewhere.SetNamespace(metav1.NamespaceDefault)
		if err := w.DryRunCreate(elsewhere); apply.Incurable(err) {
			return apply.Result{}, nil, err
		}
		awaited = nil
	}
	if item.live != nil {
		return apply.Result{Actions: []string{apply.Configured}, Before: item.live, After: item.Unstructured}, awaited, nil
	}
	return apply.Result{Actions: []string{apply.Created}, After: item.Unstructured}, awaited, nil
}

// prerequisite finds the item whose write would end this refusal of another.
func (p *pipeline) prerequisite(w apply.Writer, item *Item, refusal error) *Item {
	if crd := p.definitionOf(item); crd != nil {
		result, err := crd.write(w, crd.live)
		redefined := err == nil && result.ChangedAt("spec")
		if item.AwaitsCRD || redefined {
			return crd
		}
	}
	return p.missed(item, refusal)
}

// missed finds the new item that the server says it lacks for another.
func (p *pipeline) missed(item *Item, refusal error) *Item {
	message := strings.ToLower(refusal.Error())
	for _, other := range p.namedAsMissing(refusal) {
		if other.live != nil || other == item {
			continue
		}
		// Without the verb bind, the server looks up a binding's role, and reports it missing under the binding's resource.
		if role, binds := roleOf(item.Unstructured); binds && role == other.ref() &&
			apierrors.IsNotFound(refusal) && strings.Contains(refusal.Error(), fmt.Sprintf("%q not found", role.Name)) {
			return other
		}
		for _, name := range []string{strings.ToLower(other.GetKind()), other.Mapping.Resource.GroupResource().String()} {
			if strings.Contains(message, fmt.Sprintf("%s %q not found", name, other.GetName())) ||
				strings.Contains(message, fmt.Sprintf("no %s with name %s was found", name, other.GetName())) {
				return other
			}
		}
	}
	return nil
}

// disturbs reports whether writing the item will change a workload's spec. The manifest alone cannot tell, since
// the server fills in defaults and respells values.
func (p *pipeline) disturbs(item *Item) bool {
	if !item.judged() {
		return false
	}
	if item.live == nil {
		return true
	}
	result := p.dryRunResultOf(item)
	return result == nil || result.ChangedAt("spec")
}

// dryRunResultOf is what writing the item would do, or nil if the server refuses that.
func (p *pipeline) dryRunResultOf(item *Item) *apply.Result {
	if item.dryRunResult == nil {
		if result, err := p.dryRunWrite(p.writer.WithDryRun(), item); err == nil {
			item.dryRunResult = &result
		}
	}
	return item.dryRunResult
}
