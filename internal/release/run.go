package release

import (
	"context"
	"errors"
	"fmt"
	"io"
	"strings"
	"sync"
	"time"

	"helm.sh/helm/v3/pkg/chartutil"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/redact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/release/history"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/release/records"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/session"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// run is one command on one release: one session, and so one deadline, one recording and one result.
type run struct {
	options  Options
	session  *session.Session
	redactor *redact.Redactor
	// name and namespace are the release's.
	name, namespace string

	cluster *kube.Cluster
	writer  apply.Writer
	store   *records.Store
	// history is the release as it was last read.
	history history.History
	// parsed keeps the objects of each manifest, since parsing is most of the work if nothing has changed.
	parsed map[string]parsed
	// webhooksDown holds the names of the admission webhooks that were warned of.
	webhooksDown sync.Map
	// hookStatus is where the hook of someone else's operation stood at the last look, if one was running.
	hookStatus progress.Workload

	operation
	// result is filled in as the run goes.
	result *progress.Release
}

// perform starts a run, calls do, and reports the result.
func perform(ctx context.Context, options Options, do func(*run) session.Ending) (*progress.Result, error) {
	return session.Run(ctx, options.Watch, func(s *session.Session) session.Ending {
		r := &run{options: options, session: s, redactor: s.Redactor(), name: options.Name, namespace: options.Watch.Run.Namespace}
		r.result = &progress.Release{Name: r.name, Namespace: r.namespace}
		r.redactor.AddSecrets(options.Config.BearerToken, options.Config.Password, options.SQLConnection)
		if options.CaptureLog != nil {
			defer options.CaptureLog(r.helmWarnings())()
		}
		ending := do(r)
		ending.Err = kube.During(s.Context(), r.explain(ending.Err, progress.Errored), "working on "+r.Title())
		if r.name != "" {
			ending.Release = r.result
		}
		return ending
	})
}

func failed(err error) session.Ending { return session.Ending{Err: err} }

func validateName(name string) error {
	if chartutil.ValidateReleaseName(name) != nil {
		return progress.Errorf(progress.Invalid, "%q is not a release name: use up to 53 lower-case letters, digits, dots and dashes", name)
	}
	return nil
}

// connect opens the connection, and the records of the run's release.
func (r *run) connect() error {
	connection, err := r.session.Connect(r.options.Config)
	if err != nil {
		return err
	}
	if r.cluster, err = connection.With(r.options.Limiter, r.redactor.Warnings(connection.Config.WarningHandler)); err != nil {
		return err
	}
	r.writer = apply.NewWriter(r.session, r.cluster, apply.Options{
		FieldManager: apply.HelmManager, KeepNulls: true, OnWebhookDown: r.warnOfWebhook,
	})
	return r.openRecords()
}

func (r *run) openRecords() (err error) {
	r.store, err = records.Open(records.Backend{
		Driver: r.options.Driver, SQLConnection: r.options.SQLConnection, Namespace: r.namespace, Cluster: r.cluster, Writer: r.writer, Now: r.now,
	}, r.name)
	return err
}

// open is for the commands that need nothing before the release: it connects, and reads that.
func (r *run) open() error {
	if err := validateName(r.name); err != nil {
		return err
	}
	if err := r.connect(); err != nil {
		return err
	}
	return r.read()
}

func (r *run) warnOfWebhook(name string) {
	if _, repeated := r.webhooksDown.LoadOrStore(name, true); !repeated {
		r.session.Warnf("waiting for the admission webhook %q to answer", r.redactor.Text(name))
	}
}

// now is the API server's clock, so that machines whose clocks differ agree on what is stuck.
func (r *run) now() time.Time {
	if now := r.cluster.ServerTime(); !now.IsZero() {
		return now
	}
	return time.Now()
}

func (r *run) read() error {
	revisions, err := r.store.History()
	if err != nil {
		return err
	}
	r.history = revisions
	r.standsAt(revisions.Latest())
	for _, revision := range revisions {
		r.redactor.AddHelmValues(revision.Config)
	}
	return nil
}

// state describes the latest revision for the decision table.
func (r *run) state() history.State {
	latest := r.history.Latest()
	if latest == nil {
		return history.State{}
	}
	state := history.State{Status: latest.Info.Status, Revision: latest.Version, EverDeployed: r.history.EverDeployed(), Age: r.now().Sub(latest.Since)}
	if !latest.Heartbeat.IsZero() {
		state.Silence = new(r.now().Sub(latest.Heartbeat))
	}
	return state
}

// standsAt notes for the result which revision is the latest, if any.
func (r *run) standsAt(latest *history.Revision) {
	r.result.Revision, r.result.Status = 0, ""
	if latest != nil {
		r.result.Revision, r.result.Status = latest.Version, latest.Info.Status.String()
	}
}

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
	held := r.history.Latest()
	r.session.Waiting("another operation: " + r.stillHeldAt(held))
	var err error
	for polls := 0; polls < pollsPerLook && err == nil; polls++ {
		if err = kube.Sleep(r.session.Context(), pollInterval); err == nil {
			err = r.store.Unchanged(held)
		}
	}
	if err == nil || errors.Is(err, records.ErrOvertaken) {
		err = r.read()
	}
	return r.gaveUp(held, err)
}

func (r *run) stillHeldAt(held *history.Revision) string {
	return fmt.Sprintf("%s is still %s at revision %d", r.Title(), held.Info.Status, held.Version)
}

// gaveUp blames a timeout on the operation that was being waited for. The deadline may fall in any request.
func (r *run) gaveUp(held *history.Revision, err error) error {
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
		Err: fmt.Errorf("%w: %s, after %s; %s", context.Cause(r.session.Context()), r.stillHeldAt(held), progress.Duration(r.now().Sub(held.Since)), hint)}
}

// messageWriter hands on each write as a whole.
type messageWriter func(message string)

func (w messageWriter) Write(text []byte) (int, error) {
	w(string(text))
	return len(text), nil
}

// helmWarnings takes what Helm's SDK sends to the standard logger. It appends values in brackets, which are cut off.
func (r *run) helmWarnings() io.Writer {
	return messageWriter(func(message string) {
		message, _, _ = strings.Cut(message, "\n")
		message, _, _ = strings.Cut(message, " (")
		for _, level := range []string{"warning: ", "Warning: ", "WARNING: ", "WARN "} {
			message = strings.TrimPrefix(message, level)
		}
		r.session.Warnf("%s", r.redactor.Text(message))
	})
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
