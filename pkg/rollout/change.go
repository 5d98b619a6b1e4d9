package rollout

import (
	"cmp"
	"slices"
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/execute"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/kube"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/session"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/tolerance"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

const (
	defaultCheckTries    = 5
	defaultCheckInterval = time.Minute
)

func invalidf(format string, args ...any) error {
	return progress.Errorf(progress.Invalid, format, args...)
}

func (o ChangeOptions) validate() error {
	switch {
	case !slices.Contains([]DryRun{DryRunNone, DryRunClient, DryRunServer}, o.DryRun):
		return invalidf("--dry-run must be client or server, but is %q", o.DryRun)
	case !slices.Contains([]IfInProgress{"", InProgressProceed, InProgressWait, InProgressFail}, o.IfInProgress):
		return invalidf("--if-in-progress must be proceed, wait or fail, but is %q", o.IfInProgress)
	case o.Concurrency < 0:
		return invalidf("--concurrency must not be negative, but is %d", o.Concurrency)
	case o.Checks.Tries < 0:
		return invalidf("--check-retries must not be negative, but is %d", o.Checks.Tries)
	case o.Checks.Interval != nil && *o.Checks.Interval < 0:
		return invalidf("--check-interval must not be negative, but is %s", *o.Checks.Interval)
	}
	return nil
}

func (o ChangeOptions) writer(run *session.Session, c *kube.Cluster, defaultManager string) apply.Writer {
	return apply.NewWriter(run, c, apply.Options{
		DryRun:          apply.DryRun(o.DryRun),
		FieldManager:    cmp.Or(o.FieldManager, defaultManager),
		WebhookPatience: *cmp.Or(o.StallTimeout, new(tolerance.Current().StallLimit)),
	})
}

func (o ChangeOptions) executeOptions() execute.Options {
	return execute.Options{
		Concurrency:  o.Concurrency,
		Preflight:    o.Preflight,
		IfInProgress: execute.IfInProgress(cmp.Or(o.IfInProgress, InProgressProceed)),
		StallTimeout: o.StallTimeout,
		Checks: execute.Checks{
			Pre:      o.Checks.Pre,
			Post:     o.Checks.Post,
			Tries:    cmp.Or(o.Checks.Tries, defaultCheckTries),
			Interval: *cmp.Or(o.Checks.Interval, new(defaultCheckInterval)),
		},
	}
}

func (o ChangeOptions) sessionConfig(action string) session.Config {
	config := o.Options.sessionConfig(action)
	config.RollsBack = o.RollbackOnFailure
	return config
}

// ChangeOptions are common to every run that writes to the cluster. The zero value gives the command's defaults.
type ChangeOptions struct {
	Options

	// DryRun reports what would change, and watches nothing.
	DryRun DryRun
	// FieldManager names the owner of the fields written. Empty is the name that kubectl uses for the same change.
	FieldManager string
	// Concurrency is how many objects are written at a time. Zero is 64.
	Concurrency int
	// Preflight tries every write as a server dry run before the first real one. Nil is on with
	// RollbackOnFailure, Sequential or waves. Without those, nil still tries the writes if there are several, but
	// stops only at a refusal that none of them could cure, such as a changed immutable field.
	Preflight *bool
	// IfInProgress says what to do about a workload that is already rolling out.
	IfInProgress IfInProgress
	// Sequential changes one workload at a time, each after the one before has rolled out.
	Sequential bool
	// Checks are run for each workload that changes.
	Checks Checks
	// RollbackOnFailure restores what the run changed if it fails, stalls or times out.
	RollbackOnFailure bool
	// ChangeCause is recorded on each changed workload, for kubectl rollout history.
	ChangeCause string
}

// Checks are shell commands that guard the change of each workload. They find it in the variables
// ROLLOUT_WATCH_KIND, ROLLOUT_WATCH_NAME, ROLLOUT_WATCH_NAMESPACE and ROLLOUT_WATCH_CONTEXT.
type Checks struct {
	// Pre must succeed before the workload is changed.
	Pre string
	// Post must succeed after it has rolled out.
	Post string
	// Tries is how often Pre is tried. Zero is 5.
	Tries int
	// Interval is the pause between those tries. Nil is 60s.
	Interval *time.Duration
}

// DryRun says whether a change is stored.
type DryRun string

// The kinds of dry run, as in kubectl.
const (
	DryRunNone   DryRun = ""       // store the change
	DryRunClient DryRun = "client" // only read from the server
	DryRunServer DryRun = "server" // have the server check each write without storing it
)

// IfInProgress says what to do about a workload that is already rolling out. One whose rollout has failed or
// stalled is never in progress.
type IfInProgress string

// The ways to treat a rollout in progress. Empty is InProgressProceed.
const (
	InProgressProceed IfInProgress = "proceed" // change it anyway, with a note
	InProgressWait    IfInProgress = "wait"    // let that rollout end first
	InProgressFail    IfInProgress = "fail"    // change nothing, and fail
)

// ApplyOptions are the options of [Apply].
type ApplyOptions struct {
	ChangeOptions

	// ServerSide uses server-side apply.
	ServerSide bool
	// ForceConflicts takes over fields that have another manager. It needs ServerSide.
	ForceConflicts bool
	// Validation says what to do about unknown and duplicate fields.
	Validation Validation
	// Restart also rolls the workloads whose pod template did not change.
	Restart bool
	// RestartChangedConfig rolls only those of them that use a ConfigMap or Secret of the manifest whose content
	// has changed since their pods started.
	RestartChangedConfig bool
	// StrictPreflight makes the checks of [Diff] first, and changes nothing if any of them foresees a failure.
	StrictPreflight bool
	// CheckImages has [Diff] and StrictPreflight ask the registries that the manifest names.
	CheckImages bool
	// Canary first runs one real pod of each changed Deployment's new version, which gets no traffic. If that fails,
	// the Deployment and its configuration stay as they are.
	Canary bool
	// Recreate deletes and creates a workload whose immutable fields changed.
	Recreate bool
	// CleanupOnFail deletes what the run created if it fails, stalls or times out.
	CleanupOnFail bool
	// Prune deletes, after a successful rollout, what was applied earlier and is no longer in the manifest.
	// It needs either ApplySet or the manifest's selector.
	Prune bool
	// PruneAllowlist replaces the kinds that are pruned by selector. Each is written as group/version/kind.
	PruneAllowlist []string
	// ApplySet names the object that tracks what belongs to the manifest, as [RESOURCE[.GROUP]/]NAME.
	ApplySet string
}

// Validation says what to do about unknown and duplicate fields.
type Validation string

// The levels of validation, as in kubectl. Empty is ValidationStrict.
const (
	ValidationStrict Validation = "strict" // refuse the manifest
	ValidationWarn   Validation = "warn"   // warn, and drop the field
	ValidationIgnore Validation = "ignore" // drop the field
)
