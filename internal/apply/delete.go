package apply

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"

	appsv1 "k8s.io/api/apps/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/diff"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
)

// DeleteByName deletes an object in the background without reading it, and reports whether there was one. It must
// meet the preconditions, unless those are nil.
func (w Writer) DeleteByName(object manifest.Object, preconditions *metav1.Preconditions) (found bool, err error) {
	options := metav1.DeleteOptions{DryRun: w.dryRunOption(), PropagationPolicy: new(metav1.DeletePropagationBackground), Preconditions: preconditions}
	err = w.Do(func(ctx context.Context) error {
		return w.client(object, w.run.Redactor()).Delete(ctx, object.GetName(), options)
	})
	if apierrors.IsNotFound(err) {
		return false, nil
	}
	return err == nil, err
}

// Delete deletes this very object, and never another that has taken its name. It does not wait. An empty cascade
// deletes its dependents in the background.
func (w Writer) Delete(object manifest.Object, toDelete *unstructured.Unstructured, cascade metav1.DeletionPropagation) (Result, error) {
	options := metav1.NewPreconditionDeleteOptions(string(toDelete.GetUID()))
	options.DryRun, options.PropagationPolicy = w.dryRunOption(), new(cmp.Or(cascade, metav1.DeletePropagationBackground))
	_, err := w.converge(object, toDelete, func(live *unstructured.Unstructured) (write, error) {
		if live == nil || live.GetUID() != toDelete.GetUID() || live.GetDeletionTimestamp() != nil {
			return write{}, nil
		}
		return write{
			send: func(ctx context.Context, client dynamic.ResourceInterface) (*unstructured.Unstructured, error) {
				return nil, client.Delete(ctx, toDelete.GetName(), *options)
			},
			predict: func() *unstructured.Unstructured { return nil },
		}, nil
	})
	if err != nil {
		return Result{}, err
	}
	return Result{Actions: []string{Deleted}, Before: toDelete}, nil
}

// ErrOwnsClaims is the reason for not deleting an object of which OwnsClaims is true.
var ErrOwnsClaims = errors.New("its persistentVolumeClaimRetentionPolicy would delete its claims along with it")

// OwnsClaims reports whether deleting the object would delete a StatefulSet's claims.
func OwnsClaims(live *unstructured.Unstructured) bool { return deletesClaims(live, "whenDeleted") }

func deletesClaims(live *unstructured.Unstructured, when string) bool {
	templates, _ := diff.Path{"spec", "volumeClaimTemplates"}.In(live).([]any)
	policy := diff.Path{"spec", "persistentVolumeClaimRetentionPolicy", when}.In(live)
	return len(templates) > 0 && policy == string(appsv1.DeletePersistentVolumeClaimRetentionPolicyType)
}

// AwaitGone waits until an object that is being deleted is gone. It polls, because most objects are gone at the first
// look, and Secrets must stay out of the recording.
func (w Writer) AwaitGone(object manifest.Object) error {
	awaited := kube.RefOf(object.Unstructured).String()
	if kinds.OfObject(object.Unstructured).RunsPods() {
		awaited += " and its pods"
	}
	var finalizers []string
	err := w.poll(awaited+" to be deleted", func() (bool, error) {
		live, err := w.Get(object)
		// One that is not being deleted is another, which has taken the name.
		if err != nil || live == nil || live.GetDeletionTimestamp() == nil {
			return true, err
		}
		finalizers = live.GetFinalizers()
		return false, nil
	})
	if err != nil && len(finalizers) > 0 {
		return fmt.Errorf("%w (finalizers: %s)", err, strings.Join(finalizers, ", "))
	}
	return err
}

// WarnOfLostData says so if an object that was deleted as a side effect is a claim, or takes claims along.
func (w Writer) WarnOfLostData(deleted *unstructured.Unstructured) {
	verb := "is"
	if w.DryRun != "" {
		verb = "would be"
	}
	switch {
	case kinds.GroupKindOf(deleted) == kinds.Claim:
		w.run.Warnf("%s %s deleted, and its data with it unless its volume is retained", kube.RefOf(deleted), verb)
	case OwnsClaims(deleted):
		w.run.Warnf("%s %s deleted, and its claims with it", kube.RefOf(deleted), verb)
	}
}

// keepMarks are how the users of Helm, Argo CD and Flux say that a deploy must not delete an object.
var keepMarks = []struct {
	annotation string
	values     []string
}{
	{"helm.sh/resource-policy", []string{"keep"}},
	{"argocd.argoproj.io/sync-options", []string{"prune=false", "delete=false"}},
	{"kustomize.toolkit.fluxcd.io/prune", []string{"disabled"}},
}

// KeepMark names the annotation that asks for an object to be kept. It is nil if there is none.
func KeepMark(object *unstructured.Unstructured) error {
	annotations := object.GetAnnotations()
	for _, mark := range keepMarks {
		for value := range strings.SplitSeq(annotations[mark.annotation], ",") {
			value = strings.TrimSpace(value)
			if slices.Contains(mark.values, strings.ToLower(value)) {
				return fmt.Errorf("it is marked %s: %s", mark.annotation, value)
			}
		}
	}
	return nil
}

// ReasonToKeep says why a live object must not be deleted as a side effect, going by the object alone. It is nil if
// there is no such reason. A plan's guard also looks at the objects around it.
func ReasonToKeep(live *unstructured.Unstructured) error {
	if mark := KeepMark(live); mark != nil {
		return mark
	}
	if OwnsClaims(live) {
		return ErrOwnsClaims
	}
	return nil
}
