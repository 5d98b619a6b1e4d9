package release

import (
	"context"
	"errors"
	"fmt"
	"strings"
	"time"
	"unicode"

	"helm.sh/helm/v3/pkg/release"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/execute"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/plan"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/release/history"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/release/records"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/session"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// longestDescription keeps `helm history` readable.
const longestDescription = 400

// errMoved says that someone else changed the release between our decision and our first write.
var errMoved = errors.New("the release has changed meanwhile")

// operation is what a run is doing to its release. It makes the run a [plan.Release].
type operation struct {
	// inFlight is the revision that the run holds, if any, and made the last one that it has made.
	inFlight *records.Operation
	made     *history.Revision
	// verb names the operation in the description of a failure.
	verb string
	// beforeUninstall is what the record said that an uninstall has taken.
	beforeUninstall *release.Info
	// step is the action that is under way, for the result, and stepBegan when the one before it ended.
	step      string
	stepBegan time.Time
}

// beginStep ends the step that is under way as a success, and begins another.
func (r *run) beginStep(action string) {
	r.endStep(nil)
	r.step = action
}

func (r *run) endStep(err error) {
	if r.step == "" {
		return
	}
	r.result.Steps = append(r.result.Steps, progress.ReleaseStep{Action: r.step, Outcome: progress.OutcomeOf(err), Duration: progress.Duration(time.Since(r.stepBegan))})
	r.step, r.stepBegan = "", time.Now()
}

// execute carries out a plan that is about the release.
func (r *run) execute(executor *execute.Executor) session.Ending {
	r.stepBegan = time.Now()
	ending := executor.Run()
	r.endStep(ending.Err)
	return ending
}

// begin records a revision as pending. An operation that holds the release is marked as failed first, since Helm would
// leave it pending for good.
func (r *run) begin(verb string, next *history.Revision, maxHistory int) (err error) {
	if err := context.Cause(r.session.Context()); err != nil {
		return err
	}
	if latest := r.history.Latest(); latest != nil && history.InFlight(latest.Info.Status) {
		err = r.abandon(latest)
	}
	if err == nil {
		r.inFlight, err = r.store.Begin(r.session.Context(), next, r.history)
	}
	if errors.Is(err, records.ErrOvertaken) {
		return errMoved
	}
	if err != nil {
		return fmt.Errorf("cannot record revision %d of %s: %w", next.Version, r.Title(), err)
	}
	r.made, r.verb, r.beforeUninstall = next, verb, nil
	r.standsAt(next)
	r.beginStep(strings.ToLower(verb))
	if err := r.inFlight.Trim(maxHistory); err != nil && !errors.Is(err, records.ErrOvertaken) {
		r.session.Warnf("cannot delete the oldest records of %s: %v", r.Title(), err)
	}
	return nil
}

func (r *run) abandon(held *history.Revision) error {
	if err := r.store.Unchanged(held); err != nil {
		return err
	}
	held.SetStatus(release.StatusFailed, fmt.Sprintf("Abandoned: it was still %s after %s", held.Info.Status, progress.Duration(r.now().Sub(held.Since))))
	if err := r.store.Save(held); err != nil {
		return err
	}
	r.standsAt(held)
	r.session.Notef("%s: revision %d is marked as failed", r.Title(), held.Version)
	return nil
}

// finish closes the revision in flight, as a success.
func (r *run) finish(status release.Status, description string) error {
	if err := r.Held(); err != nil {
		return err
	}
	if err := r.inFlight.Close(status, description); err != nil {
		return r.unrecorded(r.inFlight.Revision, err)
	}
	r.standsAt(r.inFlight.Revision)
	r.inFlight = nil
	r.endStep(nil)
	return nil
}

// Held implements [plan.Release].
func (r *run) Held() error {
	if r.inFlight == nil {
		return nil
	}
	return r.unrecorded(r.inFlight.Revision, r.inFlight.Held())
}

// unrecorded is the run's error for one from the storage.
func (r *run) unrecorded(revision *history.Revision, err error) error {
	if errors.Is(err, records.ErrOvertaken) {
		return r.overtakenAt(revision)
	}
	if err != nil {
		return fmt.Errorf("%s could not be recorded: %w", r.Title(), r.explain(err, progress.Errored))
	}
	return nil
}

func (r *run) overtakenAt(revision *history.Revision) error {
	return &progress.Error{Outcome: progress.Superseded, Cause: progress.Replaced,
		Err: fmt.Errorf("%s was superseded: someone else changed it while revision %d was under way", r.Title(), revision.Version)}
}

// Fail implements [plan.Release].
func (r *run) Fail(failure error, detail string) (obstacle error) {
	r.endStep(failure)
	if r.inFlight != nil {
		obstacle = r.recordFailure(r.describe(failure, detail))
		r.inFlight = nil
	}
	if r.made == nil {
		return plan.ErrNoRevision
	}
	return obstacle
}

func (r *run) recordFailure(description string) (obstacle error) {
	revision := r.inFlight.Revision
	if before := r.beforeUninstall; before != nil {
		r.inFlight.Change(func() { revision.Info.Deleted = before.Deleted })
	}
	err := r.inFlight.Close(release.StatusFailed, description)
	if err == nil {
		r.standsAt(revision)
		r.session.Notef("%s: revision %d is recorded as failed", r.Title(), revision.Version)
		if err = r.inFlight.Held(); !errors.Is(err, records.ErrOvertaken) {
			return nil
		}
	}
	if errors.Is(err, records.ErrOvertaken) {
		_ = r.read() // only for the result
		return errors.New("someone else has changed the release")
	}
	r.result.Status = release.StatusUnknown.String()
	r.session.Warnf("%s: revision %d could not be recorded as failed; if it stays pending, a later run takes it over once its heartbeat has stopped",
		r.Title(), revision.Version)
	return errors.New("its record cannot be written")
}

// describe puts a failure on one line, for the revision's description.
func (r *run) describe(failure error, detail string) string {
	text := fmt.Sprintf("%s failed: %v", r.verb, r.explain(failure, progress.Errored))
	if !strings.Contains(text, detail) {
		text += ": " + detail
	}
	// An uninstall overwrites what the record says of the revision's own failure.
	if before := r.beforeUninstall; before != nil && before.Status == release.StatusFailed {
		text = before.Description + "; " + text
	}
	line := []rune(strings.Join(strings.FieldsFunc(text, func(c rune) bool { return unicode.IsSpace(c) || !unicode.IsGraphic(c) }), " "))
	if len(line) > longestDescription {
		return string(line[:longestDescription]) + "..."
	}
	return string(line)
}

// recordNeeds are the permissions for writing the release's records in these ways.
func (r *run) recordNeeds(verbs ...string) (needs []plan.Need) {
	for _, verb := range verbs {
		if !r.store.Resource.Empty() {
			needs = append(needs, plan.Need{Verb: verb, Resource: r.store.Resource, Namespace: r.namespace, For: "for Helm's records"})
		}
	}
	return needs
}

// wayBack tells the explanation of a failure where the release can go back to.
func (r *run) wayBack(earlier history.History) *session.Release {
	back := &session.Release{Name: r.name}
	if good := earlier.LastGood(); good != nil {
		back.LastGood = good.Version
	}
	return back
}
