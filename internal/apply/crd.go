package apply

import (
	"cmp"
	"context"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/diff"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// DefinedBy names a CRD's kind, in its first served version. The version is empty if none is served.
func DefinedBy(crd *unstructured.Unstructured) (kind schema.GroupVersionKind) {
	kind.Group, _, _ = unstructured.NestedString(crd.Object, "spec", "group")
	kind.Kind, _, _ = unstructured.NestedString(crd.Object, "spec", "names", "kind")
	versions, _ := diff.Path{"spec", "versions"}.In(crd).([]any)
	for _, entry := range versions {
		if fields, _ := entry.(map[string]any); fields["served"] == true {
			kind.Version, _ = fields["name"].(string)
			break
		}
	}
	return kind
}

// AwaitServed looks up a kind that the server did not serve when the run began. It waits if the run itself has
// defined the kind, or if a CRD in the cluster is about to.
func (w Writer) AwaitServed(kind schema.GroupVersionKind, definedByRun bool) (mapping *meta.RESTMapping, err error) {
	lookUp := func() (bool, error) {
		err := w.Do(func(context.Context) (err error) {
			if mapping, err = w.cluster.Mapper.RESTMapping(kind.GroupKind(), kind.Version); err != nil {
				w.cluster.Mapper.Reset()
				mapping, err = w.cluster.Mapper.RESTMapping(kind.GroupKind(), kind.Version)
			}
			if meta.IsNoMatchError(err) {
				return nil
			}
			return err
		})
		return mapping != nil, err
	}
	if served, err := lookUp(); served || err != nil {
		return mapping, err
	}
	if !definedByRun {
		served, err := w.cluster.AwaitDefinition(w.run.Context(), kind, func(note string) { w.run.Notef("%s", note) })
		if !served {
			return nil, cmp.Or(err, progress.Errorf(progress.Invalid, "%w", &meta.NoKindMatchError{GroupKind: kind.GroupKind(), SearchedVersions: []string{kind.Version}}))
		}
	}
	err = w.poll("the server to serve "+kind.Kind, lookUp)
	return mapping, err
}

// AwaitEstablished waits until the server has accepted an object that was just written, if that is a CRD.
func (w Writer) AwaitEstablished(crd manifest.Object, live *unstructured.Unstructured) error {
	if kindOf(live) != kinds.CRD || kube.ConditionOf(live, "Established").IsTrue() {
		return nil
	}
	return w.poll(kube.RefOf(live).String()+" to be established", func() (bool, error) {
		live, err := w.Get(crd)
		if err != nil || live == nil {
			return false, cmp.Or(err, ErrGone)
		}
		if names := kube.ConditionOf(live, "NamesAccepted"); names.IsFalse() {
			return false, progress.Errorf(progress.Invalid, "the server does not accept its names: %s", names.Message)
		}
		return kube.ConditionOf(live, "Established").IsTrue(), nil
	})
}
