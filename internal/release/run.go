package release

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"

	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/runtime/schema"
	"k8s.io/utils/ptr"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/redact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/release/history"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/release/records"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/session"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/tolerance"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// run is one command on one release: one session, and so one deadline, one recording and one result.
type run struct {
	Options
	session  *session.Session
	redactor *redact.Redactor
	// name and namespace are the release's. A check of several releases has no name.
	name, namespace string

	cluster *kube.Cluster
	writer  apply.Writer
	store   *records.Store
	// parsed keeps the objects of each manifest, since parsing is most of the work if nothing has changed.
	parsed map[string]parsed
	// defined holds the kinds that the CRDs of the revision being planned serve.
	defined map[schema.GroupVersionKind]*meta.RESTMapping
	// hookStatus is where the hook of someone else's operation stood at the last look, if one was running.
	hookStatus progress.Workload

	operation
}

// perform checks the options, starts a run, calls do, and reports the result.
func perform(ctx context.Context, options Options, do func(*run) session.Ending) (*progress.Result, error) {
	return session.Run(ctx, options.Watch, func(s *session.Session) (ending session.Ending) {
		r := &run{Options: options, session: s, redactor: s.Redactor(), namespace: options.Watch.Run.Namespace, parsed: map[string]parsed{}}
		if len(options.Names) == 1 {
			r.name = options.Names[0]
		}
		r.redactor.AddSecrets(r.Config.BearerToken, r.Config.Password, r.Storage.SQLConnection, r.Source.Password)
		if r.CaptureLog != nil {
			defer r.CaptureLog(messageWriter(r.passOnWarning))()
		}
		if ending.Err = r.explain(r.validate(), progress.Invalid); ending.Err == nil {
			ending = do(r)
		}
		r.endStep(ending.Err)
		ending.Err = kube.During(s.Context(), r.explain(ending.Err, progress.Errored), "working on "+r.Title())
		ending.Release = r.result()
		return ending
	})
}

func failed(err error) session.Ending { return session.Ending{Err: err} }

func (r *run) result() *progress.Release {
	if r.name == "" {
		return nil
	}
	result := &progress.Release{Name: r.name, Namespace: r.namespace, Steps: r.steps}
	if r.store != nil && r.latest() != nil {
		result.Revision, result.Status = r.latest().Version, r.latest().Stored.Status.String()
	}
	return result
}

// connect opens the connection, and the records of the run's release.
func (r *run) connect() error {
	connection, err := r.session.Connect(r.Config)
	if err != nil {
		return err
	}
	if r.cluster, err = connection.With(r.Limiter, r.redactor.Warnings(connection.Config.WarningHandler)); err != nil {
		return err
	}
	r.writer = apply.NewWriter(r.session, r.cluster, apply.Options{
		FieldManager: apply.HelmManager, KeepNulls: true, ForceConflicts: r.ForceConflicts,
		WebhookPatience: ptr.Deref(r.Watch.Settings.StallTimeout, tolerance.Current().StallLimit),
	})
	r.store, err = r.Storage.Open(r.cluster, r.writer, r.namespace, r.name)
	return err
}

// performOnRecords is perform for the commands that need nothing before the release: it connects, and reads that.
func performOnRecords(ctx context.Context, options Options, do func(*run) session.Ending) (*progress.Result, error) {
	return perform(ctx, options, func(r *run) session.Ending {
		err := r.connect()
		if err == nil {
			err = r.read()
		}
		if err != nil {
			return failed(err)
		}
		return do(r)
	})
}

func (r *run) read() error {
	err := r.store.Read()
	for _, revision := range r.store.History {
		r.redactor.AddHelmValues(revision.Config)
	}
	return err
}

// latest is nil if there is no such release.
func (r *run) latest() *history.Revision { return r.store.History.Latest() }

func (r *run) state() history.State { return r.store.History.State(records.Now(r.cluster)) }

