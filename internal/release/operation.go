package release

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"
	"unicode"

	"helm.sh/helm/v4/pkg/release/common"
	release "helm.sh/helm/v4/pkg/release/v1"
	"k8s.io/utils/ptr"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/execute"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/manifest"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/plan"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/release/history"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/release/records"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/session"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// longestDescription keeps `helm history` readable.
const longestDescription = 400

// operation is what a run is doing to its release. It makes the run a [plan.Release].
type operation struct {
	// made is the last revision that the run has made, if any.
	made *history.Revision
	// tooLate says that someone else changed the release between the run's decision and the record that it would begin.
	tooLate bool
	// verb names the operation in the description of a failure.
	verb string
	// beforeUninstall is what the record said that an uninstall has taken.
	beforeUninstall *release.Info
	// step is the action that is under way, for the result, and stepBegan when the last of the steps before it ended.
	step      string
	stepBegan time.Time
	steps     []progress.ReleaseStep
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
	r.steps = append(r.steps, progress.ReleaseStep{Action: r.step, Outcome: progress.OutcomeOf(err), Duration: progress.Duration(time.Since(r.stepBegan))})
	r.step, r.stepBegan = "", time.Now()
}

// executor prepares a plan that applies as a revision was applied.
func (r *run) executor(p *plan.Plan, like *history.Revision) *execute.Executor {
	writer := r.writer
	writer.ServerSide, writer.DryRun = r.serverSide(like), r.DryRun
	return execute.New(r.session, writer, p, execute.Options{
		Preflight: r.Preflight, Strict: r.StrictPreflight && !r.diffs, CheckImages: r.CheckImages, Canary: r.Canary,
	})
}

// serverSide goes by a revision, if there is one, unless the user says otherwise.
func (r *run) serverSide(like *history.Revision) bool {
	return ptr.Deref(r.ServerSide, like != nil && like.ServerSide)
}

// execute carries out a plan. The message is that of a success.
func (r *run) execute(executor *execute.Executor, message string) session.Ending {
	r.stepBegan = time.Now()
	ending := executor.Run()
	if ending.Message = message; r.DryRun != "" {
		ending.Message = r.Title() + " is left as it was (dry run)"
	}
	return ending
}

// deployedAt is the message of a success.
func (r *run) deployedAt(revision int) string {
	message := fmt.Sprintf("%s is deployed at revision %d", r.Title(), revision)
	if r.NoWait {
		message += "; its workloads were not awaited"
	}
	return message
}

// planRevision collects the parts of the plan that writes a pending revision over the base revisions. The caller says
// which of the dropped objects it keeps. The CRDs are those that are written first.
func (r *run) planRevision(verb, description string, next *history.Revision, base history.History, crds []manifest.Object) (p plan.Revision, err error) {
	if r.Force && next.ServerSide {
		return p, errors.New("--force cannot replace the objects of a release that is applied server-side; use --force-conflicts, or add --server-side=false")
	}
	objects, err := r.objectsOf(next)
	if err != nil {
		return p, err
	}
	r.defined = manifest.DefinedKinds(slices.Concat(crds, objects))
	if err := r.requireKinds(objects); err != nil {
		return p, err
	}
	p = plan.Revision{
		HooksBeforeWait: r.HooksBeforeWait, NoWait: r.NoWait,
		Begin: func() error { return r.beginRevision(verb, next) },
		Finish: func() error {
			return r.finish(func() error { return r.store.Close(common.StatusDeployed, description) })
		},
		StillLatest: r.stillLatest,
	}
	p.Objects, p.Dropped = plan.Upgrading(objects, r.leftByEach(base)...)
	for _, step := range p.Dropped {
		step.Optional = true
	}
	p.Pre, p.Post, err = r.hooksAround(next, next.Info.Status)
	return p, err
}

// planOf is the plan that writes a revision.
func (r *run) planOf(revision plan.Revision) *plan.Plan {
	return &plan.Plan{
		Stages:       revision.Stages(),
		WriteOptions: plan.WriteOptions{Restart: apply.RestartScopeOf(r.Restart, r.RestartChangedConfig), Replace: r.Force},
		Guard:        plan.Guard{Uses: plan.RequiredUses},
		Release:      r, WayBack: r.wayBack(r.store.History), OtherNeeds: r.recordNeeds("create", "update"),
	}
}

