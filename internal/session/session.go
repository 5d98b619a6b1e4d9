// Package session is the one loop that every command shares: observe, judge, explain, emit.
//
// A command does its work inside [Run]: it connects, calls Prepare, makes its change, and calls Await.
// The session supplies what the pure engine lacks: a clock, a cluster and goroutines.
package session

import (
	"context"
	"fmt"
	"io"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"github.com/go-logr/logr"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/util/sets"
	"k8s.io/client-go/rest"
	"k8s.io/utils/ptr"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/crash"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/engine"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/extract"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/gate"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/health"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kinds"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/observe"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/recording"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/redact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/tolerance"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/version"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/yamlfile"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

const defaultTail = 20

// Config describes a run.
type Config struct {
	Run      progress.Run
	Settings tolerance.Settings
	// HealthRules are the user's own.
	HealthRules []health.File
	// Skip names objects, as TYPE/NAME, that are treated as if they had the skip annotation.
	Skip []string
	// RollsBack says that the command goes back by itself after a failure, so that no verdict suggests it.
	RollsBack bool
	// Gates are asked by AwaitGates.
	Gates gate.Options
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
type Session struct {
	config Config
	start  time.Time
	// parent ends with a signal, and alive when the run has its result.
	parent, alive context.Context
	cancel        context.CancelFunc
	loop          sync.WaitGroup
	// started is true once the first target has been added.
	started atomic.Bool
	// ignoreSignal is true during a rollback that must finish even after Ctrl-C.
	ignoreSignal atomic.Bool
	// broken ends, with the panic as its cause, when any goroutine of the run has had one.
	broken    context.Context
	breakDown context.CancelCauseFunc

	redactor redact.Redactor
	skips    []skip
	facts    *extract.Extractor
	cluster  *kube.Cluster
	observer *observe.Observer
	denied   chan error
	gates    []gate.Gate
	// gatesPrepared says that PrepareGates has been called.
	gatesPrepared bool
	// allNamespaces says that the run selects objects in every namespace.
	allNamespaces bool

	inboxMu sync.Mutex
	inbox   []fact.Observation
	mail    chan struct{}

	// mu guards the engine, and what follows from its steps.
	mu       sync.Mutex
	engine   *engine.Engine
	recorder *recording.Writer
	timer    *time.Timer
	ended    chan *engine.End
	follower *observe.Follower
	finished bool
	// outage is why the command's latest request had to be retried, until one succeeds.
	outage string
	// activity is what the command last said it was doing, and spoke when it last said anything.
	activity string
	spoke    time.Duration
	// changedConfig holds the ConfigMaps and Secrets that were there before, and that the run has changed.
	changedConfig sets.Set[progress.Ref]
	// limited ends at the deadline or with parent.
	limited context.Context
	expire  context.CancelCauseFunc
}

// Run calls do with a new session, and ends that with a result whatever happens, a panic included. The error is nil
// only on success, and otherwise a *progress.Error.
func Run(ctx context.Context, config Config, do func(*Session) Ending) (*progress.Result, error) {
	s := start(ctx, config)
	var ending Ending
	if err := crash.Catch(func() error { ending = do(s); return nil }); err != nil {
		ending.Err = err
	}
	return s.finish(ending)
}

func start(ctx context.Context, config Config) *Session {
	s := &Session{
		config: config, start: time.Now(), facts: extract.New(),
		denied: make(chan error, 1), mail: make(chan struct{}, 1), ended: make(chan *engine.End, 1),
		timer: time.NewTimer(0), changedConfig: sets.New[progress.Ref](),
	}
	// client-go would log what we report in our own words.
	s.parent = crash.WithHandler(logr.NewContext(ctx, logr.Discard()), s.abort)
	s.broken, s.breakDown = context.WithCancelCause(context.Background())
	s.alive, s.cancel = context.WithCancel(context.WithoutCancel(s.parent))
	s.limited, s.expire = context.WithCancelCause(s.alive)
	header := recording.Header{Start: s.start.UTC().Round(0), Run: config.Run, Limits: *s.Limits(), RollsBack: config.RollsBack, WrittenBy: version.Get().Version}
	s.engine = engine.New(header, masked(&s.redactor, config.OnEvent))
	if config.Record != nil {
		var err error
		if s.recorder, err = recording.NewWriter(config.Record, header); err != nil {
			s.stopRecording(err)
		}
	}
	if ctx.Err() != nil {
		s.expire(s.interruption())
	}
	s.loop.Go(s.run)
	return s
}

// Connect checks the settings, connects to the cluster and emits the started event. That names the namespaces of the
// objects, if the run has read any.
func (s *Session) Connect(config *rest.Config, objects ...manifest.Object) (*kube.Cluster, error) {
	tail := ptr.Deref(s.config.Tail, defaultTail)
	switch err := s.config.Settings.Validate(); {
	case err != nil:
		return nil, progress.Errorf(progress.Invalid, "%w", err)
	case tail < 0:
		return nil, progress.Errorf(progress.Invalid, "--tail must not be negative, but is %d", tail)
	case config == nil:
		return nil, progress.Errorf(progress.Invalid, "there is no cluster to connect to: the rest.Config is nil")
	}
	if err := s.loadHealthRules(); err != nil {
		return nil, err
	}
	if err := s.parseGates(); err != nil {
		return nil, err
	}
	var err error
	if s.skips, err = parseSkips(s.config.Skip); err != nil {
		return nil, err
	}
	warn := func(message string) { s.Warnf("%s", message) }
	c, err := kube.Connect(s.Context, config, warn)
	if err != nil {
		return nil, err
	}
	s.mu.Lock()
	s.cluster = c
	s.observer = observe.New(s.alive, c, s.facts, tail, observe.Listener{Update: s.post, Warn: warn, Denied: s.deny})
	s.mu.Unlock()

	run := s.config.Run
	s.Emit(progress.Event{Type: progress.EventStarted, Message: s.header(objects), Run: &run})
	if err := s.resolveSkips(); err != nil {
		return nil, err
	}
	// This finds the mistakes that only Prometheus can see, before any command has waited for anything.
	if err := s.prepareGates(gate.Deploy{}); err != nil {
		return nil, err
	}
	return c, nil
}

func (s *Session) loadHealthRules() error {
	var reader yamlfile.Reader
	for _, file := range s.config.HealthRules {
		if err := reader.CheckLimits(yamlfile.File(file)); err != nil {
			return progress.Errorf(progress.Invalid, "--health-rules: %w", err)
		}
	}
	rules, warnings, err := health.Load(s.config.HealthRules)
	if err != nil {
		return progress.Errorf(progress.Invalid, "--health-rules: %w", err)
	}
	for _, warning := range warnings {
		s.Warnf("%s", warning)
	}
	s.facts.Rules = rules
	return nil
}

// Context ends at the deadline or with the context given to Run. Its cause is then a *progress.Error.
// After BeginRollback it is a new context.
func (s *Session) Context() context.Context {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.limited
}

// Redactor masks everything that leaves the run. Tell it each object and credential that the run handles.
func (s *Session) Redactor() *redact.Redactor { return &s.redactor }

// masked is the one way by which events leave a run. onEvent may be nil.
func masked(redactor *redact.Redactor, onEvent func(progress.Event)) func(progress.Event) {
	if onEvent == nil {
		return nil
	}
	return func(event progress.Event) { onEvent(redact.Output(redactor, event)) }
}

// Namespace is the run's own.
func (s *Session) Namespace() string { return s.config.Run.Namespace }

// KubeContext names the kubeconfig context, if the run has one.
func (s *Session) KubeContext() string { return s.config.Run.Context }

// AddCaveat notes something that a success would leave unproven. It goes into the result, and fails a strict run.
func (s *Session) AddCaveat(caveat string) { s.submit(recording.Entry{Caveat: caveat}) }

// Limits say how patient the run is.
func (s *Session) Limits() *tolerance.Limits {
	return &tolerance.Limits{Set: s.config.Settings, Default: tolerance.Current()}
}

// Emit reports an event. It sets the event's time.
func (s *Session) Emit(event progress.Event) { s.submit(recording.Entry{Event: &event}) }

// Notef emits a note.
func (s *Session) Notef(format string, args ...any) {
	s.Emit(progress.Event{Type: progress.EventNote, Message: fmt.Sprintf(format, args...)})
}

// Warnf emits a warning.
func (s *Session) Warnf(format string, args ...any) {
	s.Emit(progress.Event{Type: progress.EventWarning, Message: fmt.Sprintf(format, args...)})
}

// Changed emits a change, and adds it to the result.
func (s *Session) Changed(change progress.Change) {
	if kinds.IsConfig(kinds.OfRef(change.Object).GroupKind) && change.Action != "created" && change.Action != "unchanged" {
		s.mu.Lock()
		s.changedConfig.Insert(change.Object)
		s.mu.Unlock()
	}
	s.Emit(progress.Event{Type: progress.EventChanged, Object: change.Object, Change: &change})
}

func (s *Session) deny(err error) {
	select {
	case s.denied <- err:
	default:
	}
}

// withMessage words an error for people, and keeps it recognisable for errors.Is.
type withMessage struct {
	message string
	error
}

func (w withMessage) Error() string { return w.message }

func (w withMessage) Unwrap() error { return w.error }

// maxHeaderNamespaces is how many namespaces the first line names.
const maxHeaderNamespaces = 3

// SpanAllNamespaces tells the session, before Connect, that the run selects objects in every namespace.
func (s *Session) SpanAllNamespaces() { s.allNamespaces = true }

// header is the run's first line, which says where it works.
func (s *Session) header(objects []manifest.Object) string {
	var where string
	switch namespaces := s.namespacesOf(objects); {
	case s.allNamespaces:
		where = "all namespaces"
	case len(namespaces) == 1:
		where = fmt.Sprintf("namespace %q", namespaces[0])
	case len(namespaces) <= maxHeaderNamespaces:
		where = `namespaces "` + strings.Join(namespaces, `", "`) + `"`
	default:
		where = fmt.Sprintf("%d namespaces", len(namespaces))
	}
	if s.config.Run.Context == "" {
		return "Using " + where
	}
	return fmt.Sprintf("Using context %q, %s", s.config.Run.Context, where)
}

// namespacesOf lists the namespaces that the objects go to, or else the run's own.
func (s *Session) namespacesOf(objects []manifest.Object) []string {
	namespaces := sets.New[string]()
	for _, object := range objects {
		namespaces.Insert(object.GetNamespace())
	}
	namespaces.Delete("")
	usesOwn := func(object manifest.Object) bool {
		if object.GetNamespace() != "" {
			return false
		}
		mapping, err := s.cluster.Mapper.RESTMapping(object.GroupVersionKind().GroupKind())
		return err != nil || mapping.Scope.Name() == meta.RESTScopeNameNamespace
	}
	if own := s.Namespace(); namespaces.Len() == 0 || namespaces.Has(own) || slices.ContainsFunc(objects, usesOwn) {
		namespaces.Insert(own)
	}
	return sets.List(namespaces)
}
