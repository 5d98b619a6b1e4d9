// Package session is the one loop that every command shares: observe, judge, explain, emit.
//
// A command starts a [Session], calls Prepare, makes its change, calls Await, and ends with Finish.
package session

import (
	"context"
	"errors"
	"io"
	"time"

	"k8s.io/apimachinery/pkg/apis/meta/v1/unstructured"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/client-go/rest"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/cluster"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/verdict"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

var errOutline = errors.New("the loop is not built yet")

// Config describes a run.
type Config struct {
	Run      progress.Run
	Settings verdict.Settings
	// Tail is how many log lines explain a crash. Nil is 20.
	Tail *int
	// Logs streams the new pods' logs as events.
	Logs bool
	// Record receives a recording of the run, if not nil.
	Record io.Writer
	// OnEvent is called for each event, one at a time. It may be nil.
	OnEvent func(progress.Event)
}

// Session is one run. Its methods may be called from any goroutine, but only one Await or Until at a time.
type Session struct{}

// Start starts the run's clock. It cannot fail, so that every run ends in Finish and so in a result.
func Start(ctx context.Context, config Config) *Session { return &Session{} }

// Connect checks the settings, connects to the cluster and emits the started event.
func (s *Session) Connect(config *rest.Config) (*cluster.Cluster, error) { return nil, errOutline }

// Context ends at the deadline or with the context given to Start. Its cause is then a *progress.Error.
// After BeginRollback it is a new context.
func (s *Session) Context() context.Context { return context.Background() }

// Emit reports an event. It sets the event's time.
func (s *Session) Emit(event progress.Event) {}

// Notef emits a note.
func (s *Session) Notef(format string, args ...any) {}

// Warnf emits a warning.
func (s *Session) Warnf(format string, args ...any) {}

// Changed emits a change, and adds it to the result.
func (s *Session) Changed(change progress.Change) {}

// Retry calls request until it returns anything but a transient error, or the run ends. It says once that
// the cluster is lost. If the deadline comes first, the error has the outcome Errored.
func (s *Session) Retry(request func(context.Context) error) error { return errOutline }

// Prepare starts the watches that these objects need, and returns once they see the present state.
// Call it before the first write, with the namespaces filled in. It ignores objects that are not judged and
// kinds that the server does not know yet. Await prepares whatever is still missing.
func (s *Session) Prepare(objects []*unstructured.Unstructured) error { return errOutline }

// Goal is what a target is expected to do.
type Goal int

const (
	// RollOut judges what this run wrote, or found to need no write.
	RollOut Goal = iota
	// Observe judges what is there: a watch-only run.
	Observe
	// Complete waits for a bare Pod to succeed instead of becoming ready, as Helm's hooks and tests need.
	Complete
	// Shrink is RollOut, and also waits until the surplus pods are gone.
	Shrink
	// Vanish waits until an object of any kind, and its pods, are gone.
	Vanish
)

// Target is one object to judge.
type Target struct {
	// Object is the server's reply to the write, or to a read. It pins UID, generation and pod template.
	Object *unstructured.Unstructured
	// Manifest is what the user asked for, if there is one. It tells whether a pause is wanted.
	Manifest *unstructured.Unstructured
	Source   progress.Source
	Goal     Goal
	// ConfigChanged says that this run changed a ConfigMap or Secret that the pods use, so that a crash loop
	// from before the run gets one more try.
	ConfigChanged bool
}

// Await judges the targets until all have succeeded or one has not, emitting progress and explained verdicts.
// Supporting objects (Services, ConfigMaps and so on) are ignored unless their goal is Vanish.
// The error is a *progress.Error.
func (s *Session) Await(targets []Target) ([]progress.Workload, error) { return nil, errOutline }

// Glance judges the targets as they stand now, without waiting and without adding to the result.
// What has neither succeeded nor failed is Unfinished. A symptom that would fail in time shows as its Cause.
func (s *Session) Glance(targets []Target) ([]progress.Workload, error) { return nil, errOutline }

// Report is Glance as the run's verdict: it emits where each target stands and adds that to the result.
// The error is nil only if all have rolled out, and has the outcome TimedOut if one is merely under way.
func (s *Session) Report(targets []Target) ([]progress.Workload, error) { return nil, errOutline }

// Selection names the objects of one resource that Until looks at.
type Selection struct {
	Resource schema.GroupVersionResource
	// Namespace is empty for a resource that has none.
	Namespace string
	// Name and Labels (a label selector) narrow the selection if set.
	Name, Labels string
}

// Until watches the selected objects, and calls awaited with all that exist whenever one changes. It returns
// them once awaited gives "". Anything else is shown, once per change, as "Waiting for <that>...".
func (s *Session) Until(selections []Selection, awaited func([]*unstructured.Unstructured) string) ([]*unstructured.Unstructured, error) {
	return nil, errOutline
}

// BeginRollback gives the run a new deadline for undoing its changes. Changes and verdicts from here on
// are reported under the result's Rollback.
func (s *Session) BeginRollback() {}

// EndRollback records how the rollback went: err is nil if the earlier state is back and healthy.
func (s *Session) EndRollback(message string, err error) {}

// Ending is what a command knows about its run that the loop does not.
type Ending struct {
	// Err decides the outcome, by progress.OutcomeOf. Pass on the error of Await as it is.
	Err error
	// Message replaces the default message of a success.
	Message string
	// NothingToWatch excuses a run that watched nothing, such as a dry run, from Settings.Strict.
	NothingToWatch bool
	NotApplied     []progress.Ref
	Release        *progress.Release
}

// Finish stops every goroutine of the session and emits the result. The error is nil only on success,
// and otherwise a *progress.Error.
func (s *Session) Finish(ending Ending) (*progress.Result, error) { return nil, errOutline }

// Judged reports whether Await judges objects of this kind: workloads and custom resources.
func Judged(kind schema.GroupKind) bool { return false }

// CheckAnnotations checks an object's rollout-watch annotations. A bad value is an error, an unknown name a warning.
func CheckAnnotations(object *unstructured.Unstructured) (warnings []string, err error) {
	return nil, errOutline
}

// Wave is the value of an object's wave annotation, or 0. CheckAnnotations must have accepted the object.
func Wave(object *unstructured.Unstructured) int { return 0 }

// Overrides changes the recorded settings of a replay.
type Overrides func(*verdict.Settings)

// Replay plays a recording through the rules again, without a cluster and without waiting.
func Replay(ctx context.Context, recording io.Reader, override Overrides, onEvent func(progress.Event)) (*progress.Result, error) {
	_ = time.Second
	return nil, errOutline
}
