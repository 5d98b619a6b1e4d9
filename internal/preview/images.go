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
	"github.com/rollout-watch/kubectl-rollout-watch/internal/registry"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// pull is an image, and the pull Secrets with which it is asked for.
type pull struct{ image, namespace, secrets string }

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
		case r.CheckImages && container.ImagePullPolicy != corev1.PullNever:
			r.askRegistry(w, container, named)
		}
	}
}

func (r *review) askRegistry(w *workload, container corev1.Container, named reference.Named) {
	image := container.Image
	secrets := r.pullSecrets(w.pod)
	logins, loginsErr := r.logins(secrets)
	question := pull{image: image}
	if len(logins) > 0 {
		question = pull{image, w.GetNamespace(), fmt.Sprint(secrets)}
	}
	answer, _ := r.images.get(question, func() (registry.Answer, error) { return registry.Ask(r.run.Context(), image, logins), nil })

	host := reference.Domain(named)
	switch answer.Cause {
	case "":
		r.checkPlatform(w, image, answer.Platforms)
	case progress.ImageNotFound:
		r.reportOfPods(w, answer.Cause, fmt.Sprintf("image %q was not found", image), r.excuseForPull(container))
	case progress.ImagePullDenied:
		nodesMayLogIn := nodeIdentityHosts.MatchString(host) || pullsFrom(w.Live, named)
		if loginsErr != nil {
			r.uncheckedForAll("image %q: it takes a login, and %v", image, loginsErr)
		} else if nodesMayLogIn && !answer.UsedSecret {
			r.uncheckedForAll("image %q: %s denies this machine access, but the nodes may have a login of their own", image, host)
		} else {
			problem := fmt.Sprintf("the registry denies access to image %q: %s", image, answer.Detail)
			r.reportOfPods(w, answer.Cause, problem, cmp.Or(r.excuseForPull(container), r.supplierOfAny(w, secrets)))
		}
	default:
		r.uncheckedForAll("image %q: %s gives no answer: %s", image, host, answer.Detail)
	}
}

// pullSecrets names the pod's own, or else its account's, as admission does.
func (r *review) pullSecrets(pod *corev1.Pod) (secrets []progress.Ref) {
	names := pod.Spec.ImagePullSecrets
	if len(names) == 0 {
		ref := progress.Ref{Kind: kinds.ServiceAccount.Kind, Namespace: pod.Namespace, Name: accountOf(pod)}
		object, err := r.find(ref)
		if err != nil && pod.UID == "" {
			// Admission has not added the account's Secrets, so logins must report the account as unread.
			return []progress.Ref{ref}
		}
		if object != nil {
			names = kinds.As[corev1.ServiceAccount](object).ImagePullSecrets
		}
	}
	for _, name := range names {
		if name.Name != "" {
			secrets = append(secrets, progress.Ref{Kind: kinds.Secret.Kind, Namespace: pod.Namespace, Name: name.Name})
		}
	}
	return secrets
}

// logins reads what it can, and returns an error if there may be more.
func (r *review) logins(secrets []progress.Ref) (logins []registry.Login, unread error) {
	for _, ref := range secrets {
		object, err := r.find(ref)
		if err != nil {
			unread = fmt.Errorf("%s cannot be read", ref.Title())
		}
		if object != nil {
			logins = append(logins, registry.LoginsOf(new(kinds.As[corev1.Secret](object)))...)
		}
	}
	return logins, unread
}

// supplierOfAny says what may make one of the pull Secrets that are missing.
func (r *review) supplierOfAny(w *workload, secrets []progress.Ref) (excuse string) {
	for _, ref := range secrets {
		if object, _ := r.find(ref); object == nil {
			excuse = cmp.Or(excuse, r.supplierOf(w, ref))
		}
	}
	return excuse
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
