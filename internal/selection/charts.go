package selection

import (
	"fmt"
	"slices"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"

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
	releases, live := f.existing(slices.DeleteFunc(f.Run.Applied().UnsortedList(), func(ref progress.Ref) bool { return !gitops.IsRelease(ref) })...)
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
		parent := gitops.Read(now[self])
		var awaited []string
		for _, term := range releases {
			release := now[term.Ref()]
			if release == nil || f.Run.Skipped(release) || !f.Run.Applied().Has(term.Ref()) {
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

// existing reads objects by name, and gives a term for each that is there and that the run may read.
func (f Finder) existing(refs ...progress.Ref) (terms []Term, live []*unstructured.Unstructured) {
	var named []Term
	for _, ref := range refs {
		if mapping, err := f.Cluster.Mapper.RESTMapping(kinds.OfRef(ref).GroupKind); err == nil && ref.Name != "" {
			named = append(named, Term{Mapping: mapping, Namespace: ref.Namespace, Name: ref.Name})
		}
	}
	for i, reply := range f.readAll(named) {
		if len(reply.objects) > 0 {
			terms, live = append(terms, named[i]), append(live, reply.objects[0])
		}
	}
	return terms, live
}
