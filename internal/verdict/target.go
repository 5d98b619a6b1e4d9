package verdict

import (
	"cmp"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Goal is what a target is expected to do.
type Goal string

const (
	// RollOut judges what this run wrote, or found to need no write.
	RollOut Goal = ""
	// Observe judges what is there: a watch-only run.
	Observe Goal = "observe"
	// Complete waits for a bare Pod to succeed instead of becoming ready.
	Complete Goal = "complete"
	// Shrink is RollOut to exactly the pinned count of pods, so it also waits until the surplus ones are gone.
	Shrink Goal = "shrink"
	// Vanish waits until an object of any kind, and its pods, are gone.
	Vanish Goal = "vanish"
)

// Target is one object to judge.
type Target struct {
	// Workload is the server's reply to the write or read. It pins UID, generation and template.
	Workload *fact.Workload  `json:"workload"`
	Source   progress.Source `json:"source,omitzero"`
	Goal     Goal            `json:"goal,omitempty"`
	// Applied lists the template's paths that the manifest sets. It is empty if there is no manifest.
	Applied []string `json:"applied,omitempty"`
	// WantsPause says that the manifest pauses or suspends the workload.
	WantsPause bool `json:"wantsPause,omitempty"`
	// EveryPod wants the template's images in all pods of an OnDelete workload, which someone else must delete.
	EveryPod bool `json:"everyPod,omitempty"`
	// ConfigChanged says that this run changed a ConfigMap or Secret that the pods use.
	ConfigChanged bool `json:"configChanged,omitempty"`
	// DeclaresConditions says that a controller is expected to give this custom resource conditions.
	DeclaresConditions bool `json:"declaresConditions,omitempty"`
	Skip               bool `json:"skip,omitempty"`
	// Overrides come from the object's annotations.
	Overrides Settings `json:"overrides,omitzero"`
}

// Round is a set of targets that are judged together. A run has one, or one per wave or Helm hook.
type Round struct {
	Targets []Target `json:"targets"`
	// AtOnce judges the present state without waiting for anything.
	AtOnce bool `json:"atOnce,omitempty"`
}

func (s Settings) overriddenBy(o Settings) Settings {
	s.StallTimeout = cmp.Or(o.StallTimeout, s.StallTimeout)
	s.Grace = cmp.Or(o.Grace, s.Grace)
	s.MaxRestarts = cmp.Or(o.MaxRestarts, s.MaxRestarts)
	s.MinReady = cmp.Or(o.MinReady, s.MinReady)
	return s
}
