package selection

import (
	"fmt"
	"maps"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/gitops"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/observe"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/redact"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// AwaitCharts waits until the HelmReleases among the objects that an app has applied have noticed the charts that its
// source holds now. Until then they are ready on the charts of an earlier commit. What cannot be read is not awaited.
func (f Finder) AwaitCharts(app Object, wait bool) error {
	self, source := kube.RefOf(app.Live), gitops.Read(app.Live).Source
	releases, live := f.appliedReleases()
	if len(releases) == 0 {
		return nil
	}
	sources := []progress.Ref{source}
	for _, release := range live {
		sources = append(sources, gitops.ChartOf(release))
	}
	others, _ := f.existing(sources...)
	return f.until(slices.Concat(releases, others, []Term{app.byName()}), wait, func(now observe.Objects) (string, error) {
		if now[self] == nil || now[source] == nil || gitops.Read(now[self]).Failed {
			return "", nil
		}
		parent, applied := gitops.Read(now[self]), f.Run.Applied()
		var awaited []string
		for _, term := range releases {
			release := now[term.Ref()]
			if release == nil || f.Run.Skipped(release) || !applied.Has(term.Ref()) {
				continue
			}
			what, stalled := gitops.ChartAwaited(release, now[gitops.ChartOf(release)], now[source])
			// Until the commit has been applied to it, the release may be about to name another chart.
			if isFinal := !parent.Applying && slices.Contains(parent.Inventory, term.Ref()); stalled && isFinal {
				err := fmt.Errorf("%s cannot get its chart: %s (%s)", term.Ref().Title(), redact.StatusMessage(what), progress.ResourceFailed)
				return "", &progress.Error{Outcome: progress.Failed, Cause: progress.ResourceFailed, Err: err}
			}
			if what != "" {
				awaited = append(awaited, sentence(term.Ref().Title()+" to take up the chart of this commit", what))
			}
		}
		slices.Sort(awaited)
		return firstOf(awaited), nil
	})
}

// AwaitValues waits until the applied HelmReleases have noticed the values that were applied with them. Flux does not
// watch a ConfigMap or Secret unless that has a label, so a release can stay ready on earlier values for its whole
// interval. AwaitValues reports whether it has found such a release, which must then be judged again.
func (f Finder) AwaitValues(wait bool) (found bool, err error) {
	behind, applied := map[progress.Ref]gitops.Attempt{}, f.Run.Applied()
	_, releases := f.appliedReleases()
	for _, release := range releases {
		ref := kube.RefOf(release)
		older, err := f.hasOlderValues(release, applied)
		if err != nil {
			f.Run.Warnf("cannot tell whether %s has taken up the values in its valuesFrom, so its status decides alone: %v", ref.Title(), err)
		} else if older {
			behind[ref] = gitops.LastAttempt(release)
		}
	}
	if len(behind) == 0 {
		return false, nil
	}
	return true, f.until(f.named(slices.Collect(maps.Keys(behind))), wait, func(now observe.Objects) (string, error) {
		var awaited []string
		for ref, attempt := range behind {
			if release := now[ref]; release != nil && gitops.LastAttempt(release) == attempt {
				awaited = append(awaited, fmt.Sprintf("%s to take up its changed valuesFrom: Flux looks every %s, or at once if that has the label %s",
					ref.Title(), kinds.FieldsOf(release).Text("spec", "interval"), "reconcile.fluxcd.io/watch=Enabled"))
			}
		}
		slices.Sort(awaited)
		return firstOf(awaited), nil
	})
}

// hasOlderValues compares the values of a HelmRelease with its sources, if one of those has been applied since it
// last deployed. The error says why there is no telling.
func (f Finder) hasOlderValues(release *unstructured.Unstructured, applied sets.Set[progress.Ref]) (bool, error) {
	refs := gitops.ValuesSources(release)
	if !applied.HasAny(refs...) || gitops.Read(release).Suspended || f.Run.Skipped(release) {
		return false, nil
	}
	terms, sources := f.named(refs), map[progress.Ref]*unstructured.Unstructured{}
	var unreadable error
	mayHaveChanged := false
	for i, reply := range f.readAll(terms) {
		ref := terms[i].Ref()
		isKnownToBeOld := false
		if reply.err != nil {
			unreadable = fmt.Errorf("%s cannot be read", ref)
		} else if len(reply.objects) > 0 {
			sources[ref] = reply.objects[0]
			isKnownToBeOld = apply.ContentWrittenAt(sources[ref]).Before(gitops.ValuesReadAfter(release))
		}
		if applied.Has(ref) && !isKnownToBeOld {
			mayHaveChanged = true
		}
	}
	switch {
	case !mayHaveChanged:
		return false, nil
	case unreadable != nil:
		return false, unreadable
	}
	return gitops.HasOlderValues(release, sources)
}

func (f Finder) appliedReleases() ([]Term, []*unstructured.Unstructured) {
	return f.existing(slices.DeleteFunc(f.Run.Applied().UnsortedList(), func(ref progress.Ref) bool { return !gitops.IsRelease(ref) })...)
}

// existing reads objects by name, and gives a term for each that is there and that the run may read.
func (f Finder) existing(refs ...progress.Ref) (terms []Term, live []*unstructured.Unstructured) {
	named := f.named(refs)
	for i, reply := range f.readAll(named) {
		if len(reply.objects) > 0 {
			terms, live = append(terms, named[i]), append(live, reply.objects[0])
		}
	}
	return terms, live
}

// named gives a term for each object whose kind the server has.
func (f Finder) named(refs []progress.Ref) (terms []Term) {
	for _, ref := range refs {
		if mapping, err := f.Cluster.Mapper.RESTMapping(kinds.OfRef(ref).GroupKind); err == nil && ref.Name != "" {
			terms = append(terms, Term{Mapping: mapping, Namespace: ref.Namespace, Name: ref.Name})
		}
	}
	return terms
}