// Title starts a sentence about the release.
func (r *run) Title() string {
	if r.name == "" {
		return "the releases"
	}
	return fmt.Sprintf("release %q", r.name)
}

func (r *run) absent() error {
	return progress.Errorf(progress.Invalid, "%s does not exist in namespace %q", r.Title(), r.namespace)
}

func (r *run) broken(revision *history.Revision, fact string) error {
	return &progress.Error{Outcome: progress.Failed, Cause: progress.ReleaseFailed,
		Err: fmt.Errorf("%s %s; Helm's record says: %s", r.Title(), fact, r.redactor.Text(revision.Info.Description))}
}

// explain gives an error of Helm's or the cluster's an outcome, and cleans it. One of ours passes as it is.
func (r *run) explain(err error, otherwise progress.Outcome) error {
	if _, ours := errors.AsType[*progress.Error](err); ours || err == nil {
		return err
	}
	if cause := context.Cause(r.session.Context()); cause != nil {
		return cause
	}
	return progress.Errorf(otherwise, "%s", r.redactor.Text(err.Error()))
}

// Helm's storage is polled, because not every driver can be watched, and its Secrets must stay out of recordings.
const (
	pollInterval = 500 * time.Millisecond
	// pollsPerLook is how often the whole history is read again, to see whether the operation is stuck by now.
	pollsPerLook = 4
)

// awaitOther waits a little for the operation that holds the latest revision, and then reads the release again.
func (r *run) awaitOther() error {
	r.session.Waiting("another operation: " + r.stillHeld())
	var err error
	for polls := 0; polls < pollsPerLook && err == nil; polls++ {
		if err = kube.Sleep(r.session.Context(), pollInterval); err == nil {
			err = r.store.Unchanged()
		}
	}
	if err == nil || errors.Is(err, records.ErrOvertaken) {
		err = r.read()
	}
	return r.gaveUp(err)
}

func (r *run) stillHeld() string {
	return fmt.Sprintf("%s is still %s at revision %d", r.Title(), r.latest().Info.Status, r.latest().Version)
}

// gaveUp blames a timeout on the operation that was being waited for. The deadline may fall in any request.
func (r *run) gaveUp(err error) error {
	if progress.OutcomeOf(err) != progress.TimedOut {
		return err
	}
	hint := "if its operation has died, lower --stuck-after"
	if hook := r.hookStatus; hook.Outcome == progress.Unfinished {
		hint = "its hook " + hook.Message
		if hook.Detail != "" {
			hint += ": " + hook.Detail
		}
	}
	return &progress.Error{Outcome: progress.TimedOut, Cause: progress.RolloutInProgress,
		Err: fmt.Errorf("%w: %s, after %s; %s", context.Cause(r.session.Context()), r.stillHeld(), progress.Duration(r.state().Age), hint)}
}

// messageWriter hands on each write as a whole.
type messageWriter func(message string)

func (w messageWriter) Write(text []byte) (int, error) {
	w(string(text))
	return len(text), nil
}

// passOnWarning takes what Helm's SDK sends to the standard logger. It appends values in brackets, which are cut off.
func (r *run) passOnWarning(message string) {
	message, _, _ = strings.Cut(message, "\n")
	message, _, _ = strings.Cut(message, " (")
	for _, level := range []string{"warning: ", "Warning: ", "WARNING: ", "WARN "} {
		message = strings.TrimPrefix(message, level)
	}
	r.session.Warnf("%s", r.redactor.Text(message))
}

func (r *run) debug(text string) {
	r.session.Emit(progress.Event{Type: progress.EventDebug, Message: "helm: " + r.redactor.Text(strings.TrimSpace(text))})
}

// show prints a text under a heading, unless it is empty.
func (r *run) show(heading, text string) {
	if text = strings.TrimSpace(text); text == "" {
		return
	}
	r.session.Notef("%s:", heading)
	for line := range strings.Lines(text) {
		r.session.Emit(progress.Event{Type: progress.EventOutput, Message: strings.TrimRight(line, "\r\n")})
	}
}
