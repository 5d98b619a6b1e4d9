package wiring

import (
	"cmp"
	"fmt"
	"maps"
	"regexp"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/diff"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// service is a Service as it will be.
type service struct {
	corev1.ServiceSpec
	ref progress.Ref
	// live is nil for a new Service.
	live *corev1.Service
	// inDeploy says that it is among the changes.
	inDeploy    bool
	annotations map[string]string
	// newlyRouted names the ports to which the deploy moves a route that worked.
	newlyRouted []string
	// reported says that the review has said what is wrong with it, which a lint would only repeat.
	reported bool
}

// applyToServices works out the Services after the changes. Those among the changes may have been read since they
// were written, so their earlier state comes from the change.
func (r *review) applyToServices() {
	r.services = map[string]*service{}
	for name, live := range r.live {
		r.services[name] = &service{ServiceSpec: live.Spec, ref: serviceRef(live.Namespace, name), live: live, annotations: live.Annotations}
	}
	for _, change := range filter(r.changes, func(c Change) bool { return c.kind() == kinds.Service }) {
		name := change.Ref().Name
		delete(r.live, name)
		if change.Before != nil {
			r.live[name] = new(kinds.As[corev1.Service](change.Before))
		}
		if change.After == nil {
			delete(r.services, name)
		} else if spec, ok := kinds.Decode[corev1.ServiceSpec](change.After, "spec"); ok {
			r.services[name] = &service{ServiceSpec: spec, ref: change.Ref(), live: r.live[name], inDeploy: true, annotations: change.After.GetAnnotations()}
		}
	}
}

// skipsService also knows a Service that the deploy removes, or that there never was.
func (r *review) skipsService(ref progress.Ref) bool {
	if s := r.services[ref.Name]; s != nil {
		return r.Skips(ref, s.annotations)
	}
	return r.Skips(ref, cmp.Or(r.live[ref.Name], &corev1.Service{}).Annotations)
}

func serviceRef(namespace, name string) progress.Ref {
	return progress.Ref{Kind: kinds.Service.Kind, Namespace: namespace, Name: name}
}

func selectsPods(spec *corev1.ServiceSpec) bool {
	return len(spec.Selector) > 0 && spec.Type != corev1.ServiceTypeExternalName
}

func (s *service) selectorChanges() bool {
	return s.live == nil || !maps.Equal(s.Selector, s.live.Spec.Selector)
}

// unmatched lists the keys of a selector that the labels lack, or have another value for.
func unmatched(selector, labels map[string]string) []string {
	return slices.DeleteFunc(slices.Sorted(maps.Keys(selector)), func(key string) bool {
		value, has := labels[key]
		return has && value == selector[key]
	})
}

// requirement is what a pod must have to be an endpoint of a Service, or of one of its ports.
type requirement struct {
	selector map[string]string
	// port is nil unless it is targeted by name. One that is targeted by number needs no declaration.
	port *corev1.ServicePort
}

func (q requirement) metBy(labels map[string]string, spec *corev1.PodSpec) bool {
	return len(unmatched(q.selector, labels)) == 0 && q.portIn(spec)
}

func (q requirement) metByTemplate(t *template) bool { return q.metBy(t.Labels, &t.Spec) }

func (q requirement) portIn(spec *corev1.PodSpec) bool {
	return q.port == nil || declares(spec, *q.port)
}

// trace is the work on one Service.
type trace struct {
	*review
	service *service
	// selected are the workloads of the deploy that it may select.
	selected []*workload
	// losses are the workloads that take some of its present endpoints away.
	losses []*workload
	// namesake is the workload of the deploy that it is plainly meant for, or nil.
	namesake *workload
}

func (r *review) traceService(s *service) {
	t := trace{review: r, service: s, selected: r.selectedBy(s.Selector)}
	t.namesake = t.findNamesake()
	missesNamesake := t.namesake != nil && len(t.selected) == 0
	if missesNamesake || t.missesEveryPort() {
		// This is worth a read even if nothing changes, or a second try would pass a deploy that has failed.
		if !r.has(Services, EndpointSlices) {
			return
		}
	}
	endpoints := r.endpoints(s.ref.Name, nil)
	t.losses = t.findLosses(endpoints)

	served := len(endpoints) > 0
	atStake := len(t.losses) > 0 || s.selectorChanges()
	if !served {
		mustStart := missesNamesake && t.isFirstDeploy()
		atStake = mustStart || len(s.newlyRouted) > 0
	}
	if atStake && !t.requireEndpoints(nil, served) {
		return
	}
	for _, port := range s.Ports {
		t.tracePort(port)
	}
}

// findLosses errs towards more until the pods have been read.
func (t *trace) findLosses(endpoints []PodPort) (losses []*workload) {
	if t.service.Selector[kinds.ArgoPodHashLabel] != "" {
		// Argo Rollouts points this Service at one revision after another, and may leave it empty at a pause.
		return nil
	}
	for _, endpoint := range endpoints {
		pod := t.pods[endpoint.Pod]
		for _, w := range t.mayOwn(endpoint.Pod) {
			mayBeOwner := pod == nil || owns(w.ref, pod)
			if mayBeOwner && w.dropsPods() && !slices.Contains(losses, w) {
				losses = append(losses, w)
			}
		}
	}
	return losses
}

var serviceSuffix = regexp.MustCompile(`-(svc|service|headless)$`)

// findNamesake looks for a workload with the Service's name, or a StatefulSet that names it as its own.
func (t *trace) findNamesake() *workload {
	name := t.service.ref.Name
	stem := serviceSuffix.ReplaceAllString(name, "")
	for _, w := range slices.Concat(t.byPodPrefix[name], t.byPodPrefix[stem], t.byPodPrefix[stem+"-deployment"]) {
		if t.service.inDeploy && w.awaited() {
			return w
		}
	}
	if t.service.inDeploy && len(t.selected) == 0 {
		for _, w := range t.workloads {
			if w.awaited() && (diff.Path{"spec", "serviceName"}).In(w.after.object) == name {
				return w
			}
		}
	}
	return nil
}

// isFirstDeploy reports whether the Service or its namesake is new, or that workload is still as it was created.
func (t *trace) isFirstDeploy() bool {
	w := t.namesake
	neverUpdated := !w.newTemplate && w.before.object.GetGeneration() <= 1
	return t.service.live == nil || w.isNew() || neverUpdated
}

// requireEndpoints adds the link from the Service, or one of its ports, to the pods. It reports whether that
// should hold, and so whether the way is worth following further.
func (t *trace) requireEndpoints(port *corev1.ServicePort, worked bool) bool {
	q := requirement{t.service.Selector, port}
	link := Link{Kind: ToPods, Service: t.service.ref, Prediction: t.predict(q), New: !worked, port: port}
	if link.Prediction == notRequired {
		return false
	}
	if link.New && len(t.service.newlyRouted) == 0 {
		// There is no traffic to protect, so the rollout may as well settle it.
		link.Prediction = min(link.Prediction, ShouldBreak)
	}
	if link.Prediction > Holds {
		link.Reason = t.reason(q)
	}
	link.DependsOn = []progress.Ref{t.service.ref}
	if link.Prediction == Breaks {
		// The server's reply may show that any workload with new pods has the labels after all.
		for _, w := range slices.Concat(t.losses, filter(t.workloads, (*workload).isNew)) {
			link.DependsOn = append(link.DependsOn, w.ref)
		}
	}
	t.add(link)
	t.service.reported = t.service.reported || link.Prediction >= MayBreak
	return link.Prediction < MayBreak
}

// predict says whether any pod will meet the requirement.
func (t *trace) predict(q requirement) Prediction {
	providers := filter(t.selected, func(w *workload) bool { return q.metByTemplate(w.after) })
	switch {
	case slices.ContainsFunc(providers, (*workload).awaited):
		return Holds
	case slices.ContainsFunc(providers, (*workload).runs):
		return notRequired // they are skipped or paused
	case len(providers) > 0 && t.getsOtherPods(), q.port == nil && t.scaledToZero() && t.successor() == nil:
		return notRequired // the user asks for no pods
	case !t.has(Pods):
		return notRequired
	case t.othersMeet(q):
		return ShouldHold
	case t.leftBehind(), t.getsOtherPods() && slices.ContainsFunc(t.otherTemplates(), q.metByTemplate):
		t.warnf("%s will have no endpoints: %s", t.service.ref.Title(), t.reason(q))
		t.service.reported = true
		return notRequired
	}

	prediction := Breaks
	for _, w := range filter(t.workloads, (*workload).startsPods) {
		prediction = min(prediction, t.predictAdditions(w, q))
	}
	// An operator may bring pods, or point its own Service at the new ones.
	isOperated := t.service.live != nil && metav1.GetControllerOfNoCopy(t.service.live) != nil
	// The Service may be meant for a replica that someone else's workload has yet to make.
	mayMakeIt := func(other *template) bool {
		return t.getsOtherPods() && other.mayMatch(q.selector) && q.portIn(&other.Spec)
	}
	if isOperated || slices.ContainsFunc(t.changes, Change.mayBringPods) || slices.ContainsFunc(t.otherTemplates(), mayMakeIt) {
		return min(prediction, MayBreak)
	}
	return prediction
}

// getsOtherPods reports whether the deploy chooses the pods that the traffic goes to. It may choose idle ones.
func (t *trace) getsOtherPods() bool {
	return t.service.selectorChanges() || len(t.service.newlyRouted) > 0
}

// otherTemplates lists those of the live workloads outside the deploy.
func (r *review) otherTemplates() []*template {
	return filter(r.templates(), func(t *template) bool { return r.byRef[t.ref] == nil })
}

// othersMeet reports whether a pod that stays, or a workload outside the deploy, meets the requirement.
func (t *trace) othersMeet(q requirement) bool {
	staying := t.podsWhere(func(pod *corev1.Pod) bool {
		// A migration often shares the labels of its application, and is gone a moment later.
		temporary := ofJob(pod) && !t.service.selectorChanges()
		owner := t.ownerOf(pod)
		dropped := owner != nil && owner.dropsPods()
		return !temporary && !dropped && q.metBy(pod.Labels, &pod.Spec)
	})
	return len(staying) > 0 || slices.ContainsFunc(filter(t.otherTemplates(), (*template).wantsPods), q.metByTemplate)
}

// leftBehind reports whether a Service outside the deploy loses its pods because they are removed, and not replaced.
func (t *trace) leftBehind() bool {
	allRemoved := len(t.losses) > 0 && !slices.ContainsFunc(t.losses, func(w *workload) bool { return !w.removed() })
	replaced := slices.ContainsFunc(t.workloads, func(w *workload) bool { return w.isNew() && w.runs() })
	return !t.service.inDeploy && allRemoved && !replaced
}

func (t *trace) scaledToZero() bool {
	allIdle := len(t.losses) > 0 && !slices.ContainsFunc(t.losses, func(w *workload) bool { return !w.idle() })
	return allIdle && !t.service.selectorChanges()
}

// These tell two versions of one program from two programs: by a label's key, or by a word in its value.
var (
	versionKey  = regexp.MustCompile(`(^|[-./])(colou?r|version|revision|slot|track|variant)$`)
	versionWord = regexp.MustCompile(`[-_.]?\b(blue|green|old|new|stable|canary|preview|v?\d+)\b`)
)

// successor finds a running workload that is another version of the one that the Service selects, as green is of blue.
// A Service with a name such as web-blue is meant for one version, and has none.
func (t *trace) successor() *workload {
	if versionWord.MatchString(t.service.ref.Name) {
		return nil
	}
	for _, w := range filter(t.workloads, (*workload).runs) {
		isOtherProgram := slices.ContainsFunc(unmatched(t.service.Selector, w.after.Labels), func(key string) bool {
			value, has := w.after.Labels[key]
			sameStem := versionWord.ReplaceAllString(value, "") == versionWord.ReplaceAllString(t.service.Selector[key], "")
			isVersion := sameStem || versionKey.MatchString(key)
			return !has || !isVersion
		})
		if !isOtherProgram && !t.hasMainService(w) {
			return w
		}
	}
	return nil
}

func (r *review) hasMainService(w *workload) bool {
	for name, s := range r.services {
		if selectsPods(&s.ServiceSpec) && s.ClusterIP != corev1.ClusterIPNone && !versionWord.MatchString(name) && w.after.mayMatch(s.Selector) {
			return true
		}
	}
	return false
}

// predictAdditions says whether the new pods of a workload may meet a requirement that its template does not.
// Controllers, webhooks and programs add labels to pods, and webhooks add containers.
func (t *trace) predictAdditions(w *workload, q requirement) Prediction {
	prediction := ShouldHold
	missing := unmatched(q.selector, w.after.Labels)
	for _, key := range missing {
		wasAdded := func(pod *corev1.Pod, from *template) bool { return pod.Labels[key] != from.Labels[key] }
		hasKey := func(from *template) bool { return labels.Set(from.Labels).Has(key) }
		switch {
		case slices.Contains(controllerLabels[w.after.kind()], key), t.anyPodDiffers(w, wasAdded):
		case len(missing) < len(q.selector) && !t.anyTemplate(hasKey):
			// The new version may be the first to label itself.
			prediction = MayBreak
		default:
			return Breaks
		}
	}
	wasInjected := func(pod *corev1.Pod, from *template) bool { return q.portIn(&pod.Spec) && !q.portIn(&from.Spec) }
	switch {
	case q.portIn(&w.after.Spec), t.anyPodDiffers(w, wasInjected):
	case w.changesMetadata() && !t.anyTemplate(func(from *template) bool { return q.portIn(&from.Spec) }):
		prediction = MayBreak
	default:
		return Breaks
	}
	// The Service may stand for one replica, or one role, that the smaller count does away with.
	if prediction == ShouldHold && w.shrinks() && slices.Contains(t.losses, w) {
		return notRequired
	}
	return prediction
}

// anyPodDiffers compares a workload's present pods with their template. For a new one, it goes by those of the others.
func (r *review) anyPodDiffers(w *workload, differs func(pod *corev1.Pod, from *template) bool) bool {
	return len(r.podsWhere(func(pod *corev1.Pod) bool {
		owner := r.ownerOf(pod)
		if owner == nil || owner.isNew() {
			return false
		}
		// After the write, a pod may already come from the new template.
		fromNewTemplate := !owner.removed() && !differs(pod, owner.after)
		isModel := owner == w || w.isNew()
		return isModel && differs(pod, owner.before) && !fromNewTemplate
	})) > 0
}

func (r *review) anyTemplate(matches func(*template) bool) bool {
	return slices.ContainsFunc(r.workloads, func(w *workload) bool {
		return matches(cmp.Or(w.before, w.after)) || matches(cmp.Or(w.after, w.before))
	})
}

// reason says why no template of the deploy meets a requirement.
func (t *trace) reason(q requirement) string {
	selected, replaced := filter(t.selected, (*workload).runs), filter(t.losses, (*workload).runs)
	removed := filter(t.losses, (*workload).removed)
	switch {
	case q.port != nil && len(selected) > 0:
		return portMismatch(*q.port, selected[0].after)
	case q.port != nil && t.othersMeet(requirement{selector: q.selector}):
		return targeting(*q.port) + ", which none of its pods declares"
	case t.scaledToZero() && t.successor() != nil:
		return fmt.Sprintf("%s, and %s is scaled to zero", labelMismatch(q.selector, []*workload{t.successor()}), t.losses[0].ref.Title())
	case len(replaced) > 0:
		return labelMismatch(q.selector, replaced)
	case len(removed) > 0 && !t.service.selectorChanges():
		return fmt.Sprintf("it selects %s, and %s, whose pods have that, is no longer in the manifest", labels.Set(q.selector), removed[0].ref.Title())
	case t.namesake != nil:
		return labelMismatch(q.selector, []*workload{t.namesake})
	}
	return labelMismatch(q.selector, filter(t.workloads, (*workload).runs))
}

// labelMismatch compares a selector with the workload that differs from it in the fewest labels.
func labelMismatch(selector map[string]string, workloads []*workload) string {
	if len(workloads) == 0 {
		return fmt.Sprintf("it selects %s, which no pod has", labels.Set(selector))
	}
	closest := slices.MinFunc(workloads, func(a, b *workload) int {
		return cmp.Compare(len(unmatched(selector, a.after.Labels)), len(unmatched(selector, b.after.Labels)))
	})
	var wanted, found []string
	for _, key := range unmatched(selector, closest.after.Labels) {
		wanted = append(wanted, key+"="+selector[key])
		if value, has := closest.after.Labels[key]; has {
			found = append(found, key+"="+value)
		} else {
			found = append(found, "no label "+key)
		}
	}
	return fmt.Sprintf("it selects %s, but %s gives its pods %s", strings.Join(wanted, " and "), closest.ref.Title(), strings.Join(found, " and "))
}
