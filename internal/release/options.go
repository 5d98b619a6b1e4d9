// Package release checks, installs, upgrades, rolls back and uninstalls Helm releases.
//
// Each command reads the release's records, renders a chart if it has one, and builds a plan, which package execute
// carries out like any other. Below it, history decides, source fetches and renders the chart, and records stores.
package release

import (
	"errors"
	"fmt"
	"io"
	"strings"

	"helm.sh/helm/v3/pkg/chartutil"
	"helm.sh/helm/v4/pkg/storage/driver"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/apply"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/release/history"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/release/records"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/release/source"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/session"
)

// Options are the flags of the commands. A field that has no comment is Helm's flag of that name.
type Options struct {
	// Names holds the release's name. Only [Check] takes several, or with All every release that is not uninstalled.
	Names []string
	All   bool
	// Watch names the release's namespace in its Run.
	Watch   session.Config
	Config  *rest.Config
	Storage records.Backend
	// Limiter throttles Helm's requests. Nil leaves that to the server.
	Limiter flowcontrol.RateLimiter
	// HelmProgram is the Helm that runs us, if any.
	HelmProgram string
	// CaptureLog, if set, sends the standard logger, which Helm writes warnings to, to a writer until restore is called.
	CaptureLog func(io.Writer) (restore func())

	// These are for every command that writes.

	NoHooks, Force, ForceConflicts, CleanupOnFail bool
	HistoryMax                                    int
	Description                                   string
	// DryRun always reads the release. Only on the server does it let templates look objects up.
	DryRun apply.DryRun
	// ServerSide is nil to apply as the latest revision was applied.
	ServerSide *bool
	// NoWait awaits only hooks and tests.
	NoWait bool
	// HooksBeforeWait runs the post hooks right after the write, instead of after the rollout.
	HooksBeforeWait bool
	// Restart also rolls the workloads whose pod template does not change, and RestartChangedConfig only those of them
	// whose configuration does.
	Restart, RestartChangedConfig bool

	// These are for [Upgrade] and [Diff].

	history.Policy
	Source                                                      source.Options
	Atomic, CreateNamespace, SkipCRDs, TakeOwnership, HideNotes bool
	Labels                                                      map[string]string
	// Preflight stops at any refusal of a dry run. Nil does so for Atomic, and otherwise stops only at the refusals
	// that the upgrade cannot cure.
	Preflight *bool
	// StrictPreflight first makes the checks of [Diff], and CheckImages has those ask the registries too.
	StrictPreflight, CheckImages bool
	// Canary tries the new version of each Deployment in one pod before it is written.
	Canary bool
	// UpgradeCRDs also writes the crds folder over the CRDs that exist.
	UpgradeCRDs bool
	// DeleteBefore holds KIND:SELECTOR pairs.
	DeleteBefore []string
	// Test runs the chart's tests.
	Test bool
	// diffs ends a dry run with a diff, in place of the manifest.
	diffs bool

	// Revision is where [Rollback] goes, with 0 for the one before the latest. ToLastGood goes to the revision that is
	// seen to have worked, instead.
	Revision   int
	ToLastGood bool

	// These are for [Uninstall].

	Cascade                     metav1.DeletionPropagation
	IgnoreNotFound, KeepHistory bool
}

// validate names the first flag that is wrong.
func (o Options) validate() error {
	for _, name := range o.Names {
		if chartutil.ValidateReleaseName(name) != nil {
			return fmt.Errorf("%q is not a release name: use up to 53 lower-case letters, digits, dots and dashes", name)
		}
	}
	switch {
	case o.CheckImages && !o.StrictPreflight && !o.diffs:
		return errors.New("--check-images needs --preflight=strict, or the diff command")
	case o.HistoryMax < 0:
		return fmt.Errorf("--history-max must not be negative, but is %d", o.HistoryMax)
	case o.UpgradeCRDs && o.SkipCRDs:
		return errors.New("--upgrade-crds and --skip-crds contradict each other")
	case driver.ContainsSystemLabels(o.Labels):
		return fmt.Errorf("--labels must not set Helm's own labels: %s", strings.Join(driver.GetSystemLabels(), ", "))
	case o.StuckAfter <= 0:
		return fmt.Errorf("--stuck-after must be positive, but is %s", o.StuckAfter)
	case o.ToLastGood && o.Revision != 0:
		return errors.New("give a revision or --to-last-good, not both")
	}
	return nil
}
