package preview

import (
	"fmt"
	"maps"
	"slices"
	"strings"

	corev1 "k8s.io/api/core/v1"
	storagev1 "k8s.io/api/storage/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/kubernetes/scheme"
	"k8s.io/utils/ptr"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/diff"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// checkReferences looks for what a workload's pods need, and is neither in the cluster nor in the plan.
func (r *review) checkReferences(w *workload) {
	ownClaims := sets.New[string]()
	for _, template := range w.claimTemplates {
		ownClaims.Insert(w.claimName(template))
		if w.isNew() {
			r.checkClass(w, template)
		}
	}
	for _, need := range needsOf(w) {
		isClaim := need.Object.Kind == claimKind.Kind
		isDefaultAccount := need.Object.Kind == kinds.ServiceAccount.Kind && need.Object.Name == "default"
		isOwnClaim := isClaim && ownClaims.Has(need.Object.Name)
		if isDefaultAccount || isOwnClaim {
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

// needsOf lists what a workload's pods cannot start without, the keys that a volume picks included.
func needsOf(w *workload) []kube.Reference {
	spec := w.template.Spec
	needs := kube.PodReferences(w.GetNamespace(), spec)
	addKeys := func(kind, name string, items []corev1.KeyToPath, optional *bool) {
		for _, item := range items {
			ref := progress.Ref{Kind: kind, Namespace: w.GetNamespace(), Name: name}
			needs = append(needs, kube.Reference{Object: ref, Key: item.Key, Optional: ptr.Deref(optional, false)})
		}
	}
	for _, volume := range spec.Volumes {
		switch {
		case volume.ConfigMap != nil:
			addKeys("ConfigMap", volume.ConfigMap.Name, volume.ConfigMap.Items, volume.ConfigMap.Optional)
		case volume.Secret != nil:
			addKeys("Secret", volume.Secret.SecretName, volume.Secret.Items, volume.Secret.Optional)
		case volume.Projected != nil:
			for _, source := range volume.Projected.Sources {
				if from := source.ConfigMap; from != nil {
					addKeys("ConfigMap", from.Name, from.Items, from.Optional)
				}
				if from := source.Secret; from != nil {
					addKeys("Secret", from.Name, from.Items, from.Optional)
				}
			}
		}
	}
	unmounted := unmountedSources(w.GetNamespace(), spec)
	return slices.DeleteFunc(needs, func(need kube.Reference) bool {
		return need.Optional || need.Object.Name == "" || unmounted.Has(need.Object)
	})
}

// unmountedSources are the ConfigMaps and Secrets that only volumes use which no container mounts. The kubelet
// leaves those volumes alone.
func unmountedSources(namespace string, spec corev1.PodSpec) sets.Set[progress.Ref] {
	mounted := sets.New[string]()
	for _, container := range slices.Concat(spec.InitContainers, spec.Containers) {
		for _, mount := range container.VolumeMounts {
			mounted.Insert(mount.Name)
		}
	}
	unmounted := sets.New[progress.Ref]()
	for _, reference := range kube.PodReferences(namespace, spec) {
		unmounted.Insert(reference.Object)
	}
	spec.Volumes = slices.DeleteFunc(slices.Clone(spec.Volumes), func(volume corev1.Volume) bool {
		// The scheduler waits for a claim all the same.
		return !mounted.Has(volume.Name) && volume.PersistentVolumeClaim == nil
	})
	for _, reference := range kube.PodReferences(namespace, spec) {
		unmounted.Delete(reference.Object)
	}
	return unmounted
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
	if r.changing[place{w.GetNamespace(), "ConfigMap"}] == nil && r.changing[place{w.GetNamespace(), "Secret"}] == nil {
		return
	}
	for _, need := range needsOf(w) {
		if config := r.byRef[need.Object]; config != nil && config.changesAt("data", need.Key) && !r.hasKey(need, config.after()) {
			r.reportOfPods(w, progress.MissingConfig, fmt.Sprintf("%s loses the key %q", need.Object.Title(), need.Key), "only its next pod will miss it")
		}
	}
}

func (r *review) reportMissing(w *workload, missing progress.Ref) {
	cause := progress.MissingConfig
	if missing.Kind == kinds.ServiceAccount.Kind {
		cause = progress.ReplicaFailure
	}
	excuse := r.supplierOf(w, missing)
	if missing.Kind == kinds.ServiceAccount.Kind && missing.Name == "default" {
		excuse = "Kubernetes makes it soon after the namespace"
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
		volumes, err = list[corev1.PersistentVolume](r, "PersistentVolume", "")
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

// passiveGroups hold custom resources for which no operator makes what a pod could use.
var passiveGroups = []string{"gateway.networking.k8s.io", "networking.istio.io", "security.istio.io", "traefik.io", "autoscaling.k8s.io"}

// maySupply reports whether something may make further objects because of this one.
func (s *Step) maySupply() bool {
	if s.leaves() {
		return false
	}
	switch s.GetKind() {
	case "Service", "Ingress", "StatefulSet":
		return true
	case "ServiceMonitor", "PodMonitor", "PrometheusRule":
		return false
	}
	return s.isCustom() || s.runsWithAccount()
}

func (s *Step) isCustom() bool {
	group := s.kind().Group
	return !scheme.Scheme.IsGroupRegistered(group) && s.kind() != kinds.CRD && !slices.Contains(passiveGroups, group)
}

// runsWithAccount reports whether the step starts pods that may have permissions: a Job that makes a certificate, or
// an operator.
func (s *Step) runsWithAccount() bool {
	if !s.isNew() || s.kind() == kinds.CronJob {
		return false
	}
	spec, found := kube.PodSpecOf(s.Unstructured)
	return found && spec.ServiceAccountName != "" && spec.ServiceAccountName != "default"
}

// supplierOf says what in the plan may make an object that is missing, or is empty if nothing may.
func (r *review) supplierOf(w *workload, missing progress.Ref) string {
	for _, step := range r.suppliers {
		sameNamespace := step.GetNamespace() == "" || missing.Namespace == "" || step.GetNamespace() == missing.Namespace
		if step != w.Step && sameNamespace && step.mayMake(missing) {
			return step.ref().Title() + " may supply it"
		}
	}
	return ""
}

func (s *Step) mayMake(missing progress.Ref) bool {
	namedAfterIt := strings.Contains(missing.Name, s.GetName())
	switch {
	case s.isCustom():
		return s.isNew() || namedAfterIt || s.mentions(missing.Name)
	case s.GetKind() == "Service" || s.GetKind() == "Ingress":
		// A certificate may be asked for on either.
		return missing.Kind == kinds.Secret.Kind && len(s.GetAnnotations()) > 0 && s.asksForCertificate(missing.Name)
	case s.kind() == kinds.StatefulSet && missing.Kind == claimKind.Kind:
		return namedAfterIt
	}
	if !s.runsWithAccount() {
		return false
	}
	if kinds.Of(s.kind()).RunsOnce {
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
