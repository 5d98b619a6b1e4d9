package progress

// Diff is what a deploy would change, and what is foreseen to fail.
type Diff struct {
	// Changes says that the deploy would change something, or that it could not be ruled out.
	Changes bool         `json:"changes"`
	Objects []ObjectDiff `json:"objects,omitempty"`
	// Effects say what the changes mean.
	Effects []Effect `json:"effects,omitempty"`
	// Failures would fail the deploy.
	Failures []Finding `json:"failures,omitempty"`
	// Warnings would do harm too, unless something else steps in.
	Warnings []Finding `json:"warnings,omitempty"`
	// NotChecked is what could not be read, tried or reached. It is neither fine nor failing.
	NotChecked []Finding `json:"notChecked,omitempty"`
}

// DiffAction is what a deploy would do to an object.
type DiffAction string

// The actions of a diff.
const (
	DiffCreated   DiffAction = "created"
	DiffChanged   DiffAction = "changed"
	DiffRecreated DiffAction = "recreated"
	DiffPruned    DiffAction = "pruned"
	DiffKept      DiffAction = "kept" // it has left the manifest, but is not deleted
	DiffUnchanged DiffAction = "unchanged"
	DiffUnknown   DiffAction = "unknown" // it could not be read
)

// ObjectDiff is what a deploy would do to one object.
type ObjectDiff struct {
	Object Ref        `json:"object"`
	Source Source     `json:"source,omitzero"`
	Action DiffAction `json:"action"`
	// Reason explains the action, such as why the object is kept.
	Reason string `json:"reason,omitempty"`
	// Replaces is the ConfigMap or Secret whose place a created one takes, as after a change to Kustomize's generator.
	Replaces Ref `json:"replaces,omitzero"`
	// Fields are the changes. For a created object they are its content, or the differences from the one that it replaces.
	Fields []FieldDiff `json:"fields,omitempty"`
}

// FieldAction is what happens to a field.
type FieldAction string

// The actions on a field.
const (
	FieldAdded     FieldAction = "added"
	FieldRemoved   FieldAction = "removed"
	FieldChanged   FieldAction = "changed"
	FieldReordered FieldAction = "reordered" // Old and New list the names of a list's items
)

// FieldDiff is the change of one field.
type FieldDiff struct {
	// Path names list items where it can, as in "spec.template.spec.containers[app].image".
	Path   string      `json:"path"`
	Action FieldAction `json:"action"`
	// Old and New are spelled as JSON. They are empty if the value is hidden, is given as Lines, or is a whole
	// structure that is removed.
	Old string `json:"old,omitempty"`
	New string `json:"new,omitempty"`
	// Hidden says that the value may be secret.
	Hidden bool `json:"hidden,omitempty"`
	// Lines is the diff of a text of several lines. Each starts with "-", "+", a space, or "@@" for a gap.
	Lines []string `json:"lines,omitempty"`
}

// EffectType sorts the effects of a deploy.
type EffectType string

// The types of effect.
const (
	EffectRollout     EffectType = "rollout"     // pods are started, replaced or stopped
	EffectDowntime    EffectType = "downtime"    // a workload has no pod for a while, or for good
	EffectStaleConfig EffectType = "staleConfig" // pods outlive a change of their configuration
	EffectDataLoss    EffectType = "dataLoss"    // stored data is deleted
	EffectHook        EffectType = "hook"        // a Helm hook runs
	EffectOverwrite   EffectType = "overwrite"   // someone else's change is undone
	EffectRevision    EffectType = "revision"    // a Helm release gets a new revision
)

// Effect is one consequence of a deploy.
type Effect struct {
	Type   EffectType `json:"type"`
	Object Ref        `json:"object,omitzero"`
	// Pods is how many pods a rollout starts, if that is known.
	Pods int `json:"pods,omitempty"`
	// Message is a whole sentence.
	Message string `json:"message"`
}

// Finding is something that may go wrong with an object, or that could not be checked.
type Finding struct {
	Object Ref    `json:"object,omitzero"`
	Source Source `json:"source,omitzero"`
	// Cause is the one that the deploy would fail with. It is empty if the server refuses the object itself.
	Cause Cause `json:"cause,omitempty"`
	// Message is a whole sentence.
	Message string `json:"message"`
}
