package wiring

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Prospect is how a Service will fare. Of two, the greater is the worse.
type Prospect int

const (
	// excused may go without endpoints, since that is what the user asks for.
	excused Prospect = iota
	// Backed gets its endpoints from a workload among the changes.
	Backed
	// BackedByOthers gets them from pods or workloads that the changes leave alone.
	BackedByOthers
	// Likely needs a label or port that no template has, but that the present pods were given all the same.
	Likely
	// Doubtful has no endpoints unless someone adds what the templates lack.
	Doubtful
	// Broken is certain to lose its endpoints, or those of a port.
	Broken
)

// Outlook is the forecast for a Service that is serving.
type Outlook struct {
	Service  progress.Ref
	Prospect Prospect
	// Reason names the label or port that differs. It is empty for a Service that is backed.
	Reason string
	// RestsOn lists the changed objects whose labels and ports decide it.
	RestsOn []progress.Ref

	// ports are those with a named target that must go on serving.
	ports []corev1.ServicePort
	// removed are the workloads whose pods no longer count, even while they are still there.
	removed []progress.Ref
}

// forecast is the work on one outlook.
type forecast struct {
	*review
	service *service
	// serving names the Service's present endpoints.
	serving sets.Set[string]
	// losses are the workloads that take some of them away.
	losses []*workload
}

func (r *review) forecast(s *service) {
	f := forecast{review: r, service: s, serving: r.index.endpoints(s.ref.Name, nil)}
	if f.serving.Len() == 0 {
		return
	}
	f.losses = where(f.backers(), (*workload).dropsPods)
	needs, retargeted := s.needs(r.index)
	if len(f.losses) == 0 && !s.reselected() && !retargeted {
		return
	}
	outlook := Outlook{Service: s.ref, removed: r.index.removed}
	for _, n := range needs {
		prospect := f.prospectOf(n)
		if prospect == excused && n.port == nil {
			return
		}
		if prospect != excused && n.port != nil {
			outlook.ports = append(outlook.ports, *n.port)
		}
		if prospect >= Likely && prospect > outlook.Prospect {
			outlook.Reason = f.reason(n)
		}
		outlook.Prospect = max(outlook.Prospect, prospect)
	}
	outlook.RestsOn = []progress.Ref{s.ref}
	// Any new workload may turn out to have the labels, which matters only to a Service that is broken without it.
	deciding := f.losses
	if outlook.Prospect == Broken {
		deciding = inOrder(slices.Concat(f.losses, r.workloadsWhere((*workload).isNew)))
	}
	for _, w := range deciding {
		if !w.removed() {
			outlook.RestsOn = append(outlook.RestsOn, w.ref)
		}
	}
	if outlook.Prospect >= Doubtful {
		r.doubted.Insert(s.ref)
	}
	r.Outlooks = append(r.Outlooks, outlook)
}

// backers lists the workloads that have a pod among the Service's endpoints. Without the pods, it errs towards more.
func (f forecast) backers() (backers []*workload) {
	for name := range f.serving {
		pod := f.index.pods[name]
		for _, w := range f.index.mayOwn(name) {
			if pod == nil || owns(w.ref, pod) {
				backers = append(backers, w)
			}
		}
	}
	return inOrder(backers)
}

func (f forecast) prospectOf(n need) Prospect {
	backers := where(f.index.candidatesFor(n.selector), func(w *workload) bool { return w.runs() && n.metBy(w.after.Labels, &w.after.Spec) })
	awaited := func(w *workload) bool { return !w.skip && !w.after.paused() }
	switch {
	case slices.ContainsFunc(backers, awaited):
		return Backed
	case len(backers) > 0, f.askedToStop(n), !f.detailed():
		return excused
	case f.othersMeet(n):
		return BackedByOthers
	case f.leftBehind(), f.switchesToIdleOther(n):
		f.warnf("%s will have no endpoints: %s", f.service.ref.Title(), f.reason(n))
		return excused
	}

	prospect := Broken
	for _, w := range f.workloads {
		if makesPods := w.newTemplate || w.grows(); makesPods && w.runs() {
			prospect = min(prospect, f.prospectWith(w, n))
		}
	}
	// An operator may bring pods, or point its own Service at the new ones.
	hasOperator := slices.ContainsFunc(f.changes, Change.mayBringPods) || metav1.GetControllerOfNoCopy(f.service.live) != nil
	// The Service may be meant for a replica that someone else's workload has yet to make.
	mayMakeIt := func(t *template) bool { return f.service.reselected() && mayMatch(n.selector, t) && n.hasPort(&t.Spec) }
	if hasOperator || slices.ContainsFunc(f.others(), mayMakeIt) {
		return min(prospect, Doubtful)
	}
	return prospect
}

func (r *review) workloadsWhere(holds func(*workload) bool) []*workload {
	return where(r.workloads, holds)
}

func where(workloads []*workload, holds func(*workload) bool) []*workload {
	return slices.DeleteFunc(slices.Clone(workloads), func(w *workload) bool { return !holds(w) })
}

// askedToStop reports whether the manifest scales the Service's pods to zero, or points it at a workload that has none
// or that ends.
func (f forecast) askedToStop(n need) bool {
	if f.service.reselected() {
		return slices.ContainsFunc(f.index.candidatesFor(n.selector), func(w *workload) bool { return n.metBy(w.after.Labels, &w.after.Spec) })
	}
	goesOn := func(w *workload) bool { return !w.idle() }
	return len(f.losses) > 0 && !slices.ContainsFunc(f.losses, goesOn)
}

// othersMeet reports whether a pod that stays, or a workload outside the changes, has what the Service needs.
func (f forecast) othersMeet(n need) bool {
	for i := range f.state.Pods {
		pod := &f.state.Pods[i]
		if !alive(pod) || !n.metBy(pod.Labels, &pod.Spec) {
			continue
		}
		// A migration often shares the labels of its application, and is gone a moment later.
		passing := ofJob(pod) && !f.service.reselected()
		dropped := slices.ContainsFunc(f.workloads, func(w *workload) bool { return owns(w.ref, pod) && w.dropsPods() })
		if !passing && !dropped {
			return true
		}
	}
	return slices.ContainsFunc(f.others(), func(t *template) bool { return t.wantsPods() && n.metBy(t.Labels, &t.Spec) })
}

// leftBehind reports whether someone else's Service loses its pods because they are removed, and not replaced.
func (f forecast) leftBehind() bool {
	stays := func(w *workload) bool { return !w.removed() }
	replaces := func(w *workload) bool { return w.isNew() && w.runs() }
	return !f.service.declared && !slices.ContainsFunc(f.losses, stays) && !slices.ContainsFunc(f.workloads, replaces)
}

// switchesToIdleOther reports whether the new selector is right for a workload that someone else keeps at zero.
func (f forecast) switchesToIdleOther(n need) bool {
	return f.service.reselected() && slices.ContainsFunc(f.others(), func(t *template) bool { return n.metBy(t.Labels, &t.Spec) })
}
