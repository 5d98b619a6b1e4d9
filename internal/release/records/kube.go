package records

import (
	"context"
	"fmt"
	"strings"

	"helm.sh/helm/v3/pkg/release"
	"helm.sh/helm/v3/pkg/storage"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/client-go/dynamic"
	"k8s.io/client-go/util/retry"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/release/history"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// kubeDriver keeps the records in Secrets or ConfigMaps. It makes the requests itself, because Helm's drivers neither
// repeat them nor give them a precondition.
type kubeDriver struct {
	Backend
	objects    dynamic.ResourceInterface
	configMaps bool
}

func (d kubeDriver) list(name string, lingering bool, numbers ...int) (all history.History, err error) {
	selector := "owner=helm"
	if name != "" {
		selector += ",name=" + name
	}
	writer := d.Writer
	if lingering {
		writer = writer.Lingering()
	}
	if len(numbers) > 0 {
		selector += ",version in (" + strings.ReplaceAll(strings.Trim(fmt.Sprint(numbers), "[]"), " ", ",") + ")"
	}
	var list *unstructured.UnstructuredList
	err = writer.Do(func(ctx context.Context) (err error) {
		list, err = d.objects.List(ctx, metav1.ListOptions{LabelSelector: selector})
		return err
	})
	if err != nil {
		return nil, withoutRefusal(err)
	}
	for i := range list.Items {
		// Like Helm, this skips a record that is damaged.
		if revision := d.decode(&list.Items[i]); revision != nil {
			all = append(all, revision)
		}
	}
	return all, nil
}

// withoutRefusal keeps a failed read from passing for invalid input.
func withoutRefusal(err error) error {
	if progress.OutcomeOf(err) == progress.Invalid {
		return &progress.Error{Outcome: progress.Errored, Err: err}
	}
	return err
}

func (d kubeDriver) create(revision *history.Revision) error {
	record, err := d.encode(revision)
	if err != nil {
		return err
	}
	// A record that may have been stored must become known, so that it can be closed.
	return d.Writer.Lingering().Do(func(ctx context.Context) error {
		stored, err := d.objects.Create(ctx, record, metav1.CreateOptions{FieldManager: apply.HelmManager})
		if apierrors.IsAlreadyExists(err) {
			if stored, err = d.objects.Get(ctx, record.GetName(), metav1.GetOptions{}); apierrors.IsNotFound(err) {
				return ErrOvertaken
			}
		}
		switch {
		case err != nil:
			return err
		case d.payloadOf(stored) == d.payloadOf(record):
			// It holds the time to the nanosecond, so it is ours, from this request or from one whose reply was lost.
			revision.Stored = storedAs(stored, revision.Info.Status)
			return nil
		case d.decode(stored) == nil:
			return progress.Errorf(progress.Errored, "the release has a record for revision %d that Helm cannot read", revision.Version)
		}
		return ErrOvertaken
	})
}

func (d kubeDriver) update(revision *history.Revision, heartbeat bool) error {
	record, err := d.encode(revision)
	if err != nil {
		return err
	}
	writer := d.Writer.Lingering()
	if heartbeat {
		writer = d.Writer
	}
	return writer.Do(func(ctx context.Context) error {
		return d.whileUnchanged(ctx, revision, func() error {
			record.SetUID(revision.Stored.UID)
			record.SetResourceVersion(revision.Stored.ResourceVersion)
			stored, err := d.objects.Update(ctx, record, metav1.UpdateOptions{FieldManager: apply.HelmManager})
			if err == nil {
				revision.Stored = storedAs(stored, revision.Info.Status)
			}
			return err
		})
	})
}

func (d kubeDriver) remove(revision *history.Revision) error {
	return d.Writer.Lingering().Do(func(ctx context.Context) error {
		return d.whileUnchanged(ctx, revision, func() error {
			only := &metav1.Preconditions{UID: &revision.Stored.UID, ResourceVersion: &revision.Stored.ResourceVersion}
			if err := d.objects.Delete(ctx, nameOf(revision), metav1.DeleteOptions{Preconditions: only}); !apierrors.IsNotFound(err) {
				return err
			}
			return nil
		})
	})
}

// whileUnchanged makes a conditional write. After a conflict it tries again, provided that the record is still the
// same one, with the same status.
func (d kubeDriver) whileUnchanged(ctx context.Context, revision *history.Revision, write func() error) error {
	return retry.RetryOnConflict(retry.DefaultRetry, func() error {
		err := write()
		if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			return err
		}
		live, readErr := d.objects.Get(ctx, nameOf(revision), metav1.GetOptions{})
		if apierrors.IsNotFound(readErr) {
			return ErrOvertaken
		}
		if readErr != nil {
			return readErr
		}
		now := d.decode(live)
		switch {
		case now == nil || now.Stored.UID != revision.Stored.UID:
		case now.Stored.Status == revision.Stored.Status:
			revision.Stored = now.Stored
			return err
		case now.Info.Status == revision.Info.Status && now.Info.Description == revision.Info.Description:
			// The write was repeated because its first reply was lost.
			revision.Stored = now.Stored
			return nil
		}
		return ErrOvertaken
	})
}

func nameOf(revision *history.Revision) string {
	return fmt.Sprintf("%s.%s.v%d", storage.HelmStorageType, revision.Name, revision.Version)
}

func storedAs(record *unstructured.Unstructured, status release.Status) history.Stored {
	return history.Stored{Status: status, UID: record.GetUID(), ResourceVersion: record.GetResourceVersion(), Created: record.GetCreationTimestamp().Time}
}
