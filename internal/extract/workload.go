package extract

import (
	"cmp"
	"encoding/json"
	"strconv"
	"strings"
	"time"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/kubernetes/scheme"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/annotation"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/gitops"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/health"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
)

// Workload makes the fact of any object.
func (x *Extractor) Workload(object runtime.Object) *fact.Workload {
	metadata, err := meta.Accessor(object)
	if err != nil {
		return nil
	}
	kind := kindOf(object)
	w := &fact.Workload{Meta: metaOf(metadata, kind.GroupKind), Generation: metadata.GetGeneration(), Manager: manager(metadata)}
	w.Delivery = x.delivery(kind, object)
	if kind.Facts == nil || x.hasOwnExpressions(object) {
		if custom, ok := object.(*unstructured.Unstructured); ok {
			w.Health = new(x.Rules.Of(custom))
			w.Paused = health.IsPaused(custom, *w.Health)
			w.Health.Message = message(w.Health.Message)
			w.Status.Conditions = conditions(custom)
			if app := gitops.Read(custom); app != nil {
				w.Sync = new(app.Sync)
			}
		}
		return w
	}

	template := kind.Facts(object, w)
	for i := range w.Status.Conditions {
		w.Status.Conditions[i].Message = message(w.Status.Conditions[i].Message)
	}
	if template != nil {
		w.Template = x.template(template)
		w.Declared = x.declared(metadata)
	}
	return w
}

// conditions copies the conditions that have a message, so that an explanation can quote them.
func conditions(object *unstructured.Unstructured) (found []fact.Condition) {
	for _, c := range kube.ConditionsOf(object) {
		if c.Message != "" {
			found = append(found, fact.Condition{Type: c.Type, True: c.IsTrue(), Message: message(c.Message)})
		}
	}
	return found
}

// hasOwnExpressions reports whether the user says how to judge a custom resource, which wins over its kind's rules.
func (x *Extractor) hasOwnExpressions(object runtime.Object) bool {
	custom, ok := object.(*unstructured.Unstructured)
	if !ok || !Custom(custom.GroupVersionKind().GroupKind()) {
		return false
	}
	policy := annotation.Of(custom)
	return policy.ReadyWhen != nil || policy.FailedWhen != nil || x.Rules.HasOwn(custom.GroupVersionKind())
}

// delivery is nil for an object that is not one of progressive delivery.
func (x *Extractor) delivery(kind *kinds.Kind, object runtime.Object) *fact.Delivery {
	custom, ok := object.(*unstructured.Unstructured)
	if !ok || !kind.Delivers() {
		return nil
	}
	d := kind.Delivery(custom)
	d.Message = message(d.Message)
	if d.Config != "" {
		d.Config = x.digest(d.Config)
	}
	return d
}

// kindOf goes by the Go type where there is one, since decoding leaves the kind out of a typed object.
func kindOf(object runtime.Object) *kinds.Kind {
	known, _, err := scheme.Scheme.ObjectKinds(object)
	if err != nil {
		return kinds.Of(object.GetObjectKind().GroupVersionKind().GroupKind())
	}
	return kinds.Of(known[0].GroupKind())
}

// declared is a digest of the template in an object's last-applied annotation, or empty.
func (x *Extractor) declared(object metav1.Object) string {
	var applied struct {
		Spec struct{ Template map[string]any }
	}
	manifest := object.GetAnnotations()[corev1.LastAppliedConfigAnnotation]
	if json.Unmarshal([]byte(manifest), &applied) != nil || applied.Spec.Template == nil {
		return ""
	}
	return x.digest(applied.Spec.Template)
}

func manager(object metav1.Object) fact.Manager {
	labels, annotations := object.GetLabels(), object.GetAnnotations()
	for _, kind := range []string{"helm", "kustomize"} {
		if name := labels[kind+".toolkit.fluxcd.io/name"]; name != "" {
			return fact.Manager{Tool: fact.Flux, Name: name, Namespace: labels[kind+".toolkit.fluxcd.io/namespace"]}
		}
	}
	application, _, _ := strings.Cut(annotations["argocd.argoproj.io/tracking-id"], ":")
	if application = cmp.Or(application, labels["argocd.argoproj.io/instance"]); application != "" {
		return fact.Manager{Tool: fact.ArgoCD, Name: application}
	}
	if release := annotations["meta.helm.sh/release-name"]; release != "" {
		return fact.Manager{Tool: fact.Helm, Name: release, Namespace: annotations["meta.helm.sh/release-namespace"]}
	}
	return fact.Manager{}
}

func seconds(count int32) time.Duration { return time.Duration(count) * time.Second }

func number(text string) int64 {
	n, _ := strconv.ParseInt(text, 10, 64)
	return n
}