// stillLatest warns if it is not known that the run's revision is the latest, since another may need what it drops.
func (r *run) stillLatest() bool {
	err := r.store.Unchanged()
	if err != nil {
		r.session.Warnf("the data that revision %d drops is not deleted: %v", r.made.Version, err)
	}
	return err == nil
}

// beginRevision records a revision as pending. An operation that holds the release is marked as failed first, since
// Helm would leave it pending for good.
func (r *run) beginRevision(verb string, next *history.Revision) (err error) {
	if err := context.Cause(r.session.Context()); err != nil {
		return err
	}
	if held := r.state(); history.InFlight(held.Status) {
		err = r.abandon(held)
	}
	if err == nil {
		err = r.store.Begin(r.session.Context(), next)
	}
	if r.tooLate = errors.Is(err, records.ErrOvertaken); r.tooLate {
		return r.unrecorded(next, err)
	}
	if err != nil {
		return fmt.Errorf("cannot record revision %d of %s: %w", next.Version, r.Title(), err)
	}
	r.made, r.verb, r.beforeUninstall = next, verb, nil
	r.beginStep(strings.ToLower(verb))
	r.store.Trim(r.HistoryMax, func(err error) { r.session.Warnf("cannot delete the oldest records of %s: %v", r.Title(), err) })
	return nil
}

func (r *run) abandon(held history.State) error {
	if err := r.store.Unchanged(); err != nil {
		return err
	}
	r.latest().SetStatus(common.StatusFailed, fmt.Sprintf("Abandoned: it was still %s after %s", held.Status, progress.Duration(held.Age)))
	err := r.store.Save(r.latest())
	if err == nil {
		r.session.Notef("%s: revision %d is marked as failed", r.Title(), held.Revision)
	}
	return err
}

// finish ends the operation as a success with the given write, provided that it still holds the release.
func (r *run) finish(write func() error) error {
	if err := r.Held(); err != nil {
		return err
	}
	if err := write(); err != nil {
		return r.unrecorded(r.store.InFlight, err)
	}
	r.endStep(nil)
	return nil
}

// Held implements [plan.Release].
func (r *run) Held() error {
	if r.store.InFlight == nil {
		return nil
	}
	return r.unrecorded(r.store.InFlight, r.store.Held())
}

// unrecorded is the run's error for one from the storage.
func (r *run) unrecorded(revision *history.Revision, err error) error {
	if errors.Is(err, records.ErrOvertaken) {
		return r.superseded(progress.Replaced, "someone else changed it while revision %d was under way", revision.Version)
	}
	if err != nil {
		return fmt.Errorf("%s could not be recorded: %w", r.Title(), r.explain(err, progress.Errored))
	}
	return nil
}

func (r *run) superseded(cause progress.Cause, format string, args ...any) error {
	return &progress.Error{Outcome: progress.Superseded, Cause: cause, Err: fmt.Errorf("%s is superseded: %s", r.Title(), fmt.Sprintf(format, args...))}
}

// Fail implements [plan.Release].
func (r *run) Fail(failure error, detail string) (obstacle error) {
	r.endStep(failure)
	if revision := r.store.InFlight; revision != nil {
		obstacle = r.recordFailure(revision, r.describe(failure, detail))
	}
	if r.made == nil {
		return plan.ErrNoRevision
	}
	return obstacle
}

func (r *run) recordFailure(revision *history.Revision, description string) (obstacle error) {
	if before := r.beforeUninstall; before != nil {
		r.store.Change(func() { revision.Info.Deleted = before.Deleted })
	}
	err := r.store.Close(common.StatusFailed, description)
	if err == nil {
		r.session.Notef("%s: revision %d is recorded as failed", r.Title(), revision.Version)
		if err = r.store.Held(); !errors.Is(err, records.ErrOvertaken) {
			return nil
		}
	}
	if errors.Is(err, records.ErrOvertaken) {
		_ = r.read() // only for the result
		return errors.New("someone else has changed the release")
	}
	revision.Stored.Status = common.StatusUnknown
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
	if before := r.beforeUninstall; before != nil && before.Status == common.StatusFailed {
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
func (r *run) wayBack(earlier history.History) *fact.Release {
	back := &fact.Release{Name: r.name}
	if good := earlier.LastGood(); good != nil {
		back.LastGood = good.Version
	}
	return back
}
