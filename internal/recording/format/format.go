// Package format is the JSON of a recording: a [Header] line, then one [Entry] per line.
//
// Users keep these files, so every later release must read them. A field may be added if its absence means what
// it did before. Nothing is ever renamed, removed or given another meaning. The types are apart from those of the
// rules for that reason; packages fact and tolerance say what each field means. Events and references are in
// their public JSON form.
package format

import (
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

const (
	// Name marks a file as a recording.
	Name = "rollout-watch-recording"
	// Version is the version that is written.
	Version = 1
)

// Header is the first line.
type Header struct {
	Format   string       `json:"format"`
	Version  int          `json:"version"`
	Start    time.Time    `json:"start"`
	Run      progress.Run `json:"run"`
	Settings Settings     `json:"settings"`
	// Defaults is nil in the files of the first release, which had FirstDefaults.
	Defaults  *Defaults `json:"defaults,omitempty"`
	RollsBack bool      `json:"rollsBack,omitempty"`
}

// Settings are what flags or annotations asked for.
type Settings struct {
	Timeout      *time.Duration `json:"timeout,omitempty"`
	StallTimeout *time.Duration `json:"stallTimeout,omitempty"`
	Settle       *time.Duration `json:"settle,omitempty"`
	Grace        *time.Duration `json:"grace,omitempty"`
	MaxRestarts  *int           `json:"maxRestarts,omitempty"`
	MinReady     string         `json:"minReady,omitempty"`
	NoFailFast   bool           `json:"noFailFast,omitempty"`
	AcceptPaused bool           `json:"acceptPaused,omitempty"`
	KeepGoing    bool           `json:"keepGoing,omitempty"`
	Strict       bool           `json:"strict,omitempty"`
}

// Defaults are the figures that the rules went by.
type Defaults struct {
	Deadline        time.Duration `json:"deadline"`
	StallLimit      time.Duration `json:"stallLimit"`
	Settle          time.Duration `json:"settle"`
	MaxRestarts     int           `json:"maxRestarts"`
	RefusalGrace    time.Duration `json:"refusalGrace"`
	ConfigGrace     time.Duration `json:"configGrace"`
	KubeletRetry    time.Duration `json:"kubeletRetry"`
	ControllerGrace time.Duration `json:"controllerGrace"`
	OperatorGrace   time.Duration `json:"operatorGrace,omitempty"`
	PullAllowance   time.Duration `json:"pullAllowance"`
	CrashMemory     time.Duration `json:"crashMemory"`
	CrashRelevance  time.Duration `json:"crashRelevance"`
	ReportingLag    time.Duration `json:"reportingLag"`
	Edition         int           `json:"edition,omitempty"`
	FailedPulls     int           `json:"failedPulls,omitempty"`
	DefectGrace     time.Duration `json:"defectGrace,omitempty"`
	LivenessProof   time.Duration `json:"livenessProof,omitempty"`
	GateGrace       time.Duration `json:"gateGrace,omitempty"`
}

// FirstDefaults are those of the first release, which did not record them.
func FirstDefaults() Defaults {
	return Defaults{
		Deadline:        15 * time.Minute,
		StallLimit:      10 * time.Minute,
		Settle:          5 * time.Second,
		MaxRestarts:     2,
		RefusalGrace:    11 * time.Second,
		ConfigGrace:     30 * time.Second,
		KubeletRetry:    15 * time.Second,
		ControllerGrace: 30 * time.Second,
		PullAllowance:   10 * time.Minute,
		CrashMemory:     10 * time.Minute,
		CrashRelevance:  time.Minute,
		ReportingLag:    3 * time.Second,
	}
}

// Entry is one input of a run.
type Entry struct {
	At            time.Duration    `json:"at"`
	Updates       []Observation    `json:"news,omitempty"`
	Said          *progress.Event  `json:"said,omitempty"`
	Outage        string           `json:"outage,omitempty"`
	Begin         *Batch           `json:"begin,omitempty"`
	Join          *Join            `json:"join,omitempty"`
	GateAnswer    *GateAnswer      `json:"gateAnswer,omitempty"`
	Stop          *Ending          `json:"stop,omitempty"`
	Ended         progress.Outcome `json:"ended,omitempty"`
	BeginRollback bool             `json:"beginRollback,omitempty"`
	EndRollback   *Ending          `json:"endRollback,omitempty"`
	Finish        *Finish          `json:"finish,omitempty"`
}

// Batch begins the judging of some targets.
type Batch struct {
	Targets []Target `json:"targets"`
	AtOnce  bool     `json:"atOnce,omitempty"`
	Missing string   `json:"missing,omitempty"`
	Aside   bool     `json:"aside,omitempty"`
	Gates   *Gates   `json:"gates,omitempty"`
}

// Gates are asked during a batch.
type Gates struct {
	List []Gate        `json:"list"`
	For  time.Duration `json:"for,omitempty"`
}

// Gate is one of them.
type Gate struct {
	Name         string `json:"name"`
	PassesNeeded int    `json:"passesNeeded"`
}

// GateAnswer is what came of asking a gate once.
type GateAnswer struct {
	Gate   int    `json:"gate"`
	Result string `json:"result"`
	Detail string `json:"detail,omitempty"`
}

// Join adds targets to a batch.
type Join struct {
	Targets []Target `json:"targets,omitempty"`
	Missing string   `json:"missing,omitempty"`
}

// Target is one object to judge.
type Target struct {
	Workload           *Workload       `json:"workload"`
	Source             progress.Source `json:"source,omitzero"`
	Goal               string          `json:"goal,omitempty"`
	Applied            []string        `json:"applied,omitempty"`
	WantsPause         bool            `json:"wantsPause,omitempty"`
	EveryPod           bool            `json:"everyPod,omitempty"`
	ConfigChanged      bool            `json:"configChanged,omitempty"`
	DeclaresConditions bool            `json:"declaresConditions,omitempty"`
	Skip               bool            `json:"skip,omitempty"`
	SkipByName         bool            `json:"skipByName,omitempty"`
	Overrides          Settings        `json:"overrides,omitzero"`
	MinReplicas        int             `json:"minReplicas,omitempty"`
	Fleeting           bool            `json:"fleeting,omitempty"`
	MayIdle            bool            `json:"mayIdle,omitempty"`
	Triggered          []string        `json:"triggered,omitempty"`
	ChangedConfig      []string        `json:"changedConfig,omitempty"`
	Children           string          `json:"children,omitempty"`
}

// Ending is an outcome and its reason.
type Ending struct {
	Outcome progress.Outcome `json:"outcome"`
	Cause   progress.Cause   `json:"cause,omitempty"`
	Message string           `json:"message,omitempty"`
}

// Finish is what the command knew at the end.
type Finish struct {
	Ending
	ByRules        bool              `json:"byRules,omitempty"`
	NothingToWatch bool              `json:"nothingToWatch,omitempty"`
	NotApplied     []progress.Ref    `json:"notApplied,omitempty"`
	Release        *progress.Release `json:"release,omitempty"`
}
