package kube

import (
	"cmp"
	"maps"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// podSpecPaths are where a workload, a CronJob and a Pod keep their pod spec.
var podSpecPaths = [][]string{
	{"spec", "template", "spec"},
	{"spec", "jobTemplate", "spec", "template", "spec"},
	{"spec"},
}

// PodSpecOf finds the pod spec of an object of any kind. It reports false if the object has none.
func PodSpecOf(object *unstructured.Unstructured) (corev1.PodSpec, bool) {
	for _, path := range podSpecPaths {
		fields := kinds.FieldsOf(object).Part(path...)
		if fields["containers"] == nil {
			continue
		}
		var spec corev1.PodSpec
		if runtime.DefaultUnstructuredConverter.FromUnstructured(fields, &spec) == nil {
			return spec, true
		}
	}
	return corev1.PodSpec{}, false
}

// Reference is a pod's use of a ConfigMap, Secret, PersistentVolumeClaim or ServiceAccount.
type Reference struct {
	Object progress.Ref
	// Key is the one key that an env variable or an item of a volume reads, if that is the use.
	Key string
	// Optional says that the pod starts without the object.
	Optional bool
	// KubeletOnly says that the object serves to pull an image or mount a volume, and never reaches a container.
	KubeletOnly bool
	// Env says that a container gets the content as variables, which stay as they were at its start.
	Env bool
}

// References lists what the pods of an object use. It is empty for an object without a pod spec.
func References(object *unstructured.Unstructured) []Reference {
	if spec, found := PodSpecOf(object); found {
		return PodReferences(object.GetNamespace(), spec)
	}
	return nil
}

// PodReferences lists what a pod uses, once for each use.
func PodReferences(namespace string, spec corev1.PodSpec) (found []Reference) {
	spec.ServiceAccountName = cmp.Or(spec.ServiceAccountName, spec.DeprecatedServiceAccount, "default")
	VisitReferences(namespace, &spec, func(reference Reference, _ *string) { found = append(found, reference) })
	return found
}

// Requirements lists what a pod cannot start without. Every namespace gets its default ServiceAccount.
func Requirements(namespace string, spec corev1.PodSpec) []Reference {
	mounted := sets.New[string]()
	for _, container := range slices.Concat(spec.InitContainers, spec.Containers) {
		for _, mount := range container.VolumeMounts {
			mounted.Insert(mount.Name)
		}
	}
	spec.Volumes = slices.DeleteFunc(slices.Clone(spec.Volumes), func(volume corev1.Volume) bool {
		// The kubelet leaves a volume alone that nothing mounts. The scheduler waits for a claim all the same.
		return !mounted.Has(volume.Name) && volume.PersistentVolumeClaim == nil
	})
	defaultAccount := progress.Ref{Kind: "ServiceAccount", Namespace: namespace, Name: "default"}
	return slices.DeleteFunc(PodReferences(namespace, spec), func(use Reference) bool {
		return use.Optional || use.Object.Name == "" || use.Object == defaultAccount
	})
}

// VisitReferences calls visit with each use, and with the field that names the object.
func VisitReferences(namespace string, spec *corev1.PodSpec, visit func(reference Reference, name *string)) {
	list := references{namespace, visit}
	list.add("ServiceAccount", &spec.ServiceAccountName, Reference{})
	for i := range spec.ImagePullSecrets {
		// The kubelet tries the pull without a Secret that is missing.
		list.add("Secret", &spec.ImagePullSecrets[i].Name, Reference{Optional: true, KubeletOnly: true})
	}
	for _, container := range slices.Concat(spec.InitContainers, spec.Containers) {
		list.addEnv(container)
	}
	for _, volume := range spec.Volumes {
		list.addVolume(volume)
	}
}

// ConfigUsed picks, from some ConfigMaps and Secrets, those that reach the containers of an object's pods.
func ConfigUsed(object *unstructured.Unstructured, config sets.Set[progress.Ref]) sets.Set[progress.Ref] {
	if len(config) == 0 {
		return nil
	}
	used := sets.New[progress.Ref]()
	for _, reference := range References(object) {
		if config.Has(reference.Object) && !reference.KubeletOnly {
			used.Insert(reference.Object)
		}
	}
	return used
}

// MayRead reports whether an object's pods may read any of some ConfigMaps and Secrets. It is more generous than
// [ConfigUsed]: a program can be given a name to read through the API, and an operator's resource can name one
// in any field.
func MayRead(object *unstructured.Unstructured, config sets.Set[progress.Ref]) bool {
	if len(config) == 0 {
		return false
	}
	namespace := object.GetNamespace()
	isConfig := func(name string) bool {
		return config.HasAny(progress.Ref{Kind: "ConfigMap", Namespace: namespace, Name: name}, progress.Ref{Kind: "Secret", Namespace: namespace, Name: name})
	}
	spec, found := PodSpecOf(object)
	if !found {
		return mentionsAny(object.Object["spec"], isConfig)
	}
	isGivenAName := func(container corev1.Container) bool {
		return slices.ContainsFunc(container.Command, isConfig) || slices.ContainsFunc(container.Args, isConfig) ||
			slices.ContainsFunc(container.Env, func(variable corev1.EnvVar) bool { return isConfig(variable.Value) })
	}
	return len(ConfigUsed(object, config)) > 0 || slices.ContainsFunc(slices.Concat(spec.InitContainers, spec.Containers), isGivenAName)
}

func mentionsAny(tree any, isName func(string) bool) bool {
	mentions := func(child any) bool { return mentionsAny(child, isName) }
	switch node := tree.(type) {
	case map[string]any:
		return slices.ContainsFunc(slices.Collect(maps.Values(node)), mentions)
	case []any:
		return slices.ContainsFunc(node, mentions)
	case string:
		return isName(node)
	}
	return false
}

// references collects the references of one pod.
type references struct {
	namespace string
	visit     func(Reference, *string)
}

func (r *references) add(kind string, name *string, use Reference, items ...corev1.KeyToPath) {
	use.Object = progress.Ref{Kind: kind, Namespace: r.namespace, Name: *name}
	r.visit(use, name)
	for _, item := range items {
		use.Key = item.Key
		r.visit(use, name)
	}
}

func (r *references) addEnv(container corev1.Container) {
	for _, source := range container.EnvFrom {
		if ref := source.ConfigMapRef; ref != nil {
			r.add("ConfigMap", &ref.Name, Reference{Env: true, Optional: isSet(ref.Optional)})
		}
		if ref := source.SecretRef; ref != nil {
			r.add("Secret", &ref.Name, Reference{Env: true, Optional: isSet(ref.Optional)})
		}
	}
	for _, variable := range container.Env {
		if variable.ValueFrom == nil {
			continue
		}
		if ref := variable.ValueFrom.ConfigMapKeyRef; ref != nil {
			r.add("ConfigMap", &ref.Name, Reference{Env: true, Key: ref.Key, Optional: isSet(ref.Optional)})
		}
		if ref := variable.ValueFrom.SecretKeyRef; ref != nil {
			r.add("Secret", &ref.Name, Reference{Env: true, Key: ref.Key, Optional: isSet(ref.Optional)})
		}
	}
}

func (r *references) addVolume(volume corev1.Volume) {
	switch {
	case volume.ConfigMap != nil:
		r.add("ConfigMap", &volume.ConfigMap.Name, Reference{Optional: isSet(volume.ConfigMap.Optional)}, volume.ConfigMap.Items...)
	case volume.Secret != nil:
		r.add("Secret", &volume.Secret.SecretName, Reference{Optional: isSet(volume.Secret.Optional)}, volume.Secret.Items...)
	case volume.PersistentVolumeClaim != nil:
		r.add("PersistentVolumeClaim", &volume.PersistentVolumeClaim.ClaimName, Reference{})
	case volume.CSI != nil && volume.CSI.NodePublishSecretRef != nil:
		r.add("Secret", &volume.CSI.NodePublishSecretRef.Name, Reference{KubeletOnly: true})
	case volume.Projected != nil:
		for _, source := range volume.Projected.Sources {
			if ref := source.ConfigMap; ref != nil {
				r.add("ConfigMap", &ref.Name, Reference{Optional: isSet(ref.Optional)}, ref.Items...)
			}
			if ref := source.Secret; ref != nil {
				r.add("Secret", &ref.Name, Reference{Optional: isSet(ref.Optional)}, ref.Items...)
			}
		}
	}
}

func isSet(flag *bool) bool { return flag != nil && *flag }
