package preview

import (
	"cmp"
	"fmt"
	"regexp"
	"slices"
	"strings"

	"github.com/distribution/reference"
	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/diff"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/extract"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/lookup"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/registry"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// nodeIdentityHosts are the registries that a cloud's nodes log in to by themselves.
var nodeIdentityHosts = regexp.MustCompile(`(^|\.)(amazonaws\.com(\.cn)?|gcr\.io|pkg\.dev|azurecr\.io)$`)

func (r *review) checkImages(w *workload) {
	if len(extract.TriggeredImages(w.Unstructured)) > 0 {
		return // OpenShift fills them in
	}
	for _, container := range slices.Concat(w.pod.Spec.InitContainers, w.pod.Spec.Containers) {
		named, err := reference.ParseNormalizedNamed(container.Image)
		switch {
		case container.Image == "":
			// The server refuses that, or a webhook fills it in.
		case err != nil:
			r.reportOfPods(w, progress.InvalidImageName, fmt.Sprintf("%q is not a valid image name", container.Image), "")
		case r.pulls != nil && container.ImagePullPolicy != corev1.PullNever:
			r.askRegistry(w, container, named)
		}
	}
}

func (r *review) askRegistry(w *workload, container corev1.Container, named reference.Named) {
	image := container.Image
	secrets, missing, unread := r.pullSecrets(w.pod)
	key := image
	for _, secret := range secrets {
		key += " " + secret.Namespace + "/" + secret.Name
	}
	answer, _ := lookup.Once(r.pulls, key, func() (registry.Answer, error) { return registry.Ask(r.run.Context(), image, secrets), nil })

	host := reference.Domain(named)
	switch answer.Cause {
	case "":
		r.checkPlatform(w, image, answer.Platforms)
	case progress.ImageNotFound:
		r.reportOfPods(w, answer.Cause, fmt.Sprintf("image %q was not found", image), r.excuseForPull(container))
	case progress.ImagePullDenied:
		nodesMayLogIn := nodeIdentityHosts.MatchString(host) || pullsFrom(w.Live, named)
		if unread.Name != "" {
			r.uncheckedForAll("image %q: it takes a login, and %s cannot be read", image, unread.Title())
		} else if nodesMayLogIn && !answer.UsedSecret {
			r.uncheckedForAll("image %q: %s denies this machine access, but the nodes may have a login of their own", image, host)
		} else {
			problem := fmt.Sprintf("the registry denies access to image %q: %s", image, answer.Detail)
			r.reportOfPods(w, answer.Cause, problem, cmp.Or(r.excuseForPull(container), r.supplierOf(w, missing...)))
		}
	default:
		r.uncheckedForAll("image %q: %s gives no answer: %s", image, host, answer.Detail)
	}
}

// pullSecrets reads the pod's own, or else its account's, as admission does. It also names those that do not exist, and
// one object that cannot be read.
func (r *review) pullSecrets(pod *corev1.Pod) (secrets []corev1.Secret, missing []progress.Ref, unread progress.Ref) {
	names := pod.Spec.ImagePullSecrets
	if len(names) == 0 {
		switch object, err := r.find(accountOf(pod)); {
		case err != nil && pod.UID == "":
			// Admission has not added the account's Secrets either.
			unread = accountOf(pod)
		case object != nil:
			names = kinds.As[corev1.ServiceAccount](object).ImagePullSecrets
		}
	}
	for _, name := range names {
		if name.Name == "" {
			continue
		}
		ref := progress.Ref{Kind: kinds.Secret.Kind, Namespace: pod.Namespace, Name: name.Name}
		switch object, err := r.find(ref); {
		case err != nil:
			unread = ref
		case object == nil:
			missing = append(missing, ref)
		default:
			secrets = append(secrets, kinds.As[corev1.Secret](object))
		}
	}
	return secrets, missing, unread
}

// pullsFrom reports whether a live workload has ready pods with an image of this repository.
func pullsFrom(live *unstructured.Unstructured, repository reference.Named) bool {
	if live == nil || number(live, 0, "status", "readyReplicas")+number(live, 0, "status", "numberReady") == 0 {
		return false
	}
	spec, _ := kube.PodSpecOf(live)
	return slices.ContainsFunc(slices.Concat(spec.InitContainers, spec.Containers), func(container corev1.Container) bool {
		named, err := reference.ParseNormalizedNamed(container.Image)
		return err == nil && named.Name() == repository.Name()
	})
}

// excuseForPull allows for an image that was loaded straight onto a node, as kind and minikube do.
func (r *review) excuseForPull(container corev1.Container) string {
	if container.ImagePullPolicy == corev1.PullAlways {
		return ""
	}
	nodes, _ := r.nodes() // a node that cannot be read is no reason to excuse the registry
	for _, node := range nodes {
		for _, image := range node.Status.Images {
			if slices.ContainsFunc(image.Names, func(name string) bool { return diff.SameImage(container.Image, name) }) {
				return fmt.Sprintf("node %q has a copy", node.Name)
			}
		}
	}
	return ""
}

func (r *review) checkPlatform(w *workload, image string, platforms []string) {
	if len(platforms) == 0 {
		return
	}
	nodes, err := r.nodesFor(w.pod)
	if err != nil {
		r.uncheckedForAll("whether the images are built for the nodes' platform: %v", err)
		return
	}
	wanted := sets.New[string]()
	for _, node := range nodes {
		if info := node.Status.NodeInfo; info.OperatingSystem != "" && info.Architecture != "" {
			wanted.Insert(info.OperatingSystem + "/" + info.Architecture)
		}
	}
	lacking := wanted.Difference(sets.New(platforms...))
	if lacking.Len() == 0 {
		return
	}
	excuse := ""
	if lacking.Len() < wanted.Len() {
		excuse = "its pods may land on other nodes"
	}
	problem := fmt.Sprintf("image %q is built for %s, and not for %s", image, strings.Join(platforms, ", "), strings.Join(sets.List(lacking), ", "))
	r.reportOfPods(w, progress.WrongPlatform, problem, excuse)
}
