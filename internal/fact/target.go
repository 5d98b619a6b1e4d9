package fact

import (
	"github.com/rollout-watch/kubectl-rollout-watch/internal/tolerance"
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

// ChildPolicy says what the workloads that a custom resource owns count for.
type ChildPolicy string

const (
	// IgnoreChildren does not look at them.
	IgnoreChildren ChildPolicy = ""
	// JudgeChildren wants those that stay up to roll out.
	JudgeChildren ChildPolicy = "judge"
	// CiteChildren only explains a failure with them.
	CiteChildren ChildPolicy = "cite"
)

// Target is one object to judge.
type Target struct {
	// Workload is the server's reply to the write or read. It pins UID, generation and template.
	Workload *Workload       `json:"workload"`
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
	// MustReport says that its operator is known to give this custom resource a status, so that silence is no success.
	MustReport bool `json:"mustReport,omitempty"`
	// DeclaresConditions says that a controller may give this custom resource a status that says whether it is ready.
	DeclaresConditions bool `json:"declaresConditions,omitempty"`
	Skip               bool `json:"skip,omitempty"`
	// SkipByName says that Skip comes from the command line, not from an annotation.
	SkipByName bool `json:"skipByName,omitempty"`
	// Overrides come from the object's annotations.
	Overrides tolerance.Settings `json:"overrides,omitzero"`
	// MinReplicas is the least that an autoscaler of the run will give it.
	MinReplicas int `json:"minReplicas,omitempty"`
	// Autoscaler is that autoscaler, whose events may say why it does not act.
	Autoscaler UID `json:"autoscaler,omitempty"`
	// DeletedOnFailure says that the run deletes the object if it fails, so that no command could look at it afterwards.
	DeletedOnFailure bool `json:"fleeting,omitempty"`
	// Trial says that it is the run's own canary, which is removed once it has been judged.
	Trial bool `json:"trial,omitempty"`
	// MayIdle says that an autoscaler of the run may scale it to zero.
	MayIdle bool `json:"mayIdle,omitempty"`
	// Triggered lists the template's paths that the manifest asks an image trigger to rewrite.
	Triggered []string `json:"triggered,omitempty"`
	// ChangedConfig names the ConfigMaps and Secrets that the pods use and the run has changed, for the explanation.
	ChangedConfig []string `json:"changedConfig,omitempty"`
	// Children says what the workloads below a custom resource count for.
	Children ChildPolicy `json:"children,omitempty"`
	// Commit is the one that Flux or Argo CD has taken up, if the run asks for one. Failing to apply it is final.
	Commit string `json:"commit,omitempty"`
	// Release is set if the run deploys the object as part of a Helm release.
	Release *Release `json:"release,omitempty"`
}

// Release is the Helm release that a run deploys.
type Release struct {
	Name string `json:"name"`
	// LastGood is the latest revision of the release that succeeded, or 0 if there is none.
	LastGood int `json:"lastGood,omitempty"`
}

// Batch is a set of targets that are judged together. A run has one, or one per wave or Helm hook.
type Batch struct {
	// Hook says that its targets are a hook, which may well change or delete the workloads of earlier batches.
	Hook    bool     `json:"hook,omitempty"`
	Targets []Target `json:"targets"`
	// AtOnce judges the present state without waiting for anything.
	AtOnce bool `json:"atOnce,omitempty"`
	// Resumes also judges the workloads that rolled out in earlier batches, so that one which breaks fails this batch.
	Resumes bool `json:"resumes,omitempty"`
	// KeepsTrials also resumes the run's canaries, which have not been removed yet.
	KeepsTrials bool `json:"keepsTrials,omitempty"`
	// Missing says which targets are still to join. While it is set, the batch can fail but not succeed.
	Missing string `json:"missing,omitempty"`
}

// Join adds targets to the batch that is being judged.
type Join struct {
	Targets []Target `json:"targets,omitempty"`
	// Missing replaces that of the batch.
	Missing string `json:"missing,omitempty"`
}
