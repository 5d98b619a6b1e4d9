// Package release checks, installs, upgrades, rolls back and uninstalls Helm releases.
//
// Each command reads the release's records, renders a chart if it has one, and builds a plan, which package execute
// carries out like any other. Below it, history decides, source fetches and renders the chart, and records stores.
package release

import (
	"io"
	"time"

	"helm.sh/helm/v3/pkg/cli"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/client-go/rest"
	"k8s.io/client-go/util/flowcontrol"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/release/history"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/release/source"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/session"
)

// Options are common to the commands.
type Options struct {
	// Watch names the release's namespace in its Run.
	Watch  session.Config
	Config *rest.Config
	// Limiter throttles Helm's requests. Nil leaves that to the server.
	Limiter flowcontrol.RateLimiter
	// Driver and SQLConnection choose Helm's storage.
	Driver, SQLConnection string
	// Name is the release's.
	Name string
	// HelmProgram is the Helm that runs us, if any.
	HelmProgram string
	// CaptureLog, if set, sends the standard logger, which Helm writes warnings to, to a writer until restore is called.
	CaptureLog func(io.Writer) (restore func())
}

// CheckOptions are for [Check].
type CheckOptions struct {
	Options
	StuckAfter time.Duration
	// Names are checked together in place of Name. All picks every release in the namespace that is not uninstalled.
	Names []string
	All   bool
}

// RollbackOptions are for [Rollback]. Of an upgrade's options, it goes by those that say how to write and wait.
type RollbackOptions struct {
	UpgradeOptions
	// Revision is 0 for the one before the latest.
	Revision int
	// ToLastGood goes back to the revision that is seen to have worked, instead.
	ToLastGood bool
}

// UninstallOptions are for [Uninstall]. A field that has no comment is Helm's flag of that name.
type UninstallOptions struct {
	Options
	Cascade                                      metav1.DeletionPropagation
	Description                                  string
	DryRun, IgnoreNotFound, KeepHistory, NoHooks bool
	// NoWait awaits only hooks.
	NoWait bool
}

// DryRun says how far a dry run goes. The zero value is a real run.
type DryRun string

// The kinds of dry run. Both read the release; only the second lets templates and the server have their say.
const (
	DryRunClient DryRun = "client"
	DryRunServer DryRun = "server"
)

// UpgradeOptions are for [Upgrade]. A field that has no comment is Helm's flag of that name.
type UpgradeOptions struct {
	Options
	history.Policy
	Settings *cli.EnvSettings
	Source   source.Options

	ResetValues, ReuseValues, ResetThenReuseValues bool
	CreateNamespace, SkipCRDs, TakeOwnership       bool
	NoHooks, Force, ForceConflicts                 bool
	SubNotes, HideNotes                            bool
	SkipSchemaValidation, EnableDNS                bool
	Atomic, CleanupOnFail                          bool
	HistoryMax                                     int
	Description                                    string
	Labels                                         map[string]string
	DryRun                                         DryRun
	// ServerSide is nil to apply as the latest revision was applied.
	ServerSide *bool
	// Preflight stops at any refusal of a dry run. Nil does so for Atomic, and otherwise stops only at the refusals
	// that the upgrade cannot cure.
	Preflight *bool

	// StrictPreflight first makes the checks of [Diff], and CheckImages has those ask the registries too.
	StrictPreflight, CheckImages bool
	// Canary tries the new version of each Deployment in one pod before it is written.
	Canary bool
	// NoWait awaits only hooks and tests.
	NoWait bool
	// UpgradeCRDs also writes the crds folder over the CRDs that exist.
	UpgradeCRDs bool
	// HooksBeforeWait runs the post hooks right after the write, instead of after the rollout.
	HooksBeforeWait bool
	// Restart also rolls the workloads whose pod template does not change, and RestartChangedConfig only those of them
	// whose configuration does.
	Restart, RestartChangedConfig bool
	// DeleteBefore holds KIND:SELECTOR pairs.
	DeleteBefore []string
	// Test runs the chart's tests.
	Test bool

	// diffs ends a dry run with a diff, in place of the manifest.
	diffs bool
}
