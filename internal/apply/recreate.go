package apply

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"time"

	appsv1 "k8s.io/api/apps/v1"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/utils/ptr"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/diff"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// recreateOvertime is how long the creation of a deleted object may go on after the run has ended. A CI runner
// kills a job some seven seconds after its first signal.
const recreateOvertime = 5 * time.Second

// creator creates the successor of a deleted object.
type creator func(Writer) (Result, error)

// Recreate deletes the live object, waits until it and its pods are gone, and applies the new one.
// It deletes nothing unless the server would accept the new one. A result without After says that the object is missing.
func (w Writer) Recreate(object manifest.Object, live *unstructured.Unstructured) (Result, error) {
	object.Unstructured = w.withKeptReplicas(object.Unstructured, live)
	result, err := w.replace(object, live, func(w Writer) (Result, error) { return w.Apply(object, nil) })
	if err == nil && changesClaims(object.Unstructured, live) {
		w.warnOnce(object, "has new volumeClaimTemplates, but its existing claims stay as they are")
	}
	return result, err
}

// RecreateAdvice says whether recreating a workload is the way to change its immutable fields.
func RecreateAdvice(desired, live *unstructured.Unstructured) string {
	if changesClaims(desired, live) {
		return "Its existing claims would not follow a changed template, even in a new StatefulSet; to grow one, patch the claim itself"
	}
	if reason := ReasonToKeep(live); reason != nil {
		return fmt.Sprintf("It cannot be recreated either: %v", reason)
	}
	return "--recreate would delete it and create it anew"
}

func (w Writer) replace(object manifest.Object, live *unstructured.Unstructured, create creator) (Result, error) {
	if reason := ReasonToKeep(live); reason != nil {
		return Result{}, progress.Errorf(progress.Invalid, "it is kept, and cannot be recreated: %w", reason)
	}
	if err := w.DryRunCreate(object); err != nil {
		return Result{}, err
	}
	result, err := w.Delete(object, live, metav1.DeletePropagationForeground)
	if errors.Is(err, ErrInDoubt) {
		w.warnOnce(object, "may be deleted and not created again; run the same command again to make sure of it")
	}
	if err != nil {
		return result, err
	}
	if w.DryRun != "" {
		return Result{Actions: []string{Deleted, Created}, Before: live, After: object.Unstructured}, nil
	}
	created, err := w.createSuccessor(object, live, create)
	result.Actions = append(result.Actions, created.Actions...)
	result.After = created.After
	return result, err
}

// createSuccessor creates an object once its deleted predecessor is gone, even if the run ends meanwhile.
func (w Writer) createSuccessor(object manifest.Object, deleted *unstructured.Unstructured, create creator) (Result, error) {
	created, err := w.createOnceGone(object, create)
	if err == nil || w.run.Context().Err() == nil {
		return created, err
	}
	w.run.Warnf("%s is deleted, so the run tries to create it before it ends; if that is cut short, run the same command again", kube.RefOf(deleted))
	late, stop := w.inOvertime(recreateOvertime)
	defer stop()
	if mayOverlap(deleted) {
		// Deleting it again, in the background, frees the name at once. The wait that follows shows whether that worked.
		_, _ = late.DeleteByName(object, metav1.NewUIDPreconditions(string(deleted.GetUID())))
	}
	created, lateErr := late.createOnceGone(object, create)
	if lateErr == nil || errors.Is(lateErr, ErrInDoubt) {
		return created, lateErr
	}
	return created, err
}

func (w Writer) createOnceGone(object manifest.Object, create creator) (Result, error) {
	if err := w.AwaitGone(object); err != nil {
		return Result{}, err
	}
	return create(w)
}

// mayOverlap reports whether a workload's new pods may start while its old ones are still shutting down.
func mayOverlap(workload *unstructured.Unstructured) bool {
	strategy := diff.Path{"spec", "strategy", "type"}.In(workload)
	kind := kinds.GroupKindOf(workload)
	return kind != kinds.Job && kind != kinds.Pod && strategy != string(appsv1.RecreateDeploymentStrategyType)
}

// changesClaims reports whether a StatefulSet asks for another size, class or access mode under a template's name.
func changesClaims(desired, live *unstructured.Unstructured) bool {
	for _, wanted := range claimTemplates(desired) {
		for _, present := range claimTemplates(live) {
			if wanted.Name == present.Name && !sameStorage(wanted.Spec, present.Spec) {
				return true
			}
		}
	}
	return false
}

func sameStorage(a, b corev1.PersistentVolumeClaimSpec) bool {
	return a.Resources.Requests.Storage().Equal(*b.Resources.Requests.Storage()) &&
		ptr.Equal(a.StorageClassName, b.StorageClassName) && slices.Equal(a.AccessModes, b.AccessModes)
}

// claimTemplates is empty for anything but a well-formed StatefulSet.
func claimTemplates(object *unstructured.Unstructured) []corev1.PersistentVolumeClaim {
	var set appsv1.StatefulSet
	if kinds.GroupKindOf(object) != kinds.StatefulSet || runtime.DefaultUnstructuredConverter.FromUnstructured(object.Object, &set) != nil {
		return nil
	}
	return set.Spec.VolumeClaimTemplates
}

// ClaimPrefixes lists how the names of a StatefulSet's claims begin. They end with the ordinal of their pod.
func ClaimPrefixes(set *unstructured.Unstructured) (prefixes []string) {
	for _, template := range claimTemplates(set) {
		prefixes = append(prefixes, template.Name+"-"+set.GetName()+"-")
	}
	return prefixes
}

// ClaimPrefixOf is a claim's name without the ordinal at its end. It is empty if the name has none.
func ClaimPrefixOf(claim string) string {
	end := strings.LastIndex(claim, "-") + 1
	if _, err := strconv.Atoi(claim[end:]); err != nil {
		return ""
	}
	return claim[:end]
}
