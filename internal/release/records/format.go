package records

import (
	"context"
	"encoding/base64"
	"encoding/json"
	"time"

	"helm.sh/helm/v3/pkg/release"
	release4 "helm.sh/helm/v4/pkg/release/v1"
	driver4 "helm.sh/helm/v4/pkg/storage/driver"
	corev1 "k8s.io/api/core/v1"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime"
	corev1client "k8s.io/client-go/kubernetes/typed/core/v1"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/release/history"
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

// payloadOf is the encoded release in a Secret or a ConfigMap.
func (d kubeDriver) payloadOf(record *unstructured.Unstructured) string {
	text, _, _ := unstructured.NestedString(record.Object, "data", payloadKey)
	if d.configMaps {
		return text
	}
	decoded, _ := base64.StdEncoding.DecodeString(text) // the server has encoded it
	return string(decoded)
}

// decode returns nil for a record that is damaged.
func (d kubeDriver) decode(record *unstructured.Unstructured) *history.Revision {
	found, err := driver4.NewSecrets(&oneSecret{secret: &corev1.Secret{Data: map[string][]byte{payloadKey: []byte(d.payloadOf(record))}}}).Get("")
	stored, isRelease := found.(*release4.Release)
	revision := &history.Revision{Release: &release.Release{Labels: record.GetLabels()}, Since: record.GetCreationTimestamp().Time}
	if err != nil || !isRelease || convert(stored, revision.Release) != nil || !complete(revision.Release) {
		return nil
	}
	annotations := record.GetAnnotations()
	revision.ServerSide = stored.ApplyMethod == string(release4.ApplyMethodServerSideApply)
	revision.Helm4 = stored.ApplyMethod != "" && annotations[renderedAsAnnotation] != renderedAsHelm3
	revision.RollbackOf = stored.Info.RollbackRevision
	revision.Heartbeat, _ = time.Parse(time.RFC3339, annotations[heartbeatAnnotation])
	// Helm goes by the status in the payload. The label is a copy, which people edit by hand.
	revision.Stored = storedAs(record, revision.Info.Status)
	for _, entry := range record.GetManagedFields() {
		if revision.Info.Status == release.StatusUninstalling && entry.Time != nil && entry.Time.After(revision.Since) {
			revision.Since = entry.Time.Time
		}
	}
	return revision
}

func (d kubeDriver) encode(revision *history.Revision) (*unstructured.Unstructured, error) {
	stored := &release4.Release{Labels: revision.Labels}
	if err := convert(revision.Release, stored); err != nil {
		return nil, err
	}
	stored.Info.RollbackRevision = revision.RollbackOf
	annotations := map[string]string{}
	switch {
	case revision.ServerSide:
		stored.ApplyMethod = string(release4.ApplyMethodServerSideApply)
		if !revision.Helm4 {
			annotations[renderedAsAnnotation] = renderedAsHelm3
		}
	case revision.Helm4:
		stored.ApplyMethod = string(release4.ApplyMethodClientSideApply)
	}
	if history.InFlight(revision.Info.Status) {
		annotations[heartbeatAnnotation] = d.Now().UTC().Format(time.RFC3339)
	}

	encoded := &oneSecret{}
	write := driver4.NewSecrets(encoded).Update
	if revision.Stored.UID == "" {
		write = driver4.NewSecrets(encoded).Create
	}
	if err := write(nameOf(revision), stored); err != nil {
		return nil, err
	}
	secret := encoded.secret
	secret.TypeMeta, secret.Annotations = metav1.TypeMeta{APIVersion: "v1", Kind: "Secret"}, annotations
	var record runtime.Object = secret
	if d.configMaps {
		record = &corev1.ConfigMap{
			TypeMeta: metav1.TypeMeta{APIVersion: "v1", Kind: "ConfigMap"}, ObjectMeta: secret.ObjectMeta,
			Data: map[string]string{payloadKey: string(secret.Data[payloadKey])},
		}
	}
	fields, err := runtime.DefaultUnstructuredConverter.ToUnstructured(record)
	return &unstructured.Unstructured{Object: fields}, err
}

// convert copies one Helm's release into the other's. They share the stored format.
func convert[From, To release.Release | release4.Release](from *From, to *To) error {
	stored, err := json.Marshal(from)
	if err != nil {
		return err
	}
	return json.Unmarshal(stored, to)
}
