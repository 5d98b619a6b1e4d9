package preview

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/utils/ptr"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/diff"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/lookup"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// checkReferences looks for what a workload's pods need, and is neither in the cluster nor in the plan.
func (r *review) checkReferences(w *workload) {
	for _, template := range w.claimTemplates {
		if w.isNew() {
			r.checkClass(w, template)
		}
	}
	for _, need := range kube.Requirements(w.GetNamespace(), w.template.Spec) {
		isClaim := need.Object.Kind == kinds.Claim.Kind
		makesIt := func(template corev1.PersistentVolumeClaim) bool { return w.claimName(template) == need.Object.Name }
		if isClaim && slices.ContainsFunc(w.claimTemplates, makesIt) {
			continue
		}
		switch object, err := r.find(need.Object); {
		case err != nil:
			r.uncheckedForAll("whether %s exists in namespace %q: %v", need.Object.Title(), need.Object.Namespace, err)
		case object == nil:
			r.reportMissing(w, need.Object)
		case need.Key != "" && !r.hasKey(need, object):
			excuse := r.supplierOf(w, need.Object)
			if object.GetAnnotations()[corev1.ServiceAccountNameKey] != "" {
				excuse = "the token controller may add it"
			}
			r.reportOfPods(w, progress.MissingConfig, fmt.Sprintf("%s has no key %q", need.Object.Title(), need.Key), excuse)
		case isClaim:
			r.checkClass(w, kinds.As[corev1.PersistentVolumeClaim](object))
		}
	}
}

func (r *review) hasKey(need kube.Reference, object *unstructured.Unstructured) bool {
	if diff.HasDataKey(object, need.Key) {
		return true
	}
	// Without the server's reply, a key that others have added may stay.
	step := r.byRef[need.Object]
	return step != nil && step.Reply == nil && step.Live != nil && diff.HasDataKey(step.Live, need.Key) && !step.changesAt("data", need.Key)
}

// checkDroppedKeys warns of a workload whose pods keep running, but could not start again.
func (r *review) checkDroppedKeys(w *workload) {
	for _, need := range kube.Requirements(w.GetNamespace(), w.template.Spec) {
		if config := r.byRef[need.Object]; config != nil && config.changesAt("data", need.Key) && !r.hasKey(need, config.after()) {
			r.reportOfPods(w, progress.MissingConfig, fmt.Sprintf("%s loses the key %q", need.Object.Title(), need.Key), "only its next pod will miss it")
		}
	}
}

func (r *review) reportMissing(w *workload, missing progress.Ref) {
	cause, excuse := progress.MissingConfig, r.supplierOf(w, missing)
	if missing.Kind == kinds.ServiceAccount.Kind {
		cause = progress.ReplicaFailure
		if missing.Name == "default" {
			excuse = "Kubernetes makes it soon after the namespace"
		}
	}
	r.reportOfPods(w, cause, missing.Title()+" not found in the cluster or the manifest", excuse)
}

// checkClass looks for the StorageClass of a claim that is not bound.
func (r *review) checkClass(w *workload, claim corev1.PersistentVolumeClaim) {
	name := ptr.Deref(claim.Spec.StorageClassName, "")
	if name == "" || claim.Spec.VolumeName != "" {
		return
	}
	ref := progress.Ref{Group: storagev1.GroupName, Kind: "StorageClass", Name: name}
	class, err := r.find(ref)
	if class != nil {
		return
	}
	// A volume that was made by hand binds by the class's name alone.
	var volumes []corev1.PersistentVolume
	if err == nil {
		volumes, err = lookup.ListAs[corev1.PersistentVolume](r.cluster, "", kinds.Volume)
	}
	if err != nil {
		r.uncheckedForAll("whether %s exists: %v", ref.Title(), err)
		return
	}
	isLive := slices.ContainsFunc(volumes, func(volume corev1.PersistentVolume) bool { return volume.Spec.StorageClassName == name })
	isPlanned := slices.ContainsFunc(r.changing[place{"", "PersistentVolume"}], func(volume *Step) bool {
		return diff.Path{"spec", "storageClassName"}.In(volume.Unstructured) == name
	})
	if !isLive && !isPlanned {
		problem := fmt.Sprintf("%s of claim %q not found in the cluster or the manifest", ref.Title(), claim.Name)
		r.reportOfPods(w, progress.VolumeUnavailable, problem, r.supplierOf(w, ref))
	}
}

// These custom resources have no operator that makes what a pod could use.
var (
	passiveGroups = []string{"gateway.networking.k8s.io", "networking.istio.io", "security.istio.io", "traefik.io", "autoscaling.k8s.io"}
	passiveKinds  = []string{"CustomResourceDefinition", "ServiceMonitor", "PodMonitor", "PrometheusRule"}
)

func (s *Step) hasOperator() bool {
	kind := s.Kind()
	return !scheme.Scheme.IsGroupRegistered(kind.Group) && !slices.Contains(passiveGroups, kind.Group) && !slices.Contains(passiveKinds, kind.Kind)
}

// runsWithAccount reports whether the step starts pods that may have permissions: a Job that makes a certificate, or
// an operator.
func (s *Step) runsWithAccount() bool {
	kind := kinds.Of(s.Kind())
	account, _ := diff.Path(slices.Concat(kind.TemplatePath, []string{"spec", "serviceAccountName"})).In(s.Unstructured).(string)
	startsPods := s.isNew() && kind.RunsPods() && kind.GroupKind != kinds.CronJob
	return startsPods && account != "" && account != "default"
}

// supplierOf says what in the plan may make one of the objects that are missing, or is empty if nothing may.
func (r *review) supplierOf(w *workload, missing ...progress.Ref) string {
	for _, step := range r.steps {
		if step != w.Step && !step.leaves() && slices.ContainsFunc(missing, step.mayMake) {
			return step.Ref().Title() + " may supply it"
		}
	}
	return ""
}

func (s *Step) mayMake(missing progress.Ref) bool {
	namedAfterIt := strings.Contains(missing.Name, s.GetName())
	switch {
	case s.GetNamespace() != "" && missing.Namespace != "" && s.GetNamespace() != missing.Namespace:
		return false
	case s.hasOperator():
		return s.isNew() || namedAfterIt || s.mentions(missing.Name)
	case s.GetKind() == "Service" || s.GetKind() == "Ingress":
		// A certificate may be asked for on either.
		return missing.Kind == kinds.Secret.Kind && len(s.GetAnnotations()) > 0 && s.asksForCertificate(missing.Name)
	case s.Kind() == kinds.StatefulSet && missing.Kind == kinds.Claim.Kind:
		return namedAfterIt
	}
	if !s.runsWithAccount() {
		return false
	}
	if kinds.Of(s.Kind()).RunsOnce {
		return true
	}
	// A workload that uses the object waits for it too.
	uses := slices.ContainsFunc(kube.References(s.Unstructured), func(reference kube.Reference) bool { return reference.Object == missing })
	return !uses && s.mentions(missing.Name)
}

func (s *Step) asksForCertificate(secret string) bool {
	inAnnotation := slices.Contains(slices.Collect(maps.Values(s.GetAnnotations())), secret)
	inTLS := strings.Contains(fmt.Sprint(diff.Path{"spec", "tls"}.In(s.Unstructured)), secret)
	return inAnnotation || inTLS
}

func (s *Step) mentions(name string) bool {
	return strings.Contains(fmt.Sprint(diff.Path{"spec"}.In(s.Unstructured)), name)
}
