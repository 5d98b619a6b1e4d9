// Package recording is the inputs of a run, and the file that stores them: a Header line, then one Entry per line.
//
// Users keep these files, so every later release must read them. A JSON name is never changed or reused.
package recording

import (
	"time"

	"github.com/rollout-watch/kubectl-rollout-watch/internal/fact"
	"github.com/rollout-watch/kubectl-rollout-watch/internal/tolerance"
	"github.com/rollout-watch/kubectl-rollout-watch/pkg/progress"
)

// Header is what is known when a run starts.
type Header struct {
	Start time.Time    `json:"start"`
	Run   progress.Run `json:"run"`
	tolerance.Limits
	// WrittenBy is the version of the program that made the run. The earliest recordings lack it.
	WrittenBy string `json:"writtenBy,omitempty"`
	// RollsBack says that the run goes back by itself after a failure.
	RollsBack bool `json:"rollsBack,omitempty"`
}

// Entry is one input of a run. With nothing but At, it is the passing of time.
type Entry struct {
	// At counts from the header's Start.
	At      time.Duration      `json:"at"`
	Updates []fact.Observation `json:"news,omitempty"`
	// Event is an event that the command emitted itself.
	Event *progress.Event `json:"said,omitempty"`
	// Caveat is something that a success leaves unproven.
	Caveat string `json:"caveat,omitempty"`
	// Outage is why one of the command's own requests has to be retried.
	Outage string     `json:"outage,omitempty"`
	Begin  *Batch     `json:"begin,omitempty"`
	Join   *fact.Join `json:"join,omitempty"`
	// GateAnswer is for one of the present batch's gates.
	GateAnswer *fact.GateAnswer `json:"gateAnswer,omitempty"`
	// Stop ends the batch from outside, as a signal does.
	Stop *Ending `json:"stop,omitempty"`
	// Ended notes how the batch has ended. It is no input, but tells a replay whether it has gone another way.
	Ended         progress.Outcome `json:"ended,omitempty"`
	BeginRollback bool             `json:"beginRollback,omitempty"`
	EndRollback   *Ending          `json:"endRollback,omitempty"`
	Finish        *Finish          `json:"finish,omitempty"`
}

// Batch is targets that are judged together.
type Batch struct {
	fact.Batch
	// Silent keeps it out of the output and the result.
	Silent bool `json:"aside,omitempty"`
	// Gates makes it the batch that asks the gates. Its targets are then those that have rolled out so far.
	Gates *fact.Gates `json:"gates,omitempty"`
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
	// ByRules says that the ending is that of a batch, so a replay works it out again.
	ByRules        bool              `json:"byRules,omitempty"`
	NothingToWatch bool              `json:"nothingToWatch,omitempty"`
	NotApplied     []progress.Ref    `json:"notApplied,omitempty"`
	Release        *progress.Release `json:"release,omitempty"`
}
