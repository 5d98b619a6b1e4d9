// Package objects adapts the writer to the client interface that Helm's actions take. It reports each write to the
// session, and makes the session Helm's waiter.
package objects

import (
	"errors"
	"fmt"

	helmkube "helm.sh/helm/v3/pkg/kube"
	"helm.sh/helm/v3/pkg/release"
	apierrors "k8s.io/apimachinery/pkg/api/errors"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/cli-runtime/pkg/genericclioptions"
	"k8s.io/cli-runtime/pkg/resource"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/annotation"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/redact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/serving"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/session"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Scope is what all the clients of one run share.
type Scope struct {
	Session  *session.Session
	Cluster  *kube.Cluster
	Writer   apply.Writer
	Getter   genericclioptions.RESTClientGetter
	Redactor *redact.Redactor
	Parsed   *Parsed
	// Release and Namespace name the release.
	Release, Namespace string
}

// Client serves one of Helm's actions. Set its fields before the action starts.
type Client struct {
	*helmkube.Client
	// ServerSide applies server-side, and ForceConflicts then takes fields from other managers.
	ServerSide, ForceConflicts bool
	// DeferWait leaves the wait for the release's own objects to a later call of AwaitRelease.
	DeferWait bool
	// NoWait awaits only hooks, and neither the release's own objects nor their deletion.
	NoWait bool
	// UndoesCreations says that what the client creates is deleted again if the action fails.
	UndoesCreations bool
	// Cascade is for the deletions of an uninstall. The zero value deletes in the background.
	Cascade metav1.DeletionPropagation
	// Restart says which workloads are rolled although their pod template does not change.
	Restart apply.RestartScope
	// RollingBack restores as much as it can: it writes on after a refusal, and frees a stuck StatefulSet.
	RollingBack bool
	// Undoing says that the action is the answer to a failure. After a signal it runs no hook and awaits no pod.
	Undoing bool
	// Writing says that the client serves an action which writes, and not a check.
	Writing bool
	// Preparing is set until Helm has a revision. What it creates before that, the crds folder and the namespace,
	// is left alone if it exists.
	Preparing bool
	// SkipUnknownKinds is for a dry run, in which a chart's CRDs are not installed.
	SkipUnknownKinds bool
	// Unfinished holds the manifests of revisions whose objects Helm would forget, as it does a failed one's.
	Unfinished []string
	// Spare picks the objects that an uninstall or a rollback leaves in place.
	Spare func(progress.Ref) bool
	// Foreign picks the objects that are never deleted, although a failed revision has marked them as the release's.
	Foreign func(live *unstructured.Unstructured) bool
	// Expendable picks the dropped objects that may be deleted although they hold data. Nil picks none.
	Expendable func(progress.Ref) bool
	// AfterWait may stop the action after each wait, in which someone else may have taken the release.
	AfterWait func() error
	// BeforeUpdate, if set, may stop an upgrade after its pre hooks.
	BeforeUpdate func() error
	// Wiring is nil unless SurveyWiring has been called.
	Wiring *serving.Guard

	scope Scope
	// targets holds the server's reply to each write that is judged, and release what Helm last asked to await.
	targets map[*resource.Info]session.Target
	release helmkube.ResourceList
	// nameIsFree holds what the client's own deletions and creations have shown.
	nameIsFree map[progress.Ref]bool
	created    helmkube.ResourceList
	adopted    []progress.Ref
	// guard has the last word on a deletion, and postponed are the deletions that await the verdict.
	guard        apply.Guard
	postponed    helmkube.ResourceList
	hooksSkipped bool
	// crds and going were written and deleted since the last wait.
	crds  helmkube.ResourceList
	going []liveObject
	// configResults are the writes of the release's own ConfigMaps and Secrets.
	configResults map[progress.Ref]apply.Result
	// configs are the ConfigMaps and Secrets that have changed.
	configs    sets.Set[progress.Ref]
	unreadable unreadable
	notApplied []progress.Ref
	wrote      bool
	unready    progress.Ref
	failure    error
	detail     string
}

// NewClient returns a client with nothing written yet.
func NewClient(scope Scope) *Client {
	base := helmkube.New(scope.Getter)
	base.Namespace = scope.Namespace
	return &Client{
		Client:        base,
		scope:         scope,
		guard:         apply.Guard{ClaimsMayGo: true}, // droppable decides that
		targets:       map[*resource.Info]session.Target{},
		nameIsFree:    map[progress.Ref]bool{},
		configResults: map[progress.Ref]apply.Result{},
		configs:       sets.New[progress.Ref](),
	}
}

// Failure is the first error that the client gave Helm, which passes it on as mere text.
func (c *Client) Failure() error { return c.failure }

// Detail is the cluster's own message about the workload that failed, if one did.
func (c *Client) Detail() string { return c.detail }

// Wrote reports whether anything was changed.
func (c *Client) Wrote() bool { return c.wrote }

// WroteAll reports whether the action got as far as writing all of the release's objects.
func (c *Client) WroteAll() bool { return c.release != nil }

// NotApplied lists the release's objects that a refusal kept from being written.
func (c *Client) NotApplied() []progress.Ref { return c.notApplied }

func (c *Client) fail(err error) error {
	if c.failure == nil {
		c.failure = err
	}
	return err
}

// explain names the object that a request was about. An error of the run's own, such as its end, passes as it is.
func (c *Client) explain(verb string, info *resource.Info, err error) error {
	known, hasOutcome := errors.AsType[*progress.Error](err)
	if hasOutcome && known.Outcome != progress.Invalid && !apply.Denied(err) {
		return known
	}
	// A refusal is not invalid input here, since the revision is recorded before its objects are written.
	failure := &progress.Error{Outcome: progress.Errored}
	if apply.Denied(err) {
		failure.Cause = progress.AccessDenied
	}
	failure.Err = fmt.Errorf("cannot %s %s: %s%s", verb, refOf(info), c.scope.Redactor.Text(err.Error()), advice(info, err))
	return failure
}

func advice(info *resource.Info, err error) string {
	switch {
	case apply.FieldConflict(err):
		return "; --force-conflicts takes those fields over"
	case apply.Immutable(err) && refOf(info).Kind == "Job":
		return "; --delete-before job:SELECTOR replaces it"
	case apierrors.IsAlreadyExists(err) && objectOf(info).GetAnnotations()[release.HookAnnotation] != "":
		return "; delete it, or add before-hook-creation to its " + release.HookDeleteAnnotation
	}
	return ""
}

// Unstructured lists the objects as they were rendered.
func Unstructured(list helmkube.ResourceList) []*unstructured.Unstructured {
	objects := make([]*unstructured.Unstructured, len(list))
	for i, info := range list {
		objects[i] = objectOf(info)
	}
	return objects
}

// Refs names the objects.
func Refs(list helmkube.ResourceList) []progress.Ref {
	refs := make([]progress.Ref, len(list))
	for i, info := range list {
		refs[i] = refOf(info)
	}
	return refs
}

// objectOf cannot fail, because Helm builds only unstructured objects.
func objectOf(info *resource.Info) *unstructured.Unstructured {
	return info.Object.(*unstructured.Unstructured)
}

func manifestOf(info *resource.Info) manifest.Object {
	return manifest.Object{Unstructured: objectOf(info), Mapping: info.Mapping}
}

func manifestsOf(list helmkube.ResourceList) []manifest.Object {
	objects := make([]manifest.Object, len(list))
	for i, info := range list {
		objects[i] = manifestOf(info)
	}
	return objects
}

func refOf(info *resource.Info) progress.Ref { return kube.RefOf(objectOf(info)) }

// Judged reports whether the session judges an object: by its kind, or because an annotation says how.
func Judged(info *resource.Info) bool {
	if policy, _ := annotation.Parse(objectOf(info).GetAnnotations()); policy.ReadyWhen != nil {
		return true
	}
	return session.Judged(info.Mapping.GroupVersionKind.GroupKind())
}

// Unskipped reports whether a rendered object is not exempt from being judged.
func (c *Client) Unskipped(info *resource.Info) bool { return !c.scope.Session.Skipped(objectOf(info)) }
