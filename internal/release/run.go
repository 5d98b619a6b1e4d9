package release

import (
	"context"
	"errors"
	"fmt"
	"net/url"
	"sync"
	"time"

	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v3/pkg/release"
	apierrors "k8s.io/apimachinery/pkg/api/errors"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/release/link"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/release/objects"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/release/plan"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/release/records"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/session"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// run is one command on one release: one session, and so one deadline, one recording and one result.
type run struct {
	objects.Scope
	options Options
	link    *link.Link
	store   *records.Store
	// hookStatus is where the hook of someone else's operation stood at the last look, if one was running.
	hookStatus progress.Workload
	// webhooksDown holds the names of the admission webhooks that were warned of.
	webhooksDown sync.Map
	// ending is filled in as the run goes.
	ending session.Ending
}

// perform starts a run, calls do, and reports the result.
func perform(ctx context.Context, options Options, do func(*run) error) (*progress.Result, error) {
	r := &run{options: options}
	started := session.Start(ctx, options.Watch)
	r.Scope = objects.Scope{
		Session: started, Redactor: started.Redactor(), Parsed: &objects.Parsed{},
		Release: options.Name, Namespace: options.Watch.Run.Namespace,
	}
	r.Redactor.AddSecrets(options.Config.BearerToken, options.Config.Password, options.SQLConnection)
	r.ending.Release = &progress.Release{Name: r.Release, Namespace: r.Namespace}
	restore := func() {}
	if options.CaptureLog != nil {
		restore = options.CaptureLog(r.helmWarnings())
	}
	if err := do(r); err != nil {
		activity := "Helm was working on " + r.title()
		if r.Release == "" {
			activity = "reading the releases"
		}
		r.ending.Err = kube.During(r.Session.Context(), r.explain(err, progress.Errored), activity)
	}
	restore()
	return r.Session.Finish(r.ending)
}

// connect opens the connection, and the records of the run's release.
func (r *run) connect() error {
	if err := validateName(r.Release); err != nil {
		return err
	}
	if err := r.connectToCluster(); err != nil {
		return err
	}
	return r.openRecords()
}

func validateName(name string) error {
	if chartutil.ValidateReleaseName(name) != nil {
		return progress.Errorf(progress.Invalid, "%q is not a release name: use up to 53 lower-case letters, digits, dots and dashes", name)
	}
	return nil
}

func (r *run) connectToCluster() (err error) {
	connection, err := r.Session.Connect(r.options.Config)
	if err != nil {
		return err
	}
	if r.Cluster, err = connection.With(r.options.Limiter, r.Redactor.Warnings(connection.Config.WarningHandler)); err != nil {
		return err
	}
	r.Writer = apply.NewWriter(r.Session, r.Cluster, apply.Options{
		FieldManager:  objects.FieldManager,
		KeepNulls:     true,
		OnWebhookDown: r.warnOfWebhook,
		Redactor:      r.Redactor,
	})
	r.link, err = link.New(r.Writer, r.Cluster)
	r.Getter = r.link
	return err
}

func (r *run) openRecords() (err error) {
	r.store, err = records.Open(records.Backend{
		Driver: r.options.Driver, SQLConnection: r.options.SQLConnection, Namespace: r.Namespace, Connect: r.link.Config, Now: r.now,
	}, r.Release)
	return err
}

func (r *run) warnOfWebhook(name string) {
	if _, repeated := r.webhooksDown.LoadOrStore(name, true); !repeated {
		r.Session.Warnf("waiting for the admission webhook %q to answer", r.Redactor.Text(name))
	}
}

// now is the API server's clock, so that machines whose clocks differ agree on what is stuck.
func (r *run) now() time.Time {
	if now := r.Cluster.ServerTime(); !now.IsZero() {
		return now
	}
	return time.Now()
}

// read reads the history, and describes the latest revision for the decision table.
func (r *run) read() (plan.History, plan.State, error) {
	revisions, err := r.store.History()
	history := plan.History(revisions)
	latest := history.Latest()
	if err != nil {
		return nil, plan.State{}, err
	}
	if r.standsAt(latest); latest == nil {
		return nil, plan.State{}, nil
	}
	for _, revision := range history {
		r.Redactor.AddHelmValues(revision.Config)
	}
	envelope := r.store.Envelope(latest)
	state := plan.State{Status: latest.Info.Status, Revision: latest.Version, EverDeployed: history.EverDeployed(), Age: r.now().Sub(envelope.Since)}
	if !envelope.Heartbeat.IsZero() {
		state.Silence = new(r.now().Sub(envelope.Heartbeat))
	}
	return history, state, nil
}

// standsAt notes for the result which revision is the latest, if any.
func (r *run) standsAt(latest *release.Release) {
	r.ending.Release.Revision = 0
	r.ending.Release.Status = ""
	if latest != nil {
		r.ending.Release.Revision = latest.Version
		r.ending.Release.Status = latest.Info.Status.String()
	}
}

// step adds an operation that began at start to the result, and passes its error on.
func (r *run) step(action string, start time.Time, err error) error {
	step := progress.ReleaseStep{Action: action, Outcome: progress.OutcomeOf(err), Duration: progress.Duration(time.Since(start))}
	r.ending.Release.Steps = append(r.ending.Release.Steps, step)
	return err
}

// title starts a sentence about the release.
func (r *run) title() string { return fmt.Sprintf("release %q", r.Release) }

func (r *run) absent() error {
	return progress.Errorf(progress.Invalid, "%s does not exist in namespace %q", r.title(), r.Namespace)
}

// explain gives an error of Helm's or the cluster's an outcome, and cleans it. One of ours passes as it is.
func (r *run) explain(err error, otherwise progress.Outcome) error {
	if err == nil {
		return nil
	}
	if known, ours := errors.AsType[*progress.Error](err); ours {
		return known
	}
	if cause := context.Cause(r.Session.Context()); cause != nil {
		return cause
	}
	failure := &progress.Error{Outcome: otherwise}
	if r.Cluster != nil && fromCluster(err) {
		failure.Outcome = progress.Errored
		err = r.Cluster.Explain(err)
		if known, ok := errors.AsType[*progress.Error](err); ok {
			failure.Cause = known.Cause
		}
	}
	failure.Err = errors.New(r.Redactor.Text(err.Error()))
	return failure
}

func fromCluster(err error) bool {
	_, answered := errors.AsType[*apierrors.StatusError](err)
	_, unanswered := errors.AsType[*url.Error](err)
	return answered || unanswered
}
