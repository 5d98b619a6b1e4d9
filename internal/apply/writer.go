// Package apply makes every write to the cluster, as kubectl would ([Writer.Apply]) or as Helm would
// ([Writer.Upgrade]). Only Helm's release records are written elsewhere, through [Writer.Do].
//
// A write is worked out from the object's live state, and worked out again after a conflict or a lost reply, so
// it happens once however often it is tried. An error with the outcome Invalid means that the write was
// refused. No error or warning quotes a Secret's data, or the env values of an object that it prints.
package apply

import (
	"context"
	"errors"
	"fmt"
	"sync"
	"time"

	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/dynamic"
	"k8s.io/kube-openapi/pkg/spec3"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/crash"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/diff"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/redact"
)

// Run is the part of a session that writing needs.
type Run interface {
	Context() context.Context
	Retry(request func(context.Context) error) error
	Notef(format string, args ...any)
	Warnf(format string, args ...any)
	Redactor() *redact.Redactor
}

// DryRun says whether a write is stored. Empty stores it.
type DryRun string

// The kinds of dry run, as in kubectl.
const (
	ClientDryRun DryRun = "client"
	ServerDryRun DryRun = "server"
)

// Options say how to write.
type Options struct {
	DryRun       DryRun
	FieldManager string
	// FieldValidation is one of metav1's FieldValidation values, or empty for the server's default.
	FieldValidation string
	ServerSide      bool
	ForceConflicts  bool
	// Exact makes each write conditional on the state that it was worked out from, so that a result's Before
	// is exactly what the write replaced.
	Exact bool
	// KeepNulls sends the null fields of a new object, as Helm does. kubectl drops them.
	KeepNulls bool
	// WebhookPatience is how long an admission webhook may be down. Zero is until the run ends.
	WebhookPatience time.Duration
}

// Writer writes to one cluster. It is safe for concurrent use, and a copy may be given other options.
type Writer struct {
	Options
	*shared
	// KeepReplicas leaves a workload's replica count as it is, although its manifest gives the count up.
	KeepReplicas bool

	lingers bool
	// reportsUnreadable does not wait for a custom kind that the server cannot read.
	reportsUnreadable bool
	// impatient gives up on a request that the server answers with an internal error.
	impatient bool
	// ahead holds the lists that answer reads of single objects.
	ahead map[place]func() listed
}

type shared struct {
	run     Run
	cluster *kube.Cluster
	// said holds what the run has been told, so that parallel and repeated writes say it once.
	said  sync.Map
	grace gracePeriod
	// schemas holds the OpenAPI documents that have been parsed.
	schemas map[schema.GroupVersion]*spec3.OpenAPI
	parsing sync.Mutex
}

// NewWriter returns a writer whose requests last no longer than the run.
func NewWriter(run Run, c *kube.Cluster, options Options) Writer {
	return Writer{Options: options, shared: &shared{run: run, cluster: c, schemas: map[schema.GroupVersion]*spec3.OpenAPI{}}}
}

// WithDryRun returns a writer that has the server check each write without storing it.
func (w Writer) WithDryRun() Writer {
	w.DryRun = ServerDryRun
	w.Exact = false
	return w
}

// client addresses the object's resource. The server's warnings about a Secret go through hide.
func (w Writer) client(object manifest.Object, hide *redact.Redactor) dynamic.ResourceInterface {
	c := w.cluster
	if redact.IsSecret(object.Unstructured) {
		if redacting, err := c.With(c.Config.RateLimiter, hide.Warnings(c.Config.WarningHandler)); err == nil {
			c = redacting
		}
	}
	return c.Dynamic.Resource(object.Mapping.Resource).Namespace(object.GetNamespace())
}

func (w Writer) dryRunOption() []string {
	if w.DryRun == ServerDryRun {
		return []string{metav1.DryRunAll}
	}
	return nil
}

// The actions that more than one kind of write reports.
const (
	Created    = "created"
	Configured = "configured"
	Unchanged  = "unchanged"
	Deleted    = "deleted"
)

// Result is what a write did. It can come with an error, if the write had several parts.
type Result struct {
	// Actions are kubectl's words for what was done, in order. Most writes have one.
	Actions []string
	// Before is nil if the object did not exist, and After if it no longer does.
	Before, After *unstructured.Unstructured
}

// Changed reports whether the object is any different now. A write that kubectl calls "configured" may well
// change nothing, as when the server spells a quantity in another way.
func (r Result) Changed() bool {
	if r.Before == nil || r.After == nil || r.Before == r.After {
		return r.Before != r.After
	}
	return r.Before.GetUID() != r.After.GetUID() || len(diff.Changes(r.Before, r.After)) > 0
}

// ChangedAt is Changed for one field and all that is under it.
func (r Result) ChangedAt(field ...string) bool {
	if r.Before == nil || r.After == nil || r.Before.GetUID() != r.After.GetUID() {
		return r.Changed()
	}
	return !diff.SameAt(field, r.Before, r.After)
}

// poll calls done until it reports true or fails. It names what is awaited if that takes long, and in the error if
// the run ends first.
func (w Writer) poll(awaited string, done func() (bool, error)) error {
	const quietFor = 2 * time.Second
	start := time.Now()
	err := kube.Poll(w.run.Context(), func(context.Context) (bool, error) {
		finished, err := done()
		if !finished && err == nil && time.Since(start) > quietFor && w.isNews(awaited) {
			w.run.Notef("Waiting for %s...", awaited)
		}
		return finished, err
	})
	if cause := context.Cause(w.run.Context()); err != nil && errors.Is(err, cause) {
		return fmt.Errorf("%w while waiting for %s", cause, awaited)
	}
	return err
}

// isNews reports whether the run has yet to be told of a topic, and marks it as told.
func (w Writer) isNews(topic string) bool {
	_, repeated := w.said.LoadOrStore(topic, true)
	return !repeated
}

func (w Writer) warnOnce(object manifest.Object, predicate string) {
	ref := kube.RefOf(object.Unstructured)
	if w.isNews(ref.Namespace + "/" + ref.String() + predicate) {
		w.run.Warnf("%s %s", ref, predicate)
	}
}

// Concurrency is how many requests are in flight at most, unless the user says otherwise.
const Concurrency = 64

// SideBySide calls do with each index below count, several at a time. A panic in one of them is passed on to the caller.
func (w Writer) SideBySide(count int, do func(i int)) { crash.Parallel(Concurrency, count, do) }
