package records

import (
	"context"
	"encoding/base64"
	"errors"
	"fmt"
	"time"

	helmrelease "helm.sh/helm/v4/pkg/release"
	"helm.sh/helm/v4/pkg/release/common"
	release "helm.sh/helm/v4/pkg/release/v1"
	"helm.sh/helm/v4/pkg/storage/driver"
	corev1 "k8s.io/api/core/v1"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/labels"
	"k8s.io/apimachinery/pkg/runtime"
	"k8s.io/client-go/dynamic"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"
	"k8s.io/client-go/util/retry"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/release/history"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

const (
	// heartbeatAnnotation holds the time, in RFC 3339 on the API server's clock, at which the run that holds a revision
	// in flight last gave a sign of life. Unlike a label, it is neither kept by Helm nor handed on to later revisions.
	heartbeatAnnotation = "rollout-watch/heartbeat"
	// renderedAsAnnotation marks a server-side revision that was rendered as Helm 3 does. Its apply method would
	// otherwise pass it off as Helm 4's.
	renderedAsAnnotation = "rollout-watch/rendered-as"
	renderedAsHelm3      = "helm3"

	payloadKey = "release"
)

func nameOf(revision *history.Revision) string {
	return fmt.Sprintf("sh.helm.release.v1.%s.v%d", revision.Name, revision.Version)
}

// labelsOf selects the records of a release, or of all if the name is empty.
func labelsOf(name string) labels.Set {
	if name == "" {
		return labels.Set{"owner": "helm"}
	}
	return labels.Set{"owner": "helm", "name": name}
}

// toHelm and fromHelm copy the status, since the memory driver holds on to what it is given, and hands that out.
func toHelm(revision *history.Revision) *release.Release {
	stored := *revision.Release
	stored.Info, stored.ApplyMethod = new(*revision.Info), ""
	if revision.ServerSide {
		stored.ApplyMethod = string(release.ApplyMethodServerSideApply)
	} else if revision.Helm4 {
		stored.ApplyMethod = string(release.ApplyMethodClientSideApply)
	}
	return &stored
}

// fromHelm returns nil for a record that is damaged. Helm skips one too, or panics.
func fromHelm(found helmrelease.Releaser) *history.Revision {
	stored, _ := found.(*release.Release)
	if stored == nil || stored.Info == nil || stored.Chart == nil || stored.Chart.Metadata == nil {
		return nil
	}
	// Helm goes by the status in the payload. The label is a copy, which people edit by hand.
	revision := &history.Revision{Release: new(*stored), Stored: history.Stored{Status: stored.Info.Status}}
	revision.Info = new(*stored.Info)
	revision.ServerSide = stored.ApplyMethod == string(release.ApplyMethodServerSideApply)
	revision.Helm4 = stored.ApplyMethod == string(release.ApplyMethodClientSideApply)
	return revision
}

// kubeStorage keeps the records in Secrets or ConfigMaps. It makes the requests itself, because Helm's drivers neither
// repeat them nor give them a precondition.
type kubeStorage struct {
	kind    string
	objects dynamic.ResourceInterface
	cluster *kube.Cluster
}

func (k kubeStorage) list(w apply.Writer, name string, number int) (all history.History, err error) {
	selector := labelsOf(name).String()
	if number != 0 {
		selector += fmt.Sprintf(",version in (%d,%d)", number, number+1)
	}
	err = w.Do(func(ctx context.Context) error {
		list, err := k.objects.List(ctx, metav1.ListOptions{LabelSelector: selector})
		if err != nil {
			return err
		}
		for i := range list.Items {
			if revision := k.decode(&list.Items[i]); revision != nil {
				all = append(all, revision)
			}
		}
		return nil
	})
	return all, err
}

func (k kubeStorage) create(w apply.Writer, revision *history.Revision) error {
	record, err := k.encode(revision)
	if err != nil {
		return err
	}
	return w.Do(func(ctx context.Context) error {
		stored, err := k.objects.Create(ctx, record, metav1.CreateOptions{FieldManager: apply.HelmManager})
		if apierrors.IsAlreadyExists(err) {
			if stored, err = k.objects.Get(ctx, record.GetName(), metav1.GetOptions{}); apierrors.IsNotFound(err) {
				return ErrOvertaken
			}
		}
		switch {
		case err != nil:
			return err
		case k.payloadOf(stored) == k.payloadOf(record):
			// It holds the time to the nanosecond, so it is ours, from this request or from one whose reply was lost.
			revision.Stored = storedAs(stored, revision.Info.Status)
			return nil
		case k.decode(stored) == nil:
			return progress.Errorf(progress.Errored, "the release has a record for revision %d that Helm cannot read", revision.Version)
		}
		return ErrOvertaken
	})
}

func (k kubeStorage) update(w apply.Writer, revision *history.Revision) error {
	record, err := k.encode(revision)
	if err != nil {
		return err
	}
	return k.whileUnchanged(w, revision, func(ctx context.Context) error {
		record.SetUID(revision.Stored.UID)
		record.SetResourceVersion(revision.Stored.ResourceVersion)
		stored, err := k.objects.Update(ctx, record, metav1.UpdateOptions{FieldManager: apply.HelmManager})
		if err == nil {
			revision.Stored = storedAs(stored, revision.Info.Status)
		}
		return err
	})
}

func (k kubeStorage) remove(w apply.Writer, revision *history.Revision) error {
	return k.whileUnchanged(w, revision, func(ctx context.Context) error {
		only := &metav1.Preconditions{UID: &revision.Stored.UID, ResourceVersion: &revision.Stored.ResourceVersion}
		if err := k.objects.Delete(ctx, nameOf(revision), metav1.DeleteOptions{Preconditions: only}); !apierrors.IsNotFound(err) {
			return err
		}
		return nil
	})
}

// whileUnchanged makes a conditional write. After a conflict it tries again, provided that the record is still the
// same one, with the same status.
func (k kubeStorage) whileUnchanged(w apply.Writer, revision *history.Revision, write func(context.Context) error) error {
	try := func(ctx context.Context) error {
		err := write(ctx)
		if !apierrors.IsConflict(err) && !apierrors.IsNotFound(err) {
			return err
		}
		live, readErr := k.objects.Get(ctx, nameOf(revision), metav1.GetOptions{})
		if apierrors.IsNotFound(readErr) {
			return ErrOvertaken
		}
		if readErr != nil {
			return readErr
		}
		switch now := k.decode(live); {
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
	}
	return w.Do(func(ctx context.Context) error {
		return retry.RetryOnConflict(retry.DefaultRetry, func() error { return try(ctx) })
	})
}

func storedAs(record *unstructured.Unstructured, status common.Status) history.Stored {
	return history.Stored{Status: status, UID: record.GetUID(), ResourceVersion: record.GetResourceVersion(), Created: record.GetCreationTimestamp().Time}
}

// oneSecret stands in for the cluster below Helm's Secret driver, so that the driver encodes and decodes a record
// without sending it. The driver is Helm 4's, which knows every field that either Helm stores.
type oneSecret struct {
	corev1client.SecretInterface
	secret *corev1.Secret
}

func (o *oneSecret) Get(context.Context, string, metav1.GetOptions) (*corev1.Secret, error) {
	return o.secret, nil
}

func (o *oneSecret) Create(_ context.Context, secret *corev1.Secret, _ metav1.CreateOptions) (*corev1.Secret, error) {
	o.secret = secret
	return secret, nil
}

func (o *oneSecret) Update(ctx context.Context, secret *corev1.Secret, _ metav1.UpdateOptions) (*corev1.Secret, error) {
	return o.Create(ctx, secret, metav1.CreateOptions{})
}

// payloadOf is the encoded release in a record.
func (k kubeStorage) payloadOf(record *unstructured.Unstructured) string {
	text, _, _ := unstructured.NestedString(record.Object, "data", payloadKey)
	if k.kind == "ConfigMap" {
		return text
	}
	decoded, _ := base64.StdEncoding.DecodeString(text) // the server has encoded it
	return string(decoded)
}

// decode returns nil for a record that is damaged.
func (k kubeStorage) decode(record *unstructured.Unstructured) *history.Revision {
	found, _ := driver.NewSecrets(&oneSecret{secret: &corev1.Secret{Data: map[string][]byte{payloadKey: []byte(k.payloadOf(record))}}}).Get("")
	revision := fromHelm(found)
	if revision == nil {
		return nil
	}
	annotations := record.GetAnnotations()
	revision.Labels, revision.Stored = record.GetLabels(), storedAs(record, revision.Info.Status)
	revision.Helm4 = revision.ApplyMethod != "" && annotations[renderedAsAnnotation] != renderedAsHelm3
	revision.Heartbeat, _ = time.Parse(time.RFC3339, annotations[heartbeatAnnotation])
	revision.Since = revision.Stored.Created
	for _, entry := range record.GetManagedFields() {
		if revision.Info.Status == common.StatusUninstalling && entry.Time != nil && entry.Time.After(revision.Since) {
			revision.Since = entry.Time.Time
		}
	}
	return revision
}

func (k kubeStorage) encode(revision *history.Revision) (*unstructured.Unstructured, error) {
	encoded := &oneSecret{}
	write := driver.NewSecrets(encoded).Update
	if revision.Stored.UID == "" {
		write = driver.NewSecrets(encoded).Create
	}
	if err := write(nameOf(revision), toHelm(revision)); err != nil {
		return nil, err
	}
	secret := encoded.secret
	secret.TypeMeta = metav1.TypeMeta{APIVersion: "v1", Kind: k.kind}
	if revision.ServerSide && !revision.Helm4 {
		metav1.SetMetaDataAnnotation(&secret.ObjectMeta, renderedAsAnnotation, renderedAsHelm3)
	}
	if history.InFlight(revision.Info.Status) {
		metav1.SetMetaDataAnnotation(&secret.ObjectMeta, heartbeatAnnotation, Now(k.cluster).UTC().Format(time.RFC3339))
	}
	var record runtime.Object = secret
	if k.kind == "ConfigMap" {
		record = &corev1.ConfigMap{TypeMeta: secret.TypeMeta, ObjectMeta: secret.ObjectMeta, Data: map[string]string{payloadKey: string(secret.Data[payloadKey])}}
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(record)
	return &unstructured.Unstructured{Object: fields}, err
}

// outsideStorage is a storage outside the cluster. It has no preconditions, so it looks just before it writes.
type outsideStorage struct{ driver.Driver }

func (o outsideStorage) list(_ apply.Writer, name string, _ int) (all history.History, err error) {
	found, err := o.Query(labelsOf(name))
	if err != nil && !errors.Is(err, driver.ErrReleaseNotFound) {
		return nil, err
	}
	for _, stored := range found {
		revision := fromHelm(stored)
		if revision == nil {
			continue
		}
		revision.Since = revision.Info.LastDeployed
		if revision.Info.Status == common.StatusUninstalling {
			revision.Since = revision.Info.Deleted
		}
		all = append(all, revision)
	}
	return all, nil
}

func (o outsideStorage) create(_ apply.Writer, revision *history.Revision) error {
	err := o.Create(nameOf(revision), toHelm(revision))
	if errors.Is(err, driver.ErrReleaseExists) {
		return ErrOvertaken
	}
	revision.Stored.Status = revision.Info.Status
	return err
}

func (o outsideStorage) update(_ apply.Writer, revision *history.Revision) error {
	if err := o.unchanged(revision); err != nil {
		return err
	}
	if err := o.Update(nameOf(revision), toHelm(revision)); err != nil {
		return err
	}
	revision.Stored.Status = revision.Info.Status
	return nil
}

func (o outsideStorage) remove(_ apply.Writer, revision *history.Revision) error {
	if err := o.unchanged(revision); err != nil {
		return err
	}
	_, err := o.Delete(nameOf(revision))
	return err
}

func (o outsideStorage) unchanged(revision *history.Revision) error {
	stored, err := o.Get(nameOf(revision))
	if err != nil && !errors.Is(err, driver.ErrReleaseNotFound) {
		return err
	}
	if !history.SameRecord(fromHelm(stored), revision) {
		return ErrOvertaken
	}
	return nil
}
