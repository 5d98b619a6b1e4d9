package apply

import (
	"cmp"
	"context"
	"errors"
	"net/http/httptrace"
	"sync/atomic"
	"time"

	apierrors "k8s.io/apimachinery/pkg/api/errors"
	"k8s.io/apimachinery/pkg/api/meta"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/apimachinery/pkg/util/rand"
	"k8s.io/client-go/dynamic"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/diff"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// GenerateName names an object that has only a generateName, as the server would. With the name chosen here, a
// request that is sent twice cannot create two objects.
func GenerateName(object *unstructured.Unstructured) {
	const maxPrefix, suffix = 58, 5
	prefix := object.GetGenerateName()
	object.SetName(prefix[:min(len(prefix), maxPrefix)] + rand.String(suffix))
}

// nameTakenError is an AlreadyExists that reading the object again would not resolve.
type nameTakenError struct{ error }

func (e nameTakenError) Unwrap() error { return e.error }

func isNameTaken(err error) bool {
	_, taken := errors.AsType[nameTakenError](err)
	return taken
}

// alreadyExists is the error with which the server refuses to create an object whose name is taken.
func alreadyExists(object manifest.Object) error {
	return apierrors.NewAlreadyExists(object.Mapping.Resource.GroupResource(), object.GetName())
}

// Create creates an object under a name that is known to be free: one that was generated, or just deleted or looked
// up. For any other name use [Writer.CreateHook], since after a failed request nothing in an object proves
// that this request made it.
func (w Writer) Create(object manifest.Object) (Result, error) {
	start := w.cluster.ServerTime()
	creation := w.creation(object.Unstructured)
	creation.send = withFinalRefusal(creation.send)
	result, err := w.converge(object, nil, func(live *unstructured.Unstructured) (write, error) {
		switch {
		case live == nil:
			return creation, nil
		case mayBeOurs(live, object.Unstructured, start):
			// An earlier try has created it.
			return write{action: Created}, nil
		}
		return write{}, nameTakenError{alreadyExists(object)}
	})
	result.Before = nil
	return result, err
}

// CreateHook creates one of a chart's hooks. Unless its name is known to be free, it looks first.
func (w Writer) CreateHook(hook manifest.Object, nameIsFree bool) (Result, error) {
	var live *unstructured.Unstructured
	if !nameIsFree {
		var err error
		// Whoever may not read the object cannot take it for their own either.
		if live, err = w.Get(hook); err != nil && !Denied(err) {
			return Result{}, err
		}
	}
	// A server-side apply would not mind a Job or Pod that exists, and so would pass off an earlier run as this one.
	mayExist := w.ServerSide && !kinds.OfObject(hook.Unstructured).RunsOnce
	if live != nil && !mayExist {
		return Result{}, w.classify(alreadyExists(hook))
	}
	return w.Upgrade(hook, live, Upgrade{MustBeNew: true})
}

// DryRunAsNew is DryRunCreate for an object whose predecessor is about to be deleted.
func (w Writer) DryRunAsNew(object manifest.Object) error {
	if w.DryRun == ClientDryRun {
		return nil
	}
	if w.ServerSide {
		// The real write will be an apply, which refuses unknown fields.
		w.FieldValidation = metav1.FieldValidationStrict
	}
	if err := w.DryRunCreate(object); !addressTaken(err) {
		return err
	}
	return nil // it is the predecessor that holds the address or the port
}

// withFinalRefusal marks an AlreadyExists as final if it answers the first request that went out. The requests are
// counted on the wire, because client-go repeats some by itself.
func withFinalRefusal(create request) request {
	var sent atomic.Int32
	return func(ctx context.Context, client dynamic.ResourceInterface) (*unstructured.Unstructured, error) {
		counting := httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{WroteHeaders: func() { sent.Add(1) }})
		created, err := create(counting, client)
		if apierrors.IsAlreadyExists(err) && sent.Load() <= 1 {
			return nil, nameTakenError{err}
		}
		return created, err
	}
}

// mayBeOurs reports whether a live object can be the one that we began to create at start, by the server's clock.
// The annotations tell one Helm release's object from another's, and from a hook.
func mayBeOurs(live, desired *unstructured.Unstructured, start time.Time) bool {
	// Both times are in whole seconds.
	older := live.GetCreationTimestamp().Add(time.Second).Before(start.Truncate(time.Second))
	annotated := stub(desired)
	annotated.SetAnnotations(desired.GetAnnotations())
	return !older && diff.Holds(live, annotated)
}

// DryRunCreate asks the server whether it would create the object if its name were free.
func (w Writer) DryRunCreate(object manifest.Object) error {
	hide := w.run.Redactor().With(object.Unstructured)
	err := w.retry(hide, func(ctx context.Context) error {
		creation := w.WithDryRun().creation(object.Unstructured)
		_, err := creation.send(ctx, w.client(object, hide))
		return w.withFieldsNamed(err, creation, object.Unstructured, nil)
	})
	// The name is the last thing that the server looks at.
	if apierrors.IsAlreadyExists(err) {
		return nil
	}
	return err
}

func (w Writer) creation(desired *unstructured.Unstructured) write {
	desired = desired.DeepCopy()
	desired.SetResourceVersion("")
	if !w.KeepNulls {
		dropNulls(desired.Object)
	}
	options := metav1.CreateOptions{DryRun: w.dryRunOption(), FieldManager: w.FieldManager, FieldValidation: w.FieldValidation}
	return write{
		action: Created,
		send: func(ctx context.Context, client dynamic.ResourceInterface) (*unstructured.Unstructured, error) {
			return client.Create(ctx, desired, options)
		},
		predict: func() *unstructured.Unstructured { return desired },
	}
}

// dropNulls gives null the meaning in a creation that it has in a patch: no such field.
func dropNulls(value any) {
	switch value := value.(type) {
	case map[string]any:
		for key, field := range value {
			if field == nil {
				delete(value, key)
			}
			dropNulls(field)
		}
	case []any:
		for _, element := range value {
			dropNulls(element)
		}
	}
}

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
	if kinds.GroupKindOf(live) != kinds.CRD || kube.ConditionOf(live, "Established").IsTrue() {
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
